"""The solve as one JAX primitive, which takes a whole batch and works in float64 for every caller.

``vmap`` only adds a leading axis to each operand, of length 1 if the problems share it. The primitive is
opened when a program is compiled, after every transform, so switching to 64 bits inside it is safe.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from ..core import in_float64
from ..core.types import AnyArray
from .attempts import solution_of
from .basis import linearised
from .inputs import Data, as_request
from .problem import Budget, Options
from .solution import STATUSES

_BAD_INPUT = STATUSES.index("bad_input")


class Found(NamedTuple):
    """The fields of a ``Solution``, and what its derivatives need: see ``linearised``."""

    coef: AnyArray
    dual: AnyArray
    objective: AnyArray
    lower_bound: AnyArray
    gap: AnyArray
    status: AnyArray
    iterations: AnyArray
    residual: AnyArray
    basis: AnyArray | None
    inverse: AnyArray | None


class _Call(NamedTuple):
    """What is static in a call: ``tree`` says which data are given, and ``dtype`` is the caller's."""

    options: Options
    with_basis: bool
    tree: jax.tree_util.PyTreeDef
    dtype: np.dtype

    def shapes(self, operands: tuple, dtype: np.dtype | type) -> Found:
        batch = np.broadcast_shapes(*(array.shape[: operands[0].ndim - 3] for array in operands))
        count, terms = operands[0].shape[-3:-1]
        side = min(count, terms)

        def array(*shape: int, dtype: np.dtype | type = dtype) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((*batch, *shape), dtype)

        number, whole = array(), array(dtype=np.int32)
        found = Found(
            array(terms), array(count), number, number, number, whole, whole, array(count), None, None
        )
        basis, inverse = array(side, dtype=np.int32), array(terms + side, terms + side)
        return found._replace(basis=basis, inverse=inverse) if self.with_basis else found


def as_operand(array: np.ndarray) -> np.ndarray:
    """Concrete numbers as pairs of 32-bit words, which JAX does not round for a 32-bit caller."""
    return np.array(array, float, order="C")[..., None].view(np.uint32)


def solve_batch(operands: Data, options: Options, with_basis: bool) -> Found:
    """Solve one problem, or a batch under ``vmap``. Each number is along a last axis, whole or in words."""
    arrays, tree = jax.tree.flatten(operands)
    found = _solve.bind(*arrays, call=_Call(options, with_basis, tree, jnp.result_type(float)))
    return Found(*found) if with_basis else Found(*found, None, None)


def _numbers(operand: AnyArray) -> AnyArray:
    return (operand.view(np.float64) if operand.dtype == np.uint32 else operand.astype(np.float64))[..., 0]


@in_float64
def _on_host(call: _Call, *operands: np.ndarray) -> Found:
    """Solve each problem as a concrete call would. One that it would refuse is left as NaN."""
    shapes = call.shapes(operands, np.float64)
    found = jax.tree.map(
        lambda like: np.full(like.shape, np.nan if like.dtype == float else 0, like.dtype), shapes
    )
    batch = found.status.shape
    arrays = [np.broadcast_to(array, batch + array.shape[len(batch) :]) for array in map(_numbers, operands)]
    for index in np.ndindex(batch):
        data = call.tree.unflatten([array[index] for array in arrays])
        try:
            request = as_request(data, call.options.loss)
            request.folded()
        except ValueError:
            found.status[index] = _BAD_INPUT
            continue
        solution = solution_of(request, Budget(call.options))
        residual = request.y - request.rows.times(solution.coef)
        more = linearised(request, solution, residual) if call.with_basis else ()
        for field, value in zip(found, (*jax.tree.leaves(solution), residual, *more), strict=False):
            field[index] = value
    return found


def _rounded(found: Found, dtype: np.dtype) -> list[AnyArray]:
    """The fields in the caller's precision, with the bounds rounded outwards."""
    xp = found.coef.__array_namespace__()
    near = jax.tree.map(lambda field: field.astype(dtype) if field.dtype == float else field, found)
    if dtype != np.float64:
        upper = xp.where(
            near.objective < found.objective, xp.nextafter(near.objective, np.inf), near.objective
        )
        lower = xp.where(
            near.lower_bound > found.lower_bound, xp.nextafter(near.lower_bound, 0), near.lower_bound
        )
        largest = xp.abs(near.coef).max(axis=-1)
        carried = (largest < np.inf) & ((largest >= np.finfo(dtype).tiny) | ~found.coef.any(axis=-1))
        status = xp.where((near.status == 0) & ~carried, STATUSES.index("rounding_limit"), near.status)
        near = near._replace(objective=upper, lower_bound=lower, status=status)
    return jax.tree.leaves(near)


def _through_host(fn: Callable[..., Found], shapes: Found, *arrays: jax.Array) -> Found:
    """``fn`` in a callback, whose thread may lack the 64-bit setting: so numbers travel as words."""

    def words(array: AnyArray) -> AnyArray:
        return array[..., None].view(np.uint32)

    def callback(*given: jax.Array) -> Found:
        return jax.tree.map(
            words, fn(*(np.asarray(w).view(a.dtype)[..., 0] for w, a in zip(given, like, strict=True)))
        )

    like = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]
    raw = jax.pure_callback(
        callback, jax.eval_shape(lambda found: jax.tree.map(words, found), shapes), *map(words, arrays)
    )
    return jax.tree.map(lambda array, shape: array.view(shape.dtype)[..., 0], raw, shapes)


def _program(*operands: jax.Array, call: _Call) -> list[AnyArray]:
    found = _through_host(functools.partial(_on_host, call), call.shapes(operands, np.float64), *operands)
    return _rounded(found, call.dtype)


def _evaluate(*operands: AnyArray, call: _Call) -> list[jax.Array]:
    """Outside ``jit`` nothing is compiled."""
    with np.errstate(all="ignore"):
        return jax.device_put(_rounded(_on_host(call, *map(np.asarray, operands)), call.dtype))


def _describe(*operands: jax.core.ShapedArray, call: _Call) -> list[jax.core.ShapedArray]:
    return [
        jax.core.ShapedArray(like.shape, like.dtype)
        for like in jax.tree.leaves(call.shapes(operands, call.dtype))
    ]


def _add_axis(operands: tuple, axes: tuple, call: _Call) -> tuple[list[jax.Array], list[int]]:
    moved = (
        array[None] if axis is None else jnp.moveaxis(array, axis, 0)
        for array, axis in zip(operands, axes, strict=True)
    )
    found = _solve.bind(*moved, call=call)
    return found, [0] * len(found)


_solve = Primitive("solve_l1")
_solve.multiple_results = True
_solve.def_impl(_evaluate)
_solve.def_abstract_eval(_describe)
batching.primitive_batchers[_solve] = _add_axis
mlir.register_lowering(_solve, in_float64(mlir.lower_fun(_program)))
