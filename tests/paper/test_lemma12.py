import numpy as np
import pytest
from claim_checks import checks, tightened
from reference import REFERENCE

import smoothjax as sj
from smoothjax.paper.statements import lemma12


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
    assert tightened(checks("lemma12")["corrected", "halfspaces"], 1 - 1e-12) == "fails"
    assert tightened(checks("lemma12")["printed", "halfspaces"], 0.7) == "fails"


def test_other_concepts_nearly_attain_the_sharp_bound():
    assert checks("lemma12")["corrected", "other concepts"].verdict == "holds"
    assert tightened(checks("lemma12")["corrected", "other concepts"], 0.99) == "fails"


def test_other_concepts_are_tried_at_the_small_rho_that_the_paper_needs():
    for form in ("printed", "corrected"):
        sweep = checks("lemma12")[form, "other concepts"].sweep
        assert {s.parameters["concept"] for s in sweep if s.parameters["rho"] == 0.001} >= {
            "slab",
            "disc",
            "parity of 128",
        }


def test_a_users_concept_replaces_the_gallery():
    given, value = REFERENCE["lemma12.disc"]
    disc = sj.Embedded(sj.Ball([0, 0], given["r"]), np.eye(2, 10_000))
    printed, corrected = sj.verify("lemma12", concept=disc, rho=given["rho"])
    assert printed.measured == pytest.approx(value, rel=1e-9)
    assert corrected.bound == pytest.approx(2 * (2 / np.pi) ** 0.5 * np.arcsin(0.5) * np.exp(-0.5))
    tilted, _ = sj.verify("lemma12", concept=sj.Halfspace([3, 4], 5), rho=0.5)
    assert (tilted.evidence, tilted.parameters["offset"]) == ("certified", 1)


def test_a_sharp_form_that_sampling_cannot_decide_leaves_the_lemma_standing():
    report = sj.verify("lemma12", concept=sj.Ellipsoid([0.3, 0.0], [2.0, 0.5]), rho=0.1, samples=1024)
    assert [check.verdict for check in report] == ["holds", "inconclusive"]
    assert report.ok and report.standings == {"lemma12": "holds"}
    text = " ".join(repr(report).split())
    assert "addition inconclusive" in text and "more samples may decide it" in text and "samples=" in text
    assert not any(word in text for word in ("UNEXPECTED", "attention", "corrected"))


def test_a_searched_concept_gets_more_lines_only_where_they_can_decide(monkeypatch):
    disc, drawn = sj.Ball([0, 0], 1), []

    def sensitivity(f, rho, *, samples, **_):
        drawn.append((rho, samples))
        return sj.Estimate.around(sj.noise_sensitivity(disc, rho), 100 / samples, "statistical", 0.99)

    monkeypatch.setattr(lemma12, "noise_sensitivity", sensitivity)
    monkeypatch.setattr(lemma12, "surface_area", lambda f, **_: sj.surface_area(disc, with_error=True))
    concept = sj.CustomConcept(lambda x: 1 - 2 * (x @ x > 1), 2)
    printed, sharp = sj.verify("lemma12", concept=concept, rho=[1e-5, 0.1, 0.3, 0.9])
    assert [rho for rho, samples in drawn if samples == lemma12.LINES] == [1e-5, 0.3] and len(drawn) == 6
    assert printed.verdict == sharp.sweep[2].verdict == "holds"
