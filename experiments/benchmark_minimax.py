"""Error and time of the sup-norm fit beside baryrat's two methods and Sollya's remez, on [-1, 1].

    python experiments/benchmark_minimax.py

Each cell gives seconds, then the relative excess of the polynomial's sup error over our dual lower bound. All
errors are measured here, on one fine grid. Sollya works in 165 bits, and its own clock times it. A peer that
is absent is skipped, and Sollya is stopped after a minute.
"""

import contextlib
import importlib.util
import io
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import chebyshev
from wedge import print_table

import smoothjax as sj

TOLERANCE = 1e-8
GRID = np.union1d(chebyshev.chebpts2(1_000_001), [0.0])
# Each function in Sollya's language, and for an array module.
FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "exp(-50*(x+1))": lambda xp, x: xp.exp(-50 * (x + 1)),
    "1/(1+25*x^2)": lambda xp, x: 1 / (1 + 25 * x**2),
    "tanh(20*x-6)": lambda xp, x: xp.tanh(20 * x - 6),
    "abs(x)": lambda xp, x: xp.abs(x),
}
DEGREES = {"exp(-50*(x+1))": [22], "1/(1+25*x^2)": [10, 50], "tanh(20*x-6)": [30, 100], "abs(x)": [10, 50]}

Fit = tuple[float, Callable[[np.ndarray], Any]]


def by_baryrat(text: str, degree: int, newton: bool = False) -> Fit:
    import baryrat

    fn, start = partial(FUNCTIONS[text], np), time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        if newton:
            fitted = baryrat.bpane(fn, None, (-1, 1), degree, tol=TOLERANCE)
        else:
            fitted = baryrat.brasil(fn, (-1, 1), (degree, 0), tol=TOLERANCE)
    return time.perf_counter() - start, lambda x: np.concatenate([fitted(p) for p in np.array_split(x, 50)])


def by_sollya(text: str, degree: int) -> Fit:
    """The polynomial comes back as its values at Chebyshev points, since its monomials cancel in float64."""
    nodes = chebyshev.chebpts1(degree + 1)
    script = f"verbosity = 0!; print(time(p = remez({text}, {degree}, [-1; 1], 1, {TOLERANCE})));"
    script += "".join(f"print(round(p({node.hex()}), 80, RN));" for node in nodes.tolist()) + "quit;\n"
    output = subprocess.run(["sollya"], input=script, capture_output=True, text=True, timeout=60).stdout
    seconds, *values = map(float, output.split())
    return seconds, chebyshev.Chebyshev(chebyshev.chebfit(nodes, values, degree))


def cell(peer: Callable[[str, int], Fit], text: str, degree: int, least: float) -> str:
    try:
        seconds, polynomial = peer(text, degree)
    except subprocess.TimeoutExpired:
        return "over 60"
    except (ValueError, RuntimeError, np.linalg.LinAlgError):
        return "failed"
    return f"{seconds:.3f}, {excess(polynomial, text, least)}"


def excess(polynomial: Callable[[np.ndarray], Any], text: str, least: float) -> str:
    return f"{np.abs(polynomial(GRID) - FUNCTIONS[text](np, GRID)).max() / least - 1:.0e}"


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    peers: dict[str, Callable[[str, int], Fit]] = {}
    if importlib.util.find_spec("baryrat"):
        peers |= {"baryrat brasil": by_baryrat, "baryrat bpane": partial(by_baryrat, newton=True)}
    if shutil.which("sollya"):
        peers["Sollya"] = by_sollya
    best_polynomial, rows = sj.best_polynomial, []
    for text, degrees in DEGREES.items():
        fn = partial(FUNCTIONS[text], jnp)
        for degree in degrees:
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                best = best_polynomial(fn, degree, (-1, 1), "sup")
                seconds.append(time.perf_counter() - start)
            assert isinstance(best.polynomial, sj.Polynomial)
            ours = f"{seconds[1]:.3f}, {excess(best.polynomial.to_numpy(), text, best.lower_bound)}"
            theirs = [cell(peer, text, degree, best.lower_bound) for peer in peers.values()]
            rows.append([f"`{text}`", degree, f"{best.error:.4e}", f"{seconds[0]:.3f}", ours, *theirs])
    print_table(["function", "degree", "least error", "first call", "smoothjax", *peers], rows)


if __name__ == "__main__":
    main()
