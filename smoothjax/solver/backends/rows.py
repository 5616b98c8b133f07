"""The passes that the solver makes over a matrix, and their host implementation."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from .blas import add_gram, product, transformed

COPY_ENTRIES = 2**25  # the largest copy of rows that the solver makes by choice: 256 MiB
_BLOCK_ENTRIES = 2**19


class FeatureRows(NamedTuple):
    """The matrix ``feature_map(X)``, built block by block and never held whole if it is large.

    ``feature_map`` is a callable pytree from (rows, dim) to (rows, terms), for NumPy and JAX arrays alike.
    """

    X: Any
    feature_map: Callable[[Any], Any]

    def take(self, index: np.ndarray | slice, terms: int) -> np.ndarray:
        """Some rows of the matrix, built on the host with no large temporary."""
        index = np.arange(*index.indices(len(self.X))) if isinstance(index, slice) else index
        matrix = np.empty((len(index), terms))
        for block in blocks(len(index), max(terms, self.X.shape[1])):
            matrix[block] = self.feature_map(np.asarray(self.X[index[block]], float))
        return matrix


class Rows(Protocol):
    """A matrix A, wherever it lives. Arguments and results are host arrays."""

    shape: tuple[int, int]

    def times(self, coef: np.ndarray) -> np.ndarray:
        """``A @ coef``."""

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        """``A.T @ values``."""

    def gram(self, scale: np.ndarray | None = None, transform: np.ndarray | None = None) -> np.ndarray:
        """The lower triangle of ``B.T @ B`` for ``B = scale[:, None] * A @ transform``."""

    def take(self, index: np.ndarray | slice) -> np.ndarray:
        """``A[index]`` for an increasing index."""

    def column_squares(self, scale: np.ndarray | None = None) -> np.ndarray:
        """The diagonal of ``gram(scale)``."""

    def row_squares(self, transform: np.ndarray) -> np.ndarray:
        """The squared length of each row of ``A @ transform``."""


class HostRows:
    """A matrix in memory, multiplied by BLAS: nothing is compiled."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        self.shape = (matrix.shape[0], matrix.shape[1])

    def times(self, coef: np.ndarray) -> np.ndarray:
        return product(self.matrix, coef).astype(float, copy=False)

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        return product(self.matrix.T, values).astype(float, copy=False)

    def gram(self, scale: np.ndarray | None = None, transform: np.ndarray | None = None) -> np.ndarray:
        width = (self.matrix if transform is None else transform).shape[1]
        total = np.zeros((width, width), self.matrix.dtype, order="F")
        for block in self._scaled_blocks(scale):
            total = add_gram(total, block if transform is None else transformed(block, transform))
        return total

    def take(self, index: np.ndarray | slice) -> np.ndarray:
        return self.matrix[index]

    def column_squares(self, scale: np.ndarray | None = None) -> np.ndarray:
        if scale is None:
            return np.einsum("ij,ij->j", self.matrix, self.matrix)
        squares = (
            product(np.square(self.matrix[block]).T, scale[block] ** 2) for block in blocks(*self.shape)
        )
        return sum(squares, np.zeros(self.shape[1]))

    def row_squares(self, transform: np.ndarray) -> np.ndarray:
        images = (product(self.matrix[block], transform) for block in blocks(*self.shape))
        return np.concatenate([np.einsum("ij,ij->i", image, image) for image in images])

    def _scaled_blocks(self, scale: np.ndarray | None) -> Iterator[np.ndarray]:
        if scale is None:
            yield self.matrix
            return
        scale = scale.astype(self.matrix.dtype, copy=False)[:, None]
        used = np.flatnonzero(scale)
        sparse = len(used) < 0.7 * len(scale)
        for block in blocks(len(used if sparse else scale), self.shape[1]):
            part = used[block] if sparse else block
            yield self.matrix[part] * scale[part]


class ScaledRows:
    """``factor[:, None] * A``, without a copy."""

    def __init__(self, rows: Rows, factor: np.ndarray) -> None:
        self.rows, self.factor, self.shape = rows, factor, rows.shape

    def times(self, coef: np.ndarray) -> np.ndarray:
        return self.factor * self.rows.times(coef)

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        return self.rows.transpose_times(self.factor * values)

    def gram(self, scale: np.ndarray | None = None, transform: np.ndarray | None = None) -> np.ndarray:
        return self.rows.gram(self.factor if scale is None else self.factor * scale, transform)

    def take(self, index: np.ndarray | slice) -> np.ndarray:
        return self.rows.take(index) * self.factor[index, None]

    def column_squares(self, scale: np.ndarray | None = None) -> np.ndarray:
        return self.rows.column_squares(self.factor if scale is None else self.factor * scale)

    def row_squares(self, transform: np.ndarray) -> np.ndarray:
        return self.rows.row_squares(transform) * self.factor**2


def blocks(count: int, terms: int) -> Iterator[slice]:
    """Slices of ``count`` rows, short enough to stay in cache and long enough for BLAS."""
    size = max(1024, _BLOCK_ENTRIES // max(terms, 1))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def copy_rows(rows: Rows, index: np.ndarray, spare: int = 0) -> np.ndarray:
    """``rows.take(index)`` followed by ``spare`` unset rows, with no temporary of that size."""
    matrix = np.empty((len(index) + spare, rows.shape[1]))
    for block in blocks(len(index), rows.shape[1]):
        matrix[block] = rows.take(index[block])
    return matrix


def magnitudes(rows: Rows, index: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """``abs(A[index]) @ abs(coef)``: the scale of the rounding error in each of these rows' fits."""
    sizes = np.empty(len(index))
    for block in blocks(len(index), rows.shape[1]):
        sizes[block] = product(np.abs(rows.take(index[block])), np.abs(coef))
    return sizes


def single_precision(rows: Rows) -> HostRows:
    matrix = np.empty(rows.shape, np.float32)
    for block in blocks(*rows.shape):
        matrix[block] = rows.take(block)
    return HostRows(matrix)
