import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import polynomial as series

import smoothjax as sj
from smoothjax.core import adaptive
from smoothjax.polynomials import HERMITE, term_count

POINTS = np.random.default_rng(0).uniform(-1, 1, (20, 3))
BASES = [
    sj.Basis.legendre([-1, -2, -1], [1, 1, 3]),
    sj.Basis.chebyshev([-2, -2, -2], 1.5),
    sj.Basis(HERMITE, [0.1, -0.2], [1.0, 2.0], frame=[[1.0, 2.0, 0.0], [0.0, -1.0, 0.5]]),
]


def random_polynomial(basis, degree, seed=0):
    return sj.Polynomial(np.random.default_rng(seed).normal(size=term_count(basis.rank, degree)), basis)


def on_host(p, x=POINTS):
    return p.basis.features(x, p.degree) @ p.coef


@pytest.mark.parametrize("basis", BASES)
def test_arithmetic_agrees_with_arithmetic_on_values(basis):
    p, q = random_polynomial(basis, 3), random_polynomial(BASES[2], 4, seed=1)
    combined = (np.float64(2) * p * q - p / 4 + 1) ** 2 + (3 - q)
    a, b = on_host(p), on_host(q)
    assert combined.degree == 14
    np.testing.assert_allclose(on_host(combined), (2 * a * b - a / 4 + 1) ** 2 + 3 - b, rtol=1e-6)


@pytest.mark.parametrize("basis", BASES)
@adaptive
def test_derivative_agrees_with_autodiff(basis):
    p = random_polynomial(basis, 5)
    slopes = np.stack([on_host(p.derivative(axis)) for axis in range(3)], axis=-1)
    np.testing.assert_allclose(slopes, jax.vmap(jax.grad(p))(POINTS), rtol=1e-10)
    assert p.derivative().degree == 4


@pytest.mark.parametrize("kind", [series.Legendre, series.Chebyshev, series.HermiteE])
def test_product_of_high_degree_matches_numpy(kind):
    basis = sj.Polynomial.from_numpy(kind([1.0], [0, 3])).basis
    p, q = random_polynomial(basis, 30), random_polynomial(basis, 40, seed=1)
    expected = sj.Polynomial.from_numpy(p.to_numpy() * q.to_numpy()).coef
    np.testing.assert_allclose((p * q).coef, expected, atol=1e-12 * abs(expected).max())


@pytest.mark.parametrize("kind", ["Polynomial", "Legendre", "Chebyshev", "Hermite", "HermiteE", "Laguerre"])
def test_numpy_round_trip(kind):
    source = getattr(series, kind)([1.0, -2.0, 0.5, 3.0], domain=[4, 1])
    p, t = sj.Polynomial.from_numpy(source), np.linspace(0, 5, 7)
    np.testing.assert_allclose(p(t[:, None]), source(t), atol=1e-12)
    np.testing.assert_allclose(p.to_numpy()(t), source(t), atol=1e-12)


def test_monomials_and_truncation():
    x, y = sj.Polynomial.variables(2)
    p = ((x - 2 * y) ** 2 + 3 * y - 1).convert(sj.Basis.hermite([1, 2], [3, 4]))
    np.testing.assert_allclose(p.monomial_coefficients(), [-1, 0, 3, 1, -4, 4], atol=1e-12)
    np.testing.assert_allclose((x**3).truncate(2).monomial_coefficients(), [0, 0.6, 0, 0, 0, 0], atol=1e-15)


@pytest.mark.parametrize("basis", BASES[1:])
def test_interpolation_recovers_a_polynomial(basis):
    p = random_polynomial(basis, 5)
    np.testing.assert_allclose(sj.Polynomial.interpolate(p, 5, basis).coef, p.coef, atol=1e-12)


def test_arithmetic_is_differentiable_in_the_coefficients():
    p = random_polynomial(sj.Basis.legendre(-1, 2), 3)
    gradient = jax.jit(jax.grad(lambda p: (p * p).coef[0]))(p)  # the mean square, by orthonormality
    np.testing.assert_allclose(gradient.coef, 2 * p.coef, atol=1e-12)


