"""The passes that the solver makes over a matrix, and their host implementation."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from .blas import add_gram, product

_CACHE_ENTRIES = 2**17


class FeatureRows(NamedTuple):
    """The matrix ``feature_map(X)``, built block by block and never held whole if it is large.

    ``feature_map`` is a callable pytree from (rows, dim) to (rows, terms), for NumPy and JAX arrays alike.
    """

    X: Any
    feature_map: Callable[[Any], Any]


class Rows(Protocol):
    """A matrix A, wherever it lives. Arguments and results are host arrays."""

    shape: tuple[int, int]

    def times(self, coef: np.ndarray) -> np.ndarray:
        """``A @ coef``."""

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        """``A.T @ values``."""

    def gram(self, scale: np.ndarray | None = None, transform: np.ndarray | None = None) -> np.ndarray:
        """The lower triangle of ``B.T @ B`` for ``B = scale[:, None] * A @ transform``."""

    def take(self, index: np.ndarray) -> np.ndarray:
        """``A[index]`` for an increasing index."""


class HostRows:
    """A matrix in memory, multiplied by BLAS: nothing is compiled."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        self.shape = (matrix.shape[0], matrix.shape[1])

    def times(self, coef: np.ndarray) -> np.ndarray:
        return product(self.matrix, coef)

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        return product(self.matrix.T, values)

    def gram(self, scale: np.ndarray | None = None, transform: np.ndarray | None = None) -> np.ndarray:
        width = (self.matrix if transform is None else transform).shape[1]
        total = np.zeros((width, width), self.matrix.dtype, order="F")
        for block in self._scaled_blocks(scale):
            total = add_gram(total, block if transform is None else product(block, transform))
        return total

    def take(self, index: np.ndarray) -> np.ndarray:
        return self.matrix[index]

    def _scaled_blocks(self, scale: np.ndarray | None) -> Iterator[np.ndarray]:
        if scale is None:
            yield self.matrix
            return
        scale = scale.astype(self.matrix.dtype, copy=False)[:, None]
        size = max(1024, _CACHE_ENTRIES // max(self.shape[1], 1))
        used = np.flatnonzero(scale)
        sparse = len(used) < 0.7 * len(scale)
        for start in range(0, len(used if sparse else scale), size):
            part = used[start : start + size] if sparse else slice(start, start + size)
            yield self.matrix[part] * scale[part]


class ScaledRows:
    """``factor[:, None] * A``, without a copy."""

    def __init__(self, rows: Rows, factor: np.ndarray) -> None:
        self.rows, self.factor, self.shape = rows, factor, rows.shape

    def times(self, coef: np.ndarray) -> np.ndarray:
        return (self.rows.times(coef).T * self.factor).T

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        return self.rows.transpose_times(self.factor * values)

    def gram(self, scale: np.ndarray | None = None, transform: np.ndarray | None = None) -> np.ndarray:
        return self.rows.gram(self.factor if scale is None else self.factor * scale, transform)

    def take(self, index: np.ndarray) -> np.ndarray:
        return self.rows.take(index) * self.factor[index, None]
