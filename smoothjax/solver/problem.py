"""The problem as it was posed, and the one form in which every float64 phase sees it."""

import math
from typing import NamedTuple

import numpy as np

from .backends.blas import ByRow, ByTerm, dot
from .backends.rows import Rows, ScaledRows
from .inputs import column_sums

FREE_ROOM = 1e-6  # a dual this far inside its box belongs to a row that is fitted exactly


class Problem(NamedTuple):
    """Minimise ``sum(max(r, low * r)) + sum(penalty * coef**2) / 2`` with ``r = target - rows @ coef``.

    Weights, and the hinge loss's labels, are folded into ``rows`` and ``target``. So ``low`` is -1 for the
    L1 loss and 0 for the hinge, and the dual lies in ``[low, 1]``. ``column_sums`` bounds the sum of each
    column's absolute values, and so sets the scale of rounding errors.
    """

    rows: Rows
    target: ByRow
    low: float
    penalty: ByTerm
    column_sums: ByTerm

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
    """A ``Problem`` before ``factor``, the weights times any hinge labels, is folded in. Folding rounds."""

    rows: Rows
    y: ByRow
    factor: ByRow
    low: float
    penalty: ByTerm

    def folded(self) -> Problem:
        rows = self.rows if np.all(self.factor == 1) else ScaledRows(self.rows, self.factor)
        return Problem(rows, self.factor * self.y, self.low, self.penalty, column_sums(rows))


def power_of_two(size: float) -> float:
    """The largest one that is at most ``size``. Scaling by it is exact."""
    return 2.0 ** (math.frexp(size)[1] - 1)
