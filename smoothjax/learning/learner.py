"""``learn``: choose the options of a fit by validation, and measure the result on untouched rows."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from scipy.special import betaincinv

from ..core import Estimate, as_count, as_flag, warn_unused
from .inputs import Sample, as_between, check_progress, read_sample
from .model import Model
from .selection.geometry import Frames
from .selection.search import STAGES, Search
from .selection.trials import Trial
from .selection.validation import stratified_order
from .training import error_rate, train, warn_of_faults

_SEARCH_ROWS = 5_000
_FEWEST_ROWS_TO_SPLIT = 40
_CONFIDENCE = 0.95
_DEFAULT_HELD_OUT = 0.2
_MAX_BUDGET = 1e12  # far past the point where every row is searched and no stage is cut short


def learn(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    budget: float = 1.0,
    held_out: float = _DEFAULT_HELD_OUT,
    refit: bool = True,
    seed: int = 0,
    feature_names: Sequence[str] | None = None,
    progress: Callable[[int, int, str], None] | None = None,
) -> Model:
    """A classifier with no settings: ``fit`` with its scaling, projection, degree, loss and penalty chosen.

    A share ``held_out`` of the rows is set aside (none under 40 rows, or if it is 0). Candidates are ranked
    by cross-validation on the rest, and the winner is solved exactly. Its errors on the rows set aside give
    ``model.held_out_error``, with a 95% Clopper-Pearson interval. With ``refit``, the same settings are then
    fitted on all rows: the figure describes the model fitted without the held-out rows, which is usually
    slightly worse. With ``refit=False`` that model itself is returned.

    ``budget`` scales the work allowed. It is counted in arithmetic, not seconds, so a seed fixes the result.

    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    >>> model = sj.learn(X, np.hypot(*X.T) < 0.7)
    >>> model.predict([[0.1, 0.2], [0.9, -0.8]]).tolist(), model.held_out_error.high < 0.15
    ([True, False], True)
    """
    budget = as_between(budget, "budget", below=_MAX_BUDGET)
    held_out = as_between(held_out, "held_out", below=1, or_zero=True)
    refit = as_flag(refit, "refit")
    check_progress(progress)
    rng = np.random.default_rng(as_count(seed, "seed"))
    sample = read_sample(X, y, sample_weight, class_weight, feature_names)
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
    by_class = np.split(stratified_order(sample.codes, rng), np.cumsum(counts)[:-1])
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
    rate, count = error_rate(model, sample), weights.sum() ** 2 / (weights**2).sum()
    wrong, right, tail = rate * count, (1 - rate) * count, (1 - _CONFIDENCE) / 2
    low = float(betaincinv(wrong, right + 1, tail)) if wrong else 0.0
    high = float(betaincinv(wrong + 1, right, 1 - tail)) if right else 1.0
    return Estimate(rate, low, high, "statistical", _CONFIDENCE)
