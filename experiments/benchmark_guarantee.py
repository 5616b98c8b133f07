"""The paper's algorithm beside ``learn``, with the excess over opt_sigma that each is guaranteed.

    python experiments/benchmark_guarantee.py DATA_FOLDER [--seeds 3]

The splits are those of benchmark_learning.py, and the columns are standardised, so sigma is in their units.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from learning_problems import read_frame, split_set
from threadpoolctl import threadpool_limits

import smoothjax as sj

SIGMAS = {"banana": 0.1, "skin": 0.1, "banknote": 0.25, "phoneme": 0.25, "htru2": 0.25}


def measure(name: str, folder: Path, flips: float, seed: int) -> list[float]:
    """The smoothed Bayes error and its lower end; then degree, test error, excess and seconds of each."""
    split = split_set(*read_frame(name, folder), flips, seed)
    X, X_test = (((rows - split.X.mean()) / split.X.std()).to_numpy() for rows in (split.X, split.X_test))
    least = sj.smoothed_bayes_error(X, split.y, SIGMAS[name])
    figures = [100 * least.value, 100 * least.low]
    for method in (sj.fit, sj.learn):
        start = time.process_time()
        model = method(X, split.y, sigma=SIGMAS[name], seed=1000 + seed)
        seconds = time.process_time() - start
        error = np.mean(model.predict(X_test) != split.y_test)
        figures += [model.degree, 100 * error, 100 * model.settings["excess"], seconds]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of CSV files")
    parser.add_argument("--seeds", type=int, default=3, help="how many splits")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| set | labels | sigma | smoothed Bayes error (lower end) | degree of `fit` | `fit` | `learn` |")
    print("|---" * 7 + "|")
    row = "{:.2f} ({:.2f}) | {:.1f} | {:.2f} / {:.1f} / {:.1f} | {:.2f} / {:.1f} / {:.1f} |"
    for labels, flips in {"clean": 0.0, "noisy": 0.2}.items():
        for name, sigma in SIGMAS.items():
            with threadpool_limits(1):
                means = np.mean(
                    [measure(name, options.data, flips, seed) for seed in range(options.seeds)], 0
                )
            print(f"| {name} | {labels} | {sigma} |", row.format(*np.delete(means, 6)), flush=True)


if __name__ == "__main__":
    main()
