"""Best L1 and L2 polynomials of a concept in two or three dimensions, without sampling.

In L1 the absolute value is rounded off within a width of 0, and integrated over pixels. At the minimum its
derivative h, the residual over that width clipped to [-1, 1], is orthogonal to the polynomials: a witness. It
loses only near the residual's zeros, so width and pixels shrink until it proves enough.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, cg

from ...core import Estimate
from ...core.blocks import block_size, map_blocks
from ...integrate.mesh.tiles import Table, Tables, Tiles
from ...measures.tails import NEGLIGIBLE
from ...polynomials import Polynomial
from ..check import Candidate
from ..rules import Rule, zero_within
from ..targets import Norm, dual_bound
from .patches import Patchwork
from .tiling import Tiling

_FIRST_PIXELS = 6
_FIRST_WIDTH = 0.5  # of the rounding, in units of a tile's mean residual
_EVEN_SHARE = 0.03  # of that unit is spread like a typical polynomial, for tiles where the residual vanishes
_LEVELS = 10
_ROUGH_STEPS, _FINE_STEPS = 7, 60  # of L-BFGS, on a level that is too coarse to be the last, and on another
_DEFECT_SHARE = 0.08  # of the gap, which may go to the witness's moments
_PIXEL_SHARE = 0.3  # and which may go to pixels in which the residual changes sign
_CELLS_ON_AXIS = 4  # of a tile, for the check: fewer would average a polynomial's ripples away
_BEYOND = np.exp(-NEGLIGIBLE)  # the mass outside the tiles
_HESSIAN_PIXELS = 1000  # in a tile, among which the rows of the Hessian are chosen


class _Level(NamedTuple):
    """A polynomial, and its witness: the means of ``table`` over pixels, clipped."""

    coef: np.ndarray
    table: Table
    weights: Table  # on the nodes, for the integral of a table times the witness
    moments: np.ndarray


@dataclass(frozen=True, eq=False)
class PixelWitness:
    """The clipped mean of ``table`` over a point's pixel, at x = center + matrix @ t."""

    tiles: Tiles
    tables: Tables
    table: Table
    pixels: int
    center: np.ndarray
    matrix: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        def block(t: np.ndarray) -> np.ndarray:
            index, places = self.tiles.locate(t)
            return self.tables.mean_at(self.table[index], self.pixels, places)

        t = np.linalg.solve(self.matrix, (np.asarray(x) - self.center).reshape(-1, len(self.center)).T).T
        means = map_blocks(block, block_size(self.table.shape[1]), t)
        return means.clip(-1, 1).reshape(x.shape[:-1])


