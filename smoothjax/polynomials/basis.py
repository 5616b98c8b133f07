"""Products of one family's polynomials in shifted, scaled and perhaps projected coordinates."""

import functools
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from ..core import Module, as_count, as_parameter, is_traced, refuse_unless, require
from .families import CHEBYSHEV, HERMITE, LEGENDRE, Family
from .indices import checked_term_count, term_factors

_CACHE_ENTRIES = 2**16  # host features are built this many at a time, so that they stay in cache
MAX_HOST_ENTRIES = 2**32  # points x terms: 32 GiB
LARGEST_BLUR = 0.01  # rounding may move a standard coordinate by this much before a result is refused


class Basis(Module):
    """The functions p_(n_1)(t_1) ... p_(n_k)(t_k), where t = (frame @ x - center) / scale.

    The p_n are orthonormal, with p_0 = 1. Terms run by total degree: 1, t_1, t_2, t_1^2, t_1 t_2, ...
    Without a ``frame``, a (k, dim) matrix, t has one coordinate for each coordinate of x.
    Build one with ``legendre``, ``chebyshev`` or ``hermite``; numbers mean one dimension.

    >>> sj.Basis.hermite(0.0, 1.0).features(np.array([2.0]), 2).round(4)  # 1, x, (x^2 - 1) / sqrt(2)
    array([1.    , 2.    , 2.1213])
    """

    family: Family = eqx.field(static=True)
    center: Any
    scale: Any
    frame: Any

    def __init__(self, family: Family, center: Any, scale: Any, frame: Any = None) -> None:
        require(isinstance(family, Family), f"family must be a Family, not {family!r}; see Basis.legendre")
        self.family = family
        self.center, self.scale = _vectors(center=center, scale=scale)
        self.frame = None if frame is None else as_parameter(frame, "frame", 2)
        require(abs(self.center) < np.inf, "center must be finite")
        require(self.frame is None or abs(self.frame) < np.inf, "frame must be finite")
        require((self.scale > 0) & (self.scale < np.inf), "scale must be positive and finite")
        if self.frame is not None and len(self.frame) != self.rank:
            raise ValueError(f"frame has {len(self.frame)} rows, but center has {self.rank} entries")

    @classmethod
    def legendre(cls, low: Any, high: Any) -> Self:
        """Orthonormal for the uniform law on the box from ``low`` to ``high``."""
        return cls(LEGENDRE, *_center_and_half_width(low, high))

    @classmethod
    def chebyshev(cls, low: Any, high: Any) -> Self:
        """Products of 1 and sqrt(2) T_n on the box from ``low`` to ``high``."""
        return cls(CHEBYSHEV, *_center_and_half_width(low, high))

    @classmethod
    def hermite(cls, center: Any, scale: Any) -> Self:
        """Orthonormal for independent normals with these means and standard deviations."""
        return cls(HERMITE, center, scale)

    @property
    def rank(self) -> int:
        """The number of coordinates t."""
        return self.center.shape[-1]

    @property
    def dim(self) -> int:
        """The number of coordinates x."""
        return self.rank if self.frame is None else self.frame.shape[-1]

    def coordinates(self, x: ArrayLike) -> Any:
        """t for points (..., dim). Host input is handled in float64, where a large offset costs nothing."""
        points: Any = x if isinstance(x, jax.Array) else np.asarray(x)
        if points.shape[-1:] != (self.dim,):
            raise ValueError(f"x must have shape (..., {self.dim}), but has shape {points.shape}")
        if not (isinstance(points, jax.Array) or is_traced(self)):
            basis = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), self)
            return (basis._projected(points) - basis.center) / basis.scale
        points = jnp.asarray(points) * 1.0
        basis = jax.tree.map(lambda leaf: jnp.asarray(leaf, points.dtype), self)
        offset = basis._projected(points) - basis.center
        if points.dtype == np.float64:
            return quotient(offset, basis.scale)
        if isinstance(self.center, np.ndarray):  # take off the digits that the points' precision drops, too
            dropped = self.center - self.center.astype(points.dtype)
            offset = jax.lax.optimization_barrier(offset) - dropped.astype(points.dtype)
        t = quotient(offset, basis.scale)
        return refuse_unless(
            ~(self.blur(points) > LARGEST_BLUR * jnp.maximum(1, jnp.abs(t))),
            t,
            "x is too far from 0 beside the basis's scale: pass a NumPy array, or use 64 bits",
        )

    def blur(self, x: ArrayLike) -> Any:
        """How far rounding in the frame's sums, or of a centre held by JAX, can move ``coordinates(x)``."""
        on_device = isinstance(x, jax.Array) or is_traced(self)
        xp: Any = jnp if on_device else np
        sizes = xp.abs(xp.asarray(x) * 1.0)
        lost = 0.0 if self.frame is None else sizes @ xp.asarray(abs(self.frame), sizes.dtype).T
        rounded_center = sizes.dtype != np.float64 and is_traced(self.center)
        return xp.finfo(sizes.dtype).eps * (lost + rounded_center * abs(self.center)) / self.scale

    def _projected(self, points: Any) -> Any:
        return points if self.frame is None else points @ self.frame.T

    def features(self, x: ArrayLike, degree: int) -> Any:
        """Every term up to ``degree`` at points (..., dim): JAX for a JAX array, else NumPy float64."""
        return term_values(self.family, self.coordinates(x), as_count(degree, "degree"))


