"""The normalised polynomial kernel, which spans a polynomial space without a list of its terms.

With u(t) = (1, t) / sqrt(1 + |t|^2), the kernel (u(t) . u(s))^degree is a polynomial in t of that degree,
divided by (1 + |t|^2)^(degree / 2). The divisor keeps every sign, and bounds the values far from the data.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csc_array

from ...core import namespace
from ...core.blocks import block_size, spans
from ...core.types import AnyArray

_CLUSTER_STEPS = 3
_CLUSTER_ROWS = 12  # for each landmark
_CACHED_ENTRIES = 2**17


def lift(t: AnyArray) -> AnyArray:
    """u(t) for points (..., k)."""
    xp = namespace(t)
    padded = xp.concatenate([xp.ones_like(t[..., :1]), t], axis=-1)
    padded /= xp.abs(padded).max(axis=-1, keepdims=True)  # so that no square overflows
    padded /= xp.sqrt((padded * padded).sum(axis=-1, keepdims=True))
    return padded


def power(base: AnyArray, exponent: int) -> AnyArray:
    """By repeated squaring, which is many times faster than NumPy's ``**``."""
    if exponent < 2:
        return base if exponent else namespace(base).ones_like(base)
    result = power(base, exponent // 2)
    if exponent < 4:
        result = result * result
    else:  # in place, since it is no longer the caller's array
        result *= result
    if exponent % 2:
        result *= base
    return result


def draw_landmarks(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most ``count`` distinct rows, in random order."""
    distinct: dict[bytes, int] = {}
    for place in rng.permutation(len(rows))[: 8 * count]:
        distinct.setdefault(rows[place].tobytes(), place)
        if len(distinct) == count:
            break
    return rows[list(distinct.values())]


def cluster_landmarks(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Drawn landmarks after a few steps of k-means, which serve about as well as twice as many.

    SciPy's k-means takes five times as long, and scikit-learn's a second to import.
    """
    centres = draw_landmarks(rows, count, rng)
    if len(centres) < count:  # every distinct row has its own
        return centres
    rows = rows[rng.permutation(len(rows))[: _CLUSTER_ROWS * count]]
    points = np.hstack([rows, np.ones((len(rows), 1))], dtype=np.float32)
    for _ in range(_CLUSTER_STEPS):
        closeness = np.vstack([centres.T, -(centres**2).sum(axis=1) / 2]).astype(np.float32)
        blocks = spans(len(rows), block_size(count, _CACHED_ENTRIES))
        nearest = np.concatenate([(points[block] @ closeness).argmax(axis=1) for block in blocks])
        members = csc_array((np.ones(len(rows)), nearest, np.arange(len(rows) + 1)), (count, len(rows)))
        sizes = np.bincount(nearest, minlength=count)[:, None]
        np.divide(members @ rows, sizes, out=centres, where=sizes > 0)
    return centres


def orthonormal_span(lifted: np.ndarray, degree: int, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Drop the landmarks that the others span, by pivoted Cholesky.

    Returns the places of those kept, and the upper triangular ``mixing`` for which the functions
    ``kernel(t, kept) @ mixing`` are orthonormal in the kernel's norm.
    """
    factor, order, rank, _ = lapack.dpstrf(power(lifted @ lifted.T, degree), tol=tolerance)
    return order[:rank] - 1, lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]


def gradient_in_t(lifted: np.ndarray, landmarks: np.ndarray, by_cosines: np.ndarray) -> np.ndarray:
    """The gradient in t of a function, from its gradient in the cosines ``lifted @ landmarks.T``."""
    along = (landmarks.T @ by_cosines.T).T  # NumPy is slow along short rows
    tangent = along - lifted * (along * lifted).sum(axis=1, keepdims=True)
    return tangent[:, 1:] * lifted[:, :1]
