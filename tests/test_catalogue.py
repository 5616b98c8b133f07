"""No interval in the catalogue is false, and refusing is not the way in which it passes."""

import pytest
from catalogue import areas, outcome

AREAS = areas()


@pytest.mark.parametrize("area", AREAS)
def test_every_interval_holds_the_truth_or_the_call_refuses(area):
    results = [(problem.name, problem.bits, *outcome(problem)) for problem in AREAS[area]]
    assert [result for result in results if result[2] == "false"] == []
    assert sum(result[2] == "refused" for result in results) <= len(results) / 5
