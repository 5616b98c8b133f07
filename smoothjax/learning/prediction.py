"""From the values of rows to scores and probabilities, allowing for unknown cells and far rows."""

from typing import NamedTuple

import numpy as np

from ..core.blocks import block_size, spans
from ..core.types import AnyArray
from ..polynomials.algebra import namespace
from .calibration import class_scores
from .line import lead
from .record import Record
from .support import ANCHORS
from .tables.column import CATEGORY_DRAWS
from .tables.encoder import Encoder

_HANDOVER = 0.2  # the distance outside at which a line has half the say
_CACHED_ENTRIES = 2**19  # a block of distances that the processor's cache holds
_LEAST_TRUST = 1e-6  # so that the predicted class stays the likeliest


class Verdict(NamedTuple):
    """The values of ``decision_function``, and for each row the share of its confidence that stands."""

    scores: AnyArray
    trust: AnyArray

    def probabilities(self, model: Record) -> AnyArray:
        assert model._calibration is not None
        classes, trust = len(model.classes), self.trust[..., None]
        return trust * model._calibration(class_scores(self.scores, classes)) + (1 - trust) / classes


def extrapolate(model: Record, points: AnyArray, scores: AnyArray) -> Verdict:
    """The verdict at these features, given the polynomial's scores. Only ``learn`` knows what is outside."""
    support, xp = model._support, namespace(points, scores)
    if support is None or model._calibration is None:
        return Verdict(scores, xp.ones_like(points[..., 0]))
    squares = support.squared_distance(points, model._features.warp)
    if support.line is not None and support.line_errors is not None:
        logits = support.line[0] + (points - support.low) @ support.line[1:]
        line = model._calibration.scores_for(logits)
        own = 1 / (1 + (squares / _HANDOVER**2) ** 2)[..., None]
        scores = _as_decisions(own * class_scores(scores, len(model.classes)) + (1 - own) * line)
        # Even a line is in doubt where the errors of its slopes add up to its margin.
        margin = xp.hypot(1, lead(logits) / support.usual_lead)
        errors = (points - xp.clip(points, support.low, support.high)) * support.line_errors
        squares = ((errors / margin) ** 2).sum(axis=-1)
    return Verdict(scores, xp.maximum(1 / (1 + squares**2), _LEAST_TRUST))


def judge(model: Record, values: np.ndarray, encoder: Encoder | None) -> Verdict:
    """The verdict on rows (..., columns) as the ``encoder`` read them; without one, they are features."""
    model._check_fitted()
    rows = values.reshape(-1, values.shape[-1])
    scores, trust = evaluate(model, encoder.expand(rows) if encoder else rows)
    for row, *_ in np.argwhere(~np.isfinite(scores)):
        raise ValueError(f"the polynomial overflows at the far row {row}; fit with scaling='robust'")
    if encoder and model._calibration and (unknown := encoder.unknown(rows)).any():
        some = unknown.any(axis=1)
        scores[some], trust[some] = _average(model, encoder, rows[some], unknown[some])
    return Verdict(scores.reshape(values.shape[:-1] + scores.shape[1:])[()], trust.reshape(values.shape[:-1]))


def evaluate(model: Record, points: np.ndarray) -> Verdict:
    """The verdict at features (rows, dim), which is not finite where the polynomial overflows."""
    with np.errstate(over="ignore", invalid="ignore"):
        scores = model._features.combine(points, model._coef) - model.threshold
        blocks = spans(len(points), block_size(max(ANCHORS, model.dim), _CACHED_ENTRIES))
        verdicts = [extrapolate(model, np.asarray(points[span], np.float64), scores[span]) for span in blocks]
    return Verdict(*map(np.concatenate, zip(*verdicts, strict=True)))


def _average(model: Record, encoder: Encoder, rows: np.ndarray, unknown: np.ndarray) -> Verdict:
    """The verdict whose probabilities are the mean, as the unknown cells run through their columns' draws."""
    assert model._calibration is not None
    link, classes = model._calibration.replace(floor=0.0), len(model.classes)
    draws = np.column_stack([np.resize(column.draws, CATEGORY_DRAWS) for column in encoder.columns])
    chances = np.zeros((len(rows), classes))
    for draw, count in zip(*np.unique(draws * unknown.any(axis=0), axis=0, return_counts=True), strict=True):
        scores, trust = evaluate(model, encoder.expand(np.where(unknown, draw, rows)))
        chances += count / CATEGORY_DRAWS * trust[:, None] * link(class_scores(scores, classes))
    scores = link.scores_for(np.log(np.maximum(chances, np.finfo(float).tiny)))
    return Verdict(_as_decisions(scores), np.minimum(chances.sum(axis=1), 1))


def _as_decisions(scores: AnyArray) -> AnyArray:
    """The inverse of ``class_scores``."""
    return scores[..., 1] if scores.shape[-1] == 2 else scores
