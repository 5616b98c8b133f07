"""Conversion of one-dimensional coefficients to and from numpy.polynomial."""

from fractions import Fraction

import numpy as np
from numpy import polynomial as series

from ..core import PrecisionError, require
from .algebra import converted
from .basis import Basis
from .families import CHEBYSHEV, HERMITE, LEGENDRE, Family

Series = (
    series.Polynomial
    | series.Legendre
    | series.Chebyshev
    | series.Laguerre
    | series.Hermite
    | series.HermiteE
)
_KINDS: dict[Family, type[Series]] = {
    LEGENDRE: series.Legendre,
    CHEBYSHEV: series.Chebyshev,
    HERMITE: series.HermiteE,
}


def to_series(coef: np.ndarray, basis: Basis) -> Series:
    """The NumPy series of the same family, or a Legendre one if NumPy lacks the family."""
    require(basis.dim == 1, f"numpy.polynomial has one variable, but this polynomial has {basis.dim}")
    if basis.family not in _KINDS or basis.frame is not None:
        near = basis._orthonormal()
        target = Basis(near.family if near.family in _KINDS else LEGENDRE, near.center[0], near.scale[0])
        coef, basis = converted(coef, basis, target), target
    center, scale = float(basis.center[0]), float(basis.scale[0])
    return _KINDS[basis.family](coef / _norms(basis.family, len(coef)), [center - scale, center + scale])


def from_series(source: Series) -> tuple[np.ndarray, Basis]:
    """Coefficients and basis for any NumPy series; powers and Laguerre series become Legendre ones."""
    if not isinstance(source, Series) or np.iscomplexobj(source.coef):
        raise ValueError(f"expected a real numpy.polynomial series, not {source!r}")
    require(np.isfinite(source.coef.astype(float)), "the series' coefficients must be finite")
    if isinstance(source, series.Hermite):  # H_n(t) = 2^(n/2) He_n(sqrt(2) t)
        coef = source.coef * np.sqrt(2.0) ** np.arange(len(source.coef))
        source = series.HermiteE(coef, source.domain, source.window * np.sqrt(2.0))
    elif isinstance(source, series.Polynomial):  # Horner's rule in fractions: powers can cancel every digit
        exact = np.array([Fraction(0)])
        for coefficient in reversed(source.coef.tolist()):
            exact = series.legendre.legadd(series.legendre.legmulx(exact), [Fraction(coefficient)])
        source = series.Legendre(exact.astype(float), source.domain, source.window)
    elif type(source) not in _KINDS.values():
        source = source.convert(domain=source.domain, kind=series.Legendre)
    family = next(family for family, kind in _KINDS.items() if isinstance(source, kind))
    shift, factor = source.mapparms()
    parity = np.sign(factor) ** np.arange(len(source.coef))
    return source.coef * parity * _norms(family, len(parity)), Basis(family, -shift / factor, 1 / abs(factor))


def _norms(family: Family, count: int) -> np.ndarray:
    """The norms of NumPy's polynomials, which are ours times these numbers."""
    n = np.arange(count)
    if family == LEGENDRE:
        return 1 / np.sqrt(2 * n + 1)
    if family == CHEBYSHEV:
        return np.where(n == 0, 1.0, np.sqrt(0.5))
    if count > 281:
        raise PrecisionError("NumPy's Hermite series overflow above degree 280; truncate first")
    return np.cumprod(np.sqrt(np.maximum(n, 1)))
