"""How far a user's function can be off: its rounding, and the errors of our functions inside it.

The traced program is run on ranges in place of numbers. Each operation is tried at the ends of its operands'
ranges and widened by its own rounding. That is an estimate, which works for any operation, and not a proof.
"""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, jaxprs_in_params

from ...core.marks import confidence_of
from .ranges import Range, exact, is_inexact, over_ends, rounded, widened

# These only move, compare or choose numbers.
EXACT = """
    abs broadcast_in_dim ceil clamp concatenate copy dynamic_slice dynamic_update_slice eq floor gather
    ge gt iota le lt max min name ne neg pad reduce_max reduce_min reshape rev round select_n sign slice
    sort split squeeze stack stop_gradient transpose unstack
""".split()  # noqa: SIM905
# These are right to a few units in the last place of their result. Any other operation, such as a special
# function or a long sum, is allowed more, and in its operands too.
ELEMENTARY = """
    add add_any asin atan convert_element_type cos div erf exp expm1 integer_pow log log1p mul pow rsqrt
    sin sqrt square sub tan tanh
""".split()  # noqa: SIM905
ELEMENTARY_UNITS, OTHER_UNITS = 4, 64
LANDMARKS = (-1, 0, 1)  # where abs and squares turn, and the domains of sqrt, log and arcsin end
_CALLS = {"jit": "jaxpr", "remat2": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_PACKAGE = f"{Path(__file__).parents[2]}{os.sep}"


def sampling_confidence(jaxpr: Jaxpr) -> float | None:
    """The lowest confidence of a sampled value in the program; None if it has none."""
    return min(filter(None, _marks(jaxpr)), default=None)


def ranges(program: ClosedJaxpr, *arguments: jax.Array) -> list[Range]:
    """The outputs of a program at exact arguments. Rounding is left out where sampling error dwarfs it."""
    return _run(program, [exact(x) for x in arguments], rounds=sampling_confidence(program.jaxpr) is None)


def _marks(jaxpr: Jaxpr) -> Iterator[float]:
    for equation in jaxpr.eqns:
        if (confidence := confidence_of(equation)) is not None:
            yield confidence
        for inner in jaxprs_in_params(equation.params):
            yield from _marks(inner)


def _run(program: Any, operands: Sequence[Range], rounds: bool) -> list[Range]:
    jaxpr, constants = getattr(program, "jaxpr", program), getattr(program, "consts", ())
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*map(exact, constants), *operands], strict=True))

    def read(variable: Any) -> Range:
        is_literal = isinstance(variable, Literal)
        return exact(jnp.asarray(variable.val, variable.aval.dtype)) if is_literal else known[variable]

    for equation in jaxpr.eqns:
        results = _step(equation, [read(variable) for variable in equation.invars], rounds)
        known.update(zip(equation.outvars, results, strict=True))
    return [read(variable) for variable in jaxpr.outvars]


def _step(equation: JaxprEqn, operands: list[Range], rounds: bool) -> list[Range]:
    name, params = equation.primitive.name, equation.params
    if confidence_of(equation) is not None:
        return [Range(operands[0].value, jnp.array(False), jnp.array(True))]
    if name == "scan":
        return _scan(equation, operands, rounds)
    if name == "cond":
        branches = [_run(branch, operands[1:], rounds) for branch in params["branches"]]
        return [
            over_ends(lambda *x: [jax.lax.select_n(*x)], [operands[0], *cases])[0]
            for cases in zip(*branches, strict=True)
        ]
    if inner := list(jaxprs_in_params(params)):
        return _call(equation, inner, operands, rounds)
    return _operation(equation, operands, rounds)


