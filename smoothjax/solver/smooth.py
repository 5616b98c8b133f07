"""The smooth phase: quasi-Newton steps on Huber's loss, whose quadratic band narrows stage by stage.

The band is set by a count of rows, not by a width, so nothing depends on the units of y.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .backends.blas import dot, product
from .backends.rows import COPY_ENTRIES, Rows, single_precision
from .budget import Budget
from .directions import Directions
from .metric import Guess, hessian_root, refreshed
from .problem import Problem

_REFRESHES = 4  # at most, in one stage
_CLOSE_SAMPLE = 100  # rows for each term
_SETTLED = 0.07  # a stage ends when a step moves the rows in the band by this share of its width


class Search(NamedTuple):
    """What the stages of one solve share."""

    budget: Budget
    directions: Callable[[int], Directions]
    rng: np.random.Generator


def last_band(guess: Guess) -> int:
    """The fewest rows that a band can hold and still pin the coefficients down."""
    return 2 * guess.order + 50


def huber_dual(problem: Problem, scaled_residual: np.ndarray) -> np.ndarray:
    """The smoothed loss's slope; the band is where the scaled residual lies in [-1, 1]."""
    slope = np.clip(scaled_residual, -1, 1)
    return slope if problem.low else (slope + 1) / 2


def distances(residual: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """How far the coefficients must move to fit each row; a row of zeros is out of reach."""
    return np.where(spread > 1e-20, np.abs(residual) / spread, np.inf)


def band_width(residual: np.ndarray, spread: np.ndarray, rows: int) -> float:
    """The multiple of ``spread`` that holds this many residuals."""
    scores = distances(residual, spread)
    rank = max(0, min(rows, int((scores < np.inf).sum()) - 1))
    return max(float(np.partition(scores, rank)[rank]), 1e-10 * float(np.abs(residual).mean()), 1e-100)


def descend(problem: Problem, guess: Guess, band: int, goal: int, search: Search) -> tuple[Guess, int, float]:
    """Halve the band, and minimise, until it holds ``goal`` rows; also returns the band and its width."""
    count, terms = problem.rows.shape
    in_range = np.all((problem.column_sums < 1e15) & (np.abs(guess.root.diagonal()) < 1e15))
    single = guess.condition < 1e5 and in_range and count * terms <= 2 * COPY_ENTRIES
    rows = single_precision(problem.rows) if single else problem.rows
    patience = 6 + terms**2 // (5 * count)  # steps before a new Hessian is worth its cost
    residual = problem.residual(guess.coef)
    while True:
        last = last_band(guess) if goal < 2.5 * last_band(guess) else goal
        band = last if band < 3 * last else band // 2
        for attempt in range(_REFRESHES + 1):
            width = band_width(residual, guess.spread, band)
            if count * terms > 2 * COPY_ENTRIES:  # a pass over all rows costs more than a close Hessian
                root = hessian_root(problem, guess, residual, width, search.rng, _CLOSE_SAMPLE)
                guess = guess._replace(root=root)
            coef, residual, settled = _minimise(problem, rows, guess, residual, width, patience, search)
            guess = guess._replace(coef=coef)
            if settled or attempt == _REFRESHES:
                break
            guess = refreshed(problem, rows, guess, residual, width, search.rng)
        if band == last:
            return guess, band, width


def _minimise(
    problem: Problem, rows: Rows, guess: Guess, residual: np.ndarray, width: float, steps: int, search: Search
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The coefficients and residuals after some steps, and whether the band's rows have stopped moving."""
    coef, root, inverse_widths = guess.coef, guess.root, 1 / (width * guess.spread)
    next_direction, position, unit = search.directions(len(coef)), np.zeros(len(coef)), 0.0
    for step in range(steps):
        if not search.budget.take("smooth phase"):
            return coef, residual, True
        scaled = residual * inverse_widths
        downhill = product(root.T, rows.transpose_times(huber_dual(problem, scaled)) - problem.penalty * coef)
        unit = unit or np.sqrt(dot(downhill, downhill)) or 1.0
        direction = next_direction(position, downhill / -unit)
        d_coef = product(root, direction)
        d_fit = rows.times(d_coef)
        d_scaled, bend = d_fit * inverse_widths, dot(d_coef, problem.penalty * d_coef)
        distance = _line_search(problem, scaled, d_scaled, d_fit, dot(downhill, direction), bend)
        position = position + distance * direction
        coef, residual = coef + distance * d_coef, residual - distance * d_fit
        moves = d_scaled[np.abs(scaled) < 1]
        if step and distance**2 * dot(moves, moves) <= _SETTLED**2 * len(moves):
            return coef, residual, True
    return coef, residual, False


def _line_search(
    problem: Problem, scaled: np.ndarray, d_scaled: np.ndarray, d_fit: np.ndarray, slope: float, bend: float
) -> float:
    """Where the descent ``slope`` vanishes, by Newton's method inside a bracket."""
    half = (1 - problem.low) / 2
    bends, start = half * d_scaled * d_fit, np.clip(scaled, -1, 1)
    low, high, distance, left, moved = 0.0, np.inf, 0.0, slope, scaled
    if not slope > 0:
        return 0.0
    for _ in range(12):
        distance += left / (bend + dot(bends, np.abs(moved) < 1) + 1e-6 * bends.sum() + 1e-300)
        if not low < distance < high:
            distance = (low + high) / 2
        moved = scaled - distance * d_scaled
        left = slope - distance * bend + half * dot(np.clip(moved, -1, 1) - start, d_fit)
        if abs(left) < 0.1 * slope:
            return distance
        low, high = (distance, high) if left > 0 else (low, distance)
    return low
