import copy
import itertools
import operator
import pickle
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import smoothjax as sj
from smoothjax.core import (
    as_count,
    as_flag,
    as_key,
    as_number,
    as_positive,
    binomial_estimate,
    in_float64,
    refuse_unless,
)
from smoothjax.core.blocks import map_blocks
from smoothjax.core.roots import least_integer, narrow_brackets


def test_binomial_interval_has_the_stated_tails():
    estimate = binomial_estimate(3, 40)
    assert stats.binom.cdf(3, 40, estimate.high) == pytest.approx(0.025)
    assert stats.binom.sf(2, 40, estimate.low) == pytest.approx(0.025)
    assert estimate.error == pytest.approx(estimate.high - 3 / 40)


def test_refusal_raises_on_concrete_input_and_poisons_traced_input():
    def guarded(x):
        return refuse_unless(x < 1, 2 * x, "too large")

    with pytest.raises(sj.PrecisionError, match="too large"):
        guarded(3.0)
    values, slopes = jax.vmap(jax.value_and_grad(guarded))(jnp.array([0.5, 3.0]))
    np.testing.assert_array_equal(values, [1.0, np.nan])
    np.testing.assert_array_equal(slopes, [2.0, np.nan])


def test_host_functions_leave_the_flag_as_it_was():
    with jax.enable_x64(False):
        assert in_float64(lambda: jnp.ones(1).dtype)() == jnp.float64
        assert jnp.ones(1).dtype == jnp.float32


def test_every_form_of_a_seed_gives_the_same_key():
    keys = [jax.random.key_data(as_key(seed)) for seed in (7, jax.random.key(7), jax.random.PRNGKey(7))]
    np.testing.assert_array_equal(keys, [[0, 7]] * 3)


@pytest.mark.parametrize(
    "build",
    [lambda: sj.Halfspace([0.1, 0.2], 0.1), lambda: sj.Polynomial([1, 2, 3], sj.Basis.hermite([0, 1], 2))],
)
def test_one_object_serves_both_precisions(build):
    f, kept_traces = build(), []
    for x64 in (False, True, False):
        with jax.enable_x64(x64):
            kept_traces.append(jax.jit(lambda x: f(x)))
            assert kept_traces[-1](jnp.ones(2)) == pytest.approx(float(f([1.0, 1.0])))


def test_a_misspelt_field_is_refused():
    with pytest.raises(ValueError, match=r"no field 'raduis' \(did you mean 'radius'"):
        sj.Ball([0.0], 1.0).replace(raduis=2.0)


@pytest.mark.parametrize(
    ("check", "value", "cause"),
    [
        (as_positive, 0.0, "positive"),
        (as_positive, np.inf, "finite"),
        (as_number, "0.5", "a number"),
        (as_number, [1.0, 2.0], "a single number"),
        (as_flag, "no", "True or False"),
        (lambda value, name: as_count(value, name, most=10**6), 10**9, "at most 1,000,000"),
    ],
)
def test_a_bad_option_is_named_with_its_cause(check, value, cause):
    with pytest.raises(ValueError, match=f"option must be .*{cause}"):
        check(value, "option")


def test_a_module_is_frozen_and_survives_copying_and_pickling():
    f = sj.Ball([0.0, 1.0], 2.0)
    with pytest.raises(AttributeError):
        f.radius = 3.0
    for twin in (copy.deepcopy(f), pickle.loads(pickle.dumps(f)), f.replace()):
        assert (repr(twin), {f: 1}.get(twin)) == (repr(f), None)


@pytest.mark.parametrize(("count", "pad"), [(0, False), (3, True), (10, False), (10, True), (12, True)])
def test_blocks_give_what_one_call_gives(count, pad):
    rows, lengths = np.arange(2.0 * count).reshape(count, 2), set()

    def work(block, factors):
        lengths.add(len(block))
        return {"sum": block.sum(axis=1) * factors}

    result = map_blocks(work, 4, rows, np.arange(count), pad=pad)
    np.testing.assert_array_equal(result["sum"], rows.sum(axis=1) * np.arange(count))
    assert lengths == {4} if pad else max(lengths) <= 4


@pytest.mark.parametrize("xp", [np, jnp])
def test_brackets_close_on_the_roots(xp):
    squares = xp.array([2.0, 9.0, 1e-6])
    low, high = narrow_brackets(lambda x: x * x < squares, xp.zeros(3), xp.full(3, 4.0), 40)
    assert np.all((low <= np.sqrt(squares)) & (np.sqrt(squares) <= high) & (high - low <= 2.0**-38))


def test_the_least_sufficient_whole_number_is_found():
    assert [least_integer(lambda n, k=k: n >= k, 2) for k in range(40)] == [max(k, 2) for k in range(40)]


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
@pytest.mark.parametrize("evidence", ["certified", "numerical"])
def test_arithmetic_on_estimates_holds_every_outcome_and_little_else(operation, evidence):
    rng = np.random.default_rng(0)
    x, y = (sj.Estimate.around(rng.normal(size=200), rng.uniform(0, 1, 200), evidence) for _ in range(2))
    result = operation(x, y)
    corners = np.array([operation(a, b) for a in (x.low, x.high) for b in (y.low, y.high)])
    has_pole = (operation is operator.truediv) & (y.low < 0) & (y.high > 0)
    np.testing.assert_allclose(result.low, np.where(has_pole, -np.inf, corners.min(0)), rtol=1e-14)
    np.testing.assert_allclose(result.high, np.where(has_pole, np.inf, corners.max(0)), rtol=1e-14)
    np.testing.assert_array_equal(result.value, operation(x.value, y.value))
    np.testing.assert_array_equal(operation(y.value, x).value, operation(y.value, x.value))
    if evidence == "certified":
        for k in range(200):
            for a, b in itertools.product((x.low[k], x.high[k]), (y.low[k], y.high[k])):
                assert float(result.low[k]) <= operation(Fraction(a), Fraction(b)) <= float(result.high[k])


def test_a_computed_estimate_has_the_weakest_evidence_and_the_summed_risk():
    sampled = sj.Estimate.around(1.0, 2.0, "statistical", 0.99)
    total = sampled + sj.Estimate.around(1.0, 0.5, "statistical", 0.95) * sj.Estimate.around(2.0, 0.0)
    assert (total.evidence, total.confidence) == ("statistical", pytest.approx(0.94))
    assert (abs(sampled).low, abs(-sampled).high, sampled.clip(0, 2).high) == (0, 3, 2)
    assert (0 * sj.Estimate(1.0, 0.0, np.inf)).high == 0
    assert jax.grad(lambda t: (3 * sj.Estimate.around(t, 0.1) - 1).high)(2.0) == 3


def test_a_lopsided_interval_prints_both_sides():
    assert (
        repr(sj.Estimate(0.01, 0.002, 0.036, "statistical", 0.95)) == "0.01 +0.026 -0.008 (statistical, 95%)"
    )
    assert repr(sj.Estimate(0.5, 0.4, 0.6, "statistical", 0.95)) == "0.5 +- 0.1 (statistical, 95%)"
