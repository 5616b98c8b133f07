"""The result, and the check of its optimality against the original matrix."""

from typing import NamedTuple

import numpy as np

from .blas import EPS, dot
from .problem import Point, Problem

TOLERANCE = 1e-9


class Solution(NamedTuple):
    """What ``solve_l1`` found, with its proof.

    ``objective`` is the sum at ``coef``. ``dual`` proves that the optimum is at least ``lower_bound``, and
    ``gap = (objective - lower_bound) / objective``. An objective that is zero to rounding has no relative
    gap, so its gap is measured against the objective of ``coef = 0``.

    ``status`` is ``"optimal"`` if ``gap < 1e-9``. Otherwise it is ``"iteration_limit"``, ``"time_limit"``,
    ``"rounding_limit"`` (the gap is as small as float64 can show for these columns) or ``"stalled"``.

    >>> solution = sj.solve_l1(np.ones((3, 1)), [1.0, 2.0, 7.0])
    >>> solution.status, round(solution.objective, 9), round(solution.lower_bound, 9)
    ('optimal', 6.0, 6.0)
    """

    coef: np.ndarray
    dual: np.ndarray
    objective: float
    lower_bound: float
    gap: float
    status: str
    iterations: int


def certify(problem: Problem, point: Point, column_norms: np.ndarray) -> Solution:
    """Bound the optimum from a point, by two fresh passes over the rows and nothing else from the solver.

    For any c, ``objective(c) >= dual @ (target - rows @ c) + penalty term``. On unpenalised columns
    ``rows.T @ dual`` must vanish. If it exceeds its own rounding error the dual is replaced by 0; what
    is left below that level is charged to the gap, at the size of the coefficients.
    """
    coef, dual = point.coef, np.clip(point.dual, problem.low, 1)
    residual = problem.residual(coef)
    objective = problem.objective(coef, residual)
    imbalance = np.abs(problem.imbalance(coef, dual))
    penalty = np.zeros_like(coef) if problem.penalty is None else problem.penalty
    free = penalty == 0
    column_sums = np.sqrt(len(dual)) * column_norms  # at least sum(abs(column))
    excess = (
        float((problem.losses(residual) - dual * residual).sum())
        + dot(imbalance[free], np.abs(coef[free]))
        + dot(imbalance[~free], imbalance[~free] / penalty[~free]) / 2
    )
    if not (excess < objective and np.all(imbalance[free] <= 64 * EPS * column_sums[free])):
        dual, excess = np.zeros_like(dual), objective
    at_zero = float(np.abs(problem.target).sum())
    rounding = 8 * EPS * (at_zero + dot(column_sums, np.abs(coef)))
    scale = at_zero if objective <= min(rounding, TOLERANCE * at_zero) else objective
    gap = excess / scale if excess else 0.0
    status = "optimal" if gap < TOLERANCE else "rounding_limit" if excess <= rounding else "stalled"
    return Solution(coef, dual, objective, objective - excess, gap, status, 0)
