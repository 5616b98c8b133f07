"""What Lemmas 25 to 27 share: the chance that noise flips a point beyond the margin."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from flint import arb
from scipy.optimize import brentq

from ...concepts import Concept
from ...core import Estimate
from ...measures import Marginal
from ...smoothing import boundary_distance, gaussian_smooth
from ..engine.claim import Finding, Findings, Form, Point, Verdict, applies
from ..engine.parameters import CONCEPT, MARGINAL, WITHOUT_CONCEPT, random_seed, single
from .cases import LINES, Own

NEAREST = 16  # the points beyond the margin at which a user's concept is tried

EPSILONS = (0.03, 0.1, 0.3)
SMALL_EPSILONS = (1e-6, 1e-4, 0.01)  # too small for sampling to see
LOG_RATIOS = (-4, 7)  # gamma / sigma from 0.02 to 1,000: enough for 100,000 dimensions


def flips(concept: Concept, points: np.ndarray, sigma: float, seed: int) -> Estimate:
    """P_z[f(x + sigma z) != f(x)] at each row."""
    smooth = gaussian_smooth(concept, sigma, with_error=True, samples=LINES, seed=seed)(points)
    value = (1 - np.asarray(concept(points)) * np.asarray(smooth.value)) / 2
    error = np.asarray(smooth.error) / 2
    return smooth.replace(value=value, low=np.maximum(value - error, 0), high=value + error)


@dataclass(frozen=True)
class Choice:
    """A way to choose sigma: gamma / sigma = constant * ratio(k, eps), where k is a dimension or a count.

    ``constant`` is None if the choice has none to report. ``equal(k)`` says why the flip is exactly eps.
    """

    form: Form
    part: str
    formula: str
    ratio: Callable[[int, arb], arb | float]
    constant: float | None = None
    least_k: int = 1
    expected: Verdict = "holds"
    equal: Callable[[int], str] = lambda k: ""
    note: str = ""


@dataclass(frozen=True)
class WorstPoint:
    """The worst concept and point for each k, with its ``flip(k, gamma / sigma)`` beyond the margin."""

    name: str
    sizes: Sequence[int]
    flip: Callable[[int, arb], arb | Estimate]
    tested: str
    untested: str
    in_balls: bool = True


class MarginOwn(NamedTuple):
    """The parameters that matter only for a user's concept."""

    margin: float = single(0.1, within="(0, 1e6]", idle=WITHOUT_CONCEPT)
    concept: Concept | None = CONCEPT
    marginal: Marginal | None = MARGINAL
    seed: int = random_seed(WITHOUT_CONCEPT)

    def worst_point(self, default: WorstPoint, size: Callable[[Concept], int]) -> WorstPoint:
        """The default, or the same for the user's concept, whose k is ``size(concept)``."""
        if self.concept:
            return _own_worst(default.name, size(self.concept), self.margin, Own(*self[1:]))
        applies(not self.marginal, "a marginal needs a concept here; without one, the worst point is checked")
        return default


def _own_worst(name: str, size: int, margin: float, own: Own) -> WorstPoint:
    """A user's concept, at the sampled points that lie just beyond the margin."""
    ((_, reduced, points, _),) = own.cases()
    distance = boundary_distance(reduced, points, with_error=True)
    beyond = np.flatnonzero(distance.high > margin)
    applies(beyond.size, f"no sampled point lies farther than {margin:g} from the boundary")
    nearest = beyond[np.argsort(distance.high[beyond])[:NEAREST]]

    def largest_flip(_: int, ratio: arb) -> Estimate:
        flip = flips(reduced, points[nearest], margin / float(ratio), own.seed)
        # Where a search found the distance, a point may lie inside the margin, and cannot refute anything.
        low = np.max(flip.low, where=distance.low[nearest] > margin, initial=0)
        return flip.replace(value=flip.value.max(), low=low, high=flip.high.max())

    return WorstPoint(
        name,
        [size],
        largest_flip,
        tested=f"Your concept, at the {len(nearest)} sampled points that lie nearest beyond the margin.",
        untested="The other points, where the chance of a flip may be larger.",
        in_balls=False,
    )


def _point(choice: Choice, worst: WorstPoint, k: int, eps: float) -> Point:
    def sides() -> tuple[Any, arb]:
        return worst.flip(k, arb(choice.ratio(k, arb(eps))) * (choice.constant or 1)), arb(eps)

    parameters = {worst.name: k, "eps": eps}
    if not worst.in_balls:
        return Point(parameters, *sides())
    point = Point.certified(parameters, sides, choice.equal(k))
    if isinstance(choice.ratio(k, arb(eps)), arb):
        return point
    # The package's own sigma is a float, so the flip is eps only up to its rounding.
    return replace(point, measured=Estimate.around(float(point.measured), 1e-11 * eps))


def _least_ratio(worst: WorstPoint, k: int, eps: float) -> float:
    """The gamma / sigma at which the largest flip is eps; 0 if no sigma makes it that large."""

    def excess(log_ratio: float) -> float:
        return float(worst.flip(k, arb(log_ratio).exp())) - eps

    return math.exp(brentq(excess, *LOG_RATIOS, xtol=1e-5)) if excess(LOG_RATIOS[0]) > 0 else 0.0


def choice_findings(choices: Sequence[Choice], worst: WorstPoint, epsilons: Sequence[float]) -> Findings:
    epsilons = epsilons or (SMALL_EPSILONS + EPSILONS if worst.in_balls else EPSILONS)
    least_ratio = cache(partial(_least_ratio, worst))
    for choice in choices:
        grid = [(k, eps) for k, eps in product(worst.sizes, epsilons) if k >= choice.least_k]
        if not grid:
            continue
        points = [_point(choice, worst, k, eps) for k, eps in grid]
        needed = (least_ratio(k, eps) / float(choice.ratio(k, arb(eps))) for k, eps in grid)
        yield Finding(
            choice.form,
            choice.part,
            f"P_z[f(x + sigma z) != f(x)] <= eps for x beyond the margin gamma, if sigma = {choice.formula}"
            + (f"; checked at C = {choice.constant:g}" if choice.constant else ""),
            points,
            tested=worst.tested,
            untested=worst.untested,
            axis="eps",
            expected=choice.expected,
            constant=max(needed) if choice.constant else None,
            reconstructed=choice.form == "printed",
            note=choice.note,
        )
