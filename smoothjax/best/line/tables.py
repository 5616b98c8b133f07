"""A function and the polynomials on the line, tabulated with the marginal's density folded in."""

import copy

import numpy as np
from scipy.linalg import cho_solve, cholesky

from ...core import Estimate, PrecisionError
from ...integrate.mesh.panels import EPS
from ...integrate.mesh.survey import INSET, hidden_norm, spacing, survey
from ...measures import Density
from ...measures.law import TALLEST_SQUARED
from ...polynomials import Polynomial
from ..check import Candidate
from ..host import OnHost
from ..rules import CELL_NODES, Rule
from ..targets import POWERS, Norm, basis_for, binary_unit, plus_constant
from ..terms import weighted_terms
from ..witness import Steps
from .axis import FARTHEST, Axis

_PANELS = 48  # to start with: enough for the density; the function and the degree add theirs


class Line:
    """Tables of (f - base) w / size and of each term times w, for the weight w of an `Axis`.

    ``base`` is a concept's usual value, so that a thin or distant set keeps its digits; otherwise it is 0.
    ``size`` brings the values near 1.
    """

    def __init__(self, fn: OnHost, law: Density, degree: int, norm: Norm) -> None:
        self.norm, self.power, self.basis = norm, POWERS[norm], basis_for(law, norm)
        self.axis = axis = Axis(fn, law, norm, self.power)
        axis.require_room(degree)
        edges = axis.edges(degree, _PANELS)
        zeros = self.zeros(degree + 1)
        edges = np.union1d(edges, zeros[(edges[0] < zeros) & (zeros < edges[-1])][::2])
        edges = survey(axis.weight, edges).panels.edges
        self.base = 0.0
        if fn.is_sign:
            self.base = np.copysign(1.0, np.gradient(edges) * axis.weight(edges) @ axis.at(edges))

        def weighted(u: np.ndarray) -> np.ndarray:
            return axis.weight(u) * (axis.at(u) - self.base)

        found = axis.survey(weighted, edges)
        self.panels, self.jumps = found.panels, found.jumps
        nodes = off_the_edges(self.panels.nodes, self.panels.edges)
        self.points, self.density = axis.x(nodes), axis.weight(nodes)
        self.function, self.log_density = fn.estimate(self.points), axis.log_weight(nodes)
        values = self.function.value
        self.unfollowed = axis.unfollowed(nodes, values)
        self.size = binary_unit(abs(self.density * (values - self.base)).max())
        self.values = self.density * (values - self.base) / self.size
        self._hidden = hidden_norm(weighted, found, self.power) + 16 * np.exp(FARTHEST) * fn.is_sign
        self._roughness = found.roughness / self.size
        self.terms = weighted_terms(self.basis, self.points, degree, self.log_density)
        # The square of a pole has no integral, so least squares caps one factor of it, as the basis does.
        excess = law.log_density(axis.t(nodes)[..., None]) - TALLEST_SQUARED
        self._taper = np.exp(-np.maximum(excess, 0.0) * (self.power == 1))
        rooted = (self.terms * np.sqrt(self.panels.weights * self._taper)[..., None]).reshape(-1, degree + 1)
        try:
            self.root = cholesky(rooted.T @ rooted)  # of the Gram matrix
        except ValueError:
            raise PrecisionError(f"degree {degree} leaves the float64 range in the tails; lower it") from None
        self._deviations = abs(self.residual(self.projection(0)))

    def zeros(self, count: int) -> np.ndarray:
        """The zeros of a term: they show how fast polynomials can oscillate in each place."""
        return self.axis.u(self.basis.family.gauss(count)[0] * self.basis.scale / self.axis.law.scale)

    def with_values(self, values: np.ndarray) -> "Line":
        """The tables of another function, at most as large, that the same panels resolve."""
        line = copy.copy(self)
        line.values = self.density * (values - self.base) / self.size
        return line

    def residual(self, coef: np.ndarray) -> np.ndarray:
        return self.values - self._sum(coef)

    def _sum(self, coef: np.ndarray) -> np.ndarray:
        return (self.terms.reshape(self.values.size, -1)[:, : len(coef)] @ coef).reshape(self.values.shape)

    def moments(self, weights: np.ndarray, count: int) -> np.ndarray:
        """The first ``count`` terms summed against weights on the nodes."""
        return weights.ravel() @ self.terms.reshape(weights.size, -1)[:, :count]

    def with_moments(self, moments: np.ndarray) -> np.ndarray:
        """The coefficients of the weighted polynomial whose integrals against the terms are these."""
        return cho_solve((self.root[: len(moments), : len(moments)], False), moments, check_finite=False)

    def defect(self, moments: np.ndarray) -> float:
        """The largest value of a function that has these moments: about what the check will charge."""
        values = self._taper * self._sum(self.with_moments(moments))
        return 1.1 * float(abs(values).max())  # 1.1: between the nodes

    def projection(self, degree: int) -> np.ndarray:
        """Least squares on the tables; the second pass removes the first one's rounding."""
        coef, weights = np.zeros(degree + 1), self.panels.weights * self._taper
        for _ in range(2):
            coef += self.with_moments(self.moments(weights * self.residual(coef), len(coef)))
        return coef

    def allowance(self, residual: np.ndarray) -> float:
        """How far the norm of a tabulated residual may be from the true one."""
        panels, power = self.panels, self.power
        size = panels.integral(abs(self.values) ** power) ** (1 / power)
        # Nodes, edges and jumps are each off by a few floats, and a panel may be no wider.
        slack = 2 * INSET * spacing(abs(panels.middles) + panels.halves)
        is_thin = 2 * panels.halves <= slack
        rough = (2 * panels.halves @ (self._roughness * ~is_thin) ** power) ** (1 / power)
        moved = slack @ (abs(residual).max(axis=1) + self._roughness * is_thin) ** power
        if power == 2 and moved > 0:
            moved /= np.sqrt(panels.integral(residual**2) + moved)
        unresolved = panels.unresolved(residual, power)
        spreads = self._deviations + abs(residual)
        misplaced = self.axis.law.mass_error * panels.integral(spreads**power) ** (1 / power)
        return float(unresolved + misplaced + 2 * EPS * size + rough + moved + self._hidden / self.size)

    def polynomial(self, coef: np.ndarray, sign: float = 0.0) -> Polynomial:
        """In the function's own units. With a ``sign``, its constant is rounded up (+1) or down (-1)."""
        return plus_constant(Polynomial(self.size * coef, self.basis), self.base, sign)


