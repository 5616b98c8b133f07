"""Scoring one candidate on rows that its fit did not see, and counting the work that this takes."""

import math
from typing import NamedTuple

import numpy as np

from ..features import Form, Loss
from ..inputs import Sample
from ..smooth_losses import Descent, SmoothLoss, Terms
from .geometry import Frames, Geometry, design_of
from .validation import Design, leave_one_out, row_losses

_PARTS = 3  # a geometry that reads labels is learned without each of these in turn, and judged there
_KERNEL_PENALTIES = 10.0 ** np.arange(-3.0, 2.1, 0.5)
_LISTED_PENALTIES = 30 * _KERNEL_PENALTIES  # listed terms have variance 1, far above the kernel's
_LEAST_PENALTY = 1e-4  # below it, single precision no longer guides the descent
_STRIDE = 10**0.5  # between the penalties that the logistic loss tries
_LOGISTIC_SCALE = 4  # its scores are about this many times those of least squares
_MOST_STEPS = 60  # of descent, for each penalty
_TILT = 1.5e-3  # the share of the loss that an e-fold penalty is worth, so that near ties go to the larger
_NEGLIGIBLE = 3e-4  # a gain in the mean loss, for which a coin scores 1


class Candidate(NamedTuple):
    """A form in a geometry, less its penalty."""

    geometry: Geometry = Geometry()
    degree: int = 4
    spread: float = 0.5  # the mean of |t|^2 in the kernel (1 + t.t')^degree
    landmarks: int | None = None
    bend: float = 0.0
    boxes: int = 0
    loss: Loss = "squares"
    flip_rate: float = 0.0

    def form(self, penalty: float) -> Form:
        width = 1.0 if self.landmarks is None else 1 / math.sqrt(self.degree * self.spread)
        scaling = self.geometry.scaling
        return Form(
            self.degree,
            self.loss,
            penalty,
            width,
            self.landmarks,
            scaling,
            self.bend,
            self.boxes,
            self.flip_rate,
        )


class Trial(NamedTuple):
    """A candidate at its best penalty, with each row's out-of-sample scores and loss."""

    candidate: Candidate
    penalty: float
    freedom: float  # the effective number of terms
    scores: np.ndarray  # (rows, outputs)
    losses: np.ndarray  # NaN at rows that it was given up before reaching

    def beats(self, other: "Trial", standard_errors: float) -> bool:
        gains = other.losses - self.losses
        gains = gains[~np.isnan(gains)]
        return bool(gains.mean() > _NEGLIGIBLE + standard_errors * gains.std() / math.sqrt(len(gains)))


