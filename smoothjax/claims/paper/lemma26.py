"""Lemma 26: a sigma that is small beside the margin seldom flips a concept of k dimensions."""

from flint import arb

from ...smoothing import sigma_for_margin
from ..engine import Counts, Findings, Floats, beside, sweep
from ..support.margins import MarginOwn, WorstPoint

TESTED = "The centre of a ball of radius gamma. A flip needs |sigma z| > gamma, so no concept is worse."
UNTESTED = "Dimensions and values of eps between those of the sweep, and eps above 1/2."


def _printed_ratio(k: int, eps: arb) -> arb:
    return (-k * eps.log()).sqrt()


def _leaves_ball(k: int, ratio: arb) -> arb:
    """P[|z| > ratio] in k dimensions."""
    return (ratio * ratio / 2).gamma_upper(arb(k) / 2, regularized=1)


def findings(
    own: MarginOwn,
    eps: Floats = sweep(within="[1e-100, 0.5]"),
    dim: Counts = sweep(1, 2, 3, 10, within="[1, 100000]", whole=True, idle=beside("concept")),
) -> Findings:
    worst = own.worst_point(
        WorstPoint("dim", dim, eps, _leaves_ball, TESTED, UNTESTED), lambda f: f.intrinsic_dim
    )
    printed = "gamma / (C sqrt(k ln(1/eps)))", _printed_ratio
    yield worst.choice(
        "printed",
        "constant 1 (Section 4)",
        *printed,
        constant=1,
        expected="fails",
        equal=lambda k: "in two dimensions the chi-square tail is exp(-t/2)" if k == 2 else "",
        note="Section 4 shows no constant. Only that is at fault: the order is right.",
    )
    note = "The introduction writes sigma = Omega(...), which must be read as an upper limit on sigma."
    yield worst.choice("printed", "open constant (Section 1.1.2)", *printed, constant=1.5, note=note)
    yield worst.choice(
        "corrected",
        "chi-square quantile",
        "gamma / sqrt(the upper eps-quantile of chi^2_k)",
        lambda k, eps: 1 / float(sigma_for_margin(1.0, float(eps), dim=k)),
        equal=lambda k: "sigma is defined by the flip at the centre of a ball",
    )
