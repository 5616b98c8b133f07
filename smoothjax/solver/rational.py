"""The last resort for a problem that float64 cannot decide: a simplex method in exact arithmetic.

Each step holds some rows at a residual of zero, and moves to the best point on a line. With a penalty
this is an active-set method. It starts from any coefficients, holding each unpenalised one by an
artificial row of weight zero. A tiny random change of y breaks every tie, so that steps cannot cycle.
"""

import math
from collections.abc import Sequence

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from .certificates.duality import CertifiedPoint
from .problem import Budget, Options, Problem

_MAX_WORK = 10**8  # products of long integers: some ten seconds
_STEPS_PER_TERM = 4  # what a start from the float64 solution usually needs
_TIE_BITS = 192  # y is changed this many bits below the last bit of any entry
_KEY_BITS = 512  # kinks are ordered to this many bits, far below the change of y


Exact = NDArray[np.object_]  # of Python integers or of fractions


def _affordable_steps(count: int, terms: int, bits: int) -> int:
    """How many steps may be taken on entries of this length; 0 if they would be too few to finish."""
    products = count * (terms + 10) + 2 * min(count, terms) * terms**2
    steps = int(_MAX_WORK / (products * (1 + min(count, terms) * max(bits, 53) ** 2 / 50_000)))
    return steps if steps >= _STEPS_PER_TERM * terms else 0


def rational_optimum(problem: Problem, start: np.ndarray, budget: Budget) -> CertifiedPoint | None:
    """The optimum, rounded to float64; None if the steps or the budget run out."""
    count, terms = problem.A.shape
    if not _affordable_steps(count, terms, bits=53):
        return None
    table, row_unit = over_one_denominator(_rationals(np.append(problem.A.whole(), problem.y)))
    weights, weight_unit = over_one_denominator(_rationals(problem.weights))
    low, high = problem.low.as_integer_ratio()
    unit = row_unit * weight_unit * high
    matrix, y = table[:-count].reshape(count, terms), table[-count:]
    penalty = _rationals(problem.penalty) * unit
    ends = weights * high, weights * low
    data = matrix, y, np.minimum(*ends), np.maximum(*ends), penalty
    steps = _affordable_steps(count, terms, int(abs(matrix).max()).bit_length())
    artificial = [count + j for j in range(terms) if not penalty[j]]
    found = _simplex(data, _rationals(start), artificial, np.ones(count, int), steps, budget)
    if found is None:
        return None
    coef, dual, bound = found
    rounded = np.array([_nearest(value) for value in coef])
    numerators, denominator = over_one_denominator(_rationals(rounded))
    residual = y * denominator - matrix.dot(numerators)
    losses = fmpq(np.maximum(ends[0] * residual, ends[1] * residual).sum(), denominator)
    objective = losses + penalty.dot(_rationals(rounded) ** 2) / 2
    shares = [_nearest(fmpq(dual[row]) / ends[0][row]) if weights[row] else 0.0 for row in range(count)]
    lower = math.nextafter(_nearest(bound / unit), 0) if bound > 0 else 0.0
    return CertifiedPoint(rounded, np.array(shares), _nearest(objective / unit), lower, error=0.0)


def optimal_vertex(
    data: tuple[Exact, ...], held: list[int], signs: np.ndarray, seconds: float
) -> tuple[Exact, Exact] | None:
    """The exact coefficients and dual of `_simplex` with no penalty, from the fit of independent rows."""
    (matrix, y, *_), zeros, limits = data, _rationals(np.zeros(len(held))), Options(time_limit=seconds)
    start, signs = _stationary(matrix[held], zeros, zeros, y[held])[0], signs.copy()
    signs[held] = 0
    found = _simplex((*data, zeros), start, held, signs, limits.max_iterations, Budget(limits))
    return found and found[:2]


