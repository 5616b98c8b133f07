"""Checks and limits on a request, and the choice of where its rows live."""

import os
from fractions import Fraction
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import ArrayLike, Float
from scipy.sparse import issparse

from ..core import as_number, is_traced, require
from ..core.types import AnyArray, Scalar
from .backends.device import DeviceRows
from .backends.rows import COPY_ENTRIES, FeatureRows, HostRows, Rows
from .problem import Request

MAX_TERMS = 8192  # or rows, if they are fewer: the side of the matrices that are factored
MAX_WIDE_ENTRIES = 2**28  # 2 GiB: a wide matrix is copied
_ONE_QUANTILE = "quantile must be a single number; for several, use jax.vmap"
_UNCHANGED = jax.tree_util.Partial(lambda rows: rows)  # the feature map of a plain matrix
_ACCELERATOR_ENTRIES = 2**24  # a smaller matrix is solved on the host before a device has compiled


class Data(NamedTuple):
    """The arguments of ``solve_l1`` that may be traced, as they were given. None stands for a default."""

    A: ArrayLike | FeatureRows | Rows
    y: ArrayLike
    weights: ArrayLike | None = None
    penalty: ArrayLike | None = None
    quantile: ArrayLike | None = None


class Arrays(NamedTuple):
    """The same under a trace, with their shapes checked."""

    A: Float[AnyArray, "rows terms"]
    y: Float[AnyArray, " rows"]
    weights: Float[AnyArray, " rows"]
    penalty: Float[AnyArray, " terms"] | None
    quantile: Scalar | None

    def box(self, loss: str) -> tuple[AnyArray, AnyArray]:
        """The slopes of each row's loss below and above a residual of 0, between which its dual lies."""
        if loss == "hinge":
            return -self.weights * (self.y < 0), self.weights * (self.y > 0)
        if self.quantile is None:
            return -self.weights, self.weights
        return (self.quantile - 1) * self.weights, self.quantile * self.weights


def as_request(data: Data, loss: str, mesh: Mesh | None = None) -> Request:
    """The data, checked."""
    A, y, weights, penalty, quantile = data
    rows = _as_rows(A, mesh)
    count, terms = rows.shape
    y = as_vector(y, "y", count, "row", least=-np.inf)
    factor = np.ones(count) if weights is None else as_vector(weights, "weights", count, "row")
    if loss == "hinge":
        _require_all(np.abs(y) == 1, y, "y", "+1 or -1 for the hinge loss")
        factor = factor * y
    given = 0.0 if penalty is None else penalty
    penalty = as_vector(given if np.ndim(given) else np.full(terms, given), "penalty", terms, "column")
    if quantile is None:
        return Request(rows, y, factor, 0.0 if loss == "hinge" else -1.0, penalty)
    tau = Fraction(as_quantile(quantile))
    slope = max(tau, 1 - tau)
    return Request(rows, y, factor if slope == tau else -factor, 1 - 1 / slope, penalty / float(slope), slope)


def as_quantile(quantile: ArrayLike) -> float:
    """A concrete number strictly between 0 and 1."""
    require(np.ndim(quantile) == 0, _ONE_QUANTILE)
    tau = as_number(quantile, "quantile")
    require(0 < tau < 1, f"quantile must be strictly between 0 and 1, not {tau:g}")
    return tau


def as_arrays(data: Data) -> Arrays:
    """Data of which some are traced, as arrays of checked shapes. Their values are checked when solved."""
    A, y, weights, penalty, quantile = data
    if isinstance(A, FeatureRows):
        with jax.default_matmul_precision("highest"):
            A = A.feature_map(_real_array(A.X, "A"))
    A = _matrix(A)
    count, terms = A.shape
    check_size(count, terms)
    y = _shaped(y, "y", count, "row")
    weights = np.ones(count) if weights is None else _shaped(weights, "weights", count, "row")
    if penalty is not None:
        penalty = _real_array(penalty, "penalty")
        penalty = _shaped(penalty if penalty.ndim else penalty * np.ones(terms), "penalty", terms, "column")
        penalty = penalty if is_traced(penalty) or penalty.any() else None
    if quantile is not None:
        quantile = (
            _real_array(quantile, "quantile") if is_traced(quantile) else np.array(as_quantile(quantile))
        )
        require(quantile.ndim == 0, _ONE_QUANTILE)
    return Arrays(A, y, weights, penalty, quantile)


