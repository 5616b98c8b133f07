"""Theorem 18: smoothed learning under a bounded marginal, after a random projection."""

from collections.abc import Iterator
from typing import Any

from ...concepts import Concept
from ...measures import Marginal
from ..engine.claim import Claim, Finding
from ..support.cases import GALLERY
from ..support.learner import (
    PARAMETERS,
    ROWS,
    Setting,
    bounded_sampler,
    learning_findings,
    projection_of,
    target,
)


def findings(rows: int, concept: Concept | None, marginal: Marginal | None, **run: Any) -> Iterator[Finding]:
    concept = target(concept, marginal, GALLERY["disc"], dim=30)
    setting = Setting(
        concept,
        bounded_sampler(concept, marginal),
        about=projection_of(concept, marginal, rows),
        optimum="opt_sigma",
        sample_size="k^O((Gamma/eps)^4 / sigma^2) log(1/delta)",
        projection=rows,
        note="At k = 1 the printed sample size would not depend on eps; its base should be "
        "poly(k Gamma/(eps sigma)).",
    )
    return learning_findings(setting, **run)


CLAIM = Claim(
    "A random projection and L1 regression reach opt_sigma + eps on the unit ball",
    findings,
    {"rows": ROWS, **PARAMETERS},
)
