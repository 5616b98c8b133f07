import pytest
from claim_checks import checks
from reference import REFERENCE


@pytest.mark.parametrize("name", ["lemma12.halfspace.rho0.1.b0", "lemma12.halfspace.rho0.5.b1"])
def test_the_certified_integral_matches_the_reference(name):
    given, value = REFERENCE[name]
    check = checks("lemma12", rho=given["rho"], offset=given["b"])["printed", "halfspaces"]
    assert check.evidence == "certified"
    assert check.measured == pytest.approx(value, rel=1e-15)


def test_the_sharp_form_holds_with_equality_and_says_so():
    check = checks("lemma12")["corrected", "halfspaces"]
    assert (check.verdict, check.ratio, check.parameters["offset"]) == ("holds", 1.0, 0)
    assert "intervals cannot prove" in check.note


def test_bounds_made_too_tight_fail():
    assert checks("lemma12", tighten=1 - 1e-12)["corrected", "halfspaces"].verdict == "fails"
    assert checks("lemma12", tighten=0.7)["printed", "halfspaces"].verdict == "fails"
