"""What a fitted classifier holds. ``Model`` adds what it does."""

from dataclasses import KW_ONLY, InitVar
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float

from ..core import Estimate, Module, require
from ..core.types import AnyArray
from ..polynomials import Polynomial
from ..solver import Solution
from .features import Features


class _Argument(property):
    """A property that is also an argument of the constructor, whose signature shows it as the default."""

    def __repr__(self) -> str:
        return "<required>"


class Record(Module):
    """The fields of a ``Model``, from which its summary, its picture and its file are made."""

    _: KW_ONLY
    classes: InitVar[np.ndarray]
    feature_names: tuple[str, ...] | None = eqx.field(static=True)
    threshold: float
    solution: Any  # a Solution; for three or more classes, a tuple of them
    settings: dict[str, Any] = eqx.field(static=True)
    training_error: float
    held_out_error: Estimate | None = None
    metadata: dict[str, Any] = eqx.field(static=True, default_factory=dict)
    _features: Features
    _coef: Float[AnyArray, " terms *classes"]  # a vector for two classes
    # Text can be no leaf of a pytree, and an array no static field, so the classes are kept as a tuple.
    _labels: tuple[tuple[object, ...], np.dtype] = eqx.field(static=True, default=((), np.dtype(object)))

    def __post_init__(self, classes: np.ndarray) -> None:
        labels = (label.item() if isinstance(label, np.generic) else label for label in classes)
        self._labels = tuple(labels), classes.dtype

    @_Argument  # type: ignore[no-redef]
    def classes(self) -> np.ndarray:
        """The sorted labels."""
        return np.fromiter(*self._labels)

    @property
    def dim(self) -> int:
        """The number of features."""
        return self._features.basis.dim

    @property
    def degree(self) -> int:
        """The total degree of p."""
        return self._features.degree

    @property
    def projection(self) -> Float[AnyArray, "k dim"] | None:
        """The matrix applied to the features, after any ``scaling``."""
        return self._features.basis.frame

    @property
    def subspace(self) -> Float[np.ndarray, "k dim"] | None:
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
        listed = self._coef.ndim == 1 and self._features.warp is None and self._features.landmarks is None
        require(listed, "only a plain two-class fit lists its terms; use decision_function")
        return Polynomial(self._coef, self._features.basis)

    @property
    def _solutions(self) -> tuple[Solution, ...]:
        return (self.solution,) if len(self.classes) == 2 else self.solution
