"""Marginals on finitely many points."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float

from ..core import as_parameter, require
from ..core.types import AnyArray, Scalar
from .law import USE_A_SAMPLE, Atoms
from .marginal import Marginal, as_dim

MAX_LISTED_DIM = 16  # 65,536 corners: a fit of low degree on them takes seconds


class Hypercube(Marginal):
    """The uniform distribution on the corners {-1, +1}^dim.

    Args:
        dim: The number of coordinates, at most 10,000,000. The corners are listed, for
            `best_polynomial`, only up to 16.

    Examples:
        >>> np.unique(sj.Hypercube(8).sample(10))
        array([-1.,  1.], dtype=float32)
    """

    dim: int = eqx.field(static=True)

    def __init__(self, dim: int) -> None:
        self.dim = as_dim(dim)

    @property
    def radius(self) -> float:
        return math.sqrt(self.dim)

    def draw(self, key: jax.Array, n: int) -> Float[jax.Array, "n dim"]:
        return jax.random.rademacher(key, (n, self.dim), dtype=float)

    def law(self) -> Atoms:
        require(self.dim <= MAX_LISTED_DIM, f"over 2^{MAX_LISTED_DIM} corners are too many; {USE_A_SAMPLE}")
        bits = np.arange(2**self.dim)[:, None] >> np.arange(self.dim) & 1
        return Atoms(2.0 * bits - 1, np.ones(len(bits)))


class Empirical(Marginal):
    """The uniform distribution on the rows of ``points``, (n, dim); a vector is n points on the line.

    Args:
        points: Finite points, of shape (n, dim).

    Examples:
        >>> marginal = sj.Empirical([[3.0, 4.0], [0.0, 1.0]])
        >>> marginal.dim, float(marginal.radius)
        (2, 5.0)
    """

    points: Float[AnyArray, "n dim"]
    dim: int = eqx.field(static=True)

    def __init__(self, points: ArrayLike) -> None:
        rows = as_parameter(points, "points")
        self.points = rows[:, None] if rows.ndim == 1 else rows
        require(self.points.ndim == 2, f"points must have shape (n, dim), but has shape {rows.shape}")
        require(self.points.size > 0, "points must have at least one entry")
        require(abs(self.points) < np.inf, "points must be finite")
        self.dim = self.points.shape[1]

    @property
    def radius(self) -> Scalar:
        unit = jax.lax.stop_gradient(abs(self.points).max())  # keeps the squares in range
        unit += unit == 0
        return unit * ((self.points / unit) ** 2).sum(axis=-1).max() ** 0.5

    def draw(self, key: jax.Array, n: int) -> Float[jax.Array, "n dim"]:
        return jnp.asarray(self.points)[jax.random.randint(key, (n,), 0, len(self.points))]

    def law(self) -> Atoms:
        return Atoms(*np.unique(np.asarray(self.points, np.float64), axis=0, return_counts=True))
