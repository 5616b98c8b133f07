"""Mapping over many points in bounded memory."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

BATCH_ENTRIES = 2**21


def map_points(fn: Callable[..., Any], entries: int, *arrays: jax.Array) -> Any:
    """Apply ``fn`` to the last axis of arrays (..., n), when one call holds about ``entries`` numbers."""
    shape, count = arrays[0].shape[:-1], arrays[0][..., 0].size
    rows = [array.reshape(count, array.shape[-1]) for array in arrays]
    batch = max(1, BATCH_ENTRIES // entries)
    if count <= batch:
        results = jax.vmap(fn)(*rows)
    else:
        # Whole batches only: a remainder would be compiled separately.
        padded = [jnp.pad(row, ((0, -count % batch), (0, 0)), mode="edge") for row in rows]
        results = jax.lax.map(jax.checkpoint(lambda row: fn(*row)), padded, batch_size=batch)
    return jax.tree.map(lambda result: result[:count].reshape(shape + result.shape[1:]), results)
