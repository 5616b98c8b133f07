"""Lemma 26: a sigma that is small beside the margin seldom flips a concept of k dimensions."""

from collections.abc import Iterator

from flint import arb

from ...concepts import Concept
from ...measures import Marginal
from ...smoothing import sigma_for_margin
from ..engine.claim import Claim, Finding, NotApplicable
from ..engine.parameters import CONCEPT, MARGINAL, SEED, single, sweep
from ..support.margins import Family, Rule, own_family, rule_findings


def _printed_reach(k: int, eps: arb) -> arb:
    return (-k * eps.log()).sqrt()


RULES = (
    Rule(
        "printed",
        "constant 1 (Section 4)",
        "gamma / (C sqrt(k ln(1/eps)))",
        _printed_reach,
        constant=1,
        expected="fails",
        equal=lambda k: "in two dimensions the chi-square tail is exp(-t/2)" * (k == 2),
        note="Section 4 shows no constant. Only that is at fault: the order is right.",
    ),
    Rule(
        "printed",
        "open constant (Section 1.1.2)",
        "gamma / (C sqrt(k ln(1/eps)))",
        _printed_reach,
        constant=1.5,
        note="The introduction writes sigma = Omega(...), which must be read as an upper limit on sigma.",
    ),
    Rule(
        "corrected",
        "chi-square quantile",
        "gamma / sqrt(the upper eps-quantile of chi^2_k)",
        lambda k, eps: 1 / float(sigma_for_margin(1.0, float(eps), dim=k)),
        equal=lambda k: "sigma is defined by the flip at the centre of a ball",
    ),
)


def _leaves_ball(k: int, reach: arb) -> arb:
    """P[|z| > reach] in k dimensions."""
    return (reach * reach / 2).gamma_upper(arb(k) / 2, regularized=1)


def findings(
    eps: tuple[float, ...],
    dim: tuple[int, ...],
    margin: float,
    concept: Concept | None,
    marginal: Marginal | None,
    seed: int,
) -> Iterator[Finding]:
    if concept is not None:
        family = own_family("dim", concept.intrinsic_dim, concept, marginal, margin, seed)
    elif marginal is not None:
        raise NotApplicable("a marginal needs a concept here; without one, the worst point is checked")
    else:
        family = Family(
            "dim",
            dim,
            _leaves_ball,
            tested="The centre of a ball of radius gamma. A flip needs |sigma z| > gamma, so no concept, "
            "point or marginal is worse.",
            untested="Dimensions and values of eps between those of the sweep, and eps above 1/2.",
        )
    return rule_findings(RULES, family, eps)


CLAIM = Claim(
    "The sigma that a margin allows, for any concept of k dimensions",
    findings,
    {
        "eps": sweep(within="[1e-100, 0.5]"),
        "dim": sweep(1, 2, 3, 10, within="[1, 100000]", whole=True).unless("concept"),
        "margin": single(0.1, within="(0, 1e6]").only_with("concept"),
        "concept": CONCEPT,
        "marginal": MARGINAL,
        "seed": SEED.only_with("concept"),
    },
)
