"""A group that leaves a function and its law as they are.

Averaging a polynomial over the group raises neither its degree nor its error, so the best is a polynomial of
the group's invariants. A witness that is invariant, and orthogonal to those, is orthogonal to all.

Rotations have one invariant, |x|, whose law is known: that is a problem on a line through the origin.
Permutations have the power sums of the coordinates, which the sample fits; with reflections, the even ones.
"""

import functools
import itertools
from dataclasses import dataclass
from typing import cast

import numpy as np

from ..concepts.base import Function
from ..concepts.symmetry import Symmetry, along_diameter, symmetry_of
from ..core import as_host
from ..core.roots import least_integer
from ..integrate.mesh.panels import EPS
from ..measures.discrete import Binomials
from ..measures.law import Law
from ..measures.product import coordinate_laws
from ..measures.radial import signed_length_law
from ..polynomials import Polynomial, term_count
from ..polynomials.compact import TruncatedProduct, symmetric_term_count
from ..polynomials.radial import RadialPolynomial
from ..smoothing import SmoothedFunction
from .points.cube import on_blocks
from .rules import length
from .targets import Fit, HostFunction, Norm, Target, UserFunction, basis_for, values_of

MAX_TILED_TERMS, MAX_TERMS_IN_PLANE = 500, 1326  # the second is for an unbounded plane
_LEAST_PERMUTED_DIM = 4  # in fewer, quadrature does better than a sample
_MOST_ODD_DIM = 24  # the product of more coordinates has its mass where no sample reaches
_MOST_LISTED_DIM = 4  # up to here, a result of few terms is a `Polynomial`, as that of any other concept is
# Of a coordinate's scale. Thresholds so close move the optimum off the symmetric polynomials in second order
# alone, far inside the sample's margin; the error is still measured on the concept as it is.
_ALIKE = 4e-6


@dataclass(frozen=True, eq=False)
class _OfLength:
    """The even part of a function on the line, at |x|."""

    on_line: HostFunction

    def __call__(self, x: np.ndarray) -> np.ndarray:
        lengths = (x**2).sum(axis=-1, keepdims=True) ** 0.5
        return (self.on_line(lengths) + self.on_line(-lengths)) / 2


def on_invariants(target: Target, norm: Norm) -> Target:
    """The target as a function of sums of bits, or of |x| on a line, where it is one; else itself."""
    law, fn = target.law, target.fn
    if isinstance(law, Binomials):
        return on_blocks(target, law)
    if law.discrete or law.dim == 1 or norm == "sup":
        return target
    if isinstance(fn, SmoothedFunction) and not fn._noise.flips:
        diameter: Function | None = (inner := along_diameter(fn.concept)) and fn.replace(concept=inner)
    else:
        diameter = along_diameter(fn)
    with as_host():
        lengths = diameter and signed_length_law(law)
    return target._replace(fn=diameter, law=lengths, space=law) if diameter and lengths else target


def shared_symmetry(fn: UserFunction, law: Law) -> Symmetry | None:
    """That of the function's coordinates, as far as the law has it too."""
    if law.discrete or law.dim < _LEAST_PERMUTED_DIM or not isinstance(fn, Function):
        return None
    concept, _, shrink = fn.blurred
    root = law.matrix / law.units
    if not (own := symmetry_of(concept, tolerance := _ALIKE * np.linalg.norm(root[0]))):
        return None
    lines = None if law._radial else coordinate_laws(law)
    if law._radial or (lines and len(set(lines)) == 1):
        mirror = lines[0].mirror if lines else 0.0
        return own if abs(own.mirror - shrink * mirror) <= tolerance else Symmetry()
    if not law.is_normal or np.ptp(law.center) > tolerance:
        return None
    covariance = root @ root.T
    alike = np.where(np.eye(law.dim), covariance[0, 0], covariance[0, 1])
    return Symmetry() if abs(covariance - alike).max() <= 64 * EPS * covariance[0, 0] else None


def most_tiled_terms(law: Law) -> int:
    """Degree 50 in an unbounded plane. On a disc so many terms would cancel, and in space they are slow."""
    return MAX_TERMS_IN_PLANE if law.dim == 2 and not law.bounded else MAX_TILED_TERMS


def terms_under(symmetry: Symmetry | None, dim: int, degree: int) -> int:
    """The number of terms that a fit needs."""
    return symmetric_term_count(dim, degree, *symmetry.signs) if symmetry else term_count(dim, degree)


def highest_degree(dim: int, terms: float, symmetry: Symmetry | None = None) -> int:
    """The highest total degree that needs at most this many terms."""
    if symmetry and symmetry.is_odd and dim > _MOST_ODD_DIM:
        return dim - 1
    return least_integer(lambda degree: terms_under(symmetry, dim, degree) > terms) - 1


def in_space(fit: Fit, target: Target, norm: Norm) -> Fit:
    """The fit with a polynomial and a witness of points. If the polynomial has few terms, it lists them."""
    p, law = fit.polynomial, target.space or target.law
    on_host: HostFunction = functools.partial(values_of, p)
    if target.space:
        # Taking the even part can lower the error, though not below the bound.
        error, on_host = fit.error.replace(low=min(fit.error.low, fit.lower_bound)), _OfLength(on_host)
        radial = cast(Polynomial, RadialPolynomial(p, law.dim))
        fit = fit._replace(polynomial=radial, error=error, witness=fit.witness and _OfLength(fit.witness))
    is_long = law.dim > _MOST_LISTED_DIM or term_count(law.dim, p.degree) > most_tiled_terms(law)
    if isinstance(fit.polynomial, Polynomial) or is_long:
        return fit
    basis = basis_for(law, norm)
    if isinstance(p, TruncatedProduct):  # its coordinates may have different laws, which no basis fits
        axes, rules = p.axes, [p.families[kind].gauss(p.degree + 1) for kind in p.kinds]
    else:
        axes, rules = basis, [basis.family.gauss(p.degree + 1)] * law.dim
    t, weights = (np.array(list(itertools.product(*parts))) for parts in zip(*rules, strict=True))
    x, root = axes.center + axes.scale * t, np.sqrt(weights).prod(axis=1)
    x = x if axes.frame is None else np.linalg.solve(axes.frame, x.T).T
    values, terms = root * on_host(x), root[:, None] * basis.features(x, p.degree)
    sizes = np.hypot.reduce(terms)
    coef = np.linalg.lstsq(terms / sizes, values, EPS)[0] / sizes
    misfit, rounding = length(terms @ coef - values, 2), 4 * EPS * length(abs(terms) @ abs(coef), 2)
    error = fit.error.map(lambda end: np.hypot(end, misfit)) if norm == "l2" else fit.error.widened(misfit)
    return fit._replace(polynomial=Polynomial(coef, basis), error=error.widened(rounding).clip(0.0))
