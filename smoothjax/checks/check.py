"""The record of one verdict."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from ..core import Evidence
from ..plots.tables import as_html
from ..proofs.inequality import Proof
from .claim import Form, Settings, Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One point of a check's `sweep`. `Check` explains the fields.

    Examples:
        >>> (sample,) = sj.verify("lemma12", rho=0.5, offset=0).checks[0].sweep
        >>> sample.parameters, sample.verdict, round(sample.measured, 4)
        ({'offset': 0.0, 'rho': 0.5}, 'holds', 0.3333)
    """

    parameters: Settings
    verdict: Verdict
    measured: float
    bound: float
    ratio: float
    interval: tuple[float, float]
    bound_interval: tuple[float, float]
    log10_ratio: float
    text: tuple[str, str, str]
    tie: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Check(Sample):
    """The verdict on one inequality ``measured <= bound``, with the numbers of its worst point.

    It "holds" if at every point the `interval` of the measured value lies below `bound_interval`, "fails" if
    at some point it lies above, and is otherwise "inconclusive".

    Args:
        parameters: The worst point: of those with the gravest verdict, the one with the largest ratio.
        verdict: "holds", "fails" or "inconclusive".
        measured: The left side there. Past the range of a float it is 0 or inf, as are the next two.
        bound: The right side there.
        ratio: measured / bound; NaN if the bound is negative.
        interval: Two floats that enclose the measured side.
        bound_interval: Two floats that enclose the bound.
        log10_ratio: The logarithm of the ratio, which does not overflow.
        text: measured, bound and ratio to four digits, also past the range of a float.
        tie: The identity that makes the two sides equal at the worst point, or "".
        claim: The claim's name, such as "lemma14".
        form: "printed"; "corrected", for a mended form or for our addition to a statement that has no
            fault; "reduced", for what a step by hand leaves to prove; or, for a bound of your own, "user".
        part: Which part of the claim this is.
        statement: The inequality in words.
        evidence: "certified", "numerical" or "statistical": the weakest behind any point.
        confidence: The level of each statistical interval, or None.
        expected: The verdict that the mathematics predicts, or None if either is possible.
        constant: The least value that the sweep needs for a constant that the paper leaves open, or None.
        tested: What the check covers.
        untested: What it leaves out.
        note: What else a reader should know.
        axis: The parameter that `plot` puts on the horizontal axis.
        sweep: Every point, each with the fields from `parameters` to `tie`.
        proof: The `Proof`, if the check was decided over a whole range; None if it was tried at points.
        factors: For each factor of a bound that holds, whether the sweep has a counterexample without it.
        concepts: The parameters of each concept that the sweep names, and of a marginal of your own.
        call: The call of `verify` that repeats the check, if you gave it parameters; otherwise "".

    Examples:
        >>> check = sj.verify("lemma12", rho=0.5, offset=1).checks[0]
        >>> check.form, check.verdict, check.evidence, round(check.measured, 6)
        ('printed', 'holds', 'certified', 0.199827)
    """

    claim: str
    form: Form
    part: str
    statement: str
    evidence: Evidence
    confidence: float | None
    expected: Verdict | None
    constant: float | None
    tested: str
    untested: str
    note: str
    axis: str | None
    sweep: tuple[Sample, ...]
    proof: Proof | None
    factors: Mapping[str, bool]
    concepts: Settings
    call: str = ""

    @property
    def source(self) -> str:
        """The statement checked, as a key of `Report.statements`."""
        return self.claim

    @property
    def ok(self) -> bool:
        """Whether the verdict is decided, and is the expected one."""
        return self.verdict != "inconclusive" and self.expected in (None, self.verdict)

    @property
    def remarks(self) -> list[str]:
        """What a reader must know beside the verdict, in a few words each."""
        is_decided = self.verdict != "inconclusive"
        remarks = {
            "UNEXPECTED": self.form != "user" and is_decided and not self.ok,
            "more samples may decide it": not is_decided and self.evidence == "statistical",
            "as expected": self.expected == self.verdict == "fails",
            f"needs C >= {self.constant or 0:.4g}": self.constant is not None,
            "equality": self.tie,
            self.proof.summary if self.proof else "": self.proof,
        }
        return [remark for remark, applies in remarks.items() if applies]

    def to_dict(self) -> dict[str, object]:
        """The fields, with `ok` and `remarks`, as strict JSON values: a number that is not finite is None."""
        leading = dict.fromkeys(("claim", "form", "part", "verdict", "measured", "bound", "ratio"))
        derived = {"ok": self.ok, "remarks": self.remarks, "source": self.source}
        text = json.dumps(leading | derived | asdict(self), default=repr)
        return json.loads(text, parse_constant=lambda _: None)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw measured / bound over the sweep (their difference, if one of them is negative).

        Args:
            ax: The matplotlib axes to draw on; by default those of a new figure.

        Returns:
            The axes.
        """
        from ..plots.tightness import plot_tightness

        return plot_tightness(self.sweep, self.axis, ax)

    def _row(self) -> dict[str, object]:
        """What a report shows of this check."""
        subject = self.statement if self.form == "reduced" else self.part
        details = "; ".join([subject, *self.remarks, f"at {settings(self.parameters)}"])
        details += f". {self.note}" if self.note and self.verdict == "inconclusive" else ""
        (measured, bound, ratio), (low, high) = self.text, self.interval
        numbers = {"measured": measured, "low": low, "high": high, "bound": bound, "ratio": ratio}
        evidence = {"evidence": self.evidence, "confidence": self.confidence}
        return {"form": self.form, "verdict": self.verdict, **numbers, **evidence, "details": details}

    def _repr_html_(self) -> str:
        facts = {"statement": self.statement, "as read": self.proof.formula if self.proof else None}
        return as_html(f"Check of {self.claim}", facts, [self._row()])

    def __repr__(self) -> str:
        outcome = f"{self.verdict}, {self.text[0]} against {self.text[1]}, {self.evidence}"
        return f"Check({self.claim}, {self.form}, {self.part}: {outcome})"


Checks = Iterator[Check]


def settings(parameters: Settings) -> str:
    """Parameters in one short line."""
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in parameters.items()
    )
