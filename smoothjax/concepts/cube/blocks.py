"""Which bits a function treats alike, from its parameters, and its table on those blocks."""

import contextlib
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import PyTree

from ...core import Estimate, as_host, is_traced
from ...core.blocks import map_points
from ...core.numerics import as_sign
from ...core.program import jit
from ...core.types import AnyArray
from ...measures.discrete import can_list
from ...polynomials import Polynomial
from ..ball import Ball
from ..base import Function
from ..boolean import Both, Complement
from ..box import Box, Parity
from ..closures import with_closures_as_leaves
from ..embedded import Embedded
from ..halfspace import Halfspace, Slab
from ..polytope import HalfspaceFunction, Intersection
from ..real import EmbeddedFunction
from .table import CubeTable


def in_most_bits(*arguments: PyTree) -> contextlib.AbstractContextManager:
    """Work on concrete values is done in float64, so that a table keeps its digits for a host function."""
    return contextlib.nullcontext() if is_traced(with_closures_as_leaves(arguments)) else as_host()


@functools.singledispatch
def by_blocks(fn: object) -> CubeTable | None:
    """The table of a function that is known to ignore some bits, or to treat some alike; else None."""
    if isinstance(fn, CubeTable):
        return fn
    return by_parameters(fn, fn) if isinstance(fn, Function | Polynomial) else None


def by_parameters(fn: Function | Polynomial, source: Function | Polynomial) -> CubeTable | None:
    """With the blocks of its ``source``: itself, or what it smooths. A junta is tabulated on its own bits."""
    with jax.ensure_compile_time_eval():  # so that a frame is concrete if its own parameters are
        junta = fn.reduce() if isinstance(fn, Function) and fn.intrinsic_dim < fn.dim else None
        labels, sees_sums = _blocks(source)
    if junta and _picks(junta[1]):
        table = as_table(junta[0])
        return table and table.replace(labels=tuple((table.labels @ np.asarray(junta[1], int)).tolist()))
    return _tabulated(fn, labels, sees_sums) if abs(labels).max() < fn.dim else None


def as_table(fn: Function | Polynomial) -> CubeTable | None:
    """By blocks, or else corner by corner; None if there are too many."""
    return by_blocks(fn) or _tabulated(fn, np.arange(1, fn.dim + 1))


def for_bias(table: CubeTable, bias: float) -> CubeTable | None:
    """The same function, with blocks of bits that are alike: under a bias, none may be negated."""
    if bias == 0.5 or min(table.labels) >= 0:
        return table
    return _tabulated(table, _labels(table.frame > 0, table.frame < 0))


def _blocks(f: Function | Polynomial) -> tuple[np.ndarray, bool]:
    """The labels of the coordinates, and whether the function sees the blocks' sums alone, off the cube too.

    Weights are compared as they were given. In an orthonormal frame, rounding would merge or split them.
    """
    match f:
        case Halfspace(normal=rows) | Slab(normal=rows):
            return _labels(rows), True
        case Intersection(normals=rows) | HalfspaceFunction(normals=rows):
            return _labels(rows), True
        case Box(low=low, high=high):
            return _labels(np.ones(f.dim), low, high), False
        case Ball(center=center) | Parity(center=center):
            return _labels(np.ones(f.dim), center), False
        case Complement(concept=inner):
            return _blocks(inner)
        case Both(first=first, second=second):
            labels, see_sums = zip(_blocks(first), _blocks(second), strict=True)
            return _labels(*labels), all(see_sums)
        case Embedded(concept=inner, frame=rows) | EmbeddedFunction(inner=inner, frame=rows):
            own, sees_sums = _blocks(inner)
            return (own @ np.asarray(rows, int), sees_sums) if _picks(rows) else (_labels(rows), True)
        case Polynomial() if f.basis.frame is not None:
            return _labels(f.basis.frame), True
        case Function() if f.intrinsic_dim < f.dim:
            return _labels(f.reduce()[1]), True
    return np.arange(1, f.dim + 1), False


def _picks(frame: AnyArray) -> bool:
    """Whether each row is a coordinate, or its negative."""
    return not is_traced(frame) and abs(np.extract(frame, frame)).tolist() == [1] * len(frame)


def _labels(*rows: AnyArray) -> np.ndarray:
    """Bits are in one block if their columns are known to be equal, up to a sign."""
    if is_traced(rows):
        return np.arange(1, rows[0].shape[-1] + 1)
    columns = np.pad(np.vstack(rows, dtype=float).T, [(1, 0), (0, 0)])
    signs = np.sign(columns[np.arange(len(columns)), np.argmax(columns != 0, axis=1)])
    blocks = np.unique(signs[:, None] * columns + 0.0, axis=0, return_inverse=True)[1]  # zeros come first
    return (signs * blocks)[1:].astype(int)


def _tabulated(fn: Function | Polynomial, labels: np.ndarray, sees_sums: bool = False) -> CubeTable | None:
    """From one point for each entry. It is a corner, unless the function ``sees_sums`` alone.

    Then a block's sum goes into its first coordinate, where no rounding of partial sums can break a tie.
    """
    sizes = np.bincount(abs(labels))[1:]
    if not len(sizes) or not can_list(sizes.tolist()):
        return None
    order = np.argsort(abs(labels), kind="stable")
    ranks = np.argsort(order) - np.searchsorted(abs(labels)[order], abs(labels))
    with in_most_bits(fn):
        found = _at_each_count(with_closures_as_leaves(fn), tuple(sizes.tolist()), labels, ranks, sees_sums)
        found = found if is_traced(found) else jax.device_get(found)
    return CubeTable(found.value, tuple(labels.tolist()), jax.lax.stop_gradient(found - found.value))


@jit
def _at_each_count(
    fn: Function | Polynomial, sizes: tuple[int, ...], labels: AnyArray, ranks: AnyArray, sees_sums: bool
) -> Estimate:
    def at(counts: Array) -> Estimate:
        own, size = counts[abs(labels) - 1], jnp.array(sizes)[abs(labels) - 1]
        x = 1.0 * jnp.sign(labels) * ((ranks == 0) * (2 * own - size) if sees_sums else as_sign(ranks < own))
        return fn.estimate(x) if isinstance(fn, Function) else fn(x, with_error=True)

    return map_points(at, len(labels), jnp.moveaxis(jnp.indices(np.add(sizes, 1).tolist()), 0, -1))
