"""An approximate optimum, and the geometry of the loss around it, estimated from samples and sketches."""

from typing import NamedTuple

import numpy as np

from .backends.blas import dot, product
from .backends.rows import Rows
from .problem import Problem
from .whitening import inverse_root

_SAMPLE = 6  # rows for each term in a sampled Gram matrix
_SKETCH = 24  # random directions in an estimate of leverage


class Guess(NamedTuple):
    """``root @ root.T`` is proportional to the inverse Hessian near ``coef``.

    ``spread`` is how far each row's fit moves when the coefficients do: the root of its leverage, scaled to
    a mean of 1. ``order`` is how many rows the optimum may fit exactly: the terms, or fewer with a penalty.
    ``condition`` is that of the columns.
    """

    coef: np.ndarray
    root: np.ndarray
    spread: np.ndarray
    order: int
    condition: float


def first_guess(problem: Problem, rng: np.random.Generator) -> Guess:
    """Zero coefficients, and the geometry of least squares: from a sample, unless that misses some rows."""
    count, terms = problem.rows.shape
    damping = problem.penalty * np.abs(problem.target).mean() + 1e-12 * problem.column_sums**2 / count
    share = max(_SAMPLE * terms, 2**24 / terms**2) / count
    for scale in [(rng.random(count) < share) / np.sqrt(share)] * (share < 0.5) + [None]:
        gram = problem.rows.gram(scale)
        root, condition = inverse_root(gram, gram.diagonal() + damping)
        leverage = _leverage(problem.rows, root, rng)
        if leverage.sum() < 2 * terms:
            break
    return Guess(
        np.zeros(terms), root, _unit_mean(np.sqrt(leverage)), _order(problem, root, damping), condition
    )


def refreshed(
    problem: Problem, rows: Rows, guess: Guess, residual: np.ndarray, width: float, rng: np.random.Generator
) -> Guess:
    """The guess with the geometry of the smoothed loss."""
    root = hessian_root(problem, guess, residual, width, rng, _SAMPLE)
    spread = _unit_mean(np.sqrt(guess.spread * np.sqrt(_leverage(rows, root, rng))))  # move halfway
    return guess._replace(root=root, spread=spread, order=_order(problem, root, problem.penalty))


def hessian_root(
    problem: Problem,
    guess: Guess,
    residual: np.ndarray,
    width: float,
    rng: np.random.Generator,
    rows_per_term: int,
) -> np.ndarray:
    """A ``root`` for the smoothed loss, sampled from its band and, thinly, from the rows beyond."""
    widths = width * guess.spread
    curvature = (1 - problem.low) / 2 / widths / np.maximum(1, np.abs(residual) / widths) ** 2
    chance = curvature * guess.spread**2
    chance = np.minimum(1, chance * (rows_per_term * guess.order / chance.sum()))
    drawn = rng.random(len(chance)) < chance
    gram = problem.rows.gram(np.sqrt(np.divide(curvature, chance, out=np.zeros(len(chance)), where=drawn)))
    floor = 1e-12 * problem.column_sums**2 / len(chance) * np.median(curvature)
    return inverse_root(gram, gram.diagonal() + problem.penalty + floor)[0]


def _leverage(rows: Rows, root: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sketch = rng.standard_normal((len(root), _SKETCH)) / np.sqrt(_SKETCH)
    return rows.row_squares(product(root, sketch))


def _unit_mean(values: np.ndarray) -> np.ndarray:
    return values / (values.mean() or 1) + 1e-30


def _order(problem: Problem, root: np.ndarray, damping: np.ndarray) -> int:
    """The sum of the leverages."""
    if not problem.penalty.any():
        return len(root)
    return max(1, int(len(root) - dot(damping, np.einsum("ij,ij->i", root, root))))
