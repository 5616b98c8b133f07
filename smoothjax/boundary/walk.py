"""Where a whole-number code of a real number changes: a walk along a grid, which bisects for each change."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.numerics import in_32_bits, rounding_unit

GENERIC = 0.3719  # no round number, so no function is special there. Unused slots sit at this time.
BLUR_ULPS = 8  # rounding units of a point within which a computed sign may change back and forth
TURN_BITS = 8  # the lowest bits of the visited hash depend on the signs of derivatives alone


class Code(NamedTuple):
    """A walk visits every change of the first hash, and records those at which the second changes too."""

    visited: Array
    recorded: Array


class Limits(NamedTuple):
    """How far a walk goes, and how closely it looks."""

    most_changes: int  # to record; it stops at the next
    most_visits: int  # after so many it visits only the changes that it records
    exactly: bool  # whether to bisect down to neighbouring floats, or to a thousand rounding units or so
    probes: float = 0  # for each halving of the distance from a change, if a level may turn twice in a cell
    brackets: bool = False  # whether changes that rounding crowds together are recorded by both their ends
    bits: int = 1  # that a round of bisection gains: more take fewer rounds, and more arithmetic


class Walk(NamedTuple):
    """How far a walk has come, and the ``times`` of the changes that it has ``found``."""

    place: Array  # the cell
    rank: Array  # the time; in an exact walk, its rank among the floats
    code: Code  # the code there
    visits: Array
    found: Array
    times: Array
    by_chance: Array  # which changes begin a piece that the grid might have missed
    history: Array  # a hash of the recorded codes, in their order
    searched: Array  # the time up to which it has missed nothing


def line_blur(origin: Array, step: Array) -> Array:
    """The span of t over which rounding blurs the point origin + t step, near t = 0."""
    return BLUR_ULPS * rounding_unit() * jnp.abs(origin).max() / jnp.abs(step).max()


def hashed_signs(derivatives: list[Array], levels: list[Array]) -> Array:
    """A number that changes when the sign of any entry does."""
    signs = jnp.concatenate([each for each in (*derivatives, *levels) if len(each)] or [np.zeros(0)]) >= 0
    return _hashed(signs, np.where(np.arange(len(signs)) < sum(map(len, derivatives)), 0, TURN_BITS))


def hashed_values(*vectors: Array) -> Array:
    """A number that changes when any entry does."""
    if not any(map(len, vectors)):
        return np.int32(0)  # type: ignore[return-value]
    words = jax.lax.bitcast_convert_type(jnp.concatenate(vectors), jnp.int32).ravel()
    words = (words ^ (words >> 16)) * 0x45D9F3B
    return _hashed(words ^ (words >> 15), TURN_BITS)


def _hashed(words: Array, shifts: np.ndarray | int) -> Array:
    keys = 2 * np.random.default_rng(0).integers(2**30, size=len(words), dtype=np.int32) + 1
    return jnp.sum(words * (keys << np.int32(shifts)), dtype=jnp.int32)


def find_changes(
    code_at: Callable[[Array], Code],
    grid: Array,
    codes: Code,
    blur: Array,
    limits: Limits,
    smooth_cells: Array | bool = False,
) -> Walk:
    """Visit each cell of the grid across which the code changes, and bisect for every change in turn.

    Args:
        code_at: The code at a time.
        grid: Rising times.
        codes: The codes on the grid.
        blur: Skipped after each change, besides a few rounding units, as rounding scatters the code.
        limits: The limits of the walk.
        smooth_cells: Those that are known to hide nothing. Only changes to record are visited there.
    """
    as_rank, as_time = (_rank, _unrank) if limits.exactly else (jnp.asarray, jnp.asarray)
    ranks, places, slots = as_rank(grid), jnp.arange(len(grid) - 1), jnp.arange(limits.most_changes)
    rough_bits = (24 if in_32_bits() else 48) - round(math.log2(len(places)))
    halvings = jnp.finfo(grid.dtype).bits if limits.exactly else rough_bits
    open_cells = ~jnp.asarray(smooth_cells) | (jnp.diff(codes.recorded) != 0)

    def watched(walk: Walk, code: Code) -> Array:
        return jnp.where(walk.visits < limits.most_visits, code.visited, code.recorded)

    def on_grid(place: Array) -> Code:
        return Code(codes.visited[place], codes.recorded[place])

    def margin(time: Array) -> Array:
        return blur + BLUR_ULPS * rounding_unit() * jnp.abs(time) + jnp.finfo(grid.dtype).tiny

    def next_cell(walk: Walk) -> Array:
        """The first cell with a change still ahead of the walk."""
        seen = watched(walk, codes)
        before = jnp.where(places == walk.place, watched(walk, walk.code), seen[:-1])
        ahead = (before != seen[1:]) & open_cells
        if limits.probes:  # what follows the last change is probed as well
            ahead |= (places == len(places) - 1) & (walk.rank < ranks[-1]) & (walk.visits > 0)
        return jnp.min(jnp.where(ahead & (places >= walk.place), places, len(places)))

    def bisected(walk: Walk, code: Code, low: Array, high: Array) -> Array:
        before = watched(walk, code)

        def narrow(ends: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
            low, high = ends
            cuts = _between(low, high, limits.bits)
            past = (watched(walk, jax.vmap(code_at)(as_time(cuts))) != before) & (cuts > low)
            high = jnp.min(jnp.where(past, cuts, high))
            return (jnp.max(jnp.where(cuts < high, cuts, low)), high), None

        return jax.lax.scan(narrow, (low, high), length=math.ceil(halvings / limits.bits))[0][1]

    def probed(walk: Walk, code: Code, low: Array, high: Array) -> Array:
        """The first change. Roots that a cell hides lie close to one that shows, so look around each."""
        count = limits.probes * (max(halvings, 22) * 2 // 3)
        distances = (grid[-1] - grid[0]) / len(places) * 2 ** (1 - np.arange(count) / limits.probes)
        since = jnp.where(walk.code.visited == code.visited, walk.rank, low)

        def look_back(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            high = bisected(walk, code, *state[:2])
            time = as_time(high)
            times = jnp.concatenate([as_time(since) + distances, time - distances])
            probes, changes = as_rank(times), jax.vmap(code_at)(times).visited ^ code.visited
            inside = (probes > since) & (times < time - margin(time)) & (walk.visits < limits.most_visits)
            # Rounding may scatter the sign of a level near its root, but not that of its derivative.
            turned = inside & (changes % 2**TURN_BITS != 0)
            high = jnp.min(jnp.where(turned, probes, high))
            low = jnp.max(jnp.where(inside & (changes == 0) & (probes < high), probes, since))
            return low, high, turned.any()

        return jax.lax.while_loop(lambda state: state[2], look_back, (low, high, jnp.array(True)))[1]

    def visit(state: tuple[Walk, Array]) -> tuple[Walk, Array]:
        walk, place = state
        code = _either(place == walk.place, walk.code, on_grid(place))
        ends = jnp.maximum(walk.rank, ranks[place]), ranks[place + 1]
        rank = (probed if limits.probes else bisected)(walk, code, *ends)
        time, origin, place = as_time(rank), place, jnp.sum(ranks < rank) - 1 if limits.probes else place
        # Only chance shows a piece around which nothing else changes.
        is_chance = (watched(walk, on_grid(place)) == watched(walk, on_grid(place + 2))) & (place == origin)
        clear = time + margin(time)
        rank = jnp.minimum(as_rank(clear), ranks[place + 1])
        count = max(2**limits.bits - 1, 1 + limits.brackets)  # as in a round, whose trace then serves
        around = jax.vmap(code_at)(jnp.where(np.arange(count) < limits.brackets, time, clear))
        at_clear = Code(around.visited[-1], around.recorded[-1])
        after = _either(rank < ranks[place + 1], at_clear, on_grid(place + 1))
        crowded = limits.brackets & (around.recorded[0] != around.recorded[-1])
        changed = (after.recorded != code.recorded) | crowded
        here, found = (slots == walk.found) & changed, walk.found + changed + crowded
        times = jnp.where(here, time, jnp.where((slots == walk.found + 1) & crowded, clear, walk.times))
        history = jnp.where(changed, 31 * walk.history + after.recorded, walk.history)
        is_whole = (walk.visits < limits.most_visits) & (found <= limits.most_changes)
        searched = jnp.where(is_whole, time, walk.searched)
        by_chance = walk.by_chance | (here & is_chance)
        walk = Walk(place, rank, after, walk.visits + 1, found, times, by_chance, history, searched)
        return walk, next_cell(walk)

    def goes_on(state: tuple[Walk, Array]) -> Array:
        return (state[1] < len(places)) & (state[0].found <= limits.most_changes)

    zero, times = jnp.zeros((), int), jnp.full(limits.most_changes, GENERIC, float)
    walk = Walk(zero, ranks[0], on_grid(zero), zero, zero, times, slots < 0, codes.recorded[0], grid[0])
    walk = jax.lax.while_loop(goes_on, visit, (walk, next_cell(walk)))[0]
    is_whole = (walk.visits < limits.most_visits) & (walk.found <= limits.most_changes)
    return walk._replace(searched=jnp.where(is_whole, jnp.inf, walk.searched))


def _either(condition: Array, first: Code, second: Code) -> Code:
    return Code(*(jnp.where(condition, *pair) for pair in zip(first, second, strict=True)))


def _between(low: Array, high: Array, bits: int) -> Array:
    """The times, or the ranks, that cut an interval into 2^bits parts. A difference of ranks may overflow."""
    is_whole = jnp.issubdtype(low.dtype, jnp.integer)
    part = jax.lax.shift_right_logical(high - low - 1, bits) + 1 if is_whole else (high - low) / 2**bits
    return jax.lax.clamp(low, low + part * np.arange(1, 2**bits), high)


def _rank(t: Array) -> Array:
    """Integers in the order of the floats, so that bisection reaches 1e-30 as quickly as 1."""
    size = jax.lax.bitcast_convert_type(jnp.abs(t), jnp.result_type(int))
    return jnp.where(t < 0, -size, size)


def _unrank(rank: Array) -> Array:
    size = jax.lax.bitcast_convert_type(jnp.abs(rank), jnp.result_type(float))
    return jnp.where(rank < 0, -size, size)
