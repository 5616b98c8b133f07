"""The two ways in which ``learn`` chooses its settings: a search, or the paper's rising degrees."""

import math
from collections.abc import Callable
from typing import Literal, get_args

import numpy as np

from ..data.inputs import Dataset
from ..data.splits import group_places, stratified_order
from ..features.feature_map import Form
from ..fitting.degrees import Fit, Winner, choose_degree, rising_degrees
from ..fitting.guarantees import DEFAULT_EPS, degree_for
from ..fitting.training import Terms, terms_for, train
from ..model.calibration import class_scores
from ..model.classifier import Model
from .geometry import Projections
from .search import GreedySearch

Method = Literal["search", "l1"]
METHODS = get_args(Method)

_SEARCH_ROWS = 5_000  # more rows seldom change the choice, and the last fit sees them all


def by_search(
    sample: Dataset,
    final_rows: int,
    budget: float,
    seed: int,
    rng: np.random.Generator,
    announce: Callable[[str], None],
) -> Winner:
    """The winner of the greedy search, which sees a sample of many rows."""
    most = max(1000, int(_SEARCH_ROWS * budget))
    rows, searched = _at_most(sample, most, rng)
    groups = group_places(sample)
    spare = sample.take(rng.permutation(np.flatnonzero(~np.isin(groups, groups[rows])))[: 3 * most])
    search = GreedySearch(searched, spare, final_rows, budget, seed)
    winner = search.run(announce)
    form, geometry = winner.candidate.form(winner.penalty), winner.candidate.geometry
    form = form._replace(landmarks=form.landmarks and max(form.landmarks, search.final_landmarks))
    terms: Terms

    def fit(final: Dataset, last: Model | None) -> Model:
        nonlocal terms
        if last is None or geometry.subspace:  # which gains from every row
            rng = np.random.default_rng(seed)
            some = _at_most(final, (4 if geometry.subspace else 2) * most, rng)[1]
            projections = Projections(some, seed, some.take(slice(0)))
            warp, frame = projections.warp(geometry.scaling), projections.frame(geometry)
            terms, last = terms_for(final, form, warp, frame, rng), None
        return train(final, terms, geometry.origin, 0.0, last)

    scores = class_scores(np.squeeze(winner.scores), len(sample.classes))
    return Winner(fit, {"candidates": len(search.trials.done)}, rows, scores, searched.unit_weights())


def by_l1_degree(sample: Dataset, sigma: float | None, rng: np.random.Generator) -> Winner:
    """The plain L1 fit of the degree that validation chooses."""

    def fit_on(part: Dataset) -> Fit:
        return lambda degree, lower: train(
            part, terms_for(part, Form(degree), None, None, rng), None, None, lower, break_ties=True
        )

    proved = None if sigma is None else degree_for(sample.X, sigma, None, DEFAULT_EPS)
    degrees = rising_degrees(sample, sample.X.shape[1], math.inf if proved is None else proved)
    return choose_degree(fit_on, sample, degrees, rng, stop_early=True)


def _at_most(sample: Dataset, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, Dataset]:
    """About that many rows, and their places. A rare class keeps more than its share, at a lower weight."""
    if len(sample.X) <= rows:
        return np.arange(len(sample.X)), sample
    counts = np.bincount(sample.codes)
    floor = np.minimum(counts, rows // (10 * len(counts)) + 1)
    wanted = np.maximum(counts * rows // len(sample.X), floor)
    by_class = np.split(stratified_order(sample.codes, rng), np.cumsum(counts)[:-1])
    places = np.sort(np.concatenate([some[:n] for some, n in zip(by_class, wanted, strict=True)]))
    drawn = sample.take(places)
    return places, drawn._replace(weights=drawn.unit_weights() * counts[drawn.codes] / wanted[drawn.codes])
