"""Lemma 39: every partial sum of the exponential series is at most e^|x| in size."""

from itertools import product

from flint import arb

from ..engine import Counts, Finding, Findings, Floats, Point, sweep


def _point(degree: int, x: float) -> Point:
    def sides() -> tuple[arb, arb]:
        return abs(sum(arb(x) ** i / arb.fac_ui(i) for i in range(degree + 1))), abs(arb(x)).exp()

    return Point.certified({"degree": degree, "x": x}, sides)


def findings(
    x: Floats = sweep(-8, -3, -1, 0, 1, 3, 8, within="[-1000, 1000]"),
    degree: Counts = sweep(1, 4, 9, 20, within="[0, 100]", whole=True),
) -> Findings:
    yield Finding(
        "printed",
        "partial sums",
        "|1 + x + ... + x^m / m!| <= e^|x|",
        [_point(*at) for at in product(degree, x)],
        tested="Both sides, with m the degree.",
        untested="Other m and x.",
        axis="x",
    )
