"""One exact fit of checked data in a settled form: the step that ``fit`` and ``learn`` share."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..core import is_traced, refuse_unless
from ..polynomials.algebra import namespace
from ..solver import FeatureRows, solve_l1
from .features import Form, build_features
from .inputs import Sample
from .model import Model, winners
from .scaling import Warp
from .threshold import best_threshold

_UNRESOLVED = "32 bits cannot resolve features this far from 0; centre them, or use 64 bits"
_REMEDIES = {"iteration_limit": "raise max_iterations", "time_limit": "raise time_limit"}


def train(
    sample: Sample,
    form: Form,
    warp: Warp | None,
    frame: np.ndarray | None,
    origin: str | None,
    rng: np.random.Generator,
    threshold: float | None,
    **solver_options: Any,
) -> Model:
    """``origin`` names where the frame came from. A ``threshold`` of None asks for the best one."""
    features, growth = build_features(sample.X, form, warp, frame, rng, sample.pool)
    traced = is_traced(sample.X, sample.codes, sample.weights, form.penalty, frame)
    signs = [sample.signs(positive)[sample.own] for positive in sample.positives]
    if traced:
        resolved = features.resolved_by(jnp.result_type(float))
        signs = [refuse_unless(resolved, column, _UNRESOLVED) for column in signs]
    solutions = tuple(
        solve_l1(
            FeatureRows(sample.X, features),
            column,
            weights=None if sample.weights is None else sample.weights[sample.own],
            loss=form.loss,
            penalty=form.penalty * growth if form.penalised else None,
            **solver_options,
        )
        for column in signs
    )
    binary = len(solutions) == 1
    xp = namespace(solutions[0].coef)
    coef = xp.stack([solution.coef for solution in solutions], axis=1)
    features, coef = features.unmixed(coef[:, 0] if binary else coef)
    values = sample.pool(features.combine(sample.X, coef))
    if threshold is None:
        threshold = best_threshold(values, sample.signs(1), sample.weights) if binary else 0.0
    predicted = winners(values - threshold, len(sample.classes))
    facts = {"projection": origin, "rows": len(sample.codes), "weighted": sample.weights is not None}
    settings = form._asdict() | facts | {"constant": predicted.min() == predicted.max()}
    error = xp.average(predicted != sample.codes, weights=sample.weights)
    if traced:  # a failed solve leaves NaN, which no comparison passes on
        error = xp.where(xp.isnan(values).any(), np.nan, error)
    return Model(
        classes=sample.classes,
        feature_names=sample.feature_names,
        threshold=_plain(threshold),
        solution=solutions[0] if binary else solutions,
        settings={name: None if is_traced(value) else _plain(value) for name, value in settings.items()},
        training_error=_plain(error),
        _features=features,
        _coef=coef,
    )


def _plain(value: Any) -> Any:
    """A Python number in place of a concrete array of one."""
    return value.item() if isinstance(value, np.generic | jax.Array) and not is_traced(value) else value


def error_rate(model: Model, sample: Sample) -> float:
    """The weighted share of the sample that the model gets wrong."""
    predicted = winners(model.decision_function(sample.X), len(sample.classes))
    return float(np.average(predicted != sample.codes, weights=sample.weights))


def warn_of_faults(model: Model, remedy_for_constant: str) -> None:
    """Warn the caller of ``fit`` or ``learn`` about a missing certificate or a useless classifier."""
    worst = max(model._solutions, key=lambda solution: (solution.status != "optimal", solution.gap))
    if worst.status not in ("optimal", "smoothed"):
        remedy = _REMEDIES.get(worst.status, "lower the degree, or add scaling='robust' or a penalty")
        fault = f"the fit is not proved optimal ({worst.status}), with a relative gap of {worst.gap:.2g}"
        warnings.warn(f"{fault}; to close the gap, {remedy}", stacklevel=3)
    if model.settings["constant"]:
        warnings.warn(f"the fit is constant: every row gets one class; {remedy_for_constant}", stacklevel=3)
