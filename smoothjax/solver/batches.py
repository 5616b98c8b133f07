"""The solve as one JAX primitive, which takes a whole batch and works in float64 for every caller.

``vmap`` only adds a leading axis to each operand, of length 1 if the problems share it. The primitive is
opened when a program is compiled, after every transform, so switching to 64 bits inside it is safe.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from ..core import in_float64
from ..core.blocks import BLOCK_ENTRIES, block_size, map_points
from ..core.types import AnyArray
from .attempts import solution_of
from .basis import linearised
from .inputs import Data, as_request, dual_box
from .problem import Budget, Options
from .simplex import Program, search, suits
from .solution import STATUSES
from .vertex import proved

T = TypeVar("T")

_QUICK_ENTRIES = 2**17  # the compiled simplex method is the quicker up to here
_GROUP = 32  # problems that step together; more would wait longer for the slowest
_GROUP_ENTRIES = 2**17  # 1 MiB
_COMPILED_BATCH = 64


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

    def is_quick(self, operands: tuple) -> bool:
        """Whether the simplex method is compiled in. It does not watch the clock."""
        plain = self.tree.unflatten(operands).penalty is None and self.options.time_limit == math.inf
        return plain and suits(*operands[0].shape[-3:-1], self.options, _QUICK_ENTRIES)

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
def _on_host(call: _Call, found: Found | None, *operands: np.ndarray) -> Found:
    """Solve each problem that is not ``found`` optimal as a concrete call would, or mark it as refused."""
    blank = jax.tree.map(lambda like: np.full(like.shape, -1, like.dtype), call.shapes(operands, np.float64))
    found = blank if found is None else jax.tree.map(np.array, found)
    batch = found.status.shape
    arrays = [np.broadcast_to(array, batch + array.shape[len(batch) :]) for array in map(_numbers, operands)]
    for index in map(tuple, np.argwhere(found.status != 0)):
        data = call.tree.unflatten([array[index] for array in arrays])
        for field, value in zip(jax.tree.leaves(found), _one_on_host(call, data), strict=False):
            field[index] = value
    return found


def _one_on_host(call: _Call, data: Data) -> tuple:
    try:
        request = as_request(data, call.options.loss)
        solution = solution_of(request, Budget(call.options))
    except ValueError:
        return Found(*5 * [np.nan], STATUSES.index("bad_input"), 0, np.nan, 0, np.nan)
    residual = request.y - request.rows.times(solution.coef)
    return (
        *jax.tree.leaves(solution),
        residual,
        *(linearised(request, solution, residual) if call.with_basis else ()),
    )


def _one_on_device(call: _Call, data: Data) -> Found:
    """The quick route. Any doubt, of the input too, leaves a status that sends the problem to the host."""
    program = Program(data.A.T, data.y, *dual_box(data, call.options.loss))
    vertex = search(program)
    found = proved(program, vertex)
    valid = (data.weights >= 0) & (abs(data.y) == 1 if call.options.loss == "hinge" else True)
    valid &= True if data.quantile is None else (data.quantile > 0) & (data.quantile < 1)
    status = jnp.where(found.optimal & valid.all(), 0, -1).astype(np.int32)
    zeros = jnp.zeros_like(vertex.edges)
    inverse = jnp.block([[zeros, vertex.edges.T], [-vertex.edges, zeros]])
    return Found(
        *found[:5], status, *found[6:], *((vertex.basis, inverse) if call.with_basis else (None, None))
    )


def _on_device(call: _Call, *operands: jax.Array) -> Found:
    """The quick route for a batch, in groups that stay in cache and wait only for their own slowest."""
    batch, entries = call.shapes(operands, np.float64).status.shape, math.prod(operands[0].shape[-3:-1])
    arrays = [_numbers(array) for array in operands]

    def solve(index: jax.Array) -> Found:
        def own(array: jax.Array) -> jax.Array:
            return array[tuple(index[axis] if array.shape[axis] > 1 else 0 for axis in range(len(batch)))]

        return _one_on_device(call, call.tree.unflatten(map(own, arrays)))

    if not batch:
        return solve(jnp.zeros(0))
    group = min(_GROUP, block_size(entries, _GROUP_ENTRIES))
    return map_points(solve, 2 * BLOCK_ENTRIES // group, jnp.moveaxis(jnp.indices(batch, np.int32), 0, -1))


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


def _through_host(fn: Callable[..., Found], shapes: Found, *arguments: object) -> Found:
    """``fn`` in a callback, whose thread may lack the 64-bit setting: so numbers travel as words."""

    def words(tree: T) -> T:
        return jax.tree.map(lambda array: array[..., None].view(np.uint32), tree)

    def numbers(raw: AnyArray, like: jax.ShapeDtypeStruct) -> AnyArray:
        return raw.view(like.dtype)[..., 0]

    def callback(raw: tuple) -> Found:
        return words(fn(*jax.tree.map(numbers, jax.tree.map(np.ascontiguousarray, raw), given)))

    given = jax.eval_shape(lambda: arguments)
    raw = jax.pure_callback(callback, jax.eval_shape(words, shapes), words(arguments))
    return jax.tree.map(numbers, raw, shapes)


def _program(*operands: jax.Array, call: _Call) -> list[AnyArray]:
    shapes = call.shapes(operands, np.float64)

    def finish(found: Found | None) -> Found:
        return _through_host(functools.partial(_on_host, call), shapes, found, *operands)

    if not call.is_quick(operands):
        return _rounded(finish(None), call.dtype)
    found = _on_device(call, *operands)
    return _rounded(jax.lax.cond(found.status.any(), finish, lambda found: found, found), call.dtype)


def _evaluate(*operands: AnyArray, call: _Call) -> list[jax.Array]:
    """Outside ``jit``, only a batch that can repay it is compiled."""
    if call.is_quick(operands) and call.shapes(operands, call.dtype).status.size >= _COMPILED_BATCH:
        return _compiled(*operands, call=call)
    with np.errstate(all="ignore"):
        return jax.device_put(_rounded(_on_host(call, None, *map(np.asarray, operands)), call.dtype))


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
_compiled = jax.jit(_solve.bind, static_argnames="call")
_solve.def_impl(_evaluate)
_solve.def_abstract_eval(_describe)
batching.primitive_batchers[_solve] = _add_axis
mlir.register_lowering(_solve, in_float64(mlir.lower_fun(_program)))
