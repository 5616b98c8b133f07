"""Gaussian smoothing, the Ornstein-Uhlenbeck operator, and their Taylor series."""

import functools
from collections.abc import Callable
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from ..concepts import Concept
from ..concepts.base import Measured
from ..concepts.batching import map_points
from ..concepts.custom import with_closures_as_leaves
from ..core import Estimate, Module, Seed, as_count, as_flag, as_points, refuse_unless, require
from ..gaussian.normal import rounding_unit, shift_error
from .common import (
    as_noise,
    at_rho,
    correlation_error,
    in_working_precision,
    kept_below_one,
    lines_for,
    report,
    warn_if_unsampled,
)

SAMPLES = 4096
LARGEST_ROUNDING = 1e-2  # a smoothed value whose rounding error may exceed this is refused
LARGEST_SAMPLED_ALPHA = 2.5  # the weights have variance exp(alpha^2) - 1
MOST_PARTS = 10**5
SLOPE_TOLERANCE = 0.02  # a slope in the noise is NaN if rounding may change it by more than this share


class _Operator(Module):
    """A smoothed concept: a callable pytree from (..., dim) points to values in [-1, 1]."""

    lines: Any
    concept: Concept
    noise: Any
    with_error: bool = eqx.field(static=True)

    def __init__(self, concept: Concept, noise: Any, samples: int, seed: Seed, with_error: bool) -> None:
        self.lines = lines_for(concept, "smooth", samples, seed)
        self.concept = concept
        self.noise = noise
        self.with_error = as_flag(with_error, "with_error")

    @property
    def dim(self) -> int:
        return self.concept.dim

    def reduce(self) -> tuple[Self, Any]:
        """The same function on R^intrinsic_dim, and the frame that leads there, as for a concept."""
        concept, frame = self.concept.reduce()
        return self.replace(concept=concept), frame

    def _at(self, x: jax.Array) -> Measured:
        raise NotImplementedError

    def __call__(self, x: Any) -> Any:
        measured = _apply(self.replace(with_error=False), as_points(x, self.dim))
        return report(measured, self.lines, self.with_error, LARGEST_ROUNDING)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.concept!r}, {self.noise})"


class GaussianSmooth(_Operator):
    """x -> E concept(x + noise z)."""

    def _at(self, x: jax.Array) -> Measured:
        return _with_checked_slope(_plain_smooth, self.noise, self.concept, x, self.lines)


class OrnsteinUhlenbeck(_Operator):
    """z -> E concept(sqrt(1 - noise^2) z + noise s)."""

    def _at(self, x: jax.Array) -> Measured:
        return _with_checked_slope(_ornstein_uhlenbeck, self.noise, self.concept, x, self.lines)

    def __call__(self, x: Any) -> Any:
        return _Operator.__call__(self.replace(noise=kept_below_one(self.noise)), x)


def gaussian_smooth(
    f: Concept, sigma: Any, *, with_error: bool = False, samples: int = SAMPLES, seed: Seed = 0
) -> GaussianSmooth:
    """The function x -> E f(x + sigma z) for standard normal z, as a callable pytree.

    It works under jit, vmap and grad, in x, sigma and the concept's parameters. Without a closed form it
    integrates exactly along about ``samples`` random lines. With ``with_error`` it returns an Estimate.

    >>> g = sj.gaussian_smooth(sj.Halfspace([1.0], 0.0), 0.5)
    >>> round(float(g(np.array([0.5]))), 4)
    0.6827
    """
    smooth = GaussianSmooth(f, as_noise(sigma, "sigma"), samples, seed, with_error)
    warn_if_unsampled(smooth.lines, samples != SAMPLES, seed)
    return smooth


