"""The noise that an operator averages over, the law that joins two, and derivatives in its scale."""

import functools
from collections.abc import Callable
from typing import Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.lax import stop_gradient
from jaxtyping import PyTree

from ..core import Estimate, Module, is_traced, namespace
from ..core.numerics import rounding_unit
from ..core.types import Scalar


class Noise(Module):
    """Takes x to the random point ``shrink x + scale z``, for standard normal z; or flips bits.

    Attributes:
        kind: How ``shrink`` follows from the fields. It is sqrt(1 - scale^2) for Ornstein-Uhlenbeck noise.
        scale: The standard deviation, or the probability that a bit is flipped.
        factor: The ``shrink`` of Gaussian noise. None stands for 1, and gives a gradient no leaf to move.
    """

    kind: Literal["gaussian", "ornstein_uhlenbeck", "bit_flip"] = eqx.field(static=True)
    scale: Scalar
    factor: Scalar | None = None

    @property
    def flips(self) -> bool:
        return self.kind == "bit_flip"

    @property
    def shrink(self) -> Scalar:
        if self.flips:
            return 1 - 2 * self.scale
        if self.kind == "ornstein_uhlenbeck":
            return correlation(self.scale)
        return 1.0 if self.factor is None else self.factor

    def after(self, first: "Noise") -> "Noise":
        """Both in a row, as one. The first passes through this one's ``shrink``, and the variances add."""
        if self.flips:  # both do: a bit changes if just one of them flips it
            return self.replace(scale=self.scale * (1 - first.scale) + first.scale * (1 - self.scale))
        xp = namespace(self, first)
        if self.kind == first.kind == "ornstein_uhlenbeck":
            larger, smaller = xp.maximum(self.scale, first.scale), xp.minimum(self.scale, first.scale)
            is_one = larger == 1  # the derivative of the correlation is infinite there
            total = xp.hypot(larger, correlation(xp.where(is_one, 0, larger)) * smaller * ~is_one)
            return self.replace(scale=xp.where(total > 1, 1, total))
        shrinks = any(noise.kind != "gaussian" or noise.factor is not None for noise in (self, first))
        total = xp.hypot(self.scale, self.shrink * first.scale)
        return Noise("gaussian", total, self.shrink * first.shrink if shrinks else None)


def correlation(rho: Scalar) -> Scalar:
    """sqrt(1 - rho^2)."""
    return namespace(rho).sqrt((1 - rho) * (1 + rho))


def correlation_error(rho: Array) -> Array:
    """How far the rounding of rho can move sqrt(1 - rho^2). Near 1 that is many rounding units."""
    rho = stop_gradient(rho)
    return jnp.where(rho < 1, rounding_unit() * rho**2 / correlation(rho), 0)


def kept_below_one(rho: Scalar) -> Scalar:
    """A concrete rho below 1 that the working precision would round to 1 becomes the float before 1."""
    if is_traced(rho) or float(rho) == 1:
        return rho
    return np.minimum(np.asarray(rho), 1 - rounding_unit() / 2)


def with_correlation(fn: Callable[..., Estimate], rho: Array, *args: PyTree) -> Estimate:
    """``fn(sqrt(1 - rho^2), rho, *args)``, with a usable derivative in rho at rho = 1.

    There the chain rule gives infinity times a number that symmetry often makes 0. The derivative returned is
    the one at the neighbouring floating-point number: the true one if that is finite, and huge if not.
    """

    def at_one(rho: Array, value: Array, *args: PyTree) -> Array:
        near = jnp.sqrt(rounding_unit())

        def derivative() -> Array:
            return jax.jvp(lambda shrink: fn(shrink, jnp.ones(()), *args).value, (near,), (-1 / near,))[1]

        return jax.lax.cond(rho == 1, derivative, lambda: jnp.zeros_like(value))

    found = fn(jnp.where(rho == 1, 0, correlation(jnp.where(rho == 1, 0, rho))), rho, *args)
    return add_derivative(at_one, rho, found, *args)


def add_derivative(rule: Callable[..., Array], scale: Array, found: Estimate, *args: PyTree) -> Estimate:
    """``found``, with ``rule(scale, found.value, *args)`` added to its derivative in the scale.

    The rule cannot see what a user's function closes over: pass it through ``with_closures_as_leaves``.
    """
    zeros = _zeros(rule, scale, stop_gradient((found.value, *args)))
    return jax.tree.map(lambda end: end + zeros, found)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _zeros(rule: Callable[..., Array], scale: Array, args: PyTree) -> Array:
    return 0 * args[0]


@functools.partial(_zeros.defjvp, symbolic_zeros=True)
def _zeros_jvp(rule: Callable[..., Array], primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (scale, args), step = stop_gradient(primals), tangents[0]
    return 0 * args[0], 0 * args[0] if isinstance(step, SymbolicZero) else rule(scale, *args) * step
