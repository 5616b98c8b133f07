import jax
import jax.numpy as jnp
import numpy as np
import pytest
from reference import cases
from scipy import integrate, optimize, special, stats

import smoothjax as sj

STEP = sj.Halfspace([1.0], 0.3)


def runge(x):
    return 1 / (1 + 400 * x[0] ** 2)


def ripples(frequencies, sizes, x):
    return sizes @ jnp.sin(frequencies * x)


def arch(low, high, x):
    return jnp.sqrt((x[0] - low) * (high - x[0]))


def decay(t):
    return jnp.exp(-t[0])


@pytest.mark.parametrize("n", [2, 7, 16])
def test_a_power_has_the_classical_error(n):
    best = sj.best_polynomial(lambda x: x[0] ** n, n - 1, sj.UniformBall(1))
    assert (best.error, best.lower_bound) == pytest.approx((2.0**-n, 2.0**-n), rel=1e-9)
    assert best.evidence == "numerical"


def test_the_absolute_value_has_sup_error_one_eighth():
    best = sj.best_polynomial(jnp.abs, 2, sj.UniformBall(1), "sup")
    assert (best.error, best.lower_bound) == pytest.approx((0.125, 0.125), rel=1e-12)
    assert best.polynomial(np.array([0.5])) == pytest.approx(0.375)


@pytest.mark.parametrize(("given", "degree"), cases("minimax"))
def test_minimax_degrees_match_the_reference(given, degree):
    least = sj.least_degree(decay, given["eps"], (0, given["B"]), norm="sup", with_error=True)
    assert (least.low, least.high) == (degree, degree)


@pytest.mark.parametrize("marginal", [sj.UniformBall(1), sj.Gaussian(1), sj.SubExponential(1, 0.5, 1.0)])
@pytest.mark.parametrize(("fn", "gap"), [(runge, 1e-6), (STEP, 1e-3)])
def test_the_bound_meets_the_error_up_to_degree_100(fn, gap, marginal):
    for degree in (3, 100):
        best = sj.best_polynomial(fn, degree, marginal)
        assert best.error * (1 - gap) <= best.lower_bound <= best.error


def test_the_error_includes_the_tails():
    best = sj.best_polynomial(STEP, 15, sj.Gaussian(1))
    x = np.linspace(-14, 14, 280_001)[:-1, None] + 5e-5  # midpoints, with the jump on an edge
    weighted = abs(STEP(x) - best.polynomial(x)) * stats.norm.pdf(x[:, 0])
    assert best.error == pytest.approx(1e-4 * float(weighted.sum()), rel=1e-6)


def test_the_l2_error_is_the_tail_of_the_hermite_series():
    n = np.arange(1, 10)
    squares = (2 * stats.norm.pdf(0.3) * special.eval_hermitenorm(n - 1, 0.3)) ** 2 / special.factorial(n)
    expected = np.sqrt(1 - (1 - 2 * stats.norm.cdf(0.3)) ** 2 - squares.sum())
    best = sj.best_polynomial(STEP, 9, sj.Gaussian(1), "l2")
    assert (best.error, best.lower_bound) == pytest.approx((expected, expected), rel=1e-9)


def test_points_give_the_optimum_of_highs():
    x = np.random.default_rng(0).normal(size=(80, 1))
    powers = np.vander(x[:, 0], 5)
    oracle = optimize.linprog(-STEP(x), A_eq=powers.T, b_eq=np.zeros(5), bounds=(-1, 1))
    assert sj.best_polynomial(STEP, 4, sj.Empirical(x)).error == pytest.approx(-oracle.fun / 80, rel=1e-8)


def test_a_parity_defeats_every_lower_degree_on_the_cube():
    errors = [sj.best_polynomial(sj.Parity(4), degree, sj.Hypercube(4)) for degree in (3, 4)]
    assert (errors[0].lower_bound, errors[1].error) == pytest.approx((1, 0), abs=1e-9)


@pytest.mark.parametrize(("dim", "norm"), [(2, "l1"), (2, "l2"), (4, "l1"), (6, "l2")])
def test_in_several_dimensions_the_bounds_bracket_the_one_dimensional_answer(dim, norm):
    truth = sj.best_polynomial(STEP, 3, sj.Gaussian(1), norm).error
    best = sj.best_polynomial(lambda x: jnp.sign(x.sum() / dim**0.5 - 0.3), 3, sj.Gaussian(dim), norm)
    assert 0.98 * truth < best.lower_bound <= truth <= best.estimate.high < 1.02 * truth


