"""Concepts that factor over the coordinates: boxes and parities."""

import math
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erf

from ..boundary.shapes import Cuboid, Orthants
from ..core import Estimate, as_count, as_parameter, require
from ..core.numerics import as_sign, rounding_unit
from ..core.types import ArrayLike, Vector
from ..integrate.gaussian.normal import (
    FAR,
    PEAK,
    density,
    density_error,
    hermite_terms,
    interval_mass,
    ndtr,
    standardise,
)
from ..integrate.gaussian.orthants import both_below, owens_t
from ..integrate.lines.directions import Lines
from .base import TASKS
from .family import Centred, Geometric
from .parameters import MOST_COORDINATES


class Box(Geometric):
    """+1 where low <= x <= high in every coordinate. An end may be infinite.

    Smoothing is 2 prod_i (Phi((high_i - x_i) / sigma) - Phi((low_i - x_i) / sigma)) - 1.

    Args:
        low: The lower ends, of shape (dim,).
        high: The upper ends.

    Examples:
        >>> sj.Box([-1.0, 0.0], [1.0, np.inf])(np.array([[0.0, 5.0], [0.0, -1.0]])).tolist()
        [1.0, -1.0]
    """

    low: Vector
    high: Vector
    closed_forms = TASKS

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low = as_parameter(low, "low", 1)
        self.high = as_parameter(high, "high", 1)
        require(
            self.low.shape == self.high.shape and self.low.size > 0,
            f"low and high must have one positive length, not {self.low.size} and {self.high.size}",
        )
        require(self.low <= self.high, "low must not exceed high")

    def sign(self, x: Array) -> Array:
        return as_sign(jnp.all((self.low <= x) & (x <= self.high)))

    def _translate(self, x: Vector) -> Self:
        return self.replace(low=self.low - x, high=self.high - x)

    def _boundary(self) -> Cuboid:
        return Cuboid(self.low, self.high)

    def _intervals(self, x: Array | float, sigma: Array | float) -> tuple[Array, Array]:
        """Their ends in standard deviations from x, and their probabilities. Ends that crossed leave none."""
        high = jnp.where(self.high < self.low, self.low, self.high)
        ends = standardise(jnp.stack([self.low, high]) - x, sigma)
        width = jnp.where(self.high > self.low, self.high - self.low, 0)
        return ends, interval_mass(ends[0], ends[1], standardise(width, sigma))

    def _edge_error(self, x: Array) -> Array:
        return jnp.zeros(())

    def smooth(self, x: Array, sigma: Array, lines: Lines) -> Estimate:
        (low, high), masses = self._intervals(x, sigma)
        mass = _product(masses, ndtr(low) + ndtr(-high))
        return Estimate.around(2 * mass - 1, 16 * rounding_unit())

    def _parts(self, center: Array, rho: Array, u: Array, count: int) -> Estimate:
        ends, masses = self._intervals(center, rho)
        series, error = _tail_series(ends, u, count)
        factors = (series[:, 0] - series[:, 1]).at[0].set(masses)
        mass, error = _series_product(factors, error.sum(1))
        return Estimate.around((2 * mass).at[0].add(-1), (2 * error).at[0].add(rounding_unit()))

    def area(self, lines: Lines) -> Estimate:
        ends, mass = self._intervals(0.0, 1.0)
        area, most = _swap_each(mass, density(ends).sum(0), mass), mass + _mass_error(ends, mass)
        largest = _swap_each(most, (density(ends) + density_error(ends)).sum(0), most)
        return Estimate.around(area, largest - area + (16 + self.dim) * rounding_unit() * area)

    def area_bound(self) -> ArrayLike:
        return convex_area_bound(self.dim, jnp.isfinite(self.low).sum() + jnp.isfinite(self.high).sum())

    def sensitivity(self, angle: Array, lines: Lines) -> Estimate:
        ends, mass = self._intervals(0.0, 1.0)
        # A step from below an interval to above it crosses both ends and changes nothing.
        leapable = (ends[1] - ends[0] < 10 * angle) & jnp.all(jnp.abs(ends) < FAR, axis=0)
        leap = jnp.where(leapable, ndtr(ends[0]) - both_below(ends[0], ends[1], angle), 0)
        crossing = _upcrossing(ends, angle)
        leave = crossing.sum(0) - 2 * leap
        value = 4 * _swap_each(mass - leave, leave, mass)
        slack = rounding_unit() * (4 * leapable + 2 * jnp.sum(ends**2 * crossing, axis=0))
        most = mass + _mass_error(ends, mass)
        largest = 4 * _swap_each(most - leave, leave + slack, most)
        return Estimate.around(value, jnp.abs(largest - value) + (64 + self.dim) * rounding_unit() * value)

    def _distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        excess = np.maximum(np.asarray(self.low) - points, points - np.asarray(self.high))
        distance = np.linalg.norm(np.maximum(excess, 0), axis=1) - np.minimum(excess.max(axis=1), 0)
        return distance, distance


