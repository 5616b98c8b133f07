"""Scoring one candidate on rows that its fit did not see, and counting the work that this takes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.types import AnyArray
from ...solver.backends.rows import DenseRows
from ..data.inputs import Dataset
from ..data.splits import folds, standard_error
from ..features.feature_map import Form, Loss, build_features, project
from ..fitting.smooth_losses import SOFT_MARGIN, ConjugateGradients, SmoothLoss
from .geometry import Geometry, Kernels, Projections
from .validation import Design, leave_one_out, orthogonal_design, row_losses

SLIGHT, CLEAR, SURE, DECISIVE = 0.25, 0.5, 1.0, 3.0  # the standard errors by which a challenger must win
FAR = 0.75  # a ratio of losses that nothing is likely to make up

_PARTS = 3  # a geometry that reads labels is learned without each of these in turn, and validated there
_KERNEL_PENALTIES = 10.0 ** np.arange(-3.0, 2.1, 0.5)
_LISTED_PENALTIES = 30 * _KERNEL_PENALTIES  # listed terms have variance 1, far above the kernel's
_LEAST_PENALTY = 1e-4  # below it, single precision no longer guides the descent
_STRIDES = {"logistic": 10**0.5, "soft_hinge": 2.0}  # between the penalties that are tried
_SCORE_SCALES = {"logistic": 4.0, "soft_hinge": SOFT_MARGIN}  # over the scores of least squares
_MOST_STEPS = 60  # of descent, for each penalty
_TILT = 1.5e-3  # the share of the loss that an e-fold penalty is worth, so that near ties go to the larger
_BLEND = 1 / 3  # the share of a second model's scores
_MATERIAL = 1.004  # the ratio of losses that is worth its terms
_CHARGE, _FEW_ROWS = 0.45, 600  # the charge for effective terms on the fewest rows, and where it is halved
_HANDFUL = 20  # on so few rows that charge would leave a constant
_NEGLIGIBLE = 3e-4  # a gain in the mean loss, for which a coin scores 1


class Configuration(NamedTuple):
    """A form in a geometry, less its penalty."""

    geometry: Geometry = Geometry()
    degree: int = 4
    spread: float = 0.5  # the mean of |t|^2 in the kernel (1 + t.t')^degree
    landmarks: int | None = None
    bend: float = 0.0
    boxes: int = 0
    loss: Loss = "squares"
    flip_rate: float = 0.0

    @property
    def polynomial_part(self) -> "Configuration":
        return self._replace(bend=0.0, boxes=0)

    def form(self, penalty: float) -> Form:
        width = 1.0 if self.landmarks is None else 1 / math.sqrt(self.degree * self.spread)
        shared = {name: getattr(self, name) for name in self._fields if name in Form._fields}
        return Form(penalty=penalty, width=width, scaling=self.geometry.scaling, **shared)


class Trial(NamedTuple):
    """A candidate at its best penalty, with each row's out-of-sample scores and loss."""

    candidate: Configuration
    penalty: float
    effective_terms: float
    scores: np.ndarray  # (rows, outputs)
    losses: np.ndarray  # NaN at rows that it was given up before reaching
    groups: np.ndarray | None

    @property
    def mean_loss(self) -> float:
        return float(self.losses.mean())

    def beats(self, other: "Trial", standard_errors: float) -> bool:
        validated = ~np.isnan(self.losses + other.losses)
        gains = (other.losses - self.losses)[validated]
        extra_terms = self.effective_terms - other.effective_terms
        charge = _complexity_charge(other.losses[validated].mean(), extra_terms, len(validated))
        noise = standard_error(gains, None if self.groups is None else self.groups[validated])
        return bool(gains.mean() > _NEGLIGIBLE + charge + standard_errors * noise)


