"""The solve as one JAX primitive, which takes a whole batch and works in float64 for every caller.

``vmap`` only adds a leading axis to each operand, of length 1 if the problems share it. The primitive is
opened when a program is compiled, after every transform, so switching to 64 bits inside it is safe.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from ..core import in_float64
from ..core.blocks import BLOCK_ENTRIES, block_size, map_points
from ..core.callbacks import through_host
from ..core.types import AnyArray
from .attempts import solution_of
from .backends.rows import HostRows
from .basis import linearised
from .inputs import Arrays, Data, as_request
from .optimizer import STEPS, optimised, stride_for
from .problem import Budget, Options
from .simplex import Program, search, suits
from .solution import STATUSES
from .vertex import proved

T = TypeVar("T")

_QUICK_ENTRIES = 2**17  # the compiled simplex method is the quicker up to here
_GROUP = 32  # problems that step together; more would wait longer for the slowest
_GROUP_ENTRIES = 2**17  # 1 MiB
_COMPILED_BATCH = 64  # fewer problems take under a tenth of a second on the host, and compiling takes seconds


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
    basis: AnyArray | None = None
    inverse: AnyArray | None = None


class _Call(NamedTuple):
    """What is static in a call: ``tree`` says which data are given, and ``dtype`` is the caller's."""

    options: Options
    with_basis: bool
    tree: jax.tree_util.PyTreeDef
    dtype: np.dtype

    def is_quick(self, operands: tuple) -> bool:
        """Whether the simplex method is compiled in. It does not watch the clock."""
        count, terms = operands[0].shape[-3:-1]
        plain = self.tree.unflatten(operands).penalty is None and self.options.time_limit == math.inf
        empty = not all(array.size for array in operands)
        return plain and not empty and suits(count, terms, self.options, _QUICK_ENTRIES)

    def shapes(self, operands: tuple, dtype: np.dtype | type) -> Found:
        batch = np.broadcast_shapes(*(array.shape[: operands[0].ndim - 3] for array in operands))
        count, terms = operands[0].shape[-3:-1]
        side = min(count, terms)

        def array(*shape: int, dtype: np.dtype | type = dtype) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((*batch, *shape), dtype)

        number, whole = array(), array(dtype=np.int32)
        found = Found(array(terms), array(count), number, number, number, whole, whole, array(count))
        basis, inverse = array(side, dtype=np.int32), array(terms + side, terms + side)
        return found._replace(basis=basis, inverse=inverse) if self.with_basis else found


def as_operand(array: np.ndarray) -> np.ndarray:
    """Concrete numbers as pairs of 32-bit words, which JAX does not round for a 32-bit caller."""
    return np.array(array, float, order="C")[..., None].view(np.uint32)


def solve_batch(operands: Arrays, options: Options, with_basis: bool) -> Found:
    """Solve one problem, or a batch under ``vmap``. Each number is along a last axis, whole or in words."""
    arrays, tree = jax.tree.flatten(operands)
    return Found(*_solve.bind(*arrays, call=_Call(options, with_basis, tree, jnp.result_type(float))))


def _numbers(operand: AnyArray) -> AnyArray:
    return (operand.view(np.float64) if operand.dtype == np.uint32 else operand.astype(np.float64))[..., 0]


@in_float64
def _on_host(call: _Call, found: Found | None, starts: np.ndarray | None, *operands: np.ndarray) -> Found:
    """Solve each problem that is not ``found`` optimal as a concrete call would, or mark it as refused.

    In a callback this must run no JAX, which could wait for the callback's own thread. So the fits of
    an optimiser are then given, as ``starts``.
    """
    blank = jax.tree.map(lambda like: np.full(like.shape, -1, like.dtype), call.shapes(operands, np.float64))
    found = blank if found is None else jax.tree.map(np.array, found)
    batch = found.status.shape
    arrays = [np.broadcast_to(array, batch + array.shape[len(batch) :]) for array in map(_numbers, operands)]
    for index in map(tuple, np.argwhere(found.status != 0)):
        data = call.tree.unflatten([array[index] for array in arrays])
        values = _one_on_host(call, data, None if starts is None else starts[index])
        for field, value in zip(jax.tree.leaves(found), values, strict=False):
            field[index] = value
    return found


def _one_on_host(call: _Call, data: Arrays, start: np.ndarray | None) -> tuple:
    budget = Budget(call.options, iterations=0 if start is None else min(STEPS, call.options.max_iterations))
    try:
        request = as_request(Data(HostRows(np.ascontiguousarray(data.A)), *data[1:]), call.options.loss)
        solution = solution_of(request, budget, start)
    except ValueError:
        return *5 * [np.nan], STATUSES.index("bad_input"), 0, np.nan, 0, np.nan
    residual = request.y - request.rows.times(solution.coef)
    basis = linearised(request, solution, residual) if call.with_basis else ()
    return *jax.tree.leaves(solution), residual, *basis


