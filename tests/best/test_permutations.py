"""Orthants, cubes and parities in any dimension: by their power sums, and as products."""

import itertools
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.polynomial import hermite_e
from scipy import stats
from scipy.special import factorial

import smoothjax as sj

RNG = np.random.default_rng(0)
FRAME = np.linalg.qr(RNG.normal(size=(30, 10))).Q.T
SIGNS, LENGTHS = np.resize([1.0, -1.0], 10), RNG.uniform(0.5, 3, 10)
ONE_CELL = np.where(np.arange(2**10) == 0, 1, -1)
slow = pytest.mark.slow


def balance(k):
    return stats.norm.ppf(0.5 ** (1 / k))


def below(ends):
    return sj.Box(np.full(len(ends), -np.inf), ends)


def orthant(k):
    return below(np.full(k, balance(k)))


def weights_below(ends, degree):
    """The Hermite spectrum of an orthant, by the closed form of each step's coefficients."""
    product = np.ones(1)
    for end in ends:
        steps = hermite_e.hermevander(end, degree - 1)[0] * stats.norm.pdf(end)
        own = np.append(stats.norm.cdf(end), steps) ** 2 / factorial(np.arange(degree + 1))
        product = np.convolve(product, own)[: degree + 1]
    weights = np.append((2 * np.sqrt(product[0]) - 1) ** 2, 4 * product[1:])
    return np.append(weights, 1 - weights.sum())


def assert_holds(best, truth, gap, slack=0.0):
    assert best.lower_bound - slack <= truth <= best.estimate.high + slack
    assert best.error - best.lower_bound <= gap * truth


@pytest.mark.parametrize(
    ("k", "degree", "truth"),
    [
        (2, 4, 0.5403394284),
        (4, 4, 0.5897157828),
        (5, 4, 0.6083761591),
        (10, 4, 0.6637799336),
        (100, 4, 0.7624419967),
        (10, 20, 0.4446815237),
        (100, 20, 0.5235756021),
    ],
)
def test_the_reference_l2_errors(k, degree, truth):
    assert_holds(sj.best_polynomial(orthant(k), degree, sj.Gaussian(k), "l2"), truth, 1e-10, 1e-10)


@pytest.mark.parametrize(
    ("k", "degree", "truth"),
    [(4, 4, 0.467)]
    + [
        pytest.param(*case, marks=slow)
        for case in [(2, 4, 0.423), (8, 4, 0.519), (10, 4, 0.535), (10, 8, 0.412)]
    ],
)
def test_the_reference_l1_errors(k, degree, truth):
    assert_holds(sj.best_polynomial(orthant(k), degree, sj.Gaussian(k)), truth, 0.02, 0.003)


@pytest.mark.parametrize(
    "f",
    [
        sj.Intersection(-FRAME * LENGTHS[:, None], -balance(10) * LENGTHS),
        sj.Intersection(-FRAME.astype(np.float32), np.full(10, -balance(10))),
        sj.HalfspaceFunction(FRAME, np.full(10, balance(10)), ONE_CELL),
        sj.HalfspaceFunction(FRAME, np.full(10, balance(10)), -ONE_CELL),
        sj.Embedded(sj.gaussian_smooth(orthant(10), 0.0), FRAME),
        sj.Embedded(sj.gaussian_smooth(sj.Intersection(-np.eye(10), np.full(10, -balance(10))), 0.0), FRAME),
        ~sj.Embedded(orthant(10), np.linalg.qr(FRAME[:, :10]).Q),
        sj.Box(*np.sort([SIGNS * balance(10), SIGNS * -np.inf], axis=0)),
        below(np.append(np.full(10, balance(10)), np.full(50, np.inf))),
    ],
)
@slow
def test_the_orthant_in_other_forms(f):
    marginal = sj.Gaussian(f.dim)
    assert sj.best_polynomial(f, 20, marginal, "l2").error == pytest.approx(0.4446815237, abs=1e-7)
    best, x = sj.best_polynomial(f, 8, marginal, effort=0.05), RNG.normal(size=(2000, f.dim))
    assert_holds(best, 0.412, 0.12)
    assert np.mean(abs(f(x) - best.polynomial(x))) == pytest.approx(best.error, abs=0.04)


def test_unequal_thresholds_have_an_exact_spectrum_and_no_symmetry():
    ends = RNG.uniform(1.5, 3, 40)
    found, truth = sj.spectrum(below(ends), 12, sj.Gaussian(40)).estimate, weights_below(ends, 12)
    assert np.all((found.low <= truth + 1e-14) & (truth - 1e-14 <= found.high) & (found.error < 1e-10))
    ends = np.append(np.ones(39), 1 + 1e-4)
    for nearly in (
        below(ends),
        sj.Intersection(np.eye(40), ends),
        sj.Intersection(np.eye(40) + 1e-5, ends**0),
    ):
        with pytest.raises(ValueError, match="over the limit of 2"):
            sj.best_polynomial(nearly, 3, sj.Gaussian(40))


