"""Checks and limits on a request, and the choice of where its rows live."""

import os
from typing import Any

import jax
import numpy as np

from .backends.device import DeviceRows
from .backends.rows import COPY_ENTRIES, FeatureRows, HostRows, Rows, blocks

MAX_TERMS = 8192  # or rows, if they are fewer: the side of the matrices that are factored
MAX_WIDE_ENTRIES = 2**28
_ACCELERATOR_ENTRIES = 2**24  # a smaller matrix is solved on the host before a device has compiled


def as_rows(A: Any, mesh: jax.sharding.Mesh | None) -> Rows:
    """This process's rows. A request beyond the limits is refused from its shape alone."""
    built = isinstance(A, FeatureRows)
    X = _real_array(A.X if built else A, "A")
    if X.ndim != 2 or not X.size:
        raise ValueError(f"A must be a matrix with at least one row and one column, but has shape {X.shape}")
    source = FeatureRows(X, A.feature_map if built else jax.tree_util.Partial(_unchanged))
    count, terms = len(X), np.shape(source.feature_map(np.asarray(X[:1], float)))[1]
    check_size(count, terms)
    large = count * terms > _ACCELERATOR_ENTRIES
    if mesh is not None or (large and jax.default_backend() != "cpu"):
        return DeviceRows(source, terms, jax.local_devices()[:1] if mesh is None else mesh.local_devices)
    if not built and X.dtype == np.float64 and (X.flags.c_contiguous or X.flags.f_contiguous):
        return HostRows(X)
    if count * terms <= COPY_ENTRIES or count <= 4 * terms:
        return HostRows(source.take(slice(None), terms))
    return DeviceRows(source, terms, jax.local_devices()[:1])


def check_size(count: int, terms: int) -> None:
    size = f"{count:,} rows x {terms:,} terms"
    if min(count, terms) > MAX_TERMS:
        raise ValueError(f"{size} is too large: use at most {MAX_TERMS:,} terms, or at most that many rows")
    if terms > count and count * terms > MAX_WIDE_ENTRIES:
        raise ValueError(
            f"{size} is too large: with more terms than rows, the matrix may have "
            f"at most {MAX_WIDE_ENTRIES:,} entries; use fewer terms"
        )
    needed = 8 * (40 * count + 10 * min(count, terms) ** 2 + 3 * count * terms * (count <= 4 * terms))
    present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else needed
    if needed > present:
        raise ValueError(
            f"{size} is too large: it needs about {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{present / 1e9:,.1f} GB; use fewer rows or terms"
        )


def as_vector(values: Any, name: str, length: int, each: str, *, signed: bool = False) -> np.ndarray:
    """A finite float64 vector with one entry for each row or column."""
    vector = np.asarray(_real_array(values, name), float)
    if vector.shape != (length,):
        raise ValueError(
            f"{name} must have one entry for each {each} ({length:,}), but has shape {vector.shape}"
        )
    require_all(np.isfinite(vector), vector, name, "finite")
    if not signed:
        require_all(vector >= 0, vector, name, "at least 0")
    return vector


def require_all(good: np.ndarray, vector: np.ndarray, name: str, wanted: str) -> None:
    if not good.all():
        place = int(np.argmin(good))
        raise ValueError(f"{name} must be {wanted}, but {name}[{place}] is {vector[place]}")


def column_sums(rows: Rows) -> np.ndarray:
    """A bound on each column's absolute sum. This pass also finds entries that cannot be worked with."""
    with np.errstate(over="ignore", invalid="ignore"):
        squares = rows.column_squares()
        suspect = np.flatnonzero(~((squares > 1e-280) & (squares < 1e280)))
        nonzero = np.zeros(len(suspect), bool)
        for block in blocks(*rows.shape) if len(suspect) else ():
            part = rows.take(block)[:, suspect]
            if not np.isfinite(part).all():
                row, column = np.argwhere(~np.isfinite(part))[0]
                raise ValueError(f"A must be finite, but A[{block.start + row}, {suspect[column]}] is not")
            nonzero |= part.any(axis=0)
    if nonzero.any():
        raise ValueError(
            f"column {suspect[nonzero][0]} of A has a length outside 1e-140 to 1e140; rescale it"
        )
    return np.sqrt(rows.shape[0] * squares)


def _real_array(values: Any, name: str) -> np.ndarray:
    """A NumPy view of the values, not yet converted or read."""
    if (
        isinstance(values, jax.Array)
        and not isinstance(values, jax.core.Tracer)
        and not values.is_fully_addressable
    ):
        raise ValueError(f"{name} spans processes; pass each process its own rows, and the mesh")
    if hasattr(values, "tocsr"):
        raise ValueError(f"{name} must be dense; pass {name}.toarray()")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("it is complex")
        return array if array.dtype.kind in "biuf" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a concrete array of real numbers: {error}") from None


def _unchanged(x: Any) -> Any:
    return x
