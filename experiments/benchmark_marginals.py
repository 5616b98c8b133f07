"""The time of the sign function's best L1 polynomial of degree 20, under marginals on the line."""

import time

import jax
from scipy import stats
from wedge import print_table

import smoothjax as sj

MARGINALS = {
    "`Laplace(1)`": sj.Laplace(1),
    "the logistic, from its log density": sj.CustomMarginal(lambda x: -x - 2 * jax.nn.softplus(-x)),
    "`from_scipy(stats.t(30))`": sj.CustomMarginal.from_scipy(stats.t(30)),
    "`Smoothed(Laplace(1), 0.5)`": sj.Smoothed(sj.Laplace(1), 0.5),
}


def row(name: str) -> list[str]:
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        best = sj.best_polynomial(sj.Halfspace([1.0], 0.4), 20, MARGINALS[name])
        seconds.append(f"{time.perf_counter() - start:.2f} s")
    return [name, *seconds, f"{best.error - best.lower_bound:.0e}"]


if __name__ == "__main__":
    print_table(["marginal", "first call", "later calls", "error less lower bound"], map(row, MARGINALS))
