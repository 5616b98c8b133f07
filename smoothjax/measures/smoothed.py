"""A marginal with Gaussian noise added."""

import functools
import math
from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from scipy.special import gammaln, ive, logsumexp, xlogy

from ..core import as_positive, require
from ..core.blocks import block_size, map_blocks
from ..core.types import ArrayLike, Scalar
from ..integrate.mesh.panels import ORDER, Panels
from ..integrate.mesh.survey import resolve
from ..polynomials import HERMITE
from .gaussian import normal_law
from .law import Atoms, Density, Law, LogDensity, Radial, Span, log_sphere_area
from .marginal import Marginal, hypot
from .tails import NEGLIGIBLE

# These lengths are in units of tau.
_MAX_SPREAD = 400  # of the marginal; its density is then a table of about a million numbers
_NOISE_RADIUS = 12.0  # mass this much further out adds under exp(-72) of itself to the density
_FAR_NODES, _FAR_TOLERANCE = 24, 1e-9  # beyond the table: a Gauss rule, and how well the next must agree
_USUAL_DEGREE = 100  # a tail is long if polynomials of this degree reach beyond the table
_PANEL_WIDTH = 3.0  # one panel integrates a normal bump this wide to rounding level
_RADIAL_TAIL = 150.0  # beyond the mass, the law of the length is searched this far
_LARGEST_ORDER = 30  # beyond it Bessel's function underflows, and Debye's series is good to 1e-9
_DEBYE_TERMS = (
    [1],
    np.array([-5, 3]) / 24,
    np.array([385, -462, 81]) / 1152,
    np.array([-425425, 765765, -369603, 30375]) / 414720,
    np.array([185910725, -446185740, 349922430, -94121676, 4465125]) / 39813120,
)


class Smoothed(Marginal):
    """The distribution of x + tau z, for x from ``marginal`` and an independent standard normal z.

    Args:
        marginal: The distribution of x. To be integrated, it must be Gaussian; or be discrete, on the line,
            rotation-invariant or a product of such, and lie within 400 tau of its middle, but for smooth
            tails on the line.
        tau: The standard deviation of the noise.

    Examples:
        >>> points = sj.Smoothed(sj.Hypercube(2), tau=0.75).sample(20_000)
        >>> round(float(points.std()), 1)  # sqrt(1 + 0.75^2)
        1.2
    """

    dim: int = eqx.field(static=True)
    marginal: Marginal
    tau: Scalar

    anti_concentrated = True

    def __init__(self, marginal: Marginal, tau: ArrayLike) -> None:
        require(isinstance(marginal, Marginal), f"marginal must be a Marginal, not {marginal!r}")
        self.dim = marginal.dim
        self.marginal = marginal
        self.tau = as_positive(tau, "tau")

    def draw(self, key: jax.Array, n: int) -> Float[jax.Array, "n dim"]:
        point_key, noise_key = jax.random.split(key)
        return self.marginal.draw(point_key, n) + self.tau * jax.random.normal(noise_key, (n, self.dim))

    @property
    def noise(self) -> float:
        return math.hypot(self.marginal.noise, self.tau)

    @property
    def rotation_invariant(self) -> bool:
        return self.marginal.rotation_invariant

    @property
    def tail(self) -> tuple[float, float] | None:
        """By a union bound over the point and its noise; the power of 2 absorbs the doubled constant."""
        if self.marginal.tail is None:
            return None
        alpha, scale = min(self.marginal.tail[0], 1.0), self.marginal.tail[1]
        return alpha, 2 ** (1 / (1 + alpha)) * (scale + math.sqrt(2) * float(self.tau))

    def log_density(self, x: jax.Array) -> jax.Array:
        if simpler := self.marginal.with_noise(self.tau):
            return simpler.log_density(x)
        points, weights = self.marginal._weighted_points()
        used = weights > 0  # the others may be too far out to square
        offsets = jnp.where(used[:, None], jnp.asarray(x)[None] - points, 0.0) / self.tau
        exponents = jnp.log(jnp.where(used, weights, 1.0) / weights.sum()) - jnp.sum(offsets**2, axis=1) / 2
        log_total = jax.nn.logsumexp(jnp.where(used, exponents, -jnp.inf))
        return log_total - self.dim * jnp.log(math.sqrt(2 * math.pi) * self.tau)

    def law(self) -> Law:
        if simpler := self.marginal.with_noise(float(self.tau)):
            return simpler.law()
        inner = self.marginal.law()
        if inner.discrete:
            return _mixture(inner, float(self.tau))
        require(
            self.dim == 1 or self.rotation_invariant,
            f"in {self.dim} dimensions noise is added only to a density that is rotation_invariant; "
            "smooth Empirical(marginal.sample(n)) instead",
        )
        return _convolution(inner, float(self.tau))

    def projected(self, frame: np.ndarray) -> Law | None:
        simpler = self.marginal.with_noise(float(self.tau))
        return simpler.projected(frame) if simpler else super().projected(frame)

    def with_noise(self, tau: ArrayLike) -> Marginal:
        return Smoothed(self.marginal, hypot(self.tau, tau))


