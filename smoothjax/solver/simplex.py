"""The quick route for a small problem without a penalty: a simplex method, in NumPy or under ``vmap``.

A vertex fits one row for each term exactly. A step lets go of the row whose dual is furthest outside its box,
for the length of its edge, and follows that edge past many kinks to about the least objective. Nothing here
is trusted: ``vertex.py`` proves the result, or the problem goes to the general solver.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from ..core.roots import narrow_brackets
from ..core.types import AnyArray, Scalar
from .problem import Budget, Options

_MOST_TERMS = 32  # beyond this, the steps are too many to beat the interior-point method
_UNTIE = 1e-10  # of each response: a fixed random change that leaves no ties, so that no steps repeat
_OUTSIDE = 1e-11  # of its box: a dual that is out by less would only move along a flat edge
_HALVINGS = 4  # of the logarithm of a step's length; more save too few steps to pay for themselves
_DESCENTS = 8  # gradient steps from least squares, one for each term up to this many; each saves about a step
_STRIDE = 1.5  # their length, in typical residuals

Rowwise = Float[AnyArray, " rows"]


class Program(NamedTuple):
    """Minimise ``sum(max(low * r, high * r))`` with ``r = y - coef @ columns``."""

    columns: Float[AnyArray, "terms rows"]
    y: Rowwise
    low: Rowwise
    high: Rowwise


class Vertex(NamedTuple):
    """The state of the search. A place in the basis that no row has taken yet holds -1.

    Row j of ``edges`` changes the fit of the j-th row of the basis by 1, and leaves the others alone.
    ``residual`` is exactly 0 on the basis. ``excess`` is how far each of its duals is outside its box.
    """

    basis: Int[AnyArray, " terms"]
    edges: Float[AnyArray, "terms terms"]
    residual: Rowwise
    excess: Float[AnyArray, " terms"]
    steps: Int[AnyArray, ""]


def most_steps(terms: int) -> int:
    """Several times what a search usually takes."""
    return 12 * terms + 20


def suits(count: int, terms: int, options: Options, most_entries: int) -> bool:
    """Whether to try this route. A failed search must leave the general solver its iterations."""
    plain = options.exact and options.optimizer is None and not options.smooth
    small = terms < count and terms <= _MOST_TERMS and count * terms <= most_entries
    return plain and small and options.max_iterations >= 2 * most_steps(_MOST_TERMS)


def least_size(y: Rowwise) -> Scalar:
    """The size of the smallest response but 0, which stands in for the scale of those that are 0."""
    return y.__array_namespace__().where(y != 0, abs(y), np.inf).min()


def dual_for(program: Program, residual: Rowwise) -> Rowwise:
    """The end of its box that each residual's sign asks for, and 0 on the basis."""
    return program.high * (residual > 0) + program.low * (residual < 0)


def search(program: Program, budget: Budget | None = None) -> Vertex:
    """The last vertex of a search: in NumPy within a budget, or else in JAX."""
    columns, y, low, high = program
    xp, (terms, count), widths = y.__array_namespace__(), columns.shape, high - low
    whitening = xp.linalg.inv(xp.linalg.cholesky((columns * widths) @ columns.T))
    y = y + _UNTIE * (abs(y) + least_size(y)) * np.sin(np.arange(1.0, count + 1) ** 2)
    white = Program(whitening @ columns, y, low, high)
    residual = y - (white.columns @ (widths * y)) @ white.columns
    for _ in range(min(terms, _DESCENTS)):
        stride = _STRIDE * (widths @ xp.sqrt(abs(residual)) / widths.sum()) ** 2  # outliers count for little
        residual = residual - stride * (white.columns @ xp.where(residual > 0, high, low)) @ white.columns

    vertex = _vertex(white, xp.full(terms, -1, np.int32), xp.eye(terms), residual, np.int32(0))
    if budget is None:
        vertex = jax.lax.while_loop(
            _unfinished, lambda vertex: _step(white, vertex, _kink_by_halving), vertex
        )
    while budget and _unfinished(vertex) and budget.take("exact phase"):
        vertex = _step(white, vertex, _kink_by_sorting)
    return vertex._replace(edges=vertex.edges @ whitening)


def _unfinished(vertex: Vertex) -> AnyArray:
    return (abs(vertex.excess).max() > 0) & (vertex.steps < most_steps(len(vertex.basis)))


def _vertex(program: Program, basis: AnyArray, edges: AnyArray, residual: Rowwise, steps: AnyArray) -> Vertex:
    xp, taken = residual.__array_namespace__(), basis >= 0
    duals = -(edges @ (program.columns @ dual_for(program, residual)))
    low, high = program.low[basis] * taken, program.high[basis] * taken
    excess = duals - xp.minimum(xp.maximum(duals, low), high)
    return Vertex(basis, edges, residual, excess * (abs(excess) > _OUTSIDE * (high - low)), steps)


def _step(program: Program, vertex: Vertex, find_kink: Callable[..., AnyArray]) -> Vertex:
    (columns, _, low, high), (basis, edges, residual, excess, steps) = program, vertex
    xp, rows = residual.__array_namespace__(), np.arange(len(residual), dtype=np.int32)
    place = (excess**2 / (edges**2).sum(axis=1)).argmax()
    change = (xp.sign(excess[place]) * edges[place]) @ columns
    kinks, bends = -residual / change, (high - low) * abs(change)
    row = find_kink(xp.where(kinks * bends > 0, kinks, np.inf), bends, abs(excess[place]))
    moving = ((residual != 0) | (rows == basis[place])) & (rows != row)
    residual = (residual + kinks[row] * change) * moving
    shares, here = edges @ columns[:, row], np.arange(len(basis)) == place
    edges = edges - (shares - here)[:, None] * (edges[place] / shares[place])
    return _vertex(program, xp.where(here, row, basis), edges, residual, steps + 1)


def _kink_by_sorting(kinks: Rowwise, bends: Rowwise, slope: Scalar) -> AnyArray:
    """The row at whose kink the bends so far have used up the downward slope."""
    order = kinks.argsort()
    return order[bends[order[:-1]].cumsum().searchsorted(slope)]


def _kink_by_halving(kinks: Rowwise, bends: Rowwise, slope: Scalar) -> AnyArray:
    """That row, or one a little before it, which still lowers the objective. XLA sorts too slowly."""
    first, last = kinks.min(), jnp.where(kinks < np.inf, kinks, 0).max()

    def is_before(power: jax.Array) -> jax.Array:
        return jnp.where(kinks < first * (last / first) ** power, bends, 0).sum() < slope

    power = narrow_brackets(is_before, jnp.zeros(()), jnp.ones(()), _HALVINGS)[0]
    kink = jnp.where(kinks >= first * (last / first) ** power, kinks, np.inf).min()
    return jnp.where(kinks == kink, np.arange(float(len(kinks))), 0).max().astype(np.int32)  # argmin is slow
