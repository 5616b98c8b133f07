"""The values of a smoothed function, and what rounding does to them and to their derivatives."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from ..concepts.base import Concept
from ..concepts.real import Subject
from ..core import Estimate
from ..core.blocks import map_points
from ..core.numerics import rounding_unit
from ..core.types import Points
from ..core.workarounds import only_if
from ..integrate.gaussian.normal import shift_error
from ..integrate.lines.directions import Lines
from .noise import Noise, add_derivative, correlation_error, with_correlation
from .results import integral

DERIVATIVE_TOLERANCE = 0.02  # a derivative in the noise is NaN if rounding may change it by over this share


@integral
def smoothed_values(f: Subject, noise: Noise, x: Points, lines: Lines | None) -> Estimate:
    """E f(shrink x + scale z) at points (..., dim)."""
    rows = x.reshape(-1, f.dim)
    found = _means(f, noise, rows, lines)
    if isinstance(f, Concept):
        found = add_derivative(_nan_if_lost, noise.scale, found, f, noise, rows, lines)
    return jax.tree.map(lambda column: column.reshape(x.shape[:-1]), found)


def _means(f: Subject, noise: Noise, rows: Array, lines: Lines | None) -> Estimate:
    if noise.kind == "ornstein_uhlenbeck":
        return with_correlation(_shrunk, noise.scale, f, rows, lines)
    return f._smooth_rows(rows if noise.factor is None else noise.factor * rows, noise.scale, lines)


def _shrunk(shrink: Array, rho: Array, f: Subject, rows: Array, lines: Lines | None) -> Estimate:
    moved = correlation_error(rho) * abs(rows).max(axis=1)
    if not isinstance(f, Concept):
        return f._smooth_rows(shrink * rows, rho, lines, moved)
    if lines is None:
        found = Estimate.around(*map_points(lambda z: _from_nearby(shrink, rho, f, z), 64 + f.dim, rows))
    else:
        found = f._smooth_rows(shrink * rows, rho, lines)
    return found.widened(shift_error(found.value, moved, jnp.maximum(rho, 0.5)))


def _from_nearby(shrink: Array, rho: Array, f: Concept, z: Array) -> tuple[Array, Array]:
    """For a small rho, shrink * z rounds to z and loses their difference. Measured from z, it survives."""
    anchor = stop_gradient(jnp.where(rho < 0.5, z, 0))
    x = jnp.where(rho < 0.5, z - anchor - rho**2 / (1 + shrink) * z, shrink * z)
    found = f._translate(anchor)._smooth_rows(x[None], rho, None)
    value, error = found.value[0], found.error[0]
    error += jnp.where(rho == 0, 0, f._rounding_error(anchor, rho, value))
    return value + stop_gradient(jnp.where(rho == 0, f.sign(z) - value, 0)), stop_gradient(error)


def _nan_if_lost(scale: Array, values: Array, f: Concept, noise: Noise, rows: Array, lines: Lines) -> Array:
    """NaN where the derivative in the noise is lost in rounding, and 0 elsewhere.

    Moving the boundary by e changes that derivative by about e / scale^2; on the boundary it is of order 1.
    """
    edges = jax.vmap(f._edge_error)(rows)
    uncertainty = shift_error(values, edges, scale) / scale
    # Derivatives of order 1 / |x| are the smallest that matter.
    at_risk = (uncertainty * edges > DERIVATIVE_TOLERANCE * rounding_unit()) & (abs(values) < 1)
    derivative = jax.jacfwd(lambda level: _means(f, noise.replace(scale=level), rows, lines).value)
    derivatives = only_if(at_risk.any(), lambda: derivative(scale), values)
    return jnp.where(at_risk & (uncertainty > DERIVATIVE_TOLERANCE * abs(derivatives)), jnp.nan, 0.0)
