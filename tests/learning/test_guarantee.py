import jax
import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import binom, norm

import smoothjax as sj
from smoothjax.learning.fitting import training
from smoothjax.learning.fitting.bayes import chernoff_limit

pytestmark = pytest.mark.filterwarnings("error")

SIGMA = 0.4
OPT = norm.cdf(-1 / np.hypot(1, SIGMA))  # of two unit Gaussians at -1 and 1, which a cut at 0 attains


def gaussians(rows, seed, dim=1):
    rng = np.random.default_rng(seed)
    y = rng.choice([-1, 1], rows)
    return rng.normal(size=(rows, dim)) + np.outer(y, np.arange(dim) == 0), y


def true_error(model):
    x = np.linspace(-8, 8, 4001)
    return np.trapezoid(norm.pdf(x + model.predict(x)), x) / 2


def test_the_value_is_the_integral_of_the_lesser_densities():
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, 3, 1000), rng.uniform(0.5, 2, 1000)
    x = 1e9 + 50 * rng.normal(y)

    def others(u):
        densities = np.bincount(y, weights * norm.pdf(u, x - 1e9, 10)) / weights.sum()
        return densities.sum() - densities.max()

    estimate = sj.smoothed_bayes_error(x, y, 10, sample_weight=weights)
    assert estimate.value == pytest.approx(quad(others, -250, 350, epsabs=1e-4)[0], abs=0.004)


@pytest.mark.parametrize(("dim", "copies"), [(1, 1), (3, 1), (1, 4)])
def test_the_interval_covers_opt_sigma(dim, copies):
    estimates = [
        sj.smoothed_bayes_error(*(np.repeat(each, copies, 0) for each in gaussians(100, seed, dim)), SIGMA)
        for seed in range(30)
    ]
    assert sum(not estimate.low <= OPT <= estimate.high for estimate in estimates) <= 1
    assert np.mean([estimate.low for estimate in estimates]) > (0.06 if dim == 1 else 0.03)


def test_chernoffs_limit_fails_no_more_often_than_its_tail():
    lows = np.array([chernoff_limit(hits / 60, 60, 0.025, 0) for hits in range(61)])
    highs = np.array([chernoff_limit(hits / 60, 60, 0.025, 1) for hits in range(61)])
    for truth in np.linspace(0.01, 0.99, 50):
        chances = binom.pmf(np.arange(61), 60, truth)
        assert max(chances[lows > truth].sum(), chances[highs < truth].sum()) <= 0.025
    assert highs[0] == pytest.approx(1 - 0.025 ** (1 / 60))


@pytest.mark.parametrize("method", [sj.fit, sj.learn])
def test_the_excess_covers_the_returned_models_error(method):
    """At so small a sigma, opt_sigma is the Bayes error, so only the excess can make the bound hold."""
    options = {"degree": [1, 3]} if method is sj.fit else {"budget": 1e-6}
    models = [method(*gaussians(400, seed), sigma=0.05, **options) for seed in range(20)]
    opt = norm.cdf(-1 / np.hypot(1, 0.05))
    assert sum(true_error(model) > opt + model.excess for model in models) <= 1
    assert np.mean([model.excess for model in models]) < 0.2
    assert {model.settings["rows"] for model in models} == {320}


@pytest.mark.parametrize("method", [sj.fit, sj.learn])
def test_held_out_rows_change_no_prediction(method, held_out):
    X, y = gaussians(200, 0, 2)
    aside = held_out(y)
    model, spoiled = method(X, y, sigma=1), method(X, np.where(aside, -y, y), sigma=1)
    assert np.array_equal(model.decision_function(X), spoiled.decision_function(X))
    assert method is sj.fit or np.array_equal(model.predict_proba(X), spoiled.predict_proba(X))
    assert model.held_out_error.value == np.mean(model.predict(X[aside]) != y[aside])


