"""A fitted classifier."""

import os
from typing import TYPE_CHECKING, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from ...core import PrecisionError, as_count, as_points, is_traced, require, warn_caller
from ...core.dispatch import adaptive
from ...core.types import AnyArray
from ...plots.tables import as_html, rows_of
from ..data.data_frames import Rows, is_frame, table_of
from ..data.inputs import as_cells, as_numbers, check_finite
from ..data.names import column_names, select_columns
from ..tables.encoder import Encoder
from ..tables.table import Table
from .file import read_model, write_model
from .prediction import Prediction, extrapolate, predict_rows
from .record import Record
from .summary import facts_of, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Encoded(np.ndarray):
    """Features from ``Model.encode``, which must not be encoded again."""


class Model(Record):
    """The classifier that ``fit``, ``learn`` and ``load`` return: ``classes[1]`` where p(x) > threshold.

    With three or more classes there is one p for each, fitted against the rest, and the largest wins.
    A model is a pytree, so it can be an argument of ``eqx.filter_jit``.

    Attributes:
        classes: the sorted labels.
        feature_names: the names of the columns of X, if it had any.
        threshold: the cut of p.
        solution: the solver's certificate; a tuple of them for three or more classes.
        settings: how the model was fitted.
        training_error: the weighted share of training rows that it gets wrong.
        held_out_error: an ``Estimate`` from rows that took no part, or None if none were set aside.
        metadata: the caller's own JSON-able dict, set with ``replace`` and kept by ``save``.

    Examples:
        >>> x = np.arange(21.0)
        >>> model = sj.fit(x, np.where(abs(x - 10) < 5, "in", "out"), 2)
        >>> model.predict([2.0, 9.5]).tolist(), model.solution.status, model.training_error
        (['out', 'in'], 'optimal', 0.0)
        >>> bool(jax.grad(model.decision_function)(jnp.array([14.0]))[0] > 0)
        True
    """

    @adaptive
    def decision_function(self, X: Rows) -> AnyArray:
        """The scores p(x) - threshold.

        Concrete input is evaluated in float64. Under jit, vmap and grad it follows the caller's precision,
        and is NaN if that cannot resolve the features, as with timestamps in 32 bits.

        Args:
            X: rows as for ``predict``. Under a transform, features (..., dim) as ``encode`` gives them.

        Returns:
            Shape (...) for two classes, positive for the second; else (..., classes).
        """
        scores = self._prediction(X).scores
        return jnp.asarray(scores) if isinstance(X, jax.Array) else scores

    def predict(self, X: Rows) -> np.ndarray:
        """The label of each row. Labels cannot be traced.

        Args:
            X: rows (..., columns), or a data frame, whose columns are matched by name; others are ignored.
                A model from ``learn`` averages over a column's values at a missing value or a category that
                training did not show, and warns of rows that lie far outside the training rows.

        Returns:
            Entries of ``classes``, in the shape (...).
        """
        require(not is_traced(X), "labels cannot be traced; use decision_function under jit, vmap and grad")
        return self.classes[winners(self._prediction(X).scores, len(self.classes))]

    @adaptive
    def predict_proba(self, X: Rows) -> AnyArray:
        """The probability of each class, calibrated on rows that the fit did not see.

        The likeliest class is the one that ``predict`` gives. Dataset and class weights count as frequencies.
        Far outside the training rows the classes become equally likely, unless a linear model does as well.

        Args:
            X: rows as for ``decision_function``.

        Returns:
            Shape (..., classes), in the order of ``classes``.

        Raises:
            ValueError: for a model from ``fit`` or a format 1 file, which set no rows aside for this.
        """
        if self._calibration is None:
            raise ValueError("only learn calibrates probabilities; this model is from fit or a format 1 file")
        chances = self._prediction(X).probabilities(self)
        return jnp.asarray(chances) if isinstance(X, jax.Array) else chances

    def encode(self, X: Rows) -> np.ndarray:
        """The features that the model makes of rows, for use under jit, vmap and grad.

        Features cannot express an average over a column's values: there they hold its median, or no category.

        Args:
            X: rows as for ``predict``.

        Returns:
            Numbers (..., dim), in the order of ``encoded_names``.
        """
        return self._points(X).astype(np.float64).view(Encoded)

    def summary(self) -> str:
        """A few lines on what was chosen, its certificate and its errors."""
        return summarise(self)

    def plot(self, X: Rows, y: ArrayLike | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the decision boundary, in the model's plane if it has one.

        Args:
            X: the rows to draw around.
            y: their labels, for colour.
            ax: where to draw; by default a new figure.

        Returns:
            The axes.
        """
        from .picture import draw_model

        return draw_model(self, self._points(X).astype(np.float64), y, ax)

    def plot_importances(self, ax: "Axes | None" = None, count: int = 20) -> "Axes":
        """Draw ``feature_importances_`` as bars, the largest on top.

        Args:
            ax: where to draw; by default a new figure.
            count: the most columns to show.

        Returns:
            The axes.
        """
        from .picture import draw_importances

        return draw_importances(self, as_count(count, "count", 1), ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for ``load``.

        Args:
            path: the file. It is replaced in one step, so no reader sees half of it.
        """
        write_model(self, path)

    def replace(self, *, metadata: dict[str, Any]) -> Self:  # type: ignore[override]
        """A copy with other metadata.

        Args:
            metadata: anything that JSON can hold.

        Returns:
            The copy.
        """
        require(isinstance(metadata, dict), f"metadata must be a dict, not {type(metadata).__name__}")
        return super().replace(metadata=metadata)

    def __repr__(self) -> str:
        return f"Model(degree {self.degree}, {self.dim} feature(s), {len(self.classes)} classes)"

    def _repr_html_(self) -> str:
        if is_traced(self) or np.ndim(self.training_error):
            return as_html(repr(self), {}, rows_of(training_error=self.training_error))
        return as_html(repr(self), facts_of(self))

    def _prediction(self, X: Rows | Table) -> Prediction:
        if is_traced(X, self._coef, self.threshold):
            return self._traced_prediction(jnp.asarray(X))
        prediction = predict_rows(self, *self._read(X))
        if (far := prediction.reliability < 0.5).any():
            warn_caller(
                f"{far.sum():,} of {far.size:,} row(s) lie far outside the training rows, and this model "
                "cannot extrapolate: their labels are guesses, and their probabilities are not confident"
            )
        return prediction

    def _points(self, X: Rows) -> np.ndarray:
        """Finite features (..., dim)."""
        values, encoder = self._read(X)
        if encoder is None:
            return values
        return encoder.expand(values.reshape(-1, values.shape[-1])).reshape(*values.shape[:-1], self.dim)

    def _read(self, X: Rows | Table) -> tuple[np.ndarray, Encoder | None]:
        """The values of X's cells and the encoder that expands them, or else features and None."""
        encoder = encoder_of(self)
        if isinstance(X, Table):
            # Columns that differed from a used one only in case never stand for it.
            reserved = [name for name in self.metadata.get("lookalikes") or () if name in X.names]
            return encoder.read(X, X.find([*encoder.names, *reserved])[: len(encoder.names)]), encoder
        # X holds cells to encode if the model is from learn, or is of format 1 and finds its categories.
        has_categories = not encoder.is_numeric and set(encoder.names) <= set(column_names(X) or ())
        encodes = has_categories or (self._encoder is not None and not isinstance(X, Encoded))
        wanted = encoder.names if encodes else self.feature_names
        rows = select_columns(X, wanted if self.feature_names else None)
        if not (encodes and is_frame(rows)):
            rows = as_cells(rows) if encodes else as_numbers(rows)
            is_one_point = isinstance(X, jax.Array) and X.shape == (1,)
            if (len(encoder.names) if encodes else self.dim) == 1 and rows.ndim < 2 and not is_one_point:
                rows = rows[..., None]
        if isinstance(X, jax.Array) and not self._features.resolved_by(X.dtype):
            raise PrecisionError(f"{X.dtype} cannot resolve features this far from 0; use NumPy's float64")
        # The columns that training left out may be present or not.
        width, whole = (0, *rows.shape)[-1], self._encoder or encoder
        encoder = whole if width == len(whole.columns) else encoder
        is_numeric = isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf"
        if encodes and width == len(encoder.columns) and not (isinstance(X, jax.Array) and width == self.dim):
            flat = rows.reshape(-1, width) if isinstance(rows, np.ndarray) else rows
            if is_numeric and encoder.is_numeric and not any(column.needs_unit for column in encoder.columns):
                check_finite(flat, self.feature_names, allow_missing=True)
                return rows, encoder
            return encoder.read(table_of(flat, encoder.names), encoder.names).reshape(rows.shape), encoder
        if not is_numeric or width != self.dim:
            count = len(whole.columns) if encodes else self.dim
            raise ValueError(f"the model takes {count} feature(s) a row, but X has shape {rows.shape}")
        check_finite(rows.reshape(-1, width), self.encoded_names)
        return rows, None

    def _traced_prediction(self, points: jax.Array) -> Prediction:
        if self.dim == 1 and points.ndim < 2 and points.shape != (1,):
            points = points[..., None]
        points = as_points(points, self.dim, "X")
        points = points.astype(jnp.promote_types(points.dtype, jnp.float32))
        parts = {name: getattr(self, name) for name in ("_features", "_coef", "_calibration", "_support")}
        model = Record.replace(self, **jax.tree.map(lambda leaf: jnp.asarray(leaf, points.dtype), parts))
        resolved = jnp.where(self._features.resolved_by(points.dtype), 1, jnp.nan).astype(points.dtype)
        with jax.default_matmul_precision("highest"):
            scores = model._features.times(points, model._coef) - self.threshold
            return extrapolate(model, points, resolved * scores)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model. Its file holds only data, so loading runs no code from it.

    Args:
        path: a file written by ``Model.save`` or ``smoothjax learn``.

    Returns:
        A model that predicts exactly as the saved one did. Its ``solution`` keeps the bounds and the
        status, but not the vectors ``coef`` and ``dual``.

    Raises:
        ValueError: if the file is damaged, newer than this release, or of another kind.

    Examples:
        >>> sj.fit([0.0, 1.0, 2.0, 3.0], [False, False, True, True], 1).save("model.json")
        >>> sj.load("model.json").predict([0.5, 2.5])
        array([False,  True])
    """
    return read_model(path, Model)


def encoder_of(model: Model) -> Encoder:
    """How the model reads the columns that it needs."""
    return (model._encoder or Encoder.from_metadata(model.metadata, model.feature_names)).used


def winners(scores: AnyArray, classes: int) -> AnyArray:
    """The place of the predicted class, for values of ``decision_function``."""
    return (scores > 0).astype(int) if classes == 2 else scores.argmax(axis=-1)
