"""The order in which ``learn`` tries candidates: the simple models, then a greedy walk among kernels."""

from collections.abc import Callable, Iterable

import numpy as np

from ..inputs import Sample
from ..scaling import two_valued
from ..subspace import MAX_FEATURES
from .geometry import Geometry, Stretch
from .trials import Candidate, Trial, Trials
from .validation import flip_rate

STAGES = 9
_STAGE_WORK = 5e9  # a stage starts no new trial after this much, times the budget
_FIRST_LANDMARKS = 200  # enough to rank degrees and geometries
_MOST_LANDMARKS = 1600
_FINAL_WORK = 5e10  # rows x landmarks^2 in the last fit, times the budget
_FINAL_ENTRIES = 1e8  # rows x landmarks, so that its matrix stays in memory
_MAX_LISTED_FEATURES = 1_000  # with more, a nearly flat kernel stands for the linear model
_MAX_METRIC_FEATURES = 512
_MAX_BENT_FEATURES = 400
_FEWEST_ROWS = 100  # for anything that is learned from the labels besides the coefficients
_FEWEST_ROWS_FOR_BOXES, _MOST_BOXES = 1_000, 300
# Ratios of losses: what a sum of two models may make up, what more terms may, and what nothing is likely to.
_NEAR, _BEHIND, _FAR = 1.03, 1.15, 0.75
_MOST_FITS = 8  # of one logistic trial on clean labels, where least squares is about as good
_CROWDED = 0.2  # the effective terms for each landmark at which more landmarks may help
_SOLVED = 0.004  # a mean loss that leaves no geometry anything to gain: about one mistake in 1,000 rows
_SLIGHT, _CLEAR, _SURE, _DECISIVE = 0.25, 0.5, 1.0, 3.0  # the standard errors by which a challenger must win


