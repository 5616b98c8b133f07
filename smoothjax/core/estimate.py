"""The one way in which an inexact number is reported."""

from typing import Any, Literal, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import betaincinv

from .arguments import is_traced
from .module import Module

Evidence = Literal["certified", "numerical", "statistical"]


class Estimate(Module):
    """A ``value`` with an interval ``[low, high]`` for the true quantity; arrays hold one for each entry.

    ``evidence`` says what backs the interval: ``"certified"`` (ball arithmetic), ``"numerical"`` (closed
    form or quadrature, with an error estimate) or ``"statistical"`` (at the level ``confidence``).

    Attributes:
        value: The best guess. ``float(estimate)`` gives it too.
        low: The interval's lower end.
        high: Its upper end.
        evidence: What backs the interval.
        confidence: The chance that a statistical interval holds the truth; else None.

    Examples:
        >>> estimate = sj.Estimate.around(0.5, 0.125)
        >>> estimate.low, estimate.high, estimate.error
        (0.375, 0.625, 0.125)
    """

    value: Any
    low: Any
    high: Any
    evidence: Evidence = eqx.field(static=True, default="numerical")
    confidence: float | None = eqx.field(static=True, default=None)

    @classmethod
    def around(
        cls, value: Any, error: Any, evidence: Evidence = "numerical", confidence: float | None = None
    ) -> Self:
        """The estimate ``value +- error``."""
        return cls(value, value - error, value + error, evidence, confidence)

    @property
    def error(self) -> Any:
        """The distance from the value to the farther end of the interval."""
        above, below = self.high - self.value, self.value - self.low
        if isinstance(above + below, float):
            return max(above, below)
        return (jnp.maximum if isinstance(above + below, jax.Array) else np.maximum)(above, below)

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        if is_traced(self) or np.ndim(self.value) or not hasattr(self.value, "__float__"):
            return super().__repr__()
        level = "" if self.confidence is None else f", {100 * self.confidence:g}%"
        return f"{float(self.value):.6g} +- {float(self.error):.2g} ({self.evidence}{level})"


def binomial_estimate(count: float, trials: float, confidence: float = 0.95) -> Estimate:
    """The rate ``count / trials`` with its exact (Clopper-Pearson) interval. Counts may be fractional."""
    hits, misses, tail = float(count), float(trials - count), (1 - confidence) / 2
    low = float(betaincinv(hits, misses + 1, tail)) if hits else 0.0
    high = float(betaincinv(hits + 1, misses, 1 - tail)) if misses else 1.0
    return Estimate(hits / float(trials), low, high, "statistical", confidence)
