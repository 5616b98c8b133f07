"""Balls: the noncentral chi-square law, by a contour integral that holds at every scale."""

import math
from typing import NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from ..boundary.shapes import Quadric
from ..core import Estimate, require
from ..core.numerics import as_sign, length, rounding_unit
from ..core.types import ArrayLike, Scalar
from ..core.workarounds import quotient
from ..integrate.gaussian.normal import FAR, density, hermite_terms
from ..integrate.lines.directions import Lines
from .base import TASKS
from .box import Box
from .family import Centred
from .parameters import as_finite

_CLEARANCE = 0.6  # of the contour from its pole; the step of the rule is set by it


class Ball(Centred):
    """+1 where |x - center| <= radius.

    Smoothing is 2 F(radius^2 / sigma^2) - 1, where F is the chi-square distribution function with dim
    degrees of freedom and noncentrality |x - center|^2 / sigma^2.

    Args:
        center: Its centre, of shape (dim,).
        radius: A positive number.

    Examples:
        >>> sj.Ball([0.0, 0.0], 1.0)(np.array([[0.5, 0.5], [1.0, 1.0]])).tolist()
        [1.0, -1.0]
    """

    radius: Scalar
    closed_forms = TASKS

    def __init__(self, center: ArrayLike, radius: ArrayLike) -> None:
        self.center = as_finite(center, "center", 1)
        self.radius = as_finite(radius, "radius", 0)
        require(self.radius > 0, "radius must be positive")

    def sign(self, x: Array) -> Array:
        return as_sign(self._depth(x) >= 0)

    @property
    def _space(self) -> int:
        """The dimension of the noise."""
        return self.dim

    def _boundary(self) -> Quadric:
        return Quadric(self.center, self.radius * np.ones(1))

    def _depth(self, x: Array | float) -> Array:
        """1 - |x - center|^2 / radius^2: unlike the distance, it is smooth at the centre."""
        return 1 - jnp.sum(quotient(x - self.center, self.radius) ** 2)

    def _blur(self, sigma: Array | float) -> Array:
        return quotient(sigma, jnp.abs(self.radius))

    def _enlarged(self, sigma: Array | float) -> tuple[Self, Array]:
        """The ball, widened if it is a mere point beside sigma, and the ratio of the old radius to the new.

        The density is constant over such a ball, so its integrals are powers of the radius.
        """
        least = math.sqrt(rounding_unit()) / FAR * stop_gradient(sigma)
        size = jnp.abs(self.radius)
        ratio = jnp.where(size < least, quotient(jnp.minimum(size, least), least), 1)
        return self.replace(radius=jnp.where(size < least, least, size)), ratio

    def _edge_error(self, x: Array) -> Array:
        return 2 * rounding_unit() * jnp.abs(self.radius)

    def smooth(self, x: Array, sigma: Array, lines: Lines) -> Estimate:
        ball, ratio = self._enlarged(sigma)
        contour = _contour(self._space, ball._depth(x), ball._blur(sigma))
        mass = ratio**self._space * (contour.residue + contour.terms.real.sum())
        error = rounding_unit() * (4 + 2 * jnp.abs(contour.terms) @ contour.growth)
        return Estimate.around(2 * mass - 1, error)

    def _parts(self, center: Array, rho: Array, u: Array, count: int) -> Estimate:
        # Each term is an exponential in the noncentrality, which is quadratic along the ray t u.
        blur = self._blur(rho)
        contour = _contour(self.dim, self._depth(center), blur, for_series=True)
        outward = jnp.sum((center - self.center) * u) / jnp.abs(self.radius)
        series = hermite_terms(
            2 * contour.terms, -contour.rate * outward, contour.rate * blur * (u @ u), count
        )
        error = rounding_unit() * jnp.sum(jnp.abs(series) * (contour.growth + jnp.arange(count)[:, None]), 1)
        parts = series.real.sum(1).at[0].add(2 * contour.residue - 1)
        return Estimate.around(parts, error.at[0].add(rounding_unit()))

    def area(self, lines: Lines) -> Estimate:
        size = jnp.abs(self.radius)
        # Rounding moves the sphere, in a law of |z - center| that is at most as wide as a standard normal.
        edge = 2 * rounding_unit() * (size + jnp.minimum(size, 1) * length(self.center))
        beyond = jnp.abs(size - jnp.hypot(length(self.center), math.sqrt(self.dim - 1)))
        nearest = jnp.clip(beyond - edge, 0, FAR)
        moved = 2 * density(nearest) * jnp.minimum(edge * (1 + nearest + edge), 1)
        if self.dim == 1:
            area = _two_densities(self.center[0], size)
            return Estimate.around(area, 8 * rounding_unit() * (1 + nearest**2) * area + moved)
        # The density of |z - center| at the radius: the same integral without its pole.
        ball, ratio = self._enlarged(1.0)
        blur = ball._blur(1.0)
        contour = _contour(self.dim, ball._depth(0.0), blur, has_pole=False)
        terms = ratio ** (self.dim - 1) * contour.terms * contour.rate * (1 + blur * contour.offsets) ** 2
        error = rounding_unit() * (jnp.abs(terms) @ contour.growth) + (size > 1) * moved
        return Estimate.around(terms.real.sum(), error)

    def area_bound(self) -> ArrayLike:
        # |z - center| is a mixture of chi laws of dim, dim + 2, ... degrees, and the first peaks highest.
        return math.exp(_log_chi_peak(self.dim))

    def sensitivity(self, angle: Array, lines: Lines) -> Estimate:
        if self.dim == 1:
            size = jnp.abs(self.radius)
            return Box(self.center - size, self.center + size).sensitivity(angle, lines)
        least = rounding_unit() * stop_gradient(jnp.minimum(jnp.abs(self.radius), 1))
        angle, scale = jnp.where(angle < least, least, angle), jnp.where(angle < least, angle / least, 1)
        value = 4 * scale * self._exit_probability(angle)
        size = jnp.abs(self.radius) + length(self.center) + math.sqrt(self.dim)
        error = (1e-11 + rounding_unit() * (64 + 8 * size)) * value + 1e-15 * scale * angle
        return Estimate.around(value, error)

    def _exit_probability(self, angle: Array) -> Array:
        """P[z inside, z' outside], by Gauss rules in polar coordinates about the centre of the ball."""
        dim, radius = self.dim, jnp.abs(self.radius)
        apart = jnp.sqrt(jnp.sum(self.center**2) + rounding_unit())  # the result is even in it
        step, shrink = 2 * jnp.sin(angle / 2), 2 * jnp.sin(angle / 2) ** 2
        # |z - center|, and its change from z to z', are sub-Gaussian at the scales 1 and step.
        typical = jnp.sqrt(apart**2 + dim - 1)
        deepest = jnp.maximum(jnp.minimum(8.5 * step, radius - jnp.maximum(typical - 9, 0)), 0)
        depth, depth_weights = _gauss(jnp.clip(radius - typical - 9, 0, deepest), deepest)
        distance = (radius - depth)[:, None]
        # The polar angle, from the direction of the origin, has density sin^(dim - 2) exp(pull cos).
        pull = stop_gradient(distance * apart)
        curvature = (dim - 2) / 2 + jnp.hypot((dim - 2) / 2, pull)
        mode = jnp.arctan2(jnp.sqrt((dim - 2) * curvature), pull)
        width = 14 / jnp.sqrt(curvature + 1)
        polar, polar_weights = _gauss(jnp.maximum(mode - width, 0), jnp.minimum(mode + width, math.pi))
        along = distance - apart - 2 * distance * jnp.sin(polar / 2) ** 2
        weights = distance * density(along) * _chi_density(dim - 1, distance * jnp.sin(polar)) * polar_weights
        # radius^2 - |cos(angle) z - center|^2, arranged so that nothing cancels at small angles.
        gap = (depth * (2 * radius - depth))[:, None] + (jnp.sin(angle) * distance) ** 2
        gap -= shrink * apart * (2 * jnp.cos(angle) * distance * jnp.cos(polar) + shrink * apart)
        contour = _contour(dim, gap[..., None] / radius**2, jnp.sin(angle) / radius)
        leave = 1 - contour.residue[..., 0] - contour.terms.real.sum(-1)
        return jnp.sum(depth_weights[:, None] * weights * leave)

    def _distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distance = np.abs(np.linalg.norm(points - np.asarray(self.center), axis=1) - abs(float(self.radius)))
        return distance, distance