class Search:
    """Holds the best linear, additive and kernel trials so far, and challenges them stage by stage."""

    linear: Trial
    additive: Trial
    best: Trial

    def __init__(self, sample: Sample, final_rows: int, budget: float, seed: int) -> None:
        self.trials = Trials(sample, seed)
        self._rows, self._dim = sample.X.shape
        self._outputs, self._budget = len(sample.positives), budget
        self._plain = Geometry("mixed" if two_valued(sample.X).any() else "robust")
        affordable = min((budget * _FINAL_WORK / final_rows) ** 0.5, budget * _FINAL_ENTRIES / final_rows)
        self._most_landmarks = int(min(affordable, _MOST_LANDMARKS * budget**0.5, 6400))
        self._first_landmarks = max(100, min(_FIRST_LANDMARKS, self._most_landmarks))
        self._limit = 0.0

    def run(self, announce: Callable[[str], None]) -> Trial:
        stages = {
            "simple model": self._simple,
            "degree": self._degree,
            "scaling": self._scaling,
            "metric": self._metric,
            "subspace": self._subspace,
            "boxes": self._boxes,
            "landmarks": self._landmarks,
            "bends": self._bends,
            "loss and penalty": self._loss,
        }
        for name, stage in stages.items():
            announce(f"choosing the {name}")
            self._limit = self.trials.work + self._budget * _STAGE_WORK
            stage()
        return self.best

    @property
    def _worth_going_on(self) -> bool:
        return self.trials.work < self._limit and self.best.losses.mean() > _SOLVED

    def _challenge(self, candidates: Iterable[Candidate], standard_errors: float) -> bool:
        """Try these while the stage's work lasts, and say whether the best trial changed."""
        before = self.best
        for candidate in candidates:
            if self._worth_going_on and candidate not in self.trials.done:
                trial = self.trials.run(candidate, self.best)
                if trial.beats(self.best, 0) and trial.beats(before, standard_errors):
                    self.best = trial
                self.trials.keep_only(self.linear, self.additive, self.best)
        return self.best is not before

    def _climb(self, *moves: tuple[float, float]) -> None:
        """Multiply the degree and the spread by these factors for as long as that helps."""
        while True:
            now = self.best.candidate
            steps = (now._replace(degree=int(now.degree * a), spread=now.spread * b) for a, b in moves)
            allowed = (step for step in steps if 2 <= step.degree <= 256 and 1 / 32 <= step.spread <= 2)
            if not any(self._challenge([step], _SLIGHT) for step in allowed):
                return

    def _in(self, **changes: object) -> Candidate:
        """The best candidate with its geometry changed."""
        now = self.best.candidate
        return now._replace(geometry=now.geometry._replace(**changes))  # type: ignore[arg-type]

    def _simple(self) -> None:
        line = Candidate(self._plain, degree=1)
        if self._dim > _MAX_LISTED_FEATURES:
            line = Candidate(self._plain, 2, 1 / 32, _MAX_LISTED_FEATURES)
        self.linear = self.additive = self.best = self.trials.run(line)
        if self._dim <= _MAX_BENT_FEATURES and self._rows >= _FEWEST_ROWS:
            for bend in (2.0, 16.0):
                if not self._challenge([line._replace(bend=bend)], _SLIGHT):
                    break
        self.additive = self.best

    def _degree(self) -> None:
        first = Candidate(self._plain, landmarks=self._first_landmarks)
        self.best = self.trials.run(first)
        self._challenge([first._replace(degree=16)], _SLIGHT)
        if self.best.candidate != first or self._dim <= 4:  # in few dimensions, a pattern can be fine
            self._challenge([first._replace(degree=64)], _SLIGHT)
        self._climb((2, 1), (0.5, 1))

    def _scaling(self) -> None:
        self._challenge((self._in(scaling=scaling) for scaling in ("rank", "range")), _CLEAR)
        if 1 < self._dim <= min(_MAX_METRIC_FEATURES, self._rows / 5):
            self._challenge([self._in(whiten=True)], _CLEAR)
        self._climb((2, 0.25), (2, 1), (0.5, 1), (0.5, 4))

    def _metric(self) -> None:
        if not (1 < self._dim <= _MAX_METRIC_FEATURES and self._rows >= _FEWEST_ROWS):
            return
        kinds = [True, False]
        for _ in range(3):
            now = self.best.candidate
            form = now.form(self.best.penalty)
            steps = (self._in(stretches=(*now.geometry.stretches, Stretch(form, kind))) for kind in kinds)
            if not self._challenge(steps, _SURE):
                break
            kinds = [self.best.candidate.geometry.stretches[-1].diagonal]
        if self.best.candidate.geometry.stretches:
            self._climb((2, 1), (0.5, 1))

    def _subspace(self) -> None:
        direction_work = self._rows * self._dim * (self._dim * (2 + 2 * self._outputs) + 1000)
        self._limit += 20 * self._budget * _STAGE_WORK
        affordable = self.trials.work + 2 * direction_work < self._limit
        if not (affordable and 6 <= self._dim <= MAX_FEATURES and self._rows >= max(400, 3 * self._dim)):
            return
        for rank in range(1, min(self._dim // 2, 8) + 1):
            geometry = self._plain._replace(subspace=rank)
            won = self._challenge([Candidate(geometry, 8, landmarks=self._first_landmarks // 2)], _SURE)
            self.trials.work += direction_work
            if rank > 1 and not won and not self._within_reach(rank):  # one direction of an XOR says nothing
                break
        if self.best.candidate.geometry.subspace:
            self._climb((2, 1), (0.5, 1))

    def _within_reach(self, rank: int) -> bool:
        """Whether the last direction helped, and left so little to make up that a further one may win."""
        by_rank = {candidate.geometry.subspace: trial for candidate, trial in self.trials.done.items()}
        if rank > 3 or rank not in by_rank:
            return False
        last = by_rank[rank]
        return last.beats(by_rank[rank - 1], _DECISIVE) and last._replace(losses=_FAR * last.losses).beats(
            self.best, 0
        )

    def _boxes(self) -> None:
        """Add boxes to the additive model. They may be a little behind, since a kernel can join them."""
        if self._dim <= _MAX_BENT_FEATURES and self._rows >= _FEWEST_ROWS_FOR_BOXES and self._worth_going_on:
            leader = min(self.additive, self.best, key=_mean_loss)
            candidate = self.linear.candidate._replace(bend=8.0, boxes=min(self._rows // 10, _MOST_BOXES))
            trial = self.trials.run(candidate, leader._replace(losses=_NEAR * leader.losses))
            if not np.isnan(trial.losses).any() and trial.beats(self.additive, _CLEAR):
                self.additive = trial

    def _landmarks(self) -> None:
        self._limit += 4 * self._budget * _STAGE_WORK
        while True:
            now = self.best.candidate
            count = now.landmarks or 0
            more = min(2 * count, self._most_landmarks)
            if count >= self._rows or more < 1.2 * count or self.best.freedom < _CROWDED * count:
                return
            if _BEHIND * _mean_loss(self.additive) < _mean_loss(self.best):
                return
            before, larger = self.best, now._replace(landmarks=more)
            self._challenge([larger], 0)
            if self.best.freedom > _CROWDED * more:
                self._climb((2, 1))
            if not self.best.beats(before, _SURE):
                return

    def _bends(self) -> None:
        """Add the additive model's terms to the kernel's, unless that model is far behind."""
        if self._dim > _MAX_BENT_FEATURES or self._rows < _FEWEST_ROWS:
            return
        boxes = self.additive.candidate.boxes
        if _mean_loss(self.additive) < _BEHIND * _mean_loss(self.best):
            for bend in (0.25,) if boxes else (0.25, 2.0):
                if not self._challenge([self.best.candidate._replace(bend=bend, boxes=boxes)], _SLIGHT):
                    break

    def _loss(self) -> None:
        """Choose among the finalists, of which the linear one wins unless it is beaten; then choose its loss.

        Where labels seem flipped, a winner for two classes gets the loss that allows for it outright: its
        approximate leave-one-out scores are not comparable with the others'.
        """
        self._limit += 2 * self._budget * _STAGE_WORK
        rivals = [trial for trial in (self.best, self.additive) if trial is not self.linear]
        leader = min([*rivals, self.linear], key=_mean_loss)
        flips = flip_rate(leader.scores, self.trials.targets)
        hopeless = leader.beats(self.linear, _DECISIVE) and _mean_loss(leader) < _FAR * _mean_loss(
            self.linear
        )
        baseline = self.trials.logistic(self.linear, 0.0, 0.0 if hopeless or flips else self._limit)
        rivals = [trial for trial in rivals if not leader.beats(trial, _DECISIVE)]
        # Each finalist under least squares, and under the plain logistic loss if that is in question.
        pairs = [(trial, trial if flips else self._logistic(trial, 0.0)) for trial in rivals]
        squares, logistic = min(
            pairs, key=lambda pair: sum(map(_mean_loss, pair)), default=(self.linear, baseline)
        )
        challenger = min(squares, logistic, key=_mean_loss)
        if not all(challenger.beats(line, _SLIGHT) for line in (self.linear, baseline)):
            squares, logistic = self.linear, baseline
        if flips:
            robust = self._logistic(squares, flips)
            # A class against many others has few rows of its own, and that loss may write them off.
            failed = self._outputs > 1 and _mean_loss(robust) > _NEAR * _mean_loss(squares)
            self.best = squares if failed else robust
        else:
            self.best = squares if squares.beats(logistic, 2 * _SURE) else logistic

    def _logistic(self, squares: Trial, flips: float) -> Trial:
        """The trial under the logistic loss, unless a Hessian for each class would be too much work."""
        fits = self._outputs * self.trials.versions(squares.candidate)
        work = fits * self._rows * min(squares.candidate.landmarks or 0, self._rows) ** 2
        affordable = work < self._budget * _STAGE_WORK * (3 if flips else 0.5)
        if not affordable or (fits > _MOST_FITS and not flips):
            return squares
        return self.trials.logistic(squares, flips, self._limit if self._outputs == 1 else 0.0)


def _mean_loss(trial: Trial) -> float:
    return float(trial.losses.mean())
