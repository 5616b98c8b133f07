"""The classifiers beside which ``learn`` is measured. Each takes a data frame, its labels and a seed."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold, StratifiedShuffleSplit, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC


def _as_numbers() -> Any:
    """Standardised numbers, with medians and indicators for the gaps, and a 0/1 feature for each category."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def _text_columns(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes(exclude="number"))


def svc(X: pd.DataFrame, y: np.ndarray, seed: int) -> Any:
    encoder = _as_numbers().fit(X)
    rows = encoder.transform(X)
    grid = {"C": [0.5, 5, 50], "gamma": [gamma / rows.shape[1] for gamma in (0.3, 2, 12)]}
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    return make_pipeline(encoder, GridSearchCV(SVC(), grid, cv=folds).fit(rows, y))


def logistic(X: pd.DataFrame, y: np.ndarray, seed: int) -> Any:
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    search = LogisticRegressionCV(Cs=np.logspace(-3, 3, 10), cv=folds, scoring="neg_log_loss", max_iter=300)
    return make_pipeline(_as_numbers(), search).fit(X, y)


def boosting(X: pd.DataFrame, y: np.ndarray, seed: int) -> Any:
    return HistGradientBoostingClassifier(
        max_iter=1000, early_stopping=True, categorical_features=_text_columns(X) or None, random_state=seed
    ).fit(X, y)


def catboost(X: pd.DataFrame, y: np.ndarray, seed: int) -> Any:
    """Its defaults, with the number of trees chosen on a fifth of the rows; then fitted again on all."""
    from catboost import CatBoostClassifier

    text = _text_columns(X)
    fill = FunctionTransformer(lambda frame: frame.fillna(dict.fromkeys(text, "missing"))).fit(X)
    X = fill.transform(X)
    options = {"cat_features": text, "random_seed": seed, "thread_count": 1, "allow_writing_files": False}
    X_fit, X_stop, y_fit, y_stop = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
    trial = CatBoostClassifier(early_stopping_rounds=50, **options)
    trial.fit(X_fit, y_fit, eval_set=(X_stop, y_stop), silent=True)
    final = CatBoostClassifier(iterations=trial.tree_count_, learning_rate=trial.learning_rate_, **options)
    return make_pipeline(fill, final.fit(X, y, silent=True))


def mlp(X: pd.DataFrame, y: np.ndarray, seed: int) -> Any:
    """The best on a validation split of three networks: small, wide with strong decay, and deep."""
    shapes = {(8,): 0.1, (64,): 1.0, (32, 32): 0.3}
    grid = [{"hidden_layer_sizes": [sizes], "alpha": [alpha]} for sizes, alpha in shapes.items()]
    network = MLPClassifier(learning_rate_init=3e-3, max_iter=60, random_state=seed)
    search = GridSearchCV(network, grid, cv=StratifiedShuffleSplit(1, test_size=0.2, random_state=seed))
    return make_pipeline(StandardScaler(), search).fit(X, y)
