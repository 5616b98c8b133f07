"""From many rows to few: fix the duals of rows that are far from the fit, solve the rest, and check.

The fixed rows are summed into one, so the smaller problem has the same form and is solved the same way.
Its dual is feasible for the whole problem, and optimal for it unless a fixed row has changed sign.
"""

from collections.abc import Callable

import numpy as np

from .blas import dot
from .budget import Budget
from .directions import conjugate_gradients, lbfgs
from .interior import interior_point
from .metric import Guess, first_guess
from .problem import Point, Problem
from .rows import COPY_ENTRIES, HostRows, copy_rows
from .smooth import Search, band_width, descend, distances, huber_dual, last_band

_COMPILED_ENTRIES = 2**22  # a smaller matrix is solved sooner than optax compiles


def smooth_then_exact(problem: Problem, budget: Budget) -> Point:
    """Solve a tall problem; a very tall one starts from a sample of its rows."""
    count, terms = problem.rows.shape
    directions = lbfgs if count * terms >= _COMPILED_ENTRIES else conjugate_gradients
    search = Search(budget, directions, np.random.default_rng(0))
    guess, band = first_guess(problem, search.rng), count
    size = min(count // 6, COPY_ENTRIES // terms)
    if size >= max(40 * terms, 2**20 // terms):
        guess = guess._replace(coef=_fit_sample(problem, guess, size, search))
        band = int(count * np.sqrt(terms / size))  # the sample's error, in rows
    return _solve(problem, guess, band, search, None)


def _fit_sample(problem: Problem, guess: Guess, size: int, search: Search) -> np.ndarray:
    """A smoothed fit of about ``size`` rows, drawn by their spread and weighted to stand for all."""
    chance = np.minimum(1, guess.spread * (size / guess.spread.sum()))
    index = np.flatnonzero(search.rng.random(len(chance)) < chance)
    matrix = copy_rows(problem.rows, index)
    matrix /= chance[index, None]
    sample = problem._replace(rows=HostRows(matrix), target=problem.target[index] / chance[index])
    guess = guess._replace(spread=guess.spread[index] / chance[index])
    return descend(sample, guess, len(index), len(index) // 8, search)[0].coef


def _solve(
    problem: Problem, guess: Guess, band: int, search: Search, astray: Callable[[np.ndarray], bool] | None
) -> Point:
    """Solve from a guess that may have the wrong sign in about the ``band`` rows nearest to its fit."""
    count, terms = problem.rows.shape
    most = max(3 * COPY_ENTRIES // (2 * terms), 8 * last_band(guess))  # rows that may be copied
    goal, width = min(count // 10, most // 3), 0.0
    if band > goal:
        guess, band, width = descend(problem, guess, band, goal, search)
    residual = problem.residual(guess.coef)
    width = width or band_width(residual, guess.spread, band) / 100
    objective = problem.objective(guess.coef, residual)
    least = 2 * last_band(guess) + 50
    size = least if band <= last_band(guess) else 3 * band
    wrong = np.zeros(count, bool)

    while size < min(0.7 * count, most):
        dual = huber_dual(problem, residual / (width * guess.spread))
        if search.budget.spent:
            return Point(guess.coef, dual)
        lots = width * search.rng.random(count)  # a crowded band is thinned at random
        distance = np.maximum(distances(residual, guess.spread), lots)
        kept = np.sort(np.argpartition(np.where(wrong, 0, distance), size)[:size])
        point = _solve_kept(problem, guess, kept, dual, band, size > 2.4 * least, search)
        new_residual = problem.residual(point.coef)
        new_objective = problem.objective(point.coef, new_residual)
        slack = problem.slack(new_residual, point.dual)
        slack[kept] = 0
        if slack.sum() <= 1e-12 * new_objective:
            return point
        worst = np.argpartition(-slack / guess.spread, size // 4)[: size // 4]
        wrong[worst] |= slack[worst] > 1e-12 * new_objective / count
        least = 3 * least // 2
        if (
            new_objective < objective
            and np.count_nonzero(slack > 1e-12 * new_objective / count) <= size // 50
        ):
            guess, residual, objective = guess._replace(coef=point.coef), new_residual, new_objective
            band = max(last_band(guess), 2 * int(wrong.sum()))
            size, width = max(least, 2 * band), band_width(residual, guess.spread, band) / 100
        else:
            size = least = 2 * size
    return interior_point(problem, search.budget, _warm_start(guess, residual, band), astray)


def _solve_kept(
    problem: Problem,
    guess: Guess,
    kept: np.ndarray,
    dual: np.ndarray,
    band: int,
    recurse: bool,
    search: Search,
) -> Point:
    """Solve with ``dual`` fixed outside the kept rows; the result is for all rows."""
    dual[kept] = 0
    matrix = copy_rows(problem.rows, kept, spare=1)
    matrix[-1] = problem.rows.transpose_times(dual)
    small = problem._replace(
        rows=HostRows(matrix), target=np.append(problem.target[kept], dot(problem.target, dual))
    )
    guess = guess._replace(spread=np.append(guess.spread[kept], 1.0))

    def astray(coef: np.ndarray) -> bool:
        """Whether so many fixed rows have changed sign that finishing would be wasted."""
        residual = problem.residual(coef)
        changed = (problem.slack(residual, dual) > 0) & ((dual == 1) | (dual == problem.low))
        changed[kept] = False
        return int(changed.sum()) > len(kept) // 10

    if recurse:
        point = _solve(small, guess, band, search, astray)
    else:
        point = interior_point(
            small, search.budget, _warm_start(guess, small.residual(guess.coef), band), astray
        )
    dual = dual * point.dual[-1]
    dual[kept] = point.dual[:-1]
    return Point(point.coef, dual)


def _warm_start(guess: Guess, residual: np.ndarray, band: int) -> tuple[np.ndarray, float]:
    """The guess, with a barrier that is about as soft as the band."""
    return guess.coef, 0.2 * band_width(residual, np.ones_like(residual), band)
