"""Best L1 and L2 polynomials on the weighted sample, in any dimension.

The true best polynomial does no better on the sample than the sample's own optimum. So that optimum, less the
sampling error, is a lower bound. The error of the polynomial is measured on fresh points.
"""

import functools
import itertools
from typing import cast

import numpy as np
from scipy.special import softmax

from ...concepts.symmetry import Symmetry
from ...core import require
from ...core.blocks import block_size, map_blocks
from ...measures import Density
from ...polynomials import Basis, Polynomial, term_count
from ...polynomials.compact import OfInvariants, PowerSums, symmetric_term_count
from ...solver import solve_l1
from ...solver.backends.rows import FeatureRows, blocks
from ..check import Candidate, residual_of
from ..host import OnHost
from ..rules import Orthonormal
from ..sampling import SampleRule, Stratification
from ..targets import Norm, basis_for, binary_unit, values_of
from ..terms import weighted_terms
from ..witness import Nearest
from .smooth import TOLERANCES, GaussPair

MAX_ENTRIES = 4 * 10**9  # points x terms
_HELD_ENTRIES = 2**28  # 2 GiB: a larger table is built again for each pass over it
# At an effort of 1, these points keep the sampling error, and a fit's luck on its own points, under 1% each.
_POINTS, _POINTS_PER_TERM = {"l1": 2**16, "l2": 2**17}, {"l1": 250, "l2": 120}
_FACTORED_ENTRIES, _NEGLIGIBLE = 2**24, 1e-3
_AIM, _HOPELESS, _MOST_POINTS = 0.008, 0.1, 2**19  # relative sampling errors, and the most points
_STRATIFIED_DIM = 5  # in more, strata gain little, and twice the points make up for it
_GAUSS_ENTRIES, _ROUGH_POINTS_PER_TERM = 4e7, 8
_PILOT_POINTS, _CACHED_ENTRIES = 1024, 2**14
_MOST_ODD_DIM = 24  # the product of more coordinates has its mass where no sample reaches
_FEWEST_POINTS, _ROUGH_STRATA, _STRATA = 4096, 128, 1024


def highest_symmetric_degree(symmetry: Symmetry, dim: int, terms: float) -> int:
    """The highest degree that has at most so many symmetric terms."""
    if symmetry.is_odd and dim > _MOST_ODD_DIM:
        return dim - 1
    return next(n for n in itertools.count() if symmetric_term_count(dim, n + 1, *symmetry.signs) > terms)


def best_on_sample(
    fn: OnHost, degree: int, norm: Norm, effort: float, seed: int, symmetry: Symmetry | None
) -> Candidate:
    """A rough fit on a few points shows where the residual is large, and so where the others belong."""
    law, rng = cast(Density, fn.law), np.random.default_rng(seed)
    terms = (
        symmetric_term_count(law.dim, degree, *symmetry.signs) if symmetry else term_count(law.dim, degree)
    )
    usual = max(_POINTS["l2" if law.dim > _STRATIFIED_DIM else norm], _POINTS_PER_TERM[norm] * terms)
    few = max(_FEWEST_POINTS, _ROUGH_POINTS_PER_TERM * terms)
    count = max(int(effort * usual), few)
    require(
        count * terms <= MAX_ENTRIES,
        f"{count:,} points x {terms} terms is over {MAX_ENTRIES:,}; lower the effort",
    )
    layout = Stratification(fn, law, norm, degree, count, bool(symmetry))
    coef = layout.usual * np.eye(1, terms)[0]
    sums = symmetry and _power_sums(layout, symmetry, degree, rng)
    constant = OfInvariants(coef, sums) if sums else Polynomial(coef, basis_for(law, norm))
    invariants = functools.partial(_invariants, sums) if sums else np.asarray
    sample = functools.partial(SampleRule, layout, rng=rng, invariants=invariants)
    if norm == "l2" and (pair := GaussPair.of(layout, effort, _GAUSS_ENTRIES / terms)):
        pair.points = invariants(pair.points)
        found = _improved(constant, pair, False)
        _, error, allowance = residual_of(found.polynomial, pair)
        rounding = allowance - pair.hidden
        if error.error + pair.hidden <= TOLERANCES[law.dim] * error.value + rounding:
            return found
    layout.refine(_ROUGH_STRATA)
    rough = _improved(constant, sample(few), False).polynomial
    layout.refine(min(int(_STRATA * max(effort, 1)), count // 16), lambda x: values_of(rough, invariants(x)))
    points = sample(count)
    error = points.norm(_residual(rough, points))
    if not fn.is_random and error.error < _HOPELESS * error.value:  # an uneven residual needs more points
        most = effort * min(_MOST_POINTS, _HELD_ENTRIES / 2 / (terms + 8 * law.dim))
        wanted = int(min(effort * count * (error.error / error.value / _AIM) ** 2, most))
        count, points = (wanted, sample(wanted)) if wanted > 1.5 * count else (count, points)
    # From the constant, where most residuals are exactly 0, the L1 solver can stall.
    found = _improved(rough if norm == "l1" else constant, points, norm == "l1")
    return found._replace(fresh=sample(count))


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
