"""The order in which ``learn`` tries candidates: a greedy walk, cheap questions first."""

from collections.abc import Callable, Iterable

from ...polynomials import term_count
from ..inputs import Sample
from ..subspace import MAX_FEATURES
from .geometry import Geometry, Stretch
from .trials import Candidate, Trial, Trials

STAGES = 6
_STAGE_WORK = 2e10  # a stage starts no new trial after this much, times the budget
_MOST_LANDMARKS = 1600
_FINAL_WORK = 5e10  # rows x landmarks^2 x polynomials in an exact fit, times the budget
_MAX_METRIC_FEATURES = 512
_CLEAR = 0.5  # the standard errors by which a more elaborate candidate must win


class Search:
    """Holds the best trial so far, and challenges it stage by stage."""

    best: Trial

    def __init__(self, sample: Sample, final_rows: int, budget: float, seed: int) -> None:
        self.trials = Trials(sample, seed)
        self._rows, self._dim = sample.X.shape
        self._outputs, self._budget = len(sample.positives), budget
        affordable = (budget * _FINAL_WORK / (final_rows * self._outputs)) ** 0.5
        self._most_landmarks = int(min(affordable, _MOST_LANDMARKS * budget**0.5, 6400))
        self._first_landmarks = max(100, min(400, self._most_landmarks))
        self._limit = 0.0
        self._near = 1.0

    def run(self, announce: Callable[[str], None]) -> Trial:
        stages = {
            "degree": self._degree,
            "scaling": self._scaling,
            "metric": self._metric,
            "subspace": self._subspace,
            "landmarks": self._landmarks,
            "loss and penalty": self._loss,
        }
        for name, stage in stages.items():
            announce(f"choosing the {name}")
            self._limit = self.trials.work + self._budget * _STAGE_WORK
            stage()
        return self.best

    def _challenge(self, candidates: Iterable[Candidate], standard_errors: float = 0.0) -> bool:
        """Try these while the stage's work lasts, and say whether the best trial changed."""
        before = self.best
        for candidate in candidates:
            if self.trials.work < self._limit:
                trial = self.trials.run(candidate, self._near)
                if trial.beats(before, standard_errors) and trial.beats(self.best, 0):
                    self.best = trial
        return self.best is not before

    def _climb(
        self, moves: Iterable[tuple[float, float]] = ((2, 1), (0.5, 1), (2, 0.25), (0.5, 4), (1, 0.25))
    ) -> None:
        """Multiply the degree and the spread by these factors for as long as that helps."""
        while True:
            now = self.best.candidate
            steps = (now._replace(degree=int(now.degree * a), spread=now.spread * b) for a, b in moves)
            allowed = (step for step in steps if 2 <= step.degree <= 256 and 1 / 32 <= step.spread <= 2)
            if not self._challenge(allowed, _CLEAR):
                return

    def _in(self, **changes: object) -> Candidate:
        """The best candidate with its geometry changed."""
        now = self.best.candidate
        return now._replace(geometry=now.geometry._replace(**changes))  # type: ignore[arg-type]

    def _degree(self) -> None:
        first = Candidate(landmarks=self._first_landmarks)
        self.best = self.trials.run(first)
        for degree in (16, 64):
            self._challenge([first._replace(degree=degree)], _CLEAR)
        self._climb([(2, 1), (0.5, 1)])

    def _scaling(self) -> None:
        self._challenge((self._in(scaling=scaling) for scaling in ("rank", "range")), _CLEAR)
        if 1 < self._dim <= min(_MAX_METRIC_FEATURES, self._rows / 5):
            self._challenge([self._in(whiten=True)], _CLEAR)
        self._climb()

    def _metric(self) -> None:
        if not (1 < self._dim <= _MAX_METRIC_FEATURES and self._rows >= 100):
            return
        kinds = [True, False]
        for _ in range(4):
            now = self.best.candidate
            form = now.form(self.best.penalty)
            steps = (self._in(stretches=(*now.geometry.stretches, Stretch(form, kind))) for kind in kinds)
            if not self._challenge(steps, _CLEAR):
                break
            kinds = [self.best.candidate.geometry.stretches[-1].diagonal]
        if self.best.candidate.geometry.stretches:
            self._climb([(2, 1), (0.5, 1)])

    def _subspace(self) -> None:
        direction_work = self._rows * self._dim * (self._dim * (2 + 2 * self._outputs) + 1000)
        self._limit += 4 * self._budget * _STAGE_WORK
        affordable = self.trials.work + 2 * direction_work < self._limit
        if not (affordable and self._dim <= MAX_FEATURES and self._rows >= max(100, 3 * self._dim)):
            return
        previous = None
        for rank in range(1, min(self._dim // 2, 8) + 1):
            if self.trials.work >= self._limit or (rank > 4 and self.best is not previous):
                break
            trial = self.trials.run(
                Candidate(Geometry(subspace=rank), 8, landmarks=self._first_landmarks // 2)
            )
            self.trials.work += direction_work
            if trial.beats(self.best, _CLEAR):
                self.best = trial
            # One direction of an XOR says nothing, so two are always tried.
            if rank > 2 and previous and not trial.beats(previous, _CLEAR):
                break
            previous = trial
        if self.best.candidate.geometry.subspace:
            self._climb([(2, 1), (0.5, 1)])

    def _landmarks(self) -> None:
        self._limit += self._budget * _STAGE_WORK
        while True:
            now = self.best.candidate
            count = now.landmarks or 0
            more = min(2 * count, self._most_landmarks)
            if count >= self._rows or more < 1.2 * count or self.best.terms < 0.7 * count:
                return
            larger = now._replace(landmarks=more)
            steps = [larger] + [larger._replace(degree=2 * now.degree)] * (more <= 800 * self._budget)
            if not self._challenge(steps, 1.0):
                return

    def _loss(self) -> None:
        """Leave the stand-in for the losses that are solved exactly, and try listed terms too."""
        now, self._near = self.best.candidate, self.best.penalty
        self.best = self.trials.run(now._replace(loss="hinge"), self._near)
        self._limit = self.trials.work + self._budget * _STAGE_WORK / 2
        self._challenge([now._replace(loss="l1")], _CLEAR)
        if self.best.terms <= 500 * self._budget:
            self._climb([(0.5, 1), (2, 1), (1, 4)])
        # Least squares needs a high degree to flatten out, where the hinge may need only a conic.
        now, rank = self.best.candidate, now.geometry.subspace or self._dim
        degrees = (degree for degree in (4, 2, 1) if term_count(rank, degree) <= 300)
        self._challenge((now._replace(degree=degree, landmarks=None) for degree in degrees), _CLEAR)
