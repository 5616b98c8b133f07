"""Time and gap of best polynomials on the radius, in the plane, in space and on the sample.

python experiments/benchmark_plane.py [radius] [plane] [high] [space] [sample] [long] [smooth]
"""

import sys
import time
from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from scipy.special import ndtri
from wedge import print_table

import smoothjax as sj


def polygon(sides: int) -> sj.Intersection:
    turns = 2 * np.pi * np.arange(sides) / sides
    return sj.Intersection(np.column_stack([np.cos(turns), np.sin(turns)]), -1 - 0.3 * np.cos(turns))


def orthant(dim: int) -> sj.Box:
    return sj.Box(np.full(dim, -np.inf), np.full(dim, ndtri(0.5 ** (1 / dim))))


RNG = np.random.default_rng(0)
EIGHT, SIXTY = (sj.Intersection(RNG.normal(size=(k, k)), np.full(k, -t)) for k, t in [(8, 3.6), (60, 17.6)])
WEDGE = sj.Intersection([[1.0, 0.0], [0.3, 1.0]], [0.2, -0.4])
CORNER = sj.Intersection([[1.0, 0.0, 0.2], [0.3, 1.0, 0.0], [0.0, 0.2, 1.0]], [0.2, -0.4, -0.5])
SHELL = sj.Ball(np.zeros(10_000), 100.0)
CASES: dict[str, list[tuple]] = {
    "radius": [
        ("centred ball", SHELL, sj.Gaussian(10_000), [20]),
        ("centred ball, sigma 0.05", sj.gaussian_smooth(SHELL, 0.05), sj.Gaussian(10_000), [20]),
    ],
    "plane": [
        ("wedge", WEDGE, sj.Gaussian(2), range(11, 21)),
        ("wedge, sigma 0.5", sj.gaussian_smooth(WEDGE, 0.5), sj.UniformBall(2), range(2, 21, 2)),
        (
            "disc, sigma 0.1",
            sj.gaussian_smooth(sj.Ball([0.5, 0.9], 0.7), 0.1),
            sj.Gaussian(2),
            range(2, 21, 2),
        ),
        ("triangle, sigma 0.1", sj.gaussian_smooth(polygon(3), 0.1), sj.Gaussian(2), range(11, 21)),
        ("octagon, sigma 0.1", sj.gaussian_smooth(polygon(8), 0.1), sj.Gaussian(2), range(11, 21)),
    ],
    "high": [("wedge", WEDGE, sj.Gaussian(2), [50])],
    "space": [
        ("three halfspaces", CORNER, sj.UniformBall(3), [8]),
        ("three halfspaces, sigma 0.3", sj.gaussian_smooth(CORNER, 0.3), sj.Gaussian(3), [8]),
        ("ball off the centre", sj.Ball([0.5, 0.9, 0.3], 1.4), sj.Gaussian(3), [8]),
    ],
    "sample": [
        ("balanced orthant", orthant(8), sj.Gaussian(8), [4]),
        ("balanced orthant", orthant(1000), sj.Gaussian(1000), [8]),
        ("random halfspaces", EIGHT, sj.Gaussian(8), [4]),
        ("random halfspaces, sigma 0.5", sj.gaussian_smooth(EIGHT, 0.5), sj.Gaussian(8), [4]),
    ],
    "long": [("random halfspaces", SIXTY, sj.Gaussian(60), [2])],
    "smooth": [
        ("exp(x.sum() / 2), L2", lambda x: jnp.exp(x.sum() / 2), marginal, [4], "l2")
        for marginal in (sj.Gaussian(2), sj.Gaussian(3), sj.UniformBall(4), sj.Gaussian(4))
    ],
}


def rows(groups: list[str]) -> Iterator[tuple[str, ...]]:
    for name, f, marginal, degrees, *norm in (case for group in groups for case in CASES[group]):
        start = time.process_time()
        curve = sj.error_curve(f, marginal, degrees=degrees, norm=norm[0] if norm else "l1")
        seconds, errors = time.process_time() - start, curve.errors["best"]
        gaps = (1 - curve.bounds["best"] / errors)[errors > 1e-9]
        where, span = f"{type(marginal).__name__}({marginal.dim})", f"{len(degrees)}, up to {degrees[-1]}"
        yield name, where, span, f"{errors[-1]:.4g}", f"{gaps.max():.1e}", f"{seconds:.1f}"


if __name__ == "__main__":
    header = ["function", "marginal", "degrees", "last error", "largest gap", "seconds"]
    print_table(header, rows(sys.argv[1:] or list(CASES)))
