"""Gaussian surface area, and the noise sensitivity that it bounds."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..concepts import Concept
from ..concepts.base import Measured
from ..core import Seed, in_float64, is_traced, refuse_unless
from ..gaussian.normal import rounding_unit
from .common import (
    as_noise,
    at_rho,
    check_concept,
    correlation_error,
    in_working_precision,
    kept_below_one,
    lines_for,
    report,
    warn_if_unsampled,
)

SAMPLES = 2**14
LARGEST_DOUBT = 1e-2  # rounding, or what a search may miss, can move a result by this much unremarked


def surface_area(f: Concept, *, with_error: bool = False, samples: int = SAMPLES, seed: Seed = 0) -> Any:
    """The Gaussian surface area of f itself: the standard normal density, integrated over the boundary.

    The options are those of `gaussian_smooth`. For the constant of a whole class see `surface_area_bound`.

    >>> round(float(sj.surface_area(sj.Slab([1.0], -3.0, 3.0))), 5)
    0.00886
    """
    lines = lines_for(f, "area", samples, seed)
    warn_if_unsampled(lines, samples != SAMPLES, seed)
    area, error = _with_enough_bits(_area, f, lines)
    # Sampling errors are well below this. It is passed where a whole piece of the boundary is in doubt.
    in_doubt = error > (0.1 + area / 4 + 100 / lines.count if _is_sampled(lines) else LARGEST_DOUBT)
    if is_traced(area):
        area = refuse_unless(~in_doubt | ((f.resolution > 0) & (area > 0)), area, "")
    elif in_doubt and not with_error:
        warnings.warn(
            f"the surface area is uncertain by {float(error):.2g}: a piece may be too thin to see; "
            "pass with_error=True, or give a CustomConcept its breaks=",
            stacklevel=2,
        )
    return report((area, error), lines, with_error)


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
    warn_if_unsampled(lines, samples != SAMPLES, seed)
    return report(
        _with_enough_bits(_sensitivity, f, kept_below_one(as_noise(rho, "rho", 1)), lines), lines, with_error
    )


def _is_sampled(lines: Any) -> bool:
    return lines is not None and lines.is_random


def _with_enough_bits(measure: Callable[..., Measured], *args: Any) -> Measured:
    """``measure(..., lines)``. A concrete result that 32 bits leave in doubt is computed again in 64."""
    value, error = measure(*args)
    share = 0.5 if _is_sampled(args[-1]) else LARGEST_DOUBT
    if not is_traced(value) and value.dtype != np.float64 and not error <= share * value:
        wide, error = map(np.asarray, in_float64(measure)(*args))
        value = jnp.asarray(wide, value.dtype)
        error = jnp.asarray(error + 2 * rounding_unit() * (abs(wide) + error), value.dtype)
    return value, error + jnp.finfo(value.dtype).tiny / rounding_unit()  # what underflow can lose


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
    rho, f, lines = in_working_precision(rho, f, lines)
    value, error = at_rho(_at_angle, rho, f, lines)
    error += 4 * value * correlation_error(rho)
    return value, jax.lax.stop_gradient(error + 0 * value)


def _at_angle(correlation: jax.Array, rho: jax.Array, f: Concept, lines: Any) -> Measured:
    return f._sensitivity(jnp.arctan2(rho, correlation), lines)
