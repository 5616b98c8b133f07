"""``approximation_error`` against closed forms, sums over every corner, and mpmath."""

import itertools
import math

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from numpy import polynomial as series

import smoothjax as sj

STEP = sj.Halfspace([1.0], 0.3)
MEAN_SIZE = math.sqrt(2 / math.pi)  # of a standard normal


def holds(estimate, truth, width):
    return estimate.low <= truth <= estimate.high < estimate.low + width


def linear(weights):
    return sj.Polynomial([0.0, 1.0], sj.Basis(sj.Basis.hermite(0, 1).family, 0.0, 1.0, [weights]))


@pytest.mark.parametrize(("norm", "truth"), [("l1", 1 / 6), ("l2", 30**-0.5), ("sup", 1 / 4)])
@pytest.mark.parametrize("kind", [series.Polynomial, series.Hermite, series.Laguerre])
def test_a_numpy_series_of_any_kind(kind, norm, truth):
    square = series.Polynomial([0, 0, 1]).convert(kind=kind)
    assert holds(sj.approximation_error(jnp.abs, square, (-1, 1), norm), truth, 1e-12)


def test_powers_that_cancel_every_digit_are_converted_exactly():
    chebyshev = series.Polynomial(series.chebyshev.cheb2poly([0] * 40 + [1]))  # whole numbers up to 2e14
    assert holds(sj.approximation_error(jnp.zeros_like, chebyshev, (-1, 1), "sup"), 1, 1e-11)


@pytest.mark.parametrize(
    ("fn", "degree", "marginal"),
    [
        (sj.Symmetric(np.zeros(31)), 20, sj.Hypercube(30)),
        (sj.Symmetric(np.zeros(31)), 2, sj.Hypercube(30, 0.001)),
        (sj.Ball(np.zeros(30), 5.0), 21, sj.Gaussian(30)),
    ],
)
def test_tails_that_a_sample_would_miss_are_refused(fn, degree, marginal):
    with pytest.raises((ValueError, sj.PrecisionError), match="can miss the polynomial's tails"):
        sj.approximation_error(fn, linear(np.linspace(0.1, 0.2, 30)) ** degree, marginal, "l2", effort=0.1)


def test_a_basis_from_elsewhere_under_a_heavy_tail():
    (x,) = sj.Polynomial.variables(1)
    pieces = [-mp.inf, -1, 0, 0.3, 1, mp.inf]
    truth = mp.quad(lambda t: abs(mp.sign(t - 0.3) - t**5) * mp.exp(-abs(t)) / 2, pieces)
    assert holds(sj.approximation_error(STEP, x**5, sj.Laplace(1)), truth, 1e-9)


@pytest.mark.parametrize("sigma", [0.0, 0.5])
def test_a_polynomial_outside_the_functions_subspace(sigma):
    """E[f (w . x)] is the cosine of their angle times E[f t], for the function's own direction t."""
    rng = np.random.default_rng(0)
    normal, w = (v / np.linalg.norm(v) for v in 1 + rng.normal(size=(2, 200)))
    f = sj.gaussian_smooth(sj.Halfspace(normal, 0.0), sigma) if sigma else sj.Halfspace(normal, 0.0)
    square = 2 / math.pi * math.asin(1 / (1 + sigma**2))
    truth = math.sqrt(square + 1 - 2 * (normal @ w) * MEAN_SIZE / math.hypot(1, sigma))
    assert holds(sj.approximation_error(f, linear(w), sj.Gaussian(200), "l2"), truth, 1e-3)


@pytest.mark.slow
def test_a_polynomial_without_the_symmetry_of_a_ball_or_its_own_radius():
    ball, law = sj.Ball(np.zeros(6), 2.0), sj.Gaussian(6)
    found = sj.approximation_error(ball, sj.Polynomial.variables(6)[2], law, "l2", effort=0.1)
    assert holds(found, math.sqrt(2), 0.05) and found.evidence == "statistical"
    square = sj.Polynomial.variables(1)[0] ** 2
    of_two = sj.RadialPolynomial(square, 6, np.eye(2, 6))  # x^2 + y^2 has the mean square 8
    zero = sj.Embedded(lambda t: 0 * t[0], np.eye(1, 6))
    assert holds(sj.approximation_error(zero, of_two, law, "l2", effort=0.1), math.sqrt(8), 0.1)


