"""The list of claims, and the function that runs them."""

import dataclasses
import functools
import importlib
import math
import tomllib
from collections.abc import Callable, Sequence
from importlib.resources import files

from ..checks.check import Check, Checks
from ..checks.claim import NotApplicable, Settings
from ..checks.parameters import MOST_POINTS, Parameter, call_with, parameters_of
from ..checks.report import Report, with_progress
from ..checks.statement import Statement
from ..checks.verdicts import BITS
from ..core import in_float64, require, spelling_hint, warn_caller
from ..core.arb_numbers import working_precision
from ..core.types import Progress
from .support.cases import GALLERY, ON_BOUNDARY
from .support.inequalities import prove_inequality

PAPER = "smoothjax.paper.statements"
_TABLE = tomllib.loads((files(PAPER) / "statements.toml").read_text("utf-8"))
# A restatement's name stands for the claim that it restates, and then for what it adds to that claim.
ALIASES: dict[str, list[str]] = _TABLE.pop("aliases")
PREFACE: str = _TABLE.pop("preface")
PROOFS: dict[str, list[str]] = {name: entry.pop("proofs", []) for name, entry in _TABLE.items()}
STATEMENTS = {name: Statement(**entry) for name, entry in _TABLE.items()}
CLAIMS = tuple(STATEMENTS)


def resolve(names: Sequence[str]) -> list[str]:
    """The claims that these names stand for, each once."""
    known = (*CLAIMS, *ALIASES)
    for name in names:
        hint = spelling_hint(name, known)
        require(name in known, f"unknown claim {name!r}{hint}; choose from {', '.join(dict.fromkeys(known))}")
    return list(dict.fromkeys(claim for name in names for claim in ALIASES.get(name, [name])))


def _checks_of(name: str) -> Callable[..., Checks]:
    return importlib.import_module(f"{PAPER}.{name}").checks


def claim_parameters(name: str) -> dict[str, Parameter]:
    """The parameters that a claim takes."""
    return parameters_of(_checks_of(name))


def _is_bare(name: str, given: Settings) -> bool:
    """Whether the claim keeps its own sweep."""
    return given.keys() & claim_parameters(name).keys() <= {"seed"}


def _arguments(name: str, given: Settings) -> Settings:
    declared, bare = claim_parameters(name), _is_bare(name, given)
    defaults = {key: p.alone if bare and p.alone else p.default for key, p in declared.items()}
    try:
        return defaults | {key: p.read(given[key], key) for key, p in declared.items() if key in given}
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _concepts(check: Check, arguments: Settings) -> dict[str, str]:
    """The parameters of the concepts that the check's points name, and of the user's marginal."""
    known = {**GALLERY, ON_BOUNDARY.label: ON_BOUNDARY.concept, **check.concepts}
    labels = dict.fromkeys(sample.parameters.get("concept", "") for sample in check.sweep)
    shown = {label: known[label] for label in labels if label in known}
    if own := arguments.get("concept"):
        shown = {type(own).__name__: own}
    shown |= {"marginal": arguments["marginal"]} if arguments.get("marginal") else {}
    return {label: repr(value) for label, value in shown.items()}


@in_float64
@working_precision(BITS)
def measure(name: str, given: Settings) -> list[Check]:
    """The checks of a claim at points, with the defaults for the parameters that are not given."""
    arguments, is_bare = _arguments(name, given), _is_bare(name, given)
    keywords = ", ".join(f"{key}={arguments[key]!r}" for key in given if key in arguments)
    call = keywords and f"sj.verify({name!r}, {keywords})"

    def described(check: Check) -> Check:
        # The claim's own sweep is sure of every verdict, and a user's only that a true statement holds.
        expected = (check.expected or "holds") if is_bare else "holds" if check.expected == "holds" else None
        concepts = _concepts(check, arguments)
        return dataclasses.replace(check, claim=name, expected=expected, concepts=concepts, call=call)

    return list(map(described, call_with(_checks_of(name), arguments)))


