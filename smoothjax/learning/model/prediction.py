"""From the values of rows to scores and probabilities, allowing for unknown cells and far rows."""

from typing import NamedTuple

import numpy as np

from ...core import namespace, warn_caller
from ...core.types import AnyArray
from ..data.inputs import row_blocks
from ..features.feature_map import project
from ..tables.encoder import Encoder
from ..tables.imputation import imputations
from ..tables.spelling import listed
from .calibration import class_scores
from .linear import margin
from .record import Record
from .support import CENTERS

_HANDOVER = 0.2  # the distance outside at which the linear model has half the weight
_LEAST_RELIABILITY = 1e-6  # so that the predicted class stays the likeliest


class Prediction(NamedTuple):
    """The values of ``decision_function``, and for each row the share of its confidence that stands."""

    scores: AnyArray
    reliability: AnyArray

    def probabilities(self, model: Record) -> AnyArray:
        assert model._calibration is not None
        classes, share = len(model.classes), self.reliability[..., None]
        return share * model._calibration(class_scores(self.scores, classes)) + (1 - share) / classes


def extrapolate(model: Record, points: AnyArray, scores: AnyArray) -> Prediction:
    """The prediction at these features, given the polynomial's scores. Only ``learn`` gives a support."""
    support, xp = model._support, namespace(points, scores)
    if support is None or model._calibration is None:
        return Prediction(scores, xp.ones_like(points[..., 0]))
    squares = support.squared_distance(points, model._features.warp)
    if support.line is not None and support.line_errors is not None:
        logits = support.line[0] + (points - support.low) @ support.line[1:]
        line = model._calibration.scores_for(logits)
        own = 1 / (1 + (squares / _HANDOVER**2) ** 2)[..., None]
        scores = _as_decisions(own * class_scores(scores, len(model.classes)) + (1 - own) * line)
        # Even a linear model is in doubt where the errors of its coefficients add up to its margin.
        allowance = xp.hypot(1, margin(logits) / support.mean_margin)
        errors = (points - xp.clip(points, support.low, support.high)) * support.line_errors
        squares = ((errors / allowance) ** 2).sum(axis=-1)
    return Prediction(scores, xp.maximum(1 / (1 + squares**2), _LEAST_RELIABILITY))


def predict_rows(model: Record, values: np.ndarray, encoder: Encoder | None) -> Prediction:
    """The prediction on rows (..., columns) as the ``encoder`` read them; without one, they are features."""
    model._check_fitted()
    rows = values.reshape(-1, values.shape[-1])
    scores, reliability = evaluate(model, encoder.expand(rows) if encoder else rows)
    for row, *_ in np.argwhere(~np.isfinite(scores)):
        raise ValueError(f"the polynomial overflows at the far row {row}; fit with scaling='robust'")
    if encoder and model._calibration and (unknown := encoder.unknown(rows)).any():
        some = unknown.any(axis=1)
        missing = np.isnan(rows[some]).any(axis=0)
        if new := [c.name for c, has in zip(encoder.columns, missing, strict=True) if has and c.complete]:
            warn_caller(f"missing values in {listed(new)}, where training had none; they are imputed")
        scores[some], reliability[some] = _average(model, encoder, rows[some], unknown[some])
    shape = values.shape[:-1]
    return Prediction(scores.reshape(shape + scores.shape[1:])[()], reliability.reshape(shape))


def evaluate(model: Record, points: np.ndarray) -> Prediction:
    """The prediction at features (rows, dim), which is not finite where the polynomial overflows."""
    features, support, predictions = model._features.replace(warp=None), model._support, []
    for rows in row_blocks(points, 2 * max(features.terms, CENTERS // 4)):
        with np.errstate(over="ignore", invalid="ignore"):
            block = np.asfortranarray(rows)  # NumPy is slow along short rows
            warped = project(block, model._features.warp, None)
            # A copy, since a model that has been through jit holds JAX arrays, which cannot be changed.
            scores = np.array(features.times(warped, model._coef) - model.threshold)
            reliability = np.ones(len(block))
            if support is not None and (outer := ~support.surely_holds(block, warped)).any():
                scores[outer], reliability[outer] = extrapolate(model, block[outer], scores[outer])
        predictions.append((scores, reliability))
    return Prediction(*map(np.concatenate, zip(*predictions, strict=True)))


def scores_of(model: Record, X: np.ndarray) -> np.ndarray:
    """The polynomial's own score for each class, at rows that are encoded already."""
    return class_scores(model._features.combine(X, model._coef) - model.threshold, len(model.classes))


def _average(model: Record, encoder: Encoder, rows: np.ndarray, unknown: np.ndarray) -> Prediction:
    """The prediction whose probabilities are the mean, as the unknown cells take each imputed value."""
    assert model._calibration is not None
    calibration, classes = model._calibration.replace(floor=0.0), len(model.classes)
    chances = np.zeros((len(rows), classes))
    for shares, imputed in imputations(encoder.columns, rows, unknown):
        scores, reliability = evaluate(model, encoder.expand(imputed.reshape(-1, rows.shape[1])))
        each = reliability[:, None] * calibration(class_scores(scores, classes))
        chances += np.tensordot(shares, each.reshape(len(shares), *chances.shape), 1)
    scores = calibration.scores_for(np.log(np.maximum(chances, np.finfo(float).tiny)))
    return Prediction(_as_decisions(scores), np.minimum(chances.sum(axis=1), 1))


def _as_decisions(scores: AnyArray) -> AnyArray:
    """The inverse of ``class_scores``."""
    return scores[..., 1] if scores.shape[-1] == 2 else scores
