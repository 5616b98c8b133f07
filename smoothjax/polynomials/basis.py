"""Products of one family's polynomials in shifted, scaled and perhaps projected coordinates."""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from ..core import Pytree, as_count, as_parameter, is_traced, require
from .families import CHEBYSHEV, HERMITE, LEGENDRE, Family
from .indices import term_factors

_CACHE_ENTRIES = 2**16  # host features are built this many at a time, so that they stay in cache


class Basis(Pytree):
    """The functions p_(n_1)(t_1) ... p_(n_k)(t_k), where t = (frame @ x - center) / scale.

    The p_n are orthonormal, with p_0 = 1. Terms run by total degree: 1, t_1, t_2, t_1^2, t_1 t_2, ...
    Without a ``frame``, a (k, dim) matrix, t has one coordinate for each coordinate of x.
    Build one with ``legendre``, ``chebyshev`` or ``hermite``; numbers mean one dimension.

    >>> sj.Basis.hermite(0.0, 1.0).features(np.array([2.0]), 2).round(4)  # 1, x, (x^2 - 1) / sqrt(2)
    array([1.    , 2.    , 2.1213])
    """

    static = ("family",)

    def __init__(self, family: Family, center: Any, scale: Any, frame: Any = None) -> None:
        self.family = family
        self.center, self.scale = _vectors(center=center, scale=scale)
        self.frame = None if frame is None else as_parameter(frame, "frame", 2)
        require(abs(self.center) < np.inf, "center must be finite")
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
        basis = self
        if isinstance(points, jax.Array) or is_traced(self):
            points = jnp.asarray(points) * 1.0
            basis = jax.tree.map(lambda leaf: jnp.asarray(leaf, points.dtype), self)
        else:
            basis = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), self)
        projected = points if basis.frame is None else points @ basis.frame.T
        return (projected - basis.center) / basis.scale

    def features(self, x: ArrayLike, degree: int) -> Any:
        """Every term up to ``degree`` at points (..., dim): JAX for a JAX array, else NumPy float64."""
        return term_values(self.family, self.coordinates(x), as_count(degree, "degree"))


class FeatureMap(Pytree):
    """``basis.features`` at a fixed degree, as a pytree that a jitted function can take as an argument."""

    static = ("degree",)

    def __init__(self, basis: Basis, degree: int) -> None:
        self.basis = basis
        self.degree = degree

    def __call__(self, x: ArrayLike) -> Any:
        return self.basis.features(x, self.degree)


def term_values(family: Family, t: Any, degree: int) -> Any:
    """The terms at standard coordinates t, (..., k) -> (..., terms)."""
    if isinstance(t, jax.Array):
        return _device_term_values(family, t, degree)
    slots = _table_slots(t.shape[-1], degree)
    rows = t.reshape(-1, t.shape[-1])
    values = np.empty((len(rows), slots.shape[1]))
    block = max(32, _CACHE_ENTRIES // slots.shape[1])
    for start in range(0, len(rows), block):
        part = rows[start : start + block].T
        table = np.moveaxis(family.values(part, degree), -1, 0).reshape(-1, part.shape[1])
        product = table[slots[0]]
        for slot in slots[1:]:
            product *= table[slot]
        values[start : start + block] = product.T
    return values.reshape(*t.shape[:-1], slots.shape[1])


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
