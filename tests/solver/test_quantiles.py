"""The pinball loss, against order statistics, HiGHS and weak duality."""

import numpy as np
import pytest
from solver_problems import KINDS, assert_proved, highs_optimum, make_problem

import smoothjax as sj

TAUS = [0.002, 0.1, 1 / 3, 0.5, 0.75, 0.99]


@pytest.mark.parametrize("tau", [1e-12, *TAUS, 1 - 1e-12])
def test_a_constant_is_an_order_statistic(tau):
    y = np.random.default_rng(0).standard_cauchy(101)
    solution = sj.solve_l1(np.ones((101, 1)), y, quantile=tau, warn=False)
    assert solution.coef == pytest.approx([np.quantile(y, tau, method="inverted_cdf")], rel=1e-13)


@pytest.mark.filterwarnings("ignore:smooth=True has no effect")
@pytest.mark.parametrize("kind", KINDS)
def test_quantiles_match_highs(kind):
    for seed, tau in enumerate(2 * TAUS):
        A, y, options = make_problem(kind, seed, rows=900 if seed in (1, 5) else None)
        options |= {"loss": "l1", "quantile": tau}
        solution = sj.solve_l1(A, y, smooth=seed in (1, 5), **options)
        assert_proved(solution, A, y, **options)
        assert solution.objective == pytest.approx(highs_optimum(A, y, **options), rel=1e-9, abs=1e-9)
        penalty = 0.3 * np.abs(A).max(axis=0) ** 2
        assert_proved(sj.solve_l1(A, y, penalty=penalty, **options), A, y, penalty, **options)


@pytest.mark.parametrize("tau", [0.1, 0.8])
def test_an_iteration_limit_still_brackets_the_optimum(tau):
    A, y, _ = make_problem("real", 0, rows=500)
    solution = sj.solve_l1(A, y, quantile=tau, max_iterations=2, warn=False)
    assert 0 < solution.lower_bound < highs_optimum(A, y, quantile=tau) < solution.objective


def test_light_rows_decide_where_heavy_ones_cancel_at_this_quantile():
    heavy = 2.0**66  # a quarter of 3 heavy, above the fit, balances three quarters of 1 below it
    weights = [heavy, 3 * heavy, 1, 1, 1, 1, 1]
    solution = sj.solve_l1(np.ones((7, 1)), [0, 10, 1, 2, 4, 7, 8], weights=weights, quantile=0.25)
    assert (solution.status, solution.coef[0]) == ("optimal", 2)
