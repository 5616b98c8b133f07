"""A centred ball is solved on the radius, in any dimension."""

import math
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import chi2, ncx2

import smoothjax as sj


def ball(dim, radius):
    return sj.Ball(np.zeros(dim), radius)


def least_error_by_highs(squares, values, degree):
    """The least mean error of a polynomial in |x|^2 at equally likely points, from the dual program."""
    terms = np.polynomial.hermite_e.hermevander((squares - squares.mean()) / squares.std(), degree // 2)
    return -linprog(-values, A_eq=terms.T, b_eq=0 * terms[0], bounds=(-1, 1)).fun / len(values)


LEVELS = (np.arange(4000) + 0.5) / 4000


class Normal(sj.Marginal):
    dim: int = 10
    rotation_invariant = True

    def draw(self, key, n):
        return jax.random.normal(key, (n, 10))

    def log_density(self, x):
        return -x @ x / 2


@pytest.mark.parametrize(
    ("dim", "radius", "degree", "truth", "digit"),
    [
        (10, 3, 2, 0.5393367, 1e-7),
        (10, 3, 4, 0.4529618, 1e-7),
        (10, 3, 8, 0.368101, 1e-6),
        (2, 1, 6, 0.387075, 1e-6),
    ],
)
def test_the_reference_values(dim, radius, degree, truth, digit):
    best = sj.best_polynomial(ball(dim, radius), degree, sj.Gaussian(dim))
    assert best.error == pytest.approx(truth, abs=digit)
    assert best.lower_bound == pytest.approx(truth, abs=digit)


@pytest.mark.parametrize(
    ("f", "marginal"),
    [
        (ball(10, 3.0), Normal()),
        (ball(10, 5.0), sj.Smoothed(Normal(), 4 / 3)),
        (sj.Embedded(ball(10, 3.0), np.eye(10, 300)), sj.Gaussian(300)),
        (~ball(10, 3.0), sj.Gaussian(10)),
    ],
)
def test_the_same_problem_in_other_forms(f, marginal):
    best = sj.best_polynomial(f, 5, marginal)
    assert best.error == pytest.approx(0.4529618, abs=1e-7)
    assert (best.polynomial.dim, best.polynomial.degree) == (f.dim, 5)


def test_ten_thousand_dimensions_against_highs():
    dim, squares = 10_000, chi2.ppf(LEVELS, 10_000)
    best = sj.best_polynomial(sj.gaussian_smooth(ball(dim, 100.0), 0.1), 4, sj.Gaussian(dim))
    values = 2 * ncx2.cdf(1e6, dim, squares / 0.01) - 1
    assert best.error == pytest.approx(least_error_by_highs(squares, values, 4), rel=1e-2)
    best, squares = sj.best_polynomial(ball(dim, 0.9999), 2, sj.UniformBall(dim)), LEVELS ** (2 / dim)
    assert best.error == pytest.approx(
        least_error_by_highs(squares, np.sign(0.9999**2 - squares), 2), rel=1e-3
    )


def test_a_radius_has_the_law_that_the_marginal_promises():
    line = sj.best_polynomial(sj.Slab([1.0], -1.0, 1.0), 10, sj.SubExponential(1, 0.5))
    for dim in (2, 5000):
        best = sj.best_polynomial(ball(dim, 1.0), 10, sj.SubExponential(dim, 0.5))
        assert (best.error, best.lower_bound) == pytest.approx((line.error, line.error), rel=1e-9)


def test_noise_on_a_marginal_in_high_dimension():
    squares = LEVELS ** (2 / 200)  # before the noise
    inside = ncx2.cdf(1.7**2 / 0.01, 200, squares / 0.01).mean()
    best = sj.best_polynomial(ball(200, 1.7), 0, sj.Smoothed(sj.UniformBall(200), 0.1))
    assert best.error == pytest.approx(2 * min(inside, 1 - inside), rel=1e-4)


@pytest.mark.parametrize("dim", [3, 12])
def test_the_polynomial_and_the_witness_work_on_points(dim):
    f, marginal = ball(dim, math.sqrt(dim)), sj.Gaussian(dim)
    best, x = sj.best_polynomial(f, 4, marginal), np.asarray(marginal.sample(100_000))
    assert pickle.loads(pickle.dumps(best)).polynomial(x[0]) == best.polynomial(x[0])
    assert isinstance(best.polynomial, sj.Polynomial if dim == 3 else sj.RadialPolynomial)
    assert np.mean(abs(f(x) - jax.jit(best.polynomial.__call__)(x))) == pytest.approx(best.error, abs=0.01)
    assert np.all(jax.grad(best.polynomial.__call__)(jnp.zeros(dim)) ** 2 < 1e-20)
    h = np.asarray(best.witness(x))
    assert np.mean(h * f(x)) == pytest.approx(best.lower_bound, abs=0.01)
    assert max(abs(np.mean(h * term)) for term in (1, x[:, 0], x[:, 0] ** 2, (x[:, 0] * x[:, 1]) ** 2)) < 0.03


@pytest.mark.slow
def test_slopes_in_the_radius_and_the_noise():
    def hardness(f, sigma):
        return sj.optimal_error(f if sigma is None else sj.gaussian_smooth(f, sigma), 4, sj.Gaussian(10))

    slopes = jax.grad(hardness)(ball(10, 3.0), None)
    by_radius = (hardness(ball(10, 3.0001), None) - hardness(ball(10, 2.9999), None)) / 2e-4
    assert slopes.radius == pytest.approx(float(by_radius), rel=1e-4)
    assert not np.any(slopes.center)
    by_noise = (hardness(ball(10, 3.0), 0.3001) - hardness(ball(10, 3.0), 0.2999)) / 2e-4
    assert jax.grad(hardness, 1)(ball(10, 3.0), 0.3) == pytest.approx(float(by_noise), rel=1e-4)


def test_under_jit_and_in_the_marginals_scale():
    def error(radius, scale):
        return sj.best_polynomial(ball(10, radius), 4, sj.Gaussian(10, scale)).error

    assert jax.jit(error)(6.0, 2.0) == pytest.approx(0.4529618, abs=1e-7)
    in_radius, in_scale = jax.grad(error, (0, 1))(3.0, 1.0)  # only their ratio matters
    assert in_scale == pytest.approx(-3 * float(in_radius), rel=1e-5)


def test_curves_and_least_degrees():
    curve = sj.error_curve(ball(10, 3.0), sj.Gaussian(10), degrees=[2, 3, 4])
    assert curve.errors["best"] == pytest.approx([0.5393367, 0.5393367, 0.4529618], abs=1e-7)
    assert sj.least_degree(ball(10, 3.0), 0.46, sj.Gaussian(10)) == 4
    assert list(sj.error_curve(ball(10, 3.0), sj.Gaussian(10), sigma=0.3, degrees=[2]).errors) == ["best"]
    with pytest.raises(ValueError, match="at most 4 dimensions"):
        sj.error_curve(ball(10, 3.0), sj.Gaussian(10), sigma=0.3, degrees=[2], methods=["hermite"])


def test_a_ball_off_the_centre_is_not_taken_for_one():
    best = sj.best_polynomial(sj.Ball(1e-3 * np.eye(10)[0], 3.0), 2, sj.Gaussian(10), effort=0.2)
    assert best.evidence == "statistical" and 0.5 < best.lower_bound < 0.5393367 < best.estimate.high < 0.56
