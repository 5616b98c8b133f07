"""A rule that measures the errors of given polynomials, with no search."""

import numpy as np

from ..core import Estimate
from ..measures import Density
from ..measures.law import Law
from .host import OnHost
from .line.axis import Axis
from .rules import Rule
from .sampling import SampleRule, Stratification
from .targets import POWERS, Norm

_POINTS_PER_PAIR = 2048  # of dimensions
_SUP_DIGITS = 1e-3  # the relative error of `Panels.largest`


class _Panels(Rule):
    """On the line, panels for a residual that changes sign about ``oscillations`` times."""

    def __init__(self, fn: OnHost, law: Density, norm: Norm, degree: int, oscillations: int) -> None:
        axis = Axis(fn, law, norm)
        span = law.support if norm == "sup" else axis.span(degree * POWERS[norm])
        edges = law.edges(span[0], span[1], (16 if law.bounded else 48) + oscillations // 3)
        self.panels = panels = axis.survey(lambda u: axis.weight(u) * (2 + axis.at(u)), axis.u(edges)).panels
        x, log_mass = axis.x(panels.nodes), np.log(panels.weights) + axis.log_weight(panels.nodes)
        super().__init__(fn, norm, x, log_mass)
        self.hidden = axis.unfollowed(panels.nodes, self.values)[0]

    def norm(self, table: np.ndarray) -> Estimate:
        if self.power == np.inf:
            return Estimate.around(top := self.panels.largest(table), _SUP_DIGITS * top)
        own = table / self.panels.weights ** (1 / self.power)
        value = self.panels.absolute_integral(own) if self.power == 1 else super().norm(table).value
        return Estimate.around(value, self.panels.unresolved(own, self.power))


def rule_for(fn: OnHost, law: Law, norm: Norm, degree: int, seed: int, oscillations: int = 0) -> Rule:
    """A rule for ``fn`` less polynomials up to ``degree``, which change sign ``oscillations`` times."""
    if law.discrete:
        return Rule(fn, norm, law.points, law.log_weights)
    if law.dim == 1:
        return _Panels(fn, law, norm, degree, oscillations)
    count = _POINTS_PER_PAIR * law.dim * (law.dim - 1)
    return SampleRule(
        Stratification(fn, law, norm, degree, count).refine(count // 16), count, np.random.default_rng(seed)
    )
