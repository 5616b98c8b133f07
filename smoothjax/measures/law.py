"""A marginal as the host integrates it, in NumPy float64: finitely many points, or a density."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from ..core import as_parameter, as_positive, require
from ..integrate.mesh.panels import chebyshev_edges
from ..polynomials import Basis, Family
from ..polynomials.newton import Newton
from .families import Stieltjes

Interval = tuple[float, float]
LogDensity = Callable[[np.ndarray], np.ndarray]
Span = Callable[[int], Interval]
WHOLE_LINE = (-math.inf, math.inf)
USE_A_SAMPLE = "use Empirical(marginal.sample(n))"  # the remedy wherever a law cannot be integrated
TALLEST_SQUARED = 5.0  # a log density is squared only up to this, since the square of a pole has no integral
_FULL_PIECES = 4  # of a support, that each get all the panels asked for; more share so many
_WIDEST_BULK = 12.0  # in t; a Gaussian's tail ends within it


@dataclass(frozen=True)
class Radial:
    """A log density of points (..., dim) that depends on their length alone.

    A search of its tail should stop at ``farthest``, beyond which the profile is costly.
    """

    profile: LogDensity
    farthest: float = math.inf
    is_normal: bool = False  # whether it is the standard normal's

    def __call__(self, t: np.ndarray) -> np.ndarray:
        return self.profile(np.linalg.norm(t, axis=-1))


_LINE_NORMAL = Radial(lambda r: -(r**2 + math.log(2 * math.pi)) / 2, is_normal=True)


class Atoms:
    """A law on finitely many points: what ``Marginal.law`` returns for a discrete marginal.

    Args:
        points: The points, of shape (n, dim).
        weights: Their positive weights, of shape (n,). They are scaled to sum to 1.

    Examples:
        >>> sj.Atoms([[0.0], [1.0]], [3, 1]).weights
        array([0.75, 0.25])
    """

    discrete: ClassVar[Literal[True]] = True
    bounded, ends, moments = True, WHOLE_LINE, math.inf

    def __init__(self, points: ArrayLike, weights: ArrayLike) -> None:
        self.points = np.asarray(as_parameter(points, "points", 2), np.float64)
        sizes = np.asarray(as_positive(weights, "weights", 1), np.float64)
        require(len(sizes) == len(self.points), f"{len(self.points)} points have {len(sizes)} weights")
        self.weights, self.dim = sizes / sizes.sum(), self.points.shape[1]
        self.log_weights = np.log(self.weights)

    def basis(self, power: int, degree: int = 0) -> Basis:
        """Newton's basis up to a degree, with terms that are nearly independent for weights^power."""
        return newton_basis(self.points, self.log_weights, power, degree)

    def turned(self, rotation: np.ndarray) -> "Atoms":
        """The law of rotation @ x, for an orthogonal matrix."""
        return Atoms(self.points @ rotation.T, self.weights)

    def farthest(self, frame: np.ndarray) -> float:
        """The largest length of frame @ x."""
        return float(np.linalg.norm(self.points @ frame.T, axis=1).max())


def newton_basis(points: np.ndarray, log_weights: np.ndarray, power: int, degree: int) -> Basis:
    """That of `Atoms.basis`, for any weights."""
    low, high = points.min(axis=0), points.max(axis=0)
    nearest = np.clip(0.0, low, high)
    center = np.where(high / 2 - low / 2 <= abs(nearest) / 2, nearest, 0.0)  # no difference is rounded
    scale = np.ldexp(0.5, np.frexp(np.maximum(high - center, center - low))[1])
    return Basis(Newton.leja((points - center) / scale, log_weights, power / 2, degree + 2), center, scale)