@pytest.mark.parametrize("corner", [0.0, 5.0])
def test_the_interval_allows_for_normals_that_miss_a_right_angle(corner):
    tilt = 2.0**-20
    f = sj.Intersection([[1, 0, 0], [tilt, 1, 0]], [corner, corner])
    mass = stats.norm.sf(corner) ** 2 + tilt * stats.norm.pdf(corner) ** 2  # by Mehler's formula
    variance = 4 * mass * (1 - mass)
    assert_holds(sj.best_polynomial(f, 0, sj.Gaussian(3), "l2"), variance**0.5, 1e-4)
    parts = sj.spectrum(f, 0, sj.Gaussian(3)).estimate
    assert parts.low[1] <= variance <= parts.high[1]


def test_thresholds_that_are_nearly_equal_stay_as_they_are():
    frame, ends = np.linalg.qr(FRAME[:, :10]).Q.astype(np.float32), np.linspace(0, 1e-3, 10)
    mean = np.linalg.solve(frame.astype(float), np.full(10, 1000.0))
    offsets = 1000 + ends * np.linalg.norm(frame.astype(float), axis=1)
    best = sj.best_polynomial(sj.Intersection(-frame, -offsets), 3, sj.Gaussian(10, 1e-3, mean=mean), "l2")
    assert_holds(best, weights_below(1e3 * ends, 3)[-1] ** 0.5, 1e-4)


@pytest.mark.parametrize(
    ("f", "norm"), [(sj.Ball(np.zeros(2), 1.0), "l1"), pytest.param(below(np.ones(2)), "l2", marks=slow)]
)
def test_a_result_in_the_plane_lists_its_terms(f, norm):
    best, x = sj.best_polynomial(f, 32, sj.Gaussian(2), norm), RNG.normal(size=(5000, 2))
    power = {"l1": 1, "l2": 2}[norm]
    assert isinstance(best.polynomial, sj.Polynomial) and best.estimate.error < 1e-6
    assert np.mean(abs(f(x) - best.polynomial(x)) ** power) == pytest.approx(best.error**power, abs=0.015)


def test_the_listed_terms_of_a_product_of_different_laws_keep_its_error():
    marginal = sj.Product(sj.Gaussian(1), sj.Laplace(1))
    best = sj.best_polynomial(sj.Box([-1.0, -0.5], [1.0, 2.0]), 30, marginal, "l2")
    (u, normal), (v, laplace) = hermite_e.hermegauss(31), np.polynomial.laguerre.laggauss(31)
    x = np.stack(np.meshgrid(u, np.append(v, -v), indexing="ij"), axis=-1)
    square = normal / normal.sum() @ best.polynomial(x) ** 2 @ np.tile(laplace / 2, 2)
    assert 1 - square == pytest.approx(best.error**2, abs=1e-9)  # by Pythagoras


@slow
def test_a_product_of_different_laws_against_the_sample():
    marginal = sj.Product(sj.Gaussian(2, 2.0, mean=[1.0, 0.0]), sj.Laplace(2), sj.UniformBall(1))
    f = sj.Box([-1.0, -3, -np.inf, -1, -0.5], [4.0, np.inf, 1, 2, 2])
    exact, x = sj.best_polynomial(f, 2, marginal, "l2"), np.asarray(marginal.sample(20_000))
    assert_holds(sj.best_polynomial(f.sign, 2, marginal, "l2", effort=0.1), exact.error, 0.08)
    assert np.std(f(x) - exact.polynomial(x)) == pytest.approx(exact.error, rel=0.03)
    assert np.mean(exact.witness(x) * f(x)) == pytest.approx(exact.error, rel=0.1)


@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_the_polynomial_is_one_of_its_degree_under_any_transform(norm):
    cube = sj.Box(np.full(6, -2.0), np.full(6, 1.5))
    p = pickle.loads(pickle.dumps(sj.best_polynomial(cube, 4, sj.Gaussian(6), norm, effort=0.05).polynomial))
    start, step = RNG.normal(size=(2, 6))
    values = jax.jit(jax.vmap(lambda t: p(start + t * step)))(jnp.arange(6.0))
    assert (p.degree, p.dim) == (4, 6) and abs(np.diff(values, 5)[0]) < 1e-9 < abs(np.diff(values, 4)[0])
    assert jax.grad(p)(start) @ step == pytest.approx(
        (p(start + 1e-5 * step) - p(start - 1e-5 * step)) / 2e-5
    )
    assert p(start[::-1]) == pytest.approx(p(start))


