"""Best L1 and L2 polynomials on finitely many points, where the nodes are the marginal."""

import numpy as np

from ...measures import Atoms
from ...polynomials import Polynomial
from ...quadrature.panels import EPS
from ...solver import solve_l1
from .targets import POWERS, Fit, Norm, binary_unit, error_estimate

_NO_DIRECTION = 1e-13  # a singular value below this share of the largest is rounding
_CLEAR_DIRECTION = 1e-9  # and one above this share is clearly not


def best_on_atoms(values: np.ndarray, atoms: Atoms, degree: int, norm: Norm) -> Fit:
    size = binary_unit(abs(values).max())
    values = values / size
    basis, power = atoms.basis(1), POWERS[norm]
    terms = basis.features(atoms.points, degree)
    if norm == "l1":
        solution = solve_l1(terms, values, weights=atoms.weights)
        coef, lower, dual = solution.coef, solution.lower_bound, solution.dual
    else:
        coef, lower, dual = _least_squares(terms, values, np.sqrt(atoms.weights))
    error = float(atoms.weights @ abs(values - terms @ coef) ** power) ** (1 / power)
    rounding = 4 * EPS * float(atoms.weights @ (abs(terms) @ abs(coef)) ** power) ** (1 / power)
    lower = max(min(lower, error) - rounding, 0.0)
    estimate = error_estimate(size * error, size * rounding)
    return Fit(Polynomial(size * coef, basis), estimate, size * lower, atoms.points, dual)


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
