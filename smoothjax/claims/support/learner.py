"""What the theorems and corollaries share: a run of the real learner on labels with random noise.

Each label is flipped with probability ``noise``, so no classifier, smoothed or not, errs less often.
That is a lower bound on every opt, and only a lower bound can confirm "error <= opt + eps".
"""

import math
import warnings
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from jax.typing import ArrayLike

from ...concepts import Concept, Embedded
from ...core import Estimate, binomial_estimate
from ...learning import Model, fit
from ...measures import Marginal, UniformBall
from ...polynomials import term_count
from ...smoothing import gaussian_smooth
from ..engine import Counts, Finding, Findings, Floats, NotApplicable, Point, applies, single, sweep
from .cases import CONFIDENCE, GALLERY, NOISE, Own, noisy_labels
from .chain import CHAIN, chain_points

HELD_OUT = 16_384  # rows that choose the degree, and as many again that test it
DEGREES = (1, 2, 3, 4, 6, 8, 10, 12, 16)
MOST_TERMS, MOST_ENTRIES = 1000, 10**8


class Source(NamedTuple):
    """Where the points come from: ``draw(n, seed)``, and in words."""

    draw: Callable[[int, int], ArrayLike]
    about: str


class Run(NamedTuple):
    """The parameters that every learning claim takes."""

    own: Own
    eps: Floats = sweep(0.1, within="(0, 0.5)")
    sigma: float = single(0.1, within="(0, 1]")
    noise: float = NOISE
    degree: Counts = sweep(within="[0, 100]", whole=True)
    samples: int = single(4096, within="[16, 1e6]", whole=True)


ROWS = single(5, within="[1, 1000]", whole=True)  # of the random projection


def target(own: Own, default: Concept, dim: int) -> Concept:
    """The user's concept, or else the default one in the first coordinates of the marginal's space."""
    own.require_same_dim()
    dim = own.marginal.dim if own.marginal else dim
    default = default if default.dim <= dim else GALLERY["slab"]
    return own.concept or Embedded(default, np.eye(default.dim, dim))


def bounded_source(concept: Concept, marginal: Marginal | None) -> Source:
    """Points of the unit ball. The default lies near the concept's subspace, so a few rows suffice."""
    if marginal:
        radius = marginal.radius
        applies(radius <= 1 + 1e-6, f"the marginal must lie in the unit ball, but has radius {radius:g}")
        return Source(marginal.sample, repr(marginal))

    def draw(n: int, seed: int) -> np.ndarray:
        frame = np.asarray(concept.reduce()[1])
        aside = np.random.default_rng([seed, 1]).standard_normal((n, concept.dim))
        aside /= np.linalg.norm(aside, axis=1, keepdims=True)
        return 0.95 * np.asarray(UniformBall(len(frame)).sample(n, seed)) @ frame + 0.05 * aside

    return Source(draw, "points of the unit ball within 0.05 of the concept's subspace")


def require_sub_gaussian(marginal: Marginal) -> None:
    alpha, _ = marginal.tail or (1, None)
    applies(alpha >= 1, "the marginal must be sub-Gaussian, which needs alpha >= 1")


def _passes(validation: Estimate, goal: float) -> bool:
    """With room for a second interval, so that the test rows will seldom leave the verdict open."""
    return validation.high + validation.error <= goal


