"""How the rest of the package states a closed form to the prover.

A function whose numerical code is an approximation asks ``is_proving()``, and then returns its formula in
plain JAX and in the ``symbol``s that rules.py knows.
"""

import contextlib
import contextvars
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import ad, batching
from jax.typing import ArrayLike

from ..core.program import Step
from .terms import Operation

_PROVING = contextvars.ContextVar("proving", default=False)

SYMBOL = Primitive("symbol")
SYMBOL.def_abstract_eval(lambda first, *_, operation: first)


def is_proving() -> bool:
    """Whether the code that is running is being traced for a proof."""
    return _PROVING.get()


@contextlib.contextmanager
def proving() -> Iterator[None]:
    token = _PROVING.set(True)
    try:
        # The metadata is part of jit's cache key, which keeps these traces and the ordinary ones apart.
        with jax.enable_x64(True), set_xla_metadata(smoothjax="proof"):
            yield
    finally:
        _PROVING.reset(token)


def symbol(name: str, *args: ArrayLike) -> jax.Array:
    """The function of this name, entry by entry. A name without a rule is refused, in these words."""
    return _bind(args, Operation(name))


def operation_of(step: Step) -> Operation | None:
    """What the step stands for, if it is a symbol."""
    return step.params["operation"] if step.equation.primitive is SYMBOL else None


def _bind(args: Sequence[ArrayLike], operation: Operation) -> jax.Array:
    return SYMBOL.bind(*jnp.broadcast_arrays(*(jnp.asarray(arg, float) for arg in args)), operation=operation)


def _batched(args: list[jax.Array], axes: list[int | None], *, operation: Operation) -> tuple[jax.Array, int]:
    fronted = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(args, axes, strict=True)]
    return _bind(fronted, operation), 0


def _jvp(
    args: list[jax.Array], tangents: list[jax.Array], *, operation: Operation
) -> tuple[jax.Array, jax.Array]:
    """The derivative in each operand is a symbol too, whose own tangent is 1."""
    moving = [(axis, tangent) for axis, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero)]
    parts = [
        tangent * _bind([*args, 1.0], Operation(operation.name, (*operation.derivatives, axis)))
        for axis, tangent in moving
    ]
    return _bind(args, operation), sum(parts[1:], parts[0])


batching.primitive_batchers[SYMBOL] = _batched
ad.primitive_jvps[SYMBOL] = _jvp
