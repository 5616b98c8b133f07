"""``learn`` as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from .learner import learn
from .names import column_names, has_text_labels, select_columns


class SmoothedClassifier(ClassifierMixin, BaseEstimator):
    """``learn`` behind scikit-learn's interface; the fitted ``Model`` is ``model_``.

    The parameters are those of ``learn``, with ``random_state`` for its seed. Nothing is compiled for data
    that fits in memory, so folds of any size cost only their arithmetic. As in the rest of scikit-learn,
    a data frame must have the same columns, in the same order, as it had in ``fit``. Column labels that
    are not text, which scikit-learn does not check, are matched by name.

    >>> X = np.random.default_rng(0).normal(size=(120, 2))
    >>> classifier = sj.SmoothedClassifier().fit(X, np.where(X[:, 0] * X[:, 1] > 0, "same", "different"))
    >>> classifier.predict([[1.0, 1.0], [1.0, -1.0]]).tolist()
    ['same', 'different']
    """

    def __init__(
        self,
        *,
        budget: float = 1.0,
        class_weight: Any = None,
        held_out: float = 0.2,
        refit: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.budget = budget
        self.class_weight = class_weight
        self.held_out = held_out
        self.refit = refit
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose and fit a model."""
        names = column_names(X)
        X, y = validate_data(self, X, y)
        if type_of_target(y) == "continuous":
            raise ValueError("Unknown label type: continuous; for a real-valued target use solve_l1")
        check_classification_targets(y)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.model_ = learn(
            X,
            y,
            sample_weight=sample_weight,
            class_weight=self.class_weight,
            budget=self.budget,
            held_out=self.held_out,
            refit=self.refit,
            seed=seed,
            feature_names=names,
        )
        self.classes_ = self.model_.classes
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """One score a row, positive for ``classes_[1]``; with three or more classes, one for each."""
        rows = self._rows(X)
        return self.model_.decision_function(rows)

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        rows = self._rows(X)
        return self.model_.predict(rows)

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        if not hasattr(self, "feature_names_in_") or not has_text_labels(X):
            X = select_columns(X, self.model_.feature_names)
        return validate_data(self, X, reset=False)
