"""Polynomials orthonormal for a marginal in one dimension."""

import functools
from collections.abc import Callable

import numpy as np

from ..polynomials import LEGENDRE, Family
from ..quadrature.panels import chebyshev_edges, resolve

_FIRST_BLOCK = 32


def gegenbauer(exponent: float) -> Family:
    """Orthonormal for the density proportional to (1 - t^2)^exponent on [-1, 1]."""

    def recurrence(count: int) -> tuple[np.ndarray, np.ndarray]:
        n = np.arange(1.0, count + 1)
        return np.zeros(count), np.sqrt(n * (n + 2 * exponent) / (4 * (n + exponent) ** 2 - 1))

    return LEGENDRE if exponent == 0 else Family(f"gegenbauer({exponent + 0.5!r})", recurrence)


def orthonormal_for(
    name: str,
    log_weight: Callable[[np.ndarray], np.ndarray],
    reach: Callable[[int], float],
    detail: float = np.inf,
) -> Family:
    """The family of a weight on the line, by Stieltjes' procedure. The name must identify the weight."""

    @functools.cache
    def block(count: int) -> np.ndarray:
        radius = reach(2 * count)
        edges = chebyshev_edges(radius, count + 32, detail)
        panels = resolve(lambda t: np.exp(log_weight(t)), edges).panels
        t = panels.nodes.ravel()
        root_mass = np.exp(log_weight(t) / 2) * np.sqrt(panels.weights.ravel())
        table = np.zeros((2, count))
        vectors = np.zeros((count + 1, len(t)))
        vectors[0] = root_mass / np.linalg.norm(root_mass)
        for j in range(count):
            following = t * vectors[j]
            table[0, j] = following @ vectors[j]
            for _ in range(2):  # a weight with gaps loses orthogonality quickly otherwise
                following -= (vectors[: j + 1] @ following) @ vectors[: j + 1]
            table[1, j] = np.linalg.norm(following)
            vectors[j + 1] = following / table[1, j]
        return table

    def recurrence(count: int) -> tuple[np.ndarray, np.ndarray]:
        # Each entry always comes from the same block, so a polynomial does not depend on who asked first.
        table = block(_FIRST_BLOCK)
        while table.shape[1] < count:
            table = np.hstack([table, block(2 * table.shape[1])[:, table.shape[1] :]])
        return table[0, :count], table[1, :count]

    return Family(name, recurrence)
