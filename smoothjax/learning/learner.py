"""``learn``: choose the options of a fit by validation, and measure the result on untouched rows."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..core import Estimate, as_count, as_flag, as_number, binomial_estimate, warn_unused
from ..core.types import Progress
from .inputs import ClassWeight, Sample, as_between, as_progress, read_rows
from .model import Model
from .selection.geometry import Frames
from .selection.search import STAGES, Search
from .selection.trials import Trial
from .training import error_rate, train, warn_of_faults

_SEARCH_ROWS = 5_000  # more rows seldom change the choice, and the last fit sees them all
_FEWEST_ROWS_TO_SPLIT = 40  # a fifth of fewer measures nothing
_DEFAULT_HELD_OUT = 0.2
_MAX_BUDGET = 1e12  # far past the point where every row is searched and no stage is cut short


def learn(
    X: ArrayLike,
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
) -> Model:
    """A classifier with no settings: ``fit`` with its scaling, projection, degree, loss and penalty chosen.

    Candidates are ranked by cross-validation, and the winner is solved exactly. Its errors on rows that were
    set aside give ``model.held_out_error``, with a 95% Clopper-Pearson interval.

    Args:
        X: finite numbers (rows, features), as for ``fit``.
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
    sample = read_rows(X, y, sample_weight, feature_names).classified(class_weight)
    if sample.weights is not None:
        sample = sample if sample.weights.all() else sample.take(sample.weights > 0)
        sample = sample._replace(weights=sample.unit_weights())  # so that their units change no penalty
    aside = _set_aside(sample.codes, held_out, rng)
    if held_out not in (0, _DEFAULT_HELD_OUT) and len(aside) < _FEWEST_ROWS_TO_SPLIT:
        warn_unused(f"under {_FEWEST_ROWS_TO_SPLIT} rows", held_out=held_out)
    kept = sample.take(~aside) if aside.any() else sample
    refit = bool(refit and aside.any())
    steps, total = itertools.count(), STAGES + 1 + refit

    def announce(label: str) -> None:
        if progress:
            progress(next(steps), total, label)

    search_rows = max(1000, int(_SEARCH_ROWS * budget))
    search = Search(_at_most(kept, search_rows, rng), len(sample.X), budget, seed)
    winner = search.run(announce)
    announce("fitting")
    model = _fit_winner(winner, kept, 4 * search_rows, seed)
    error = _held_out_error(model, sample.take(aside)) if aside.any() else None
    if refit:
        announce("fitting all rows")
        model = _fit_winner(winner, sample, 4 * search_rows, seed)
    announce("done")
    record = {"candidates": len(search.trials.done), "held_out_rows": int(aside.sum()), "refit": refit}
    model = dataclasses.replace(model, held_out_error=error, settings=model.settings | record)
    warn_of_faults(model, "the features may say too little; for a rare class, try class_weight='balanced'")
    return model


def _set_aside(codes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A simple random sample, as the interval assumes, except that no class loses all its rows."""
    aside = np.zeros(len(codes), bool)
    if share and len(codes) >= _FEWEST_ROWS_TO_SPLIT:
        order = rng.permutation(len(codes))
        aside[order[: np.clip(round(share * len(codes)), 1, len(codes) - 10)]] = True
        for code in np.setdiff1d(codes[aside], codes[~aside]):
            aside[order[codes[order] == code][0]] = False
    return aside


def _at_most(sample: Sample, rows: int, rng: np.random.Generator) -> Sample:
    """About that many rows. A rare class keeps more than its share, at a weight that makes up for it."""
    if len(sample.X) <= rows:
        return sample
    counts = np.bincount(sample.codes)
    floor = np.minimum(counts, rows // (10 * len(counts)) + 1)
    wanted = np.maximum(counts * rows // len(sample.X), floor)
    by_class = np.split(sample.stratified_order(rng), np.cumsum(counts)[:-1])
    drawn = sample.take(np.sort(np.concatenate([some[:n] for some, n in zip(by_class, wanted, strict=True)])))
    return drawn._replace(weights=drawn.unit_weights() * counts[drawn.codes] / wanted[drawn.codes])


def _fit_winner(winner: Trial, sample: Sample, frame_rows: int, seed: int) -> Model:
    rng, geometry = np.random.default_rng(seed), winner.candidate.geometry
    frames = Frames(_at_most(sample, frame_rows, rng), seed)
    warp, frame = frames.warp(geometry.scaling), frames.frame(geometry)
    return train(sample, winner.candidate.form(winner.penalty), warp, frame, geometry.origin, rng, 0.0)


def _held_out_error(model: Model, sample: Sample) -> Estimate:
    """Clopper and Pearson's interval. Unequal weights enter by their effective count, an approximation."""
    weights = sample.unit_weights()
    count = weights.sum() ** 2 / (weights**2).sum()
    return binomial_estimate(error_rate(model, sample) * count, count)
