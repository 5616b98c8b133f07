"""For each primitive its switching functions, or switches: they show where it jumps, kinks or is steep."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.numerics import as_sign, rounding_unit
from .walk import Code, hashed_signs, hashed_values

_FLAT = 40.0  # this far from 0, tanh and its like are constant to the last digit
_SLOW = 3.0  # turns in a standard deviation: every grid resolves so slow a wave
_LARGE = 2.0 ** np.arange(12, 77, 16)  # between two of these, one Gauss rule sees what a power does
_SMALL = 2.0 ** -np.arange(12, 61, 16)


class Switches(NamedTuple):
    """Vectors of functions of the point. Between their changes, a program holds no narrow feature."""

    jumps: Array  # it may jump where one is 0
    stairs: Array  # and where one of these is a whole number
    kinks: Array  # it may have a kink, a cusp or a pole where one is 0
    centres: Array  # it may change fast where one is 0, or turns
    edges: Array  # such a change ends where one is 0
    waves: Array  # a sine turns at most once between two whole values of one
    states: Array  # constant in pieces: a stair matters only if one of these changes with it


SomeSwitches = dict[str, Array]  # some fields of Switches
Rule = Callable[..., SomeSwitches]  # of a primitive's parameters and operands


def hashed(switches: Switches, *derivatives: Switches, steep_only: bool = False) -> Code:
    """The code of a search: it changes with any switch, and with the sign of any of their derivatives.

    If ``steep_only``, a centre counts where it turns, and otherwise only through its edges.
    """
    levels = [switches.jumps, switches.kinks, switches.edges, *([] if steep_only else [switches.centres])]
    # The derivative of a level that is constant but for rounding has no sign.
    turns = [
        getattr(rates, kind) + 64 * rounding_unit() * abs(getattr(switches, kind))
        for rates in derivatives
        for kind in ("jumps", "stairs", "kinks", "centres")
        if len(getattr(switches, kind))
    ]
    states = hashed_values(switches.states, *(rates.states for rates in derivatives))
    recorded = hashed_signs(turns, levels) + states
    waves = switches.waves
    if derivatives and len(waves):
        waves = jnp.where(jnp.abs(derivatives[0].waves) > _SLOW, waves, 0)
    stairs = hashed_values(*(jnp.floor(each) for each in (switches.stairs, waves) if len(each)))
    return Code(recorded + 3 * stairs, recorded)  # a state may repeat the value of a stair


def _less(values: Array, thresholds: Sequence[float] | np.ndarray) -> Array:
    return values[..., None] - np.array(thresholds)


def _step(u: Array) -> SomeSwitches:
    return {"centres": u, "edges": _less(u, [-_FLAT, _FLAT])}


def _exponential(u: Array) -> SomeSwitches:
    """The edges are where it underflows and overflows."""
    limit = -math.log(jnp.finfo(u.dtype).tiny)
    return {"centres": u, "edges": _less(u, [-limit, limit])}


def _algebraic(u: Array, kind: str = "kinks", sizes: np.ndarray = _LARGE) -> SomeSwitches:
    """A function with no scale of its own: the edges are at a geometric ladder of sizes."""
    return {kind: u, "edges": _less(jnp.abs(u), sizes)}


def _pole(u: Array) -> SomeSwitches:
    return _algebraic(u, "centres", np.append(_SMALL, _LARGE))


def high_power(base: Array, power: int) -> SomeSwitches:
    """It is a narrow bump or a steep step about |base| = 1."""
    return {"centres": base, "edges": _less(jnp.abs(base), np.exp(np.array([-2, 0, 2]) * _FLAT / power))}


def _power(_: object, base: Array, exponent: Array) -> SomeSwitches:
    """As exp(exponent log |base|), with a cusp or a pole at 0."""
    size = exponent * jnp.log(jnp.maximum(jnp.abs(base), 1e-9))  # a smaller one overflows in derivatives
    is_cusp = isinstance(exponent, np.ndarray) and np.all(exponent > 0)
    ladder = np.zeros(0) if is_cusp else _pole(base)["edges"]
    return {"kinks": base, "centres": size, "edges": jnp.append(_less(size, [-2 * _FLAT, 2 * _FLAT]), ladder)}


def _integer_power(params: Mapping[str, Any], base: Array) -> SomeSwitches:
    return high_power(base, params["y"]) if params["y"] < -16 else _pole(base) if params["y"] < 0 else {}


def _wave(u: Array, period: float, poles: bool = False) -> SomeSwitches:
    return {"waves": u * (2.5 / period)} | (_pole(jnp.cos(u * (2 * np.pi / period))) if poles else {})


def _gamma(u: Array) -> SomeSwitches:
    """It has a pole at each whole number below 1."""
    return _pole(u - jnp.minimum(jnp.round(u), 0)) | {"states": jnp.minimum(jnp.round(u), 0)}


def _distribution(u: Array, mean: Array, variance: Array, *ends: Array) -> SomeSwitches:
    return _step((u - mean) / jnp.sqrt(variance)) | {"kinks": jnp.stack(jnp.broadcast_arrays(*ends))}


def rows_along(values: Array, axes: tuple[int, ...]) -> Array:
    """With the entries along these axes in one first axis."""
    moved = jnp.moveaxis(values, axes, range(len(axes)))
    return moved.reshape(-1, *moved.shape[len(axes) :])


def is_largest(rows: Array) -> Array:
    """Marks the first of the largest entries along the first axis."""
    return jnp.moveaxis(jnp.argmax(rows, axis=0)[..., None] == np.arange(len(rows)), -1, 0)


def _gaps_to_best(values: Array, axes: tuple[int, ...]) -> Array:
    """Each entry less the best of the others, which changes sign where the winner does."""
    rows = rows_along(values, axes)
    wins = is_largest(rows)
    others = jnp.where(wins, -jnp.inf, rows)
    best, second = jnp.where(wins, rows, 0).sum(0), jnp.where(is_largest(others), others, 0).sum(0)
    return rows - jnp.where(wins, second, best)


def _order(rows: Array, kind: str, first: int | None = None) -> SomeSwitches:
    """The gaps between neighbours among the ``first`` in sorted rows. One changes sign where two swap."""
    order = jnp.argsort(jax.lax.stop_gradient(rows), axis=0)[:first]
    gaps = jnp.diff(jnp.take_along_axis(rows, order, axis=0), axis=0)
    return {kind: gaps * as_sign(jnp.diff(order, axis=0) > 0), "states": order}


def _sort(params: Mapping[str, Any], *operands: Array) -> SomeSwitches:
    keys = jnp.stack([rows_along(key, (params["dimension"],)) for key in operands[: params["num_keys"]]], -1)
    return _order(keys, "kinks" if len(operands) == 1 else "jumps")


def _running_best(params: Mapping[str, Any], values: Array) -> SomeSwitches:
    rows = rows_along(values, (params["axis"],))[:: -1 if params["reverse"] else 1]
    return {"kinks": rows[1:] - jax.lax.cummax(rows)[:-1]}


def _beta(_: object, a: Array, b: Array, u: Array) -> SomeSwitches:
    return _distribution(u, a / (a + b), a * b / (a + b) ** 3, u, 1 - u)


def _rules(*rows: tuple[str, Rule]) -> dict[str, Rule]:
    return {name: rule for names, rule in rows for name in names.split()}


# Polynomials have no switches, and any other primitive that is not here cannot be followed.
RULES = _rules(
    # The sign of a comparison's level is its result, at a tie too.
    ("lt ge lt_to", lambda _, a, b: {"jumps": a - b}),
    ("gt le le_to", lambda _, a, b: {"jumps": b - a}),
    ("eq ne eq_to", lambda _, a, b: {} if a is b else {"jumps": -jnp.abs(a - b)}),
    ("sign bitcast_convert_type", lambda _, a: {"jumps": a}),
    ("is_finite", lambda _, a: {"states": jnp.isfinite(a)}),
    ("floor convert_element_type", lambda _, a: {"stairs": a}),
    ("ceil", lambda _, a: {"stairs": -a}),
    ("round", lambda _, a: {"stairs": a + 0.5}),
    ("rem", lambda _, a, b: {"stairs": a / b, "states": jnp.trunc(a / b)}),
    ("atan2 atan2pi", lambda _, a, b: {"jumps": a} | _algebraic(a / b, "centres")),
    ("argmax", lambda params, a: {"jumps": _gaps_to_best(a, params["axes"])}),
    ("argmin", lambda params, a: {"jumps": _gaps_to_best(-a, params["axes"])}),
    ("sort", _sort),
    ("top_k", lambda p, a: _order(-rows_along(a, (p.get("axis", -1),)), "jumps", p["k"] + 1)),
    ("abs", lambda _, a: {"kinks": a}),
    ("max min", lambda _, a, b: {"kinks": a - b}),
    ("clamp", lambda _, low, a, high: {"kinks": jnp.stack([a - low, jnp.maximum(a, low) - high])}),
    ("reduce_max", lambda params, a: {"kinks": _gaps_to_best(a, params["axes"])}),
    ("reduce_min", lambda params, a: {"kinks": _gaps_to_best(-a, params["axes"])}),
    ("cummax", _running_best),
    ("cummin", lambda params, a: _running_best(params, -a)),
    ("reduce_window_max reduce_window_min", lambda _, a: _order(a.ravel(), "kinks")),
    ("scatter-max scatter-min", lambda _, a, places, b: _order(jnp.append(a, b), "kinks")),
    ("log log2", lambda _, a: _algebraic(a, "centres")),
    ("sqrt cbrt bessel_i0e bessel_i1e", lambda _, a: _algebraic(a)),
    ("log1p log2p1", lambda _, a: _algebraic(1 + a, "centres")),
    ("asin acos asinpi acospi acosh atanh erf_inv", lambda _, a: _algebraic(1 - a * a)),
    ("atan atanpi asinh", lambda _, a: _algebraic(a, "centres")),
    ("rsqrt", lambda _, a: _pole(a)),
    ("div", lambda _, a, b: _pole(b)),
    ("pow", _power),
    ("integer_pow", _integer_power),
    ("tanh logistic erf erfc", lambda _, a: _step(a)),
    ("exp expm1 exp2 exp2m1 sinh cosh", lambda _, a: _exponential(a)),
    ("cumlogsumexp", lambda p, a: _step(_running_best(p, a)["kinks"])),
    ("sin cos", lambda _, a: _wave(a, 2 * np.pi)),
    ("sinpi cospi", lambda _, a: _wave(a, 2)),
    ("tan", lambda _, a: _wave(a, 2 * np.pi, poles=True)),
    ("tanpi", lambda _, a: _wave(a, 2, poles=True)),
    ("lgamma digamma polygamma", lambda _, *operands: _gamma(operands[-1])),
    ("igamma igammac igamma_grad_a", lambda _, a, u: _distribution(u, a, a + 1, u)),
    ("regularized_incomplete_beta", _beta),
)
