"""Best L1 and L2 polynomials under a density in two to four dimensions.

The L1 program has one row for each cell: the integrals of the terms and of the function over it. Its dual is
therefore a function, constant on the cells and orthogonal to the polynomials under the marginal itself. The
bound loses only in cells where the residual changes sign, and those are split. Errors and bounds are
measured afresh, on random points that had no part in the fit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from ....core import Estimate, PrecisionError, require
from ....measures import Density
from ....measures.cells import CONFIDENCE, Cells, sum_with_margin
from ....polynomials import Polynomial, term_count
from ....quadrature.panels import EPS
from ....quadrature.tiles import unit_grid
from ....solver import solve_l1
from ..host import OnHost
from ..targets import Fit, HostFunction, Norm, basis_for, dual_bound, error_estimate, values_of

MAX_CELL_ENTRIES = 10**8
_CELLS = {2: 4_000, 3: 12_000, 4: 20_000}
_ORDER = {2: 4, 3: 3, 4: 2}
_RANDOM_PAIRS = 2**16
_STRATA = 2**13  # a cell that holds more than one part in this many of the mass is sampled more often


class Sample(NamedTuple):
    """Random points, a row for each draw in the cell ``owners[row]``.

    ``missed`` is what a part of a concept that they missed, or barely hit, may add to E|residual|^power.
    The last three fields are a Fit's.
    """

    x: np.ndarray
    weights: np.ndarray
    residual: np.ndarray
    owners: np.ndarray
    missed: float
    resolution: float
    unseen: float
    constant: bool

    def fit(self, polynomial: Polynomial, error: Estimate, lower: float, dual: np.ndarray) -> Fit:
        if self.missed and error.low == 0:  # the sample cannot tell the error from 0: do not understate it
            error = error.replace(value=error.high)
        sight = self.resolution, self.unseen, self.constant
        return Fit(polynomial, error, lower, self.x, self.weights * dual, np.empty(0), self.weights, *sight)


class Space:
    """One fit: a function, a degree, and the cells that follow its residual."""

    def __init__(self, fn: OnHost, law: Density, degree: int, norm: Norm, effort: float) -> None:
        self.fn, self.degree, self.basis = fn, degree, basis_for(law, norm)
        self.terms, self.order = term_count(law.dim, degree), _ORDER[law.dim]
        self.effort, self.power = effort, 2 if norm == "l2" else 1
        count = max(degree + 2, round((_CELLS[law.dim] / 16) ** (1 / law.dim)))
        self.cells = covering(fn, law, self.power * degree, count, self.power)
        self.budget = int(effort * max(_CELLS[law.dim], 3 * len(self.cells), 30 * self.terms))
        require(
            self.budget * self.terms <= MAX_CELL_ENTRIES,
            f"{self.budget:,} cells x {self.terms} terms is over {MAX_CELL_ENTRIES:,}; lower the effort",
        )
        self.coef = np.zeros(self.terms)

    def residual(self, x: np.ndarray) -> np.ndarray:
        return self.fn(x) - values_of(Polynomial(self.coef, self.basis), x)

    def integrals(self, order: int, factor: Callable[[np.ndarray], np.ndarray] | None = None) -> np.ndarray:
        """The integral over each cell of each term, times ``factor`` if given."""
        rows = np.empty((len(self.cells), self.terms))
        for block in self.cells.blocks(order**self.basis.rank * self.terms):
            x, weights = self.cells[block].gauss(order)
            weights = weights if factor is None else weights * factor(x)
            rows[block] = (weights[:, None] @ self.basis.features(x, self.degree))[:, 0]
        return rows

    def least_squares(self, order: int) -> np.ndarray:
        """Move to the least-squares fit. Returns the triangle R that makes terms @ inv(R) orthonormal."""
        triangle = np.zeros((self.terms + 1, self.terms + 1))
        for block in self.cells.blocks(order**self.basis.rank * self.terms):
            x, weights = (part.reshape(-1, *part.shape[2:]) for part in self.cells[block].gauss(order))
            terms = self.basis.features(x, self.degree)
            rows = np.column_stack([terms, self.fn(x) - terms @ self.coef]) * np.sqrt(weights)[:, None]
            triangle = qr(np.vstack([triangle, rows]), mode="r", check_finite=False)[0][: self.terms + 1]
        self.coef = self.coef + solve_triangular(triangle[:-1, :-1], triangle[:-1, -1])
        return triangle[:-1, :-1]

    def refine(self, share: float) -> None:
        self.cells = self.cells.refined(self._need, int(share * self.budget))

    def sample(self, rng: np.random.Generator) -> Sample:
        """Fresh points, dense both where the cells are small and where the mass is."""
        masses = self.cells.gauss(2)[1].sum(axis=1)
        draws = np.maximum(np.ceil(masses * _STRATA * self.effort), 1).astype(int)
        owners = np.repeat(np.arange(len(draws)), draws)
        x, weights = self.cells[owners].random(max(4, _RANDOM_PAIRS // len(owners)), rng)
        weights /= draws[owners, None]
        mass, margin = sum_with_margin(weights)
        if abs(mass - 1) > 3 * margin + 1e-9 or margin > 0.02:
            raise PrecisionError("the marginal's density is too uneven for these cells; raise the effort")
        values = self.fn(x)
        residual = values - values_of(Polynomial(self.coef, self.basis), x)
        resolution, unseen = sight_of(weights, self.cells)
        missed = 2**self.power * unseen * self.fn.sharpness.is_sharper_than(resolution)
        return Sample(x, weights, residual, owners, missed, resolution, unseen, np.ptp(values) == 0)

    def rounding(self) -> float:
        """The norm of the rounding error in the polynomial's values."""
        x, weights = self.cells.gauss(1)
        sizes = abs(self.basis.features(x, self.degree)) @ abs(self.coef)
        return 8 * EPS * float(np.sum(weights * sizes**self.power)) ** (1 / self.power)

    def _need(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """What a cell may cost the bound (L1) or the quadrature (L2), and the axis of most change."""
        dim = self.basis.rank
        corners = unit_grid(np.array([0.01, 0.99]), dim)
        x, mass = cells.place(np.vstack([corners, np.full(dim, 0.5)]))
        residual = self.residual(x)
        weighted = mass * residual
        if self.power == 1:
            scores = abs(weighted).sum(axis=1) - abs(weighted.sum(axis=1))
            scores += 0.2 * abs(weighted[:, :-1].mean(axis=1) - weighted[:, -1])
        else:
            scores = mass.mean(axis=1) * np.ptp(residual, axis=1) ** 2
        box = (residual * mass ** (1 / self.power))[:, :-1].reshape(-1, *[2] * dim)
        changes = [abs(np.diff(box, axis=axis + 1)).reshape(len(box), -1).sum(axis=1) for axis in range(dim)]
        return scores, np.argmax(changes, axis=0)


def sight_of(weights: np.ndarray, cells: Cells) -> tuple[float, float]:
    """The width and the mass of the largest set that mirrored random points may miss, at CONFIDENCE."""
    unseen = -np.log(1 - CONFIDENCE) * 2 * float(weights.max())
    x, masses = cells.gauss(1)
    law = cells.law
    typical = np.exp(np.sum(masses * np.maximum(law.log_density(law.standard(x)), -700)))
    return law.scale * float(unseen / typical) ** (1 / law.dim), unseen


def covering(fn: HostFunction, law: Density, degree: int, count: int, power: int) -> Cells:
    """A grid out to where polynomials of this degree, and |fn|^power, have no mass left."""
    radius = law.radius(degree)
    count = max(count, int(radius / law.detail / 2))
    require(count**law.dim <= 10**5, "the marginal's density is too uneven to integrate in this dimension")
    while not (law.bounded and radius == 1):
        coarse = Cells.grid(law, radius, 8)
        x, mass = coarse.place(np.full((1, law.dim), 0.99))
        sizes = mass * abs(fn(x)) ** power
        outermost = coarse.outermost
        require(
            law.bounded or mass[outermost].max() > 1e-250,
            "the function grows too fast in this marginal's tails for its error to be integrated",
        )
        if sizes[outermost].max() <= EPS * sizes.max():
            break
        radius = min(1.2 * radius, 1.0 if law.bounded else np.inf)
    return Cells.grid(law, radius, count)


def best_l1(space: Space, rng: np.random.Generator) -> Fit:
    triangle = space.least_squares(2)
    for share in (0.4, 1.0):
        space.refine(share)
        rows = solve_triangular(triangle, space.integrals(space.order).T, trans="T").T
        x, weights = space.cells.gauss(space.order)
        target = np.sum(weights * space.residual(x), axis=1)
        size = abs(target).sum() or 1.0
        solution = solve_l1(rows, target / size)
        space.coef = space.coef + size * solve_triangular(triangle, solution.coef)
    levels = np.clip(solution.dual, -1, 1)
    # A finer rule shows what is left of the dual's moments; this step function has the same ones.
    rows = solve_triangular(triangle, space.integrals(space.order + 1).T, trans="T").T
    units = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)
    defect = float(abs(units @ np.linalg.solve(rows.T @ units, levels @ rows)).max())
    sample = space.sample(rng)
    dual = levels[sample.owners, None]
    error, margin = sum_with_margin(sample.weights * abs(sample.residual))
    value, value_margin = sum_with_margin(sample.weights * sample.residual * dual)
    allowance = space.rounding() + sample.missed
    estimate = error_estimate(float(error), float(margin) + allowance, "statistical", CONFIDENCE)
    lower = dual_bound(float(value - value_margin) - allowance, defect, estimate.high)
    return sample.fit(Polynomial(space.coef, space.basis), estimate, lower, dual)


