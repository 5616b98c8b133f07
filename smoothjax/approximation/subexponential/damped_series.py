"""The Section 3.2 polynomial as an object: a Chebyshev factor times a cut power series.

Far out one factor is tiny and the other huge, and the tails that decide the error lie beyond the range of a
float. So each factor is computed as a mantissa and a logarithmic scale.
"""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ive

from ...core import Estimate
from ...core.blocks import map_points
from ...polynomials import multi_indices, term_count, term_degrees
from ..constructions.approximant import Approximant, seen_through


class Scaled(NamedTuple):
    """The number ``mantissa * exp(log)``; ``size`` is the sum of absolute terms behind the mantissa."""

    mantissa: Any
    size: Any
    log: Any


class DampedSeries(Approximant):
    """p(x) = P_n(|v|^2 / 2) sum_{a < m} E[F(s) (v . s)^a / a!; |s| <= T], with v = x / rho.

    ``log_chebyshev`` holds the Chebyshev coefficients of e^-t on [0, reach^2 / 2], some way past n.
    The degree-a part of the series is ``exp(log_sizes[a])`` times a form whose monomials have the
    coefficients ``moments``. All three are padded, so that few shapes are compiled.
    """

    rank: Any = eqx.field(static=True)
    factor_degree: int = eqx.field(static=True)
    reach: float
    rho: float
    moments: np.ndarray
    log_sizes: np.ndarray
    log_chebyshev: Any

    _remedy = "its value there is beyond the floating-point range; stay where the marginal has its mass"

    def __init__(
        self,
        moments: np.ndarray,
        log_sizes: np.ndarray,
        reach: float,
        factor_degree: int,
        rho: float,
        frame: np.ndarray,
    ) -> None:
        (self.rank, self.dim), self.with_error = frame.shape, False
        self.degree = 2 * factor_degree + len(log_sizes) - 1
        self.factor_degree, self.reach, self.rho, self.frame = factor_degree, reach, rho, frame
        self.moments, self.log_sizes = padded(moments, log_sizes, self.rank)
        count = factor_degree + 40 + int(10 * math.sqrt(math.hypot(reach**2 / 4, factor_degree)))
        self.log_chebyshev = log_chebyshev_coefficients(reach, count + -count % 512)

    def estimate(self, x: jax.Array) -> Estimate:
        def at(v: jax.Array) -> Estimate:
            factor = gaussian_factor(self.log_chebyshev, self.reach, self.factor_degree, v @ v)
            value, rounding, log = product(factor, _series_at(self.moments, self.log_sizes, v), self.degree)
            return Estimate.around(value * jnp.exp(log), rounding * jnp.exp(log))

        return map_points(at, 4 * len(self.moments), seen_through(self.frame, x) / self.rho)

    def __repr__(self) -> str:
        return f"DampedSeries(degree {self.degree}, dim {self.dim})"


