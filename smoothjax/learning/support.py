"""Where the training rows lie, and what to predict far outside them.

A row is outside if a feature is beyond its range, or if it lies in a hole between the training rows. Distance
is counted in steps over which the model changes its mind, so an ignored feature counts nothing. Outside, a
linear copy of the model takes over if it validates as well; otherwise nothing is known there.
"""

import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize
from scipy.sparse import eye_array
from scipy.special import log_softmax

from ..core import Module
from ..core.types import AnyArray, Scalar
from ..polynomials.algebra import namespace
from .calibration import Calibration, class_scores
from .features import Features, center_and_spread, project, summary_indices
from .inputs import Sample, row_blocks
from .scaling import Warp, two_valued
from .subspace import whitener

ANCHORS, _COVERED = 256, 0.998  # the balls, and the share of the other rows that they hold
_TAIL = 4  # a range is widened by the span of this many outermost rows, so that few fresh rows pass it
_STEP = 0.03  # of a finite difference, in standard deviations
_WORK = 2e9  # the multiplications for the slopes, and again for the line
_SLOPE_ROWS, _LINE_STEPS, _LINE_ROWS = (4, 256), (10, 200), 5_000
_MOST_WHITENED, _THINNEST = 200, 1e-7  # features, and the least variance that is scaled up
_STANDARD_ERRORS, _SKILL_LOST = 2.0, 0.04  # a line may lose these, and this share of the gain over a constant


class Support(Module):
    """A box in the features, and balls of one ``radius`` in the warped features times ``scales``."""

    low: Float[AnyArray, " dim"]
    high: Float[AnyArray, " dim"]
    steepness: Float[AnyArray, " dim"]  # the score's change for a unit of a feature, over its usual size
    scales: Float[AnyArray, " dim"]  # the same for a unit of the warped feature
    anchors: Float[AnyArray, "balls dim"]  # the centres, which are training rows
    radius: Scalar
    line: Float[AnyArray, "dim+1 classes"] | None = None  # logits: at ``low``, and then their slopes

    def squared_distance(
        self, x: Float[AnyArray, "*batch dim"], warp: Warp | None
    ) -> Float[AnyArray, "*batch"]:
        """0 inside the box and a ball, and 1 where the score may have moved by its usual size."""
        xp = namespace(x, self)
        beyond = (x - xp.clip(x, self.low, self.high)) * self.steepness
        nearest = _nearest(project(x, warp, None) * self.scales, self.anchors)
        return (beyond**2).sum(axis=-1) + xp.maximum(nearest - self.radius, 0) ** 2


def fit_support(
    features: Features, coef: np.ndarray, link: Calibration, X: np.ndarray, judged: Sample, scores: np.ndarray
) -> Support:
    """For a model with threshold 0, fitted on X. The ``judged`` rows' scores are from fits without them."""

    def scores_at(points: np.ndarray, features: Features = features) -> np.ndarray:
        return class_scores(features.combine(points, coef), len(judged.classes))

    rows = np.random.default_rng(0).permutation(np.asarray(X[summary_indices(X)], np.float64))
    warped = project(rows, features.warp, None)
    graded = np.flatnonzero((np.ptp(warped, axis=0) > 0) & ~two_valued(rows))  # the others have no outside
    spreads, (scales, steepness) = warped[:, graded].std(axis=0), np.zeros((2, X.shape[1]))
    steps = _STEP * spreads[:, None] * (graded[:, None] == np.arange(X.shape[1]))
    some = warped[: int(np.clip(_WORK / (max(steps.size, 1) * features.terms), *_SLOPE_ROWS))]
    scales[graded] = _changes([scores_at(some + step, features.replace(warp=None)) for step in [0, *steps]])
    scales[graded] /= _STEP * spreads
    steepness[graded] = scales[graded] * np.ptp(warped[:, graded], axis=0) / np.ptp(rows[:, graded], axis=0)
    anchors, others = np.split(warped * scales, [min(ANCHORS, len(rows) // 2)])
    distances = np.concatenate([_nearest(block, anchors) for block in row_blocks(others, ANCHORS)])
    low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    support = Support(low, high, steepness, scales, anchors, np.asarray(np.quantile(distances, _COVERED)))
    if len(graded):
        some = rows[:_LINE_ROWS]
        line = _fit_line(some - low, link.replace(floor=0.0)(scores_at(some)))
        if _is_as_good(link(link.scores_for(line[0] + (judged.X - low) @ line[1:])), link(scores), judged):
            return support.replace(line=line)
    ordered, tail = np.sort(rows, axis=0), min(_TAIL, len(rows) // 2)
    return support.replace(low=low + ordered[0] - ordered[tail], high=high + ordered[-1] - ordered[-1 - tail])


def _nearest(points: AnyArray, anchors: AnyArray) -> AnyArray:
    """The distance to the nearest anchor, kept from 0, where it has no derivative."""
    squares = (points**2).sum(axis=-1) + ((anchors**2).sum(axis=1) - 2 * points @ anchors.T).min(axis=-1)
    return namespace(squares).maximum(squares, 1e-12) ** 0.5


def _changes(scores: list[np.ndarray]) -> np.ndarray:
    """From the first scores to each of the others: the change in the best class's lead, over its mean."""
    best_two = np.argsort(scores[0], axis=1)[None, :, -2:]
    leads = np.diff(np.take_along_axis(np.array(scores), best_two, axis=2))[..., 0]
    return np.sqrt(np.mean((leads[1:] - leads[0]) ** 2, axis=1)) / (leads[0].mean() or 1)


def _fit_line(rows: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Logistic regression on a model's probabilities, which are free of the noise in the labels."""
    center, spread = center_and_spread(rows)
    frame = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    points = (rows - center) * frame
    white = whitener(points, _THINNEST) if len(frame) <= _MOST_WHITENED else eye_array(len(frame))
    points = np.column_stack([np.ones(len(rows)), points @ white])
    shape = points.shape[1], chances.shape[1]

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(points @ weights.reshape(shape), axis=1)
        return -(chances * logs).sum(), (points.T @ (np.exp(logs) - chances)).ravel()

    options = {"maxfun": int(np.clip(_WORK / (points.size * shape[1]), *_LINE_STEPS))}
    found = minimize(objective, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options)
    weights = found.x.reshape(shape)
    slopes = frame[:, None] * (white @ weights[1:])
    return np.vstack([weights[0] - center @ slopes, slopes])


def _is_as_good(chances: np.ndarray, others: np.ndarray, sample: Sample) -> bool:
    """Whether the first probabilities have a Brier score about as low as the others."""
    truth, weights = sample.codes[:, None] == np.arange(len(sample.classes)), sample.unit_weights()
    shares = np.average(truth, axis=0, weights=weights)
    own, rival, constant = (weights * ((p - truth) ** 2).sum(axis=1) for p in (chances, others, shares))
    allowed = (
        _SKILL_LOST * (constant - rival).mean() + _STANDARD_ERRORS * (own - rival).std() / len(own) ** 0.5
    )
    return bool((own - rival).mean() <= allowed)
