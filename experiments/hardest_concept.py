"""Find the halfspace that is hardest for polynomials of a degree, by gradient ascent with optax.

    python experiments/hardest_concept.py [--degree 5] [--sigma 0.1]

The marginal is uniform on [-1, 1]. The error has a local maximum between each pair of easy offsets, so the
ascent starts from several. A scan over the offsets then checks the result.
"""

import argparse

import jax
import numpy as np
import optax

import smoothjax as sj

STEPS = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--degree", type=int, default=5)
    parser.add_argument("--sigma", type=float, default=0.1)
    arguments = parser.parse_args()
    jax.config.update("jax_enable_x64", True)

    def hardness(offset: jax.Array | float) -> jax.Array:
        smoothed = sj.gaussian_smooth(sj.Halfspace([1.0], offset), arguments.sigma)
        return sj.optimal_error(smoothed, arguments.degree, sj.UniformBall(1))

    optimiser = optax.adam(optax.cosine_decay_schedule(0.02, STEPS), b1=0.5)
    for start in (0.05, 0.35, 0.65):
        offset = jax.numpy.asarray(start)
        state = optimiser.init(offset)
        for _ in range(STEPS):
            step, state = optimiser.update(-jax.grad(hardness)(offset), state)
            offset += step
        print(f"from {start:.2f}: offset {offset:.4f}, least L1 error {hardness(offset):.6f}")
    error, place = max((float(hardness(place)), place) for place in np.linspace(0, 1, 201))
    print(f"scan of 201 offsets: offset {place:.4f}, least L1 error {error:.6f}")


if __name__ == "__main__":
    main()
