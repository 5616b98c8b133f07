"""Where a whole-number code of a real number changes: a walk along a grid, which bisects for each change."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .normal import in_32_bits, rounding_unit

IDLE = 0.3719  # where an unused slot sits: an unremarkable point, at which derivatives exist
FLICKER = 8  # rounding units of a point within which a computed sign may change back and forth


class Walk(NamedTuple):
    """How far a walk has come, and the ``times`` of the changes that it has ``found``."""

    place: Array  # the cell
    rank: Array  # the time, as its rank among the floats
    code: Array  # the code there
    visits: Array
    found: Array
    times: Array
    luck: Array  # which changes begin a piece that the grid might have missed
    trail: Array  # a hash of the codes met, in their order


def hashed_signs(*vectors: Array) -> Array:
    """An even code that changes when the sign of any entry does."""
    signs = jnp.concatenate(vectors) >= 0
    keys = 2 * np.random.default_rng(0).integers(2**30, size=len(signs), dtype=np.int32)
    return jnp.sum(signs * keys, dtype=jnp.int32)


def find_changes(
    code_at: Callable[[Array], Array],
    grid: Array,
    codes: Array,
    blur: Array,
    most: int,
    patience: int,
    recorded: int = -1,
    *,
    exactly: bool,
) -> Walk:
    """Visit each cell of the grid across which the code changes, and bisect for every change in turn.

    Args:
        code_at: The code at a time.
        grid: Rising times.
        codes: The codes on the grid.
        blur: The time skipped after each change, besides a few rounding units, since a code may flicker.
        most: How many changes to record. The walk stops at the next.
        patience: After so many visits it heeds the lowest bit only.
        recorded: The bits whose changes are recorded. The others only guide the walk.
        exactly: Whether to bisect down to neighbouring floats, or to a thousand rounding units or so.
    """
    ranks, places, slots = _rank(grid), jnp.arange(len(grid) - 1), jnp.arange(most)
    halvings = jnp.finfo(grid.dtype).bits if exactly else 22 if in_32_bits() else 42

    def heeded(walk: Walk) -> Array:
        return jnp.where(walk.visits < patience, -1, 1).astype(jnp.int32)

    def next_cell(walk: Walk) -> Array:
        """The first cell with a change still ahead of the walk."""
        lefts = jnp.where(places == walk.place, walk.code, codes[:-1])
        ahead = ((lefts ^ codes[1:]) & heeded(walk) != 0) & (places >= walk.place)
        return jnp.min(jnp.where(ahead, places, len(places)))

    def visit(state: tuple[Walk, Array]) -> tuple[Walk, Array]:
        walk, place = state
        code = jnp.where(place == walk.place, walk.code, codes[place])

        def halve(_: int, ends: tuple[Array, ...]) -> tuple[Array, ...]:
            low, high = ends
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            past = ((code_at(_unrank(middle)) ^ code) & heeded(walk) != 0) & (middle > low)
            return jnp.where(past, low, middle), jnp.where(past, middle, high)

        ends = jnp.maximum(walk.rank, ranks[place]), ranks[place + 1]
        time = _unrank(jax.lax.fori_loop(0, halvings, halve, ends)[1])
        clear = time + blur + FLICKER * rounding_unit() * jnp.abs(time) + jnp.finfo(grid.dtype).tiny
        rank = jnp.minimum(_rank(clear), ranks[place + 1])
        after = jnp.where(rank < ranks[place + 1], code_at(clear), codes[place + 1])
        changed = (after ^ code) & recorded != 0
        here = (slots == walk.found) & changed
        # Only the grid's luck shows a piece around which nothing else changes.
        lucky = codes[place] == codes[place + 2]
        times, luck = jnp.where(here, time, walk.times), walk.luck | (here & lucky)
        trail = jnp.where(changed, 31 * walk.trail + after, walk.trail)
        walk = Walk(place, rank, after, walk.visits + 1, walk.found + changed, times, luck, trail)
        return walk, next_cell(walk)

    def goes_on(state: tuple[Walk, Array]) -> Array:
        return (state[1] < len(places)) & (state[0].found <= most)

    zero = jnp.zeros((), int)
    walk = Walk(zero, ranks[0], codes[0], zero, zero, jnp.full(most, IDLE, float), slots < 0, codes[0])
    return jax.lax.while_loop(goes_on, visit, (walk, next_cell(walk)))[0]


def _rank(t: Array) -> Array:
    """Integers in the order of the floats, so that bisection reaches 1e-30 as quickly as 1."""
    size = jax.lax.bitcast_convert_type(jnp.abs(t), jnp.result_type(int))
    return jnp.where(t < 0, -size, size)


def _unrank(rank: Array) -> Array:
    size = jax.lax.bitcast_convert_type(jnp.abs(rank), jnp.result_type(float))
    return jnp.where(rank < 0, -size, size)