class Parity(Centred):
    """sign(x_1 x_2 ... x_dim), with a zero counted as positive.

    Smoothing is prod_i (2 Phi(x_i / sigma) - 1), and the surface area is dim / sqrt(2 pi).

    Args:
        dim: The number of coordinates, at most 10,000,000.

    Examples:
        >>> sj.Parity(3)(np.array([[1.0, -1.0, -1.0], [1.0, 1.0, -1.0]])).tolist()
        [1.0, -1.0]
    """

    closed_forms = TASKS

    def __init__(self, dim: int) -> None:
        self.center = np.zeros(as_count(dim, "dim", 1, MOST_COORDINATES))

    def sign(self, x: Array) -> Array:
        return as_sign(jnp.sum(x < self.center) % 2 == 0)

    def _boundary(self) -> Orthants:
        return Orthants(self.center)

    def _edge_error(self, x: Array) -> Array:
        return jnp.zeros(())

    def smooth(self, x: Array, sigma: Array, lines: Lines) -> Estimate:
        gaps = standardise(x - self.center, sigma)
        signs = as_sign(gaps >= 0)
        size = _product(erf(signs * gaps / math.sqrt(2)), 2 * ndtr(-signs * gaps))
        return Estimate.around(jnp.prod(signs) * size, 16 * rounding_unit())

    def _parts(self, center: Array, rho: Array, u: Array, count: int) -> Estimate:
        series, error = _tail_series(standardise(self.center - center, rho), u, count)
        factors, error = (2 * series).at[0].add(-1), (2 * error).at[0].add(rounding_unit())
        return Estimate.around(*_series_product(factors, error))

    def area(self, lines: Lines) -> Estimate:
        cuts = standardise(self.center, 1.0)
        return Estimate.around(density(cuts).sum(), 4 * density_error(cuts).sum())

    def area_bound(self) -> ArrayLike:
        return self.dim * PEAK

    def sensitivity(self, angle: Array, lines: Lines) -> Estimate:
        cuts = standardise(self.center, 1.0)
        each = 4 * _upcrossing(cuts, angle)
        value = _swap_each(1 - each, each, jnp.ones_like(each))
        error = rounding_unit() * ((64 + self.dim) * value + 2 * jnp.sum(cuts**2 * each))
        return Estimate.around(value, error)

    def _distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distance = np.abs(points - np.asarray(self.center)).min(axis=1)
        return distance, distance


def convex_area_bound(dim: int, facets: Array | int) -> Array:
    """The least of the bounds for a polytope: phi(0) for each facet, Nazarov's, and Ball's."""
    nazarov = jnp.sqrt(2 * jnp.log(jnp.maximum(facets, 1.0))) + 2
    return jnp.minimum(jnp.minimum(facets * PEAK, nazarov), 2 * PEAK if dim == 1 else 4 * dim**0.25)


def _mass_error(ends: Array, mass: Array) -> Array:
    """How far rounding can move each interval's probability: that of its ends, and cancellation."""
    cancelled = jnp.minimum(ndtr(-jnp.abs(ends)).sum(0), rounding_unit() ** (-1 / 8) * mass)
    return rounding_unit() * (4 * cancelled + 2 * jnp.sum(jnp.abs(ends) * density(ends), axis=0))


def _product(factors: Array, deficits: Array) -> Array:
    """The product of numbers in [0, 1]. Those near 1 enter as 1 - deficit, so many of them lose nothing."""
    near = deficits < 0.25  # XLA's log1p loses two digits towards -0.41
    return jnp.exp(jnp.log1p(-jnp.where(near, deficits, 0)).sum()) * jnp.prod(jnp.where(near, 1, factors))


def _swap_each(before: Array, own: Array, after: Array) -> Array:
    """sum_i before_0 ... before_(i-1) own_i after_(i+1) ... after_last."""

    def step(totals: tuple[Array, Array], row: tuple[Array, ...]) -> tuple[tuple[Array, Array], None]:
        prefix, total = totals
        return (prefix * row[0], total * row[2] + prefix * row[1]), None

    return jax.lax.scan(step, (jnp.ones(()), jnp.zeros(())), (before, own, after))[0][1]


def _upcrossing(cut: Array, angle: Array) -> Array:
    """P[z < cut < z'] for standard normals of correlation cos(angle)."""
    return 2 * owens_t(cut, jnp.tan(angle / 2))


def _tail_series(cut: Array, u: Array, count: int) -> tuple[Array, Array]:
    """The Taylor coefficients of t -> Phi(t u - cut) along a new first axis, and their rounding errors."""
    orders = jnp.arange(1.0, count).reshape(-1, *[1] * cut.ndim)
    derivatives = hermite_terms(density(cut), cut * u, u * u, count)[:-1]
    series = jnp.concatenate([ndtr(-cut)[None], u * derivatives / orders])
    # Near a zero of He_n the error follows the size of the term before.
    envelope = jnp.abs(series).at[2:].max(jnp.abs(series[1:-1] * u) / jnp.sqrt(orders[1:]))
    growth = jnp.concatenate([jnp.maximum(cut, 0)[None] ** 2, orders / 2 + cut**2])
    return series, rounding_unit() * (2 + growth) * envelope


def _series_product(factors: Array, errors: Array) -> tuple[Array, Array]:
    """The product of the power series in the columns, cut to their length, with first-order errors."""

    def times(a: Array, b: Array) -> Array:
        """Under vmap, XLA's own convolution takes time in the square of the number of points."""
        orders, backwards = jnp.arange(len(a)), jnp.pad(b[::-1], (0, len(a)))

        def coefficient(n: Array) -> Array:
            window = jax.lax.dynamic_slice_in_dim(backwards, len(a) - 1 - n, len(a))
            return jnp.where(orders <= n, a * window, 0).sum()

        return jax.lax.map(coefficient, orders)

    def step(total: tuple[Array, Array], factor: tuple[Array, Array]) -> tuple[tuple[Array, Array], None]:
        error = times(total[1], jnp.abs(factor[0])) + times(jnp.abs(total[0]), factor[1])
        return (times(total[0], factor[0]), error), None

    first = factors[:, 0], errors[:, 0]
    return jax.lax.scan(step, first, (factors.T[1:], errors.T[1:]))[0] if factors.shape[1] > 1 else first
