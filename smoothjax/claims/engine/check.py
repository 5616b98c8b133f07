"""The record of one verdict."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from ...core import Evidence
from .claim import Form, Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One point of a sweep. ``Check`` explains the fields."""

    parameters: dict[str, Any]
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

    It "holds" if at every point the ``interval`` of the measured value lies below ``bound_interval``,
    "fails" if at some point it lies above, and is otherwise "inconclusive".

    - ``claim``, ``part``, ``form`` and ``statement`` say what was checked. The form is "printed",
      "corrected" or, for a bound of your own, "user". ``reconstructed`` marks a statement that the paper's
      text only paraphrases.
    - ``parameters``, ``measured``, ``bound`` and ``ratio`` describe the worst point. Past the range of a
      float they are 0 or inf; ``text`` (all three, to four digits) and ``log10_ratio`` are not.
      ``tie`` is the identity that makes the two sides equal there, if they are.
    - ``evidence`` is "certified", "numerical" or "statistical" (each interval at the level ``confidence``).
    - ``expected`` is the verdict that the mathematics predicts, or None if either is possible.
    - ``constant`` is the least value that the sweep needs for a constant that the paper leaves open.
    - ``tested``, ``untested`` and ``note`` give the scope. ``sweep`` has every point, and ``axis`` names
      the parameter that ``plot`` puts on the horizontal axis.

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
    reconstructed: bool
    tested: str
    untested: str
    note: str
    axis: str | None
    sweep: tuple[Sample, ...]

    @property
    def ok(self) -> bool:
        """Whether the verdict is decided, and is the expected one."""
        return self.verdict != "inconclusive" and self.expected in (None, self.verdict)

    @property
    def remarks(self) -> list[str]:
        """What a reader must know beside the verdict, in a few words each."""
        remarks = []
        if self.form != "user" and self.expected not in (None, self.verdict):
            remarks.append("UNEXPECTED")
        elif self.expected == "fails":
            remarks.append("as expected")
        if self.constant is not None:
            remarks.append(f"needs C >= {self.constant:.4g}")
        if self.tie:
            remarks.append("equality")
        if self.reconstructed:
            remarks.append("reconstructed")
        return remarks

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON values: a number that is not finite becomes None."""
        leading = dict.fromkeys(("claim", "form", "part", "verdict", "measured", "bound", "ratio"))
        return _finite({**leading, "ok": self.ok, "remarks": self.remarks, **asdict(self)})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw measured / bound over the sweep (their difference, if one of them is negative)."""
        from ...plots.tightness import plot_tightness

        relative = not any(sample.bound < 0 or sample.measured < 0 for sample in self.sweep)
        return plot_tightness(
            [sample.parameters for sample in self.sweep],
            [sample.log10_ratio if relative else sample.measured - sample.bound for sample in self.sweep],
            [sample.verdict for sample in self.sweep],
            axis=self.axis,
            relative=relative,
            ax=ax,
        )

    def __repr__(self) -> str:
        measured, bound, _ = self.text
        return (
            f"Check({self.claim}, {self.form}, {self.part}: {self.verdict}, {measured} against {bound}, "
            f"{self.evidence})"
        )


def settings(parameters: Mapping[str, Any]) -> str:
    """Parameters in one short line."""
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in parameters.items()
    )


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
