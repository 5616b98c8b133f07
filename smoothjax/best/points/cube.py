"""A function on the cube that sees only the sums of blocks of bits, as a problem on those sums.

Averaging a polynomial over the permutations of each block, and over the bits that the function ignores,
raises neither its degree nor its error in any norm, and keeps it on its side of the function. What is left
is a polynomial of the sums. A witness on the sums gives a polynomial what it gives that average.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...concepts.base import Function
from ...concepts.cube import CubeTable, by_blocks, for_bias
from ...core import Estimate
from ...core.types import Points
from ...measures.discrete import Binomials
from ..targets import Target
from ..witness import Masses


class OfSums(Function):
    """A table as a function of the sums of its blocks."""

    table: CubeTable

    @property
    def dim(self) -> int:
        return self.table.values.ndim

    def estimate(self, x: Points) -> Estimate:
        return self.table._at_sums(x)


def on_blocks(target: Target, cube: Binomials) -> Target:
    """The target on the sums, which are whole numbers; itself, if the function has no blocks."""
    table = by_blocks(target.fn)
    if not (table := table and for_bias(table, cube.bias)):
        return target
    frame = table.frame if target.frame is None else table.frame @ target.frame
    return target._replace(fn=OfSums(table), law=table._law(cube.bias), frame=frame)


@dataclass(frozen=True, eq=False)
class OnCorners:
    """Masses on the sums, each shared among its corners by their probabilities. It has their attributes."""

    masses: Masses
    frame: np.ndarray
    law: Binomials

    def __call__(self, x: np.ndarray) -> np.ndarray:
        masses, law, x = self.masses, self.law, np.asarray(x)
        counts = ((masses.points + law.sizes) // 2).astype(int)
        logs = masses.log_sizes - law.log_weights[np.ravel_multi_index(counts.T, np.add(law.sizes, 1))]
        own = np.log(np.where(x > 0, law.bias, 1 - law.bias)).sum(axis=-1, keepdims=True)
        is_there = np.all((x @ self.frame.T)[..., None, :] == masses.points, axis=-1)
        return np.exp(np.where(is_there, logs + own, -np.inf)) @ masses.signs

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("masses"), name)
