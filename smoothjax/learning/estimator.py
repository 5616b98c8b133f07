"""``learn`` as a scikit-learn estimator."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.types import AnyArray
from .inputs import ClassWeight
from .learner import learn
from .model import Model
from .names import column_names, has_text_labels, select_columns


@dataclass(kw_only=True, eq=False, repr=False)
class SmoothedClassifier(ClassifierMixin, BaseEstimator):
    """``learn`` behind scikit-learn's interface.

    Nothing is compiled for data that fits in memory, so folds of any size cost only their arithmetic. As in
    the rest of scikit-learn, a data frame must have the same columns, in the same order, as it had in
    ``fit``. Column labels that are not text, which scikit-learn does not check, are matched by name.

    Args:
        budget: scales the work allowed.
        class_weight: ``"balanced"``, or a weight for each label.
        held_out: the share of the rows that measures ``model_.held_out_error``.
        refit: whether the last fit uses those rows too.
        random_state: the seed of ``learn``, or a source of one.

    Attributes:
        model_: the fitted ``Model``.
        classes_: its sorted labels.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(120, 2))
        >>> classifier = sj.SmoothedClassifier().fit(X, np.where(X[:, 0] * X[:, 1] > 0, "same", "different"))
        >>> classifier.predict([[1.0, 1.0], [1.0, -1.0]]).tolist()
        ['same', 'different']
    """

    budget: float = 1.0
    class_weight: ClassWeight = None
    held_out: float = 0.2
    refit: bool = True
    random_state: int | np.random.RandomState | None = 0
    model_: Model = field(init=False)
    classes_: np.ndarray = field(init=False)
    n_features_in_: int = field(init=False)
    feature_names_in_: np.ndarray = field(init=False)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose and fit a model.

        Args:
            X: the rows.
            y: their labels.
            sample_weight: multiplies each row's loss.

        Returns:
            This estimator.
        """
        names = column_names(X)
        X, y = validate_data(self, X, y)
        if type_of_target(y) == "continuous":
            raise ValueError("Unknown label type: continuous; for a real-valued target use solve_l1")
        check_classification_targets(y)
        options = self.get_params(deep=False)
        seed = options.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.model_ = learn(X, y, sample_weight=sample_weight, seed=seed, feature_names=names, **options)
        self.classes_ = self.model_.classes
        return self

    def decision_function(self, X: ArrayLike) -> AnyArray:
        """The scores of ``Model.decision_function``.

        Args:
            X: the rows.

        Returns:
            One score a row, positive for the second class; with three or more classes, one for each.
        """
        rows = self._rows(X)
        return self.model_.decision_function(rows)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row.

        Args:
            X: the rows.

        Returns:
            Entries of ``classes_``.
        """
        rows = self._rows(X)
        return self.model_.predict(rows)

    def _rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "model_")
        if not hasattr(self, "feature_names_in_") or not has_text_labels(X):
            X = select_columns(X, self.model_.feature_names)
        return validate_data(self, X, reset=False)
