"""The best polynomial in the sup norm on an interval, by Remez's exchange."""

import numpy as np
from numpy.polynomial import chebyshev

from ..measures import Density
from ..measures.panels import EPS, chebyshev_edges
from ..polynomials import CHEBYSHEV, Basis, Polynomial
from .line import searched
from .targets import Fit, HostFunction, error_estimate

_GAP = 1e-12
_EXCHANGES = 100
_ZOOM = np.linspace(0.0, 1.0, 16)


class Interval:
    """A function on [-1, 1], with a grid on which every extremum of a residual shows."""

    def __init__(self, fn: HostFunction, law: Density, degree: int) -> None:
        self.fn, self.basis = fn, Basis(CHEBYSHEV, law.center, law.scale)
        self.panels, jumps, gap = searched(self.at, chebyshev_edges(1.0, 32 + degree // 2))
        sides = np.stack([jumps - gap, jumps + gap])
        self.grid = np.unique(np.concatenate([self.panels.nodes.ravel(), self.panels.edges, sides.ravel()]))
        self.values = self.at(self.grid)
        self.terms = chebyshev.chebvander(self.grid, degree)
        heights = np.diff(self.at(sides), axis=0)[0]
        self.steepest = sides[:, np.argmax(abs(heights))] if len(jumps) else np.zeros(2)

    def x(self, t: np.ndarray) -> np.ndarray:
        return self.basis.center + self.basis.scale * t[..., None]

    def at(self, t: np.ndarray) -> np.ndarray:
        return self.fn(self.x(t))

    def peaks(self, coef: np.ndarray, zooms: int) -> tuple[np.ndarray, np.ndarray]:
        """The places and values of the residual's local extrema."""
        residual = self.values - self.terms[:, : len(coef)] @ coef
        padded, signs = np.pad(residual, 1), np.sign(residual)
        index = np.flatnonzero((signs * padded[:-2] < abs(residual)) & (signs * padded[2:] <= abs(residual)))
        index = np.sort(index[np.argsort(-abs(residual[index]))[: 20 * len(coef) + 500]])
        low, high = self.grid[np.clip([index - 1, index + 1], 0, len(self.grid) - 1)]
        places, heights = self.grid[index], abs(residual[index])
        if zooms:
            near, higher = summits(
                lambda t: signs[index, None] * (self.at(t) - chebyshev.chebval(t, coef)), low, high, zooms
            )
            places, heights = np.where(higher > heights, near, places), np.maximum(higher, heights)
        return places, signs[index] * heights


def summits(fn: HostFunction, low: np.ndarray, high: np.ndarray, zooms: int) -> tuple[np.ndarray, np.ndarray]:
    """The place and height of the maximum in each bracket. No derivative is used, so kinks are found too."""
    rows = np.arange(len(low))
    for _ in range(zooms):
        t = np.minimum(low[:, None] + (high - low)[:, None] * _ZOOM, high[:, None])
        values = fn(t)
        top = values.argmax(axis=1)
        low, high = t[rows, np.clip([top - 1, top + 1], 0, len(_ZOOM) - 1)]
    return t[rows, top], values[rows, top]


def best_sup(interval: Interval, degree: int) -> Fit:
    """The lower bound is de la Vallee Poussin's: the least |residual| on degree + 2 points where it
    alternates. Half the largest jump is another."""
    size = float(abs(interval.values).max())
    best = np.append((interval.values.max() + interval.values.min()) / 2, np.zeros(degree))
    error = float(np.ptp(interval.values)) / 2
    points, sides = interval.steepest, interval.at(interval.steepest)
    lower, dual = abs(sides[1] - sides[0]) / 2, np.sign(sides - sides[::-1]) / 2
    # A symmetric start would level a symmetric function's error at zero.
    reference = np.cos(np.pi * np.arange(degree + 1, -1, -1) / (degree + 1.25))
    alternating = (-1.0) ** np.arange(degree + 2)
    zooms, idle = 0, 0
    for exchange in range(_EXCHANGES):
        if error - lower <= _GAP * error + 4 * EPS * size or idle > 8:
            break
        system = np.column_stack([chebyshev.chebvander(reference, degree), alternating])
        sides = np.column_stack([interval.at(reference), np.eye(degree + 2)[-1]])
        try:
            solved, multipliers = np.linalg.solve(system, sides[:, 0]), np.linalg.solve(system.T, sides[:, 1])
        except np.linalg.LinAlgError:
            break
        coef, level = solved[:-1], solved[-1]
        signs = alternating * (np.sign(level) or 1.0)
        floor = float(np.min(signs * (sides[:, 0] - system[:, :-1] @ coef)))
        places, heights = interval.peaks(coef, zooms)
        top = float(abs(heights).max(initial=0.0))
        idle += 1
        if floor > lower:
            lower, points, dual, idle = floor, reference, multipliers * np.sign(level), 0
        if zooms and top < error:
            best, error, idle = coef, top, 0
        if not zooms and (top < 1.05 * abs(level) + 64 * EPS * size or exchange > 20 or idle > 2):
            zooms, idle = 7, 0  # the grid has done what it can
            places, heights = interval.peaks(coef, zooms)
            top = float(abs(heights).max(initial=0.0))
            best, error = (coef, top) if top < error else (best, error)
        higher = abs(heights) > abs(level)
        reference = _exchanged(
            np.append(reference, places[higher]),
            np.append(signs * max(abs(level), 1e-300), heights[higher]),
            degree + 2,
        )
        if len(reference) < degree + 2:
            break
    allowance = 4 * EPS * max(size, float(abs(best).sum()))
    polynomial = Polynomial(best / np.append(1.0, np.full(degree, np.sqrt(2))), interval.basis)
    lower = max(min(lower, error) - allowance, 0.0)
    return Fit(polynomial, error_estimate(error, allowance), lower, interval.x(points), dual)


def _exchanged(places: np.ndarray, heights: np.ndarray, count: int) -> np.ndarray:
    """``count`` places at which the heights alternate in sign, keeping the largest."""
    order = np.argsort(places, kind="stable")
    places, heights = places[order], heights[order]
    runs = np.cumsum(np.diff(np.sign(heights), prepend=0) != 0)
    order = np.lexsort((abs(heights), runs))
    keep = order[np.diff(runs[order], append=0) != 0]
    places, heights = places[keep], abs(heights[keep])
    while len(places) > count:
        weakest, last = int(heights.argmin()), len(places) - 1
        if weakest in (0, last) or last == count:
            drop = [0 if heights[0] < heights[-1] else last]
        else:
            drop = [weakest, weakest + (1 if heights[weakest + 1] < heights[weakest - 1] else -1)]
        places, heights = np.delete(places, drop), np.delete(heights, drop)
    return places
