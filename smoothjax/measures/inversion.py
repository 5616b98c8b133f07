"""The distribution function of a log density on the line, and its inverse, in pure JAX.

A grid that spans every magnitude is refined where the density changes, and each cell gets a Gauss rule. The
grid is held fixed under differentiation, so slopes reach the density's parameters and its ends.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Float

from ..core.types import Scalar
from ..core.workarounds import unshared

_LARGEST = 1e30  # well inside the range of 32 bits
_SIZES = np.geomspace(1 / _LARGEST, _LARGEST, 1024)  # the first grid, from 0 and from each end: 14% apart
_TRUSTED = 1e25  # mass beyond this size, or in cells narrower than its inverse, is a sign of divergence
_LARGEST_LOST = 1e-4  # the share of the mass that may lie there
_ROUNDS, _ADDED = 8, 512  # each round can zoom in on a peak about a hundredfold
_NEWTON_STEPS = 2  # from a linear guess within a cell, this reaches about ten digits
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


class Tabulated:
    """An unnormalised ``log_density`` of points of shape (1,), between the ends ``support``.

    Attributes:
        edges: The rising edges of the cells.
        nodes: The Gauss nodes of each cell.
        masses: Their masses, in units in which the heaviest cell has about 1.
    """

    def __init__(self, log_density: Callable[[jax.Array], jax.Array], support: tuple[Scalar, Scalar]) -> None:
        self._log_density = jnp.vectorize(lambda x: jnp.reshape(log_density(x[None]), ()).astype(x.dtype))
        ends = jnp.clip(jnp.array(support, float), -_LARGEST, _LARGEST)
        low, high = stop_gradient(ends)
        unit = jnp.finfo(ends.dtype).eps
        self._inside = low + unit * abs(low) + 1 / _LARGEST, high - unit * abs(high) - 1 / _LARGEST
        grid = self._refined(low, high)
        self.edges = jnp.concatenate([ends[:1], grid, ends[1:]])
        self._grid, self._heights = grid, self._height(grid)
        self._mode = grid[jnp.argmax(self._heights)]
        self._unit = jnp.max(self._heights[1:] + jnp.log(jnp.diff(grid)))
        self.nodes, self.masses = self._rule(self.edges[:-1], self.edges[1:])

    def quantiles(self, levels: Float[jax.Array, " n"]) -> Float[jax.Array, " n"]:
        """The points with these probabilities below them; NaN if the density has no finite integral."""
        below = jnp.append(0.0, jnp.cumsum(self.masses.sum(axis=1)))
        wanted = levels * below[-1]
        cell = jnp.clip(jnp.searchsorted(below, wanted, "right") - 1, 0, len(self.masses) - 1)
        left, right, missing = self.edges[cell], self.edges[cell + 1], wanted - below[cell]
        x = left + (right - left) * jnp.clip(jnp.nan_to_num(missing / (below[cell + 1] - below[cell])), 0, 1)
        for _ in range(_NEWTON_STEPS):  # the slope of the last step is that of the implicit function
            x = stop_gradient(x)
            density = stop_gradient(self._density(x))
            step = (missing - self._rule(left, x)[1].sum(axis=1)) / jnp.where(density > 0, density, jnp.inf)
            x = stop_gradient(jnp.clip(x + step, left, right)) + (step - stop_gradient(step))
        far = (abs(self.nodes[:, 0]) > _TRUSTED) | (jnp.diff(self.edges) < 1 / _TRUSTED)
        return x * jnp.where(self.masses.sum(where=far[:, None]) < _LARGEST_LOST * below[-1], 1, jnp.nan)

    def peaks(self, count: int) -> jax.Array:
        """The places of the ``count`` highest local maxima; the highest repeats if there are fewer."""
        heights, index = jax.lax.top_k(jnp.where(_is_peak(self._heights), self._heights, -jnp.inf), count)
        return jnp.where(jnp.exp(heights - self._unit) > 1 / _TRUSTED, self._grid[index], self._mode)

    def _height(self, x: jax.Array) -> jax.Array:
        """The log density with no slope, and with NaN and poles read as -inf."""
        values = stop_gradient(self._log_density(jnp.clip(stop_gradient(x), *self._inside)))
        return jnp.where(values < jnp.inf, values, -jnp.inf)

    def _density(self, x: jax.Array) -> jax.Array:
        usable = jnp.exp(self._height(x) - self._unit) > 0  # elsewhere a slope may be 0 times infinity
        x = stop_gradient(jnp.where(usable, jnp.clip(x, *self._inside), self._mode))
        return jnp.where(usable, jnp.exp(self._log_density(x) - self._unit), 0.0)

    def _rule(self, left: jax.Array, right: jax.Array) -> tuple[jax.Array, jax.Array]:
        half = (right - left)[:, None] / 2
        nodes = left[:, None] + half * (1 + _NODES)[None]
        return nodes, half * _WEIGHTS[None] * self._density(nodes)

    def _refined(self, low: jax.Array, high: jax.Array) -> jax.Array:
        sizes = jnp.asarray(unshared(_SIZES))
        first = [-sizes, sizes, low + sizes, high - sizes, jnp.linspace(low, high, len(sizes))]
        spare = jnp.full(_ROUNDS * _ADDED, low)
        pool = jnp.clip(jnp.concatenate([spare, *first]), *self._inside)

        def add_points(done: int, pool: jax.Array) -> jax.Array:
            grid = jnp.sort(pool)
            heights = self._height(grid)
            rise, peak = jnp.nan_to_num(abs(jnp.diff(heights))), _is_peak(heights)
            log_error = jnp.maximum(heights[1:], heights[:-1]) + jnp.log(jnp.diff(grid) * -jnp.expm1(-rise))
            # A peak between two distant points may be far higher than either, so all are followed up.
            steep = (peak[1:] | peak[:-1]) & (rise > 1)
            need = jnp.nan_to_num(jax.nn.softmax(log_error / 2)) + steep / jnp.maximum(steep.sum(), 1)
            total = jnp.append(0.0, jnp.cumsum(need))
            added = jnp.interp((jnp.arange(_ADDED) + 0.5) / _ADDED * total[-1], total, grid)
            return jax.lax.dynamic_update_slice(pool, added, (done * _ADDED,))

        return jnp.sort(jax.lax.fori_loop(0, _ROUNDS, add_points, pool))


def _is_peak(heights: jax.Array) -> jax.Array:
    """Where a value is above the nearest different values on both sides. Grids repeat points."""
    index, changes = jnp.arange(len(heights)), heights[1:] != heights[:-1]
    start = jax.lax.cummax(jnp.where(jnp.append(True, changes), index, 0))
    stop = jax.lax.cummin(jnp.where(jnp.append(changes, True), index, len(heights)), reverse=True)
    padded = jnp.pad(heights, 1, constant_values=-jnp.inf)
    return (heights > padded[start]) & (heights > padded[stop + 2]) & ((index == start) | (index == stop))
