"""The one form in which every phase sees the problem."""

from typing import NamedTuple

import numpy as np

from .blas import dot
from .rows import Rows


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

    def objective(self, coef: np.ndarray, residual: np.ndarray) -> float:
        return float(self.losses(residual).sum()) + dot(coef, self.penalty * coef) / 2

    def imbalance(self, coef: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """``rows.T @ dual - penalty * coef``, which is 0 at the optimum."""
        return self.rows.transpose_times(dual) - self.penalty * coef


class Point(NamedTuple):
    """Coefficients and a dual vector; neither need be optimal."""

    coef: np.ndarray
    dual: np.ndarray
