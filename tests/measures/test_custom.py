"""Laws from a log density or from SciPy, against published values, closed forms and SciPy's own answers."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from jax.tree_util import Partial
from scipy import integrate, stats

import smoothjax as sj
from smoothjax.measures.probed import distribution

from_scipy = sj.CustomMarginal.from_scipy


def sign(offset):
    return sj.Halfspace([1.0], offset)


def general(p, x):
    """One formula for many laws, so that they share their compilation."""
    t = (x - p["center"]) / p["width"]
    first = p["power"] * jnp.log(abs(t) + (p["power"] == 0)) - p["rate"] * abs(t) - p["square"] * t**2
    first -= p["student"] * jnp.log1p(t**2 / 9)
    return jnp.logaddexp(first, p["log_bump"] - (x - 1000) ** 2 / 2) + 77.0


def custom(low=-math.inf, high=math.inf, **given):
    defaults = dict.fromkeys(["center", "power", "rate", "square", "student"], 0) | {"width": 1}
    numbers = {name: np.float64(value) for name, value in ({"log_bump": -np.inf} | defaults | given).items()}
    return sj.CustomMarginal(Partial(general, numbers), low, high)


STUDENT = custom(student=5)


@pytest.mark.parametrize(
    ("marginal", "offset", "degree", "error", "digit"),
    [
        (sj.Laplace(1), 0.0, 1, 0.6266354, 1e-7),
        (sj.Laplace(1, 3.0), 0.0, 3, 0.538636, 1e-6),
        (custom(rate=1), 0.0, 7, 0.46526, 1e-5),
        (from_scipy(stats.laplace()), 0.0, 7, 0.46526, 1e-5),
        (STUDENT, 0.5, 3, 0.42210, 1e-5),
        (from_scipy(stats.t(9)), 0.5, 3, 0.42210, 1e-5),
        (from_scipy(stats.logistic()), 0.4, 5, 0.39895, 2e-5),
        (custom(square=0.5, center=1e4, width=1e-2), 1e4, 3, 0.3990319, 1e-6),
        (from_scipy(stats.Normal()), 0.0, 9, 0.26730, 1e-5),
    ],
)
def test_reference_errors(marginal, offset, degree, error, digit):
    best = sj.best_polynomial(sign(offset), degree, marginal)
    assert [best.error, best.lower_bound] == pytest.approx([error] * 2, abs=1.5 * digit)


def test_the_logistic_optimum_by_its_own_certificate():
    """The sign of the residual is orthogonal to the polynomials, so the error 0.398966 is the least."""
    best = sj.best_polynomial(sign(0.4), 5, from_scipy(stats.logistic()))
    series = np.polynomial.Polynomial(best.polynomial.monomial_coefficients())
    roots = [
        root.real
        for side in (-1, 1)
        for root in (series - side).roots()
        if root.imag == 0 and np.sign(root.real - 0.4) == side
    ]

    def integrand(x):
        residual = np.sign(x - 0.4) - series(x)
        return stats.logistic.pdf(x) * np.sign(residual) * np.append((x / 4) ** np.arange(6), residual)

    *moments, error = integrate.quad_vec(integrand, -80, 80, points=[0.4, *roots])[0]
    assert abs(np.array(moments)).max() < 1e-8 and best.error == pytest.approx(error, abs=1e-9)


@pytest.mark.parametrize("student", [STUDENT, from_scipy(stats.t(9))])
def test_a_degree_without_a_moment_is_refused(student):
    best = sj.best_polynomial(sign(0.5), 8, student)
    assert 0.3 < best.lower_bound <= best.error < min(best.lower_bound + 1e-4, 0.4221)
    with pytest.raises(ValueError, match="moment of degree 9 is infinite"):
        sj.best_polynomial(sign(0.5), 9, student)
    with pytest.raises(ValueError, match="moment of degree 10 is infinite"):
        sj.best_polynomial(sign(0.5), 5, student, "l2")


def two_bumps(x):
    return 0.999 * stats.norm.cdf(x) + 0.001 * stats.norm.cdf(x - 1000)


@pytest.mark.parametrize(
    ("marginal", "cdf"),
    [
        (STUDENT, stats.t(9).cdf),
        (custom(student=0.6), stats.t(0.2, scale=3 / 0.2**0.5).cdf),
        (custom(0.0, power=-0.5, rate=1), stats.gamma(0.5).cdf),
        (custom(2.0, 2.5), stats.uniform(2, 0.5).cdf),
        (custom(square=0.5, center=-3e5, width=1e-2), stats.norm(-3e5, 1e-2).cdf),
        (custom(square=0.5, width=1e-12), stats.norm(0, 1e-12).cdf),
        (custom(square=0.5, log_bump=math.log(1 / 999)), two_bumps),
    ],
)
def test_draws_are_the_quantiles_of_their_uniform_numbers(marginal, cdf):
    key = jax.random.key(0)
    found = cdf(np.asarray(marginal.sample(4096, key))[:, 0])
    np.testing.assert_allclose(found, jax.random.uniform(key, (4096,)), atol=1e-6)


def test_a_far_bump_of_little_mass_counts_in_full():
    points, below = distribution(custom(square=0.5, log_bump=math.log(1e-6 / (1 - 1e-6))).law())
    assert below[-1] - np.interp(500, points, below) == pytest.approx(1e-6, rel=1e-7)


def test_ends_that_are_not_stated_are_found_but_an_underflow_is_none():
    def gamma(x):
        return 2 * jnp.log(x) - x

    def pieces(x):
        return jnp.where(
            (abs(x) >= 0.1) & (abs(x) <= 1) & (abs(x - 0.5) >= 1e-9), jnp.log(abs(x + 0.5)), -jnp.inf
        )

    for log_density, ends, holes in [
        (gamma, (0, math.inf), []),
        (pieces, (-1, 1), [-0.1, 0.1, 0.5 - 1e-9, 0.5 + 1e-9]),
        (lambda x: jnp.log(jnp.exp(-x * x) + jnp.exp(-((x - 90) ** 2))), (-math.inf, math.inf), []),
    ]:
        law = sj.CustomMarginal(log_density).law()
        assert law.ends == ends and law.holes.ravel() == pytest.approx(holes, abs=1e-15)
    law = from_scipy(stats.rv_histogram(([0, 1, 0, 2], np.arange(5.0)))()).law()
    assert [*law.ends, *law.holes.ravel()] == pytest.approx([1, 4, 2, 3], abs=1e-14)


@pytest.mark.slow
def test_samples_are_differentiable_in_a_closure_and_an_end():
    def draws(v):  # v[1] plus an exponential of rate v[0]
        return sj.CustomMarginal(lambda x: -v[0] * x, v[1]).sample(5)[:, 0]

    v, compiled = np.array([2.0, 0.3]), jax.jit(draws)
    check_grads(compiled, (v,), order=1, modes=["rev"], eps=1e-4)
    points, pull_back = jax.vjp(compiled, v)
    np.testing.assert_allclose(pull_back(np.ones(5))[0], [-np.sum(points - 0.3) / 2, 5], rtol=1e-7)


@pytest.mark.slow
def test_a_32_bit_caller_gets_samples_and_a_64_bit_law():
    with jax.enable_x64(False):
        held = np.array([0.1, 0.9])  # an array of the user's, at both precisions
        logistic = sj.CustomMarginal(lambda x: -jnp.sum(x * held) - 2 * jax.nn.softplus(-x))
        for marginal in (logistic, from_scipy(stats.logistic())):
            points = marginal.sample(4096)
            assert points.dtype == np.float32
            assert stats.kstest(points[:, 0], stats.logistic.cdf).pvalue > 1e-3
        found = logistic.law().log_density_at(np.array([2.0]))
    assert found == pytest.approx(stats.logistic.logpdf(2), 1e-12)


def test_a_scipy_law_works_under_jit():
    marginal = from_scipy(stats.gamma(3, scale=2))
    draw = jax.jit(lambda marginal, key: (marginal.sample(9, key), marginal.log_density(jnp.ones(1))))
    (first, log_density), (second, _) = (draw(marginal, jax.random.key(seed)) for seed in (0, 1))
    assert first.min() > 0 and not np.any(first == second)
    assert log_density == pytest.approx(stats.gamma(3, scale=2).logpdf(1.0))
    assert repr(marginal) == "CustomMarginal.from_scipy(gamma(3, scale=2))"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sj.CustomMarginal(3.0), "must be a function"),
        (lambda: sj.CustomMarginal(stats.norm.logpdf), "from_scipy"),
        (lambda: sj.CustomMarginal(lambda x: -(x[0] ** 2)), "on a scalar"),
        (lambda: sj.CustomMarginal(lambda x: jnp.ones(2) * x), "one number"),
        (lambda: custom(1.0, 1.0), "low must be below high"),
        (lambda: custom().sample(4096), "no finite, positive integral"),
        (lambda: custom(rate=np.nan).law(), "NaN"),
        (lambda: custom(0.0, 1.0, power=-1).law(), "no finite, positive integral"),
        (lambda: sj.best_polynomial(sign(0.0), 1, from_scipy(stats.cauchy())), "moment of degree 1"),
        (lambda: from_scipy(stats.poisson(3)), "continuous"),
        (lambda: from_scipy(stats.t), "such as stats.t"),
        (lambda: from_scipy(stats.t(-1)), "valid parameters"),
        (lambda: from_scipy(stats.norm([0, 1])), "one continuous"),
        (lambda: from_scipy("normal"), "scipy.stats"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
