"""How a boundary moves with a shape's parameters.

Autodiff through a +-1 function gives 0. But the boundary lies where one of the shape's smooth ``levels``
is 0, so it moves along its normal at the speed -d(level) / |grad level|, and the derivative of an integral
is a surface integral of that speed.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from ..core.workarounds import first_order_only
from .crossings import Shape
from .normal import length, rounding_unit

NEAR_ZERO = 1e-4  # a level explains a crossing if its zero is within this share of the line's step
LARGEST_UNEXPLAINED = 1e-3  # a derivative is NaN if more of the boundary than this has no level


class Patch(NamedTuple):
    """The boundary at a point where a line meets it."""

    level: Array  # which level is 0 there
    normal: Array
    steepness: Array  # |grad level|
    explained: Array  # false if no level is 0 there, and then the rest means nothing


Response = Callable[[Shape, Array, Array, Patch], Array]  # of a shape, a point, a line's step and the patch


def patch_at(f: Shape, point: Array, step: Array) -> Patch:
    """The boundary of f at a point that a line with velocity ``step`` crosses."""
    levels, slopes = jax.jvp(f.levels, (point,), (step,))
    level = jnp.argmin(jnp.where(jnp.abs(slopes) > 0, jnp.abs(levels / slopes), jnp.inf))
    gradient = jax.grad(lambda x: _pick(f.levels(x), level))(point)
    steepness = length(gradient)
    tolerance = NEAR_ZERO * length(step) + 64 * rounding_unit() * length(point)
    explained = jnp.abs(_pick(levels, level)) < tolerance * steepness
    return Patch(level, jnp.where(explained, gradient / steepness, 0), steepness, explained)


def sliding(f: Shape, point: Array, step: Array, patch: Patch) -> Array:
    """The change in a crossing's time for a unit move of the boundary.

    Along the line itself that is 1 / (n.v), which is unbounded. Weighting it by dim (n.v)^2, which averages
    to 1 over the axes of a rotation, hands each patch to the lines that meet it squarely.
    """
    return len(point) * jnp.sum(patch.normal * step) / jnp.sum(step * step)


def stretching(center: Array, f: Shape, point: Array, step: Array, patch: Patch) -> Array:
    """The relative change in a smooth patch's area for a unit move, under a density about ``center``."""
    if f.hidden_jumps and len(point) > 1:
        raise NotImplementedError(
            "the surface area of a CustomConcept has no reliable gradient in the values that fn closes "
            "over, since its boundary may have corners; use a built-in family, or finite differences"
        )
    hessian = jax.hessian(lambda x: _pick(f.levels(x), patch.level))(point)
    curvature = (jnp.trace(hessian) - patch.normal @ hessian @ patch.normal) / patch.steepness
    return curvature - patch.normal @ (point - center)


@eqx.filter_custom_jvp
def motion(f: Shape, points: Array, steps: Array, masses: Array, *, response: Response) -> Array:
    """Zeros, one for each boundary point (n, k), whose derivative in f is speed times ``response``.

    ``masses`` say how much each point counts. If the levels leave a noticeable share unexplained, the
    derivative is NaN.
    """
    return 0 * masses  # not a constant, which vmap would leave unbatched beside its batched derivative


@motion.def_jvp
def _motion_jvp(primals: Any, tangents: Any, *, response: Response) -> tuple[Array, Array]:
    (f, points, steps, masses), pushes = primals, tangents[0]
    if not jax.tree.leaves(pushes):
        return 0 * masses, 0 * masses
    f = jax.tree.map(lambda leaf, push: leaf if push is None else first_order_only(leaf), f, pushes)
    patches = jax.vmap(functools.partial(patch_at, f))(points, steps)

    def active_levels(f: Shape) -> Array:
        return jax.vmap(_pick)(jax.vmap(f.levels)(points), patches.level)

    rates = -jax.vmap(functools.partial(response, f))(points, steps, patches) / patches.steepness
    rates = jnp.where(patches.explained & (masses > 0), rates, 0)
    lost = jnp.sum(jnp.where(patches.explained, 0, masses))
    rates = jnp.where(lost <= LARGEST_UNEXPLAINED * masses.sum() + rounding_unit() ** 2, rates, jnp.nan)
    return 0 * masses, rates * eqx.filter_jvp(active_levels, (f,), (pushes,))[1]


def _pick(levels: Array, index: Array) -> Array:
    return jnp.sum(jnp.where(jnp.arange(len(levels)) == index, levels, 0))
