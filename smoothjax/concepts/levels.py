"""The smooth functions inside a traced program whose zeros are where it can jump."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive


def _gap_of_best_two(values: jax.Array, axis: int) -> jax.Array:
    ordered = jnp.sort(jnp.moveaxis(values, axis, 0), axis=0)
    return ordered[-1:] - ordered[-2:-1]


def _off_integer(value: jax.Array) -> jax.Array:
    return value - jnp.round(value)


# For each primitive that can jump: a function of its operands that is 0 where it does.
LEVELS: dict[str, Callable[..., jax.Array]] = {
    **dict.fromkeys(("lt", "le", "gt", "ge"), lambda _, a, b: a - b),
    **dict.fromkeys(("floor", "ceil"), lambda _, a: _off_integer(a)),
    "sign": lambda _, a: a,
    "round": lambda _, a: _off_integer(a + 0.5),
    "rem": lambda _, a, b: _off_integer(a / b),
    "argmax": lambda params, a: _gap_of_best_two(a, params["axes"][0]),
    "argmin": lambda params, a: _gap_of_best_two(-a, params["axes"][0]),
}


class _Choice(Primitive):
    """Stands in for a maximum or minimum in a program that is only evaluated, and picks by comparing."""

    def bind(self, *operands: Any, **params: Any) -> jax.Array:
        if self.name in ("max", "min"):
            first, second = operands
            return jnp.where((first >= second) == (self.name == "max"), first, second)
        axes = params["axes"]
        moved = jnp.moveaxis(operands[0], axes, range(len(axes)))
        rows = moved.reshape(-1, *moved.shape[len(axes) :])
        winner = (jnp.argmax if self.name == "reduce_max" else jnp.argmin)(rows, axis=0, keepdims=True)
        return jnp.take_along_axis(rows, winner, axis=0)[0]


def with_steady_slopes(jaxpr: Any) -> Any:
    """The same program, with derivatives of maxima and minima that survive compilation.

    JAX finds the winner by testing each operand for equality with the result. XLA may compute the operand
    twice with different rounding, and then nothing wins and the slope is 0.
    """
    choices = ("max", "min", "reduce_max", "reduce_min")
    return jaxpr.replace(
        eqns=[
            eqn.replace(primitive=_Choice(eqn.primitive.name)) if eqn.primitive.name in choices else eqn
            for eqn in jaxpr.eqns
        ]
    )
