"""Time the operators on plain functions, and Chebyshev polynomials of a custom concept under jit and vmap."""

import functools
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats
from scipy.special import gammaln

import smoothjax as sj

SIGMA = 0.5


def smooth_relu(x: np.ndarray) -> np.ndarray:
    return x * stats.norm.cdf(x / SIGMA) + SIGMA * stats.norm.pdf(x / SIGMA)


def smooth_disc(x: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    return 2 * stats.ncx2.cdf(1 / noise**2, 2, np.sum(x**2, axis=-1) / noise**2) - 1


def disc(x: jax.Array) -> jax.Array:
    return jnp.where(x @ x <= 1, 1.0, -1.0)


def measure(name: str, run: Callable[[], jax.Array | float], truth: np.ndarray) -> None:
    """Print the CPU time of the first call, which compiles, that of the second, and the largest error."""
    seconds = []
    for _ in range(2):
        start = time.process_time()
        error = np.abs(np.asarray(run()) - truth).max()
        seconds.append(time.process_time() - start)
    print(f"| {name} | {seconds[0]:.1f} s | {seconds[1]:.2f} s | {error:.0e} |", flush=True)


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_enable_compilation_cache", False)
    rng = np.random.default_rng(0)
    line, plane, zs = rng.uniform(-2, 2, (1000, 1)), rng.uniform(-2, 2, (1000, 2)), rng.normal(size=(4, 2))
    relu, smoothed = sj.gaussian_smooth(lambda x: jax.nn.relu(x[0]), SIGMA), sj.gaussian_smooth(disc, SIGMA)
    measure("a ReLU at 1,000 points", lambda: relu(line), smooth_relu(line[:, 0]))
    measure(
        "a disc, as a plain function, at 1,000 points", lambda: smoothed(plane), smooth_disc(plane, SIGMA)
    )
    best = functools.partial(sj.best_polynomial, relu, 20, sj.Gaussian(1), "l2")
    # The smoothed ReLU's Hermite weights have a closed form, and those above degree 20 are the error.
    n, wide = np.arange(22, 400, 2), 1 + SIGMA**2
    logs = (
        2 * gammaln(n - 1)
        - 2 * gammaln(n / 2)
        - (n - 2) * np.log(2)
        - gammaln(n + 1)
        - (n - 1) * np.log(wide)
    )
    measure(
        "the L2 error of the ReLU's best polynomial of degree 20",
        lambda: best().error,
        np.sqrt(np.exp(logs).sum() / (2 * np.pi)),
    )
    f, x, rhos = sj.CustomConcept(disc, 2), np.array([0.3, -0.2]), np.linspace(0.4, 0.7, 4)
    mapped = jax.jit(jax.vmap(lambda z, rho: sj.chebyshev_polynomial(f, z, rho, 12, 1.0)(x)))
    truth = smooth_disc(x + np.sqrt(1 - rhos**2)[:, None] * zs, rhos)
    measure("Chebyshev's p_z of a custom disc, mapped over four (z, rho)", lambda: mapped(zs, rhos), truth)


if __name__ == "__main__":
    main()
