"""The problem as it was posed, and the one form in which every float64 phase sees it."""

from typing import NamedTuple

import numpy as np

from .backends.blas import dot
from .backends.rows import Rows, ScaledRows

FREE_ROOM = 1e-6  # a dual this far inside its box belongs to a row that is fitted exactly


class Problem(NamedTuple):
    """Minimise ``sum(max(r, low * r)) + sum(penalty * coef**2) / 2`` with ``r = target - rows @ coef``.

    Weights, and the hinge loss's labels, are folded into ``rows`` and ``target``. So ``low`` is -1 for the
    L1 loss and 0 for the hinge, and the dual lies in ``[low, 1]``. ``column_sums`` bounds the sum of each
    column's absolute values, and so sets the scale of rounding errors.
    """

    rows: Rows
    target: np.ndarray
    low: float
    penalty: np.ndarray
    column_sums: np.ndarray

    def residual(self, coef: np.ndarray) -> np.ndarray:
        return self.target - self.rows.times(coef)

    def losses(self, residual: np.ndarray) -> np.ndarray:
        return np.maximum(residual, self.low * residual)

    def slack(self, residual: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """Each row's share of the duality gap."""
        return self.losses(residual) - dual * residual

    def room(self, dual: np.ndarray) -> np.ndarray:
        """How far each dual is from the nearer end of its box."""
        return np.minimum(1 - dual, dual - self.low)

    def objective(self, coef: np.ndarray, residual: np.ndarray) -> float:
        return float(self.losses(residual).sum()) + dot(coef, self.penalty * coef) / 2

    def imbalance(self, coef: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """``rows.T @ dual - penalty * coef``, which is 0 at the optimum."""
        return self.rows.transpose_times(dual) - self.penalty * coef


class Point(NamedTuple):
    """Coefficients and a dual vector; neither need be optimal."""

    coef: np.ndarray
    dual: np.ndarray


class Request(NamedTuple):
    """A ``Problem`` before ``factor``, the weights times any hinge labels, is folded in. Folding rounds."""

    rows: Rows
    y: np.ndarray
    factor: np.ndarray
    low: float
    penalty: np.ndarray

    def folded_rows(self) -> Rows:
        return self.rows if np.all(self.factor == 1) else ScaledRows(self.rows, self.factor)
