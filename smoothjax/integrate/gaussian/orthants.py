"""The probability that a standard normal point lies in two or three halfspaces."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ...core.numerics import length, rounding_unit
from ...core.types import Operands
from .normal import FAR, PEAK, density, ndtr, standardise

_PAIRS = ((1, 0, 0), (2, 2, 1))  # of three halfspaces, pair i leaves out halfspace i


def joint_masses(units: Array, heights: Array) -> Array:
    """P[units[i] @ z <= heights[i] for all i in S], for every subset S of at most three halfspaces.

    The result has an axis of length 2 for each halfspace, with index 1 where it belongs to S.
    """
    count, one, singles = len(heights), jnp.ones(()), ndtr(heights)
    if count == 1:
        return jnp.stack([one, singles[0]])
    first, second = np.array(_PAIRS if count == 3 else ((0,), (1,)))
    angles = 2 * jnp.arctan2(length(units[first] - units[second]), length(units[first] + units[second]))
    pairs = both_below(heights[first], heights[second], angles)
    if count == 2:
        return jnp.array([[one, singles[1]], [singles[0], pairs[0]]])
    triple = jnp.prod(singles) + _dependence(units, heights)
    return jnp.array(
        [[[one, singles[2]], [singles[1], pairs[0]]], [[singles[0], pairs[1]], [pairs[2], triple]]]
    )


def in_products(table: Array) -> Array:
    """A table as a polynomial in its bits: entry S is the coefficient of the product of the bits in S."""
    for axis in range(table.ndim):
        table = jnp.diff(table, axis=axis, prepend=0.0)
    return table


def owens_t(h: Array, slope: Array) -> Array:
    """Owen's T for |slope| <= 1: the integral of exp(-h^2 (1 + x^2) / 2) / (2 pi (1 + x^2)) from 0 to slope.

    The one in jax.scipy keeps 32-bit nodes, and only nine digits, after any call in 32 bits.
    """
    nodes, weights = np.polynomial.legendre.leggauss(32)
    negligible = jax.lax.stop_gradient(9 / jnp.maximum(jnp.abs(h), 1))
    end = jnp.clip(slope, -negligible, negligible)
    squares = 1 + (end[..., None] * ((1 + nodes) / 2)) ** 2
    return PEAK**2 * end * jnp.sum(weights / 2 * jnp.exp(-(h[..., None] ** 2) * squares / 2) / squares, -1)


def _rise(h: Array, k: Array, angle: Array) -> Array:
    """k - h cos(angle), without cancellation at either end of [0, pi]."""
    acute = k - h + 2 * h * jnp.sin(angle / 2) ** 2
    return jnp.where(angle < math.pi / 2, acute, k + h - 2 * h * jnp.cos(angle / 2) ** 2)


def _sine(angle: Array) -> Array:
    return jnp.maximum(jnp.abs(jnp.sin(angle)), rounding_unit() ** 2)


def _conditional_cut(h: Array, k: Array, angle: Array) -> Array:
    """The c with P[Y <= k | X = h] = Phi(c), for standard normals of correlation cos(angle)."""
    return standardise(_rise(h, k, angle), _sine(angle))


@jax.custom_jvp
def both_below(h: Array, k: Array, angle: Array) -> Array:
    """P[X <= h, Y <= k] for standard normals of correlation cos(angle), by Owen's formula."""
    tiny = rounding_unit() ** 2
    ends = jnp.stack(jnp.broadcast_arrays(h, k))
    ends = jnp.where(jnp.abs(ends) < tiny, tiny, ends)
    size, rise = jnp.abs(ends), jnp.sign(ends) * _rise(ends, ends[::-1], angle) / _sine(angle)
    larger, smaller = jnp.maximum(size, jnp.abs(rise)), jnp.minimum(size, jnp.abs(rise))
    # T(size, rise / size), reflected when the slope is steep.
    shallow = owens_t(jnp.minimum(larger, FAR), smaller / larger)
    steep = (ndtr(larger) * ndtr(-smaller) + ndtr(smaller) * ndtr(-larger)) / 2 - shallow
    halves = ndtr(ends) / 2 - jnp.sign(rise) * jnp.where(size >= jnp.abs(rise), shallow, steep)
    return halves.sum(0) - jnp.where((ends[0] > 0) == (ends[1] > 0), 0.0, 0.5)


@both_below.defjvp
def _both_below_jvp(primals: Operands, tangents: Operands) -> tuple[Array, Array]:
    h, k, angle = primals
    given_h, given_k = _conditional_cut(h, k, angle), _conditional_cut(k, h, angle)
    derivatives = density(h) * ndtr(given_h), density(k) * ndtr(given_k), -density(h) * density(given_h)
    return both_below(*primals), sum(map(jnp.multiply, derivatives, tangents), jnp.zeros(()))


def _dependence(units: Array, heights: Array) -> Array:
    """P[all three] less its value for independent normals, by Plackett's identity.

    The correlations are scaled by t, from 0 to 1. Dependent normals make the integrand singular at t = 1,
    on any scale, so the rule is even in log(1 - t).
    """
    digits = -math.log(rounding_unit())
    step = 9 / digits
    places = np.arange(-math.log(digits) - 0.5, 2 * digits, step)[:, None]
    odds = np.exp(places - np.exp(-places))
    t, rest = odds / (1 + odds), 1 / (1 + odds)
    weights = step * t * rest * (1 + np.exp(-places))
    # A pair's sum and difference are independent, and stay accurate when its normals are nearly parallel.
    signs, (first, second) = np.array([1.0, -1.0])[:, None, None], np.array(_PAIRS)
    vectors = units[first] + signs * units[second]
    scales = jnp.sqrt(2 * rest + t * jnp.sum(vectors**2, -1)[:, None])
    scores = standardise(heights[first] + signs * heights[second], scales)
    loadings = t * jnp.sum(vectors * units, -1)[:, None] / scales
    spread = jnp.sqrt(jnp.maximum(1 - jnp.sum(loadings**2, 0), rest))
    third = ndtr(standardise(heights - jnp.sum(loadings * scores, 0), spread))
    pair = 2 * density(scores[0]) * density(scores[1]) / (scales[0] * scales[1])
    return jnp.sum(weights * jnp.sum(units[first] * units[second], -1) * pair * third)
