"""Best L1 and L2 polynomials on finitely many points, where the nodes are the marginal."""

import numpy as np

from ...measures import Atoms
from ...polynomials import Polynomial
from ...quadrature.panels import EPS
from ...solver import solve_l1
from .targets import POWERS, Fit, HostFunction, Norm, binary_unit, error_estimate
from .witness import Masses, Nearest

_LEAST_QUANTILE = 1e-9  # the solver cannot weigh the sides more unequally
_NO_DIRECTION = 1e-13  # a singular value below this share of the largest is rounding
_CLEAR_DIRECTION = 1e-9  # and one above this share is clearly not


def best_on_atoms(values: np.ndarray, atoms: Atoms, degree: int, norm: Norm, sign: float = 0.0) -> Fit:
    """The fit to the values at the atoms; with a ``sign``, from above (+1) or below (-1)."""
    size = binary_unit(abs(values).max())
    values = values / size
    basis, power = atoms.basis(1), POWERS[norm]
    terms = basis.features(atoms.points, degree)
    witness: HostFunction | None = None
    if sign:
        coef, lower, dual = _on_side(terms, values, atoms.weights, sign)
        witness = Masses(atoms.points, np.maximum(atoms.weights + sign * dual, 0.0))
    elif norm == "l1":
        solution = solve_l1(terms, values, weights=atoms.weights)
        coef, lower, dual = solution.coef, solution.lower_bound, solution.dual
        witness = Nearest(atoms.points, np.clip(dual / atoms.weights, -1, 1))
    else:
        coef, lower, dual = _least_squares(terms, values, np.sqrt(atoms.weights))
    error = float(atoms.weights @ abs(values - terms @ coef) ** power) ** (1 / power)
    rounding = 4 * EPS * float(atoms.weights @ (abs(terms) @ abs(coef)) ** power) ** (1 / power)
    lower = max(min(lower, error) - rounding, 0.0)
    estimate = error_estimate(size * error, size * rounding)
    return Fit(Polynomial(size * coef, basis), estimate, size * lower, atoms.points, dual, witness=witness)


def _on_side(
    terms: np.ndarray, values: np.ndarray, weights: np.ndarray, sign: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """A quantile so extreme that the wrong side never pays: no multiplier of a constraint is above 1."""
    light = max(weights.min(), _LEAST_QUANTILE) / 2
    solution = solve_l1(terms, -sign * values, weights=weights, quantile=light)
    coef = -sign * solution.coef
    coef[0] += sign * max((sign * (values - terms @ coef)).max(), 0.0)
    return coef, solution.lower_bound / light, -sign * solution.dual / light


def _least_squares(
    terms: np.ndarray, values: np.ndarray, root: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    coef, _, rank, sizes = np.linalg.lstsq(root[:, None] * terms, root * values, _NO_DIRECTION)
    residual = root * (values - terms @ coef)
    error = float(np.linalg.norm(residual))
    # Terms that vanish on the points leave a clear gap in the singular values. Without one, a better
    # polynomial may lie in directions that rounding hides, and nothing bounds it.
    hidden = rank < len(sizes) and sizes[rank - 1] < _CLEAR_DIRECTION * sizes[0]
    return coef, 0.0 if hidden else error, root * residual / (error or 1.0)
