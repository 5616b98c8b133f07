"""Functions on the cube that see only how many bits are +1 in each of a few blocks, as tables."""

import contextlib
import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, PyTree

from ..core import Estimate, adaptive, as_host, as_points, is_traced, require
from ..core.blocks import map_points
from ..core.numerics import as_sign, in_32_bits, rounding_unit
from ..core.program import jit
from ..core.types import AnyArray, ArrayLike, Points, Values
from ..core.workarounds import project
from ..measures.discrete import Binomials, can_list
from ..polynomials import Polynomial
from .base import Function
from .closures import with_closures_as_leaves
from .parameters import as_finite
from .symmetry import symmetry_of

_DECIMALS = 12  # to which the columns of a frame that was made orthonormal are equal, if they were before


class CubeTable(Function):
    """``values[j_1, ..., j_k]``, where j_b bits of the block b are positive.

    Attributes:
        labels: For each bit its block, from 1 up; negative if the bit counts negated, and 0 if it is ignored.
        errors: For values that were computed, 0 give or take their errors.
    """

    values: Float[AnyArray, "*counts"]
    labels: tuple[int, ...] = eqx.field(static=True)
    errors: Estimate | None

    @property
    def dim(self) -> int:
        return len(self.labels)

    @property
    def frame(self) -> Float[np.ndarray, "blocks dim"]:
        """The matrix that takes a corner to the sums of its blocks."""
        labels = np.array(self.labels)
        return 1.0 * np.sign(labels) * (abs(labels) == np.arange(1, self.values.ndim + 1)[:, None])

    def _law(self, bias: float) -> Binomials:
        """That of those sums."""
        return Binomials([count - 1 for count in self.values.shape], bias)

    @adaptive
    def __call__(self, x: ArrayLike) -> Values:
        return self.estimate(x).value

    @adaptive
    def estimate(self, x: ArrayLike) -> Estimate:
        points = as_points(x, self.dim)
        found = self._at_sums(project(as_sign(points > 0), self.frame.T))
        return jax.tree.map(lambda end: jnp.where(jnp.isnan(points).any(-1), jnp.nan, end), found)

    def _at_sums(self, sums: Points) -> Estimate:
        """The values where the blocks have these sums."""
        counts = jnp.unstack((sums.astype(int) + np.array(self.values.shape) - 1) // 2, axis=-1)
        values, errors = jax.tree.map(
            lambda part: jnp.asarray(part, float)[counts], (self.values, self.errors)
        )
        found = Estimate(values, values, values) if errors is None else errors + values
        return found.widened(rounding_unit() * abs(values)) if in_32_bits() else found

    def __repr__(self) -> str:
        values = "..." if is_traced(self) else np.array2string(np.ravel(self.values), 999, 6, threshold=12)
        return f"{type(self).__name__}({values}, dim={self.dim})"


class Symmetric(CubeTable):
    """The function on the cube that is ``values[j]`` where j coordinates are +1.

    Under `Hypercube` its best polynomials are found on the line, from the dim + 1 values. Off the cube,
    a positive coordinate counts as +1.

    Args:
        values: dim + 1 real numbers, such as +-1, or 0 and 1.

    Examples:
        >>> majority = sj.Symmetric([-1, -1, 1, 1])
        >>> majority.dim, majority(np.array([[1, -1, 1], [-1, -1, 1]])).tolist()
        (3, [1.0, -1.0])
        >>> sj.least_degree(sj.Symmetric(np.arange(101) > 0), 1 / 3, sj.Hypercube(100), norm="sup")  # OR
        7
    """

    def __init__(self, values: ArrayLike) -> None:
        self.values = as_finite(values, "values", 1)
        require(len(self.values) > 1, "values needs an entry for each count from 0 to dim, so at least two")
        self.labels, self.errors = (1,) * (len(self.values) - 1), None


def in_most_bits(*arguments: PyTree) -> contextlib.AbstractContextManager:
    """Work on concrete values is done in float64, so that a table keeps its digits for a host function."""
    return contextlib.nullcontext() if is_traced(with_closures_as_leaves(arguments)) else as_host()


@functools.singledispatch
def by_blocks(fn: object) -> CubeTable | None:
    """The table of a function that is known to ignore some bits, or to treat some alike; else None."""
    if not isinstance(fn, Function) or fn.dim is None:
        return None
    if fn.intrinsic_dim == fn.dim:
        return _tabulated(fn, np.ones(fn.dim, int)) if symmetry_of(fn) else None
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
    fn: Function | Polynomial, sizes: tuple[int, ...], labels: Array, ranks: Array, sees_sums: bool
) -> Estimate:
    def at(counts: Array) -> Estimate:
        own, size = counts[abs(labels) - 1], jnp.array(sizes)[abs(labels) - 1]
        x = 1.0 * jnp.sign(labels) * ((ranks == 0) * (2 * own - size) if sees_sums else as_sign(ranks < own))
        return fn.estimate(x) if isinstance(fn, Function) else fn(x, with_error=True)

    return map_points(at, len(labels), jnp.moveaxis(jnp.indices(np.add(sizes, 1).tolist()), 0, -1))
