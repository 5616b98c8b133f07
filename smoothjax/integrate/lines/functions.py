"""Gaussian means of a traced real function at many points, for any noise down to 0."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from ...boundary.traced import TracedBoundary
from ...core import Estimate
from ...core.blocks import BLOCK_ENTRIES, map_points
from ...core.numerics import rounding_unit
from ...core.workarounds import differentiable_if
from . import driver, plane
from .directions import Lines, is_sampled

LARGEST_SHARE = 1e-2  # of the function's size: a larger error is returned as infinite, and so refused
_NEGLIGIBLE = 100  # rounding units: so small an error is never refused, even in a far tail or a thin piece
_LINE_ENTRIES = 2**14  # numbers that the panels of one point hold, on the line


def unbounded() -> float:
    """The error of a value that nothing bounds. An infinite one would be refused."""
    return float(jnp.finfo(jnp.result_type(float)).max) / 2


def smooth(
    f: TracedBoundary, rows: Array, sigma: Array, lines: Lines | None, blur: Array | float = 0.0
) -> Estimate:
    """E f(x + sigma z) at each row x, which may be off by ``blur``. The plane needs no lines."""
    if len(rows) == 0:
        return Estimate.around(rows[:, 0], 0.0)
    extent, eps = stop_gradient(abs(rows).max(axis=1)), rounding_unit()
    # Rounding hides a smaller noise than this.
    least = jnp.maximum(64 * eps * extent, jnp.finfo(rows.dtype).tiny / eps**2)
    scales = jnp.where(sigma < least, least, sigma)
    if lines is None:
        found, spread = plane.means(f, rows, scales)
    else:
        width = 2 * BLOCK_ENTRIES if lines.is_random else _LINE_ENTRIES
        found, spread = map_points(lambda x, s: driver.mean(f, x, s[0], lines), width, rows, scales[:, None])
    moved = blur / scales + (1 - sigma / scales)  # by the caller's rounding, and by ours of sigma
    value, (error, spread) = found.value, stop_gradient((found.error + 2 * moved * spread, spread))
    size = stop_gradient(abs(value)) + spread
    if f.hidden_step or f.findings.has_loop:  # a loop may have more breaks than a search has room for
        error = jnp.fmin(error, unbounded())
    elif not is_sampled(lines):
        error = jnp.where(error > LARGEST_SHARE * size + _NEGLIGIBLE * eps, jnp.inf, error)
    # Derivatives come from the motion of the density, which fails where rounding hides how the function
    # varies. There they are the function's own, if a few points around x give the same mean.
    agrees = abs(_mean_around(*stop_gradient((f, rows, jnp.full(len(rows), sigma)))) - value) <= error
    is_flat = (sigma <= eps ** (1 / 3) * jnp.maximum(extent, 1)) & (spread <= eps ** (1 / 3) * size)
    direct = (sigma == 0) | (is_flat & agrees & f.findings.has_derivative)
    moving_rows = jnp.where(direct[:, None], rows, stop_gradient(rows))
    around = _mean_around(f, moving_rows, jnp.where(direct, sigma, stop_gradient(sigma)))
    value = jnp.where(direct, around + stop_gradient(jnp.where(sigma == 0, 0, value - around)), value)
    value *= jnp.where(jnp.isfinite(extent), 1, jnp.nan)
    return Estimate.around(value, jnp.where(sigma == 0, 0, error), found.evidence, found.confidence)


def _mean_around(f: TracedBoundary, rows: Array, scales: Array) -> Array:
    """The mean of f at two points on each axis, which is E f(x + scale z) for every cubic."""
    dim = rows.shape[1]
    if not f.findings.has_derivative:
        undefined = differentiable_if(False, 0 * rows[:, 0])
        return jax.vmap(stop_gradient(f.fn))(stop_gradient(rows)) + undefined
    steps = dim**0.5 * jnp.vstack([jnp.eye(dim), -jnp.eye(dim)])

    def around(x: Array, scale: Array) -> Array:
        values = jax.vmap(lambda x: f.followed(x)[0])(x + scale * steps)
        return values[0] + jnp.mean(values - values[0])

    return map_points(around, 16 * dim**2, rows, scales[:, None])
