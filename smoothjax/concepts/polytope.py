"""Functions of several halfspaces: their intersection, or any truth table."""

import functools
from abc import abstractmethod
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Float, PyTree

from ..boundary.base import Planes
from ..core import Estimate, as_parameter, is_traced, namespace, require
from ..core.numerics import length, rounding_unit
from ..core.types import AnyArray, ArrayLike, Vector
from ..core.workarounds import project
from ..integrate.gaussian.flips import flip_sensitivity
from ..integrate.gaussian.normal import PEAK, standardise
from ..integrate.gaussian.orthants import in_products, joint_masses
from ..integrate.gaussian.polygons import planar_mean
from ..integrate.lines.directions import Lines
from ..integrate.lines.facets import facet_area
from .base import Concept, Task
from .box import convex_area_bound
from .family import Geometric
from .nearest import open_cells, polytope_distance, slacks
from .parameters import as_finite, as_normals, projection_error, row_frame

MOST_TABLE_INPUTS = 20  # a table of a megabyte
# In the plane this many lines are smoothed edge by edge, faster than by sampling: any, or a convex polygon's.
MOST_PLANAR_LINES = {False: 8, True: 64}
MOST_DISTANCE_INPUTS = 12  # distances go through up to 2^12 cells


class _Arrangement(Geometric):
    """A function of the bits [normals[i] @ x >= offsets[i]]."""

    normals: Float[AnyArray, "rows dim"]
    offsets: Float[AnyArray, " rows"]
    _is_convex = False

    def __init__(self, normals: ArrayLike, offsets: ArrayLike) -> None:
        self.normals = as_normals(normals, "normals", 2)
        self.offsets = as_finite(offsets, "offsets", 1)
        require(
            len(self.offsets) == len(self.normals),
            f"normals has {len(self.normals)} rows, but offsets has {len(self.offsets)} entries",
        )

    @abstractmethod
    def _boundary(self) -> Planes: ...

    @property
    def intrinsic_dim(self) -> int:
        return min(self.normals.shape[-2:])

    def reduce(self) -> tuple[Concept, AnyArray]:
        if self.intrinsic_dim == self.dim:
            return super().reduce()
        frame = row_frame(self.normals)
        return self.replace(normals=self.normals @ frame.T), frame

    def _innermost(self, *points: AnyArray) -> tuple[Concept, *tuple[AnyArray, ...]]:
        return super()._innermost(*points) if is_traced(self) else (self, *points)  # the host needs no frame

    def sign(self, x: Array) -> Array:
        planes = self._boundary()
        return planes.sign(planes.levels(x) >= 0)

    def _translate(self, x: Vector) -> Self:
        return self.replace(offsets=self.offsets - self.normals @ x)

    def _local(self, x: Array) -> tuple[Self, Array]:
        if self.intrinsic_dim == self.dim:
            return self, x
        # The frame of dependent normals has no derivative, so it is held fixed. A normal that leaves its
        # span then changes its angles to the others only at second order, and its offset at first.
        frame = row_frame(jax.lax.stop_gradient(self.normals))
        inside = project(frame, x)
        offsets = self.offsets - _tilt(self.normals, x - project(inside, frame))
        return self.replace(normals=project(self.normals, frame.T), offsets=offsets), inside

    def sampled_dim(self, task: Task) -> int:
        if task == "area":
            return self.intrinsic_dim - 1
        most = MOST_PLANAR_LINES[self._is_convex] if task == "smooth" and self.dim == 2 else 3
        has_rule = task == "smooth" or (task == "sensitivity" and self.intrinsic_dim > 1)
        return 0 if has_rule and len(self.offsets) <= most else super().sampled_dim(task)

    def smooth(self, x: Array, sigma: Array, lines: Lines) -> Estimate:
        if self.sampled_dim("smooth"):
            return super().smooth(x, sigma, lines)
        planes, sizes = self._boundary(), length(self.normals)
        units, heights = self.normals / sizes[:, None], standardise(planes.levels(x) / sizes, sigma)
        if len(self.offsets) > 3:
            return planar_mean(planes.sign, units, heights, self._is_convex)
        coef = in_products(planes.truth_table())
        mean = jnp.sum(coef * joint_masses(units, heights))
        return Estimate.around(mean, 32 * rounding_unit() * jnp.abs(coef).sum())

    def sensitivity(self, angle: Array, lines: Lines) -> Estimate:
        if self.sampled_dim("sensitivity"):
            return super().sensitivity(angle, lines)
        f = self._local(jnp.zeros(self.dim))[0]
        sizes = length(f.normals)
        table = f._boundary().truth_table()
        return flip_sensitivity(table, f.normals / sizes[:, None], f.offsets / sizes, angle)

    def area(self, lines: Lines) -> Estimate:
        return facet_area(self._local(jnp.zeros(self.dim))[0]._boundary(), lines)

    def _edge_error(self, x: Array) -> Array:
        return projection_error(self.normals, x) if not self.sampled_dim("smooth") else super()._edge_error(x)


