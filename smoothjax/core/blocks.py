"""Working through many rows in blocks, so that memory stays bounded."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

BLOCK_ENTRIES = 2**20  # 8 MB of float64: little memory, yet long enough to hide the cost of a call


def block_size(width: int, entries: int = BLOCK_ENTRIES) -> int:
    """The rows in a block, when the work on one row holds ``width`` numbers."""
    return max(1, entries // max(width, 1))


def spans(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most ``size`` that cover ``count`` rows; one empty slice for no rows."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def map_blocks(fn: Callable[..., PyTree], size: int, *arrays: np.ndarray, pad: bool = False) -> PyTree:
    """``fn(*arrays)`` on the host, ``size`` rows at a time. It returns a pytree with a row for each row.

    With ``pad``, rows are repeated to fill the last block, so that a jitted ``fn`` compiles once.
    """
    count = len(arrays[0])
    blocks = ([array[span] for array in arrays] for span in spans(count, size))
    if pad:
        blocks = ([np.resize(part, (size, *part.shape[1:])) for part in block] for block in blocks)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *(fn(*block) for block in blocks))


def map_points(fn: Callable[..., PyTree], width: int, *arrays: jax.Array) -> PyTree:
    """Under a trace: ``fn`` on the last axis of arrays (..., n), when one call holds ``width`` numbers."""
    shape, count = arrays[0].shape[:-1], arrays[0][..., 0].size
    rows = [array.reshape(count, array.shape[-1]) for array in arrays]
    size = block_size(width, 2 * BLOCK_ENTRIES)  # XLA fuses away many of the numbers
    if count <= size:
        results = jax.vmap(fn)(*rows)
    else:
        # Whole blocks only: a remainder would be compiled separately.
        size = math.ceil(count / math.ceil(count / size))
        padded = [jnp.pad(row, ((0, -count % size), (0, 0)), mode="edge") for row in rows]
        results = jax.lax.map(jax.checkpoint(lambda row: fn(*row)), padded, batch_size=size)
    return jax.tree.map(lambda result: result[:count].reshape(shape + result.shape[1:]), results)
