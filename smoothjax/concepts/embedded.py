"""Concepts that look at x through a few directions, and cost what those directions cost."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np
from jax import Array
from jaxtyping import Float

from ..boundary.base import Boundary
from ..boundary.composite import Mapped
from ..core import Estimate, require
from ..core.dispatch import namespace
from ..core.types import AnyArray, ArrayLike, Vector
from ..core.workarounds import project
from ..integrate.lines.directions import Lines
from .base import Concept, Function, Task
from .derived import Derived, boundary_of_part
from .parameters import as_frame, projection_error
from .real import EmbeddedFunction


class Projected(Concept):
    """x -> inner(frame @ x) for a frame with orthonormal rows: every hook is the inner concept's."""

    @abstractmethod
    def _inner(self) -> tuple[Concept, AnyArray]:
        """The inner concept and the frame."""

    def smooth(self, x: Array, sigma: Array, lines: Lines) -> Estimate:
        inner, frame = self._inner()
        return inner.smooth(project(frame, x), sigma, lines)

    def area(self, lines: Lines) -> Estimate:
        return self._inner()[0].area(lines)

    def area_bound(self) -> ArrayLike:
        return self._inner()[0].area_bound()

    def sensitivity(self, angle: Array, lines: Lines) -> Estimate:
        return self._inner()[0].sensitivity(angle, lines)

    def _innermost(self, *points: AnyArray) -> tuple[Concept, *tuple[AnyArray, ...]]:
        inner, frame = self._inner()
        return inner._innermost(*(project(point, frame.T) for point in points))

    def _edge_error(self, x: Array) -> Array:
        inner, frame = self._inner()
        return inner._edge_error(project(frame, x)) + projection_error(frame, x)


class _ConceptOrFunction(type(Concept)):  # type: ignore[misc]
    """A real function that is embedded must not pass for a concept, so it gets a class of its own."""

    def __call__(cls, concept: Callable[[Array], ArrayLike], frame: ArrayLike) -> Function:
        return (super().__call__ if isinstance(concept, Concept) else EmbeddedFunction)(concept, frame)


class Embedded(Derived, Projected, metaclass=_ConceptOrFunction):
    """x -> concept(frame @ x): a concept or a real function on R^k, placed in R^d by a (k, d) frame.

    Smoothing it costs what k dimensions cost, and so does its best polynomial under a Gaussian or in a ball.

    Args:
        concept: A concept on R^k. Or a real JAX function of a (k,) point: the result is then no concept, but
            a function that is called on points (..., d).
        frame: A (k, d) matrix. For a concept the rows are orthonormal, and are made so again on use, so that
            a gradient step leaves a valid concept. For a function they need only be independent.

    Examples:
        >>> f = sj.Embedded(sj.Ball(np.zeros(3), 1.0), np.eye(3, 10_000))
        >>> f.dim, f.intrinsic_dim, round(float(sj.surface_area(f)), 4)
        (10000, 3, 0.4839)
        >>> relu = sj.Embedded(lambda t: jnp.maximum(t[0], 0), np.full((1, 50), 0.2))  # of w @ x
        >>> round(sj.best_polynomial(relu, 1, sj.Gaussian(50), "l2").error ** 2, 6)  # 1 / 2 - 1 / pi
        0.18169
    """

    frame: Float[AnyArray, "rows dim"]

    def __init__(self, concept: Concept, frame: ArrayLike) -> None:
        self.concept = concept
        self.frame = as_frame(frame, "frame")
        rows = len(self.frame)
        require(rows == concept.dim, f"frame must have {concept.dim} rows, as the concept's dim, not {rows}")

    @property
    def dim(self) -> int:
        return self.frame.shape[-1]

    def reduce(self) -> tuple[Concept, AnyArray]:
        concept, frame = self._inner()
        if concept.intrinsic_dim == concept.dim:
            return concept, frame
        reduced, inner_frame = concept.reduce()
        return reduced, inner_frame @ frame

    def _inner(self) -> tuple[Concept, AnyArray]:
        xp = namespace(self.frame)
        frame = xp.asarray(self.frame)
        return self.concept, xp.linalg.solve(xp.linalg.cholesky(frame @ frame.T), frame)

    def sign(self, x: Array) -> Array:
        return self.concept.sign(project(self._inner()[1], x))

    def _boundary(self) -> Boundary:
        inner, frame = self._inner()
        return Mapped(boundary_of_part(inner), np.zeros(inner.dim), frame)

    def _translate(self, x: Vector) -> Self:
        return self.replace(concept=self.concept._translate(self._inner()[1] @ x))

    def sampled_dim(self, task: Task) -> int:
        return self.concept.sampled_dim(task)
