"""Bit flips, against the sum over all sets of flips and against exact fractions."""

import itertools
import math
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import smoothjax as sj

CORNERS = np.array(list(itertools.product([-1.0, 1.0], repeat=5)))
DISTANCES = (5 - CORNERS @ CORNERS.T).astype(int) // 2
X = sj.Polynomial.variables(5)
FUNCTIONS = {
    "symmetric": sj.Symmetric([0.3, -1, 2, 0, 5, 1]),
    "blocks": sj.Halfspace([1, -1, 2, 2, 0], 1.0),
    "junta": sj.Embedded(sj.Parity(2), np.eye(5)[[4, 1]]),
    "plain": lambda x: jnp.sin(x @ np.arange(5.0)) + x[..., 0],
    "polynomial": (X[0] + 2 * X[3]) ** 3 * X[1] + X[2] ** 2,
    "with a frame": sj.Polynomial(
        [1, 2, 3, 4], sj.Basis(sj.Basis.hermite(0, 1).family, 0, 2, np.ones((1, 5)))
    ),
    "smoothed": sj.gaussian_smooth(sj.Parity(5), 0.8),
}


def transitions(rate, order=0):
    """The chance of going from each corner to each other, or a derivative of it."""
    r = np.polynomial.Polynomial([0, 1])
    return np.array([(r**k * (1 - r) ** (5 - k)).deriv(order)(rate) for k in range(6)])[DISTANCES]


def majority(bits):
    return sj.Symmetric(np.sign(np.arange(bits + 1) - bits / 2))


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.slow
def test_values_and_derivatives_are_those_of_the_sum_over_flips(name):
    f, rates = FUNCTIONS[name], [0, 0.2, 0.5, 0.9, 1]
    values, weights = np.asarray(f(CORNERS)), np.cos(np.arange(32))

    def total(rate):
        return weights @ sj.bit_flip(f, rate)(CORNERS)

    for order, fn in enumerate([total, jax.grad(total), jax.hessian(total)][: 3 if name == "junta" else 2]):
        truth = [weights @ transitions(rate, order) @ values for rate in rates]
        np.testing.assert_allclose(jax.jit(jax.vmap(fn))(np.array(rates)), truth, atol=1e-9)
    twice = sj.bit_flip(sj.bit_flip(f, 0.1), 0.7)(CORNERS)
    np.testing.assert_allclose(twice, transitions(0.1) @ transitions(0.7) @ values, atol=1e-12)


def test_gradients_reach_the_values_and_what_a_function_closes_over():
    by_count = jax.grad(lambda values: sj.bit_flip(sj.Symmetric(values), 0.25)(np.ones(2)))(jnp.zeros(3))
    assert by_count.tolist() == pytest.approx([1 / 16, 6 / 16, 9 / 16])
    scaled = jax.jit(jax.grad(lambda c: sj.bit_flip(lambda x: c * x[0] * x[1], 0.25)(np.ones(3))))(2.0)
    assert scaled == pytest.approx(0.25)


@pytest.mark.parametrize(("wide", "width"), [(True, 1e-12), (False, 3e-4)])
def test_the_interval_holds_the_exact_fraction_under_jit(wide, width):
    bits, ones, rate = 501, 270, Fraction(1, 8)

    def chances(count, p):
        return [math.comb(count, k) * p**k * (1 - p) ** (count - k) for k in range(count + 1)]

    gained = chances(bits - ones, rate)
    at_least = list(itertools.accumulate(gained[::-1]))[::-1] + [0] * bits
    truth = 2 * sum(p * at_least[max(251 - k, 0)] for k, p in enumerate(chances(ones, 1 - rate))) - 1
    with jax.enable_x64(wide):
        x = np.where(np.arange(bits) < ones, 1, -1)
        found = jax.jit(lambda rate: sj.bit_flip(majority(bits), rate, with_error=True)(x))(0.125)
    assert float(found.low) < truth < float(found.high) < float(found.low) + width


def test_a_tiny_value_keeps_its_digits():
    both = sj.bit_flip(sj.Symmetric(np.arange(201) == 200), 0.1)
    assert both(-np.ones(200)) == pytest.approx(1e-200, rel=1e-12, abs=0)


def test_a_sensitivity_that_underflows_is_in_its_interval():
    with jax.enable_x64(False):
        found = sj.noise_sensitivity(sj.Symmetric(np.arange(201) > 0), rate=0.1, with_error=True)
    assert float(found.low) < 2.0**-199 * (1 - 0.9**200) < float(found.high) < 1e-30


@pytest.mark.parametrize(("bits", "stability"), [(101, 0.5946065578), (1001, 0.5907591342)])
def test_the_noise_stability_of_majority(bits, stability):
    assert 1 - sj.noise_sensitivity(majority(bits), rate=0.1) == pytest.approx(stability, abs=1e-10)
    weights = sj.spectrum(majority(bits), 101, sj.Hypercube(bits)).weights
    assert weights @ 0.8 ** np.arange(102) == pytest.approx(stability, abs=1e-10)


def test_the_sensitivity_under_a_bias_and_the_total_influence():
    f, weights = FUNCTIONS["blocks"], np.where(CORNERS > 0, 0.3, 0.7).prod(axis=1)
    truth = weights @ (transitions(0.2) * abs(f(CORNERS)[:, None] - f(CORNERS))).sum(axis=1)
    assert sj.noise_sensitivity(f, rate=0.2, marginal=sj.Hypercube(5, 0.3)) == pytest.approx(truth)
    influence = jax.grad(lambda rate: sj.noise_sensitivity(majority(11), rate=rate))(0.0) / 2
    assert influence == pytest.approx(11 * math.comb(10, 5) / 2**10)


@pytest.mark.slow
def test_what_has_no_table_is_sampled_with_its_derivative():
    hidden, x = sj.CustomConcept(lambda x: jnp.sign(x.sum()), 21), np.where(np.arange(21) < 13, 1, -1)

    def smoothed(f, rate, **options):
        return sj.bit_flip(f, rate, **options)(x)

    def sensitivity(f, rate, **options):
        return sj.noise_sensitivity(f, rate=rate, **options)

    for measure, rate in (smoothed, 0.2), (smoothed, 0.5), (sensitivity, 0.0), (sensitivity, 0.1):
        value, derivative = jax.value_and_grad(measure, 1)(majority(21), rate)
        found = measure(hidden, rate, with_error=True, samples=2**15)
        assert found.evidence == "statistical" and found.low < value < found.high < found.low + 0.04
        assert jax.grad(measure, 1)(hidden, rate, samples=2**15) == pytest.approx(float(derivative), abs=0.3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sj.bit_flip(majority(3), 1.5), "between 0 and 1"),
        (lambda: sj.bit_flip(3, 0.1), "must be a concept or a JAX function"),
        (lambda: sj.bit_flip(majority(3), 0.1)([0.5, 1, 1]), "defined on the cube"),
        (lambda: sj.bit_flip(majority(3), 0.1)([1, 1]), "must have shape"),
        (lambda: sj.noise_sensitivity(majority(3), 0.1), "rate="),
        (lambda: sj.noise_sensitivity(majority(3), 0.1, rate=0.1), "either rho"),
        (lambda: sj.noise_sensitivity(jnp.sum, rate=0.1), "needs marginal="),
        (lambda: sj.noise_sensitivity(majority(3), rate=0.1, marginal=sj.Hypercube(4)), "dimension 3"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
