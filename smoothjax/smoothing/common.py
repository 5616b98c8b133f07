"""What the functions of this package share: checks, batching, and the report of a result."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from ..concepts import Concept
from ..concepts.base import Measured, Task
from ..concepts.normal import rounding_unit
from ..core import Estimate, Seed, as_count, as_parameter, is_traced, refuse_unless, require

CONFIDENCE = 0.99


def check_concept(f: Any) -> None:
    require(
        isinstance(f, Concept),
        f"f must be a Concept, not {type(f).__name__}; wrap a function in CustomConcept(fn, dim)",
    )


def as_noise(value: Any, name: str, most: float = np.inf) -> Any:
    """A noise level: one finite number in [0, most]. Under a trace, a number outside becomes NaN."""
    level = as_parameter(value, name, 0)
    allowed = "finite and at least 0" if most == np.inf else f"between 0 and {most:g}"
    valid = (level >= 0) & (level <= most) & (level < np.inf)
    return refuse_unless(valid, level, f"{name} must be {allowed}, not {value}", ValueError)


def lines_for(f: Concept, task: Task, samples: int, seed: Seed) -> Any:
    """The random lines that the task needs; None where there is a closed form."""
    check_concept(f)
    as_count(samples, "samples", 1)
    return None


def in_working_precision(*trees: Any) -> Any:
    """The same pytrees, with every floating-point leaf at the caller's precision."""
    return jax.tree.map(
        lambda leaf: leaf.astype(float) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf, trees
    )


def map_points(fn: Callable[..., Any], batch: int, *arrays: jax.Array) -> Any:
    """Apply ``fn`` to the last axis of arrays with one shape, holding ``batch`` points at a time."""
    shape, count = arrays[0].shape[:-1], arrays[0][..., 0].size
    rows = [array.reshape(count, array.shape[-1]) for array in arrays]
    if count <= batch:
        results = jax.vmap(fn)(*rows)
    else:
        # Whole batches only: a remainder would be compiled separately.
        padded = [jnp.pad(row, ((0, -count % batch), (0, 0)), mode="edge") for row in rows]
        results = jax.lax.map(jax.checkpoint(lambda row: fn(*row)), padded, batch_size=batch)
    return jax.tree.map(lambda result: result[:count].reshape(shape + result.shape[1:]), results)


def report(measured: Measured, lines: Any, with_error: bool, limit: float = np.inf) -> Any:
    """The value, or an Estimate. Refuses where the error is unbounded, or rounding exceeds ``limit``."""
    value, error = measured
    sampled = lines is not None and lines.is_random
    if not is_traced(error):
        host_value = value if is_traced(value) else np.asarray(value)
        require(is_traced(value) or ~np.isnan(host_value), "the result is NaN: an input is not a number")
    value = refuse_unless(
        (error if is_traced(error) else np.asarray(error)) < (np.inf if sampled else limit),
        value,
        "the noise is too small beside the point for this precision: use 64 bits (jax_enable_x64)",
    )
    if not with_error:
        return value
    return Estimate.around(value, error, *(("statistical", CONFIDENCE) if sampled else ()))


def at_rho(fn: Callable[..., Measured], rho: jax.Array, *args: Any) -> Measured:
    """``fn(sqrt(1 - rho^2), rho, *args)``, with a usable slope in rho at rho = 1.

    There the chain rule gives infinity times a slope that symmetry often makes 0. The slope returned is
    the one at the neighbouring floating-point number: the true one if that is finite, and huge if not.
    """
    squared = (1 - rho) * (1 + rho)
    correlation = jnp.where(squared == 0, 0, jnp.sqrt(jnp.where(squared == 0, 1, squared)))
    value, error = fn(correlation, rho, *args)
    return value + _end_slope(fn, value.shape, rho, args), error


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _end_slope(fn: Callable[..., Measured], shape: tuple[int, ...], rho: jax.Array, args: Any) -> jax.Array:
    return jnp.zeros(shape)


@functools.partial(_end_slope.defjvp, symbolic_zeros=True)
def _end_slope_jvp(fn: Callable[..., Measured], shape: tuple[int, ...], primals: Any, tangents: Any) -> Any:
    (rho, args), step, zeros = jax.lax.stop_gradient(primals), tangents[0], jnp.zeros(shape)
    if isinstance(step, SymbolicZero):
        return zeros, zeros
    near = jnp.sqrt(rounding_unit())

    def slope() -> jax.Array:
        return jax.jvp(lambda a: fn(a, jnp.ones(()), *args)[0], (near,), (-1 / near,))[1]

    return zeros, jax.lax.cond(rho == 1, slope, lambda: zeros) * step
