"""The linear system of an interior-point step.

Given each row's ``curvature``, find the step with ``d_dual = curvature * (goal - rows @ d_coef)`` that
cancels an infeasibility. Whitening lives only in here, so its rounding errors slow a step but never move the
point to which the steps converge.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from ..backends import blas
from ..backends.blas import EPS, ByRow, ByTerm, product
from ..backends.rows import COPY_ENTRIES, DenseRows, blocks
from ..problem import Problem

Solve = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""From (goal, infeasibility) to (d_coef, rows @ d_coef, d_dual)."""

_SINGLE_TERMS = 100  # below this, float32 saves less than the copy costs


def whitening(problem: Problem, size: float) -> np.ndarray:
    """A (terms, rank) matrix T that makes ``rows @ T``, stacked on the penalty's root, orthonormal.

    One Cholesky factor resolves condition numbers up to about 1e6. Beyond that, a second Gram matrix, of
    the roughly whitened columns, resolves up to about 1e13; what lies below counts as dependent.
    ``size`` is that of a typical residual, which weighs the penalty against the rows.
    """
    damping = problem.penalty * size
    rough, condition = blas.inverse_root(problem.rows.gram(), damping)
    if condition < 1e6:
        return rough
    second = blas.add_gram(problem.rows.gram(None, rough), np.sqrt(damping)[:, None] * rough)
    factor, pivots, rank, _ = lapack.dpstrf(second, tol=1e-13, lower=True)
    if not rank:
        return np.zeros((len(rough), 0))
    return product(rough[:, pivots[:rank] - 1], blas.inverse_transpose(np.tril(factor[:rank, :rank])))


class NormalEquations:
    """Factors the (terms, terms) system, in float32 for as long as that is accurate."""

    def __init__(self, problem: Problem, size: float) -> None:
        self.problem, self.size = problem, size
        self._transform = transform = whitening(problem, size)
        count, self.rank = problem.rows.shape[0], transform.shape[1]
        root = np.sqrt(problem.penalty)
        self._penalty = DenseRows(transform).gram(root) if root.any() else None
        self._white = self._single = None
        if count * self.rank <= 2 * COPY_ENTRIES:
            white = np.empty((count, self.rank))
            for block in blocks(*problem.rows.shape):
                white[block] = blas.transformed(problem.rows.take(block), transform)
            self._white = DenseRows(white)
            self._single = DenseRows(white.astype(np.float32)) if self.rank >= _SINGLE_TERMS else None

    def least_squares(self) -> np.ndarray:
        right_side = self.problem.rows.transpose_times(self.problem.target)
        return product(self._transform, product(self._transform.T, right_side))

    def factor(self, curvature: ByRow, *, precise: bool = False) -> Solve:
        rows, white, transform = self.problem.rows, self._white, self._transform
        unit = float(curvature.max()) or 1.0
        factor, pivot = self._factor(np.sqrt(curvature / unit), unit, precise)

        def solve(goal: ByRow, infeasibility: ByTerm) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            if white:  # the curvature would magnify the rounding errors of ill-conditioned columns
                right_side = product(transform.T, infeasibility) + white.transpose_times(curvature * goal)
            else:
                right_side = product(transform.T, infeasibility + rows.transpose_times(curvature * goal))
            step = blas.cholesky_solve(factor, right_side) / unit
            coef = product(transform, step)
            fit = white.times(step) if white else rows.times(coef)
            return coef, fit, curvature * (goal - fit)

        def refined(goal: ByRow, infeasibility: ByTerm) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            coef, fit, dual = solve(goal, infeasibility)
            more = solve(np.zeros_like(goal), infeasibility + self.problem.infeasibility(coef, dual))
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
        factor = blas.cholesky(matrix, 4 * EPS)
        pivot = (factor.diagonal() ** 2 / np.maximum(matrix.diagonal(), 1e-30)).min(initial=1)
        if self._single and pivot < 1e-4:
            return self._factor(scale, unit, precise=True)
        if pivot < 3e-4:
            self._single = None
        if pivot < 1e-12 and white and self._penalty is not None and scale.all():
            # A small penalty is lost in the Gram matrix's rounding error, and recovered by a second one.
            inverse = blas.inverse_transpose(factor)
            root = np.sqrt(self.problem.penalty / unit)[:, None] * product(self._transform, inverse)
            second = blas.add_gram(white.gram(scale, inverse), root)
            factor = product(factor, blas.cholesky(second, 4 * EPS))
        return factor, pivot
