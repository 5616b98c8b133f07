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
    **dict.fromkeys(("lt", "le", "gt", "ge", "lt_to", "le_to"), lambda _, a, b: a - b),
    **dict.fromkeys(("floor", "ceil"), lambda _, a: _off_integer(a)),
    **dict.fromkeys(("sign", "bitcast_convert_type"), lambda _, a: a),
    "convert_element_type": lambda _, a: _off_integer(a),
    "round": lambda _, a: _off_integer(a + 0.5),
    "rem": lambda _, a, b: _off_integer(a / b),
    "argmax": lambda params, a: _gap_of_best_two(a, params["axes"][0]),
    "argmin": lambda params, a: _gap_of_best_two(-a, params["axes"][0]),
}
# These cannot jump, but they flatten a level, which then gives no sign of a thin piece. Their operands do.
HINTS: dict[str, Callable[..., jax.Array]] = {
    **dict.fromkeys(("exp", "tanh", "logistic", "erf", "custom_jvp_call"), lambda _, *operands: operands[-1]),
    **dict.fromkeys(("max", "min"), lambda _, a, b: a - b),
}


def equations_in(table: dict[str, Any], jaxpr: Any) -> list[Any]:
    """The program's uses of the table's primitives on real numbers."""

    def is_real(variable: Any) -> bool:
        return bool(jnp.issubdtype(variable.aval.dtype, jnp.floating))

    return [
        equation
        for equation in jaxpr.eqns
        if equation.primitive.name in table
        and all(map(is_real, equation.invars))
        and not (equation.primitive.name == "convert_element_type" and is_real(equation.outvars[0]))
    ]


def _is_opaque(equation: Any) -> bool:
    """Whether JAX can give no forward derivative of it."""
    name = equation.primitive.name
    return "callback" in name or name in ("custom_vjp_call", "nextafter")


def hides_levels(jaxpr: Any) -> bool:
    """Whether the program can jump out of sight: in a callback, or inside a loop, branch or custom rule."""
    inner = [
        getattr(part, "jaxpr", part)
        for equation in jaxpr.eqns
        for part in jax.tree.leaves(equation.params)
        if hasattr(part, "eqns")
    ]
    return any(map(_is_opaque, jaxpr.eqns)) or any(
        equations_in(LEVELS, part) or hides_levels(part) for part in inner
    )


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


class _Constant(Primitive):
    """Stands in for a primitive that has no forward derivative, and gives it the slope 0."""

    def __init__(self, original: Primitive) -> None:
        super().__init__(original.name)
        self.original, self.multiple_results = original, original.multiple_results

    def get_bind_params(self, params: Any) -> Any:
        return self.original.get_bind_params(params)

    def bind(self, *operands: Any, **params: Any) -> Any:
        return self.original.bind(*jax.lax.stop_gradient(operands), **params)


def with_steady_slopes(jaxpr: Any) -> Any:
    """The same program, with derivatives of maxima and minima that survive compilation.

    JAX finds the winner by testing each operand for equality with the result. XLA may compute the operand
    twice with different rounding, and then nothing wins and the slope is 0.
    """

    def steady(equation: Any) -> Any:
        name = equation.primitive.name
        if name in ("max", "min", "reduce_max", "reduce_min"):
            return equation.replace(primitive=_Choice(name))
        if _is_opaque(equation):
            return equation.replace(primitive=_Constant(equation.primitive))
        return equation

    return jaxpr.replace(eqns=[steady(equation) for equation in jaxpr.eqns])
