"""Polynomial threshold functions."""

from collections.abc import Callable
from typing import Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..boundary.polynomial import ZeroSet
from ..core import Estimate, require
from ..core.numerics import as_sign, rounding_unit
from ..core.types import AnyArray, ArrayLike, Vector
from ..integrate.gaussian.normal import PEAK
from ..integrate.lines.directions import Lines
from ..polynomials import Polynomial
from .base import Concept
from .parameters import row_frame


class PolynomialThreshold(Concept):
    """+1 where polynomial(x) >= 0. Its surface area is at most degree / sqrt(2 pi).

    Args:
        polynomial: A `Polynomial`, such as one built from `Polynomial.variables`.

    Examples:
        >>> x, y = sj.Polynomial.variables(2)
        >>> sj.PolynomialThreshold(y - x**3)(np.array([[0.0, 1.0], [2.0, 1.0]])).tolist()
        [1.0, -1.0]
    """

    polynomial: Polynomial

    def __init__(self, polynomial: Polynomial) -> None:
        require(
            isinstance(polynomial, Polynomial),
            f"polynomial must be a Polynomial, not {type(polynomial).__name__}; see Polynomial.variables",
        )
        self.polynomial = polynomial

    @property
    def dim(self) -> int:
        return self.polynomial.dim

    @property
    def intrinsic_dim(self) -> int:
        return min(self.polynomial.basis.rank, self.dim)

    @property
    def resolution(self) -> float:
        return 1 / self._boundary().cells

    @property
    def _is_searched(self) -> bool:
        return self.polynomial.degree > 2

    def reduce(self) -> tuple[Concept, AnyArray]:
        if self.intrinsic_dim == self.dim:
            return super().reduce()
        rows = cast(AnyArray, self.polynomial.basis.frame)
        frame = row_frame(rows)
        return self._with_basis(frame=rows @ frame.T), frame

    def _with_basis(self, **changes: AnyArray) -> Self:
        basis = self.polynomial.basis.replace(**changes)
        return self.replace(polynomial=self.polynomial.replace(basis=basis))

    def _translate(self, x: Vector) -> Self:
        basis = self.polynomial.basis
        return self._with_basis(center=basis.center - (x if basis.frame is None else basis.frame @ x))

    def _boundary(self) -> ZeroSet:
        return ZeroSet(self.polynomial)

    def sign(self, x: Array) -> Array:
        return as_sign(self.polynomial(x) >= 0)

    def smooth(self, x: Array, sigma: Array, lines: Lines) -> Estimate:
        if lines.is_random:  # the sampling error is far larger than what rounding does
            return super().smooth(x, sigma, lines)
        return self._with_rounding(lambda f: Concept.smooth(f, x, sigma, lines), x, sigma)

    def area(self, lines: Lines) -> Estimate:
        return self._with_rounding(lambda f: Concept.area(f, lines), jnp.zeros(self.dim), 1.0)

    def sensitivity(self, angle: Array, lines: Lines) -> Estimate:
        if lines.is_random:
            return super().sensitivity(angle, lines)
        return self._with_rounding(lambda f: Concept.sensitivity(f, angle, lines), jnp.zeros(self.dim), 1.0)

    def _with_rounding(self, measure: Callable[[Self], Estimate], x: Array, sigma: Array | float) -> Estimate:
        """``measure(self)``, with an error that covers raising or lowering the polynomial by its rounding.

        Near a double root that moves the boundary far, or makes a thin piece come or go.
        """
        p, x, sigma = jax.lax.stop_gradient((self.polynomial, x, sigma))
        frame = self.replace(polynomial=p).reduce()[1]
        around = x + sigma * jnp.array([[-1.0], [0.0], [1.0]]) * frame.sum(0)
        rounding = p(around, with_error=True).error.max()

        def raised(amount: Array) -> Estimate:
            coef = self.polynomial.coef + amount * (np.arange(len(p.coef)) == 0)
            return measure(self.replace(polynomial=self.polynomial.replace(coef=coef)))

        found = jax.vmap(raised)(rounding * jnp.array([0.0, -1.0, 1.0]))
        # A piece that comes or goes has its place only to the square root of the rounding.
        change = jnp.abs(found.value - found.value[0]).max() * (1 + 16 * rounding_unit() ** 0.5)
        return jax.tree.map(lambda each: each[0], found).widened(change)

    def area_bound(self) -> ArrayLike:
        return self.polynomial.degree * PEAK
