"""Marginals, proposals and polynomials as objects, against moments and closed forms."""

import math

import jax
import jax.numpy as jnp
import mpmath
import numpy as np

import smoothjax as sj

from . import Problem, within

DIGITS = {32: 1e-4, 64: 1e-10}


def spread(name, marginal, variance, scale):
    """The best constant for x in L2 leaves its standard deviation."""

    def interval():
        return within(sj.best_polynomial(lambda x: x[0] / scale, 0, marginal(), "l2").error, 1e-8)

    return Problem(f"standard deviation of {name}", interval, math.sqrt(variance) / scale)


def freud_variance(alpha):
    return math.gamma(3 / (1 + alpha)) / math.gamma(1 / (1 + alpha))


def radius(scale):
    def interval():
        return within(sj.Empirical(jnp.array([[3.0, 4.0], [1.0, 0.0]]) * scale).radius, DIGITS[32])

    return Problem(f"radius of points at scale {scale:g}", interval, 5 * scale, 32)


def laplace_moment(u, bits):
    """The moment and its slope are integrals of N(s; u, 1)^2 / Q(s)."""

    def log_moment(u):
        sides = (mpmath.exp(v) * mpmath.ncdf(mpmath.sqrt(2) * (0.5 + v)) for v in (u, -u))
        return mpmath.log(sum(sides) / mpmath.sqrt(mpmath.pi)) + 0.25

    def interval():
        value, slope = jax.value_and_grad(sj.LaplaceProposal(1).log_second_moment)(jnp.array([u]))
        return within([value, slope[0]], DIGITS[bits])

    with mpmath.workdps(60):
        truth = [float(log_moment(mpmath.mpf(u))), float(mpmath.diff(log_moment, u))]
    return Problem(f"Laplace proposal's moment and slope at {u:g}", interval, truth, bits)


def ratio_slope(scale):
    """At x = rho and s = 3 the log ratio has slope -(s - 1) / rho in rho."""

    def interval():
        return within(jax.grad(lambda rho: sj.log_density_ratio([3.0], [scale], rho))(scale), DIGITS[32])

    return Problem(f"slope of the density ratio at rho = {scale:g}", interval, -2 / scale, 32)


def far_value(center, scale, x, bits, call):
    """p is the standard coordinate itself; x is exact in 32 bits."""

    def interval():
        p = sj.Polynomial([0.0, 1.0], sj.Basis.hermite(center, scale))
        estimate = call(lambda p, x: p(x, with_error=True))(p, jnp.array([x]))
        return estimate.low, estimate.high

    name = f"polynomial centred at {center:g}, scale {scale:g}, {call.__name__}"
    return Problem(name, interval, (x - center) / scale, bits)


def eagerly(fn):
    return fn


def scale_slope(scale):
    def interval():
        def value(s):
            return sj.Polynomial([0.0, 1.0], sj.Basis.hermite(0.0, s))(jnp.array([2 * scale]))

        return within(jax.grad(value)(scale), DIGITS[32])

    return Problem(f"slope of a polynomial in its scale {scale:g}", interval, -2 / scale, 32)


def far_interpolant(center, bits):
    def interval():
        p = sj.Polynomial.interpolate(lambda x: x[0] - center, 3, sj.Basis.hermite(center, 1.0))
        return within(p.coef, 0.0, 0.005)

    return Problem(f"interpolant around {center:g}", interval, np.eye(4)[1], bits)


PROBLEMS = [
    spread("a tiny Gaussian", lambda: sj.Gaussian(1, 1e-20), 1e-40, 1e-20),
    spread("a huge heavy law", lambda: sj.SubExponential(1, 0.1, 1e20), freud_variance(0.1) * 1e40, 1e20),
    spread("a tiny smoothed interval", lambda: sj.Smoothed(sj.UniformBall(1, 1e-20), 1.0), 1.0, 1.0),
    *(
        spread(
            f"a smoothed law of alpha {alpha:g} and scale {scale:g}",
            lambda alpha=alpha, scale=scale: sj.Smoothed(sj.SubExponential(1, alpha, scale), 1.0),
            1 + freud_variance(alpha) * scale**2,
            1.0,
        )
        for alpha, scale in [(0.5, 1e-20), (0.5, 1e-4), (200.0, 2.0)]
    ),
    *(radius(scale) for scale in (1e-20, 1e20)),
    *(laplace_moment(u, 32) for u in (1e-20, -1e-6, 0.03, 0.7, -1e20)),
    *(laplace_moment(u, 64) for u in (1e-12, 6e-4)),
    *(ratio_slope(scale) for scale in (1e-20, 1e20)),
    far_value(1e6 + 0.03, 1.0, 1e6 + 0.5, 32, eagerly),
    far_value(1e3 + 0.01, 1.0, 1e3 + 0.5, 32, jax.jit),
    far_value(1.7e9 + 50, 10.0, 1.7e9, 32, jax.jit),
    far_value(1e20, 1e5, 1e20 + 2**16, 64, jax.jit),
    *(scale_slope(scale) for scale in (1e-20, 1e20)),
    far_interpolant(1e7, 32),
    far_interpolant(1e7, 64),
]
