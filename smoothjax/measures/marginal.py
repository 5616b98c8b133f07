"""What a marginal provides: samples in JAX, and its law on the host."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import gammaln

from ..core import Module, Seed, as_count, as_key, require
from ..polynomials import Family

_NEGLIGIBLE = 45.0  # minus the log of a share that is lost in rounding, with room to spare
MAX_DIM = 10**7  # a concept's normal, or one point, then takes 80 MB
MAX_SAMPLE_ENTRIES = 2**30  # points x dimensions: 8 GiB in 64 bits


@dataclass(frozen=True)
class Atoms:
    """A law on finitely many ``points`` (n, dim), with ``weights`` that sum to 1."""

    points: np.ndarray
    weights: np.ndarray

    @property
    def dim(self) -> int:
        return self.points.shape[1]


@dataclass(frozen=True)
class Density:
    """A continuous law, described in the standard coordinates t = (x - center) / scale.

    ``log_density(t)`` takes points (..., dim) and is normalised. A ``bounded`` law lives on |t| <= 1.
    ``reach(degree)`` is a radius beyond which no polynomial of that degree has a noticeable share of E|p|.
    ``family(power)`` gives a family and its scale: in one dimension, orthonormal for density^power.
    ``detail`` is the width of the narrowest bump, if a search could step over it.
    """

    center: np.ndarray
    scale: float
    log_density: Callable[[np.ndarray], np.ndarray]
    reach: Callable[[int], float]
    family: Callable[[int], tuple[Family, float]]
    bounded: bool = False
    detail: float = np.inf

    @property
    def dim(self) -> int:
        return len(self.center)


class Marginal(Module):
    """A distribution of points in ``dim`` dimensions, none farther than ``radius`` from the origin.

    A subclass sets those two and defines ``_draw`` and ``_law``.

    >>> marginal = sj.UniformBall(3, radius=2.0)
    >>> isinstance(marginal, sj.Marginal), marginal.sample(5, seed=1).shape
    (True, (5, 3))
    """

    dim: int = eqx.field(static=True)
    radius: Any

    def sample(self, n: int, seed: Seed = 0) -> jax.Array:
        """``n`` independent points, (n, dim). Works under jit, vmap and grad."""
        return _sample(self, as_key(seed), as_sample_size(n, self.dim))

    def _draw(self, key: jax.Array, n: int) -> jax.Array:
        """What ``sample`` compiles."""
        raise NotImplementedError(f"{type(self).__name__} must define _draw(key, n)")

    def _law(self) -> Atoms | Density:
        """The distribution in NumPy float64, for integration."""
        raise NotImplementedError(f"{type(self).__name__} must define _law()")

    def _projected_law(self, rank: int) -> Density | None:
        """The law of any ``rank`` orthonormal coordinates, if the others are no help to a polynomial.

        That needs rotation invariance, and that averaging over the other coordinates turns polynomials into
        polynomials. Only then is the best polynomial for a function of a few coordinates one of those alone.
        """
        return None


@functools.partial(jax.jit, static_argnums=2)
def _sample(marginal: Marginal, key: jax.Array, n: int) -> jax.Array:
    return marginal._draw(key, n)


def as_dim(value: Any) -> int:
    """The dimension of a distribution."""
    return as_count(value, "dim", 1, MAX_DIM)


def as_sample_size(value: Any, dim: int) -> int:
    """A number of points to draw at once."""
    n = as_count(value, "n")
    require(
        n * dim <= MAX_SAMPLE_ENTRIES,
        f"{n:,} points x {dim:,} dimensions is over the limit of {MAX_SAMPLE_ENTRIES:,}; draw in batches",
    )
    return n


def directions(key: jax.Array, n: int, dim: int) -> jax.Array:
    """Uniform points on the unit sphere."""
    normal = jax.random.normal(key, (n, dim))
    return normal / jnp.maximum(jnp.linalg.norm(normal, axis=-1, keepdims=True), 1e-30)


def log_sphere_area(dim: int) -> float:
    """The log of the area of the unit sphere in ``dim`` dimensions."""
    return float(np.log(2) + dim / 2 * np.log(np.pi) - gammaln(dim / 2))


def reach_of(log_profile: Callable[[np.ndarray], np.ndarray], degree: int, most: float = 1e4) -> float:
    """``Density.reach`` for a radial law whose log falls as ``log_profile(r)``.

    A polynomial grows beyond radius a by at most Chebyshev's factor exp(degree arccosh(r / a)).
    """
    radii = np.geomspace(1e-7 * most, most, 800)
    profile = log_profile(radii)
    inner, outer = np.triu_indices(len(radii), 1)
    with np.errstate(invalid="ignore"):
        share = degree * np.arccosh(radii[outer] / radii[inner]) + profile[outer] - profile[inner]
    return float(np.min(radii[outer[share < -_NEGLIGIBLE]], initial=most))
