"""Normal probabilities and series that keep their digits, and their gradients, at the extremes."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ...core.numerics import rounding_unit
from ...core.workarounds import quotient

FAR = 40.0  # standard deviations beyond which the density underflows
PEAK = 1 / math.sqrt(2 * math.pi)


def density(t: Array) -> Array:
    return PEAK * jnp.exp(-t * t / 2)


def ndtr(t: Array) -> Array:
    """P[Z <= t]. JAX's own is no more accurate, and has six times the steps."""
    return jax.lax.erfc(t * -math.sqrt(0.5)) / 2


def density_error(t: Array) -> Array:
    """How far rounding, of t too, can move the density at t."""
    return rounding_unit() * (4 + 2 * t * t) * density(t)


def standardise(gap: Array, sigma: Array | float) -> Array:
    """``gap / sigma``, held at +-FAR, so that an infinite gap or sigma = 0 has gradient 0 and not NaN."""
    far = jnp.abs(gap) >= FAR * sigma
    return quotient(jnp.where(far, FAR * (2 * (gap >= 0) - 1), gap), jnp.where(far, 1.0, sigma))


def interval_mass(low: Array, high: Array, width: Array) -> Array:
    """P[low <= Z <= high], accurate in both tails. ``width`` is high - low, from before they were rounded."""
    side, middle = jnp.where(low > 0, -1, 1), (low + high) / 2
    # The difference cancels for a thin interval, where three terms of the series in its width are enough.
    thin = width * (1 + jnp.abs(middle)) < rounding_unit() ** (1 / 8)
    square = middle**2
    series = 1 + width**2 * (square - 1) / 24 + width**4 * (square * (square - 6) + 3) / 1920
    return jnp.where(thin, width * density(middle) * series, side * (ndtr(side * high) - ndtr(side * low)))


def shift_error(value: Array, shift: Array, sigma: Array) -> Array:
    """How far ``value`` = E f(x + sigma z) can move when x moves by ``shift``.

    For every concept the derivative is at most 2 phi(Phi^-1(tail)) / sigma, where tail = (1 - |value|) / 2.
    """
    tail = jnp.maximum((1 - jnp.abs(value)) / 2, rounding_unit() ** 2)
    return 2 * tail * jnp.sqrt(-2 * jnp.log(tail)) * jnp.abs(standardise(shift, sigma))


def hermite_terms(first: Array, linear: Array, square: Array, count: int) -> Array:
    """The Taylor coefficients of t -> first exp(linear t - square t^2 / 2), along a new first axis.

    The factorials and powers are inside the recurrence, so nothing overflows before the result does.
    """

    def step(pair: tuple[Array, Array], n: Array) -> tuple[tuple[Array, Array], Array]:
        previous, current = pair
        return (current, (linear * current - square * previous) / n), current

    start = first * jnp.ones_like(linear * square)
    return jax.lax.scan(step, (jnp.zeros_like(start), start), jnp.arange(1.0, count + 1))[1]


def hermite_values(first: Array | float, t: Array, variance: Array | float, count: int) -> Array:
    """``first`` He_n(t; variance) / sqrt(n!) for n below ``count``, along a new first axis.

    At variance 1 these are the orthonormal Hermite polynomials, and at 0 they are t^n / sqrt(n!).
    """

    def step(pair: tuple[Array, Array], roots: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        previous, current = pair
        return (current, (t * current - variance * roots[0] * previous) / roots[1]), current

    start, roots = first * jnp.ones_like(t), jnp.asarray(np.sqrt(np.arange(count + 1)))
    if count == 1:
        return start[None]
    return jax.lax.scan(step, (jnp.zeros_like(start), start), (roots[:-1], roots[1:]))[1]
