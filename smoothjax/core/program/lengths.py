"""A program whose lengths and maxima have derivatives that interval arithmetic can bound."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..types import AnyArray
from .interpreter import Interpreter
from .steps import Step


class Tagged(NamedTuple):
    """An array, which may be the sum over some ``axes`` of the squares of ``vector``."""

    value: AnyArray
    vector: AnyArray | None = None
    axes: tuple[int, ...] = ()


class BoundedLengths(Interpreter[Tagged]):
    """JAX's derivatives of a length and of a maximum divide by what may be 0. These stay within [-1, 1]."""

    def constant(self, value: AnyArray, dtype: np.dtype) -> Tagged:
        return Tagged(jnp.asarray(value, dtype))

    def primitive(self, step: Step, operands: list[Tagged]) -> list[Tagged]:
        results = step.apply(*(operand.value for operand in operands))
        match step.name, operands:
            case "mul", [first, second] if first is second:
                return [Tagged(results[0], first.value)]
            case "square" | "integer_pow", [first] if step.params.get("y", 2) == 2:
                return [Tagged(results[0], first.value)]
            case "dot_general", [first, second] if first is second:
                rows = tuple(range(last := first.value.ndim - 1))
                if step.params["dimension_numbers"] == (((last,), (last,)), (rows, rows)):
                    return [Tagged(results[0], first.value, (last,))]
            case "reduce_sum", [Tagged(vector=vector, axes=())]:
                return [Tagged(results[0], vector, step.params["axes"])]
            case "sqrt", [Tagged(vector=vector, axes=axes)] if vector is not None:
                return [_with_derivative(results[0], vector, axes, jnp.divide)]
            case "reduce_max" | "reduce_min", [first] if step.outputs[0].dtype.kind == "f":
                return [_with_derivative(results[0], first.value, step.params["axes"], jnp.equal)]
        return list(map(Tagged, results))


def _with_derivative(size: AnyArray, vector: AnyArray, axes: tuple[int, ...], rule: Callable) -> Tagged:
    size, held = jax.lax.stop_gradient((size, vector))
    unit = jnp.clip(1.0 * rule(held, jnp.expand_dims(size, axes)), -1, 1)
    return Tagged(size + jnp.sum(unit * (vector - held), axes))
