"""Corollary 7: agnostic learning under a smoothed sub-Gaussian marginal."""

from ...concepts import Ball
from ...measures import Hypercube, Smoothed
from ..engine.claim import Findings
from ..engine.parameters import Idle, single
from ..support.learner import (
    Run,
    require_sub_gaussian,
    target,
    unprojected_findings,
)

SMOOTHED: Idle = (
    "with a marginal that is already smoothed",
    lambda given: bool(given["marginal"] and given["marginal"].noise),
)


def findings(run: Run, tau: float = single(0.5, within="(0, 1e6]", idle=SMOOTHED)) -> Findings:
    concept = target(run.own, Ball([0.3, 0.0], 1.5), dim=3)
    marginal = run.own.marginal or Hypercube(concept.dim)
    marginal = marginal if marginal.noise else Smoothed(marginal, tau)
    require_sub_gaussian(marginal)
    return unprojected_findings(run, concept, marginal, "opt", "d^poly(k Gamma / (tau eps)) log(1/delta)")
