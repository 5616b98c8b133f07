import itertools

import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from scipy import special

import smoothjax as sj
from smoothjax.polynomials import CHEBYSHEV, HERMITE, LEGENDRE, multi_indices, term_count, term_degrees
from smoothjax.polynomials.indices import positions


@pytest.mark.parametrize(("dim", "degree"), [(1, 0), (1, 7), (2, 5), (3, 4), (7, 2), (4, 0)])
def test_terms_are_graded_and_lexicographic(dim, degree):
    words = (w for n in range(degree + 1) for w in itertools.combinations_with_replacement(range(dim), n))
    expected = np.array([[word.count(axis) for axis in range(dim)] for word in words])
    np.testing.assert_array_equal(multi_indices(dim, degree), expected)
    np.testing.assert_array_equal(term_degrees(dim, degree), expected.sum(axis=1))
    np.testing.assert_array_equal(positions(expected), np.arange(term_count(dim, degree)))


def test_too_many_terms_are_refused_with_their_count():
    with pytest.raises(ValueError, match="268,318,178,226 terms"):
        multi_indices(500, 5)


def test_families_match_scipy():
    t, n = np.linspace(-1, 1, 9)[:, None], np.arange(31)
    expected = {
        LEGENDRE: special.eval_legendre(n, t) * np.sqrt(2 * n + 1),
        CHEBYSHEV: special.eval_chebyt(n, t) * np.where(n, np.sqrt(2), 1),
        HERMITE: special.eval_hermitenorm(n, t) / np.sqrt(special.factorial(n)),
    }
    for family, values in expected.items():
        np.testing.assert_allclose(family.values(t[:, 0], 30), values, atol=1e-12)
        np.testing.assert_allclose(family.values(jnp.asarray(t[:, 0]), 30), values, atol=1e-12)


def test_hermite_of_degree_1000_does_not_overflow_in_float32():
    exact = mpmath.hermite(1000, 3 / mpmath.sqrt(2)) / 2**500 / mpmath.sqrt(mpmath.factorial(1000))
    value = HERMITE.values(jnp.float32(3), 1000)[-1]
    assert value.dtype == jnp.float32
    assert float(value) == pytest.approx(float(exact), rel=1e-3)


@pytest.mark.parametrize("family", [LEGENDRE, CHEBYSHEV, HERMITE])
def test_gauss_rule_makes_the_family_orthonormal(family):
    nodes, weights = family.gauss(600)
    values = family.values(nodes, 100)
    np.testing.assert_allclose(values.T @ (weights[:, None] * values), np.eye(101), atol=1e-10)


def test_features_are_products_on_host_and_device():
    x = np.random.default_rng(0).uniform(0, 2, (2, 1500, 3))
    indices = multi_indices(3, 4)
    expected = np.prod(
        special.eval_legendre(indices, x[..., None, :] - 1) * np.sqrt(2 * indices + 1), axis=-1
    )
    basis = sj.Basis.legendre([0, 0, 0], 2)
    assert isinstance(basis.features(x, 4), np.ndarray)
    np.testing.assert_allclose(basis.features(x, 4), expected, atol=1e-12)
    np.testing.assert_allclose(basis.features(jnp.asarray(x), 4), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: sj.Basis.legendre(1, 1), "below high"),
        (lambda: sj.Basis.hermite([0, 0], [1, 1, 1]), "one length"),
        (lambda: sj.Basis.hermite(0, 0), "positive"),
        (lambda: sj.Basis.hermite([0, 0], 1).features(np.zeros(3), 1), r"shape \(\.\.\., 2\)"),
    ],
)
def test_bad_bases_name_the_cause(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()
