"""Reading and checking what a user passes: rows, labels, weights and options."""

import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core import as_number, is_traced, namespace, require, warn_caller
from ...core.blocks import block_size, spans
from ...core.types import Progress
from .names import column_names, read_feature_names

Pool = Callable[[np.ndarray], np.ndarray]
ClassWeight = Literal["balanced"] | Mapping[Any, float] | None

MAX_CLASSES = 100
_MOST_FRACTIONAL_CLASSES = 20  # half stars and grades are fewer; more are measurements
_NO_CLASS = -1
_FEW_CLASSES = 10  # so few say nothing about the kind of label, even with one row each


def only_own(rows: np.ndarray) -> np.ndarray:
    """The pool of a process that holds every row."""
    return rows


class Dataset(NamedTuple):
    """Checked training data. ``X`` is the caller's own array, or memory map, wherever that is possible.

    In ``fit``, X, the codes and the weights may be traced. Their values are then checked by the solver.
    """

    X: np.ndarray
    codes: np.ndarray  # each row's place in classes
    classes: np.ndarray
    weights: np.ndarray | None
    feature_names: tuple[str, ...] | None
    # Where other processes hold further rows: X's place among the codes, and a way to join arrays of rows.
    own: slice = slice(None)
    pool: Pool = only_own
    groups: np.ndarray | None = None  # rows that share a number stay on one side of every split

    def take(self, rows: np.ndarray | slice) -> "Dataset":
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        return self._replace(X=self.X[rows], codes=self.codes[rows], weights=weights, groups=groups)

    @property
    def positives(self) -> range:
        """The classes that get a polynomial: the second of two, or else each one against the rest."""
        return range(1, 2) if len(self.classes) == 2 else range(len(self.classes))

    def signs(self, positive: int) -> np.ndarray:
        """+1 for the rows of one class and -1 for the rest; NaN for a traced label that is no class."""
        xp = namespace(self.codes)
        return xp.where(self.codes == positive, 1.0, xp.where(self.codes == _NO_CLASS, np.nan, -1.0))

    def unit_weights(self) -> np.ndarray:
        """The weights, scaled to a mean of 1."""
        return np.ones(len(self.X)) if self.weights is None else self.weights / self.weights.mean()

    def targets(self) -> np.ndarray:
        """The signs for every polynomial, (rows, outputs)."""
        return np.stack([self.signs(positive) for positive in self.positives], axis=1)


class LabelledRows(NamedTuple):
    """A process's training data, after every check that concerns a single row."""

    X: np.ndarray
    names: tuple[str, ...] | None
    labels: np.ndarray
    weights: np.ndarray | None

    def classified(self, class_weight: ClassWeight) -> Dataset:
        """The sample, with its classes found and their weights applied."""
        if is_traced(self.labels):
            classes = np.array([-1, 1])
            codes = namespace(self.labels).select([self.labels == -1, self.labels == 1], [0, 1], _NO_CLASS)
        else:
            classes = _classes(self.labels)
            codes = np.searchsorted(classes, self.labels).astype(np.int8)
        weights = _with_class_weights(self.weights, class_weight, classes, codes)
        return Dataset(self.X, codes, classes, weights, self.names)


def read_rows(
    X: ArrayLike, y: ArrayLike, weights: ArrayLike | None, names: Sequence[str] | None
) -> LabelledRows:
    """Check the arguments X, y, sample_weight and feature_names."""
    rows = as_matrix(as_numbers(X))
    names = read_feature_names(X, names, rows.shape[1])
    if not is_traced(rows):
        check_finite(rows, names)
    return label_rows(rows, names, y, weights)


def label_rows(
    X: np.ndarray, names: tuple[str, ...] | None, y: ArrayLike, weights: ArrayLike | None
) -> LabelledRows:
    """Check the arguments y and sample_weight, for an X that is checked already."""
    labels = read_labels(y, len(X), "y")
    checked = None if weights is None else _as_weights(weights, "sample_weight", len(X))
    return LabelledRows(X, names, labels, checked)


def as_matrix(X: np.ndarray) -> np.ndarray:
    """X with at least one row and one column. A vector is one column."""
    rows = X[:, None] if X.ndim == 1 else X
    require(rows.ndim == 2, f"X must have shape (rows, features), but has shape {rows.shape}")
    require(len(rows) > 0, "X has no rows")
    require(rows.shape[1] > 0, "X has no columns")
    return rows


