"""Rows that repeat are solved once, with their count as a weight."""

from collections.abc import Callable

import numpy as np

from .backends.blas import product
from .backends.rows import COPY_ENTRIES, HostRows, copy_rows
from .problem import Problem

_PROBE = 1024  # rows that are looked at to decide whether to look at all


def merged(problem: Problem) -> tuple[Problem, Callable[[np.ndarray], np.ndarray]]:
    """The problem on its distinct rows, if that is much smaller, and the map back to its dual.

    Rows are compared by a random projection. A false match cannot pass the certificate.
    """
    count, terms = problem.rows.shape
    if count < 2 * _PROBE:
        return problem, np.asarray
    rng = np.random.default_rng(0)
    direction = rng.standard_normal(terms) / np.where(problem.column_sums > 0, problem.column_sums, 1)
    probe = np.sort(rng.choice(count, _PROBE, replace=False))
    if len(np.unique(product(problem.rows.take(probe), direction) + 1j * problem.target[probe])) > _PROBE - 4:
        return problem, np.asarray
    keys = problem.rows.times(direction)
    order = np.argsort(
        keys + problem.target * (np.abs(keys).max() / (np.pi * np.abs(problem.target).max() or 1))
    )
    starts = np.append(True, (np.diff(keys[order]) != 0) | (np.diff(problem.target[order]) != 0))
    distinct = np.count_nonzero(starts)
    if distinct > 0.8 * count or distinct * terms > COPY_ENTRIES:
        return problem, np.asarray
    representative = np.empty(count, int)
    representative[order] = order[starts][np.cumsum(starts) - 1]
    repeats = np.bincount(representative, minlength=count)
    index, group = np.flatnonzero(repeats), (np.cumsum(repeats > 0) - 1)[representative]
    matrix = copy_rows(problem.rows, index)
    matrix *= repeats[index, None]
    small = problem._replace(rows=HostRows(matrix), target=problem.target[index] * repeats[index])
    return small, lambda dual: dual[group]
