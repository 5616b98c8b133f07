"""The order in which ``learn`` tries candidates: the simple models, then a greedy walk among kernels."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from ..data.inputs import Dataset
from ..features.scaling import two_valued
from ..features.subspace import MAX_FEATURES
from .finalists import choose
from .geometry import Geometry, Stretch
from .trials import CLEAR, FAR, SLIGHT, SURE, Configuration, Trial, Trials

STAGES = 9
_STAGE_WORK = 5e9  # a stage starts no new trial after this much, times the budget
_FIRST_LANDMARKS = 200  # enough to rank degrees and geometries
_MANY_ROWS, _AMPLE = 2_000, 0.27  # half of those do on many rows, if the effective terms are under this share
_SEARCHED_LANDMARKS = 800  # one more doubling is left to the last fit
_MOST_LANDMARKS, _MOST_DEGREE = 1600, 256
_FINAL_WORK = 5e10  # rows x landmarks^2 in the last fit, times the budget
_FINAL_ENTRIES = 1e8  # rows x landmarks, so that its matrix stays in memory
_MAX_LISTED_FEATURES = 2_000  # with more, a nearly flat kernel stands for the linear model
_FLAT_LANDMARKS = 1_000
_MAX_METRIC_FEATURES = 512
_MAX_ADDITIVE_FEATURES = 400
_FEWEST_ROWS = 100  # for anything that is learned from the labels besides the coefficients
_FEWEST_ROWS_FOR_BOXES, _MOST_BOXES = 1_000, 300
_BEHIND = 1.15  # the ratio of losses that more landmarks may make up
_SATURATED = 0.25  # the effective terms for each landmark at which more landmarks may help
_LITTLE_GROWTH, _MUCH_GROWTH = 1.2, 1.35  # the growth of the effective terms when the landmarks are doubled
_GAINFUL = 0.985  # the ratio of losses, in one doubling, that promises a gain from the next
_UNEXPLAINED = 0.3  # a mean loss that leaves room for a hidden parity
_NOT_ADDITIVE = 0.75  # the additive model's share of a constant's loss: it can explain none of a parity
_SOLVED = 0.004  # a mean loss that leaves no geometry anything to gain: about one mistake in 1,000 rows


class GreedySearch:
    """Holds the best linear, additive and kernel trials so far, and challenges them stage by stage."""

    linear: Trial
    additive: Trial
    best: Trial

    def __init__(self, sample: Dataset, spare: Dataset, final_rows: int, budget: float, seed: int) -> None:
        self.trials = Trials(sample, spare, seed)
        self._rows, self._dim = sample.X.shape
        self._outputs, self._budget = len(sample.positives), budget
        shares = np.bincount(sample.codes, sample.unit_weights()) / self._rows
        self._not_additive = _NOT_ADDITIVE * (1 - shares @ shares) / (1 - 1 / len(sample.classes))
        self._plain = Geometry("mixed" if two_valued(sample.X).any() else "robust")
        affordable = min((budget * _FINAL_WORK / final_rows) ** 0.5, budget * _FINAL_ENTRIES / final_rows)
        self._most_landmarks = int(min(affordable, _MOST_LANDMARKS * budget**0.5, 6400))
        self._first_landmarks = max(100, min(_FIRST_LANDMARKS, self._most_landmarks))
        self._limit = 0.0
        self.final_landmarks = self._first_landmarks  # the fewest in the last fit, if a kernel wins

    def run(self, announce: Callable[[str], None]) -> Trial:
        stages = {
            "simple model": self._simple,
            "degree": self._degree,
            "scaling": self._scaling,
            "metric": self._metric,
            "subspace": self._subspace,
            "boxes": self._boxes,
            "landmarks": self._landmarks,
            "additive terms": self._additive_terms,
            "loss and penalty": self._loss,
        }
        for name, stage in stages.items():
            announce(f"choosing the {name}")
            self._limit = self.trials.work + self._budget * _STAGE_WORK
            stage()
        return self.best

    @property
    def _worth_going_on(self) -> bool:
        return self.trials.work < self._limit and self.best.mean_loss > _SOLVED

    def _challenge(self, candidates: Iterable[Configuration], standard_errors: float) -> bool:
        """Try these while the stage's work lasts, and say whether the best trial changed."""
        before = self.best
        for candidate in candidates:
            if self._worth_going_on and candidate not in self.trials.done:
                trial = self.trials.run(candidate, lambda partial: partial.beats(self.best, 0))
                if trial.beats(self.best, 0) and trial.beats(before, standard_errors):
                    self.best = trial
                self.trials.keep_only(self.linear, self.additive, self.best)
        return self.best is not before

    def _climb(self, *moves: tuple[float, float]) -> None:
        """Multiply the degree and the spread by these factors for as long as that helps."""
        while True:
            now = self.best.candidate
            steps = (now._replace(degree=int(now.degree * a), spread=now.spread * b) for a, b in moves)
            allowed = (s for s in steps if 2 <= s.degree <= _MOST_DEGREE and 1 / 32 <= s.spread <= 2)
            if not any(self._challenge([step], SLIGHT) for step in allowed):
                return

    def _in(self, **changes: object) -> Configuration:
        """The best candidate with its geometry changed."""
        now = self.best.candidate
        return now._replace(geometry=now.geometry._replace(**changes))  # type: ignore[arg-type]

    def _simple(self) -> None:
        linear = Configuration(self._plain, degree=1)
        if self._dim > _MAX_LISTED_FEATURES:
            linear = Configuration(self._plain, 2, 1 / 32, _FLAT_LANDMARKS)
        self.linear = self.additive = self.best = self.trials.run(linear)
        if self._dim <= _MAX_ADDITIVE_FEATURES and self._rows >= _FEWEST_ROWS:
            for bend in (2.0, 16.0):
                if not self._challenge([linear._replace(bend=bend)], SLIGHT):
                    break
        self.additive = self.best

    def _degree(self) -> None:
        first = Configuration(self._plain, landmarks=self._first_landmarks // 2)
        if self._rows < _MANY_ROWS or self.trials.run(first).effective_terms > _AMPLE * self._first_landmarks:
            first = first._replace(landmarks=self._first_landmarks)
        self.best = self.trials.run(first)
        self._challenge([first._replace(degree=16)], SLIGHT)
        if self.best.candidate != first or self._dim <= 4:  # in few dimensions, a pattern can be fine
            self._challenge([first._replace(degree=64)], SLIGHT)
        self._climb((2, 1), (0.5, 1))

    def _scaling(self) -> None:
        self._challenge((self._in(scaling=scaling) for scaling in ("rank", "range")), CLEAR)
        if 1 < self._dim <= min(_MAX_METRIC_FEATURES, self._rows / 5):
            white = self._in(whiten=True)
            lost = not self._challenge([white], CLEAR) and white in self.trials.done
            # Whitening shrinks the widest directions, so it may win only with a finer kernel.
            if lost and white.degree < _MOST_DEGREE and not self.best.beats(self.trials.done[white], SURE):
                self._challenge([white._replace(degree=2 * white.degree)], SURE)
        self._climb((2, 0.25), (2, 1), (0.5, 1), (0.5, 4))

    def _metric(self) -> None:
        if not (1 < self._dim <= _MAX_METRIC_FEATURES and self._rows >= _FEWEST_ROWS):
            return
        kinds = [True, False]
        for _ in range(3):
            now = self.best.candidate
            form = now.form(self.best.penalty)
            steps = (self._in(stretches=(*now.geometry.stretches, Stretch(form, kind))) for kind in kinds)
            if not self._challenge(steps, SURE):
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
        self._grow_subspace(0, direction_work)
        has_room = self.best.mean_loss > _UNEXPLAINED and self.additive.mean_loss > self._not_additive
        if self._worth_going_on and has_room:
            subspaces = self.trials.projections.subspaces(self._plain.scaling)
            if parity := subspaces.parity_order(self._dim - 1):
                self._grow_subspace(parity, direction_work)
        if self.best.candidate.geometry.subspace:
            self._climb((2, 1), (0.5, 1))

    def _grow_subspace(self, parity: int, direction_work: float) -> None:
        """Add directions while each helps, and leaves so little to make up that further ones may win."""
        before = None
        for rank in range(max(parity, 1), max(parity, min(self._dim // 2, 8)) + 1):
            geometry = self._plain._replace(subspace=rank, parity=parity)
            candidate = Configuration(geometry, 8, landmarks=self._first_landmarks // 2)
            won = self._challenge([candidate], SURE)
            self.trials.work += direction_work
            if (last := self.trials.done.get(candidate)) is None:
                return
            helped = before is not None and last.beats(before, CLEAR)
            within_reach = helped and last._replace(losses=FAR * last.losses).beats(self.best, 0)
            if not (won or within_reach or rank == 1):  # one direction of an XOR says nothing
                return
            before = last

    def _boxes(self) -> None:
        """Add boxes to the additive model. They need only add to the leader, since a kernel can join them."""
        if (
            self._dim <= _MAX_ADDITIVE_FEATURES
            and self._rows >= _FEWEST_ROWS_FOR_BOXES
            and self._worth_going_on
        ):
            leader = min(self.additive, self.best, key=lambda trial: trial.mean_loss)
            candidate = self.linear.candidate._replace(bend=8.0, boxes=min(self._rows // 10, _MOST_BOXES))
            trial = self.trials.run(candidate, functools.partial(self.trials.adds_to, leader))
            if not np.isnan(trial.losses).any() and trial.beats(self.additive, CLEAR):
                self.additive = trial

    def _landmarks(self) -> None:
        """Double them while that helps, or while the effective terms grow, which noisy labels show better."""
        self._limit += 4 * self._budget * _STAGE_WORK
        is_paying, first_loss = True, self.best.mean_loss
        while self._worth_going_on and self.best.mean_loss <= _BEHIND * self.additive.mean_loss:
            before, count = self.best, self.best.candidate.landmarks or 0
            more = min(2 * count, self._most_landmarks)
            if count >= self._rows or more < 1.2 * count or before.effective_terms < _SATURATED * count:
                return
            if more > _SEARCHED_LANDMARKS * self._budget**0.5:
                self.final_landmarks = more if is_paying else count
                return
            larger = self.trials.run(before.candidate._replace(landmarks=more))
            growth = self.trials.growth(before, larger)
            if larger.mean_loss - self.additive.mean_loss > abs(first_loss - larger.mean_loss):
                return  # as much gain again would not catch up with the additive model
            if not larger.beats(before, -SURE if growth > _MUCH_GROWTH else SLIGHT):
                return
            self.best = larger
            if growth < _LITTLE_GROWTH:
                return
            if larger.effective_terms > _SATURATED * more:
                self._climb((2, 1))
            is_paying = growth > _MUCH_GROWTH or self.best.mean_loss < _GAINFUL * before.mean_loss
            if growth <= _MUCH_GROWTH and not self.best.beats(before, SURE):
                return

    def _additive_terms(self) -> None:
        """Add the additive model's terms to the kernel's, if the weaker model adds to the other."""
        if self._dim > _MAX_ADDITIVE_FEATURES or self._rows < _FEWEST_ROWS:
            return
        boxes = self.additive.candidate.boxes
        if self.trials.adds_to(*sorted([self.best, self.additive], key=lambda trial: trial.mean_loss)):
            for bend in (0.25,) if boxes else (0.25, 2.0):
                if not self._challenge([self.best.candidate._replace(bend=bend, boxes=boxes)], SLIGHT):
                    break

    def _loss(self) -> None:
        rivals = [trial for trial in (self.best, self.additive) if trial is not self.linear]
        is_doubled = self.final_landmarks > max(self.best.candidate.landmarks or 0, self._first_landmarks)
        work = self._budget * _STAGE_WORK / (4 if is_doubled else 1)  # as if they were doubled now
        self.best = choose(self.trials, self.linear, rivals, work)