def as_cells(X: ArrayLike) -> np.ndarray:
    """X as an array of real numbers, text, dates or objects."""
    require(not hasattr(X, "toarray"), "X is a sparse matrix; pass X.toarray()")
    require(not _is_masked(X), "X has masked entries; fill them, or leave out their rows")
    try:
        array = _as_array(X)
    except ValueError:
        raise ValueError("the rows of X have different lengths") from None
    require(array.dtype.kind not in "cV", f"X must hold real numbers, not {array.dtype}")
    return array


def as_numbers(X: ArrayLike) -> np.ndarray:
    """X as a real array. One that is already numeric is not copied."""
    array = as_cells(X)
    if array.dtype.kind in "biuf":
        return array
    require(array.dtype.kind in "OUS", f"X must hold real numbers, not {array.dtype}")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError):
        place, cell = next((place, cell) for place, cell in np.ndenumerate(array) if not _is_number(cell))
        fault = f"X has {str(cell)!r}, not a number, at {_place(place, column_names(X))}"
        raise ValueError(f"{fault}; leave out its column, or call learn without sigma") from None


def as_between(value: object, name: str, above: float = 0, below: float = math.inf) -> float:
    """A real number strictly between two limits."""
    number = as_number(value, name)
    require(above < number < below, f"{name} must be a number in ({above:g}, {below:g}), not {value!r}")
    return number


def as_progress(progress: Progress | None) -> Progress | None:
    """The callback, or None."""
    require(progress is None or callable(progress), f"progress must be a function, not {progress!r}")
    return progress


def row_blocks(X: np.ndarray, width: int = 1) -> Iterator[np.ndarray]:
    """Float64 blocks of rows, small enough that ``width`` numbers for each row take little memory."""
    if is_traced(X):
        return iter([X * 1.0])
    return (np.asarray(X[span], np.float64) for span in spans(len(X), block_size(max(width, X.shape[1]))))


def check_finite(X: np.ndarray, names: tuple[str, ...] | None, *, allow_missing: bool = False) -> None:
    """Refuse the first entry that is infinite, or NaN unless that is allowed, by its place."""
    for span in spans(len(X), block_size(X.shape[1])):
        bad = np.isinf(X[span]) if allow_missing else ~np.isfinite(X[span])
        if bad.any():
            row, column = np.argwhere(bad)[0] + (span.start, 0)
            kind = "NaN" if np.isnan(X[row, column]) else "infinity"
            remedy = "replace it or leave out its row" + ", or call learn without sigma" * (kind == "NaN")
            raise ValueError(f"X has {kind} at {_place((row, column), names)}; {remedy}")


def _as_array(values: ArrayLike, dtype: type | None = None) -> np.ndarray:
    """A NumPy array, or a JAX array if the values are traced."""
    return namespace(values).asarray(values, dtype) if is_traced(values) else np.asarray(values, dtype)


def _is_masked(values: object) -> bool:
    return isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values)


def _is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def _place(index: tuple[int, ...], names: tuple[str, ...] | None) -> str:
    row, column = (*index, 0, 0)[:2]
    return f"row {row}, column {repr(names[column]) if names else column}"


def is_missing(label: object) -> bool:
    """Whether this is None, NaN, NaT or pandas' NA."""
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA has no truth value
        return True


def read_labels(y: ArrayLike, rows: int, name: str) -> np.ndarray:
    """One label for each row, none of them missing."""
    require(not _is_masked(y), f"{name} has masked labels; leave out their rows")
    labels = _as_array(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple) and any(map(is_missing, y)):
        labels = np.array(y, object)  # NumPy would turn a NaN among words into the word "nan"
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    require(labels.ndim == 1, f"{name} must hold one label for each row, but has shape {labels.shape}")
    lengths = f"X has {rows:,} rows, but {name} has {len(labels):,} labels"
    require(len(labels) == rows, f"the lengths differ: {lengths}")
    if labels.dtype.kind in "OfcmM" and not is_traced(labels):
        bad = [is_missing(label) for label in labels] if labels.dtype.kind == "O" else ~np.isfinite(labels)
        row = np.argmax(bad)
        require(not bad[row], f"{name} has a missing, NaN or infinite label ({labels[row]}) at row {row}")
    return labels


