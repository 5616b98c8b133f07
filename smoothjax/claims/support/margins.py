"""What Lemmas 25 to 27 share: the chance that noise flips a point beyond the margin."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from flint import arb
from scipy.optimize import brentq

from ...concepts import Concept
from ...core import Estimate
from ...measures import Marginal
from ...smoothing import boundary_distance, gaussian_smooth
from ..engine.claim import Finding, Form, NotApplicable, Point, Verdict
from .cases import LINES, cases

NEAREST = 16  # the points beyond the margin at which a user's concept is tried


def flips(concept: Concept, points: np.ndarray, sigma: float, seed: int) -> Estimate:
    """P_z[f(x + sigma z) != f(x)] at each row."""
    smooth = gaussian_smooth(concept, sigma, with_error=True, samples=LINES, seed=seed)(points)
    value = (1 - np.asarray(concept(points)) * np.asarray(smooth.value)) / 2
    error = np.asarray(smooth.error) / 2
    return smooth.replace(value=value, low=np.maximum(value - error, 0), high=value + error)


@dataclass(frozen=True)
class Rule:
    """A way to choose sigma: gamma / sigma = constant * reach(k, eps), where k is a dimension or a count.

    ``constant`` is None if the rule has none to report. ``equal(k)`` says why the flip is exactly eps.
    """

    form: Form
    part: str
    formula: str
    reach: Callable[[int, arb], arb | float]
    constant: float | None = None
    least_k: int = 1
    expected: Verdict = "holds"
    equal: Callable[[int], str] = lambda k: ""
    note: str = ""


@dataclass(frozen=True)
class Family:
    """Concepts indexed by k, with the largest ``flip(k, gamma / sigma)`` beyond the margin."""

    name: str
    sizes: Sequence[int]
    flip: Callable[[int, arb], arb | Estimate]
    tested: str
    untested: str
    in_balls: bool = True


def own_family(
    name: str, size: int, concept: Concept, marginal: Marginal | None, margin: float, seed: int
) -> Family:
    """A user's concept, at the sampled points that lie just beyond the margin."""
    ((_, reduced, points, _),) = cases(concept, marginal, seed)
    distance = boundary_distance(reduced, points, with_error=True)
    beyond = np.flatnonzero(distance.high > margin)
    if not beyond.size:
        raise NotApplicable(f"no sampled point lies farther than {margin:g} from the boundary")
    nearest = beyond[np.argsort(distance.high[beyond])[:NEAREST]]

    def largest_flip(_: int, reach: arb) -> Estimate:
        flip = flips(reduced, points[nearest], margin / float(reach), seed)
        # Where a search found the distance, a point may lie inside the margin, and cannot refute anything.
        low = np.max(flip.low, where=distance.low[nearest] > margin, initial=0)
        return flip.replace(value=flip.value.max(), low=low, high=flip.high.max())

    return Family(
        name,
        [size],
        largest_flip,
        tested=f"Your concept, at the {len(nearest)} sampled points that lie nearest beyond the margin.",
        untested="The other points, where the chance of a flip may be larger.",
        in_balls=False,
    )


def _point(rule: Rule, family: Family, k: int, eps: float) -> Point:
    def sides() -> tuple[Any, arb]:
        return family.flip(k, arb(rule.reach(k, arb(eps))) * (rule.constant or 1)), arb(eps)

    parameters = {family.name: k, "eps": eps}
    if not family.in_balls:
        return Point(parameters, *sides())
    point = Point.certified(parameters, sides, rule.equal(k))
    if isinstance(rule.reach(k, arb(eps)), arb):
        return point
    # The package's own sigma is a float, so the flip is eps only up to its rounding.
    return replace(point, measured=Estimate.around(float(point.measured), 1e-11 * eps))


def _least_reach(family: Family, k: int, eps: float) -> float:
    """The gamma / sigma at which the largest flip is eps; 0 if no sigma makes it that large."""

    def excess(log_reach: float) -> float:
        return float(family.flip(k, arb(log_reach).exp())) - eps

    return math.exp(brentq(excess, -4, 7, xtol=1e-5)) if excess(-4) > 0 else 0.0


def rule_findings(rules: Sequence[Rule], family: Family, epsilons: Sequence[float]) -> Iterator[Finding]:
    epsilons = epsilons or (1e-6, 1e-4, 0.01) * family.in_balls + (0.03, 0.1, 0.3)  # sampling cannot see 1e-4
    least_reach = cache(partial(_least_reach, family))
    for rule in rules:
        grid = [(k, eps) for k, eps in product(family.sizes, epsilons) if k >= rule.least_k]
        if not grid:
            continue
        points = [_point(rule, family, k, eps) for k, eps in grid]
        needed = (least_reach(k, eps) / float(rule.reach(k, arb(eps))) for k, eps in grid)
        yield Finding(
            rule.form,
            rule.part,
            f"P_z[f(x + sigma z) != f(x)] <= eps for x beyond the margin gamma, if sigma = {rule.formula}"
            + (f"; checked at C = {rule.constant:g}" if rule.constant else ""),
            points,
            tested=family.tested,
            untested=family.untested,
            axis="eps",
            expected=rule.expected,
            constant=max(needed) if rule.constant else None,
            reconstructed=rule.form == "printed",
            note=rule.note,
        )