@pytest.mark.parametrize(
    ("fn", "degree", "marginal", "norm"),
    [
        (STEP, 120, sj.Gaussian(1), "l1"),
        (jnp.abs, 30, (-1, 2), "sup"),
        (sj.Halfspace(np.arange(300.0), 30.0), 5, sj.UniformBall(300), "l1"),
        (sj.Ball(np.zeros(100), 10.0), 20, sj.Gaussian(100), "l1"),
        (sj.Symmetric(np.arange(101) > 0), 40, sj.Hypercube(100), "sup"),
        (STEP, 4, sj.Empirical(np.linspace(-1, 1, 30)), "l2"),
    ],
)
def test_a_best_polynomial_has_the_error_that_its_search_gave(fn, degree, marginal, norm):
    best = sj.best_polynomial(fn, degree, marginal, norm)
    assert holds(
        sj.approximation_error(fn, best.polynomial, marginal, norm).widened(1e-13), best.error, 1e-11
    )


@pytest.mark.slow
def test_a_compact_polynomial_is_measured_on_a_sample():
    cube, law = sj.Box([-2.0] * 12, [2.0] * 12), sj.Gaussian(12)
    best = sj.best_polynomial(cube, 6, law, "l2")  # by a formula
    assert holds(sj.approximation_error(cube, best.polynomial, law, "l2"), best.error, 0.02)


@pytest.mark.parametrize("norm", ["l1", "l2", "sup"])
@pytest.mark.parametrize("weights", [[1, 0, 0, 0, 0, 0, 0], [1, -1, 1, 0, 2, 2, 0], [1, 2, 3, 4, 5, 6, 7]])
def test_on_the_cube_only_a_shared_symmetry_reduces(weights, norm):
    corners = np.array(list(itertools.product([-1.0, 1.0], repeat=7)))
    f, p = sj.bit_flip(sj.Halfspace([1.0, 1, 1, -1, 0, 1, 1], 0.5), 0.1), linear(np.divide(weights, 9)) ** 2
    sizes, masses = abs(np.asarray(f(corners) - p(corners))), np.where(corners > 0, 0.3, 0.7).prod(axis=1)
    truth = {"l1": masses @ sizes, "l2": np.sqrt(masses @ sizes**2), "sup": sizes.max()}[norm]
    assert holds(sj.approximation_error(f, p, sj.Hypercube(7, 0.3), norm).widened(1e-14), truth, 1e-12)


def test_a_large_cube_is_summed_by_blocks_or_else_sampled():
    majority, cube = sj.Symmetric(np.sign(np.arange(102) - 50.5)), sj.Hypercube(101)
    agreement = math.comb(100, 50) / 2**100  # E[majority x_i]
    assert holds(sj.approximation_error(majority, linear(np.eye(101)[7]), cube), 1 - agreement, 1e-13)
    w = np.linspace(0, 0.1, 101)
    found = sj.approximation_error(majority, linear(w), cube, "l2", effort=0.1)
    assert holds(found, math.sqrt(1 + w @ w - 2 * agreement * w.sum()), 0.04) and found.confidence


def test_the_papers_polynomials():
    target, p = sj.gaussian_smooth(STEP, 1.0), sj.hermite_polynomial(STEP, [0.0], 1.0, 1)
    truth = 2 * mp.ncdf(-0.3) - 1 + 2 * mp.npdf(0.3) * -1 - (2 * mp.ncdf(-1.3) - 1)  # at x = -1
    assert holds(sj.approximation_error(target, p, (-1, 0), "sup"), abs(truth), 1e-12)
    built = sj.subexponential_polynomial(STEP, [0.0], 1.0, sj.Gaussian(1, 0.5), eps=0.01)
    assert holds(
        built.error, sj.approximation_error(target, built.polynomial, sj.Gaussian(1, 0.5)).value, 1e-7
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((jnp.abs, jnp.sin, (-1, 1)), "must be a Polynomial"),
        ((jnp.abs, [1.0, 2.0], (-1, 1)), "must be a Polynomial"),
        ((jnp.abs, linear([1.0, 1.0]), (-1, 1)), "dimension 2"),
        ((jnp.abs, linear([1.0]), sj.Gaussian(1), "sup"), "needs an interval"),
        ((jnp.abs, linear([1.0]), (-1, 1), "l3"), "norm must be"),
        ((jnp.abs, np.poly1d([1e200, 0.0, 0.0, 0.0]), sj.Gaussian(1), "l2"), "overflows"),
    ],
)
def test_bad_arguments_are_named(arguments, words):
    with pytest.raises((ValueError, sj.PrecisionError), match=words):
        sj.approximation_error(*arguments)


def test_a_traced_polynomial_is_refused():
    with pytest.raises(ValueError, match="cannot be traced"):
        jax.jit(lambda p: sj.approximation_error(jnp.abs, p, (-1, 1)).value)(linear([1.0]))
