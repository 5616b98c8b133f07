import csv
import json

import jax
import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import smoothjax as sj

STEP = sj.Halfspace([1.0], 0.3)

# The least degree for an L1 error of 1e-3 and of 1e-6, for 2 Phi(u - 0.3) - 1 on [-alpha, alpha].
LEAST_DEGREES = {
    2: {"taylor": (36, 52), "hermite": (12, 20), "chebyshev": (7, 12), "best": (6, 12)},
    8: {"taylor": (536, 558), "hermite": (163, 178), "chebyshev": (21, 36), "best": (21, 36)},
}


@pytest.fixture(scope="module")
def curve():
    return sj.error_curve(STEP, sj.UniformBall(1, 2.0), sigma=1.0, degrees=range(0, 61, 2))


@pytest.mark.parametrize(("alpha", "column"), [(2, 0), (8, 1)])
@pytest.mark.slow
def test_the_table_of_least_degrees(alpha, column):
    marginal, eps = sj.UniformBall(1, alpha), (1e-3, 1e-6)[column]
    for method, expected in LEAST_DEGREES[alpha].items():
        found = sj.least_degree(STEP, eps, marginal, sigma=1.0, method=method)
        assert found == pytest.approx(expected[column], abs=method == "best"), method


def test_errors_lie_between_the_dual_bound_and_the_proved_ones(curve):
    for method in ("taylor", "hermite", "chebyshev"):
        assert np.all(curve.bounds["best"] <= curve.estimates[method].high)
        assert np.all(curve.estimates[method].low <= curve.bounds[method])


@pytest.mark.slow
def test_a_curve_is_the_error_of_the_polynomial_itself(curve):
    x = (np.arange(20_000)[:, None] + 0.5) / 5000 - 2
    p, target = sj.taylor_polynomial(STEP, [0.0], 1.0, 11), sj.gaussian_smooth(STEP, 1.0)
    assert curve.errors["taylor"][10] == pytest.approx(np.abs(p(x) - target(x)).mean(), rel=1e-5)


@pytest.mark.slow
def test_a_sampled_concept_has_the_curve_of_its_closed_form_for_a_32_bit_caller():
    options = {"sigma": 0.6, "methods": ["taylor", "hermite"], "degrees": [2, 5, 8]}
    with jax.enable_x64(False):
        sampled = sj.error_curve(sj.Ellipsoid([0.3, 0.1], [0.8, 0.8]), sj.UniformBall(2), **options)
    exact = sj.error_curve(sj.Ball([0.3, 0.1], 0.8), sj.UniformBall(2), **options)
    for method, estimate in sampled.estimates.items():
        assert np.all(abs(estimate.value - exact.errors[method]) < estimate.error)
        assert np.allclose(estimate.value, exact.errors[method], rtol=0.01, atol=3e-4)


def test_an_error_lost_in_rounding_is_not_reported(curve):
    assert np.isnan(curve.errors["chebyshev"][-1]) and not curve.in_float64["chebyshev"][-1]
    assert curve.estimates["chebyshev"].high[-1] < 1e-12
    with pytest.warns(UserWarning, match="every error of best is lost"):
        sj.error_curve(STEP, sj.UniformBall(1, 2.0), sigma=1.0, methods="best", degrees=[60])


def test_the_numbers_are_saved_as_csv_and_json(curve, tmp_path):
    curve.save(tmp_path / "curve.csv")
    curve.save(tmp_path / "curve.json")
    rows = list(csv.DictReader((tmp_path / "curve.csv").read_text().splitlines()))
    saved = json.loads((tmp_path / "curve.json").read_text())
    assert len(rows) == len(saved["rows"]) == 4 * 31
    assert float(rows[3]["error"]) == saved["rows"][3]["error"] == curve.errors["taylor"][3]
    assert saved["settings"]["sigma"] == 1


def test_a_failed_save_leaves_the_old_file(curve, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "curve.csv"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"curve\.csv"):
        curve.save(path)
    assert path.read_text() == "old"


