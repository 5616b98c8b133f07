"""Concepts of one direction: halfspaces and slabs, which are intervals along their normal."""

from typing import Any, Self

import jax
import numpy as np

from ..core import as_parameter, require
from .base import Concept, array_module, as_finite, as_normals, as_sign
from .box import Box
from .embedded import Projected, project


class _OneDirection(Projected):
    """+1 where normal @ x lies between two ends."""

    normal: Any

    def _ends(self) -> tuple[Any, Any]:
        raise NotImplementedError

    @property
    def dim(self) -> int:
        return self.normal.shape[-1]

    @property
    def intrinsic_dim(self) -> int:
        return 1

    def _sign(self, x: jax.Array) -> jax.Array:
        (low, high), height = self._ends(), project(self.normal, x)
        return as_sign((low <= height) & (height <= high))

    def _inner(self) -> tuple[Box, Any]:
        xp = array_module(self)
        normal, ends = xp.asarray(self.normal), xp.stack(self._ends())[:, None]
        largest = xp.abs(normal).max()
        size = largest * xp.linalg.norm(normal / largest)
        finite = xp.isfinite(ends)
        ends = xp.where(finite, xp.where(finite, ends, 0) / size, ends)
        return Box([0.0], [0.0]).replace(low=ends[0], high=ends[1]), (normal / size)[None]


class Halfspace(_OneDirection):
    """+1 where normal @ x >= offset. The normal need not have unit length.

    Smoothing is 2 Phi((normal @ x - offset) / (sigma |normal|)) - 1.

    >>> sj.Halfspace([1.0, 1.0], 1.0)(np.array([[0.0, 0.0], [0.5, 0.5]])).tolist()
    [-1.0, 1.0]
    """

    offset: Any

    def __init__(self, normal: Any, offset: Any) -> None:
        self.normal = as_normals(normal, "normal", 1)
        self.offset = as_finite(offset, "offset", 0)

    def reduce(self) -> tuple[Concept, Any]:
        interval, frame = self._inner()
        return self.replace(normal=np.ones(1), offset=interval.low[0]), frame

    def _ends(self) -> tuple[Any, Any]:
        return self.offset, np.inf

    def _translate(self, x: Any) -> Self:
        return self.replace(offset=self.offset - self.normal @ x)


class Slab(_OneDirection):
    """+1 where low <= normal @ x <= high. The normal need not have unit length.

    For a unit normal the surface area is phi(low) + phi(high).

    >>> sj.Slab([1.0, 0.0], -1.0, 1.0)(np.array([[0.0, 9.0], [2.0, 0.0]])).tolist()
    [1.0, -1.0]
    """

    low: Any
    high: Any

    def __init__(self, normal: Any, low: Any, high: Any) -> None:
        self.normal = as_normals(normal, "normal", 1)
        self.low = as_parameter(low, "low", 0)
        self.high = as_parameter(high, "high", 0)
        require(self.low <= self.high, "low must not exceed high")

    def reduce(self) -> tuple[Concept, Any]:
        interval, frame = self._inner()
        return self.replace(normal=np.ones(1), low=interval.low[0], high=interval.high[0]), frame

    def _ends(self) -> tuple[Any, Any]:
        return self.low, self.high

    def _translate(self, x: Any) -> Self:
        height = self.normal @ x
        return self.replace(low=self.low - height, high=self.high - height)
