"""Products, Gaussians with a covariance and weighted points, against closed forms."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

import smoothjax as sj

from_scipy = sj.CustomMarginal.from_scipy
EXPONENTIAL, STUDENT = from_scipy(stats.expon()), from_scipy(stats.t(9))
COVARIANCE, MEAN = np.array([[2.0, 1.2, 0.0], [1.2, 1.0, 0.3], [0.0, 0.3, 4.0]]), np.array([1.0, -2.0, 0.5])
LAPLACE_3, GAUSSIAN_3 = 0.538636, 0.3990319  # the sign function at degree 3


def first_times_last(x):
    return x[0] * x[-1]


@pytest.mark.parametrize(
    ("marginal", "variances"),
    [
        (sj.Laplace(2, 0.5), (0.5, 0.5)),
        (sj.Product(sj.UniformBall(1, 3.0), EXPONENTIAL), (3.0, 1.0)),
        (sj.Product(STUDENT, sj.Gaussian(1, 1e-3, mean=[5.0])), (9 / 7, 1e-6)),
        (sj.Product(sj.UniformBall(1), from_scipy(stats.beta(2, 3))), (1 / 3, 0.04)),
        (sj.Smoothed(sj.Product(sj.Hypercube(1), sj.Laplace(1)), 0.5), (1.25, 2.25)),
        (sj.Product(sj.UniformBall(2), sj.Laplace(1)), (0.25, 2.0)),
        (sj.Product(sj.Hypercube(2), sj.Empirical([0.0, 4.0], [3, 1])), (1.0, 3.0)),
    ],
)
def test_the_linear_fit_of_a_product_of_coordinates_leaves_their_deviations(marginal, variances):
    best, truth = sj.best_polynomial(first_times_last, 1, marginal, "l2"), math.prod(variances) ** 0.5
    assert best.estimate.low - 1e-12 <= truth <= best.estimate.high + 1e-12
    assert best.error == pytest.approx(truth, rel=2e-3)


def test_the_l1_fit_in_the_plane_agrees_with_the_line():
    marginal = sj.Product(sj.Laplace(1), EXPONENTIAL)
    best = sj.best_polynomial(lambda x: jnp.sign(x[0]), 3, marginal)
    assert LAPLACE_3 - 0.02 < best.lower_bound <= LAPLACE_3 <= best.estimate.high < LAPLACE_3 + 0.02


def test_a_concept_is_fitted_on_the_factors_that_it_uses():
    marginal = sj.Product(sj.Hypercube(30), sj.Gaussian(3), sj.Laplace(9), EXPONENTIAL)

    def best(places, offset=0.0, degree=3, side=1.0):
        return sj.best_polynomial(
            sj.Halfspace(side * np.eye(43)[places].sum(axis=0), offset), degree, marginal
        )

    assert [best([30, 32]).error, best([35]).error] == pytest.approx([GAUSSIAN_3, LAPLACE_3], abs=1e-6)
    mirrored, x = best([42], -2.0, side=-1.0), np.random.default_rng(0).exponential(size=(20_000, 43))
    assert mirrored.error == pytest.approx(best([42], 2.0).error, rel=1e-8)
    sampled = abs(mirrored.polynomial(x) - np.sign(2 - x[:, 42])).mean()
    assert sampled == pytest.approx(mirrored.error, abs=0.03)


def test_a_product_draws_independent_parts_within_its_tail_bound():
    marginal = sj.Product(sj.Gaussian(1, mean=[1.0]), sj.Gaussian(1), sj.UniformBall(1, 2.0))
    points = np.asarray(marginal.sample(20_000))
    np.testing.assert_allclose(np.cov(points.T), np.diag([1, 1, 4 / 3]), atol=0.04)
    t, (alpha, scale) = np.linspace(0, 6, 25), marginal.tail
    beyond = np.mean(abs(points.sum(axis=1))[:, None] / 3**0.5 > t, axis=0)
    assert np.all(beyond <= 2 * np.exp(-((t / scale) ** (1 + alpha))))
    assert sj.Product(sj.Laplace(1), sj.Gaussian(1)).tail is None
    assert sj.Product(sj.UniformBall(2, 3.0), sj.UniformBall(1, 4.0)).radius == 5


def test_a_gaussian_with_a_covariance():
    marginal, w = sj.Gaussian(3, 0.5, covariance=COVARIANCE, mean=MEAN), np.array([1.0, -1.0, 0.5])
    points = np.asarray(marginal.sample(20_000))
    np.testing.assert_allclose(np.cov(points.T), COVARIANCE / 4, atol=0.03)
    assert sj.best_polynomial(sj.Halfspace(w, w @ MEAN), 3, marginal).error == pytest.approx(GAUSSIAN_3, 1e-6)
    smoothed, x = sj.Smoothed(marginal, 0.3), np.array([0.3, -1.0, 2.0])
    truth = stats.multivariate_normal(MEAN, COVARIANCE / 4 + 0.09 * np.eye(3)).logpdf(x)
    assert [smoothed.law().log_density_at(x), smoothed.log_density(x)] == pytest.approx([truth] * 2)
    plane = sj.Gaussian(2, covariance=COVARIANCE[:2, :2], mean=MEAN[:2])
    assert sj.best_polynomial(first_times_last, 1, plane, "l2").error == pytest.approx(3.44**0.5, 1e-6)


def test_samples_are_differentiable_in_a_covariance():
    def mean_product(c):
        return jnp.prod(sj.Gaussian(2, covariance=jnp.array([[1, c], [c, 1]])).sample(20_000), axis=1).mean()

    assert jax.jit(jax.grad(mean_product))(0.3) == pytest.approx(1.0, abs=0.04)


def test_weights_count_as_repeated_points():
    points, counts = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 4
    weighted, repeated = sj.Empirical(points, counts * 1e300), sj.Empirical(points.repeat(counts, axis=0))
    np.testing.assert_allclose(weighted.law().weights, repeated.law().weights)
    np.testing.assert_array_equal(weighted.law().points, repeated.law().points)
    draws = np.asarray(sj.Empirical([5.0, 6.0, 7.0], [1, 0, 3]).sample(20_000))
    assert [np.mean(draws == value) for value in (5, 6, 7)] == pytest.approx([0.25, 0, 0.75], abs=0.01)


@pytest.mark.parametrize(
    "marginal",
    [
        sj.Gaussian(2, 0.7),
        sj.UniformBall(2, 2.0),
        sj.SubExponential(2, 0.5, 1.5),
        sj.Product(sj.Laplace(1, 2.0), sj.UniformBall(1)),
        sj.Smoothed(sj.Empirical([[0.0, 1.0], [1.0, 0.0], [9.0, 9.0]], [1, 3, 0]), 0.5),
    ],
    ids=repr,
)
def test_the_density_in_jax_is_the_one_on_the_host(marginal):
    x = np.array([0.4, -0.9])
    assert jax.jit(type(marginal).log_density)(marginal, x) == pytest.approx(marginal.law().log_density_at(x))


@pytest.mark.parametrize(
    ("marginal", "law", "tau"), [(STUDENT, stats.t(9), 0.5), (sj.Laplace(1), stats.laplace(), 0.01)]
)
def test_noise_on_a_long_tail(marginal, law, tau):
    smoothed, x = sj.Smoothed(marginal, tau), np.array([0.0, 0.013, 3.0, 399 * tau, 401 * tau, 600.0])

    def density(x):
        kink = [x / tau] if x < 12 * tau else None
        options = {"points": kink, "epsabs": 0}
        return integrate.quad(lambda z: law.pdf(x - tau * z) * stats.norm.pdf(z), -12, 12, **options)

    np.testing.assert_allclose(smoothed.law().log_density_at(x[:, None]), np.log([density(v)[0] for v in x]))
    best = sj.best_polynomial(lambda x: x[0] ** 2, 1, smoothed, "l2")
    variance = law.var() + tau**2  # and the fourth cumulant is the law's own
    assert best.error**2 == pytest.approx(2 * variance**2 + law.stats("k") * law.var() ** 2, rel=1e-8)


def test_a_smoothed_density_has_the_right_slopes():
    def log_density(v):
        return sj.Smoothed(sj.Laplace(1, v[0]), v[1]).log_density(jnp.array([1.5]))

    def truth(scale, tau):
        def integrand(y):
            return stats.laplace.pdf(y, scale=scale) * stats.norm.pdf(1.5, y, tau)

        return math.log(integrate.quad(integrand, -9, 9, points=[0, 1.5])[0])

    value, slopes = jax.jit(jax.value_and_grad(log_density))(np.array([2.0, 0.5]))
    differences = [(truth(2 + a, 0.5 + b) - truth(2 - a, 0.5 - b)) / 2e-4 for a, b in 1e-4 * np.eye(2)]
    np.testing.assert_allclose([value, *slopes], [truth(2, 0.5), *differences], rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sj.Product(), "one or more marginals"),
        (lambda: sj.Product([sj.Gaussian(1)]), "argument of its own"),
        (lambda: sj.Product(sj.Hypercube(1), sj.Gaussian(1)).law(), "has no density"),
        (lambda: sj.Product(sj.Hypercube(12), sj.Hypercube(12)).law(), "16,777,216 points"),
        (lambda: sj.Laplace(10**6).law(), "at most 2,000"),
        (
            lambda: sj.Smoothed(sj.CustomMarginal(lambda x: -abs(x) - abs(x - 3) / 2), 1e-3).law(),
            "sharp feature",
        ),
        (lambda: sj.Laplace(1, 0.0), "scale must be positive"),
        (lambda: sj.best_polynomial(jnp.sum, 9, sj.Product(STUDENT, sj.Gaussian(1))), "moment of degree 9"),
        (lambda: sj.Gaussian(2, covariance=np.eye(3)), r"shape \(2, 2\)"),
        (lambda: sj.Gaussian(2, covariance=[[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: sj.Gaussian(2, covariance=np.ones((2, 2))), "positive definite"),
        (lambda: sj.Gaussian(2, mean=[0, np.inf]), "finite"),
        (lambda: sj.Empirical([1.0, 2.0], [1.0]), "2 points have 1 weights"),
        (lambda: sj.Empirical([1.0, 2.0], [1.0, -1.0]), "at least 0"),
        (lambda: sj.Empirical([1.0, 2.0], [0.0, 0.0]), "not all be 0"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
