"""A list of checks, as a table, as JSON and as a page."""

import json
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ...core import require
from ...core.types import Progress
from .check import Check, settings

Job = TypeVar("Job")

WIDTH = 80
_ROW = "{:<13} {:<9} {:<12} {:>10} {:>10} {:>9} {}"


@dataclass(frozen=True, repr=False)
class Report:
    """The ``checks`` of one run. Printing it gives a table.

    Args:
        checks: One `Check` for each inequality. Iterating over the report gives them too.
        titles: A line about each claim of the paper that was run, by its name.
        skipped: Why a claim did not apply to the given parameters, by its name.

    Examples:
        >>> report = sj.verify("lemma12", rho=[0.1, 0.5], offset=0)
        >>> report.ok, [(check.form, round(check.ratio, 3)) for check in report.checks]
        (True, [('printed', 0.333), ('corrected', 1.0)])
    """

    checks: list[Check]
    titles: Mapping[str, str] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether every verdict is decided and expected. A printed form that is known to fail may fail."""
        return all(check.ok for check in self.checks)

    def summary(self) -> str:
        """The count of each verdict, and whether all were expected."""
        counts = Counter(check.verdict for check in self.checks)
        surprises = ", ".join(dict.fromkeys(check.claim for check in self.checks if not check.ok))
        text = f"Holds: {counts['holds']}. Fails: {counts['fails']}. Inconclusive: {counts['inconclusive']}."
        if surprises:
            return f"{text} Needs attention: {surprises}."
        of_paper = any(check.form != "user" for check in self.checks)
        return f"{text} No verdict is unexpected." if of_paper else text

    def to_json(self) -> str:
        """A list of the checks, in strict JSON."""
        return json.dumps([check.to_dict() for check in self.checks], indent=1, allow_nan=False)

    def to_html(self) -> str:
        """One self-contained page with each statement, its verdict and its tightness plot."""
        from .page import render_page  # loads matplotlib

        return render_page(self.checks, summary=self.summary(), titles=self.titles, skipped=self.skipped)

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def __repr__(self) -> str:
        lines = [_ROW.format("claim", "form", "verdict", "measured", "bound", "ratio", "evidence")]
        for check in self.checks:
            lines.append(_ROW.format(check.claim, check.form, check.verdict, *check.text, check.evidence))
            details = [check.part, *check.remarks, f"at {settings(check.parameters)}"]
            lines += _wrap("; ".join(details), "    ")
        for claim, reason in self.skipped.items():
            lines += _wrap(f"Skipped {claim}: {reason}")
        return "\n".join([*lines, "", *_wrap(self.summary())])


def with_progress(
    jobs: Sequence[Job], progress: Progress | None, label: Callable[[Job], str]
) -> Iterator[Job]:
    """The jobs behind a report. ``progress(done, total, label)`` is called before each and at the end."""
    progress = progress or (lambda *_: None)
    require(callable(progress), f"progress must be a function (done, total, label), not {progress!r}")
    for done, job in enumerate(jobs):
        progress(done, len(jobs), label(job))
        yield job
    progress(len(jobs), len(jobs), "done")


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=indent, subsequent_indent=indent)
