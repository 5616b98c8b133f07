"""Where the training rows lie, and how far outside them a model can still be believed.

A row is outside if a feature is beyond its range, or if it lies in a hole between the training rows.
Distance is counted in steps over which the model changes its mind, so an ignored feature counts nothing.
"""

import numpy as np
from jaxtyping import Float

from ..core import Module
from ..core.types import AnyArray, Scalar
from ..polynomials.algebra import namespace
from .calibration import class_scores
from .features import Features, project, summary_indices
from .inputs import row_blocks
from .scaling import Warp, two_valued

_TAIL = 4  # a range is widened by the span of this many outermost rows, so that few fresh rows pass it
ANCHORS, _COVERED = 256, 0.998  # the balls, and the share of the other rows that they hold
_STEP = 0.1  # of a finite difference, in standard deviations
_SLOPE_ROWS, _SLOPE_WORK = (4, 256), 2e9  # the least and the most; directions x rows x terms x features
_LEAST_TRUST = 1e-6  # so that the predicted class stays the likeliest


class Support(Module):
    """A box in the features, and balls of one ``radius`` in the warped features times ``scales``."""

    low: Float[AnyArray, " dim"]
    high: Float[AnyArray, " dim"]
    steepness: Float[AnyArray, " dim"]  # the score's change for a unit of a feature, over its usual size
    scales: Float[AnyArray, " dim"]  # the same for a unit of the warped feature
    anchors: Float[AnyArray, "balls dim"]  # the centres, which are training rows; a line needs none
    radius: Scalar

    def trust(self, x: Float[AnyArray, "*batch dim"], warp: Warp | None) -> Float[AnyArray, "*batch"]:
        """1 inside the box and a ball, and a half where the score may have moved by its usual size."""
        xp = namespace(x, self)
        squares = (((x - xp.clip(x, self.low, self.high)) * self.steepness) ** 2).sum(axis=-1)
        if len(self.anchors):
            nearest = _nearest(project(x, warp, None) * self.scales, self.anchors)
            squares += xp.maximum(nearest - self.radius, 0) ** 2
        return xp.maximum(1 / (1 + squares**2), _LEAST_TRUST)


def fit_support(features: Features, coef: np.ndarray, X: np.ndarray) -> Support:
    """For a model with a threshold of 0, and its training rows. A two-valued feature has no outside."""
    rows = np.random.default_rng(0).permutation(np.asarray(X[summary_indices(X)], np.float64))
    warped = project(rows, features.warp, None)
    graded = np.flatnonzero((np.ptp(warped, axis=0) > 0) & ~two_valued(rows))
    spreads, (scales, steepness) = warped[:, graded].std(axis=0), np.zeros((2, X.shape[1]))
    steps = _STEP * spreads[:, None] * (graded[:, None] == np.arange(X.shape[1]))
    slopes = _slopes(features.replace(warp=None), coef, warped, steps) / _STEP
    # A line goes on, but for the error in its coefficients.
    is_line = features.degree == 1 and features.ramps is None and features.warp and features.warp.affine
    scales[graded] = np.minimum(slopes, len(X) ** -0.5 if is_line else np.inf) / spreads
    steepness[graded] = scales[graded] * np.ptp(warped[:, graded], axis=0) / np.ptp(rows[:, graded], axis=0)
    anchors, others = np.split(warped * scales, [0 if is_line else min(ANCHORS, len(rows) // 2)])
    blocks = row_blocks(others, ANCHORS)
    radius = (
        0 if is_line else np.quantile(np.concatenate([_nearest(some, anchors) for some in blocks]), _COVERED)
    )
    ordered, tail = np.sort(rows, axis=0), min(_TAIL, len(rows) // 2)
    low = np.minimum(2 * ordered[0] - ordered[tail], X.min(axis=0))
    high = np.maximum(2 * ordered[-1] - ordered[-1 - tail], X.max(axis=0))
    return Support(low, high, steepness, scales, anchors, np.asarray(radius, float))


def _nearest(points: AnyArray, anchors: AnyArray) -> AnyArray:
    """The distance to the nearest anchor, kept from 0, where it has no derivative."""
    squares = (points**2).sum(axis=-1) + ((anchors**2).sum(axis=1) - 2 * points @ anchors.T).min(axis=-1)
    return namespace(squares).maximum(squares, 1e-12) ** 0.5


def _slopes(features: Features, coef: np.ndarray, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each step, the root mean square change in the best class's lead, over the mean lead."""
    count = int(np.clip(_SLOPE_WORK / (max(steps.size, 1) * features.terms), *_SLOPE_ROWS))
    rows = rows[:count]

    def scores(points: np.ndarray) -> np.ndarray:
        return class_scores(features.combine(points, coef), 2 if coef.ndim == 1 else coef.shape[1])

    best_two = np.argsort(scores(rows), axis=1)[:, -2:]
    lead, *moved = (np.diff(np.take_along_axis(scores(rows + step), best_two, 1)) for step in [0, *steps])
    return np.array([np.sqrt(np.mean((other - lead) ** 2)) for other in moved]) / (lead.mean() or 1)