def test_no_polynomial_of_lower_degree_helps_with_a_parity():
    assert_holds(sj.best_polynomial(sj.Parity(1000), 999, sj.Laplace(1000)), 1.0, 1e-9)
    smoothed = sj.best_polynomial(sj.gaussian_smooth(sj.Parity(100), 1.0), 8, sj.Gaussian(100))
    assert_holds(smoothed, 0.5**100, 1e-9)  # 2 Phi(x) - 1 is uniform
    table = [np.prod(signs) for signs in itertools.product([-1, 1], repeat=10)]
    best = sj.best_polynomial(sj.HalfspaceFunction(FRAME, np.zeros(10), table), 10, sj.Gaussian(30), "l2")
    assert_holds(best, np.sqrt(1 - (2 / np.pi) ** 10), 1e-10)


@slow
@pytest.mark.parametrize(
    ("f", "degree", "marginal"),
    [
        (sj.Parity(4), 6, sj.Gaussian(4)),
        (sj.Box(np.full(5, -0.6), np.full(5, 0.6)), 4, sj.UniformBall(5)),
        (sj.Box(np.full(5, -0.4), np.full(5, 0.4)), 3, sj.SubExponential(5, 0.5)),
        (below(np.full(5, 2.0)), 3, sj.Product(*[sj.CustomMarginal.from_scipy(stats.expon())] * 5)),
        (below(np.ones(5)), 3, sj.Gaussian(5, covariance=(np.eye(5) + 1) / 2)),
        (
            sj.HalfspaceFunction(np.eye(5), np.zeros(5), np.sign(np.bitwise_count(np.arange(32)) - 2.5)),
            3,
            sj.Laplace(5),
        ),
    ],
)
def test_symmetric_terms_do_as_well_as_all(f, degree, marginal):
    symmetric, plain = (sj.best_polynomial(g, degree, marginal, effort=0.4) for g in (f, f.sign))
    assert symmetric.lower_bound <= plain.estimate.high and plain.lower_bound <= symmetric.estimate.high
    assert symmetric.lower_bound > 0.96 * symmetric.error
    assert f.dim == 4 or isinstance(symmetric.polynomial, sj.CompactPolynomial)


@pytest.mark.parametrize(("k", "degree", "norm"), [(30, 8, "l2"), (100, 10, "l1")])
@slow
def test_the_sample_reaches_the_tail_of_the_coordinates_sum(k, degree, norm):
    halfspace = sj.Halfspace(np.ones(k), 0.3 * k**0.5)
    truth = sj.best_polynomial(halfspace, degree, sj.Gaussian(k), norm).error
    f = halfspace & sj.Ball(np.zeros(k), 100.0)
    assert_holds(sj.best_polynomial(f, degree, sj.Gaussian(k), norm, effort=0.2), truth, 0.05)


def test_the_gradient_of_a_product_in_each_threshold():
    ends, step = RNG.uniform(1, 2, 12), 1e-5 * np.eye(12)
    gradient = jax.grad(lambda ends: sj.optimal_error(below(ends), 10, sj.Gaussian(12), "l2"))(ends)
    up, down = (np.sqrt([weights_below(row, 10)[-1] for row in ends + side]) for side in (step, -step))
    assert gradient == pytest.approx((up - down) / 2e-5, abs=1e-7)


@slow
def test_gradients_at_a_symmetric_concept():
    def error(ends, sigma):
        f = sj.Intersection(-FRAME, -ends)
        return sj.optimal_error(f if sigma is None else sj.gaussian_smooth(f, sigma), 4, sj.Gaussian(30))

    ends = np.full(10, 2.2)
    for sigma in (None, 0.5):
        gradient = (jax.grad(error) if sigma else jax.jit(jax.grad(error)))(ends, sigma)
        difference = (error(ends + 0.1, sigma) - error(ends - 0.1, sigma)) / 0.2
        assert gradient == pytest.approx(np.full(10, difference / 10), rel=0.12)
    difference = (error(ends, 0.6) - error(ends, 0.4)) / 0.2
    assert jax.grad(error, 1)(ends, 0.5) == pytest.approx(float(difference), rel=0.08)


@slow
def test_the_gradient_by_all_terms_agrees_with_the_products():
    def error(normals, offsets):
        return sj.optimal_error(sj.Intersection(normals, offsets), 2, sj.Gaussian(30), "l2")

    arguments = FRAME[:6], np.full(6, -1.5)
    np.testing.assert_allclose(jax.grad(error, (0, 1))(*arguments)[1], jax.grad(error, 1)(*arguments), 0.12)


def test_curves_and_least_degrees():
    curve = sj.error_curve(orthant(100), sj.Gaussian(100), degrees=[4, 20], norm="l2")
    assert curve.errors["best"] == pytest.approx([0.7624419967, 0.5235756021], abs=1e-10)
    tails = 1 - np.cumsum(weights_below(np.full(1000, balance(1000)), 60)[:-1])
    assert sj.least_degree(orthant(1000), 0.5, sj.Gaussian(1000), norm="l2") == np.argmax(tails <= 0.25)


@slow
def test_a_least_degree_by_the_sample():
    assert sj.least_degree(orthant(10), 0.6, sj.Gaussian(10), effort=0.2) == 3
