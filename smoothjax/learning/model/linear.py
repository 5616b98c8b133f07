"""The linear model that takes over outside the training rows, if it validates as well as the chosen one."""

import numpy as np
from scipy.linalg import helmert
from scipy.optimize import minimize
from scipy.sparse import eye_array
from scipy.special import log_softmax

from ...core import namespace
from ...core.types import AnyArray
from ..data.inputs import Dataset
from ..features.feature_map import center_and_spread
from ..features.subspace import whitener
from .calibration import Calibration

_PENALTY = 0.02  # on the whitened coefficients, which classes that a line separates would make infinite
_STEPS, _WORK = (10, 200), 5e8  # steps x rows x features x classes
_MOST_WHITENED, _THINNEST = 200, 1e-7  # features, and the least variance that is scaled up
_STANDARD_ERRORS, _SKILL_LOST = 2.0, 0.04  # it may lose these, and this share of the gain over a constant


def fit_linear(sample: Dataset, scores: np.ndarray, calibration: Calibration) -> np.ndarray | None:
    """Logits at 0 and then their gradients, (1 + dim, classes). None if the model's ``scores`` beat them."""
    truth, weights = sample.codes[:, None] == np.arange(len(sample.classes)), sample.unit_weights()
    # Each row's class, given its scores and a label that may have been flipped.
    chances = calibration.replace(floor=0.0)(scores) * (
        (1 - calibration.floor) * truth + calibration.floor / truth.shape[1]
    )
    line = _logistic(sample.X, chances * (weights / chances.sum(axis=1))[:, None])
    own = calibration(calibration.scores_for(line[0] + sample.X @ line[1:]))
    return line if _is_as_good(own, calibration(scores), truth, weights) else None


def margin(logits: AnyArray) -> AnyArray:
    """By how much the best class beats the next, (..., 1)."""
    xp = namespace(logits)
    return xp.diff(xp.sort(logits, axis=-1)[..., -2:], axis=-1)


def _logistic(rows: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Logistic regression, with a weight for each row in each class."""
    center, spread = center_and_spread(rows)
    inverse_spread = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    points = (rows - center) * inverse_spread
    white = whitener(points, _THINNEST) if len(spread) <= _MOST_WHITENED else eye_array(len(spread))
    points = np.hstack([np.ones((len(rows), 1)), points @ white], dtype=np.float32)
    contrasts = helmert(chances.shape[1]).T  # the logits sum to 0, so two classes need one product
    shape, totals = (contrasts.shape[1], points.shape[1]), chances.sum(axis=1)
    chances = np.ascontiguousarray(chances.T)  # sums over a short last axis are slow

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(contrasts @ (weights.reshape(shape).astype(np.float32) @ points.T), axis=0)
        derivatives = contrasts.T @ (np.exp(logs) * totals - chances)
        gradient = (derivatives.astype(np.float32) @ points).ravel() + _PENALTY * weights
        return _PENALTY * weights @ weights / 2 - (chances * logs).sum(), gradient

    options = {"ftol": 1e-6, "maxfun": int(np.clip(_WORK / (points.size * len(chances)), *_STEPS))}
    found = minimize(objective, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options)
    weights = (contrasts @ found.x.reshape(shape)).T
    gradients = inverse_spread[:, None] * (white @ weights[1:])
    return np.vstack([weights[0] - center @ gradients, gradients])


def _is_as_good(chances: np.ndarray, others: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the first probabilities have a Brier score about as low as the others."""
    shares = np.average(truth, axis=0, weights=weights)
    own, rival, constant = (weights * ((p - truth) ** 2).sum(axis=1) for p in (chances, others, shares))
    chance = _STANDARD_ERRORS * (own - rival).std() / len(own) ** 0.5
    return bool((own - rival).mean() <= chance + _SKILL_LOST * (constant - rival).mean())
