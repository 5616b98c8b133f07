"""The linear system of an interior-point step.

Given each row's ``curvature``, find the step with ``d_dual = curvature * (goal - rows @ d_coef)`` that
cancels an imbalance. Whitening lives only in here, so its rounding errors slow a step but never move the
point to which the steps converge.
"""

from collections.abc import Callable

import numpy as np

from .backends.blas import (
    EPS,
    ByRow,
    ByTerm,
    add_gram,
    cholesky,
    cholesky_solve,
    inverse_transpose,
    product,
    transformed,
)
from .backends.rows import COPY_ENTRIES, HostRows, blocks
from .problem import Problem
from .whitening import whitening

Solve = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""From (goal, imbalance) to (d_coef, rows @ d_coef, d_dual)."""

_SINGLE_TERMS = 100  # below this, float32 saves less than the copy costs


class NormalEquations:
    """Factors the (terms, terms) system, in float32 for as long as that is accurate."""

    def __init__(self, problem: Problem, size: float) -> None:
        self.problem, self.size = problem, size
        self._transform = transform = whitening(problem, size)
        count, self.rank = problem.rows.shape[0], transform.shape[1]
        root = np.sqrt(problem.penalty)
        self._penalty = HostRows(transform).gram(root) if root.any() else None
        self._white = self._single = None
        if count * self.rank <= 2 * COPY_ENTRIES:
            white = np.empty((count, self.rank))
            for block in blocks(*problem.rows.shape):
                white[block] = transformed(problem.rows.take(block), transform)
            self._white = HostRows(white)
            self._single = HostRows(white.astype(np.float32)) if self.rank >= _SINGLE_TERMS else None

    def least_squares(self) -> np.ndarray:
        pull = self.problem.rows.transpose_times(self.problem.target)
        return product(self._transform, product(self._transform.T, pull))

    def factor(self, curvature: ByRow, *, precise: bool = False) -> Solve:
        rows, white, transform = self.problem.rows, self._white, self._transform
        unit = float(curvature.max()) or 1.0
        factor, pivot = self._factor(np.sqrt(curvature / unit), unit, precise)

        def solve(goal: ByRow, imbalance: ByTerm) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            if white:  # the curvature would magnify the rounding errors of ill-conditioned columns
                pull = product(transform.T, imbalance) + white.transpose_times(curvature * goal)
            else:
                pull = product(transform.T, imbalance + rows.transpose_times(curvature * goal))
            step = cholesky_solve(factor, pull) / unit
            coef = product(transform, step)
            fit = white.times(step) if white else rows.times(coef)
            return coef, fit, curvature * (goal - fit)

        def refined(goal: ByRow, imbalance: ByTerm) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            coef, fit, dual = solve(goal, imbalance)
            more = solve(np.zeros_like(goal), imbalance + self.problem.imbalance(coef, dual))
            return coef + more[0], fit + more[1], dual + more[2]

        return refined if pivot < 1e-10 else solve

    def _factor(self, scale: ByRow, unit: float, precise: bool) -> tuple[np.ndarray, float]:
        """The Cholesky factor, and its least pivot as a share of the diagonal."""
        if precise:
            self._single = None
        white = self._single or self._white
        matrix = white.gram(scale) if white else self.problem.rows.gram(scale, self._transform)
        if self._penalty is not None:
            matrix += self._penalty / unit
        factor = cholesky(matrix, 4 * EPS)
        pivot = (factor.diagonal() ** 2 / np.maximum(matrix.diagonal(), 1e-30)).min(initial=1)
        if self._single and pivot < 1e-4:
            return self._factor(scale, unit, precise=True)
        if pivot < 3e-3:
            self._single = None
        if pivot < 1e-12 and white and self._penalty is not None and scale.all():
            # A small penalty is lost in the Gram matrix's rounding error, and recovered by a second one.
            inverse = inverse_transpose(factor)
            root = np.sqrt(self.problem.penalty / unit)[:, None] * product(self._transform, inverse)
            second = add_gram(white.gram(scale, inverse), root)
            factor = product(factor, cholesky(second, 4 * EPS))
        return factor, pivot
