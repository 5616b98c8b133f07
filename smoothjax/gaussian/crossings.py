"""Where a shape jumps along a line."""

from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..core import Module
from .normal import FAR, as_sign, in_32_bits, rounding_unit

IDLE = 0.3719  # where an unused crossing sits: an unremarkable point, at which derivatives exist
SPAN = 16.0  # a line that is alone is searched for |t| up to this; one of many, half as far
FLICKER = 8  # rounding units of a point within which a computed sign may change back and forth
FINER = 32  # and it gets this many times the cells


class Crossings(NamedTuple):
    """Along a line the shape is start + sum_j jumps[j] [t > times[j]]. Unused jumps are 0.

    ``start`` is NaN where the search failed.
    """

    start: Array
    times: Array
    jumps: Array


class Shape(Module):
    """A +-1 function as the integrals along lines need it.

    ``cross(origin, step, phase)`` gives the Crossings of t -> f(origin + t step); ``phase`` is a uniform
    number if the line is one of many, and None if it is alone. ``levels(x)`` gives smooth functions of x, as
    a vector, of which one is 0 wherever the shape jumps.
    """

    cross: eqx.AbstractVar[Callable[..., Crossings]]
    levels: eqx.AbstractVar[Callable[..., Array]]
    hidden_jumps = 0  # of a function known only by its program: the most jumps that a line may have

    def blind_spot(self) -> float:
        """The width of a piece that the search along a lone line may miss; 0 if it follows every level."""
        return 0.0


class Known(Shape):
    """A shape from two methods of a concept, which carry its parameters as their leaves."""

    cross: Callable[..., Crossings]
    levels: Callable[..., Array]


def interval_crossings(
    enter: Array, leave: Array, inside: Array | float = 1.0, met: ArrayLike = False
) -> Crossings:
    """The value ``inside`` between two times, if they are in order, and its negative elsewhere.

    ``met`` says that the interval is there, even if rounding has made its ends equal.
    """
    times = jnp.clip(jnp.stack([enter, leave]), -FAR, FAR)
    jumps = jnp.where((times[0] < times[1]) | met, inside * jnp.array([2.0, -2.0]), 0)
    return Crossings(-inside * jnp.ones(()), jnp.where(jumps == 0, IDLE, times), jumps)


def quadratic_crossings(constant: Array, linear: Array, square: Array) -> Crossings:
    """The jumps of sign(constant + linear t + square t^2)."""
    size = jnp.maximum(jnp.maximum(jnp.abs(constant), jnp.abs(linear)), jnp.abs(square))
    constant, linear, square = (term / jnp.where(size > 0, size, 1) for term in (constant, linear, square))
    square = jnp.where(jnp.abs(square) < rounding_unit() ** 2, rounding_unit() ** 2, square)
    discriminant = linear**2 - 4 * square * constant
    pivot = -(linear + as_sign(linear >= 0) * jnp.sqrt(jnp.maximum(discriminant, 0))) / 2
    roots = jnp.where(discriminant > 0, jnp.stack([pivot / square, constant / pivot]), 0)
    return interval_crossings(roots.min(), roots.max(), as_sign(square < 0))


def line_blur(origin: Array, step: Array) -> Array:
    """The span of t over which rounding blurs the point origin + t step, near t = 0."""
    return FLICKER * rounding_unit() * jnp.abs(origin).max() / jnp.abs(step).max()


