"""The passes that the solver makes over a matrix, and their host implementation."""

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator

import jax
import numpy as np

from ...core.blocks import block_size, spans
from .blas import ByRow, ByTerm, Index, Matrix, add_gram, product, row_squares, transformed

COPY_ENTRIES = 2**25  # the largest copy of rows that the solver makes by choice: 256 MiB
_CACHED_ENTRIES = 2**19  # 4 MiB
_LEAST_BLOCK = 1000  # rows; BLAS is slow on fewer, and to transpose a power of two thrashes the cache
_DENSE = 0.7  # above this share of the rows, reading all is quicker than gathering


class Rows(ABC):
    """A matrix A, wherever it lives. Arguments and results are host arrays.

    A backend gives ``take``. Every pass defaults to blocks of rows on the host.
    """

    shape: tuple[int, int]
    dtype: np.dtype = np.dtype(float)
    is_local = True  # or else a pass runs elsewhere, and is far cheaper than taking its rows

    @abstractmethod
    def take(self, index: Index | slice) -> Matrix:
        """``A[index]`` for an increasing index."""

    def whole(self) -> Matrix:
        """A itself."""
        return self.take(slice(None))

    def times(self, coef: ByTerm) -> ByRow:
        """``A @ coef``."""
        return np.concatenate([product(block, coef) for block in self._scaled_blocks(None)])

    def transpose_times(self, values: ByRow) -> ByTerm:
        """``A.T @ values``."""
        return np.sum([product(self.take(block).T, values[block]) for block in blocks(*self.shape)], axis=0)

    def gram(self, scale: ByRow | None = None, transform: Matrix | None = None) -> Matrix:
        """The lower triangle of ``B.T @ B`` for ``B = scale[:, None] * A @ transform``.

        It is in single precision if A or ``scale`` is.
        """
        width = self.shape[1] if transform is None else transform.shape[1]
        total = np.zeros((width, width), self._precision(scale), order="F")
        for block in self._scaled_blocks(scale):
            total = add_gram(total, block if transform is None else transformed(block, transform))
        return total

    def column_squares(self, scale: ByRow | None = None) -> ByTerm:
        """The diagonal of ``gram(scale)``."""
        return sum((row_squares(block.T) for block in self._scaled_blocks(scale)), np.zeros(self.shape[1]))

    def row_squares(self, transform: Matrix) -> ByRow:
        """The squared length of each row of ``A @ transform``."""
        return np.concatenate([row_squares(product(block, transform)) for block in self._scaled_blocks(None)])

    def leverage(self, root: Matrix, rng: np.random.Generator, directions: int) -> ByRow:
        """An estimate of ``row_squares(root)`` from a few random directions."""
        sketch = rng.standard_normal((root.shape[1], directions)) / np.sqrt(directions)
        return self.row_squares(product(root, sketch))

    def magnitudes(self, index: Index, coef: ByTerm) -> np.ndarray:
        """``abs(A[index]) @ abs(coef)``: the scale of the rounding error in each of these rows' fits."""
        parts = (np.abs(self.take(index[block])) for block in blocks(len(index), self.shape[1]))
        return np.concatenate([product(part, np.abs(coef)) for part in parts])

    def _scaled_blocks(self, scale: ByRow | None) -> Iterator[Matrix]:
        """The scaled rows. Those of scale 0 are left out, if that repays the gathering of the others."""
        used = None
        if scale is not None and np.count_nonzero(scale) <= _DENSE * len(scale):
            used = np.flatnonzero(scale)
        for block in blocks(self.shape[0] if used is None else len(used), self.shape[1]):
            part = block if used is None else used[block]
            taken = self.take(part)
            yield (
                taken
                if scale is None
                else np.multiply(taken, scale[part, None], dtype=self._precision(scale))
            )

    def _precision(self, scale: ByRow | None) -> np.dtype:
        return self.dtype if scale is None else min(self.dtype, scale.dtype)


