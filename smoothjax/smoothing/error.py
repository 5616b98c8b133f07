"""The smoothed error of Eq. (1)."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..concepts import Concept
from ..concepts.base import Measured
from ..core import Seed, as_points, is_traced, refuse_unless, require
from .common import as_noise, in_working_precision, lines_for, map_points, report
from .operators import LARGEST_ROUNDING, batch_size, smooth_at


def smoothed_error(
    f: Concept, X: Any, y: Any, sigma: Any, *, with_error: bool = False, samples: int = 2048, seed: Seed = 0
) -> Any:
    """The term inside Eq. (1) on a sample: the mean over rows of P_z[f(x + sigma z) != y], for y = +-1.

    The options are those of `gaussian_smooth`. The error is that of the integral over z: the rows are
    taken as given.

    >>> X, y = np.array([[-1.0], [1.0]]), np.array([-1.0, 1.0])
    >>> round(float(sj.smoothed_error(sj.Halfspace([1.0], 0.0), X, y, 1.0)), 4)
    0.1587
    """
    lines = lines_for(f, "smooth", samples, seed)
    X, y = as_sample(X, y, f.dim)
    measured = _smoothed_error(f, as_points(X, f.dim, "X"), y, as_noise(sigma, "sigma"), lines)
    return report(measured, lines, with_error, LARGEST_ROUNDING)


def as_sample(X: Any, y: Any, dim: int) -> tuple[Any, Any]:
    """Finite rows of shape (n, dim), and their labels of +-1."""
    X, y = (array if is_traced(array) else np.asarray(array) for array in (X, y))
    require(X.ndim == 2 and X.shape[1] == dim, f"X must have shape (rows, {dim}), but has shape {X.shape}")
    require(len(X) > 0, "X has no rows")
    require(y.shape == X.shape[:1], f"y must have shape ({len(X)},), as X has rows, but has shape {y.shape}")
    require(X.dtype.kind in "fiub" and y.dtype.kind in "fiu", "X must hold numbers, and y only -1 and +1")
    if not is_traced(X):
        finite = np.isfinite(X).all(axis=1)
        require(finite, f"row {np.argmin(finite)} of X contains NaN or infinity")
    return X, refuse_unless(abs(y) == 1, y * 1.0, "y must hold only -1 and +1", ValueError)


@jax.jit
def _smoothed_error(f: Concept, X: jax.Array, y: jax.Array, sigma: jax.Array, lines: Any) -> Measured:
    f, X, y, sigma, lines = in_working_precision(f, X, y, sigma, lines)
    value, error = map_points(lambda x: smooth_at(f, x, sigma, lines), batch_size(f, lines), X)
    return jnp.mean(1 - y * value) / 2, jnp.mean(error) / 2
