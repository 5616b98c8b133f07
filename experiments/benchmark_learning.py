"""Test error and time of ``learn`` beside scikit-learn's tuned SVC, gradient boosting and an MLP.

    python experiments/benchmark_learning.py DATA_FOLDER [--sets banana digits] [--inputs] [--seeds 1]

A row is printed as soon as its seeds are done. ``--sets`` or ``--inputs`` with no names skips that table,
and ``--sets`` takes the name of any CSV file in the folder. The peers' searches use every core, as ``learn``
does. Times are means over the seeds, and cover the search and the last fit.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from learning_problems import BUNDLED, CONCEPTS, FILES, INPUTS, Split, hidden_plane, read_set, split_set
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedKFold, StratifiedShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import smoothjax as sj

Method = Callable[[np.ndarray, np.ndarray, int], Any]
NOISE = {"clean": 0.0, "noisy": 0.2}


def searched(estimator: Any, grid: dict[str, list[Any]], folds: Any, X: np.ndarray, y: np.ndarray) -> Any:
    with joblib.parallel_config("threading"):  # libsvm releases the GIL, and threads start at once
        return make_pipeline(StandardScaler(), GridSearchCV(estimator, grid, cv=folds, n_jobs=-1)).fit(X, y)


def svc(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    grid = {"C": [0.5, 5, 50], "gamma": [gamma / X.shape[1] for gamma in (0.3, 2, 12)]}
    return searched(SVC(), grid, StratifiedKFold(3, shuffle=True, random_state=seed), X, y)


def boosting(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    return HistGradientBoostingClassifier(random_state=seed).fit(X, y)


def mlp(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    """The best on a validation split of three networks: small, wide with strong decay, and deep."""
    shapes = {(8,): 0.1, (64,): 1.0, (32, 32): 0.3}
    grid = [{"hidden_layer_sizes": [sizes], "alpha": [alpha]} for sizes, alpha in shapes.items()]
    network = MLPClassifier(learning_rate_init=3e-3, max_iter=60, random_state=seed)
    search = GridSearchCV(network, grid, cv=StratifiedShuffleSplit(1, test_size=0.2, random_state=seed))
    return make_pipeline(StandardScaler(), search).fit(X, y)


def learn(X: np.ndarray, y: np.ndarray, seed: int) -> sj.Model:
    return sj.learn(X, y, seed=seed)


def measure(methods: Iterable[Method], splits: dict[int, Split]) -> tuple[np.ndarray, np.ndarray]:
    """Test errors in percent (methods, seeds), and each method's mean seconds."""
    results = []
    for method in methods:
        for seed, split in splits.items():
            start = time.perf_counter()
            model = method(split.X, split.y, 1000 + seed)  # not the seed of the split or of the flips
            seconds = time.perf_counter() - start
            results.append((100 * np.mean(model.predict(split.X_test) != split.y_test), seconds))
    table = np.reshape(results, (-1, len(splits), 2))
    return table[:, :, 0], table[:, :, 1].mean(axis=1)


def show(*cells: Any, header: bool = False) -> None:
    print(
        "|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells), "|", flush=True
    )
    if header:
        print("|---" * len(cells) + "|")


def difference(errors: np.ndarray) -> str:
    """The first method's error less the second's, with its standard error over the seeds."""
    gaps = errors[0] - errors[1]
    spread = f" +- {gaps.std(ddof=1) / np.sqrt(len(gaps)):.2f}" if len(gaps) > 1 else ""
    return f"{gaps.mean():+.2f}{spread}"


def public_sets(folder: Path, names: list[str], seeds: range) -> None:
    show("set", "labels", "learn %", "SVC %", "difference", "learn s", "SVC s", header=True)
    results = {}
    for name in names:
        X, y = read_set(name, folder)
        for labels, flips in NOISE.items():
            errors, seconds = measure((learn, svc), {seed: split_set(X, y, flips, seed) for seed in seeds})
            results[name, labels] = errors, seconds
            show(name, labels, *errors.mean(axis=1), difference(errors), *seconds)
    files = [name for name in names if name not in BUNDLED]
    for labels in NOISE if files else ():
        errors = np.mean([results[name, labels][0] for name in files], axis=0)
        seconds = np.mean([results[name, labels][1] for name in files], axis=0)
        show(f"**mean of {len(files)} files**", labels, *errors.mean(axis=1), difference(errors), *seconds)
    behind = {key: errors[0].mean() - errors[1].mean() for key, (errors, _) in results.items()}
    worst = max(behind, key=lambda key: behind[key])
    ours, theirs = np.sum([seconds for _, seconds in results.values()], axis=0)
    print(f"\nWorst difference: {behind[worst]:+.2f} points, on {worst[0]} with {worst[1]} labels.")
    print(f"Summed over the sets, learn takes {ours / theirs:.2f} times as long as the SVC's grid search.\n")


def hidden_planes(inputs: list[str], seeds: range) -> None:
    names = ("learn %", "SVC %", "boosting %", "MLP %", "learn / best peer", "learn s", "SVC s")
    show("inputs", "concept", *names, header=True)
    for law in inputs:
        for concept in CONCEPTS:
            splits = {seed: hidden_plane(concept, law, seed) for seed in seeds}
            errors, seconds = measure((learn, svc, boosting, mlp), splits)
            means = errors.mean(axis=1)
            show(law, concept, *means, means[0] / means[1:].min(), *seconds[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of CSV files")
    parser.add_argument("--sets", nargs="*", default=[*FILES, *BUNDLED], help="the sets of the first table")
    parser.add_argument(
        "--inputs", nargs="*", default=list(INPUTS), choices=INPUTS, help="100-dimensional laws"
    )
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    for name in arguments.sets:
        if name not in BUNDLED and not (arguments.data / f"{name}.csv").is_file():
            parser.error(f"{arguments.data} has no {name}.csv")
    warnings.simplefilter("ignore", ConvergenceWarning)
    if arguments.sets:
        public_sets(arguments.data, arguments.sets, range(arguments.seeds))
    if arguments.inputs:
        hidden_planes(arguments.inputs, range(arguments.seeds))


if __name__ == "__main__":
    main()