class Diameter(Ball):
    """A centred ball in ``space`` dimensions, on a line through its centre."""

    space: int = eqx.field(static=True)

    def __init__(self, radius: Scalar, space: int) -> None:
        self.center, self.radius, self.space = np.zeros(1), radius, space

    @property
    def _space(self) -> int:
        return self.space


class _Contour(NamedTuple):
    residue: Array  # the probability is residue + Re sum(terms)
    terms: Array
    offsets: Array  # the nodes, less radius / sigma
    rate: Array  # each term varies as exp(-rate blur noncentrality / 2)
    growth: Array  # each term's relative error, in rounding units


def _contour(
    dim: int, depth: Array, blur: Array, for_series: bool = False, has_pole: bool = True
) -> _Contour:
    """P[|x + blur z| <= 1] for depth = 1 - |x|^2, by inverting the Laplace transform.

    With R = 1 / blur, the probability is the integral up a vertical line of

        exp((Q^2 - R^2) (1 - R^2 |x|^2 / Q^2) / 2) (R / Q)^dim 2 Q / (Q^2 - R^2) dQ / (2 pi i).

    Through the saddle point the integrand falls at least as fast as a unit Gaussian, whatever the
    parameters, so one trapezoid rule serves. The line is held fixed, so all derivatives are right too.
    """
    decided = jnp.abs(depth) >= blur * (2 * FAR + blur * (FAR**2 + 2 * dim))
    blur = jnp.where(decided, 1, blur)
    margin = jnp.where(decided, 0, depth) / blur
    line = _line(dim, *stop_gradient((margin, blur)), for_series, has_pole)
    digits = -math.log(rounding_unit())
    step = 3.2 / digits
    heights = np.arange(step / 2, math.sqrt(2 * digits) + (4 if for_series else 0.5), step)
    offsets = line + 1j * jnp.asarray(heights)
    shift = blur * offsets
    spread = offsets * (2 + shift) / (1 + shift)
    squared_size = shift.real * (2 + shift.real) + shift.imag**2
    log_size = jnp.log1p(squared_size) / 2 + 1j * jnp.arctan2(shift.imag, 1 + shift.real)
    exponent = spread * (margin / (1 + shift) + spread) / 2
    terms = jnp.where(decided, 0, 2 * step / math.pi * jnp.exp(exponent - dim * log_size) / spread)
    residue = jnp.where(decided, depth > 0, line < 0).astype(float)
    growth = 8 + 2 * (jnp.abs(exponent) + dim * jnp.abs(log_size))
    return _Contour(residue, terms, offsets, spread / (1 + shift), growth)


