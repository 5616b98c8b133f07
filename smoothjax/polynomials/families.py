"""Orthonormal polynomials in one variable, each family given by its three-term recurrence."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Recurrence = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Family:
    """Polynomials with p_0 = 1, orthonormal under a probability measure. The name identifies the family.

    ``recurrence(n)`` gives n entries each of a and b in t p_j = b[j] p_(j+1) + a[j] p_j + b[j-1] p_(j-1).
    Normalising inside the recurrence is what keeps Hermite polynomials of high degree from overflowing.
    """

    name: str
    recurrence: Callable[[int], Recurrence] = field(compare=False, repr=False)

    def steps(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weights of p_(j-1), p_j and p_(j+1) in t p_j, for j below ``count``."""
        same, up = self.recurrence(max(count, 1))
        return np.append(0.0, up)[:count], same[:count], up[:count]

    def values(self, t: Any, degree: int) -> Any:
        """p_0(t), ..., p_degree(t) along a new last axis: JAX for a JAX array, else NumPy float64."""
        if isinstance(t, jax.Array):

            def advance(pair: Any, step: Any) -> Any:
                following = _following(t, *pair, *step)
                return (pair[1], following), pair[1]

            steps = tuple(jnp.asarray(part, t.dtype) for part in self.steps(degree))
            start = (jnp.zeros_like(t), jnp.ones_like(t))
            (_, top), lower = jax.lax.scan(advance, start, steps)
            return jnp.moveaxis(jnp.concatenate([lower, top[None]]), 0, -1)
        t = np.asarray(t, dtype=np.float64)
        table = np.zeros((degree + 2, *t.shape))
        table[1] = 1.0
        for j, step in enumerate(zip(*self.steps(degree), strict=True)):
            table[j + 2] = _following(t, table[j], table[j + 1], *step)
        return np.moveaxis(table[1:], 0, -1)

    def gauss(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights (summing to 1) that integrate every polynomial of degree below 2 count."""
        from scipy.linalg import eigvalsh_tridiagonal  # slow to import

        _, same, up = self.steps(count)
        nodes = eigvalsh_tridiagonal(same, up[:-1])
        # Christoffel's formula keeps tiny weights accurate; eigenvectors would not. Overflow means 0.
        with np.errstate(over="ignore", invalid="ignore"):
            weights = np.nan_to_num(1 / np.sum(self.values(nodes, count - 1) ** 2, axis=-1))
        return nodes, weights / weights.sum()


def _following(t: Any, previous: Any, current: Any, down: Any, same: Any, up: Any) -> Any:
    return ((t - same) * current - down * previous) / up


def _legendre(count: int) -> Recurrence:
    n = np.arange(1.0, count + 1)
    return np.zeros(count), n / np.sqrt(4 * n**2 - 1)


def _chebyshev(count: int) -> Recurrence:
    return np.zeros(count), np.where(np.arange(count) == 0, np.sqrt(0.5), 0.5)


def _hermite(count: int) -> Recurrence:
    return np.zeros(count), np.sqrt(np.arange(1.0, count + 1))


LEGENDRE = Family("legendre", _legendre)  # sqrt(2n + 1) P_n: uniform on [-1, 1]
CHEBYSHEV = Family("chebyshev", _chebyshev)  # 1 and sqrt(2) T_n: arcsine law on [-1, 1]
HERMITE = Family("hermite", _hermite)  # He_n / sqrt(n!): standard normal
