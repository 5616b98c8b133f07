"""Corollary 7: agnostic learning under a smoothed sub-Gaussian marginal."""

from ...concepts import Ball
from ...measures import Hypercube, Smoothed
from ..engine import Findings, Idle, single
from ..support.learner import Run, Source, learning_findings, require_sub_gaussian, target

SMOOTHED: Idle = (
    "with a marginal that is already smoothed",
    lambda given: bool(given["marginal"] and given["marginal"].noise),
)


def findings(run: Run, tau: float = single(0.5, within="(0, 1e6]", idle=SMOOTHED)) -> Findings:
    concept = target(run.own, Ball([0.3, 0.0], 1.5), dim=3)
    marginal = run.own.marginal or Hypercube(concept.dim)
    marginal = marginal if marginal.noise else Smoothed(marginal, tau)
    require_sub_gaussian(marginal)
    source = Source(marginal.sample, repr(marginal))
    return learning_findings(run, concept, source, "opt", "d^poly(k Gamma / (tau eps)) log(1/delta)")
