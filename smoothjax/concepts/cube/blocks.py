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
from ..base import Function
from ..closures import with_closures_as_leaves
from ..symmetry import symmetry_of
from .table import CubeTable

_DECIMALS = 12  # to which the columns of a frame that was made orthonormal are equal, if they were before


def in_most_bits(*arguments: PyTree) -> contextlib.AbstractContextManager:
    """Work on concrete values is done in float64, so that a table keeps its digits for a host function."""
    return contextlib.nullcontext() if is_traced(with_closures_as_leaves(arguments)) else as_host()


@functools.singledispatch
def by_blocks(fn: object) -> CubeTable | None:
    """The table of a function that is known to ignore some bits, or to treat some alike; else None."""
    return by_parameters(fn, fn) if isinstance(fn, Function) else None


def by_parameters(fn: Function, source: Function) -> CubeTable | None:
    """From the function's frame, or from the symmetry of its ``source``: itself, or what it smooths."""
    if fn.intrinsic_dim == fn.dim:
        return _tabulated(fn, np.ones(fn.dim, int)) if symmetry_of(source) else None
    with jax.ensure_compile_time_eval():  # so that the frame is concrete if its own parameters are
        inner, frame = fn.reduce()
    if is_traced(frame):
        return None
    frame = np.asarray(frame)
    if np.all((frame == 0) | (abs(frame) == 1)):  # it picks coordinates
        table = as_table(inner)
        return table and table.replace(labels=tuple((table.labels @ frame).astype(int).tolist()))
    return _tabulated(fn, _labels(frame if len(frame) == 1 else frame.round(_DECIMALS)), sees_sums=True)


@by_blocks.register
def _(table: CubeTable) -> CubeTable:
    return table


@by_blocks.register
def _(p: Polynomial) -> CubeTable | None:
    frame = p.basis.frame
    return None if frame is None or is_traced(frame) else _tabulated(p, _labels(frame), sees_sums=True)


def as_table(fn: Function | Polynomial) -> CubeTable | None:
    """By blocks, or else corner by corner; None if there are too many."""
    return by_blocks(fn) or _tabulated(fn, np.arange(1, fn.dim + 1))


def for_bias(table: CubeTable, bias: float) -> CubeTable | None:
    """The same function, with blocks of bits that are alike: under a bias, none may be negated."""
    if bias == 0.5 or min(table.labels) >= 0:
        return table
    return _tabulated(table, _labels(np.vstack([table.frame > 0, table.frame < 0])))


def _labels(frame: AnyArray) -> np.ndarray:
    """Bits are in one block if their columns are equal, up to a sign."""
    columns = np.vstack([np.zeros(len(frame)), np.transpose(frame)])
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
