"""A box or a parity under independent coordinates: a product of factors, each a problem on the line.

Its parts by degree are products of theirs, so its spectrum and its best L2 polynomial have a formula.
"""

import functools
import itertools
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import ndtr

from ...concepts import Box, Complement, Function, Parity
from ...core import Estimate, require
from ...core.blocks import spans
from ...integrate.mesh.panels import EPS
from ...measures import Density
from ...measures.law import Law
from ...measures.product import coordinate_laws
from ...polynomials import HERMITE, Basis, Polynomial
from ...polynomials.compact import TruncatedProduct
from ..host import LAYER, OnHost
from ..line.tables import Line
from ..rules import length
from ..targets import POWERS, Norm, Target, UserFunction

_AT_ONCE = 16  # different factors that share a line's panels


class Factors(NamedTuple):
    """``constant`` plus ``size`` times a product with a factor for each of the ``laws``.

    Factor i is 1 between ``ends[i]``, and ``outside`` beyond them, smoothed as `Blurred` says.
    """

    laws: list[Density]
    ends: np.ndarray
    outside: float
    constant: float
    size: float
    noise: float
    shrink: float

    @classmethod
    def of(cls, fn: UserFunction, law: Law) -> "Factors | None":
        if not isinstance(fn, Function) or law.discrete or law.dim == 1:
            return None
        concept, noise, shrink = fn.blurred
        require(noise >= 0, "the noise is negative")
        concept, sign = (concept.concept, -1) if isinstance(concept, Complement) else (concept, 1)
        if not (isinstance(concept, Box | Parity) and shrink and (laws := coordinate_laws(law))):
            return None
        if isinstance(concept, Box):
            ends = np.array([concept.low, np.maximum(concept.low, concept.high)], float)
            return cls(laws, ends.T, 0.0, -sign, 2 * sign, noise, shrink)
        ends = np.array([concept.center, np.full(law.dim, np.inf)], float)
        return cls(laws, ends.T, -1.0, 0.0, sign, noise, shrink)

    @property
    def odd_count(self) -> int:
        """The factors that change sign with their coordinate. Below this degree no polynomial beats 0."""
        mirrors = np.array([law.mirror for law in self.laws])
        return int(np.sum(self.ends[:, 0] == self.shrink * mirrors)) if self.outside else 0

    def at(self, x: np.ndarray, low: float, high: float) -> np.ndarray:
        """The factor that has these ends."""
        below, above = low - self.shrink * x, high - self.shrink * x
        if self.noise:  # from the nearer tail, so that a far interval keeps its digits
            side = np.where(below > 0, -1, 1) / self.noise
            mass = abs(ndtr(side * above) - ndtr(side * below))
        else:
            mass = (below <= 0) & (above >= 0)
        return self.outside + (1 - self.outside) * mass


class FactorSeries:
    """Each factor in the polynomials of its own law. In L1, which serves below the `odd_count`, in none.

    Attributes:
        coef: A row for each factor.
        parts: A row for each factor too: the powers of the norms of its parts, and last that of the rest.
    """

    def __init__(self, factors: Factors, degree: int, norm: Norm) -> None:
        self.factors, self.power, top = factors, POWERS[norm], degree if norm == "l2" else 0
        found: dict[tuple, np.ndarray] = {}
        for law in dict.fromkeys(factors.laws):
            own = np.unique(factors.ends[[other is law for other in factors.laws]], axis=0)
            for ends in (own[span] for span in spans(len(own), _AT_ONCE)):
                breaks = np.add.outer(ends[np.isfinite(ends)], factors.noise * LAYER) / factors.shrink
                one = Target(Polynomial([1.0], law.basis(1)), law, None, np.unique(breaks))
                line = Line(OnHost(one), law, top, norm)
                for low, high in ends:
                    found[law, low, high] = _on_line(line, factors.at(line.points[..., 0], low, high))
        table = np.array([found[law, *ends] for law, ends in zip(factors.laws, factors.ends, strict=True)])
        self.coef = table[:, :-2]
        self.parts = abs(Estimate.around(table[:, :-1], table[:, -1:])).map(lambda end: end**self.power)

    @functools.cached_property
    def _product(self) -> Estimate:
        product = jax.tree.map(lambda rows: functools.reduce(times, rows), self.parts)
        return product.widened(4 * sum(self.coef.shape) * EPS * product.high + np.finfo(float).tiny).clip(0.0)

    def spectrum(self) -> Estimate:
        """The squared norm of the part of each degree, and of the rest."""
        size, constant = self.factors.size, self.factors.constant
        first = jax.tree.map(lambda part: np.sqrt(part[0]), self._product)
        mean = constant + size * np.sign(self.coef[:, 0]).prod() * first
        mean = abs(mean.widened(EPS * abs(constant))).map(np.square)
        return jax.tree.map(lambda one, parts: np.append(one, size**2 * parts[1:]), mean, self._product)

    def error(self, degree: int) -> Estimate:
        """The least error of a degree up to the series' own."""
        rest = jax.tree.map(lambda parts: parts[degree + 1 if self.power == 2 else -1 :].sum(), self._product)
        return rest.map(lambda end: abs(self.factors.size) * float(end) ** (1 / self.power))

    def polynomial(self, degree: int) -> TruncatedProduct:
        own = {law: law.basis(1) for law in dict.fromkeys(self.factors.laws)}
        families = tuple(dict.fromkeys(basis.family for basis in own.values()))
        rows = [
            (*own[law].center, *own[law].scale, families.index(own[law].family)) for law in self.factors.laws
        ]
        center, scale, kinds = np.transpose(rows)
        coef = self.coef[:, : degree + 1].copy()
        coef[0] *= self.factors.size
        axes = Basis(HERMITE, center, scale)
        return TruncatedProduct(
            self.factors.constant, coef, axes, kinds.astype(int), families, degree, len(coef)
        )

    def tails_by_factor(self) -> np.ndarray:
        """For each factor, the weights on its ``parts`` that give the product's tail."""
        rows, one = self.parts.value, np.eye(1, self.parts.value.shape[1])[0]
        before, after = (
            list(itertools.accumulate(part, times, initial=one)) for part in (rows[:-1], rows[:0:-1])
        )
        return np.cumsum([times(*pair)[::-1] for pair in zip(before, after[::-1], strict=True)], axis=1)


def times(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The parts of a product, from those of two factors. The last entry holds all higher degrees."""
    parts = np.convolve(first, second)
    return np.append(parts[: len(first) - 1], parts[len(first) - 1 :].sum())


def _on_line(line: Line, values: np.ndarray) -> np.ndarray:
    """A function's coefficients, the norm of what they leave, and how far any of those may be off."""
    line = line.with_values(values)
    coef = line.projection(len(line.root) - 1) * (line.power == 2)
    residual = line.residual(coef)
    rest = length(residual * line.panels.weights ** (1 / line.power), line.power)
    rounding = 4 * (len(coef) + 3) * EPS * np.hypot(length(coef, 2), rest)
    skew = length(line.root @ coef - coef, 2)  # of a family that is not quite orthonormal
    return line.size * np.array([*coef, rest, line.allowance(residual) + rounding + skew])
