"""A fitted classifier."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from ..core import Estimate, PrecisionError, as_points, is_traced, require
from ..polynomials import Polynomial
from ..solver import Solution
from .features import Features
from .inputs import as_numbers, check_finite
from .names import select_columns
from .summary import summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COARSEST_INPUT = 1e-2  # the largest rounding of a feature, over its spread, in a JAX array


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """The classifier that ``fit``, ``learn`` and ``load`` return: ``classes[1]`` where p(x) > threshold.

    With three or more classes there is one p for each, fitted against the rest, and the largest wins.

    ``solution`` is the solver's certificate (a tuple of them for three or more classes), ``settings`` says
    how the model was fitted, and ``training_error`` is the weighted share of training rows that it gets
    wrong. ``held_out_error`` is an ``Estimate`` from ``learn``, else None. ``metadata`` is the caller's own
    JSON-able dict, set with ``replace`` and kept by ``save``.

    >>> x = np.arange(21.0)
    >>> model = sj.fit(x, np.where(abs(x - 10) < 5, "in", "out"), 2)
    >>> model.predict([2.0, 9.5]).tolist(), model.solution.status, model.training_error
    (['out', 'in'], 'optimal', 0.0)
    >>> bool(jax.grad(model.decision_function)(jnp.array([14.0]))[0] > 0)
    True
    """

    classes: np.ndarray
    feature_names: tuple[str, ...] | None
    threshold: float
    solution: Any
    settings: dict[str, Any]
    training_error: float
    held_out_error: Estimate | None = None
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)
    _features: Features
    _coef: np.ndarray  # (terms,) for two classes, else (terms, classes)

    @property
    def dim(self) -> int:
        """The number of features."""
        return self._features.basis.dim

    @property
    def degree(self) -> int:
        """The total degree of p."""
        return self._features.degree

    @property
    def projection(self) -> np.ndarray | None:
        """The (k, dim) matrix applied to the features, after any ``scaling``."""
        return self._features.basis.frame

    @property
    def subspace(self) -> np.ndarray | None:
        """Orthonormal rows, in the units of X, spanning the k < dim directions that the model looks along.

        None without such a projection. Under ``scaling="rank"`` they follow each feature's average slope.
        """
        frame, warp = self.projection, self._features.warp
        if frame is None or len(frame) >= self.dim:
            return None
        return np.linalg.qr((frame if warp is None else frame * warp.slopes).T)[0].T

    @property
    def polynomial(self) -> Polynomial:
        """p itself, for two classes and a fit without ``scaling`` or ``landmarks``."""
        features = self._features
        require(
            self._coef.ndim == 1 and features.warp is None and features.landmarks is None,
            "only a two-class fit without scaling or landmarks lists its terms; use decision_function",
        )
        return Polynomial(self._coef, features.basis)

    def decision_function(self, X: Any) -> Any:
        """p(x) - threshold at points (..., dim): shape (...) for two classes, else (..., classes).

        Concrete input is evaluated in float64. Under jit, vmap and grad it follows the caller's precision,
        and is NaN if that cannot resolve the features, as with timestamps in 32 bits.
        """
        if is_traced(X):
            return self._traced_decision(X)
        scores = self._host_decision(X)
        return jnp.asarray(scores) if isinstance(X, jax.Array) else scores

    def predict(self, X: Any) -> Any:
        """The label of each row. The columns of a data frame are matched by name; others are ignored."""
        require(not is_traced(X), "labels cannot be traced; use decision_function under jit, vmap and grad")
        return self.classes[winners(self._host_decision(X), len(self.classes))]

    def summary(self) -> str:
        """A few lines on what was chosen, its certificate and its errors."""
        return summarise(self)

    def plot(self, X: Any, y: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the decision boundary around the rows X, coloured by y, in the model's plane if it has one."""
        from .picture import draw_model

        points = self._points(X)
        require(points.ndim == 2 and len(points) > 0, "X must hold at least one row")
        return draw_model(self, points.astype(np.float64), y, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. The file is replaced in one step, so no reader sees half of it."""
        from .model_file import save

        save(self, path)

    def replace(self, *, metadata: dict[str, Any]) -> Self:
        """A copy with other ``metadata``."""
        require(isinstance(metadata, dict), f"metadata must be a dict, not {type(metadata).__name__}")
        return dataclasses.replace(self, metadata=metadata)

    @property
    def _solutions(self) -> tuple[Solution, ...]:
        return (self.solution,) if len(self.classes) == 2 else self.solution

    def __repr__(self) -> str:
        return f"Model(degree {self.degree}, {self.dim} feature(s), {len(self.classes)} classes)"

    def _points(self, X: Any) -> np.ndarray:
        X = select_columns(X, self.feature_names)
        points = as_numbers(X)
        single = isinstance(X, jax.Array) and X.shape == (1,)
        if self.dim == 1 and points.ndim < 2 and not single:
            points = points[..., None]
        require(
            points.shape[-1:] == (self.dim,),
            f"the model takes {self.dim} feature(s) a row, but X has shape {points.shape}",
        )
        if isinstance(X, jax.Array) and not self._resolves(X.dtype):
            raise PrecisionError(
                f"{X.dtype} cannot resolve features this far from 0; pass them as float64 in NumPy"
            )
        check_finite(points.reshape(-1, self.dim), self.feature_names)
        return points

    def _host_decision(self, X: Any) -> np.ndarray:
        points = self._points(X)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self._features.combine(points.reshape(-1, self.dim), self._coef) - self.threshold
        if not np.isfinite(scores).all():
            raise ValueError(
                f"row {np.argwhere(~np.isfinite(scores))[0, 0]} is so far from the training rows that the "
                "polynomial overflows; fit with scaling='robust'"
            )
        return scores.reshape(points.shape[:-1] + self._coef.shape[1:])[()]

    def _traced_decision(self, X: Any) -> jax.Array:
        points = jnp.asarray(X)
        if self.dim == 1 and points.ndim < 2 and points.shape != (1,):
            points = points[..., None]
        points = as_points(points, self.dim, "X")
        points = points.astype(jnp.promote_types(points.dtype, jnp.float32))
        features, coef = jax.tree.map(lambda a: jnp.asarray(a, points.dtype), (self._features, self._coef))
        with jax.default_matmul_precision("highest"):
            scores = features(points) @ coef - self.threshold
        return scores if self._resolves(points.dtype) else scores * jnp.nan

    def _resolves(self, dtype: Any) -> bool:
        rounding = float(jnp.finfo(dtype).eps) if jnp.issubdtype(dtype, jnp.floating) else 0.0
        return jnp.dtype(dtype).itemsize == 8 or self._features.offset * rounding < _COARSEST_INPUT


def winners(scores: np.ndarray, classes: int) -> np.ndarray:
    """The place of the predicted class, for values of ``decision_function``."""
    return (scores > 0).astype(np.intp) if classes == 2 else scores.argmax(axis=-1)
