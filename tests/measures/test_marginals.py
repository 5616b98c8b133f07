import math

import jax
import numpy as np
import pytest
from scipy import stats

import smoothjax as sj
from smoothjax.integrate.mesh.panels import chebyshev_edges
from smoothjax.integrate.mesh.survey import resolve
from smoothjax.measures.law import log_sphere_area

N = 20_000
RADIAL = [
    sj.UniformBall(1, 2.0),
    sj.UniformBall(3, 0.5),
    sj.Gaussian(3, 2.0),
    sj.SubExponential(1, 0.5, 2.0),
    sj.SubExponential(3, 3.0),
    sj.Smoothed(sj.UniformBall(1, 2.0), 0.1),
    sj.Smoothed(sj.UniformBall(3), 0.5),
    sj.Smoothed(sj.SubExponential(1, 0.5), 0.5),
    sj.Smoothed(sj.Smoothed(sj.Gaussian(1), 0.5), 2.0),
    sj.Smoothed(sj.Hypercube(1), 0.25),
]


def length_distribution(law):
    """P[|x| <= r], by integrating the density."""

    def shell(r):
        points = abs(r)[..., None] * np.eye(law.dim)[0]
        return np.exp(law.log_density(points) + log_sphere_area(law.dim)) * abs(r) ** (law.dim - 1)

    edges = chebyshev_edges(law.radius(0), 64)
    panels = resolve(shell, edges[edges >= 0])
    cuts = np.union1d(panels.edges, np.linspace(0, edges[-1], 4000))
    masses = np.append(0.0, np.cumsum(panels.between(shell(panels.nodes), cuts)))
    return lambda r: np.interp(r / law.scale, cuts, masses)


@pytest.mark.parametrize("marginal", RADIAL, ids=repr)
@pytest.mark.slow
def test_samples_follow_the_density_which_has_mass_one(marginal):
    distribution = length_distribution(marginal.law())
    assert distribution(np.inf) == pytest.approx(1.0, abs=1e-11)
    points = np.asarray(marginal.sample(N, seed=3))
    lengths = np.linalg.norm(points, axis=1)
    assert points.shape == (N, marginal.dim) and lengths.max() <= marginal.radius
    assert stats.kstest(lengths, distribution).pvalue > 1e-3
    assert abs(np.mean(points / lengths[:, None], axis=0)).max() < 4 / math.sqrt(N)


def test_projected_ball_matches_projected_samples():
    marginal = sj.UniformBall(3, 0.5)
    lengths = np.linalg.norm(np.asarray(marginal.sample(N))[:, :2], axis=1)
    assert stats.kstest(lengths, length_distribution(marginal.projected(np.eye(2, 3)))).pvalue > 1e-3


def test_subexponential_satisfies_definition_15_and_is_the_generalised_normal_on_the_line():
    line = np.asarray(sj.SubExponential(1, 0.5, 2.0).sample(N))[:, 0]
    assert stats.kstest(line, stats.gennorm(1.5, scale=2.0).cdf).pvalue > 1e-3
    t = np.linspace(0.1, 6, 30)
    for alpha in (0.1, 3.0, 200.0):
        along = abs(np.asarray(sj.SubExponential(3, alpha, 2.0).sample(N)) @ np.ones(3) / math.sqrt(3))
        assert along.min() > 0
        assert np.all(np.mean(along[:, None] > t, axis=0) <= 2 * np.exp(-((t / 2) ** (1 + alpha))))


def test_smoothed_interval_has_its_closed_form_far_into_the_tail():
    law = sj.Smoothed(sj.UniformBall(1, 2.0), 0.1).law()
    x = np.array([0.0, 1.9, 2.2, 4.0])
    exact = (stats.norm.sf((x - 2) / 0.1) - stats.norm.sf((x + 2) / 0.1)) / 4
    np.testing.assert_allclose(np.exp(law.log_density(x[:, None] / law.scale)) / law.scale, exact, rtol=1e-10)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("marginal", [sj.UniformBall(6), *RADIAL[3:6:2], RADIAL[-1]], ids=repr)
def test_families_are_orthonormal(marginal, power):
    law = marginal.projected(np.eye(1, marginal.dim)) or marginal.law()
    panels = resolve(lambda t: np.exp(law.log_density(t[..., None])), chebyshev_edges(law.radius(80), 200))
    t = panels.nodes.ravel()
    mass = panels.weights.ravel() * np.exp(power * law.log_density(t[:, None]))
    terms = law.basis(power).features(law.at(t[:, None]), 40)
    np.testing.assert_allclose(terms.T * mass @ terms / mass.sum(), np.eye(41), atol=1e-9)


def test_discrete_marginals():
    corners = sj.Hypercube(3).law()
    assert len(np.unique(corners.points, axis=0)) == 8 and set(corners.points.ravel()) == {-1, 1}
    assert abs(np.asarray(sj.Hypercube(3).sample(N)).mean()) < 0.02
    marginal = sj.Empirical([1.0, 1.0, 1.0, -5.0])
    assert (marginal.dim, marginal.radius, list(marginal.law().weights)) == (1, 5.0, [0.25, 0.75])
    assert np.mean(np.asarray(marginal.sample(N)) == 1) == pytest.approx(0.75, abs=0.015)


def test_sampling_is_seeded_differentiable_and_follows_the_precision():
    marginal = sj.Gaussian(3, 2.0)
    assert np.array_equal(marginal.sample(N, seed=3), marginal.sample(N, jax.random.key(3)))
    assert not np.array_equal(marginal.sample(N, seed=3), marginal.sample(N, seed=4))
    slope = jax.jit(jax.grad(lambda scale: (sj.Gaussian(1, scale).sample(N) ** 2).mean()))(2.0)
    assert slope == pytest.approx(4.0, rel=0.05)
    with jax.enable_x64(False):
        assert sj.Smoothed(sj.UniformBall(2), 0.1).sample(3).dtype == np.float32


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: sj.Gaussian(0), "dim must be at least 1"),
        (lambda: sj.Gaussian(10**9), "at most 10,000,000"),
        (lambda: sj.Hypercube(10).sample(10**9), "limit of 1,073,741,824"),
        (lambda: sj.LaplaceProposal(1).sample(10**12), "limit of 1,073,741,824"),
        (lambda: sj.degree_bound(1.0, 1.0, 1.0, 0.1, dim=10**9), "at most 10,000,000"),
        (lambda: sj.Gaussian(1, -1.0), "scale must be positive"),
        (lambda: sj.UniformBall(1, np.inf), "radius must be positive and finite"),
        (lambda: sj.SubExponential(1, 0.0), "alpha must be positive"),
        (lambda: sj.Smoothed("gaussian", 1.0), "must be a Marginal"),
        (lambda: sj.Empirical(np.zeros((0, 2))), "at least one entry"),
        (lambda: sj.Empirical([[np.inf]]), "finite"),
        (lambda: sj.Hypercube(40).law().points, "corners are too many"),
        (lambda: sj.Smoothed(sj.UniformBall(1), 1e-5).law(), "raise tau"),
        (lambda: sj.Gaussian(1).sample(2.5), "whole number"),
    ],
)
def test_bad_arguments_name_their_cause(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()
