import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_info, threadpool_limits

import smoothjax as sj
from smoothjax.learning.features import kernel
from smoothjax.learning.fitting import training
from smoothjax.learning.selection import validation

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*far outside the training rows")


def waves(rows, seed=0, flips=0.0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 2))
    return X, (X[:, 1] > 0.5 * np.sin(5 * X[:, 0])) ^ (rng.random(rows) < flips)


def error(model, X, y):
    return np.mean(model.predict(X) != y)


def test_a_small_search_runs_on_one_thread_and_restores_the_others():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen = {}
    with threadpool_limits(2, "blas"):
        before = threads()
        sj.learn(*waves(60), progress=lambda done, total, label: seen.update({label: threads()}))
        assert (seen["fitting"], threads()) == ({1}, before)


def test_learns_through_label_noise_and_reports_an_interval_that_covers():
    model = sj.learn(*waves(1200, flips=0.2))
    assert error(model, *waves(5000, 1)) < 0.06
    assert model.held_out_error.low < error(model, *waves(5000, 1, flips=0.2)) < model.held_out_error.high
    assert model.solution.status == "optimal"
    assert len(model.solution.dual) == 1200
    assert "240 rows that took no part in the choice" in model.summary()


def test_held_out_rows_take_no_part_in_the_choice(held_out):
    X, y = waves(200, flips=0.1)
    aside = held_out(y)
    model = sj.learn(X, y, refit=False)
    spoiled = sj.learn(np.where(aside[:, None], 50 * X, X), y ^ aside, refit=False)
    assert np.array_equal(model.decision_function(X), spoiled.decision_function(X))
    wrong = int(np.sum(model.predict(X[aside]) != y[aside]))
    estimate = model.held_out_error
    assert estimate.value == wrong / 40
    assert (estimate.low, estimate.high) == pytest.approx(binomtest(wrong, 40).proportion_ci())
    assert sj.learn(X, y).held_out_error.value == estimate.value


def test_nothing_is_held_out_on_request():
    model = sj.learn(*waves(100), held_out=0)
    assert model.held_out_error is None
    assert "not measured" in model.summary()


def test_settings_reproduce_the_model_in_fit():
    X, y = waves(150, flips=0.1)
    model = sj.learn(X, y)
    names = "degree loss penalty width landmarks scaling bend boxes flip_rate"
    options = {name: model.settings[name] for name in names.split()}
    again = sj.fit(X, y, projection=model.projection, threshold=0, **options)
    assert np.allclose(again.decision_function(X), model.decision_function(X))


def test_finds_a_hidden_plane_and_its_dimension():
    rng = np.random.default_rng(0)
    X, plane = rng.normal(size=(4000, 30)), np.linalg.qr(rng.normal(size=(30, 2)))[0]
    y = (X @ plane).prod(axis=1) > 0
    model = sj.learn(X[:1200], y[:1200] ^ (rng.random(1200) < 0.1))
    assert model.subspace.shape == (2, 30)
    assert subspace_angles(model.subspace.T, plane).max() < 0.2
    assert error(model, X[1200:], y[1200:]) < 0.09


def test_random_labels_do_not_fool_it_into_a_subspace():
    rng = np.random.default_rng(0)
    model = sj.learn(rng.normal(size=(400, 40)), rng.random(400) < 0.5)
    assert model.held_out_error.low < 0.5 < model.held_out_error.high
    assert model.subspace is None