def best_l2(space: Space, rng: np.random.Generator) -> Fit:
    space.least_squares(2)
    space.refine(1.0)
    triangle = space.least_squares(space.order)
    sample = space.sample(rng)
    square, margin = sum_with_margin(sample.weights * sample.residual**2)
    evidence: tuple[object, ...] = ("statistical", CONFIDENCE)
    rules = [space.cells.gauss(order) for order in (space.order, space.order + 1)]
    coarse, fine = (np.sum(mass * space.residual(nodes) ** 2, axis=1) for nodes, mass in rules)
    difference = abs(fine - coarse).sum()
    if sample.missed:
        margin += sample.missed
    elif difference < margin and abs(fine.sum() - square) < 2 * margin:  # smooth: Gauss rules win
        square, margin, evidence = fine.sum(), difference, ()
    # The squared error exceeds the least by the squared length of the residual's own projection.
    left = solve_triangular(triangle, space.integrals(space.order + 1, space.residual).sum(axis=0), trans="T")
    rounding = space.rounding()
    low, error, high = np.sqrt(np.maximum([square - margin, square, square + margin], 0.0))
    estimate = Estimate(error, max(low - rounding, 0.0), high + rounding, *evidence)  # type: ignore[arg-type]
    lower = max(np.sqrt(max(low**2 - 2 * left @ left, 0.0)) - rounding, 0.0)
    return sample.fit(Polynomial(space.coef, space.basis), estimate, lower, sample.residual / (error or 1.0))