def ornstein_uhlenbeck(
    f: Concept, rho: Any, *, with_error: bool = False, samples: int = SAMPLES, seed: Seed = 0
) -> OrnsteinUhlenbeck:
    """The function z -> T_rho f(z) = E f(sqrt(1 - rho^2) z + rho s) of Definition 11, as a callable pytree.

    rho is the standard deviation of the noise: T_0 f = f, and T_1 f is the mean of f. The options are
    those of `gaussian_smooth`. At rho = 1 the slope in rho is often infinite; a huge number stands for it.

    >>> T = sj.ornstein_uhlenbeck(sj.Halfspace([1.0], 0.2).translate([0.3]), 0.5)
    >>> round(float(T(np.array([-0.4]))), 4)
    -0.3779
    """
    smooth = OrnsteinUhlenbeck(f, as_noise(rho, "rho", 1), samples, seed, with_error)
    warn_if_unsampled(smooth.lines, samples != SAMPLES, seed)
    return smooth


def taylor_parts(
    f: Concept, center: Any, rho: Any, u: Any, count: int, *, samples: int = 2 * SAMPLES, seed: Seed = 0
) -> Estimate:
    """The homogeneous Taylor parts g_0(u), ..., g_(count-1)(u) of G(u) = E_s f(center + rho (u + s)).

    ``center`` and ``u`` have shape (..., dim) and broadcast; the Estimate has shape (..., count). Each
    part is exactly a polynomial in u, even when sampled. Sampling is refused beyond |u| = 2.5, measured
    in the concept's own subspace.

    >>> from smoothjax.smoothing import taylor_parts
    >>> parts = taylor_parts(sj.Halfspace([1.0], 0.0), [0.0], 1.0, [1.0], 30)
    >>> round(float(parts.value.sum()), 4)
    0.6827
    """
    lines = lines_for(f, "parts", samples, seed)
    warn_if_unsampled(lines, samples != 2 * SAMPLES, seed)
    rho = as_noise(rho, "rho")
    require(rho > 0, "rho must be positive")
    center, u = as_points(center, f.dim, "center"), as_points(u, f.dim, "u")
    value, error = _parts(f, center, rho, u, as_count(count, "count", 1, MOST_PARTS), lines)
    if lines is not None and lines.is_random:
        value = refuse_unless(
            _reach(f, u) <= LARGEST_SAMPLED_ALPHA * (1 + 1e-6),
            value,
            f"{type(f).__name__} has no closed form here, and sampling cannot carry |x| / rho above "
            f"{LARGEST_SAMPLED_ALPHA}: raise rho, or use chebyshev_polynomial",
        )
    return report((value, error), lines, True)


def smooth_at(f: Concept, x: jax.Array, sigma: jax.Array, lines: Any) -> Measured:
    """E f(x + sigma z) at one point, for any sigma >= 0."""
    value, error = f._smooth(x, jnp.where(sigma == 0, 1, sigma), lines)
    value += jax.lax.stop_gradient(jnp.clip(value, -1, 1) - value)
    error += shift_error(value, jnp.maximum(rounding_unit() * jnp.abs(x).max(), f._edge_error(x)), sigma)
    value = jnp.where(sigma == 0, jax.lax.stop_gradient(f._sign(x)), value)
    value *= jnp.where(jnp.isfinite(x).all(), 1, jnp.nan)
    return value, jax.lax.stop_gradient(jnp.where(sigma == 0, 0, error) + 0 * value)


def entries_per_point(f: Concept, lines: Any) -> int:
    """About how many numbers the smoothing of one point holds."""
    return 64 + f.intrinsic_dim if lines is None else 64 * max(lines.count, 64)


def _plain_smooth(sigma: jax.Array, f: Concept, x: jax.Array, lines: Any) -> Measured:
    return smooth_at(f, x, sigma, lines)


def _ornstein_uhlenbeck(rho: jax.Array, f: Concept, z: jax.Array, lines: Any) -> Measured:
    value, error = at_rho(_shrink_and_smooth, rho, f, z, lines)
    moved = shift_error(value, correlation_error(rho) * jnp.abs(z).max(), jnp.maximum(rho, 0.5))
    return value, error + jax.lax.stop_gradient(moved)


