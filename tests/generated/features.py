"""Narrow features of a number t, at a place a and of a width w, and the wrappers that might hide them.

Each has an outline: the same function of u = (t - a) / w, whose mean under a normal law comes from mpmath.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
from jax import lax
from jax.scipy import special, stats


class Pieces(tuple):
    """1 between the first two ends, between the next two, and so on."""

    def __call__(self, mean, deviation):
        return sum((-1) ** k * mp.ncdf(mean, end, deviation) for k, end in enumerate(self))


def ramps(*corners):
    """The sum of slope * max(u - place, 0)."""

    def mean_of(mean, deviation):
        scores = [((mean - place) / deviation, slope) for place, slope in corners]
        return deviation * sum(slope * (z * mp.ncdf(z) + mp.npdf(z)) for z, slope in scores)

    return mean_of


def normal_bump(mean, deviation):
    return mp.sqrt(2 * mp.pi) * mp.npdf(mean, 0, mp.hypot(1, deviation))


def rational_bump(mean, deviation):
    z = (1 - 1j * mean) / (deviation * mp.sqrt(2))
    return mp.sqrt(mp.pi / 2) / deviation * mp.re(mp.exp(z * z) * mp.erfc(z))


def by_quadrature(outline):
    def mean_of(mean, deviation):
        ladder = [sign * 8**k for sign in (-1, 1) for k in range(16) if 8**k < deviation]
        cuts = sorted([0, *ladder, *(mean + k * deviation for k in (-16, -4, 0, 4, 16))])
        return mp.quad(lambda u: outline(u) * mp.npdf(u, mean, deviation), cuts, method="gauss-legendre")

    return mean_of


class Feature(NamedTuple):
    fn: Callable  # of t, a and w
    mean: Callable  # of the outline, for the mean and deviation of u
    has_stairs: bool = False  # one for each width, all along the line


def of_u(fn):
    return lambda t, a, w: fn((t - a) / w)


def _spike(size, entry):
    return jnp.zeros(size).at[entry].set(1.0)


def _counted(u):
    return lax.while_loop(lambda n: (n < u) & (n < 3), lambda n: n + 1, 0) == 1


def _squared_often(u):
    return lax.fori_loop(0, 4, lambda _, v: v * v, jnp.exp(-(u**2) / 32))


BAND, STEP, TENT = Pieces((0, 1)), Pieces((0,)), ramps((-1, 1), (0, -2), (1, 1))
EDGES = np.array([-3.0, 0.0, 1.0, 5.0, 9.0])
FEATURES = {
    "comparisons": Feature(lambda t, a, w: (t > a) & (t < a + w), BAND),
    "abs": Feature(of_u(lambda u: abs(u - 0.5) < 0.5), BAND),
    "abs of abs": Feature(of_u(lambda u: abs(abs(u - 2) - 1.5) < 0.5), Pieces((0, 1, 3, 4))),
    "quartic": Feature(of_u(lambda u: u * (u - 1) * (u - 3) * (u - 4) < 0), Pieces((0, 1, 3, 4))),
    "polyval": Feature(of_u(lambda u: jnp.polyval(jnp.array([1.0, -9, 8, 0]), u) > 0), Pieces((0, 1, 8))),
    "signs": Feature(of_u(lambda u: (jnp.sign(u) - jnp.sign(u - 1)) / 2), BAND),
    "signbit": Feature(of_u(lambda u: jnp.signbit(u) ^ jnp.signbit(u - 1)), BAND),
    "heaviside": Feature(of_u(lambda u: jnp.heaviside(u, 0.5)), STEP),
    "equal to its clip": Feature(of_u(lambda u: jnp.clip(u, 0, 1) == u), BAND),
    "table": Feature(of_u(lambda u: _spike(256, 93)[jnp.clip((u + 93).astype(int), 0, 255)]), BAND, True),
    "clipped table": Feature(of_u(lambda u: _spike(64, 9)[jnp.clip(u + 9, 0, 63).astype(int)]), BAND),
    "floor": Feature(of_u(lambda u: jnp.floor(u) == 0), BAND, True),
    "ceil": Feature(of_u(lambda u: jnp.ceil(u) == 1), BAND, True),
    "round": Feature(of_u(lambda u: jnp.round(u - 0.5) == 0), BAND, True),
    "one_hot": Feature(of_u(lambda u: jax.nn.one_hot(jnp.floor(jnp.clip(u, -9, 9)) + 2, 5)[2]), BAND),
    "bits": Feature(of_u(lambda u: (jnp.clip(4 * u + 20, 0, 99).astype(int) >> 2) ^ 5 == 0), BAND),
    "remainder": Feature(of_u(lambda u: jnp.clip(u, -0.5, 4.5) % 3 < 1), Pieces((0, 1, 3, 4))),
    "searchsorted": Feature(lambda t, a, w: jnp.searchsorted(a + w * EDGES, t) == 2, BAND),
    "digitize": Feature(of_u(lambda u: _spike(6, 2)[jnp.digitize(u, EDGES)]), BAND),
    "piecewise": Feature(of_u(lambda u: jnp.piecewise(u, [u > 0, u > 1], [1.0, lambda u: 0 * u])), BAND),
    "switch": Feature(
        of_u(lambda u: lax.switch(jnp.clip(u + 1, 0, 2).astype(int), [lambda k=k: k for k in (0, 1, 0)])),
        BAND,
    ),
    "argmax": Feature(of_u(lambda u: jnp.argmax(jnp.array([-u, 0, u - 1])) == 1), BAND),
    "argsort": Feature(lambda t, a, w: jnp.argsort(jnp.array([t, a, a + w]))[1] == 0, BAND),
    "top_k": Feature(lambda t, a, w: lax.top_k(jnp.array([t, a, a + w]), 2)[1][1] == 0, BAND),
    "trip count": Feature(of_u(_counted), BAND),
    "bump above a half": Feature(of_u(lambda u: 2 ** -((2 * u - 1) ** 2) > 0.5), BAND),
    "tent": Feature(of_u(lambda u: jax.nn.relu(1 - abs(u))), TENT),
    "interp": Feature(lambda t, a, w: jnp.interp(t, a + w * np.arange(-9.0, 9), _spike(18, 9)), TENT),
    "sort": Feature(of_u(lambda u: jnp.sort(jnp.array([0, jnp.minimum(1 - u, 1 + u), 2]))[1]), TENT),
    "cummax": Feature(of_u(lambda u: 1 - jnp.minimum(lax.cummax(jnp.array([u, -u]))[1], 1)), TENT),
    "clip": Feature(of_u(lambda u: jnp.clip(u, 0, 1)), ramps((0, 1), (1, -1))),
    "erf": Feature(of_u(special.erf), lambda m, s: mp.erf(m / mp.sqrt(1 + 2 * s * s))),
    "ndtr": Feature(of_u(special.ndtr), lambda m, s: mp.ncdf(m / mp.hypot(1, s))),
    "tanh": Feature(of_u(jnp.tanh), by_quadrature(mp.tanh)),
    "sigmoid": Feature(of_u(jax.nn.sigmoid), by_quadrature(mp.sigmoid)),
    "atan": Feature(of_u(jnp.arctan), by_quadrature(mp.atan)),
    "algebraic step": Feature(
        of_u(lambda u: u / jnp.sqrt(1 + u * u)), by_quadrature(lambda u: u / mp.hypot(1, u))
    ),
    "softmax": Feature(of_u(lambda u: jax.nn.softmax(jnp.array([u, 0]))[0]), by_quadrature(mp.sigmoid)),
    "normal bump": Feature(of_u(lambda u: jnp.exp(-u * u / 2)), normal_bump),
    "normal density": Feature(lambda t, a, w: stats.norm.pdf(t, a, w) * w * np.sqrt(2 * np.pi), normal_bump),
    "squared bump": Feature(of_u(_squared_often), normal_bump),
    "rational bump": Feature(lambda t, a, w: w * w / (w * w + (t - a) ** 2), rational_bump),
    "twin bumps": Feature(
        of_u(lambda u: u * u / (1 + u * u) ** 3), by_quadrature(lambda u: u * u / (1 + u * u) ** 3)
    ),
    "cosh bump": Feature(of_u(lambda u: 1 - jnp.tanh(u) ** 2), by_quadrature(lambda u: mp.sech(u) ** 2)),
}


def _with_custom_jvp(fn, *args):
    """Its rule is that of a straight-through estimator, and is not the derivative of its values."""
    wrapped = jax.custom_jvp(fn)
    wrapped.defjvp(lambda primals, tangents: (fn(*primals), tangents[0]))
    return wrapped(*args)


def _with_custom_vjp(fn, *args):
    wrapped = jax.custom_vjp(fn)
    wrapped.defvjp(lambda *args: (fn(*args), None), lambda _, push: (push, 0 * push, 0 * push))
    return wrapped(*args)


def _in_while(fn, *args):
    def advance(state):
        return state[0] + 1, state[1] + jnp.where(state[0] == 1, fn(*args), 0)

    return lax.while_loop(lambda state: state[0] < 3, advance, (0, 0.0))[1]


def _in_scan(fn, t, a, w):
    return lax.scan(lambda total, share: (total + share * fn(t, a, w), None), 0.0, jnp.full(4, 0.25))[0]


def _in_callback(fn, t, a, w):
    return fn(jax.pure_callback(np.asarray, t, t, vmap_method="expand_dims"), a, w)


WRAPPERS = {
    "bare": lambda fn, *args: fn(*args),
    "jit": lambda fn, *args: jax.jit(fn)(*args),
    "checkpoint": lambda fn, *args: jax.checkpoint(fn)(*args),
    "vmap": lambda fn, t, a, w: jax.vmap(fn, (0, None, None))(jnp.full(2, t), a, w).mean(),
    "stop_gradient": lambda fn, t, a, w: fn(lax.stop_gradient(t), a, w),
    "custom_jvp": _with_custom_jvp,
    "custom_vjp": _with_custom_vjp,
    "cond": lambda fn, t, a, w: lax.cond(t > a - 1e30, fn, lambda t, *_: jnp.sqrt(a - t), t, a, w),
    "switch": lambda fn, t, a, w: lax.switch(1 + (t > a + 3 * w), [lambda *_: 7.0, fn, fn], t, a, w),
    "scan": _in_scan,
    "fori_loop": lambda fn, t, a, w: lax.fori_loop(0, 2, lambda k, v: jnp.where(k, fn(v, a, w), v), t),
    "while_loop": _in_while,
    "callback": _in_callback,
}


@functools.cache
def hidden(feature, wrapper):
    """The feature inside the wrapper, as a real function of t, a and w."""
    return functools.partial(WRAPPERS[wrapper], lambda *args: jnp.astype(FEATURES[feature].fn(*args), float))
