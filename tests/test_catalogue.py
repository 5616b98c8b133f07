"""No interval in the catalogue is false, and neither refusing nor width is the way in which it passes."""

import pytest
from catalogue import areas, limits, outcome

AREAS = areas()


@pytest.mark.parametrize("area", AREAS)
def test_every_interval_is_true_and_narrow_but_for_the_pinned_limits(area):
    results = [(problem, *outcome(problem)) for problem in AREAS[area]]
    others = {(kind, area, str(p.bits), p.name): evidence for p, kind, evidence in results if kind != "held"}
    assert {case: evidence for case, evidence in others.items() if case not in limits()} == {}


def test_nothing_false_is_pinned():
    assert {kind for kind, *_ in limits()} == {"refused", "wide"}
