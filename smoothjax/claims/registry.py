"""The list of claims, and the function that runs them."""

import dataclasses
import importlib
import math
import warnings
from collections.abc import Mapping
from typing import Any

from ..core import in_float64, require, spelling_hint
from ..core.balls import working_precision
from .engine.claim import Claim, Finding, NotApplicable
from .engine.parameters import MOST_POINTS, Progress, check_progress
from .engine.report import Report
from .engine.verdicts import BITS, judge

# Each name is a module of this package that defines CLAIM.
CLAIMS = (
    "proposition9",
    "lemma12",
    "lemma13",
    "equation4",
    "lemma14",
    "proposition16",
    "theorem17",
    "theorem18",
    "corollary6",
    "corollary7",
    "corollary8",
    "lemma20",
    "lemma25",
    "lemma26",
    "lemma27",
    "lemma30",
    "lemma46",
    "projection",
    "lemma52",
    "lemma53",
    "theorem68",
)


def load_claim(name: str) -> Claim:
    if not isinstance(name, str) or name not in CLAIMS:
        hint = spelling_hint(name, CLAIMS)
        raise ValueError(f"unknown claim {name!r}{hint}; choose from {', '.join(CLAIMS)}")
    return importlib.import_module(f".paper.{name}", __package__).CLAIM


def _arguments(name: str, claim: Claim, given: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return {
            key: parameter.read(given[key], key) if key in given else parameter.default
            for key, parameter in claim.parameters.items()
        }
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


@in_float64
@working_precision(BITS)
def measure(name: str, claim: Claim, given: Mapping[str, Any]) -> list[Finding]:
    """The findings of a claim, with the defaults for the parameters that are not given."""
    findings = list(claim.findings(**_arguments(name, claim, given)))
    if given.keys() & claim.parameters.keys() <= {"seed"}:
        return findings
    # Only the default sweep is sure to contain a counterexample to a false statement.
    return [dataclasses.replace(f, expected=None) if f.expected == "fails" else f for f in findings]


def _select(
    names: tuple[str, ...], parameters: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Claim]:
    claims = {name: load_claim(name) for name in names or CLAIMS}
    known = sorted({key for claim in claims.values() for key in claim.parameters})
    # None asks for the default, so it may name a parameter of any claim.
    unset = (
        {key for name in CLAIMS for key in load_claim(name).parameters}
        if len(given) < len(parameters)
        else set()
    )
    for key in sorted((given.keys() | (parameters.keys() - unset)) - set(known)):
        owner, hint = ", ".join(names) or "the claims", spelling_hint(key, known)
        raise ValueError(f"unknown parameter {key!r}{hint}; the parameters of {owner} are {', '.join(known)}")
    if not names:
        needed = given.keys() - {"seed"}  # a claim that draws nothing still runs
        claims = {name: claim for name, claim in claims.items() if needed <= claim.parameters.keys()}
    if not claims:
        raise ValueError(f"no claim takes all of {', '.join(given)}; name the claims to run")
    return claims


def _check_arguments(claims: Mapping[str, Claim], given: Mapping[str, Any]) -> None:
    """Before any slow work, refuse a bad value, and warn of a parameter that no claim would use."""
    reasons: dict[str, list[str]] = {key: [] for key in given}
    for name, claim in claims.items():
        arguments = _arguments(name, claim, given)
        sizes = {key: len(arguments[key]) for key in given if isinstance(arguments.get(key), tuple)}
        require(
            math.prod(sizes.values()) <= MOST_POINTS,
            f"{name}: the values of {', '.join(sizes)} give over {MOST_POINTS:,} points; sweep fewer",
        )
        for key in given.keys() & claim.parameters.keys():
            parameter = claim.parameters[key]
            reasons[key].append(f"on {name} {parameter.why_idle}" if parameter.is_idle(arguments) else "")
    for key, why in reasons.items():
        if all(why):
            warnings.warn(f"{key} has no effect {', or '.join(why) or 'on these claims'}", stacklevel=3)


def verify(*claims: str, progress: Progress | None = None, **parameters: Any) -> Report:
    """Check statements of the paper, each as printed and, where that differs, as corrected.

    ``claims`` are names such as "lemma14"; with none, every claim that takes the given parameters is run.
    A parameter is a number or a list to sweep, and replaces the default of each claim that takes it.
    ``concept`` and ``marginal`` take your own objects. ``smoothjax verify --list`` shows the names.
    ``progress(done, total, label)`` is called before each claim and at the end.

    >>> report = sj.verify("lemma12", rho=0.01, offset=0)
    >>> [(check.form, check.verdict, round(check.bound, 5)) for check in report.checks]
    [('printed', 'holds', 0.14142), ('corrected', 'holds', 0.00637)]
    """
    given = {key: value for key, value in parameters.items() if value is not None}
    chosen, progress = _select(claims, parameters, given), check_progress(progress)
    _check_arguments(chosen, given)
    checks, skipped = [], {}
    for done, (name, claim) in enumerate(chosen.items()):
        progress(done, len(chosen), name)
        try:
            checks += [judge(name, finding) for finding in measure(name, claim, given)]
        except NotApplicable as error:
            if claims:
                raise ValueError(f"{name}: {error}") from None
            skipped[name] = str(error)
    progress(len(chosen), len(chosen), "done")
    if not checks:
        raise ValueError("no claim applies; " + "; ".join(f"{name}: {why}" for name, why in skipped.items()))
    return Report(checks, {name: claim.title for name, claim in chosen.items()}, skipped)