def padded(moments: np.ndarray, log_sizes: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    log_sizes = np.pad(log_sizes, (0, -len(log_sizes) % 64), constant_values=-np.inf)
    return np.pad(moments, (0, term_count(rank, len(log_sizes) - 1) - len(moments))), log_sizes


@jax.jit
def exactly_damped(moments: jax.Array, log_sizes: jax.Array, points: jax.Array) -> jax.Array:
    """The series times exp(-|v|^2 / 2) itself, at points v: the smoothed concept, but for the two cuts."""

    def at(v: jax.Array) -> jax.Array:
        series = _series_at(moments, log_sizes, v)
        return series.mantissa * jnp.exp(series.log - v @ v / 2)

    return map_points(at, 4 * len(moments), points)


def _series_at(moments: Any, log_sizes: Any, v: jax.Array) -> Scaled:
    length = jnp.sqrt(1 + v @ v)  # any positive scale will do, and this one is smooth at 0
    return power_series(log_sizes, homogeneous_parts(moments, v / length, len(log_sizes)), length)


def log_chebyshev_coefficients(reach: float, count: int) -> np.ndarray:
    """log c_j in e^-t = sum_j c_j T_j(1 - 2t/B), B = reach^2 / 2: c_j = 2 e^(-B/2) I_j(B/2), halved at 0."""
    half, ratio, ratios = reach**2 / 4, 0.0, []
    for j in range(count + 20 + int(7 * math.sqrt(half)), 0, -1):  # I_j / I_(j-1) is stable downward
        ratio = half / (2 * j + half * ratio)
        ratios.append(ratio)
    logs = np.cumsum(np.log([2 * ive(0, half), *ratios[:-count:-1]]))
    return np.append(logs[0] - math.log(2), logs[1:])


def gaussian_factor(log_coef: Any, reach: Any, degree: Any, square: jax.Array) -> Scaled:
    """P_n(square / 2). Its terms rise to one peak, so only those on the side away from it are summed:
    the ones kept, or the ones dropped, which are then taken from e^-t."""
    y = 1 - 2 * square / reach**2
    growth = jax.lax.stop_gradient(jnp.arccosh(jnp.maximum(-y, 1.0)))  # |T_j(y)| <= exp(j growth)
    shrink, last = jnp.exp(-growth), log_coef[degree]
    rising = log_coef[degree + 1] + growth > last

    def add(state: Any, step: Any) -> tuple[Any, None]:
        previous, current, total, size = state
        j, log = step
        weight = jnp.exp(jnp.where((j <= degree) == rising, log - last + (j - degree) * growth, -jnp.inf))
        following = shrink * (jnp.where(j == 0, 1, 2) * y * current - shrink * previous)
        return (current, following, total + weight * current, size + weight), None

    zero = jnp.zeros_like(y)
    (_, _, total, size), _ = jax.lax.scan(
        add, (zero, zero + 1, zero, zero), (jnp.arange(len(log_coef)), log_coef)
    )
    edge = last + degree * growth
    log = jax.lax.stop_gradient(jnp.where(rising, edge, jnp.maximum(edge, -square / 2)))
    whole, weight = jnp.exp(jnp.where(rising, -jnp.inf, -square / 2 - log)), jnp.exp(edge - log)
    return Scaled(whole + jnp.where(rising, weight, -weight) * total, whole + weight * size, log)


def homogeneous_parts(moments: Any, t: jax.Array, terms: int) -> jax.Array:
    """The forms of degree 0, ..., terms - 1 at one point t, and the sums of their absolute terms."""
    rank = len(t)
    powers = t[:, None] ** jnp.arange(terms)[None]
    columns = multi_indices(rank, terms - 1).T
    values = moments * math.prod(powers[axis, column] for axis, column in enumerate(columns))
    both = jnp.stack([values, jnp.abs(values)], axis=-1)
    return jax.ops.segment_sum(both, term_degrees(rank, terms - 1), terms, indices_are_sorted=True)


def power_series(log_sizes: Any, parts: jax.Array, length: jax.Array) -> Scaled:
    """The series at ``length`` times the points whose ``homogeneous_parts`` are given, (..., terms, 2)."""
    logs = log_sizes + jnp.arange(len(log_sizes)) * jnp.log(length)
    log = jax.lax.stop_gradient(jnp.max(logs))
    sums = jnp.tensordot(parts, jnp.exp(logs - log), axes=(-2, 0))
    return Scaled(sums[..., 0], sums[..., 1], log)


def product(factor: Scaled, series: Scaled, degree: Any) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The mantissa of the product, its rounding error, and their logarithmic scale."""
    units = 8 + 2 * (jnp.abs(factor.log) + jnp.abs(series.log)) + jnp.sqrt(degree)
    rounding = factor.size * series.size * units * jnp.finfo(series.size.dtype).eps
    return factor.mantissa * series.mantissa, rounding, factor.log + series.log
