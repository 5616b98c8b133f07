"""``learn``: choose the options of a fit by validation, and measure the result on untouched rows."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..core import as_count, as_flag, as_number, warn_unused
from ..core.types import Progress
from .calibration import calibrate, class_scores
from .frames import Rows, read_training_rows
from .inputs import ClassWeight, Sample, as_between, as_progress, label_rows
from .model import Model
from .prediction import judge
from .review import held_out_figures, review, scores_of
from .selection.geometry import Frames
from .selection.search import STAGES, Search
from .selection.trials import Trial
from .support import fit_support
from .tables.encoder import Encoder
from .tables.kinds import Choices
from .training import train, warn_of_faults

_SEARCH_ROWS = 5_000  # more rows seldom change the choice, and the last fit sees them all
_FEWEST_ROWS_TO_SPLIT = 40  # a fifth of fewer measures nothing
_CALIBRATION_ROWS = 20_000  # five numbers need no more
_DEFAULT_HELD_OUT = 0.2
_MAX_BUDGET = 1e12  # far past the point where every row is searched and no stage is cut short


def learn(
    X: Rows,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    budget: float = 1.0,
    held_out: float = _DEFAULT_HELD_OUT,
    refit: bool = True,
    seed: int = 0,
    feature_names: Sequence[str] | None = None,
    progress: Progress | None = None,
    categorical: Sequence[str] = (),
    verbatim: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> Model:
    """A classifier with no settings: ``fit`` with its scaling, projection, degree, loss and penalty chosen.

    Candidates are ranked by leave-one-out validation, and must beat a linear model. The winner's errors on
    rows that were set aside give ``model.held_out_error``, with a 95% Clopper-Pearson interval.

    Args:
        X: an array (rows, features), or a pandas, polars or Arrow table. It may hold numbers, text,
            categories, Booleans, dates and missing values. An identifier is left out, with a warning.
        y: labels of any sortable type, in at most 100 classes.
        sample_weight: multiplies each row's loss.
        class_weight: multiplies each class's loss; ``"balanced"`` gives each class the same total.
        budget: scales the work allowed. It counts arithmetic, not seconds, so a seed fixes the result.
        held_out: the share of the rows to set aside; none are under 40 rows.
        refit: whether to fit the same settings again on all rows. The held-out error describes the first
            fit, which is usually slightly worse.
        seed: fixes the splits and the search.
        feature_names: names for the columns of X, in place of a data frame's own.
        progress: called with (done, total, label) at each stage.
        categorical: the names of columns to read as categories, whatever they hold.
        verbatim: the same, for columns in which "Aa" and "aa" are different values.
        keep: the names of columns to use although they look like identifiers.

    Returns:
        The classifier. Its ``summary()`` says what was chosen.

    Examples:
        >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
        >>> model = sj.learn(X, np.hypot(*X.T) < 0.7)
        >>> model.predict([[0.1, 0.2], [0.9, -0.8]]).tolist(), model.held_out_error.high < 0.15
        ([True, False], True)
    """
    budget = as_between(budget, "budget", below=_MAX_BUDGET)
    held_out = as_between(held_out, "held_out", below=1) if as_number(held_out, "held_out") else 0.0
    refit = as_flag(refit, "refit")
    progress = as_progress(progress)
    rng = np.random.default_rng(as_count(seed, "seed"))
    encoder, values, names = read_training_rows(X, feature_names, Choices(categorical, verbatim, keep))
    sample = label_rows(values, names, y, sample_weight).classified(class_weight)
    places = np.arange(len(values))
    if sample.weights is not None:
        places = np.flatnonzero(sample.weights)
        sample = sample if sample.weights.all() else sample.take(places)
        sample = sample._replace(weights=sample.unit_weights())  # so that their units change no penalty
    aside = _set_aside(sample.codes, held_out, rng)
    if held_out not in (0, _DEFAULT_HELD_OUT) and len(aside) < _FEWEST_ROWS_TO_SPLIT:
        warn_unused(f"under {_FEWEST_ROWS_TO_SPLIT} rows", held_out=held_out)
    refit = bool(refit and aside.any())
    steps, total = itertools.count(), STAGES + 1 + refit

    def announce(label: str) -> None:
        if progress:
            progress(next(steps), total, label)

    encoder, encoded = _encoded(encoder, sample, np.flatnonzero(~aside))
    kept = encoded.take(~aside) if aside.any() else encoded
    search_rows = max(1000, int(_SEARCH_ROWS * budget))
    drawn, searched = _at_most(kept, search_rows, rng)
    search = Search(searched, len(sample.X), budget, seed)
    winner = search.run(announce)
    record = {"candidates": len(search.trials.done), "held_out_rows": int(aside.sum()), "refit": refit}
    del search  # and its matrices
    announce("fitting")
    model = _fit_winner(winner, kept, 4 * search_rows, seed)

    # The search's rows have leave-one-out scores. Rows that it did not take are many, so each counts little.
    scores, left_out = scores_of(model, encoded.X), np.flatnonzero(~aside)[drawn]
    scores[left_out] = class_scores(np.squeeze(winner.scores), len(sample.classes))
    unseen = np.flatnonzero(aside)[:_CALIBRATION_ROWS]
    weights = np.append(searched.unit_weights(), sample.unit_weights()[unseen])
    unseen = np.append(left_out, unseen)
    calibration = calibrate(scores[unseen], sample.codes[unseen], weights)
    measured = judge(dataclasses.replace(model, _calibration=calibration), sample.X[aside], encoder)
    scores[aside] = class_scores(measured.scores, len(sample.classes))
    error, figures = held_out_figures(scores[aside], sample.take(aside)) if aside.any() else (None, {})
    if refit:
        announce("fitting all rows")
        encoder, encoded = _encoded(encoder, sample, np.arange(len(aside)))
        model = _fit_winner(winner, encoded, 4 * search_rows, seed)
    settings = model.settings | record | figures
    model = dataclasses.replace(
        model, held_out_error=error, settings=settings, _encoder=encoder, _calibration=calibration
    )
    model = dataclasses.replace(model, _review=review(model, encoded, scores, places, rng))
    announce("done")
    warn_of_faults(model, "the features may say too little; for a rare class, try class_weight='balanced'")
    return model


def _encoded(encoder: Encoder, sample: Sample, training_rows: np.ndarray) -> tuple[Encoder, Sample]:
    """The encoder as it is learned from these rows, and the whole sample's features."""
    encoder = encoder.fitted(sample.X, sample.codes, training_rows)
    return encoder, sample._replace(X=encoder.expand(sample.X))


