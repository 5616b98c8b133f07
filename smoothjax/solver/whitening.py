"""Changes of variable that make the columns orthonormal."""

import numpy as np
from scipy.linalg import lapack

from .backends.blas import EPS, ByTerm, Matrix, add_gram, cholesky, inverse_transpose, product
from .problem import Problem


def inverse_root(gram: Matrix, diagonal: ByTerm) -> tuple[np.ndarray, float]:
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