class Intersection(_Arrangement):
    """+1 where `normals[i] @ x >= offsets[i]` for every i. The normals need not have unit length.

    Smoothing and noise sensitivity are exact for up to three halfspaces. So are the surface area of a
    polygon and, up to 64 sides, its smoothing. The rest is sampled, in min(halfspaces, dim) dimensions.

    Args:
        normals: A matrix of shape (m, dim), with no row of zeros.
        offsets: m finite numbers.

    Examples:
        >>> quadrant = sj.Intersection([[1.0, 0.0], [0.0, 1.0]], [0.0, 0.0])
        >>> round(float(sj.gaussian_smooth(quadrant, 1.0)(np.zeros(2))), 4)
        -0.5
    """

    _is_convex = True

    def _boundary(self) -> Planes:
        return Planes(self.normals, self.offsets)

    def area_bound(self) -> ArrayLike:
        return convex_area_bound(self.intrinsic_dim, len(self.offsets))

    def _distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distance = slacks(self.normals, self.offsets, points).min(axis=1)
        for row in np.flatnonzero(distance < 0):
            distance[row] = polytope_distance(self.normals, self.offsets, points[row])
        return distance, distance


class HalfspaceFunction(_Arrangement):
    """`table[b_1, ..., b_m]`, where b_i is 1 if `normals[i] @ x >= offsets[i]` and 0 if not.

    Args:
        normals: A matrix of shape (m, dim), with no row of zeros.
        offsets: m finite numbers.
        table: Values of +-1, with shape (2,) * m or flattened in that order; m is at most 20.

    Examples:
        >>> xor = sj.HalfspaceFunction(np.eye(2), np.zeros(2), [[-1, 1], [1, -1]])
        >>> xor(np.array([[1.0, 1.0], [1.0, -1.0]])).tolist()
        [-1.0, 1.0]
    """

    _entries: bytes = eqx.field(static=True)

    def __init__(self, normals: ArrayLike, offsets: ArrayLike, table: ArrayLike) -> None:
        super().__init__(normals, offsets)
        count = len(self.offsets)
        require(count <= MOST_TABLE_INPUTS, f"{count} halfspaces are over the limit of {MOST_TABLE_INPUTS}")
        entries = np.asarray(as_parameter(table, "table"))
        require(
            entries.shape in ((2,) * count, (2**count,)),
            f"table must have shape {(2,) * count} or ({2**count},), but has shape {entries.shape}",
        )
        require(np.abs(entries) == 1, "table must hold only -1 and +1")
        self._entries = entries.astype(np.int8).tobytes()

    @property
    def table(self) -> np.ndarray:
        """The truth table, flattened."""
        return np.frombuffer(self._entries, np.int8)

    def __repr__(self) -> str:
        table = np.array2string(self.table, separator=", ", threshold=16)
        return f"{super().__repr__().partition(', _entries=')[0]}, table={table})"

    def __invert__(self) -> Self:
        return self.replace(_entries=(-self.table).tobytes())

    def _boundary(self) -> Planes:
        return Planes(self.normals, self.offsets, jax.tree_util.Partial(_looked_up, self.table))

    def area_bound(self) -> ArrayLike:
        return len(self.offsets) * PEAK

    def _distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = len(self.offsets)
        require(
            count <= MOST_DISTANCE_INPUTS,
            f"distances go through every cell, and {count} halfspaces are over the limit of "
            f"{MOST_DISTANCE_INPUTS}",
        )
        normals, offsets, slack = self.normals, self.offsets, slacks(self.normals, self.offsets, points)
        cells, powers = open_cells(normals, offsets), 2 ** np.arange(count)[::-1]
        cell_signs, distance = self.table[(cells > 0) @ powers], np.full(len(points), np.inf)
        for row, sign in enumerate(self.table[(slack >= 0) @ powers]):
            others = cells[cell_signs != sign]
            floors = (-others * slack[row]).max(axis=1)  # no cell is nearer than its worst violation
            for floor, sides in zip(np.sort(floors), others[np.argsort(floors)], strict=True):
                if floor >= distance[row]:
                    break
                found = polytope_distance(sides[:, None] * normals, sides * offsets, points[row])
                distance[row] = min(distance[row], found)
        return distance, distance


def _looked_up(table: AnyArray, bits: AnyArray) -> AnyArray:
    return namespace(bits).asarray(table)[(bits * 2 ** np.arange(bits.shape[-1])[::-1]).sum(axis=-1)] > 0


@jax.custom_jvp
def _tilt(normals: Array, outside: Array) -> Array:
    """normals @ outside, for a vector that stays orthogonal to their span however it moves."""
    return 0 * project(normals, outside)


@functools.partial(_tilt.defjvp, symbolic_zeros=True)
def _tilt_jvp(primals: PyTree, tangents: PyTree) -> PyTree:
    zeros = 0 * project(*primals)
    if isinstance(tangents[0], SymbolicZero):
        return zeros, SymbolicZero(jax.typeof(zeros))
    return zeros, project(tangents[0], primals[1])
