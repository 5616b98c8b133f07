"""Normal probabilities and series that keep their digits, and their gradients, at the extremes."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtr

FAR = 40.0  # standard deviations beyond which the density underflows
PEAK = 1 / math.sqrt(2 * math.pi)


def rounding_unit() -> float:
    """The spacing of numbers near 1 in the caller's precision."""
    return float(jnp.finfo(jnp.result_type(float)).eps)


def density(t: Any) -> jax.Array:
    return PEAK * jnp.exp(-t * t / 2)


def standardise(gap: Any, sigma: Any) -> jax.Array:
    """``gap / sigma``, held at +-FAR, so that an infinite gap or sigma = 0 has gradient 0 and not NaN."""
    far = jnp.abs(gap) >= FAR * sigma
    return jnp.where(far, jnp.where(gap >= 0, FAR, -FAR), jnp.where(far, 0, gap) / jnp.where(far, 1, sigma))


def length(vectors: jax.Array) -> jax.Array:
    """Euclidean lengths along the last axis, free of overflow and with gradient 0 at 0."""
    size = jax.lax.stop_gradient(jnp.max(jnp.abs(vectors), axis=-1))
    scaled = vectors / jnp.where(size == 0, 1, size)[..., None]
    return size * jnp.sqrt(jnp.where(size == 0, 1, jnp.sum(scaled * scaled, axis=-1)))


def interval_mass(low: jax.Array, high: jax.Array) -> jax.Array:
    """P[low <= Z <= high], accurate in both tails."""
    side = jnp.where(low > 0, -1, 1)
    return side * (ndtr(side * high) - ndtr(side * low))


def shift_error(value: jax.Array, shift: Any, sigma: Any) -> jax.Array:
    """How far ``value`` = E f(x + sigma z) can move when x moves by ``shift``.

    For every concept the slope is at most 2 phi(Phi^-1(tail)) / sigma, where tail = (1 - |value|) / 2.
    """
    tail = jnp.maximum((1 - jnp.abs(value)) / 2, rounding_unit() ** 2)
    return 2 * tail * jnp.sqrt(-2 * jnp.log(tail)) * jnp.abs(standardise(shift, sigma))


def hermite_terms(first: Any, linear: Any, square: Any, count: int) -> jax.Array:
    """The Taylor coefficients of t -> first exp(linear t - square t^2 / 2), along a new first axis.

    The factorials and powers are inside the recurrence, so nothing overflows before the result does.
    """

    def step(pair: tuple[jax.Array, jax.Array], n: jax.Array) -> Any:
        previous, current = pair
        return (current, (linear * current - square * previous) / n), current

    start = first * jnp.ones_like(linear * square)
    return jax.lax.scan(step, (jnp.zeros_like(start), start), jnp.arange(1.0, count + 1))[1]
