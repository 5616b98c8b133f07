"""How the rest of the package states a closed form to the prover.

A function whose numerical code is an approximation asks ``is_proving()``, and then returns its formula in
plain JAX and in the ``symbol``s that rules.py knows.
"""

import contextlib
import contextvars
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import batching
from jax.typing import ArrayLike

_PROVING = contextvars.ContextVar("proving", default=False)

SYMBOL = Primitive("symbol")
SYMBOL.def_abstract_eval(lambda first, *_, name: first)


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
    return SYMBOL.bind(*jnp.broadcast_arrays(*(jnp.asarray(arg, float) for arg in args)), name=name)


def _batched(args: list[jax.Array], axes: list[int | None], *, name: str) -> tuple[jax.Array, int]:
    fronted = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(args, axes, strict=True)]
    return symbol(name, *fronted), 0


batching.primitive_batchers[SYMBOL] = _batched
