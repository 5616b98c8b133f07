"""Telling JAX's special functions, and their derivatives, from the approximations into which they expand.

A function is recognised only if its terms are, step for step, those that JAX gives for the function itself.
The names in a traceback say which functions are worth comparing, and they can cause a refusal: any other
numerical code of ``jax.scipy`` or of ours is taken for an approximation. They never give a step a meaning.
"""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy import special
from jax.scipy.stats import norm

from ...core.arguments import PACKAGE_FOLDER
from ...core.program import Step
from .terms import Operation, Term

_JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep
_JAX_FUNCTIONS = tuple(os.path.join(_JAX_FOLDER, "_src", name) for name in ("numpy", "scipy", "nn", "lax"))
_SPECIAL_FOLDER = f"{os.sep}scipy"  # but not its subfolders, such as stats
_NORMAL_FILE = f"stats{os.sep}norm.py"
# Our code that computes just what it says. All the rest may approximate.
_OUR_EXACT_CODE = tuple(
    PACKAGE_FOLDER + os.path.normpath(name)
    for name in """checks concepts learning polynomials proofs smoothing paper/statements paper/support
    boundary/base boundary/shapes core/arguments core/blocks core/dispatch core/estimate core/marks
    core/module core/precision core/program core/workarounds""".split()  # noqa: SIM905
)


class Special(NamedTuple):
    """A function of ``arity`` scalars, and the name of our rule for it.

    Attributes:
        with_derivatives: Whether JAX's derivative approximates or has a rounded constant, so that it must be
            recognised too.
    """

    rule: str
    fn: Callable[..., jax.Array]
    arity: int = 1
    with_derivatives: bool = True


SPECIAL = {
    "sinc": Special("sinc", jnp.sinc),
    "erf": Special("erf", special.erf),
    "erfc": Special("erfc", special.erfc),
    "erfcx": Special("erfcx", special.erfcx),
    "erfinv": Special("erf_inv", special.erfinv),
    "ndtr": Special("ndtr", special.ndtr),
    "log_ndtr": Special("log_ndtr", special.log_ndtr),
    "ndtri": Special("ndtri", special.ndtri),
    "logpdf": Special("norm.logpdf", norm.logpdf, 3),
    "owens_t": Special("owens_t", special.owens_t, 2),
    "gamma": Special("gamma", special.gamma),
    "betaln": Special("betaln", special.betaln, 2),
    "gammasgn": Special("gammasgn", special.gammasgn, with_derivatives=False),
    "hypot": Special("hypot", jnp.hypot, 2, with_derivatives=False),
    "logaddexp": Special("logaddexp", jnp.logaddexp, 2, with_derivatives=False),
    "log10": Special("log10", jnp.log10, with_derivatives=False),
}
ALWAYS_COMPARED = ("log10",)  # JAX inlines it, and no traceback names it
_EXACT_FORMULAS = frozenset(
    """beta digamma entr erf erfc erfcx erfinv expit factorial gamma gammainc gammaincc gammaln i0 i0e i1 i1e
    kl_div logit owens_t polygamma rel_entr xlog1py xlogy xlogx xlogy_jvp xlog1py_jvp xlogx_jvp
    as_sign checked""".split()  # noqa: SIM905
)


def spellings(name: str) -> Iterator[tuple[Operation, Callable[..., jax.Array], int]]:
    """What to recognise of a special function: each operation, JAX's code for it, and its number of operands.

    A derivative takes one more operand, the tangent or cotangent that multiplies it.
    """
    rule, fn, count, with_derivatives = SPECIAL[name]
    yield Operation(rule), fn, count
    for axis in range(count if with_derivatives else 0):

        def along(*operands: jax.Array, axis: int = axis) -> Callable[[jax.Array], jax.Array]:
            return lambda x: fn(*operands[:axis], x, *operands[axis + 1 : count])

        for derivative in (
            lambda *xs, along=along, axis=axis: jax.jvp(along(*xs), [xs[axis]], [xs[-1]])[1],
            lambda *xs, along=along, axis=axis: jax.vjp(along(*xs), xs[axis])[1](xs[-1])[0],
        ):
            yield Operation(rule, (axis,)), derivative, count + 1


def origin(step: Step) -> tuple[list[str], str]:
    """The special functions in whose code the step was traced, and the approximation it is part of, or ""."""
    if (callers := step.callers) is None:
        return [], "a step of whose origin JAX kept no record"
    found = [each for code in callers if (each := _library_code(code.co_filename, code.co_name))]
    approximations = [name for name, approximates in found if approximates]
    return [name for name, _ in found if name in SPECIAL], approximations[-1] if approximations else ""


def as_written(what: str, steps: Sequence[Step]) -> str:
    """The name of a step, after that of the JAX function that the user called for it, if that differs."""
    for step in steps:
        for code in reversed(step.callers or ()):
            is_public = code.co_qualname == code.co_name and code.co_name[0] not in "_<"
            if is_public and code.co_filename.startswith(_JAX_FUNCTIONS):
                return what if what.startswith(code.co_name) else f"{code.co_name} (by way of {what})"
    return what


@functools.cache
def _library_code(file: str, function: str) -> tuple[str, bool] | None:
    """For a function of JAX's or of our numerical code, its plain name and whether it may approximate."""
    name = function.strip("_")
    is_our_numerics = file.startswith(PACKAGE_FOLDER) and not file.startswith(_OUR_EXACT_CODE)
    if is_our_numerics or (file.startswith(_JAX_FOLDER) and os.path.dirname(file).endswith(_SPECIAL_FOLDER)):
        return name, name not in _EXACT_FORMULAS and not name.startswith("<")
    if file.startswith(_JAX_FOLDER) and name in SPECIAL and (name != "logpdf" or file.endswith(_NORMAL_FILE)):
        return name, name in ("sinc", "logpdf")
    return None


def operands(pattern: Term, term: Term) -> list[Term] | None:
    """What stands for the pattern's variables, in their order, if the term is computed in the same steps."""
    found: dict[int, Term] = {}
    seen = set()
    waiting = [(pattern, term)]
    while waiting:
        expected, actual = waiting.pop()
        if (id(expected), id(actual)) in seen:
            continue
        seen.add((id(expected), id(actual)))
        if expected.op == "variable":
            if found.setdefault(min(expected.meaning.value.axes), actual).meaning != actual.meaning:
                return None
        elif expected.op != actual.op or len(expected.args) != len(actual.args):
            return None
        elif not expected.args and (expected.op != "number" or expected.meaning != actual.meaning):
            return None  # two steps that could not be spelled out may differ, whatever their names
        else:
            waiting += zip(expected.args, actual.args, strict=True)
    return [found[axis] for axis in sorted(found)]
