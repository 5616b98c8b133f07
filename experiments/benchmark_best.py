"""Time and accuracy of the best polynomial on the line, after compilation.

    python experiments/benchmark_best.py

The gap is that between the error and the lower bound, relative to the error.
"""

import time
from typing import Any

import jax
import jax.numpy as jnp
from scipy import stats
from wedge import print_table

import smoothjax as sj

STEP = sj.Halfspace([1.0], 0.3)
MARGINALS = {
    "uniform": sj.UniformBall(1),
    "Gaussian": sj.Gaussian(1),
    "Laplace": sj.Laplace(1),
    "logistic, from its log density": sj.CustomMarginal(lambda x: -x - 2 * jax.nn.softplus(-x)),
    "Student's t(30), from SciPy": sj.CustomMarginal.from_scipy(stats.t(30)),
}
FUNCTIONS = {
    "step": STEP,
    "smoothed step": sj.gaussian_smooth(STEP, 0.25),
    "ReLU": jax.tree_util.Partial(lambda x: jnp.maximum(x[0], 0)),
}


def cell(fn: Any, degree: int, marginal: sj.Marginal, **options: Any) -> str:
    sj.best_polynomial(fn, 0, marginal)  # compiles the function and the density
    start = time.perf_counter()
    best = sj.best_polynomial(fn, degree, marginal, **options)
    return f"{time.perf_counter() - start:.2f}, {1 - best.lower_bound / best.error:.0e}"


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    sj.best_polynomial(STEP, 2, sj.Gaussian(1), side="above")  # imports
    rows = (
        [name, *(cell(fn, 20, marginal) for fn in FUNCTIONS.values()), cell(STEP, 20, marginal, side="above")]
        for name, marginal in MARGINALS.items()
    )
    print_table(["degree 20, L1", *FUNCTIONS, "step, from above"], rows)
    cases = [(1000, {"norm": "l2"}), (1000, {"norm": "l1"}), (100, {"side": "above"})]
    rows = (
        [str(degree), *options.values(), cell(STEP, degree, sj.Gaussian(1), **options)]
        for degree, options in cases
    )
    print_table(["degree", "case", "step under the Gaussian"], rows)


if __name__ == "__main__":
    main()
