import numpy as np
import pytest
from claim_checks import checks
from reference import REFERENCE, cases
from scipy import stats

import smoothjax as sj
from smoothjax.paper.constructions.exact import StepFunction
from smoothjax.paper.statements import proposition9
from smoothjax.smoothing import taylor_parts


def test_lemma14_fails_outside_its_range_with_one_term_and_is_certified_to_alpha_32():
    inside, printed, corrected = checks("lemma14").values()
    assert inside.verdict == "holds" and min(sample.parameters["alpha"] for sample in inside.sweep) == 1
    assert (printed.verdict, printed.parameters["terms"]) == ("fails", 1)
    assert printed.measured == pytest.approx(4 * stats.norm.cdf(printed.parameters["alpha"] / 2) - 2)
    assert (corrected.verdict, corrected.evidence) == ("holds", "certified")
    assert max(sample.parameters["alpha"] for sample in corrected.sweep) == 32


def test_lemma14_at_a_large_alpha_needs_only_a_constant():
    least = REFERENCE["lemma14.min_m.alpha4.eps1e-6"][1]
    printed, _ = sj.verify("lemma14", alpha=4, eps=1e-6)
    assert printed.verdict == "holds"
    assert printed.constant == pytest.approx((least - 1) / (16 * np.log(1e6)))


def test_lemma13_is_certified_beyond_the_reach_of_float64():
    corrected = checks("lemma13")["corrected", "every R"]
    far = [sample for sample in corrected.sweep if sample.parameters["alpha"] == 8]
    assert corrected.evidence == "certified" and far
    for sample in far:  # the remainder lies where f is constant, so Eq. (4) is all but an equality
        right_side = float(sj.exp_taylor_error(8.0, sample.parameters["degree"] // 2 + 1))
        assert sample.measured == pytest.approx(right_side, rel=1e-6)


@pytest.mark.parametrize(("given", "least"), cases("minimax"))
def test_lemma60_is_within_one_degree_of_the_minimax(given, least):
    check = checks("lemma60", length=given["B"], eps=given["eps"])["corrected", "degree"]
    assert check.measured - least in (0, 1)


def test_section3_2_matches_the_reference():
    check = checks("section3_2", shift=3, dim=1)["printed", "exponential Q"]
    assert check.measured == pytest.approx(REFERENCE["lemma53.u3"][1], rel=1e-15)


def test_the_evaluated_error_of_proposition9_is_that_of_its_polynomial():
    steps, x = StepFunction((0.0,), 1), np.zeros(2000)
    error = proposition9.evaluated_error(steps, x, 0.3, 2, seed=0)
    assert error.low < 2 / np.pi * np.arcsin(0.3) < error.high  # at x = 0 it is the smoothed concept
    assert proposition9.evaluated_error(steps, x[:50] + 1, 0.3, 8, seed=0).low > 1  # too few terms


def test_a_bounded_claim_refuses_an_unbounded_marginal():
    with pytest.raises(ValueError, match="see proposition16"):
        sj.verify("proposition9", marginal=sj.Gaussian(2))


def test_lemma13_samples_a_concept_once_for_every_alpha_and_eps(monkeypatch):
    """The sampled concept is a disc, whose parts are taken from the closed form."""
    disc, calls = sj.Ball([0.3, 0], 1), []
    sweep = {"alpha": [0.5, 1.5], "eps": [0.1, 0.01]}
    expected = [sample.measured for sample in sj.verify("lemma13", concept=disc, **sweep).checks[-1].sweep]

    def parts_of_disc(f, *arguments, **options):
        calls.append(f)
        return taylor_parts(disc, *arguments, **options)

    monkeypatch.setattr("smoothjax.paper.support.taylor_distance.taylor_parts", parts_of_disc)
    concept = sj.CustomConcept(disc.sign, 2)
    found = sj.verify("lemma13", concept=concept, **sweep).checks[-1].sweep
    assert len(calls) == 1 and [sample.measured for sample in found] == pytest.approx(expected, rel=1e-4)
