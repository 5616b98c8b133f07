"""Nothing hides in a log density, in a function integrated on the host, or in the tails of a product."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from generated import laws
from jax.tree_util import Partial
from scipy import special, stats

import smoothjax as sj

HEAVY = sj.Product(laws.factor("t(3)"), sj.Laplace(1))


def mixture(way, mass, middle, width):
    arrays = np.array([[1 - mass, mass], [0.0, middle], [1.0, width]])
    return sj.CustomMarginal(Partial(laws.NORMAL_WAYS[way], *arrays))


def assert_holds(best, truth, gap):
    assert best.lower_bound <= truth <= best.estimate.high <= best.lower_bound + gap * truth


@pytest.mark.parametrize(("middle", "width", "offset"), [(60.0, 0.01, 30.0), (5.0, 0.001, 4.0)])
def test_a_narrow_bump_counts_in_full(middle, width, offset):
    best = sj.best_polynomial(sj.Halfspace([1.0], offset), 0, mixture("logaddexp", 0.1, middle, width))
    assert_holds(best, 0.2 + 1.8 * special.ndtr(-offset), 1e-9)


def test_a_density_may_underflow_between_its_bumps():
    best = sj.best_polynomial(jnp.sum, 0, mixture("log of a sum", 0.5, 90.0, 1.0), "l2")
    assert_holds(best, 2026**0.5, 1e-10)


def test_a_width_of_1e_20_is_as_a_width_of_1():
    marginal = sj.CustomMarginal(lambda x: -((x / 1e-20) ** 2) / 2)
    assert sj.best_polynomial(sj.Halfspace([1.0], 0.0), 3, marginal).error == pytest.approx(0.3990319)
    with jax.enable_x64(False):
        assert stats.kstest(1e20 * marginal.sample(4096)[:, 0], "norm").pvalue > 0.01


@pytest.mark.slow
def test_a_sample_of_many_narrow_bumps_follows_them_all():
    middles, key = np.random.default_rng(0).normal(size=40), jax.random.key(0)
    points = sj.CustomMarginal(lambda x: jax.nn.logsumexp(-(((x - middles) / 1e-9) ** 2) / 2)).sample(
        999, key
    )
    below = special.ndtr((np.asarray(points) - middles) / 1e-9).mean(axis=1)
    np.testing.assert_allclose(below, jax.random.uniform(key, (999,)), atol=1e-4)


@pytest.mark.parametrize("offset", [64.0, 0.5])
def test_a_quadrant_under_a_heavy_tail(offset):
    best = sj.best_polynomial(sj.Halfspace([1, 0], offset) & sj.Halfspace([0, 1], -0.25), 0, HEAVY)
    assert_holds(best, 2 * stats.t(3).sf(offset) * stats.laplace.sf(-0.25), 1e-3)


def test_a_thin_slab_along_an_axis():
    marginal = sj.Product(sj.CustomMarginal.from_scipy(stats.expon()), laws.factor("Gumbel"))
    best = sj.best_polynomial(sj.Box([1e-6, -np.inf], [np.inf, np.inf]), 0, marginal)
    assert_holds(best, -2 * np.expm1(-1e-6), 2e-3)


def test_a_bump_of_a_plain_function_in_the_plane_is_found():
    def bump(x):
        return 1e6 * jnp.exp(-jnp.sum((x - np.array([0.3, -0.2])) ** 2) / 1e-8)

    assert_holds(sj.best_polynomial(bump, 0, sj.UniformBall(2)), 0.01, 0.2)


def test_a_far_tall_feature_counts():
    best = sj.best_polynomial(lambda x: 1e80 * jnp.exp(-(((x[0] - 20) / 1e-6) ** 2)), 0, sj.Gaussian(1))
    assert_holds(best, 1e74 * np.exp(-200 / (1 + 5e-13)) / 2**0.5, 1e-6)


def called_back(log_density):
    return sj.CustomMarginal(lambda x: jax.pure_callback(log_density, x, x, vmap_method="expand_dims"))


def test_a_callback_that_is_normalised_is_integrated():
    assert_holds(sj.best_polynomial(jnp.sum, 0, called_back(stats.norm.logpdf), "l2"), 1.0, 1e-10)


@pytest.mark.parametrize(
    ("marginal", "cause"),
    [
        (
            called_back(
                lambda x: np.logaddexp(stats.norm.logpdf(x), stats.norm.logpdf(x, 60, 1e-6)) - np.log(2)
            ),
            "not 1",
        ),
        (mixture("logaddexp", 0.1, 60.0, 1e-13), "too narrow for float64"),
        (mixture("log of a sum", 0.5, 1.0, 1.0), "write it in logarithms"),
    ],
)
def test_a_refusal_gives_the_true_reason(marginal, cause):
    with pytest.raises(ValueError, match=cause):
        marginal.law().span(1000)


@pytest.mark.parametrize("seed", range(8))
def test_generated_laws(seed):
    kind, case = laws.outcome(seed)
    assert kind == "held", case
