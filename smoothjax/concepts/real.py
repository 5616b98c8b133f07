"""A user's real JAX function, as the operators and the paper's polynomials take it."""

from collections.abc import Callable
from typing import Self

import equinox as eqx
import jax
import numpy as np
from jax import Array
from jaxtyping import Float

from ..boundary.traced import TracedBoundary
from ..core import Estimate, adaptive, as_points, is_traced, namespace, require
from ..core.types import AnyArray, ArrayLike, Points, Values, Vector
from ..core.workarounds import project
from ..integrate.lines import driver, functions
from ..integrate.lines.directions import ONE_LINE, Lines
from ..polynomials import Polynomial
from .base import Concept, Function, Task
from .closures import HoldsFunction, Untraced
from .custom import as_breaks
from .parameters import as_finite


class PlainFunction(HoldsFunction, Function):
    """A function of one point. Its ``dim`` is None until it has met one."""

    dim: int = eqx.field(static=True)
    breaks: tuple[float, ...] = eqx.field(static=True)

    @adaptive
    def __call__(self, x: ArrayLike) -> Values:
        points = as_points(x, self.dim)
        values = jax.vmap(self._closure())(points.reshape(-1, self.dim))
        return values.reshape(points.shape[:-1]).astype(float)

    def estimate(self, x: Points) -> Estimate:
        return Estimate.around(self(x), 0.0)

    def sampled_dim(self, task: Task) -> int:
        """Quadrature serves the line and the plane, and random lines the rest."""
        return self.dim if self.dim > 2 else 0

    def translate(self, x: Vector) -> Self:
        """The function z -> f(x + z)."""
        return self.replace(fn=jax.tree_util.Partial(_moved, self.fn, x), breaks=())

    def __repr__(self) -> str:
        return repr(self.fn)

    def _in_dim(self, dim: int) -> Self:
        return self.replace(dim=dim) if self.dim is None else self

    def _boundary(self) -> TracedBoundary:
        return TracedBoundary.trace(self._closure(), self.dim, 0, self.breaks)

    def _smooth_rows(
        self, rows: Array, sigma: Array, lines: Lines | None, blur: Array | float = 0.0
    ) -> Estimate:
        """As for a concept. Each row may be off by ``blur``."""
        return functions.smooth(self._boundary(), rows, sigma, ONE_LINE if self.dim == 1 else lines, blur)

    def _taylor_rows(self, center: Array, rho: Array, u: Array, count: int, lines: Lines | None) -> Estimate:
        lines = ONE_LINE if self.dim == 1 else lines
        return driver.taylor_parts(self._boundary(), center, rho, u, count, lines)


class EmbeddedFunction(Function):
    """x -> inner(frame @ x) for independent rows: what `Embedded` returns for a real function."""

    inner: Function
    frame: Float[AnyArray, "rows dim"]
    breaks = ()

    def __init__(self, fn: Callable[[Array], ArrayLike], frame: ArrayLike) -> None:
        self.frame = as_finite(frame, "frame", 2)
        rows = len(self.frame)
        self.inner = (fn if isinstance(fn, Function) else as_function(fn))._in_dim(rows)
        require(rows == self.inner.dim, f"frame must have {self.inner.dim} rows, as the function's dim")
        if not is_traced(self.frame):
            require(np.linalg.matrix_rank(self.frame) == rows, "the rows of frame must be independent")

    @property
    def dim(self) -> int:
        return self.frame.shape[-1]

    @property
    def intrinsic_dim(self) -> int:
        return len(self.frame)

    def estimate(self, x: Points) -> Estimate:
        return self.inner.estimate(project(x, self.frame.T))

    def reduce(self) -> tuple[Function, AnyArray]:
        """The lengths of the rows and their angles go into the function, and so does their derivative."""
        xp = namespace(self.frame)
        root = xp.linalg.cholesky(project(self.frame, self.frame.T))
        is_orthonormal = not is_traced(root) and abs(root - np.eye(len(root))).max() < 8 * np.finfo(float).eps
        inner = as_function(jax.tree_util.Partial(_mapped, self.inner, root), len(root))
        return self.inner if is_orthonormal else inner, xp.linalg.solve(root, self.frame)

    def sampled_dim(self, task: Task) -> int:
        return as_function(self.inner).sampled_dim(task)

    def translate(self, x: Vector) -> Self:
        """The function z -> f(x + z)."""
        return self.replace(inner=as_function(self.inner).translate(self.frame @ x))

    def _inner(self) -> tuple["Subject", AnyArray]:
        inner, frame = self.reduce()
        return as_function(inner), frame

    def _boundary(self) -> TracedBoundary:
        return TracedBoundary.trace(self.__call__, self.dim, 0, ())

    def _smooth_rows(self, rows: Array, sigma: Array, lines: Lines | None, *blur: Array) -> Estimate:
        inner, frame = self._inner()
        return inner._smooth_rows(project(rows, frame.T), sigma, lines, *blur)

    def _taylor_rows(self, center: Array, rho: Array, u: Array, count: int, lines: Lines | None) -> Estimate:
        inner, frame = self._inner()
        return inner._taylor_rows(project(frame, center), rho, project(u, frame.T), count, lines)


Subject = Concept | PlainFunction | EmbeddedFunction  # what can be smoothed


def as_function(
    fn: Callable[[Array], ArrayLike], dim: int | None = None, breaks: ArrayLike | None = None
) -> Subject:
    """A concept as it is, and any other callable as a PlainFunction, of this ``dim`` unless it has one."""
    require(callable(fn), f"f must be a concept or a JAX function of a point, not {type(fn).__name__}")
    if not isinstance(fn, Subject):
        own_dim = fn.dim if isinstance(fn, Function | Polynomial) else None
        fn = jax.tree_util.Partial(_value, fn) if isinstance(fn, Function) else fn
        is_tree = all(map(eqx.is_array_like, jax.tree.leaves(fn)))  # then its arrays stay leaves
        fn = PlainFunction(fn if is_tree else Untraced(fn), own_dim, as_breaks(breaks))  # type: ignore[arg-type]
    return fn if dim is None else fn._in_dim(dim)


def _moved(fn: Callable[[Array], ArrayLike], shift: Vector, x: Array) -> ArrayLike:
    return fn(x + shift)


def _mapped(f: Function, matrix: AnyArray, x: Array) -> Array:
    return f.estimate(project(matrix, x)).value


def _value(f: Function, x: Array) -> Array:
    return f.estimate(x).value
