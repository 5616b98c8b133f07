"""The range of a function on a box, with proof."""

import collections
import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from jax.typing import ArrayLike

from ..core import require, warn_caller
from ..core.arb_numbers import working_precision
from ..core.dispatch import adaptive
from .arithmetic.intervals import float_above, float_below, up
from .arithmetic.patch import Patch
from .deadline import at_most
from .hypotheses import UNSATISFIABLE, Hypotheses, why_vacuous
from .reading.comparison import Reading
from .reading.domain import Case, Domain, Extent, Given, read_domain
from .search.bounds import PRECISIONS
from .search.branch_and_bound import OUT_OF_TIME, Search


@dataclass(frozen=True)
class Enclosure:
    """Floats that certainly bound a function on a box: ``low <= fn <= high`` at every real point.

    Attributes:
        low: The lower bound.
        high: The upper bound.
        low_at: A point at which the function is within ``slack`` of ``low``.
        high_at: A point at which it is within ``slack`` of ``high``.
        slack: Neither bound can be improved by more than this.

    Examples:
        >>> bounds = sj.enclose(lambda x: x * (1 - x), {"x": (0, 1)})
        >>> isinstance(bounds, sj.Enclosure), round(bounds.high, 9), bounds.high_at
        (True, 0.25, {'x': 0.5})
    """

    low: float
    high: float
    low_at: dict[str, float]
    high_at: dict[str, float]
    slack: float


class _Extreme(NamedTuple):
    """The search for the least or the greatest value in one case."""

    search: Search
    case: Case
    reading: Reading


@adaptive
def enclose(
    fn: Callable[..., ArrayLike],
    box: Mapping[str, Extent],
    *,
    given: Given | None = None,
    tolerance: float = 1e-9,
    time_limit: float | None = 60.0,
) -> Enclosure:
    """Bound a JAX function from both sides on a box, with proof.

    The function is read as a formula over the real numbers, in which a float stands for its exact value.

    Args:
        fn: A JAX function from scalar keyword arguments to one real number.
        box: For each name an interval ``(low, high)`` whose ends may be infinite, `Integers`, a fixed number,
            or a ``range``. The last two arrive as Python numbers.
        given: Hypotheses, as in `prove`. Only the points of the box at which they are true count.
        tolerance: How close the bounds are to come to the least and the greatest value, in absolute terms.
            The spacing of floats is the limit.
        time_limit: In seconds, or None for no limit.

    Returns:
        An ``Enclosure``. If the tolerance is not met, there is a warning, and the bounds are wider but still
        hold. They are infinite where nothing is proved.

    Raises:
        ValueError: If the function is undefined at a point of the box, uses an operation without a rule,
            or has other values in JAX than the formula that was read from it; or if no point satisfies
            ``given``.

    Examples:
        >>> from jax.scipy.special import expit, ndtr
        >>> gap = sj.enclose(lambda x: abs(ndtr(x) - expit(1.702 * x)), {"x": (-10, 10)})
        >>> round(gap.high, 8), round(abs(gap.high_at["x"]), 2)
        (0.00948632, 0.57)
    """
    valid = isinstance(tolerance, numbers.Real) and 0 <= tolerance < math.inf
    require(valid, f"tolerance must be a finite number of at least 0, not {tolerance!r}")
    domain = read_domain(box, given)
    below: list[_Extreme] = []
    above: list[_Extreme] = []
    hypotheses: list[Hypotheses] = []
    with at_most(time_limit):
        for case in domain.cases:
            reading = domain.read(fn, case, "fn")
            value, conditions, *_ = reading.meaning
            region, truth = domain.region(case)
            hypotheses.append(Hypotheses(region, truth))
            while hypotheses[-1].step():
                pass
            for _, reason in hypotheses[-1].unsettled():
                raise ValueError(reason)
            searches = [Search(node, conditions, region, float(tolerance)) for node in (value, -value)]
            below.append(_Extreme(searches[0], case, reading))
            above.append(_Extreme(searches[1], case, reading))
        require(why_vacuous(hypotheses) != UNSATISFIABLE, UNSATISFIABLE)
        turns = collections.deque(turn for turn in below + above if turn.search.waiting)
        while turns:
            search, case, _ = turn = turns.popleft()
            search.step()
            if search.undefined:
                point, condition = search.undefined
                raise ValueError(
                    f"fn is undefined at {domain.named(point, case)}, because of {condition.cause}"
                )
            if search.waiting:
                turns.append(turn)
        for side in (below, above):
            search, _, reading = min(side, key=lambda extreme: extreme.search.least)
            reading.check([search.least_at])
    (low, low_at, low_slack), (minus_high, high_at, high_slack) = _least(below, domain), _least(above, domain)
    unsettled = [reason for search, *_ in below + above for _, reason in search.unsettled()]
    slack = max(low_slack, high_slack)
    if (unsettled and slack > tolerance) or len(below) < len(domain.cases):
        reason = unsettled[0] if unsettled else OUT_OF_TIME
        warn_caller(f"the bounds hold, but may be loose by {slack:.3g}: {reason}")
    return Enclosure(low, 0.0 - minus_high, low_at, high_at, slack)


@working_precision(PRECISIONS[0])
def _least(searches: list[_Extreme], domain: Domain) -> tuple[float, dict[str, float], float]:
    """A lower bound over all cases, the lowest point seen, and how far apart the two may be."""
    if not searches:
        return -math.inf, domain.named(Patch(domain.box).center, domain.cases[0]), math.inf
    every_case = len(searches) == len(domain.cases)
    low = float_below(min(search.low for search, *_ in searches)) if every_case else -math.inf
    best, case, _ = min(searches, key=lambda extreme: extreme.search.least)
    return low, domain.named(best.least_at, case), float_above(up(best.least - low))
