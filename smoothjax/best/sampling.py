"""A function on the weighted sample of a density in two or more dimensions.

The unit cube is cut into strata: finely where trial points vary, and where the function's enclosure leaves
room for a feature that no point shows. Most of the points then go to those places.
"""

import functools
import math
from typing import NamedTuple, Self

import jax
import numpy as np

from ..core import Estimate, PrecisionError, require
from ..core.blocks import map_blocks
from ..integrate.mesh.refine import Errors, refined
from ..integrate.sample import CONFIDENCE, Strata, mean_of_copies, sobol_points
from ..measures import Density
from ..measures.transport import Transport
from .host import BLOCK, OnHost
from .rules import Rule, length
from .targets import POWERS, HostFunction, Norm, binary_unit

COPIES = 4  # of every stratum's points
_TRIAL_POINTS = 16
_MOST_SIDES = 2**14  # boxes x dimensions: in many dimensions, strata cost much and gain little
_WIDENED_DIM = 5  # in so few, a transport that widens each coordinate reaches the tails of their sums too
_ENCLOSED_DIM = 3  # in more, boxes stay too large for an enclosure of the values alone
_LEAST_CELLS = 2**13  # a few for each term
_EVEN = 0.3  # of the points follow the cube's volume and the law's mass, whatever the needs
_FOR_VOLUME, _FOR_MASS = 0.05, 0.2  # how much a box's size and an uneven density count beside the function
_SHARE, _MOST_ROUNDS = 0.7, 200  # of the refinement
_HIDDEN, _NOTABLE = 1, 0.1  # the column of the needs that says what may hide, and a share that counts
_AXES_TRIED, _SLICES = 8, 8  # a box's widest axes, of which one is blamed, and the slices across each
_PER_HALVING = 0.05  # how much more unevenly the trial points must lie along an axis that is half as wide
_PER_LOG = 0.05  # what a fall in the log of the mass adds, for when one trial point outweighs all
_NEARLY = 1.5  # the factor within which axes tie for the blame
_LAYER = 6.0  # standard deviations beyond which smoothing carries nothing of note
_NEGLIGIBLE = 1e-10  # the share of the function's norm that may lie where the sample ends
_HIGHEST_GROWTH = 300  # a function that outgrows the polynomials of this degree is refused
_SLIGHT = 2e-3  # of the error's power: a bound on what is missed that need not be tightened
_UNSEEN = -np.log(1 - CONFIDENCE)  # a set that holds this many points on average is hit, at that confidence
_Parts = tuple[np.ndarray, ...]  # of boxes: both corners, a point's volume and greatest mass, and the height


class _Boxes(NamedTuple):
    """Boxes in the cube, with the ``masses`` and ``residuals`` of their trial points.

    ``spreads`` is how far the function may range in a box where it is not smooth, and 0 in the others.
    """

    low: np.ndarray
    high: np.ndarray
    masses: np.ndarray
    residuals: np.ndarray
    spreads: np.ndarray


