"""Theorem 17: smoothed learning under a strictly sub-exponential marginal."""

from collections.abc import Iterator
from typing import Any

from ...concepts import Concept
from ...measures import Marginal, SubExponential
from ..engine.claim import Claim, Finding
from ..engine.parameters import single
from ..support.cases import GALLERY
from ..support.learner import PARAMETERS, Setting, learning_findings, sampler, target


def findings(
    tail: float, concept: Concept | None, marginal: Marginal | None, **run: Any
) -> Iterator[Finding]:
    concept = target(concept, marginal, GALLERY["wedge"], dim=3)
    marginal = marginal or SubExponential(concept.dim, tail)
    setting = Setting(
        concept,
        sampler(marginal),
        about=repr(marginal),
        optimum="opt_sigma",
        sample_size="d^poly(...)",
        note="The printed sample size lacks the factor log(1/delta) that Theorem 4 has.",
    )
    return learning_findings(setting, **run)


CLAIM = Claim(
    "L1 regression reaches opt_sigma + eps under strictly sub-exponential marginals",
    findings,
    {"tail": single(0.5, within="(0, 100]").unless("marginal"), **PARAMETERS},
)
