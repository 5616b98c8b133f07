"""Where float64 is switched on, and how a result beyond the working precision is refused."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from .arguments import is_traced
from .dispatch import adaptive
from .types import AnyArray

P = ParamSpec("P")
R = TypeVar("R")


class PrecisionError(ValueError):
    """Rounding or sampling error would swamp the result; the message gives the remedy.

    Under ``jit`` or ``vmap`` nothing can be raised, so the affected entries are NaN instead.

    Examples:
        >>> issubclass(sj.PrecisionError, ValueError)
        True
    """


def in_float64(host_function: Callable[P, R]) -> Callable[P, R]:
    """Run a host function with 64-bit JAX and restore the caller's setting.

    Not for pure functions: switched on inside a transform, it can turn a gradient into 0.
    """

    @functools.wraps(host_function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(True):
            return host_function(*args, **kwargs)

    return adaptive(wrapped)


def refuse_unless(
    trusted: AnyArray, value: AnyArray, message: str, error: type[Exception] = PrecisionError
) -> jax.Array:
    """``value`` where ``trusted``; elsewhere an error if concrete, or NaN (gradient too) if traced."""
    if is_traced(trusted):
        return value * jnp.where(trusted, 1.0, jnp.nan)
    if not np.all(trusted):
        raise error(message)
    return value
