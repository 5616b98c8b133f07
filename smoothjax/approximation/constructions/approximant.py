"""What the paper's polynomials share: the call that refuses untrusted values, and the expansion."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from ...concepts import Concept, Embedded
from ...concepts.parameters import as_finite
from ...core import Estimate, Module, as_flag, as_points, as_positive, is_traced, refuse_unless, require
from ...core.marks import marked
from ...core.workarounds import project
from ...gaussian.normal import Measured
from ...polynomials import CHEBYSHEV, Basis, Polynomial
from ...smoothing.common import as_noise, at_rho, check_concept, in_working_precision
from ...smoothing.operators import GaussianSmooth

# The error that a value may carry, relative to max(1, |value|), before it is refused.
TOLERANCE = {"numerical": 0.005, "statistical": 0.05}


class Approximant(Module):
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

    dim: int = eqx.field(static=True)
    degree: int = eqx.field(static=True)
    frame: Any
    with_error: bool = eqx.field(static=True)

    _remedy = ""

    def estimate(self, x: jax.Array) -> Estimate:
        """The values and their rounding or sampling error, however large. Runs under jit."""
        raise NotImplementedError

    def _trusts(self, x: jax.Array, estimate: Estimate) -> jax.Array:
        return estimate.error < TOLERANCE[estimate.evidence] * jnp.maximum(1, jnp.abs(estimate.value))

    def __call__(self, x: ArrayLike, *, with_error: bool = False) -> Any:
        """Evaluate the polynomial.

        Args:
            x: Points of shape (..., dim).
            with_error: Whether to return an `Estimate`.

        Returns:
            The values, of shape (...).

        Raises:
            PrecisionError: If rounding or sampling swamps a value. Under a trace that value is NaN.
        """
        points = as_points(x, self.dim)
        if not is_traced(points):
            require(np.isfinite(points), "x must be finite")
        estimate, trusted = _evaluate(self.replace(with_error=False), points)
        value = refuse_unless(
            trusted, estimate.value, f"this polynomial of degree {self.degree} is lost at x: {self._remedy}"
        )
        value = marked(value, estimate.error, estimate.confidence)
        return (
            estimate.replace(value=value) if as_flag(with_error, "with_error") or self.with_error else value
        )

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


@jax.jit
def _evaluate(p: Approximant, x: jax.Array) -> tuple[Estimate, jax.Array]:
    p, x = in_working_precision(p, x)
    estimate = p.estimate(x)
    return estimate, p._trusts(x, estimate)


def as_translate(f: Concept, z: Any, rho: Any) -> tuple[Any, Any]:
    """``z`` and ``rho``, checked."""
    check_concept(f)
    z = as_finite(z, "z", 1)
    require(z.shape == (f.dim,), f"z must have shape ({f.dim},), but has shape {z.shape}")
    rho = as_noise(rho, "rho", 1)
    return z, refuse_unless(rho > 0, rho, "rho must be positive: T_0 f is f, which has jumps", ValueError)


def own_frame(f: Concept) -> Any:
    """The frame of the subspace that ``f`` depends on; None if that is the whole space."""
    return None if f.intrinsic_dim == f.dim else f.reduce()[1]


def unembedded(f: Concept) -> tuple[Concept, Any]:
    """The concept inside any ``Embedded`` layers, and the frame that leads to it (None without one)."""
    frame = None
    while isinstance(f, Embedded):
        f, step = f._inner()
        frame = step if frame is None else step @ frame
    return f, frame


def seen_through(frame: Any, x: Any) -> Any:
    return x if frame is None else project(x, frame.T)


def smoothed_translate(smooth: GaussianSmooth, z: jax.Array, x: jax.Array) -> Measured:
    """T_rho f_x(z) and its error, from ``gaussian_smooth(f, rho, with_error=True)``."""
    return at_rho(_shifted, smooth.noise, smooth, z, x)


def _shifted(
    shrink: jax.Array, rho: jax.Array, smooth: GaussianSmooth, z: jax.Array, x: jax.Array
) -> Measured:
    estimate = smooth.replace(noise=rho)(x + jnp.broadcast_to(shrink * z, x.shape))
    return estimate.value, estimate.error
