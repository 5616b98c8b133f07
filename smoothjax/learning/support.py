"""Where the training rows lie, and how far outside them a model can still be believed.

A row is outside if a feature is beyond its range, or if features that moved together in training part ways.
Distance is counted in steps over which the model changes its mind, so an ignored feature counts nothing.
"""

import numpy as np
from jaxtyping import Float

from ..core import Module
from ..core.types import AnyArray
from ..polynomials.algebra import namespace
from .calibration import class_scores
from .features import Features, project, summary_indices
from .scaling import Warp, two_valued

_TAIL = 10  # a range is widened by the span of this many outermost rows, so that few fresh rows pass it
_THIN = 0.05  # the variance, along an axis of the standardised features, at which they move together
_MOST_THIN_FEATURES, _ROWS_PER_FEATURE = 100, 10  # on fewer rows, axes are thin by chance
_STEP = 0.1  # of a finite difference, in standard deviations
_SLOPE_ROWS, _SLOPE_WORK = (4, 256), 2e9  # the least and the most; directions x rows x terms x features
_LEAST_TRUST = 1e-6  # so that the predicted class stays the likeliest


class Support(Module):
    """A box in the features, and then in the coordinates of the warped features along ``axes``."""

    axes: Float[AnyArray, "thin dim"]
    low: Float[AnyArray, " dim+thin"]
    high: Float[AnyArray, " dim+thin"]
    steepness: Float[AnyArray, " dim+thin"]  # a coordinate's effect on the margin, over the usual margin

    def trust(self, x: Float[AnyArray, "*batch dim"], warp: Warp | None) -> Float[AnyArray, "*batch"]:
        """1 inside the box, and a half where the score may have moved by its usual size."""
        xp = namespace(x, self)
        place = xp.concatenate([x, project(x, warp, self.axes)], axis=-1) if len(self.axes) else x
        squares = (((place - xp.clip(place, self.low, self.high)) * self.steepness) ** 2).sum(axis=-1)
        return xp.maximum(1 / (1 + squares**2), _LEAST_TRUST)


def fit_support(features: Features, coef: np.ndarray, X: np.ndarray) -> Support:
    """For a model with a threshold of 0, and its training rows. A two-valued feature has no outside."""
    rows = np.asarray(X[summary_indices(X)], np.float64)
    warped = project(rows, features.warp, None)
    graded = np.flatnonzero((np.ptp(warped, axis=0) > 0) & ~two_valued(rows))
    axes = _thin_axes(warped, graded)
    along = np.column_stack([warped, warped @ axes.T])
    ordered = np.sort(np.column_stack([rows, along[:, X.shape[1] :]]), axis=0)
    tail = min(_TAIL, len(rows) // 2)
    low, high = 2 * ordered[0] - ordered[tail], 2 * ordered[-1] - ordered[-1 - tail]
    low[graded] = np.minimum(low[graded], X.min(axis=0)[graded])
    high[graded] = np.maximum(high[graded], X.max(axis=0)[graded])
    moving = np.append(graded, X.shape[1] + np.arange(len(axes)))
    spreads = np.maximum(along[:, moving].std(axis=0), 1e-3)
    directions = np.vstack([graded[:, None] == np.arange(X.shape[1]), axes])
    slopes = _slopes(features.replace(warp=None), coef, warped, _STEP * spreads[:, None] * directions) / _STEP
    if features.degree == 1 and features.ramps is None and features.warp and features.warp.affine:
        slopes = np.minimum(slopes, len(X) ** -0.5)  # a line goes on, but for the error in its coefficients
    steepness = np.zeros(len(low))
    steepness[moving] = slopes / spreads
    steepness[graded] *= np.ptp(warped, axis=0)[graded] / np.ptp(rows, axis=0)[graded]
    return Support(axes, low, high, steepness)


def _thin_axes(warped: np.ndarray, graded: np.ndarray) -> np.ndarray:
    """Unit vectors along which the graded features hardly vary."""
    if not 1 < len(graded) <= min(_MOST_THIN_FEATURES, len(warped) / _ROWS_PER_FEATURE):
        return np.zeros((0, warped.shape[1]))
    covariance = np.cov(warped[:, graded], rowvar=False)
    variances, vectors = np.linalg.eigh(covariance)
    return vectors.T[variances < _THIN * variances.mean()] @ (graded[:, None] == np.arange(warped.shape[1]))


def _slopes(features: Features, coef: np.ndarray, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each step, the root mean square change in the best class's lead, over the mean lead."""
    count = int(np.clip(_SLOPE_WORK / (max(steps.size, 1) * features.terms), *_SLOPE_ROWS))
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:count]]

    def scores(points: np.ndarray) -> np.ndarray:
        return class_scores(features.combine(points, coef), 2 if coef.ndim == 1 else coef.shape[1])

    best_two = np.argsort(scores(rows), axis=1)[:, -2:]
    lead, *moved = (np.diff(np.take_along_axis(scores(rows + step), best_two, 1)) for step in [0, *steps])
    return np.array([np.sqrt(np.mean((other - lead) ** 2)) for other in moved]) / (lead.mean() or 1)
