"""Polynomials of too many terms to list, which a symmetry or a product makes short."""

import functools
from abc import abstractmethod
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from ..core import Module, adaptive, namespace, require
from ..core.blocks import map_points
from ..core.program import jit
from ..core.types import AnyArray, ArrayLike, Values
from ..core.workarounds import project
from .basis import Basis
from .families import HERMITE, Family
from .polynomial import Polynomial


class CompactPolynomial(Module):
    """A polynomial of x, or of frame @ x, that has too many terms to list.

    `best_polynomial` returns one for a symmetric concept or a product, above four dimensions or 500 terms
    (1,326 in an unbounded plane). It is a pytree, called on points (..., dim), and works under jit, vmap and
    grad. ``Polynomial.interpolate`` expands it in a few dimensions.

    Attributes:
        degree: The total degree that it covers.
        dim: The length of a point.
        frame: A (rank, dim) matrix that is applied to x first, or None.

    Examples:
        >>> cube = sj.Box(np.full(100, -2.7), np.full(100, 2.7))
        >>> p = sj.best_polynomial(cube, 20, sj.Gaussian(100), "l2").polynomial
        >>> isinstance(p, sj.CompactPolynomial), p.degree, p(np.ones((5, 100))).shape
        (True, 20, (5,))
    """

    degree: eqx.AbstractVar[Any]  # an int: a field or a property
    dim: eqx.AbstractVar[int]
    frame: eqx.AbstractVar[Float[AnyArray, "rank dim"] | None]

    @adaptive
    def __call__(self, x: ArrayLike) -> Values:
        """Evaluate the polynomial.

        Args:
            x: Points of shape (..., dim).

        Returns:
            The values, of shape (...).
        """
        points = namespace(x).asarray(x, float)
        require(points.shape[-1:] == (self.dim,), f"x must have shape (..., {self.dim}), not {points.shape}")
        return self._at(points if self.frame is None else project(points, self.frame.T))

    @abstractmethod
    def _at(self, own: AnyArray) -> Values:
        """The values at frame @ x."""


class PowerSums(Basis):
    """The symmetric polynomials of a ``degree``, as products of Hermite's in the invariants of a point.

    Invariant j is the sum over the coordinates of the ``axes``' polynomial of degree ``grades[j]``, and has
    that degree. If ``is_odd``, the coordinates' product is a last one, in each term but the constant.
    """

    axes: Basis
    grades: tuple[int, ...] = eqx.field(static=True)
    is_odd: bool = eqx.field(static=True)
    degree: int = eqx.field(static=True)

    def __init__(self, axes: Basis, degree: int, is_even: bool, is_odd: bool) -> None:
        self.axes, self.is_odd, self.degree = axes, is_odd, degree
        self.grades = _grades(axes.rank, degree, is_even, is_odd)
        super().__init__(HERMITE, np.zeros(len(self.grades) + is_odd), 1.0)

    def invariants(self, t: AnyArray) -> AnyArray:
        """At the axes' standard coordinates t."""
        sums = self.axes.family.values(t, self.grades[0]).sum(axis=-2)[..., np.array(self.grades)]
        return namespace(t).concatenate([sums, t.prod(axis=-1, keepdims=True)], -1) if self.is_odd else sums

    def features(self, x: ArrayLike, degree: int) -> Float[AnyArray, "*batch terms"]:
        """The terms at invariants x."""
        steps, xp = _steps(self.grades, degree, self.is_odd * self.axes.rank), namespace(x)
        terms = xp.ones((1, *np.shape(x)[:-1]))
        for invariant, (parents, powers) in zip(xp.moveaxis(self.coordinates(x), -1, 0), steps, strict=True):
            terms = terms[parents] * xp.moveaxis(HERMITE.values(invariant, int(powers.max())), -1, 0)[powers]
        return xp.moveaxis(terms, 0, -1)


def symmetric_term_count(dim: int, degree: int, is_even: bool, is_odd: bool) -> int:
    """The number of terms of `PowerSums`."""
    return len(_steps(_grades(dim, degree, is_even, is_odd), degree, is_odd * dim)[-1][0])


def _grades(dim: int, degree: int, is_even: bool, is_odd: bool) -> tuple[int, ...]:
    """Falling, and at least two. The sums of the first ``dim`` powers fix the others."""
    step = 2 if is_even else 1
    return tuple(range(step * min(dim, max((degree - is_odd * dim) // step, 2)), 0, -step))


@functools.lru_cache
def _steps(grades: tuple[int, ...], degree: int, odd_grade: int) -> list[tuple[np.ndarray, ...]]:
    """For each invariant: the terms in those before it that it extends, and its own degree in each."""
    totals, steps, room = np.zeros(1, int), [], max(degree - odd_grade, 0)
    for grade in grades:
        steps.append(np.nonzero(totals[:, None] + np.arange(0, room + 1, grade) <= room))
        totals = totals[steps[-1][0]] + grade * steps[-1][1]
    if odd_grade:
        count = len(totals) * (degree >= odd_grade)
        steps.append((np.r_[0, :count], np.minimum(np.arange(count + 1), 1)))
    return steps


class OfInvariants(Polynomial):
    """A sum of the terms of `PowerSums`, as a search and its check see it."""

    basis: PowerSums

    def __init__(self, coef: AnyArray, basis: PowerSums) -> None:
        self.coef, self.basis = coef, basis

    @property
    def degree(self) -> int:
        return self.basis.degree


class SymmetricPolynomial(CompactPolynomial):
    """A polynomial of the power sums of the coordinates."""

    coef: Float[AnyArray, " terms"]
    sums: PowerSums
    degree: int = eqx.field(static=True)
    dim: int = eqx.field(static=True)
    frame: Float[AnyArray, "rank dim"] | None = None

    def _at(self, own: AnyArray) -> Values:
        return _of_sums(self.coef, self.sums, self.sums.axes.coordinates(own))


@jit
def _of_sums(coef: jax.Array, sums: PowerSums, t: jax.Array) -> jax.Array:
    width = t.shape[-1] * (sums.grades[0] + 1) + len(coef)
    return map_points(lambda point: sums.features(sums.invariants(point), sums.degree) @ coef, width, t)


class TruncatedProduct(CompactPolynomial):
    """``constant`` plus a product of series, one in each coordinate, cut at the total degree that they have.

    That in coordinate i is ``coef[i]`` times ``families[kinds[i]]`` at the ``axes``' standard coordinate.
    """

    constant: float
    coef: Float[AnyArray, "rank degrees"]
    axes: Basis
    kinds: Int[AnyArray, " rank"]
    families: tuple[Family, ...]
    degree: int = eqx.field(static=True)
    dim: int = eqx.field(static=True)
    frame: Float[AnyArray, "rank dim"] | None = None

    def _at(self, own: AnyArray) -> Values:
        return _truncated(self, self.axes.coordinates(own))


@jit
def _truncated(p: TruncatedProduct, t: jax.Array) -> jax.Array:
    count = p.coef.shape[1]
    lags = np.subtract.outer(np.arange(count), np.arange(count))

    def times(total: jax.Array, series: jax.Array) -> tuple[jax.Array, None]:
        return jnp.sum(jnp.where(lags >= 0, series[lags], 0) * total, axis=1), None

    def at(point: jax.Array) -> jax.Array:
        values = jnp.stack([family.values(point, count - 1) for family in p.families])
        parts = p.coef * values[p.kinds, np.arange(len(point))]
        return p.constant + jax.lax.scan(times, parts[0], parts[1:])[0].sum()

    return map_points(at, count * (count + t.shape[-1]), t)
