"""Telling JAX's special functions from the approximations into which they expand.

Some arrive as one named call. Others are spelled out in line, and are recognised by comparing the terms
with those that JAX gives for the function itself. Any other code from ``jax.scipy.special`` is refused,
unless it is known to be an exact formula, and so is our own numerical code.
"""

import functools
import itertools
import os
from collections.abc import Callable
from types import CodeType
from typing import Any

import jax.numpy as jnp
import jax.scipy.special
from jax.extend.core import ClosedJaxpr, JaxprEqn
from jax.scipy.stats import norm

from .terms import Term

_JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep
_SPECIAL_FOLDER = f"{os.sep}scipy"  # but not its subfolders, such as stats
_NORMAL_FILE = f"stats{os.sep}norm.py"  # its logpdf has pi as a float
_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_OUR_NUMERICS = tuple(
    _OUR_FOLDER + name + os.sep for name in ("approximation", "gaussian", "measures", "quadrature", "solver")
)

# The name of JAX's inner function, our rule for it, and its number of operands.
CALLS = {
    "log_ndtr": ("log_ndtr", 1),
    "_erfcx": ("erfcx", 1),
    "_owens_t_impl": ("owens_t", 2),
    "gamma_real": ("gamma", 1),
    "gammasgn": ("gammasgn", 1),
    "sinc": ("sinc", 1),
    "hypot": ("hypot", 2),
    "logaddexp": ("logaddexp", 2),
}
SPELLED_OUT: dict[str, tuple[Callable[..., Any], int]] = {
    "ndtr": (jax.scipy.special.ndtr, 1),
    "ndtri": (jax.scipy.special.ndtri, 1),
    "betaln": (jax.scipy.special.betaln, 2),
    "norm.logpdf": (norm.logpdf, 3),
    "log10": (jnp.log10, 1),
}
_EXACT_FORMULAS = frozenset(
    """beta digamma entr erf erfc erfcx erfinv expit factorial gamma gammainc gammaincc gammaln i0 i0e i1 i1e
    kl_div logit owens_t polygamma rel_entr xlog1py xlogy _xlogx as_sign""".split()  # noqa: SIM905
)


def program_of(fn: Callable[..., Any], count: int) -> ClosedJaxpr:
    """The program of a function of ``count`` scalars."""
    scalars = [jax.ShapeDtypeStruct((), jnp.float64)] * count
    return jax.make_jaxpr(lambda *xs: jnp.asarray(fn(*xs)))(*scalars)


def named_call(jaxpr: Any) -> tuple[str, int] | None:
    """Our rule and its number of operands, if this is the body of one of the ``CALLS``."""
    name, _, place = (jaxpr.debug_info.func_src_info or "").partition(" at ")
    return CALLS.get(name) if place.startswith(_JAX_FOLDER) else None


def approximated(equation: JaxprEqn) -> str:
    """The name of the function whose approximation this equation is a step of, or ""."""
    traceback = equation.source_info.traceback
    frames: list[CodeType] = traceback.raw_frames()[0] if traceback else []  # from the inside out
    traced = itertools.takewhile(lambda code: code is not program_of.__code__, frames)
    names = [code.co_name for code in traced if _approximates(code.co_filename, code.co_name)]
    return names[-1].strip("_") if names else ""


@functools.cache
def _approximates(file: str, name: str) -> bool:
    if file.startswith(_JAX_FOLDER) and not os.path.dirname(file).endswith(_SPECIAL_FOLDER):
        return file.endswith(_NORMAL_FILE) and name == "logpdf"
    return file.startswith((_JAX_FOLDER, *_OUR_NUMERICS)) and name not in _EXACT_FORMULAS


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
        elif (
            expected.op != actual.op
            or len(expected.args) != len(actual.args)
            or (expected.op == "number" and expected.meaning != actual.meaning)
        ):
            return None
        else:
            waiting += zip(expected.args, actual.args, strict=True)
    return [found[axis] for axis in sorted(found)]