class Trials:
    """Runs each candidate once. ``work`` counts multiplications roughly, so no clock enters a choice."""

    def __init__(self, sample: Dataset, spare: Dataset, seed: int) -> None:
        self.work = 0.0
        self.done: dict[Configuration, Trial] = {}
        self.targets, self._weights = sample.targets(), sample.unit_weights()
        self._classes, self._dim, self._seed = len(sample.classes), sample.X.shape[1], seed
        self._groups, self.projections = sample.groups, Projections(sample, seed, spare)
        self._taught = [
            (Projections(teacher, seed, helpers, self.projections.warp), rows)
            for teacher, helpers, rows in _lessons(sample, spare, seed)
        ]
        self._kernels: dict[tuple[Geometry, int, int], Kernels] = {}  # the latest only, since it is large
        self._designs: dict[Configuration, list[Design]] = {}

    def run(self, candidate: Configuration, promising: Callable[[Trial], bool] = lambda _: True) -> Trial:
        """Least squares. What reads labels is validated part by part, for as long as it is ``promising``."""
        if candidate in self.done:
            return self.done[candidate]
        listed = candidate.landmarks is None
        penalties = _LISTED_PENALTIES if listed else _KERNEL_PENALTIES
        penalties = penalties[penalties <= len(self.targets) / (0.5 if listed else 20)]  # rows must count
        scores = np.zeros((len(self.targets), len(penalties), self.targets.shape[1]), np.float32)
        validated, self._designs[candidate] = np.zeros(len(scores), bool), []
        for version, (projections, rows) in enumerate(self._versions(candidate)):
            design = self._design(candidate, projections, version)
            self._designs[candidate].append(design)
            self.work += design.columns.size * (design.columns.shape[1] + self._dim / 3)
            scores[rows] = leave_one_out(design, self.targets, penalties, self._groups)[rows]
            validated |= rows
            tried = row_losses(scores[validated], self.targets[validated], self._weights[validated])
            means, effective_terms = tried.mean(axis=0), design.squares @ design.inverse_diagonals(penalties)
            means += _NEGLIGIBLE + _complexity_charge(means.min(), effective_terms, len(scores))
            best = int(np.argmin(means * (1 - _TILT * np.log(penalties))))
            losses = np.full(len(scores), np.nan)
            losses[validated] = tried[:, best]
            penalty, own = float(penalties[best]), scores[:, best].copy()
            trial = Trial(candidate, penalty, design.effective_terms(penalty), own, losses, self._groups)
            if not promising(trial):
                break
        self.done[candidate] = trial
        return trial

    def adds_to(self, leader: Trial, trial: Trial) -> bool:
        """Whether a blend of their scores beats the leader, which foretells a fit with the terms of both."""
        rows, losses = ~np.isnan(trial.losses), trial.losses.copy()
        blend = (1 - _BLEND) * leader.scores[rows] + _BLEND * trial.scores[rows]
        losses[rows] = row_losses(blend[:, None], self.targets[rows], self._weights[rows])[:, 0]
        return leader._replace(losses=_MATERIAL * losses).beats(leader, CLEAR)

    def keep_only(self, *trials: Trial) -> None:
        """Free the matrices of every candidate but these, which may yet be extended or refitted."""
        wanted = {key for trial in trials for key in (trial.candidate, trial.candidate.polynomial_part)}
        self._designs = {key: designs for key, designs in self._designs.items() if key in wanted}

    def refit(self, squares: Trial, name: Loss, flip_rate: float, work_limit: float) -> Trial:
        """The same terms under another smooth loss, with the penalty moved for as long as that helps.

        With flips the penalty stays where it starts: that loss is not convex, so one Newton step can badly
        flatter a fit that has written off the rows that it gets wrong.
        """
        candidate = squares.candidate._replace(loss=name, flip_rate=flip_rate)
        losses = [SmoothLoss(name, y, self._weights, flip_rate, self._classes) for y in self.targets.T]
        designs, start = self._designs[squares.candidate], _first_penalty(squares, name, flip_rate)
        matrices = (DenseRows(design.leading(squares.penalty)) for design in designs)
        descents = [[ConjugateGradients(rows, np.zeros(rows.shape[1])) for _ in losses] for rows in matrices]

        def at(penalty: float) -> Trial:
            scores = np.empty(self.targets.shape)
            for (_, rows), own in zip(self._versions(candidate), descents, strict=True):
                for output, (descent, loss) in enumerate(zip(own, losses, strict=True)):
                    penalties = penalty * (np.arange(len(descent.coef)) > 0)
                    descent.run(loss, penalties, descent.steps + _MOST_STEPS)
                    scores[rows, output] = descent.left_out_scores(loss, penalties, rows, self._groups)
                    self.work += len(scores) * len(penalties) ** 2
            tried = row_losses(scores[:, None] / _SCORE_SCALES[name], self.targets, self._weights)
            effective_terms = designs[-1].effective_terms(squares.penalty * penalty / start)
            return Trial(candidate, float(penalty), effective_terms, scores, tried[:, 0], self._groups)

        best = at(start)
        for stride in () if flip_rate else (1 / _STRIDES[name], _STRIDES[name]):
            first = best
            while self.work < work_limit and _LEAST_PENALTY <= best.penalty * stride <= len(self.targets):
                trial = at(best.penalty * stride)
                if not trial.beats(best, CLEAR if stride < 1 and name == "logistic" else 0):
                    break
                best = trial
            if best is not first:
                break
        self.done[candidate] = best
        return best

    def growth(self, before: Trial, after: Trial) -> float:
        """The factor by which the effective terms have grown, at the earlier penalty."""
        return self._designs[after.candidate][-1].effective_terms(before.penalty) / before.effective_terms

    def refit_sizes(self, squares: Trial) -> list[int]:
        """The number of terms in each of the fits that ``refit`` makes at one penalty."""
        designs = self._designs[squares.candidate]
        return [design.leading(squares.penalty).shape[1] for design in designs] * self.targets.shape[1]

    def _design(self, candidate: Configuration, projections: Projections, version: int) -> Design:
        """Piecewise linear terms extend the matrices of their polynomial, which has been tried before."""
        form, geometry = candidate.form(1.0), candidate.geometry
        points, key = self.projections.points(geometry.scaling), (geometry, form.landmarks or 0, version)
        if candidate.bend:
            polynomial = self._designs[candidate.polynomial_part][version if geometry.uses_labels else 0]
            columns = polynomial.leading(self.done[candidate.polynomial_part].penalty)[:, 1:]
            terms = np.hstack([columns, projections.piecewise(form, points)])
        elif form.landmarks is None:
            features, penalties = build_features(points, form, None, None, np.random.default_rng(self._seed))
            terms = np.multiply(features(points)[:, 1:], penalties[1:] ** -0.5, dtype=np.float32)
        else:
            if key not in self._kernels:
                projected = project(points, None, projections.frame(geometry))
                self._kernels = {key: Kernels(projected, form, self._seed)}
            terms = self._kernels[key].terms(form)
        return orthogonal_design(terms, self._weights)

    def _versions(self, candidate: Configuration) -> list[tuple[Projections, np.ndarray]]:
        """Where a geometry is learned, and the rows at which that version of it may be validated."""
        reads_labels = candidate.geometry.uses_labels or candidate.boxes
        return self._taught if reads_labels else [(self.projections, np.ones(len(self.targets), bool))]


