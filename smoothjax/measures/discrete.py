"""Marginals on finitely many points."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from ..core import as_parameter, require
from .marginal import Atoms, Marginal, as_dim

MAX_LISTED_DIM = 16


class Hypercube(Marginal):
    """The uniform distribution on the corners {-1, +1}^dim.

    >>> np.unique(sj.Hypercube(8).sample(10))
    array([-1.,  1.], dtype=float32)
    """

    def __init__(self, dim: int) -> None:
        self.dim = as_dim(dim)

    @property
    def radius(self) -> float:
        return math.sqrt(self.dim)

    def _draw(self, key: jax.Array, n: int) -> jax.Array:
        return jax.random.rademacher(key, (n, self.dim), dtype=float)

    def _law(self) -> Atoms:
        require(
            self.dim <= MAX_LISTED_DIM,
            f"the 2^{self.dim} corners are too many to list (the limit is 2^{MAX_LISTED_DIM}); "
            "use Empirical(marginal.sample(n))",
        )
        bits = np.arange(2**self.dim)[:, None] >> np.arange(self.dim) & 1
        return Atoms(2.0 * bits - 1, np.full(len(bits), 1 / len(bits)))


class Empirical(Marginal):
    """The uniform distribution on the rows of ``points``, (n, dim); a vector is n points on the line.

    >>> marginal = sj.Empirical([[3.0, 4.0], [0.0, 1.0]])
    >>> marginal.dim, float(marginal.radius)
    (2, 5.0)
    """

    points: ArrayLike

    def __init__(self, points: ArrayLike) -> None:
        rows = as_parameter(points, "points")
        self.points = rows[:, None] if rows.ndim == 1 else rows
        require(
            self.points.ndim == 2 and self.points.size > 0,
            f"points must have shape (n, dim) with at least one entry, but has shape {rows.shape}",
        )
        require(abs(self.points) < np.inf, "points must be finite")
        self.dim = self.points.shape[1]

    @property
    def radius(self) -> Any:
        unit = jax.lax.stop_gradient(abs(self.points).max())  # keeps the squares in range
        unit += unit == 0
        return unit * ((self.points / unit) ** 2).sum(axis=-1).max() ** 0.5

    def _draw(self, key: jax.Array, n: int) -> jax.Array:
        return jnp.asarray(self.points)[jax.random.randint(key, (n,), 0, len(self.points))]

    def _law(self) -> Atoms:
        points, counts = np.unique(np.asarray(self.points, np.float64), axis=0, return_counts=True)
        return Atoms(points, counts / counts.sum())
