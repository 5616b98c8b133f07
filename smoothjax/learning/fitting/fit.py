"""``fit``: the paper's algorithm, and the options that depart from it."""

import dataclasses
import functools
import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, TypeGuard, get_args

import numpy as np
from jax.sharding import Mesh
from numpy.typing import ArrayLike

from ...core import as_count, as_number, as_parameter, is_traced, require, warn_unused
from ...core.dispatch import adaptive
from ...core.types import Progress
from ...polynomials import term_count
from ...polynomials.indices import MAX_TERMS
from ...solver.inputs import check_size
from ..data.inputs import ClassWeight, Dataset, as_between, as_progress, read_rows
from ..data.shards import read_shards
from ..data.splits import HELD_OUT, grouped, set_aside
from ..features.feature_map import (
    MAX_DEGREE,
    MAX_LANDMARKS,
    SMOOTH_LOSSES,
    Form,
    Loss,
    project,
    summary_indices,
)
from ..features.scaling import SCALINGS, Scaling, fit_warp
from ..features.subspace import MAX_DIRECTIONS, Subspaces
from ..model.classifier import Model
from ..model.prediction import scores_of
from .degrees import Fit, choose_degree, rising_degrees
from .guarantees import DEFAULT_EPS, degree_for, repeat_and_validate
from .held_out import measure
from .training import terms_for, train, warn_of_faults

if TYPE_CHECKING:
    from optax import GradientTransformation

_MAX_PROJECTION_ENTRIES = 2**26  # half a gigabyte
_REMEDY_FOR_CONSTANT = (
    "try a higher degree, loss='hinge' for a rare class, scaling='robust' for far rows, or learn"
)
_MAX_PENALTY = 1e200  # times the growth with degree, it must stay finite
_as_size = functools.partial(as_number, least=0, most=_MAX_PENALTY)