def applicants(rows, seed, shift, flips=0.0):
    """Two strong 0/1 columns and six weak ones: a hinge fit piles its scores up on the first two."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.random((rows, 2)) < 0.2, rng.normal(size=(rows, 6))]
    y = X @ [1.8, 1.5, 0.6, 0.5, 0.4, 0.4, 0.3, 0.3] + shift > rng.logistic(size=rows)
    return X, y ^ (rng.random(rows) < flips)


@pytest.mark.filterwarnings("ignore:the fit is constant")
@pytest.mark.parametrize(("shift", "flips"), [(-1.8, 0.2), (-4.5, 0.0)], ids=["noisy", "rare class"])
def test_it_does_not_lose_to_logistic_regression(shift, flips):
    (X, y), (fresh, truth) = applicants(900, 0, shift, flips), applicants(20_000, 1, shift)
    ours, peer = sj.learn(X, y), LogisticRegression().fit(X, y)
    assert error(ours, fresh, truth) < error(peer, fresh, truth) + 0.015
    areas = [roc_auc_score(truth, model.decision_function(fresh)) for model in (ours, peer)]
    assert areas[0] > areas[1] - 0.02


def test_under_flips_a_sharp_boundary_gets_the_soft_hinge():
    losses = [sj.learn(*waves(700, seed, flips=0.2)).settings["loss"] for seed in range(4)]
    assert losses.count("soft_hinge") >= 3


def test_boxes_find_a_rule_among_many_columns():
    X, fresh = np.random.default_rng(0).uniform(size=(2, 1300, 12))
    y, truth = ((x[:, 0] > 0.6) & (x[:, 1] < 0.5) | (x[:, 2] > 0.7) & (x[:, 3] > 0.4) for x in (X, fresh))
    model = sj.learn(X, y)
    assert "learned boxes" in model.summary()
    assert error(model, fresh, truth) < 0.015


def test_many_classes_one_of_them_a_single_row():
    X, _ = waves(600)
    y = np.array(["a", "b", "c", "d", "e"])[2 * (X[:, 0] > 0) + (X[:, 1] > 0)]
    y[0] = "e"
    model = sj.learn(X[:300], y[:300], held_out=0.5)
    assert model.classes.tolist() == list("abcde")
    assert error(model, X[300:], y[300:]) < 0.07


def test_weights_decide_between_conflicting_rows():
    X, y = waves(150)
    both, labels = np.vstack([X, X]), np.append(y, ~y)
    for trusted, weights in [(y, [1e-6, 1e-8]), (~y, [1e4, 1e6])]:
        assert error(sj.learn(both, labels, sample_weight=np.repeat(weights, 150)), X, trusted) < 0.1
    ignored = sj.learn(both, labels, sample_weight=np.repeat([1, 0], 150))
    assert np.allclose(ignored.decision_function(X), sj.learn(X, y).decision_function(X))


def test_balanced_weights_recover_an_overlapping_rare_class():
    rng = np.random.default_rng(0)
    y = rng.random(800) < 0.05
    X = rng.normal(size=(800, 1)) + 1.5 * y[:, None]
    assert sj.learn(X, y, class_weight="balanced").predict(X[y]).mean() > 0.6


def test_search_on_a_sample_still_sees_a_rare_class_and_fits_every_row():
    X, _ = waves(6000)
    y = np.hypot(*(X - 0.3).T) < 0.1
    model = sj.learn(X, y, budget=0.1)
    assert model.settings["rows"] == 6000
    assert np.sum(model.predict(X) != y) < 0.2 * y.sum()


def test_units_and_offsets_change_nothing():
    X, y = waves(120)
    moved = X * [1e-9, 1e3] + [0, 1.7e9]
    assert np.allclose(
        sj.learn(moved, y).decision_function(moved), sj.learn(X, y).decision_function(X), atol=1e-3
    )


def test_seed_fixes_the_result_and_progress_counts_up():
    X, y, calls = *waves(120, flips=0.1), []
    first = sj.learn(X, y, seed=5, progress=lambda *call: calls.append(call))
    assert np.array_equal(first.decision_function(X), sj.learn(X, y, seed=5).decision_function(X))
    assert [done for done, _, _ in calls] == list(range(calls[0][1] + 1))


def test_small_budget_tries_fewer_candidates():
    X, y = waves(300)
    assert sj.learn(X, y, budget=1e-6).settings["candidates"] < sj.learn(X, y).settings["candidates"] / 1.5


@pytest.mark.parametrize("rows", [2, 3, 5])
def test_a_handful_of_rows(rows):
    X, y = np.arange(rows)[:, None] * [1.0, 2.0, 3.0], np.arange(rows) >= rows / 2
    assert error(sj.learn(X, y), X, y) == 0


@pytest.mark.parametrize(
    "options",
    [
        {"budget": 0},
        {"held_out": 1},
        {"seed": -1},
        {"budget": "1"},
        {"budget": 1e300},
        {"refit": "no"},
        {"progress": 1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sj.learn(*waves(50), **options)


@pytest.fixture
def small_design():
    rng = np.random.default_rng(0)
    terms, weights = rng.normal(size=(60, 6)) / 3, rng.uniform(0.5, 1.5, 60)
    signs = np.sign(terms[:, :1] + rng.normal(size=(60, 1)) / 3)
    return terms, signs, weights, validation.orthogonal_design(terms, weights)


def test_leave_one_out_matches_refitting(small_design):
    terms, signs, weights, design = small_design
    penalties = np.array([1e-3, 1, 100])
    predictions = validation.leave_one_out(design, signs, penalties)
    for row, place in [(0, 0), (17, 1), (59, 2)]:
        rest = np.arange(60) != row
        peer = Ridge(penalties[place]).fit(terms[rest], signs[rest, 0], weights[rest])
        assert predictions[row, place, 0] == pytest.approx(peer.predict(terms[[row]])[0], abs=1e-4)


def test_clustered_landmarks_lie_nearer_to_the_rows_than_drawn_ones():
    rows = np.random.default_rng(0).normal(size=(600, 8))
    drawn, clustered = (
        cdist(rows, place(rows, 50, np.random.default_rng(1)), "sqeuclidean").min(axis=1).mean()
        for place in (kernel.draw_landmarks, kernel.cluster_landmarks)
    )
    assert clustered < 0.75 * drawn
    few = kernel.cluster_landmarks(np.tile(rows[:3], (40, 1)), 50, np.random.default_rng(1))
    assert sorted(few.tolist()) == sorted(rows[:3].tolist())


def test_kernel_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    t, landmarks, coef = rng.normal(size=3), kernel.lift(rng.normal(size=(5, 3))), rng.normal(size=5)
    lifted = kernel.lift(t[None])
    slopes = kernel.gradient_in_t(lifted, landmarks, 5 * (lifted @ landmarks.T) ** 4 * coef)
    assert np.allclose(
        slopes, approx_fprime(t, lambda s: (landmarks @ kernel.lift(s)) ** 5 @ coef), atol=1e-6
    )


def test_finds_a_parity_of_hidden_directions():
    rng = np.random.default_rng(0)
    X, hidden = rng.normal(size=(5000, 16)), np.linalg.qr(rng.normal(size=(16, 3)))[0]
    y = (X @ hidden).prod(axis=1) > 0
    direct = sj.fit(X[:1500], y[:1500], 3, subspace=3, loss="hinge", penalty=1.0, scaling="robust")
    for model in (sj.learn(X[:1500], y[:1500]), direct):
        assert subspace_angles(model.subspace.T, hidden).max() < 0.15
        assert error(model, X[1500:], y[1500:]) < 0.09


@pytest.mark.parametrize("seed", range(5))
def test_useless_features_give_the_shares_of_the_classes(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(1000, 3)), rng.choice(5, 1000, p=[0.5, 0.3, 0.1, 0.07, 0.03])
    with pytest.warns(UserWarning, match="the fit is constant"):
        model = sj.learn(X, y)
    assert model.predict_proba(X).mean(axis=0) == pytest.approx(np.bincount(y) / 1000, abs=0.02)


def test_a_missing_certificate_names_no_option_that_learn_lacks(monkeypatch):
    monkeypatch.setattr(training, "_MOST_STEPS", 1)
    with pytest.warns(UserWarning, match="not proved optimal.*another seed"):
        sj.learn(*waves(100, flips=0.1))
