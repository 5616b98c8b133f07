import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy import stats
from scipy.special import factorial, ndtr

import smoothjax as sj
from smoothjax.core import adaptive
from smoothjax.paper.subexponential.appendix import printed_parameters
from smoothjax.paper.subexponential.own_proposal import RadialProfile

HALFSPACE = sj.Halfspace([1.0], 0.3)
HEAVY = sj.SubExponential(1, 0.5)


def build(marginal=HEAVY, eps=1e-3, **options):
    return sj.subexponential_polynomial(HALFSPACE, [0.0], 1.0, marginal, eps, **options)


def in_multiprecision(built):
    """The polynomial from its definition, summed as written."""
    cut, jump, half = mpmath.mpf(built.cut), mpmath.mpf(0.3), mpmath.mpf(built.reach) ** 2 / 4

    def moment(a, end):
        return (
            mpmath.gammainc((a + 1) / 2, 0, end**2 / 2) * 2 ** mpmath.mpf(a / 2 - 1) / mpmath.sqrt(mpmath.pi)
        )

    series = [
        2 * (a % 2 * moment(a, cut) - moment(a, jump)) / mpmath.factorial(a) for a in range(built.terms)
    ]
    factor = [
        (2 - (j == 0)) * mpmath.exp(-half) * mpmath.besseli(j, half) for j in range(built.factor_degree + 1)
    ]

    def p(v):
        y, current, previous, total = 1 - v * v / (2 * half), 1, 1 - v * v / (2 * half), 0
        for coef in factor:
            total, current, previous = total + coef * current, 2 * y * current - previous, current
        return total * sum(coef * v**a for a, coef in enumerate(series))

    return p


def midpoint_error(built, end, steps):
    with mpmath.workdps(80):
        p, step = in_multiprecision(built), mpmath.mpf(2 * end) / steps
        nodes = [-end + (i + 0.5) * step for i in range(steps)]
        total = sum(abs(p(v) + 1 - 2 * mpmath.ncdf(v - 0.3)) * mpmath.exp(-(abs(v) ** 1.5)) for v in nodes)
        return float(total * step / (2 * mpmath.gamma(mpmath.mpf(5) / 3)))


def test_values_and_error_match_multiprecision():
    built = build()
    x = np.array([0.0, -0.7, 3.0, -8.0, built.reach, 1.3 * built.reach])
    with mpmath.workdps(80):
        p = in_multiprecision(built)
        truth = [float(p(mpmath.mpf(v))) for v in x]
    np.testing.assert_allclose(built.polynomial(x[:, None]), truth, rtol=1e-9)
    assert built.error.value == pytest.approx(midpoint_error(built, 45, 900), rel=0.01)
    assert built.degree == 2 * built.factor_degree + built.terms - 1


@pytest.mark.parametrize(
    ("marginal", "eps", "most"),
    [
        (sj.SubExponential(1, 1.0, 0.5), 1e-6, 40),
        (sj.Gaussian(1, np.sqrt(2)), 1e-3, 250),
        (HEAVY, 1e-1, 40),
        (HEAVY, 1e-6, 500),
        (sj.UniformBall(1, 3.0), 1e-3, 70),
        (sj.Laplace(1, 0.1), 1e-2, 20),
    ],
)
def test_automatic_parameters_reach_eps(marginal, eps, most):
    built = build(marginal, eps)
    assert built.status == "reached"
    assert built.error.low <= built.bound <= 1.01 * eps
    assert built.degree <= most


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"reach": 6, "terms": 60, "factor_degree": 20}, 1e22),
        ({"reach": 6, "terms": 60, "factor_degree": 160}, 1e119),
        ({"reach": 30, "terms": 160, "factor_degree": 120}, 1e58),
    ],
)
def test_raising_one_degree_alone_is_reported_as_a_failure(options, size):
    with pytest.warns(UserWarning, match="beyond reach"):
        built = build(cut=7, **options)
    assert built.status == "failed"
    assert size / 10 < built.error.value < size * 10