@dataclass(frozen=True, eq=False)
class Density:
    """A continuous law, described in standard coordinates t, with x = center + scale * (shape @ t).

    Attributes:
        log_density: The normalised log density of t, for points (..., dim).
        span: For a degree, an interval of t outside which no polynomial of that degree has a noticeable
            share of E|p|. In two or more dimensions it is a diameter of such a ball.
        family: For a power, a family and its scale: on the line, orthonormal for density^power.
            None has it computed.
        bounded: Whether the law lives on |t| <= 1.
        detail: The width of the narrowest bump, if a search could step over it.
        ends: On the line, the ends of the support, in x.
        breaks: On the line, points t between which the density is smooth and of one size.
        moments: The highest degree that ``span`` accepts.
        shape: A matrix of norm at most 1; None stands for the identity.
        factors: If the law is a product, the laws of its independent blocks of t, each in units of its own.
        coordinates: For a law of separate bumps, the laws of the single coordinates of t.
        holes: On the line, rising rows (a, b) in x: the open intervals between the ends that have no mass.
        mass_error: On the line, the share of the mass that may be misplaced.
        sharp: On the line, the points x at which the density jumps or has a narrow peak.
    """

    center: np.ndarray
    scale: float
    log_density: LogDensity
    span: Span
    family: Callable[[int], tuple[Family, ArrayLike]] | None = None
    bounded: bool = False
    detail: float = math.inf
    ends: Interval = WHOLE_LINE
    breaks: ArrayLike = ()
    moments: float = math.inf
    shape: np.ndarray | None = None
    factors: tuple["Density", ...] = ()
    coordinates: tuple["Density", ...] = ()
    holes: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    mass_error: float = 0.0
    sharp: ArrayLike = ()
    discrete: ClassVar[Literal[False]] = False

    @property
    def dim(self) -> int:
        return len(self.center)

    @property
    def support(self) -> np.ndarray:
        """The ``ends`` in t."""
        return np.array([-1.0, 1.0]) if self.bounded else (self.ends - self.center[:1]) / self.scale

    @property
    def extent(self) -> float:
        """The radius of a ball in t that holds the mass."""
        return 1.0 if self.bounded else self.radius(0)

    @property
    def bulk(self) -> float:
        """The same, but for a heavy tail."""
        return 1.0 if self.factors else min(self.extent, _WIDEST_BULK)

    @property
    def matrix(self) -> np.ndarray:
        """The matrix in x = center + matrix @ t."""
        return self.scale * (np.eye(self.dim) if self.shape is None else self.shape)

    @property
    def _radial(self) -> Radial | None:
        """The log density, if rotations about 0 are known to leave the law as it is."""
        is_round = isinstance(self.log_density, Radial) and self.shape is None and not self.center.any()
        return cast(Radial, self.log_density) if is_round else None

    @property
    def mirror(self) -> float:
        """On the line, the point about which the density is known to be even, or NaN."""
        return float(self.center[0]) if self.family else math.nan

    @property
    def blocks(self) -> list[tuple["Density", float]]:
        """The laws of blocks of t that are best sampled apart, each with the factor from t to its own."""
        if self.factors:
            root = math.sqrt(len(self.factors))
            return [(block, unit * own.bulk * root) for own in self.factors for block, unit in own.blocks]
        if self.is_normal:
            return [(replace(self, center=np.zeros(1), log_density=_LINE_NORMAL), 1.0)] * self.dim
        return [(block, 1.0) for block in self.coordinates or [self]]

    @property
    def units(self) -> np.ndarray:
        """That factor, for each coordinate."""
        return np.concatenate([np.full(block.dim, unit) for block, unit in self.blocks])

    @property
    def is_normal(self) -> bool:
        """Whether t times the ``units`` is known to be standard normal."""
        if self.factors:
            return all(factor.is_normal for factor in self.factors)
        return isinstance(self.log_density, Radial) and self.log_density.is_normal

    def radius(self, degree: int) -> float:
        """The radius of a ball in t that holds ``span(degree)``."""
        return float(np.abs(self.span(degree)).max())

    def at(self, t: np.ndarray) -> np.ndarray:
        """The points x that have the standard coordinates t."""
        return self.center + self.scale * (t if self.shape is None else t @ self.shape.T)

    def standard(self, x: np.ndarray) -> np.ndarray:
        """The inverse of ``at``."""
        t = (x - self.center) / self.scale
        return t if self.shape is None else t @ np.linalg.inv(self.shape).T

    def log_density_at(self, x: np.ndarray) -> np.ndarray:
        """The log density of x itself."""
        squeeze = 0.0 if self.shape is None else np.linalg.slogdet(self.shape)[1]
        return self.log_density(self.standard(x)) - self.dim * math.log(self.scale) - squeeze

    def edges(self, low: float, high: float, count: int) -> np.ndarray:
        """On the line, the edges in t of ``count`` or more panels from ``low`` to ``high``."""
        ends = np.clip([low, *(self.holes.ravel() - self.center[0]) / self.scale, high], low, high)
        each = min(count, 2 + _FULL_PIECES * count // (1 + len(self.holes)))  # a polynomial may turn in any
        pieces = ends.reshape(-1, 2)
        inner = [(a + b) / 2 + chebyshev_edges((b - a) / 2, each, self.detail)[1:-1] for a, b in pieces]
        return np.union1d(np.concatenate([ends, *inner]), np.clip(self.breaks, low, high))

    def piece_at(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On the line, the ends of the interval of the support that each x lies in, or after."""
        lows, highs = np.reshape([self.ends[0], *self.holes.ravel(), self.ends[1]], (-1, 2)).T
        index = np.searchsorted(lows[1:], x, "right")
        return lows[index], highs[index]

    def flattened(self) -> "Density":
        """On a bounded line, a weight that is 1 on the support."""

        def log_density(t: np.ndarray) -> np.ndarray:
            x = self.at(t)[..., 0]
            return np.where(x <= self.piece_at(x)[1], 0.0, -np.inf)

        return replace(self, log_density=log_density, span=lambda _: (-1.0, 1.0), family=None, breaks=())

    def basis(self, power: int) -> Basis:
        """The basis that is orthonormal, or in several dimensions nearly so, for density^power."""
        family, scale = self.family_for(power)
        if self.shape is None:
            return Basis(family, self.center, np.multiply(self.scale, scale))
        frame = np.linalg.inv(self.shape)
        return Basis(family, frame @ self.center, np.multiply(self.scale, scale), frame)

    def family_for(self, power: int) -> tuple[Family, ArrayLike]:
        """The family of `basis`, and its scale in t."""
        if self.family:
            return self.family(power)

        def log_weight(t: np.ndarray) -> np.ndarray:
            values = self.log_density(t[..., None])
            return values + np.minimum(values, TALLEST_SQUARED) if power == 2 else values

        def edges(degree: int, count: int) -> np.ndarray:
            # Cut off there, a heavy weight has every moment, and its family is still a basis.
            return self.edges(*self.span(int(min(degree, self.moments))), count)

        return Stieltjes("density" if power == 1 else f"density^{power}", log_weight, edges), 1.0

    def turned(self, rotation: np.ndarray) -> "Density":
        """The law of rotation @ x, for an orthogonal matrix."""
        center = rotation @ self.center
        if self.dim > 1:
            shape = rotation if self.shape is None else rotation @ self.shape
            return replace(self, center=center, shape=shape)
        if rotation[0, 0] > 0:
            return self
        return replace(  # a family that is given is that of an even density
            self,
            center=center,
            log_density=lambda t: self.log_density(-t),
            span=lambda degree: _mirrored(self.span(degree)),
            ends=_mirrored(self.ends),
            breaks=np.negative(self.breaks),
            sharp=np.negative(self.sharp),
            holes=-self.holes[::-1, ::-1],
        )

    def farthest(self, frame: np.ndarray) -> float:
        """A bound on the length of frame @ x, for a frame with orthonormal rows."""
        return float(np.linalg.norm(self.center)) + self.scale if self.bounded else math.inf


Law = Atoms | Density


def _mirrored(interval: Interval) -> Interval:
    return -interval[1], -interval[0]


def log_sphere_area(dim: int) -> float:
    """The log of the area of the unit sphere in ``dim`` dimensions."""
    return float(np.log(2) + dim / 2 * np.log(np.pi) - gammaln(dim / 2))
