"""A function and a marginal as the host sees them: NumPy float64, in as few coordinates as they allow."""

import math
import numbers
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar, cast

import equinox as eqx
import jax
import numpy as np
from jax.typing import ArrayLike

from ..concepts.base import Function
from ..concepts.real import EmbeddedFunction
from ..concepts.symmetry import on_axes
from ..core import Estimate, as_host, as_parameter, is_traced, require
from ..core.blocks import block_size, map_blocks
from ..core.program import Closure
from ..core.types import AnyArray
from ..core.workarounds import project
from ..measures import Density, Marginal
from ..measures.ball import uniform_on
from ..measures.law import Law
from ..polynomials import CHEBYSHEV, Basis, Polynomial
from ..polynomials.compact import CompactPolynomial
from ..smoothing import SmoothedFunction

MAX_BREAKS = 2000  # each one is an edge of a panel

F = TypeVar("F")
Norm = Literal["l1", "l2", "sup"]
Side = Literal["above", "below"]
Domain = Marginal | tuple[float, float]
UserFunction = Callable[[jax.Array], AnyArray]  # or one that gives an Estimate
HostFunction = Callable[[np.ndarray], np.ndarray]
EXPONENTS = {"l1": 1, "l2": 2, "sup": np.inf}
POWERS = {"l1": 1, "l2": 2, "sup": 1}  # to which each norm raises the residual
SIGNS = {"above": 1.0, "below": -1.0}  # of the polynomial less the function


class NoneOnSide(ValueError):
    """Every polynomial of the degree crosses the function."""

    @classmethod
    def at(cls, degree: int, cause: str = "") -> "NoneOnSide":
        return cls(f"found no polynomial that stays on that side of the function at degree {degree}{cause}")


class Target(NamedTuple):
    """``fn`` on the coordinates ``frame @ x``, whose distribution is ``law``.

    On the line, the user says that ``fn`` changes at ``breaks``. If ``space`` is given, it is the law of
    those coordinates, and ``fn`` and ``law`` are in their length, with a random sign.
    """

    fn: UserFunction
    law: Law
    frame: np.ndarray | None
    breaks: np.ndarray
    space: Density | None = None

    def skew_allowance(self, norm: float, degree: int) -> float:
        """How far a residual's norm may move because ``law`` takes the frame's rows to be orthonormal.

        The log density is off by a quadratic form, and the residual's weight is only as far from the law as
        its degree and its smallness allow.
        """
        if self.frame is None or self.law.discrete or self.law.dim == 1 or is_traced(self.frame) or not norm:
            return 0.0
        skew = np.linalg.norm(self.frame @ self.frame.T - np.eye(len(self.frame)))
        return float(2 * skew * norm * (2 + degree + abs(math.log(norm))))


class Fit(NamedTuple):
    """A polynomial, its error, and a lower bound on every polynomial's error.

    Attributes:
        polynomial: A symmetric fit or a product has a `CompactPolynomial` in its place.
        points, dual: Adding a small g to the function adds ``sum(dual * g(points))`` to the least error.
        witness: The dual function itself. For L2 the fitter fills it in.
        jumps: On the line, the places at which the function jumps.
        resolution: A narrower feature may have been missed.
        constant: Whether every value seen was the same, though the function need not be constant.
    """

    polynomial: Polynomial
    error: Estimate
    lower_bound: float
    points: np.ndarray
    dual: np.ndarray
    witness: HostFunction | None
    jumps: np.ndarray
    resolution: float
    constant: bool


def reduced(fn: UserFunction, marginal: Domain, breaks: ArrayLike | None = None) -> Target:
    """The target in the coordinates that ``fn`` depends on, where the marginal makes that exact."""
    require(callable(fn), f"expected a function or a concept, not {fn!r}")
    require(not is_traced(marginal, breaks), "the marginal and breaks must be concrete")
    dim = marginal.dim if isinstance(marginal, Marginal) else 1
    fn = fn._in_dim(dim) if isinstance(fn, Function) else fn
    own_dim = fn.dim if isinstance(fn, Function | Polynomial) else dim
    require(own_dim == dim, f"the function has dimension {own_dim}, but the marginal has {dim}")
    points = as_breaks(breaks)
    require(breaks is None or dim == 1, "breaks needs an interval or a density on the line")
    if isinstance(fn, Function) and isinstance(marginal, Marginal):
        # On atoms the boundary itself counts. In the plane, quadrature follows it whichever way it lies.
        if dim > 2 and (own := _through(_on_axes(in_64_bits(fn)), marginal)) and not own.law.discrete:
            return own
        own = _through(in_64_bits(fn).reduce(), marginal) if fn.intrinsic_dim < dim else None
        if own and own.law.dim < dim:
            return own
    return Target(fn, cast(Law, law_of(marginal)), None, points)


