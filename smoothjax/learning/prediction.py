"""From the values of rows to scores and probabilities, allowing for unknown cells and far rows."""

from typing import NamedTuple

import numpy as np

from ..core.types import AnyArray
from ..polynomials.algebra import namespace
from .calibration import class_scores
from .inputs import row_blocks
from .record import Record
from .support import ANCHORS
from .tables.column import CATEGORY_DRAWS
from .tables.encoder import Encoder


class Verdict(NamedTuple):
    """The values of ``decision_function``, and for each row the share of its confidence that stands."""

    scores: AnyArray
    trust: AnyArray

    def probabilities(self, model: Record) -> AnyArray:
        assert model._calibration is not None
        classes, trust = len(model.classes), self.trust[..., None]
        return trust * model._calibration(class_scores(self.scores, classes)) + (1 - trust) / classes


def trust_in(model: Record, points: AnyArray) -> AnyArray:
    """1 among the training rows, and near 0 far outside them. Only a model from ``learn`` knows where."""
    if model._support is None:
        return namespace(points).ones(points.shape[:-1])
    return model._support.trust(points, model._features.warp)


def judge(model: Record, values: np.ndarray, encoder: Encoder | None) -> Verdict:
    """The verdict on rows (..., columns) as the ``encoder`` read them; without one, they are features."""
    model._check_fitted()
    rows = values.reshape(-1, values.shape[-1])
    scores, trust = _evaluate(model, encoder.expand(rows) if encoder else rows)
    for row, *_ in np.argwhere(~np.isfinite(scores)):
        raise ValueError(f"the polynomial overflows at the far row {row}; fit with scaling='robust'")
    if encoder and model._calibration and (unknown := encoder.unknown(rows)).any():
        some = unknown.any(axis=1)
        scores[some], trust[some] = _average(model, encoder, rows[some], unknown[some])
    return Verdict(scores.reshape(values.shape[:-1] + scores.shape[1:])[()], trust.reshape(values.shape[:-1]))


def _evaluate(model: Record, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(over="ignore", invalid="ignore"):
        scores = model._features.combine(points, model._coef) - model.threshold
        return scores, np.concatenate([trust_in(model, block) for block in row_blocks(points, ANCHORS)])


def _average(model: Record, encoder: Encoder, rows: np.ndarray, unknown: np.ndarray) -> Verdict:
    """The verdict whose probabilities are the mean, as the unknown cells run through their columns' draws."""
    assert model._calibration is not None
    link, classes = model._calibration.replace(floor=0.0), len(model.classes)
    draws = np.column_stack([np.resize(column.draws, CATEGORY_DRAWS) for column in encoder.columns])
    chances = np.zeros((len(rows), classes))
    for draw, count in zip(*np.unique(draws * unknown.any(axis=0), axis=0, return_counts=True), strict=True):
        scores, trust = _evaluate(model, encoder.expand(np.where(unknown, draw, rows)))
        chances += count / CATEGORY_DRAWS * trust[:, None] * link(class_scores(scores, classes))
    logits = np.log(np.maximum(chances, np.finfo(float).tiny))
    logits = logits[:, 1] - logits[:, 0] if classes == 2 else logits - logits.mean(axis=1, keepdims=True)
    inner = np.clip(logits, -link.knot * link.slopes[1], link.knot * link.slopes[2])
    inner_slope, outer_slope = (np.where(logits < 0, *link.slopes[pair]) for pair in ([1, 2], [0, 3]))
    return Verdict(inner / inner_slope + (logits - inner) / outer_slope, np.minimum(chances.sum(axis=1), 1))
