"""Inputs on which L1 polynomial regression is known to go wrong. The objectives are exact optima."""

import tracemalloc
import warnings
from math import comb

import jax
import numpy as np
import pytest

import smoothjax as sj

BAND = np.arange(21.0)[:, None]
IN_BAND = np.where(np.abs(BAND[:, 0] - 10) <= 4, 1, -1)
STRIPES = np.linspace(-1, 1, 400)[:, None]
STRIPE_SIGNS = np.where(np.arange(400) // 50 % 2, 1, -1)
FAR_ROW = np.vstack([BAND / 10 - 1, [[1e6]]]), np.append(IN_BAND, -1)

pytestmark = pytest.mark.filterwarnings("error")


def assert_optimum(model, X, y, objective):
    """The solver proves the value, and the model's own polynomial attains it."""
    assert model.solution.status == "optimal"
    assert model.solution.objective == pytest.approx(objective, rel=2e-9, abs=1e-9)
    attained = np.abs(y - model.decision_function(X) - model.threshold).sum()
    assert attained == pytest.approx(objective, rel=2e-9, abs=1e-9)


@pytest.mark.parametrize(("degree", "objective"), [(2, 9.775), (4, 6.2104377104)])
def test_plain(degree, objective):
    model = sj.fit(BAND, IN_BAND, degree)
    assert_optimum(model, BAND, IN_BAND, objective)
    assert np.array_equal(model.predict(BAND), IN_BAND)


def test_constant_optimum_warns_with_a_remedy():
    with pytest.warns(UserWarning, match="constant.*try a higher degree") as caught:
        model = sj.fit(BAND, IN_BAND, 1)
    assert caught[0].filename == __file__
    assert_optimum(model, BAND, IN_BAND, 18)


@pytest.mark.parametrize("x64", [True, False])
@pytest.mark.parametrize(
    "X",
    [BAND * 1e-9, BAND * 1e300, BAND + 1.7e9, BAND.astype(np.int32) + 1_700_000_000, np.c_[BAND, 0 * BAND]],
    ids=["units", "huge units", "offset", "integer offset", "column of zeros"],
)
def test_units_offsets_and_rank(X, x64):
    with jax.enable_x64(x64):
        model = sj.fit(X, IN_BAND, 2)
        assert_optimum(model, X, IN_BAND, 9.775)
        assert np.array_equal(model.predict(X), IN_BAND)


def test_a_constant_column_never_changes_a_prediction():
    model = sj.fit(np.c_[BAND, 0 * BAND], IN_BAND, 2)
    assert np.array_equal(model.predict(np.c_[BAND, 1e3 + BAND]), IN_BAND)


@pytest.mark.parametrize("x64", [True, False])
@pytest.mark.parametrize(
    ("degree", "objective"), [(10, 281.4605288020), (20, 114.5834420347), (40, 69.6013465014)]
)
def test_high_degree(degree, objective, x64):
    with jax.enable_x64(x64):
        assert_optimum(sj.fit(STRIPES, STRIPE_SIGNS, degree), STRIPES, STRIPE_SIGNS, objective)
        assert jax.config.jax_enable_x64 == x64


@pytest.mark.parametrize("method", [lambda X, y: sj.fit(X, y, 3), sj.learn], ids=["fit", "learn"])
@pytest.mark.parametrize("majority", [-1, 1])
def test_no_information_gives_the_majority(method, majority):
    with pytest.warns(UserWarning, match="constant"):
        model = method(np.full((21, 1), 0.1), -majority * IN_BAND)
    assert model.predict([[0.1], [5.0]]).tolist() == [majority, majority]


def test_optimum_that_is_not_unique_is_repeatable():
    X, y = np.array([[0.0], [0], [1], [1]]), np.array([-1, 1, -1, 1])
    with pytest.warns(UserWarning, match="constant"):
        first, second = sj.fit(X, y, 1), sj.fit(X, y, 1)
    assert_optimum(first, X, y, 4)
    assert np.array_equal(first.decision_function(BAND), second.decision_function(BAND))


def traced_peak(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_repeated_rows_take_linear_memory():
    X, y = np.tile(BAND, (10_000, 1)), np.tile(IN_BAND, 10_000)
    model, peak = traced_peak(lambda: sj.fit(X, y, 2))
    assert_optimum(model, X, y, 97_750)
    assert peak < 500 * len(X)


def test_more_terms_than_rows():
    X, y = np.random.default_rng(0).normal(size=(20, 500)), np.tile([1, -1], 10)
    model, peak = traced_peak(lambda: sj.fit(X, y, 2))
    assert_optimum(model, X, y, 0)
    assert peak < 10 * 8 * 20 * comb(502, 2)


@pytest.mark.parametrize(("rows", "dim", "degree"), [(20, 500, 5), (20, 100, 30), (20_000, 10, 8)])
def test_too_many_terms_are_refused_before_allocating(rows, dim, degree):
    X, y = np.zeros((rows, dim)), np.arange(rows) % 2

    def refused():
        with pytest.raises(ValueError, match=f"{comb(dim + degree, dim):,}.*Lower the degree"):
            sj.fit(X, y, degree)

    assert traced_peak(refused)[1] < 2**21


def test_many_small_fits_compile_nothing(compilations):
    warnings.filterwarnings("ignore", "the fit is constant")
    rng = np.random.default_rng(0)
    for _ in range(200):
        model = sj.fit(BAND, rng.permutation(IN_BAND), 2)
        assert model.solution.status == "optimal"
        model.predict(BAND)
    assert compilations() == 0


@pytest.mark.parametrize(
    ("limit", "status"), [({"max_iterations": 2}, "iteration"), ({"time_limit": 0}, "time")]
)
def test_budget_runs_out(limit, status):
    warnings.filterwarnings("ignore", "the fit is constant")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 5))
    y = np.where(np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=1200) > 0.5, 1, -1)
    with pytest.warns(UserWarning, match=f"not proved optimal .{status}_limit.*gap"):
        model = sj.fit(X, y, 5, **limit)
    solution, optimum = model.solution, sj.fit(X, y, 5).solution.objective
    assert solution.status == f"{status}_limit"
    assert solution.objective * (1 - solution.gap) <= optimum < solution.objective
    attained = np.abs(y - model.decision_function(X) - model.threshold).sum()
    assert attained == pytest.approx(solution.objective)


