"""Gaussian smoothing, the Ornstein-Uhlenbeck operator, and their Taylor series."""

import math
from abc import abstractmethod
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from ..concepts.base import Blurred, Concept, Function
from ..core import Estimate, Seed, as_count, as_flag, as_points, refuse_unless, require
from ..core.blocks import map_points
from ..core.types import AnyArray, Points, Scalar
from ..gaussian.lines import Lines, is_sampled
from ..gaussian.normal import Measured, rounding_unit, shift_error
from ..proofs.symbols import is_proving
from . import common, formulas
from .common import as_noise, lines_for, measurement, report

SAMPLES = 4096  # lines, which give about four digits in the plane
LARGEST_ROUNDING = 1e-2  # a smoothed value whose rounding error may exceed this is refused
LARGEST_SAMPLED_ALPHA = 2.5  # the weights have variance exp(alpha^2) - 1
MOST_PARTS = 10**5  # five times the highest degree of the paper's polynomials
SLOPE_TOLERANCE = 0.02  # a slope in the noise is NaN if rounding may change it by more than this share


class _Operator(Function):
    """A smoothed concept: a callable pytree from (..., dim) points to values in [-1, 1]."""

    concept: Concept
    noise: Scalar
    lines: Any  # the Lines along which it integrates; None for a closed form
    with_error: bool = eqx.field(static=True)

    @property
    def dim(self) -> int:
        return self.concept.dim

    def reduce(self) -> tuple[Self, AnyArray]:
        concept, frame = self.concept.reduce()
        return self.replace(concept=concept), frame

    def estimate(self, x: Points) -> Estimate:
        return self.replace(with_error=True)(x)

    @abstractmethod
    def _at(self, x: Array) -> Measured:
        """The value at one point."""

    def __call__(self, x: ArrayLike) -> Any:
        if is_proving():
            return formulas.smoothed(self.concept, as_points(x, self.dim), self.noise, self.with_error)
        measured = _apply(self.replace(with_error=False), as_points(x, self.dim))
        return report(measured, self.lines, self.with_error, LARGEST_ROUNDING)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.concept!r}, {self.noise})"


class GaussianSmooth(_Operator):
    """x -> E concept(x + noise z), as `gaussian_smooth` returns it.

    Examples:
        >>> sj.gaussian_smooth(sj.Parity(1), 0.5)
        GaussianSmooth(Parity(center=[0.]), 0.5)
    """

    @property
    def blurred(self) -> Blurred:
        return Blurred(self.concept, float(self.noise))

    def _at(self, x: Array) -> Measured:
        return smooth_at(self.concept, x, self.noise, self.lines)


class OrnsteinUhlenbeck(_Operator):
    """z -> E concept(sqrt(1 - noise^2) z + noise s), as `ornstein_uhlenbeck` returns it.

    Examples:
        >>> sj.ornstein_uhlenbeck(sj.Parity(1), 0.6).blurred.shrink
        0.8
    """

    @property
    def blurred(self) -> Blurred:
        return Blurred(self.concept, float(self.noise), math.sqrt(1 - float(self.noise) ** 2))

    def _at(self, x: Array) -> Measured:
        value, error = common.at_rho(_shrink_and_smooth, self.noise, self.concept, x, self.lines)
        moved = common.correlation_error(self.noise) * jnp.abs(x).max()
        return value, error + shift_error(value, moved, jnp.maximum(self.noise, 0.5))

    def __call__(self, x: ArrayLike) -> Any:
        if is_proving():
            return _Operator.__call__(self, jnp.sqrt(1 - jnp.square(self.noise)) * as_points(x, self.dim))
        return _Operator.__call__(self.replace(noise=common.kept_below_one(self.noise)), x)


def gaussian_smooth(
    f: Concept, sigma: ArrayLike, *, with_error: bool = False, samples: int = SAMPLES, seed: Seed = 0
) -> GaussianSmooth:
    """The function x -> E f(x + sigma z) for standard normal z.

    It works under jit, vmap and grad, in x, sigma and the concept's parameters.

    Args:
        f: The concept.
        sigma: The standard deviation of the noise, at least 0.
        with_error: Whether to return an `Estimate` in place of the bare value.
        samples: About how many random lines to integrate along, where there is no closed form.
        seed: An integer or a JAX key, which chooses those lines.

    Returns:
        A pytree, called on points (..., dim). It raises `PrecisionError` if rounding may pass 0.01.

    Examples:
        >>> g = sj.gaussian_smooth(sj.Halfspace([1.0], 0.0), 0.5)
        >>> round(float(g(np.array([0.5]))), 4)
        0.6827
    """
    lines = lines_for(f, "smooth", samples, seed, SAMPLES)
    return GaussianSmooth(f, as_noise(sigma, "sigma"), lines, as_flag(with_error, "with_error"))


