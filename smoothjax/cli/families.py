"""The concepts that a command names by a family and a size, as in majority(101)."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from ..concepts import Box, Parity, Symmetric
from ..concepts.parameters import MOST_COORDINATES
from ..core import as_count


def _size(size: int) -> int:
    return as_count(size, "the size", 1, MOST_COORDINATES)


def orthant(dim: int) -> Box:
    return Box(np.full(_size(dim), -np.inf), np.full(dim, ndtri(2 ** (-1 / dim))))


def cube(dim: int) -> Box:
    high = np.full(_size(dim), ndtri((1 + 2 ** (-1 / dim)) / 2))
    return Box(-high, high)


def threshold(bits: int, least: int) -> Symmetric:
    return Symmetric(np.arange(_size(bits) + 1) >= as_count(least, "the threshold"))


FAMILIES: dict[str, Callable[..., object]] = {
    "parity": Parity,
    "orthant": orthant,
    "cube": cube,
    "threshold": threshold,
    "majority": lambda bits: Symmetric(2 * threshold(bits, (bits + 1) // 2).values - 1),
    "or_": lambda bits: threshold(bits, 1),
    "and_": lambda bits: threshold(bits, bits),
}
