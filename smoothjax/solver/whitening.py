"""Changes of variable that make the columns orthonormal, and no more numerous than they need be."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, qr

from .backends.blas import EPS, add_gram, cholesky, inverse_transpose, product
from .backends.rows import HostRows
from .problem import Problem


def inverse_root(gram: np.ndarray, diagonal: np.ndarray) -> tuple[np.ndarray, float]:
    """An upper triangular T with ``T @ T.T`` the inverse of ``gram``, given this diagonal and a tiny ridge.

    Also an estimate of the condition number of the columns, scaled to unit length.
    """
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    unit = gram * scale
    unit *= scale[:, None]
    np.fill_diagonal(unit, 1)
    inverse = inverse_transpose(cholesky(unit, 8 * EPS * np.sqrt(len(scale))))
    condition = np.sqrt(np.einsum("ij,ij->", inverse, inverse)) if diagonal.all() else np.inf
    inverse *= scale[:, None]
    return inverse, float(condition)


def whitening(problem: Problem, size: float) -> np.ndarray:
    """A (terms, rank) matrix T that makes ``rows @ T``, stacked on the penalty's root, orthonormal.

    One Cholesky factor resolves condition numbers up to about 1e6. Beyond that, a second Gram matrix, of
    the roughly whitened columns, resolves up to about 1e13; what lies below counts as dependent.
    ``size`` is that of a typical residual, which weighs the penalty against the rows.
    """
    gram = problem.rows.gram()
    damping = problem.penalty * size
    rough, condition = inverse_root(gram, gram.diagonal() + damping)
    if condition < 1e6:
        return rough
    second = add_gram(problem.rows.gram(None, rough), np.sqrt(damping)[:, None] * rough)
    factor, pivots, rank, _ = lapack.dpstrf(second, tol=1e-13, lower=True)
    if not rank:
        return np.zeros((len(gram), 0))
    return product(rough[:, pivots[:rank] - 1], inverse_transpose(np.tril(factor[:rank, :rank])))


def narrowed(problem: Problem) -> tuple[Problem, Callable[[np.ndarray], np.ndarray]]:
    """A wide problem on at most twice as many columns as rows, and the map back to its coefficients.

    An optimum lies in the row space, for the free columns and for the penalised ones (scaled to a unit
    penalty) separately, so each group is replaced by the triangle of its transpose's QR factors.
    """
    matrix, penalty = problem.rows.take(slice(None)), problem.penalty
    sizes = problem.column_sums
    scale = 1 / np.where(penalty > 0, np.sqrt(penalty), np.where(sizes > 0, sizes, 1))
    free, penalised = np.flatnonzero(penalty == 0), np.flatnonzero(penalty)
    columns = matrix.T[free] * scale[free, None]
    lengths = np.abs(columns).max(
        axis=0, initial=1e-300
    )  # a light row counts towards the rank like any other
    columns /= lengths
    free_basis, triangle, order = qr(columns, mode="economic", pivoting=True)
    pivots = np.abs(triangle.diagonal())
    noise = 1e-14 * pivots.max(initial=0)  # it must neither become a column nor tell equal rows apart
    rank = np.count_nonzero(pivots > noise)
    triangle[np.abs(triangle) <= noise] = 0
    basis, penalised_triangle = qr(matrix.T[penalised] * scale[penalised, None], mode="economic")
    narrow = np.hstack([(triangle[:rank, np.argsort(order)] * lengths).T, penalised_triangle.T])

    def widen(narrow_coef: np.ndarray) -> np.ndarray:
        coef = np.empty(len(scale))
        coef[free] = product(free_basis[:, :rank], narrow_coef[:rank])
        coef[penalised] = product(basis, narrow_coef[rank:])
        return coef * scale

    unit_penalty, sums = 1.0 * (np.arange(narrow.shape[1]) >= rank), np.abs(narrow).sum(axis=0)
    return problem._replace(rows=HostRows(narrow), penalty=unit_penalty, column_sums=sums), widen
