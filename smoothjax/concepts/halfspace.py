"""Concepts of one direction: halfspaces and slabs, which are intervals along their normal."""

from abc import abstractmethod
from typing import Self

import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..core import as_parameter, require
from ..core.types import AnyArray, Scalar, Vector
from ..core.workarounds import project
from ..gaussian.normal import (
    as_sign,
)
from .base import TASKS, Concept
from .box import Box
from .embedded import Projected
from .parameters import array_module, as_finite, as_normals


class _OneDirection(Projected):
    """+1 where normal @ x lies between two ends."""

    normal: Vector
    resolution = 0.0
    closed_forms = TASKS

    @abstractmethod
    def _ends(self) -> tuple[Scalar, Scalar | float]:
        """The least and greatest value of normal @ x."""

    @property
    def dim(self) -> int:
        return self.normal.shape[-1]

    @property
    def intrinsic_dim(self) -> int:
        return 1

    def sign(self, x: Array) -> Array:
        (low, high), height = self._ends(), project(self.normal, x)
        return as_sign((low <= height) & (height <= high))

    def _inner(self) -> tuple[Box, AnyArray]:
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

    Args:
        normal: A vector of shape (dim,), not zero.
        offset: A finite number.

    Examples:
        >>> sj.Halfspace([1.0, 1.0], 1.0)(np.array([[0.0, 0.0], [0.5, 0.5]])).tolist()
        [-1.0, 1.0]
    """

    offset: Scalar

    def __init__(self, normal: ArrayLike, offset: ArrayLike) -> None:
        self.normal = as_normals(normal, "normal", 1)
        self.offset = as_finite(offset, "offset", 0)

    def reduce(self) -> tuple[Concept, AnyArray]:
        interval, frame = self._inner()
        return self.replace(normal=np.ones(1), offset=interval.low[0]), frame

    def _ends(self) -> tuple[Scalar, Scalar | float]:
        return self.offset, np.inf

    def _translate(self, x: Vector) -> Self:
        return self.replace(offset=self.offset - self.normal @ x)


class Slab(_OneDirection):
    """+1 where low <= normal @ x <= high. The normal need not have unit length.

    For a unit normal the surface area is phi(low) + phi(high).

    Args:
        normal: A vector of shape (dim,), not zero.
        low: The lower end, which may be infinite.
        high: The upper end, likewise.

    Examples:
        >>> sj.Slab([1.0, 0.0], -1.0, 1.0)(np.array([[0.0, 9.0], [2.0, 0.0]])).tolist()
        [1.0, -1.0]
    """

    low: Scalar
    high: Scalar

    def __init__(self, normal: ArrayLike, low: ArrayLike, high: ArrayLike) -> None:
        self.normal = as_normals(normal, "normal", 1)
        self.low = as_parameter(low, "low", 0)
        self.high = as_parameter(high, "high", 0)
        require(self.low <= self.high, "low must not exceed high")

    def reduce(self) -> tuple[Concept, AnyArray]:
        interval, frame = self._inner()
        return self.replace(normal=np.ones(1), low=interval.low[0], high=interval.high[0]), frame

    def _ends(self) -> tuple[Scalar, Scalar | float]:
        return self.low, self.high

    def _translate(self, x: Vector) -> Self:
        height = self.normal @ x
        return self.replace(low=self.low - height, high=self.high - height)