def test_sigma_is_in_the_units_of_the_rows_and_the_excess_is_saved(tmp_path):
    X, y = gaussians(300, 0)
    model = sj.learn(X, y, sigma=SIGMA)
    assert sj.learn(1000 * X + 5, y, sigma=1000 * SIGMA).excess == pytest.approx(model.excess, abs=1e-6)
    for each in (model, sj.fit(X, y, sigma=SIGMA)):
        each.save(tmp_path / "model.json")
        assert sj.load(tmp_path / "model.json").summary() == each.summary()
        assert f"at most opt_sigma + {each.excess:.3f} at sigma = 0.4" in each.summary()


@pytest.mark.filterwarnings("ignore:the fit is constant")
def test_an_empty_bound_is_called_so():
    X, y = gaussians(100, 0, 20)
    assert "bound is empty" in sj.fit(X[:, 1:], y, sigma=0.01).summary()
    assert "is empty" in sj.fit(X[:10], y[:10], sigma=0.01).summary()
    assert "theory proves enough for" in sj.fit(X, y, sigma=0.4).summary()
    assert "adds nothing" in sj.fit(X + 2 * y[:, None], y, sigma=0.01).summary()
    assert sj.fit(X, y, 1).excess is None


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (["a", "b"] * 30, {}, "'c' is read as a category"),
        ([np.nan, 1.5] * 30, {}, "'c' has missing values"),
        (0.0, {"refit": True}, "has not seen the held-out rows"),
        (0.0, {"held_out": 0}, "has not seen the held-out rows"),
    ],
)
def test_a_guarantee_without_meaning_is_refused(column, options, message):
    X, y = gaussians(60, 0)
    with pytest.raises(ValueError, match=message):
        sj.learn(pd.DataFrame({"x": X[:, 0], "c": column}), y, sigma=1, **options)


def test_validation_stays_far_below_the_proved_degree():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    y = X @ [0.6, 0.8] > 0
    model = sj.fit(X[:1000], y[:1000] ^ (rng.random(1000) < 0.1), sigma=0.5)
    assert model.degree <= 3 < 40 < model.settings["proved_degree"]
    assert np.mean(model.predict(X[1000:]) != y[1000:]) < 0.03
    low = sj.fit(X[:200], y[:200], range(1, 30), sigma=5.0)
    assert low.settings["degrees"][-1] == low.settings["proved_degree"] < 10


@pytest.mark.parametrize(
    "method",
    [sj.fit, lambda x, y: sj.SmoothedClassifier(method="l1").fit(x, y).model_],
)
def test_the_degree_rises_through_a_plateau(method):
    x = np.random.default_rng(0).uniform(0, 12, (2500, 1))
    y = x[:, 0].astype(int) % 2
    model = method(x[:500], y[:500])
    assert (model.settings["loss"], model.solution.status) == ("l1", "optimal")
    assert np.mean(model.predict(x[500:]) != y[500:]) < 0.08


def test_each_degree_starts_from_the_last_polynomial(monkeypatch):
    starts = []

    def solve(rows, y, *, start, **options):
        solution = sj.solve_l1(rows, y, start=start, **options)
        terms = rows.feature_map(rows.X)
        starts.append((None if start is None else terms @ start, terms @ solution.coef))
        return solution

    monkeypatch.setattr(training, "solve_l1", solve)
    sj.fit(*gaussians(13_000, 0, 2), [2, 4])
    assert np.allclose(starts[1][0], starts[0][1])


def test_a_traced_fit_needs_its_degree():
    X, y = gaussians(50, 0)
    with pytest.raises(ValueError, match="give one degree"):
        jax.jit(sj.fit)(X, y)


def test_among_classes_that_are_nowhere_a_majority_the_commonest_wins():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 4)), rng.choice(4, 500, p=[0.1, 0.4, 0.3, 0.2])
    with pytest.warns(UserWarning, match="the fit is constant"):
        model, plain = sj.learn(X, y, method="l1"), sj.fit(X, y, [1, 2])
    assert set(model.predict(X)) == set(plain.predict(X)) == {1}
    assert model.predict_proba(X).mean(axis=0) == pytest.approx(np.bincount(y) / 500, abs=0.04)
