"""``learn``: choose the options of a fit by validation, and measure the result on untouched rows."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from ..core import as_count, as_flag, as_number, require, warn_unused
from ..core.types import Progress
from .data.data_frames import Rows, read_training_rows
from .data.inputs import ClassWeight, Dataset, as_between, as_progress, label_rows
from .data.splits import FEWEST_ROWS_TO_SPLIT, HELD_OUT, Split, group_places, grouped, merged, set_aside
from .fitting.degrees import Winner
from .fitting.held_out import measure
from .fitting.training import warn_of_faults
from .model.calibration import Calibration, calibrate, class_scores
from .model.classifier import Model
from .model.prediction import predict_rows, scores_of
from .model.support import fit_support
from .selection.methods import METHODS, Method, by_l1_degree, by_search
from .selection.review import review
from .selection.search import STAGES
from .tables.encoder import Encoder
from .tables.kinds import Choices
from .tables.spelling import listed

_CALIBRATION_ROWS = 20_000  # five numbers need no more
_SETTLED_GROUPS = 3_000  # of rows: a refit keeps terms learned from so many, and moves only coefficients
_ONE_THREAD_ENTRIES = 100_000  # up to here the products are small, and idle BLAS threads spin between them
_REMEDY_FOR_CONSTANT = "the features may say too little; for a rare class, try class_weight='balanced'"
_REMEDY_FOR_DUALITY_GAP = "leave out columns that nearly repeat others, or try another seed"
_MAX_BUDGET = 1e12  # far past the point where every row is searched and no stage is cut short


def learn(
    X: Rows,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    groups: ArrayLike | None = None,
    method: Method = "search",
    sigma: float | None = None,
    budget: float = 1.0,
    held_out: float = HELD_OUT,
    refit: bool | None = None,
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
        groups: a label for each row, such as its subject. Rows of one group, like copies of a row, stay on
            one side of every split.
        method: ``"l1"`` is the paper's algorithm, as in ``fit``: exact L1 fits of rising degree.
        sigma: the noise of opt_sigma, in the units of X, which must hold only numbers. The model then has an
            ``excess``: at 95% confidence its test error is at most opt_sigma + excess.
        budget: scales the work of the search. It counts arithmetic, not seconds, so a seed fixes the result.
        held_out: the share of the rows to set aside; none are under 40 rows.
        refit: whether to fit the same settings again on all rows. The held-out error describes the first
            fit, which is usually slightly worse. By default it does, unless ``sigma`` asks for a guarantee.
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
    require(method in METHODS, f"method must be one of {METHODS}, not {method!r}")
    refit = sigma is None if refit is None else as_flag(refit, "refit")
    sigma = None if sigma is None else as_between(sigma, "sigma")
    unseen_rows = "sigma's guarantee is about a model that has not seen the held-out rows"
    require(sigma is None or (held_out > 0 and not refit), f"{unseen_rows}; leave out held_out=0 and refit")
    progress = as_progress(progress)
    rng = np.random.default_rng(as_count(seed, "seed"))

    # Read the rows, merge their copies, and set some aside. In ``sample``, X has a number for each cell.
    encoder, cells, names = read_training_rows(X, feature_names, Choices(categorical, verbatim, keep))
    given = label_rows(cells, names, y, sample_weight).classified(class_weight)
    if sigma is not None:
        _require_numbers(encoder, cells)
    places_in_X = np.flatnonzero(given.unit_weights())  # of the rows that have weight; no others are used
    given = grouped(given, groups)
    sample, places_in_sample = merged(given)
    split = set_aside(sample, held_out, rng)
    if held_out not in (0, HELD_OUT) and not split.aside.any():
        warn_unused(f"under {FEWEST_ROWS_TO_SPLIT} distinct rows or 3 groups", held_out=held_out)
    refit = bool(refit and split.aside.any())
    steps, total = itertools.count(), (STAGES if method == "search" else 1) + 1 + refit

    def announce(label: str) -> None:
        if progress:
            progress(next(steps), total, label)

    # Choose the settings, and fit them, on the rows that were kept.
    encoder, encoded = _encoded(encoder, sample, split.kept)
    training = encoded if split.kept.all() else encoded.take(split.kept)
    with threadpool_limits(1 if training.X.size <= _ONE_THREAD_ENTRIES else None, "blas"):
        if method == "search":
            winner = by_search(training, len(sample.X), budget, seed, rng, announce)
        else:
            announce("choosing the degree")
            winner = by_l1_degree(training, sigma, rng)
        announce("fitting")
        model = winner.fit(training, None)
    winner = winner._replace(rows=np.flatnonzero(split.kept)[winner.rows])  # now places in the sample

    # Score each row by a fit without it, where there is one. Other training rows are many, so each counts
    # little. The held-out rows may help to calibrate only if the model that they measure is then replaced.
    scores = scores_of(model, encoded.X)
    scores[winner.rows] = winner.scores
    further = np.flatnonzero(~split.kept)[: _CALIBRATION_ROWS if refit else 0]
    rows, weights = np.append(winner.rows, further), sample.unit_weights()[further]
    calibration = calibrate(scores[rows], sample.codes[rows], np.append(winner.weights, weights))
    model = dataclasses.replace(model, _encoder=encoder, _calibration=calibration)
    if not refit:
        model = _with_support(model, calibration, encoder, sample, training.X, winner)

    # Measure it on the held-out rows, scored as predict would, which averages over unknown cells.
    if split.aside.any():
        prediction = predict_rows(model, sample.X[split.aside], encoder)
        scores[split.aside] = class_scores(prediction.scores, len(sample.classes))
    error, figures = measure(scores[split.aside], encoded, split.aside, sigma, rng)

    if refit:
        announce("fitting all rows")
        if is_short := group_places(training).max() < _SETTLED_GROUPS:
            encoder, encoded = _encoded(encoder, sample, np.ones(len(sample.X), bool))
        model = winner.fit(encoded, None if is_short else model)
        model = _with_support(model, calibration, encoder, sample, encoded.X, winner)
    settings = {
        **model.settings,
        **winner.record,
        **figures,
        **_counts(given, places_in_sample, split, refit),
    }
    findings = review(model, encoded, scores[places_in_sample], given.codes, places_in_X, rng)
    model = dataclasses.replace(model, held_out_error=error, settings=settings, _review=findings)
    announce("done")
    warn_of_faults(model, _REMEDY_FOR_CONSTANT, _REMEDY_FOR_DUALITY_GAP)
    return model


def _encoded(encoder: Encoder, sample: Dataset, training: np.ndarray) -> tuple[Encoder, Dataset]:
    """The encoder as it is learned from the rows in this mask, and the features of the whole sample."""
    encoder = encoder.fitted(sample.X, sample.codes, np.flatnonzero(training))
    return encoder, sample._replace(X=encoder.expand(sample.X))


def _with_support(
    model: Model, calibration: Calibration, encoder: Encoder, sample: Dataset, X: np.ndarray, winner: Winner
) -> Model:
    """The model, fitted on the features X, with all that it needs to predict from the cells of any row."""
    validated = sample.take(winner.rows)
    imputed = encoder.imputed(validated.X)
    used = ~imputed | (imputed.mean() > 0.5)  # a linear model learns from the complete rows, if most are so
    validated = validated.take(used)._replace(X=encoder.expand(validated.X[used]))
    coef = np.concatenate([model._coef[:1] - model.threshold, model._coef[1:]])  # the first term is 1
    support = fit_support(model._features, coef, calibration, X, validated, winner.scores[used])
    return dataclasses.replace(model, _encoder=encoder, _calibration=calibration, _support=support)


def _require_numbers(encoder: Encoder, cells: np.ndarray) -> None:
    """Refuse a column to which no Gaussian noise can be added."""
    pairs = zip(encoder.columns, cells.T, strict=True)
    usable = [c.name for c, values in pairs if c.kind == "number" and not np.isnan(values).any()]
    choice = f", or use only {listed(usable)} (in the shell, with --columns)" if usable else ""
    for column in encoder.used.columns:
        if column.name not in usable:
            fault = "has missing values" if column.kind == "number" else f"is read as a {column.kind}"
            cause = f"sigma is noise on numbers, but column {column.name!r} {fault}"
            raise ValueError(f"{cause}; leave out sigma{choice}")


def _counts(given: Dataset, places_in_sample: np.ndarray, split: Split, refit: bool) -> dict[str, int]:
    """The record of the split in the caller's own rows, before their copies were merged."""
    aside = given.take(split.aside[places_in_sample])
    rows = len(given.X) if refit else int(split.kept[places_in_sample].sum())
    counts = {"rows": rows, "weighted": given.weights is not None, "held_out_rows": len(aside.X)}
    groups = {} if aside.groups is None else {"held_out_groups": len(np.unique(aside.groups))}
    return counts | groups | {"refit": refit}
