"""The proof that a vertex is the only optimum, with every rounding error bounded; in NumPy or JAX.

It is stricter than the general certificate, and far cheaper. The duals of the basis must be inside their
boxes by more than their error. So an exact dual exists, and no other coefficients do as well.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from ..core.types import AnyArray, Scalar
from .backends.blas import EPS
from .certificate import ROW_ROUNDING, TOLERANCE
from .simplex import Program, Rowwise, Vertex, dual_for, least_size

_FIT_ERROR = 1e-10  # of the terms of a row's residual: how well every row's fit must be known
_UNDERFLOW = 1e-280  # added to error bounds, so that they also hold where products underflow


class Proved(NamedTuple):
    """A vertex's solution, which counts only if ``optimal``."""

    coef: Float[AnyArray, " terms"]
    dual: Rowwise
    objective: Scalar
    lower_bound: Scalar
    gap: Scalar
    optimal: Bool[AnyArray, ""]
    steps: Int[AnyArray, ""]
    residual: Rowwise


def proved(program: Program, vertex: Vertex) -> Proved:
    """Solve the vertex's equations from the program itself; the search only proposes rows and signs."""
    (columns, y, low, high), basis, edges = program, vertex.basis, vertex.edges
    xp, (terms, count), widths = y.__array_namespace__(), columns.shape, high - low
    square, sizes, inverse_sizes = columns[:, basis], abs(columns), abs(edges)
    rounding = (terms + 2) * EPS
    defect = abs(np.eye(terms) - edges @ square) + rounding * (inverse_sizes @ abs(square))

    coef = y[basis] @ edges
    coef = coef + (y[basis] - coef @ square) @ edges
    residual = y - coef @ columns
    magnitudes = abs(y) + abs(coef) @ sizes + least_size(y)
    misfit = abs(residual[basis]) + rounding * magnitudes[basis] + _UNDERFLOW
    fit_error = 2 * (misfit @ inverse_sizes) @ sizes

    dual = dual_for(program, vertex.residual)
    pull = columns @ dual
    inner = -(edges @ pull)
    inner = inner - edges @ (pull + square @ inner)
    dual = dual + inner @ (basis[:, None] == np.arange(count))
    imbalance = abs(columns @ dual) + (count + 2) * EPS * (sizes @ abs(dual)) + _UNDERFLOW
    inner, dual_error = dual[basis], 2 * inverse_sizes @ imbalance

    losses = xp.maximum(low * residual, high * residual)
    objective, slack = losses.sum(), losses - dual * residual
    above = slack.sum() + (count + 2) * EPS * objective + 2 * rounding * (widths @ magnitudes) + _UNDERFLOW
    above = above + dual_error @ misfit
    # The factors of 2 in the two errors are enough if the defect of the inverse halves them.
    of_basis = (basis >= 0) & (misfit @ defect <= misfit / 2) & (defect @ dual_error <= dual_error / 2)
    inside = (low[basis] + dual_error < inner) & (inner < high[basis] - dual_error)
    of_rows = (slack <= ROW_ROUNDING * widths * magnitudes) & (fit_error <= _FIT_ERROR * magnitudes)
    optimal = (of_basis & inside).all() & of_rows.all() & (above < TOLERANCE * objective)
    return Proved(
        coef, dual, objective, objective - above, above / objective, optimal, vertex.steps, residual
    )