class TileRule(Rule):
    """A tiling's nodes. An absolute value and a witness are integrated over ``pixels`` on each axis."""

    def __init__(self, tiling: Tiling, norm: Norm, pixels: int = 0) -> None:
        self.tiling, self.tables, self.pixels, nodes = tiling, tiling.tables, pixels, tiling.nodes
        with np.errstate(divide="ignore"):
            super().__init__(tiling.fn, norm, nodes.x, np.log(nodes.mass * self.tables.weights), nodes.values)
        dim, width = self.tables.dim, self.tables.order // _CELLS_ON_AXIS
        blocks = self.cells.reshape(-1, *[_CELLS_ON_AXIS, width] * dim)
        self.cells = np.moveaxis(blocks, range(2, 2 * dim + 1, 2), range(-dim, 0)).reshape(-1, width**dim)

    @property
    def noise(self) -> Estimate:
        """From one node in the middle of each tile, since the function is costly."""
        middle = np.ravel_multi_index(
            [self.tables.order // 2] * self.tables.dim, [self.tables.order] * self.tables.dim
        )
        weights = self.tables.integrals(self.tiling.nodes.mass) ** (1 / self.power)
        return zero_within(self.tiling.fn.estimate(self.points[:, middle]), weights, self.power)

    def norm(self, table: Table) -> Estimate:
        if self.power == 2:
            return super().norm(table)
        return Estimate(*self.tables.absolute_integral(table / self.tables.weights, self.pixels))

    def allowance(self, p: Polynomial, residual: Table) -> float:
        powers = residual**self.power
        size, missed = abs(powers).sum(), _unresolved(self.tiling, powers / self.tables.weights)
        return float(missed / max(size, missed) ** 0.5 if self.power == 2 else missed)

    def on_nodes(self, witness: PixelWitness) -> Table:
        weights = self.tables.clipped(witness.table[self.tiling.nodes.numbers], witness.pixels)[0]
        return weights / self.tables.weights


def _unresolved(tiling: Tiling, table: Table) -> float:
    """The best polynomial's residual is no larger, and is resolved as this one is, or as a typical one."""
    tables = tiling.tables
    within = max(tables.unresolved(table).sum(), tiling.unresolved * tables.integrals(abs(table)).sum())
    return within + 4 * (tiling.lost + _BEYOND)  # a concept's residual is about 2 at most


def best_on_tiles(patchwork: Patchwork, degree: int, norm: Norm, effort: float) -> Candidate:
    """The best polynomial in L1 or L2."""
    return (_best_l1 if norm == "l1" else _best_l2)(Tiling(patchwork, degree, norm, effort))


def _best_l1(tiling: Tiling) -> Candidate:
    tables, nodes, coef = tiling.tables, tiling.nodes, tiling.coef
    gap, pixels, steps = tiling.settings.gap / tiling.effort, _FIRST_PIXELS, _ROUGH_STEPS
    for step in range(_LEVELS):
        level = _minimised(tiling, coef, _FIRST_WIDTH / 2**step, pixels, steps, _DEFECT_SHARE * gap)
        coef, residual = level.coef, tiling.residual(level.coef) * nodes.mass
        error, low, _ = tables.absolute_integral(residual, pixels)
        value = float(np.sum(level.weights * residual))
        missed = _unresolved(tiling, residual) + tiling.rounding(coef)
        room = max(gap * error - missed, missed / 2)
        promised = dual_bound(value, _defect(tiling, level.moments), error)
        if error - promised <= room or step == _LEVELS - 1:
            break
        if (error - value) / 4 <= room or step == _LEVELS - 2:  # a level leaves a quarter of it
            steps = _FINE_STEPS
        if error - low > _PIXEL_SHARE * room:
            pixels = min(2 * pixels, tiling.most_pixels)
    table = np.zeros((len(tiling.tiles), level.table.shape[1]))
    table[nodes.numbers] = level.table
    witness = PixelWitness(tiling.tiles, tables, table, pixels, tiling.law.center, tiling.law.matrix)
    return Candidate(Polynomial(coef, tiling.basis), witness, TileRule(tiling, "l1", pixels))


def _best_l2(tiling: Tiling) -> Candidate:
    """The projection, by conjugate gradients."""
    weights, shape = tiling.nodes.mass * tiling.tables.weights, tiling.triangle.shape
    gram = LinearOperator(
        shape, lambda c: tiling.terms.moments(weights * tiling.terms.values(c)), dtype=float
    )
    inverse = LinearOperator(shape, lambda m: cho_solve((tiling.triangle, False), m), dtype=float)
    moments = tiling.terms.moments(weights * tiling.residual(tiling.coef))
    coef = tiling.coef + cg(gram, moments, rtol=1e-12, maxiter=_FINE_STEPS, M=inverse)[0]
    return Candidate(Polynomial(coef, tiling.basis), None, TileRule(tiling, "l2"))


def _minimised(
    tiling: Tiling, start: np.ndarray, width: float, pixels: int, steps: int, defect: float
) -> _Level:
    """Minimise the rounded error by L-BFGS, until the witness's defect is this small."""
    tables, mass = tiling.tables, tiling.nodes.mass
    residual = mass * tiling.residual(start)
    sizes = tables.integrals(abs(residual))
    total = sizes.sum() or 1.0
    widths = width * (sizes / total + _EVEN_SHARE * tiling.sizes)[:, None]
    first = residual / total / widths
    # The variables make a sample of the Hessian the identity. It lives within the width; a bell of the same
    # total weight allows for zeros that move.
    bell = 2 / np.pi / (1 + tables.means(first, min(pixels, round(_HESSIAN_PIXELS ** (1 / tables.dim)))) ** 2)
    triangle = tiling.sampled_triangle(bell / widths)[:-1, :-1]
    best, least = _Level(start, 0 * first, 0 * first, 0 * start), np.inf

    def rounded_error(variables: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best, least
        change = solve_triangular(triangle, variables)
        table = first - mass * tiling.terms.values(change) / widths
        weights, squares = tables.clipped(table, pixels)
        moments = tiling.terms.moments(weights * mass)
        if (length := np.linalg.norm(solve_triangular(tiling.triangle, moments, trans="T"))) < least:
            best, least = _Level(start + total * change, table, weights, moments), float(length)
        value = widths[:, 0] @ (np.vecdot(weights, table) - squares / 2)
        return value, -solve_triangular(triangle, moments, trans="T")

    def stop_if_orthogonal(_: np.ndarray) -> None:
        if least <= defect / 4 and _defect(tiling, best.moments) <= defect:  # the first test costs nothing
            raise StopIteration

    options = {"maxiter": steps, "maxfun": 2 * steps, "maxcor": steps, "ftol": 0.0, "gtol": 0.0}
    minimize(
        rounded_error, 0 * start, jac=True, method="L-BFGS-B", callback=stop_if_orthogonal, options=options
    )
    return best


def _defect(tiling: Tiling, moments: np.ndarray) -> float:
    """About what the check will charge: sup|g| for a function g with these moments, as twice what the
    sampled Gram matrix gives."""
    coef = cho_solve((tiling.triangle, False), moments)
    return 2 * float(abs(tiling.nodes.mass * tiling.terms.values(coef) / tiling.sizes[:, None]).max())