def _mixture(atoms: Atoms, tau: float) -> Density:
    """Normal bumps around the atoms, in units of tau."""
    from scipy.spatial.distance import cdist  # slow to import

    center = (atoms.points.min(axis=0) + atoms.points.max(axis=0)) / 2
    means = (atoms.points - center) / tau
    dim, spread = len(center), float(np.linalg.norm(means, axis=1).max())
    offsets = np.log(atoms.weights) - dim * math.log(2 * math.pi) / 2

    def log_density(t: np.ndarray) -> np.ndarray:
        def block(rows: np.ndarray) -> np.ndarray:
            return logsumexp(offsets - cdist(rows, means, "sqeuclidean") / 2, axis=1)

        return map_blocks(block, block_size(len(means)), t.reshape(-1, dim)).reshape(t.shape[:-1])

    law = _density(center, tau, log_density, lambda degree: (-spread, spread))
    if dim > 1:
        lines = (Atoms(column[:, None], atoms.weights) for column in atoms.points.T)
        return replace(law, coordinates=tuple(_mixture(line, tau) for line in lines))
    places = np.sort(atoms.points[:, 0])
    is_first = np.diff(places, prepend=-np.inf) > _NOISE_RADIUS * tau  # of a cluster
    return replace(law, sharp=places[is_first]) if is_first.sum() > 1 else law


def _convolution(inner: Density, tau: float) -> Density:
    """A mixture of normal bumps on the line; elsewhere, of smoothed spheres, which have Bessel densities.

    Both are a function of one number, tabulated in units of tau: the coordinate, or the length.
    """
    dim, ratio, order = inner.dim, inner.scale / tau, inner.dim / 2 - 1
    sides = np.array([-1.0 if dim == 1 else 0.0, 1.0])
    log_constant = -dim * math.log(2 * math.pi) / 2 + (dim > 1) * (gammaln(dim / 2) + log_sphere_area(dim))
    tables: dict[int, tuple[Panels, np.ndarray]] = {}

    def log_shell(s: np.ndarray) -> np.ndarray:
        return (inner._radial.profile(abs(s)) if inner._radial else inner.log_density(s[..., None])) + xlogy(
            dim - 1, s
        )

    def tabulated(extent: int) -> tuple[Panels, np.ndarray]:
        ends = np.clip(ratio * inner.support, *sides * (extent + _NOISE_RADIUS))
        near_ends = np.outer(ends, 1 - 0.5 ** np.arange(1.0, 8.0)).ravel()
        width = _PANEL_WIDTH if inner.bounded else min(_PANEL_WIDTH, max(ratio, extent / _MAX_SPREAD))
        cuts = [*ratio * own.edges, *np.arange(ends[0], ends[1], width), *near_ends, ends[1]]
        shells = Panels(np.unique(np.clip(cuts, *ends)))
        s = shells.nodes.ravel()
        log_mass = log_shell(s / ratio) + np.log(shells.weights.ravel() / ratio) + log_constant

        def block(r: np.ndarray) -> np.ndarray:
            if order > _LARGEST_ORDER:
                return logsumexp(log_mass - (r[:, None] - s) ** 2 / 2 + _debye(order, r[:, None] * s), axis=1)
            # The shells that matter move outward with r, so the first and the last r bound them.
            outer = log_mass - (r[[0, -1], None] - s) ** 2 / 2
            heavy = np.nonzero(outer > outer.max(axis=1, keepdims=True) - NEGLIGIBLE - 4 * dim)[1]
            used = slice(heavy.min(initial=len(s)), heavy.max(initial=0) + 1)
            z = r[:, None] * s[used]
            bessel = ive(order, z) * (2 / z) ** order if dim > 1 else 1.0
            return logsumexp(log_mass[used] - (r[:, None] - s[used]) ** 2 / 2 + np.log(bessel), axis=1)

        panels = Panels(np.arange(sides[0] * extent, extent + 1, 2))
        return panels, map_blocks(block, min(4 * ORDER, block_size(len(s))), panels.nodes.ravel()).reshape(
            -1, ORDER
        )

    def log_profile(r: np.ndarray) -> np.ndarray:
        extent = max([16, *tables, 2 ** math.ceil(math.log2(abs(r).max(initial=1.0)))])
        if extent not in tables:
            tables[extent] = tabulated(extent)
        panels, table = tables[extent]
        return map_blocks(functools.partial(panels.at, table), block_size(ORDER), r.ravel()).reshape(r.shape)

    # The law's own features can be far narrower than the noise.
    first, last = abs(sides) * inner.span(0)
    edges = inner.edges(first, last, 8)
    peak = log_shell(Panels(edges).nodes).max()
    own = resolve(lambda s: np.exp(log_shell(s) - peak), edges)
    bulk = ratio * inner.radius(0) + normal_law(dim, 1.0).radius(0)
    log_density = Radial(log_profile, bulk + _RADIAL_TAIL) if dim > 1 else lambda t: log_profile(t[..., 0])
    is_long = not inner.bounded and ratio * inner.radius(int(min(inner.moments, _USUAL_DEGREE))) > _MAX_SPREAD
    if dim == 1 and is_long:
        return _with_long_tails(inner, tau, log_density, ratio * own.edges)
    return _density(inner.center, tau, log_density, lambda n: tuple(np.multiply(ratio, inner.span(n))))