def _shrink_and_smooth(shrink: jax.Array, rho: jax.Array, f: Concept, z: jax.Array, lines: Any) -> Measured:
    if lines is not None:
        return smooth_at(f, shrink * z, rho, lines)
    # For a small rho, shrink * z rounds to z and loses the drift between them. Measured from z, it survives.
    anchor = jax.lax.stop_gradient(jnp.where(rho < 0.5, z, 0))
    x = jnp.where(rho < 0.5, z - anchor - rho**2 / (1 + shrink) * z, shrink * z)
    value, error = smooth_at(f._translate(anchor), x, rho, lines)
    edge = jnp.maximum(rounding_unit() * jnp.abs(anchor).max(), f._edge_error(anchor))
    error += jax.lax.stop_gradient(jnp.where(rho == 0, 0, shift_error(value, edge, rho)))
    return jnp.where(rho == 0, jax.lax.stop_gradient(f._sign(z)) + 0 * value, value), error


def _with_checked_slope(fn: Callable[..., Measured], noise: jax.Array, f: Concept, *args: Any) -> Measured:
    """``fn(noise, f, x, lines)``, whose slope in the noise is NaN where rounding would swamp it.

    Moving the boundary by e changes that slope by about e / noise^2, while on the boundary it is of order 1.
    """
    value, error = fn(noise, f, *args)
    return value + _slope_check(
        fn, noise, jax.lax.stop_gradient((value, with_closures_as_leaves(f), *args))
    ), error


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _slope_check(fn: Callable[..., Measured], noise: jax.Array, args: Any) -> jax.Array:
    return 0 * args[0]


@functools.partial(_slope_check.defjvp, symbolic_zeros=True)
def _slope_check_jvp(fn: Callable[..., Measured], primals: Any, tangents: Any) -> Any:
    noise, (value, f, x, lines) = jax.lax.stop_gradient(primals)
    if isinstance(tangents[0], SymbolicZero):
        return 0 * value, 0 * value
    edge = f._edge_error(x)
    doubt = shift_error(value, edge, noise) / noise
    # Slopes of order 1 / |x| are the smallest that matter.
    at_risk = (doubt * edge > SLOPE_TOLERANCE * rounding_unit()) & (jnp.abs(value) < 1)
    slope = jax.jvp(lambda level: fn(level, f, x, lines)[0], (noise,), (jnp.ones_like(noise),))[1]
    swamped = at_risk & (doubt > SLOPE_TOLERANCE * jnp.abs(slope))
    return 0 * value, jnp.where(swamped, jnp.nan, 0) * tangents[0]


@jax.jit
def _apply(operator: _Operator, x: jax.Array) -> Measured:
    operator, x = in_working_precision(operator, x)
    return map_points(operator._at, entries_per_point(operator.concept, operator.lines), x)


@functools.partial(jax.jit, static_argnames="count")
def _parts(f: Concept, center: jax.Array, rho: jax.Array, u: jax.Array, count: int, lines: Any) -> Measured:
    f, center, rho, u, lines = in_working_precision(f, center, rho, u, lines)
    entries = entries_per_point(f, lines) * (count if lines is None else 1 + count // 8)
    if center.ndim == 1:  # one centre: the boundary is located once for all u
        value, error = map_points(lambda u: f._parts(center, rho, u, count, lines), entries, u)
    else:
        pairs = jnp.broadcast_arrays(center, u)
        value, error = map_points(lambda c, u: f._parts(c, rho, u, count, lines), entries, *pairs)
    return value, jax.lax.stop_gradient(error + 0 * value)


@jax.jit
def _reach(f: Concept, u: jax.Array) -> jax.Array:
    f, u = jax.lax.stop_gradient((f, u))
    inner = u if f.intrinsic_dim == f.dim else u @ f.reduce()[1].T
    return jnp.linalg.norm(inner, axis=-1, keepdims=True)
