"""Best L1 and L2 polynomials on finitely many points, where the nodes are the marginal.

The search works in the polynomials that are orthonormal for the points and their weights. The result is
written in Newton's basis, whose values are accurate at every point, however light or far.
"""

import warnings
from collections.abc import Iterator
from typing import cast

import numpy as np

from ...core import PrecisionError
from ...measures import Atoms
from ...polynomials import Basis, Polynomial
from ...quadrature.panels import EPS
from ...solver import solve_l1
from .arnoldi import MAX_WORK, Level, orthonormal_levels, work_of
from .check import Candidate, checked
from .host import OnHost
from .rules import Orthonormal, Rule, length
from .targets import POWERS, Fit, Norm, binary_unit, plus_constant, values_of
from .witness import Masses, Nearest

_TIGHT = 1e-7  # a gap over this share of the error is worth a second basis
_WIDE = 1e-4  # and one over this share, a warning
_FLOOR = 1e-5  # for both, an error counts as at least this share of the function's norm
_MARGIN = 1e-13  # by which a one-sided polynomial first clears the function, as a share of the constraints
_FAR = 16.0  # times their size: the first guess of what no coefficient reaches
_PASSES = 5  # of least squares; each removes most of the last one's rounding
_REWEIGHTINGS = 3  # of a one-sided fit's basis
_ROUNDS = 8  # of a one-sided fit, each with a higher price on the wrong side, or a wider margin


class Points(Rule):
    """The atoms. A basis with a frame rounds its coordinates, which is as if the points had moved."""

    def __init__(
        self, fn: OnHost | None, norm: Norm, atoms: Atoms, values: np.ndarray, basis: Basis, degree: int
    ) -> None:
        super().__init__(fn, norm, atoms.points, np.log(atoms.weights), values)
        if basis.frame is not None:
            blur = basis._blur(atoms.points) / np.ptp(basis.coordinates(atoms.points), axis=0)
            self.rounding += degree**2 * blur.max()

    def allowance(self, p: Polynomial, residual: np.ndarray) -> float:
        if p.basis.frame is None:
            return 0.0
        moved = self.points * (1 + 4 * EPS * np.random.default_rng(0).choice([-1, 1], self.points.shape))
        return length(np.exp(self.log_weight) * (values_of(p, moved) - values_of(p, self.points)), self.power)


class _Tabulated(Rule):
    """The atoms, with the values of their orthonormal polynomials in place of any basis."""

    def __init__(self, rule: Rule, norm: Norm, levels: list[Level]) -> None:
        super().__init__(rule.fn, norm, rule.points, rule.power * rule.log_weight, rule.values)
        self.table, self.rounding = np.hstack([level for level, _ in levels]), levels[-1][1]

    def terms(self, p: Polynomial, index: np.ndarray) -> np.ndarray:
        return np.pad(self.table[index], [(0, 0), (0, 0), (0, len(p.coef) - self.table.shape[1])])


def best_on_atoms(fn: OnHost, atoms: Atoms, degree: int, norm: Norm, sign: float) -> Fit:
    """With a ``sign``, from above (+1) or below (-1). Bases are tried until the check closes the gap."""
    values = fn(atoms.points)
    fits: list[Fit] = []
    for basis in _bases(atoms, degree, norm, fits):
        rule = Points(fn, norm, atoms, values, basis, degree)
        fits.append(checked(_search(rule, basis, degree, sign), sign))
        fit, bound = min(fits, key=lambda fit: fit.error.high), max(fits, key=lambda fit: fit.lower_bound)
        scale = fit.error.value + _FLOOR * length(np.exp(rule.log_weight) * values, rule.power)
        if fit.error.high - bound.lower_bound <= _TIGHT * scale:
            break
    else:
        bound = max(bound, _without_basis(rule, norm, fit, sign), key=lambda fit: fit.lower_bound)
    if fit.error.high - bound.lower_bound > _WIDE * scale:
        warnings.warn(
            f"at degree {degree}, float64 cannot hold the best polynomial on these points; the "
            f"optimum is between {bound.lower_bound * (1 - 1e-5):.6g} and {fit.error.high * (1 + 1e-5):.6g}",
            stacklevel=5,
        )
    witness = bound.witness or Nearest(atoms.points, bound.dual / atoms.weights)
    return fit._replace(lower_bound=min(bound.lower_bound, fit.error.value), witness=witness)


