"""What is said of a chosen model: figures from held-out rows, the columns that matter, doubtful labels."""

import numpy as np

from ..core import Estimate, binomial_estimate
from ..core.blocks import block_size, spans
from .bayes import TAIL, chernoff_limit, independent_count, least_error
from .calibration import class_scores
from .inputs import Sample
from .model import Model
from .record import Review
from .scaling import fit_warp
from .splits import group_places

_MOST_DOUBTED = 1_000
_SHUFFLED_ROWS = (48, 1_000)  # the least and the most
_SHUFFLE_WORK = 2e6  # columns x rows x terms: a small part of the search's work
_MOST_SHUFFLE_WORK = 2e10  # the same times the features, which is about a second


def measure(
    scores: np.ndarray, sample: Sample, held_out: np.ndarray, sigma: float | None, rng: np.random.Generator
) -> tuple[Estimate | None, dict[str, float | None]]:
    """The held-out error with Clopper and Pearson's interval, and the settings that stand beside it.

    ``scores`` are those of the rows in the mask ``held_out``. A class with no other row counts as missed.
    Unequal weights and groups enter the interval by their effective count, as if a group erred as one.
    """
    if not held_out.any():
        return None, {"held_out_rows": 0} | ({} if sigma is None else {"sigma": sigma, "excess": 1.0})
    aside = sample.take(held_out)
    weights, codes = aside.unit_weights(), aside.codes
    wrong = (scores.argmax(axis=1) != codes) | ~np.isin(codes, sample.codes[~held_out])
    sizes, totals = np.bincount(group_places(aside), weights), np.bincount(codes, weights)
    count = sizes.sum() ** 2 / (sizes**2).sum()
    error = binomial_estimate(np.average(wrong, weights=weights) * count, count)
    present = np.flatnonzero(totals)
    judged = [code for code in sample.positives if code in present and len(present) > 1]
    areas = [_area_under_curve(scores[:, code], codes == code, weights) for code in judged]
    figures = {
        "held_out_rows": len(codes),
        "balanced_error": float(np.mean(np.bincount(codes, weights * wrong)[present] / totals[present])),
        "auc": float(np.mean(areas)) if areas else None,
        "majority_rate": float(totals.max() / totals.sum()),
    }
    if len(sizes) < len(codes):
        figures["held_out_groups"] = len(sizes)
    if sigma is not None:
        # Each end fails with chance TAIL. The union bound needs no independence, so all rows serve for one.
        binomial = sample.weights is None and sample.groups is None
        high = error.high if binomial else chernoff_limit(error.value, independent_count(aside), TAIL, 1)
        low = least_error(sample, sigma, rng)[1]
        figures |= {"sigma": sigma, "bayes_low": low, "excess": high - low}
    return error, figures


def _area_under_curve(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float:
    """The chance that a positive row scores above a negative one; a tie counts half."""
    level = np.unique(scores, return_inverse=True)[1]
    above, below = np.bincount(level, weights * positive), np.bincount(level, weights * ~positive)
    return float(above @ (np.cumsum(below) - below / 2) / (above.sum() * below.sum()))


def review(
    model: Model,
    sample: Sample,
    unseen: np.ndarray,
    codes: np.ndarray,
    places: np.ndarray,
    rng: np.random.Generator,
) -> Review:
    """``unseen`` are scores from fits without the rows that have these ``codes``, and ``places`` in X."""
    assert model._calibration is not None
    own = np.arange(len(unseen)), codes
    doubts, deficits = 1 - model._calibration(unseen)[own], unseen.max(axis=1) - unseen[own]
    disputed = np.flatnonzero(deficits)
    worst = disputed[np.lexsort((-deficits[disputed], -doubts[disputed]))[:_MOST_DOUBTED]]  # doubts level off
    effects = _effects(model, sample, rng)
    importances = effects / (effects.sum() or 1)
    return Review(*(tuple(values.tolist()) for values in (importances, places[worst], doubts[worst])))


def scores_of(model: Model, X: np.ndarray) -> np.ndarray:
    """A score for each class, at rows that are encoded already."""
    return class_scores(model._features.combine(X, model._coef) - model.threshold, len(model.classes))


def _effects(model: Model, sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """For each column, the mean squared change of the probabilities when it is taken from another row.

    Where that is too much work, it is the squared covariance of its standardised features with them.
    """
    assert model._encoder is not None and model._calibration is not None
    places, link = model._encoder.spans, model._calibration
    work = len(places) * model._features.terms
    count = int(np.clip(_SHUFFLE_WORK / work, *_SHUFFLED_ROWS))
    affordable = work * count * model.dim < _MOST_SHUFFLE_WORK
    count = count if affordable else _SHUFFLED_ROWS[1]
    chances = 1 / np.bincount(sample.codes)[sample.codes]  # a rare class is drawn as often as any other
    drawn, others = rng.choice(len(chances), (2, count), p=chances / chances.sum())
    rows, donors = (np.asarray(sample.X[chosen], np.float64) for chosen in (drawn, others))
    before = link(scores_of(model, rows))
    if not affordable:
        standard = fit_warp(rows, "mixed")(rows)
        squares = ((standard.T @ (before - before.mean(axis=0))) ** 2).sum(axis=1)
        return np.array([squares[span].sum() for span in places])
    owner, effects = np.repeat(np.arange(len(places)), [span.stop - span.start for span in places]), []
    for some in spans(len(places), block_size(rows.size)):
        taken = owner == np.arange(len(places))[some, None, None]
        after = link(scores_of(model, np.where(taken, donors, rows).reshape(-1, model.dim)))
        changes = ((after.reshape(-1, *before.shape) - before) ** 2).sum(axis=(1, 2))
        effects.append(changes * taken.any(axis=(1, 2)))  # not even rounding, for a column that is left out
    return np.concatenate(effects)
