"""Best L1 and L2 polynomials on finitely many points, where the nodes are the marginal."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ...core import Estimate
from ...core.workarounds import project
from ...measures import Atoms
from ...polynomials import LEGENDRE, Basis, Polynomial
from ...quadrature.panels import EPS
from ...solver import solve_l1
from .targets import POWERS, Fit, HostFunction, Norm, binary_unit, error_estimate
from .witness import Masses, Nearest

_BOX = (jnp.min, np.inf), (jnp.max, -np.inf)
_LEAST_ROUNDINGS = 30  # in JAX, a singular value under this many roundings of the largest counts as 0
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


@eqx.filter_jit
def traced_on_atoms(
    values: Estimate, points: jax.Array, weights: jax.Array, degree: int, norm: Norm
) -> tuple[Polynomial, Estimate, jax.Array]:
    """The polynomial, its error and the lower bound, in JAX and in the caller's precision."""
    used, power, eps = weights > 0, POWERS[norm], jnp.finfo(points.dtype).eps
    weights = weights / weights.sum() * jnp.where((weights >= 0).all(), 1, jnp.nan)
    low, high = (pick(points, 0, initial=start, where=used[:, None]) for pick, start in _BOX)
    flat = jnp.where(low == high, 1 + abs(low), 0.0)
    basis = Basis(LEGENDRE, np.zeros(len(low)), 1.0).replace(
        center=low / 2 + high / 2, scale=high / 2 - low / 2 + flat
    )
    terms, y = basis.features(points, degree), values.value

    def size(residual: jax.Array) -> jax.Array:
        total = project(weights, abs(residual) ** power)
        return jnp.where(total == 0, 0, jnp.where(total == 0, 1, total) ** (1 / power))

    if norm == "l1":
        solution = solve_l1(terms, y, weights=weights)
        coef, error, lower = (
            jnp.asarray(part) for part in (solution.coef, solution.objective, solution.lower_bound)
        )
    else:
        root = jnp.sqrt(jnp.where(used, weights, 1)) * used
        coef = project(jnp.linalg.pinv(root[:, None] * terms, _LEAST_ROUNDINGS * eps), root * y)
        error = size(y - project(terms, coef))
        sizes = jnp.linalg.svdvals(jax.lax.stop_gradient(root[:, None] * terms))
        kept = sizes > _LEAST_ROUNDINGS * eps * sizes[0]
        lower = jnp.where(~kept[-1] & jnp.any(kept & (sizes < eps**0.5 * sizes[0])), 0, error)
    rounding = jax.lax.stop_gradient(size(4 * eps * project(abs(terms), abs(coef)) + values.error))
    estimate = Estimate(
        error, jnp.maximum(error - rounding, 0), error + rounding, values.evidence, values.confidence
    )
    return Polynomial(coef, basis), estimate, jnp.maximum(jnp.minimum(lower, error) - rounding, 0)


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