def _with_long_tails(inner: Density, tau: float, log_table: LogDensity, edges: np.ndarray) -> Density:
    """On the line, where tails outrun the table. There they must be so smooth that a Gauss rule will do."""
    ratio = inner.scale / tau

    def log_average(r: np.ndarray, count: int = _FAR_NODES) -> np.ndarray:
        nodes, weights = HERMITE.gauss(count)
        return logsumexp(inner.log_density((r[:, None] + nodes)[..., None] / ratio), 1, weights / ratio)

    def log_density(t: np.ndarray) -> np.ndarray:
        near = abs(t[..., 0]) <= _MAX_SPREAD
        values = np.array(log_table(t * near[..., None]))
        values[~near] = map_blocks(log_average, block_size(_FAR_NODES), t[~near, 0])
        return values

    far = edges[abs(edges) > _MAX_SPREAD]
    require(
        abs(log_average(far) - log_average(far, _FAR_NODES + 1)) < _FAR_TOLERANCE,
        f"the marginal has a sharp feature over {_MAX_SPREAD} times tau from its middle; raise tau, or use "
        "the marginal without smoothing",
    )
    breaks = [*edges, *ratio * np.asarray(inner.breaks), *np.arange(-_NOISE_RADIUS, _NOISE_RADIUS + 1)]
    span = _with_noise(lambda n: tuple(np.multiply(ratio, inner.span(n))), 1)
    return Density(inner.center, tau, log_density, span, breaks=np.unique(breaks), moments=inner.moments)


def _with_noise(inner_span: Span, dim: int) -> Span:
    return lambda degree: tuple(np.add(inner_span(degree), normal_law(dim, 1.0).span(degree)))


def _debye(order: float, z: np.ndarray) -> np.ndarray:
    """log(ive(order, z) (2 / z)^order), for a large order."""
    root = np.hypot(order, z)
    terms = (np.polyval(coef, (order / root) ** 2) / root**k for k, coef in enumerate(_DEBYE_TERMS))
    return (
        order**2 / (root + z)
        - order * np.log((order + root) / 2)
        + np.log(sum(terms) / np.sqrt(2 * np.pi * root))
    )


def _density(center: np.ndarray, tau: float, log_density: LogDensity, inner_span: Span) -> Density:
    """The smoothed law, given the span of the marginal in units of tau."""
    dim, spread = len(center), float(np.abs(inner_span(0)).max())
    require(
        spread <= _MAX_SPREAD,
        f"the marginal spreads over {spread:.3g} times tau, and its density is integrated only up to "
        f"{_MAX_SPREAD} times; raise tau, or use the marginal without smoothing",
    )

    span = _with_noise(inner_span, dim)
    variance = 1 + min(spread, span(0)[1] / 3) ** 2 / (dim + 2)  # roughly that of a coordinate
    family = None if dim == 1 else lambda power: (HERMITE, math.sqrt(variance / power))
    return Density(center, tau, log_density, span, family, detail=2.0)
