"""A call from a compiled program to the host, on NumPy arrays of any precision.

``jax.pure_callback`` first copies the arguments into JAX arrays. That rounds them if its thread lacks the
64-bit setting, and for a large array it waits for a free thread: for ever, on a machine with one core.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

T = TypeVar("T")


def through_host(fn: Callable[..., T], shapes: T, *arguments: object) -> T:
    """``fn(*arguments)``, a pytree with these shapes, inside a program that no transform will see."""
    arrays, tree = jax.tree.flatten(arguments)
    likes, result = jax.tree.flatten(shapes)

    def in_words(*arrays: np.ndarray) -> list[np.ndarray]:  # results, too, would be rounded to 32 bits
        return [
            leaf[..., None].view(np.uint32) for leaf in jax.tree.leaves(fn(*jax.tree.unflatten(tree, arrays)))
        ]

    avals = tuple(jax.core.ShapedArray((*like.shape, like.dtype.itemsize // 4), np.uint32) for like in likes)
    words = _callback.bind(*arrays, fn=in_words, avals=avals)
    return jax.tree.map(
        lambda raw, like: raw.view(like.dtype)[..., 0], jax.tree.unflatten(result, words), shapes
    )


def _lower(context: Any, *operands: Any, fn: Callable, avals: tuple) -> Any:
    return mlir.emit_python_callback(
        context, fn, None, list(operands), context.avals_in, avals, has_side_effect=False, returns_token=False
    )[0]


_callback = Primitive("solver_callback")
_callback.multiple_results = True
_callback.def_abstract_eval(lambda *_, fn, avals: avals)
mlir.register_lowering(_callback, _lower)
