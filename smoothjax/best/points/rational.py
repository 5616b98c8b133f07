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
_NEARLY = 1e-9  # a relative difference that float64's search may have left


def exact_optimum(
    table: tuple[list, list, list], degree: int, norm: Norm, sign: int, residual: np.ndarray, dual: np.ndarray
) -> tuple[list[tuple[list[int], int]], int, list[Fraction]]:
    """The terms, the denominator and the witness, as the checker takes them, for its table of a problem.

    The search's ``residual`` and ``dual`` at the points only choose the first vertex.
    """
    (weights, _), (y, unit) = map(over_one_denominator, table[1:])
    axes, units = zip(*map(over_one_denominator, zip(*table[0], strict=True)), strict=True)
    powers = multi_indices(len(axes), degree).astype(object)
    matrix = np.column_stack(
        [math.prod(axes[i] ** row[i] for i in np.flatnonzero(row)) + 0 * y for row in powers]
    )
    columns = _independent(matrix)
    matrix, powers = matrix[:, columns], powers[columns]
    if norm == "l2":
        weighted, witness = fmpz_mat((matrix.T * weights).tolist()), None
        gram, moments = (weighted * fmpz_mat(part.tolist()) for part in (matrix, y[:, None]))
        coef = gram.solve(moments).entries()
    elif norm == "sup":
        coef, witness = _minimax(matrix, y, residual - residual.mean(), dual)
    else:
        coef, witness = _least_mean(matrix, y, weights, sign, residual, dual)
    numerators, denominator = over_one_denominator(coef)
    gaps = y * denominator - matrix.dot(numerators)
    numerators[0] += sign * max(sign * gaps)  # in the sup norm, this takes the best polynomial to the side
    numerators *= np.prod(np.array(units, object) ** powers, axis=1)
    masses = [
        Fraction(int(m.numerator), int(m.denominator))
        for m in (weights * gaps if witness is None else witness)
    ]
    return list(zip(powers.tolist(), numerators, strict=True)), denominator * unit, masses


def _minimax(matrix: Exact, y: Exact, residual: np.ndarray, dual: np.ndarray) -> tuple[Exact, Exact]:
    """The least t + 2 sum(r - t)_+ + 2 sum(-r - t)_+ is the least max |r|. The last row gives the first t."""
    ones = np.ones((len(y), 1), object)
    rows = np.block([[matrix, ones], [-matrix, ones], [0 * matrix[:1], ones[:1]]])
    low, high = (np.array([end] * 2 * len(y) + [-1], object) for end in (0, 2))
    order = np.lexsort([np.append(-residual, residual), np.append(dual, -dual) <= 0])
    coef, masses = _solved((rows, np.concatenate([y, -y, [0]]), low, high), order, np.full(len(rows), -1))
    return coef[:-1], np.subtract(*masses[: 2 * len(y)].reshape(2, -1))


def _least_mean(
    matrix: Exact, y: Exact, weights: Exact, sign: int, residual: np.ndarray, dual: np.ndarray
) -> tuple[Exact, Exact]:
    """With a side, crossing it costs twice the total weight, which is more than any multiplier."""
    low, high = (weights + (sign == side) * 2 * weights.sum() for side in (-1, 1))
    is_at_bound = dual == 0 if sign else abs(dual) > 1 - _NEARLY
    order = np.lexsort([abs(residual), np.maximum(abs(residual), _NEARLY) * (1 + is_at_bound)])
    coef, masses = _solved((matrix, y, -low, high), order, np.where((-sign or dual) < 0, -1, 1) + 0 * order)
    return coef, masses[: len(y)]


def _solved(data: tuple[Exact, ...], order: np.ndarray, signs: np.ndarray) -> tuple[Exact, Exact]:
    """From the vertex of the first independent rows in this order."""
    found = optimal_vertex(data, order[_independent(data[0][order].T)].tolist(), signs, SECONDS)
    if found is None:
        raise ValueError(f"the exact optimum was not found in {SECONDS:g} s; use fewer points or terms")
    return found


def _independent(matrix: Exact) -> list[int]:
    """The columns that are no combination of those before them."""
    echelon, rank = nmod_mat(matrix.tolist(), _PRIME).rref()
    return [next(j for j in range(i, matrix.shape[1]) if echelon[i, j]) for i in range(rank)]