def _set_aside(codes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A simple random sample, as the interval assumes, except that no class loses all its rows."""
    aside = np.zeros(len(codes), bool)
    if share and len(codes) >= _FEWEST_ROWS_TO_SPLIT:
        order = rng.permutation(len(codes))
        aside[order[: np.clip(round(share * len(codes)), 1, len(codes) - 10)]] = True
        for code in np.setdiff1d(codes[aside], codes[~aside]):
            aside[order[codes[order] == code][0]] = False
    return aside


def _at_most(sample: Sample, rows: int, rng: np.random.Generator) -> tuple[np.ndarray | slice, Sample]:
    """About that many rows, and their places. A rare class keeps more than its share, at a lower weight."""
    if len(sample.X) <= rows:
        return slice(None), sample
    counts = np.bincount(sample.codes)
    floor = np.minimum(counts, rows // (10 * len(counts)) + 1)
    wanted = np.maximum(counts * rows // len(sample.X), floor)
    by_class = np.split(sample.stratified_order(rng), np.cumsum(counts)[:-1])
    places = np.sort(np.concatenate([some[:n] for some, n in zip(by_class, wanted, strict=True)]))
    drawn = sample.take(places)
    return places, drawn._replace(weights=drawn.unit_weights() * counts[drawn.codes] / wanted[drawn.codes])


def _fit_winner(winner: Trial, sample: Sample, frame_rows: int, seed: int) -> Model:
    rng, geometry = np.random.default_rng(seed), winner.candidate.geometry
    frames = Frames(_at_most(sample, frame_rows, rng)[1], seed)
    warp, frame = frames.warp(geometry.scaling), frames.frame(geometry)
    model = train(sample, winner.candidate.form(winner.penalty), warp, frame, geometry.origin, rng, 0.0)
    return dataclasses.replace(model, _support=fit_support(model._features, model._coef, sample.X))
