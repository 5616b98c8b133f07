"""Scoring one candidate on rows that its fit did not see, and counting the work that this takes."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..features import Form, build_features, project
from ..inputs import Sample
from .geometry import Frames, Geometry
from .validation import PENALTIES, Design, cross_validate, leave_one_out, orthogonal_design, row_losses

_PARTS = 3  # a geometry that reads labels is learned without each of these in turn, and judged there
_LISTED_PENALTIES = 10.0 ** np.arange(-2, 3)  # listed terms have variance 1, far above the kernel's


class Candidate(NamedTuple):
    """A form in a geometry, less its penalty. The loss "squares" is the stand-in that is quickest to rank."""

    geometry: Geometry = Geometry()
    degree: int = 4
    spread: float = 0.5  # the mean of |t|^2 in the kernel (1 + t.t')^degree
    landmarks: int | None = 400
    loss: str = "squares"

    def form(self, penalty: float) -> Form:
        width = 1.0 if self.landmarks is None else 1 / math.sqrt(self.degree * self.spread)
        return Form(self.degree, self.loss, penalty, width, self.landmarks, self.geometry.scaling)


class Trial(NamedTuple):
    """A candidate at its best penalty, with the out-of-sample loss of each row."""

    candidate: Candidate
    penalty: float
    terms: int
    losses: np.ndarray

    def beats(self, other: "Trial", standard_errors: float) -> bool:
        gains = other.losses - self.losses
        return bool(gains.mean() > 1e-6 + standard_errors * gains.std() / math.sqrt(len(gains)))


class Trials:
    """Runs each candidate once. ``work`` counts multiplications roughly, so no clock enters a choice."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self.work = 0.0
        self.done: dict[Candidate, Trial] = {}
        self._X, self._seed = np.asarray(sample.X, np.float64), seed
        self._targets, self._weights = sample.targets(), sample.unit_weights()
        self._place = np.argsort(sample.stratified_order(np.random.default_rng(seed)))
        self._whole = Frames(sample, seed)
        self._without = [Frames(sample.take(self._place % _PARTS != part), seed) for part in range(_PARTS)]
        self._design = functools.lru_cache(1)(self._new_design)  # the losses of one form share it

    def run(self, candidate: Candidate, near: float = 1.0) -> Trial:
        """``near`` is a good penalty for least squares; the other losses try those around it."""
        if candidate not in self.done:
            if candidate.loss == "squares":
                penalties, (terms, predictions) = PENALTIES, self._leave_one_out(candidate)
            else:
                penalties = _LISTED_PENALTIES if candidate.landmarks is None else _around(near)
                terms, predictions = self._cross_validate(candidate, penalties)
            losses = row_losses(predictions, self._targets, self._weights)
            # Ties go to the larger penalty, but none may be so large that it outweighs every row.
            usable = penalties <= len(self._X) / (1 if candidate.landmarks is None else 20)
            best = int(np.argmin((losses.mean(axis=0) - 1e-6 * np.log(penalties))[usable]))
            self.done[candidate] = Trial(candidate, float(penalties[best]), terms, losses[:, best].copy())
        return self.done[candidate]

    def _leave_one_out(self, candidate: Candidate) -> tuple[int, np.ndarray]:
        judges = self._without if candidate.geometry.uses_labels else [self._whole]
        predictions = np.empty((len(self._X), len(PENALTIES), self._targets.shape[1]), np.float32)
        for part, frames in enumerate(judges):
            design = self._design(candidate, frames)
            unseen = self._place % len(judges) == part
            predictions[unseen] = leave_one_out(design, self._targets)[unseen]
        return len(design.squares), predictions

    def _cross_validate(self, candidate: Candidate, penalties: np.ndarray) -> tuple[int, np.ndarray]:
        """One frame serves all folds, so these trials are comparable only within a geometry."""
        design = self._design(candidate._replace(loss="squares"), self._whole)
        folds = min(5 if len(self._X) * self._targets.shape[1] > 1500 else 10, len(self._X))
        self.work += 10 * design.columns.size * folds * len(penalties) * self._targets.shape[1]
        fold_of = self._place % folds
        return len(design.squares), cross_validate(design, self._targets, fold_of, candidate.loss, penalties)

    def _new_design(self, candidate: Candidate, frames: Frames) -> Design:
        geometry, rng = candidate.geometry, np.random.default_rng(self._seed)
        points = project(self._X, frames.warp(geometry.scaling), frames.frame(geometry))
        features, growth = build_features(points, candidate.form(1.0), None, None, rng)
        terms = features(points)[:, 1:] / np.sqrt(growth[1:])
        self.work += terms.size * (terms.shape[1] + points.shape[1] / 3)
        return orthogonal_design(terms, self._weights)


def _around(penalty: float) -> np.ndarray:
    """Six of ``PENALTIES``, mostly below this one: the hinge needs less than least squares does."""
    start = np.clip(np.abs(PENALTIES - penalty).argmin() - 4, 0, len(PENALTIES) - 6)
    return PENALTIES[start : start + 6]
