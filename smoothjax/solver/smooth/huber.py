"""The smooth phase: conjugate gradients on Huber's loss, whose quadratic band narrows stage by stage.

The band is set by a count of rows, not by a width, so nothing depends on the units of y. The steps are
preconditioned by the geometry of the loss, which is estimated from samples and sketches.
"""

from typing import NamedTuple

import numpy as np

from ..backends.blas import ByRow, ByTerm, Matrix, dot, inverse_root, product, row_squares
from ..backends.rows import COPY_ENTRIES, DenseRows, Rows, copy_rows
from ..problem import Budget, Problem

_SAMPLE = 6  # rows for each term in a sampled Gram matrix
_SKETCH = 24  # random directions in an estimate of leverage
_SINGLE_CONDITION = 1e5  # float32 keeps two digits of a step on columns that are this ill-conditioned
_REFRESHES = 4  # at most, in one stage
_CLOSE_SAMPLE = 100  # rows for each term
_SETTLED = 0.07  # a stage ends when a step moves the rows in the band by this share of its width


class SmoothFit(NamedTuple):
    """The state of the smooth phase on one problem.

    ``root @ root.T`` is proportional to the inverse Hessian near ``coef``. ``spread`` is how far each row's
    fit moves when the coefficients do: the root of its leverage, scaled to a mean of 1. ``order`` is how many
    rows the optimum may fit exactly: the terms, or fewer with a penalty. ``condition`` is that of the
    columns. The loss is quadratic where ``abs(residual) < width * spread``, which holds ``band`` rows.
    """

    problem: Problem
    budget: Budget
    rng: np.random.Generator
    coef: ByTerm
    residual: ByRow
    root: Matrix
    spread: ByRow
    order: int
    condition: float
    band: int
    width: float = 1.0


def first_fit(problem: Problem, budget: Budget) -> SmoothFit:
    """Zero coefficients, and the geometry of least squares: from a sample, which takes in rows it missed."""
    (count, terms), rng = problem.rows.shape, np.random.default_rng(0)
    damping = problem.penalty * np.abs(problem.target).mean() + 1e-12 * problem.column_sums**2 / count
    chances, draws = np.full(count, max(_SAMPLE * terms, 2**24 / terms**2) / count), rng.random(count)
    for attempt in range(3):
        scale = (draws < chances) / np.sqrt(chances) if attempt < 2 and chances.mean() < 0.5 else None
        root, condition = inverse_root(problem.rows.gram(scale), damping)
        leverage = problem.rows.leverage(root, rng, _SKETCH)
        if scale is None or leverage.sum() < 2 * terms:
            break
        chances = np.minimum(1, chances + _SAMPLE / 2 * leverage)
    spread, order = _unit_mean(np.sqrt(leverage)), _order(problem, root, damping)
    coef, residual = np.zeros(terms), problem.target
    return SmoothFit(problem, budget, rng, coef, residual, root, spread, order, condition, count)


def _refreshed(guess: SmoothFit, rows: Rows) -> SmoothFit:
    """The guess with the geometry of the smoothed loss. ``rows`` are the problem's, perhaps in float32."""
    root = _hessian_root(guess, _SAMPLE)
    leverage = rows.leverage(root, guess.rng, _SKETCH)
    spread = _unit_mean(np.sqrt(guess.spread * np.sqrt(leverage)))  # move halfway
    return guess._replace(root=root, spread=spread, order=_order(guess.problem, root, guess.problem.penalty))


def _hessian_root(guess: SmoothFit, rows_per_term: int) -> Matrix:
    """A ``root`` for the smoothed loss, sampled from its band and, thinly, from the rows beyond."""
    problem, widths = guess.problem, guess.width * guess.spread
    curvature = (1 - problem.low) / 2 / widths / np.maximum(1, np.abs(guess.residual) / widths) ** 2
    chance = curvature * guess.spread**2
    chance = np.minimum(1, chance * (rows_per_term * guess.order / chance.sum()))
    drawn = guess.rng.random(len(chance)) < chance
    gram = problem.rows.gram(np.sqrt(np.divide(curvature, chance, out=np.zeros(len(chance)), where=drawn)))
    floor = 1e-12 * problem.column_sums**2 / len(chance) * np.median(curvature)
    return inverse_root(gram, problem.penalty + floor)[0]


def _unit_mean(values: ByRow) -> np.ndarray:
    return values / (values.mean() or 1) + 1e-30


def _order(problem: Problem, root: Matrix, damping: ByTerm) -> int:
    """The sum of the leverages."""
    damped = dot(damping, row_squares(root)) if problem.penalty.any() else 0
    return max(1, int(len(root) - damped))


def last_band(guess: SmoothFit) -> int:
    """The fewest rows that a band can hold and still pin the coefficients down."""
    return 2 * guess.order + 50


