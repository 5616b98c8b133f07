"""Dense products and factors, without copies, all through SciPy's BLAS.

NumPy ships a second BLAS. Its idle threads spin against SciPy's, so the solver never uses ``@``.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import bandwidth, get_blas_funcs, get_lapack_funcs
from scipy.linalg.blas import ddot, dnrm2

EPS = float(np.finfo(np.float64).eps)

ByRow = Float[np.ndarray, " rows"]
ByTerm = Float[np.ndarray, " terms"]
Matrix = Float[np.ndarray, "height width"]
Index = Int[np.ndarray, " chosen"]


def _column_major(matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """The matrix or its transpose, whichever BLAS can read in place, and whether it is the transpose."""
    return (matrix, False) if matrix.flags.f_contiguous else (matrix.T, True)


def dot(a: np.ndarray, b: np.ndarray) -> float:
    return ddot(a, b) if len(a) else 0.0


def norm(a: np.ndarray) -> float:
    return dnrm2(a) if len(a) else 0.0


def row_squares(matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", matrix, matrix)


def product(matrix: np.ndarray, other: np.ndarray) -> np.ndarray:
    """``matrix @ other``, in the precision of ``matrix``."""
    if not matrix.size or not other.size:
        return np.zeros(matrix.shape[:1] + other.shape[1:], matrix.dtype)
    a, flip_a = _column_major(matrix)
    if other.ndim == 1:
        return get_blas_funcs("gemv", (a,))(1.0, a, other, trans=flip_a)
    b, flip_b = _column_major(other)
    return get_blas_funcs("gemm", (a,))(1.0, b, a, trans_a=not flip_b, trans_b=not flip_a).T


def transformed(matrix: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """``matrix @ transform``, at half the cost if ``transform`` is upper triangular."""
    if not matrix.size or transform.shape != (matrix.shape[1],) * 2 or bandwidth(transform)[0]:
        return product(matrix, transform)
    return get_blas_funcs("trmm", (matrix,))(1.0, transform, matrix.T, trans_a=True).T


def add_gram(total: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Add ``matrix.T @ matrix`` in place to the lower triangle of a column-major ``total``."""
    if not matrix.size:
        return total
    a, flipped = _column_major(matrix)
    return get_blas_funcs("syrk", (a,))(1.0, a, 1.0, total, trans=not flipped, lower=True, overwrite_c=True)


def cholesky(lower: np.ndarray, ridge: float) -> np.ndarray:
    """The factor of a semidefinite matrix whose diagonal is raised by ``ridge`` of itself, or by more."""
    potrf = get_lapack_funcs("potrf", (lower,))
    diagonal = lower.diagonal()
    diagonal = np.where(diagonal > 0, diagonal, diagonal.max(initial=0) or 1)
    while ridge < 100:
        shifted = lower.copy(order="F")
        np.fill_diagonal(shifted, diagonal * (1 + ridge))
        factor, failed = potrf(shifted, lower=True, overwrite_a=True)
        if not failed:
            return factor
        ridge = 30 * max(ridge, float(np.finfo(lower.dtype).eps))
    raise FloatingPointError("the matrix is not finite")


def cholesky_solve(factor: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """``inv(factor @ factor.T) @ vector``, in float64 whatever the factor's precision."""
    trsv = get_blas_funcs("trsv", (factor,))
    return trsv(factor, trsv(factor, vector, lower=True), lower=True, trans=1).astype(float, copy=False)


def inverse_transpose(factor: np.ndarray) -> np.ndarray:
    """The upper triangular ``inv(factor).T``."""
    return get_lapack_funcs("trtri", (factor,))(factor, lower=True)[0].T


def inverse_root(gram: Matrix, damping: ByTerm) -> tuple[np.ndarray, float]:
    """An upper triangular T with ``T @ T.T`` the inverse of ``gram``, after damping and a tiny ridge.

    Also an estimate of the condition number of the columns, scaled to unit length.
    """
    diagonal = gram.diagonal() + damping
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    unit = gram * scale
    unit *= scale[:, None]
    np.fill_diagonal(unit, 1)
    inverse = inverse_transpose(cholesky(unit, 8 * EPS * np.sqrt(len(scale))))
    condition = np.sqrt(np.einsum("ij,ij->", inverse, inverse)) if diagonal.all() else np.inf
    inverse *= scale[:, None]
    return inverse, float(condition)
