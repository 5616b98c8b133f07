import dataclasses

import numpy as np
import pytest
from claim_checks import checks
from scipy import stats

import smoothjax as sj
from smoothjax.claims.engine.claim import Finding
from smoothjax.claims.engine.verdicts import judge
from smoothjax.claims.paper.projection import projected
from smoothjax.claims.paper.theorem68 import least_error
from smoothjax.claims.support.chain import chain_points, mean_threshold_error


@pytest.mark.parametrize("claim", ["theorem17", "theorem18", "corollary6", "corollary7", "corollary8"])
def test_no_learning_check_is_vacuous_and_opt_is_bounded_from_below(claim):
    held_out, chain = checks(claim).values()
    assert held_out.bound == held_out.bound_interval[0] == pytest.approx(0.1 + 0.1)  # noise + eps
    assert (held_out.evidence, held_out.confidence) == ("statistical", 0.999)
    assert held_out.parameters["degree"] >= 2 and held_out.interval[1] > 0.1
    assert len(chain.sweep) == 4 and max(sample.bound for sample in chain.sweep) < 0.45


def test_a_degree_that_is_too_low_fails_without_contradicting_the_theorem():
    held_out, chain = sj.verify("corollary8", degree=1)
    assert (held_out.verdict, held_out.ok, chain.verdict) == ("fails", True, "holds")


def test_running_out_of_degrees_is_inconclusive():
    held_out, _ = sj.verify("corollary8", samples=64, eps=0.01)
    assert held_out.verdict == "inconclusive" and "No degree up to 2" in held_out.note


def test_the_mean_over_thresholds_is_half_the_clipped_l1_error():
    rng = np.random.default_rng(0)
    p, y = rng.normal(size=200).round(1), rng.choice([-1.0, 1.0], 200)
    errors = [np.mean(np.sign(p - t) != y) for t in np.linspace(-0.95, 0.95, 20)]  # p steps by 0.1
    assert mean_threshold_error(p, y) == pytest.approx(np.mean(errors))


def test_the_chain_catches_a_bad_threshold_and_a_fit_that_is_not_optimal():
    X = np.linspace(-1, 1, 200)[:, None]
    y = np.where(abs(X[:, 0]) < 0.5, 1.0, -1.0)
    good = sj.fit(X, y, 2)

    def broken_links(model):
        check = judge("chain", Finding("printed", "", "", chain_points(model, X, y, y), ""))
        return [sample.parameters["link"] for sample in check.sweep if sample.verdict != "holds"]

    assert broken_links(good) == []
    assert broken_links(dataclasses.replace(good, threshold=5.0)) == ["best threshold"]
    assert broken_links(sj.fit(X, y, 2, sample_weight=np.where(y > 0, 5, 1))) == ["L1 optimality"]


@pytest.mark.parametrize(
    ("claim", "parameters", "message"),
    [
        ("theorem17", {"eps": 0.45}, "coin flip"),
        ("theorem17", {"degree": 30}, "5456 terms"),
        ("theorem18", {"marginal": sj.Gaussian(3)}, "unit ball"),
        ("corollary6", {"concept": sj.Parity(2)}, "intersections"),
        ("corollary7", {"marginal": sj.SubExponential(2, 0.5)}, "sub-Gaussian"),
        ("corollary8", {"marginal": sj.Hypercube(3)}, "anti-concentrated"),
        ("corollary8", {"concept": sj.Ball([0, 0], 1)}, "functions of halfspaces"),
        ("corollary8", {"concept": sj.Parity(2).translate([5, 5])}, "a constant has error"),
    ],
)
def test_a_problem_outside_the_statement_or_too_easy_is_refused(claim, parameters, message):
    with pytest.raises(ValueError, match=message):
        sj.verify(claim, **parameters)


def test_the_projection_shortcut_has_the_law_of_explicit_matrices():
    rng, x, rows, trials = np.random.default_rng(0), np.array([0.6, -0.3, 0.5, 0.2]), 3, 20_000
    A = rng.normal(size=(trials, rows, 4)) / rows**0.5
    explicit = np.einsum("nij,ni->nj", A, A @ x)[:, :2]
    quick = projected(np.tile(x[:2], (trials, 1)), np.full(trials, np.linalg.norm(x)), rows, rng)
    for direction in ([1, 0], [0, 1], [1, 2], [2, -1]):
        assert stats.ks_2samp(explicit @ direction, quick @ direction).pvalue > 1e-3
    assert np.mean(np.sum((quick - x[:2]) ** 2, 1)) == pytest.approx((2 * x @ x + 0.45) / rows, rel=0.05)


def test_the_parity_obstruction_ends_at_degree_k():
    assert least_error(5, 4).low == pytest.approx(1) and least_error(5, 5).high < 1e-9
