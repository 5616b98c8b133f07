"""The check of a point against the original matrix.

A small gap bounds the objective, but says little of the coefficients once a few rows own that objective. So a
point counts as an optimum only if each row's dual fits the sign of its residual, to that row's own rounding.
"""

from typing import NamedTuple

import numpy as np

from .backends.blas import EPS, ByRow, ByTerm, dot
from .backends.rows import blocks
from .feasibility import repair
from .problem import Point, Problem, Request

TOLERANCE = 1e-9
ALLOWED_ERROR = 1e-6  # of "optimal" coefficients, relative to the largest term of the fit
_BALANCED = 1e-12  # of a column's absolute sum: a dual that is further off is not shown as a proof
ROW_ROUNDING = 64 * EPS  # of the terms of a row's residual: what still counts as an exact fit


class Proof(NamedTuple):
    """A point, bounds on the optimum from both sides, and the relative error of its coefficients.

    The error is an estimate, and inf where the conditions of an optimum could not be shown.
    """

    coef: ByTerm
    dual: ByRow
    objective: float
    lower_bound: float
    error: float

    def gap(self, problem: Problem) -> tuple[float, bool]:
        """The gap of ``Solution``, and whether it is closed: under the tolerance, or due to rounding."""
        at_zero, above = float(np.abs(problem.target).sum()), max(self.objective - self.lower_bound, 0.0)
        size = at_zero + dot(problem.column_sums, np.abs(self.coef))
        exact_fit = self.objective <= min(ROW_ROUNDING * size, TOLERANCE * at_zero)
        scale = at_zero if exact_fit else self.objective
        return float(above / scale) if above else 0.0, above <= 8 * EPS * size or above < TOLERANCE * scale

    def finished(self, problem: Problem, error: float) -> bool:
        """Whether the point is an optimum to within ``error``, with as small a gap as can be asked for."""
        return self.error < error and self.gap(problem)[1]


def certify(request: Request, problem: Problem, point: Point) -> Proof:
    """Judge a point by fresh passes over the rows, and nothing else from the solver."""
    coef, dual = point.coef, np.clip(point.dual, problem.low, 1)
    residual, rounding = _residuals(request, problem, coef)
    objective = problem.objective(coef, residual)
    unsettled = _unsettled_rows(request, problem, Point(coef, dual), residual)
    cost, error = repair(problem, Point(coef, dual), residual)
    if unsettled.any():  # harmless only if the other rows can make up for putting them right
        settled = np.where(unsettled, problem.dual_for(residual), dual)
        error = repair(problem, Point(coef, settled), residual)[1]
    lower = objective * (1 - 16 * EPS) - float(problem.slack(residual, dual).sum()) - rounding - cost
    imbalance = np.abs(problem.rows.transpose_times(dual)) * (problem.penalty == 0)
    if not lower > 0 or np.any(imbalance > _BALANCED * problem.column_sums):  # the zero dual always proves 0
        dual, lower = np.zeros_like(dual), 0.0
    return Proof(coef, dual, objective if objective >= 0 else np.inf, lower, error)


def carried_over(request: Request, problem: Problem, point: Point, proof: Proof) -> Proof:
    """The proof of a stand-in whose bound holds for the request, with its point judged on the request."""
    residual = _residuals(request, problem, point.coef)[0]
    error = np.inf if _unsettled_rows(request, problem, point, residual).any() else proof.error
    return Proof(*point, problem.objective(point.coef, residual), proof.lower_bound, error)


def _residuals(request: Request, problem: Problem, coef: ByTerm) -> tuple[np.ndarray, float]:
    """The weighted residuals, and an allowance for the sum of their rounding errors.

    Where the allowance would show in the gap, they are computed again in the platform's long double.
    """
    residual = request.factor * (request.y - request.rows.times(coef))
    rounding = (2 + np.sqrt(len(coef))) * dot(problem.column_sums, np.abs(coef))
    if EPS * rounding <= TOLERANCE / 10 * problem.objective(coef, residual):
        return residual, EPS * rounding
    for block in blocks(*request.rows.shape):
        fit = request.rows.take(block).astype(np.longdouble).dot(coef.astype(np.longdouble))
        residual[block] = request.factor[block] * (request.y[block] - fit)
    return residual, float(np.finfo(np.longdouble).eps) * rounding


def _unsettled_rows(request: Request, problem: Problem, point: Point, residual: ByRow) -> np.ndarray:
    """Which rows are not fitted exactly, and yet have a dual short of its bound.

    Exactly means to the row's own rounding error, or to 1e-9 of the least difference between two responses.
    """
    steps = np.diff(np.unique(np.append(request.y[request.factor != 0], 0)))
    grain = TOLERANCE * (steps.min() if len(steps) else 0.0) * np.abs(request.factor)
    slack = problem.slack(residual, point.dual) - grain - ROW_ROUNDING * np.abs(problem.target)
    index = np.flatnonzero(slack > 0)
    slack[index] -= ROW_ROUNDING * problem.rows.magnitudes(index, point.coef)
    return slack > 0
