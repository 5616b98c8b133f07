"""Concepts and marginals written on a command line: a name, a constructor call, or FILE.py:NAME."""

import ast
import re
import runpy
from collections.abc import Callable
from typing import Any

import smoothjax

CONCEPTS = {
    "halfspace": "Halfspace([1], 0.3)",
    "slab": "Slab([1], -0.5, 0.5)",
    "wedge": "Intersection([[1, 0], [0.5, 1]], [-0.2, -0.2])",
    "box": "Box([-0.5, -0.5], [0.5, 0.5])",
    "disc": "Ball([0, 0], 0.7)",
    "ball": "Ball([0, 0, 0], 0.7)",
    "parity": "Parity(2)",
}
MARGINALS = {
    "ball": "UniformBall({dim})",
    "gaussian": "Gaussian({dim})",
    "subexponential": "SubExponential({dim}, 0.5)",
    "hypercube": "Hypercube({dim})",
    "laplace": "Laplace({dim})",
}
LINE_MARGINALS = {"logistic": "stats.logistic()", "student": "stats.t(9)"}  # one copy for each coordinate
CONCEPT_HELP = (
    f"{', '.join(CONCEPTS)}; in K dimensions parity(K), orthant(K) or cube(K), each +1 on half of a "
    f"Gaussian; a call such as '{CONCEPTS['slab']}'; or FILE.py:NAME, which is run."
)
FUNCTION_HELP = (
    f"{CONCEPT_HELP} On N bits: majority(N), with values +-1; or(N), and(N) or threshold(N, T), which are 1 "
    "where at least one, all or T bits are +1, and else 0; or any 'Symmetric([0, 1, 1, 0])'."
)
MARGINAL_HELP = (
    f"{', '.join(MARGINALS | LINE_MARGINALS)}; a call such as 'Hypercube(9, bias=0.3)', 'stats.gamma(3)' "
    "from scipy.stats, or 'Product(Laplace(1), stats.t(5))'; or FILE.py:NAME, which is run."
)
_SCIPY_PREFIX = re.compile(r"(scipy\.)?stats\.")


def parse_concept(text: str) -> "smoothjax.Concept":
    """The concept that ``text`` describes."""
    return _parse(CONCEPTS.get(text.lower(), text), smoothjax.Concept, CONCEPT_HELP)


def parse_function(text: str) -> Any:
    """The same, or a real function that knows its dimension."""
    from ..concepts import Function

    return _parse(CONCEPTS.get(text.lower(), text), Function, FUNCTION_HELP)


def parse_marginal(text: str, dim: int) -> "smoothjax.Marginal":
    """The marginal that ``text`` describes; a bare name takes ``dim`` dimensions."""
    if call := LINE_MARGINALS.get(text.lower()):
        line = _parse(call, smoothjax.Marginal, MARGINAL_HELP)
        return line if dim == 1 else smoothjax.Product(*[line] * dim)
    named = {name: call.format(dim=dim) for name, call in MARGINALS.items()}
    return _parse(named.get(text.lower(), text), smoothjax.Marginal, MARGINAL_HELP)


def _parse(text: str, kind: type, forms: str) -> Any:
    path, _, name = text.rpartition(":")
    noun = "marginal" if kind is smoothjax.Marginal else "concept"
    if path.endswith(".py"):
        found = from_file(path, name)
    else:
        try:
            call = re.sub(r"^(or|and)\(", r"\1_(", text.strip())  # Python keeps these names to itself
            found = _build(ast.parse(call, mode="eval").body)
        except SyntaxError:
            found = None
        except (TypeError, ValueError) as error:
            raise ValueError(f"cannot build the {noun} {text!r}: {error}") from None
    if not isinstance(found, kind):
        raise ValueError(f"{text!r} is not a {noun}. Give one of {forms}")
    return found


def from_file(path: str, name: str) -> object:
    """What a Python file, which is run in 64 bits, defines under this name."""
    import jax

    try:
        with jax.enable_x64(True):
            names = runpy.run_path(path)
    except Exception as error:  # the user's code can raise anything
        raise ValueError(f"running {path} failed: {type(error).__name__}: {error}") from None
    if name not in names:
        raise ValueError(f"{path} defines no {name!r}")
    return names[name]


def _build(node: ast.expr) -> object:
    """A literal, or a call of a concept, a marginal or a scipy.stats law on such values. Only those run."""
    if not isinstance(node, ast.Call):
        try:
            return ast.literal_eval(node)
        except ValueError:
            raise SyntaxError from None
    arguments, keywords = map(_build, node.args), {str(k.arg): _build(k.value) for k in node.keywords}
    return _constructor(ast.unparse(node.func).removeprefix("sj."))(*arguments, **keywords)


def _constructor(name: str) -> Callable[..., object]:
    if name == "CustomMarginal.from_scipy":
        return lambda frozen: frozen  # a scipy.stats law is read as a marginal already
    if prefix := _SCIPY_PREFIX.match(name):
        from scipy import stats

        family = getattr(stats, name[prefix.end() :], None)
        if not isinstance(family, stats.rv_continuous):
            raise ValueError(f"{name} is not a continuous distribution of scipy.stats")
        return lambda *args, **keywords: smoothjax.CustomMarginal.from_scipy(family(*args, **keywords))
    from ..concepts import Function
    from .families import FAMILIES

    if name in FAMILIES:
        return FAMILIES[name]
    found = getattr(smoothjax, name, None)
    if not (isinstance(found, type) and issubclass(found, (Function, smoothjax.Marginal))):
        raise SyntaxError
    return found
