"""On finitely many points, the optimum again in exact fractions, from where the search in float64 ended."""

import math
from fractions import Fraction

import numpy as np
from flint import fmpz_mat, nmod_mat

from ...polynomials import multi_indices
from ...solver.rational import Exact, optimal_vertex, over_one_denominator
from ..targets import Norm

SECONDS = 60.0  # for the simplex method
_PRIME = 2**62 - 57  # ranks are found modulo it; if that misleads, the checker refuses the result


def exact_optimum(
    table: tuple[list, list, list], degree: int, norm: Norm, sign: int, residual: np.ndarray
) -> tuple[list[tuple[list[int], int]], int, list[Fraction]]:
    """The terms, the denominator and the witness, as the checker takes them, for its table of a problem.

    The ``residual`` of a fit in float64 only chooses the first vertex.
    """
    (weights, _), (y, unit) = map(over_one_denominator, table[1:])
    axes, units = zip(*map(over_one_denominator, zip(*table[0], strict=True)), strict=True)
    powers = multi_indices(len(axes), degree).astype(object)
    matrix = np.column_stack([math.prod(map(pow, axes, row)) for row in powers])
    columns = _independent(matrix)
    matrix, powers = matrix[:, columns], powers[columns]
    if norm == "l2":
        weighted = fmpz_mat((matrix.T * weights).tolist())
        gram, moments = (weighted * fmpz_mat(part.tolist()) for part in (matrix, y[:, None]))
        coef = np.array(gram.solve(moments).entries())
    elif norm == "sup":
        coef, witness = _minimax(matrix, y, residual)
    else:  # crossing a side costs twice the total weight, which is more than any multiplier
        over, under = (weights + (sign == side) * 2 * weights.sum() for side in (-1, 1))
        coef, witness = _solved((matrix, y, -over, under), residual)
    numerators, denominator = over_one_denominator(coef)
    gaps = y * denominator - matrix.dot(numerators)
    numerators[0] += sign * max(sign * gaps)  # in the sup norm, this takes the best polynomial to the side
    numerators *= np.prod(np.array(units, object) ** powers, axis=1)
    witness = weights * gaps if norm == "l2" else witness
    masses = [Fraction(int(mass.numerator), int(mass.denominator)) for mass in witness]
    return list(zip(powers.tolist(), numerators, strict=True)), denominator * unit, masses


def _minimax(matrix: Exact, y: Exact, residual: np.ndarray) -> tuple[Exact, Exact]:
    """The least t + 2 sum(r - t)_+ + 2 sum(-r - t)_+ is the least max |r|. The last row gives the first t."""
    ones = np.ones((len(y), 1), object)
    rows = np.block([[matrix, ones], [-matrix, ones], [0 * matrix[:1], ones[:1]]])
    low, high = (np.array([end] * 2 * len(y) + [-1], object) for end in (0, 2))
    gaps = np.concatenate([residual, -residual, [-np.inf]]) - 2 * abs(residual).max()
    coef, masses = _solved((rows, np.concatenate([y, -y, [0]]), low, high), gaps)
    return coef[:-1], np.subtract(*masses[:-1].reshape(2, -1))


def _solved(data: tuple[Exact, ...], residual: np.ndarray) -> tuple[Exact, Exact]:
    """The coefficients and the dual, from the vertex of the independent rows with the least residuals."""
    order, signs = np.argsort(abs(residual)), np.where(residual < 0, -1, 1)
    found = optimal_vertex(data, order[_independent(data[0][order].T)].tolist(), signs, SECONDS)
    if found is None:
        raise ValueError(f"the exact optimum was not found in {SECONDS:g} s; use fewer points or terms")
    return found[0], found[1][: len(order)]


def _independent(matrix: Exact) -> list[int]:
    """The columns that are no combination of those before them."""
    echelon, rank = nmod_mat(matrix.tolist(), _PRIME).rref()
    return [next(j for j in range(i, matrix.shape[1]) if echelon[i, j]) for i in range(rank)]
