"""Lemma 30: opt_sigma is near opt where noise seldom flips f, as under a smoothed marginal."""

import math
from itertools import product

import numpy as np

from ..engine import Finding, Findings, Floats, Point, sweep
from ..support.cases import (
    NOISE,
    ON_BOUNDARY,
    TRIALS,
    Case,
    Own,
    affine,
    class_area,
    disagreement,
    informative,
)
from ..support.margins import noisy_case, smoothed_loss


def _union_bound(tried: list[Case], sigmas: Floats, noise: float, seed: int) -> Finding:
    rng, points = np.random.default_rng(seed), []
    equal = "the union bound loses nothing where the noise flips no mislabelled point"
    for case in tried:
        label, concept, sample, labels = noisy_case(case, noise, rng)
        clean = np.asarray(concept(sample))
        error = float(np.mean(clean != labels))
        for sigma in sigmas:
            measured, flip = (smoothed_loss(concept, sample, y, sigma, seed=seed) for y in (labels, clean))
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


def _smoothed_marginal(tried: list[Case], sigmas: Floats, taus: Floats, seed: int) -> Finding:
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
        checked_at=1,
    )


def findings(
    own: Own,
    sigma: Floats = sweep(0.03, 0.06, 0.125, 0.25, within="(0, 1e6]"),
    tau: Floats = sweep(1, within="(0, 1e6]"),
    noise: float = NOISE,
) -> Findings:
    tried = own.cases()
    yield _union_bound(tried, sigma, noise, own.seed)
    yield _smoothed_marginal([*tried, ON_BOUNDARY] if own.is_default else tried, sigma, tau, own.seed)