@adaptive
def fit(
    X: ArrayLike,
    y: ArrayLike,
    degree: int | Iterable[int] | None = None,
    *,
    loss: Loss = "l1",
    penalty: float = 0.0,
    width: float = 1.0,
    landmarks: int | None = None,
    scaling: Scaling | None = None,
    bend: float = 0.0,
    boxes: int = 0,
    flip_rate: float = 0.0,
    projection: ArrayLike | None = None,
    subspace: int | None = None,
    threshold: float | None = None,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    groups: ArrayLike | None = None,
    sigma: float | None = None,
    margin: float | None = None,
    eps: float = DEFAULT_EPS,
    delta: float | None = None,
    seed: int = 0,
    feature_names: Sequence[str] | None = None,
    max_iterations: int = 1000,
    time_limit: float | None = None,
    progress: Progress | None = None,
    mesh: Mesh | None = None,
    optimizer: "GradientTransformation | None" = None,
    exact: bool = True,
) -> Model:
    """Minimise sum_i |y_i - p(x_i)| exactly, over polynomials of a degree; then cut p where it errs least.

    Without options this is the paper's algorithm: the degree rises, validation chooses one, and a fifth of
    the rows, which take no part, give ``held_out_error``. With one ``degree`` it is a single fit of all rows.
    It warns if the fit is constant or has no certificate.
    A single fit works under jit, vmap and grad in X, y, ``sample_weight``, ``penalty`` and a ``projection``
    matrix. A traced y must be +-1. Bad traced input gives NaN, with ``solution.optimal`` false.

    Args:
        X: finite numbers (rows, features): an array, a data frame or a memory map. A vector is one feature.
        y: labels of any sortable type, in at most 100 classes.
        degree: the total degree, at most 10,000; or several to choose from, such as ``range(1, 9)``.
        loss: ``"hinge"`` is max(0, 1 - y p). It keeps the guarantee, and finds a rare class.
            The smooth losses of ``learn`` need a penalty: ``"squares"``, ``"logistic"``, and
            ``"soft_hinge"``, which is log(1 + exp(5 - y p)).
        penalty: adds ``penalty / 2 * sum_j (1 + width^2)^(degree of term j) coef_j^2`` over the non-constant
            Hermite terms of the standardised features; with ``landmarks``, the kernel's squared norm.
        width: how fast the penalty grows with degree, as a Gaussian blur's width over the data's spread.
        landmarks: use the normalised kernel (1 + x.x' / (degree width^2))^degree, for centred x of mean
            square 1, at up to this many rows, in place of a list of terms. A smooth loss moves them by
            k-means.
        scaling: ``"range"``, ``"robust"`` (clip extremes, standardise) or ``"rank"`` (normal scores). Each is
            flat outside the training range. ``"mixed"`` is robust, but gives any 0/1 feature the same step.
        bend: if positive, add a piecewise linear function of each feature. The larger, the less penalised.
        boxes: with ``bend``, also add up to this many axis-parallel boxes, chosen from the labels.
        flip_rate: the share of wrong labels that the logistic loss allows for, below 0.5.
        projection: a number m for the paper's m x dim matrix of N(0, 1/m) entries (skipped if m >= dim), or
            a matrix of your own.
        subspace: learn a projection to this many directions. This is a heuristic, outside the theorem.
        threshold: a fixed cut for two classes, in place of the best one.
        sample_weight: multiplies each row's loss.
        class_weight: multiplies each class's loss; ``"balanced"`` gives each class the same total.
        groups: a label for each row. Rows of one group, like copies of a row, stay on one side of any split.
        sigma: the noise of opt_sigma, in the units of X. The model then has an ``excess``: at 95% confidence
            its test error is at most opt_sigma + excess. Validation chooses no degree above
            ``settings["proved_degree"]``, at which the plain fit's training error is within ``eps`` of any
            concept's smoothed error.
        margin: gives such a ceiling from any concept's error at this margin.
        eps: the training error that the proved degree may add.
        delta: fit ceil(log2(2 / delta)) separate parts of the rows, and keep the best on a last quarter.
        seed: fixes the projection, the landmarks and the splits.
        feature_names: names for the columns of X, in place of a data frame's own.
        max_iterations: for each call of ``solve_l1``.
        time_limit: the seconds for each call of ``solve_l1``.
        progress: called with (done, total, label) by each call of ``solve_l1``.
        mesh: the devices to solve on. If it spans processes, each passes its own rows and the same options,
            and all get the same model.
        optimizer: an optax optimiser for the smoothed phase of ``solve_l1``, which the exact phase follows.
        exact: False stops after the smoothed phase; ``solution.gap`` then says how far from optimal it is.

    Returns:
        The classifier, with the solver's certificate as its ``solution``.

    Examples:
        >>> x = np.arange(21)
        >>> model = sj.fit(x, (6 <= x) & (x <= 14), 2)
        >>> round(model.solution.objective, 6), model.solution.status, model.predict([3, 10]).tolist()
        (9.775, 'optimal', [False, True])
    """
    require(sigma is None or margin is None, "give sigma or margin, not both")
    sigma = None if sigma is None else as_between(sigma, "sigma")
    degrees, proves = _as_degrees(degree), sigma is not None or margin is not None
    validates = proves or degrees is None or _is_several(degree)
    require(loss in get_args(Loss), f"loss must be one of {get_args(Loss)}, not {loss!r}")
    require(scaling in (None, *SCALINGS), f"scaling must be None or one of {SCALINGS}, not {scaling!r}")
    require(projection is None or subspace is None, "give projection or subspace, not both")
    eps = as_between(eps, "eps", 0, 1)
    progress = as_progress(progress)
    sharded = isinstance(mesh, Mesh) and mesh.is_multi_process
    if sharded and (validates or any(option is not None for option in (landmarks, subspace, delta))):
        these = "landmarks, subspace, sigma, margin, delta and the choice of a degree"
        raise ValueError(f"{these} need every row in one process")
    data = {"X": X, "y": y, "sample_weight": sample_weight, "projection": projection, "penalty": penalty}
    _require_concrete(data, ["X"], scaling=scaling, sigma=sigma, margin=margin)
    _require_concrete(data, ["X", "projection"], landmarks=landmarks)
    _require_concrete(data, ["X", "y", "sample_weight"], subspace=subspace)
    _require_concrete(data, list(data), delta=delta, mesh=mesh)

    # Read the rows, and settle the form of the fit.
    rng = np.random.default_rng(as_count(seed, "seed"))
    read = functools.partial(read_rows, X, y, sample_weight, feature_names)
    sample = read_shards(read, class_weight) if sharded else read().classified(class_weight)
    if threshold is not None:
        threshold = as_between(threshold, "threshold", -math.inf)
        require(len(sample.classes) == 2, "a threshold applies only to two classes")
    proved = degree_for(sample.X, sigma, margin, eps) if proves else None
    ceiling = math.inf if proved is None else proved
    if validates and is_traced(data):  # nothing can be validated, but the proved degree needs only X
        remedy = "give one degree, or a sigma or margin (in the units of X) whose proved degree can be fitted"
        require(degrees is None and proved is not None, f"under jit, vmap or grad, {remedy}")
        degrees, validates = [int(ceiling)], False
    elif degrees is not None:
        degrees = [each for each in degrees if each <= ceiling] or degrees[:1]
    penalty = as_parameter(penalty, "penalty", 0) if is_traced(penalty) else _as_size(penalty, "penalty")
    form = Form(
        degrees[-1] if degrees else 1,
        loss,
        penalty,
        as_between(width, "width", 1e-6, 1e6),
        None if landmarks is None else as_count(landmarks, "landmarks", 1),
        scaling,
        _as_size(bend, "bend"),
        as_count(boxes, "boxes", most=MAX_LANDMARKS),
        as_between(flip_rate, "flip_rate", 0, 0.5) if flip_rate else 0.0,
    )
    if form.bend or loss in SMOOTH_LOSSES:
        these = "bend and the smooth losses"
        require(not is_traced(data), f"{these} need concrete data: under jit, vmap or grad, leave them out")
        require(form.penalised, f"{these} need a penalty")
        plain_solve = exact and all(option is None for option in (mesh, time_limit, optimizer))
        require(plain_solve, f"{these} take no mesh, time_limit, optimizer or exact=False")
    require(form.bend > 0 or not form.boxes, "boxes needs a positive bend, such as 8")
    require(loss == "logistic" or not form.flip_rate, "flip_rate needs loss='logistic'")
    origin, rank, matrix = _plan_projection(projection, subspace, sample.X.shape[1])
    _check_size(form, rank, len(sample.codes))
    if not proves and eps != DEFAULT_EPS:
        warn_unused("without sigma or margin", eps=eps)
    if form.width != 1 and not form.penalised and landmarks is None:
        warn_unused("without a penalty or landmarks", width=width)
    if origin is None:
        warn_unused(f"unless it is below the number of features, {rank}", subspace=subspace)
    if validates or delta is not None:
        sample = grouped(sample, groups)
    else:
        warn_unused("on a single fit, which splits no rows", groups=groups)
    limits = {"max_iterations": max_iterations, "time_limit": time_limit}
    options = {**limits, "progress": progress, "mesh": mesh, "optimizer": optimizer, "exact": exact}

    def fit_on(part: Dataset, frame: np.ndarray | None) -> Fit:
        warp = None
        if scaling is not None or origin == "subspace":
            summary = part.take(summary_indices(part.X))
            rows = part.pool(np.asarray(summary.X, np.float64))
            warp = None if scaling is None else fit_warp(rows, scaling)
        if origin == "subspace":
            frame = Subspaces(summary._replace(X=project(rows, warp, None)), rng).best(rank)

        def fit_at(degree: int, lower: Model | None) -> Model:
            terms = terms_for(part, form._replace(degree=degree), warp, frame, rng)
            is_nested = form.landmarks is None and not form.bend
            return train(part, terms, origin, threshold, lower if is_nested else None, validates, options)

        return fit_at

    def fit_part(part: Dataset) -> Model:
        frame = rng.normal(size=(rank, part.X.shape[1])) / math.sqrt(rank) if origin == "random" else matrix
        tried = degrees or rising_degrees(part, rank, ceiling, form.landmarks)
        if len(tried) == 1:
            return fit_on(part, frame)(tried[0], None)
        choice = choose_degree(lambda fold: fit_on(fold, frame), part, tried, rng, stop_early=not degrees)
        model = choice.fit(part, None)
        return dataclasses.replace(model, settings={**model.settings, **choice.record})

    # Fit, and measure the model on rows that were set aside.
    training = sample
    if validates:
        split = set_aside(sample, HELD_OUT, rng)
        training = sample.take(split.kept)
    model = fit_part(training) if delta is None else repeat_and_validate(fit_part, training, delta, rng)
    if validates:
        error, figures = measure(scores_of(model, sample.X)[split.aside], sample, split.aside, sigma, rng)
        model = dataclasses.replace(model, held_out_error=error, settings=model.settings | figures)
    if proves:
        reason = {"sigma": sigma} if margin is None else {"margin": float(margin)}
        record = reason | {"eps": eps, "proved_degree": proved}
        model = dataclasses.replace(model, settings=model.settings | record)
    if not is_traced(data):
        warn_of_faults(model, _REMEDY_FOR_CONSTANT)
    return model


