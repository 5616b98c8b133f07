"""Best L1 and L2 polynomials on the weighted sample, in any dimension.

The true best polynomial does no better on the sample than the sample's own optimum. So that optimum, less the
sampling error, is a lower bound. The error of the polynomial is measured on fresh points.
"""

import functools
from typing import cast

import numpy as np
from scipy.special import softmax

from ...concepts.symmetry import Symmetry
from ...core import require
from ...core.blocks import block_size, map_blocks
from ...measures import Density
from ...polynomials import Basis, Polynomial
from ...polynomials.compact import OfInvariants, PowerSums
from ...solver import solve_l1
from ...solver.backends.rows import FeatureRows, blocks
from ..check import Candidate, residual_of
from ..host import OnHost
from ..rules import Orthonormal
from ..sampling import SampleRule, Stratification
from ..symmetry import terms_under
from ..targets import Norm, basis_for, binary_unit, values_of
from ..terms import weighted_terms
from ..witness import Nearest
from .smooth import TOLERANCES, GaussPair

MAX_ENTRIES = 4 * 10**9  # points x terms
_HELD_ENTRIES = 2**28  # 2 GiB: a larger table is built again for each pass over it
_FACTORED_ENTRIES, _GAUSS_ENTRIES, _CACHED_ENTRIES = 2**24, 4e7, 2**14
# At an effort of 1, these points keep the sampling error, and a fit's luck on its own points, under 1% each.
_POINTS, _POINTS_PER_TERM = {"l1": 2**16, "l2": 2**17}, {"l1": 250, "l2": 120}
_STRATIFIED_DIM = 5  # in more, strata gain little, and twice the points make up for it
_AIM, _HOPELESS, _MOST_POINTS = 0.008, 0.4, 2**19  # a relative error between the two earns more points
_ROUGH_POINTS, _ROUGH_POINTS_PER_TERM, _PILOT_POINTS = 4096, 8, 1024
_ROUGH_STRATA, _STRATA = 128, 1024
_NEGLIGIBLE = 1e-3  # of the mean size of a row