def _cut(
    low: np.ndarray, high: np.ndarray, axes: np.ndarray, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the boxes' lower parts, then of the upper. Each is cut across its own axis."""
    is_cut = axes[:, None] == np.arange(low.shape[1])
    return np.vstack([low, np.where(is_cut, at, low)]), np.vstack([np.where(is_cut, at, high), high])


class Stratification:
    """Where to put points, for the norm of a function less polynomials of a degree.

    Attributes:
        usual: A middling value of the function. Taking it off keeps the digits of one that seldom leaves it.
        resolution: The width of a set in the bulk of the law that ``count`` points may miss.
        reach: The standard deviations of the coordinates' sums that hold a symmetric polynomial's mass, or 0.
    """

    def __init__(
        self, fn: OnHost, law: Density, norm: Norm, degree: int, count: int, is_symmetric: bool = False
    ) -> None:
        self.fn, self.norm, self.power = fn, norm, POWERS[norm]
        self.reach = np.sqrt(2 * self.power * degree) * (is_symmetric and law.dim > _WIDENED_DIM)
        self._trials = sobol_points(np.random.default_rng(0), 1, _TRIAL_POINTS, law.dim)[0]
        self.transport = self._covering(law, self.power * degree)
        x, log_weights = self.transport(self._trials)
        log_typical = np.average(np.fmax(law.log_density_at(x), -700), weights=np.exp(log_weights) + 1e-300)
        self.resolution = float(np.exp((np.log(2 * _UNSEEN / count) - log_typical) / law.dim))
        self.usual = float(np.quantile(fn(x), 0.5, method="lower"))
        self.boxes = self._tried(np.zeros((1, law.dim)), np.ones((1, law.dim)), None)

    def refine(self, strata: int, fit: HostFunction | None = None) -> Self:
        """Cut the cube into up to so many boxes, for the function or for the residual of a first ``fit``."""
        halves = functools.partial(self._halves, fit)
        boxes = self._tried(self.boxes.low, self.boxes.high, fit) if fit else self.boxes
        most = min(strata, _MOST_SIDES // self.transport.law.dim)
        self.boxes = refined(boxes, self._needs, halves, most, 0.0, _SHARE, _MOST_ROUNDS)
        return self

    def strata(self, points: int) -> Strata:
        """The boxes, with about so many points in a copy."""
        boxes, needs = self.boxes, self._needs(self.boxes)[:, _HIDDEN:].sum(axis=1) + 1e-300
        even = (np.prod(boxes.high - boxes.low, axis=1) + self.transport.masses(boxes.low, boxes.high)) / 2
        shares = _EVEN * even + (1 - _EVEN) * needs / needs.sum()
        return Strata(boxes.low, boxes.high, points * shares)

    def _covering(self, law: Density, degree: int) -> Transport:
        """The map for this degree, or for a higher one if the function grows faster."""
        while True:
            transport, places = Transport(law, degree), [self._trials]
            if self.fn.blurred.concept:  # it is bounded
                return transport
            for axis, side in transport.open_faces():
                places.append(np.where(np.arange(law.dim) == axis, side, self._trials))
            x, log_weights = transport(np.concatenate(places))
            sizes = np.exp(log_weights / self.power) * abs(self.fn(x))
            inner, outer = np.split(sizes, [_TRIAL_POINTS])
            if outer.max(initial=0.0) <= _NEGLIGIBLE ** (1 / self.power) * (inner.max() or 1.0):
                return transport
            require(
                degree < (highest := min(_HIGHEST_GROWTH, law.moments)),
                "the function grows too fast in this marginal's tails for its error to be integrated",
            )
            degree = int(min(2 * degree + 4, highest))

    def _tried(self, low: np.ndarray, high: np.ndarray, fit: HostFunction | None) -> _Boxes:
        places = low[:, None] + (high - low)[:, None] * self._trials
        x, log_weights = self.transport(places.reshape(-1, low.shape[1]))
        masses = np.exp(log_weights).reshape(len(low), -1) * np.prod(high - low, axis=1, keepdims=True)
        values, spreads = self.fn(x).reshape(masses.shape), self.spreads(low, high)
        if not np.all(spreads < np.inf):
            guesses = self.fn.like_its_values(values, masses + 1e-300).max(axis=1)
            spreads = np.where(spreads < np.inf, spreads, guesses)
        fitted = fit(x).reshape(values.shape) if fit else self.usual
        return _Boxes(low, high, masses, values - fitted, spreads)

    def spreads(self, low: np.ndarray, high: np.ndarray, is_hit: np.ndarray | bool = True) -> np.ndarray:
        """By the function's enclosure. Nothing hides in a box, or a sample, finer than its noise.

        In a box that no point may hit, all of the function's distance from its usual value can hide.
        """
        if self.fn.blur >= self.resolution:
            return np.zeros(len(low))
        low, high = self.transport.hulls(low, high)
        least, most, smooth = self.fn.enclosure(low - _LAYER * self.fn.blur, high + _LAYER * self.fn.blur)
        with np.errstate(invalid="ignore"):
            spreads = np.where(smooth | ((high - low).max(axis=1) < self.fn.blur), 0.0, most - least)
            return np.where(is_hit, spreads, np.maximum(most - self.usual, self.usual - least))

    def missed(self, volumes: np.ndarray, heaviest: np.ndarray) -> float:
        """The norm on a set that no point hits, given the volume and the greatest mass of each box's points.

        A box in the tails is heavy at one end and high at the other, so it is bounded part by part.
        """
        boxes, dim, root = self.boxes, self.transport.law.dim, 1 / self.power
        slight = length((_SLIGHT * boxes.masses / _TRIAL_POINTS) ** root * boxes.residuals, self.power)

        def norms(parts: _Parts) -> np.ndarray:
            *_, heaviest, heights = parts
            return (_UNSEEN * heaviest) ** root * np.where(heaviest > 0, heights, 0.0)

        def loose(parts: _Parts) -> Errors:
            return 1.0 * (norms(parts) > max(slight, norms(parts).max() / 4**root))[:, None]

        def halves(parts: _Parts, _: Errors) -> _Parts:
            middles, widths = self.transport.middles(*parts[:2])
            low, high = _cut(parts[0], parts[1], widths.argmax(axis=1), middles)
            volumes, heaviest, heights = np.tile(parts[2:], 2)
            hits = np.prod(high - low, axis=1) / volumes + 1e-300
            tried = np.max([self.transport(low + (high - low) * u)[1] for u in self._trials[:4]], axis=0)
            own = np.maximum(volumes * np.exp(tried), self.transport.masses(low, high) / hits)
            heights = np.fmin(heights, self.spreads(low, high, hits >= _UNSEEN))
            return low, high, volumes, np.fmin(heaviest, own), heights

        heights = boxes.spreads
        if dim > _ENCLOSED_DIM and heights.any():
            # A peak that no point shows is a cone of about the resolution, whose mean height is under this.
            slopes = self.fn.slopes(*self.transport.hulls(boxes.low, boxes.high))
            heights = np.fmin(heights, slopes * self.resolution * 2 / dim)
        parts = boxes.low, boxes.high, volumes, heaviest, heights
        most = len(volumes) * min(2 ** (dim - 1), 2**13 // dim**3)  # in many dimensions, parts gain little
        return float(norms(refined(parts, loose, halves, most, rounds=_MOST_ROUNDS)).max())

    def _powers(self, boxes: _Boxes) -> tuple[np.ndarray, np.ndarray]:
        """The weighted powers of the residuals, and the powers of the spreads, in a unit that fits them."""
        spreads = np.where(boxes.spreads < np.inf, boxes.spreads, 0.0)
        unit = binary_unit(max(abs(boxes.residuals).max(), spreads.max()))
        return boxes.masses * abs(boxes.residuals / unit) ** self.power, (spreads / unit) ** self.power

    def _needs(self, boxes: _Boxes) -> Errors:
        """Four reasons to cut each box: its size, what may hide in it, and how residual and density vary."""
        sizes, heights = self._powers(boxes)
        seen, expected = boxes.masses.mean(axis=1), self.transport.masses(boxes.low, boxes.high)
        hidden = np.maximum(seen, expected) * heights
        total = sizes.mean(axis=1).sum() + hidden.sum() or 1.0
        volumes = np.prod(boxes.high - boxes.low, axis=1)
        unevenness = boxes.masses.std(axis=1) + abs(seen - expected)
        needs = _FOR_VOLUME * volumes, hidden / total, (sizes / total).std(axis=1), _FOR_MASS * unevenness
        return np.column_stack(needs)

    def _halves(self, fit: HostFunction | None, boxes: _Boxes, needs: Errors) -> _Boxes:
        """A box is cut across a wide axis along which its trial points differ; if something may hide in it,
        across the axis to blame."""
        middles, widths, sizes = (boxes.low + boxes.high) / 2, boxes.high - boxes.low, self._powers(boxes)[0]
        if self.fn.blurred.concept is None:  # it may grow in the tails
            middles, widths = self.transport.middles(boxes.low, boxes.high)
        imbalance = abs(sizes @ np.sign(self._trials - 0.5)) / (sizes.sum(axis=1, keepdims=True) + 1e-300)
        logs = np.log(boxes.masses + 1e-30 * boxes.masses.max(axis=1, keepdims=True) + 1e-300)
        imbalance += _PER_LOG * abs(logs @ np.sign(self._trials - 0.5)) * 2 / _TRIAL_POINTS
        axes = np.argmax(imbalance + _PER_HALVING * np.log2(widths), axis=1)
        is_hiding = needs[:, _HIDDEN] > _NOTABLE * needs.sum(axis=1)
        if is_hiding.any():
            axes[is_hiding] = self._axis_to_blame(boxes.low[is_hiding], boxes.high[is_hiding])
        return self._tried(*_cut(boxes.low, boxes.high, axes, middles), fit)

    def _axis_to_blame(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The widest of those along which slicing the box leaves about the least room to hide."""
        axes = np.argsort(low - high, axis=1, kind="stable")[:, :_AXES_TRIED]
        is_sliced, cuts = (
            axes[..., None] == np.arange(low.shape[1]),
            np.linspace(low, high, _SLICES + 1)[:, :, None],
        )
        lows = np.where(is_sliced, cuts[:-1], low[:, None]).reshape(-1, low.shape[1])
        highs = np.where(is_sliced, cuts[1:], high[:, None]).reshape(lows.shape)
        rooms = np.fmin(self.spreads(lows, highs), 1e300).reshape(_SLICES, *axes.shape).sum(axis=0)
        is_least = rooms <= _NEARLY * rooms.min(axis=1, keepdims=True)
        return axes[np.arange(len(axes)), is_least.argmax(axis=1)]


class SampleRule(Rule):
    """About ``count`` points, as independent ``copies`` that follow one another.

    If polynomials see only some ``invariants`` of a point, those are kept in its place.

    Attributes:
        mass: That of each point.
        missed: The norm that the function may have on a set that no point hits.
        scatter: If each value is the mean of two random halves, a weighted table of its distance from them.
    """

    def __init__(
        self,
        layout: Stratification,
        count: int,
        rng: np.random.Generator,
        copies: int = COPIES,
        invariants: HostFunction = np.asarray,
    ) -> None:
        def tabulated(places: np.ndarray, log_volumes: np.ndarray) -> tuple[np.ndarray, np.ndarray, Estimate]:
            x, log_weights = layout.transport(places)
            return invariants(x), log_weights + log_volumes - np.log(copies), layout.fn.estimate(x)

        self.strata, self.copies = layout.strata(count // copies), copies
        block = BLOCK * int(np.clip(1024 // layout.transport.law.dim, 2, 16))  # of points placed at once
        parts = [map_blocks(tabulated, block, *self.strata.draw(rng, layout.reach)) for _ in range(copies)]
        points, log_mass, self.function = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        super().__init__(layout.fn, layout.norm, points, log_mass)
        self.mass, size = np.exp(log_mass), 2 ** (len(points) // _LEAST_CELLS // 2).bit_length()
        self.cells = self.cells.reshape(math.gcd(len(points), size), -1).T
        heaviest = np.maximum.reduceat(self.mass.reshape(copies, -1).max(axis=0), self.strata.starts)
        self.missed = layout.missed(np.exp(self.strata.log_volumes[self.strata.starts]) / copies, heaviest)
        self.resolution, self.constant = layout.resolution, self.missed > 0 and np.ptp(self.values) == 0
        self.scatter = np.exp(self.log_weight) * self.function.error * layout.fn.is_random

    @property
    def noise(self) -> Estimate:
        return Estimate.around(0.0, 0.0) if self.scatter.any() else super().noise

    def total(self, table: np.ndarray) -> Estimate:
        return self._less_scatter(table, self.scatter).widened(self.missed)

    def norm(self, table: np.ndarray) -> Estimate:
        whole = mean_of_copies(self._by_box(self.mass))
        if abs(whole.value - 1) > 3 * whole.error + 1e-6 or whole.error > max(0.02, 8 / len(table) ** 0.5):
            raise PrecisionError("the marginal's density is too uneven for this sample; raise the effort")
        unit = binary_unit(abs(table).max() + (self.missed if self.missed < np.inf else 0.0))
        missed = (self.missed / unit) ** self.power
        total = self._less_scatter(abs(table / unit) ** self.power, self.scatter / unit).widened(missed)
        if total.value <= missed < np.inf:  # the sample cannot tell the error from 0, so do not understate it
            total = total.replace(value=total.high)
        return total.clip(0.0).map(lambda end: unit * end ** (1 / self.power))

    def _less_scatter(self, sizes: np.ndarray, scatter: np.ndarray) -> Estimate:
        """The sum of the powers of a residual, less what random values add to it.

        A half has twice the variance, and so shows how much that is. In L1 the excess is between linear and
        quadratic in the noise, which leaves a factor of up to 1 + sqrt(2) open.
        """
        if self.power == 2:
            return self._sum(sizes - scatter**2)
        excess = np.maximum(scatter - abs(sizes), 0)
        return self._sum(sizes - excess).widened(np.sqrt(2) * excess.sum())

    def _sum(self, table: np.ndarray) -> Estimate:
        """The masses are known to sum to 1, so they serve as a control variate."""
        sums, masses = self._by_box(table), self._by_box(self.mass)
        deviations = masses - masses.mean(axis=0)
        slope = max(min(np.sum(deviations * sums) / (np.sum(deviations**2) or np.inf), table.sum()), 0.0)
        return mean_of_copies(sums - slope * masses) + slope

    def _by_box(self, table: np.ndarray) -> np.ndarray:
        return self.copies * np.add.reduceat(table.reshape(self.copies, -1), self.strata.starts, axis=1)
