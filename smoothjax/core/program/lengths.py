"""A program whose Euclidean lengths have derivatives that interval arithmetic can bound."""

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
    """The derivative v / |v| has no enclosure near 0, so it is clipped to [-1, 1], which changes no value."""

    def constant(self, value: AnyArray, dtype: np.dtype) -> Tagged:
        return Tagged(jnp.asarray(value, dtype))

    def primitive(self, step: Step, operands: list[Tagged]) -> list[Tagged]:
        results = step.apply(*(operand.value for operand in operands))
        match step.name, operands:
            case "mul", [first, second] if first is second:
                return [Tagged(results[0], first.value)]
            case "square" | "integer_pow", [first] if step.params.get("y", 2) == 2:
                return [Tagged(results[0], first.value)]
            case "reduce_sum", [Tagged(vector=vector, axes=())]:
                return [Tagged(results[0], vector, step.params["axes"])]
            case "sqrt", [Tagged(vector=vector, axes=axes)] if vector is not None:
                size, held = jax.lax.stop_gradient((results[0], vector))
                unit = jnp.clip(held / jnp.expand_dims(size, axes), -1, 1)
                return [Tagged(size + jnp.sum(unit * (vector - held), axes))]
        return list(map(Tagged, results))
