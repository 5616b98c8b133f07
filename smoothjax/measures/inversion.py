"""The distribution function of a log density on the line, and its inverse, in pure JAX.

A grid that spans every magnitude is refined where the density changes, or where its enclosure leaves room for
more than its values show. Each cell then gets a Gauss rule. The grid is
held fixed under differentiation, so slopes reach the density's parameters and its ends.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Float

from ..core.program import trace
from ..core.program.enclosure import enclose
from ..core.types import Scalar
from ..core.workarounds import unshared

_LARGEST = 1e30  # well inside the range of 32 bits
_SIZES = np.geomspace(1e-34, _LARGEST, 512)  # the first grid, from 0 and from each end: a third apart
_TRUSTED = 1e-30, 1e27  # mass nearer to 0, or farther from it, is a sign of divergence
_LARGEST_LOST = 1e-4  # the share of the mass that may lie there, or be hidden
_ROUNDS, _ADDED = 8, 512  # each round can zoom in on a peak about a hundredfold
_ROUNDS_AFTER, _MOST_ROUNDS = 4, 16  # they go on for a while after the last in which mass was hidden
_STEEPEST = 3.0  # a change in the log density across a cell that its rule still follows
_SLACK = 0.05  # bounds on the log density that are this near its values hide nothing of note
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
        self._inside = low + unit * abs(low) + _SIZES[0], high - unit * abs(high) - _SIZES[0]
        self._program = trace(lambda x: jnp.reshape(log_density(x), ()), jnp.zeros(1))
        grid, self._is_complete = self._refined(low, high)
        self.edges = jnp.concatenate([ends[:1], grid, ends[1:]])
        heights = self._height(grid)
        self._mode = grid[jnp.argmax(heights)]
        self._unit = jnp.max(heights[1:] + jnp.log(jnp.diff(grid)))
        self.nodes, self.masses = self._rule(self.edges[:-1], self.edges[1:])

    def quantiles(self, levels: Float[jax.Array, " n"]) -> Float[jax.Array, " n"]:
        """The points with these probabilities below them; NaN if the mass is infinite or not all found."""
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
        lost = self.masses.sum(where=(abs(self.nodes) < _TRUSTED[0]) | (abs(self.nodes) > _TRUSTED[1]))
        return x * jnp.where(self._is_complete & (lost < _LARGEST_LOST * below[-1]), 1, jnp.nan)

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

    def _refined(self, low: jax.Array, high: jax.Array) -> tuple[jax.Array, Any]:
        """The grid, and whether it shows all the mass."""
        sizes = jnp.asarray(unshared(_SIZES))
        first = [-sizes, sizes, low + sizes, high - sizes, jnp.linspace(low, high, len(sizes))]
        spare = jnp.full(_MOST_ROUNDS * _ADDED, low)
        pool = jnp.clip(jnp.concatenate([spare, *first]), *self._inside)

        def add_points(state: tuple[Any, Any, jax.Array]) -> tuple[Any, Any, jax.Array]:
            done, wanted, grid = state
            heights = self._height(grid)
            rise, peak = jnp.nan_to_num(abs(jnp.diff(heights))), _is_peak(heights)
            log_error = jnp.maximum(heights[1:], heights[:-1]) + jnp.log(jnp.diff(grid) * -jnp.expm1(-rise))
            # A peak between two distant points may be far higher than either, so all are followed up.
            steep = (peak[1:] | peak[:-1]) & (rise > 1)
            hidden, is_lost = self._hidden(grid, heights, steep)
            need = jnp.nan_to_num(jax.nn.softmax(log_error / 2)) + _shares(steep) + 2 * _shares(hidden**0.25)
            total = jnp.append(0.0, jnp.cumsum(need))
            added = jnp.interp((jnp.arange(_ADDED) + 0.5) / _ADDED * total[-1], total, grid)
            wanted = jnp.where(is_lost, jnp.maximum(wanted, done + _ROUNDS_AFTER), wanted)
            return done + 1, wanted, jnp.sort(grid.at[:_ADDED].set(added))  # the spare points come first

        def goes_on(state: tuple[Any, Any, jax.Array]) -> jax.Array:
            return state[0] < jnp.minimum(state[1], _MOST_ROUNDS)

        _, wanted, grid = jax.lax.while_loop(goes_on, add_points, (0, _ROUNDS, jnp.sort(pool)))
        return grid, wanted < _MOST_ROUNDS - 1 + _ROUNDS_AFTER

    def _hidden(self, grid: jax.Array, heights: jax.Array, steep: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The share of the mass that may hide in each cell, and whether too much is hidden or unresolved."""
        least, most, smooth = enclose(self._program, grid[:-1, None], grid[1:, None])
        top, bottom = jnp.maximum(heights[1:], heights[:-1]), jnp.minimum(heights[1:], heights[:-1])
        log_widths = jnp.log(jnp.diff(grid))
        can_split = jnp.diff(grid) > 8 * jnp.finfo(grid.dtype).eps * abs(grid[1:]) + 4 * _SIZES[0]
        is_open = (~smooth | steep) & can_split & smooth.any()  # a callback is nowhere smooth: it is scanned
        log_shares = log_widths - jax.nn.logsumexp(bottom + log_widths)
        has_room = is_open & ((most > top + _SLACK) | (least < bottom - _SLACK))
        hidden = jnp.where(has_room, jnp.exp(jnp.minimum(most + log_shares, 0)), 0.0)
        coarse = jnp.exp(top + log_shares).sum(where=smooth & can_split & (top > bottom + _STEEPEST))
        return hidden, hidden.sum(where=most > top + 1) + coarse > _LARGEST_LOST


def _shares(claims: jax.Array) -> jax.Array:
    """The claims, scaled down to a total of at most 1."""
    return claims / jnp.maximum(claims.sum(), 1)


def _is_peak(heights: jax.Array) -> jax.Array:
    """Where a value is above the nearest different values on both sides. Grids repeat points."""
    index, changes = jnp.arange(len(heights)), heights[1:] != heights[:-1]
    start = jax.lax.cummax(jnp.where(jnp.append(True, changes), index, 0))
    stop = jax.lax.cummin(jnp.where(jnp.append(changes, True), index, len(heights)), reverse=True)
    padded = jnp.pad(heights, 1, constant_values=-jnp.inf)
    return (heights > padded[start]) & (heights > padded[stop + 2]) & ((index == start) | (index == stop))
