"""How a boundary moves with a concept's parameters.

Autodiff through a +-1 function gives 0. But the boundary lies where one of the concept's smooth ``_levels``
is 0, so it moves along its normal at the speed -d(level) / |grad level|, and the derivative of an integral
is a surface integral of that speed.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from ..gaussian.normal import length, rounding_unit


class Patch(NamedTuple):
    """The boundary at a point where a line meets it."""

    level: jax.Array  # which level is 0 there
    normal: jax.Array
    steepness: jax.Array  # |grad level|
    explained: jax.Array  # false if no level is 0 there, and then the rest means nothing


Response = Callable[[Any, jax.Array, jax.Array, Patch], jax.Array]


def patch_at(f: Any, point: jax.Array, step: jax.Array) -> Patch:
    """The boundary of f at a point that a line with velocity ``step`` crosses."""
    levels, slopes = jax.jvp(f._levels, (point,), (step,))
    level = jnp.argmin(jnp.where(jnp.abs(slopes) > 0, jnp.abs(levels / slopes), jnp.inf))
    gradient = jax.grad(lambda x: _pick(f._levels(x), level))(point)
    steepness = length(gradient)
    tolerance = 1e-4 * length(step) + 64 * rounding_unit() * length(point)
    explained = jnp.abs(_pick(levels, level)) < tolerance * steepness
    return Patch(level, jnp.where(explained, gradient / steepness, 0), steepness, explained)


def sliding(f: Any, point: jax.Array, step: jax.Array, patch: Patch) -> jax.Array:
    """The change in a crossing's time for a unit move of the boundary.

    Along the line itself that is 1 / (n.v), which is unbounded. Weighting it by dim (n.v)^2, which averages
    to 1 over the axes of a rotation, hands each patch to the lines that meet it squarely.
    """
    return len(point) * jnp.sum(patch.normal * step) / jnp.sum(step * step)


def stretching(f: Any, point: jax.Array, step: jax.Array, patch: Patch) -> jax.Array:
    """The relative change in a smooth patch's Gaussian area for a unit move: curvature - normal . point."""
    hessian = jax.hessian(lambda x: _pick(f._levels(x), patch.level))(point)
    curvature = (jnp.trace(hessian) - patch.normal @ hessian @ patch.normal) / patch.steepness
    return curvature - patch.normal @ point


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def motion(response: Response, f: Any, points: jax.Array, steps: jax.Array, masses: jax.Array) -> jax.Array:
    """Zeros, one for each boundary point (n, k), whose derivative in f is speed times ``response``.

    ``masses`` say how much each point counts. If the levels leave a noticeable share unexplained, the
    derivative is NaN.
    """
    return 0 * masses  # not a constant, which vmap would leave unbatched beside its batched derivative


@functools.partial(motion.defjvp, symbolic_zeros=True)
def _motion_jvp(response: Response, primals: Any, tangents: Any) -> Any:
    f, points, steps, masses = primals
    leaves, structure = jax.tree.flatten(f)
    pushes = jax.tree.leaves(tangents[0], is_leaf=lambda leaf: isinstance(leaf, SymbolicZero))
    moving = [i for i, push in enumerate(pushes) if not isinstance(push, SymbolicZero)]
    if not moving:
        return 0 * masses, 0 * masses

    def with_leaves(values: list[jax.Array]) -> Any:
        changed = dict(zip(moving, values, strict=True))
        return jax.tree.unflatten(structure, [changed.get(i, leaf) for i, leaf in enumerate(leaves)])

    def active_levels(values: list[jax.Array]) -> jax.Array:
        return jax.vmap(_pick)(jax.vmap(with_leaves(values)._levels)(points), patches.level)

    values = [_first_order_only(leaves[i]) for i in moving]
    f = with_leaves(values)
    patches = jax.vmap(functools.partial(patch_at, f))(points, steps)
    rates = -jax.vmap(functools.partial(response, f))(points, steps, patches) / patches.steepness
    rates = jnp.where(patches.explained & (masses > 0), rates, 0)
    lost = jnp.sum(jnp.where(patches.explained, 0, masses))
    rates = jnp.where(lost <= 1e-3 * masses.sum() + rounding_unit() ** 2, rates, jnp.nan)
    _, changes = jax.jvp(active_levels, (values,), ([pushes[i] for i in moving],))
    return 0 * masses, rates * changes


def _pick(levels: jax.Array, index: jax.Array) -> jax.Array:
    return jnp.sum(jnp.where(jnp.arange(len(levels)) == index, levels, 0))


@jax.custom_jvp
def _first_order_only(leaf: jax.Array) -> jax.Array:
    return leaf


@_first_order_only.defjvp
def _refuse_second_order(primals: Any, tangents: Any) -> Any:
    raise NotImplementedError(
        "without a closed form, only first derivatives in a concept's parameters are available"
    )
