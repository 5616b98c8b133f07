"""The Gaussian marginal."""

import functools
import math

import jax
import numpy as np
from jax.typing import ArrayLike

from ..core import as_positive
from ..polynomials import HERMITE
from .marginal import Density, Marginal, as_dim, reach_of


class Gaussian(Marginal):
    """The normal distribution N(0, scale^2 I) in ``dim`` dimensions.

    >>> round(float(sj.Gaussian(2, scale=3.0).sample(20_000).std()), 1)
    3.0
    """

    scale: ArrayLike

    radius = math.inf

    def __init__(self, dim: int, scale: ArrayLike = 1.0) -> None:
        self.dim = as_dim(dim)
        self.scale = as_positive(scale, "scale")

    def _draw(self, key: jax.Array, n: int) -> jax.Array:
        return self.scale * jax.random.normal(key, (n, self.dim))

    def _law(self) -> Density:
        return self._projected_law(self.dim)

    def _projected_law(self, rank: int) -> Density:
        return Density(
            np.zeros(rank),
            float(self.scale),
            lambda t: -(np.sum(t**2, axis=-1) + rank * math.log(2 * math.pi)) / 2,
            lambda degree: normal_reach(degree + rank - 1),
            lambda power: (HERMITE, power**-0.5),
        )


@functools.cache
def normal_reach(degree: int) -> float:
    return reach_of(lambda r: -(r**2) / 2, degree)
