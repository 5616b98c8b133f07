"""What every phase is given: the problem, as posed and as folded, and what a solve may spend on it."""

import dataclasses
import math
import time
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.types import Progress
from .backends.blas import ByRow, ByTerm, Index, dot
from .backends.rows import HostRows, Rows, ScaledRows, blocks, copy_rows

if TYPE_CHECKING:
    import optax

FREE_ROOM = 1e-6  # a dual this far inside its box belongs to a row that is fitted exactly
_DIGITS = 9  # of the gap: the total that progress is counted towards


class Problem(NamedTuple):
    """Minimise ``sum(max(r, low * r)) + sum(penalty * coef**2) / 2`` with ``r = target - rows @ coef``.

    Weights, and the hinge loss's labels, are folded into ``rows`` and ``target``. So ``low`` is -1 for the
    L1 loss, 0 for the hinge and between them for a quantile, and the dual lies in ``[low, 1]``.
    ``column_sums`` bounds the sum of each column's absolute values, and so sets the scale of rounding errors.
    ``start`` is the caller's first guess, or the fit of the caller's optimiser.
    """

    rows: Rows
    target: ByRow
    low: float
    penalty: ByTerm
    column_sums: ByTerm
    start: ByTerm | None = None

    def subset(self, index: Index, factor: ByRow) -> "Problem":
        """The problem on a copy of some rows, each multiplied by its factor."""
        matrix = copy_rows(self.rows, index)
        matrix *= factor[:, None]
        return self._replace(rows=HostRows(matrix), target=self.target[index] * factor)

    def residual(self, coef: ByTerm) -> np.ndarray:
        return self.target - self.rows.times(coef)

    def slack(self, residual: ByRow, dual: ByRow) -> np.ndarray:
        """Each row's share of the duality gap."""
        return np.maximum(residual, self.low * residual) - dual * residual

    def room(self, dual: ByRow) -> np.ndarray:
        """How far each dual is from the nearer end of its box."""
        return np.minimum(1 - dual, dual - self.low)

    def dual_for(self, residual: ByRow) -> ByRow:
        """The end of the dual's box that each residual's sign asks for."""
        return np.where(residual > 0, 1.0, self.low)

    def objective(self, coef: ByTerm, residual: ByRow) -> float:
        return float(np.maximum(residual, self.low * residual).sum()) + dot(coef, self.penalty * coef) / 2

    def imbalance(self, coef: ByTerm, dual: ByRow) -> np.ndarray:
        """``rows.T @ dual - penalty * coef``, which is 0 at the optimum."""
        return self.rows.transpose_times(dual) - self.penalty * coef


class Point(NamedTuple):
    """Coefficients and a dual vector; neither need be optimal."""

    coef: ByTerm
    dual: ByRow


class Request(NamedTuple):
    """A ``Problem`` before ``factor``, the weights times any hinge labels, is folded in. Folding rounds.

    The caller's objective is ``slope`` times this one. For a quantile that is the steeper side of the
    pinball, and ``factor`` is negative if that side is the left.
    """

    rows: Rows
    y: ByRow
    factor: ByRow
    low: float | Fraction
    penalty: ByTerm
    slope: float | Fraction = 1.0

    def box(self) -> tuple[ByRow, ByRow]:
        """The least and the greatest dual of each row, in the caller's units."""
        ends = self.factor * float(self.slope), self.factor * float(self.low * self.slope)
        return np.minimum(*ends), np.maximum(*ends)

    def folded(self) -> Problem:
        rows = self.rows if np.all(self.factor == 1) else ScaledRows(self.rows, self.factor)
        return Problem(rows, self.factor * self.y, float(self.low), self.penalty, _column_sums(rows))


class Options(NamedTuple):
    """The checked settings of ``solve_l1``, which a trace holds fixed.

    ``allowed_error`` is the most that the coefficients of an optimum may be off.
    """

    loss: str = "l1"
    smooth: bool | None = None
    optimizer: "optax.GradientTransformation | None" = None
    exact: bool = True
    rational: bool = True
    max_iterations: int = 1000
    time_limit: float = math.inf
    allowed_error: float = math.inf


@dataclasses.dataclass
class Budget:
    """What one solve may do, and has done; ``spent`` names the limit that was reached, if any."""

    options: Options = Options()  # noqa: RUF009 (immutable)
    progress: Progress | None = None
    began: float = dataclasses.field(default_factory=time.monotonic)
    iterations: int = 0
    spent: str | None = None
    digits: int = 0

    def take(self, phase: str, gap: float = 1.0) -> bool:
        """Whether another iteration may start. Progress is the number of digits of the gap."""
        if self.iterations >= self.options.max_iterations:
            self.spent = "iteration_limit"
        elif time.monotonic() >= self.began + self.options.time_limit:
            self.spent = "time_limit"
        else:
            self.iterations += 1
            self.report(phase, int(-math.log10(max(gap, 10.0 ** (1 - _DIGITS)))))
        return self.spent is None

    def report(self, label: str, digits: int = _DIGITS) -> None:
        self.digits = max(self.digits, digits)
        if self.progress:
            self.progress(self.digits, _DIGITS, label)


def _column_sums(rows: Rows) -> ByTerm:
    """A bound on each column's absolute sum. This pass also finds entries that cannot be worked with."""
    with np.errstate(over="ignore", invalid="ignore"):
        squares = rows.column_squares()
    suspect = np.flatnonzero(~((squares > 1e-280) & (squares < 1e280)))
    nonzero = np.zeros(len(suspect), bool)
    for block in blocks(*rows.shape) if len(suspect) else ():
        part = rows.take(block)[:, suspect]
        for row, column in np.argwhere(~np.isfinite(part))[:1]:
            raise ValueError(f"A must be finite, but A[{block.start + row}, {suspect[column]}] is not")
        nonzero |= part.any(axis=0)
    for column in suspect[nonzero][:1]:
        raise ValueError(f"column {column} of A has a length outside 1e-140 to 1e140; rescale it")
    return np.sqrt(rows.shape[0] * squares)


def power_of_two(size: float) -> float:
    """The largest one that is at most ``size``. Scaling by it is exact."""
    return 2.0 ** (math.frexp(size)[1] - 1)
