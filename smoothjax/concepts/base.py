"""What every concept provides, and what the library asks of any function of its own."""

import dataclasses
import functools
from abc import abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from ..boundary.base import Boundary
from ..boundary.traced import TracedBoundary, search_resolution
from ..boundary.walls import Walls
from ..core import Estimate, Module, adaptive, as_points, in_float64, is_traced, require
from ..core.blocks import map_points
from ..core.numerics import rounding_unit
from ..core.program import jit
from ..core.types import AnyArray, ArrayLike, Points, Values, Vector
from ..core.workarounds import project
from ..integrate.gaussian.normal import shift_error
from ..integrate.lines import driver, surface
from ..integrate.lines.directions import CONFIDENCE, Lines, is_sampled
from .closures import with_closures_as_leaves
from .nearest import distance_on_line, search_distance
from .parameters import as_finite, on_host

Task = Literal["smooth", "area", "sensitivity", "parts"]
TASKS: tuple[Task, ...] = ("smooth", "area", "sensitivity", "parts")
_SIZES = ("dim", "intrinsic_dim", "crossings", "breaks")  # shapes depend on these, so they are never traced


class Blurred(NamedTuple):
    """Says that a function is x -> E concept(shrink x + noise z); with no concept, it says nothing."""

    concept: "Concept | None" = None
    noise: float = 0.0
    shrink: float = 1.0


class Function(Module):
    """A real function on R^dim that can say more of itself than its values: a concept, or a smoothed one.

    It is a pytree, called on points (..., dim).

    Examples:
        >>> g = sj.gaussian_smooth(sj.Halfspace([3.0, 4.0], 0.0), 0.5)
        >>> g.reduce()[0].dim, g.blurred.noise
        (1, 0.5)
    """

    dim: eqx.AbstractVar[Any]  # an int: a field, a class attribute or a property

    @adaptive
    def __call__(self, x: ArrayLike) -> Values:
        return self.estimate(as_points(x, self.dim)).value

    @abstractmethod
    def estimate(self, x: Points) -> Estimate:
        """The values with their errors.

        Args:
            x: Points of shape (..., dim).

        Returns:
            An Estimate of shape (...).
        """

    @property
    def intrinsic_dim(self) -> int:
        """The dimension of a subspace through which the function factors. Integrals cost what it costs."""
        return self.dim

    def reduce(self) -> tuple["Function", AnyArray]:
        """The same function on the subspace through which it factors.

        Returns:
            A function g and a frame with orthonormal rows, such that `f(x) = g(frame @ x)`.
        """
        return self, np.eye(self.dim)

    @property
    def blurred(self) -> Blurred:
        """The concept, noise and shrinkage that the function comes from, which tell where it changes."""
        return Blurred()

    def _in_dim(self, dim: int) -> Self:
        """Itself; but one that comes from a plain function takes its dimension from the points it meets."""
        return self


