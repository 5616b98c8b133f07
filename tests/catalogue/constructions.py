"""The paper's polynomials p_z for a slab, whose smoothing is a difference of two normal probabilities."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtr

import smoothjax as sj

from . import Problem, within

BUILDERS = {
    "hermite": lambda f, z, rho: sj.hermite_polynomial(f, z, rho, 30),
    "chebyshev": lambda f, z, rho: sj.chebyshev_polynomial(f, z, rho, 30, rho),
    "reweighted": lambda f, z, rho: sj.reweighted_ornstein_uhlenbeck(f, z, rho, samples=2**14),
}


def converged(method, z, rho, width, bits):
    """At x = rho / 2 the truncation is below rounding. The slab starts rho / 4 above the noise's centre."""
    center = math.sqrt(1 - rho**2) * z
    low, high = center + rho / 4, center + rho / 4 + width * rho

    def interval():
        estimate = BUILDERS[method](sj.Slab([1.0], low, high), [z], rho)([rho / 2], with_error=True)
        return float(estimate.low) - 1e-13, float(estimate.high) + 1e-13

    truth = 2 * (ndtr((high - center) / rho - 0.5) - ndtr((low - center) / rho - 0.5)) - 1
    return Problem(f"{method} at z = {z:g}, rho = {rho:g}, width {width:g} rho", interval, truth, bits)


def noise_slope(method, rho, bits):
    """For sign(x) at x = rho / 2 the slope in rho is -phi(1/2) / rho."""

    def interval():
        def value(r):
            return BUILDERS[method](sj.Halfspace([1.0], 0.0), [0.0], r)([rho / 2])

        return within(jax.grad(value)(rho), 1e-3)

    truth = -math.exp(-1 / 8) / math.sqrt(2 * math.pi) / rho
    return Problem(f"slope of {method} in rho = {rho:g}", interval, truth, bits)


def chebyshev_mean(low, high, rho):
    """At degree 0 the series is the mean under the arcsine law, which so small a rho moves by rho^2."""

    def interval():
        p = sj.chebyshev_polynomial(sj.Slab([1.0], low, high), [0.0], rho, 0, 1.0)
        estimate = p([0.0], with_error=True)
        return estimate.low, estimate.high

    truth = 2 * (math.asin(high) - math.asin(low)) / math.pi - 1
    return Problem(f"Chebyshev mean of a slab of width {high - low:.0e}", interval, truth)


def chebyshev_slope(rho):
    def interval():
        def mean(offset, rho):
            return sj.chebyshev_polynomial(sj.Halfspace([1.0], offset), [0.0], rho, 0, 1.0)([0.0])

        return within(jax.jit(jax.grad(mean))(0.3, rho), 0.01)

    return Problem(f"slope of a Chebyshev mean at rho = {rho:g}", interval, -2 / math.pi / math.sqrt(0.91))


def whole_space_error(name, marginal, x, rho=1.0):
    """The marginal is so narrow that the L1 error is the error at x."""

    def interval():
        built = sj.subexponential_polynomial(sj.Halfspace([1.0], 0.3 * rho), [0.0], rho, marginal, 0.01)
        missed = abs(float(built.polynomial([x])) - (2 * ndtr(x / rho - 0.3) - 1))
        return built.error.low - 1.001 * missed, built.error.high - 0.999 * missed

    return Problem(f"Section 3.2 error under {name}, less the error at its centre", interval, 0.0)


def small_triangle(angle):
    """A right triangle of side 0.06, one unit from the origin, where the Gaussian mass is its area times
    the density at its centroid, to 1e-3 of itself."""
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])

    def interval():
        f = sj.Intersection(np.array([[1.0, 0], [0, 1], [-1, -1]]) @ turn, [1.0, 0.0, -1.06])
        built = sj.subexponential_polynomial(f, [0.0, 0.0], 1.0, sj.Empirical([[0.0, 0.0]]), 1e-4)
        return within(built.polynomial(jnp.zeros(2)), 0.0, built.error.high + 1e-6)

    mass = 0.06**2 / 2 * math.exp(-(1.02**2 + 0.02**2) / 2) / (2 * math.pi)
    return Problem(f"Section 3.2 polynomial of a small triangle at angle {angle}", interval, 2 * mass - 1)


PROBLEMS = [
    *(
        converged(method, *case)
        for method in BUILDERS
        for case in [(0.0, 1e-20, 1.0, 32), (0.4, 0.5, 1e-4, 32), (1e3, 0.3, 2.0, 32), (1e7, 0.3, 2.0, 32)]
    ),
    converged("hermite", 0.7, 1e-9, 1.0, 64),
    *(noise_slope(method, 1e-20, 32) for method in ("hermite", "chebyshev")),
    chebyshev_mean(0.3, 0.30001, 1e-8),
    chebyshev_mean(-0.2, 0.6, 1e-8),
    *(chebyshev_slope(rho) for rho in (0.02, 1e-3)),
    whole_space_error("a tiny Gaussian", sj.Gaussian(1, 1e-20), 0.0),
    whole_space_error("a tiny Gaussian and rho", sj.Gaussian(1, 1e-30), 0.0, 1e-20),
    whole_space_error("a distant narrow bump", sj.Smoothed(sj.Empirical([3.0]), 1e-6), 3.0),
    *(small_triangle(angle) for angle in (0.9, 1.6)),
]