def ornstein_uhlenbeck(
    f: Concept, rho: ArrayLike, *, with_error: bool = False, samples: int = SAMPLES, seed: Seed = 0
) -> OrnsteinUhlenbeck:
    """The function z -> T_rho f(z) = E f(sqrt(1 - rho^2) z + rho s) of the paper's Definition 11.

    T_0 f = f, and T_1 f is the mean of f. At rho = 1 the slope in rho is often infinite; a huge number stands
    for it.

    Args:
        f: The concept.
        rho: The standard deviation of the noise, not the correlation: from 0 to 1.
        with_error: Whether to return an `Estimate` in place of the bare value.
        samples: About how many random lines to integrate along, where there is no closed form.
        seed: An integer or a JAX key, which chooses those lines.

    Returns:
        A pytree that behaves as that of `gaussian_smooth` does.

    Examples:
        >>> T = sj.ornstein_uhlenbeck(sj.Halfspace([1.0], 0.2).translate([0.3]), 0.5)
        >>> round(float(T(np.array([-0.4]))), 4)
        -0.3779
    """
    lines = lines_for(f, "smooth", samples, seed, SAMPLES)
    return OrnsteinUhlenbeck(f, as_noise(rho, "rho", 1), lines, as_flag(with_error, "with_error"))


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
    lines, rho = lines_for(f, "parts", samples, seed), as_noise(rho, "rho")
    require(rho > 0, "rho must be positive")
    center, u = as_points(center, f.dim, "center"), as_points(u, f.dim, "u")
    value, error = _parts(f, center, rho, u, lines, count=as_count(count, "count", 1, MOST_PARTS))
    if is_sampled(lines):
        value = refuse_unless(
            _own_length(f, u) <= LARGEST_SAMPLED_ALPHA * (1 + 1e-6),
            value,
            f"{type(f).__name__} has no closed form here, and sampling cannot carry |x| / rho above "
            f"{LARGEST_SAMPLED_ALPHA}: raise rho, or use chebyshev_polynomial",
        )
    return report((value, error), lines, True)


def smooth_at(f: Concept, x: Array, sigma: Array, lines: Lines) -> Measured:
    """E f(x + sigma z) at one point, for any sigma >= 0."""
    value, error = f.smooth(x, jnp.where(sigma == 0, 1, sigma), lines)
    value += stop_gradient(jnp.clip(value, -1, 1) - value)
    error = jnp.where(sigma == 0, 0, error + _rounding_error(f, x, sigma, value))
    value = jnp.where(sigma == 0, stop_gradient(f.sign(x)), value)
    return value * jnp.where(jnp.isfinite(x).all(), 1, jnp.nan), stop_gradient(error)


def entries_per_point(f: Concept, lines: Lines | None) -> int:
    """About how many numbers the smoothing of one point holds."""
    return 64 + f.intrinsic_dim if lines is None else 64 * max(lines.count, 64)


def _rounding_error(f: Concept, x: Array, noise: Array, value: Array) -> Array:
    """How far a smoothed value can move by the rounding of x and of the boundary."""
    return shift_error(value, jnp.maximum(rounding_unit() * jnp.abs(x).max(), f._edge_error(x)), noise)


def _shrink_and_smooth(shrink: Array, rho: Array, f: Concept, z: Array, lines: Any) -> Measured:
    if lines is not None:
        return smooth_at(f, shrink * z, rho, lines)
    # For a small rho, shrink * z rounds to z and loses the drift between them. Measured from z, it survives.
    anchor = stop_gradient(jnp.where(rho < 0.5, z, 0))
    x = jnp.where(rho < 0.5, z - anchor - rho**2 / (1 + shrink) * z, shrink * z)
    value, error = smooth_at(f._translate(anchor), x, rho, lines)
    error += stop_gradient(jnp.where(rho == 0, 0, _rounding_error(f, anchor, rho, value)))
    return value + stop_gradient(jnp.where(rho == 0, f.sign(z) - value, 0)), error


def _nan_if_swamped(noise: Array, value: Array, operator: _Operator, x: Array) -> Array:
    """NaN where rounding would swamp the slope in the noise, and 0 elsewhere.

    Moving the boundary by e changes that slope by about e / noise^2, while on the boundary it is of order 1.
    """
    edge = operator.concept._edge_error(x)
    doubt = shift_error(value, edge, noise) / noise
    # Slopes of order 1 / |x| are the smallest that matter.
    at_risk = (doubt * edge > SLOPE_TOLERANCE * rounding_unit()) & (jnp.abs(value) < 1)
    slope = jax.jacfwd(lambda level: operator.replace(noise=level)._at(x)[0])(noise)
    return jnp.where(at_risk & (doubt > SLOPE_TOLERANCE * jnp.abs(slope)), jnp.nan, 0.0)


@measurement
def _apply(operator: _Operator, x: Points) -> Measured:
    def at(point: Array) -> Measured:
        value, error = operator._at(point)
        return common.add_slope(_nan_if_swamped, jnp.asarray(operator.noise), value, operator, point), error

    return map_points(at, entries_per_point(operator.concept, operator.lines), x)


@measurement
def _parts(f: Concept, center: Points, rho: Array, u: Points, lines: Lines, *, count: int) -> Measured:
    entries = entries_per_point(f, lines) * (count if lines is None else 1 + count // 8)
    f, center, u = f._innermost(center, u)
    if center.ndim == 1:  # one centre: the boundary is located once for all u
        return map_points(lambda u: f._parts(center, rho, u, count, lines), entries, u)
    return map_points(
        lambda c, u: f._parts(c, rho, u, count, lines), entries, *jnp.broadcast_arrays(center, u)
    )


@jax.jit
def _own_length(f: Concept, u: Points) -> Array:
    f, u = stop_gradient((f, u))
    return jnp.linalg.norm(f._innermost(u)[1], axis=-1, keepdims=True)
