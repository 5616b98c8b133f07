"""Gaussian surface area, and the noise sensitivity that it bounds."""

from typing import Any

import jax
import jax.numpy as jnp

from ..concepts import Concept
from ..concepts.base import Measured
from ..core import Seed
from .common import as_noise, at_rho, check_concept, in_working_precision, lines_for, report

SAMPLES = 2**14


def surface_area(f: Concept, *, with_error: bool = False, samples: int = SAMPLES, seed: Seed = 0) -> Any:
    """The Gaussian surface area of f itself: the standard normal density, integrated over the boundary.

    The options are those of `gaussian_smooth`. For the constant of a whole class see `surface_area_bound`.

    >>> round(float(sj.surface_area(sj.Slab([1.0], -3.0, 3.0))), 5)
    0.00886
    """
    lines = lines_for(f, "area", samples, seed)
    return report(_area(f, lines), lines, with_error)


def surface_area_bound(f: Concept) -> jax.Array:
    """The Gamma of Definition 2: a bound on the surface area of every translate and scaling of f.

    It is exact for halfspaces, slabs, balls and parities. A `CustomConcept` must declare its own.

    >>> round(float(sj.surface_area_bound(sj.Slab([1.0], -3.0, 3.0))), 5)
    0.79788
    """
    check_concept(f)
    return _area_bound(f)


def noise_sensitivity(
    f: Concept, rho: Any, *, with_error: bool = False, samples: int = SAMPLES, seed: Seed = 0
) -> Any:
    """E|T_rho f(z) - f(z)| for standard normal z: twice the probability that the noise changes f.

    This is the left side of Lemma 12. The options are those of `gaussian_smooth`.

    >>> round(float(sj.noise_sensitivity(sj.Halfspace([1.0], 0.0), 0.5)), 4)
    0.3333
    """
    lines = lines_for(f, "sensitivity", samples, seed)
    return report(_sensitivity(f, as_noise(rho, "rho", 1), lines), lines, with_error)


@jax.jit
def _area(f: Concept, lines: Any) -> Measured:
    f, lines = in_working_precision(f, lines)
    value, error = f._area(lines)
    return value, jax.lax.stop_gradient(error + 0 * value)


@jax.jit
def _area_bound(f: Concept) -> jax.Array:
    return jnp.asarray(f._area_bound(), float)


@jax.jit
def _sensitivity(f: Concept, rho: jax.Array, lines: Any) -> Measured:
    value, error = at_rho(_at_angle, *in_working_precision(rho, f, lines))
    return value, jax.lax.stop_gradient(error + 0 * value)


def _at_angle(correlation: jax.Array, rho: jax.Array, f: Concept, lines: Any) -> Measured:
    return f._sensitivity(jnp.arctan2(rho, correlation), lines)
