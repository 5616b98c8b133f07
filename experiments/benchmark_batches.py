"""Batches of small L1 regressions under ``vmap``, beside a loop over R's quantreg and beside qpax.

    python experiments/benchmark_batches.py [--no-peers]

Every time is the least of three runs, in float64, with compilation stated apart. The gradient is that of the
sum of the coefficients in y. Its error is against the closed form at the vertex that HiGHS finds, on the
first few problems. qpax is timed on those few alone. A peer that is absent is skipped.
"""

import argparse
import functools
import importlib.util
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from benchmark_solver import has_quantreg, peer_environment
from scipy.optimize import linprog
from wedge import print_table

import smoothjax as sj

BATCHES = [(2000, 100, 4, 20), (1000, 500, 10, 3)]  # problems, rows, terms, and how many are the first few
QPAX_SETTINGS = {"defaults": {}, "tight": {"solver_tol": 1e-9, "target_kappa": 1e-8, "max_iter": 60}}
REPEATS = 3


def build(problems: int, rows: int, terms: int) -> tuple[np.ndarray, np.ndarray]:
    """An intercept and Gaussian columns, with noise from Student's t of 3 degrees."""
    rng = np.random.default_rng(0)
    A = rng.normal(size=(problems, rows, terms))
    A[..., 0] = 1
    coef = rng.normal(size=(problems, terms))
    return A, np.einsum("kij,kj->ki", A, coef) + rng.standard_t(3, (problems, rows))


def true_gradient(A: np.ndarray, y: np.ndarray) -> np.ndarray:
    dual = linprog(-y, A_eq=A.T, b_eq=np.zeros(A.shape[1]), bounds=(-1, 1), method="highs-ds").x
    basis, gradient = np.argsort(np.abs(dual))[: A.shape[1]], np.zeros(len(y))
    gradient[basis] = np.linalg.inv(A[basis]).sum(axis=0)
    return gradient


def ours(A: jax.Array, y: jax.Array) -> jax.Array:
    return sj.solve_l1(A, y).coef


def by_qpax(A: jax.Array, y: jax.Array, /, **settings: float) -> jax.Array:
    """Minimise the sum of t, subject to ``-t <= y - A @ coef <= t``."""
    import qpax

    (rows, terms), size, minus = A.shape, sum(A.shape), -jnp.eye(len(A))
    cost = jnp.zeros((size, size)), jnp.append(jnp.zeros(terms), jnp.ones(rows))
    inequalities = jnp.block([[A, minus], [-A, minus]]), jnp.append(y, -y)
    return qpax.solve_qp_primal(*cost, jnp.zeros((0, size)), jnp.zeros(0), *inequalities, **settings)[:terms]


def timed(fn: Callable, A: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The mapped result, the seconds for each problem, and the seconds of compilation."""
    arguments, start = jax.device_put((A, y)), time.perf_counter()
    compiled = jax.jit(jax.vmap(fn)).lower(*arguments).compile()
    compilation, results = time.perf_counter() - start, []
    runs = timeit.repeat(lambda: results.append(np.asarray(compiled(*arguments))), number=1, repeat=REPEATS)
    return results[0], min(runs) / len(A), compilation


def by_quantreg(A: np.ndarray, y: np.ndarray, method: str) -> tuple[np.ndarray, float]:
    """The objectives, and the seconds for each problem."""
    with tempfile.NamedTemporaryFile() as file:
        np.concatenate([A.mT, y[:, None]], axis=1).tofile(file.name)
        words = (
            "Rscript",
            Path(__file__).with_name("quantreg_batch_peer.R"),
            file.name,
            *A.shape,
            method,
            REPEATS,
        )
        output = subprocess.run(
            list(map(str, words)), capture_output=True, check=True, env=peer_environment()
        )
    seconds, *objectives = map(float, output.stdout.split())
    return np.array(objectives), seconds / len(A)


def compare(problems: int, rows: int, terms: int, few: int, peers: bool) -> None:
    A, y = build(problems, rows, terms)
    solutions = [sj.solve_l1(*problem) for problem in zip(A, y, strict=True)]
    assert all(solution.optimal for solution in solutions)
    bounds = np.array([solution.lower_bound for solution in solutions])
    truth = np.array([true_gradient(*problem) for problem in zip(A[:few], y[:few], strict=True)])

    def row(name: str, objectives: np.ndarray, seconds: float) -> list[str]:
        return [
            name,
            f"{1e6 * seconds:,.0f}",
            f"{np.abs(objectives / bounds[: len(objectives)] - 1).max():.0e}",
        ]

    def mapped_row(name: str, solve: Callable, count: int) -> list[str]:
        coef, seconds, compilation = timed(solve, A[:count], y[:count])
        objectives = np.abs(y[:count] - np.einsum("kij,kj->ki", A[:count], coef)).sum(axis=1)
        gradient, with_gradient, _ = timed(jax.grad(lambda A, y: solve(A, y).sum(), 1), A[:count], y[:count])
        error = np.linalg.norm(gradient[:few] - truth, axis=1) / np.linalg.norm(truth, axis=1)
        more = (
            f"{compilation:.1f}",
            f"{1e6 * with_gradient:,.0f}",
            f"{np.median(error):.0e}, {error.max():.0e}",
        )
        return [*row(name, objectives, seconds), *more]

    loop = min(timeit.repeat(lambda: list(map(ours, A[:200], y[:200])), number=1, repeat=REPEATS)) / 200
    table = [mapped_row("smoothjax, vmap", ours, problems)]
    table.append(
        row("smoothjax, single calls", np.array([solution.objective for solution in solutions]), loop)
    )
    if peers and has_quantreg():
        table += [row(f"quantreg {method}", *by_quantreg(A, y, method)) for method in ("br", "fn")]
    if peers and importlib.util.find_spec("qpax"):
        for name, settings in QPAX_SETTINGS.items():
            table.append(mapped_row(f"qpax, {name}", functools.partial(by_qpax, **settings), few))
    header = [
        f"{problems:,} of {rows} x {terms}",
        "microseconds each",
        "objective's excess",
        "compilation, s",
    ]
    header += ["with the gradient", "gradient's error: median, worst"]
    print_table(header, [cells + [""] * (len(header) - len(cells)) for cells in table])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--no-peers", action="store_true")
    peers = not parser.parse_args().no_peers
    jax.config.update("jax_enable_x64", True)
    for batch in BATCHES:
        compare(*batch, peers)


if __name__ == "__main__":
    main()