class LineRule(Rule):
    """A line's panels, which integrate across the roots of a residual and the cuts of a witness."""

    def __init__(self, line: Line) -> None:
        self.line, self.panels, self.function = line, line.panels, line.function
        log_mass = np.log(self.panels.weights) + line.power * line.log_density
        super().__init__(line.axis.fn, line.norm, line.axis.fn.on_support(line.points), log_mass)
        self.cells, self.jumps = self.cells.reshape(-1, CELL_NODES), line.axis.unit * line.jumps
        self.hidden, self.resolution = line.unfollowed

    def norm(self, table: np.ndarray) -> Estimate:
        if self.power == 2:
            return super().norm(table)
        return Estimate.around(self.line.size * abs(self.panels.absolute_integral(self._own(table))), 0.0)

    def allowance(self, p: Polynomial, residual: np.ndarray) -> float:
        return self.line.size * self.line.allowance(self._own(residual))

    def on_nodes(self, witness: Steps) -> np.ndarray:
        cuts, levels = witness.cuts / self.line.axis.unit, np.clip(witness.levels, -1, 1)
        return self.panels.step_weights(cuts, levels) / self.panels.weights

    def _own(self, table: np.ndarray) -> np.ndarray:
        """A weighted table as one of the line's."""
        return table / self.line.size / self.panels.weights ** (1 / self.power)


def off_the_edges(nodes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """In a panel of few floats, rounding can put a node on an edge, where the function may be infinite."""
    low, high = edges[:-1, None], edges[1:, None]
    return np.clip(nodes, np.nextafter(low, high), np.nextafter(high, low))


def best_l2(line: Line, degree: int) -> Candidate:
    return Candidate(line.polynomial(line.projection(degree)), None, LineRule(line))
