"""The result, and the check of its optimality against the original matrix."""

from typing import NamedTuple

import numpy as np

from .blas import EPS, dot
from .problem import Point, Problem

TOLERANCE = 1e-9
BALANCE = 1e-13  # of a column's absolute sum: the most that counts as rounding error in column @ dual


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


def excess(problem: Problem, point: Point, residual: np.ndarray, imbalance: np.ndarray) -> float:
    """How far the objective can be above the optimum, by weak duality; inf if the dual is infeasible.

    A penalised column pays for its imbalance by completing the square. A free column must balance to
    within rounding error, and what is left is charged at the size of its coefficient. So may a column whose
    penalty is too small to show.
    """
    penalty, coef = problem.penalty, np.abs(point.coef)
    balance = np.abs(imbalance + penalty * point.coef)
    as_free = np.where(
        balance <= BALANCE * problem.column_sums, coef * (balance + penalty * coef / 2), np.inf
    )
    as_penalised = np.divide(imbalance**2, 2 * penalty, out=np.full(len(coef), np.inf), where=penalty > 0)
    return float(problem.slack(residual, point.dual).sum() + np.minimum(as_free, as_penalised).sum())


def certify(problem: Problem, point: Point) -> Solution:
    """Bound the optimum from a point, by two fresh passes over the rows and nothing else from the solver."""
    point = Point(point.coef, np.clip(point.dual, problem.low, 1))
    residual = problem.residual(point.coef)
    objective = problem.objective(point.coef, residual)
    above = excess(problem, point, residual, problem.imbalance(*point))
    if not above < objective:  # the zero dual proves more
        point, above = Point(point.coef, np.zeros_like(residual)), objective
    at_zero = float(np.abs(problem.target).sum())
    rounding = 8 * EPS * (at_zero + dot(problem.column_sums, np.abs(point.coef)))
    scale = at_zero if objective <= min(rounding, TOLERANCE * at_zero) else objective
    gap = above / scale if above else 0.0
    status = "optimal" if gap < TOLERANCE else "rounding_limit" if above <= rounding else "stalled"
    return Solution(*point, objective, objective - above, gap, status, 0)
