"""Corollary 8: functions of halfspaces, under a sub-Gaussian and anti-concentrated marginal."""

from ...concepts import Box, Halfspace, HalfspaceFunction, Intersection, Parity, Slab
from ...measures import UniformBall
from ..engine import Findings, applies
from ..support.learner import Run, Source, learning_findings, require_sub_gaussian, target

OF_HALFSPACES = Halfspace, Slab, Box, Intersection, HalfspaceFunction, Parity


def findings(run: Run) -> Findings:
    concept = target(run.own, Parity(2).translate([0.2, -0.1]), dim=3)
    marginal = run.own.marginal or UniformBall(concept.dim)
    applies(
        isinstance(concept.reduce()[0], OF_HALFSPACES),
        "this claim is about functions of halfspaces, and the concept is not built as one",
    )
    applies(
        marginal.anti_concentrated,
        "the marginal must be anti-concentrated, as Gaussian, UniformBall and Smoothed are",
    )
    require_sub_gaussian(marginal)
    source = Source(marginal.sample, repr(marginal))
    return learning_findings(run, concept, source, "opt", "d^poly(k/eps) log(1/delta)")