@pytest.mark.parametrize("f", [sj.Ball([0.3, -0.1], 0.8), sj.Ellipsoid([0.3, -0.1, 0.5], [0.9, 0.6, 1.2])])
@pytest.mark.slow
def test_a_lopsided_smoothed_concept_has_the_error_that_fresh_points_show(f):
    smoothed, marginal = sj.gaussian_smooth(f, 0.6), sj.UniformBall(f.dim)
    best, x = sj.best_polynomial(smoothed, 1, marginal), marginal.sample(1000)
    assert best.error == pytest.approx(float(abs(best.polynomial(x) - smoothed(x)).mean()), rel=0.1)
    assert best.lower_bound > 0.7 * best.error


def test_the_envelope_gradient_in_the_plane():
    def hardness(shift):
        f = sj.Ball(jnp.array([shift, -0.1]), 0.8)
        return sj.optimal_error(sj.gaussian_smooth(f, 0.6), 1, sj.UniformBall(2))

    assert jax.grad(hardness)(0.5) == pytest.approx(float(hardness(0.52) - hardness(0.48)) / 0.04, rel=0.02)


def test_a_concept_is_fitted_in_its_own_subspace():
    f = sj.Halfspace(np.full(400, 0.05), 0.3)
    best, line = sj.best_polynomial(f, 9, sj.Gaussian(400)), sj.best_polynomial(STEP, 9, sj.Gaussian(1))
    assert best.error == pytest.approx(line.error, rel=1e-9)
    assert np.isclose(best.polynomial(np.full(400, 0.05)), line.polynomial(np.ones(1)))