def _as_rows(A: ArrayLike | FeatureRows | Rows, mesh: Mesh | None) -> Rows:
    """This process's rows. A request beyond the limits is refused from its shape alone."""
    if isinstance(A, Rows):
        return A
    X, feature_map = A if isinstance(A, FeatureRows) else (A, _UNCHANGED)
    X = _matrix(X)
    source = FeatureRows(X, feature_map)
    count, terms = len(X), np.shape(source.feature_map(np.asarray(X[:1], float)))[1]
    check_size(count, terms)
    large = count * terms > _ACCELERATOR_ENTRIES
    if mesh is not None or (large and jax.default_backend() != "cpu"):
        return DeviceRows(source, terms, jax.local_devices()[:1] if mesh is None else mesh.local_devices)
    if feature_map is _UNCHANGED and X.dtype == np.float64 and X.flags.forc:
        return HostRows(X)
    if count * terms <= COPY_ENTRIES or count <= 4 * terms:
        return HostRows(source.take(slice(None), terms))
    return DeviceRows(source, terms, jax.local_devices()[:1])


def check_size(count: int, terms: int) -> None:
    """Refuse a matrix of this shape, with the remedy, if it is past the limits or the machine's memory."""
    refusal = f"{count:,} rows x {terms:,} terms is too large"
    remedy = f"use at most {MAX_TERMS:,} terms, or at most that many rows"
    require(min(count, terms) <= MAX_TERMS, f"{refusal}: {remedy}")
    wide_limit = f"with more terms than rows, the matrix may have at most {MAX_WIDE_ENTRIES:,} entries"
    require(terms <= count or count * terms <= MAX_WIDE_ENTRIES, f"{refusal}: {wide_limit}; use fewer terms")
    needed = 8 * (40 * count + 10 * min(count, terms) ** 2 + 3 * count * terms * (count <= 4 * terms))
    present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else needed
    memory = f"it needs about {needed / 1e9:,.1f} GB of memory, and this machine has {present / 1e9:,.1f} GB"
    require(needed <= present, f"{refusal}: {memory}; use fewer rows or terms")


def as_vector(values: ArrayLike, name: str, length: int, each: str, least: float = 0) -> np.ndarray:
    """A finite float64 vector with one entry for each row or column of A."""
    vector = np.asarray(_shaped(values, name, length, each), float)
    _require_all(np.isfinite(vector), vector, name, "finite")
    _require_all(vector >= least, vector, name, f"at least {least}")
    return vector


def _matrix(values: ArrayLike | Rows) -> np.ndarray:
    A = _real_array(values, "A")
    shaped = A.ndim == 2 and A.size > 0
    require(shaped, f"A must be a matrix with at least one row and one column, but has shape {A.shape}")
    return A


def _shaped(values: ArrayLike, name: str, length: int, each: str) -> np.ndarray:
    vector = _real_array(values, name)
    wanted = f"{name} must have one entry for each {each} of A ({length:,})"
    require(vector.shape == (length,), f"{wanted}, but has shape {vector.shape}")
    return vector


def _require_all(good: np.ndarray, vector: np.ndarray, name: str, wanted: str) -> None:
    place = int(np.argmin(good))
    require(good[place], f"{name} must be {wanted}, but {name}[{place}] is {vector[place]}")


def _real_array(values: Any, name: str) -> np.ndarray:
    """A NumPy view of the values, not yet converted or read; a JAX array if they are traced."""
    spread = isinstance(values, jax.Array) and not is_traced(values) and not values.is_fully_addressable
    require(not spread, f"{name} spans processes; pass each process its own rows, and the mesh")
    require(not issparse(values), f"{name} must be dense; pass {name}.toarray()")
    try:
        array: Any = jnp.asarray(values) if is_traced(values) else np.asarray(values)
        require(array.dtype.kind != "c", "it is complex")
        return array if array.dtype.kind in "biuf" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
