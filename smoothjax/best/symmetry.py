"""A group that leaves a function and its law as they are.

Averaging a polynomial over the group raises neither its degree nor its error, so the best is a polynomial of
the group's invariants. A witness that is invariant, and orthogonal to those, is orthogonal to all.

Rotations have one invariant, |x|, whose law is known: that is a problem on a line through the origin.
Permutations have the power sums of the coordinates, which the sample fits; with reflections, the even ones.
"""

import functools
from dataclasses import dataclass
from typing import cast

import numpy as np

from ..concepts.base import Function
from ..concepts.symmetry import Symmetry, symmetry_of
from ..core import as_host
from ..core.roots import least_integer
from ..integrate.mesh.panels import EPS
from ..integrate.mesh.tiles import unit_grid
from ..measures.discrete import Binomials
from ..measures.law import Law
from ..measures.product import coordinate_laws
from ..measures.radial import signed_length_law
from ..polynomials import Polynomial, term_count
from ..polynomials.compact import symmetric_term_count
from ..polynomials.radial import RadialPolynomial
from .points.cube import on_blocks
from .targets import Fit, HostFunction, Norm, Target, UserFunction, basis_for, values_of

_LEAST_PERMUTED_DIM = 4  # in fewer, quadrature does better than a sample
_MOST_ODD_DIM = 24  # the product of more coordinates has its mass where no sample reaches
# Within these limits the result is a `Polynomial`, as that of any other concept is.
_MOST_EXPANDED_DIM, _MOST_EXPANDED_TERMS = 4, 500


@dataclass(frozen=True, eq=False)
class _OfLength:
    """The even part of a function on the line, at |x|."""

    on_line: HostFunction

    def __call__(self, x: np.ndarray) -> np.ndarray:
        lengths = (x**2).sum(axis=-1, keepdims=True) ** 0.5
        return (self.on_line(lengths) + self.on_line(-lengths)) / 2


def on_radius(target: Target, norm: Norm) -> Target:
    """The target on the line, if its function and law depend on |x| alone; else the target itself."""
    law, fn = target.law, target.fn
    if isinstance(law, Binomials):
        return on_blocks(target, law)
    if law.discrete or law.dim == 1 or norm == "sup" or not isinstance(fn, Function):
        return target
    diameter = fn.along_diameter()
    with as_host():
        lengths = diameter and signed_length_law(law)
    return target._replace(fn=diameter, law=lengths, space=law) if diameter and lengths else target


def shared_symmetry(fn: UserFunction, law: Law) -> Symmetry | None:
    """That of the function's coordinates, as far as the law has it too."""
    if law.discrete or law.dim < _LEAST_PERMUTED_DIM or not isinstance(fn, Function):
        return None
    concept, _, shrink = fn.blurred
    if not (own := symmetry_of(concept)):
        return None
    lines = None if law._radial else coordinate_laws(law)
    if law._radial or (lines and len(set(lines)) == 1):
        mirror = lines[0].mirror if lines else 0.0
        return own if abs(own.mirror - shrink * mirror) <= 4 * EPS * law.scale else Symmetry()
    if not law.is_normal or np.ptp(law.center):
        return None
    covariance = (root := law.matrix / law.units) @ root.T
    alike = np.where(np.eye(law.dim), covariance[0, 0], covariance[0, 1])
    return Symmetry() if abs(covariance - alike).max() <= 64 * EPS * covariance[0, 0] else None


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
    is_long = law.dim > _MOST_EXPANDED_DIM or term_count(law.dim, p.degree) > _MOST_EXPANDED_TERMS
    if isinstance(fit.polynomial, Polynomial) or is_long:
        return fit
    basis = basis_for(law, norm)
    nodes, weights = basis.family.gauss(p.degree + 1)
    x = basis.center + basis.scale * unit_grid(nodes, law.dim)
    x = x if basis.frame is None else np.linalg.solve(basis.frame, x.T).T
    values, terms = unit_grid(weights, law.dim).prod(axis=1) * on_host(x), basis.features(x, p.degree)
    error = fit.error.widened(4 * EPS * float(np.sum(abs(values) @ abs(terms)))).clip(0.0)  # for rounding
    return fit._replace(polynomial=Polynomial(values @ terms, basis), error=error)
