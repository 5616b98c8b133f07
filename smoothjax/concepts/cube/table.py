"""Functions on the cube that see only how many bits are +1 in each of a few blocks, as tables."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from ...core import Estimate, adaptive, as_points, is_traced, require
from ...core.numerics import as_sign, in_32_bits, rounding_unit
from ...core.types import AnyArray, ArrayLike, Points
from ...core.workarounds import project
from ...measures.discrete import Binomials
from ..base import Function
from ..parameters import as_finite


class CubeTable(Function):
    """``values[j_1, ..., j_k]``, where j_b bits of the block b are positive.

    Attributes:
        labels: For each bit its block, from 1 up; negative if the bit counts negated, and 0 if it is ignored.
        errors: For values that were computed, 0 give or take their errors.
    """

    values: Float[AnyArray, "*counts"]
    labels: tuple[int, ...] = eqx.field(static=True)
    errors: Estimate | None

    @property
    def dim(self) -> int:
        return len(self.labels)

    @property
    def frame(self) -> Float[np.ndarray, "blocks dim"]:
        """The matrix that takes a corner to the sums of its blocks."""
        labels = np.array(self.labels)
        return 1.0 * np.sign(labels) * (abs(labels) == np.arange(1, self.values.ndim + 1)[:, None])

    def _law(self, bias: float) -> Binomials:
        """That of those sums."""
        return Binomials([count - 1 for count in self.values.shape], bias)

    @adaptive
    def estimate(self, x: ArrayLike) -> Estimate:
        points = as_points(x, self.dim)
        found = self._at_sums(project(as_sign(points > 0), self.frame.T))
        return jax.tree.map(lambda end: jnp.where(jnp.isnan(points).any(-1), jnp.nan, end), found)

    def _at_sums(self, sums: Points) -> Estimate:
        """The values where the blocks have these sums."""
        counts = jnp.unstack((sums.astype(int) + np.array(self.values.shape) - 1) // 2, axis=-1)
        values, errors = jax.tree.map(
            lambda part: jnp.asarray(part, float)[counts], (self.values, self.errors)
        )
        found = Estimate(values, values, values) if errors is None else errors + values
        return found.widened(rounding_unit() * abs(values)) if in_32_bits() else found

    def __repr__(self) -> str:
        values = "..." if is_traced(self) else np.array2string(np.ravel(self.values), 999, 6, threshold=12)
        return f"{type(self).__name__}({values}, dim={self.dim})"


class Symmetric(CubeTable):
    """The function on the cube that is ``values[j]`` where j coordinates are +1.

    Under `Hypercube` its best polynomials are found on the line, from the dim + 1 values. Off the cube,
    a positive coordinate counts as +1.

    Args:
        values: dim + 1 real numbers, such as +-1, or 0 and 1.

    Examples:
        >>> majority = sj.Symmetric([-1, -1, 1, 1])
        >>> majority.dim, majority(np.array([[1, -1, 1], [-1, -1, 1]])).tolist()
        (3, [1.0, -1.0])
        >>> sj.least_degree(sj.Symmetric(np.arange(101) > 0), 1 / 3, sj.Hypercube(100), norm="sup")  # OR
        7
    """

    def __init__(self, values: ArrayLike) -> None:
        self.values = as_finite(values, "values", 1)
        require(len(self.values) > 1, "values needs an entry for each count from 0 to dim, so at least two")
        self.labels, self.errors = (1,) * (len(self.values) - 1), None
