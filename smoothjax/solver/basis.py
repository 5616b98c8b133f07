"""The optimal basis of a solution, and the inverse of the linear system that its derivatives solve.

With the rows B of the basis held at their residuals, a change of the coefficients and of those rows' duals
obeys ``penalty * d_coef - A[B].T @ d_dual = pull`` and ``A[B] @ d_coef = shift``.
"""

import numpy as np
from scipy.linalg import lapack, qr

from .backends.blas import ByRow, Index, Matrix, product, row_squares
from .problem import FREE_ROOM, Request
from .solution import Solution

_INDEPENDENT = 1e-13  # of a row's length: a smaller part outside the span of the others is rounding error
_FITTED = 1e-13  # of the terms of a row's residual: what counts as zero


def linearised(request: Request, solution: Solution, residual: ByRow) -> tuple[Index, Matrix]:
    """The basis, padded with the number of rows to the lesser side of A, and the inverse, padded with 0.

    The basis is a largest independent set of the rows whose duals are inside their boxes. Where the optimum
    is not unique, the rows nearest to the fit complete it. Directions that change no row get no derivative.
    """
    A, (count, terms) = request.rows.take(slice(None)), request.rows.shape
    counted = request.factor != 0
    low, high = request.box()
    room = np.minimum(solution.dual - low, high - solution.dual)
    fitted = np.abs(residual) <= _FITTED * request.rows.magnitudes(np.arange(count), solution.coef)
    free = np.flatnonzero(room > np.where(fitted, 0, FREE_ROOM * np.abs(request.factor)))

    units = 1 / _positive(np.abs(A[free if len(free) >= terms else counted]).max(axis=0, initial=0))
    lengths = _positive(np.sqrt(row_squares(A * units)))
    rows = A * units / lengths[:, None]
    chosen, flat = _independent(rows[free], np.eye(terms))
    flat = _independent(np.eye(terms)[request.penalty > 0], flat)[1]
    basis, outside = list(free[chosen]), product(rows, flat) * counted[:, None]
    while (sizes := np.sqrt(row_squares(outside))).max() > _INDEPENDENT:
        candidates = np.flatnonzero(sizes > _INDEPENDENT)
        nearest = candidates[np.argmin(np.abs(residual / lengths)[candidates] / sizes[candidates])]
        rest = qr(outside[nearest, :, None])[0][:, 1:]
        basis, outside, flat = [*basis, nearest], product(outside, rest), product(flat, rest)

    size, still = terms + len(basis), product(flat, flat.T)
    curvature = request.penalty * float(request.slope) * units**2
    stiffness = curvature.max() or 1.0
    system = np.zeros((size, size))
    system[:terms, :terms] = np.diag(curvature / stiffness) + still
    system[terms:, :terms], system[:terms, terms:] = rows[basis], -rows[basis].T
    *_, solved, singular = lapack.dgesv(system, np.eye(size))
    solved[:terms, :terms] -= still
    scale = np.append(units, stiffness / lengths[basis]) / np.sqrt(stiffness)
    inverse = np.zeros((terms + min(count, terms),) * 2)
    inverse[:size, :size] = np.nan if singular else scale[:, None] * solved * scale
    return np.append(basis, np.full(len(inverse) - size, count)), inverse


def _independent(rows: Matrix, space: Matrix) -> tuple[Index, Matrix]:
    """A largest set of these unit rows that is independent on a space, and the part of it that they miss."""
    if not rows.size or not space.size:
        return np.zeros(0, int), space
    turn, triangle, order = qr(product(rows, space).T, pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > _INDEPENDENT)
    return order[:rank], product(space, turn[:, rank:])


def _positive(sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes > 0, sizes, 1.0)
