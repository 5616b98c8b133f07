"""Theorem 18: smoothed learning under a bounded marginal, after a random projection."""

from ..engine import Findings
from ..support.cases import GALLERY
from ..support.learner import ROWS, Run, bounded_source, learning_findings, target


def findings(run: Run, rows: int = ROWS) -> Findings:
    concept = target(run.own, GALLERY["disc"], dim=30)
    source, size = bounded_source(concept, run.own.marginal), "k^O((Gamma/eps)^4 / sigma^2) log(1/delta)"
    note = "At k = 1 the printed size would not depend on eps; its base should be poly(k Gamma/(eps sigma))."
    return learning_findings(run, concept, source, "opt_sigma", size, rows, note)