class FeatureMap(Module):
    """``basis.features`` at a fixed degree, as a pytree that a jitted function can take as an argument."""

    basis: Basis
    degree: int = eqx.field(static=True)

    def __init__(self, basis: Basis, degree: int) -> None:
        self.basis = basis
        self.degree = degree

    def __call__(self, x: ArrayLike) -> Any:
        return self.basis.features(x, self.degree)


@jax.custom_jvp
def quotient(x: Any, y: Any) -> jax.Array:
    """x / y. JAX's own slope in y goes through y^2, which leaves the float32 range for y beyond 1e+-19."""
    return jnp.divide(x, y)


@quotient.defjvp
def _quotient_jvp(primals: Any, tangents: Any) -> Any:
    value = quotient(*primals)
    return value, (tangents[0] - value * tangents[1]) / primals[1]


def term_values(family: Family, t: Any, degree: int) -> Any:
    """The terms at standard coordinates t, (..., k) -> (..., terms)."""
    terms = checked_term_count(t.shape[-1], degree)
    if isinstance(t, jax.Array):
        return _device_term_values(family, t, degree)
    slots = _table_slots(t.shape[-1], degree)
    rows = t.reshape(-1, t.shape[-1])
    if len(rows) * terms > MAX_HOST_ENTRIES:
        raise ValueError(f"{len(rows):,} points x {terms:,} terms is over the limit of {MAX_HOST_ENTRIES:,}")
    values = np.empty((len(rows), terms))
    block = max(32, _CACHE_ENTRIES // terms)
    for start in range(0, len(rows), block):
        part = rows[start : start + block].T
        table = np.moveaxis(family.values(part, degree), -1, 0).reshape(-1, part.shape[1])
        product = table[slots[0]]
        for slot in slots[1:]:
            product *= table[slot]
        values[start : start + block] = product.T
    return values.reshape(*t.shape[:-1], terms)


@functools.partial(jax.jit, static_argnums=(0, 2))
def _device_term_values(family: Family, t: jax.Array, degree: int) -> jax.Array:
    table = jnp.swapaxes(family.values(t, degree), -1, -2).reshape(*t.shape[:-1], (degree + 1) * t.shape[-1])
    return functools.reduce(jnp.multiply, (table[..., slot] for slot in _table_slots(t.shape[-1], degree)))


def _table_slots(rank: int, degree: int) -> np.ndarray:
    """For each slot and term, where its factor stands in a flattened (power, variable) table."""
    variables, powers = term_factors(rank, degree)
    return (powers * rank + variables).T


def _vectors(**named: Any) -> tuple[Any, Any]:
    first, second = (as_parameter(value, name) for name, value in named.items())
    lengths = {first.size, second.size}
    if max(first.ndim, second.ndim) > 1 or len(lengths - {1}) > 1 or 0 in lengths:
        raise ValueError(
            f"{' and '.join(named)} must be numbers or vectors of one length, "
            f"but have shapes {first.shape} and {second.shape}"
        )
    ones = np.ones(max(lengths), dtype=np.int8)
    return first * ones, second * ones


def _center_and_half_width(low: Any, high: Any) -> tuple[Any, Any]:
    low, high = _vectors(low=low, high=high)
    require(low < high, "low must be below high in every coordinate")
    return low / 2 + high / 2, high / 2 - low / 2
