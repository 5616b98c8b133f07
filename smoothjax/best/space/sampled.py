"""Best L1 and L2 polynomials on the weighted sample, in any dimension.

The true best polynomial does no better on the sample than the sample's own optimum. So that optimum, less the
sampling error, is a lower bound. The error of the polynomial is measured on fresh points.
"""

import numpy as np

from ...core import require
from ...measures import Density
from ...polynomials import Polynomial, term_count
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
_HELD_ENTRIES = 2**27  # a larger table is built again for each pass over it
# At an effort of 1, these points keep the sampling error, and a fit's luck on its own points, under 1% each.
_POINTS, _POINTS_PER_TERM = {"l1": 2**16, "l2": 2**17}, {"l1": 250, "l2": 120}
_FACTORED_ENTRIES, _NEGLIGIBLE = 2**24, 1e-3
_STRATIFIED_DIM = 5  # in more, strata gain little, and twice the points make up for it
_GAUSS_ENTRIES, _ROUGH_POINTS_PER_TERM = 4e7, 8
_FEWEST_POINTS, _ROUGH_STRATA, _STRATA = 4096, 128, 1024


def best_on_sample(fn: OnHost, law: Density, degree: int, norm: Norm, effort: float, seed: int) -> Candidate:
    """A rough fit on a few points shows where the residual is large, and so where the others belong."""
    terms, basis, rng = term_count(law.dim, degree), basis_for(law, norm), np.random.default_rng(seed)
    usual = max(_POINTS["l2" if law.dim > _STRATIFIED_DIM else norm], _POINTS_PER_TERM[norm] * terms)
    few = max(_FEWEST_POINTS, _ROUGH_POINTS_PER_TERM * terms)
    count = max(int(effort * usual), few)
    require(
        count * terms <= MAX_ENTRIES,
        f"{count:,} points x {terms} terms is over {MAX_ENTRIES:,}; lower the effort",
    )
    layout = Stratification(fn, law, norm, degree, count)
    constant = Polynomial(layout.usual * np.eye(1, terms)[0], basis)
    if norm == "l2" and (pair := GaussPair.of(layout, effort, _GAUSS_ENTRIES / terms)):
        found = _improved(constant, pair, False)
        _, error, allowance = residual_of(found.polynomial, pair)
        rounding = allowance - pair.hidden
        if error.error + pair.hidden <= TOLERANCES[law.dim] * error.value + rounding:
            return found
    rough = _improved(constant, SampleRule(layout.refine(_ROUGH_STRATA), few, rng), False).polynomial
    layout.refine(min(int(_STRATA * max(effort, 1)), count // 16), rough)
    # From the constant, where most residuals are exactly 0, the L1 solver can stall.
    found = _improved(rough if norm == "l1" else constant, SampleRule(layout, count, rng), norm == "l1")
    return found._replace(fresh=SampleRule(layout, count, rng))


def _improved(p: Polynomial, sample: SampleRule | GaussPair, is_l1: bool) -> Candidate:
    """The polynomial plus the L1 or the least-squares fit of its residual."""
    residual = np.exp(sample.log_weight) * (sample.values - values_of(p, sample.points))
    terms = len(p.coef)
    rows = FeatureRows(
        np.column_stack([sample.points, sample.log_weight]),
        lambda row: weighted_terms(p.basis, row[:, :-1], p.degree, row[:, -1]),
    )
    if is_l1:
        unit = binary_unit(abs(residual).max())
        # The far tails' tiny residuals barely count, and the solver would take them for typical.
        residual[abs(residual) < _NEGLIGIBLE * abs(residual).mean()] = 0
        table = rows if len(residual) * terms > _HELD_ENTRIES else rows.whole()
        solution = solve_l1(table, residual / unit, rational=False, warn=False)
        change, witness = unit * solution.coef, Nearest(sample.points, solution.dual)
    else:
        one_copy = len(residual) // sample.copies
        some = np.arange(0, one_copy, 1 + one_copy * terms // _FACTORED_ENTRIES)
        orthonormal = Orthonormal(rows.take(some))  # which is nearly so on the other rows
        gram, moments = 0.0, 0.0
        for span in blocks(*rows.shape):
            table = orthonormal.table(rows.take(span))
            gram, moments = gram + table.T @ table, moments + residual[span] @ table
        change, witness = orthonormal.coefficients(np.linalg.solve(gram, moments)), None
    return Candidate(p.replace(coef=p.coef + change), witness, sample)
