"""The search's shortcuts agree with the fits that they stand for."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import smoothjax as sj
from smoothjax.learning.data.inputs import Dataset
from smoothjax.learning.features.feature_map import Form, build_features
from smoothjax.learning.selection.geometry import Kernels
from smoothjax.learning.selection.trials import _lessons


@pytest.mark.parametrize(("degree", "width"), [(4, 0.7), (16, 0.25)])
def test_the_kernels_of_the_search_are_those_of_a_fit(degree, width):
    points = np.random.default_rng(0).normal(size=(300, 5)) * [1, 2, 3, 0, 1] + 4
    form = Form(degree, "squares", 1.0, width, landmarks=20)
    fitted = build_features(points, form, None, None, np.random.default_rng(1))[0](points)[:, 1:]
    searched = Kernels(points, form, 1).terms(form)
    assert np.allclose(searched @ searched.T, fitted @ fitted.T, atol=1e-4)


@pytest.mark.parametrize(("rare_spare_rows", "count"), [(20, 1), (5, 3)])
def test_no_row_validates_a_geometry_that_read_its_label(rare_spare_rows, count):
    def rows(first, rare):
        return Dataset(
            np.arange(first, first + 90.0)[:, None], 1 * (np.arange(90) < rare), np.arange(2), None, None
        )

    sample = rows(0, 20)
    lessons = _lessons(sample, rows(100, rare_spare_rows), 0)
    assert len(lessons) == count
    assert np.all(sum(validated for *_, validated in lessons) == 1)
    for teacher, spare, validated in lessons:
        assert not np.isin(sample.X[validated], np.append(teacher.X, spare.X)).any()


def test_least_squares_of_all_classes_together_is_ridge_regression_of_each():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), (X + rng.normal(size=X.shape)).argmax(axis=1)
    model = sj.fit(X, y, 1, loss="squares", penalty=0.5)
    peer = Ridge(alpha=1.0).fit(X, np.where(y[:, None] == np.arange(3), 1, -1))
    assert {solution.status for solution in model.solution} == {"optimal"}
    assert np.allclose(model.decision_function(X), peer.predict(X), atol=1e-6)


def test_the_refit_of_a_long_table_fits_every_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4_000, 2))
    y = X[:, 0] * X[:, 1] + 0.5 * rng.normal(size=len(X)) > 0
    first, refitted = (sj.learn(X, y, refit=refit) for refit in (False, True))
    assert first.held_out_error.value == refitted.held_out_error.value
    assert (len(first.solution.dual), len(refitted.solution.dual)) == (3_200, 4_000)
    assert refitted.solution.status == "optimal"
    assert refitted.training_error == pytest.approx(np.mean(refitted.predict(X) != y), abs=1e-3)