def _through(factored: tuple[Function, AnyArray] | None, marginal: Marginal) -> Target | None:
    """The target of an inner function and its frame, if the marginal has a law for them."""
    if factored is None or (is_traced(factored[1]) and not marginal.rotation_invariant):
        return None
    law = law_of(marginal, factored[1])
    return Target(factored[0], law, factored[1], np.empty(0)) if law else None


def in_64_bits(fn: F) -> F:
    """With its concrete parameters widened, so that to reduce it rounds none of them."""

    def widened(leaf: object) -> object:
        return np.asarray(leaf, float) if eqx.is_inexact_array(leaf) and not is_traced(leaf) else leaf

    return jax.tree.map(widened, fn, is_leaf=lambda node: isinstance(node, Closure))


def _on_axes(fn: Function) -> tuple[Function, AnyArray] | None:
    if isinstance(fn, EmbeddedFunction):
        inner, outer = fn.reduce()
        return (own := _on_axes(inner)) and (own[0], project(own[1], outer))
    if not isinstance(fn, SmoothedFunction):
        return on_axes(fn)
    if fn._noise.flips or not (found := on_axes(fn.concept)):
        return None
    concept, frame = found
    return fn.replace(concept=concept, _lines=fn._lines if concept.sampled_dim("smooth") else None), frame


def as_breaks(breaks: ArrayLike | None) -> np.ndarray:
    points = np.ravel(as_parameter([] if breaks is None else breaks, "breaks")).astype(float)
    require(len(points) <= MAX_BREAKS, f"breaks has {len(points):,} points; the limit is {MAX_BREAKS:,}")
    require(np.isfinite(points), "breaks must be finite")
    return points


@as_host()
def law_of(marginal: Domain, frame: np.ndarray | None = None) -> Law | None:
    """The law, or that of frame @ x if the marginal knows it. All traced frames are taken to be alike."""
    if not isinstance(marginal, Marginal):
        return _interval(marginal)
    if frame is None:
        return marginal.law()
    return marginal.projected(np.eye(*frame.shape) if is_traced(frame) else frame)


def _interval(ends: tuple[float, float]) -> Density:
    is_pair = isinstance(ends, tuple | list) and len(ends) == 2
    require(
        is_pair and all(isinstance(end, numbers.Real | AnyArray) and np.ndim(end) == 0 for end in ends),
        f"marginal must be a Marginal or an interval (low, high), not {ends!r}",
    )
    low, high = map(float, ends)
    require(-np.inf < low < high < np.inf, f"an interval needs finite low < high, not {ends!r}")
    return uniform_on(low, high)


def basis_for(law: Law, norm: Norm) -> Basis:
    """The marginal's own orthonormal basis for L2, and that of its squared density for L1.

    The best L1 polynomial keeps p times the density bounded, not p times its square root. In the marginal's
    own basis its coefficients grow exponentially with the degree (as 2^(degree / 2) for a Gaussian).
    For sup it is Chebyshev's, or if the support has holes, that of the uniform law on it.
    """
    if norm != "sup" or law.discrete:
        return law.basis(1 if norm == "l2" else 2)
    return law.flattened().basis(1) if len(law.holes) else Basis(CHEBYSHEV, law.center, law.scale)


def values_of(p: Polynomial | CompactPolynomial, x: np.ndarray) -> np.ndarray:
    """``p(x)`` on the host. A `Polynomial` stays in NumPy, so that no degree or shape is compiled."""
    if isinstance(p, CompactPolynomial):
        return np.asarray(p(x))
    rows = x.reshape(-1, x.shape[-1])
    values = map_blocks(lambda part: p.basis.features(part, p.degree) @ p.coef, block_size(len(p.coef)), rows)
    return values.reshape(x.shape[:-1])


def plus_constant(p: Polynomial, constant: float, sign: float = 0.0) -> Polynomial:
    """With a ``sign``, the sum is rounded up (+1) or down (-1)."""
    total = p.coef[0] + constant
    if sign * math.fsum([total, -constant, -p.coef[0]]) < 0:
        total = np.nextafter(total, sign * np.inf)
    return p.replace(coef=np.append(total, p.coef[1:]))


def binary_unit(size: float) -> float:
    """A power of two near ``size``. Dividing by it is exact, and keeps squares in range."""
    return math.ldexp(0.5, math.frexp(size)[1])


def dual_bound(value: float, defect: float, error: float, size: float = 1.0) -> float:
    """A lower bound on the least error from a functional L of norm ``size`` that polynomials barely move.

    ``value`` is L(f - p), ``error`` is at least |f - p|, and L(q) <= ``defect`` |q| for every polynomial. For
    the best q, size |f - q| >= L(f - q) = value - L(q - p), and L(q - p) <= defect (|f - q| + error).
    """
    return (value - defect * error) / (size + defect) if value > float(defect) * float(error) else 0.0
