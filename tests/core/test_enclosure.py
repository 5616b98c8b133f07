"""Enclosures of programs, against JAX's own values at points of each box."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy import special, stats

from smoothjax.core.program import trace
from smoothjax.core.program.enclosure import enclose

TABLE = np.random.default_rng(0).normal(size=16)
MATRIX = TABLE.reshape(4, 4)
KNOTS = np.linspace(-3, 3, 16)

FUNCTIONS = {
    "arithmetic": lambda x: (x * x - 3 * x) / (x - 0.7) + x**-2 + x**12 + (x + 5) ** x + x**3.0,
    "waves": lambda x: jnp.sin(3 * x) * jnp.cos(x) + jnp.tan(x) + jnp.sinc(x),
    "monotone": lambda x: jnp.exp(x) + jnp.tanh(x) - special.erf(x) + jnp.arctan(x) * jax.nn.sigmoid(x),
    "domains": lambda x: jnp.nan_to_num(jnp.log(x)) + jnp.where(abs(x) < 1, jnp.arcsin(x), jnp.cosh(x)),
    "gamma": lambda x: special.gammaln(abs(x)) + special.gammainc(2.5, abs(x)) + special.i0e(x),
    "rare": lambda x: (
        special.i1(x) + special.zeta(2.0, 4 + x) + special.gammaln(x) + jnp.arctan2(x - 1, x + 1)
    ),
    "normal": lambda x: special.ndtr(x) + special.log_ndtr(9 * x) + stats.t.logpdf(x, 3),
    "steps": lambda x: jnp.floor(x) + jnp.round(3 * x) + jnp.sign(x) + x % 0.7 + ((x > 0) ^ (x > 1)),
    "bits": lambda x: ((4 * x).astype(int) & 5) + ((4 * x).astype(int) >> 1) // 2 + 0.0,
    "lookup": lambda x: jnp.asarray(TABLE)[(4 * x).astype(int)] + jnp.interp(x, KNOTS, TABLE),
    "take": lambda x: jnp.take(TABLE, (x * np.array([4, 7])).astype(int), fill_value=9.0).sum(),
    "update": lambda x: (x * TABLE).at[(4 * x).astype(int)].set(x * x).at[3].add(x) @ TABLE,
    "mixture": lambda x: jax.nn.logsumexp(-((x - KNOTS) ** 2) * 50, b=abs(TABLE)) + jnp.logaddexp(x, -x),
    "network": lambda x: jax.nn.softmax(MATRIX @ jax.nn.relu(x * TABLE[:4] + 1)) @ TABLE[4:8],
    "order": lambda x: jnp.median(x * TABLE + KNOTS) + jnp.argmax(x * TABLE - TABLE**2) + jnp.min(x * TABLE),
    "moves": lambda x: jnp.pad(jnp.stack([x, 1, x * x])[::-1], 1).cumsum().reshape(5, 1).T[0, 2:].prod(),
    "cond": lambda x: lax.switch((x + 1).astype(int), [jnp.sin, lambda x: 2.0, jnp.exp], x),
    "scan": lambda x: jnp.polyval(TABLE, x) + lax.scan(lambda c, a: (c / 2 + a * x, c), x, TABLE)[1].sum(),
    "while": lambda x: lax.while_loop(lambda v: v < 20, lambda v: 2 * v + 1, abs(x)),
    "slope": jax.grad(lambda x: jnp.sum(jnp.tanh(x * TABLE)[2:9] ** 2)),
    "systems": lambda x: (
        jnp.linalg.solve(MATRIX, x * TABLE[:4])[0]
        + stats.multivariate_normal.logpdf(x * TABLE[:4], TABLE[4:8], MATRIX @ MATRIX.T)
    ),
    "constants": lambda x: x * jnp.linalg.solve(MATRIX, jax.random.normal(jax.random.key(0), (4,)))[0],
}


def boxes(width):
    low = np.random.default_rng(1).uniform(-3, 3, 256)
    return low, low + width * np.random.default_rng(2).random(256)


def check(fn, enclosure):
    values_at = jax.jit(jax.vmap(jax.vmap(fn)))
    for width in (3.0, 0.1, 1e-7):
        low, high, smooth = map(np.asarray, enclosure(*boxes(width)))
        values = np.asarray(values_at(np.linspace(*boxes(width), 17)))
        slack = 1e-11 * (1 + abs(values))
        assert np.all((low - slack <= values) & (values <= high + slack))
    assert smooth.all() and np.all(high - low <= 1e-2 * (1 + abs(values[0])))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_bounds_hold_and_close_in(name):
    program = trace(FUNCTIONS[name], 0.0)
    check(FUNCTIONS[name], lambda low, high: enclose(program, low, high))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lookup", *(name for name in FUNCTIONS if name != "lookup")])
def test_they_do_so_under_jit(name):
    check(FUNCTIONS[name], jax.jit(lambda low, high: enclose(trace(FUNCTIONS[name], 0.0), low, high)))


@pytest.mark.parametrize(
    "feature",
    [
        lambda x: 1e-9 * jnp.exp(-(((x - 0.3) / 1e-9) ** 2)),
        lambda x: 1 / (1 + ((x - 0.3) / 1e-6) ** 2),
        lambda x: special.erf(2**20 * (x - 0.3)),
        lambda x: jnp.maximum(0, 1e-9 - abs(x - 0.3)),
        lambda x: (1 - (x - 0.3) ** 2 / 4) ** 10**6,
        lambda x: lax.fori_loop(0, 40, lambda _, v: v * v, 1 - (x - 0.3) ** 2 / 4),
        lambda x: lax.cond(abs(x - 0.3) < 1e-9, lambda: 100.0, lambda: 0.0),
        lambda x: jnp.zeros(10**5).at[30_000].set(1)[(x * 10**5).astype(int)],
        lambda x: jax.nn.logsumexp(-(((x - np.array([0, 0.3])) / np.array([1, 1e-9])) ** 2)),
    ],
)
def test_only_the_box_with_a_feature_is_not_smooth(feature):
    program = trace(lambda x: x * jnp.sin(x) + feature(x), 0.0)
    low = np.array([0.02, 0.27, 0.8])
    assert enclose(program, low, low + 0.1).smooth.tolist() == [True, False, True]


def test_a_far_tail_of_a_mixture_has_tight_bounds():
    program = trace(lambda x: jax.nn.logsumexp(-((x - KNOTS) ** 4) * np.exp(TABLE)), 0.0)
    high = enclose(program, np.array([1e10]), np.array([1e11])).high
    assert high == pytest.approx(-1e40 * np.exp(TABLE.min()))


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: jax.pure_callback(np.sin, jax.ShapeDtypeStruct((), float), x),
        lambda x: jnp.linalg.solve(x + MATRIX, TABLE[:4])[0],
        lambda x: jnp.exp(1j * x).real,
    ],
)
def test_an_unknown_step_gives_the_whole_line(fn):
    low, high, smooth = enclose(trace(fn, 0.0), *boxes(1e-7))
    assert np.all((low == -np.inf) & (high == np.inf) & ~smooth)


def test_constants_may_be_traced_and_the_bounds_have_no_slope():
    def top(a):
        return enclose(trace(lambda x: a * jnp.exp(x), 0.0), jnp.zeros(1), jnp.ones(1)).high[0]

    assert jax.jit(jax.value_and_grad(top))(2.0) == pytest.approx((2 * np.e, 0))