def _lessons(sample: Dataset, spare: Dataset, seed: int) -> list[tuple[Dataset, Dataset, np.ndarray]]:
    """Rows whose labels a geometry may read, spare ones, and the rows of the sample that then validate it.

    One such set is enough if the spare rows hold as many of every class as the other parts would.
    """
    count, part = len(sample.X), folds(sample, _PARTS, np.random.default_rng(seed))
    shown, own = (np.bincount(rows.codes[:count], minlength=len(sample.classes)) for rows in (spare, sample))
    if np.all(shown >= own * (1 - 1 / _PARTS)):
        return [(spare.take(slice(count)), spare.take(slice(count, None)), part >= 0)]
    return [(sample.take(part != each), spare, part == each) for each in np.unique(part)]


def _complexity_charge(mean_loss: float, terms: AnyArray, rows: int) -> AnyArray:
    """A charge for effective terms: on few noisy rows, a flexible fit often validates well by chance."""
    return (rows > _HANDFUL) * _CHARGE / (1 + rows / _FEW_ROWS) * mean_loss**2 * terms / rows


def _first_penalty(squares: Trial, name: Loss, flip_rate: float) -> float:
    """One that leaves about as many effective terms as least squares had.

    A row's curvature is about a quarter of the mean loss, or a tenth under the soft hinge. Flips flatten the
    scores that least squares saw, and the true ones are larger.
    """
    curvature = max(squares.mean_loss, 0.05) / (4 if name == "logistic" else 10)
    return max(squares.penalty * curvature * (1 - 2 * flip_rate) ** 1.5, 10 * _LEAST_PENALTY)
