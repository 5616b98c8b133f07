"""The search on finitely many points, in the polynomials that are orthonormal for them and their weights.

The result is written in Newton's basis, whose values are accurate at every point, however light or far.
"""

import numpy as np

from ...integrate.mesh.panels import EPS
from ...polynomials import Basis, Polynomial
from ...solver import Solution, solve_l1
from ..check import Candidate
from ..rules import Orthonormal, Rule
from ..targets import binary_unit, plus_constant
from ..witness import Masses, Nearest
from .exchange import minimax_on_line

_MARGIN = 1e-13  # by which a one-sided polynomial first clears the function, as a share of the constraints
_FAR = 16.0  # times their size: the first guess of what no coefficient reaches
_NEGLIGIBLE = 1e-60
_NO_PULL = EPS / 100  # in orthonormal terms, so small a row cannot move the fit, and only slows the solver
_PASSES = 5  # of least squares; each removes most of the last one's rounding
_ROUNDS = 8  # of a one-sided fit, each with a higher price on the wrong side, or a wider margin


def search(rule: Rule, basis: Basis, terms: np.ndarray, sign: float) -> Candidate:
    """In the rule's norm, and with a ``sign`` on that side. Without one, the ``terms`` are weighted."""
    if rule.power == np.inf:
        return _minimax(rule, basis, terms, sign)
    base = rule.values[rule.log_weight.argmax()]  # so that a function that seldom leaves it keeps its digits
    weights, values = np.exp(rule.log_weight), rule.values - base
    if sign:
        coef, masses = _above(terms, sign * values, weights)
        p = plus_constant(Polynomial(sign * coef, basis), base, sign)
        return Candidate(p, Masses.of(rule.points, masses), rule)
    orthonormal, witness = Orthonormal(terms), None
    table = orthonormal.table(terms)
    if rule.power == 1:
        counts = abs(table).max(axis=1) > _NO_PULL
        solution = solved(table[counts], (weights * values)[counts])
        dual = np.sign(weights * values - table @ solution.coef)
        dual[counts] = solution.dual
        coef, witness = orthonormal.coefficients(solution.coef), Nearest(rule.points, dual)
    else:
        coef = np.zeros(terms.shape[1])
        for _ in range(_PASSES):
            coef += orthonormal.coefficients((weights * values - terms @ coef) @ table)
    return Candidate(plus_constant(Polynomial(coef, basis), base), witness, rule)


def _minimax(rule: Rule, basis: Basis, terms: np.ndarray, sign: float) -> Candidate:
    """In the sup norm. The best polynomial on one side is the best of all, moved by its error."""
    values, count = rule.values, terms.shape[1]
    if basis.rank == 1 and (quick := minimax_on_line(rule.points, basis, terms, values)):
        coef, witness = quick
    else:  # the least t with t + p above f, and t - p above -f
        coef, used = np.zeros(count), terms.any(axis=0)
        both = np.column_stack([np.ones(2 * len(terms)), np.vstack([terms[:, used], -terms[:, used]])])
        found, masses = _above(both, np.append(values, -values), np.full(len(both), 1 / len(both)))
        coef[used], witness = found[1:], Masses.of(rule.points, np.subtract(*masses.reshape(2, -1)))
    error = abs(values - terms @ coef) + (2 + np.sqrt(count)) * EPS * (abs(values) + abs(terms) @ abs(coef))
    return Candidate(plus_constant(Polynomial(coef, basis), sign * error.max(), sign), witness, rule)


def solved(rows: np.ndarray, responses: np.ndarray, quantile: float | None = None) -> Solution:
    """`solve_l1` for entries of at most about 1. The tiniest go, or it would take them for typical."""
    rows = np.where(abs(rows) < _NEGLIGIBLE, 0.0, rows)
    return solve_l1(rows, responses, quantile=quantile, rational=False, warn=False)


def _above(terms: np.ndarray, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of least mean that stay above the values, and the multipliers of those constraints.

    Each constraint is scaled to size 1, whatever its weight, and crossing it has a price. That is a quantile
    regression but for a linear term, which one more row supplies: its response is too far to be reached.
    """
    sizes = abs(terms).max(axis=1)
    rows, floors, costs = terms / sizes[:, None], values / sizes, weights * sizes
    if not floors.any():
        return np.zeros(terms.shape[1]), weights
    unit = binary_unit(floors.max() or -floors.min())
    margin, far, price = _MARGIN * floors.max(), _FAR * unit, 4 * max(costs.max(), 1.0)
    for _ in range(_ROUNDS):
        quantile = costs.mean() / price
        linear = (quantile - costs / price) @ rows / (1 - quantile)
        responses = -np.append(floors + margin, far * abs(linear).sum())
        found = solved(np.vstack([rows, linear]), responses, quantile)
        coef, multipliers = -found.coef, price * np.maximum(quantile - found.dual[:-1], 0)
        shortfall = (floors - rows @ coef + 8 * EPS * abs(rows) @ abs(coef)).max()
        if linear @ coef > -responses[-1] / 2 > 0:
            far *= 1000
        elif shortfall <= 0:
            break
        elif multipliers.max() > price / 2:
            price *= 32
        else:
            margin = 4 * (margin + shortfall)
    crossing = (values - terms @ coef + 8 * EPS * abs(terms) @ abs(coef)).max()  # if the rounds ran out
    coef[0] += max(crossing, 0.0)
    return coef, multipliers / sizes
