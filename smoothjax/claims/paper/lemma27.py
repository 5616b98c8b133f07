"""Lemma 27: for an intersection of k halfspaces, sigma need shrink only with log k."""

from flint import arb

from ...smoothing import sigma_for_margin
from ..engine.claim import Findings
from ..engine.parameters import WITH_CONCEPT, Counts, Floats, sweep
from ..support.cases import count_facets
from ..support.margins import Choice, MarginOwn, WorstPoint, choice_findings

AMBIGUOUS = 'Section 4 prints "sqrt(log k/eps)", which can be read in two ways.'

CHOICES = (
    Choice(
        "printed",
        "read as ln(k/eps), constant 1",
        "gamma / (C sqrt(ln(k/eps)))",
        lambda k, eps: (k / eps).log().sqrt(),
        constant=1,
        expected="fails",
        note=f"{AMBIGUOUS} In this one only the constant is at fault: C = sqrt(2) always suffices.",
    ),
    Choice(
        "printed",
        "read as (ln k)/eps",
        "gamma / sqrt((ln k)/eps), for k >= 2",
        lambda k, eps: (arb(k).log() / eps).sqrt(),
        least_k=2,
        note=f"{AMBIGUOUS} This one is safe, and gives a very small sigma.",
    ),
    Choice(
        "printed",
        "open constant (Section 1.1.2)",
        "gamma / (C sqrt(ln k ln(1/eps))), for k >= 2",
        lambda k, eps: (-arb(k).log() * eps.log()).sqrt(),
        constant=2.5,
        least_k=2,
        note="C = 2.5 is enough for every eps <= 1/2, since then 2 ln(k/eps) <= (4/ln 2) ln k ln(1/eps).",
    ),
    Choice(
        "corrected",
        "normal quantile",
        "gamma / Phi^-1(1 - eps/k)",
        lambda k, eps: 1 / float(sigma_for_margin(1.0, float(eps), facets=k)),
        equal=lambda k: "the union bound loses at most eps^2/2, and nothing for one or two facets",
    ),
)


def _leaves_cube(k: int, ratio: arb) -> arb:
    """The flip at the centre of a cube with k facets; an odd one has no opposite."""
    slab = (ratio / arb(2).sqrt()).erfc()
    return -(k // 2 * (-slab).log1p() + k % 2 * (-slab / 2).log1p()).expm1()


def findings(
    own: MarginOwn,
    eps: Floats = sweep(within="[1e-100, 0.49]"),
    facets: Counts = sweep(2, 10, 100, 10_000, within="[1, 1e9]", whole=True, idle=WITH_CONCEPT),
) -> Findings:
    worst = WorstPoint(
        "facets",
        facets,
        _leaves_cube,
        tested="The centre of a cube whose facets all lie at distance gamma.",
        untested="Other polytopes, which the union bound keeps close to the cube, and eps above 1/2.",
    )
    return choice_findings(CHOICES, own.worst_point(worst, lambda f: max(count_facets(f), 1)), eps)