def _allowed_degrees(dim: int, given: Counts, samples: int) -> list[int]:
    most = MOST_TERMS if given else min(MOST_TERMS, samples // 4)
    allowed = [degree for degree in given or DEGREES if term_count(dim, degree) <= most]
    if len(allowed) < max(len(given), 1):
        degree = max(given, default=1)
        raise NotApplicable(
            f"degree {degree} in {dim} dimensions has {term_count(dim, degree)} terms, and this check fits "
            f"at most {most}: lower the degree or the dimension"
        )
    return allowed


def learning_findings(
    run: Run,
    concept: Concept,
    source: Source,
    optimum: str,
    size: str,
    rank: int | None = None,
    note: str = "",
) -> Findings:
    """The held-out error of the learner, and the chain of inequalities on its training sample.

    The statement competes with ``optimum``, which the concept attains unless it is opt_sigma, from a sample
    of the printed ``size``. The learner sees a random projection to ``rank`` dimensions, if those are fewer.
    """
    (_, _, seed), eps, sigma, noise, degree, samples = run
    applies(noise + max(eps) < 0.5, "noise + eps must be below 1/2, or a coin flip would pass the check")
    rows = samples + 2 * HELD_OUT
    applies(rows * concept.dim <= MOST_ENTRIES, f"{rows} rows hold more than {MOST_ENTRIES} numbers")
    degrees = _allowed_degrees(min(concept.dim, rank or concept.dim), degree, samples)
    X = np.asarray(source.draw(rows, seed))
    reduced, frame = concept.reduce()
    inner = X @ np.asarray(frame).T
    y = noisy_labels(reduced, inner, noise, np.random.default_rng([seed, 2]))
    train, validation, test = slice(samples), slice(samples, -HELD_OUT), slice(-HELD_OUT, None)
    if (constant_error := min(np.mean(y > 0), np.mean(y < 0))) <= noise + max(eps):
        raise NotApplicable(
            f"a constant has error {constant_error:.3f}, within eps of the optimum, so the check would be "
            "empty: lower eps, or give a marginal that reaches both sides of the concept"
        )

    @cache
    def model(degree: int) -> Model:
        with warnings.catch_warnings():
            # A constant fit is usual at the lowest degrees, and the chain accounts for a duality gap.
            warnings.filterwarnings("ignore", message=".*(constant|not proved optimal)")
            return fit(X[train], y[train], degree, projection=rank, seed=seed)

    def error(degree: int, part: slice) -> Estimate:
        return binomial_estimate(np.sum(model(degree).predict(X[part]) != y[part]), HELD_OUT, CONFIDENCE)

    smoothed = gaussian_smooth(reduced, sigma, with_error=True, samples=64, seed=seed)(inner[train])
    smooth = np.asarray(smoothed.value)
    highest = noise
    if optimum == "opt_sigma":  # at most the concept's own smoothed error; Hoeffding's interval
        highest = np.mean(1 - y[train] * smooth + np.asarray(smoothed.error)) / 2
        highest += math.sqrt(-math.log(1 - CONFIDENCE) / (2 * samples))

    points, notes = [], {note: None}
    for slack, given in product(eps, degree or [None]):
        passing = (d for d in degrees if _passes(error(d, validation), noise + slack))
        chosen = next(passing, None) if given is None else given
        fitted = degrees[-1] if chosen is None else chosen
        measured = error(fitted, test)
        if chosen is None:
            measured = measured.replace(low=min(noise, measured.low))
            notes[f"No degree up to {fitted} was enough; a higher one, or more samples, may be."] = None
        bound = Estimate(noise + slack, noise + slack, max(highest, noise) + slack)
        points.append(Point({"eps": slack, "degree": fitted, "samples": samples}, measured, bound))
    if degree:
        notes["A failure at a given degree does not contradict the statement."] = None

    untested = (
        f"The sample size {size} and the running time, which carry no constants, and the "
        "claim for every concept, marginal and labelling. No computation can check those."
    )
    seen = f", projected at random to {rank} dimensions" if rank and rank < concept.dim else ""
    how = "given" if degree else "the least that passed on separate validation rows"
    yield Finding(
        "printed",
        "held-out error",
        f"P[h(x) != y] <= {optimum} + eps, for h from L1 polynomial regression",
        points,
        tested=f"One run on {source.about}{seen}, with {100 * noise:g}% of labels flipped at random and "
        f"{HELD_OUT} test rows. The degree is {how}. The bound takes the noise rate for {optimum}, "
        + ("which can only be larger." if optimum == "opt_sigma" else "which is exact here."),
        untested=untested,
        axis="eps",
        expected=None if degree else "holds",
        note=" ".join(notes).strip(),
    )
    used = sorted({point.parameters["degree"] for point in points})
    yield Finding(
        "printed",
        "regression chain",
        CHAIN,
        [point for d in used for point in chain_points(model(d), X[train], y[train], smooth)],
        tested="Each link of the proof on the training sample of that run. No step involves probability.",
        untested=untested,
        reconstructed=True,
    )
