"""Theorem 17: smoothed learning under a strictly sub-exponential marginal."""

from ...measures import SubExponential
from ..engine.claim import Findings
from ..engine.parameters import Idle, single
from ..support.cases import GALLERY
from ..support.learner import Run, target, unprojected_findings

WITH_MARGINAL: Idle = "with a marginal of your own", lambda given: given["marginal"] is not None


def findings(run: Run, tail: float = single(0.5, within="(0, 100]", idle=WITH_MARGINAL)) -> Findings:
    concept = target(run.own, GALLERY["wedge"], dim=3)
    marginal = run.own.marginal or SubExponential(concept.dim, tail)
    note = "The printed sample size lacks the factor log(1/delta) that Theorem 4 has."
    return unprojected_findings(run, concept, marginal, "opt_sigma", "d^poly(...)", note)
