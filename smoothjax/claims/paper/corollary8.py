"""Corollary 8: functions of halfspaces, under a sub-Gaussian and anti-concentrated marginal."""

from collections.abc import Iterator
from typing import Any

from ...concepts import Box, Concept, Halfspace, HalfspaceFunction, Intersection, Parity, Slab
from ...measures import Gaussian, Marginal, Smoothed, UniformBall
from ..engine.claim import Claim, Finding, NotApplicable
from ..support.learner import PARAMETERS, Setting, learning_findings, require_sub_gaussian, sampler, target


def findings(concept: Concept | None, marginal: Marginal | None, **run: Any) -> Iterator[Finding]:
    concept = target(concept, marginal, Parity(2).translate([0.2, -0.1]), dim=3)
    marginal = marginal or UniformBall(concept.dim)
    if not isinstance(
        concept.reduce()[0], Halfspace | Slab | Box | Intersection | HalfspaceFunction | Parity
    ):
        raise NotApplicable(
            "this claim is about functions of halfspaces, and the concept is not built as one"
        )
    if not isinstance(marginal, Gaussian | UniformBall | Smoothed):
        raise NotApplicable("the marginal must be anti-concentrated: Gaussian, UniformBall or Smoothed")
    require_sub_gaussian(marginal)
    setting = Setting(
        concept,
        sampler(marginal),
        about=repr(marginal),
        optimum="opt",
        sample_size="d^poly(k/eps) log(1/delta)",
    )
    return learning_findings(setting, **run)


CLAIM = Claim(
    "Functions of halfspaces are learned to opt + eps under anti-concentration", findings, PARAMETERS
)
