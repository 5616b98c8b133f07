"""The solver's entry point."""

from typing import Any, Literal

import numpy as np

from ..core import in_float64
from .blas import product
from .budget import Budget, Progress
from .certificate import Solution, certify
from .interior import interior_point
from .problem import Point, Problem
from .rows import FeatureRows, HostRows
from .whitening import narrowed, whitened, whitening


@in_float64
def solve_l1(
    A: Any,
    y: Any,
    *,
    weights: Any = None,
    loss: Literal["l1", "hinge"] = "l1",
    penalty: Any = None,
    max_iterations: int = 1000,
    time_limit: float | None = None,
    progress: Progress | None = None,
    mesh: Any = None,
) -> Solution:
    """Minimise ``sum_i weights_i loss_i + sum_j penalty_j coef_j^2 / 2``, with a certificate."""
    budget = Budget(max_iterations, time_limit, progress)
    matrix = np.asarray(A.feature_map(np.asarray(A.X, float)) if isinstance(A, FeatureRows) else A, float)
    y = np.asarray(y, float)
    factor = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    factor = factor * y if loss == "hinge" else factor
    matrix = matrix * factor[:, None]
    penalty = np.broadcast_to(penalty, matrix.shape[1]).astype(float) if np.any(penalty) else None
    problem = Problem(HostRows(matrix), factor * y, 0.0 if loss == "hinge" else -1.0, penalty)
    narrow, widen = narrowed(problem, matrix) if matrix.shape[1] > len(y) else (problem, np.asarray)
    transform = whitening(narrow, narrow.rows.gram())
    white = whitened(narrow, transform)
    coef, dual = interior_point(white, white.rows.transpose_times(white.target), None, budget)
    solution = certify(problem, Point(widen(product(transform, coef)), dual), np.linalg.norm(matrix, axis=0))
    status = solution.status if solution.status == "optimal" else budget.spent or solution.status
    budget.finish(status)
    return solution._replace(dual=solution.dual * factor, status=status, iterations=budget.iterations)
