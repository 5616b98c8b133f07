"""What the paper's polynomials share: the call that refuses untrusted values, and the expansion."""

import abc
from typing import ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from ...concepts import Embedded
from ...concepts.parameters import as_finite
from ...concepts.real import EmbeddedFunction, Subject
from ...core import Estimate, Module, as_flag, as_points, as_positive, is_traced, refuse_unless, require
from ...core.dispatch import adaptive
from ...core.marks import marked
from ...core.types import AnyArray, ArrayLike, Points, Scalar, Values, Vector
from ...core.workarounds import project
from ...integrate.lines.directions import CONFIDENCE, Lines
from ...polynomials import CHEBYSHEV, Basis, Polynomial
from ...smoothing import SmoothedFunction
from ...smoothing.arguments import as_noise, check_concept
from ...smoothing.noise import Noise, with_correlation
from ...smoothing.results import jitted

# The error that a value may carry, relative to max(1, |value|), before it is refused.
TOLERANCE = {"numerical": 0.005, "statistical": 0.05}
_MOST_PADDED_WORK = 2**19  # some milliseconds

Frame = Float[AnyArray, "rank dim"] | None  # None stands for the whole space


class Guarded(Module):
    """A function of x that knows the error of each value, and refuses those that have too large a one."""

    dim: int = eqx.field(static=True)
    frame: Frame
    with_error: bool = eqx.field(static=True, default=False, kw_only=True)
    _sampled: bool = eqx.field(static=True, default=False, kw_only=True)
    _remedy: ClassVar[str]  # what to do when a value is refused

    @abc.abstractmethod
    def _measure(self, x: Points) -> Estimate:
        """The values and their errors."""

    @adaptive
    def estimate(self, x: Points) -> Estimate:
        """The values and their rounding or sampling error, however large.

        Args:
            x: JAX points of shape (..., dim).
        """
        return _evaluate(self._for_points(x), x)[0]

    def _for_points(self, x: Points) -> Self:
        """The same function, in the form that is traced for these points."""
        return self.replace(with_error=False)

    def _reporting(self, with_error: bool) -> Self:
        return self.replace(with_error=as_flag(with_error, "with_error"))

    def _trusts(self, x: Points, estimate: Estimate) -> jax.Array:
        return estimate.error < TOLERANCE[estimate.evidence] * jnp.maximum(1, jnp.abs(estimate.value))

    @adaptive
    def __call__(self, x: ArrayLike, *, with_error: bool = False) -> Values | Estimate:
        """Evaluate the function.

        Args:
            x: Points of shape (..., dim).
            with_error: Whether to return an `Estimate`.

        Returns:
            The values, of shape (...).

        Raises:
            PrecisionError: If a value is lost in rounding or sampling. Under a trace that value is NaN.
        """
        points = as_points(x, self.dim)
        require(is_traced(points) or np.isfinite(np.asarray(points)), "x must be finite")
        estimate, error, trusted = _evaluate(self._for_points(points), points)
        value = refuse_unless(trusted, estimate.value, f"the value at x is lost: {self._remedy}")
        value = marked(value, error, estimate.confidence)
        with_error = as_flag(with_error, "with_error") or self.with_error
        return estimate.replace(value=value) if with_error else value


class Approximant(Guarded):
    """One of the paper's polynomials, kept in the form that evaluates it best.

    It is a pytree, and works under jit, vmap and grad, in x, z, rho and the concept's parameters.

    Attributes:
        dim: The length of a point.
        degree: The total degree.
        frame: The polynomial depends on x through ``frame @ x``, or on all of x if this is None.
        with_error: Whether every call returns an `Estimate`.

    Examples:
        >>> p = sj.hermite_polynomial(sj.Halfspace([1.0], 0.2), [-0.4], 0.5, degree=10)
        >>> isinstance(p, sj.Approximant), p.dim, p.degree
        (True, 1, 10)
    """

    degree: int = eqx.field(static=True)

    @adaptive
    def expand(self, radius: ArrayLike) -> Polynomial:
        """The same polynomial, as coefficients.

        Args:
            radius: The half-width of the cube. The coefficients carry the digits for points in it, and not
                beyond it.

        Returns:
            A `Polynomial` in the Chebyshev basis of the cube.
        """
        rank = self.dim if self.frame is None else len(self.frame)
        basis = Basis(CHEBYSHEV, np.zeros(rank), as_positive(radius, "radius"), self.frame)
        polynomial = Polynomial.interpolate(self.replace(with_error=False), self.degree, basis)
        message = f"this polynomial is lost in the cube of that radius: {self._remedy}"
        return polynomial.replace(coef=refuse_unless(jnp.isfinite(polynomial.coef), polynomial.coef, message))


