"""Where a concept jumps along a line."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from .base import as_sign
from .normal import FAR, rounding_unit

IDLE = 0.3719  # where an unused crossing sits: an unremarkable point, at which derivatives exist


class Crossings(NamedTuple):
    """Along a line the concept is start + sum_j jumps[j] [t > times[j]]. Unused jumps are 0.

    ``start`` is NaN where the search failed.
    """

    start: jax.Array
    times: jax.Array
    jumps: jax.Array


def interval_crossings(enter: jax.Array, leave: jax.Array, inside: Any = 1.0) -> Crossings:
    """The value ``inside`` between two times, if they are in order, and its negative elsewhere."""
    times = jnp.clip(jnp.stack([enter, leave]), -FAR, FAR)
    jumps = jnp.where(times[0] < times[1], inside * jnp.array([2.0, -2.0]), 0)
    return Crossings(-inside * jnp.ones(()), jnp.where(jumps == 0, IDLE, times), jumps)


def quadratic_crossings(constant: jax.Array, linear: jax.Array, square: jax.Array) -> Crossings:
    """The jumps of sign(constant + linear t + square t^2)."""
    size = jnp.maximum(jnp.maximum(jnp.abs(constant), jnp.abs(linear)), jnp.abs(square))
    constant, linear, square = (term / jnp.where(size > 0, size, 1) for term in (constant, linear, square))
    square = jnp.where(jnp.abs(square) < rounding_unit() ** 2, rounding_unit() ** 2, square)
    discriminant = linear**2 - 4 * square * constant
    pivot = -(linear + as_sign(linear >= 0) * jnp.sqrt(jnp.maximum(discriminant, 0))) / 2
    roots = jnp.where(discriminant > 0, jnp.stack([pivot / square, constant / pivot]), 0)
    return interval_crossings(roots.min(), roots.max(), as_sign(square < 0))


def search_crossings(
    along: Callable[[jax.Array], jax.Array], most: int, cells: int, phase: Any, probes: Any = None
) -> Crossings:
    """Up to ``most`` jumps of a +-1 function of t, from a grid and then bisection.

    With a random ``phase`` the grid sees an interval shorter than a cell with probability length / cell, so
    its jumps are scaled by cell / length, which removes the bias. With None the one line must do alone: the
    grid is wider and finer, and takes in the extra points ``probes``.
    """
    span, cells = (16.0, 32 * cells) if phase is None else (8.0, cells)
    cell = 2 * span / cells
    grid = (jnp.arange(cells + 1.0) - (IDLE if phase is None else phase)) * cell - span
    if probes is not None:
        grid = jnp.sort(jnp.concatenate([grid, jnp.clip(probes, -span, span)]))
    values = jax.vmap(along)(grid)
    sides = values >= 0
    changes = sides[1:] != sides[:-1]
    found, places = changes.sum(), jnp.arange(len(changes))
    halvings = 20 if rounding_unit() > 1e-10 or phase is not None else 48

    def locate(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        slot, last, times = state
        place = jnp.min(jnp.where(changes & (places > last), places, len(changes)))
        side = sides[place]

        def halve(_: int, ends: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            middle = (ends[0] + ends[1]) / 2
            before = (along(middle) >= 0) == side
            return jnp.where(before, middle, ends[0]), jnp.where(before, ends[1], middle)

        low, high = jax.lax.fori_loop(0, halvings, halve, (grid[place], grid[place + 1]))
        return slot + 1, place, jnp.where(slots == slot, (low + high) / 2, times)

    slots, start = jnp.arange(most), as_sign(sides[0])
    state: tuple[jax.Array, ...] = jnp.zeros((), int), jnp.full((), -1, int), jnp.full(most, IDLE, float)
    times = jax.lax.while_loop(lambda state: state[0] < jnp.minimum(found, most), locate, state)[2]
    jumps = jnp.where(slots < found, -2 * start * as_sign(slots % 2 == 0), 0)
    if phase is not None:
        lengths = jnp.where(slots[1:] < found, jnp.maximum(jnp.diff(times), cell * 2.0**-halvings), cell)
        extra = jumps[:-1] * jnp.maximum(cell / lengths - 1, 0)
        jumps += jnp.pad(extra, (0, 1)) - jnp.pad(extra, (1, 0))
    # jnp.sign may give 0 at a stray point; anything more is not a concept.
    failed = (found > most) | (jnp.sum(jnp.abs(values) != 1) > 2) | jnp.isnan(values).any()
    return Crossings(jnp.where(failed, jnp.nan, start), times, jumps)


def product_crossings(first: Crossings, second: Crossings) -> Crossings:
    """The jumps of the product of two step functions."""
    after = first.times[:, None] > second.times
    jumps = (
        first.jumps * (second.start + jnp.sum(after * second.jumps, axis=1)),
        second.jumps * (first.start + jnp.sum(~after * first.jumps[:, None], axis=0)),
    )
    times = jnp.concatenate([first.times, second.times])
    return Crossings(first.start * second.start, times, jnp.concatenate(jumps))