def search_crossings(
    along: Callable[[Array], tuple[Array, Array]],
    most: int,
    cells: int,
    phase: Array | None,
    blur: Array,
    probes: Array | None = None,
) -> Crossings:
    """Up to ``most`` jumps of a +-1 function of t. ``along(t)`` gives its value and a vector of levels.

    The search visits each cell of a grid across which the value, or the sign of a level or of its slope,
    changes, and bisects for every such change in turn. So it finds a piece of any width that lies between
    the zeros of two levels, or about the turning point of one. After each change it skips ``blur``, and a
    few rounding units of t, within which the sign may flicker.

    With a random ``phase`` the grid lands in any other piece with probability length / cell, so the jumps of
    such a piece are scaled by cell / length, which removes the bias. With None the one line must do alone:
    the grid is wider and finer, and takes in the extra points ``probes``.
    """
    alone = phase is None
    span, cells = (SPAN, FINER * cells) if alone else (SPAN / 2, cells)
    cell = 2 * span / cells
    grid = (jnp.arange(cells + 1.0) - (IDLE if phase is None else phase)) * cell - span
    if probes is not None:
        grid = jnp.sort(jnp.concatenate([grid, jnp.clip(probes, -span, span)]))
    values, codes = jax.vmap(lambda t: _state(along, t))(grid)
    ranks, places, slots = _rank(grid), jnp.arange(len(grid) - 1), jnp.arange(most)
    # Alone it bisects down to neighbouring floats; among many lines, to a thousand rounding units or so.
    halvings = jnp.finfo(grid.dtype).bits if alone else 22 if in_32_bits() else 42
    patience = cells if alone else 2 * most  # after so many changes it heeds the value only

    def heeded(walk: _Walk) -> Array:
        return jnp.where(walk.visits < patience, -1, 1).astype(jnp.int32)

    def next_cell(walk: _Walk) -> Array:
        """The first cell with a change still ahead of the walk."""
        lefts = jnp.where(places == walk.place, walk.code, codes[:-1])
        ahead = ((lefts ^ codes[1:]) & heeded(walk) != 0) & (places >= walk.place)
        return jnp.min(jnp.where(ahead, places, len(places)))

    def visit(state: tuple[_Walk, Array]) -> tuple[_Walk, Array]:
        walk, place = state
        code = jnp.where(place == walk.place, walk.code, codes[place])

        def halve(_: int, ends: tuple[Array, ...]) -> tuple[Array, ...]:
            low, high = ends
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            found = _state(along, _unrank(middle))[1]
            past = ((found ^ code) & heeded(walk) != 0) & (middle > low)
            return jnp.where(past, low, middle), jnp.where(past, middle, high)

        ends = jnp.maximum(walk.rank, ranks[place]), ranks[place + 1]
        time = _unrank(jax.lax.fori_loop(0, halvings, halve, ends)[1])
        clear = time + blur + FLICKER * rounding_unit() * jnp.abs(time) + jnp.finfo(grid.dtype).tiny
        rank = jnp.minimum(_rank(clear), ranks[place + 1])
        after = jnp.where(rank < ranks[place + 1], _state(along, clear)[1], codes[place + 1])
        jumped = (after ^ code) & 1
        here = (slots == walk.found) & (jumped == 1)
        # Only the grid's luck shows a piece around which nothing else changes.
        lucky = codes[place] == codes[place + 2]
        times, luck = jnp.where(here, time, walk.times), walk.luck | (here & lucky)
        walk = _Walk(place, rank, after, walk.visits + 1, walk.found + jumped, times, luck)
        return walk, next_cell(walk)

    zero = jnp.zeros((), int)
    walk = _Walk(zero, ranks[0], codes[0], zero, zero, jnp.full(most, IDLE, float), slots < 0)
    walk, _ = jax.lax.while_loop(
        lambda state: (state[1] < len(places)) & (state[0].found <= most), visit, (walk, next_cell(walk))
    )
    start = as_sign(values[0] >= 0)
    jumps = jnp.where(slots < walk.found, -2 * start * as_sign(slots % 2 == 0), 0)
    if not alone:
        lengths = jnp.where(walk.luck[:-1] & (slots[1:] < walk.found), jnp.diff(walk.times), cell)
        extra = jumps[:-1] * jnp.maximum(cell / jnp.maximum(lengths, cell * rounding_unit()) - 1, 0)
        jumps += jnp.pad(extra, (0, 1)) - jnp.pad(extra, (1, 0))
    # jnp.sign may give 0 at a stray point; anything more is not a concept.
    failed = (walk.found > most) | (jnp.sum(jnp.abs(values) != 1) > 2) | jnp.isnan(values).any()
    return Crossings(jnp.where(failed, jnp.nan, start), walk.times, jumps)


class _Walk(NamedTuple):
    """How far a search has come along its line."""

    place: Array  # the cell
    rank: Array  # the time, as its rank among the floats
    code: Array  # the state there
    visits: Array
    found: Array  # how many of the visits were jumps
    times: Array
    luck: Array  # which jumps begin a piece that the grid might have missed


def _state(along: Callable[[Array], tuple[Array, Array]], t: Array) -> tuple[Array, Array]:
    """The value, and a code: its lowest bit is the side, the rest hashes the signs of levels and slopes."""
    (value, levels), (_, slopes) = jax.jvp(along, (t,), (jnp.ones_like(t),))
    signs = jnp.concatenate([levels, slopes]) >= 0
    keys = 2 * np.random.default_rng(0).integers(2**30, size=len(signs), dtype=np.int32)
    return value, jnp.sum(signs * keys, dtype=jnp.int32) + (value >= 0)


def _rank(t: Array) -> Array:
    """Integers in the order of the floats, so that bisection reaches 1e-30 as quickly as 1."""
    size = jax.lax.bitcast_convert_type(jnp.abs(t), jnp.result_type(int))
    return jnp.where(t < 0, -size, size)


def _unrank(rank: Array) -> Array:
    size = jax.lax.bitcast_convert_type(jnp.abs(rank), jnp.result_type(float))
    return jnp.where(rank < 0, -size, size)


def product_crossings(first: Crossings, second: Crossings) -> Crossings:
    """The jumps of the product of two step functions."""
    after = first.times[:, None] > second.times
    jumps = (
        first.jumps * (second.start + jnp.sum(after * second.jumps, axis=1)),
        second.jumps * (first.start + jnp.sum(~after * first.jumps[:, None], axis=0)),
    )
    times = jnp.concatenate([first.times, second.times])
    return Crossings(first.start * second.start, times, jnp.concatenate(jumps))