def _as_degrees(degree: int | Iterable[int] | None) -> list[int] | None:
    """The degrees to choose from, in rising order."""
    if degree is None:
        return None
    given = itertools.islice(degree, MAX_DEGREE + 2) if _is_several(degree) else [degree]
    degrees = sorted({as_count(each, "degree") for each in given})
    require(len(degrees) > 0, "degree is empty; give at least one, or None to have it chosen")
    return degrees


def _is_several(degree: object) -> TypeGuard[Iterable[int]]:
    return isinstance(degree, Iterable) and not isinstance(degree, str) and getattr(degree, "ndim", 1) > 0


def _require_concrete(data: Mapping[str, object], names: list[str], **options: object) -> None:
    """Refuse any of these options that is given, if it would make a discrete choice from traced data."""
    for option, name in itertools.product(options, names):
        if options[option] is not None and is_traced(data[name]):
            raise ValueError(f"{option} needs a concrete {name}: under jit, vmap or grad, leave it out")


def _plan_projection(
    projection: ArrayLike | None, subspace: int | None, dim: int
) -> tuple[str | None, int, np.ndarray | None]:
    """Where the projection comes from, the dimension after it, and its matrix if that is known already."""
    if subspace is not None and as_count(subspace, "subspace", 1) < dim:
        return "subspace", as_count(subspace, "subspace", most=MAX_DIRECTIONS), None
    if isinstance(projection, numbers.Number) and as_count(projection, "projection", 1) < dim:
        return "random", as_count(projection, "projection", most=_MAX_PROJECTION_ENTRIES // dim), None
    if projection is None or isinstance(projection, numbers.Number):
        return None, dim, None
    matrix = as_parameter(projection, "projection", 2)
    matrix = matrix if is_traced(matrix) else np.asarray(matrix, np.float64)
    fault = f"projection must be a finite (k, {dim}) matrix, but has shape {matrix.shape}"
    require(len(matrix) > 0 and matrix.shape[1] == dim, fault)
    require(abs(matrix) < np.inf, fault)
    return "given", len(matrix), matrix


def _check_size(form: Form, rank: int, rows: int) -> None:
    if form.degree > MAX_DEGREE:
        raise ValueError(f"degree {form.degree:,} is over the limit of {MAX_DEGREE:,}")
    if form.landmarks is not None:
        require(min(form.landmarks, rows) <= MAX_LANDMARKS, f"landmarks must be at most {MAX_LANDMARKS:,}")
        return
    terms = term_count(rank, form.degree)
    try:
        require(terms <= MAX_TERMS, f"the limit is {MAX_TERMS:,}")
        check_size(rows, terms)
    except ValueError as limit:
        count = f"{terms:,}" if terms < 10**40 else f"{Decimal(terms):.3e}"
        raise ValueError(
            f"degree {form.degree} in {rank} features has too many terms: {count} ({limit}). Lower the "
            "degree, use fewer dimensions (projection=m or subspace=k), or list no terms (landmarks=1000)"
        ) from None
