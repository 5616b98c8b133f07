"""Theorem 17: smoothed learning under a strictly sub-exponential marginal."""

from ...measures import SubExponential
from ..engine import Findings, beside, single
from ..support.cases import GALLERY
from ..support.learner import Run, Source, learning_findings, target


def findings(run: Run, tail: float = single(0.5, within="(0, 100]", idle=beside("marginal"))) -> Findings:
    concept = target(run.own, GALLERY["wedge"], dim=3)
    marginal = run.own.marginal or SubExponential(concept.dim, tail)
    note = "The printed sample size lacks the factor log(1/delta) that Theorem 4 has."
    source = Source(marginal.sample, repr(marginal))
    return learning_findings(run, concept, source, "opt_sigma", "d^poly(...)", note=note)