def test_many_points_are_evaluated_in_blocks():
    p = random_polynomial(BASES[0], 10)
    x = np.random.default_rng(1).uniform(-1, 1, (4001, 2, 3))
    np.testing.assert_allclose(p(x), on_host(p, x), atol=1e-10)


@pytest.mark.parametrize("basis", [sj.Basis.legendre(1.7e9, 1.7e9 + 20), sj.Basis.hermite(1.7e9, 3.0)])
def test_float32_values_lie_within_their_error_despite_an_offset(basis):
    p, x = random_polynomial(basis, 60), 1.7e9 + np.linspace(0, 20, 2001)[:, None]
    with jax.enable_x64(False):
        estimate = p(x, with_error=True)
    assert estimate.value.dtype == jnp.float32
    assert np.all(abs(np.asarray(estimate.value) - on_host(p, x)) <= estimate.error)
    assert np.median(estimate.error) < 0.05 * np.median(abs(on_host(p, x)))


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda: sj.Polynomial(np.ones(5), BASES[0]), "degree 2 takes 10"),
        (lambda: random_polynomial(BASES[2], 2) + random_polynomial(BASES[0], 2), "outside the other frame"),
        (lambda: sj.Polynomial.variables(1)[0] * sj.Polynomial.variables(2)[0], "different dimensions"),
        (lambda: random_polynomial(BASES[0], 2).to_numpy(), "one variable"),
        (lambda: random_polynomial(BASES[0], 2) ** -1, "at least 0"),
        (lambda: random_polynomial(BASES[0], 60) ** 2, "work limit"),
    ],
)
def test_bad_requests_name_the_cause(act, cause):
    with pytest.raises(ValueError, match=cause):
        act()


LINE, WIDE = sj.Basis.hermite(0.0, 1.0), sj.Basis.hermite(np.zeros(10**5), 1.0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sj.Polynomial.variables(10**9), "at most 10,000"),
        (lambda: sj.Polynomial.variables(1)[0] ** 10**9, "at most 100,000"),
        (lambda: sj.Polynomial.variables(1)[0] ** 90_000, "work limit of"),
        (lambda: sj.Polynomial.variables(2)[0] ** 2000, "work limit of"),
        (lambda: sj.Polynomial.interpolate(jnp.sum, 10**6, LINE), "at most 20,000"),
        (lambda: LINE.features(jnp.zeros(1), 10**9), "at most 100,000"),
        (lambda: LINE.features(np.zeros((10**6, 1)), 10**5), "limit of 4,294,967,296"),
        (lambda: WIDE.features(np.zeros(10**5), 10**5), "limit of 5,000,000"),
        (lambda: sj.Basis("hermite", 0.0, 1.0), "must be a Family"),
        (lambda: sj.Polynomial([1.0], LINE).convert("legendre"), "must be a Basis"),
        (lambda: sj.Polynomial([1.0], LINE)([0.0], with_error="no"), "True or False"),
    ],
)
def test_absurd_sizes_and_wrong_types_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_huge_requests_with_a_small_answer_are_met():
    assert (sj.Polynomial([-1.0], LINE) ** (10**9 + 1)).coef == [-1.0]
    assert sj.Polynomial(np.ones(10**5 + 1), WIDE).truncate(10**9).degree == 1


def test_terms_that_cancel_keep_their_digits_in_32_bits():
    x = np.linspace(-0.2, 0.2, 9)[:, None]
    small_inside = series.Chebyshev.basis(10, domain=[-0.2, 0.2])  # 5e9 at the ends of [-1, 1]
    p = sj.Polynomial.from_numpy(small_inside.convert(domain=[-1, 1], kind=series.Legendre))
    with jax.enable_x64(False):
        values = p(x)
    assert values.dtype == np.float32
    np.testing.assert_allclose(values, small_inside(x[:, 0]), atol=1e-4)