def _quick(call: _Call, data: Arrays) -> Found:
    """The quick route. Any doubt, of the input too, leaves a status that sends the problem to the host."""
    program = Program(data.A.T, data.y, *data.box(call.options.loss))
    vertex = search(program)
    found = proved(program, vertex)
    valid = (data.weights >= 0) & (abs(data.y) == 1 if call.options.loss == "hinge" else True)
    valid &= True if data.quantile is None else (data.quantile > 0) & (data.quantile < 1)
    status = jnp.where(found.optimal & jnp.all(valid), 0, -1).astype(np.int32)
    zeros = jnp.zeros_like(vertex.edges)
    inverse = jnp.block([[zeros, vertex.edges.T], [-vertex.edges, zeros]])
    fields = *found[:5], status, found.steps, found.residual
    return Found(*fields, vertex.basis, inverse) if call.with_basis else Found(*fields)


def _smoothed(call: _Call, data: Arrays) -> jax.Array:
    """The fit of the caller's optimiser."""
    stride = stride_for(*data.A.shape)
    A, *vectors = (array[::stride] for array in (data.A, data.y, *data.box(call.options.loss)))
    penalty = jnp.zeros(A.shape[1]) if data.penalty is None else data.penalty / stride
    return optimised(Program(A.T, *vectors), penalty, call.options.optimizer, call.options.max_iterations)


def _on_device(fn: Callable[[_Call, Arrays], T], call: _Call, operands: tuple) -> T:
    """``fn`` on a batch, in groups that stay in cache and wait only for their own slowest."""
    batch, entries = call.shapes(operands, np.float64).status.shape, math.prod(operands[0].shape[-3:-1])
    operands = jax.lax.optimization_barrier(operands)  # or XLA would work through constant ones, slowly
    arrays = [_numbers(array) for array in operands]

    def solve(index: jax.Array) -> T:
        def own(array: jax.Array) -> jax.Array:
            return array[tuple(index[axis] if array.shape[axis] > 1 else 0 for axis in range(len(batch)))]

        return fn(call, call.tree.unflatten(map(own, arrays)))

    if not batch:
        return solve(jnp.zeros(0))
    group = min(_GROUP, block_size(entries, _GROUP_ENTRIES))
    return map_points(solve, 2 * BLOCK_ENTRIES // group, jnp.moveaxis(jnp.indices(batch, np.int32), 0, -1))


def _rounded(found: Found, dtype: np.dtype) -> list[AnyArray]:
    """The fields in the caller's precision, with the bounds rounded outwards."""
    xp = found.coef.__array_namespace__()
    near = jax.tree.map(lambda field: field.astype(dtype) if field.dtype == float else field, found)
    if dtype != np.float64:
        upper, lower = near.objective, near.lower_bound
        upper = xp.where(upper < found.objective, xp.nextafter(upper, np.inf), upper)
        lower = xp.where(lower > found.lower_bound, xp.nextafter(lower, 0), lower)
        largest = xp.abs(near.coef).max(axis=-1)
        carried = (largest < np.inf) & ((largest >= np.finfo(dtype).tiny) | ~found.coef.any(axis=-1))
        status = xp.where((near.status == 0) & ~carried, STATUSES.index("rounding_limit"), near.status)
        near = near._replace(objective=upper, lower_bound=lower, status=status)
    return jax.tree.leaves(near)


def _program(*operands: jax.Array, call: _Call) -> list[AnyArray]:
    shapes = call.shapes(operands, np.float64)
    starts = None if call.options.optimizer is None else _on_device(_smoothed, call, operands)

    def finish(found: Found | None) -> Found:
        return through_host(functools.partial(_on_host, call), shapes, found, starts, *operands)

    if not call.is_quick(operands):
        return _rounded(finish(None), call.dtype)
    found = _on_device(_quick, call, operands)
    return _rounded(jax.lax.cond(found.status.any(), finish, lambda found: found, found), call.dtype)


def _evaluate(*operands: AnyArray, call: _Call) -> list[jax.Array]:
    """Outside ``jit``, only a batch that can repay it is compiled."""
    if call.is_quick(operands) and call.shapes(operands, call.dtype).status.size >= _COMPILED_BATCH:
        return _compiled(*operands, call=call)
    with np.errstate(all="ignore"):
        return jax.device_put(_rounded(_on_host(call, None, None, *map(np.asarray, operands)), call.dtype))


def _describe(*operands: jax.core.ShapedArray, call: _Call) -> list[jax.core.ShapedArray]:
    shapes = jax.tree.leaves(call.shapes(operands, call.dtype))
    return [jax.core.ShapedArray(like.shape, like.dtype) for like in shapes]


def _add_axis(operands: tuple, axes: tuple, call: _Call) -> tuple[list[jax.Array], list[int]]:
    moved = (
        array[None] if axis is None else jnp.moveaxis(array, axis, 0)
        for array, axis in zip(operands, axes, strict=True)
    )
    found = _solve.bind(*moved, call=call)
    return found, [0] * len(found)


@in_float64
def _lower(context: mlir.LoweringRuleContext, *operands: Any, call: _Call) -> Any:
    """The operands' types are cut down to shapes, since ``shard_map``'s marks would not survive the loops."""
    bare = [jax.core.ShapedArray(aval.shape, aval.dtype) for aval in context.avals_in]  # type: ignore[attr-defined]
    return mlir.lower_fun(_program)(context.replace(avals_in=bare), *operands, call=call)


_solve = Primitive("solve_l1")
_solve.multiple_results = True
_compiled = jax.jit(_solve.bind, static_argnames="call")
_solve.def_impl(_evaluate)
_solve.def_abstract_eval(_describe)
batching.primitive_batchers[_solve] = _add_axis
mlir.register_lowering(_solve, _lower)