def _out_of_range(names: Sequence[str], given: Settings) -> dict[str, str]:
    """Why each claim that cannot take the given values cannot. If none can, that is an error."""
    reasons = {}
    for name in names:
        try:
            _arguments(name, given)
        except ValueError as error:
            reasons[name] = str(error).removeprefix(f"{name}: ")
    return reasons if len(reasons) < len(names) else {}


def _require_known(keys: Settings, names: Sequence[str]) -> None:
    known = sorted({key for name in names or CLAIMS for key in claim_parameters(name)})
    for key in sorted(keys.keys() - known):
        owner, hint = ", ".join(names) or "the claims", spelling_hint(key, known)
        raise ValueError(f"unknown parameter {key!r}{hint}; the parameters of {owner} are {', '.join(known)}")


def _check_arguments(names: Sequence[str], given: Settings) -> None:
    """Before any slow work, refuse a bad value, and warn of a parameter that no claim would use."""
    reasons: dict[str, list[str]] = {key: [] for key in given}
    for name in names:
        arguments = _arguments(name, given)
        sizes = {key: len(arguments[key]) for key in given if isinstance(arguments.get(key), tuple)}
        require(
            math.prod(sizes.values()) <= MOST_POINTS,
            f"{name}: the values of {', '.join(sizes)} give over {MOST_POINTS:,} points; sweep fewer",
        )
        for key in given.keys() & arguments.keys():
            idle = claim_parameters(name)[key].idle
            reasons[key].append(f"on {name} {idle[0]}" if idle and idle[1](arguments) else "")
    for key, why in reasons.items():
        if all(why):
            warn_caller(f"{key} has no effect {', or '.join(why) or 'on these claims'}")


@in_float64
def verify(*claims: str, progress: Progress | None = None, **parameters: object) -> Report:
    """Check statements of the paper, each as printed and, where that differs, as corrected.

    A claim that is given no parameter is also proved, if the paper reduces to inequalities there.

    Args:
        *claims: Names such as "lemma14". A restatement such as "lemma38" runs the claim that it restates.
            With none, every claim that takes the given parameters is run.
        progress: Called as `progress(done, total, label)` before each claim and at the end.
        **parameters: Each is a number or a list to sweep, and replaces the default of each claim that takes
            it. `concept` and `marginal` take your own objects. `smoothjax verify --list` shows the names.

    Returns:
        A `Report` with one `Check` for each form of each part of the claims, and their `standings` and
        `bases`.

    Raises:
        ValueError: For an unknown name, a value outside a claim's range, over 100,000 points in one claim,
            or a named claim that does not apply to your concept or marginal. An unnamed one is skipped.

    Examples:
        >>> report = sj.verify("lemma12", rho=0.01, offset=0)
        >>> [(check.form, check.verdict, round(check.bound, 5)) for check in report.checks]
        [('printed', 'holds', 0.14142), ('corrected', 'holds', 0.00637)]
    """
    named = resolve(claims)
    _require_known(parameters, named)
    given = {key: value for key, value in parameters.items() if value is not None}
    needed = given.keys() - {"seed"}  # a claim that draws nothing still runs
    names = named or [name for name in CLAIMS if needed <= claim_parameters(name).keys()]
    require(len(names), f"no claim takes all of {', '.join(given)}; name the claims to run")
    checks, skipped = [], {} if named else _out_of_range(names, given)
    runnable = [name for name in names if name not in skipped]
    _check_arguments(runnable, given)
    proved = functools.cache(prove_inequality)  # several statements may leave the same one
    for name in with_progress(runnable, progress, str):
        try:
            checks += measure(name, given)
        except NotApplicable as error:
            require(not claims, f"{name}: {error}")
            skipped[name] = str(error)
        if _is_bare(name, given):
            checks += [dataclasses.replace(proved(part), claim=name) for part in PROOFS[name]]
    require(len(checks), "no claim applies; " + "; ".join(f"{name}: {why}" for name, why in skipped.items()))
    checked = {check.claim for check in checks}
    return Report(
        checks, skipped, {name: STATEMENTS[name] for name in STATEMENTS if name in checked}, PREFACE
    )
