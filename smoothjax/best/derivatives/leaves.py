"""The derivative of the least error of a product or a symmetric concept, one whole leaf at a time.

A product's factors move apart from one another, and a symmetric concept has the same derivative in every
coordinate. So to shift all the entries of a leaf at once shows the derivative in each.
"""

from collections.abc import Callable
from typing import cast

import numpy as np

from ...measures import Density
from ..fitter import Fitter
from ..host import OnHost
from ..rules import length
from ..sampling import SampleRule, Stratification
from ..space.product import Factors, FactorSeries
from ..targets import Fit, values_of
from .differences import Differences, Entry
from .optimality import response_of

_POINTS, _ENTRIES, _STRATA, _TRIED = 2**18, 2**25, 256, 16  # of the sample; one in so many finds the step
_STEPS = 0.05 * 3.0 ** np.arange(-15, 1)  # in units of a coordinate's spread
_CHANGE = 0.2  # of the error's power, at most, by a step: enough points change sides, and little bends


def derivatives_by_leaves(fitter: Fitter, fit: Fit, entries: list[Entry]) -> np.ndarray:
    """One for each entry. It is NaN in a matrix, whose entries are not all alike."""
    rates = _of_product(fitter, fit) if fitter.has_formula(fit.polynomial.degree) else _on_sample(fitter, fit)

    def of_leaf(leaf: Entry) -> np.ndarray:
        if len(leaf.values) not in (1, fitter.law.dim):
            return np.full(len(leaf.values), np.nan)
        each = rates(Entry(np.zeros(1), 0, lambda shift: leaf.function(leaf.values + shift)))
        return each.reshape(len(leaf.values), -1).sum(axis=1)

    return np.concatenate([of_leaf(first) for first in entries if first.entry == 0])


def _of_product(fitter: Fitter, fit: Fit) -> Callable[[Entry], np.ndarray]:
    degree, own = fit.polynomial.degree, fitter.series(fit.polynomial.degree)
    weights = own.tails_by_factor()
    weights *= fit.error.value / own.power / (weights[0] @ own.parts.value[0] or np.inf)

    def errors(fn: OnHost) -> np.ndarray:
        """To first order, and but for a constant: the error if only one factor is this function's."""
        parts = FactorSeries(cast(Factors, Factors.of(fn.fn, fn.law)), degree, fitter.norm).parts.value
        return np.sum(weights * parts, axis=1)

    law = cast(Density, fitter.law)
    differences = Differences(fitter.fn, fit, law, fitter.norm, response_of(fitter, fit, False))
    return lambda shift: differences.rates(errors, shift, fit.error.value)


def _on_sample(fitter: Fitter, fit: Fit) -> Callable[[Entry], np.ndarray]:
    """By the envelope theorem the polynomial is held fixed, and both sides of a step share their points."""
    law, count = cast(Density, fitter.law), min(_POINTS, _ENTRIES // fitter.law.dim)
    layout = Stratification(fitter.fn, law, fitter.norm, fit.polynomial.degree, count, True).refine(_STRATA)
    rule = SampleRule(layout, count, np.random.default_rng(fitter.seed))
    x, power, weights = rule.points, rule.power, np.exp(rule.log_weight)
    fitted, steps = values_of(fit.polynomial, x), _STEPS * np.sqrt(rule.mass @ (x[:, 0] - law.center[0]) ** 2)

    def rates(shift: Entry) -> np.ndarray:
        longest = None
        for below, above, distance in map(shift.nudged, steps):
            change = length(weights[::_TRIED] * (above(x[::_TRIED]) - below(x[::_TRIED])), power)
            is_long = _TRIED * change**power > _CHANGE * fit.error.value**power
            if is_long or below.blurred.noise <= 0 < above.blurred.noise:
                break
            longest = below, above, distance
        if longest is None:
            return np.full(law.dim, np.nan)
        lower, upper = (length(weights * (fn(x) - fitted), power) for fn in longest[:2])
        return np.full(law.dim, (upper - lower) / longest[2] / law.dim)

    return rates
