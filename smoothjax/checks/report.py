"""A list of checks, as a table, as JSON, as LaTeX and as a page."""

import json
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from ..core import require
from ..core.types import Progress
from ..plots.tables import as_html
from .check import Check
from .latex import as_plain_text, table_of
from .statement import BASES, STANDINGS, Section, Statement, StatementBasis

Job = TypeVar("Job")

WIDTH = 80
_CHECK_ROW = "{claim:<13} {form:<9} {verdict:<12} {measured:>10} {bound:>10} {ratio:>9} {evidence}"
_CHECK_HEADINGS = "claim         form      verdict        measured      bound     ratio evidence"
_STANDING_ROW = "{:<27}  {:<21}  {}"


@dataclass(frozen=True, repr=False)
class Report:
    """The ``checks`` of one run. Printing it gives a table, and reports add with ``+`` or ``sum``.

    Args:
        checks: One `Check` for each inequality. Iterating over the report gives them too.
        skipped: Why a claim did not apply to the given parameters, by its name.
        statements: The `Statement` of each claim, by its name, in the order in which they are shown.
        preface: The opening of the page, such as the paper's title. It may use LaTeX, and have paragraphs.

    Examples:
        >>> report = sj.verify("lemma12", rho=[0.1, 0.5], offset=0)
        >>> report.ok, [(check.form, round(check.ratio, 3)) for check in report.checks]
        (True, [('printed', 0.333), ('corrected', 1.0)])
        >>> (report + sj.verify("lemma40")).bases
        {'lemma12': 'tried at points', 'lemma40': 'proved for all values'}
    """

    checks: list[Check]
    skipped: Mapping[str, str] = field(default_factory=dict)
    statements: Mapping[str, Statement] = field(default_factory=dict)
    preface: str = ""

    @property
    def ok(self) -> bool:
        """Whether every verdict is as expected. A known misprint may fail, and our addition be undecided."""
        return not any(section.surprises for section in self._sections())

    @property
    def standings(self) -> dict[str, str]:
        """The standing of each statement, by its name.

        It is the declared one, unless a bound of your own fails that was said to hold ("needs a correction"),
        or a verdict is inconclusive or contradicts `verify` ("needs attention").
        """
        return {section.name: section.standing for section in self._sections()}

    @property
    def bases(self) -> dict[str, StatementBasis]:
        """What each standing rests on. Nothing counts as proved unless a proof in this report holds."""
        return {section.name: section.basis for section in self._sections()}

    def about(self, statement: Statement) -> "Report":
        """The same checks, as those of one statement, whose label becomes their name."""
        require(isinstance(statement, Statement), f"give a Statement, not {statement!r}")
        checks = [replace(check, claim=statement.label) for check in self.checks]
        return replace(self, checks=checks, statements={statement.label: statement})

    def summary(self) -> str:
        """The count of each verdict, and whether all were expected."""
        counts = Counter(check.verdict for check in self.checks)
        surprises = ", ".join(s.name for s in self._sections() if s.standing != s.statement.standing)
        text = f"Holds: {counts['holds']}. Fails: {counts['fails']}. Inconclusive: {counts['inconclusive']}."
        if surprises:
            return f"{text} Needs attention: {surprises}."
        of_paper = any(check.form != "user" for check in self.checks)
        return f"{text} No verdict is unexpected." if of_paper else text

    def overview(self) -> str:
        """The statements by standing and basis, and what is amiss in those that need a correction."""
        sections, groups = self._sections(), dict[tuple[str, str], list[str]]()
        for section in sorted(sections, key=lambda s: (STANDINGS.index(s.standing), BASES.index(s.basis))):
            groups.setdefault((section.standing, section.basis), []).append(section.name.replace(" ", "\xa0"))
        lines = [_STANDING_ROW.format("standing", "basis", "statements")]
        for group, names in groups.items():
            room = WIDTH - len(_STANDING_ROW.format(*group, ""))
            lines += [_STANDING_ROW.format(*group, row) for row in textwrap.wrap(", ".join(names), room)]
        lines.append("")
        for name, statement, _ in (s for s in sections if s.standing == "needs a correction"):
            lines += _wrap(f"{name}: {as_plain_text(statement.fault)}") if statement.fault else []
        proved = sum(section.basis == "proved for all values" for section in sections)
        total = f"Statements: {len(sections)}. Proved for all values, in the form that holds: {proved}."
        lines += [*self._skips(), total, *([] if self.ok else _wrap(self.summary()))]
        return "\n".join(lines).replace("\xa0", " ")

    def _sections(self) -> list[Section]:
        """A check without a statement is its own."""
        groups: dict[str, list[Check]] = {name: [] for name in self.statements}
        for check in self.checks:
            groups.setdefault(check.claim, []).append(check)
        return [
            Section(name, self.statements.get(name) or Statement(name, None, own[0].statement, ""), own)
            for name, own in groups.items()
            if own
        ]

    def _skips(self) -> list[str]:
        return [line for claim, why in self.skipped.items() for line in _wrap(f"Skipped {claim}: {why}")]

    def to_json(self) -> str:
        """A list of the checks, each with the `standing` and `basis` of its statement, in strict JSON."""
        standings, bases = self.standings, self.bases
        rows = [c.to_dict() | {"standing": standings[c.claim], "basis": bases[c.claim]} for c in self.checks]
        return json.dumps(rows, indent=1, allow_nan=False)

    def to_latex(self) -> str:
        """A `longtable` of the statements, with the standing and basis of each."""
        return table_of(self._sections())

    def to_html(self) -> str:
        """One page that needs no network: a summary, then each statement with its proofs and checks."""
        from .page import render_page  # loads matplotlib

        return render_page(self._sections(), self.preface, self.summary(), self.skipped)

    def __add__(self, other: "Report") -> "Report":
        if not isinstance(other, Report):
            return NotImplemented
        for name in self.statements.keys() & other.statements.keys():
            require(
                self.statements[name] == other.statements[name],
                f"two different statements are named {name!r}",
            )
        paragraphs = dict.fromkeys(f"{self.preface}\n\n{other.preface}".split("\n\n"))
        return Report(
            [*self.checks, *other.checks],
            {**self.skipped, **other.skipped},
            {**self.statements, **other.statements},
            "\n\n".join(filter(None, paragraphs)),
        )

    def __radd__(self, start: Literal[0]) -> "Report":
        return self if start == 0 else NotImplemented  # where ``sum`` starts

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def __repr__(self) -> str:
        lines = [_CHECK_HEADINGS]
        for section in self._sections():
            for row in _rows(section):
                lines += [_CHECK_ROW.format(claim=section.name, **row), *_wrap(str(row["details"]), "    ")]
            if section.name in self.statements:
                lines += [*_wrap(_conclusion(section)), ""]
        return "\n".join([*lines, *self._skips()]).rstrip() + "\n\n" + "\n".join(_wrap(self.summary()))

    def _repr_html_(self) -> str:
        def caption(s: Section) -> str:
            return _conclusion(s) if s.name in self.statements else f"{s.name}: {s.statement.title}"

        rows = [{"about": caption(s), **row} for s in self._sections() for row in _rows(s)]
        skipped = {f"Skipped {claim}": why for claim, why in self.skipped.items()}
        return as_html(self.summary(), skipped, rows, by=["about"])


def _rows(section: Section) -> list[dict[str, object]]:
    return [check._row() | {"form": section.form_of(check)} for check in section.checks]


def _conclusion(section: Section) -> str:
    about = section.statement
    within = f" ({about.intended_range})" if about.intended_range else ""
    text = f"{about.place}. {about.title}: {section.standing}{within}."
    basis = f"Basis: {section.basis_text}."
    return as_plain_text(" ".join(filter(None, [text, about.fault, about.corrected, basis])))


def with_progress(
    jobs: Sequence[Job], progress: Progress | None, label: Callable[[Job], str]
) -> Iterator[Job]:
    """The jobs behind a report. ``progress(done, total, label)`` is called before each and at the end."""
    progress = (lambda *_: None) if progress is None else progress
    require(callable(progress), f"progress must be a function (done, total, label), not {progress!r}")
    for done, job in enumerate(jobs):
        progress(done, len(jobs), label(job))
        yield job
    progress(len(jobs), len(jobs), "done")


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=indent, subsequent_indent=indent)
