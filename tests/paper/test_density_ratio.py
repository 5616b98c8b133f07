import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import norm

import smoothjax as sj
from smoothjax.core import adaptive

HALFSPACE = sj.Halfspace([3.0, 4.0], 1.0)
NORMAL, Z = np.array([0.6, 0.8]), np.array([-0.4, 0.1])


def height(x):
    return ((x + np.sqrt(0.75) * Z) @ NORMAL - 0.2) / 0.5


@pytest.mark.parametrize("proposal", [sj.GaussianProposal(2), sj.LaplaceProposal(1)])
def test_intervals_cover_the_truth(proposal):
    x = np.outer([0.0, 0.3, -0.55], NORMAL)

    def run(key):
        return sj.reweighted_ornstein_uhlenbeck(HALFSPACE, Z, 0.5, proposal, samples=2048, seed=key)(
            x, with_error=True
        )

    found = jax.jit(jax.vmap(run))(jax.random.split(jax.random.key(0), 300))
    misses = (np.asarray(found.value) - (2 * ndtr(height(x)) - 1)) / np.asarray(found.error)
    assert np.all(np.mean(abs(misses) <= 1, axis=0) >= 0.97)
    assert np.all(misses.std(axis=0) > 0.2)  # 0.39 for an interval with no slack


def test_heavy_tails_carry_the_weights_further_than_gaussian_ones():
    x = 2.0 * NORMAL
    with jax.enable_x64(False):
        gaussian = sj.reweighted_ornstein_uhlenbeck(HALFSPACE, Z, 0.5)
        with pytest.raises(sj.PrecisionError, match="Raise samples"):
            gaussian(x)
        found = sj.reweighted_ornstein_uhlenbeck(HALFSPACE, Z, 0.5, sj.LaplaceProposal(1), with_error=True)(x)
    assert abs(found.value - (2 * ndtr(height(x)) - 1)) < found.error < 0.04


@pytest.mark.parametrize(("proposal", "limit"), [(sj.GaussianProposal(1), 2.5), (sj.LaplaceProposal(1), 6.8)])
def test_the_limits_that_the_manual_states(proposal, limit):
    errors = np.exp(proposal.log_second_moment([[limit], [limit + 0.1]]) / 2) / 2**9  # 2^18 samples
    assert errors[0] < 0.05 < errors[1]


@adaptive
def test_gradients_reach_the_concept_and_z():
    def value(offset, z, x):
        return sj.reweighted_ornstein_uhlenbeck(sj.Halfspace([3.0, 4.0], offset), z, 0.5, samples=2048)(x)

    x = 0.3 * NORMAL
    slopes, rise = jax.jit(jax.grad(value, (0, 1, 2)))(1.0, Z, x), 4 * norm.pdf(height(x))
    np.testing.assert_allclose(jnp.hstack(slopes), rise * np.hstack([-0.2, np.sqrt(0.75) * NORMAL, NORMAL]))


def test_bad_proposals_are_named():
    with pytest.raises(ValueError, match="proposal has dim 3"):
        sj.reweighted_ornstein_uhlenbeck(HALFSPACE, Z, 0.5, sj.LaplaceProposal(3))
    with pytest.raises(ValueError, match="must be a Proposal"):
        sj.log_density_ratio([0.0], [0.0], 0.5, "laplace")
