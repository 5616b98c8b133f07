"""Corollary 7: agnostic learning under a smoothed sub-Gaussian marginal."""

from collections.abc import Iterator
from typing import Any

from ...concepts import Ball, Concept
from ...measures import Hypercube, Marginal, Smoothed
from ..engine.claim import Claim, Finding
from ..engine.parameters import single
from ..support.learner import PARAMETERS, Setting, learning_findings, require_sub_gaussian, sampler, target


def findings(tau: float, concept: Concept | None, marginal: Marginal | None, **run: Any) -> Iterator[Finding]:
    concept = target(concept, marginal, Ball([0.3, 0.0], 1.5), dim=3)
    if not isinstance(marginal, Smoothed):
        marginal = Smoothed(marginal or Hypercube(concept.dim), tau)
    require_sub_gaussian(marginal)
    setting = Setting(
        concept,
        sampler(marginal),
        about=repr(marginal),
        optimum="opt",
        sample_size="d^poly(k Gamma / (tau eps)) log(1/delta)",
    )
    return learning_findings(setting, **run)


CLAIM = Claim(
    "Low-dimensional concepts are learned to opt + eps under a smoothed marginal",
    findings,
    {
        "tau": single(0.5, within="(0, 1e6]").idle(
            "with a marginal that is already Smoothed", lambda given: isinstance(given["marginal"], Smoothed)
        ),
        **PARAMETERS,
    },
)
