import functools

import jax
import mpmath
import numpy as np
import pytest
from reference import cases
from scipy import stats
from scipy.integrate import quad

import smoothjax as sj

LAWS = [(sj.GaussianProposal, stats.norm), (sj.LaplaceProposal, stats.laplace)]


@pytest.mark.parametrize(("parameters", "value"), cases("lemma53"))
def test_reference_moments(parameters, value):
    u = parameters["u"]
    assert np.exp(sj.LaplaceProposal(len(u)).log_second_moment(u)) == pytest.approx(value, rel=1e-12)


@pytest.mark.parametrize("scale", [1.0, 0.8, 2.5])
@pytest.mark.parametrize(("kind", "family"), LAWS)
def test_sampler_density_and_moment_agree(kind, family, scale):
    proposal, law = functools.partial(kind, scale=scale), family(scale=scale)
    s = np.asarray(proposal(1).sample(4000, seed=1))
    assert stats.kstest(s[:, 0], law.cdf).pvalue > 1e-3
    np.testing.assert_allclose(proposal(1).log_density(s), law.logpdf(s[:, 0]), rtol=1e-12)
    ratio = sj.log_density_ratio(s, [0.6], 0.5, proposal(1))
    np.testing.assert_allclose(ratio, stats.norm.logpdf(s[:, 0], 1.2) - law.logpdf(s[:, 0]), atol=1e-12)
    moment = quad(lambda t: stats.norm.pdf(t, 1.2) ** 2 / law.pdf(t), -25, 25, points=[0])[0]
    assert np.exp(proposal(1).log_second_moment([1.2])) == pytest.approx(moment, rel=1e-8)


def test_logs_stay_finite_far_out_in_32_bits():
    with jax.enable_x64(False):
        assert sj.log_density_ratio([1e4], [1e-3], 1.0) == pytest.approx(10, rel=1e-5)
        limit = 500 + 0.25 - np.log(np.pi) / 2
        assert sj.LaplaceProposal(1).log_second_moment([-500.0]) == pytest.approx(limit, rel=1e-6)


@pytest.mark.parametrize(("u", "scale"), [(0.0, 0.7), (3e-4, 1.3), (2e-5, 0.05), (1.5, 3.0)])
def test_the_derivatives_of_the_laplace_moment_are_those_of_its_closed_form(u, scale):
    def exact(u, scale):
        a = 1 / (2 * scale)
        bracket = sum(mpmath.exp(2 * a * v) * mpmath.erfc(-a - v) / 2 for v in (u, -u))
        return a**2 + mpmath.log(scale * bracket / mpmath.sqrt(mpmath.pi))

    moment = jax.value_and_grad(lambda u, b: sj.LaplaceProposal(1, b).log_second_moment(u[None]), (0, 1))
    with mpmath.workdps(40):
        truth = [float(mpmath.diff(exact, (u, scale), order)) for order in [(0, 0), (1, 0), (0, 1)]]
    np.testing.assert_allclose(jax.tree.leaves(moment(u, scale)), truth, rtol=1e-9, atol=1e-14)


def test_a_wider_gaussian_reweights_where_the_standard_one_is_refused():
    f, x = sj.Halfspace([1.0], 0.2), [2.0]
    wide = sj.reweighted_ornstein_uhlenbeck(f, [0.0], 0.5, sj.GaussianProposal(1, 4.0), with_error=True)(x)
    assert wide.low < 2 * stats.norm.cdf(3.6) - 1 < wide.high < wide.low + 0.03
    for scale in (1.0, 0.7):  # at 0.7 the second moment is infinite
        with pytest.raises(sj.PrecisionError, match="standard error"):
            sj.reweighted_ornstein_uhlenbeck(f, [0.0], 0.5, sj.GaussianProposal(1, scale))(x)