class Truncation(Approximant):
    """A series that is cut at the degree, or in a padded copy at ``_cut``."""

    _cut: np.ndarray | None = eqx.field(default=None, kw_only=True)

    @abc.abstractmethod
    def _work(self, degree: int) -> int:
        """About how many numbers one point takes at a degree."""

    def _padded(self, degree: int) -> Self:
        return self.replace(degree=degree, _cut=np.array(self.degree))

    def _kept(self, degrees: np.ndarray, terms: jax.Array) -> jax.Array:
        """The terms of these degrees, with zeros for the padding."""
        return terms if self._cut is None else jnp.where(degrees <= self._cut, terms, 0)

    def _for_points(self, x: Points) -> Self:
        """A small call is padded, so that nearby degrees share a trace.

        Not under a trace: the terms beyond the degree may overflow, which would make derivatives NaN.
        """
        p, degree = super()._for_points(x), padded_degree(self.degree)
        is_small = x.size // self.dim * self._work(degree) <= _MOST_PADDED_WORK
        return p._padded(degree) if is_small and not is_traced(self, x) else p


def padded_degree(degree: int) -> int:
    """One less than a power of two, unless the further arithmetic would cost more than a new trace."""
    return max(31, 2 ** degree.bit_length() - 1) if degree < 512 else degree


@jitted
def _evaluate(p: Guarded, x: Points) -> tuple[Estimate, jax.Array, jax.Array]:
    """The values, their errors, and which of them can be trusted."""
    found = p._measure(x)
    found = found.replace(evidence="statistical", confidence=CONFIDENCE) if p._sampled else found
    return found, found.error, p._trusts(x, found)


def as_translate(f: Subject, z: ArrayLike, rho: ArrayLike) -> tuple[Vector, Scalar]:
    """``z`` and ``rho``, checked."""
    check_concept(f)
    z = as_finite(z, "z", 1)
    require(z.shape == (f.dim,), f"z must have shape ({f.dim},), but has shape {z.shape}")
    rho = as_noise(rho, "rho", 1)
    return z, refuse_unless(rho > 0, rho, "rho must be positive: T_0 f is f, which has jumps", ValueError)


def check_dim(f: Subject, dim: int, name: str) -> None:
    """Refuse a distribution that lives neither in the space of ``f`` nor in its subspace."""
    rank = f.intrinsic_dim
    require(dim in (f.dim, rank), f"{name} has dim {dim}, but f has dim {f.dim} and intrinsic_dim {rank}")


def own_frame(f: Subject) -> Frame:
    """The frame of the subspace that ``f`` depends on; None if that is the whole space."""
    return None if f.intrinsic_dim == f.dim else f.reduce()[1]


def unembedded(f: Subject) -> tuple[Subject, Frame]:
    """The concept inside any ``Embedded`` layers, and the frame that leads to it (None without one)."""
    frame = None
    while isinstance(f, Embedded | EmbeddedFunction):
        f, step = f._inner()
        frame = step if frame is None else step @ frame
    return f, frame


def seen_through(frame: Frame, x: AnyArray) -> AnyArray:
    """The coordinates ``frame @ x``."""
    return x if frame is None else project(x, frame.T)


def smoothed_translate(f: Subject, z: jax.Array, rho: jax.Array, x: Points, lines: Lines | None) -> Estimate:
    """T_rho f_x(z), under a trace."""

    def shifted(
        shrink: jax.Array, rho: jax.Array, f: Subject, z: jax.Array, x: Points, lines: Lines
    ) -> Estimate:
        return SmoothedFunction(f, Noise("gaussian", rho), lines).estimate(
            x + jnp.broadcast_to(shrink * z, x.shape)
        )

    return with_correlation(shifted, rho, f, z, x, lines)
