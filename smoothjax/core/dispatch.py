"""The one place that decides between NumPy and JAX.

Compiling costs far more than the arithmetic of a small call. A public function is therefore wrapped in
``adaptive``: on concrete values, what it asks of JAX is traced as usual and then run in NumPy, until
compiling would pay. A formula that must keep the 64 bits of NumPy arguments is written against ``namespace``.
"""

import contextlib
import contextvars
import copy
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive, set_current_trace, take_current_trace

from .program import Step
from .program.evaluation import run_if_quicker
from .program.primitives import KNOWN
from .types import AnyArray

P = ParamSpec("P")
R = TypeVar("R")
# JAX computes these by calling its own functions on the keys' words, which NumPy can then run.
_ON_KEYS = ("random_seed", "random_split", "random_fold_in", "random_bits")
# The traces of jvp, grad and vmap. They hand their values down to a parent, and know their tracers by a tag.
_HANDING_DOWN = ("JVPTrace", "LinearizeTrace", "BatchTrace")
_IN_CALLBACK = contextvars.ContextVar("in_callback", default=False)

with jax.core.eval_context(), take_current_trace() as _EAGER:  # what JAX does outside every transform
    pass


def namespace(*values: object) -> ModuleType:
    """jax.numpy if any leaf is a JAX array, else numpy."""
    return jnp if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values)) else np


def adaptive(function: Callable[P, R]) -> Callable[P, R]:
    """The function, run without compiling where that is quicker. Under jit it is unchanged."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        with take_current_trace() as trace, set_current_trace(_ending_adaptively(trace)):
            return function(*args, **kwargs)

    return wrapped


def _ending_adaptively(trace: Any) -> Any:
    """The same chain of transforms, with our eager trace at its end in place of JAX's."""
    if trace is _EAGER:
        return _ADAPTIVE
    if type(trace).__name__ not in _HANDING_DOWN:
        return trace
    parent = _ending_adaptively(trace.parent_trace)
    if parent is not trace.parent_trace:
        trace = copy.copy(trace)
        trace.parent_trace = parent
    return trace


@contextlib.contextmanager
def as_host() -> Iterator[None]:
    """Float64, adaptive, and at once: under jit, JAX would otherwise trace even work on concrete values."""
    with set_current_trace(_ADAPTIVE), jax.enable_x64(True):
        yield


@contextlib.contextmanager
def as_callback() -> Iterator[None]:
    """`as_host`, for code that a compiled program calls back: whatever NumPy can compute, it does.

    XLA's threads wait for the callback, so work that is given to them can wait for ever.
    """
    token = _IN_CALLBACK.set(True)
    try:
        with as_host():
            yield
    finally:
        _IN_CALLBACK.reset(token)


@contextlib.contextmanager
def always_compiled() -> Iterator[None]:
    """Concrete values as XLA computes them, for code that needs JAX's own word on a function."""
    with set_current_trace(_EAGER):
        yield


class _AdaptiveTrace(type(_EAGER)):  # type: ignore[misc]
    """Eager evaluation which offers each primitive, and so each jitted function, to NumPy first."""

    def process_primitive(
        self, primitive: Primitive, operands: Sequence[AnyArray], params: Mapping[str, object]
    ) -> jax.Array | list[jax.Array]:
        step = results = None
        with set_current_trace(self):
            if all(map(_is_local, operands)):
                if primitive.name in _ON_KEYS:
                    return primitive.impl(*operands, **params)
                step = Step.of(primitive, operands, params) if primitive.name in KNOWN else None
                results = run_if_quicker(step, operands, not _IN_CALLBACK.get()) if step else None
        with set_current_trace(_EAGER):
            if step is None or results is None:
                return _EAGER.process_primitive(primitive, operands, params)
            arrays = list(map(_as_jax, results, step.outputs))
        return arrays if primitive.multiple_results else arrays[0]

    def stage_value(self, value: np.ndarray) -> jax.Array:
        """What ``jnp.asarray`` does to a host value."""
        with set_current_trace(_EAGER):
            return _as_jax(value, jax.typeof(value))

    def process_custom_jvp_call(
        self, _: Primitive, function: Any, __: object, operands: Sequence[AnyArray], **params: object
    ) -> list[jax.Array]:
        with set_current_trace(self):
            return function.call_wrapped(*operands)


_ADAPTIVE = _AdaptiveTrace()


def _is_local(operand: object) -> bool:
    """Not an array that its owner has put on certain devices, where the results belong too."""
    return not isinstance(operand, jax.Array) or not (
        isinstance(operand, jax.core.Tracer) or operand.committed
    )


def _as_jax(value: np.ndarray, like: jax.core.ShapedArray) -> jax.Array:
    if isinstance(value, jax.Array):
        return value
    copy = np.array(value, like.dtype, order="C")  # the value may be a view of an operand
    array = jax.device_put(copy)
    return type(array)(like, array.sharding, [array], committed=False) if like.weak_type else array  # type: ignore[call-arg]
