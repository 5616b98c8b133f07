"""The bounded marginal: uniform on a ball."""

import math

import jax
import numpy as np
from jax.typing import ArrayLike
from scipy.special import betaln, xlog1py

from ..core import as_positive
from .families import gegenbauer
from .marginal import Density, Marginal, as_dim, directions, log_sphere_area, reach_of


class UniformBall(Marginal):
    """The uniform distribution on {|x| <= radius}; in one dimension, on [-radius, radius].

    >>> points = sj.UniformBall(3, radius=2.0).sample(1000)
    >>> bool(np.linalg.norm(points, axis=1).max() <= 2.0)
    True
    """

    def __init__(self, dim: int, radius: ArrayLike = 1.0) -> None:
        self.dim = as_dim(dim)
        self.radius = as_positive(radius, "radius")

    def _draw(self, key: jax.Array, n: int) -> jax.Array:
        length_key, direction_key = jax.random.split(key)
        lengths = self.radius * jax.random.uniform(length_key, (n, 1)) ** (1 / self.dim)
        return lengths * directions(direction_key, n, self.dim)

    def _law(self) -> Density:
        return self._projected_law(self.dim)

    def _projected_law(self, rank: int) -> Density:
        exponent = (self.dim - rank) / 2  # the density is proportional to (1 - |t|^2)^exponent
        log_mass = log_sphere_area(rank) + betaln(rank / 2, exponent + 1) - math.log(2)

        def log_profile(r: np.ndarray) -> np.ndarray:
            return xlog1py(exponent, -np.minimum(r**2, 1.0)) - log_mass

        return Density(
            np.zeros(rank),
            float(self.radius),
            lambda t: log_profile(np.linalg.norm(t, axis=-1)),
            lambda degree: reach_of(log_profile, degree + rank - 1, most=1.0),
            lambda power: (gegenbauer(power * exponent + (rank - 1) / 2), 1.0),
            bounded=True,
        )
