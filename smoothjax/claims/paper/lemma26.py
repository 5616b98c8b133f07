"""Lemma 26: a sigma that is small beside the margin seldom flips a concept of k dimensions."""

from flint import arb

from ...smoothing import sigma_for_margin
from ..engine.claim import Findings
from ..engine.parameters import WITH_CONCEPT, Counts, Floats, sweep
from ..support.margins import Choice, MarginOwn, WorstPoint, choice_findings


def _printed_ratio(k: int, eps: arb) -> arb:
    return (-k * eps.log()).sqrt()


CHOICES = (
    Choice(
        "printed",
        "constant 1 (Section 4)",
        "gamma / (C sqrt(k ln(1/eps)))",
        _printed_ratio,
        constant=1,
        expected="fails",
        equal=lambda k: "in two dimensions the chi-square tail is exp(-t/2)" if k == 2 else "",
        note="Section 4 shows no constant. Only that is at fault: the order is right.",
    ),
    Choice(
        "printed",
        "open constant (Section 1.1.2)",
        "gamma / (C sqrt(k ln(1/eps)))",
        _printed_ratio,
        constant=1.5,
        note="The introduction writes sigma = Omega(...), which must be read as an upper limit on sigma.",
    ),
    Choice(
        "corrected",
        "chi-square quantile",
        "gamma / sqrt(the upper eps-quantile of chi^2_k)",
        lambda k, eps: 1 / float(sigma_for_margin(1.0, float(eps), dim=k)),
        equal=lambda k: "sigma is defined by the flip at the centre of a ball",
    ),
)


def _leaves_ball(k: int, ratio: arb) -> arb:
    """P[|z| > ratio] in k dimensions."""
    return (ratio * ratio / 2).gamma_upper(arb(k) / 2, regularized=1)


def findings(
    own: MarginOwn,
    eps: Floats = sweep(within="[1e-100, 0.5]"),
    dim: Counts = sweep(1, 2, 3, 10, within="[1, 100000]", whole=True, idle=WITH_CONCEPT),
) -> Findings:
    worst = WorstPoint(
        "dim",
        dim,
        _leaves_ball,
        tested="The centre of a ball of radius gamma. A flip needs |sigma z| > gamma, so no concept, "
        "point or marginal is worse.",
        untested="Dimensions and values of eps between those of the sweep, and eps above 1/2.",
    )
    return choice_findings(CHOICES, own.worst_point(worst, lambda f: f.intrinsic_dim), eps)
