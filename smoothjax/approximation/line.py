"""A function and the polynomials on the line, tabulated with the marginal's density folded in."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..core import PrecisionError, require
from ..measures import Density
from ..measures.panels import EPS, Resolution, chebyshev_edges, resolve
from ..polynomials import Polynomial
from .targets import Fit, HostFunction, Norm, basis_for, error_estimate

_CHECKS = 8192
_UNDERFLOW = -700.0


class Line:
    """Tables of f w and of each term times w, in the standard coordinate t.

    The weight w is the density for L1 and its square root for L2, so that both norms become plain integrals.
    """

    def __init__(self, fn: HostFunction, law: Density, degree: int, norm: Norm) -> None:
        self.fn, self.law, self.basis = fn, law, basis_for(law, norm)
        self.power = 2 if norm == "l2" else 1
        radius = self._radius(law.reach(self.power * degree))
        zeros = self.zeros(degree + 1)
        edges = np.union1d(chebyshev_edges(radius, 48, law.detail), zeros[abs(zeros) < radius][::2])
        edges = resolve(self.weight, edges[np.diff(edges, prepend=-np.inf) > 1e-9 * radius]).panels.edges
        self.panels, self.jumps, self.gap = searched(self.weighted, edges)
        self.points = self.x(self.panels.nodes)
        self.density = self.weight(self.panels.nodes)
        self.values = self.density * fn(self.points)
        with np.errstate(over="ignore", invalid="ignore"):
            self.terms = self.basis.features(self.points, degree) * self.density[..., None]
        if not np.all(np.isfinite(self.terms)) or self.log_weight(edges[[0, -1]]).min() < self._floor():
            raise PrecisionError(
                f"degree {degree} leaves the float64 range in this marginal's tails; lower it"
            )
        rooted = (self.terms * np.sqrt(self.panels.weights)[..., None]).reshape(-1, degree + 1)
        self._cholesky = cho_factor(rooted.T @ rooted)[0]

    def x(self, t: np.ndarray) -> np.ndarray:
        return self.law.center + self.law.scale * t[..., None]

    def zeros(self, count: int) -> np.ndarray:
        """The zeros of a term, in t: they show how fast polynomials can oscillate in each place."""
        return self.basis.family.gauss(count)[0] * self.basis.scale / self.law.scale

    def log_weight(self, t: np.ndarray) -> np.ndarray:
        return self.law.log_density(t[..., None]) / self.power

    def weight(self, t: np.ndarray) -> np.ndarray:
        return np.exp(self.log_weight(t))

    def weighted(self, t: np.ndarray) -> np.ndarray:
        return self.weight(t) * self.fn(self.x(t))

    def residual(self, coef: np.ndarray) -> np.ndarray:
        return self.values - self.terms[..., : len(coef)] @ coef

    def moments(self, weights: np.ndarray, count: int) -> np.ndarray:
        """The first ``count`` terms summed against weights on the nodes."""
        return np.einsum("pn,pnj->j", weights, self.terms[..., :count])

    def with_moments(self, moments: np.ndarray) -> np.ndarray:
        """The coefficients of the weighted polynomial whose integrals against the terms are these."""
        return cho_solve((self._cholesky[: len(moments), : len(moments)], False), moments)

    def projection(self, degree: int) -> np.ndarray:
        """Least squares on the tables; the second pass removes the first one's rounding."""
        coef = np.zeros(degree + 1)
        for _ in range(2):
            coef = coef + self.with_moments(
                self.moments(self.panels.weights * self.residual(coef), len(coef))
            )
        return coef

    def allowance(self, residual: np.ndarray) -> float:
        """How far the norm of a tabulated residual may be from the true one."""
        size = self.panels.integral(abs(self.values) ** self.power) ** (1 / self.power)
        return self.panels.unresolved(residual, self.power) + 2 * EPS * float(size)

    def _floor(self) -> float:
        return -np.inf if self.law.bounded else _UNDERFLOW

    def _radius(self, radius: float) -> float:
        """Widened until the function's own tail is negligible too."""
        while not (self.law.bounded and radius == 1):
            t = radius * np.linspace(-1, 1, 512)
            sizes = abs(self.weighted(t))
            if max(sizes[:4].max(), sizes[-4:].max()) <= EPS * sizes.max():
                break
            require(
                self.law.bounded or self.log_weight(t[[0, -1]]).min() > _UNDERFLOW / 1.5,
                "the function grows too fast in this marginal's tails for its error to be integrated",
            )
            radius = min(1.2 * radius, 1.0 if self.law.bounded else np.inf)
        return radius


def searched(fn: HostFunction, edges: np.ndarray) -> Resolution:
    """``resolve``, then again with an edge wherever a finer scan finds a feature that it stepped over."""
    found = resolve(fn, edges)
    t = edges[0] + (edges[-1] - edges[0]) * (np.arange(_CHECKS) + 0.5**0.5) / _CHECKS
    values = fn(t)
    missed = t[abs(values - found.panels.at(fn(found.panels.nodes), t)) > 1e-5 * abs(values).max()]
    return resolve(fn, np.union1d(edges, missed[:: len(missed) // 64 + 1])) if len(missed) else found


def best_l2(line: Line, degree: int) -> Fit:
    """The projection. Its residual is the dual function, once the part left in the span is taken out."""
    panels = line.panels
    coef = line.projection(degree)
    residual = line.residual(coef)
    square, allowance = float(panels.integral(residual**2)), line.allowance(residual)
    moments = line.moments(panels.weights * residual, degree + 1)
    lower = max(np.sqrt(max(square - moments @ line.with_moments(moments), 0.0)) - allowance, 0.0)
    dual = panels.weights * line.density * residual / (np.sqrt(square) or 1.0)
    error = error_estimate(square**0.5, allowance)
    return Fit(Polynomial(coef, line.basis), error, lower, line.points, dual, line.x(line.jumps)[:, 0])
