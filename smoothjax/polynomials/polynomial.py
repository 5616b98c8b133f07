"""The polynomial as an object."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from ..core import Estimate, Module, as_count, as_flag, as_parameter, is_traced, refuse_unless, require
from ..core.blocks import map_points
from ..core.dispatch import adaptive, as_host
from ..core.types import AnyArray, ArrayLike, Values
from . import algebra
from .basis import LARGEST_COORDINATE_ERROR, Basis, term_values
from .indices import MAX_TERMS, degree_of, multi_indices, term_count, term_degrees, term_factors
from .numpy_series import Series, from_series, to_series

_SHOWN_TERMS = 6  # in a repr, so that it fits on about one line
MAX_VARIABLES = 10_000  # each of the polynomials has a coefficient for every variable: 800 MB in all
MAX_INTERPOLATED_DEGREE = 20_000  # the table of every term at every node then takes 3 GB


class Polynomial(Module):
    """p(x) = sum_j coef[j] phi_j(x), for the terms phi_j of a ``Basis``.

    It is a pytree, called on points (..., dim), and works under jit, vmap and grad. ``+``, ``-``, ``*``,
    ``**`` and division by a number give polynomials, in the basis of the left operand.

    Args:
        coef: One number for each term up to a total degree, in the order of `Basis`.
        basis: The terms.

    Examples:
        >>> x, y = sj.Polynomial.variables(2)
        >>> p = (x + 2 * y) ** 2 - 1
        >>> p.degree, round(float(p([1.0, 2.0])), 4), round(float(p.derivative(1)([1.0, 2.0])), 4)
        (2, 24.0, 20.0)
        >>> x * y - 1
        Polynomial(-1 + 0.333333 p1(t0) p1(t1); degree 2, legendre, center [0, 0], scale [1, 1])
    """

    coef: Float[AnyArray, " terms"]
    basis: Basis

    __array_ufunc__ = None  # makes NumPy scalars defer to the reflected operators

    def __init__(self, coef: ArrayLike, basis: Basis) -> None:
        _check_basis(basis)
        self.coef = as_parameter(coef, "coef", 1)
        self.basis = basis
        degree_of(basis.rank, len(self.coef))

    @classmethod
    def variables(cls, dim: int) -> tuple[Self, ...]:
        """The coordinates x_0, ..., x_(dim-1), in the Legendre basis of [-1, 1]^dim.

        Args:
            dim: The number of variables, at most 10,000.
        """
        dim = as_count(dim, "dim", 1, MAX_VARIABLES)
        basis = Basis.legendre(-np.ones(dim), 1.0)
        return tuple(cls(np.eye(1, dim + 1, axis + 1)[0] / np.sqrt(3.0), basis) for axis in range(dim))

    @classmethod
    @adaptive
    def interpolate(cls, fn: Callable[[jax.Array], AnyArray], degree: int, basis: Basis) -> Self:
        """Expand a JAX function of a (dim,) point from its values at degree + 1 Gauss nodes an axis.

        Exact if ``fn`` is a polynomial of that degree. In one dimension it is the interpolant.

        Args:
            fn: The function.
            degree: The total degree, at most 20,000. The grid may have up to 5,000,000 points.
            basis: The basis of the result, whose measure places the nodes.
        """
        _check_basis(basis)
        if (orthonormal := basis._orthonormal()) is not basis:
            return cls.interpolate(fn, degree, orthonormal).convert(basis)
        count = as_count(degree, "degree", most=MAX_INTERPOLATED_DEGREE) + 1
        require(count**basis.rank <= MAX_TERMS, f"{count}^{basis.rank} nodes pass the limit of {MAX_TERMS:,}")
        nodes, weights = basis.family.gauss(count)
        grid = np.stack(np.meshgrid(*[nodes] * basis.rank, indexing="ij"), axis=-1).reshape(-1, basis.rank)
        points = refuse_unless(
            jnp.finfo(jnp.result_type(float)).eps * abs(basis.center)
            <= LARGEST_COORDINATE_ERROR * basis.scale,
            basis.center + basis.scale * grid,
            "the basis is too narrow beside its centre for this precision: use 64 bits, or shift x",
        )
        if basis.frame is not None:
            points = points @ jnp.linalg.pinv(basis.frame).T
        tensor = jax.vmap(fn)(jnp.asarray(points))
        require(jnp.size(tensor) == len(grid), f"fn must return one number, not {jnp.shape(tensor)[1:]}")
        tensor = jnp.reshape(tensor, (count,) * basis.rank)
        analysis = weights[:, None] * basis.family.values(nodes, degree)
        for _ in range(basis.rank):
            tensor = jnp.tensordot(tensor, analysis, axes=(0, 0))
        return cls(tensor[tuple(multi_indices(basis.rank, degree).T)], basis)

    @classmethod
    def from_numpy(cls, series: Series) -> Self:
        """The polynomial equal to a ``numpy.polynomial`` series of any kind.

        Args:
            series: A real series, such as ``numpy.polynomial.Chebyshev([1, 2])``.
        """
        return cls(*from_series(series))

    def to_numpy(self) -> Series:
        """The equal ``numpy.polynomial`` series: Legendre, Chebyshev or HermiteE. One dimension only."""
        return to_series(*jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), (self.coef, self.basis)))

    @property
    def dim(self) -> int:
        """The length of a point."""
        return self.basis.dim

    @property
    def degree(self) -> int:
        """The total degree that the coefficients cover, even if the top ones are zero."""
        return degree_of(self.basis.rank, self.coef.shape[-1])

    @adaptive
    def __call__(self, x: ArrayLike, *, with_error: bool = False) -> Any:
        """Evaluate the polynomial: in float64, or in the caller's precision if traced or ``with_error``.

        Args:
            x: Points of shape (..., dim).
            with_error: Whether to return an `Estimate` of the rounding too.

        Returns:
            The values, of shape (...).
        """
        t = self.basis.coordinates(x)
        if as_flag(with_error, "with_error"):
            return _evaluate(self, t, self.basis._coordinate_error(x))
        if is_traced(self, t):
            return _evaluate(self, t, None)
        dtype = jnp.result_type(t, self.coef)
        with as_host():  # terms can cancel, as a box's do on a disc
            return _evaluate(self, jnp.asarray(t, float), None).astype(dtype)

    @adaptive
    def derivative(self, axis: int = 0) -> Self:
        """A partial derivative, in the same basis.

        Args:
            axis: The coordinate of x, counted from 0.
        """
        basis, axis = self.basis, as_count(axis, "axis", most=self.dim - 1)
        column = np.arange(basis.rank) == axis if basis.frame is None else basis.frame[:, axis]
        return self.replace(coef=algebra.derivative(self.coef, basis, column / basis.scale))

    @adaptive
    def truncate(self, degree: int) -> Self:
        """Without the terms above ``degree``: in an orthonormal basis, the L2 projection under its measure.

        Args:
            degree: The highest total degree to keep.
        """
        kept = min(as_count(degree, "degree"), self.degree)
        return self.replace(coef=self.coef[: term_count(self.basis.rank, kept)])

    @adaptive
    def convert(self, basis: Basis) -> Self:
        """The same polynomial in another basis. Digits are lost if the two live on very different regions.

        Args:
            basis: The new basis, of the same dimension.
        """
        _check_basis(basis)
        if _same_basis(self.basis, basis):
            return self
        return self.replace(coef=algebra.converted(self.coef, self.basis, basis), basis=basis)

    @adaptive
    def monomial_coefficients(self) -> Float[AnyArray, " terms"]:
        """The coefficients of 1, x_0, x_1, ..., x_0^2, x_0 x_1, ...: for reading, as sums of them cancel."""
        return algebra.monomials(self.coef, self.basis)

    def _coef_of(self, other: "Polynomial | ArrayLike") -> AnyArray:
        if isinstance(other, Polynomial):
            return other.convert(self.basis).coef
        return as_parameter(other, "an operand that is not a Polynomial", 0)[None]

    @adaptive
    def __add__(self, other: "Polynomial | ArrayLike") -> Self:
        coef = self._coef_of(other)
        terms = max(len(coef), len(self.coef))
        return self.replace(coef=algebra.padded(self.coef, terms) + algebra.padded(coef, terms))

    @adaptive
    def __mul__(self, other: "Polynomial | ArrayLike") -> Self:
        return self.replace(coef=algebra.product(self.coef, self._coef_of(other), self.basis))

    __radd__ = __add__
    __rmul__ = __mul__

    @adaptive
    def __neg__(self) -> Self:
        return self.replace(coef=-self.coef)

    def __sub__(self, other: "Polynomial | ArrayLike") -> Self:
        return -(-self + other)

    def __rsub__(self, other: "Polynomial | ArrayLike") -> Self:
        return -self + other

    @adaptive
    def __truediv__(self, number: float | AnyArray) -> Self:
        return self * (1 / number)

    @adaptive
    def __pow__(self, exponent: int) -> Self:
        return self.replace(coef=algebra.power(self.coef, self.basis, as_count(exponent, "the exponent")))

    def __repr__(self) -> str:
        if is_traced(self) or np.ndim(self.coef) != 1:
            return super().__repr__()
        basis, used = self.basis, np.flatnonzero(self.coef)
        terms = [self._term_text(place) for place in used[:_SHOWN_TERMS]]
        if len(used) > _SHOWN_TERMS:
            terms.append(f"{len(used) - _SHOWN_TERMS} more")
        total = " + ".join(terms).replace("+ -", "- ") or "0"
        where = f"center {_brief(basis.center)}, scale {_brief(basis.scale)}"
        frame = "" if basis.frame is None else f", frame {basis.rank} x {basis.dim}"
        return f"Polynomial({total}; degree {self.degree}, {basis.family.name}, {where}{frame})"

    def _term_text(self, place: int) -> str:
        variables, powers = (table[place] for table in term_factors(self.basis.rank, self.degree))
        factors = (f" p{power}(t{axis})" for axis, power in zip(variables, powers, strict=True) if power)
        return f"{self.coef[place]:g}" + "".join(factors)


def _brief(vector: AnyArray) -> str:
    return np.array2string(np.asarray(vector), separator=", ", threshold=6, formatter={"all": "{:g}".format})


@jax.jit
def _evaluate(p: Polynomial, t: jax.Array, t_error: jax.Array | None) -> Values | Estimate:
    """The values at standard coordinates t; an Estimate, given how far rounding may have moved those."""
    coef, family, rank, degree = p.coef, p.basis.family, p.basis.rank, p.degree

    def terms_at(point: jax.Array) -> jax.Array:
        return term_values(family, point, degree)

    def with_rounding(point: jax.Array, moved: jax.Array) -> Estimate:
        terms, pull_back = jax.vjp(terms_at, point)
        shift = 2 * jnp.abs(pull_back(coef.astype(terms.dtype))[0]) @ moved + jnp.finfo(terms.dtype).tiny
        # A recurrence errs in proportion to its largest value so far, even where a term passes through
        # zero, and near the end of an interval by the square of its length.
        growth = (term_degrees(rank, degree) + 2.0) ** 2 * jnp.finfo(terms.dtype).eps
        rounding = jax.lax.cummax(jnp.abs(terms)) @ (growth * jnp.abs(coef))
        return Estimate.around(terms @ coef, rounding + shift)

    if t_error is None:
        return map_points(lambda point: terms_at(point) @ coef, 2 * len(coef), t)
    return map_points(with_rounding, 2 * len(coef), t, jnp.broadcast_to(t_error, t.shape))


def _check_basis(basis: object) -> None:
    require(isinstance(basis, Basis), f"basis must be a Basis, not {type(basis).__name__}; see Basis.hermite")


def _same_basis(first: Basis, second: Basis) -> bool:
    (leaves, structure), (others, other_structure) = jax.tree.flatten(first), jax.tree.flatten(second)
    return structure == other_structure and all(  # type: ignore[operator]
        leaf is other or (not is_traced(leaf, other) and np.array_equal(leaf, other))
        for leaf, other in zip(leaves, others, strict=True)
    )
