"""The one traced way to integrate against a Gaussian: along lines that are cut at a function's boundary.

A rule gives the Hermite moments on each line: ``exact`` for a +-1 function, and ``adaptive`` for any other.
Across the lines they are averaged, or for a real function in the plane integrated by ``plane``.

The lines stay where they are while the centre and the scale move the Gaussian over them, so derivatives of
every order in those two are Gaussian scores. Those in the function's leaves come from ``boundary.motion``.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from ...boundary.base import Boundary, Crossings
from ...core import Estimate, require
from ...core.blocks import map_points
from ...core.numerics import rounding_unit
from ...core.workarounds import differentiable_if, project, quotient
from ..gaussian.normal import hermite_terms, hermite_values
from . import adaptive, exact, plane
from .directions import Lines, Moments
from .sharing import by_tile

MOST_PARTS_IN_PLANE = 1024  # the moments then have a million entries
_MOST_SAMPLED_PARTS = 512  # the later ones underflow, for any u that sampling can carry
_TILE = 4.0  # over the dimension, in standard deviations: the lines' law is wide enough for such a cube

Nearby = tuple[Array, Crossings]  # a point, and the crossings of the lines around it


def moments_along(
    f: Boundary, center: Array, scale: Array, count: int, lines: Lines, nearby: Nearby | None = None
) -> tuple[Moments, Lines]:
    """The moments (copies, lines, count) of s -> f(center + scale s), and the lines in that s."""
    here, size, lines = stop_gradient((nearby[0] if nearby else center, scale, lines))
    shift, ratio = quotient(center - here, size), quotient(scale, size)
    along = jnp.sum(lines.directions * shift, -1)
    if f.is_sign:
        crossings = nearby[1] if nearby else exact.locate(f, here, size, lines)
        found = exact.moments(crossings, lines, along, ratio, count)
    else:
        found = adaptive.moments(f, here, size, lines, along, ratio, count)  # type: ignore[arg-type]
    if not lines.is_random:
        return found, lines
    origins = (lines.origins - shift + along[..., None] * lines.directions) / ratio
    weights = lines.weights * jnp.exp(jnp.sum(lines.origins**2 - origins**2, -1) / 2)
    return found, lines.replace(origins=origins, weights=weights)


def mean(
    f: Boundary, center: Array, scale: Array, lines: Lines, nearby: Nearby | None = None
) -> tuple[Estimate, Array]:
    """E f(center + scale z), and about how far the function strays from one of its values there."""
    found, lines = moments_along(f, center, scale, 1, lines, nearby)
    total = lines.summarise(found.base + lines.average(found.values[..., 0]), found.spread * lines.is_random)
    errors = lines.average(found.errors[..., 0]).mean() if found.errors.ndim else found.errors
    return total.widened(errors + 4 * rounding_unit() * abs(found.base)), found.spread


def shared_means(f: Boundary, rows: Array, scale: Array, lines: Lines) -> Estimate:
    """The ``mean`` of a +-1 function at each row. Rows that are close together share their random lines."""
    return by_tile(
        lambda middle, size: (middle, exact.locate(f, middle, size, lines)),
        lambda nearby, x, scale: mean(f, x, scale, lines, nearby)[0],
        rows,
        jnp.full(len(rows), scale),
        places=rows,
        side=_TILE / lines.dim,
    )


def unless_blurred(found: Estimate, sign: Callable[[Array], Array], x: Array, scale: Array) -> Estimate:
    """A search cannot step from one float to the next with too small a scale, and may then see no jump."""
    blur = 4 * rounding_unit() * jnp.abs(x).max()
    around = x + blur * np.outer([-1.0, 1.0], np.cos(np.arange(len(x))))
    lost = (scale < blur) & (jnp.ptp(jax.vmap(sign)(stop_gradient(around))) > 0)
    return found.replace(value=differentiable_if(~lost, found.value)).widened(2 * lost)


def taylor_parts(
    f: Boundary, center: Array, rho: Array, u: Array, count: int, lines: Lines | None
) -> Estimate:
    """The first ``count`` Taylor coefficients of t -> E f(center + rho (t u + s)), for each row of u."""
    if lines is None:
        limit = f"{count:,} terms are over the limit of {MOST_PARTS_IN_PLANE:,} in two variables"
        require(count <= MOST_PARTS_IN_PLANE, limit)
        found = plane.moments(f, center, rho, count)  # type: ignore[arg-type]
        parts = map_points(lambda u: _parts_in_plane(found, u), 4 * count**2, u)
    else:
        needed = min(count, _MOST_SAMPLED_PARTS) if lines.is_random else count
        found, moved = moments_along(f, center, rho, needed, lines)
        parts = map_points(lambda u: _parts_along(found, moved, u), 8 * lines.count * needed, u)
        parts = jax.tree.map(lambda part: jnp.pad(part, ((0, 0), (0, count - needed))), parts)
    first = jnp.arange(count) == 0
    error = jnp.where(jnp.isnan(parts.error), jnp.inf, parts.error)  # an unbounded error, times 0
    error += first * 2 * rounding_unit() * abs(found.base)
    return Estimate.around(parts.value + first * found.base, error, parts.evidence, parts.confidence)


def _parts_in_plane(found: Moments, u: Array) -> Estimate:
    """Each part is a sum over the moments of its degree."""
    powers = jnp.outer(*hermite_values(1.0, plane.turned(u), 0.0, len(found.values)).T)
    return Estimate.around(_by_degree(found.values * powers), _by_degree(found.errors * abs(powers)))


def _parts_along(found: Moments, lines: Lines, u: Array) -> Estimate:
    """Along a line the series comes from its moments, and across the lines from a ratio of densities."""
    count, along = found.values.shape[-1], jnp.sum(lines.directions * u, -1)
    # No part exceeds the function's size times |u|^n / sqrt(n!), by the Cauchy-Schwarz inequality.
    sizes = hermite_values(1.0, jnp.linalg.norm(stop_gradient(u)), 0.0, count)
    if not lines.is_random:
        powers = hermite_values(1.0, u[0], 0.0, count)
        return Estimate.around(found.values[0, 0] * powers, jnp.ravel(found.errors) * sizes)
    weights = lines.weights / lines.weights.sum(-1, keepdims=True)
    across = hermite_terms(weights, jnp.sum(lines.origins * u, -1), u @ u - along**2, count)
    powers = hermite_values(1.0, lines.by_axis(along)[..., 0], 0.0, count)

    def copies(across: Array, moments: Array, powers: Array) -> Array:
        across, moments = lines.by_axis(jnp.moveaxis(across, 0, -1)), lines.by_axis(moments)
        tables = project(across.mT, moments) * jnp.moveaxis(powers, 0, -1)[..., None, :]
        return jax.vmap(_by_degree, out_axes=1)(tables.sum(axis=1))

    parts = lines.summarise(copies(across, found.values, powers), found.spread * sizes)
    if not found.errors.ndim:
        return parts.widened(found.errors * sizes)
    return parts.widened(copies(abs(across), found.errors, abs(powers)).mean(-1))


def _by_degree(table: Array) -> Array:
    """The sums of table[a, b] over a + b = n, for each n below its length. Each row is moved one further."""
    count = len(table)
    skewed = jnp.pad(table, ((0, 0), (0, count))).ravel()[: count * (2 * count - 1)]
    return skewed.reshape(count, -1).sum(0)[:count]
