"""The Gaussian marginal."""

import functools
import math
from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float

from ..core import as_positive
from ..core.types import Scalar
from ..polynomials import HERMITE
from .law import Density
from .marginal import Marginal, as_dim
from .tails import radial_span, radially


class Gaussian(Marginal):
    """The normal distribution N(0, scale^2 I) in ``dim`` dimensions.

    Args:
        dim: The number of coordinates, at most 10,000,000.
        scale: The standard deviation of each coordinate.

    Examples:
        >>> round(float(sj.Gaussian(2, scale=3.0).sample(20_000).std()), 1)
        3.0
    """

    dim: int = eqx.field(static=True)
    scale: Scalar

    rotation_invariant = anti_concentrated = True

    def __init__(self, dim: int, scale: ArrayLike = 1.0) -> None:
        self.dim = as_dim(dim)
        self.scale = as_positive(scale, "scale")

    def draw(self, key: jax.Array, n: int) -> Float[jax.Array, "n dim"]:
        return self.scale * jax.random.normal(key, (n, self.dim))

    @property
    def tail(self) -> tuple[float, float]:
        return 1.0, math.sqrt(2) * float(self.scale)

    def law(self) -> Density:
        return normal_law(self.dim, float(self.scale))

    def projected(self, frame: np.ndarray) -> Density:
        return normal_law(len(frame), float(self.scale))

    def with_noise(self, tau: float) -> Marginal:
        return Gaussian(self.dim, math.hypot(self.scale, tau))


def normal_law(dim: int, scale: float) -> Density:
    """N(0, scale^2 I)."""
    return replace(_standard_law(dim), scale=scale)


@functools.lru_cache
def _standard_law(dim: int) -> Density:
    def log_profile(r: np.ndarray) -> np.ndarray:
        return -(r**2 + dim * math.log(2 * math.pi)) / 2

    span = radial_span(log_profile, dim)
    return Density(np.zeros(dim), 1.0, radially(log_profile), span, lambda power: (HERMITE, power**-0.5))
