"""Concepts that are made from another, and keep what that one knows of itself."""

import numpy as np
from jax import Array

from ..boundary.base import Boundary, Crossings
from ..boundary.composite import Composite, Mapped
from ..boundary.walls import Walls
from ..core import Estimate
from ..core.types import AnyArray, ArrayLike, Vector
from ..integrate.lines.directions import Lines
from .base import Concept, Task, shifted


class Derived(Concept):
    """Another concept, moved, placed or negated."""

    concept: Concept

    @property
    def dim(self) -> int:
        return self.concept.dim

    @property
    def resolution(self) -> float:
        return self.concept.resolution

    @property
    def intrinsic_dim(self) -> int:
        return self.concept.intrinsic_dim

    @property
    def _is_searched(self) -> bool:
        return self.concept._is_searched

    def area_bound(self) -> ArrayLike:
        return self.concept.area_bound()


class _Shifted(Derived):
    """z -> concept(shift + z), for a family that cannot move its own parameters."""

    shift: Vector

    def reduce(self) -> tuple[Concept, AnyArray]:
        inner, frame = self.concept.reduce()
        return _Shifted(inner, frame @ self.shift), frame

    def sign(self, x: Array) -> Array:
        return self.concept.sign(x + self.shift)

    def smooth(self, x: Array, sigma: Array, lines: Lines) -> Estimate:
        return self.concept.smooth(x + self.shift, sigma, lines)

    def sampled_dim(self, task: Task) -> int:
        return self.concept.sampled_dim(task) if task == "smooth" else super().sampled_dim(task)

    def _boundary(self) -> Boundary:
        return Mapped(boundary_of_part(self.concept), self.shift)

    def _local(self, x: Array) -> tuple[Concept, Array]:
        return self.concept._local(x + self.shift)


shifted.register(Concept, _Shifted)


class _Declared(Composite):
    """The boundary of a subclass that gives its own ``jumps`` or ``walls``, which serve the host."""

    inner: Boundary
    concept: Concept

    def cross(self, origin: AnyArray, step: AnyArray, phase: Array | None = None) -> Crossings:
        if step.ndim == 1:
            return self.inner.cross(origin, step, phase)
        return Crossings(*map(np.asarray, self.concept.jumps(origin, step)))

    def walls(self) -> Walls | None:
        return self.concept.walls()


def boundary_of_part(f: Concept) -> Boundary:
    """The boundary of a concept that is part of another."""
    declares = type(f).jumps is not Concept.jumps or type(f).walls is not Concept.walls
    return _Declared(f._boundary(), f) if declares else f._boundary()
