"""Each check gives its expected verdict, and fails once its bound is multiplied by the listed factor."""

import json

import pytest
from claim_checks import checks

import smoothjax as sj
from smoothjax.claims.registry import CLAIMS

LEARNING = {("printed", "held-out error"): 0.5, ("printed", "regression chain"): 0.85}
TOO_TIGHT = {
    "proposition9": {
        ("printed", "error"): 0.02,
        ("printed", "degree"): 0.98,
        ("corrected", "error"): 0.3,
        ("corrected", "degree"): 0.96,
        ("printed", "coefficients"): 3e-4,
        ("printed", "least degree"): 0.35,
        ("corrected", "coefficients"): 0.45,
    },
    "lemma13": {("printed", "Eq. (3)"): 1, ("printed", "any polynomial"): 1, ("corrected", "Eq. (3)"): 0.006},
    "equation4": {("printed", "inequality"): 0.89, ("printed", "alpha"): 1, ("corrected", "alpha"): 0.999999},
    "lemma14": {("printed", "error"): 1, ("corrected", "error"): 0.007},
    "proposition16": {
        ("printed", "polynomial"): 0.35,
        ("printed", "error"): 0.2,
        ("printed", "degree"): 0.03,
    },
    "lemma52": {
        ("printed", "degree"): 0.52,
        ("corrected", "degree"): 0.84,
        ("printed", "any polynomial"): 1,
        ("corrected", "moment"): 0.4,
        ("printed", "coefficients"): 0.99,
    },
    "lemma60": {
        ("printed", "degree"): 0.52,
        ("corrected", "degree"): 0.84,
        ("printed", "coefficients"): 0.999999,
    },
    "lemma21": {("printed", "functions of halfspaces"): 0.999999},
    "theorem29": {("printed", "sigma"): 1, ("corrected", "sigma"): 9e-4},
    "lemma32": {("printed", "sensitivity"): 0.14},
    "theorem33": {
        ("printed", "sigma in Lemma 32"): 1,
        ("printed", "sensitivity"): 1,
        ("corrected", "sigma in Lemma 32"): 0.74,
    },
    "lemma34": {("printed", "smoothed marginal"): 0.7},
    "lemma35": {("printed", "tail"): 0.29},
    "theorem36": {("printed", "sigma"): 1, ("corrected", "sigma"): 0.79},
    "lemma39": {("printed", "partial sums"): 0.999999},
    "lemma40": {("printed", "second moment"): 0.999999},
    "lemma41": {("printed", "coefficients"): 1, ("corrected", "coefficients"): 0.49},
    "lemma42": {("printed", "coefficients"): 0.49},
    "lemma44": {("printed", "failure probability"): 0.25},
    "lemma47": {("printed", "rows"): 0.56},
    **{
        name: {("printed", "mean square"): 1, ("corrected", "mean square"): 0.11}
        for name in ("lemma48", "lemma49")
    },
    "lemma50": {("printed", "coefficients"): 0.12},
    "lemma51": {
        ("printed", "any polynomial"): 1,
        ("corrected", "degree"): 0.03,
        ("corrected", "coefficients"): 0.07,
    },
    **{name: {("printed", "moment"): 1, ("corrected", "moment"): 0.029} for name in ("lemma54", "lemma59")},
    "lemma55": {("printed", "tail"): 0.49},
    "lemma57": {("printed", "tail"): 0.5},
    "lemma58": {("printed", "tail"): 0.999999},
    "lemma53": {
        ("printed", "exponential Q"): 0.91,
        ("corrected", "exponential Q"): 0.999999,
        ("corrected", "Gaussian Q diverges"): 0.97,
        ("corrected", "Gaussian Q converges"): 0.999999,
        ("printed", "fourth moment"): 0.48,
        ("corrected", "fourth moment"): 0.999999,
    },
    "lemma20": {
        ("printed", "halfspaces"): 0.999999,
        ("printed", "intersections"): 0.24,
        ("printed", "convex sets"): 0.19,
        ("printed", "polynomial thresholds"): 0.999999,
        ("corrected", "translates"): 0.999999,
    },
    "lemma25": {("printed", "each concept"): 0.95},
    "lemma26": {
        ("printed", "constant 1 (Section 4)"): 1,
        ("printed", "open constant (Section 1.1.2)"): 0.3,
        ("corrected", "chi-square quantile"): 0.999999,
        ("printed", "tail bound"): 0.002,
        ("printed", "equivalent sigma"): 1,
    },
    "lemma27": {
        ("printed", "read as ln(k/eps), constant 1"): 1,
        ("printed", "read as (ln k)/eps"): 0.4,
        ("printed", "open constant (Section 1.1.2)"): 0.07,
        ("corrected", "normal quantile"): 0.999999,
        ("printed", "tail bound"): 0.17,
    },
    "lemma30": {("printed", "each concept"): 0.95, ("printed", "smoothed marginal"): 0.7},
    "lemma46": {
        ("printed", "halfspaces"): 0.249,
        ("printed", "other concepts"): 0.17,
        ("corrected", "halfspaces"): 0.999999,
        ("corrected", "other concepts"): 0.4,
    },
    "projection": {("printed", "sigma = 1"): 0.5, ("corrected", "any sigma"): 0.45},
    "theorem68": {
        ("printed", "parity is in the class"): 0.999999,
        ("printed", "low degree cannot fit it"): 0.999999,
        ("corrected", "parity survives smoothing"): 0.3,
    },
    **dict.fromkeys(["theorem17", "theorem18", "corollary6", "corollary7", "corollary8"], LEARNING),
}


def test_no_claim_is_left_out():
    """Lemma 12 has a file of its own. Lemma 45 is an equality, whose test stretches the frame."""
    assert set(CLAIMS) - TOO_TIGHT.keys() == {"lemma12", "lemma45"}
    assert checks("lemma45")["printed", "equal areas"].verdict == "holds"


@pytest.mark.parametrize("claim", TOO_TIGHT)
def test_the_default_verdicts_are_expected_and_a_tighter_bound_fails(claim):
    default = checks(claim)
    assert default.keys() == TOO_TIGHT[claim].keys()
    for key, factor in TOO_TIGHT[claim].items():
        assert default[key].ok and default[key].verdict == ("fails" if factor == 1 else "holds"), key
        assert checks(claim, tighten=factor)[key].verdict == "fails", key
        assert default[key].tested and not default[key].reconstructed
    assert any(check.untested for check in default.values())
    for record in json.loads(sj.Report(list(default.values())).to_json()):
        assert (record["measured"] <= record["bound"]) == (record["verdict"] == "holds")
