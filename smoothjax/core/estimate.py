"""The one way in which an inexact number is reported."""

import functools
from collections.abc import Callable, Sequence
from typing import Literal, Self, get_args

import equinox as eqx
import jax
import numpy as np
from scipy.special import betaincinv

from .arguments import is_traced
from .dispatch import namespace
from .module import Module
from .types import AnyArray

Evidence = Literal["certified", "numerical", "statistical"]


class Estimate(Module):
    """A ``value`` with an interval ``[low, high]`` for the true quantity; arrays hold one for each entry.

    ``evidence`` says what backs the interval: ``"certified"`` (ball arithmetic), ``"numerical"`` (closed
    form or quadrature, with an error estimate) or ``"statistical"`` (at the level ``confidence``).

    ``+``, ``-``, ``*``, ``/`` and ``abs`` work on estimates and plain numbers, by interval arithmetic. The
    result has the weakest evidence of its operands, and the chances that they miss add up.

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
        >>> 1 - 2 * estimate
        0 +- 0.25 (numerical)
    """

    value: AnyArray
    low: AnyArray
    high: AnyArray
    evidence: Evidence = eqx.field(static=True, default="numerical")
    confidence: float | None = eqx.field(static=True, default=None)

    @classmethod
    def around(
        cls,
        value: AnyArray,
        error: AnyArray,
        evidence: Evidence = "numerical",
        confidence: float | None = None,
    ) -> Self:
        """The estimate ``value +- error``."""
        return cls(value, value - error, value + error, evidence, confidence)

    @property
    def error(self) -> AnyArray:
        """The distance from the value to the farther end of the interval."""
        above, below = self.high - self.value, self.value - self.low
        return _plain(namespace(self).maximum(above, below))

    def map(self, monotone: Callable[[AnyArray], AnyArray]) -> "Estimate":
        """The estimate of ``monotone(quantity)``, for a function that only rises or only falls."""
        source = self.replace(evidence="numerical") if self.evidence == "certified" else self  # it may round
        return _between(monotone(self.value), [monotone(self.low), monotone(self.high)], source)

    def widened(self, allowance: AnyArray) -> "Estimate":
        """The same value, with each end of the interval moved out by the allowance."""
        return _between(self.value, [self.low - allowance, self.high + allowance], self)

    def clip(self, least: AnyArray = None, most: AnyArray = None) -> "Estimate":
        """The estimate of a quantity that is known to lie within these limits."""
        return jax.tree.map(lambda end: _plain(namespace(end, least, most).clip(end, least, most)), self)

    def __add__(self, other: "Estimate | AnyArray") -> "Estimate":
        other = _as_estimate(other)
        return _between(self.value + other.value, [self.low + other.low, self.high + other.high], self, other)

    def __neg__(self) -> "Estimate":
        return self.replace(value=-self.value, low=-self.high, high=-self.low)

    def __sub__(self, other: "Estimate | AnyArray") -> "Estimate":
        return self + -_as_estimate(other)

    def __rsub__(self, other: AnyArray) -> "Estimate":
        return -self + other

    def __mul__(self, other: "Estimate | AnyArray") -> "Estimate":
        other, xp = _as_estimate(other), namespace(self, other)
        ends = [(mine, theirs) for mine in (self.low, self.high) for theirs in (other.low, other.high)]
        # An infinite end stands for large finite numbers, which 0 takes to 0.
        products = [
            xp.where(xp.isinf(a) & (b == 0), 0, a) * xp.where(xp.isinf(b) & (a == 0), 0, b) for a, b in ends
        ]
        return _between(self.value * other.value, products, self, other)

    def __truediv__(self, other: "Estimate | AnyArray") -> "Estimate":
        other, xp = _as_estimate(other), namespace(self, other)
        may_vanish = (other.low <= 0) & (other.high >= 0)
        low, high = (xp.where(may_vanish, 1, end) for end in (other.low, other.high))
        ends = xp.where(may_vanish, -np.inf, 1 / high), xp.where(may_vanish, np.inf, 1 / low)
        product = self * _between(1.0, ends, other)
        value = self.value / other.value  # which may round to just outside the product
        return _between(value, [value, product.low, product.high], product)

    def __rtruediv__(self, other: AnyArray) -> "Estimate":
        return _as_estimate(other) / self

    def __abs__(self) -> "Estimate":
        xp = namespace(self)
        low, high = xp.maximum(xp.maximum(self.low, -self.high), 0), xp.maximum(-self.low, self.high)
        return self.replace(value=abs(self.value), low=_plain(low), high=_plain(high))

    __radd__, __rmul__ = __add__, __mul__
    __array_ufunc__ = None  # so that an array on the left of an operator leaves the work to us

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        if is_traced(self) or np.ndim(self.value) or not hasattr(self.value, "__float__"):
            return super().__repr__()
        level = "" if self.confidence is None else f", {100 * self.confidence:g}%"
        above, below = float(self.high - self.value), float(self.value - self.low)
        is_lopsided = self.evidence == "statistical" and min(above, below) < 0.8 * max(above, below)
        spread = f"+{above:.2g} -{below:.2g}" if is_lopsided else f"+- {float(self.error):.2g}"
        return f"{float(self.value):.6g} {spread} ({self.evidence}{level})"


def _as_estimate(number: Estimate | AnyArray) -> Estimate:
    return number if isinstance(number, Estimate) else Estimate(number, number, number, "certified")


def _plain(number: AnyArray) -> AnyArray:
    """NumPy's float64 scalars as Python's, which print more simply."""
    return float(number) if isinstance(number, np.ndarray | np.float64) and not number.ndim else number


def _between(value: AnyArray, ends: Sequence[AnyArray], *sources: Estimate) -> Estimate:
    """The estimate whose interval just holds the ends, on the evidence of those it was computed from."""
    xp = namespace(value, ends)
    low, high = functools.reduce(xp.minimum, ends), functools.reduce(xp.maximum, ends)
    evidence = max((source.evidence for source in sources), key=get_args(Evidence).index)
    if evidence == "certified":  # the ends were rounded, perhaps inwards
        low, high = xp.nextafter(low, -np.inf), xp.nextafter(high, np.inf)
    levels = [source.confidence for source in sources if source.confidence is not None]
    confidence = max(sum(levels) - (len(levels) - 1), 0.0) if levels else None
    return Estimate(value, _plain(low), _plain(high), evidence, confidence)


def binomial_estimate(count: float, trials: float, confidence: float = 0.95) -> Estimate:
    """The rate ``count / trials`` with its exact (Clopper-Pearson) interval. Counts may be fractional."""
    hits, misses, tail = float(count), float(trials - count), (1 - confidence) / 2
    low = float(betaincinv(hits, misses + 1, tail)) if hits else 0.0
    high = float(betaincinv(hits + 1, misses, 1 - tail)) if misses else 1.0
    return Estimate(hits / float(trials), low, high, "statistical", confidence)
