"""The data of the solver's benchmarks, and their Markdown output."""

from collections.abc import Iterable

import numpy as np


def noisy_wedge(rows: int, dim: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Uniform points of the unit ball; +1 where the first two coordinates exceed -0.2; 10% flipped."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, dim))
    X *= rng.random((rows, 1)) ** (1 / dim) / np.linalg.norm(X, axis=1, keepdims=True)
    inside = np.all(X[:, :2] > -0.2, axis=1)
    return X, np.where(inside != (rng.random(rows) < 0.1), 1.0, -1.0)


def print_table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    for cells in (header, ["---"] * len(header)):
        print("|", " | ".join(cells), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
