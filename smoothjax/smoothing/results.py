"""How an integral is traced, and how its result reaches the user."""

import functools
from collections.abc import Callable
from typing import TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import PyTree

from ..boundary.following import SMOOTHED
from ..concepts.closures import with_closures_as_leaves
from ..core import Estimate, as_flag, is_traced, refuse_unless, require
from ..core.marks import marked
from ..core.program import jit
from ..integrate.lines.directions import CONFIDENCE, Lines, is_sampled

R = TypeVar("R")

LARGEST_ROUNDING = 1e-2  # a smoothed concept's value whose rounding error may exceed this is refused
_FEW = 4  # entries of an array, each of which costs a forward derivative a run of its own
MORE_BITS = "the noise is too small beside the point for this precision: use 64 bits (jax_enable_x64)"
_NOT_A_NUMBER = (
    "the result is NaN: a point is not finite, or the function is not finite around it, or a concept "
    "gave a value other than +-1, or jumps more often along a line than its option crossings= allows"
)


def jitted(fn: Callable[..., R]) -> Callable[..., R]:
    """``fn`` at the caller's precision, traced once for all users' functions that differ only in numbers."""

    @jit
    @functools.wraps(fn)
    def traced(*args: PyTree) -> R:
        return fn(
            *jax.tree.map(lambda leaf: leaf.astype(float) if eqx.is_inexact_array(leaf) else leaf, args)
        )

    return lambda *args: _forward_if_few(traced, with_closures_as_leaves(args))


def _forward_if_few(fn: Callable[..., R], args: tuple) -> R:
    """``fn(*args)``. Outside jit, its derivative in one small array is taken in forward mode.

    A backward pass runs only after we have returned, so JAX would compile it.
    """
    moving, fixed = eqx.partition(args, is_traced)
    leaves, tree = jax.tree.flatten(moving)
    if len(leaves) != 1 or not 0 < leaves[0].size <= _FEW or _is_under_jit():
        return fn(*args)

    def of_leaf(leaf: Array) -> R:
        return fn(*eqx.combine(jax.tree.unflatten(tree, [leaf]), fixed))

    def rule(primals: tuple[Array], tangents: tuple[Array]) -> tuple[R, R]:
        units = np.eye(leaves[0].size, dtype=leaves[0].dtype).reshape(-1, *leaves[0].shape)
        values, columns = zip(*(jax.jvp(of_leaf, primals, (unit,)) for unit in units), strict=True)
        reals, flags = zip(*(eqx.partition(column, eqx.is_inexact_array) for column in columns), strict=True)
        return values[0], eqx.combine(
            jax.tree.map(lambda *each: _combined(*tangents, each), *reals), flags[0]
        )

    wrapped = jax.custom_jvp(of_leaf)
    wrapped.defjvp(rule)
    return wrapped(*leaves)


def _is_under_jit() -> bool:
    return is_traced(jnp.negative(0.0))  # only there is work on constants traced


@jax.jit
def _combined(tangent: Array, columns: tuple[Array, ...]) -> Array:
    return jnp.sum(jnp.stack(columns, -1) * tangent.ravel().astype(float), -1)


def integral(fn: Callable[..., Estimate]) -> Callable[..., Estimate]:
    """``jitted``, with an error that has no derivative, and is NaN where the value is not finite."""

    def marked_as_smooth(*args: PyTree) -> Estimate:
        found = fn(*args)
        error = jnp.where(jnp.isfinite(found.value), found.error, jnp.nan)
        return Estimate.around(found.value, jax.lax.stop_gradient(error))

    marked_as_smooth.__name__ = SMOOTHED  # inside a user's function it stays one step
    return jitted(marked_as_smooth)


def report(
    found: Estimate,
    lines: Lines | None,
    with_error: bool,
    limit: float | None = None,
    remedy: str = MORE_BITS,
) -> Array | Estimate:
    """The value, or an Estimate. Refuses NaN, and an error at the limit, which is infinity if sampled."""
    value, confidence = found.value, CONFIDENCE if is_sampled(lines) else found.confidence
    if is_traced(found):
        error = found.high - value
    else:  # only the largest matters here
        error = np.max(np.asarray(found.high) - np.asarray(value), initial=0)
        require(~np.isnan(error), _NOT_A_NUMBER)
    if limit is not None:
        found = jax.tree.map(
            lambda end: refuse_unless(error < (np.inf if confidence else limit), end, remedy), found
        )
    bare = marked(found.value, error, confidence)
    if not as_flag(with_error, "with_error"):
        return bare
    return Estimate(bare, found.low, found.high, "statistical" if confidence else "numerical", confidence)
