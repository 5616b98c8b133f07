"""Even polynomials of |x|, in any dimension."""

import equinox as eqx
from jaxtyping import Float

from ..core.types import AnyArray, Values
from .compact import CompactPolynomial
from .polynomial import Polynomial

_FLOOR = 1e-20  # added to the squared length, in units of the scale: the root has no derivative at 0


class RadialPolynomial(CompactPolynomial):
    """The even part of ``profile`` at |x|, or at |frame @ x|: the `CompactPolynomial` of a centred ball.

    Attributes:
        profile: A `Polynomial` of one variable, the length.
        dim: The length of a point.
        frame: A (rank, dim) matrix that is applied to x first, or None.

    Examples:
        >>> p = sj.best_polynomial(sj.Ball(np.zeros(10), 3.0), 4, sj.Gaussian(10)).polynomial
        >>> isinstance(p, sj.RadialPolynomial), p.degree, p(np.ones((5, 10))).shape
        (True, 4, (5,))
    """

    profile: Polynomial
    dim: int = eqx.field(static=True)
    frame: Float[AnyArray, "rank dim"] | None = None

    @property
    def degree(self) -> int:
        """The total degree that the coefficients cover."""
        return self.profile.degree

    def _at(self, own: AnyArray) -> Values:
        squares = (own**2).sum(axis=-1, keepdims=True)
        lengths = (squares + _FLOOR * self.profile.basis.scale**2) ** 0.5
        return (self.profile(lengths) + self.profile(-lengths)) / 2
