"""One exact fit of checked data in a settled form: the step that ``fit`` and ``learn`` share."""

from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import block_diag

from ...core import as_count, is_traced, namespace, refuse_unless, warn_caller
from ...core.types import AnyArray
from ...solver import FeatureRows, Solution, solve_l1
from ...solver.backends.rows import DenseRows, Rows
from ...solver.solution import REMEDIES
from ..data.inputs import Dataset
from ..features.feature_map import SMOOTH_LOSSES, FeatureMap, Form, build_features, project, summary_indices
from ..features.piecewise import PiecewiseLinear, boxes, linear_splines
from ..features.scaling import Warp
from ..model.classifier import Model, winners
from ..model.record import frozen_labels
from .smooth_losses import MixedRows, SmoothLoss, solve_smooth
from .threshold import best_threshold

_UNRESOLVED = "32 bits cannot resolve features this far from 0; centre them, or use 64 bits"
_KEPT_ENTRIES = 2**27  # a gigabyte; a larger matrix of terms is built again for each pass
_TIE_BREAK = 0.02  # times the logarithm of a class's share: slight beside scores of +-1
_MOST_STEPS = 1000  # as in solve_l1

Terms = tuple[Form, FeatureMap, np.ndarray]  # with the penalty on each


def terms_for(
    sample: Dataset, form: Form, warp: Warp | None, frame: np.ndarray | None, rng: np.random.Generator
) -> Terms:
    """The terms of a form that suit these rows."""
    features, relative_penalties = build_features(sample.X, form, warp, frame, rng, sample.pool)
    if form.bend:
        some = sample.take(summary_indices(sample.X))
        rows = project(np.asarray(some.X, np.float64), warp, None)
        learned = boxes(rows, some.targets(), some.unit_weights(), form.boxes) if form.boxes else {}
        terms = linear_splines(rows) | learned
        features = features.replace(piecewise=PiecewiseLinear.of(terms))
        relative_penalties = np.append(relative_penalties, np.array(list(terms.values())) / form.bend)
    return form, features, form.penalty * relative_penalties


def train(
    sample: Dataset,
    terms: Terms,
    origin: str | None,
    threshold: float | None,
    start: Model | None = None,
    break_ties: bool = False,
    solver_options: Mapping[str, object] | None = None,
) -> Model:
    """``origin`` names where the frame came from. A ``threshold`` of None asks for the best one.

    The solver sets out from ``start``, a fit whose terms are the first of these. The L1 fit of a class
    that is nowhere a majority is -1, so ``break_ties`` lets the commoner of several such classes win.
    """
    form, features, _ = terms
    solutions, fits = zip(*_solutions(sample, terms, start, solver_options or {}), strict=True)
    binary = len(solutions) == 1
    xp = namespace(solutions[0].coef)
    coef = xp.stack([solution.coef for solution in solutions], axis=1)
    if break_ties and not binary:
        shares = np.bincount(sample.codes, sample.unit_weights(), len(solutions)) + 0.5
        coef[0] += _TIE_BREAK * np.log(shares / shares.sum())
    features, coef = features.unmixed(coef[:, 0] if binary else coef)
    is_known = form.loss in SMOOTH_LOSSES and not break_ties
    values = np.squeeze(fits).T if is_known else sample.pool(features.combine(sample.X, coef))
    if threshold is None:
        find = jax.jit(best_threshold) if is_traced(values) else best_threshold
        threshold = find(values, sample.signs(1), sample.weights) if binary else 0.0
    predicted = winners(values - threshold, len(sample.classes))
    facts = {"projection": origin, "rows": len(sample.codes), "weighted": sample.weights is not None}
    settings = form._asdict() | facts | {"constant": predicted.min() == predicted.max()}
    error = xp.average(predicted != sample.codes, weights=sample.weights)
    if is_traced(values):  # a failed solve leaves NaN, which no comparison passes on
        error = xp.where(xp.isnan(values).any(), np.nan, error)
    return Model(
        _labels=frozen_labels(sample.classes),
        feature_names=sample.feature_names,
        threshold=_plain(threshold),
        solution=solutions[0] if binary else solutions,
        settings={name: None if is_traced(value) else _plain(value) for name, value in settings.items()},
        training_error=_plain(error),
        _features=features,
        _coef=coef,
    )


def _plain(value: AnyArray) -> AnyArray:
    """A Python number in place of a concrete array of one."""
    return value.item() if isinstance(value, np.generic | jax.Array) and not is_traced(value) else value


def _solutions(
    sample: Dataset, terms: Terms, start: Model | None, options: Mapping[str, Any]
) -> Iterator[tuple[Solution, np.ndarray | None]]:
    """The fit of each class that gets a polynomial, and its values at the rows if the solver has them."""
    form, features, penalties = terms
    weights = None if sample.weights is None else sample.weights[sample.own]
    starts = np.zeros((len(sample.positives), features.terms))
    for row, solution in zip(starts, start._solutions if start else (), strict=False):
        row[: len(solution.coef)] = solution.coef
    if form.loss in SMOOTH_LOSSES:
        each, targets = np.ones(len(sample.X)) if weights is None else weights, sample.targets().T
        steps = as_count(options.get("max_iterations", _MOST_STEPS), "max_iterations")
        matrix, together = _term_rows(sample.X, features), form.loss == "squares" and len(starts) > 1
        for signs, coef in [(targets, starts)] if together else zip(targets, starts, strict=True):
            loss = SmoothLoss(form.loss, signs, each, form.flip_rate, len(sample.classes))
            yield from solve_smooth(matrix, loss, penalties, steps, coef)
        return
    rows, penalty = FeatureRows(sample.X, features), penalties if form.penalised else None
    for positive, coef in zip(sample.positives, starts, strict=True):
        y: AnyArray = sample.signs(positive)[sample.own]
        if is_traced(rows, y, weights, penalty):
            y = refuse_unless(features.resolved_by(jnp.result_type(float)), y, _UNRESOLVED)
        given = {"weights": weights, "loss": form.loss, "penalty": penalty, "start": coef if start else None}
        yield solve_l1(rows, y, **given, **options), None  # type: ignore[arg-type]


def _term_rows(X: np.ndarray, features: FeatureMap) -> Rows:
    """The matrix of terms. To mix a kernel's values would cost more than the fit, so vectors are mixed."""
    rows: Rows = FeatureRows(X, features.replace(mixing=None))
    if len(X) * features.terms <= _KEPT_ENTRIES:
        rows = DenseRows(rows.whole())
    return rows if features.mixing is None else MixedRows(rows, block_diag(1.0, features.mixing))


def warn_of_faults(model: Model, remedy_for_constant: str, remedy_for_duality_gap: str | None = None) -> None:
    """Warn the caller of ``fit`` or ``learn`` about a missing certificate or a useless classifier."""
    worst = max(model._solutions, key=lambda solution: (solution.status != "optimal", solution.gap))
    if worst.status not in ("optimal", "smoothed"):
        remedy = REMEDIES.get(worst.status, "lower the degree, or add scaling='robust' or a penalty")
        remedy = remedy_for_duality_gap or remedy
        fault = f"the fit is not proved optimal ({worst.status}): its relative duality gap is {worst.gap:.2g}"
        warn_caller(f"{fault}; to close the gap, {remedy}")
    if model.settings["constant"]:
        warn_caller(f"the fit is constant: every row gets one class; {remedy_for_constant}")
