"""Time of ``solve_l1`` beside R's quantreg and scikit-learn, and what its smooth phase buys.

    python experiments/benchmark_solver.py [DATA_FOLDER] [--problems 1 2 banana] [--no-peers]

Every time is processor time, the least of up to five runs, which stop once they have taken three seconds. It
excludes building the matrix. "First call" is one run in a new process.
quantreg's second method is stopped once it is clearly the slower. A peer that is absent is skipped.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from learning_problems import read_set
from threadpoolctl import threadpool_info
from wedge import noisy_wedge, print_table

import smoothjax as sj

WEDGES = {"1": (10_000, 3, 6), "2": (20_000, 5, 5), "3": (100_000, 5, 5), "4": (20_000, 10, 4)}
DEGREES = {"banana": 10, "phoneme": 5, "skin": 4, "magic": 3}
REPEATS = 5


class Run(NamedTuple):
    seconds: float
    objective: float


def build(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Total-degree Legendre features, and labels of +-1."""
    if name in WEDGES:
        rows, dim, degree = WEDGES[name]
        X, y = noisy_wedge(rows, dim)
        return sj.Basis.legendre(-np.ones(dim), np.ones(dim)).features(X, degree), y
    X, labels = read_set(name, folder)
    A = sj.Basis.legendre(X.min(axis=0), X.max(axis=0)).features(X, DEGREES[name])
    return A, np.where(labels == labels[0], 1.0, -1.0)


def fastest(solve: Callable[[], float], repeats: int = REPEATS) -> Run:
    seconds: list[float] = []
    while len(seconds) < repeats and sum(seconds) < 3:
        start = time.process_time()
        objective = solve()
        seconds.append(time.process_time() - start)
    return Run(min(seconds), objective)


def ours(name: str, folder: Path) -> tuple[Run, Run, Run]:
    """The first call, a later call, and the exact phase alone. Meant for a new process."""
    A, y = build(name, folder)
    solve_l1 = sj.solve_l1

    def solve(**options: Any) -> float:
        solution = solve_l1(A, y, **options)
        if solution.status != "optimal":
            raise RuntimeError(f"{name}: {solution.status}, gap {solution.gap:.1e}")
        return solution.objective

    return fastest(solve, 1), fastest(solve), fastest(lambda: solve(smooth=False))


def has_quantreg() -> bool:
    probe = ["Rscript", "-e", "library(quantreg)"]
    return bool(shutil.which("Rscript")) and not subprocess.run(probe, capture_output=True).returncode


def peer_environment() -> dict[str, str]:
    """Give R's OpenBLAS our kernels: an older build takes a newer processor for a Pentium 4."""
    kernels = [pool["architecture"] for pool in threadpool_info() if pool["internal_api"] == "openblas"]
    return {"OPENBLAS_CORETYPE": kernels[0], **os.environ} if kernels else dict(os.environ)


def quantreg(A: np.ndarray, y: np.ndarray) -> dict[str, Run | str]:
    """Each method's run, or why there is none."""
    runs: dict[str, Run | str] = {}
    limit = None
    with tempfile.NamedTemporaryFile() as file:
        np.vstack([A.T, y]).tofile(file.name)
        for method in ("fn", "pfn"):
            script = Path(__file__).with_name("quantreg_peer.R")
            command = [str(word) for word in ("Rscript", script, file.name, *A.shape, method, REPEATS)]
            start = time.perf_counter()
            try:
                output = subprocess.run(
                    command, capture_output=True, text=True, timeout=limit, check=True, env=peer_environment()
                )
                runs[method] = Run(*map(float, output.stdout.split()[-2:]))
                limit = 1.2 * (time.perf_counter() - start) + 5
            except subprocess.TimeoutExpired:
                runs[method] = "slower"
            except subprocess.CalledProcessError:
                runs[method] = "failed"
    return runs


def scikit_learn(A: np.ndarray, y: np.ndarray) -> Run:
    from sklearn.linear_model import QuantileRegressor

    model = QuantileRegressor(alpha=0, fit_intercept=False)
    return fastest(lambda: float(np.abs(y - model.fit(A, y).predict(A)).sum()))


def difference(run: Run, own: Run) -> float:
    return (run.objective - own.objective) / own.objective


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", help="folder with " + ", ".join(DEGREES) + " as CSV")
    parser.add_argument("--problems", nargs="+", choices=[*WEDGES, *DEGREES], default=[*WEDGES, *DEGREES])
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    with_quantreg = not arguments.no_peers and has_quantreg()
    own_rows, peer_rows, ratios, notes = [], [], [], []

    for name in (name for name in arguments.problems if name in WEDGES or arguments.data):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            first, own, exact = process.submit(ours, name, arguments.data).result()
        A, y = build(name, arguments.data)
        label = f"{'wedge' if name in WEDGES else name}, {len(A):,} x {A.shape[1]:,}"
        times = [f"{run.seconds:.3f}" for run in (first, own, exact)]
        own_rows.append([label, *times, f"{exact.seconds / own.seconds:.1f}"])
        runs = quantreg(A, y) if with_quantreg else {}
        if finished := [run for run in runs.values() if isinstance(run, Run)]:
            best = min(finished)
            cells = [f"{run.seconds:.3f}" if isinstance(run, Run) else run for run in runs.values()]
            ratio = best.seconds / own.seconds
            peer_rows.append([label, times[1], *cells, f"{ratio:.1f}", f"{difference(best, own):.0e}"])
            ratios += [ratio] * (name in WEDGES)
        if name == "1" and not arguments.no_peers:
            peer = scikit_learn(A, y)
            notes.append(
                f"scikit-learn's QuantileRegressor on the first wedge: {peer.seconds:.1f} s, "
                f"{peer.seconds / own.seconds:.0f} times ours; objective {difference(peer, own):.0e} above."
            )

    print_table(["problem", "first call, s", "later call, s", "exact phase alone, s", "gain"], own_rows)
    if peer_rows:
        header = [
            "problem",
            "ours, s",
            "quantreg fn, s",
            "quantreg pfn, s",
            "speed-up",
            "objective above ours",
        ]
        print_table(header, peer_rows)
    if ratios:
        print(f"Geometric mean speed-up over quantreg on the wedges: {np.exp(np.log(ratios).mean()):.1f}.")
    print(*notes, sep="\n")


if __name__ == "__main__":
    main()
