"""Programs run in NumPy give what XLA gives, and are compiled only when that pays."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from equinox.internal import unvmap_any
from jax import lax
from jax.scipy import special

from smoothjax.core import adaptive
from smoothjax.core.program import evaluation, trace
from smoothjax.core.program.numpy_steps import _BUILT, _PLAIN

EDGES = np.array(
    [0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 0.3, -7.2, 30, 3e9, -3e19, np.inf, -np.inf, np.nan]
)
WHOLE = np.array([0, 1, -1, 2, -2, 7, -7, 31, 32, 40, 2**31 - 1, -(2**31)], np.int32)
RNG = np.random.default_rng(0)
CUBE, PLACES = RNG.normal(size=(3, 4, 5)), RNG.integers(-7, 8, size=(3, 6))


def pairs(values):
    return tuple(np.array(list(itertools.product(values, values)), values.dtype).T)


def elementwise(x):
    names = """abs neg sign floor ceil exp exp2 expm1 log log1p sqrt rsqrt cbrt square logistic sinh cosh tanh
    asin acos atan asinh acosh atanh erf erfc erf_inv lgamma is_finite stop_gradient"""
    moderate = jnp.where(abs(x) < 100, x, 1)
    return (
        [getattr(lax, name)(x) for name in names.split()],
        [f(moderate) for f in (jnp.sin, jnp.cos, jnp.tan, jnp.log2, special.ndtr, special.log_ndtr)],
        [lax.round(x, method) for method in lax.RoundingMethod],
        [x**power for power in (0, 2, 3, -1, -2)],
        [x.astype(kind) for kind in (bool, np.int8, np.int32, np.uint32, np.float32)],
        lax.bitcast_convert_type(moderate, np.uint16),
        jax.vmap(jax.grad(lambda t: jnp.tanh(t) * t + jnp.arctanh(t / 200)))(moderate),
    )


def binary(x, y):
    names = "add sub mul div rem max min pow atan2 lt le gt ge eq ne"
    z = lax.complex(jnp.sin(jnp.arange(3.0)), jnp.arange(3.0))
    return (
        [getattr(lax, name)(x, y) for name in names.split()],
        [f(jnp.clip(x, 0.1, 40), y) for f in (lax.igamma, lax.igammac)],
        (
            lax.clamp(-1.0, x, y),
            jnp.where(x < y, x, 1.0),
            lax.sort((x, y), num_keys=2),
            lax.nextafter(x + 9, y),
        ),
        [jnp.searchsorted(jnp.sort(x), y, side) for side in ("left", "right")],
        [jnp.argmax(x), jnp.argmin(y), jnp.isin(x, y), jnp.unique(x, size=4)],
        [jnp.exp(z).real, jnp.log(z + 2).imag, abs(z), jnp.conj(z) / (z + 1), z @ z],
    )


def whole(x, y):
    names = """add mul div rem max bitwise_and bitwise_or bitwise_xor shift_left shift_right_logical
    shift_right_arithmetic"""
    truths = (x > y).reshape(12, 12)
    return (
        [getattr(lax, name)(x, y) for name in names.split()],
        (~x, abs(x), x**2, 1.5 ** jnp.clip(y, -3, 3), x.sum(), lax.select_n(jnp.clip(x, 0, 2), x, y, x + y)),
        (
            truths.any(0),
            truths.all(1),
            ~truths,
            jnp.bitwise_xor.reduce(x),
            lax.div(x.astype(np.uint8), y.astype(np.uint8)),
        ),
    )


def shapes(x):
    return (
        (
            x.T,
            x[::-1, 1:, ::2],
            x[:, None].squeeze(1),
            lax.reshape(x, (6, 10), (2, 0, 1)),
            jnp.tile(x, (2, 1, 3)),
        ),
        (jnp.fft.irfft(jnp.fft.rfft(x), 5), jnp.fft.ifft2(jnp.fft.fft2(x) * 1j), unvmap_any(x > 9)),
        (jnp.stack([x, -x], 2), jnp.unstack(x, axis=1), jnp.split(x, [1, 3], 2), jnp.concatenate([x, x], 1)),
        (
            lax.pad(x, 7.0, [(1, -1, 2), (-2, 3, 1), (0, 0, 0)]),
            jnp.broadcast_to(x[:, :1], (2, 3, 4, 5)),
            jnp.tril(x),
        ),
        [f(x, axis) for f in (jnp.sum, jnp.prod, jnp.max, jnp.min) for axis in (None, 1, (0, 2))],
        [
            f(x, 1, reverse)
            for f in (lax.cumsum, lax.cumprod, lax.cummax, lax.cummin, lax.cumlogsumexp)
            for reverse in (False, True)
        ],
        [
            jnp.einsum(rule, x, x)
            for rule in ("abc,abc->", "abc,dbe->adce", "abc,adc->cbad", "abc,def->abcdef")
        ],
        (
            jnp.argsort(x, 1),
            x[:0].sum(0),
            jnp.max(x[:0], 0, initial=0),
            lax.optimization_barrier((x, x + 1)),
            jnp.copy(x),
        ),
    )


def indexing(x, places):
    results = []
    for mode in ("clip", "fill"):
        for index in [places[0], (slice(None), places), (places[0], slice(1, 3), places[1])]:
            at = x.at[index]
            update = jnp.cos(at.get(mode="clip"))
            results += [at.get(mode=mode), at.set(2.0, mode=mode)]
            results += [change(update, mode=mode) for change in (at.add, at.mul, at.min, at.max)]
    window = lambda a, start: lax.dynamic_slice(a, start[:2], (2, 3))  # noqa: E731
    overwrite = lambda a, start: lax.dynamic_update_slice(a, jnp.ones((2, 3)), start[:2])  # noqa: E731
    for f in (window, overwrite):
        results += [
            f(x[0], places[0]),
            jax.vmap(f)(x, places),
            jax.grad(lambda a, f=f: jax.vmap(f)(a, places).var())(x),
        ]
    return (
        results,
        jnp.take_along_axis(x, places[:, None], 2),
        jax.vmap(lambda a, k: a.at[k].add(1))(x, places),
    )


def control(x, places):
    def halve(t):
        return lax.while_loop(lambda s: abs(s[0]).sum() > 0.1, lambda s: (s[0] / 2, s[1] + 1), (t, 0))

    def step(carry, row):
        return jnp.sin(carry + row * x[0]), (carry.sum(), row)

    return (
        (halve(x), jax.vmap(halve)(x), lax.scan(step, x[1], x), lax.scan(step, x[1], x, reverse=True)),
        [lax.switch(k, [jnp.sin, jnp.cos, jnp.exp], x) for k in places[0]],
        jax.grad(lambda a: jax.checkpoint(jax.nn.relu)(lax.scan(step, a[1], a)[0]).sum())(x),
        (
            jax.random.normal(jax.random.key(1), (3,)),
            [
                jax.random.bits(key, (2, 3))
                for key in jax.random.split(jax.random.fold_in(jax.random.key(7), 5), 3)
            ],
            jnp.linalg.solve(x[0] @ x[0].T, x[1]),
            jnp.empty(2).shape,
        ),
    )


CASES = [
    (elementwise, (EDGES,)),
    (binary, pairs(EDGES)),
    (whole, pairs(WHOLE)),
    (shapes, (CUBE,)),
    (indexing, (CUBE, PLACES)),
    (control, (CUBE, PLACES)),
]


@pytest.fixture
def compilations():
    events = []

    def listen(event, _, **details):
        if event.endswith("backend_compile_duration"):
            events.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize(("function", "arguments"), CASES, ids=[case[0].__name__ for case in CASES])
def test_numpy_agrees_with_xla(function, arguments, wide, monkeypatch):
    monkeypatch.setattr(evaluation, "_COMPILE_PROGRAM", 1e6)
    with jax.enable_x64(wide):
        arguments = [jnp.asarray(argument) for argument in arguments]
        expected = jax.tree.leaves(jax.jit(function)(*arguments))
        at_once, one_by_one = adaptive(jax.jit(function))(*arguments), adaptive(function)(*arguments)
    for results in (at_once, one_by_one):
        for place, (result, truth) in enumerate(zip(jax.tree.leaves(results), expected, strict=True)):
            if not isinstance(result, int):
                assert (result.shape, result.dtype, result.weak_type) == (
                    truth.shape,
                    truth.dtype,
                    truth.weak_type,
                )
                slack = 200 * np.finfo(truth.dtype).eps if truth.dtype.kind in "fc" else 0
                np.testing.assert_allclose(result, truth, rtol=slack, atol=slack, err_msg=f"result {place}")


def test_the_cases_reach_every_rule():
    tried = {step.name for function, arguments in CASES for step in trace(function, *arguments).all_steps()}
    # Not every version of JAX has these, and the last four are not steps of a program as it is first traced.
    assert {*_PLAIN, *_BUILT} - tried <= {
        "log2",
        "one_minus_square",
        "empty",
        "eq_to",
        "name",
        "stage",
        "threefry2x32",
        "iota_2x32_shape",
    }


def test_small_work_compiles_nothing_until_it_has_been_repeated_often(compilations):
    def small(x):
        return lax.fori_loop(0, 100, lambda _, y: jnp.cos(y), x)

    call = adaptive(jax.jit(small))
    first = call(np.ones(7))
    assert not compilations
    np.testing.assert_allclose(first, 0.7390851332151607)  # the fixed point of the cosine
    for _ in range(200):
        np.testing.assert_allclose(call(np.ones(7)), first)
    assert len(compilations) == 1


def test_drawing_random_numbers_compiles_nothing(compilations):
    adaptive(lambda: jax.random.normal(jax.random.split(jax.random.key(3), 11)[4], (13, 2)))()
    assert not compilations


def test_small_work_compiles_nothing_under_jvp_and_vmap(compilations):
    wave = adaptive(jax.jit(lambda x: lax.sin(x * x)))
    x = np.linspace(0, 1, 11)
    values, derivatives = jax.vmap(lambda x, step: jax.jvp(wave, (x,), (step,)))(x, np.ones(11))
    assert not compilations
    np.testing.assert_allclose([values, derivatives], [np.sin(x**2), 2 * x * np.cos(x**2)])


def test_nested_derivatives_stay_apart():
    def outer(x):
        return x * jax.grad(adaptive(lambda y: x * y + y**3))(x)  # x^2 + 3 x^3

    assert jax.grad(adaptive(outer))(2.0) == 40
    assert jax.hessian(adaptive(outer))(2.0) == 38


def test_long_work_is_compiled_at_once(compilations):
    count = jax.jit(lambda end: lax.while_loop(lambda k: k < end, lambda k: k + 1, 0))
    assert int(adaptive(count)(10**7)) == 10**7
    assert len(compilations) == 1


def test_an_effect_happens_once():
    seen = []

    def noisy(end):
        jax.debug.callback(seen.append, end)
        return lax.while_loop(lambda k: k < end, lambda k: k + 1, 0)

    adaptive(jax.jit(noisy))(10**6)
    jax.effects_barrier()
    assert seen == [10**6]


def test_transforms_pass_through_and_results_share_no_memory():
    cube = adaptive(lambda x: jnp.asarray(x) ** 3)
    assert jax.jit(jax.vmap(jax.grad(cube)))(jnp.array([2.0])) == 12
    assert adaptive(jax.grad(cube))(2.0) == 12
    mine = np.zeros(1024)
    result = adaptive(jax.jit(lambda x: x.reshape(2, -1)))(mine)
    mine[:] = 1
    assert not result.any()


def keys_in_loops(x):
    keys = lax.scan(lambda key, _: tuple(jax.random.split(key)), jax.random.key(0), length=3)[1]
    step = lambda pair: (pair[0] + 1, jax.random.fold_in(pair[1], 1))  # noqa: E731
    _, keys = jax.vmap(lambda *pair: lax.while_loop(lambda pair: pair[0] < 3, step, pair))(x, keys)
    return jax.random.key_data(keys)


@pytest.mark.parametrize(
    "function",
    [
        keys_in_loops,
        lambda x: (x.astype(jnp.bfloat16) * 1.1 + x.astype(jnp.float16)).astype(jnp.bfloat16),
        lambda x: jax.grad(lambda k, x: x[k], (0, 1), allow_int=True)(1, x),
        lambda x: jax.device_put(x, jax.devices()[0]).at[jnp.array([], int)].add(1.0)[:0].T @ x[:0],
        lambda x: jax.pure_callback(np.sort, x, -x) + lax.top_k(x, 3)[0],
    ],
)
def test_what_numpy_lacks_is_left_to_xla(function):
    x = jnp.arange(3.0)
    for call in (adaptive(jax.jit(function)), adaptive(function)):
        jax.tree.map(np.testing.assert_array_equal, call(x), function(x))
