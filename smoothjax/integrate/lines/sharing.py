"""Points that lie close together, measured in their noise, share one search for the boundary."""

import math
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient
from jaxtyping import PyTree

from ...core.blocks import BLOCK_ENTRIES, block_size
from ...core.numerics import rounding_unit
from ...core.workarounds import only_if

T = TypeVar("T")


def by_tile(
    search: Callable[[Array, Array], T],
    at: Callable[[T, Array, Array], PyTree],
    rows: Array,
    scales: Array,
    places: Array,
    side: float,
) -> PyTree:
    """``at(search(middle, scale), row, scale)`` for each row, with one search for all the rows of a tile.

    Tiles are cubes of ``side`` times the scale, in the coordinates ``places``. The ``middle`` is that of a
    tile's own rows. A row so far out that rounding blurs the tiles is alone, and only then may scales differ.
    """
    count, (places, sizes) = len(rows), stop_gradient((places, scales))
    keys = jnp.floor(places / (side * sizes[:, None]))
    order = jnp.lexsort(keys.T)
    keys, places = keys[order], places[order]
    is_alone = abs(keys).max(axis=1) > 1 / (512 * rounding_unit())
    is_new = jnp.append(True, jnp.any(keys[1:] != keys[:-1], axis=1) | is_alone[1:])
    tile = jnp.cumsum(is_new) - 1
    low, high = jax.ops.segment_min(places, tile, count), jax.ops.segment_max(places, tile, count)
    columns = is_new, (low / 2 + high / 2)[tile], rows[order], scales[order]

    search = jax.jit(search)  # so that it is traced once
    empty = jax.tree.map(jnp.zeros_like, jax.eval_shape(search, places[0], sizes[0]))
    if count > 1:
        search, at = jax.checkpoint(search), jax.checkpoint(at)

    def step(found: T, entries: tuple[Array, ...]) -> tuple[T, PyTree]:
        is_new, middle, row, scale = entries
        found = only_if(is_new, lambda: search(middle, stop_gradient(scale)), found)
        return found, at(found, row, scale)

    # A gradient keeps what was found at each row, so many rows are taken in blocks.
    size = block_size(sum(leaf.size for leaf in jax.tree.leaves(empty)), 16 * BLOCK_ENTRIES)
    if count <= size:
        results = jax.lax.scan(step, empty, columns)[1]
    else:
        size = math.isqrt(count)
        blocks = tuple(jnp.resize(column, (-(-count // size), size, *column.shape[1:])) for column in columns)
        results = jax.lax.scan(jax.checkpoint(lambda *state: jax.lax.scan(step, *state)), empty, blocks)[1]
        results = jax.tree.map(jnp.ravel, results)
    return jax.tree.map(lambda result: result[jnp.argsort(order)], results)