class Trials:
    """Runs each candidate once. ``work`` counts multiplications roughly, so no clock enters a choice."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self.work = 0.0
        self.done: dict[Candidate, Trial] = {}
        self.targets, self._weights = sample.targets(), sample.unit_weights()
        self._classes, self._seed = len(sample.classes), seed
        self._part = np.argsort(sample.stratified_order(np.random.default_rng(seed))) % _PARTS
        self._whole = Frames(sample, seed)
        self._without = [self._whole.among(self._part != part) for part in range(_PARTS)]
        self._designs: dict[Candidate, list[Design]] = {}

    def run(self, candidate: Candidate, rival: Trial | None = None) -> Trial:
        """Least squares. A geometry that reads labels is given up as soon as it is behind its ``rival``."""
        if candidate in self.done:
            return self.done[candidate]
        listed = candidate.landmarks is None
        penalties = _LISTED_PENALTIES if listed else _KERNEL_PENALTIES
        penalties = penalties[
            penalties <= len(self.targets) / (0.5 if listed else 20)
        ]  # rows must still count
        scores = np.zeros((len(self.targets), len(penalties), self.targets.shape[1]), np.float32)
        judged, self._designs[candidate] = np.zeros(len(scores), bool), []
        for frames, rows in self._judges(candidate):
            points = frames.points(candidate.geometry.scaling, every_row=True)
            form, frame = candidate.form(1.0), frames.frame(candidate.geometry)
            design = design_of(points, form, frame, frames.ramps(form), self._weights, self._seed)[1]
            self._designs[candidate].append(design)
            self.work += design.columns.size * (design.columns.shape[1] + points.shape[1] / 3)
            scores[rows], judged = leave_one_out(design, self.targets, penalties)[rows], judged | rows
            tried = row_losses(scores[judged], self.targets[judged], self._weights[judged])
            best = int(np.argmin((tried.mean(axis=0) + _NEGLIGIBLE) * (1 - _TILT * np.log(penalties))))
            losses = np.full(len(scores), np.nan)
            losses[judged] = tried[:, best]
            freedom = float(design.squares @ design.inverse_diagonals(penalties)[:, best])
            trial = Trial(candidate, float(penalties[best]), freedom, scores[:, best].copy(), losses)
            if rival and not trial.beats(rival, 0):
                break
        self.done[candidate] = trial
        return trial

    def keep_only(self, *trials: Trial) -> None:
        """Free the matrices of every candidate but these, which ``logistic`` may yet be given."""
        wanted = {trial.candidate for trial in trials}
        self._designs = {key: designs for key, designs in self._designs.items() if key in wanted}

    def logistic(self, squares: Trial, flip_rate: float, work_limit: float) -> Trial:
        """The same terms under the logistic loss, with the penalty moved for as long as that helps.

        With flips the penalty stays where it starts: that loss is not convex, so one Newton step can badly
        flatter a fit that has written off the rows that it gets wrong.
        """
        candidate = squares.candidate._replace(loss="logistic", flip_rate=flip_rate)
        losses = [SmoothLoss("logistic", y, self._weights, flip_rate, self._classes) for y in self.targets.T]
        designs = self._designs[squares.candidate]
        descents = [[_descent(design.columns) for _ in losses] for design in designs]

        def at(penalty: float) -> Trial:
            scores = np.empty(self.targets.shape)
            for (_, rows), own in zip(self._judges(candidate), descents, strict=True):
                for output, (descent, loss) in enumerate(zip(own, losses, strict=True)):
                    penalties = penalty * (np.arange(len(descent.coef)) > 0)
                    descent.run(loss, penalties, descent.steps + _MOST_STEPS)
                    scores[rows, output] = descent.left_out_scores(loss, penalties)[rows]
                    self.work += len(scores) * len(penalties) ** 2
            tried = row_losses(scores[:, None] / _LOGISTIC_SCALE, self.targets, self._weights)
            return Trial(candidate, float(penalty), squares.freedom, scores, tried[:, 0])

        # A row's curvature is about a quarter of the loss, so the same penalty would leave fewer effective
        # terms. Flips flatten the scores that least squares saw, and the true ones are larger.
        scale = max(squares.losses.mean(), 0.05) / 4 * (1 - 2 * flip_rate) ** 1.5
        best = at(max(squares.penalty * scale, 10 * _LEAST_PENALTY))
        for stride in () if flip_rate else (1 / _STRIDE, _STRIDE):
            first = best
            while self.work < work_limit and _LEAST_PENALTY <= best.penalty * stride <= len(self.targets):
                trial = at(best.penalty * stride)
                if not trial.beats(best, 0.5 if stride < 1 else 0):
                    break
                best = trial
            if best is not first:
                break
        self.done[candidate] = best
        return best

    def versions(self, candidate: Candidate) -> int:
        """How many fits it takes to judge the candidate."""
        return len(self._judges(candidate))

    def _judges(self, candidate: Candidate) -> list[tuple[Frames, np.ndarray]]:
        """Where a geometry is learned, and the rows at which that version of it may be judged."""
        if not (candidate.geometry.uses_labels or candidate.boxes):
            return [(self._whole, self._part >= 0)]
        return [(frames, self._part == part) for part, frames in enumerate(self._without)]


def _descent(columns: np.ndarray) -> Descent:
    return Descent(Terms(lambda: [(slice(None), columns)]), *columns.shape)
