"""``solve_l1`` under a trace, and its derivatives from the conditions of an optimum.

Each row's loss is ``max(low * r, high * r)`` of its residual r, and its dual lies in ``[low, high]``. The
objective's derivative comes from the dual alone. The coefficients' keeps the rows of the basis fitted and the
columns balanced. Both are written in terms of the solution, so they can be differentiated again.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import primal_dtype_to_tangent_dtype
from jaxtyping import Array

from ..core import is_traced, require
from .batches import Found, as_operand, solve_batch
from .inputs import MAX_TERMS, Arrays
from .problem import Options
from .solution import STATUSES, Solution

_TRUSTED_GAP = 1e-6  # further from the optimum than this, the dual and the basis say nothing of derivatives


def traced_solution(data: Arrays, options: Options) -> Solution:
    """The solution for arrays of checked shapes, of which some are traced."""
    rounds = jnp.result_type(float) != np.float64
    constants = jax.tree.map(
        lambda array: as_operand(array) if rounds and not is_traced(array) else None, data
    )
    with np.errstate(over="ignore"):  # a constant too large for 32 bits still reaches the solver whole
        data = jax.tree.map(lambda array: jnp.asarray(array, float), data)
    return Solution(*_solved(options, False, data, constants)[: len(Solution._fields)])


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _solved(options: Options, with_basis: bool, data: Arrays, constants: Arrays) -> Found:
    """``constants`` repeats the concrete parts of ``data``, where 32 bits have rounded them."""
    operands = jax.tree.map(
        lambda array, whole: array[..., None] if whole is None else whole, data, constants
    )
    return solve_batch(operands, options, with_basis)


@_solved.defjvp
def _solved_jvp(options: Options, with_basis: bool, primals: tuple, tangents: tuple) -> tuple[Found, Found]:
    data, change = primals[0], tangents[0]
    require(options.exact, "exact=False has no derivatives: they come from the exact optimum")
    require(data.A.shape[1] <= MAX_TERMS, f"derivatives need at most {MAX_TERMS:,} terms")
    found = _solved(options, True, *primals)
    trusted = (found.status <= STATUSES.index("stalled")) & (found.gap < _TRUSTED_GAP)
    with jax.default_matmul_precision("highest"):
        slopes = _slopes(data, change, found, options.loss, jnp.where(trusted, 1, jnp.nan))
    found = found if with_basis else found._replace(basis=None, inverse=None)
    still = jax.tree.map(lambda leaf: np.zeros(leaf.shape, primal_dtype_to_tangent_dtype(leaf.dtype)), found)
    return found, still._replace(**slopes)


@functools.partial(jax.jit, static_argnums=3)
def _slopes(data: Arrays, change: Arrays, found: Found, loss: str, trust: Array) -> dict[str, Array]:
    """The changes of the solution's fields, times ``trust``."""
    A, coef, dual, basis = jnp.asarray(data.A), found.coef, found.dual, found.basis
    terms = len(coef)
    penalty, d_penalty = (0.0, 0.0) if data.penalty is None else (data.penalty, change.penalty)
    (low, high), (d_low, d_high) = jax.jvp(lambda data: data.box(loss), (data,), (change,))
    place = jax.lax.stop_gradient(jnp.where(high > low, (dual - low) / (high - low), found.residual > 0))
    carried = (1 - place) * d_low + place * d_high  # a dual keeps its place in a box that moves
    shift = -(change.A @ coef) if loss == "hinge" else change.y - change.A @ coef
    d_objective = dual @ shift + carried @ found.residual + (d_penalty * coef**2).sum() / 2

    held, inverse = A.at[basis].get(mode="fill", fill_value=0), jax.lax.stop_gradient(found.inverse)
    carried = carried * jnp.ones_like(dual).at[basis].set(0, mode="drop")
    pull = dual @ change.A + carried @ A - d_penalty * coef
    step = jax.lax.custom_linear_solve(
        lambda step: jnp.append(penalty * step[:terms] - step[terms:] @ held, held @ step[:terms]),
        jnp.append(pull, shift.at[basis].get(mode="fill", fill_value=0)),
        solve=lambda _, vector: inverse @ vector,
        transpose_solve=lambda _, vector: vector @ inverse,
    )
    slopes = {
        "coef": step[:terms],
        "dual": carried.at[basis].add(step[terms:], mode="drop"),
        "residual": shift - A @ step[:terms],
        "objective": d_objective,
        "lower_bound": d_objective,
    }
    return {name: trust * slope for name, slope in slopes.items()}