@pytest.mark.parametrize("size", [2, 10])
def test_projection_too_large_changes_nothing(size):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = np.where(X[:, 0] * X[:, 1] > 0, 1, -1)
    assert_optimum(sj.fit(X, y, 3, projection=size), X, y, sj.fit(X, y, 3).solution.objective)


def test_one_far_row_flattens_fit():
    with pytest.warns(UserWarning, match="constant.*scaling='robust'"):
        sj.fit(*FAR_ROW, 2)


@pytest.mark.parametrize("seed", range(5))
def test_one_far_row_does_not_stop_learn(seed):
    assert np.array_equal(sj.learn(*FAR_ROW, seed=seed).predict(FAR_ROW[0]), FAR_ROW[1])


def test_rare_class():
    X, fresh = np.random.default_rng(0).uniform(-1, 1, (2, 3000, 2))
    y, fresh_y = ((points**2).sum(axis=1) < 0.03 * 4 / np.pi for points in (X, fresh))
    with pytest.warns(UserWarning, match="constant.*hinge"):
        sj.fit(X, y, 4)
    assert sj.fit(X, y, 2, loss="hinge").training_error == 0
    assert np.sum(sj.learn(X, y).predict(fresh) != fresh_y) < 0.1 * fresh_y.sum()


def spoiled(array, place, value):
    array = array.astype(object if value is None or isinstance(value, str) else float)
    array[place] = value
    return array


@pytest.mark.parametrize("method", [lambda X, y: sj.fit(X, y, 2), sj.learn], ids=["fit", "learn"])
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (spoiled(BAND, (20, 0), -np.inf), IN_BAND, "infinity at row 20, column 0"),
        (spoiled(BAND, (3, 0), "3x"), IN_BAND, "'3x', not a number, at row 3|row 3.*'3x' is not a finite"),
        (BAND, spoiled(IN_BAND, 5, np.nan), "NaN.* at row 5"),
        (BAND, spoiled(IN_BAND, 6, None), "missing.* at row 6"),
        (BAND[:3], ["a", "b", np.nan], "missing.* at row 2"),
        (BAND, spoiled(IN_BAND, 0, "x"), "mixes labels.*int, str"),
        (BAND[:0], [], "no rows"),
        (BAND[:, :0], IN_BAND, "no columns"),
        (BAND, np.ones(21), "only one class"),
        (BAND, IN_BAND[:20], "21 rows, but y has 20"),
        (BAND[..., None], IN_BAND, "shape"),
        (BAND * 1j, IN_BAND, "real numbers"),
        ([[1, 2], [3]], [0, 1], "different lengths"),
        (STRIPES, STRIPES[:, 0], "400 distinct values"),
        (STRIPES[:50], STRIPES[:50, 0], "real-valued.*solve_l1"),
        (STRIPES, STRIPES[:, 0].round(1).astype(object), "real-valued.*solve_l1"),
        (BAND, BAND[:, 0], "real-valued.*solve_l1"),
        (np.ma.masked_equal(BAND, 3), IN_BAND, "masked"),
    ],
)
def test_bad_values_are_named(method, X, y, message):
    with pytest.raises(ValueError, match=message):
        method(X, y)


@pytest.mark.parametrize(("gap", "message"), [(np.nan, "NaN"), ("n/a", "'n/a', not a number,")])
def test_fit_refuses_a_gap_that_learn_takes(gap, message):
    X = spoiled(np.c_[BAND, BAND] / 2, (7, 1), gap)
    with pytest.raises(ValueError, match=f"{message} at row 7, column 1"):
        sj.fit(X, IN_BAND, 2)
    assert sj.learn(X, IN_BAND).encoded_names == ("x0", "x1", "x1 is missing")


def test_numbers_that_may_be_classes_are_fitted():
    assert sj.fit(BAND, BAND[:, 0] // 7 / 2, 2).classes.tolist() == [0, 0.5, 1]
    with pytest.warns(UserWarning, match="taken for a class.*solve_l1"):
        sj.fit(np.eye(12), np.arange(12), 1)


@pytest.mark.filterwarnings("ignore:the fit is constant")
@pytest.mark.parametrize("kind", [int, float])
def test_a_rounded_measurement_is_called_a_regression_target(kind):
    x = np.random.default_rng(0).normal(size=500)
    with pytest.warns(UserWarning, match="taken for a class.*regression"):
        sj.fit(x, np.round(5 * x).astype(kind), 1)
