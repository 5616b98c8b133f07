"""Lemma 12: the Ornstein-Uhlenbeck operator moves a concept of small surface area only a little."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from flint import acb, arb

from .balls import normal_pdf
from .claim import Claim, Finding, Form, Point
from .parameters import sweep

# Each form's statement, and the factor of Gamma(f) in it.
FORMS: dict[Form, tuple[str, Callable[[arb], arb]]] = {
    "printed": ("E|T_rho f - f| <= 2 sqrt(pi rho) Gamma(f)", lambda rho: 2 * (arb.pi() * rho).sqrt()),
    "corrected": (
        "E|T_rho f - f| <= 2 sqrt(2/pi) arcsin(rho) Gamma(f)",
        lambda rho: 2 * (2 / arb.pi()).sqrt() * rho.asin(),
    ),
}


def _halfspace_sides(form: Form, rho: float, offset: float) -> tuple[arb, arb]:
    """For sign(t - b) the left side is (4/pi) int_0^(arcsin(rho)/2) exp(-b^2 / (2 cos^2 a)) da."""
    b, angle = arb(offset), arb(rho).asin() / 2
    # The integrand is not finite at its singularities, so it may ignore the "analytic" flag.
    mean = acb.integral(lambda s, _: (-((b * (angle * s).tan()) ** 2) / 2).exp(), 0, 1).real
    return 4 / arb.pi() * angle * (-b * b / 2).exp() * mean, FORMS[form][1](arb(rho)) * normal_pdf(b)


def findings(rho: tuple[float, ...], offset: tuple[float, ...]) -> Iterator[Finding]:
    for form, (statement, _) in FORMS.items():
        points = [
            Point.certified(
                {"offset": b, "rho": r},
                partial(_halfspace_sides, form, r, b),
                equal="at offset 0 both are (2/pi) arcsin(rho)" if form == "corrected" and b == 0 else "",
            )
            for b, r in product(offset, rho)
        ]
        yield Finding(
            form,
            "halfspaces",
            statement,
            points,
            tested="Halfspaces in any dimension, by a rigorous integral for Owen's T function.",
            untested="Offsets and values of rho between those of the sweep.",
            axis="rho",
        )


CLAIM = Claim(
    "Ornstein-Uhlenbeck smoothing changes f by at most a multiple of its surface area",
    findings,
    {
        "rho": sweep(0.001, 0.01, 0.1, 0.3, 0.5, 0.9, 1, within="[0, 1]"),
        "offset": sweep(0, 0.5, 1, 2, 5, within="[-1000, 1000]"),
    },
)
