"""A marginal with Gaussian noise added."""

import hashlib
import math
from collections.abc import Callable

import jax
import numpy as np
from jax.typing import ArrayLike
from scipy.special import gammaln, ive, logsumexp, xlogy

from ..core import as_positive, require
from ..polynomials import HERMITE, Family
from ..quadrature.panels import ORDER, Panels, resolve
from .families import orthonormal_for
from .gaussian import Gaussian, normal_reach
from .marginal import Atoms, Density, Marginal, log_sphere_area

_BLOCK_ENTRIES = 2**18
_MAX_SPREAD = 400  # of the marginal, in units of tau


class Smoothed(Marginal):
    """The distribution of x + tau z, for x from ``marginal`` and an independent standard normal z.

    >>> points = sj.Smoothed(sj.Hypercube(2), tau=0.75).sample(20_000)
    >>> round(float(points.std()), 1)  # sqrt(1 + 0.75^2)
    1.2
    """

    marginal: Marginal
    tau: ArrayLike

    radius = math.inf

    def __init__(self, marginal: Marginal, tau: ArrayLike) -> None:
        require(isinstance(marginal, Marginal), f"marginal must be a Marginal, not {marginal!r}")
        self.dim = marginal.dim
        self.marginal = marginal
        self.tau = as_positive(tau, "tau")

    def _draw(self, key: jax.Array, n: int) -> jax.Array:
        point_key, noise_key = jax.random.split(key)
        return self.marginal._draw(point_key, n) + self.tau * jax.random.normal(noise_key, (n, self.dim))

    def _law(self) -> Atoms | Density:
        if (simpler := self._simpler()) is not None:
            return simpler._law()
        inner, tau = self.marginal._law(), float(self.tau)
        if isinstance(inner, Atoms):
            return _mixture(inner, tau)
        return _convolution(inner, tau)

    def _projected_law(self, rank: int) -> Density | None:
        simpler = self._simpler()
        return None if simpler is None else simpler._projected_law(rank)

    def _simpler(self) -> Marginal | None:
        if isinstance(self.marginal, Gaussian):
            return Gaussian(self.dim, math.hypot(self.marginal.scale, self.tau))
        if isinstance(self.marginal, Smoothed):
            return Smoothed(self.marginal.marginal, math.hypot(self.marginal.tau, self.tau))
        return None


def _mixture(atoms: Atoms, tau: float) -> Density:
    """Normal bumps around the atoms, in units of tau."""
    center = (atoms.points.min(axis=0) + atoms.points.max(axis=0)) / 2
    means = (atoms.points - center) / tau
    dim, spread = len(center), float(np.linalg.norm(means, axis=1).max())
    offsets = np.log(atoms.weights) - dim * math.log(2 * math.pi) / 2

    def log_density(t: np.ndarray) -> np.ndarray:
        def block(rows: np.ndarray) -> np.ndarray:
            squares = sum((rows[:, axis, None] - means[:, axis]) ** 2 for axis in range(dim))
            return logsumexp(offsets - squares / 2, axis=1)

        return _in_blocks(block, t.reshape(-1, dim), len(means)).reshape(t.shape[:-1])

    return _density(center, tau, log_density, spread, lambda degree: spread + normal_reach(degree + dim - 1))


def _convolution(inner: Density, tau: float) -> Density:
    """A rotation-invariant law is a mixture of spheres, and a smoothed sphere has a Bessel density."""
    dim, ratio, order = inner.dim, inner.scale / tau, inner.dim / 2 - 1
    spread = ratio * inner.reach(0)
    log_normal = gammaln(dim / 2) - dim * math.log(2 * math.pi) / 2
    tables: dict[int, Callable[[np.ndarray], np.ndarray]] = {}

    def shell(r: np.ndarray) -> np.ndarray:
        return np.exp(inner.log_density(r[..., None] * np.eye(dim)[0]) + xlogy(dim - 1, r))

    # The law's own features can be far narrower than the noise.
    own_edges = ratio * resolve(shell, np.linspace(0.0, inner.reach(0), 9)).panels.edges

    def tabulated(extent: int) -> Callable[[np.ndarray], np.ndarray]:
        """The log density out to radius ``extent``, interpolated."""
        farthest = min(ratio, extent + 12.0) if inner.bounded else extent + 12.0
        near_end = farthest * (1 - 0.5 ** np.arange(1.0, 8.0))
        width = 3.0 if inner.bounded else min(3.0, max(ratio, extent / 400))
        own = own_edges[own_edges < farthest]
        spheres = Panels(np.unique([*own, *np.arange(0, farthest, width), *near_end, farthest]))
        s = spheres.nodes.ravel()
        log_mass = inner.log_density(s[:, None] / ratio * np.eye(dim)[0]) + xlogy(dim - 1, s / ratio)
        log_mass += np.log(spheres.weights.ravel() / ratio) + log_sphere_area(dim) + log_normal

        def block(r: np.ndarray) -> np.ndarray:
            exponents = log_mass - (r[:, None] - s) ** 2 / 2
            used = np.any(exponents > exponents.max(axis=1, keepdims=True) - 60, axis=0)
            z = r[:, None] * s[used]
            bessel = ive(order, z) * (2 / z) ** order
            return logsumexp(exponents[:, used] + np.log(bessel), axis=1)

        radii = Panels(np.linspace(0.0, extent, extent // 2 + 1))
        table = _in_blocks(block, radii.nodes.ravel(), len(s)).reshape(-1, ORDER)
        return lambda r: _in_blocks(lambda part: radii.at(table, part), r, ORDER)

    def log_density(t: np.ndarray) -> np.ndarray:
        r = np.linalg.norm(t, axis=-1)
        extent = max([16, *tables, 2 ** math.ceil(math.log2(r.max(initial=1.0)))])
        if extent not in tables:
            tables[extent] = tabulated(extent)
        return tables[extent](r.ravel()).reshape(r.shape)

    def reach(degree: int) -> float:
        return ratio * inner.reach(degree) + normal_reach(degree + dim - 1)

    return _density(inner.center, tau, log_density, spread, reach)


def _density(
    center: np.ndarray,
    tau: float,
    log_density: Callable[[np.ndarray], np.ndarray],
    spread: float,
    reach: Callable[[int], float],
) -> Density:
    require(
        spread <= _MAX_SPREAD,
        f"the marginal spreads over {spread:.3g} times tau, and its density is integrated only up to "
        f"{_MAX_SPREAD} times; raise tau, or use the marginal without smoothing",
    )
    dim, detail = len(center), 2.0
    line = np.linspace(-reach(2), reach(2), 257)
    slice_values = log_density(line[:, None] * np.eye(dim)[0])
    fingerprint = hashlib.sha256(slice_values.round(9).tobytes()).hexdigest()[:12]

    def family(power: int) -> tuple[Family, float]:
        if dim > 1:
            return HERMITE, math.sqrt((1 + min(spread, reach(0) / 3) ** 2 / (dim + 2)) / power)
        name = f"smoothed({fingerprint})" + "^2" * (power == 2)
        return orthonormal_for(name, lambda t: power * log_density(t[..., None]), reach, detail), 1.0

    return Density(center, tau, log_density, reach, family, detail=detail)


def _in_blocks(fn: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, cost: int) -> np.ndarray:
    return np.concatenate([fn(part) for part in np.array_split(rows, len(rows) * cost // _BLOCK_ENTRIES + 1)])
