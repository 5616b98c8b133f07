import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import smoothjax as sj

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "the order of the rows enters the splits, so weights and shuffled copies choose different settings"
    )
}
X = pd.DataFrame(np.random.default_rng(0).normal(size=(130, 2)), columns=["a", "b"])
y = pd.Series(np.where(X.a * X.b > 0, "same", "different"))


@pytest.mark.filterwarnings("ignore:the fit is constant")
@parametrize_with_checks([sj.SmoothedClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline_compiles_nothing(compilations):
    pipeline = make_pipeline(StandardScaler(), sj.SmoothedClassifier())
    search = GridSearchCV(pipeline, {"smoothedclassifier__budget": [0.1, 1]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.85
    assert compilations() == 0


def test_it_is_learn_and_survives_clone_and_pickle():
    classifier = clone(sj.SmoothedClassifier(random_state=3, class_weight={"same": 2}, refit=False)).fit(X, y)
    model = sj.learn(X, y, seed=3, class_weight={"same": 2}, refit=False)
    copy = pickle.loads(pickle.dumps(classifier))
    assert np.array_equal(copy.decision_function(X), model.decision_function(X))
    assert copy.model_.feature_names == ("a", "b")


def test_columns_labelled_by_numbers_are_matched_by_name():
    frame = X.set_axis([2020, 2021], axis=1)
    classifier = sj.SmoothedClassifier(budget=0.01).fit(frame, X.a > 0)
    assert classifier.score(frame[[2021, 2020]], X.a > 0) > 0.95


def test_real_valued_labels_are_named():
    with pytest.raises(ValueError, match="solve_l1"):
        sj.SmoothedClassifier().fit(X, X.a)


def test_fitting_loads_neither_scikit_learn_nor_matplotlib():
    script = (
        "import sys, smoothjax; smoothjax.learn([0, 1, 2, 3], [0, 0, 1, 1]).predict([1]); "
        "print({'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
