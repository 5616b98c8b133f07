"""The best polynomial on finitely many points: bases are tried until the check closes the gap."""

from collections.abc import Iterator
from typing import cast

import numpy as np
from scipy.special import softmax

from ...core import require, warn_caller
from ...integrate.mesh.panels import EPS
from ...measures import Atoms
from ...measures.law import newton_basis
from ...polynomials import Basis, Polynomial
from ..check import Candidate, checked
from ..host import OnHost
from ..rules import Rule, length
from ..targets import POWERS, Fit, Norm, values_of
from ..terms import weighted_terms
from ..witness import Masses, Nearest
from .arnoldi import MAX_WORK, Level, orthonormal_levels, work_of
from .search import search, solved

_TIGHT = 1e-7  # a gap over this share of the error is worth a second basis
_WIDE = 1e-4  # and one over this share, a warning
_FLOOR = 1e-5  # for both, an error counts as at least this share of the function's norm
_REWEIGHTINGS = 3  # of a one-sided fit's basis
_LIGHTEST = np.log(1e-300)  # a term can be as large as 1 over its point's weight


class Points(Rule):
    """The atoms. A basis with a frame rounds its coordinates, which is as if the points had moved."""

    def __init__(
        self, fn: OnHost | None, norm: Norm, atoms: Atoms, values: np.ndarray, basis: Basis, degree: int
    ) -> None:
        super().__init__(fn, norm, atoms.points, atoms.log_weights, values)
        if basis.frame is not None:
            blur = basis._coordinate_error(atoms.points) / np.ptp(basis.coordinates(atoms.points), axis=0)
            self.rounding += degree**2 * blur.max()

    def allowance(self, p: Polynomial, residual: np.ndarray) -> float:
        if p.basis.frame is None:  # the residual at a point whose weight underflows is not seen
            return float(np.finfo(float).tiny) if self.log_weight.min() < _LIGHTEST else 0.0
        moved = self.points * (1 + 4 * EPS * np.random.default_rng(0).choice([-1, 1], self.points.shape))
        return length(np.exp(self.log_weight) * (values_of(p, moved) - values_of(p, self.points)), self.power)


class _Tabulated(Rule):
    """The atoms, with the values of their orthonormal polynomials in place of any basis."""

    def __init__(self, rule: Rule, norm: Norm, levels: list[Level]) -> None:
        super().__init__(rule.fn, norm, rule.points, rule.power * rule.log_weight, rule.values)
        self.table, self.rounding = np.hstack([level for level, _ in levels]), levels[-1][1]

    def terms(self, p: Polynomial, index: np.ndarray) -> np.ndarray:
        return np.pad(self.table[index], [(0, 0), (0, 0), (0, len(p.coef) - self.table.shape[1])])


def best_on_atoms(exact: Rule, atoms: Atoms, degree: int, norm: Norm, sign: float) -> Fit:
    """The best of the fits, with the best of their bounds. With a ``sign``, from above (+1) or below (-1)."""
    fn, values = exact.fn, exact.values
    require(abs(values) < 1e307, "the function's values are too near overflow; scale it down")
    fits: list[Fit] = []
    log_factors = 0 * exact.log_weight if sign else exact.log_weight  # a constraint has no weight
    for basis in _bases(atoms, degree, norm, sign, fits):
        with np.errstate(over="ignore", invalid="ignore"):
            terms = weighted_terms(basis, atoms.points, degree, log_factors)
        if not np.isfinite(terms).all():  # at a light point; for equal weights no term is over 1
            continue
        rule = Points(fn, norm, atoms, values, basis, degree)
        fits.append(checked(search(rule, basis, terms, sign), sign))
        fit, bound = min(fits, key=lambda fit: fit.error.high), max(fits, key=lambda fit: fit.lower_bound)
        scale = fit.error.value + _FLOOR * length(np.exp(rule.log_weight) * values, rule.power)
        if fit.error.high - bound.lower_bound <= _TIGHT * scale:
            break
    else:
        bound = max(bound, _without_basis(rule, norm, fit, sign), key=lambda fit: fit.lower_bound)
    if fit.error.high - bound.lower_bound > _WIDE * scale:
        warn_caller(
            f"at degree {degree}, float64 cannot hold the best polynomial on these points; the "
            f"optimum is between {bound.lower_bound * (1 - 1e-5):.6g} and {fit.error.high * (1 + 1e-5):.6g}"
        )
    with np.errstate(over="ignore", invalid="ignore"):  # at a point whose weight underflows
        witness = bound.witness or Nearest(
            atoms.points, (values - values_of(bound.polynomial, atoms.points)) / (bound.error.value or 1.0)
        )
    return fit._replace(lower_bound=min(bound.lower_bound, fit.error.value), witness=witness)


def _without_basis(rule: Rule, norm: Norm, fit: Fit, sign: float) -> Fit:
    """The fit with a new witness. Even if no basis holds the best polynomial, its values can be found."""
    p, weights = fit.polynomial, np.exp(rule.log_weight)
    if sign or norm == "sup" or p.dim == 1 or work_of(rule.points, p.degree) > MAX_WORK:
        return fit
    if len(levels := orthonormal_levels(rule.points, weights, p.degree)) <= p.degree:
        return fit
    own, target = _Tabulated(rule, norm, levels), weights * rule.values
    if norm == "l1":
        h = solved(own.table, target).dual
    else:
        h = target - own.table @ (target @ own.table)
        h /= weights * (length(h, 2) or 1.0)
    witness = Nearest(rule.points, h)
    return checked(Candidate(p, witness, own))


def _bases(atoms: Atoms, degree: int, norm: Norm, sign: float, fits: list[Fit]) -> Iterator[Basis]:
    """Newton's bases on the points' own axes and on their principal axes, for one weighting after another."""
    power, points = 2 // POWERS[norm], atoms.points
    for logs in [np.zeros(len(points))] if norm == "sup" else _weightings(atoms, fits):
        if sign or atoms.dim > 1:  # only on the line can a term be weighted before it overflows
            logs = np.maximum(logs, logs.max() + _LIGHTEST * POWERS[norm])
        yield newton_basis(points, logs, power, degree)
        if atoms.dim > 1 and len(frame := _principal_axes(points, softmax(logs))):
            yield newton_basis(points @ frame.T, logs, power, degree).replace(frame=frame)


def _weightings(atoms: Atoms, fits: list[Fit]) -> Iterator[np.ndarray]:
    """The logs of the law's weights, and of equal ones.

    With a side, a light point of contact holds the polynomial as a heavy one does. So there follow the law's
    plus the masses of the latest of the ``fits``.
    """
    yield atoms.log_weights
    if np.ptp(atoms.log_weights):
        yield np.zeros(len(atoms.points))
    for _ in range(_REWEIGHTINGS if isinstance(fits[-1].witness, Masses) else 0):
        masses = cast(Masses, fits[-1].witness)(atoms.points)
        yield np.log(atoms.weights + masses + np.exp(_LIGHTEST))


def _principal_axes(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows that make the coordinates uncorrelated, less those along which the points differ by rounding."""
    offsets = points - weights @ points
    units = abs(offsets).max(axis=0) + (np.ptp(offsets, axis=0) == 0)
    frame = np.linalg.svd(np.sqrt(weights)[:, None] * offsets / units, full_matrices=False)[2] / units
    t, sizes = points @ frame.T, abs(points) @ abs(frame.T)
    return frame[
        np.any(abs(t - np.median(t, axis=0)) > 64 * EPS * (sizes + np.median(sizes, axis=0)), axis=0)
    ]
