"""Lemmas 60 and 61: the degree and the coefficients of a polynomial near e^-t on an interval."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import count, product

from flint import arb

from ...core.arb_numbers import refine
from ..engine import Finding, Findings, Floats, Form, Point, sweep

LENGTHS, EPSILONS = (0.1, 1.0, 10.0, 100.0, 1000.0), (1e-1, 1e-3, 1e-6, 1e-30)
CONSTANT = 2  # the corrected degree is at most 5/3 of the printed form's square root
LEFT = "The Chebyshev series of e^-t on [0, B] is within eps at a degree of at most"

# Each form's degree, as text and as a function of B and L = log(2/eps).
FORMS: dict[Form, tuple[str, Callable[[arb, arb], arb]]] = {
    "printed": ("C sqrt(max(B, L) L)", lambda length, log: CONSTANT * (length.max(log) * log).sqrt()),
    "corrected": ("sqrt(B L) + 2L/3", lambda length, log: (length * log).sqrt() + 2 * log / 3),
}


@lru_cache(maxsize=256)
def least_degree(length: float, eps: float) -> arb:
    """The least degree at which the truncated series is within ``eps`` of e^-t on [0, length].

    The coefficients 2 e^(-B/2) I_j(B/2) are positive and sum to 1, so the error is largest at t = 0, where
    it is 1 less the coefficients kept.
    """

    def search() -> arb:
        half, error = arb(length) / 2, arb(1)
        for degree in count():
            error -= half.bessel_i(degree, scaled=True) * (2 if degree else 1)
            if not error > eps:
                break
        return arb(degree) if error <= eps else arb.nan()

    return refine(search)


def largest_coefficient(length: float, degree: int) -> arb:
    """Of the truncated series, in powers of t. The terms of each coefficient share a sign, so none cancel."""
    half = arb(length) / 2
    terms = [half.bessel_i(r, scaled=True) * (2 if r else 1) for r in range(degree + 1)]
    largest = arb(0)
    for j in range(degree + 1):  # the term of T_r holds its j-th derivative at 1, over j! half^j
        largest = largest.max(sum(terms, arb(0)))
        terms = [
            term * (r * r - j * j) / ((2 * j + 1) * (j + 1) * half) for r, term in enumerate(terms[1:], j + 1)
        ]
    return largest


def degree_findings(length: Floats, eps: Floats) -> Findings:
    degrees = {(e, b): least_degree(b, e) for e, b in product(eps, length)}
    for form, (text, bound) in FORMS.items():
        points = [
            Point({"eps": e, "length": b}, degree, bound(arb(b), (2 / arb(e)).log()))
            for (e, b), degree in degrees.items()
        ]
        yield Finding(
            form,
            "degree",
            f"{LEFT} {text}, with L = log(2/eps)",
            points,
            tested="The least degree, from the exact error over the whole interval"
            + (f", against C = {CONSTANT}." if form == "printed" else "."),
            untested="Points beyond B, which Lemma 52 covers.",
            axis="length",
            checked_at=CONSTANT if form == "printed" else None,
            source="lemma60",
            note="The lemma calls the length T, and speaks of T well above L. This covers every length."
            if form == "printed"
            else "The error is the tail of a difference of two Poisson variables: Bernstein's inequality.",
        )


def _coefficient_sides(length: float, eps: float) -> tuple[arb, arb]:
    return largest_coefficient(length, int(float(least_degree(length, eps)))), arb(1)


def findings(
    length: Floats = sweep(*LENGTHS, within="(0, 10000]"),
    eps: Floats = sweep(*EPSILONS, within="[1e-100, 1)"),
) -> Findings:
    yield from degree_findings(length, eps)
    yield Finding(
        "printed",
        "coefficients",
        "Every coefficient is at most exp(C sqrt(B log(1/eps))), as Lemma 61 repeats; checked at C = 0",
        [
            Point.certified({"eps": e, "length": b}, partial(_coefficient_sides, b, e))
            for e, b in product(eps, length)
        ],
        tested="The largest coefficient of the same polynomials, in powers of t.",
        untested="Other B and eps.",
        axis="length",
        note="The coefficient of t^j is a partial sum of a series of one sign that comes to +-1/j!.",
    )
