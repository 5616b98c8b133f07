"""Ball arithmetic that raises its own precision."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from flint import arb, ctx

Balls = TypeVar("Balls", bound=arb | Sequence[arb])

MOST_BITS = 1 << 16


def refine(compute: Callable[[], Balls], *, bits: int = 60, start: int = 96, limit: int = MOST_BITS) -> Balls:
    """The result of ``compute()``, at a precision doubled until each ball has ``bits`` correct bits.

    ``compute`` must build every inexact ball itself. At ``limit`` the balls come back as they are: wide,
    and still enclosing the truth, so a verdict drawn from them is "inconclusive" at worst.
    """
    precision = start
    while True:
        with ctx.workprec(precision):
            result = compute()
        balls = [result] if isinstance(result, arb) else result
        if precision >= limit or all(ball.rel_accuracy_bits() >= bits for ball in balls):
            return result
        precision = min(2 * precision, limit)


def normal_pdf(t: arb) -> arb:
    return (-t * t / 2).exp() / (2 * arb.pi()).sqrt()


def normal_cdf(t: arb) -> arb:
    return (-t / arb(2).sqrt()).erfc() / 2
