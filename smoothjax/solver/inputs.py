"""Checks and limits on a request, and the choice of where its rows live."""

import os

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import ArrayLike
from scipy.sparse import issparse

from ..core import is_traced, require
from .backends.device import DeviceRows
from .backends.rows import COPY_ENTRIES, FeatureRows, HostRows, Rows
from .problem import Request

MAX_TERMS = 8192  # or rows, if they are fewer: the side of the matrices that are factored
MAX_WIDE_ENTRIES = 2**28  # 2 GiB: a wide matrix is copied
_UNCHANGED = jax.tree_util.Partial(lambda rows: rows)  # the feature map of a plain matrix
_ACCELERATOR_ENTRIES = 2**24  # a smaller matrix is solved on the host before a device has compiled


def as_request(
    A: ArrayLike | FeatureRows,
    y: ArrayLike,
    weights: ArrayLike | None,
    loss: str,
    penalty: ArrayLike | None,
    mesh: Mesh | None,
) -> Request:
    """The checked arguments of ``solve_l1``."""
    rows = _as_rows(A, mesh)
    count, terms = rows.shape
    y = _as_vector(y, "y", count, "row", least=-np.inf)
    factor = np.ones(count) if weights is None else _as_vector(weights, "weights", count, "row")
    if loss == "hinge":
        _require_all(np.abs(y) == 1, y, "y", "+1 or -1 for the hinge loss")
        factor = factor * y
    given = 0.0 if penalty is None else penalty
    penalty = _as_vector(given if np.ndim(given) else np.full(terms, given), "penalty", terms, "column")
    return Request(rows, y, factor, 0.0 if loss == "hinge" else -1.0, penalty)


def _as_rows(A: ArrayLike | FeatureRows, mesh: Mesh | None) -> Rows:
    """This process's rows. A request beyond the limits is refused from its shape alone."""
    X, feature_map = A if isinstance(A, FeatureRows) else (A, _UNCHANGED)
    X = _real_array(X, "A")
    shaped = X.ndim == 2 and X.size > 0
    require(shaped, f"A must be a matrix with at least one row and one column, but has shape {X.shape}")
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


def _as_vector(values: ArrayLike, name: str, length: int, each: str, least: float = 0) -> np.ndarray:
    """A finite float64 vector with one entry for each row or column of A."""
    vector = np.asarray(_real_array(values, name), float)
    wanted = f"{name} must have one entry for each {each} of A ({length:,})"
    require(vector.shape == (length,), f"{wanted}, but has shape {vector.shape}")
    _require_all(np.isfinite(vector), vector, name, "finite")
    _require_all(vector >= least, vector, name, f"at least {least}")
    return vector


def _require_all(good: np.ndarray, vector: np.ndarray, name: str, wanted: str) -> None:
    place = int(np.argmin(good))
    require(good[place], f"{name} must be {wanted}, but {name}[{place}] is {vector[place]}")


def _real_array(values: ArrayLike, name: str) -> np.ndarray:
    """A NumPy view of the values, not yet converted or read."""
    spread = isinstance(values, jax.Array) and not is_traced(values) and not values.is_fully_addressable
    require(not spread, f"{name} spans processes; pass each process its own rows, and the mesh")
    require(not issparse(values), f"{name} must be dense; pass {name}.toarray()")
    try:
        array = np.asarray(values)
        require(array.dtype.kind != "c", "it is complex")
        return array if array.dtype.kind in "biuf" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a concrete array of real numbers: {error}") from None
