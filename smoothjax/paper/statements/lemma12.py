"""Lemma 12: the Ornstein-Uhlenbeck operator moves a concept of small surface area only a little."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import jax
from flint import acb, arb

from ...checks import CONCEPT, Checks, Comparison, Floats, Form, Settings, judge, random_seed, single, sweep
from ...concepts import Concept, Halfspace, Parity
from ...core import Estimate
from ...core.arb_numbers import normal_pdf
from ...smoothing import noise_sensitivity, sampling_options, surface_area
from ..constructions.exact import reduction_slack
from ..support.cases import GALLERY, concepts

OFFSETS = (0.0, 0.5, 1.0, 2.0, 5.0)
RHOS = (0.3, 0.5, 0.7, 0.9, 1.0)
SMALL_RHOS = (0.001, 0.01, 0.1)  # what the paper needs; here sampling cannot tell the sharp bound from f
LINES = 2**16  # enough to tell the sides apart at rho = 0.3
FIRST_LINES = 2**12
OTHERS = {"slab": GALLERY["slab"], "disc": GALLERY["disc"], "parity of 128": Parity(128)}

# Each form's statement, and the factor of Gamma(f) in it.
FORMS: dict[Form, tuple[str, Callable[[arb], arb]]] = {
    "printed": ("E|T_rho f - f| <= 2 sqrt(pi rho) Gamma(f)", lambda rho: 2 * (arb.pi() * rho).sqrt()),
    "corrected": (
        "E|T_rho f - f| <= 2 sqrt(2/pi) arcsin(rho) Gamma(f)",
        lambda rho: 2 * (2 / arb.pi()).sqrt() * rho.asin(),
    ),
}


def _halfspace_sides(form: Form, rho: float, offset: float, two: arb) -> tuple[arb, arb]:
    """For sign(t - b) the left side is (4/pi) int_0^(arcsin(rho)/2) exp(-b^2 / (2 cos^2 a)) da."""
    b, angle = arb(offset), arb(rho).asin() / 2
    # The integrand is not finite at its singularities, so it may ignore the "analytic" flag.
    mean = acb.integral(lambda s, _: (-((b * (angle * s).tan()) ** 2) / 2).exp(), 0, 1).real
    change = 4 / arb.pi() * angle * (-b * b / 2).exp() * mean
    return change, two / 2 * FORMS[form][1](arb(rho)) * normal_pdf(b)


def _halfspace_point(form: Form, offset: float, slack: float, rho: float) -> Comparison:
    """For every offset within ``slack`` of the given one, relative to it."""
    equal = "at offset 0 both are (2/pi) arcsin(rho)" if form == "corrected" and offset == 0 else ""
    sides = partial(_halfspace_sides, form, rho, offset)
    point = Comparison.certified({"offset": offset, "rho": rho}, sides, {"2": 2}, equal)
    if not slack * offset:
        return point
    assert isinstance(point.measured, arb) and isinstance(point.bound, arb)
    # The log of each side changes by at most the change in b^2, since cos^2 a >= 1/2.
    spread = (arb(offset) ** 2 * arb(0, 3 * slack)).exp()
    return replace(point, measured=point.measured * spread, bound=point.bound * spread)


def _estimates(f: Concept, rhos: Floats, samples: int | None, seed: int) -> dict[float, list[Estimate]]:
    """The sensitivity and the area at each rho. Searching along lines is slow, so few come first."""
    found = {}
    for lines in (samples,) if samples else (FIRST_LINES, LINES) if f.resolution else (LINES,):
        options = partial(sampling_options, f, samples=lines, seed=seed)
        area = surface_area(f, with_error=True, **options("area"))
        for rho in rhos:
            change = noise_sensitivity(f, rho, with_error=True, **options("sensitivity"))
            found[rho] = jax.device_get([change, area])
        if not (rhos := tuple(rho for rho in rhos if _needs_more_lines(rho, *found[rho]))):
            break
    return found


def _needs_more_lines(rho: float, change: Estimate, area: Estimate) -> bool:
    """Whether the sharpest form that LINES could decide is still open."""
    factor = float(FORMS["corrected" if rho >= RHOS[0] else "printed"][1](arb(rho)))
    return bool(change.high > factor * area.low and change.low <= factor * area.high)


def _other_checks(others: dict[str, Concept], rhos: Floats, samples: int | None, seed: int) -> Checks:
    found = {label: _estimates(f, rhos or SMALL_RHOS + RHOS, samples, seed) for label, f in others.items()}
    for form, (statement, factor) in FORMS.items():
        points = [
            Comparison.product(
                {"concept": label, "rho": rho}, change, float(factor(arb(rho))), {"Gamma": area}
            )
            for label in others
            for rho, (change, area) in found[label].items()
            if rhos or rho in RHOS or form == "printed" or not others[label].sampled_dim("sensitivity")
        ]
        yield judge(
            form,
            "other concepts" if len(others) > 1 else "your concept",
            statement,
            points,
            tested="Noise sensitivity against the concept's own surface area, each with its error.",
            note=f"Without a closed form it draws up to {samples or LINES:,} lines, which samples= changes.",
            axis="rho",
        )


def _only_halfspaces(arguments: Settings) -> bool:
    own = arguments["concept"]
    return bool(arguments["offset"]) if own is None else isinstance(own.reduce()[0], Halfspace)


EXACT = "for halfspaces, which need no sampling", _only_halfspaces


def checks(
    rho: Floats = sweep(within="[0, 1]"),
    offset: Floats = sweep(within="[-1000, 1000]"),
    concept: Concept | None = CONCEPT,
    samples: int | None = single(None, within="[256, 1048576]", whole=True, idle=EXACT),
    seed: int = random_seed(EXACT),
) -> Checks:
    chosen = concepts(concept) if concept else {} if offset else OTHERS
    offsets = [(b, 0.0) for b in offset or (OFFSETS if concept is None else ())]
    if concept is not None:
        offsets += [
            (float(f.offset), reduction_slack(concept)) for f in chosen.values() if isinstance(f, Halfspace)
        ]
    for form, (statement, _) in FORMS.items() if offsets else ():
        yield judge(
            form,
            "halfspaces",
            statement,
            [_halfspace_point(form, *b, r) for b, r in product(offsets, rho or SMALL_RHOS + RHOS)],
            tested="Halfspaces in any dimension, by a rigorous integral for Owen's T function.",
            axis="rho",
        )
    if others := {label: f for label, f in chosen.items() if not isinstance(f, Halfspace)}:
        yield from _other_checks(others, rho, samples, seed)