def test_a_32_bit_caller_gets_float64_numbers():
    with jax.enable_x64(False):
        best = sj.best_polynomial(jnp.exp, 1, (0, 1), "l2")
    line = 4 * np.e - 10, 18 - 6 * np.e
    square = integrate.quad(lambda x: (np.exp(x) - line[0] - line[1] * x) ** 2, 0, 1)[0]
    assert best.error == pytest.approx(square**0.5, rel=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_closure_works_while_a_32_bit_program_holds_its_array(dtype):
    slope = np.array([0.5], dtype)

    def fn(x):
        return jnp.where(x > slope, slope * x, 0.25).sum()

    with jax.enable_x64(False):
        compiled = jax.jit(fn)
        compiled(np.ones(1))
        assert sj.best_polynomial(fn, 0, (0, 1), "sup").error == pytest.approx(0.125, rel=1e-12)


@pytest.mark.parametrize(
    ("hardness", "at"),
    [
        (lambda s: sj.optimal_error(sj.gaussian_smooth(STEP, s), 6, sj.UniformBall(1)), 0.3),
        (lambda b: sj.optimal_error(sj.Halfspace([1.0], b), 5, sj.Gaussian(1)), 0.4),
        (lambda b: sj.optimal_error(sj.Halfspace([1.0], b), 5, sj.UniformBall(1), "l2"), 0.4),
        (lambda c: sj.optimal_error(lambda x: jnp.abs(x[0] - c), 4, (-1, 1), "sup"), 0.2),
    ],
)
def test_the_envelope_gradient_matches_finite_differences(hardness, at):
    difference = float(hardness(at + 1e-5) - hardness(at - 1e-5)) / 2e-5
    assert abs(difference) > 1e-3
    assert jax.grad(hardness)(at) == pytest.approx(difference, rel=1e-4)


def true_error(fn, best, x):
    return float(abs(np.ravel(fn(x)) - best.polynomial(x[:, None])).max())


@pytest.mark.parametrize(
    ("fn", "degree", "ends", "expected"),
    [
        (lambda x: jnp.cos(64 * jnp.arccos(x)), 32, (-1, 1), 1.0),
        (lambda x: jnp.sqrt(x - 0.2), 1, (0.2, 1), 0.8**0.5 / 8),
        (jnp.log, 0, (1e-16, 1), 8 * np.log(10)),
    ],
)
def test_hard_sup_errors_are_exact_and_are_those_of_the_polynomial(fn, degree, ends, expected):
    best = sj.best_polynomial(fn, degree, ends, "sup")
    assert (best.error, best.lower_bound) == pytest.approx((expected, expected), rel=1e-11)
    assert true_error(fn, best, np.linspace(*ends, 100_001)) <= best.estimate.high


@pytest.mark.parametrize("seed", range(4))
def test_the_sup_bound_meets_the_error_of_random_ripples(seed):
    rng = np.random.default_rng(seed)
    fn = jax.tree_util.Partial(ripples, rng.uniform(1, 300, 3), rng.normal(size=3))
    best = sj.best_polynomial(fn, int(rng.integers(1, 60)), (0.1, 1.7), "sup")
    x = np.linspace(0.1, 1.7, 100_001)
    assert best.lower_bound == pytest.approx(best.error, rel=1e-9)
    assert (1 - 1e-5) * best.error < true_error(jax.vmap(fn), best, x) <= best.estimate.high


@pytest.mark.parametrize("norm", ["l1", "l2", "sup"])
def test_the_function_is_called_only_on_its_interval(norm):
    for low, high in np.sort(np.random.default_rng(1).normal(size=(4, 2))).tolist():
        best = sj.best_polynomial(jax.tree_util.Partial(arch, low, high), 2, (low, high), norm)
        assert best.lower_bound == pytest.approx(best.error, rel=1e-8)


def test_a_thin_set_is_exact_and_a_callback_admits_what_it_may_hide():
    best = sj.best_polynomial(sj.Slab([1.0], 0.3, 0.3001), 2, (-1, 1))
    assert (best.error, best.lower_bound, best.resolution) == pytest.approx((1e-4, 1e-4, 0), rel=1e-9)

    def window(x):
        return 1.0 * (abs(x[0] - 0.3) < 1e-8)

    def black_box(x):
        return jax.pure_callback(lambda t: window([t]), x[0], x[0], vmap_method="expand_dims")

    best = sj.best_polynomial(window, 2, (-1, 1))
    assert (best.error, best.resolution) == pytest.approx((1e-8, 0), rel=1e-6)
    with pytest.warns(UserWarning, match="nothing bounds what a callback does"):
        assert sj.best_polynomial(black_box, 2, (-1, 1)).estimate.high == np.inf
    blind = sj.best_polynomial(lambda x: jnp.clip(black_box(x), 0, 1), 2, (-1, 1))
    assert 1e-8 < blind.estimate.high < 1e-4 and 1e-5 < blind.resolution < 1e-4
    told = sj.best_polynomial(lambda x: jnp.clip(black_box(x), 0, 1), 2, (-1, 1), breaks=[0.3])
    assert told.error == pytest.approx(1e-8, rel=1e-6)


def test_a_tiny_set_in_the_plane_is_found_from_its_program():
    best = sj.best_polynomial(sj.CustomConcept(sj.Ball([0.3, -0.2], 1e-5).sign, 2), 0, sj.UniformBall(2))
    assert 1e-10 < best.lower_bound <= 2e-10 <= best.estimate.high < 3e-10


@pytest.mark.parametrize(("ends", "norm"), [((0, 1), "l1"), ((-0.1, 1), "l2"), ((-2, -1e-3), "sup")])
def test_a_pole_with_no_norm_is_refused(ends, norm):
    with pytest.raises(sj.PrecisionError, match="pole"):
        sj.best_polynomial(lambda x: 1 / jnp.sin(2 * x[0]), 2, ends, norm)


def test_options_without_effect_warn():
    with pytest.warns(UserWarning, match="(effort|seed) has no effect"):
        sj.best_polynomial(STEP, 1, (0, 1), effort=2, seed=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sj.best_polynomial(STEP, 3, sj.Gaussian(1), "sup"), "needs an interval"),
        (lambda: sj.best_polynomial(STEP, 3, sj.Gaussian(1), "L3"), "norm must be one of"),
        (lambda: sj.best_polynomial(STEP, 3, sj.Gaussian(2)), "dimension 1, but the marginal has 2"),
        (lambda: sj.best_polynomial(STEP, 10**6, (0, 1)), "over the limit of 1000"),
        (lambda: sj.best_polynomial(jnp.sum, 1, sj.Gaussian(2001)), "at most 2,000 dimensions"),
        (lambda: sj.best_polynomial(STEP, 1, (0, 1), effort="high"), "effort must be a number"),
        (lambda: sj.best_polynomial(jnp.sum, 0, sj.Gaussian(2), effort=1e12), "at most 1000"),
        (lambda: sj.best_polynomial(jnp.sum, 0, sj.Gaussian(2), breaks=[0]), "density on the line"),
        (lambda: sj.best_polynomial(STEP, 1, (0, 1), breaks="middle"), "breaks must be an array"),
        (lambda: sj.best_polynomial(jnp.sin, 3, (1e15, 1e15 + 1)), "spans only 8 floats"),
        (lambda: sj.best_polynomial(jnp.log, 2, (-1, 1)), "the function is nan at x"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_parameters_in_32_bits_are_reduced_without_rounding():
    narrow, wide = (sj.Halfspace(normal, 0.25) for normal in (jnp.array([1, 2], jnp.float32), [1.0, 2.0]))
    assert (
        sj.best_polynomial(narrow, 3, sj.Gaussian(2)).error
        == sj.best_polynomial(wide, 3, sj.Gaussian(2)).error
    )
