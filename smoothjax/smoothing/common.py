"""What the functions of this package share: checks, batching, and the report of a result."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from ..concepts import Concept
from ..concepts.base import Measured, Task
from ..concepts.custom import with_closures_as_leaves
from ..concepts.lines import CONFIDENCE, draw_lines
from ..core import Estimate, Seed, as_count, as_flag, as_parameter, is_traced, refuse_unless, require
from ..core.marks import marked
from ..gaussian.normal import rounding_unit

MOST_SAMPLES = 10**9  # refused even where nothing is sampled; draw_lines has the limits on real lines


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
    dim, samples = f._sampled_dim(task), as_count(samples, "samples", 1, MOST_SAMPLES)
    seed = seed if isinstance(seed, jax.Array) else as_count(seed, "seed")
    return draw_lines(dim, samples, seed) if dim else None


def warn_if_unsampled(lines: Any, chosen_samples: bool, seed: Seed) -> None:
    """Warn a user whose samples or seed do nothing. The library's own code passes them to any concept."""
    given = {"samples": chosen_samples, "seed": isinstance(seed, jax.Array) or seed != 0}
    chosen = [name for name in given if given[name]]
    if chosen and (lines is None or not lines.is_random):
        user: Any = inspect.currentframe()
        if not user.f_back.f_back.f_globals.get("__name__", "").startswith("smoothjax."):
            warnings.warn(f"{' and '.join(chosen)}: no effect, as this integral is not sampled", stacklevel=3)


def in_working_precision(*trees: Any) -> Any:
    """The same pytrees, with every floating-point leaf at the caller's precision."""
    return jax.tree.map(
        lambda leaf: leaf.astype(float) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf, trees
    )


def report(measured: Measured, lines: Any, with_error: bool, largest_rounding: float = np.inf) -> Any:
    """The value, or an Estimate. Refuses a failed search for jumps, and too large a rounding error."""
    value, error = measured
    with_error = as_flag(with_error, "with_error")
    sampled = lines is not None and lines.is_random
    errors = error if is_traced(error) else np.asarray(error)
    if not is_traced(error):
        require(
            ~np.isnan(errors),
            "the result is NaN: a point is not finite, or a CustomConcept gave a value other than +-1, or "
            "it jumps more often along a line than its option crossings= allows",
        )
    if largest_rounding < np.inf:
        value = refuse_unless(
            errors < (np.inf if sampled else largest_rounding),
            value,
            "the noise is too small beside the point for this precision: use 64 bits (jax_enable_x64)",
        )
    confidence = CONFIDENCE if sampled else None
    bare = marked(value, error, confidence)
    if not with_error:
        return bare
    return Estimate(bare, value - error, value + error, "statistical" if sampled else "numerical", confidence)


def kept_below_one(rho: Any) -> Any:
    """A concrete rho below 1 that the working precision would round to 1 becomes the float before 1."""
    return rho if is_traced(rho) or rho == 1 else np.minimum(rho, 1 - rounding_unit() / 2)


def correlation_error(rho: jax.Array) -> jax.Array:
    """How far the rounding of rho can move sqrt(1 - rho^2). Near 1 that is many rounding units."""
    rho = jax.lax.stop_gradient(rho)
    squared = (1 - rho) * (1 + rho)
    return jnp.where(squared > 0, rounding_unit() * rho**2 / jnp.sqrt(squared), 0)


def at_rho(fn: Callable[..., Measured], rho: jax.Array, *args: Any) -> Measured:
    """``fn(sqrt(1 - rho^2), rho, *args)``, with a usable slope in rho at rho = 1.

    There the chain rule gives infinity times a slope that symmetry often makes 0. The slope returned is
    the one at the neighbouring floating-point number: the true one if that is finite, and huge if not.
    """
    squared = (1 - rho) * (1 + rho)
    correlation = jnp.where(squared == 0, 0, jnp.sqrt(jnp.where(squared == 0, 1, squared)))
    value, error = fn(correlation, rho, *args)
    return value + _end_slope(fn, value.shape, rho, with_closures_as_leaves(args)), error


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
