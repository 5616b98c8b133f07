"""From many rows to few: fix the duals of rows that are far from the fit, solve the rest, and check.

The fixed rows are summed into one, so the smaller problem has the same form and is solved the same way.
Its dual is feasible for the whole problem, and optimal for it unless a fixed row has changed sign.
"""

from collections.abc import Callable

import numpy as np

from .backends.blas import dot
from .backends.rows import COPY_ENTRIES, HostRows, copy_rows
from .budget import Budget
from .directions import conjugate_gradients, lbfgs
from .interior import interior_point
from .metric import Guess, first_guess
from .problem import Point, Problem
from .smooth import Search, band_width, descend, distances, huber_dual, last_band

_COMPILED_ENTRIES = 2**22  # a smaller matrix is solved sooner than optax compiles

Astray = Callable[[np.ndarray], bool]


def smooth_then_exact(problem: Problem, budget: Budget) -> Point:
    """Solve a tall problem; a very tall one starts from a sample of its rows."""
    count, terms = problem.rows.shape
    directions = lbfgs if count * terms >= _COMPILED_ENTRIES else conjugate_gradients
    search = Search(budget, directions, np.random.default_rng(0))
    guess, band = first_guess(problem, search.rng), count
    size = min(count // 6, COPY_ENTRIES // terms)
    if size >= max(40 * terms, 2**20 // terms):
        guess = _fit_sample(problem, guess, size, search)
        band = int(count * np.sqrt(terms / size))  # the sample's error, in rows
    return _solve(problem, guess, band, search, None)


def _fit_sample(problem: Problem, guess: Guess, size: int, search: Search) -> Guess:
    """A smoothed fit of about ``size`` rows, drawn by their spread and weighted to stand for all."""
    chance = np.minimum(1, guess.spread * (size / guess.spread.sum()))
    index = np.flatnonzero(search.rng.random(len(chance)) < chance)
    matrix = copy_rows(problem.rows, index)
    matrix /= chance[index, None]
    sample = problem._replace(rows=HostRows(matrix), target=problem.target[index] / chance[index])
    start = guess._replace(spread=guess.spread[index] / chance[index])
    fitted = descend(sample, start, len(index), int(np.sqrt(len(guess.coef) * size)), search)[0]
    return fitted._replace(spread=guess.spread)


def _solve(problem: Problem, guess: Guess, band: int, search: Search, astray: Astray | None) -> Point:
    """Solve from a guess that may have the wrong sign in about the ``band`` rows nearest to its fit."""
    count, terms = problem.rows.shape
    most = max(3 * COPY_ENTRIES // (2 * terms), 8 * last_band(guess))  # rows that may be copied
    guess, band, width = descend(problem, guess, band, min(count // 10, most // 4, 2 * band // 3), search)
    residual = problem.residual(guess.coef)
    objective = problem.objective(guess.coef, residual)
    least = 2 * last_band(guess) + 50
    size = least if band <= last_band(guess) else 3 * band
    wrong = np.zeros(count, bool)

    while size <= min(0.7 * count, most):
        if search.budget.spent:
            return Point(guess.coef, huber_dual(problem, residual / (width * guess.spread)))
        kept, dual = _split(problem, residual, guess.spread, width, size, search, wrong)
        point = _solve_kept(problem, guess, kept, dual, band, size > 2.4 * least, search)
        new_residual = problem.residual(point.coef)
        new_objective = problem.objective(point.coef, new_residual)
        slack = problem.slack(new_residual, point.dual)
        slack[kept] = 0
        if slack.sum() <= 1e-12 * new_objective:
            return point
        crossed = slack > 1e-12 * new_objective / count
        worst = np.argpartition(-slack / guess.spread, size // 4)[: size // 4]
        wrong[worst] |= crossed[worst]
        if new_objective < objective and crossed.sum() <= size // 50:  # close: go on from here
            guess, residual, objective = guess._replace(coef=point.coef), new_residual, new_objective
            least = 3 * least // 2
            size = max(least, size // 2)
            band = max(last_band(guess), size // 6)
            width = band_width(residual, guess.spread, band) / 100
        else:
            size, least = most if size < most < 2 * size else 2 * size, 2 * least
    return interior_point(problem, search.budget, _warm_start(guess, residual, band), astray)


def _split(
    problem: Problem,
    residual: np.ndarray,
    spread: np.ndarray,
    width: float,
    size: int,
    search: Search,
    needed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The ``size`` rows to keep, and a dual for the others.

    If most residuals are zero the band is crowded. It is then thinned at random, and the rows that are left
    out keep the smooth phase's dual, which lies between the bounds.
    """
    distance = np.maximum(distances(residual, spread), width * search.rng.random(len(residual)))
    kept = np.sort(np.argpartition(np.where(needed, 0, distance), size)[:size])
    dual = huber_dual(problem, residual / (width * spread))
    dual[kept] = 0
    return kept, dual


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
    matrix = copy_rows(problem.rows, kept, spare=1)
    matrix[-1] = problem.rows.transpose_times(dual)
    target = np.append(problem.target[kept], dot(problem.target, dual))
    small = problem._replace(rows=HostRows(matrix), target=target)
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
