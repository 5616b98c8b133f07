"""The best polynomial in the sup norm on a union of intervals, by Remez's exchange."""

from typing import NamedTuple

import numpy as np

from ...integrate.mesh.panels import EPS
from ...integrate.mesh.survey import INSET, SLIVER, OnLine, hidden_norm, spacing
from ...measures import Density
from ...polynomials import Polynomial
from ..check import Candidate
from ..host import OnHost
from ..rules import CELL_NODES, Rule
from ..targets import basis_for, binary_unit, plus_constant
from ..terms import series
from ..witness import Masses
from .axis import Axis

_GAP = 1e-12  # between the error and the bound, relative: the search ends here
_EXCHANGES = 100  # convergence is quadratic, so only a degenerate problem takes this many
_PATIENCE = 8  # exchanges that improve neither the error nor the bound
_ZOOM = np.linspace(0.0, 1.0, 16)
_ZOOMS = 20  # at most; each narrows a bracket 7.5 times, and a kink needs it down to a few floats
_SHORTEST_STEP = 1e-9  # over less, a difference of a polynomial is too much rounding to show its derivative
_NOISE = 64  # roundings: a lower peak of a residual may be none
_CONTENDER = 0.8  # the grid shows at least this share of every peak's height


class SupGrid:
    """A function, divided by ``size``, with a grid on the support that shows a residual's every extremum."""

    def __init__(self, fn: OnHost, law: Density, degree: int) -> None:
        self.axis = axis = Axis(fn, law, "sup")
        self.basis = basis_for(law, "sup")
        axis.require_room(degree)
        found = axis.survey(axis.at, axis.edges(0, 32 + degree // 2))
        hidden_norm(axis.at, found, np.inf)
        panels, sharp = found.panels, np.append(found.jumps, axis.breaks)
        floats = sharp + np.outer(np.arange(-INSET, INSET + 1), spacing(sharp))
        slivers = np.linspace(
            panels.edges[:-1][found.slivers], panels.edges[1:][found.slivers], 2 * SLIVER + 1
        )
        grid = np.concatenate([panels.nodes, panels.edges, floats, slivers, law.holes / axis.unit], axis=None)
        self.grid = np.unique(self.on_support(grid))
        values = axis.at(self.grid)
        self.unfollowed, self.size = axis.unfollowed(self.grid, values), binary_unit(abs(values).max())
        self.values, self.terms = values / self.size, self.basis.family.values(axis.t(self.grid), degree)
        # Every float of a sliver is on the grid. Other roughness is noise, or detail that was not followed.
        self.roughness = 8 * found.roughness[~found.slivers].max(initial=0.0) / self.size
        self._shift = EPS + 2 * spacing(found.jumps).max(initial=0.0) / axis.scale  # of the argument
        self.noise = self.roughness if found.complete else 0.0

    def at(self, u: np.ndarray) -> np.ndarray:
        return self.axis.at(u) / self.size

    def on_support(self, u: np.ndarray, beside: np.ndarray | None = None) -> np.ndarray:
        """Each number, clipped to the piece of the support that it, or ``beside``, is in or after."""
        unit = self.axis.unit
        return np.clip(unit * u, *self.axis.law.piece_at(unit * (u if beside is None else beside))) / unit

    def residual(self, coef: np.ndarray) -> np.ndarray:
        return self.values - self.terms[:, : len(coef)] @ coef

    def rounding(self, coef: np.ndarray) -> float:
        """In a residual's value: from the function, the sum, and the polynomial's argument."""
        steps = np.maximum(np.diff(self.grid) / self.axis.scale, _SHORTEST_STEP)
        rates = np.diff(self.terms[:, : len(coef)] @ coef) / steps
        return float(4 * EPS * max(abs(self.values).max(), abs(coef).sum()) + self._shift * abs(rates).max())

    def peaks(self, coef: np.ndarray, exact: bool) -> tuple[np.ndarray, np.ndarray]:
        """The places and values of the residual's main extrema: on the grid, or ``exact``."""
        residual = self.residual(coef)
        padded, signs = np.pad(residual, 1), np.sign(residual)
        index = np.flatnonzero((signs * padded[:-2] < abs(residual)) & (signs * padded[2:] <= abs(residual)))
        contenders = np.sum(abs(residual[index]) > _CONTENDER * abs(residual).max() + 16 * EPS)
        index = np.sort(index[np.argsort(-abs(residual[index]))[: max(20 * len(coef) + 500, contenders)]])
        places, heights = self.grid[index], abs(residual[index])
        if exact and len(index):

            def signed(u: np.ndarray) -> np.ndarray:
                return signs[index, None] * (self.at(u) - series(self.basis.family, coef, self.axis.t(u)))

            # A grid point much nearer than the other neighbour may be lower by rounding alone: go past it.
            before, after = self.grid[np.clip([index - 1, index + 1], 0, len(self.grid) - 1)]
            margin = 1e-3 * (after - before)
            sides = np.searchsorted(self.grid, [places - margin, places + margin], "right") - [[1], [0]]
            low, high = self.on_support(self.grid[np.clip(sides, 0, len(self.grid) - 1)], places)
            near, higher = summits(signed, low, high, _ZOOMS, self.rounding(coef) / 2)
            places, heights = np.where(higher > heights, near, places), np.maximum(higher, heights)
        return places, signs[index] * heights


class SupRule(Rule):
    """An interval's grid, and the peaks of one polynomial's residual."""

    def __init__(self, interval: SupGrid, p: Polynomial) -> None:
        axis = interval.axis
        peaks = interval.peaks(p.coef / interval.size, exact=True)[0]
        values = np.append(interval.size * interval.values, axis.at(peaks) if len(peaks) else [])
        super().__init__(axis.fn, "sup", axis.x(np.append(interval.grid, peaks)), 0 * values, values)
        self.cells, (self.hidden, self.resolution) = self.cells[::CELL_NODES], interval.unfollowed
        self._allowance = interval.size * (interval.rounding(p.coef / interval.size) + interval.roughness)

    def allowance(self, p: Polynomial, residual: np.ndarray) -> float:
        return self._allowance


def summits(
    fn: OnLine, low: np.ndarray, high: np.ndarray, zooms: int, flat: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The place and height of the maximum in each bracket. No derivative is used, so kinks are found too.

    It ends early once no bracket's values vary by more than ``flat``.
    """
    rows = np.arange(len(low))
    for _ in range(zooms):
        t = np.minimum(low[:, None] + (high - low)[:, None] * _ZOOM, high[:, None])
        values = fn(t)
        top = values.argmax(axis=1)
        if np.all(values.min(axis=1) >= values.max(axis=1) - flat):
            break
        low, high = t[rows, np.clip([top - 1, top + 1], 0, len(_ZOOM) - 1)]
    return t[rows, top], values[rows, top]


class _Bound(NamedTuple):
    """Weights on points, and the lower bound that they promise."""

    value: float
    points: np.ndarray
    dual: np.ndarray


class _Search:
    """The best polynomial and the best lower bound so far. Every error in it is measured between the grid."""

    def __init__(self, interval: SupGrid, degree: int) -> None:
        self.interval, self.degree = interval, degree
        self.coef, self.error = np.zeros(degree + 1), np.inf
        self.bound = _Bound(0.0, interval.grid[:1], np.zeros(1))

    @property
    def is_done(self) -> bool:
        floor = self.interval.rounding(self.coef) + self.interval.noise
        return self.error - self.bound.value <= _GAP * self.error + 2 * floor

    def try_out(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Keep the polynomial or its bounds, where they are better. Returns its exact peaks."""
        places, heights = self.interval.peaks(coef, exact=True)
        error = float(abs(heights).max(initial=0.0))
        if error < self.error:
            self.coef, self.error = coef, error
            self._keep(self._across_a_jump(coef, error), coef)
        self.alternation(coef, *exchanged(places, heights, self.degree + 2))
        return places, heights

    def alternation(self, coef: np.ndarray, places: np.ndarray, heights: np.ndarray) -> None:
        """De la Vallee Poussin's bound: the least |residual| on degree + 2 points where it alternates."""
        gaps = places[:, None] - places + np.eye(len(places))
        if len(places) == self.degree + 2 and np.all(heights[1:] * heights[:-1] < 0) and gaps.all():
            logs = -np.log(abs(gaps)).sum(axis=1)  # of the weights of the divided difference
            weights = np.exp(logs - logs.max())
            self._keep(_Bound(abs(heights).min(), places, np.sign(heights) * weights / weights.sum()), coef)

    def _across_a_jump(self, coef: np.ndarray, error: float) -> _Bound:
        """Half the residual's change between near points, less what Markov's inequality lets a better
        polynomial take of it. They are two apart, as a jump may have a middle value."""
        grid, residual = self.interval.grid, self.interval.residual(coef)
        changes = residual[2:] - residual[:-2]
        bounds = abs(changes) / 2 - error * self.degree**2 * (grid[2:] - grid[:-2]) / self.interval.axis.scale
        i = bounds.argmax()
        return _Bound(bounds[i], grid[[i, i + 2]], np.sign(changes[i]) * np.array([-0.5, 0.5]))

    def _keep(self, bound: _Bound, coef: np.ndarray) -> None:
        if (value := bound.value - self.interval.rounding(coef)) > self.bound.value:
            self.bound = bound._replace(value=value)


def best_sup(interval: SupGrid, degree: int, sign: float) -> Candidate:
    """With a ``sign``, above (+1) or below (-1) the function: the best of all, moved by its error."""
    search, axis = _Search(interval, degree), interval.axis
    one = np.eye(1, degree + 1)[0]
    _, heights = search.try_out(one * (interval.values.max() + interval.values.min()) / 2)
    if search.bound.value > _CONTENDER * search.error:  # a constant may be best: centre it on the true peaks
        search.try_out(search.coef + one * (heights.max() + heights.min()) / 2)
    # A symmetric start would level a symmetric function's error at zero.
    start = np.cos(np.pi * np.arange(degree + 1, -1, -1) / (degree + 1.25))
    if len(axis.law.holes):
        start = interval.basis.family.gauss(degree + 3)[0][1:]
    _exchange(search, interval.on_support(axis.u(start)))
    shift = sign * (search.error + interval.rounding(search.coef) + interval.roughness)
    p = plus_constant(Polynomial(interval.size * search.coef, interval.basis), interval.size * shift, sign)
    return Candidate(p, Masses.of(axis.x(search.bound.points), search.bound.dual), SupRule(interval, p))


def _exchange(search: _Search, reference: np.ndarray) -> None:
    """Level the error on the reference, move the reference to the peaks, and repeat."""
    interval, count = search.interval, len(reference)
    alternating = (-1.0) ** np.arange(count)
    exact, idle = False, 0
    for exchange in range(_EXCHANGES):
        if search.is_done or idle > _PATIENCE or len(reference) < count:
            break
        terms = interval.basis.family.values(interval.axis.t(reference), count - 2)
        values = interval.at(reference)
        try:
            *solved, level = np.linalg.solve(np.column_stack([terms, alternating]), values)
        except np.linalg.LinAlgError:
            break
        coef, before = np.array(solved), (search.error, search.bound.value)
        search.alternation(coef, reference, values - terms @ coef)
        noise = _NOISE * interval.rounding(coef)
        if not exact:  # until the grid has done what it can
            places, heights = interval.peaks(coef, exact=False)
            exact = abs(heights).max(initial=0.0) < 1.05 * abs(level) + noise or exchange > 20 or idle > 1
        if exact:
            places, heights = search.try_out(coef)
        idle = idle + 1 if (search.error, search.bound.value) == before else 0
        higher = abs(heights) > max(abs(level), noise / 16)  # at a level of 0, rounding would scatter it
        levelled = alternating * np.copysign(max(abs(level), 1e-300), level)
        reference, _ = exchanged(
            np.append(reference, places[higher]), np.append(levelled, heights[higher]), count
        )


def exchanged(places: np.ndarray, heights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At most ``count`` places at which the heights alternate in sign, keeping the largest."""
    order = np.argsort(places, kind="stable")
    places, heights = places[order], heights[order]
    runs = np.cumsum(np.diff(np.sign(heights), prepend=0) != 0)
    order = np.lexsort((abs(heights), runs))
    keep = order[np.diff(runs[order], append=0) != 0]
    while len(keep) > count:
        sizes = abs(heights[keep])
        weakest, last = int(sizes.argmin()), len(keep) - 1
        if weakest in (0, last) or last == count:
            drop = [0 if sizes[0] < sizes[-1] else last]
        else:
            drop = [weakest, weakest + (1 if sizes[weakest + 1] < sizes[weakest - 1] else -1)]
        keep = np.delete(keep, drop)
    return places[keep], heights[keep]
