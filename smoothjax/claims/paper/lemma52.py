"""Lemma 52: the degree of a Chebyshev approximation to the Gaussian factor exp(-|x|^2 / (2 rho^2))."""

from collections.abc import Callable
from itertools import count, product

from flint import arb

from ...core.arb_numbers import refine
from ..engine import Finding, Findings, Floats, Form, Point, sweep

CONSTANT = 2  # the corrected degree is at most 5/3 of the printed form's square root
LEFT = "The Chebyshev series of e^-t on [0, B] is within eps at a degree of at most"

# Each form's degree, as text and as a function of B and L = log(2/eps).
FORMS: dict[Form, tuple[str, Callable[[arb, arb], arb]]] = {
    "printed": ("C sqrt(max(B, L) L)", lambda length, log: CONSTANT * (length.max(log) * log).sqrt()),
    "corrected": ("sqrt(B L) + 2L/3", lambda length, log: (length * log).sqrt() + 2 * log / 3),
}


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


def findings(
    length: Floats = sweep(0.1, 1, 10, 100, 1000, within="(0, 10000]"),
    eps: Floats = sweep(1e-1, 1e-3, 1e-6, 1e-30, within="[1e-100, 1)"),
) -> Findings:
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
            untested="Points beyond B, which proposition16 integrates.",
            axis="length",
            checked_at=CONSTANT if form == "printed" else None,
            reconstructed=True,
            note="The text names the lemma without its bound, and writes the function in s; it is "
            "exp(-t) at t = |x|^2 / (2 rho^2), so the degree in x is twice this."
            if form == "printed"
            else "The error is the tail of a difference of two Poisson variables: Bernstein's inequality.",
        )
