"""The options of one solve, with the count of its iterations and its progress reports."""

import dataclasses
import math
import time

from ..core.types import Progress

_DIGITS = 9  # of the gap: the total that progress is counted towards


@dataclasses.dataclass
class Budget:
    """What one solve may do and spend; ``spent`` names the limit that was reached, if any."""

    max_iterations: int = 1000
    deadline: float = math.inf
    progress: Progress | None = None
    smooth: bool | None = None
    rational: bool = True
    iterations: int = 0
    spent: str | None = None
    digits: int = 0

    def take(self, phase: str, gap: float = 1.0) -> bool:
        """Whether another iteration may start. Progress is the number of digits of the gap."""
        if self.iterations >= self.max_iterations:
            self.spent = "iteration_limit"
        elif time.monotonic() >= self.deadline:
            self.spent = "time_limit"
        else:
            self.iterations += 1
            self.report(phase, int(-math.log10(max(gap, 10.0 ** (1 - _DIGITS)))))
        return self.spent is None

    def report(self, label: str, digits: int = _DIGITS) -> None:
        self.digits = max(self.digits, digits)
        if self.progress:
            self.progress(self.digits, _DIGITS, label)
