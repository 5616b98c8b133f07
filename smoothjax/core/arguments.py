"""Argument checks that speak on concrete values and stay silent under a trace."""

import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Seed = int | jax.Array


def is_traced(*values: Any) -> bool:
    """Whether any leaf of the given pytrees is a tracer."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def require(condition: Any, message: str) -> None:
    """Raise ValueError if a concrete condition is false anywhere."""
    if not is_traced(condition) and not np.all(condition):
        raise ValueError(message)


def as_parameter(value: Any, name: str, ndim: int | None = None) -> Any:
    """A real array to store in a pytree.

    Host values stay NumPy float64, so that an object built by a 32-bit caller reaches a host function
    with all its digits. Pass the result through ``jnp.asarray`` or a jitted function before computing.
    """
    if is_traced(value) or isinstance(value, jax.Array):
        array: Any = jnp.asarray(value) * 1.0
    else:
        try:
            array = np.array(value, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    if ndim is not None and array.ndim != ndim:
        kind = ("a single number", "a vector", "a matrix")[ndim]
        raise ValueError(f"{name} must be {kind}, but has shape {array.shape}")
    if not is_traced(array):
        require(~np.isnan(array), f"{name} contains NaN")
    return array


def as_points(x: Any, dim: int, name: str = "x") -> jax.Array:
    """A floating-point JAX array of shape (..., dim)."""
    points = jnp.asarray(x)
    if points.shape[-1:] != (dim,):
        raise ValueError(f"{name} must have shape (..., {dim}), but has shape {points.shape}")
    return points if jnp.issubdtype(points.dtype, jnp.floating) else points.astype(float)


def as_count(value: Any, name: str, least: int = 0) -> int:
    """A concrete whole number, at least ``least``."""
    try:
        count = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be a concrete whole number, not {value!r}") from None
    if count < least:
        raise ValueError(f"{name} must be at least {least}, not {count}")
    return count


def as_key(seed: Seed) -> jax.Array:
    """The JAX key for a ``seed`` argument, which is an integer or already a key."""
    if isinstance(seed, jax.Array) and jnp.issubdtype(seed.dtype, jax.dtypes.prng_key):
        return seed
    return jax.random.wrap_key_data(jnp.asarray(seed)) if jnp.ndim(seed) else jax.random.key(seed)