def test_a_sample_would_miss_the_failure():
    with pytest.warns(UserWarning, match="samples may never land"):
        built = build(cut=7, reach=6, terms=60, factor_degree=20)
    x = np.random.default_rng(0).uniform(-3, 3, (6, 1))
    assert abs(built.polynomial(x) - (2 * ndtr(x[:, 0] - 0.3) - 1)).max() < 1e-3
    assert built.error.value == pytest.approx(midpoint_error(built, 40, 160), rel=1e-3)
    assert build(cut=7, reach=40, terms=60, factor_degree=160).tail_error < 1e-12


def test_the_appendix_parameters_are_the_least_that_its_inequalities_allow():
    eps, scale = 0.1, 0.1
    built, ours = (build(sj.Gaussian(1, scale), eps, parameters=name) for name in ("appendix", "ours"))
    assert built.status == "reached" and built.error.value <= built.bound <= eps
    assert built.degree > 5 * ours.degree

    # The proof's three bounds, from their definitions on a grid.
    u, step = np.linspace(-1.5, 1.5, 601, retstep=True)
    s, mass = np.linspace(-8, 8, 4001), stats.norm.pdf(u, scale=scale) * step
    root = np.trapezoid(stats.norm.pdf(s, u[:, None]) ** 4 / stats.laplace.pdf(s) ** 3, s) ** 0.5
    assert mass @ root * np.sqrt(2 * np.exp(-built.cut)) == pytest.approx(eps**2 / 8, rel=1e-4)
    shorter, chosen = (
        2 * (mass * root) @ (built.cut * u) ** (2 * m) / factorial(m) ** 2 for m in built.terms - np.r_[1, 0]
    )
    assert chosen <= eps**2 / 8 < shorter
    with mpmath.workdps(60):
        half = mpmath.mpf(built.reach) ** 2 / 4
        dropped = [(j, 2 * mpmath.exp(-half) * mpmath.besseli(j, half)) for j in range(99)]
        dropped = dropped[built.factor_degree + 1 :][:25]
        gaps = [float(sum(c * mpmath.chebyt(j, 1 - v * v / (2 * half)) for j, c in dropped)) for v in u[::10]]
    sums = sum(abs(built.cut * u) ** i for i in range(built.terms))
    assert 1.1016 * np.sqrt(10 * mass[::10] @ np.array(gaps) ** 4 * (mass @ sums**4)) <= eps**2 / 4


def test_the_printed_formulas():
    logs = printed_parameters(alpha=1.0, width=2.0, rank=1, eps=0.1, constant=1.0)
    cut = 2**8 * np.log(800)
    assert np.exp(logs[:2]) == pytest.approx([cut, (2 * cut) ** 6 * np.log(800)])
    assert logs.log_stated_degree == pytest.approx(512 * np.log(2 * np.log(100)))
    assert logs.log_terms < logs.log_degree < logs.log_stated_degree
    with pytest.warns(UserWarning, match="against eps"):  # so narrow that the formula cuts near 0
        built = build(sj.SubExponential(1, 1.0, 0.02), 0.1, parameters="appendix", constant=1)
    assert built.status == "failed" and built.cut == pytest.approx(0.02**8 * np.log(800))


def test_two_dimensions():
    box, z = sj.Box([-0.3, -1.0], [0.5, np.inf]), np.array([0.2, -0.4])
    built = sj.subexponential_polynomial(box, z, 0.6, sj.Gaussian(2, 0.4), 1e-3)
    assert built.status == "reached"
    x = 0.4 * np.random.default_rng(0).standard_normal((6, 2))
    inner = x + 0.8 * z
    truth = 2 * np.prod(ndtr((box.high - inner) / 0.6) - ndtr((box.low - inner) / 0.6), axis=1) - 1
    np.testing.assert_allclose(built.polynomial(x), truth, atol=1e-3)


@adaptive
def test_gradients_agree_with_differences():
    check_grads(build().polynomial, (np.array([[0.0], [-0.7], [3.0]]),), order=1, modes=["rev"], eps=1e-6)


