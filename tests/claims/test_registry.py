import jax
import numpy as np
import pytest

import smoothjax as sj
from smoothjax.claims import registry


def test_every_statement_of_the_paper_is_registered():
    lemmas = {f"lemma{n}" for n in (12, 13, 14, 20, 25, 26, 27, 30, 46, 52, 53)}
    others = "equation4 proposition9 proposition16 projection theorem17 theorem18 theorem68"
    assert set(registry.CLAIMS) == {*lemmas, *others.split(), "corollary6", "corollary7", "corollary8"}
    assert all(registry.STATEMENTS[name]["title"] for name in registry.CLAIMS)


@pytest.mark.parametrize(
    ("claims", "parameters", "message"),
    [
        (["lemma_12"], {}, "unknown claim 'lemma_12' .did you mean 'lemma12'"),
        ([["lemma12"]], {}, "unknown claim"),
        (["lemma12"], {"roh": 1}, "unknown parameter 'roh' .did you mean 'rho'"),
        (["lemma12"], {"rho": [0.5, 2]}, r"lemma12: rho takes numbers in \[0, 1\], not 2"),
        (["lemma12"], {"rho": float("nan")}, "not nan"),
        (["lemma12"], {"rho": []}, "a number or a list"),
        (["lemma12"], {"rho": "half"}, "a number or a list"),
        (["lemma26"], {"dim": 1.5}, "whole numbers"),
        (["lemma26"], {"margin": [1, 2]}, "single number"),
        (["lemma12"], {"concept": abs}, "must be a Concept"),
        (["lemma25"], {"marginal": "gaussian"}, "must be a Marginal"),
        (["lemma12"], {"roh": None}, "unknown parameter 'roh'"),
        (["lemma12"], {"rho": True}, "a number or a list"),
        (["lemma12"], {"rho": np.array([0.5j])}, "a number or a list"),
        (["lemma12"], {"progress": "yes"}, "must be a function"),
        (["lemma26"], {"dim": range(1, 10**12)}, "at most 100,000 values"),
        (["lemma26"], {"dim": range(1, 2000), "eps": [0.1] * 2000}, "over 100,000 points"),
        ([], {"facets": 2, "rho": 1}, "no claim takes all"),
    ],
)
def test_bad_arguments_name_their_cause(claims, parameters, message):
    with pytest.raises(ValueError, match=message):
        sj.verify(*claims, **parameters)


def test_a_parameter_goes_to_the_claims_that_take_it_and_progress_is_reported():
    calls = []
    report = sj.verify("lemma27", "lemma26", dim=7, progress=lambda *call: calls.append(call))
    assert calls == [(0, 2, "lemma27"), (1, 2, "lemma26"), (2, 2, "done")]
    assert {check.parameters["dim"] for check in report if check.claim == "lemma26"} == {7}
    assert {check.claim for check in sj.verify(facets=4)} == {"lemma27"}


def test_without_names_a_claim_that_does_not_apply_is_skipped_and_listed(monkeypatch):
    monkeypatch.setattr(registry, "CLAIMS", ("lemma27", "lemma46"))
    report = sj.verify(concept=sj.Parity(2))
    assert list(report.skipped) == ["lemma27"] and "Skipped lemma27" in str(report) and report.ok


def test_a_seed_leaves_no_claim_out(monkeypatch):
    monkeypatch.setattr(registry, "CLAIMS", ("lemma27", "lemma52"))
    with pytest.warns(UserWarning, match="seed has no effect"):
        assert {check.claim for check in sj.verify(seed=1)} == {"lemma27", "lemma52"}


@pytest.mark.parametrize(
    ("claim", "parameters", "message"),
    [
        ("lemma26", {"margin": 0.3}, "margin has no effect on lemma26 without a concept"),
        ("lemma27", {"facets": 3, "concept": sj.Halfspace([1.0], 0.0)}, "facets has no effect"),
        ("lemma12", {"offset": 1, "samples": 512}, "samples has no effect on lemma12 for halfspaces"),
        ("lemma13", {"seed": 3}, "seed has no effect"),
        ("theorem17", {"tail": 1, "marginal": sj.Gaussian(2)}, "tail has no effect"),
        ("proposition16", {"scale": 1, "marginal": sj.Gaussian(2)}, "scale has no effect"),
        ("corollary7", {"tau": 1, "marginal": sj.Smoothed(sj.Gaussian(2), 0.1)}, "tau has no effect"),
        ("lemma12", {"rho": "0.5"}, "should be a number"),
    ],
)
def test_a_parameter_without_effect_warns_before_any_work(claim, parameters, message):
    def stop(*_):
        raise InterruptedError

    with pytest.warns(UserWarning, match=message), pytest.raises(InterruptedError):
        sj.verify(claim, progress=stop, **parameters)


def test_a_32_bit_caller_gets_the_same_numbers():
    with jax.enable_x64(False):
        report = sj.verify("theorem68")
        assert not jax.config.jax_enable_x64
    assert report.ok and report.checks == sj.verify("theorem68").checks