def _line(dim: int, margin: Array, blur: Array, for_series: bool, has_pole: bool) -> Array:
    """Re Q - R: at the saddle point, but clear of the pole at Q = R and the singularity at Q = 0."""
    central, noncentral = dim * blur**2, 2 * jnp.sqrt(jnp.maximum(1 - margin * blur, 0))
    total = jnp.hypot(central, noncentral) + central
    saddle = 2 * (dim * blur - margin) / (2 + noncentral * (noncentral / total)) / (1 + jnp.sqrt(total / 2))
    saddle = jnp.clip(saddle, -FAR, FAR)
    if for_series:  # a Taylor series in the noncentrality cancels badly unless R / Q stays near or below 1
        return jnp.where((saddle < 0) & (blur < 1 / 8), -_CLEARANCE, _CLEARANCE)
    leftmost = 2.4 - 1 / blur
    if not has_pole:
        return jnp.maximum(saddle, leftmost)
    left, right = jnp.clip(saddle, leftmost, -_CLEARANCE), jnp.maximum(saddle, _CLEARANCE)
    return jnp.where((saddle < 0) & (leftmost < -_CLEARANCE), left, right)


def _two_densities(center: Array, radius: Array) -> Array:
    """phi(center - radius) + phi(center + radius), whose derivatives would cancel if either is small."""
    small = jnp.abs(center * radius) < 1
    product = jnp.where(small, center * radius, 0)
    joined = 2 * density(center) * jnp.exp(-(radius**2) / 2) * (1 + 2 * jnp.sinh(product / 2) ** 2)
    return jnp.where(small, joined, density(center - radius) + density(center + radius))


def _log_chi_peak(dim: int) -> float:
    """The logarithm of the chi density at its mode, sqrt(dim - 1)."""
    half = (dim - 1) / 2
    return half * (math.log(max(half, 0.5)) - 1) + math.log(2) / 2 - math.lgamma(dim / 2)


def _chi_density(dim: int, r: Array) -> Array:
    if dim == 1:
        return 2 * density(r)
    excess = jnp.maximum(r / math.sqrt(dim - 1) - 1, rounding_unit() - 1)
    return jnp.exp(_log_chi_peak(dim) + (dim - 1) * (jnp.log1p(excess) - excess - excess**2 / 2))


def _gauss(low: Array, high: Array) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(64)
    return low + (high - low) * ((1 + nodes) / 2), (high - low) * (weights / 2)
