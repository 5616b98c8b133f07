"""The last step of the paper's algorithm: fits of rising degree, and a choice among them by validation."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...polynomials import term_count
from ..data.inputs import Dataset
from ..data.splits import folds, standard_error
from ..model.classifier import Model
from ..model.prediction import scores_of

Fit = Callable[[int, Model | None], Model]
"""The fit of some rows at a degree, given their fit at a lower one."""

_FOLDS = 5
_VALIDATION_ROWS = 2_000  # further folds take their turn until so many rows have been validated
_MOST_TERMS, _MOST_WORK, _MOST_DEGREE = 2_000, 1e11, 256  # the work is rows x terms^2 x polynomials
_ROWS_A_TERM = 2
_FIRST_TERMS = 50  # are always tried
_FINE_TERMS = 300  # are tried while the error is high: a fine pattern shows nothing at low degrees
_PATIENT_DEGREES, _PATIENT_GROWTH = 2, 3  # beyond the best: so many degrees, and this factor in the terms


class Winner(NamedTuple):
    """How to fit the settings that validation chose, a record of that, and their scores where it looked."""

    fit: Callable[[Dataset, Model | None], Model]  # it may keep the terms of its last fit, if given that
    record: Mapping[str, object]
    rows: np.ndarray
    scores: np.ndarray
    weights: np.ndarray


class _Tried(NamedTuple):
    degree: int
    terms: int
    scores: np.ndarray
    mistakes: np.ndarray  # the weight of each validation row that it gets wrong, else 0

    def error(self) -> float:
        return float(self.mistakes.mean())


def rising_degrees(sample: Dataset, dim: int, ceiling: float, landmarks: int | None = None) -> list[int]:
    """1, 2, ... in steps that grow to a sixth, for as long as the rows and the work allow."""
    rows = len(sample.X) * (1 - 1 / _FOLDS)
    most = min(_MOST_TERMS, rows / _ROWS_A_TERM, (_MOST_WORK / rows / len(sample.positives)) ** 0.5)
    degrees = [int(min(1, ceiling))]
    while (degree := degrees[-1] + max(1, degrees[-1] // 6)) <= min(ceiling, _MOST_DEGREE):
        if landmarks is None and term_count(dim, degree) > most:
            break
        degrees.append(degree)
    return degrees


def choose_degree(
    fit_on: Callable[[Dataset], Fit],
    sample: Dataset,
    degrees: Sequence[int],
    rng: np.random.Generator,
    *,
    stop_early: bool,
) -> Winner:
    """The lowest of the rising ``degrees`` whose validation error is within a standard error of the least.

    With ``stop_early`` they end where more is unlikely to help, or where a fit is no longer proved optimal.
    """
    fold = folds(sample, _FOLDS, rng)
    used = min(int(np.searchsorted(np.cumsum(np.bincount(fold)), _VALIDATION_ROWS)), fold.max()) + 1
    parts = [np.flatnonzero(fold == part) for part in range(used)]
    fits = [fit_on(sample.take(fold != part)) for part in range(used)]
    validated = sample.take(np.concatenate(parts))
    models: Sequence[Model | None] = [None] * used
    tried: list[_Tried] = []
    for degree in degrees:
        models = fitted = [fit(degree, lower) for fit, lower in zip(fits, models, strict=True)]
        statuses = {solution.status for model in fitted for solution in model._solutions}
        if stop_early and tried and statuses - {"optimal", "smoothed"}:
            break
        scores = np.concatenate(list(map(scores_of, fitted, (sample.X[rows] for rows in parts))))
        mistakes = validated.unit_weights() * (scores.argmax(axis=1) != validated.codes)
        tried.append(_Tried(degree, term_count(fitted[0]._features.basis.rank, degree), scores, mistakes))
        if stop_early and _is_enough(tried, validated):
            break
    best = min(tried, key=_Tried.error)
    limit = best.error() + standard_error(best.mistakes, validated.groups)
    degree, _, scores, _ = next(each for each in tried if each.error() <= limit)
    record = {"degrees": [each.degree for each in tried], "degree_errors": [each.error() for each in tried]}
    rows = np.concatenate(parts)
    weights = sample.unit_weights()[rows]
    return Winner(lambda final, _: fit_on(final)(degree, None), record, rows, scores, weights)


def _is_enough(tried: list[_Tried], validated: Dataset) -> bool:
    best, last = min(tried, key=_Tried.error), tried[-1]
    guessing = 1 - np.bincount(validated.codes, validated.unit_weights()).max() / len(validated.codes)
    explored = max(_PATIENT_GROWTH * best.terms, _FINE_TERMS if best.error() > guessing / 3 else _FIRST_TERMS)
    return best.error() == 0 or (last.degree >= best.degree + _PATIENT_DEGREES and last.terms > explored)
