"""Gaussian surface area, and the noise sensitivity that it bounds."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import PyTree

from ..concepts.base import Concept, as_estimate
from ..concepts.cube import CubeTable
from ..core import Estimate, Seed, adaptive, in_float64, is_traced, refuse_unless, require, warn_caller
from ..core.numerics import in_32_bits, rounding_unit
from ..core.types import ArrayLike
from ..integrate.lines.directions import Lines, is_sampled
from ..measures import Hypercube
from ..proofs.reading.symbols import is_proving
from . import formulas
from .arguments import as_noise, as_sampling, check_concept, lines_for
from .flips import flip_sensitivity
from .noise import correlation_error, kept_below_one, with_correlation
from .results import integral, report

SAMPLES = 2**14  # lines: one integral can afford four times those of a smoothed point
LARGEST_SILENT_ERROR = 1e-2  # from rounding, or from what a search may miss


@adaptive
def surface_area(f: Concept, *, with_error: bool = False, samples: int = SAMPLES, seed: Seed = 0) -> Any:
    """The Gaussian surface area of f itself: the standard normal density, integrated over the boundary.

    For the constant of a whole class see `surface_area_bound`.

    Args:
        f: The concept.
        with_error: Whether to return an `Estimate` in place of the bare value.
        samples: About how many random lines to integrate along, where there is no closed form.
        seed: An integer or a JAX key, which chooses those lines.

    Returns:
        A number, or an `Estimate`. It works under jit, vmap and grad.
        Where a whole piece of the boundary is uncertain, a bare value warns, and under a trace is NaN.

    Examples:
        >>> round(float(sj.surface_area(sj.Slab([1.0], -3.0, 3.0))), 5)
        0.00886
    """
    if is_proving():
        return formulas.surface_area(f, with_error)
    lines = lines_for(f, "area", samples, seed, SAMPLES)
    found = _with_enough_bits(_area, f, lines)
    area, error = found.value, found.error
    # Sampling errors are well below this. It is passed where a whole piece of the boundary is uncertain.
    is_uncertain = error > (
        0.1 + area / 4 + 100 / lines.count if lines and lines.is_random else LARGEST_SILENT_ERROR
    )
    if is_traced(area):
        area = refuse_unless(~is_uncertain | ((f.resolution > 0) & (area > 0)), area, "")
    elif is_uncertain and not with_error:
        warn_caller(
            f"the surface area is uncertain by {float(error):.2g}: a piece may be too thin to see; "
            "pass with_error=True, or give a CustomConcept its breaks="
        )
    return report(Estimate.around(area, error), lines, with_error)


@adaptive
def surface_area_bound(f: Concept) -> Array:
    """The Gamma of Definition 2: a bound on the surface area of every translate and scaling of f.

    It is exact for halfspaces, slabs, balls and parities. A `CustomConcept` must declare its own.

    Args:
        f: The concept.

    Returns:
        A number.

    Examples:
        >>> round(float(sj.surface_area_bound(sj.Slab([1.0], -3.0, 3.0))), 5)
        0.79788
    """
    check_concept(f)
    return _area_bound(f)


@adaptive
def noise_sensitivity(
    f: Any,
    rho: ArrayLike | None = None,
    *,
    rate: ArrayLike | None = None,
    marginal: Hypercube | None = None,
    with_error: bool = False,
    samples: int = SAMPLES,
    seed: Seed = 0,
) -> Any:
    """E|T_rho f(z) - f(z)| for standard normal z: twice the probability that the noise changes f.

    This is the left side of Lemma 12. With a ``rate``, z is on the cube and T is `bit_flip`. For values of
    +-1, the noise stability E[f T f] is 1 less the result.

    Args:
        f: The concept. With a ``rate``, also a real function for which `bit_flip` is exact.
        rho: The standard deviation of the noise, from 0 to 1.
        rate: In place of ``rho``, the probability that a bit is flipped.
        marginal: With a ``rate``, the `Hypercube` from which z comes. By default it has no bias.
        with_error: Whether to return an `Estimate` in place of the bare value.
        samples: About how many random lines to integrate along, where there is no closed form.
        seed: An integer or a JAX key, which chooses those lines.

    Returns:
        A number, or an `Estimate`. It works under jit, vmap and grad.

    Examples:
        >>> round(float(sj.noise_sensitivity(sj.Halfspace([1.0], 0.0), 0.5)), 4)
        0.3333
        >>> round(float(sj.noise_sensitivity(sj.Parity(3), rate=0.1)), 4)  # 1 - 0.8^3
        0.488
    """
    require((rho is None) != (rate is None), "give either rho, for Gaussian noise, or rate, for bit flips")
    if rate is not None:
        found = flip_sensitivity(f, as_noise(rate, "rate", 1), marginal, *as_sampling(samples, seed))
        return report(found, None, with_error)
    require(marginal is None and not isinstance(f, CubeTable), "on the cube, give the noise as rate=")
    if is_proving():
        return formulas.noise_sensitivity(f, rho, with_error)
    lines = lines_for(f, "sensitivity", samples, seed, SAMPLES)
    level = kept_below_one(as_noise(rho, "rho", 1))
    return report(_with_enough_bits(_sensitivity, f, level, lines), lines, with_error)


def _with_enough_bits(measure: Callable[..., Estimate], *args: PyTree) -> Estimate:
    """``measure(..., lines)``. A concrete result that 32 bits leave uncertain is computed again in 64."""
    found, share = measure(*args), 0.5 if is_sampled(args[-1]) else LARGEST_SILENT_ERROR
    if in_32_bits() and not is_traced(found) and not found.error <= share * found.value:
        wide = jax.device_get(in_float64(measure)(*args))
        wide = wide.widened(2 * rounding_unit() * (abs(wide.value) + wide.error))
        found = jax.tree.map(lambda end: jnp.asarray(end, float), wide)
    return found.widened(jnp.finfo(found.value.dtype).tiny / rounding_unit())  # what underflow can lose


@integral
def _area(f: Concept, lines: Lines) -> Estimate:
    return as_estimate(f.area(lines))


@jax.jit
def _area_bound(f: Concept) -> Array:
    return jnp.asarray(f.area_bound(), float)


@integral
def _sensitivity(f: Concept, rho: Array, lines: Lines) -> Estimate:
    found = with_correlation(_at_angle, rho, f, lines)
    return found.widened(4 * found.value * correlation_error(rho))


def _at_angle(correlation: Array, rho: Array, f: Concept, lines: Lines) -> Estimate:
    return as_estimate(f.sensitivity(jnp.arctan2(rho, correlation), lines))
