"""Deciding measured <= bound on a box, for every choice of its whole numbers."""

import collections
import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from flint import arb

from ..core.arb_numbers import working_precision
from ..core.types import Progress
from .domain import Case, Domain, deadline_after, in_words
from .expressions import Node
from .intervals import NOUGHT
from .patch import OutOfTime, Patch, Point
from .search import OUT_OF_TIME, PRECISIONS, Search, holds, value_at
from .terms import Condition, merged

PROGRESS_STEPS = 1000  # progress is the proved share, in so many parts


@dataclass(frozen=True)
class Proof:
    """How far an inequality was decided over a whole box. It is the ``proof`` of a `Check`.

    Attributes:
        verdict: "holds", "fails" or "inconclusive".
        box: The box, by the name of each parameter.
        share: The part of its volume that is proved, with every choice of whole numbers counting alike.
        undecided: For "inconclusive", the parts that are left: each a dict with its "box" and the "reason".
        boxes: How many boxes were examined.

    Examples:
        >>> proof = sj.prove(lambda x: jnp.sqrt(x), lambda x: 2.0, {"x": (-1, 1)}).checks[0].proof
        >>> isinstance(proof, sj.Proof), proof.verdict, proof.share, proof.undecided[0]["reason"]
        (True, 'inconclusive', 0.5, 'sqrt is undefined')
    """

    verdict: Literal["holds", "fails", "inconclusive"]
    box: dict[str, Any]
    share: float
    undecided: tuple[dict[str, Any], ...]
    boxes: int

    @property
    def over(self) -> str:
        """The box in words."""
        return in_words(self.box)

    @property
    def summary(self) -> str:
        """The outcome in one line."""
        if self.verdict != "inconclusive":
            return f"{'proved over' if self.verdict == 'holds' else 'refuted within'} {self.over}"
        first, others = self.undecided[0], len(self.undecided) - 1
        return (
            f"{math.floor(self.share * 1e4) / 100:g}% of the box is proved; {first['reason']} for "
            + in_words(first["box"])
            + (f", one of {others + 1:,} undecided boxes" if others else "")
        )


class Statement(NamedTuple):
    """One case of the inequality, and the search for its proof."""

    case: Case
    measured: Node
    bound: Node
    conditions: tuple[Condition, ...]
    search: Search

    def is_defined(self, point: Point) -> bool:
        def at(bits: int) -> bool:
            with working_precision(bits):
                patch = Patch(tuple((x, x) for x in point))
                return all(holds(condition, patch) for condition in self.conditions)

        return any(map(at, PRECISIONS))

    def is_counterexample(self, point: Point) -> bool:
        """Checked afresh, on the statement as it was traced."""
        _, gap = value_at(self.bound - self.measured, point, PRECISIONS[0])
        return gap.high < NOUGHT and self.is_defined(point)

    def sides(self, point: Point, known_defined: bool) -> tuple[arb, arb]:
        """Balls around the two sides at a point; NaN unless both are defined there."""
        if not (known_defined or self.is_defined(point)):
            return arb.nan(), arb.nan()
        with working_precision(PRECISIONS[0]):
            left, right = (value_at(side, point, PRECISIONS[0])[1] for side in (self.measured, self.bound))
            return left.low.union(left.high), right.low.union(right.high)


class Decision(NamedTuple):
    """The proof, with a ``point`` of one case: a counterexample, an undecided one, or the closest tried."""

    proof: Proof
    statement: Statement
    point: Point


def decide(
    measured: Callable[..., Any],
    bound: Callable[..., Any],
    domain: Domain,
    time_limit: float | None,
    progress: Progress | None = None,
) -> Decision:
    """Work on all the cases in turn, so that a hard one does not hide a counterexample in another."""
    deadline = deadline_after(time_limit)
    statements: list[Statement] = []
    turns: collections.deque[Statement] = collections.deque()
    broken, proved = None, 0.0
    with contextlib.suppress(OutOfTime):
        while broken is None and (turns or len(statements) < len(domain.cases)):
            if statements and time.monotonic() > deadline:
                break
            if len(statements) < len(domain.cases):
                statements.append(_statement(measured, bound, domain, domain.cases[len(statements)]))
                turns.appendleft(statements[-1])
            statement = turns.popleft()
            search, before = statement.search, statement.search.settled_share
            search.step(deadline)
            proved += (search.settled_share - before) / len(domain.cases)
            at = search.least_at
            if search.least < NOUGHT and domain.contains(at) and statement.is_counterexample(at):
                broken = statement
            elif search.waiting:
                turns.append(statement)
            if progress:
                progress(min(int(proved * PROGRESS_STEPS), PROGRESS_STEPS - 1), PROGRESS_STEPS, "proving")
    if progress:
        progress(PROGRESS_STEPS, PROGRESS_STEPS, "done")
    return _decision(domain, statements, broken, min(proved, math.nextafter(1, 0)))


def _statement(
    measured: Callable[..., Any], bound: Callable[..., Any], domain: Domain, case: Case
) -> Statement:
    left, right = domain.meaning(measured, case, "measured"), domain.meaning(bound, case, "bound")
    conditions = merged(left.conditions, right.conditions)
    search = Search(right.value - left.value, conditions, domain.box)
    return Statement(case, left.value, right.value, conditions, search)


def _decision(
    domain: Domain, statements: list[Statement], broken: Statement | None, share: float
) -> Decision:
    """The box is proved if every case was begun, and no piece of any is left."""
    boxes = sum(s.search.steps for s in statements)
    if broken:
        return Decision(Proof("fails", domain.given, share, (), boxes), broken, broken.search.least_at)
    pieces = [(s, piece.box, reason) for s in statements for piece, reason in s.search.unsettled()]
    left = [(box, s.case, reason) for s, box, reason in pieces]
    left += [(domain.box, case, OUT_OF_TIME) for case in domain.cases[len(statements) :]]
    closest = min(statements, key=lambda s: s.search.least)
    if not left:
        return Decision(Proof("holds", domain.given, 1.0, (), boxes), closest, closest.search.least_at)
    undecided = tuple({"box": domain.named(box, case), "reason": reason} for box, case, reason in left)
    statement, box, _ = pieces[0] if pieces else (closest, domain.box, "")
    return Decision(
        Proof("inconclusive", domain.given, share, undecided, boxes), statement, Patch(box).center
    )