def test_a_thin_smoothed_slab_is_seen_by_every_method():
    thin = sj.Slab([1.0], 0.3, 0.3001)
    curve = sj.error_curve(thin, sj.UniformBall(1), sigma=1e-5, methods=["hermite", "best"], degrees=[0])
    assert [errors[0] for errors in curve.errors.values()] == pytest.approx([1e-4, 1e-4], rel=1e-6)


def test_the_plot_uses_the_given_axes_and_leaves_the_style_alone(curve):
    before, ax = matplotlib.rcParams.copy(), Figure().subplots()
    assert curve.plot(ax) is ax
    assert matplotlib.rcParams == before
    (line,) = (line for line in ax.lines if line.get_label() == "Hermite")
    assert np.array_equal(line.get_ydata(), curve.errors["hermite"], equal_nan=True)
    assert {"proved bound", "precision gives out"} <= {text.get_text() for text in ax.get_legend().texts}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": 1, "rho": 0.5}, "not both"),
        ({"methods": ["taylor"]}, "give sigma or rho"),
        ({"sigma": 1, "methods": ["remez"]}, "method must be one of"),
        ({"progress": True}, "progress must be a function"),
        ({"methods": 3}, "list of names"),
        ({"degrees": 5}, "must be a sequence"),
        ({"degrees": range(10**9)}, "at most 2,000"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        sj.error_curve(STEP, sj.UniformBall(1), **options)


def test_the_sandwich_of_a_ramp_is_set_by_gauss_rules_and_is_infinite_where_there_is_none(tmp_path):
    """At degree 3 the rule has the nodes -1 and 1, so the least mean above is 1/2. Below, it is 0."""
    curves = {
        side: sj.error_curve(jax.nn.relu, sj.Gaussian(1), degrees=[1, 3], side=side)
        for side in ("above", "below", "both")
    }
    mean = (2 * np.pi) ** -0.5
    for side, errors in [("above", [np.inf, 0.5 - mean]), ("below", [mean, mean]), ("both", [np.inf, 0.5])]:
        np.testing.assert_allclose(curves[side].errors["best"], errors, rtol=1e-6)
        np.testing.assert_allclose(curves[side].bounds["best"], errors, rtol=1e-6)
    curves["both"].save(tmp_path / "curve.csv")
    assert (tmp_path / "curve.csv").read_text().splitlines()[1].startswith("best,both,1,,")
    legend = curves["both"].plot(curves["above"].plot()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [
        "Best $L_1$, from above",
        "Best $L_1$, sandwich",
    ]


def test_the_sandwiching_degree_is_the_least_whose_two_errors_add_up_to_eps():
    f, law = sj.Halfspace([1.0], 0.3), sj.Gaussian(1)

    def gap(degree):
        return sum(sj.best_polynomial(f, degree, law, side=side).error for side in ("above", "below"))

    degree = sj.least_degree(f, 1.2, law, side="both")
    assert gap(degree) <= 1.2 < gap(degree - 1)
    assert sj.least_degree(lambda x: x**6, 0.1, law, side="above") == 6
    with pytest.raises(ValueError, match="no polynomial up to degree 200 stays on that side"):
        sj.least_degree(jax.numpy.exp, 0.1, law, side="above")
    sweep = sj.least_degree(abs, [0.3, 0.2], (-1, 1), norm="sup", side="both")  # twice 1/8, then 0.0677
    assert sweep.degrees.tolist() == [2, 4] and sweep.rows()[0]["side"] == "both"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"side": "over"}, "'both'"),
        ({"side": "both", "norm": "l2"}, "hypot"),
        ({"side": "above", "sigma": 0.5, "method": "taylor"}, "keeps to no side"),
    ],
)
def test_a_side_that_cannot_be_kept_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        sj.least_degree(sj.Halfspace([1.0], 0.3), 0.5, (-1, 1), **options)
