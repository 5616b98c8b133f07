"""The noise operator on a polynomial, which gives a polynomial."""

import numpy as np

from ..concepts.parameters import row_frame
from ..core import Estimate, is_traced, namespace, require
from ..core.types import AnyArray, Scalar
from ..polynomials import Basis, Polynomial, multi_indices, term_count
from ..polynomials.indices import positions
from .noise import Noise, with_correlation

MOST_WORK = 10**9  # variables x degree^3: some seconds


def smoothed_polynomial(p: Polynomial, noise: Noise) -> Polynomial:
    """The result is in p's basis, unless its frame makes the noise correlated."""
    if noise.flips:
        kept, negated = (_tables(sign, 0.0, p) for sign in (1.0, -1.0))
        return p.replace(coef=_axis_by_axis(kept + noise.scale * (negated - kept), p))
    p = _with_independent_axes(p)
    if noise.kind == "ornstein_uhlenbeck" and is_traced(noise):  # only then can a derivative be asked for
        found = with_correlation(lambda *args: Estimate.around(_coefficients(*args), 0.0), noise.scale, p)
        return p.replace(coef=found.value)
    return p.replace(coef=_coefficients(noise.shrink, noise.scale, p))


def _coefficients(shrink: Scalar, noise: Scalar, p: Polynomial) -> AnyArray:
    """Those of x -> E p(shrink x + noise z)."""
    return _axis_by_axis(_tables(shrink, noise, p), p)


def _tables(shrink: Scalar, noise: Scalar, p: Polynomial) -> AnyArray:
    """The `_smoothed_terms` of p's basis."""
    xp, basis, degree = namespace(p, noise, shrink), p.basis, p.degree
    require(basis.rank * degree**3 <= MOST_WORK, f"degree {degree} is too high to smooth; truncate it")
    center, scale, noise, shrink = map(xp.asarray, (basis.center, basis.scale, noise, shrink))
    lengths = 1.0 if basis.frame is None else xp.linalg.norm(basis.frame, axis=1)
    return _smoothed_terms(basis, degree, shrink, (shrink - 1) * center / scale, noise * lengths / scale)


def _axis_by_axis(tables: AnyArray, p: Polynomial) -> AnyArray:
    """The coefficients of p, with each axis's terms replaced as the tables say."""
    xp, basis, degree = namespace(p, tables), p.basis, p.degree
    coef, indices = xp.asarray(p.coef), multi_indices(basis.rank, degree)
    for axis, unit in enumerate(np.eye(basis.rank, dtype=indices.dtype)):
        powers = indices[:, axis]
        total = tables[powers, axis, powers] * coef
        for drop in range(1, degree + 1):  # a term gains from those whose power is higher by this much
            count = term_count(basis.rank, degree - drop)
            gains = tables[powers[:count] + drop, axis, powers[:count]]
            total += xp.pad(gains * coef[positions(indices[:count] + drop * unit)], (0, len(coef) - count))
        coef = total
    return coef


def _smoothed_terms(basis: Basis, degree: int, shrink: Scalar, shift: AnyArray, noise: AnyArray) -> AnyArray:
    """[n, axis, m] is the coefficient of p_m(t) in E p_n(shrink t + shift[axis] + noise[axis] z).

    The family's recurrence runs on coefficients in p_m(t) h_k(z), with Hermite's h_k; the mean has k = 0.
    """
    xp = namespace(shrink, shift, noise, basis)
    down, same, up = (part[..., None] for part in basis._steps(degree + 1))
    roots, shift, noise = np.sqrt(np.arange(degree + 1)), shift[:, None, None], noise[:, None, None]
    current = xp.zeros_like(shift + noise) + np.pad([[1.0]], (0, degree))
    previous, means = 0 * current, [current[..., 0]]
    for n in range(degree):
        # The top row and column are still 0, so nothing rolls round.
        times_t = xp.roll(up * current, 1, 1) + xp.roll(down * current, -1, 1)
        times_z = roots * xp.roll(current, 1, 2) + xp.roll(roots * current, -1, 2)
        product = shrink * times_t + noise * times_z + (shrink * same + shift - same[:, [n]]) * current
        previous, current = current, (product - down[:, [n]] * previous) / up[:, [n]]
        means.append(current[..., 0])
    return xp.stack(means)


def _with_independent_axes(p: Polynomial) -> Polynomial:
    """The same polynomial in a basis whose frame has orthogonal rows, on about the same region."""
    basis, frame = p.basis, p.basis.frame
    if frame is None or basis.rank == 1:
        return p
    xp = namespace(basis)
    if not is_traced(frame):
        units = np.asarray(frame) / np.linalg.norm(frame, axis=1, keepdims=True)
        if np.abs(units @ units.T - np.eye(basis.rank)).max() < 1e-14:
            return p
    rows = row_frame(frame)
    inverse = rows @ xp.linalg.pinv(frame)
    widths = xp.linalg.norm(inverse * basis.scale, axis=1)
    return p.convert(Basis(basis.family, inverse @ basis.center, widths, rows))
