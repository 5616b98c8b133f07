"""The exact phase: a primal-dual interior-point method that ends by a jump onto the optimal face.

The residual is split as ``above - below``, and the dual is ``room_up`` short of 1 and ``room_down`` over
``low``. On the central path ``above * room_up = below * room_down = mu`` in every row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .backends.blas import EPS, ByRow, ByTerm, dot
from .newton import NormalEquations
from .problem import FREE_ROOM, Budget, Point, Problem

_FACE_GAP = 1e-11  # relative gaps that end the search: on a face, and still on the path
_PATH_GAP = 1e-14
_BALANCE = 1e-13  # of a column's absolute sum: the most that counts as rounding error in column @ dual
_STIFFNESS = 1e7  # how much harder than a typical row a free row pulls its residual to zero
_UP_DOWN = np.array([[-1.0], [1.0]])


Astray = Callable[[ByTerm], bool] | None
"""Whether coefficients have gone so far off that the solve should be given up."""


class Step(NamedTuple):
    """A direction, and how far along it the primal and the dual variables stay positive."""

    coef: ByTerm
    fit: np.ndarray
    parts: np.ndarray
    rooms: np.ndarray
    primal_limit: float
    dual_limit: float

    def length(self) -> float:
        return min(1, self.primal_limit) + min(1, self.dual_limit)


def _centred(residual: ByRow, low: float, mu: float) -> tuple[np.ndarray, np.ndarray]:
    """The (2, rows) parts and rooms that are central for these residuals, balanced or not."""
    half = (1 - low) / 2
    size = half * np.abs(residual)
    near = 2 * half * mu / (mu + size + np.sqrt(mu**2 + size**2))
    rooms = np.where(residual > 0, [near, 2 * half - near], [2 * half - near, near])
    return mu / rooms, rooms


def interior_point(
    problem: Problem, budget: Budget, start: tuple[ByTerm, float] | None = None, astray: Astray = None
) -> Point:
    """The best point found from ``start``, coefficients and a mu, or else from the least-squares fit.

    It gives up, and returns the current point, once ``astray`` says so of the coefficients.
    """
    count, terms = problem.rows.shape
    at_zero = float(np.abs(problem.target).sum())
    if not at_zero or not problem.column_sums.any():
        return Point(np.zeros(terms), problem.dual_for(problem.target))
    system = NormalEquations(problem, start[1] if start else at_zero / count)
    coef = start[0] if start else system.least_squares()
    residual = problem.residual(coef)
    system.size = start[1] if start else float(np.abs(residual).mean()) * (3 + 2 * problem.low)
    best, best_error = Point(coef, np.zeros(count)), (np.inf, np.inf)  # relative gap, then objective
    if not system.size:
        return best
    parts, rooms = _centred(residual, problem.low, system.size)
    free, face_gap = np.ones(count, bool), np.inf
    stalls = short_steps = restarts = 0
    peak = 0.0

    for iteration in range(budget.options.max_iterations + 1):
        length = dot(problem.column_sums, np.abs(coef))
        if 30 * (length + at_zero) < peak:  # a detour through large coefficients left its rounding errors
            residual, peak = problem.residual(coef), length
        peak = max(peak, length)
        point = Point(coef, np.where(rooms[0] < rooms[1], 1 - rooms[0], problem.low + rooms[1]))
        objective = problem.objective(coef, residual)
        if objective <= EPS * at_zero / 4:
            return Point(coef, np.zeros(count))
        if astray and iteration in (2, 4, 7, 11, 16, 24, 40) and astray(coef):
            return point
        imbalance = problem.imbalance(*point)
        barrier = dot(parts.ravel(), rooms.ravel())
        gap = barrier / min(objective, system.size * count)
        error = _excess(problem, point, residual, imbalance)
        if not gap > 0:  # underflow or overflow
            break
        if gap < face_gap / 10 and gap < (1e-4 if free.sum() == system.rank else 1e-8):
            face_gap = gap
            on_face, face_error = _onto_face(system, point, residual, free)
            if face_error < _FACE_GAP * objective:
                return on_face
            if face_error < error:
                point, error = on_face, face_error
        at_end = stalls or gap < 1e-11 or barrier < 1e-4 * EPS * at_zero
        stalls = stalls + 1 if at_end and not error / objective < best_error[0] / 2 else 0
        if (error / objective, objective) < best_error:
            best, best_error = point, (error / objective, objective)
        if best_error[0] < _PATH_GAP or stalls >= 3 or not budget.take("exact phase", gap):
            break

        step, free = _predict_and_correct(system, (residual, parts, rooms), imbalance, gap)
        short_steps = short_steps + 1 + (step.dual_limit < 0.05) if step.dual_limit < 0.25 else 0
        if short_steps >= 2 and gap > 0.3 and restarts < 3:  # the optimum is further off than mu supposed
            system.size, restarts, short_steps = 20 * system.size, restarts + 1, 0
            parts, rooms = _centred(residual, problem.low, system.size)
            continue
        fraction = 1 - min(0.01, max(gap, 1e-4))
        primal, dual = min(1, fraction * step.primal_limit), min(1, fraction * step.dual_limit)
        coef, residual = coef + primal * step.coef, residual - primal * step.fit
        parts, rooms = parts + primal * step.parts, rooms + dual * step.rooms
    return best


def balanced(problem: Problem, point: Point) -> Point:
    """The point moved to feasibility, so that an unfinished solve still has a lower bound."""
    coef, dual = point
    system = NormalEquations(problem, float(np.abs(problem.target).mean()))
    for attempt in range(8):
        dual = np.clip(dual, problem.low, 1)
        # Shrinking the whole dual mends a step past any bound but 0, so only that one is strict.
        room = (1.01 - dual) * (dual - 1.01 * problem.low)
        solve = system.factor(room / system.size, precise=True)
        d_coef, _, d_dual = solve(np.zeros_like(dual), problem.imbalance(coef, dual))
        allowed = dual + d_dual if problem.low else np.maximum(dual + d_dual, dual / 100)
        finished = attempt and np.array_equal(allowed, dual + d_dual)
        coef, dual = coef + d_coef, allowed
        if finished:
            break
    shrink = max(1, dual.max(), dual.min() / problem.low if problem.low else 0)
    return Point(np.where(problem.penalty > 0, coef / shrink, point.coef), dual / shrink)


def polished(problem: Problem, point: Point) -> Point:
    """The point put back on its face from fresh residuals, so that small coefficients get their digits."""
    free = problem.room(point.dual) > FREE_ROOM
    system = NormalEquations(problem, float(np.abs(problem.residual(point.coef)).mean()) or 1.0)
    for _ in range(3):
        point = _onto_face(system, point, problem.residual(point.coef), free)[0]
    return point


def _excess(problem: Problem, point: Point, residual: ByRow, imbalance: ByTerm) -> float:
    """A quick estimate of how far the objective is above the optimum; inf if the dual is infeasible.

    A penalised column pays for its imbalance by completing the square. A free column must balance to
    within rounding error, and what is left is charged at the size of its coefficient. So may a column whose
    penalty is too small to show.
    """
    penalty, coef = problem.penalty, np.abs(point.coef)
    balance = np.abs(imbalance + penalty * point.coef)
    as_free = coef * (balance + penalty * coef / 2)
    as_free[~(balance <= _BALANCE * problem.column_sums)] = np.inf
    as_penalised = np.divide(imbalance**2, 2 * penalty, out=np.full(len(coef), np.inf), where=penalty > 0)
    return float(problem.slack(residual, point.dual).sum() + np.minimum(as_free, as_penalised).sum())


def _predict_and_correct(system: NormalEquations, path: tuple, imbalance: ByTerm, gap: float) -> tuple:
    """Mehrotra's step, lengthened by Gondzio's corrections, and the rows whose dual seems to stay free."""
    residual, parts, rooms = path
    ratios = parts / rooms
    solve = system.factor(1 / (ratios[0] + ratios[1]), precise=gap < 1e-6)

    def toward(products: np.ndarray | float) -> Step:
        wanted = products / rooms
        coef, fit, dual = solve(residual - wanted[0] + wanted[1], imbalance)
        d_rooms = _UP_DOWN * dual
        d_parts = wanted - parts - ratios * d_rooms
        limits = [1 / max(-float(fall.min()), 1e-3) for fall in (d_parts / parts, d_rooms / rooms)]
        if system.problem.penalty.any():  # the imbalance then depends on both
            limits = [min(limits), min(limits)]
        return Step(coef, fit, d_parts, d_rooms, *limits)

    def products_after(step: Step, extra: float) -> np.ndarray:
        primal, dual = min(1, step.primal_limit + extra), min(1, step.dual_limit + extra)
        return (parts + primal * step.parts) * (rooms + dual * step.rooms)

    mu = dot(parts.ravel(), rooms.ravel()) / parts.size
    step = toward(0.0)
    free = (step.rooms / rooms).min(axis=0) > -0.5
    goal = mu * min(1, max(float(products_after(step, 0).mean()), 0) / mu) ** 3
    products = goal - step.parts * step.rooms
    step = toward(products)
    for _ in range(2):
        if min(step.primal_limit, step.dual_limit) > 0.9:
            break
        trial = products_after(step, 0.3)
        products = products + np.maximum(np.clip(trial, goal / 10, goal * 10) - trial, -10 * goal)
        longer = toward(products)
        if longer.length() < step.length() + 0.02:
            break
        step = longer
    return step, free


def _onto_face(system: NormalEquations, point: Point, residual: ByRow, free: ByRow) -> tuple[Point, float]:
    """Fit the free rows exactly and put the others' duals on their bounds: a vertex, if that is unique."""
    problem = system.problem
    coef, dual = point.coef, np.where(free, point.dual, problem.dual_for(residual))
    solve = system.factor(free * (_STIFFNESS / system.size), precise=True)
    for _ in range(8):
        d_coef, d_fit, d_dual = solve(residual, problem.imbalance(coef, dual))
        coef, residual, dual = coef + d_coef, residual - d_fit, dual + d_dual
        if np.abs(d_dual).max() < 1e-11:
            break
    point = Point(coef, np.clip(dual, problem.low, 1))
    return point, _excess(problem, point, residual, problem.imbalance(*point))
