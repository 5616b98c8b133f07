"""The one form in which every phase sees the problem."""

from typing import NamedTuple

import numpy as np

from .blas import dot, product
from .rows import Rows


class Problem(NamedTuple):
    """Minimise ``sum(max(r, low * r)) + coef @ penalty @ coef / 2`` with ``r = target - rows @ coef``.

    Weights, and the hinge loss's labels, are folded into ``rows`` and ``target``. So ``low`` is -1 for the
    L1 loss and 0 for the hinge, and the dual lies in ``[low, 1]``. ``penalty`` is None, a diagonal or a
    full matrix.
    """

    rows: Rows
    target: np.ndarray
    low: float
    penalty: np.ndarray | None

    def residual(self, coef: np.ndarray) -> np.ndarray:
        return self.target - self.rows.times(coef)

    def losses(self, residual: np.ndarray) -> np.ndarray:
        return np.maximum(residual, self.low * residual)

    def pull(self, coef: np.ndarray) -> np.ndarray:
        """The penalty's gradient."""
        if self.penalty is None:
            return np.zeros_like(coef)
        return self.penalty * coef if self.penalty.ndim == 1 else product(self.penalty, coef)

    def objective(self, coef: np.ndarray, residual: np.ndarray) -> float:
        return float(self.losses(residual).sum()) + dot(coef, self.pull(coef)) / 2

    def imbalance(self, coef: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """``rows.T @ dual - penalty @ coef``, which is 0 at the optimum."""
        return self.rows.transpose_times(dual) - self.pull(coef)


class Point(NamedTuple):
    """Coefficients and a dual vector; neither need be optimal."""

    coef: np.ndarray
    dual: np.ndarray
