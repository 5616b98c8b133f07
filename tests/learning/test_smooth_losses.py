import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

import smoothjax as sj
from smoothjax.learning.fitting import training
from smoothjax.learning.fitting.smooth_losses import ConjugateGradients, SmoothLoss
from smoothjax.solver.backends.rows import DenseRows

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 4))
X = (X - X.mean(axis=0)) / X.std(axis=0)  # the Hermite terms of degree 1, whose penalty is doubled
Y = np.where(RNG.logistic(size=150) < X @ [2, -1, 0.5, 0] + 1, 1.0, -1.0)
WEIGHTS = RNG.uniform(0, 2, 150) * (np.arange(150) > 3)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("loss", ["logistic", "squares"])
def test_the_optimum_is_scikit_learns(loss, streamed, monkeypatch):
    if streamed:
        monkeypatch.setattr(training, "_KEPT_ENTRIES", 0)
    model = sj.fit(X, Y, 1, loss=loss, penalty=0.25, sample_weight=WEIGHTS, threshold=0)
    peer = (LogisticRegression(tol=1e-10) if loss == "logistic" else Ridge(1.0)).fit(X, Y, 2 * WEIGHTS)
    scores = X @ peer.coef_.ravel() + peer.intercept_
    losses = np.logaddexp(0, -Y * scores) if loss == "logistic" else (Y - scores) ** 2 / 2
    optimum = WEIGHTS @ losses + 0.25 * np.sum(peer.coef_**2)
    assert model.solution.status == "optimal"
    assert (model.solution.lower_bound, model.solution.objective) == pytest.approx(
        (optimum, optimum), rel=1e-8
    )
    assert np.allclose(model.decision_function(X), scores, atol=1e-3)
    if loss == "logistic":
        with pytest.warns(UserWarning, match="iteration_limit"):
            early = sj.fit(X, Y, 1, loss=loss, penalty=0.25, sample_weight=WEIGHTS, max_iterations=1).solution
        assert early.lower_bound < optimum < early.objective


@pytest.mark.parametrize("noise", [0.0, 1.0], ids=["separable", "noisy"])
def test_a_fit_that_sets_out_from_samples_reaches_the_same_optimum(noise):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(3000, 4))
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    y = np.where(rows @ [2, -1, 0.5, 0] + noise * rng.logistic(size=3000) > 6, 1.0, -1.0)
    solution = sj.fit(rows, y, 1, loss="logistic", penalty=0.005).solution
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(rows, y, np.full(len(y), 100.0))
    assert (solution.status, solution.iterations < 30) == ("optimal", True)
    assert solution.coef == pytest.approx(np.append(peer.intercept_, peer.coef_), abs=1e-3)


def test_the_soft_hinge_is_minimised_and_bounded():
    def objective(coef):
        return coef[1:] @ coef[1:] / 4 + WEIGHTS @ np.logaddexp(0, 5 - Y * (coef[0] + X @ coef[1:]))

    best, options = minimize(objective, np.zeros(5)), {"penalty": 0.25, "sample_weight": WEIGHTS}
    solution = sj.fit(X, Y, 1, loss="soft_hinge", **options).solution
    assert solution.status == "optimal"
    assert (solution.lower_bound, solution.objective) == pytest.approx((best.fun, best.fun), rel=1e-8)
    assert np.allclose(solution.coef, best.x, atol=1e-2)
    for steps in range(1, 4):
        with pytest.warns(UserWarning, match="iteration_limit"):
            early = sj.fit(X, Y, 1, loss="soft_hinge", max_iterations=steps, **options).solution
        assert early.lower_bound < best.fun < early.objective


def test_the_flip_rate_gives_the_most_likely_fit_under_flips():
    y = np.where(np.arange(150) % 6, Y, -Y)

    def objective(coef):
        return coef[1:] @ coef[1:] / 4 - np.log(0.15 + 0.7 * expit(y * (coef[0] + X @ coef[1:]))).sum()

    best = minimize(objective, np.zeros(5)).x
    model = sj.fit(X, y, 1, loss="logistic", penalty=0.25, flip_rate=0.15, threshold=0)
    assert model.solution.status == "optimal"
    assert np.allclose(model.solution.coef, best, atol=0.1)


def test_one_newton_step_is_close_to_refitting_without_the_row():
    A, penalties = np.c_[np.ones(150), X], np.array([0, 1, 1, 1, 1.0])
    descent, loss = ConjugateGradients(DenseRows(A), np.zeros(5)), SmoothLoss("logistic", Y, np.ones(150))
    descent.run(loss, penalties, 100, exact=True)
    scores = descent.left_out_scores(loss, penalties, np.arange(150), None)
    for row in np.argsort(Y * descent.scores)[:3]:
        peer = LogisticRegression(tol=1e-8).fit(np.delete(X, row, 0), np.delete(Y, row))
        exact = peer.decision_function(X[[row]])[0]
        assert abs(scores[row] - exact) < 0.15 * abs(descent.scores[row] - exact)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "logistic"}, "penalty"),
        ({"bend": 1}, "penalty"),
        ({"boxes": 5}, "bend"),
        ({"flip_rate": 0.1}, "logistic"),
        ({"loss": "logistic", "penalty": 1, "flip_rate": 0.5}, "flip_rate"),
    ],
)
def test_options_that_need_another_say_so(options, message):
    with pytest.raises(ValueError, match=message):
        sj.fit(X, Y, 1, **options)
