"""A user's own JAX function as a concept."""

from collections.abc import Callable
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..boundary.base import Boundary
from ..boundary.composite import Mapped
from ..boundary.traced import REMEDY
from ..core import adaptive, as_count, as_number, as_parameter, is_traced, require
from ..core.program import Closure, jit
from ..core.types import AnyArray, ArrayLike, Vector
from .base import Concept
from .closures import HoldsFunction, Untraced
from .parameters import MOST_COORDINATES, as_finite

MOST_CROSSINGS = 1024  # every line holds this many slots


class CustomConcept(HoldsFunction, Concept):
    """Any JAX function from a (dim,) point to +-1; a 0, as from ``jnp.sign``, counts as +1.

    Integrals search for its jumps along lines, and follow the program of `fn`, so they find thin pieces.
    Where they cannot, as in a callback, they may miss a piece narrower than `resolution`, and intervals
    widen to admit that. Gradients reach the values that `fn` closes over. Points of one smoothing that are
    close together share a search, so a value can change, within its error, with the points beside it.

    Args:
        fn: A function of one point, written with `jax.numpy`.
        dim: The number of coordinates, at most 10,000,000.
        area_bound: What `surface_area_bound` returns, since it cannot be computed from a function.
        crossings: The most jumps on a line within eight standard deviations; up to 1,024, for fine stripes.
        breaks: Values of a coordinate at which `fn` may jump. With them, intervals do not widen.

    Examples:
        >>> diamond = sj.CustomConcept(lambda x: jnp.where(jnp.abs(x).sum() <= 1, 1, -1), 2)
        >>> round(float(sj.gaussian_smooth(diamond, 0.5)(np.zeros(2))), 2)
        0.42
    """

    shift: Vector
    crossings: int = eqx.field(static=True)
    breaks: tuple[float, ...] = eqx.field(static=True)
    declared_bound: float | None = eqx.field(static=True)

    @adaptive
    def __init__(
        self,
        fn: Callable[[Array], Array],
        dim: int,
        *,
        area_bound: float | None = None,
        crossings: int = 16,
        breaks: ArrayLike | None = None,
    ) -> None:
        require(callable(fn), f"fn must be a function, not {type(fn).__name__}")
        self.fn = Untraced(fn)
        self.shift = np.zeros(as_count(dim, "dim", 1, MOST_COORDINATES))
        self.crossings = as_count(crossings, "crossings", 2, MOST_CROSSINGS)
        self.breaks = as_breaks(breaks)
        self.declared_bound = None
        if area_bound is not None:
            self.declared_bound = as_number(as_finite(area_bound, "area_bound", 0), "area_bound", 0)
        count = min(32, MOST_COORDINATES // dim)  # try it out, at several scales
        trials = np.random.default_rng(0).normal(size=(count, dim)) * np.geomspace(0.1, 10, count)[:, None]
        is_boolean = self._closure().program.outputs[0].dtype == bool
        require(not is_boolean, f"fn must return -1 or +1, not a Boolean; {REMEDY}")
        if not is_traced(values := _at_rows(self._closure(), trials)):
            found = np.unique(np.asarray(values))
            message = f"fn must return -1 or +1, but gave {found[:3].tolist()}; {REMEDY}"
            require(np.isin(found, (-1, 1)), message)

    @property
    def dim(self) -> int:  # type: ignore[override]
        return self.shift.shape[-1]

    def sign(self, x: Array) -> Array:
        value = self._closure()(x + self.shift)
        return jnp.where(value == 0, 1, jnp.where(jnp.abs(value) == 1, value, jnp.nan))

    def area_bound(self) -> ArrayLike:
        return super().area_bound() if self.declared_bound is None else self.declared_bound

    def _boundary(self) -> Boundary:
        return Mapped(Concept._boundary(self._local(self.shift)[0]), self.shift)

    def _translate(self, x: Vector) -> Self:
        return self.replace(shift=self.shift + x)

    def _local(self, x: Array) -> tuple[Concept, Array]:
        return self.replace(shift=np.zeros(self.dim)), x + self.shift


@jit
def _at_rows(fn: Closure, rows: AnyArray) -> Array:
    return jax.vmap(fn)(rows)


def as_breaks(breaks: ArrayLike | None) -> tuple[float, ...]:
    """Finite values of a coordinate, in a form that can be hashed."""
    if breaks is None:
        return ()
    points = np.ravel(as_parameter(breaks, "breaks"))
    require(np.isfinite(points), "breaks must be finite")
    require(len(points) <= MOST_CROSSINGS, f"{len(points)} breaks are over the limit of {MOST_CROSSINGS}")
    return tuple(points.tolist()) or (0.0,)  # an empty list vouches for the function too
