import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import smoothjax as sj


def search(*arguments, samples=64, **options):
    return sj.check_bound(*arguments, samples=samples, **options).checks[0]


def test_it_finds_the_failure_of_lemma_14_for_a_32_bit_caller():
    def error(alpha, eps):
        terms = jnp.ceil(100 * alpha**2 * jnp.log(1 / eps)).astype(int)
        return sj.exp_taylor_error(alpha, np.arange(1, 65))[jnp.minimum(terms, 64) - 1]

    with jax.enable_x64(False):
        check = search(error, lambda alpha, eps: eps, {"alpha": (0, 1), "eps": (1e-6, 0.1)}, samples=1024)
    assert (check.verdict, check.evidence, check.ok) == ("fails", "numerical", False)
    alpha, eps = check.parameters.values()
    assert 100 * alpha**2 * np.log(1 / eps) <= 1 and check.ratio > 1e4
    assert check.measured == pytest.approx(2 * math.erf(alpha / math.sqrt(8)))  # the error of one term


def test_ascent_finds_a_counterexample_that_the_sweep_misses():
    def bump(a, b, c):
        return 1.0001 * jnp.exp(-((a - 0.3) ** 2) - (b - 0.6) ** 2 - (c - 0.7) ** 2)

    problem = (bump, lambda **_: 1, dict.fromkeys("abc", (0, 1)))
    missed, found = search(*problem, steps=0), search(*problem)
    assert (missed.verdict, found.verdict) == ("holds", "fails")
    assert "not a certificate" in missed.untested
    assert found.parameters == pytest.approx({"a": 0.3, "b": 0.6, "c": 0.7}, abs=1e-3)
    assert found.text[2] == "1+1e-04"


def test_a_sharp_bound_with_negative_sides_holds():
    check = search(lambda t: jnp.log(t), lambda t: t - 1, {"t": (0.01, 0.9)})
    assert (check.verdict, check.parameters["t"]) == ("holds", pytest.approx(0.9))


def test_cancellation_and_nan_are_not_counterexamples():
    cancelling = search(lambda t: 1 - jnp.cos(t), lambda t: t**2 / 2, {"t": (1e-8, 1)}, steps=0)
    undefined = search(lambda t: jnp.sqrt(t), lambda t: 2, {"t": (-1, 1)}, steps=0)
    assert (cancelling.verdict, undefined.verdict) == ("inconclusive", "inconclusive")
    assert "NaN" in undefined.note


def test_ranges_and_numbers_arrive_concrete():
    box = {"t": (0, 1), "n": range(1, 3), "top": 2.1}
    check = search(lambda t, n, top: sum([t] * n) + 0.5, lambda t, n, top: top, box, steps=0)
    assert (check.verdict, check.parameters) == ("fails", {"t": 1, "n": 2, "top": 2.1})


@pytest.mark.parametrize(
    ("measured", "box", "message"),
    [
        (lambda t: t, {"t": (1, 0)}, "low <= high"),
        (lambda t: t, {"t": (0, np.inf)}, "finite"),
        (lambda t: t, {"t": (0, 1, 2)}, r"\(low, high\)"),
        (lambda t: t, {"t": 1}, "at least one interval"),
        (lambda t: t, [(0, 1)], "dict"),
        (lambda t, n: t, {"t": (0, 1), "n": range(10**6)}, "cases"),
        (lambda s: s, {"t": (0, 1)}, "take t by keyword"),
        (lambda t: np.exp(t), {"t": (0, 1)}, "JAX functions"),
        (lambda t: t * jnp.ones(2), {"t": (0, 1)}, "one real number"),
        (1.0, {"t": (0, 1)}, "functions"),
    ],
)
def test_bad_input_names_its_cause(measured, box, message):
    with pytest.raises(ValueError, match=message):
        search(measured, lambda **_: 1.0, box)