class Concept(Function):
    """A function from R^dim to {-1, +1}: a pytree, called on points (..., dim).

    A subclass gives `dim` and `sign`. All else has a default that searches along lines, and that a
    subclass may replace by what it knows: see "Extending" in the manual.
    `~f`, `f & g` and `f | g` are concepts too.

    Attributes:
        dim: The number of coordinates.
        closed_forms: Which of the methods `smooth`, `area` and `sensitivity` need no lines.
        crossings: The most jumps along a line, within eight standard deviations, that a search allows.
        breaks: Values of a coordinate at which the concept may jump, for the search.

    Examples:
        >>> f = sj.Halfspace([3.0, 4.0], 5.0)
        >>> isinstance(f, sj.Concept), f.dim, f.intrinsic_dim
        (True, 2, 1)
        >>> f(np.array([[0.0, 0.0], [2.0, 2.0]])).tolist()
        [-1.0, 1.0]
    """

    closed_forms: ClassVar[tuple[Task, ...]] = ()
    crossings = 16
    breaks = ()  # type: tuple[float, ...]

    def __check_init__(self) -> None:
        for field in dataclasses.fields(self):
            leaves = [] if field.metadata.get("static") else jax.tree.leaves(getattr(self, field.name))
            require(
                all(map(eqx.is_array_like, leaves)) and not (leaves and field.name in _SIZES),
                f"{field.name} is no array parameter of the concept: declare it with eqx.field(static=True)",
            )

    @abstractmethod
    def sign(self, x: Array) -> Array:
        """The value at one point, written with `jax.numpy`.

        Args:
            x: A point of shape (dim,).

        Returns:
            -1.0 or +1.0.
        """

    @property
    def resolution(self) -> float:
        """0.0 if `jumps` is exact to rounding; else the narrowest piece, in steps, that it must see."""
        return search_resolution(self.crossings)

    @property
    def blurred(self) -> Blurred:
        """The concept itself, with no noise."""
        return Blurred(self)

    @adaptive
    def __call__(self, x: ArrayLike) -> Values:
        return _evaluate(with_closures_as_leaves(self), as_points(x, self.dim))

    def __invert__(self) -> "Concept":
        return complement(self)

    @adaptive
    def __and__(self, other: "Concept") -> "Concept":
        return intersect(other, self)

    def __or__(self, other: "Concept") -> "Concept":
        return ~(~self & ~other) if isinstance(other, Concept) else NotImplemented

    @adaptive
    def estimate(self, x: Points) -> Estimate:
        return Estimate.around(self(x), 0.0)

    def reduce(self) -> tuple["Concept", AnyArray]:
        return self, np.eye(self.dim)

    @adaptive
    def translate(self, x: ArrayLike) -> "Concept":
        """The concept z -> f(x + z).

        Args:
            x: The shift, of shape (dim,).

        Returns:
            A concept; of the same family, for those that are built in.
        """
        shift = as_finite(x, "x", 1)
        require(shift.shape == (self.dim,), f"x must have shape ({self.dim},), but has shape {shift.shape}")
        return (jax.tree.map(jnp.asarray, self) if is_traced(shift) else self)._translate(shift)

    @in_float64
    def jumps(self, origin: ArrayLike, steps: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where the concept jumps along the lines `origin + t steps[i]`, in float64 on the host.

        Where `resolution` is above 0 they come from a search of |t| <= 16.

        Args:
            origin: A point of shape (dim,).
            steps: The lines' velocities, of shape (lines, dim).

        Returns:
            `(start, times, jumps)`, where line i has the value `start[i] + sum(jumps[i] * (t > times[i]))`.
            Unused jumps are 0 and come last, and times may be infinite.

        Examples:
            >>> start, times, jumps = sj.Slab([1.0], 1.0, 3.0).jumps([0.0], [[2.0]])
            >>> start.tolist(), times.tolist(), jumps.tolist()
            ([-1.0], [[0.5, 1.5]], [[2.0, -2.0]])
        """
        f, point, rows = on_host((self, as_finite(origin, "origin", 1), as_finite(steps, "steps", 2)))
        require(len(point) == rows.shape[1] == f.dim, f"origin and each step must have {f.dim} entries")
        with np.errstate(all="ignore"):
            start, times, jumps, _ = f._boundary().cross(point, rows)
        require(~np.isnan(start), "the concept is not +-1, or jumps more often than crossings= allows")
        order = np.lexsort([times, jumps == 0])
        return start, np.take_along_axis(times, order, 1), np.take_along_axis(jumps, order, 1)

    @in_float64
    def walls(self) -> Walls | None:
        """Planes and ellipsoids that hold the whole boundary, for `best_polynomial`'s quadrature to follow.

        Returns:
            The walls, in NumPy float64. By default None: they are not known, and the error is sampled.
        """
        return on_host(self)._boundary().walls()

    def smooth(self, x: Array, sigma: Array, lines: Lines) -> Estimate:
        """E f(x + sigma z), for `gaussian_smooth`, which calls it under jit.

        Args:
            x: One point.
            sigma: The noise, above 0.
            lines: The lines to integrate along; None if "smooth" is among the `closed_forms`.

        Returns:
            An `Estimate`. A subclass may return a pair instead: the value and a bound on its error.
        """
        f, x = self._local(x)
        return driver.mean(f._boundary(), x, sigma, lines)[0]

    def area(self, lines: Lines) -> Estimate:
        """The Gaussian surface area, for `surface_area`, which calls it under jit.

        Args:
            lines: The lines to integrate along; None if "area" is among the `closed_forms`.

        Returns:
            An `Estimate`. A subclass may return a pair instead: the value and a bound on its error.
        """
        f, x = self._local(jnp.zeros(self.dim))
        return surface.area(f._boundary(), x, lines)

    def area_bound(self) -> ArrayLike:
        """A bound on the surface area of every translate and scaling. There is no default.

        Returns:
            The Gamma of the paper's Definition 2.
        """
        raise ValueError(
            "a bound over all translates and scalings cannot be computed from a function: declare it with "
            "CustomConcept(fn, dim, area_bound=...), or give a subclass the method area_bound"
        )

    def sensitivity(self, angle: Array, lines: Lines) -> Estimate:
        """E|f(z) - f(z')| for standard normal z and z', for `noise_sensitivity`, which calls it under jit.

        Args:
            angle: The arccosine of the correlation of z and z'.
            lines: The lines to integrate along; None if "sensitivity" is among the `closed_forms`.

        Returns:
            An `Estimate`. A subclass may return a pair instead: the value and a bound on its error.
        """
        f, x = self._local(jnp.zeros(self.dim))
        return surface.sensitivity(f._boundary(), x, angle, lines)

    def sampled_dim(self, task: Task) -> int:
        """The dimension of the lines along which a task integrates.

        Args:
            task: "smooth", "area", "sensitivity", or "parts" for a Taylor series.

        Returns:
            0 for a closed form, and 1 where one line does all. Above that the result is random.
        """
        if task in self.closed_forms:
            return 0
        return self.intrinsic_dim * (2 if task == "sensitivity" and self.intrinsic_dim > 1 else 1)

    # The hooks below serve the built-in families. Those that take JAX arrays run under jit, on one point.

    def _boundary(self) -> Boundary:
        """Where it jumps: the one source of its crossings, its walls and their motion."""
        return TracedBoundary.trace(self.sign, self.dim, self.crossings, self.breaks)

    @property
    def _is_searched(self) -> bool:
        """Whether `smooth` is the default, and has no formula for the crossings."""
        return self.resolution > 0 and type(self).smooth is Concept.smooth

    def _smooth_rows(self, rows: Array, sigma: Array, lines: Lines | None) -> Estimate:
        """E f(x + sigma z) at each row x, for any sigma >= 0."""
        noise = jnp.where(sigma == 0, 1, sigma)

        def at(x: Array, found: Estimate) -> tuple[Array, Array]:
            if lines and self.resolution:
                f, point = self._local(x)
                found = driver.unless_blurred(found, f.sign, point, noise)
            value = found.value + stop_gradient(jnp.clip(found.value, -1, 1) - found.value)
            error = jnp.where(sigma == 0, 0, found.error + self._rounding_error(x, sigma, value))
            value = jnp.where(sigma == 0, stop_gradient(self.sign(x)), value)
            value *= jnp.where(jnp.isfinite(x).all(), 1, jnp.nan)
            return value, stop_gradient(error)  # for an Estimate, XLA would compute the error at each end

        if lines and lines.is_random and len(rows) > 1 and self._is_searched:
            f, points = self._local(rows)
            results = jax.vmap(at)(rows, driver.shared_means(f._boundary(), points, noise, lines))
        else:
            width = 64 + self.intrinsic_dim if lines is None else 64 * max(lines.count, 64)
            results = map_points(lambda x: at(x, as_estimate(self.smooth(x, noise, lines))), width, rows)  # type: ignore[arg-type]
        return Estimate.around(*results, *(("statistical", CONFIDENCE) if is_sampled(lines) else ()))

    def _taylor_rows(self, center: Array, rho: Array, u: Array, count: int, lines: Lines | None) -> Estimate:
        """The first ``count`` Taylor coefficients of t -> E f(center + rho (t u + s)), for each row u."""
        f, center, u = self._innermost(center, u)
        if lines is None:
            return map_points(lambda u: f._parts(center, rho, u, count), (64 + f.dim) * count, u)
        return driver.taylor_parts(f._boundary(), center, rho, u, count, lines)

    def _parts(self, center: Array, rho: Array, u: Array, count: int) -> Estimate:
        """Those coefficients for one u, from a family that has "parts" among its ``closed_forms``."""
        raise ValueError(f"{type(self).__name__} has no closed form for Taylor parts")

    def _innermost(self, *points: AnyArray) -> tuple["Concept", *tuple[AnyArray, ...]]:
        """The concept that does the work, on its own subspace, and the points (..., dim) as it sees them."""
        if self.intrinsic_dim == self.dim:
            return self, *points
        inner, frame = self.reduce()
        return inner._innermost(*(project(point, frame.T) for point in points))

    def _local(self, x: Array) -> tuple["Concept", Array]:
        """As ``_innermost``, for the centre of a Gaussian. Some families get better gradients that way."""
        return self._innermost(x)

    def _translate(self, x: Vector) -> "Concept":
        return shifted(self, x)

    def _edge_error(self, x: Array) -> Array:
        """How far the rounding of the concept's own arithmetic can move its boundary near x."""
        return rounding_unit() * jnp.abs(x).max()

    def _rounding_error(self, x: Array, sigma: Array, value: Array) -> Array:
        """How far a smoothed value can move by the rounding of x and of the boundary."""
        return shift_error(value, jnp.maximum(rounding_unit() * abs(x).max(), self._edge_error(x)), sigma)

    def _distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds on each row's distance to the boundary, on the host."""
        nearest = search_distance(with_closures_as_leaves(self).sign, points)
        if self.dim == 1:
            nearest = np.minimum(nearest, distance_on_line(self._boundary(), points))
        return np.zeros(len(points)), nearest


def as_estimate(result: Estimate | tuple[ArrayLike, ArrayLike]) -> Estimate:
    """What a concept's ``smooth``, ``area`` or ``sensitivity`` returned."""
    return result if isinstance(result, Estimate) else Estimate.around(jnp.asarray(result[0]), result[1])


@functools.singledispatch
def shifted(f: object, shift: Vector) -> Concept:
    """z -> f(shift + z). The modules with the classes of the results fill in this and the next two."""
    return NotImplemented


@functools.singledispatch
def complement(f: object) -> Concept:
    """``~f``."""
    return NotImplemented


@functools.singledispatch
def intersect(second: object, first: Concept) -> Concept:
    """``first & second``."""
    return NotImplemented


@jit
def _evaluate(f: Concept, x: Points) -> Values:
    signs = jax.vmap(f.sign)(x.reshape(-1, f.dim)).reshape(x.shape[:-1])
    return jnp.where(jnp.isnan(x).any(-1), jnp.nan, signs).astype(x.dtype)
