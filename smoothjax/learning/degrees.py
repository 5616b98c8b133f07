"""The last step of the paper's algorithm: fits of rising degree, and a choice among them by validation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..polynomials import term_count
from .inputs import Sample
from .model import Model
from .review import scores_of
from .splits import folds, standard_error

Fit = Callable[[int, Model | None], Model]
"""The fit of some rows at a degree, given their fit at a lower one."""

_FOLDS = 5
_VALIDATION_ROWS = 2_000  # further folds take their turn until so many rows have been judged
_MOST_TERMS, _MOST_WORK, _MOST_DEGREE = 2_000, 1e11, 256  # the work is rows x terms^2 x polynomials
_ROWS_A_TERM = 2
_EXPLORED_TERMS = 300  # a parity or a fine pattern shows nothing at low degrees, so these are always tried
_PATIENT_DEGREES, _PATIENT_GROWTH = 2, 3  # beyond the best: so many degrees, and this factor in the terms
_DECISIVE = 4.0  # standard errors


class Choice(NamedTuple):
    """A degree, a record of how it was chosen, and its scores at the rows that validated it."""

    degree: int
    record: dict[str, list[int] | list[float]]
    rows: np.ndarray
    scores: np.ndarray


def rising_degrees(sample: Sample, dim: int, ceiling: float, landmarks: int | None = None) -> list[int]:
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
    fit_on: Callable[[Sample], Fit],
    sample: Sample,
    degrees: Sequence[int],
    rng: np.random.Generator,
    *,
    stop_early: bool,
) -> Choice:
    """The lowest of the rising ``degrees`` whose validation error is within a standard error of the least."""
    fold = folds(sample, _FOLDS, rng)
    used = min(int(np.searchsorted(np.cumsum(np.bincount(fold)), _VALIDATION_ROWS)), fold.max()) + 1
    parts = [np.flatnonzero(fold == part) for part in range(used)]
    fits = [fit_on(sample.take(fold != part)) for part in range(used)]
    rows = np.concatenate(parts)
    judged = sample.take(rows)
    models: list[Model | None] = [None] * used
    mistakes: list[np.ndarray] = []
    scores, terms = [], []

    def is_behind(place: int, standard_errors: float) -> bool:
        losses = mistakes[place] - min(mistakes, key=np.mean)
        return bool(losses.mean() > standard_errors * standard_error(losses, judged.groups))

    for place, degree in enumerate(degrees):
        fitted = [fit(degree, lower) for fit, lower in zip(fits, models, strict=True)]
        models = list(fitted)
        scores.append(np.concatenate([scores_of(m, sample.X[p]) for m, p in zip(fitted, parts, strict=True)]))
        mistakes.append(judged.unit_weights() * (scores[-1].argmax(axis=1) != judged.codes))
        terms.append(term_count(fitted[0]._features.basis.rank, degree))
        best = int(np.argmin(np.mean(mistakes, axis=1)))
        explored = terms[-1] > max(_EXPLORED_TERMS, _PATIENT_GROWTH * terms[best])
        overfits = is_behind(place, _DECISIVE) and is_behind(place - 1, _DECISIVE)
        if stop_early and (
            not mistakes[-1].any() or (place >= best + _PATIENT_DEGREES and (explored or overfits))
        ):
            break
    chosen = next(place for place in range(len(mistakes)) if not is_behind(place, 1))
    record = {"degrees": list(degrees[: len(mistakes)]), "degree_errors": np.mean(mistakes, axis=1).tolist()}
    return Choice(degrees[chosen], record, rows, scores[chosen])
