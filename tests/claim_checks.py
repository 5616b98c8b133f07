"""Runs a claim once for all the tests that look at it, and judges it with its bounds made tighter."""

from functools import cache

from smoothjax.claims.engine.verdicts import judge
from smoothjax.claims.registry import load_claim, measure


@cache
def _findings(name, **parameters):
    return measure(name, load_claim(name), parameters)


def checks(name, tighten=1.0, **parameters):
    """(form, part) -> Check, with every bound multiplied by ``tighten``. Pass sweeps as tuples."""
    return {(f.form, f.part): judge(name, f, tighten=tighten) for f in _findings(name, **parameters)}
