"""The passes over all rows in JAX, block by block, with each block sharded over this process's devices."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from .blas import add_gram, transformed
from .rows import COPY_ENTRIES, FeatureRows, blocks

_CPU_BLOCK_ENTRIES = 2**20  # for each device: a block stays in cache
_ACCELERATOR_BLOCK_ENTRIES = 2**25


class DeviceRows:
    """Features that are rebuilt on every pass. All blocks have one shape, so each pass compiles once."""

    def __init__(self, source: FeatureRows, terms: int, devices: Sequence[Any]) -> None:
        self._source, self.shape = source, (len(source.X), terms)
        self._mesh = Mesh(np.array(devices), ("rows",))
        self._by_rows = NamedSharding(self._mesh, PartitionSpec("rows"))
        self._on_cpu = devices[0].platform == "cpu"
        entries = _CPU_BLOCK_ENTRIES if self._on_cpu else _ACCELERATOR_BLOCK_ENTRIES
        share = min(max(256, entries // max(terms, source.X.shape[1])), -(-self.shape[0] // len(devices)))
        self._size = len(devices) * 2 ** (share - 1).bit_length()
        self._spans = [slice(start, start + self._size) for start in range(0, self.shape[0], self._size)]
        room = (devices[0].memory_stats() or {}).get("bytes_limit", 0) * len(devices) // 2
        resident = 8 * source.X.size <= (room or COPY_ENTRIES)
        self._resident = [self._put(source.X[span], "edge") for span in self._spans] if resident else None

    def times(self, coef: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self._run(_times, None, coef)))[: self.shape[0]]

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        return sum(self._run(_transpose_times, values, None), np.zeros(self.shape[1]))

    def column_squares(self, scale: np.ndarray | None = None) -> np.ndarray:
        squares = np.ones(self.shape[0]) if scale is None else scale**2
        return sum(self._run(_column_squares, squares, None), np.zeros(self.shape[1]))

    def row_squares(self, transform: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self._run(_row_squares, None, transform)))[: self.shape[0]]

    def gram(self, scale: np.ndarray | None = None, transform: np.ndarray | None = None) -> np.ndarray:
        scale = np.ones(self.shape[0]) if scale is None else scale
        total = np.zeros((self.shape[1] if transform is None else transform.shape[1],) * 2, order="F")
        used = np.flatnonzero(scale)
        if 2 * len(used) > len(scale) and (self._mesh.size > 1 or not self._on_cpu):
            return np.tril(sum(self._run(_gram, scale, transform), total))
        for block in blocks(len(used), self.shape[1]):  # BLAS has a symmetric product, and XLA has not
            part = self.take(used[block]) * scale[used[block], None]
            total = add_gram(total, part if transform is None else transformed(part, transform))
        return total

    def take(self, index: np.ndarray | slice) -> np.ndarray:
        return self._source.take(index, self.shape[1])

    def _put(self, rows: Any, padding: Any) -> jax.Array:
        block = np.asarray(rows, float)
        if len(block) < self._size:
            block = np.pad(block, [(0, self._size - len(block))] + [(0, 0)] * (block.ndim - 1), padding)
        return jax.device_put(block, self._by_rows)

    def _run(self, kernel: Callable[..., jax.Array], by_row: np.ndarray | None, shared: Any) -> Iterator[Any]:
        """A kernel's result on each block; the padding of the last block has zeros in ``by_row``."""
        everywhere = NamedSharding(self._mesh, PartitionSpec())
        feature_map, shared = jax.device_put((self._source.feature_map, shared), everywhere)
        for number, span in enumerate(self._spans):
            x = self._resident[number] if self._resident else self._put(self._source.X[span], "edge")
            values = None if by_row is None else self._put(by_row[span], "constant")
            with jax.set_mesh(self._mesh):
                result = kernel(feature_map, x, values, shared)
            yield np.asarray(result)


@jax.jit
def _times(feature_map: Any, x: jax.Array, _: None, coef: jax.Array) -> jax.Array:
    return feature_map(x) @ coef


@jax.jit
def _transpose_times(feature_map: Any, x: jax.Array, values: jax.Array, _: None) -> jax.Array:
    return values @ feature_map(x)


@jax.jit
def _column_squares(feature_map: Any, x: jax.Array, weights: jax.Array, _: None) -> jax.Array:
    return weights @ jnp.square(feature_map(x))


@jax.jit
def _row_squares(feature_map: Any, x: jax.Array, _: None, transform: jax.Array) -> jax.Array:
    return jnp.square(feature_map(x) @ transform).sum(axis=1)


@jax.jit
def _gram(feature_map: Any, x: jax.Array, scale: jax.Array, transform: jax.Array | None) -> jax.Array:
    block = scale[:, None] * feature_map(x)
    block = block if transform is None else block @ transform
    return block.T @ block
