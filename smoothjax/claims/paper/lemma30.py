"""Lemma 30: opt_sigma is near opt where noise seldom flips f, as under a smoothed marginal."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from ...concepts import Concept
from ...measures import Marginal
from ...smoothing import smoothed_error
from ..engine.claim import Claim, Finding, Point
from ..engine.parameters import CONCEPT, MARGINAL, NOISE, SEED, sweep
from ..engine.verdicts import needed_constant
from ..support.cases import (
    GALLERY,
    LINES,
    TRIALS,
    Case,
    affine,
    affordable,
    cases,
    class_area,
    disagreement,
    informative,
    noisy_labels,
)


def _union_bound(tried: list[Case], sigmas: tuple[float, ...], noise: float, seed: int) -> Finding:
    rng, points = np.random.default_rng(seed), []
    equal = "the union bound loses nothing where the noise flips no mislabelled point"
    for label, concept, sample, _ in map(affordable, tried):
        clean, labels = np.asarray(concept(sample)), noisy_labels(concept, sample, noise, rng)
        error = float(np.mean(clean != labels))
        for sigma in sigmas:
            measured, flip = (
                smoothed_error(concept, sample, y, sigma, with_error=True, samples=LINES, seed=seed)
                for y in (labels, clean)
            )
            points.append(Point({"concept": label, "sigma": sigma}, measured, affine(flip, 1, error), equal))
    return Finding(
        "printed",
        "each concept",
        "P[f(x + sigma z) != y] <= P[f(x) != y] + P[f(x + sigma z) != f(x)]",
        informative(points),
        tested="The inequality for one f, on the uniform distribution over a noisy sample. Applied to the "
        "best f it gives the lemma.",
        untested="The infima over a class; the inequality for each f makes them unnecessary.",
        axis="sigma",
        reconstructed=True,
    )


def _smoothed_marginal(
    tried: list[Case], sigmas: tuple[float, ...], taus: tuple[float, ...], seed: int
) -> Finding:
    rng, points = np.random.default_rng(seed), []
    for label, concept, sample, _ in tried:
        area, centers = class_area(concept), rng.choice(sample, TRIALS)
        first, second = rng.standard_normal((2, *centers.shape))
        for tau, sigma in product(taus, sigmas):
            flip = disagreement(concept, centers + tau * first, centers + tau * first + sigma * second)
            bound = area * sigma * math.sqrt(concept.dim) / tau
            points.append(Point({"concept": label, "tau": tau, "sigma": sigma}, flip, bound))
    return Finding(
        "printed",
        "smoothed marginal",
        "P[f(x + tau z1 + sigma z2) != f(x + tau z1)] <= C Gamma sigma sqrt(k) / tau; checked at C = 1",
        informative(points),
        tested=f"{TRIALS} independent draws at each point, with x from a sample of the marginal.",
        untested="Whether the factor sqrt(k) is needed; balls show that k^(1/4) is.",
        axis="sigma",
        constant=needed_constant(points),
    )


def findings(
    sigma: tuple[float, ...],
    tau: tuple[float, ...],
    noise: float,
    concept: Concept | None,
    marginal: Marginal | None,
    seed: int,
) -> Iterator[Finding]:
    tried = list(cases(concept, marginal, seed))
    yield _union_bound(tried, sigma, noise, seed)
    if concept is None and marginal is None:  # the hardest marginal is a point on the boundary
        origin = np.zeros((1, 1))
        tried.append(Case("halfspace at x = 0", GALLERY["halfspace"], origin, origin[0]))
    yield _smoothed_marginal(tried, sigma, tau, seed)


CLAIM = Claim(
    "opt_sigma is at most opt plus the chance of a flip, which a smoothed marginal bounds",
    findings,
    {
        "sigma": sweep(0.03, 0.06, 0.125, 0.25, within="(0, 1e6]"),
        "tau": sweep(1, within="(0, 1e6]"),
        "noise": NOISE,
        "concept": CONCEPT,
        "marginal": MARGINAL,
        "seed": SEED,
    },
)
