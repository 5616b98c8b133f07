"""The iteration and time limits of one solve, and its progress reports."""

import math
import time
from collections.abc import Callable

Progress = Callable[[int, int, str], None]
_DIGITS = 9


class Budget:
    """Counts the iterations of every phase; ``spent`` names the limit that was reached, if any."""

    def __init__(self, max_iterations: int, time_limit: float | None, progress: Progress | None) -> None:
        self.iterations = 0
        self.spent: str | None = None
        self._max_iterations = max_iterations
        self._deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self._progress = progress
        self._digits = 0

    def take(self, phase: str, gap: float = 1.0) -> bool:
        """Whether another iteration may start. Progress is the number of digits of the gap."""
        if self.iterations >= self._max_iterations:
            self.spent = "iteration_limit"
        elif time.monotonic() >= self._deadline:
            self.spent = "time_limit"
        else:
            self.iterations += 1
            self._digits = max(self._digits, int(-math.log10(max(gap, 10.0 ** (1 - _DIGITS)))))
            if self._progress:
                self._progress(self._digits, _DIGITS, phase)
        return self.spent is None

    def finish(self, status: str) -> None:
        if self._progress:
            self._progress(_DIGITS, _DIGITS, status)
