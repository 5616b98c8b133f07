"""The best polynomial that stays on one side of a function, on the line.

There is a constraint for every point of the support. A program holds finitely many, each with a small
margin; the points at which its solution crosses the function are added, until there are none. Each
constraint is scaled to length 1, so that the tails, out to infinity, are as well posed as the middle. The
multipliers are masses at the points of contact: the witness.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import linprog, nnls

from ...core import PrecisionError
from ...integrate.mesh.panels import EPS
from ...integrate.mesh.survey import INSET, spacing
from ..check import Candidate
from ..targets import NoneOnSide
from ..terms import unit_terms
from ..witness import Masses
from .remez import summits
from .tables import Line, LineRule

_MARGIN = 1e-9  # as a share of the error: about what it costs the error, too
_ROUNDING = 64 * EPS  # the least margin, as a share of the polynomial's length
_PATIENCE = 12  # rounds after which the margin grows fourfold each round, so that a degenerate case ends
_ROUNDS = 30
_TAIL = np.geomspace(1e-3, 1e30, 2000)  # beyond the tables, in their width; the last stands for infinity
_BULK = 4096  # equally spaced points, since the tables hold little where the density is faint
_FAR = 200  # the last three decades of a tail: what still grows there is taken to grow for ever
_ZOOMS = 7  # each narrows a bracket 7.5 times; a crossing's depth is then known to well within the margin
_FILL = np.array([0.0, 0.1, 0.3, 0.6])  # new points, from a crossing toward its neighbours: they save rounds
_NO_LIMIT = 1e15  # a constraint with this much room is as good as none
_TOLERANCES = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}  # HiGHS has 1e-7


class _Constraints(NamedTuple):
    """At ``points``, ``rows @ coef >= floors``. Both sides have been multiplied by exp(``logs``)."""

    points: np.ndarray
    rows: np.ndarray
    floors: np.ndarray
    logs: np.ndarray

    def depths(self, coef: np.ndarray) -> np.ndarray:
        """How far the polynomial is on the wrong side."""
        return self.floors - self.rows @ coef


class _Program:
    """The constraints that keep ``sign`` times a polynomial above ``sign`` times the function.

    Coefficients are those of the signed polynomial, in the units of the line.
    """

    def __init__(self, line: Line, degree: int, sign: float) -> None:
        self.line, self.degree, self.sign = line, degree, sign
        axis, nodes = line.axis, line.points.ravel()
        low, high = edges = axis.unit * line.panels.edges[[0, -1]]
        found = axis.unit * np.append(line.jumps, axis.breaks)
        sharp = np.concatenate([found, axis.fn.breaks, axis.fn.layers, axis.law.holes], None)
        beside = np.ravel(sharp + np.outer([-2 * INSET, -1, 0, 1, 2 * INSET], spacing(sharp)))
        tails = edges + np.outer(_TAIL, [low - high, high - low])
        self.first = axis.fn.on_support(np.concatenate([nodes[::3], edges, beside, tails[::-40]], None))
        probes = axis.unit * axis.features.probes if axis.features else ()
        everywhere = [*self.first, *nodes, *probes, *np.linspace(low, high, _BULK), *tails.ravel()]
        self.grid = self.at(np.unique(axis.fn.on_support(np.array(everywhere))))
        self.is_pinned = degree % 2 == 1 and np.isinf(axis.ends).all()  # the tails hold an odd top term
        farthest = (self.grid.points < tails[-_FAR, 0]) | (self.grid.points > tails[-_FAR, 1])
        near, far = (self.grid.floors[part].max(initial=0.0) for part in (~farthest, farthest))
        if not far <= 1.001 * near + EPS:
            raise NoneOnSide.at(degree, ": the function outgrows them in a tail")

    def at(self, x: np.ndarray) -> _Constraints:
        line = self.line
        rows, logs = unit_terms(line.basis, x[..., None], self.degree)
        with np.errstate(over="ignore"):
            values = self.sign * (line.axis.fn.unchecked(x[..., None]) - line.base) / line.size
        if np.any(values == np.inf):
            raise NoneOnSide.at(self.degree, ": the function is unbounded, or overflows")
        known = np.isfinite(values)  # a formula that gives NaN far out says nothing there
        floors = np.where(known, np.where(known, values, 0) * rows[..., 0], -np.inf)
        return _Constraints(x, rows, floors, logs)

    def error(self, coef: np.ndarray) -> float:
        residual, power = self.line.residual(self.sign * coef), self.line.power
        return float(self.line.panels.integral(abs(residual) ** power)) ** (1 / power)

    def crossings(self, coef: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
        """The deepest point of each stretch on which the polynomial is on the wrong side."""
        points = self.grid.points
        depths = np.pad(self.grid.depths(coef), 1, constant_values=-np.inf)
        peaks = np.flatnonzero((depths[1:-1] > depths[:-2]) & (depths[1:-1] >= depths[2:]))
        peaks = peaks[np.argsort(-depths[peaks + 1])[: 20 * self.degree + 200]]
        sides = points[np.clip([peaks - 1, peaks + 1], 0, len(points) - 1)]
        low, high = np.clip(sides, *self.line.axis.law.piece_at(points[peaks]))
        places, deepest = summits(lambda x: self.at(x).depths(coef), low, high, _ZOOMS)
        places = np.where(deepest > depths[peaks + 1], places, points[peaks])
        return places[np.maximum(deepest, depths[peaks + 1]) > tolerance]


def best_on_side(line: Line, degree: int, sign: float) -> Candidate:
    """The polynomial of least L1 or L2 error, as the line has it, among those above (+1) or below (-1).

    Its degree is one less if the tails hold the top term of every such polynomial at 0.
    """
    program = _Program(line, degree, sign)
    if program.is_pinned and abs(program.grid.floors[[0, -1]]).max() < EPS:
        program = _Program(line, degree - 1, sign)
    coef, witness = sign * line.projection(program.degree), None
    # If the function is a polynomial of odd degree, no other has room for a margin.
    if not program.is_pinned or len(program.crossings(coef, _ROUNDING * np.linalg.norm(coef))):
        coef, held, masses = _exchanged(program, coef)
        unit = 1.0 if line.power == 1 else program.error(coef) or 1.0
        witness = Masses.of(held.points[:, None], masses / unit, held.logs)
    return Candidate(line.polynomial(sign * coef, sign), witness, LineRule(line))


def _exchanged(program: _Program, coef: np.ndarray) -> tuple[np.ndarray, _Constraints, np.ndarray]:
    """The solution, the constraints that the last program held, and their multipliers."""
    points = np.unique(program.first)
    for attempt in range(_ROUNDS):
        held = program.at(points)
        held = _Constraints(*(part[np.isfinite(held.floors)] for part in held))
        margin = _MARGIN * program.error(coef) + _ROUNDING * np.linalg.norm(coef)
        margin *= 4.0 ** max(attempt - _PATIENCE, 0)
        coef, masses = (_l1_step if program.line.power == 1 else _l2_step)(program, held, coef, margin)
        crossings = program.crossings(coef)
        if not len(crossings):
            return coef, held, masses
        gaps = points[np.clip(np.searchsorted(points, crossings) - [[1], [0]], 0, len(points) - 1)]
        added = crossings + np.multiply.outer(_FILL, gaps - crossings)
        points = np.union1d(points, program.line.axis.fn.on_support(added))
    raise PrecisionError(f"float64 cannot keep degree {program.degree} on that side; lower the degree")


def _l1_step(
    program: _Program, held: _Constraints, coef: np.ndarray, margin: float
) -> tuple[np.ndarray, np.ndarray]:
    """The least mean. Solving for the change, at its own scale, removes the last program's tolerance."""
    needed = held.depths(coef) + margin
    scale = max(needed.max(), margin) or 1.0
    ceilings = np.minimum(-needed / scale, _NO_LIMIT)
    means = program.line.moments(program.line.panels.weights, len(coef))
    found = linprog(means, -held.rows, ceilings, bounds=(None, None), options=_TOLERANCES)
    if found.status == 2:
        raise NoneOnSide.at(program.degree)
    if not found.success:
        raise PrecisionError(f"the program of degree {program.degree} failed ({found.message}); lower it")
    return coef + scale * found.x, np.maximum(-found.ineqlin.marginals, 0.0)


def _l2_step(
    program: _Program, held: _Constraints, coef: np.ndarray, margin: float
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest point to the projection, by Lawson and Hanson's reduction to non-negative least squares."""
    line, count = program.line, len(coef)
    projection, root = program.sign * line.projection(program.degree), line.root[:count, :count]
    needed = held.depths(projection) + margin
    scale = max(needed.max(), margin)
    rows = solve_triangular(root, held.rows.T, trans="T")
    matrix = np.vstack([rows, np.maximum(needed / scale, -_NO_LIMIT)])
    weights = nnls(matrix, np.eye(count + 1)[-1], maxiter=100 * len(needed))[0]
    slack = 1 - matrix[-1] @ weights
    if not slack > EPS**0.5:
        raise NoneOnSide.at(program.degree)
    masses = scale * weights / slack
    return projection + solve_triangular(root, rows @ masses), masses
