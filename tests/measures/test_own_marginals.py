"""Marginals and a family written as the manual says, against values from outside the library."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, special, stats

import smoothjax as sj


class Exponential(sj.Marginal):
    dim = 1
    support = (0.0, math.inf)

    def draw(self, key, n):
        return jax.random.exponential(key, (n, 1))

    def log_density(self, x):
        return 7.0 - x[0]


class Sheared(sj.Marginal):
    """(3 + a, a + b / 10) for standard normal a and b."""

    dim = 2

    def draw(self, key, n):
        return jax.random.normal(key, (n, 2)) @ jnp.array([[1.0, 1.0], [0.0, 0.1]]) + jnp.array([3.0, 0.0])

    def log_density(self, x):
        a = x[0] - 3
        return -(a**2 + 100 * (x[1] - a) ** 2) / 2 - math.log(2 * math.pi / 10)


class Die(sj.Marginal):
    dim, radius = 1, 6.0

    def draw(self, key, n):
        return 1.0 * jax.random.randint(key, (n, 1), 1, 7)

    def law(self):
        return sj.Atoms(np.arange(1.0, 7)[:, None], np.ones(6))


class Laguerre(sj.Family):
    def recurrence(self, count):
        return 2.0 * np.arange(count) + 1, np.arange(count) + 1.0


def power_of_x(n):
    return lambda x: x[0] ** n


def test_a_half_bounded_marginal_has_laguerres_errors():
    # The monic Laguerre polynomial of degree n has norm n!.
    assert sj.best_polynomial(power_of_x(6), 5, Exponential(), "l2").error == pytest.approx(720, rel=1e-9)
    # The best constant for x is the median, log 2, and E|x - log 2| = log 2.
    best = sj.best_polynomial(power_of_x(1), 0, Exponential())
    assert [best.error, best.lower_bound] == pytest.approx([math.log(2)] * 2, rel=1e-9)


def test_it_works_in_a_curve():
    curve = sj.error_curve(
        sj.Halfspace([1.0], 1.0),
        Exponential(),
        sigma=1.0,
        degrees=[0],
        methods=["best", "hermite"],
        norm="l2",
    )
    first, second = (
        integrate.quad(lambda x, k=k: (2 * stats.norm.cdf(x - 1) - 1) ** k * np.exp(-x), 0, 50)[0]
        for k in (1, 2)
    )
    at_zero = 2 * stats.norm.cdf(-1) - 1
    assert curve.errors["best"][0] == pytest.approx(math.sqrt(second - first**2), rel=1e-7)
    assert curve.errors["hermite"][0] ** 2 == pytest.approx(
        second - 2 * first * at_zero + at_zero**2, rel=1e-7
    )


def test_it_works_in_verify():
    options = {"concept": sj.Halfspace([1.0], 1.0), "eps": 0.5}

    class Narrow(sj.Marginal):
        dim, radius = 1, 0.1

        def draw(self, key, n):
            return jax.random.triangular(key, -0.1, 0.0, 0.1, (n, 1))

        def log_density(self, x):
            return jnp.log(0.1 - abs(x[0]))

    report = sj.verify("proposition16", marginal=Narrow(), **options)
    assert {check.verdict for check in report.checks} == {"holds"}


def test_noise_added_to_a_skewed_marginal_gives_the_exponentially_modified_normal():
    x = np.array([-3.0, 0.0, 0.7, 30.0])
    law = sj.Smoothed(Exponential(), 0.5).law()
    np.testing.assert_allclose(
        law.log_density_at(x[:, None]), stats.exponnorm(2, scale=0.5).logpdf(x), atol=1e-9
    )


def test_a_thin_marginal_in_the_plane():
    best = sj.best_polynomial(lambda x: x[0] * x[1], 1, Sheared(), "l2")
    assert best.estimate.low <= math.sqrt(2.01) <= best.estimate.high < 1.45  # the norm of a^2 - 1 + a b / 10
    with pytest.raises(ValueError, match="rotation_invariant"):
        sj.Smoothed(Sheared(), 1.0).law()


def test_a_discrete_marginal():
    assert sj.best_polynomial(power_of_x(1), 0, Die()).error == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("base", "changes", "cause"),
    [
        (Exponential, {"log_density": lambda self, x: -2 * x[0]}, "different laws"),
        (Exponential, {"log_density": sj.Marginal.log_density}, "defines no log_density"),
        (Exponential, {"draw": lambda self, key, n: jnp.zeros(n)}, "draw must return shape"),
        (Exponential, {"support": (-math.inf, math.inf)}, "is infinite"),
        (Sheared, {"log_density": lambda self, x: Sheared.log_density(self, x) + 0.5}, "must be normalised"),
        (sj.Marginal, {}, "abstract"),
    ],
)
def test_a_faulty_subclass_is_told_why(base, changes, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        type("Faulty", (base,), changes)().law()


def test_a_family_of_ones_own():
    p, x = sj.Polynomial([0.0, 0.0, 0.0, 1.0], sj.Basis(Laguerre(), 0.0, 1.0)), np.array([0.3, 4.0])
    np.testing.assert_allclose((p * p)(x[:, None]), special.eval_laguerre(3, x) ** 2, rtol=1e-11)
    np.testing.assert_allclose(p.to_numpy()(x), -special.eval_laguerre(3, x), rtol=1e-11)
    np.testing.assert_allclose(Laguerre().gauss(5), special.roots_laguerre(5), rtol=1e-11)


def test_families_of_one_name_differ_by_their_recurrence():
    class Shifted(Laguerre):
        def __init__(self, shift):
            self.shift = shift

        def recurrence(self, count):
            return np.add(super().recurrence(count), [[self.shift], [0.0]])

    values = [float(sj.Polynomial([0.0, 1.0], sj.Basis(Shifted(s), 0.0, 1.0))([3.0])) for s in (0.0, 1.0)]
    assert values == [2.0, 1.0]
