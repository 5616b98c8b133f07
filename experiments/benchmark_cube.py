"""The cube beside plain HiGHS programs and beside boofun, where they can do the job.

    python experiments/benchmark_cube.py [WORD ...]

Each cell is a fresh process. It gives the CPU seconds of the first call, after the imports, and of a second
one, and then the answer. A peer is stopped after a minute of CPU time. The words choose rows.
"""

import bisect
import importlib
import importlib.util
import itertools
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, hermite_e
from scipy import stats
from scipy.optimize import linprog

import smoothjax as sj

Calls = list[Callable[[], Any] | None]  # one for each column, if it can do the job
COLUMNS = ["smoothjax", "HiGHS on the sums", "HiGHS on all corners", "boofun"]
WEIGHTS = np.sqrt(np.arange(1.0, 17))  # of a halfspace that has no symmetry


def corners(bits: int) -> np.ndarray:
    return np.array(list(itertools.product([-1.0, 1.0], repeat=bits)))


def characters(bits: int, degree: int) -> np.ndarray:
    x, sizes = corners(bits), range(degree + 1)
    return np.column_stack([x[:, s].prod(1) for k in sizes for s in itertools.combinations(range(bits), k)])


def sup_error(terms: np.ndarray, values: np.ndarray) -> float:
    ones = np.ones((len(terms), 1))
    rows, costs = np.block([[terms, -ones], [-terms, -ones]]), np.eye(terms.shape[1] + 1)[-1]
    return linprog(costs, rows, np.append(values, -values), bounds=(None, None)).fun or np.nan


def l1_error(terms: np.ndarray, values: np.ndarray, weights: np.ndarray) -> float:
    """In the dual form, which is the faster, with orthonormal columns."""
    orthonormal = np.linalg.qr(weights[:, None] * terms)[0]
    return -linprog(-weights * values, A_eq=orthonormal.T, b_eq=0 * terms[0], bounds=(-1, 1)).fun


