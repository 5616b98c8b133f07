"""The best polynomial and the least error under jit, vmap and grad."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from jax.tree_util import Partial
from scipy import stats

import smoothjax as sj

STEP, NORMAL = sj.Halfspace([1.0], 0.3), sj.Gaussian(1)
PLACES = np.array([[-0.7], [0.1], [0.9]])
CLOUD = np.random.default_rng(0).normal(size=(40, 2))


def kink(place, size, x):
    return size * abs(x[0] - place) + jnp.sin(x[0])


def wave(frequency, x):
    return jnp.sin(frequency * x[0] + x[1])


def step(offset):
    return sj.Halfspace([1.0], offset)


def summary(best):
    p = best.polynomial
    return best.error, p.basis.features(PLACES * np.ones(p.dim), p.degree) @ p.coef


@pytest.mark.parametrize(
    ("build", "norm", "at"),
    [
        (lambda b, s: (step(b), sj.Gaussian(1, s)), "l1", (0.4, 1.3)),
        (lambda b, r: (step(b), sj.UniformBall(1, r)), "l2", (0.4, 1.3)),
        (lambda b, s: (step(b), sj.Gaussian(1, s)), "l1", (2.9, 1.0)),  # a constant is best
        (lambda s, m: (sj.gaussian_smooth(STEP, s), sj.Gaussian(1, mean=jnp.stack([m]))), "l1", (0.5, 0.1)),
        (lambda alpha, s: (STEP, sj.SubExponential(1, alpha, s)), "l1", (0.5, 1.2)),
        *(
            (lambda c, a, high: (Partial(kink, c, a), (-1, high)), norm, (0.2, 0.7, 1.4))
            for norm in ("l1", "l2", "sup")
        ),
        *(
            (lambda a, x, w: (Partial(wave, a), sj.Empirical(x, w)), norm, (1.2, CLOUD, 1 + CLOUD[:, 0] ** 2))
            for norm in ("l1", "l2")
        ),
    ],
)
@pytest.mark.slow
def test_slopes_in_the_function_and_the_marginal_match_differences(build, norm, at):
    def solved(*parameters):
        fn, marginal = build(*parameters)
        return summary(sj.best_polynomial(fn, 4, marginal, norm)), sj.optimal_error(fn, 4, marginal, norm)

    check_grads(solved, at, order=1, modes=["rev"], eps=1e-6, atol=1e-6, rtol=1e-5)


def test_the_coefficients_and_the_basis_move_with_a_gaussian_and_a_normal():
    def solved(normal, scale):
        return sj.best_polynomial(sj.Halfspace(normal, 0.4), 3, sj.Gaussian(3, scale)).polynomial

    check_grads(
        lambda *at: jax.tree.leaves(solved(*at)), (np.array([0.3, -1.0, 0.5]), 1.3), 1, ["fwd"], eps=1e-6
    )


def test_the_slope_in_a_density_of_ones_own_has_its_closed_form():
    def hardness(rate):  # the best constant is -1, so the error is 2 exp(-2 rate)
        return sj.optimal_error(step(2.0), 0, sj.CustomMarginal(lambda x: -rate * x, 0.0))

    assert jax.jit(jax.value_and_grad(hardness))(1.5) == pytest.approx(
        np.exp(-3) * np.array([2, -4]), rel=1e-7
    )


@pytest.mark.parametrize("norm", ["l1", "l2", "sup"])
@pytest.mark.slow
def test_mapped_results_and_slopes_equal_looped_ones(norm):
    def solved(place, high):
        error, values = summary(sj.best_polynomial(Partial(kink, place, 0.7), 4, (-1, high), norm))
        return error + values.sum()

    both, places, highs = jax.value_and_grad(solved, (0, 1)), np.array([0.2, -0.4]), np.array([1.0, 1.5])
    value, slopes = jax.jit(jax.vmap(both))(places, highs)
    assert value == pytest.approx([solved(*at) for at in zip(places, highs, strict=True)], rel=1e-12)
    assert np.array(slopes)[:, 1] == pytest.approx(np.array(both(places[1], highs[1])[1]), rel=1e-5)


@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_mapped_samples_equal_looped_ones(norm):
    clouds = np.stack([CLOUD, CLOUD**3])
    mapped = jax.vmap(lambda x: summary(sj.best_polynomial(Partial(wave, 1.2), 4, sj.Empirical(x), norm)))(
        clouds
    )
    for x, error, values in zip(clouds, *mapped, strict=True):
        looped = summary(sj.best_polynomial(Partial(wave, 1.2), 4, sj.Empirical(x), norm))
        assert np.append(error, values) == pytest.approx(np.append(*looped), rel=1e-7)


def test_a_32_bit_caller_maps_a_closure_over_a_grid():
    def hardness(sigma, offset):
        return sj.optimal_error(lambda x: jnp.tanh((x[0] - offset) / sigma), 3, NORMAL)

    sigmas, offsets = np.array([0.25, 0.5]), np.array([0.0, 0.75])
    with jax.enable_x64(False):
        grid = jax.vmap(jax.vmap(hardness, (None, 0)), (0, None))(sigmas, offsets)
        slope = jax.jit(jax.grad(lambda b: sj.optimal_error(step(b), 0, NORMAL)))(0.5)
    assert grid.dtype == slope.dtype == np.float32
    assert np.diag(grid) == pytest.approx(np.array([hardness(0.25, 0.0), hardness(0.5, 0.75)]), rel=1e-6)
    assert slope == pytest.approx(-2 * stats.norm.pdf(0.5), rel=1e-5)


def test_a_result_leaves_jit_whole_and_a_traced_shape_keeps_its_polynomial():
    best = jax.jit(lambda alpha: sj.best_polynomial(STEP, 9, sj.SubExponential(1, alpha)))(0.25)
    concrete = sj.best_polynomial(STEP, 9, sj.SubExponential(1, 0.25))
    assert summary(best)[1] == pytest.approx(summary(concrete)[1], rel=1e-9)
    assert best.lower_bound <= concrete.error <= best.estimate.high
    with pytest.raises(ValueError, match="no witness"):
        best.witness(PLACES)


def test_concrete_values_are_solved_inside_jit():
    values = jax.jit(lambda x: sj.best_polynomial(STEP, 3, NORMAL).polynomial(x))(PLACES)
    assert values == pytest.approx(summary(sj.best_polynomial(STEP, 3, NORMAL))[1])


def test_a_bad_value_gives_nan_in_its_own_entry():
    errors = jax.vmap(lambda high: sj.optimal_error(STEP, 0, (0, high)))(np.array([1.0, -1.0]))
    assert errors[0] == pytest.approx(0.6) and np.isnan(errors[1])
    assert np.isnan(jax.jit(lambda b: sj.optimal_error(sj.Halfspace([1.0], b), 1, (-1, 1)))(np.nan))


@pytest.mark.parametrize(
    ("transform", "call", "message"),
    [
        (
            jax.jit,
            lambda t: sj.best_polynomial(Partial(wave, t), 2, sj.Gaussian(2)),
            "on the line, or an Emp",
        ),
        (
            jax.grad,
            lambda t: sj.optimal_error(Partial(wave, 1.0), 2, sj.Gaussian(2, t)),
            "marginal's parameters",
        ),
        (jax.jit, lambda t: sj.optimal_error(STEP, 2, sj.Gaussian(1, t), "sup"), "needs an interval"),
        (jax.jit, lambda t: sj.optimal_error(step(t), 5000, NORMAL), "over the limit"),
        (jax.grad, lambda t: sj.best_polynomial(step(t), 2, NORMAL, side="above").error, "no derivative"),
        (jax.hessian, lambda t: sj.optimal_error(step(t), 2, NORMAL), "no second"),
    ],
)
def test_what_is_not_supported_says_so(transform, call, message):
    with pytest.raises(ValueError, match=message):
        transform(call)(0.5)


def test_a_traced_error_that_its_lower_bound_does_not_confirm_is_nan():
    def error(points):
        return sj.optimal_error(lambda x: jnp.tanh(3 * x[0]), 14, sj.Empirical(points), "l2")

    rng, error = np.random.default_rng(0), jax.jit(error)
    assert np.isnan(error(rng.standard_cauchy((400, 2)))) and 0 < error(rng.uniform(-1, 1, (400, 2))) < 0.01


def cliff(offset, x):
    return jnp.where(
        x @ np.resize([0.6, 0.8], x.shape) / np.linalg.norm(np.resize([0.6, 0.8], x.shape)) > offset,
        1.0,
        -1.0,
    )


@pytest.mark.parametrize(
    ("build", "dim", "norm"),
    [
        (lambda b: Partial(cliff, b), 2, "l1"),
        (lambda b: lambda x: cliff(b, x) + x[0], 3, "l2"),
        (lambda b: sj.CustomConcept(lambda x: cliff(b, x), 2), 2, "l2"),
    ],
)
def test_a_jump_that_no_walls_describe_moves_the_error_as_on_the_line(build, dim, norm):
    on_the_line = jax.grad(lambda b: sj.optimal_error(step(b), 2, NORMAL, norm))(0.7)
    in_space = jax.grad(lambda b: sj.optimal_error(build(b), 2, sj.Gaussian(dim), norm))(0.7)
    assert in_space == pytest.approx(float(on_the_line), abs=0.01)


def test_the_jumps_of_a_table_move_in_a_thousand_parameters_at_once():
    edges = np.linspace(-0.9, 0.9, 1000)

    def error(edges):  # the best constant is -1, as the function is +1 only above the last edge
        return sj.optimal_error(lambda x: jnp.where(x[0] > edges.max(), 1.0, -1.0), 0, (-1, 1))

    np.testing.assert_allclose(jax.grad(error)(edges), -1.0 * (edges == 0.9), atol=1e-9)


@pytest.mark.parametrize("marginal", [sj.UniformBall(2), sj.UniformBall(3)])
def test_a_jump_that_the_mesh_lists_twice_moves_once(marginal):
    def error(offset):
        return sj.optimal_error(sj.Halfspace(np.eye(marginal.dim)[0], offset), 2, marginal, "l2")

    check_grads(error, (0.5,), 1, ["rev"], eps=1e-6)