def _operation(equation: JaxprEqn, operands: list[Range], rounds: bool) -> list[Range]:
    name, apply = equation.primitive.name, functools.partial(_apply, equation)
    widens_type = name == "convert_element_type" and equation.params["new_dtype"] == jnp.float64
    if name in EXACT or widens_type or not rounds:
        units = 0
    elif name in ELEMENTARY:
        units = ELEMENTARY_UNITS
    else:
        units, operands = OTHER_UNITS, [rounded(operand, OTHER_UNITS) for operand in operands]

    if all(operand.is_exact for operand in operands):
        results = over_ends(apply, operands)
    elif name in ("dot_general", "conv_general_dilated"):
        a, b = operands
        radius = apply(abs(a.value) + a.radius, b.radius)[0] + apply(a.radius, abs(b.value))[0]
        results = [widened(exact(apply(a.value, b.value)[0]), radius)]
    else:
        results = over_ends(apply, operands, LANDMARKS)
        if name in ("sin", "cos"):  # a peak may lie between the ends
            results = [widened(results[0], operands[0].radius ** 2 / 2)]
        elif name == "div" or (name == "integer_pow" and equation.params["y"] < 0):
            divisor = operands[-1]
            pole = (divisor.low.real < 0) & (divisor.high.real > 0)
            results = [widened(results[0], jnp.where(pole, jnp.inf, 0))]
    # A result of 0 is exact if it is a sum or has an operand of 0. Otherwise it may have underflowed.
    nonzero = [jnp.any((x.low != 0) | (x.high != 0)) for x in operands if is_inexact(x.value)]
    underflows = jnp.array([name not in ("add", "add_any", "sub"), *nonzero]).all()
    return [rounded(result, units, underflows) for result in results]


def _call(equation: JaxprEqn, inner: list[Jaxpr], operands: list[Range], rounds: bool) -> list[Range]:
    """An operation with programs inside. A call is followed; a while loop or our own code is taken whole."""
    marks = [confidence for jaxpr in inner for confidence in _marks(jaxpr)]
    source = inner[0].debug_info.func_src_info or ""
    ours = _PACKAGE in source
    if equation.primitive.name in _CALLS and (marks or not ours):
        return _run(equation.params[_CALLS[equation.primitive.name]], operands, rounds)
    results = over_ends(functools.partial(_apply, equation), operands)
    if any(marks):
        return [widened(result, jnp.inf) for result in results]
    if not rounds:
        return results
    # Our functions are accurate relative to their result, or state their error in a mark. But a polynomial,
    # like a user's loop, can cancel, so its rounding is relative to the largest number that enters it.
    if not ours or f"{_PACKAGE}polynomials" in source:
        sizes = [jnp.max(abs(x.value), initial=0) for x in operands if is_inexact(x.value)]
        floor = OTHER_UNITS * jnp.finfo(float).eps * jnp.array([0.0, *sizes]).max()
        results = [widened(result, floor) for result in results]
    return [rounded(result, OTHER_UNITS, True) for result in results]


def _scan(equation: Any, operands: list[Range], rounds: bool) -> list[Range]:
    # JAX versions describe the operands differently; those that are scanned over have one more axis.
    params, body = equation.params, equation.params["jaxpr"]
    scanned = sum(x.value.ndim > aval.ndim for x, aval in zip(operands, body.in_avals, strict=True))
    carried = sum(
        y.aval.shape == aval.shape for y, aval in zip(equation.outvars, body.out_avals, strict=True)
    )
    stop = len(operands) - scanned
    fixed, start, xs = operands[: stop - carried], operands[stop - carried : stop], operands[stop:]

    def step(carry: list[Range], slices: list[Range]) -> tuple[list[Range], list[Range]]:
        slices = [exact(part.value) if x.is_exact else part for part, x in zip(slices, xs, strict=True)]
        results = _run(body, [*fixed, *carry, *slices], rounds)
        return results[:carried], results[carried:]

    last, stacked = jax.lax.scan(step, start, xs, params["length"], params["reverse"])
    return [*last, *stacked]


def _apply(equation: JaxprEqn, *operands: jax.Array) -> list[jax.Array]:
    primitive = equation.primitive
    results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return list(results) if primitive.multiple_results else [results]
