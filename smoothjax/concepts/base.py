"""What every concept provides."""

from typing import TYPE_CHECKING, Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np

from ..core import Module, as_parameter, as_points, in_float64, is_traced, require
from ..gaussian.normal import rounding_unit

if TYPE_CHECKING:
    from .lines import Lines

MOST_COORDINATES = 10**7  # for a concept that is given only its dim, and allocates a vector of that length

Task = Literal["smooth", "area", "sensitivity", "parts"]
Measured = tuple[jax.Array, jax.Array]  # a value and its error
Jumps = tuple[np.ndarray, np.ndarray, np.ndarray]  # start, times, jumps: see Concept.jumps


class Concept(Module):
    """A function from R^dim to {-1, +1}: a pytree, called on arrays of shape (..., dim).

    ``dim`` is the number of coordinates and ``intrinsic_dim`` the dimension of a subspace through which
    the concept factors. Smoothing and surface area cost what ``intrinsic_dim`` costs.

    >>> f = sj.Halfspace([3.0, 4.0], 5.0)
    >>> isinstance(f, sj.Concept), f.dim, f.intrinsic_dim
    (True, 2, 1)
    >>> f(np.array([[0.0, 0.0], [2.0, 2.0]])).tolist()
    [-1.0, 1.0]
    """

    @property
    def dim(self) -> int:
        raise NotImplementedError

    @property
    def intrinsic_dim(self) -> int:
        return self.dim

    def __call__(self, x: Any) -> jax.Array:
        return _evaluate(self, as_points(x, self.dim))

    def translate(self, x: Any) -> Self:
        """The concept z -> f(x + z)."""
        shift = as_finite(x, "x", 1)
        require(shift.shape == (self.dim,), f"x must have shape ({self.dim},), but has shape {shift.shape}")
        return (jax.tree.map(jnp.asarray, self) if is_traced(shift) else self)._translate(shift)

    def reduce(self) -> tuple["Concept", Any]:
        """A concept g on R^intrinsic_dim and a frame with orthonormal rows, such that f(x) = g(frame @ x)."""
        return self, np.eye(self.dim)

    @property
    def resolution(self) -> float:
        """0.0 if `jumps` is exact but for rounding; else the narrowest piece that its search is sure to see.

        The width is in units of the line's step.
        """
        return 0.0

    @in_float64
    def jumps(self, origin: Any, steps: Any) -> Jumps:
        """Where the concept jumps along the lines origin + t steps[i], in float64 on the host.

        ``origin`` has shape (dim,) and ``steps`` (lines, dim). The result is (start, times, jumps), with
        f(origin + t steps[i]) = start[i] + sum_j jumps[i, j] [t > times[i, j]]. Unused jumps are 0, and times
        may be infinite or out of order. Where `resolution` is above 0 they come from a search of |t| <= 16.

        >>> start, times, jumps = sj.Slab([1.0], 1.0, 3.0).jumps([0.0], [[2.0]])
        >>> start.tolist(), times.tolist(), jumps.tolist()
        ([-1.0], [[0.5, 1.5]], [[2.0, -2.0]])
        """
        origin, steps = np.asarray(as_finite(origin, "origin", 1)), np.asarray(as_finite(steps, "steps", 2))
        require(
            len(origin) == steps.shape[1] == self.dim,
            f"origin and each step must have {self.dim} entries, not {len(origin)} and {steps.shape[1]}",
        )
        f, origin, steps = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), (self, origin, steps))
        return f._jumps(origin, steps)

    # Each family fills in the hooks below. Those that take JAX arrays run under jit, on one point.

    def _jumps(self, origin: np.ndarray, steps: np.ndarray) -> Jumps:
        raise NotImplementedError

    def _sign(self, x: jax.Array) -> jax.Array:
        raise NotImplementedError

    def _translate(self, x: Any) -> Self:
        raise NotImplementedError

    def _sampled_dim(self, task: Task) -> int:
        """The dimension of the lines that the task's hook needs; 0 where it has a closed form."""
        return 0

    def _edge_error(self, x: jax.Array) -> jax.Array:
        """How far the rounding of the concept's own arithmetic can move its boundary near x."""
        return rounding_unit() * jnp.abs(x).max()

    def _smooth(self, x: jax.Array, sigma: jax.Array, lines: "Lines") -> Measured:
        """E f(x + sigma z), for sigma > 0."""
        raise NotImplementedError

    def _parts(self, center: jax.Array, rho: jax.Array, u: jax.Array, count: int, lines: "Lines") -> Measured:
        """The first ``count`` Taylor coefficients of t -> E f(center + rho (t u + s))."""
        raise NotImplementedError

    def _area(self, lines: "Lines") -> Measured:
        """The Gaussian surface area."""
        raise NotImplementedError

    def _area_bound(self) -> Any:
        """A bound on the surface area of every translate and scaling."""
        raise NotImplementedError

    def _sensitivity(self, angle: jax.Array, lines: "Lines") -> Measured:
        """E|f(z) - f(z')| for standard normal z and z' of correlation cos(angle)."""
        raise NotImplementedError

    def _distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds on each row's distance to the boundary, on the host."""
        raise NotImplementedError


@jax.jit
def _evaluate(f: Concept, x: jax.Array) -> jax.Array:
    signs = jax.vmap(f._sign)(x.reshape(-1, f.dim)).reshape(x.shape[:-1])
    return jnp.where(jnp.isnan(x).any(-1), jnp.nan, signs).astype(x.dtype)


def as_sign(condition: jax.Array) -> jax.Array:
    return jnp.where(condition, 1.0, -1.0)


def as_finite(value: Any, name: str, ndim: int) -> Any:
    """A parameter with at least one entry, all of them finite."""
    array = as_parameter(value, name, ndim)
    require(array.size > 0, f"{name} is empty")
    if not is_traced(array):
        require(np.isfinite(array), f"{name} must be finite")
    return array


def as_normals(value: Any, name: str, ndim: int) -> Any:
    """One normal, or one in each row."""
    normals = as_finite(value, name, ndim)
    if not is_traced(normals):
        require(np.any(np.asarray(normals) != 0, axis=-1), f"{name} must not contain a vector of zeros")
    return normals


def array_module(*values: Any) -> Any:
    """NumPy for concrete values, which keeps all their digits, and jax.numpy under a trace."""
    return jnp if is_traced(values) else np


def row_frame(rows: Any) -> Any:
    """Orthonormal rows whose span holds the given ones. If those are dependent, its derivative is NaN."""
    if not is_traced(rows):
        return np.linalg.qr(np.asarray(rows).T).Q.T
    frame, triangle = jnp.linalg.qr(rows.T)
    independence = jnp.abs(jnp.diag(triangle)) / jnp.linalg.norm(rows, axis=1)
    return differentiable_if(jax.lax.stop_gradient(independence.min()) > 1e-3, frame.T)


@jax.custom_jvp
def differentiable_if(condition: jax.Array, value: jax.Array) -> jax.Array:
    """``value``, with a derivative of NaN where the condition is false."""
    return value


@differentiable_if.defjvp
def _differentiable_if_jvp(primals: Any, tangents: Any) -> Any:
    return primals[1], tangents[1] * jnp.where(primals[0], 1, jnp.nan)
