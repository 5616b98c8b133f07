"""From intervals to verdicts: the only place where "holds" and "fails" are decided."""

import math
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from ...core import Estimate, Evidence
from ...core.balls import float_bounds, working_precision
from .check import Check, Sample
from .claim import Finding, Point, Quantity, Verdict

BITS = 128  # for the ball arithmetic that does not choose its own precision
ROUNDING = 1e-13  # the relative error allowed to a plain float
TIE_WIDTH = 1e-7  # the relative width up to which overlapping intervals confirm a stated identity
_STRENGTH: tuple[Evidence, ...] = ("statistical", "numerical", "certified")
_GRAVITY: tuple[Verdict, ...] = ("holds", "inconclusive", "fails")


class _Side(NamedTuple):
    """A quantity as three balls, which unlike floats cannot overflow."""

    value: arb
    low: arb
    high: arb
    evidence: Evidence
    confidence: float | None = None

    def times(self, factor: float) -> "_Side":
        return self._replace(value=self.value * factor, low=self.low * factor, high=self.high * factor)


def _side(quantity: Quantity) -> _Side:
    if isinstance(quantity, arb):
        return _Side(quantity, quantity, quantity, "certified")
    if isinstance(quantity, Estimate):
        value, low, high = (arb(float(end)) for end in (quantity.value, quantity.low, quantity.high))
        return _Side(value, low, high, quantity.evidence, quantity.confidence)
    if isinstance(quantity, numbers.Integral):
        return _side(arb(int(quantity)))._replace(evidence="numerical")
    number = float(quantity)
    return _side(Estimate.around(number, ROUNDING * abs(number) if math.isfinite(number) else 0.0))


def _float(ball: arb) -> float:
    return float(ball.mid())


def _text(ball: arb) -> str:
    """Four digits, also beyond the range of a float."""
    middle, number = ball.mid(), _float(ball)
    if middle.is_finite() and not middle.is_zero() and not 1e-300 < abs(number) < math.inf:
        return middle.str(4, radius=False)
    return f"{number:.4g}"


def _ratio_text(ratio: arb) -> str:
    """A ratio that only rounds to 1 shows on which side of it it lies."""
    text, excess = _text(ratio), _float(ratio - 1)
    return f"1{excess:+.0e}" if text == "1" and excess else text


def _interval(side: _Side) -> tuple[float, float]:
    """Floats that enclose the side."""
    return float_bounds(side.low)[0], float_bounds(side.high)[1]


def _ratio(measured: arb, bound: arb) -> arb:
    """measured / bound, with 0/0 = 0; NaN for a negative bound, against which a ratio means nothing."""
    top, bottom = measured.mid(), bound.mid()
    if bottom.is_zero():
        return arb.pos_inf() if top > 0 else arb(0)
    return (top / bottom).mid() if bottom > 0 else arb.nan()


def _log10(ratio: arb) -> float:
    if ratio <= 0:
        return -math.inf
    return _float(ratio.log_base(10) if ratio.is_finite() else ratio)


def _is_tie(point: Point, measured: _Side, bound: _Side) -> bool:
    hull = measured.low.union(measured.high).union(bound.low).union(bound.high)
    apart = measured.high < bound.low or measured.low > bound.high
    return bool(point.equal) and not apart and hull.rad() <= TIE_WIDTH * abs(hull.mid())


def _plain(value: Any) -> Any:
    """A parameter as something that JSON can hold."""
    if hasattr(value, "tolist"):
        value = np.asarray(value).tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, int | float | str) else repr(value)


def _sample(point: Point, tighten: float) -> Sample:
    measured, bound = _side(point.measured), _side(point.bound)
    if tighten != 1:
        bound = bound.times(tighten)
    tie = _is_tie(point, measured, bound)
    verdict: Verdict = "inconclusive"
    if measured.low > bound.high:
        verdict = "fails"
    elif tie or (measured.high <= bound.low and measured.high.is_finite()):
        verdict = "holds"
    value = bound.value if tie else measured.value
    ratio = _ratio(value, bound.value)
    return Sample(
        parameters={name: _plain(setting) for name, setting in point.parameters.items()},
        verdict=verdict,
        measured=_float(value),
        bound=_float(bound.value),
        ratio=_float(ratio),
        interval=_interval(measured),
        bound_interval=_interval(bound),
        log10_ratio=_log10(ratio),
        text=(_text(value), _text(bound.value), _ratio_text(ratio)),
        tie=point.equal if tie else "",
    )


def _gravity(sample: Sample, signed: bool) -> tuple[int, float]:
    """The worst point has the gravest verdict, and among those the largest ratio (if signed, excess)."""
    excess = sample.measured - sample.bound if signed else sample.log10_ratio
    return _GRAVITY.index(sample.verdict), -math.inf if math.isnan(excess) else excess


@working_precision(BITS)
def judge(claim: str, finding: Finding, *, tighten: float = 1.0) -> Check:
    """The verdict on a finding, with every bound multiplied by ``tighten``."""
    if not finding.points:
        raise ValueError(f"{claim} ({finding.part}) has no point to check with these parameters")
    sweep = tuple(_sample(point, tighten) for point in finding.points)
    signed = any(sample.bound < 0 for sample in sweep) or all(sample.measured < 0 for sample in sweep)
    worst = max(sweep, key=lambda sample: _gravity(sample, signed))
    sides = [_side(quantity) for point in finding.points for quantity in (point.measured, point.bound)]
    ties = [
        f"At {sum(sample.tie == identity for sample in sweep)} of {len(sweep)} points the sides are taken to "
        f"be equal, which intervals cannot prove. The reason: {identity}."
        for identity in dict.fromkeys(sample.tie for sample in sweep if sample.tie)
    ]
    shared = {
        name: value for name, value in vars(finding).items() if name not in ("points", "note", "strongest")
    }
    return Check(
        **shared,
        **vars(worst),
        claim=claim,
        evidence=min([finding.strongest, *(side.evidence for side in sides)], key=_STRENGTH.index),
        confidence=min((side.confidence for side in sides if side.confidence is not None), default=None),
        note=" ".join([finding.note, *ties]).strip(),
        sweep=sweep,
    )


def needed_constant(points: Iterable[Point], constant: float = 1.0) -> float:
    """The least C that the sweep needs, where each bound is proportional to C and used ``constant``."""
    ratios = (_ratio(_side(point.measured).value, _side(point.bound).value) for point in points)
    return constant * max(_float(ratio) for ratio in ratios)