def huber_dual(problem: Problem, scaled_residual: ByRow) -> np.ndarray:
    """The smoothed loss's derivative; the band is where the scaled residual lies in [-1, 1]."""
    return (np.clip(scaled_residual, -1, 1) * (1 - problem.low) + (1 + problem.low)) / 2


def distances(residual: ByRow, spread: ByRow) -> np.ndarray:
    """How far the coefficients must move to fit each row; a row of zeros is out of reach."""
    return np.where(spread > 1e-20, np.abs(residual) / spread, np.inf)


def band_width(residual: ByRow, spread: ByRow, rows: int) -> float:
    """The multiple of ``spread`` that holds this many residuals."""
    scores = distances(residual, spread)
    rank = max(0, min(rows, int((scores < np.inf).sum()) - 1))
    return max(float(np.partition(scores, rank)[rank]), 1e-10 * float(np.abs(residual).mean()), 1e-100)


def descend(guess: SmoothFit, goal: int) -> SmoothFit:
    """Halve the band, and minimise, until it holds ``goal`` rows."""
    problem = guess.problem
    count, terms = problem.rows.shape
    in_range = np.all((problem.column_sums < 1e15) & (np.abs(guess.root.diagonal()) < 1e15))
    too_large = count * terms > 2 * COPY_ENTRIES  # to copy; a pass then costs more than a close Hessian
    single = guess.condition < _SINGLE_CONDITION and in_range and not too_large
    rows = DenseRows(copy_rows(problem.rows, dtype=np.float32)) if single else problem.rows
    patience = 6 + terms**2 // (5 * count)  # steps before a new Hessian is worth its cost
    is_even = guess.spread.std() < guess.spread.mean() / 2
    guess = guess._replace(residual=problem.residual(guess.coef))
    while True:
        narrowest = last_band(guess)
        last = narrowest if goal < 2.5 * narrowest else goal
        band = last if guess.band < 3 * last else guess.band // 2
        for attempt in range(_REFRESHES + 1):
            guess = guess._replace(band=band, width=band_width(guess.residual, guess.spread, band))
            if too_large:
                guess = guess._replace(root=_hessian_root(guess, _CLOSE_SAMPLE))
            guess, settled = _minimise(guess, rows, patience)
            # If leverage is uneven, screening needs the last fit to settle in its own geometry.
            if (settled and (attempt or band > last or is_even)) or attempt == _REFRESHES:
                break
            guess = _refreshed(guess, rows)
        if band == last:
            return guess._replace(residual=problem.residual(guess.coef)) if single else guess


def _minimise(guess: SmoothFit, rows: Rows, steps: int) -> tuple[SmoothFit, bool]:
    """The guess after some of Polak and Ribiere's steps, and whether the band's rows have stopped moving."""
    problem, root, inverse_widths = guess.problem, guess.root, 1 / (guess.width * guess.spread)
    direction = downhill = np.zeros(len(root))
    for step in range(steps):
        if not guess.budget.take("smooth phase"):
            return guess, True
        scaled = guess.residual * inverse_widths
        descent = rows.transpose_times(huber_dual(problem, scaled)) - problem.penalty * guess.coef
        last, downhill = downhill, product(root.T, descent)
        momentum = max(0, dot(downhill, downhill - last) / (dot(last, last) or np.inf))
        conjugate = downhill + momentum * direction
        direction = conjugate if dot(conjugate, downhill) > 0 else downhill
        d_coef = product(root, direction)
        d_fit = rows.times(d_coef)
        d_scaled, curvature = d_fit * inverse_widths, dot(d_coef, problem.penalty * d_coef)
        distance = _line_search(problem, scaled, (d_scaled, d_fit), dot(downhill, direction), curvature)
        coef, residual = guess.coef + distance * d_coef, guess.residual - distance * d_fit
        guess = guess._replace(coef=coef, residual=residual)
        moves = d_scaled[np.abs(scaled) < 1]
        if step and distance**2 * dot(moves, moves) <= _SETTLED**2 * len(moves):
            return guess, True
    return guess, False


def _line_search(
    problem: Problem, scaled: ByRow, changes: tuple[ByRow, ByRow], rate: float, curvature: float
) -> float:
    """Where the ``rate`` of descent vanishes, by Newton's method inside a bracket."""
    d_scaled, d_fit = changes
    half = (1 - problem.low) / 2
    curvatures, start = half * d_scaled * d_fit, np.clip(scaled, -1, 1)
    low, high, distance, left, moved = 0.0, np.inf, 0.0, rate, scaled
    if not rate > 0:
        return 0.0
    for _ in range(12):
        distance += left / (curvature + dot(curvatures, np.abs(moved) < 1) + 1e-6 * curvatures.sum() + 1e-300)
        if not low < distance < high:
            distance = (low + high) / 2
        moved = scaled - distance * d_scaled
        left = rate - distance * curvature + half * dot(np.clip(moved, -1, 1) - start, d_fit)
        if abs(left) < 0.1 * rate:
            return distance
        low, high = (distance, high) if left > 0 else (low, distance)
    return low
