"""Best L1 and L2 polynomials on finitely many points, where the nodes are the marginal."""

import numpy as np

from ...measures import Atoms
from ...polynomials import Polynomial
from ...quadrature.panels import EPS
from ...solver import solve_l1
from .targets import POWERS, Fit, Norm, binary_unit, error_estimate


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
    left, sizes, right = np.linalg.svd(root[:, None] * terms, full_matrices=False)
    used, parts = sizes > 1e-13 * sizes[0], (root * values) @ left
    residual = root * values - left[:, used] @ parts[used]
    error = float(np.linalg.norm(residual))
    # Terms that vanish on the points leave a clear gap in the singular values. Without one, a better
    # polynomial may lie in directions that rounding hides, and nothing bounds it.
    hidden = not used.all() and used.sum() < len(values) and sizes[used][-1] < 1e-9 * sizes[0]
    coef = (parts[used] / sizes[used]) @ right[used]
    return coef, 0.0 if hidden else error, root * residual / (error or 1.0)
