"""An approximate optimum, and the geometry of the loss around it, estimated from samples and sketches."""

from typing import NamedTuple

import numpy as np

from .backends.blas import ByRow, ByTerm, Matrix, dot, product
from .backends.rows import Rows
from .budget import Budget
from .problem import Problem
from .whitening import inverse_root

_SAMPLE = 6  # rows for each term in a sampled Gram matrix
_SKETCH = 24  # random directions in an estimate of leverage


class Guess(NamedTuple):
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
    compiled: bool = False  # whether optax gives the directions


def first_guess(problem: Problem, budget: Budget) -> Guess:
    """Zero coefficients, and the geometry of least squares: from a sample, unless that misses some rows."""
    (count, terms), rng = problem.rows.shape, np.random.default_rng(0)
    damping = problem.penalty * np.abs(problem.target).mean() + 1e-12 * problem.column_sums**2 / count
    share = max(_SAMPLE * terms, 2**24 / terms**2) / count
    sample = (rng.random(count) < share) / np.sqrt(share)
    for scale in [sample, None] if share < 0.5 else [None]:
        gram = problem.rows.gram(scale)
        root, condition = inverse_root(gram, gram.diagonal() + damping)
        leverage = _leverage(problem.rows, root, rng)
        if leverage.sum() < 2 * terms:
            break
    spread, order = _unit_mean(np.sqrt(leverage)), _order(problem, root, damping)
    return Guess(problem, budget, rng, np.zeros(terms), problem.target, root, spread, order, condition, count)


def refreshed(guess: Guess, rows: Rows) -> Guess:
    """The guess with the geometry of the smoothed loss. ``rows`` are the problem's, perhaps in float32."""
    root = hessian_root(guess, _SAMPLE)
    spread = _unit_mean(np.sqrt(guess.spread * np.sqrt(_leverage(rows, root, guess.rng))))  # move halfway
    return guess._replace(root=root, spread=spread, order=_order(guess.problem, root, guess.problem.penalty))


def hessian_root(guess: Guess, rows_per_term: int) -> Matrix:
    """A ``root`` for the smoothed loss, sampled from its band and, thinly, from the rows beyond."""
    problem, widths = guess.problem, guess.width * guess.spread
    curvature = (1 - problem.low) / 2 / widths / np.maximum(1, np.abs(guess.residual) / widths) ** 2
    chance = curvature * guess.spread**2
    chance = np.minimum(1, chance * (rows_per_term * guess.order / chance.sum()))
    drawn = guess.rng.random(len(chance)) < chance
    gram = problem.rows.gram(np.sqrt(np.divide(curvature, chance, out=np.zeros(len(chance)), where=drawn)))
    floor = 1e-12 * problem.column_sums**2 / len(chance) * np.median(curvature)
    return inverse_root(gram, gram.diagonal() + problem.penalty + floor)[0]


def _leverage(rows: Rows, root: Matrix, rng: np.random.Generator) -> np.ndarray:
    sketch = rng.standard_normal((len(root), _SKETCH)) / np.sqrt(_SKETCH)
    return rows.row_squares(product(root, sketch))


def _unit_mean(values: ByRow) -> np.ndarray:
    return values / (values.mean() or 1) + 1e-30


def _order(problem: Problem, root: Matrix, damping: ByTerm) -> int:
    """The sum of the leverages."""
    if not problem.penalty.any():
        return len(root)
    return max(1, int(len(root) - dot(damping, np.einsum("ij,ij->i", root, root))))