class DenseRows(Rows):
    """A matrix that is held whole, and multiplied by BLAS: nothing is compiled."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype

    def times(self, coef: ByTerm) -> ByRow:
        return product(self.matrix, coef).astype(float, copy=False)

    def transpose_times(self, values: ByRow) -> ByTerm:
        return product(self.matrix.T, values).astype(float, copy=False)

    def take(self, index: Index | slice) -> Matrix:
        return self.matrix[index]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class FeatureRows(Rows):
    """The matrix ``feature_map(X)``, which is built again for each pass and never held whole.

    ``feature_map`` is a callable pytree from (rows, dim) to (rows, terms), for NumPy and JAX arrays alike.
    """

    X: Matrix
    feature_map: Callable[..., Matrix]

    @functools.cached_property
    def shape(self) -> tuple[int, int]:  # type: ignore[override]
        return len(self.X), np.shape(self.feature_map(np.asarray(self.X[:1], float)))[1]

    def take(self, index: Index | slice) -> Matrix:
        places = np.arange(*index.indices(len(self.X))) if isinstance(index, slice) else index
        parts = blocks(len(places), max(self.shape[1], self.X.shape[1]))
        if len(parts) == 1:
            return np.asarray(self.feature_map(np.asfortranarray(self.X[index], float)))
        matrix = np.empty((len(places), self.shape[1]))
        for part in parts:
            matrix[part] = self.take(places[part])
        return matrix


class ScaledRows(Rows):
    """``factor[:, None] * A``, without a copy."""

    def __init__(self, rows: Rows, factor: ByRow) -> None:
        self.rows, self.factor, self.shape, self.is_local = rows, factor, rows.shape, rows.is_local

    def times(self, coef: ByTerm) -> np.ndarray:
        return self.factor * self.rows.times(coef)

    def transpose_times(self, values: ByRow) -> np.ndarray:
        return self.rows.transpose_times(self.factor * values)

    def gram(self, scale: ByRow | None = None, transform: Matrix | None = None) -> np.ndarray:
        return self.rows.gram(self.factor if scale is None else self.factor * scale, transform)

    def take(self, index: Index | slice) -> np.ndarray:
        return self.rows.take(index) * self.factor[index, None]

    def column_squares(self, scale: ByRow | None = None) -> np.ndarray:
        return self.rows.column_squares(self.factor if scale is None else self.factor * scale)

    def row_squares(self, transform: Matrix) -> np.ndarray:
        return self.rows.row_squares(transform) * self.factor**2


class KeptRows(Rows):
    """``A[index]`` and then one more row, without a copy."""

    def __init__(self, rows: Rows, index: Index, last: ByTerm) -> None:
        self.rows, self.index, self.last, self.shape = rows, index, last, (len(index) + 1, len(last))

    def take(self, index: Index | slice) -> Matrix:
        places = np.arange(*index.indices(self.shape[0])) if isinstance(index, slice) else index
        part = self.rows.take(self.index[places[places < len(self.index)]])
        return part if len(part) == len(places) else np.vstack([part, self.last])


class SplitRows(Rows):
    """Rows in parts, on devices or in processes. A pass is made on each part, and the results are joined."""

    is_local = False

    @abstractmethod
    def on_parts(self, name: str, by_row: ByRow | None, shared: np.ndarray | None) -> Iterable[np.ndarray]:
        """The result of the named pass on each part, in order, given its share of ``by_row``."""

    def times(self, coef: ByTerm) -> ByRow:
        return np.concatenate(list(self.on_parts("times", None, coef)))[: self.shape[0]]

    def transpose_times(self, values: ByRow) -> ByTerm:
        return functools.reduce(np.add, self.on_parts("transpose_times", values, None))

    def gram(self, scale: ByRow | None = None, transform: Matrix | None = None) -> Matrix:
        return np.tril(functools.reduce(np.add, self.on_parts("gram", scale, transform)))

    def column_squares(self, scale: ByRow | None = None) -> ByTerm:
        return functools.reduce(np.add, self.on_parts("column_squares", scale, None))

    def row_squares(self, transform: Matrix) -> ByRow:
        return np.concatenate(list(self.on_parts("row_squares", None, transform)))[: self.shape[0]]


def blocks(count: int, terms: int) -> list[slice]:
    """Slices of ``count`` rows, short enough to stay in cache and long enough for BLAS."""
    return spans(count, max(_LEAST_BLOCK, block_size(terms, _CACHED_ENTRIES)))


def copy_rows(rows: Rows, index: Index | None = None, dtype: type = float) -> Matrix:
    """``rows.take(index)``, or all of them, with no temporary of that size."""
    matrix: Matrix = np.empty((rows.shape[0] if index is None else len(index), rows.shape[1]), dtype)
    for block in blocks(*matrix.shape):
        matrix[block] = rows.take(block if index is None else index[block])
    return matrix
