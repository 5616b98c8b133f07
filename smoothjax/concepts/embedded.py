"""Concepts that look at x through a few directions, and cost what those directions cost."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from ..core import is_traced, require
from ..gaussian.normal import length, rounding_unit
from .base import Concept, Jumps, Measured, Task, array_module, as_finite


class Projected(Concept):
    """x -> inner(frame @ x) for a frame with orthonormal rows: every hook is the inner concept's."""

    def _inner(self) -> tuple[Concept, Any]:
        raise NotImplementedError

    def _jumps(self, origin: np.ndarray, steps: np.ndarray) -> Jumps:
        inner, frame = self._inner()
        return inner._jumps(frame @ origin, steps @ frame.T)

    def _edge_error(self, x: jax.Array) -> jax.Array:
        inner, frame = self._inner()
        return inner._edge_error(project(frame, x)) + projection_error(frame, x)

    def _smooth(self, x: jax.Array, sigma: jax.Array, lines: Any) -> Measured:
        inner, frame = self._inner()
        return inner._smooth(project(frame, x), sigma, lines)

    def _parts(self, center: jax.Array, rho: jax.Array, u: jax.Array, count: int, lines: Any) -> Measured:
        inner, frame = self._inner()
        return inner._parts(project(frame, center), rho, project(frame, u), count, lines)

    def _area(self, lines: Any) -> Measured:
        return self._inner()[0]._area(lines)

    def _area_bound(self) -> Any:
        return self._inner()[0]._area_bound()

    def _sensitivity(self, angle: jax.Array, lines: Any) -> Measured:
        return self._inner()[0]._sensitivity(angle, lines)

    def _distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inner, frame = self._inner()
        return inner._distance(points @ frame.T)


class Embedded(Projected):
    """x -> concept(frame @ x): a k-dimensional concept placed in R^d by a (k, d) frame of orthonormal rows.

    The rows are orthonormalised again on use, so a gradient step on ``frame`` leaves a valid concept.

    >>> f = sj.Embedded(sj.Ball(np.zeros(3), 1.0), np.eye(3, 10_000))
    >>> f.dim, f.intrinsic_dim, round(float(sj.surface_area(f)), 4)
    (10000, 3, 0.4839)
    """

    concept: Concept
    frame: Any

    def __init__(self, concept: Concept, frame: Any) -> None:
        require(isinstance(concept, Concept), f"concept must be a Concept, not {type(concept).__name__}")
        self.concept = concept
        self.frame = as_frame(frame, "frame")
        rows = len(self.frame)
        require(rows == concept.dim, f"frame must have {concept.dim} rows, as the concept's dim, not {rows}")

    @property
    def dim(self) -> int:
        return self.frame.shape[-1]

    @property
    def intrinsic_dim(self) -> int:
        return self.concept.intrinsic_dim

    @property
    def resolution(self) -> float:
        return self.concept.resolution

    def reduce(self) -> tuple[Concept, Any]:
        concept, frame = self._inner()
        if concept.intrinsic_dim == concept.dim:
            return concept, frame
        reduced, inner_frame = concept.reduce()
        return reduced, inner_frame @ frame

    def _inner(self) -> tuple[Concept, Any]:
        xp = array_module(self.frame)
        frame = xp.asarray(self.frame)
        return self.concept, xp.linalg.solve(xp.linalg.cholesky(frame @ frame.T), frame)

    def _sign(self, x: jax.Array) -> jax.Array:
        return self.concept._sign(project(self._inner()[1], x))

    def _translate(self, x: Any) -> Self:
        return self.replace(concept=self.concept._translate(self._inner()[1] @ x))

    def _sampled_dim(self, task: Task) -> int:
        return self.concept._sampled_dim(task)


def as_frame(value: Any, name: str) -> Any:
    """A matrix with orthonormal rows."""
    frame = as_finite(value, name, 2)
    if not is_traced(frame):
        host = np.asarray(frame)
        require(
            np.abs(host @ host.T - np.eye(len(host))) < 1e-3,
            f"the rows of {name} must be orthonormal; np.linalg.qr({name}.T).Q.T spans the same subspace",
        )
    return frame


def projection_error(rows: jax.Array, x: jax.Array) -> jax.Array:
    """The rounding of x's coordinates along the rows, as a distance; none if they just pick coordinates."""
    sizes = jnp.abs(rows)
    picks = (jnp.sum(sizes != 0, axis=1) == 1) & (sizes.max(axis=1) == 1)
    return rounding_unit() * jnp.max(jnp.where(picks, 0, project(sizes, jnp.abs(x)) / length(rows)))


def project(rows: Any, x: Any) -> jax.Array:
    """``rows @ x`` at full precision, which an accelerator does not give by default."""
    return jnp.matmul(rows, x, precision="highest")
