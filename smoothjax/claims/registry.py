"""The list of claims, and the function that runs them."""

import dataclasses
import importlib
import math
import tomllib
import warnings
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any

from ..core import in_float64, require, spelling_hint
from ..core.arb_numbers import working_precision
from ..core.types import Progress
from .engine.claim import Finding, Findings, NotApplicable, Settings
from .engine.parameters import MOST_POINTS, Parameter, call_with, parameters_of
from .engine.report import Report, with_progress
from .engine.verdicts import BITS, judge

PAPER = "smoothjax.claims.paper"
STATEMENTS = tomllib.loads((files(PAPER) / "statements.toml").read_text("utf-8"))
CLAIMS = tuple(STATEMENTS)


def _findings(name: str) -> Callable[..., Findings]:
    hint = spelling_hint(name, CLAIMS)
    require(name in CLAIMS, f"unknown claim {name!r}{hint}; choose from {', '.join(CLAIMS)}")
    return importlib.import_module(f"{PAPER}.{name}").findings


def claim_parameters(name: str) -> dict[str, Parameter]:
    """The parameters that a claim takes."""
    return parameters_of(_findings(name))


def _arguments(name: str, given: Settings) -> Settings:
    try:
        return {
            key: parameter.read(given[key], key) if key in given else parameter.default
            for key, parameter in claim_parameters(name).items()
        }
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


@in_float64
@working_precision(BITS)
def measure(name: str, given: Settings) -> list[Finding]:
    """The findings of a claim, with the defaults for the parameters that are not given."""
    arguments = _arguments(name, given)
    findings = list(call_with(_findings(name), arguments))
    if given.keys() & arguments.keys() <= {"seed"}:
        return findings
    # Only the default sweep is sure to contain a counterexample to a false statement.
    return [dataclasses.replace(f, expected=None) if f.expected == "fails" else f for f in findings]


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
            warnings.warn(f"{key} has no effect {', or '.join(why) or 'on these claims'}", stacklevel=3)


def verify(*claims: str, progress: Progress | None = None, **parameters: Any) -> Report:
    """Check statements of the paper, each as printed and, where that differs, as corrected.

    Args:
        *claims: Names such as "lemma14". With none, every claim that takes the given parameters is run.
        progress: Called as `progress(done, total, label)` before each claim and at the end.
        **parameters: Each is a number or a list to sweep, and replaces the default of each claim that takes
            it. `concept` and `marginal` take your own objects. `smoothjax verify --list` shows the names.

    Returns:
        A `Report` with one `Check` for each form of each part of the claims.

    Raises:
        ValueError: For an unknown name, a value outside a claim's range, over 100,000 points in one claim,
            or a named claim that does not apply to your concept or marginal. An unnamed one is skipped.

    Examples:
        >>> report = sj.verify("lemma12", rho=0.01, offset=0)
        >>> [(check.form, check.verdict, round(check.bound, 5)) for check in report.checks]
        [('printed', 'holds', 0.14142), ('corrected', 'holds', 0.00637)]
    """
    given = {key: value for key, value in parameters.items() if value is not None}
    _require_known(given, claims)
    if len(given) < len(parameters):  # None asks for the default, so it may name a parameter of any claim
        _require_known(parameters, ())
    needed = given.keys() - {"seed"}  # a claim that draws nothing still runs
    names = list(dict.fromkeys(claims)) or [
        name for name in CLAIMS if needed <= claim_parameters(name).keys()
    ]
    require(len(names), f"no claim takes all of {', '.join(given)}; name the claims to run")
    _check_arguments(names, given)
    checks, skipped = [], {}
    for name in with_progress(names, progress, str):
        try:
            checks += [judge(name, finding) for finding in measure(name, given)]
        except NotApplicable as error:
            require(not claims, f"{name}: {error}")
            skipped[name] = str(error)
    require(len(checks), "no claim applies; " + "; ".join(f"{name}: {why}" for name, why in skipped.items()))
    return Report(checks, {name: STATEMENTS[name]["title"] for name in names}, skipped)
