"""What ``~f``, ``f & g`` and ``f | g`` return, where no built-in family holds the result."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..boundary.base import Boundary, Planes
from ..boundary.composite import Conjunction, Negation
from ..core import Estimate, is_traced, require
from ..core.dispatch import namespace
from ..core.types import AnyArray, ArrayLike, Vector
from ..integrate.lines.directions import Lines
from .base import Concept, Task, as_estimate, complement, intersect
from .derived import Derived, boundary_of_part
from .embedded import Embedded
from .parameters import row_frame
from .polytope import MOST_DISTANCE_INPUTS, HalfspaceFunction, Intersection

ABSENT = 1e15  # stands for an infinite end under a trace, in lengths of the normal; its square fits 32 bits


class Complement(Derived):
    """-concept(x), with every closed form that the concept has."""

    def sign(self, x: Array) -> Array:
        return -self.concept.sign(x)

    def reduce(self) -> tuple[Concept, AnyArray]:
        inner, frame = self.concept.reduce()
        return Complement(inner), frame

    def smooth(self, x: Array, sigma: Array, lines: Lines) -> Estimate:
        return -as_estimate(self.concept.smooth(x, sigma, lines))

    def area(self, lines: Lines) -> Estimate:
        return self.concept.area(lines)

    def sensitivity(self, angle: Array, lines: Lines) -> Estimate:
        return self.concept.sensitivity(angle, lines)

    def sampled_dim(self, task: Task) -> int:
        return self.concept.sampled_dim(task)

    def __invert__(self) -> Concept:
        return self.concept

    def __repr__(self) -> str:
        return f"~{self.concept!r}"

    def _parts(self, center: Array, rho: Array, u: Array, count: int) -> Estimate:
        return -self.concept._parts(center, rho, u, count)

    def _boundary(self) -> Boundary:
        return Negation(boundary_of_part(self.concept))

    def _innermost(self, *points: AnyArray) -> tuple[Concept, *tuple[AnyArray, ...]]:
        inner, *seen = self.concept._innermost(*points)
        return Complement(inner), *seen

    def _translate(self, x: Vector) -> Self:
        return self.replace(concept=self.concept._translate(x))

    def _edge_error(self, x: Array) -> Array:
        return self.concept._edge_error(x)

    def _distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.concept._distance(points)


class Both(Concept):
    """+1 where both concepts are. Along a line its jumps are put together from theirs."""

    first: Concept
    second: Concept

    @property
    def dim(self) -> int:
        return self.first.dim

    @property
    def intrinsic_dim(self) -> int:
        return min(self.first.intrinsic_dim + self.second.intrinsic_dim, self.dim)

    @property
    def resolution(self) -> float:
        return max(self.first.resolution, self.second.resolution)

    def sign(self, x: Array) -> Array:
        return jnp.minimum(self.first.sign(x), self.second.sign(x))

    def reduce(self) -> tuple[Concept, AnyArray]:
        if self.intrinsic_dim == self.dim:
            return super().reduce()
        parts = self.first.reduce(), self.second.reduce()
        frame = row_frame(namespace(parts).vstack([rows for _, rows in parts]))
        return Both(*(Embedded(inner, rows @ frame.T) for inner, rows in parts)), frame

    def area_bound(self) -> ArrayLike:
        return jnp.asarray(self.first.area_bound()) + jnp.asarray(self.second.area_bound())

    def __repr__(self) -> str:
        return f"({self.first!r} & {self.second!r})"

    def _boundary(self) -> Boundary:
        return Conjunction(boundary_of_part(self.first), boundary_of_part(self.second))

    def _translate(self, x: Vector) -> Self:
        return self.replace(first=self.first._translate(x), second=self.second._translate(x))

    def _edge_error(self, x: Array) -> Array:
        of_parts = jnp.maximum(self.first._edge_error(x), self.second._edge_error(x))
        return jnp.maximum(of_parts, super()._edge_error(x))


complement.register(Concept, Complement)


@intersect.register
def _intersect(second: Concept, first: Concept) -> Concept:
    """The intersection; for functions of halfspaces, in the family that has closed forms for them."""
    require(first.dim == second.dim, f"the concepts have different dimensions: {first.dim} and {second.dim}")
    left, right = (_finite_planes(f) for f in (first, second))
    if left is None or right is None:
        return Both(first, second)
    xp = namespace(left.normals, left.offsets, right.normals, right.offsets)
    normals, offsets = xp.vstack([left.normals, right.normals]), xp.hstack([left.offsets, right.offsets])
    if left.table is None and right.table is None:
        return Intersection(normals, offsets)
    if len(offsets) > MOST_DISTANCE_INPUTS:
        return Both(first, second)
    return HalfspaceFunction(normals, offsets, np.minimum.outer(left.truth_table(), right.truth_table()))


def _finite_planes(f: Concept) -> Planes | None:
    """The concept's halfspaces. Under a trace, those of infinite ends are put far away."""
    planes = None if f.resolution else f._boundary().as_planes()  # one that is searched need not be traced
    if planes is None or not is_traced(planes.offsets):
        return planes if planes and np.isfinite(planes.offsets).all() else None
    far = jnp.sign(planes.offsets) * ABSENT * abs(planes.normals).max(axis=1)
    return planes.replace(offsets=jnp.where(jnp.isinf(planes.offsets), far, planes.offsets))