def least(error: Callable[[int], float]) -> int:
    """The least degree with an error of 1/3, by doubling and then bisection."""
    top = next(2**k for k in itertools.count() if error(2**k) <= 1 / 3)
    return bisect.bisect(range(top), False, top // 2 + 1, key=lambda degree: error(degree) <= 1 / 3)


def degree_of_threshold(bits: int, count: int) -> Calls:
    values, t = 1.0 * (np.arange(bits + 1) >= count), np.linspace(-1, 1, bits + 1)
    calls: Calls = [
        lambda: sj.least_degree(sj.Symmetric(values), 1 / 3, sj.Hypercube(bits), norm="sup"),
        lambda: least(lambda degree: sup_error(chebyshev.chebvander(t, degree), values)),
        lambda: least(lambda degree: sup_error(characters(bits, degree), values[(corners(bits) > 0).sum(1)])),
        lambda: boofun("analysis.query_complexity").approximate_degree(boofun().OR(bits)),
    ]
    return calls if bits <= 8 else calls[:2]


def l1_of_majority(bits: int, degree: int, rate: float) -> Calls:
    counts = np.arange(bits + 1)
    values = np.sign(counts - bits / 2)

    def ours() -> float:
        f = sj.bit_flip(sj.Symmetric(values), rate) if rate else sj.Symmetric(values)
        return sj.best_polynomial(f, degree, sj.Hypercube(bits)).error

    def highs() -> float:
        """Counts too rare to matter are left out, and Hermite's basis suits the rest."""
        weights = stats.binom.pmf(counts, bits, 0.5)
        j = counts[weights > 1e-60]
        if rate:
            kept = stats.binom.pmf(counts, j[:, None], 1 - rate)
            noisy = 2 * np.sum(kept * stats.binom.sf(bits // 2 - counts, bits - j[:, None], rate), axis=1) - 1
        terms = hermite_e.hermevander((2 * j - bits) / (bits / 2) ** 0.5, degree)
        return l1_error(terms, noisy if rate else values[j], weights[j])

    return [ours, highs]


def of_halfspace(bits: int, degree: int, norm: Any) -> Calls:
    def highs() -> float:
        terms, values = characters(bits, degree), np.sign(corners(bits) @ WEIGHTS[:bits] - 0.1)
        return sup_error(terms, values) if norm == "sup" else l1_error(terms, values, values**2 / 2**bits)

    return [lambda: sj.best_polynomial(halfspace(bits), degree, sj.Hypercube(bits), norm).error, None, highs]


def halfspace(bits: int) -> "sj.Concept":
    return sj.Halfspace(WEIGHTS[:bits], 0.1)


def boofun(module: str = "") -> Any:
    return importlib.import_module(f"boofun.{module}".rstrip("."))


def truth_table(bits: int) -> Any:
    x = 2 * (np.arange(2**bits)[:, None] >> np.arange(bits) & 1) - 1
    return boofun().create((x @ WEIGHTS[:bits] >= 0.1).tolist())


def biased_weight(bits: int) -> float:
    coefficients = boofun("analysis.p_biased").p_biased_fourier_coefficients(truth_table(bits), 0.3)
    return sum(value**2 for subset, value in coefficients.items() if subset.bit_count() == 3)


ROWS: dict[str, Calls] = {
    "degree of OR, 8 bits": degree_of_threshold(8, 1),
    "degree of OR, 1,000 bits": degree_of_threshold(1000, 1),
    "degree of OR, 10,000 bits": degree_of_threshold(10_000, 1),
    "degree of majority, 101 bits": degree_of_threshold(101, 51),
    "degree of majority, 1,001 bits": degree_of_threshold(1001, 501),
    "L1 error of majority, 1,001 bits, degree 21": l1_of_majority(1001, 21, 0),
    "the same after flips, degree 11": l1_of_majority(1001, 11, 0.1),
    "the same on 10,001 bits": l1_of_majority(10_001, 11, 0.1),
    "L1 error of a halfspace, 11 bits, degree 3": of_halfspace(11, 3, "l1"),
    "its sup error": of_halfspace(11, 3, "sup"),
    "Fourier weight 3 of a halfspace, 16 bits": [
        lambda: sj.spectrum(halfspace(16), 16, sj.Hypercube(16)).weights[3],
        None,
        None,
        lambda: truth_table(16).spectral_weight_by_degree()[3],
    ],
    "the same with a bias, 9 bits": [
        lambda: sj.spectrum(halfspace(9), 9, sj.Hypercube(9, 0.3)).weights[3],
        None,
        None,
        lambda: biased_weight(9),
    ],
    "noise stability of a halfspace, 16 bits": [
        lambda: 1 - sj.noise_sensitivity(halfspace(16), rate=0.1),
        None,
        None,
        lambda: truth_table(16).noise_stability(0.8),
    ],
    "noise stability of majority, 15 bits": [
        lambda: 1 - sj.noise_sensitivity(sj.Symmetric(np.sign(np.arange(16) - 7.5)), rate=0.1),
        None,
        None,
        lambda: boofun().majority(15).noise_stability(0.8),
    ],
}


def run(row: str, column: int) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    if column == 0:
        importlib.import_module("jax").config.update("jax_enable_x64", True)
        _ = sj.least_degree, sj.spectrum, sj.best_polynomial
    elif column == 3:
        boofun("analysis.query_complexity")
    seconds = []
    for _ in range(2):
        start = time.process_time()
        answer = float(ROWS[row][column]())  # type: ignore[misc]
        seconds.append(time.process_time() - start)
    print(f"{seconds[0]:.3f}, {seconds[1]:.3f}: {answer:.10g}")


def cell(row: str, column: int) -> str:
    if column >= len(ROWS[row]) or not ROWS[row][column]:
        return ""
    if column == 3 and not importlib.util.find_spec("boofun"):
        return "absent"
    command = [sys.executable, __file__, "--cell", row, str(column)]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout.strip() or ("stopped" if done.returncode < 0 else "failed")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--cell"]:
        run(sys.argv[2], int(sys.argv[3]))
    else:
        from wedge import print_table

        chosen = [row for row in ROWS if not sys.argv[1:] or any(word in row for word in sys.argv[1:])]
        print_table(["", *COLUMNS], ([row, *(cell(row, k) for k in range(len(COLUMNS)))] for row in chosen))
