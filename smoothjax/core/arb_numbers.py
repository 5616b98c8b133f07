"""Ball arithmetic: its precision, which rises by itself, and the way back to floats."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from flint import arb, ctx

Balls = TypeVar("Balls", bound=arb | Sequence[arb])

MOST_BITS = 1 << 16
_PRECISION_LOCK = threading.RLock()


@contextlib.contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """Set Arb's precision for a block or, as a decorator, a function. All our ball arithmetic runs in one.

    python-flint has one precision for the whole process, so threads take turns. Blocks may nest.
    """
    with _PRECISION_LOCK, ctx.workprec(bits):
        yield


def refine(compute: Callable[[], Balls], *, bits: int = 60, start: int = 96, limit: int = MOST_BITS) -> Balls:
    """The result of ``compute()``, at a precision doubled until each ball has ``bits`` correct bits.

    ``compute`` must build every inexact ball itself. At ``limit`` the balls come back as they are: wide,
    and still enclosing the truth, so a verdict drawn from them is "inconclusive" at worst.
    """
    precision = start
    while True:
        with working_precision(precision):
            result = compute()
        balls = [result] if isinstance(result, arb) else result
        if precision >= limit or all(ball.rel_accuracy_bits() >= bits for ball in balls):
            return result
        precision = min(2 * precision, limit)


@working_precision(64)
def float_bounds(ball: arb) -> tuple[float, float]:
    """Two floats that enclose the ball."""
    low, high = float(ball.lower()), float(ball.upper())
    return (
        low if arb(low) <= ball else math.nextafter(low, -math.inf),
        high if arb(high) >= ball else math.nextafter(high, math.inf),
    )


def round_up(compute: Callable[[], arb]) -> int:
    """The least whole number that is at least ``compute()``."""
    whole = refine(lambda: compute().ceil(), bits=MOST_BITS).unique_fmpz()
    if whole is None:
        raise ArithmeticError("the ball holds a whole number at every precision, so it cannot be rounded")
    return int(whole)


def normal_pdf(t: arb) -> arb:
    return (-t * t / 2).exp() / (2 * arb.pi()).sqrt()


def normal_cdf(t: arb) -> arb:
    return (-t / arb(2).sqrt()).erfc() / 2
