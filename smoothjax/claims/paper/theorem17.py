"""Theorem 17: smoothed learning under a strictly sub-exponential marginal."""

from ...measures import SubExponential
from ..engine.claim import Findings
from ..engine.parameters import Idle, single
from ..support.cases import GALLERY
from ..support.learner import Run, Setting, learning_findings, target

WITH_MARGINAL: Idle = "with a marginal of your own", lambda given: given["marginal"] is not None


def findings(run: Run, tail: float = single(0.5, within="(0, 100]", idle=WITH_MARGINAL)) -> Findings:
    concept = target(run.own, GALLERY["wedge"], dim=3)
    marginal = run.own.marginal or SubExponential(concept.dim, tail)
    setting = Setting(
        concept,
        marginal.sample,
        about=repr(marginal),
        optimum="opt_sigma",
        sample_size="d^poly(...)",
        note="The printed sample size lacks the factor log(1/delta) that Theorem 4 has.",
    )
    return learning_findings(setting, run)
