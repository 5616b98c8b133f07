"""The weighted sample, against closed forms and against the same problems on the line."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import smoothjax as sj
from smoothjax.integrate.sample import Strata, mean_of_copies
from smoothjax.measures.transport import Transport

COVARIANCE = [[2.0, 1.2, 0.0], [1.2, 1.0, 0.3], [0.0, 0.3, 4.0]]
SECOND_MOMENTS = [
    (sj.Gaussian(3, covariance=COVARIANCE, mean=[1.0, 0.0, 0.0]), 8.0),
    (sj.UniformBall(5, 2.0), 4 * 5 / 7),
    (sj.SubExponential(3, 1.0), 0.5),
    (sj.Product(sj.UniformBall(2), sj.CustomMarginal.from_scipy(stats.t(9))), 0.5 + 9 / 7),
    (sj.Smoothed(sj.Empirical([[0.0, 0.0], [30.0, 5.0]]), 0.3), 925 / 2 + 0.18),
]


def balanced_orthant(dim):
    return sj.Box(np.full(dim, -np.inf), np.full(dim, stats.norm.ppf(0.5 ** (1 / dim))))


def assert_holds(best, truth, gap):
    assert best.lower_bound <= truth <= best.estimate.high <= best.lower_bound + gap * truth


@pytest.mark.parametrize(("marginal", "square"), SECOND_MOMENTS)
def test_the_map_gives_the_laws_moments_and_keeps_boxes_in_their_hulls(marginal, square):
    transport, rng = Transport(marginal.law(), 2), np.random.default_rng(0)
    cube = Strata(np.zeros((1, marginal.dim)), np.ones((1, marginal.dim)), np.array([2**14]))
    places, log_volumes = cube.draw(rng)
    x, log_weights = transport(places)
    masses = np.exp(log_weights + log_volumes)
    assert (masses.sum(), masses @ np.sum(x**2, axis=1)) == pytest.approx((1, square), rel=1e-2)
    low, inside, high = np.sort(rng.random((3, 500, marginal.dim)), axis=0)
    (least, most), x = transport.hulls(low, high), transport(inside)[0]
    assert np.all((least <= x + 1e-12) & (x <= most + 1e-12))


def test_the_interval_of_few_copies_is_true_and_not_needlessly_wide():
    rng, scales = np.random.default_rng(0), np.geomspace(1, 30, 50)[:, None]
    found = mean_of_copies(scales * rng.normal(size=(4, 50, 2000)))
    assert np.sum((found.low > 0) | (found.high < 0)) <= 6  # 2 are expected
    assert np.median(found.error) < 4.2 * found.value.std()


def test_the_balanced_orthant_in_four_dimensions():
    best = sj.best_polynomial(balanced_orthant(4).sign, 4, sj.Gaussian(4), "l2", effort=0.3)
    assert_holds(best, 0.5897157828, 0.02)  # from the fourth power of the spectrum on the line


def test_a_far_orthant_is_measured_to_its_own_size():
    corner = np.array([4.5, 0.0, -1.0, 0.3])
    best = sj.best_polynomial(sj.Box(corner, np.full(4, np.inf)), 1, sj.Gaussian(4))
    assert_holds(best, 2 * stats.norm.sf(corner).prod(), 0.03)


def test_the_sample_reaches_as_far_as_the_function_grows():
    best = sj.best_polynomial(lambda x: jnp.exp(3 * x[0] + x[1]), 0, sj.Gaussian(2), "l2", effort=0.5)
    assert_holds(best, np.sqrt(np.exp(20) - np.exp(10)), 0.05)
    with pytest.raises(ValueError, match="grows too fast"):
        sj.best_polynomial(lambda x: jnp.exp(x[0] ** 2 / 3), 0, sj.Gaussian(2), "l2")


@pytest.mark.parametrize(("dim", "degree", "norm", "gap"), [(4, 3, "l1", 0.03), (5, 2, "l2", 0.12)])
def test_growth_in_the_tails_leaves_the_gap_narrow(dim, degree, norm, gap):
    def fn(x):
        return jnp.exp(x.sum() / len(x) ** 0.5)

    on_line = sj.best_polynomial(fn, degree, sj.Gaussian(1), norm)
    assert_holds(sj.best_polynomial(fn, degree, sj.Gaussian(dim), norm), on_line.error, gap)


def exponential(x):
    return jnp.exp(x[0] + x[-1] / 2)


@pytest.mark.parametrize(
    ("fn", "degree", "marginal", "square", "gap"),
    [
        (exponential, 6, sj.Gaussian(2), np.exp(2.5) * stats.poisson.sf(6, 1.25), 1e-9),
        (exponential, 3, sj.Gaussian(3), np.exp(2.5) * stats.poisson.sf(3, 1.25), 1e-5),
        (lambda x: jnp.exp(x.sum() / 2), 3, sj.Gaussian(4), np.exp(2) * stats.poisson.sf(3, 1), 1e-6),
        (lambda x: x[0] * x[1], 1, sj.Laplace(2, 0.5), 1 / 4, 1e-10),
        (lambda x: x[0] * x[3], 1, sj.UniformBall(4), 1 / 48, 1e-6),
    ],
)
def test_a_smooth_function_gets_the_gauss_rules(fn, degree, marginal, square, gap):
    best = sj.best_polynomial(fn, degree, marginal, "l2")
    assert best.evidence == "numerical"
    assert_holds(best, square**0.5, gap)


def test_a_bump_between_the_gauss_nodes_is_not_missed():
    def fn(x):
        return x[0] * x[1] + 1e3 * jnp.exp(-((x[0] - 0.3) ** 2 + x[1] ** 2) / 1e-8)

    assert_holds(sj.best_polynomial(fn, 1, sj.UniformBall(2), "l2"), (1 / 24 + 1 / 200) ** 0.5, 1e-3)


def test_nor_is_a_step_beyond_them():
    best = sj.best_polynomial(lambda x: x[0] * x[1] + 1e11 * (x[0] > 9.6), 1, sj.Gaussian(4), "l2")
    assert_holds(best, (1 + 1e22 * stats.norm.sf(9.6)) ** 0.5, 0.1)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_size_of_the_function_only_scales_its_error(size):
    best = sj.best_polynomial(lambda x: size * jnp.sign(x.sum()), 1, sj.Gaussian(2), "l2", effort=0.1)
    assert_holds(best, size * np.sqrt(1 - 2 / np.pi), 0.01)


@pytest.mark.parametrize("norm", ["l1", pytest.param("l2", marks=pytest.mark.slow)])
def test_a_smoothing_with_no_closed_form_in_five_dimensions(norm):
    normal = np.arange(1.0, 6.0)
    hidden = sj.CustomConcept(lambda x: jnp.sign(x @ normal - 2), 5)
    truth = sj.best_polynomial(sj.gaussian_smooth(sj.Halfspace(normal, 2.0), 0.5), 2, sj.Gaussian(5), norm)
    best = sj.best_polynomial(sj.gaussian_smooth(hidden, 0.5), 2, sj.Gaussian(5), norm, effort=0.1)
    assert_holds(best, truth.error, 0.16)


@pytest.mark.slow
@pytest.mark.parametrize(("dim", "degree", "norm"), [(40, 1, "l1"), (8, 4, "l1"), (100, 1, "l2")])
def test_a_hidden_halfspace_in_many_dimensions(dim, degree, norm):
    normal = np.random.default_rng(0).normal(size=dim)
    truth = sj.best_polynomial(sj.Halfspace(normal, 1.0), degree, sj.Gaussian(dim), norm).error
    best = sj.best_polynomial(lambda x: jnp.sign(x @ normal - 1), degree, sj.Gaussian(dim), norm)
    assert_holds(best, truth, 0.03)


@pytest.mark.slow
def test_the_gradient_of_a_smoothing_with_no_closed_form():
    def error(f, sigma):
        return sj.optimal_error(sj.gaussian_smooth(f, sigma), 2, sj.Gaussian(4), "l2", effort=0.2)

    def by_lines(sigma):  # traced normals hide that this is a box
        return error(sj.Intersection(np.eye(4) + 0 * sigma, ends), sigma)

    ends = -np.linspace(0.5, 1.5, 4)
    exact = jax.grad(error, 1)(sj.Box(ends, np.full(4, np.inf)), 0.5)
    assert jax.grad(by_lines)(0.5) == pytest.approx(float(exact), rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    "length",
    [
        jnp.linalg.norm,
        lambda x: jnp.sqrt(x @ x),
        lambda x: jnp.linalg.norm(jnp.outer(np.array([1, 0.5]), x), axis=1).max(),
    ],
)
def test_a_length_leaves_the_gap_narrow_and_a_round_peak_does_not(length):
    def peaked(x):
        return jnp.sqrt((x**2).sum()) + 1e4 * jnp.maximum(1 - 2 * length(x), 0)

    variance = 8 - stats.chi(8).mean() ** 2
    assert_holds(sj.best_polynomial(length, 1, sj.Gaussian(8), "l2", effort=0.1), variance**0.5, 0.03)
    height = stats.chi(8).expect(lambda r: (1e4 * (1 - 2 * r)) ** 2, ub=0.5) ** 0.5
    assert sj.best_polynomial(peaked, 1, sj.Gaussian(8), "l2", effort=0.1).estimate.high > height


def test_a_kink_leaves_the_gap_narrow_and_a_steep_peak_does_not():
    def relu(x):
        return jnp.maximum(x.sum() / 8**0.5, 0)

    def peaked(x):
        return relu(x) + 1e4 * jnp.maximum(1 - 3 * abs(x).max(), 0)

    truth = (1 / 4 - 3 / (4 * np.pi)) ** 0.5
    assert_holds(sj.best_polynomial(relu, 2, sj.Gaussian(8), "l2", effort=0.3), truth, 0.04)
    # The peak is over 1e4 / 3 on a cube that holds more than 8e-7 of the mass.
    assert sj.best_polynomial(peaked, 2, sj.Gaussian(8), "l2", effort=0.1).estimate.high > 2.9


def test_a_round_marginal_of_ones_own_need_not_be_normalised():
    class Normal(sj.Marginal):
        dim, rotation_invariant = 5, True

        def draw(self, key, n):
            return sj.Gaussian(5).draw(key, n)

        def log_density(self, x):
            return 3 - x @ x / 2

    assert_holds(sj.best_polynomial(lambda x: x[0] * x[4], 1, Normal(), "l2", effort=0.3), 1.0, 0.05)
