"""A statement of a paper, and what its checks allow a report to say of it."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from ..core import require
from ..proofs.reading.domain import Integers
from .check import Check

Standing = Literal[
    "holds", "holds in its intended range", "up to a constant", "misprint", "needs a correction"
]
StatementBasis = Literal[
    "proved for all values",
    "proved on a range",
    "by argument",
    "tried at points",
    "demonstrated",
    "counterexample",
]
NEEDS_ATTENTION = "needs attention"  # in place of a standing that the checks do not bear out
STANDINGS: tuple[str, ...] = (*get_args(Standing), NEEDS_ATTENTION)
_FALSE_IN_PRINT = ("up to a constant", "misprint", "needs a correction")
BASES: tuple[StatementBasis, ...] = get_args(StatementBasis)


@dataclass(frozen=True)
class Statement:
    """A statement of a paper, as a report presents it. Its texts may use LaTeX.

    A report shows `standing` and `basis` only as far as the checks bear them out: see `Report.standings`.

    Args:
        label: Its name in print, such as "Lemma 14".
        page: The page that it is on, or None.
        title: What it is about, in a few words.
        printed: What it says.
        restated: Where else the paper has it.
        fault: What is amiss in print. Statements with the same fault are counted as one cause.
        corrected: A form that holds, or a sharper one.
        standing: "holds", "holds in its intended range", "up to a constant", "misprint" or "needs a
            correction".
        intended_range: The range of its parameters in which it holds, if the paper leaves that unstated.
        basis: What its weakest part rests on: "proved for all values", "proved on a range", "by argument",
            "tried at points", "demonstrated" or "counterexample". By default this is read off the checks.
        argument: The step by hand, which leaves only the inequalities that the machine proves.
        cited: Any theorem that the argument takes on trust.
        remark: What else a reader should know.

    Examples:
        >>> statement = sj.verify("lemma40").statements["lemma40"]
        >>> statement.label, statement.page, statement.standing
        ('Lemma 40', 28, 'holds')
    """

    label: str
    page: int | None
    title: str
    printed: str
    restated: str = ""
    fault: str = ""
    corrected: str = ""
    standing: Standing = "holds"
    intended_range: str = ""
    basis: StatementBasis | None = None
    argument: str = ""
    cited: str = ""
    remark: str = ""

    def __post_init__(self) -> None:
        standings = get_args(Standing)
        require(self.standing in standings, f"standing must be one of {standings}, not {self.standing!r}")
        require(self.basis in (*BASES, None), f"basis must be one of {BASES}, not {self.basis!r}")

    @property
    def place(self) -> str:
        """The label and page, with any restatement."""
        page, also = f", p. {self.page}" * bool(self.page), f" (also {self.restated})" * bool(self.restated)
        return self.label + page + also


class Section(NamedTuple):
    """A statement with its checks."""

    name: str
    statement: Statement
    checks: list[Check]

    def form_of(self, check: Check) -> str:
        """As a report names it: a statement without a fault has nothing to correct."""
        is_faultless = self.statement.printed and not self.statement.fault
        return "addition" if check.form == "corrected" and is_faultless else check.form

    @property
    def surprises(self) -> list[Check]:
        """The checks that are not ok. Nothing rests on an addition, so that may stay undecided."""
        harmless = "addition", "inconclusive"
        return [c for c in self.checks if not c.ok and (self.form_of(c), c.verdict) != harmless]

    @property
    def standing(self) -> str:
        if any(check.verdict == "inconclusive" or check.form != "user" for check in self.surprises):
            return NEEDS_ATTENTION
        is_refuted = self.surprises and self.statement.standing == "holds"
        return "needs a correction" if is_refuted else self.statement.standing

    @property
    def basis(self) -> StatementBasis:
        """The declared one, if any proof that it calls for has run; else that of the weakest check."""
        holding = [check for check in self.checks if check.verdict == "holds"]
        boxes = [check.proof.box for check in holding if check.proof]
        declared = self.statement.basis
        if self.standing != self.statement.standing:
            return "tried at points" if self.standing == NEEDS_ATTENTION else "counterexample"
        if self.standing in _FALSE_IN_PRINT and not holding and declared != "by argument":
            return "counterexample"
        if declared and declared != "counterexample":
            return declared if boxes or not declared.startswith("proved") else "tried at points"
        if not boxes or len(boxes) < len(holding):
            return "tried at points"
        is_whole = all(_is_unbounded(extent) for box in boxes for extent in box.values())
        return "proved for all values" if is_whole else "proved on a range"

    @property
    def basis_text(self) -> str:
        """The basis, which for a faulty statement is that of its correction, if one was checked."""
        is_mended = self.standing in _FALSE_IN_PRINT and self.basis != "counterexample"
        return self.basis + ", once corrected" * is_mended


def _is_unbounded(extent: object) -> bool:
    ends = (extent.low, extent.high) if isinstance(extent, Integers) else extent
    return isinstance(ends, tuple) and any(map(math.isinf, ends))
