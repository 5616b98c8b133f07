"""The exact phase: a primal-dual interior-point method that ends by a jump onto the optimal face.

The residual is split as ``above - below``, and the dual is ``room_up`` short of 1 and ``room_down`` over
``low``. On the central path ``above * room_up = below * room_down = mu`` in every row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .blas import EPS, cholesky, cholesky_solve, dot
from .budget import Budget
from .problem import Point, Problem

_TARGET_GAP = 1e-13
_UP_DOWN = np.array([[-1.0], [1.0]])

Newton = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


class Step(NamedTuple):
    """A direction, and how far along it the primal and the dual variables stay positive."""

    coef: np.ndarray
    fit: np.ndarray
    parts: np.ndarray
    rooms: np.ndarray
    primal_reach: float
    dual_reach: float


def central_rooms(residual: np.ndarray, low: float, mu: float) -> np.ndarray:
    """The (2, rows) distances to the bounds of the dual that is centred for these residuals."""
    half = (1 - low) / 2
    size = half * np.abs(residual)
    near = 2 * half * mu / (mu + size + np.sqrt(mu * mu + size * size))
    return np.where(residual > 0, [near, 2 * half - near], [2 * half - near, near])


def newton_solver(problem: Problem, curvature: np.ndarray) -> Newton:
    """Solves ``d_dual = curvature * (goal - rows @ d_coef)`` for the step that cancels an imbalance."""
    rows = problem.rows
    matrix = rows.gram(np.sqrt(curvature))
    if problem.penalty is not None:
        matrix += problem.penalty.T
    factor = cholesky(matrix, 4 * EPS)

    def solve(goal: np.ndarray, imbalance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        coef = cholesky_solve(factor, imbalance + rows.transpose_times(curvature * goal))
        fit = rows.times(coef)
        return coef, fit, curvature * (goal - fit)

    return solve


def interior_point(problem: Problem, coef: np.ndarray, mu: float | None, budget: Budget) -> Point:
    """The best point found from ``coef``, on a whitened problem; ``mu`` is None for a cold start."""
    residual = problem.residual(coef)
    size = float(np.abs(residual).mean())
    best, best_error, stalls = Point(coef, np.zeros_like(residual)), np.inf, 0
    if not size or not len(coef):
        return Point(coef, np.where(residual > 0, 1.0, problem.low) * (size > 0))
    floor = EPS * min(size * len(residual), float(np.abs(problem.target).sum()))
    rooms = central_rooms(residual, problem.low, mu or size)
    parts = (mu or size) / rooms
    tried_gap = np.inf

    while True:
        dual = _dual(problem, rooms)
        objective = problem.objective(coef, residual)
        if objective <= floor:
            return Point(coef, np.zeros_like(dual))
        imbalance = problem.imbalance(coef, dual)
        error = _error(problem, coef, residual, dual, imbalance)
        gap = dot(parts.ravel(), rooms.ravel()) / objective
        stalls = 0 if error < 0.9 * best_error or gap > 1e-9 else stalls + 1
        if error < best_error or gap > 1e-9:
            best, best_error = Point(coef, dual), error
        free = rooms.min(axis=0) * size > parts.max(axis=0)
        if gap < min(1e-7, tried_gap / 10):
            tried_gap = gap
            point, face_error = _onto_face(problem, coef, residual, dual, free, size)
            if face_error < best_error:
                best, best_error = point, face_error
        if best_error < _TARGET_GAP or stalls >= 4 or gap < 1e-18 or not budget.take("exact phase", gap):
            return best
        step = _predict_and_correct(problem, residual, parts, rooms, imbalance)
        fraction = 1 - min(0.01, max(gap, 1e-4))
        primal, dual_length = min(1, fraction * step.primal_reach), min(1, fraction * step.dual_reach)
        coef, residual = coef + primal * step.coef, residual - primal * step.fit
        parts, rooms = parts + primal * step.parts, rooms + dual_length * step.rooms


def _dual(problem: Problem, rooms: np.ndarray) -> np.ndarray:
    return np.where(rooms[0] < rooms[1], 1 - rooms[0], problem.low + rooms[1])


def _error(
    problem: Problem, coef: np.ndarray, residual: np.ndarray, dual: np.ndarray, imbalance: np.ndarray
) -> float:
    """The relative gap plus the imbalance, which on whitened columns is also a relative cost."""
    objective = problem.objective(coef, residual)
    slack = float((problem.losses(residual) - dual * residual).sum())
    return (slack / objective if objective else 0.0) + float(np.abs(imbalance).max())


def _predict_and_correct(
    problem: Problem, residual: np.ndarray, parts: np.ndarray, rooms: np.ndarray, imbalance: np.ndarray
) -> Step:
    """Mehrotra's step, lengthened by Gondzio's corrections where the factor costs more than they do."""
    ratios = parts / rooms
    solve = newton_solver(problem, 1 / (ratios[0] + ratios[1]))

    def toward(products: np.ndarray | float) -> Step:
        wanted = products / rooms
        coef, fit, dual = solve(residual - wanted[0] + wanted[1], imbalance)
        d_rooms = _UP_DOWN * dual
        d_parts = wanted - parts - ratios * d_rooms
        primal, dual_reach = _reach(parts, d_parts), _reach(rooms, d_rooms)
        if problem.penalty is not None:  # the imbalance then depends on both
            primal = dual_reach = min(primal, dual_reach)
        return Step(coef, fit, d_parts, d_rooms, primal, dual_reach)

    def products_after(step: Step, extra: float) -> np.ndarray:
        primal, dual = min(1, step.primal_reach + extra), min(1, step.dual_reach + extra)
        return (parts + primal * step.parts) * (rooms + dual * step.rooms)

    mu = dot(parts.ravel(), rooms.ravel()) / parts.size
    step = toward(0.0)
    goal = mu * min(1, max(float(products_after(step, 0).mean()), 0) / mu) ** 3
    products = goal - step.parts * step.rooms
    step = toward(products)
    for _ in range(2):
        if min(step.primal_reach, step.dual_reach) > 0.9:
            break
        trial = products_after(step, 0.3)
        products = products + np.maximum(np.clip(trial, goal / 10, goal * 10) - trial, -10 * goal)
        longer = toward(products)
        if _progress(longer) < _progress(step) + 0.02:
            break
        step = longer
    return step


def _progress(step: Step) -> float:
    return min(1, step.primal_reach) + min(1, step.dual_reach)


def _reach(values: np.ndarray, change: np.ndarray) -> float:
    return 1 / max(-float((change / values).min()), 1e-3)


def _onto_face(
    problem: Problem, coef: np.ndarray, residual: np.ndarray, dual: np.ndarray, free: np.ndarray, size: float
) -> tuple[Point, float]:
    """Fit the free rows exactly and put the others' duals on their bounds: a vertex, if that is unique."""
    dual = np.where(free, dual, np.where(residual > 0, 1.0, problem.low))
    solve = newton_solver(problem, free * (1e7 / size))
    for _ in range(3):
        d_coef, d_fit, d_dual = solve(residual, problem.imbalance(coef, dual))
        coef, residual, dual = coef + d_coef, residual - d_fit, dual + d_dual
    dual = np.clip(dual, problem.low, 1)
    return Point(coef, dual), _error(problem, coef, residual, dual, problem.imbalance(coef, dual))
