"""What a concept's parameters show of its symmetry. Nothing is guessed from its values."""

import math
from typing import NamedTuple

import numpy as np
from jax.lax import stop_gradient

from ..core import is_traced, namespace
from ..core.types import AnyArray, ArrayLike
from ..core.workarounds import project
from .ball import Ball, Diameter
from .base import Concept
from .boolean import Both, Complement
from .box import Box, Parity
from .embedded import Embedded
from .halfspace import Halfspace, Slab
from .polytope import HalfspaceFunction, Intersection

# Normals may miss a right angle as 32 bits do: the frame shows by how much. To be parallel they get 64 bits.
_SKEW, _TILT = 32 * np.finfo(np.float32).eps, 8 * np.finfo(float).eps

OnAxes = tuple[Concept, AnyArray] | None


class Symmetry(NamedTuple):
    """Says that permuting the coordinates leaves a function as it is.

    So does reflecting one of them about ``mirror``; but if the function ``is_odd``, that changes its sign.
    """

    mirror: float = math.nan
    is_odd: bool = False

    @property
    def signs(self) -> tuple[bool, bool]:
        """Whether there is a mirror, and whether the function is odd in it."""
        return math.isfinite(self.mirror), self.is_odd


def symmetry_of(f: object, tolerance: float) -> Symmetry | None:
    """None unless the parameters are known, and are a symmetric concept's. Places may be a little apart."""
    match None if is_traced(f) else f:
        case Complement(concept=inner):
            return symmetry_of(inner, tolerance)
        case Both(first=one, second=other):
            first, second = symmetry_of(one, tolerance), symmetry_of(other, tolerance)
            return first and second and (first if first == second and not first.is_odd else Symmetry())
        case Box(low=low, high=high) if _is_uniform(low, tolerance) and _is_uniform(high, tolerance):
            return Symmetry(float(low[0]) / 2 + float(high[0]) / 2)
        case Ball(center=center) | Parity(center=center) if _is_uniform(center, tolerance):
            return Symmetry(float(center[0]), isinstance(f, Parity))
        case Halfspace(normal=normal) | Slab(normal=normal) if _is_uniform(normal):
            return Symmetry()
        case HalfspaceFunction(normals=normals, offsets=offsets, table=table):
            counts = np.bitwise_count(np.arange(len(table))).astype(int)
            is_counted = np.array_equal(table, table[2**counts - 1]) and _is_uniform(offsets, tolerance)
            return Symmetry() if is_counted and np.array_equal(normals, np.eye(len(offsets))) else None
    return None


def _is_uniform(vector: AnyArray, tolerance: float = 0.0) -> bool:
    return np.allclose(vector, np.asarray(vector)[0], rtol=0, atol=tolerance)


def along_diameter(f: object) -> Concept | None:
    """A concept of |x| alone, on a line through the origin. It smooths as the whole concept does."""
    match f:
        case Complement(concept=inner) if found := along_diameter(inner):
            return ~found
        case Ball(center=center, radius=radius):
            known = stop_gradient(center) if is_traced(center) else center  # the gradient in it is 0
            return None if is_traced(known) or np.asarray(known).any() else Diameter(radius, f.dim)
    return None


def on_axes(f: object) -> OnAxes:
    """A concept along its own axes, if it has any, and their frame. There it may be a box or a parity.

    The values on the boundary itself may change.
    """
    match f:
        case Complement(concept=inner) if found := on_axes(inner):
            return ~found[0], found[1]
        case Embedded():
            inner, frame = f._inner()
            if found := on_axes(inner):
                return found[0], project(found[1], frame)
            return (inner, frame) if f.intrinsic_dim == f.dim else None
        case Box() if not is_traced(known := stop_gradient(f) if is_traced(f) else f):
            return _facing_one_way(f, np.asarray(known.low) > -np.inf, np.asarray(known.high) < np.inf)
        case Intersection(normals=normals) if not is_traced(normals):
            return _box(normals, f.offsets)
        case HalfspaceFunction(normals=normals) if not is_traced(normals):
            return _of_table(f)
    return None


def _facing_one_way(f: Box, has_low: np.ndarray, has_high: np.ndarray) -> OnAxes:
    """The box without the coordinates that it ignores, and with those reflected that have no lower end."""
    if has_low.all() or has_high.all() or not len(used := np.flatnonzero(has_low | has_high)):
        return None
    xp, frame = namespace(f), (used[:, None] == np.arange(f.dim)) * np.where(has_low, 1.0, -1.0)
    low, high = xp.where(has_low, f.low, -f.high), xp.where(has_low, f.high, -f.low)
    return f.replace(low=low[used], high=high[used]), frame


def _box(normals: AnyArray, offsets: AnyArray, sides: ArrayLike = 1.0) -> tuple[Box, np.ndarray] | None:
    """The set where sides (normals @ x - offsets) >= 0, if all normals are parallel or at right angles."""
    rows = np.asarray(normals, float)
    if len(rows) > 2 * rows.shape[1]:
        return None
    lengths = np.hypot.reduce(rows, axis=1, initial=0) * sides
    units = rows / lengths[:, None]
    frame = units[np.unique((abs(units @ units.T) > 0.5).argmax(axis=1))]
    signs = np.rint(units @ frame.T)
    if abs(units - signs @ frame).max() > _TILT or abs(frame @ frame.T - np.eye(len(frame))).max() > _SKEW:
        return None
    xp = namespace(offsets) if is_traced(offsets) else np  # which keeps 64 bits
    heights = (xp.asarray(offsets) / lengths)[:, None]
    low, high = (side * xp.where(signs == side, heights, -np.inf).max(axis=0) for side in (1, -1))
    return Box([0.0], [0.0]).replace(low=low, high=high), frame


def _of_table(f: HalfspaceFunction) -> OnAxes:
    count = len(f.offsets)
    for sign in (1, -1):
        if len(cells := np.flatnonzero(f.table == sign)) == 1:
            found = _box(f.normals, f.offsets, 2.0 * np.array(np.unravel_index(cells[0], (2,) * count)) - 1)
            return found and (found[0] if sign > 0 else ~found[0], found[1])
    if not (found := _box(f.normals, f.offsets)) or len(found[1]) < count:
        return None
    box, frame = found
    if _is_uniform(f.table * (-1.0) ** np.bitwise_count(np.arange(2**count))):
        parity = Parity(count).replace(center=box.low)
        return parity if f.table[-1] > 0 else ~parity, frame
    return f.replace(normals=np.eye(count), offsets=box.low), frame