class SampleFits:
    """The points on which the degrees up to ``top`` are fitted and measured.

    With a ``symmetry``, the polynomials are those of its invariants.
    """

    def __init__(
        self, fn: OnHost, top: int, norm: Norm, effort: float, seed: int, symmetry: Symmetry | None
    ) -> None:
        self.law = law = cast(Density, fn.law)
        self.top, self.norm, self.effort, self.symmetry = top, norm, effort, symmetry
        self.terms = terms = terms_under(symmetry, law.dim, top)
        usual = max(_POINTS["l2" if law.dim > _STRATIFIED_DIM else norm], _POINTS_PER_TERM[norm] * terms)
        self.few = max(_ROUGH_POINTS, _ROUGH_POINTS_PER_TERM * terms)
        self.count = max(int(effort * usual), self.few)
        require(
            self.count * terms <= MAX_ENTRIES,
            f"{self.count:,} points x {terms} terms is over {MAX_ENTRIES:,}; lower the effort",
        )
        self.layout = Stratification(fn, law, norm, top, self.count, bool(symmetry))
        self.rng = np.random.default_rng(seed)
        self.sums = symmetry and _power_sums(self.layout, symmetry, top, self.rng)
        self.pair = GaussPair.of(self.layout, effort, _GAUSS_ENTRIES / terms) if norm == "l2" else None
        if self.pair:
            self.pair.points = self._seen(self.pair.points)
        self._rough = functools.cache(lambda n: _improved(self._constant(n), self._first, False).polynomial)

    def best(self, degree: int) -> Candidate:
        if pair := self.pair:
            found = _improved(self._constant(degree), pair, False)
            _, error, allowance = residual_of(found.polynomial, pair)
            rounding = allowance - pair.hidden
            if error.error + pair.hidden <= TOLERANCES[self.law.dim] * error.value + rounding:
                return found
        (points, fresh), is_l1 = self._rules, self.norm == "l1"
        # From the constant, where most residuals are exactly 0, the L1 solver can stall.
        start = self._rough(degree) if is_l1 else self._constant(degree)
        return _improved(start, points, is_l1)._replace(fresh=fresh)

    @functools.cached_property
    def _first(self) -> SampleRule:
        return SampleRule(self.layout.refine(_ROUGH_STRATA), self.few, self.rng, invariants=self._seen)

    @functools.cached_property
    def _rules(self) -> tuple[SampleRule, SampleRule]:
        """A rough fit on a few points shows where the residual is large, and so where the others belong."""
        rough, count, effort = self._rough(self.top), self.count, self.effort
        strata = min(int(_STRATA * max(effort, 1)), count // 16)
        layout = self.layout.refine(strata, lambda x: values_of(rough, self._seen(x)))
        drawn = functools.partial(SampleRule, layout, rng=self.rng, invariants=self._seen)
        points = drawn(count)
        error = points.norm(_residual(rough, points))
        if error.error < _HOPELESS * error.value and not layout.fn.is_random:
            most = effort * min(_MOST_POINTS, _HELD_ENTRIES / 2 / (self.terms + 8 * self.law.dim))
            wanted = int(min(effort * count * (error.error / error.value / _AIM) ** 2, most))
            if wanted > 1.5 * count:
                return drawn(wanted), drawn(wanted)
        return points, drawn(count)

    def _constant(self, degree: int) -> Polynomial:
        coef = self.layout.usual * np.eye(1, terms_under(self.symmetry, self.law.dim, degree))[0]
        if self.sums:
            return OfInvariants(coef, self.sums.replace(degree=degree))
        return Polynomial(coef, basis_for(self.law, self.norm))

    def _seen(self, x: np.ndarray) -> np.ndarray:
        """What the polynomials see of some points."""
        return _invariants(self.sums, x) if self.sums else x


def _power_sums(
    layout: Stratification, symmetry: Symmetry, degree: int, rng: np.random.Generator
) -> PowerSums:
    """A few points set the scale of the coordinates, and then that of the invariants."""
    law = layout.transport.law
    x, log_weights = layout.transport(rng.random((_PILOT_POINTS, law.dim)))
    weights, family = softmax(log_weights), law.basis(1).family
    spread = np.sqrt(weights @ (x - law.center) ** 2).mean() / np.hypot(*family.recurrence(1))
    sums = PowerSums(Basis(family, law.center, spread), degree, *symmetry.signs)
    own = _invariants(sums, x)
    center = weights @ own * (np.arange(sums.rank) < len(sums.grades))  # the odd one must stay odd
    return sums.replace(center=center, scale=np.sqrt(weights @ (own - center) ** 2))


def _invariants(sums: PowerSums, x: np.ndarray) -> np.ndarray:
    return map_blocks(sums.invariants, block_size(x.shape[1], _CACHED_ENTRIES), sums.axes.coordinates(x))


def _residual(p: Polynomial, sample: SampleRule | GaussPair) -> np.ndarray:
    return np.exp(sample.log_weight) * (sample.values - values_of(p, sample.points))


def _improved(p: Polynomial, sample: SampleRule | GaussPair, is_l1: bool) -> Candidate:
    """The polynomial plus the L1 or the least-squares fit of its residual."""
    residual = _residual(p, sample)
    rows = FeatureRows(
        np.column_stack([sample.points, sample.log_weight]),
        lambda row: weighted_terms(p.basis, row[:, :-1], p.degree, row[:, -1]),
    )
    one_copy, terms = len(residual) // sample.copies, len(p.coef)
    # Some rows make the terms nearly orthonormal on all.
    orthonormal = Orthonormal(rows.take(np.arange(0, one_copy, 1 + one_copy * terms // _FACTORED_ENTRIES)))
    if is_l1:
        change, dual = _least_deviations(rows, orthonormal, residual)
        return Candidate(p.replace(coef=p.coef + change), Nearest(sample.points, dual), sample)
    gram, moments = 0.0, 0.0
    for span in blocks(*rows.shape):
        table = orthonormal.table(rows.take(span))
        gram, moments = gram + table.T @ table, moments + residual[span] @ table
    change = orthonormal.coefficients(np.linalg.solve(gram, moments))
    return Candidate(p.replace(coef=p.coef + change), None, sample)


def _least_deviations(
    rows: FeatureRows, orthonormal: Orthonormal, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and the dual. Rows far in the tails go: they barely count, and are slow to settle."""
    sizes = abs(y), np.sqrt(rows.row_squares(np.random.default_rng(0).normal(size=(rows.shape[1], 8))))
    kept = np.flatnonzero(np.any([size >= _NEGLIGIBLE * size.mean() for size in sizes], axis=0))
    unit, is_held = binary_unit(abs(y).max()), len(kept) * rows.shape[1] <= _HELD_ENTRIES
    own = FeatureRows(rows.X[kept], rows.feature_map)
    table = FeatureRows(own.X, lambda x: orthonormal.table(rows.feature_map(x))).whole() if is_held else own
    found = solve_l1(table, y[kept] / unit, rational=False, warn=False)
    coef = orthonormal.coefficients(found.coef) if is_held else found.coef
    return unit * coef, np.bincount(kept, found.dual, len(y))