def _classes(labels: np.ndarray) -> np.ndarray:
    try:
        classes = np.unique(labels)
    except TypeError:
        kinds = ", ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(f"y mixes labels that cannot be sorted: {kinds}") from None
    require(len(classes) > 1, f"y has only one class ({classes[0]}); at least two are needed")
    count = f"y has {len(classes):,} distinct values in {len(labels):,} rows"
    remedy = "for a real-valued target, which calls for regression, use solve_l1"
    require(len(classes) <= MAX_CLASSES, f"{count}, over the limit of {MAX_CLASSES} classes; {remedy}")
    values = classes.tolist()
    if all(isinstance(value, numbers.Number) and not isinstance(value, complex) for value in values):
        floating = not all(isinstance(value, numbers.Integral) for value in values)
        fractional = any(value % 1 for value in values)
        rarely_repeated = len(values) > max(2, len(labels) / 2)
        many = rarely_repeated and len(values) >= _FEW_CLASSES
        if (floating and many) or (fractional and len(values) > _MOST_FRACTIONAL_CLASSES):
            raise ValueError(f"{count}, which look real-valued; {remedy}, or pass classes as text")
        if many or (rarely_repeated and fractional) or _look_rounded(classes, labels):
            warn_caller(f"{count}, and each is taken for a class; {remedy}")
    return classes


def _look_rounded(classes: np.ndarray, labels: np.ndarray) -> bool:
    """Whether many numeric classes are no plain numbering, or thin out towards an end as measurements do."""
    counts = np.bincount(np.searchsorted(classes, labels))
    numbered = classes[0] >= 0 and classes[-1] <= len(classes) and 2 * counts[[0, -1]].min() > counts.mean()
    return len(classes) > _MOST_FRACTIONAL_CLASSES and not numbered


def _with_class_weights(
    weights: np.ndarray | None, class_weight: ClassWeight, classes: np.ndarray, codes: np.ndarray
) -> np.ndarray | None:
    if weights is None and class_weight is None:
        return None
    xp = namespace(weights, codes)
    weights = np.ones(len(codes)) if weights is None else weights

    def class_totals() -> np.ndarray:
        return xp.stack([xp.where(codes == code, weights, 0).sum() for code in range(len(classes))])

    if isinstance(class_weight, Mapping):
        require(not is_traced([*class_weight.values()]), "class_weight cannot be traced; sample_weight can")
        weights = weights * xp.asarray(_class_factors(class_weight, classes))[codes]
    elif class_weight is not None:
        if str(class_weight) != "balanced":
            raise ValueError(f"class_weight must be 'balanced' or a dict of labels, not {class_weight!r}")
        totals = class_totals()
        weights = weights * totals.mean() / xp.where(totals > 0, totals, 1)[codes]
    weighted_classes = xp.count_nonzero(class_totals())
    require(weighted_classes > 0, "every weight is zero")
    require(weighted_classes > 1, "only one class has any weight; at least two are needed")
    return weights


def _class_factors(class_weight: Mapping[Any, float], classes: np.ndarray) -> np.ndarray:
    """Each class's weight, or 1.

    A fold may lack a class. As in scikit-learn, a label that is not in y is taken for a misspelling only
    while some class has no weight.
    """
    given = _as_weights(list(class_weight.values()), "class_weight", len(class_weight))
    factors = dict(zip(class_weight, given, strict=True))
    unknown = [key for key in factors if key not in list(classes)]
    if unknown and len(factors) - len(unknown) < len(classes):
        raise ValueError(f"class_weight names {unknown[0]!r}, which is not in y")
    return np.array([next((factors[key] for key in factors if key == label), 1.0) for label in classes])


def _as_weights(values: ArrayLike, name: str, count: int) -> np.ndarray:
    try:
        weights = _as_array(values, float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers") from None
    require(weights.shape == (count,), f"{name} must have shape ({count},), but has shape {weights.shape}")
    for place in () if is_traced(weights) else np.flatnonzero(~np.isfinite(weights) | (weights < 0)):
        raise ValueError(f"{name} must be finite and not negative, but entry {place} is {weights[place]}")
    return weights