def _simplex(
    data: tuple[Exact, ...], coef: Exact, held: list[int], signs: np.ndarray, steps: int, budget: Budget
) -> tuple[Exact, Exact, fmpq] | None:
    """The optimal coefficients, the dual, and the bound that it proves.

    The data are the matrix, y, the two ends of the dual's box, and the penalty. The start ``coef`` fits the
    ``held`` rows, and any other residual of zero is taken to have its sign from ``signs``.
    """
    matrix, y, *box, penalty = data
    count, terms = matrix.shape
    rows = np.vstack([matrix, np.eye(terms, dtype=int).astype(object)])
    low, high = (np.append(end, np.zeros(terms, object)) for end in box)
    untied = (y << _TIE_BITS) + (signs * np.random.default_rng(0).integers(2**62, size=count)).astype(object)
    coef, true_penalty, penalty = coef * 2**_TIE_BITS, penalty, penalty / 2**_TIE_BITS
    targets, dual, row_sum = np.append(untied, coef), np.zeros(count + terms, object), np.zeros(terms, object)

    for _ in range(steps):
        if not budget.take("rational phase"):
            break
        numerators, denominator = over_one_denominator(coef)
        residual = np.append(untied * denominator - matrix.dot(numerators), np.zeros(terms, object))
        last, dual = dual, np.where(residual > 0, high, low)
        dual[held] = 0
        changed = np.flatnonzero(dual != last)
        row_sum = row_sum + (dual - last)[changed].dot(rows[changed])
        best, multipliers = _stationary(rows[held], penalty, row_sum, targets[held])
        if any(best != coef):
            direction = best - coef
            derivative = -penalty.dot(direction**2)
        else:
            beyond = multipliers - np.clip(multipliers, low[held], high[held])
            if not any(beyond):
                dual[held] = multipliers
                bound = dual[:count].dot(y) - true_penalty.dot((coef / 2**_TIE_BITS) ** 2) / 2
                true_targets = np.append(y, targets[count:] / 2**_TIE_BITS)
                optimum = _stationary(rows[held], true_penalty, row_sum, true_targets[held])[0]
                return optimum, dual, fmpq(bound)
            place = max(np.flatnonzero(beyond), key=lambda k: (held[k] >= count, abs(beyond[k])))
            release = np.zeros(len(held), object)
            release[place] = -1 if beyond[place] > 0 else 1
            direction = _stationary(rows[held], penalty, 0 * row_sum, release)[0]
            derivative = -abs(beyond[place])
            del held[place]
        numerators, scale = over_one_denominator(direction)
        curvature = penalty.dot(direction**2) * scale**2 / denominator
        change = matrix.dot(numerators)
        distance, row = _line_search(residual[:count], change, box[1] - box[0], derivative * scale, curvature)
        coef = coef + direction * (distance * scale / denominator)
        held += [] if row is None else [row]
    return None


def _stationary(held: Exact, penalty: Exact, row_sum: Exact, targets: Exact) -> list[Exact]:
    """The coef and duals with ``held @ coef = targets`` and ``penalty * coef = row_sum + held.T @ duals``."""
    system = np.block([[np.diag(penalty), -held.T], [held, np.zeros((len(held),) * 2, object)]])
    solution = fmpq_mat(system.tolist()).solve(fmpq_mat([[value] for value in (*row_sum, *targets)]))
    return np.split(np.array(solution.entries(), object), [len(penalty)])


def _line_search(
    residual: Exact, change: Exact, widths: Exact, derivative: fmpq, curvature: fmpq
) -> tuple[fmpq, int | None]:
    """How far to go along ``residual - t * change``, and the row whose residual is then zero.

    A least point between two kinks gives way to the kink before it, which keeps the numbers short.
    """
    ahead = np.flatnonzero((np.sign(residual) * np.sign(change) > 0) & (widths > 0))
    keys = (residual[ahead] << (_KEY_BITS + int(abs(change).max()).bit_length())) // change[ahead]
    stop = None
    for row in ahead[sorted(range(len(keys)), key=keys.__getitem__)]:
        from_penalty = curvature * residual[row] / change[row] if curvature else 0
        if derivative + from_penalty > 0:
            break
        stop, derivative = int(row), derivative + widths[row] * abs(change[row])
        if derivative + from_penalty >= 0:
            break
    return (-derivative / curvature, None) if stop is None else (fmpq(residual[stop], change[stop]), stop)


def _rationals(values: np.ndarray) -> np.ndarray:
    return np.array([fmpq(*float(value).as_integer_ratio()) for value in values], object)


def over_one_denominator(values: Exact | Sequence) -> tuple[Exact, int]:
    """The integer numerators of any kind of fractions, and that denominator."""
    denominator = math.lcm(*(int(value.denominator) for value in values))
    return np.array([int((value * denominator).numerator) for value in values], object), denominator


def _nearest(value: fmpq) -> float:
    return int(value.p) / int(value.q)