def test_a_32_bit_caller_gets_a_differentiable_polynomial():
    with jax.enable_x64(False):
        built = build(eps=1e-6)
        value, slope = jax.jit(jax.value_and_grad(built.polynomial))(np.zeros(1))
    assert built.status == "reached"
    np.testing.assert_allclose([value, slope[0]], [2 * ndtr(-0.3) - 1, 0.76277563], rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: build(sj.SubExponential(1, 0.5, 4.0), 1e-6), "too wide or heavy"),
        (lambda: build(parameters="paper"), "'ours' or 'appendix'"),
        (lambda: build(constant=2.0), "belongs to"),
        (lambda: build(parameters="appendix"), "too wide or heavy"),
        (lambda: build(parameters="appendix", constant=1.0), "cannot be built"),
        (lambda: build(sj.Laplace(1), parameters="appendix", constant=1.0), "marginal's tail"),
        (lambda: build(sj.CustomMarginal.from_scipy(stats.t(9))), "moment of degree"),
        (lambda: build(eps=0.0), "eps must be positive"),
        (lambda: build(terms=10**5), "terms must be at most"),
        (lambda: build(sj.Gaussian(3)), "marginal has dim 3"),
        (lambda: sj.subexponential_polynomial(sj.Parity(3), np.zeros(3), 1.0, sj.Gaussian(3)), "1 or 2"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def proposal_with(log_density, dim=1):
    class Own(sj.Proposal):
        sample = log_second_moment = None

        def log_density(self, s):
            return log_density(jnp.asarray(s)).sum(-1)

    return Own(dim)


def test_a_proposal_of_ones_own_sets_the_appendix_parameters():
    eps, scale, own = 0.1, 0.1, proposal_with(lambda s: jax.scipy.stats.logistic.logpdf(s, scale=0.6))
    built, law = (
        build(sj.Gaussian(1, scale), eps, parameters="appendix", proposal=own),
        stats.logistic(0, 0.6),
    )
    assert built.status == "reached" and built.error.value <= built.bound <= eps
    u, step = np.linspace(-1.5, 1.5, 601, retstep=True)
    s, mass = np.linspace(-8, 8, 4001), stats.norm.pdf(u, scale=scale) * step
    root = np.trapezoid(stats.norm.pdf(s, u[:, None]) ** 4 / law.pdf(s) ** 3, s) ** 0.5
    assert 0.9 < mass @ root * np.sqrt(2 * law.sf(built.cut)) / (eps**2 / 8) <= 1
    assert build(eps=0.1, proposal=own).degree == build(eps=0.1).degree  # Q cancels


@pytest.mark.parametrize("dim", [1, 2])
def test_the_moments_of_a_proposal_by_quadrature(dim):
    q, radii = sj.GaussianProposal(dim, 1.2), np.array([0.0, 0.5, 3.0, 20.0])
    profile = RadialProfile(q, dim)
    exact = q.log_second_moment(radii[:, None] * np.eye(dim)[0])
    np.testing.assert_allclose(profile.log_moments(2, radii), exact, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("marginal", "proposal", "parameters", "words"),
    [
        (HEAVY, sj.GaussianProposal(1, 3.0), "ours", "too light"),
        (sj.Gaussian(1, 0.72), sj.GaussianProposal(1), "ours", "too light"),  # finite below sqrt(1/2)
        (sj.UniformBall(1), sj.GaussianProposal(1, 0.8), "appendix", "too light"),  # needs sqrt(3/4)
        (sj.Gaussian(1, 0.1), proposal_with(jax.scipy.stats.cauchy.logpdf), "appendix", "too heavy"),
        (HEAVY, proposal_with(lambda s: jax.scipy.stats.uniform.logpdf(s, -5, 10)), "ours", "positive"),
        (HEAVY, proposal_with(lambda s: -abs(s)), "ours", "mass 1"),
        (HEAVY, sj.LaplaceProposal(2), "ours", "dim 2"),
        (HEAVY, "laplace", "ours", "must be a Proposal"),
    ],
)
def test_a_proposal_that_cannot_work_is_refused(marginal, proposal, parameters, words):
    with pytest.raises(ValueError, match=words):
        build(marginal, 0.1, proposal=proposal, parameters=parameters)
