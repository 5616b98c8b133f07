"""Theorem 18: smoothed learning under a bounded marginal, after a random projection."""

from ..engine.claim import Findings
from ..support.cases import GALLERY
from ..support.learner import ROWS, Run, Setting, bounded_sampler, learning_findings, projection_of, target


def findings(run: Run, rows: int = ROWS) -> Findings:
    concept = target(run.own, GALLERY["disc"], dim=30)
    setting = Setting(
        concept,
        bounded_sampler(concept, run.own.marginal),
        about=projection_of(concept, run.own.marginal, rows),
        optimum="opt_sigma",
        sample_size="k^O((Gamma/eps)^4 / sigma^2) log(1/delta)",
        projection=rows,
        note="At k = 1 the printed sample size would not depend on eps; its base should be "
        "poly(k Gamma/(eps sigma)).",
    )
    return learning_findings(setting, run)