def _without_basis(rule: Rule, norm: Norm, fit: Fit, sign: float) -> Fit:
    """The fit with a new witness. Even if no basis holds the best polynomial, its values can be found."""
    p, weights = fit.polynomial, np.exp(rule.log_weight)
    if sign or p.dim == 1 or work_of(rule.points, p.degree) > MAX_WORK:
        return fit
    if len(levels := orthonormal_levels(rule.points, weights, p.degree)) <= p.degree:
        return fit
    own, target = _Tabulated(rule, norm, levels), weights * rule.values
    if norm == "l1":
        h = solve_l1(own.table, target, rational=False, warn=False).dual
    else:
        h = target - own.table @ (target @ own.table)
        h /= weights * (length(h, 2) or 1.0)
    witness = Nearest(rule.points, h)
    return checked(Candidate(p, witness, own))


def _bases(atoms: Atoms, degree: int, norm: Norm, fits: list[Fit]) -> Iterator[Basis]:
    """Newton's bases on the points' own axes and on their principal axes, for one weighting after another."""
    power = 2 // POWERS[norm]
    for weights in _weightings(atoms, fits):
        law = Atoms(atoms.points, weights)
        yield law.basis(power, degree)
        if atoms.dim > 1 and len(frame := _principal_axes(law)):
            yield Atoms(law.points @ frame.T, weights).basis(power, degree).replace(frame=frame)


def _weightings(atoms: Atoms, fits: list[Fit]) -> Iterator[np.ndarray]:
    """The law's, and equal ones. With a side, a light point of contact holds the polynomial
    as a heavy one does, so the masses of the latest of the ``fits`` are then added."""
    yield atoms.weights
    if np.ptp(atoms.weights):
        yield np.ones(len(atoms.weights))
    for _ in range(_REWEIGHTINGS if isinstance(fits[-1].witness, Masses) else 0):
        yield atoms.weights + cast(Masses, fits[-1].witness)(atoms.points)


def _principal_axes(atoms: Atoms) -> np.ndarray:
    """Rows that make the coordinates uncorrelated, less those along which the points differ by rounding."""
    offsets = atoms.points - atoms.weights @ atoms.points
    units = abs(offsets).max(axis=0) + (np.ptp(offsets, axis=0) == 0)
    frame = np.linalg.svd(np.sqrt(atoms.weights)[:, None] * offsets / units, full_matrices=False)[2] / units
    blur = 64 * EPS * (abs(atoms.points) @ abs(frame.T)).max(axis=0)
    return frame[np.ptp(atoms.points @ frame.T, axis=0) > blur]


def _search(rule: Rule, basis: Basis, degree: int, sign: float) -> Candidate:
    base = rule.values[rule.log_weight.argmax()]  # so that a function that seldom leaves it keeps its digits
    with np.errstate(over="ignore", invalid="ignore"):
        weights, values, terms = (
            np.exp(rule.log_weight),
            rule.values - base,
            basis.features(rule.points, degree),
        )
    if not (np.isfinite(terms).all() and np.isfinite(values).all()):
        raise PrecisionError(
            f"degree {degree} overflows on these points; lower it, or scale the function down"
        )
    if sign:
        coef, masses = _above(terms, sign * values, weights)
        p = plus_constant(Polynomial(sign * coef, basis), base, sign)
        return Candidate(p, Masses.of(rule.points, masses), rule)
    orthonormal, witness = Orthonormal(weights[:, None] * terms), None
    if rule.power == 1:
        solution = solve_l1(orthonormal.table(), weights * values, rational=False, warn=False)
        coef, witness = orthonormal.coefficients(solution.coef), Nearest(rule.points, solution.dual)
    else:
        coef, table = np.zeros(terms.shape[1]), orthonormal.table()
        for _ in range(_PASSES):
            coef += orthonormal.coefficients((weights * (values - terms @ coef)) @ table)
    return Candidate(plus_constant(Polynomial(coef, basis), base), witness, rule)


def _above(terms: np.ndarray, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of least mean that stay above the values, and the multipliers of those constraints.

    Each constraint is scaled to size 1, whatever its weight, and crossing it has a price. That is a quantile
    regression but for a linear term, which one more row supplies: its response is too far to be reached.
    """
    sizes = abs(terms).max(axis=1)
    rows, floors, slopes = terms / sizes[:, None], values / sizes, weights * sizes
    unit = binary_unit(floors.max() or -floors.min())
    if not floors.any():
        return np.zeros(terms.shape[1]), weights
    margin, far, price = _MARGIN * unit, _FAR * unit, 4 * max(slopes.max(), 1.0)
    for _ in range(_ROUNDS):
        quantile = slopes.mean() / price
        linear = (quantile - slopes / price) @ rows / (1 - quantile)
        responses = -np.append(floors + margin, far * abs(linear).sum())
        found = solve_l1(np.vstack([rows, linear]), responses, quantile=quantile, rational=False, warn=False)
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
    coef[0] += max((values - terms @ coef + 8 * EPS * abs(terms) @ abs(coef)).max(), 0.0)  # if they ran out
    return coef, multipliers / sizes
