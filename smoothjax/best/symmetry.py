"""A function of |x| under a rotation-invariant marginal, as a problem on a line through the origin.

Averaging a polynomial over rotations raises neither its degree nor its error, and leaves an even polynomial
of |x|. An even witness on the line is orthogonal to that average, and so to every polynomial in x.
"""

import functools
from dataclasses import dataclass

import numpy as np

from ..concepts.base import Function
from ..core import as_host
from ..integrate.mesh.panels import EPS
from ..integrate.mesh.tiles import unit_grid
from ..measures.discrete import Binomials
from ..measures.radial import signed_length_law
from ..polynomials import Polynomial, term_count
from .points.cube import on_blocks
from .targets import Fit, HostFunction, Norm, Target, basis_for, values_of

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


def in_space(fit: Fit, target: Target, norm: Norm) -> tuple[Fit, Target]:
    """A fit on the radius, with its witness as a function of points. If its polynomial has few enough terms
    it is expanded, and the target then has no ``space``."""
    if (space := target.space) is None:
        return fit, target
    dim, degree = space.dim, fit.polynomial.degree
    # Taking the even part can lower the error, though not below the bound.
    error = fit.error.replace(low=min(fit.error.low, fit.lower_bound))
    fit = fit._replace(error=error, witness=fit.witness and _OfLength(fit.witness))
    if dim > _MOST_EXPANDED_DIM or term_count(dim, degree) > _MOST_EXPANDED_TERMS:
        return fit, target
    basis = basis_for(space, norm)
    nodes, weights = basis.family.gauss(degree + 1)
    x, masses = basis.scale * unit_grid(nodes, dim), unit_grid(weights, dim).prod(axis=1)
    values, terms = (
        masses * _OfLength(functools.partial(values_of, fit.polynomial))(x),
        basis.features(x, degree),
    )
    rounding = 4 * EPS * float(np.sum(abs(values) @ abs(terms)))
    fit = fit._replace(polynomial=Polynomial(values @ terms, basis), error=error.widened(rounding).clip(0.0))
    return fit, target._replace(space=None)
