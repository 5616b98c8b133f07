"""Changes of variable that make the columns orthonormal, and no more numerous than they need be."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, qr

from .blas import EPS, add_gram, cholesky, inverse_transpose, product
from .problem import Problem
from .rows import HostRows


def whitening(problem: Problem, gram: np.ndarray) -> np.ndarray:
    """A (terms, rank) matrix T that makes ``rows @ T``, stacked on the penalty's root, orthonormal.

    One Cholesky factor resolves condition numbers up to about 1e6. Beyond that, a second Gram matrix, of
    the roughly whitened columns, resolves up to about 1e13; what lies below counts as dependent.
    """
    terms = len(gram)
    damping = np.zeros(terms) if problem.penalty is None else problem.penalty * np.abs(problem.target).mean()
    squares = gram.diagonal() + damping
    scale = 1 / np.sqrt(np.where(squares > 0, squares, 1))
    unit = gram * scale * scale[:, None]
    np.fill_diagonal(unit, 1)
    ridge = 8 * EPS * np.sqrt(terms)
    inverse = inverse_transpose(cholesky(unit, ridge))
    rough = scale[:, None] * inverse
    if squares.all() and ridge * np.einsum("ij,ij->", inverse, inverse) < 0.01:
        return rough
    second = add_gram(problem.rows.gram(None, rough), np.sqrt(damping)[:, None] * rough)
    factor, pivots, rank, _ = lapack.dpstrf(second, tol=1e-13, lower=True)
    if not rank:
        return np.zeros((terms, 0))
    return product(rough[:, pivots[:rank] - 1], inverse_transpose(np.tril(factor[:rank, :rank])))


def whitened(problem: Problem, transform: np.ndarray) -> Problem:
    """The problem in the variables z of ``coef = transform @ z``."""
    penalty = problem.penalty
    if penalty is not None:
        penalty = product(transform.T, penalty[:, None] * transform)
    matrix = problem.rows.take(np.arange(len(problem.target)))
    return Problem(HostRows(product(matrix, transform)), problem.target, problem.low, penalty)


def narrowed(problem: Problem, matrix: np.ndarray) -> tuple[Problem, Callable[[np.ndarray], np.ndarray]]:
    """A wide problem on at most twice as many columns as rows, and the map back to its coefficients.

    An optimum lies in the row space, for the free columns and for the penalised ones (scaled to a unit
    penalty) separately, so each group is replaced by the triangle of its transpose's QR factors.
    """
    penalty = np.zeros(matrix.shape[1]) if problem.penalty is None else problem.penalty
    sizes = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    scale = 1 / np.where(penalty > 0, np.sqrt(penalty), np.where(sizes > 0, sizes, 1))
    groups = [np.flatnonzero(group) for group in (penalty == 0, penalty > 0)]
    factors = [
        qr(matrix.T[group] * scale[group, None], mode="economic", overwrite_a=True) for group in groups
    ]
    widths = [len(triangle) for _, triangle in factors]

    def widen(narrow_coef: np.ndarray) -> np.ndarray:
        coef = np.empty(len(scale))
        for group, (basis, _), part in zip(groups, factors, np.split(narrow_coef, widths[:1]), strict=True):
            coef[group] = product(basis, part)
        return coef * scale

    columns = []
    for _, triangle in factors:  # a direction that is only rounding noise must not be scaled up later
        lengths = np.linalg.norm(triangle, axis=1, keepdims=True)
        columns.append(np.where(lengths > 64 * EPS * lengths.max(initial=0), triangle, 0).T)
    narrow_penalty = np.repeat([0.0, 1.0], widths) if widths[1] else None
    return Problem(HostRows(np.hstack(columns)), problem.target, problem.low, narrow_penalty), widen
