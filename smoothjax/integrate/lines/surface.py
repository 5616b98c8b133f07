"""The Gaussian surface area and the noise sensitivity of a +-1 function, from its crossings with lines."""

import functools
import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from ...boundary.base import Boundary, Crossings
from ...boundary.composite import Mapped, Pair
from ...boundary.motion import area_growth, nearest_level
from ...core import Estimate
from ...core.numerics import in_32_bits, rounding_unit
from ...core.workarounds import differentiable_if, project
from ..gaussian.normal import PEAK, density, ndtr
from ..gaussian.orthants import both_below
from .directions import Lines
from .driver import moments_along
from .exact import crossing_masses, for_each_crossing, locate, unseen_mass

FEWEST_HITS = 8  # a patch that this many lines are expected to meet is missed once in 3,000 draws
_THIN_UNITS, _THIN_SHARE = 256, 0.05  # the rounding units of a thin piece; its share of the crossings


def area(f: Boundary, x: Array, lines: Lines) -> Estimate:
    """The integral over the boundary of the unit normal density that is centred at x."""
    (fixed, here), dim = stop_gradient((f, x)), len(x)
    found = locate(fixed, here, jnp.ones(()), lines)
    steps = for_each_crossing(lines.directions, found)
    points = here + for_each_crossing(lines.origins, found) + found.times.reshape(-1, 1) * steps
    near = jax.vmap(functools.partial(nearest_level, lambda x: [fixed.levels(x)]))(points, steps)
    # Crofton: a line meets a patch in proportion to |cosine|, and dim cosine^2 averages to 1.
    mean_cosine = math.exp(math.lgamma(dim / 2) - math.lgamma((dim + 1) / 2)) / math.sqrt(math.pi)
    is_thin = _has_thin_pieces(found)
    shares = jnp.where(near.explains & ~is_thin, dim * abs(near.cosine), 1 / mean_cosine)
    moved = jnp.exp((points - here) @ (x - here) - jnp.sum((x - here) ** 2) / 2)
    shares *= moved * (1 + area_growth(f, here, points, near, crossing_masses(found, lines)))
    areas = jnp.sum(abs(found.jumps) / 2 * density(found.times) * shares.reshape(found.times.shape), -1)
    failure = 0 * found.start  # NaN where a search failed
    total = lines.summarise(lines.average(areas + failure))
    # A piece adds to the area however thin it is. A search that found none has shown nothing.
    is_unsure = (total.value == 0) | jnp.any(found.missed > 0) | (lines.is_random & is_thin)
    total = total.widened(jnp.where(is_unsure, f.most_jumps * PEAK, 0))
    if not lines.is_random:
        return total
    missed = FEWEST_HITS / (mean_cosine * lines.count)
    value = differentiable_if((total.value > missed) & ~is_thin, total.value)
    return total.replace(value=value).widened(missed)


def _has_thin_pieces(found: Crossings) -> Array:
    """Whether many of the pieces found are a few floats wide.

    Rounding then hides their normals, and a search has stepped over such pieces on other lines.
    """
    times, is_used = found.times, found.jumps != 0
    is_thin = abs(jnp.diff(times)) < _THIN_UNITS * rounding_unit() * (4 + abs(times[..., 1:]))
    return jnp.sum(is_thin & is_used[..., 1:] & is_used[..., :-1]) > _THIN_SHARE * jnp.sum(is_used)


def sensitivity(f: Boundary, x: Array, angle: Array, lines: Lines) -> Estimate:
    """E|f(x + z) - f(x + z')| for standard normal z and z' of correlation cos(angle)."""
    centred, origin, one = Mapped(f, x), jnp.zeros(lines.dim), jnp.ones(())
    if not lines.is_random:
        found = locate(centred, origin, one, lines)
        start, times, jumps = (field[0, 0] for field in found[:3])
        apart = ndtr(jnp.minimum(times[:, None], times)) - both_below(times[:, None], times, angle)
        failure = 0 * start  # NaN if the search failed
        total = lines.summarise((project(jumps, project(apart, jumps)) + failure)[None])
        return total.widened(4 * unseen_mass(found, lines) * (angle > 0))
    # At smaller angles rounding would swamp the value, so it is extended linearly. That is too little
    # for a piece thinner than the angle, which loses at most what it does at the least angle.
    least = 1e-3 if in_32_bits() else 1e-9
    scale, used = jnp.where(angle < least, angle / least, 1), jnp.where(angle < least, least, angle)
    products = moments_along(Pair(centred, used), origin, one, 1, lines)[0]
    total = lines.summarise(1 - lines.average(products.values[..., 0]), jnp.minimum(4 * used, 1))
    error = total.error + 4 * rounding_unit() + 2 * products.errors + (1 - scale) * abs(total.value)
    return Estimate.around(scale * total.value, error * (angle > 0), total.evidence, total.confidence)
