"""The rule along a line for a +-1 function: between its crossings the Gaussian integrals have a formula."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from ...boundary.base import Boundary, Crossings
from ...boundary.motion import moving_times
from ...boundary.walk import GENERIC
from ...core.blocks import map_points
from ...core.workarounds import only_if
from ..gaussian.normal import FAR, PEAK, density, hermite_values, ndtr
from .directions import Lines, Moments, sum_rounding

_FEW_SLOTS = 4  # a search has many more, most of them unused, and a loop then pays for its compilation


def moments(found: Crossings, lines: Lines, shifts: Array, ratio: Array, count: int) -> Moments:
    """On each line, E g(shift + ratio z) h_n(z) for n < count, where g has the crossings that were found."""
    values = between_crossings(found, shifts, ratio, count)
    rounding = 0 if lines.is_random else sum_rounding()  # an average over lines allows for its own
    return Moments(values, rounding + 2 * unseen_mass(found, lines), jnp.zeros(()), jnp.ones(()))


def between_crossings(found: Crossings, shifts: Array, ratio: Array, count: int) -> Array:
    """The moments (..., lines, count) of the step functions, at t = shift + ratio z."""

    def terms(times: Array, jumps: Array) -> Array:
        """A jump at z adds E h_n [above z], which from n = 1 on is phi(z) h_(n-1)(z) / sqrt(n)."""
        z = (times - shifts) / ratio
        higher = [hermite_values(jumps * density(z), z, 1.0, count - 1)] if count > 1 else []
        return jnp.concatenate([(jumps * ndtr(-z))[None], *higher])

    def add_if_used(total: Array, slot: tuple[Array, Array]) -> tuple[Array, None]:
        return only_if(slot[1].any(), lambda: total + terms(*slot), total), None

    start = jnp.zeros((count, *jnp.broadcast_shapes(found.start.shape, shifts.shape))).at[0].add(found.start)
    slots = jnp.moveaxis(found.times, -1, 0), jnp.moveaxis(found.jumps, -1, 0)
    if len(slots[0]) <= _FEW_SLOTS:
        sums = start + jax.vmap(terms)(*slots).sum(axis=0)
    else:
        sums = jax.lax.scan(jax.checkpoint(add_if_used), start, slots)[0]
    return jnp.moveaxis(sums, 0, -1) / jnp.sqrt(jnp.maximum(jnp.arange(count), 1))


def locate(f: Boundary, center: Array, scale: Array, lines: Lines) -> Crossings:
    """The crossings of the lines center + scale (origin + t direction). Their times move with f's leaves."""
    fixed, center, scale, lines = stop_gradient((f, center, scale, lines))
    origins, steps = center + scale * lines.origins, scale * lines.directions

    def along(origin: Array, step: Array, phase: Array) -> Crossings:
        start, times, jumps, missed = fixed.cross(origin, step, phase[0] if lines.is_random else None)
        # A jump so far back that it has no weight is part of the start, and one so far ahead is dropped.
        start += jnp.sum(jnp.where(times <= -FAR, jumps, 0))
        is_used = (abs(times) < FAR) & (jumps != 0)
        return Crossings(start, jnp.where(is_used, times, GENERIC), jnp.where(is_used, jumps, 0), missed)

    width = 32 * lines.dim + 24 * f.most_jumps  # a search holds a grid for each line
    found = map_points(along, width, origins, steps, lines.phases[..., None])
    rows = for_each_crossing(origins, found), for_each_crossing(steps, found), found.times.ravel()
    times = moving_times(f, *rows, crossing_masses(found, lines), squarely=lines.is_random)
    return found._replace(times=times.reshape(found.times.shape))


def for_each_crossing(vectors: Array, found: Crossings) -> Array:
    """A vector of each line, repeated to a row for each of its crossings."""
    return jnp.repeat(vectors.reshape(-1, vectors.shape[-1]), found.times.shape[-1], axis=0)


def crossing_masses(found: Crossings, lines: Lines) -> Array:
    """How much each crossing counts."""
    return (lines.weights[..., None] * abs(found.jumps) * density(found.times)).ravel()


def unseen_mass(found: Crossings, lines: Lines) -> Array:
    """The probability of a piece that the search may have missed. Each further line is another chance."""
    return PEAK * jnp.max(found.missed) * (100 / lines.count if lines.is_random else 1)
