"""A function's parts by degree on weighted points, from the polynomials that are orthonormal for them."""

import functools
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.linalg import eigh_tridiagonal, solve_triangular

from ..core import require
from ..integrate.mesh.panels import EPS
from ..measures import Atoms
from ..measures.discrete import Binomials
from ..polynomials import term_degrees
from .fitter import MAX_ENTRIES_ON_ATOMS
from .points.arnoldi import MAX_WORK, NOISE, UNRELIABLE, Level, orthonormal_levels, work_of
from .symmetry import highest_degree
from .terms import weighted_terms

_ENOUGH = 1e-10  # of the function's norm: a wider error is worth a second method
_LARGEST_BLOCK = 2000  # bits whose whole transform takes under a second


def squared_parts(values: np.ndarray, atoms: Atoms, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Those of each degree and of the rest, and how far rounding may have moved their roots."""
    count, root = len(values), np.exp(atoms.log_weights / 2)
    cube = atoms if isinstance(atoms, Binomials) else Binomials((1,) * atoms.dim, 0.5)
    if 2 < 2**cube.dim <= count and max(cube.sizes) <= _LARGEST_BLOCK and _are_equal(atoms, cube):
        squares = _fourier(values, cube, degree)
        return squares, np.full(degree + 2, 4 * sum(cube.sizes) * EPS * np.sqrt(squares.sum()))
    refusal = f"degree {degree} on {count:,} points in {atoms.dim} dimension(s) is too much work; lower it"
    require(work_of(atoms.points, degree) <= MAX_WORK, refusal)
    squares, lost = _split(root * values, _from_newton(atoms, degree), degree)
    if atoms.dim > 1 and lost.max() > _ENOUGH * np.sqrt(squares.sum()):
        other = np.array(_split(root * values, orthonormal_levels(atoms.points, root, degree), degree))
        squares, lost = np.where(other[1] < lost, other, [squares, lost])
    return squares, lost


def _are_equal(atoms: Atoms, cube: Binomials) -> bool:
    return cube.can_list and np.array_equal(atoms.points, cube.points) and all(atoms.weights == cube.weights)


def _fourier(values: np.ndarray, cube: Binomials, degree: int) -> np.ndarray:
    """A block at a time. For blocks of one bit, that is the fast Walsh-Hadamard transform."""
    for size in cube.sizes:
        values = values.reshape(size + 1, -1).T @ _krawtchouk(size, cube.bias)
    degrees = functools.reduce(np.add.outer, (np.arange(size + 1) for size in cube.sizes))
    return np.bincount(np.minimum(degrees, degree + 1).ravel(), values.ravel() ** 2, degree + 2)


def _krawtchouk(size: int, bias: float) -> np.ndarray:
    """The orthonormal polynomials of a block's count, times its weights: a column for each degree.

    They are the eigenvectors of drawing a random bit afresh, whose eigenvalues are evenly spaced.
    """
    ones, spread = np.arange(size + 1), (bias * (1 - bias)) ** 0.5
    if size == 1:  # which is exact, with no bias
        return np.array([[1 - bias, -spread], [bias, spread]])
    changes = bias * (size - ones) + (1 - bias) * ones, -spread * np.sqrt(ones[1:] * ones[:0:-1])
    return np.exp(Binomials([size], bias).log_weights / 2)[:, None] * eigh_tridiagonal(*changes)[1]


def _split(rest: np.ndarray, levels: Iterable[Level], degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Of a weighted table. If the levels end early, what is left may be of any later degree."""
    squares, lost = np.zeros(degree + 2), np.full(degree + 2, NOISE * np.linalg.norm(rest))
    floor, done = lost[0], 0
    for directions, angle in levels:
        lost[done:] = max(lost[done], floor + 2 * angle * np.linalg.norm(rest))
        part = rest @ directions
        squares[done], rest, done = part @ part, rest - directions @ part, done + 1
    squares[-1] = rest @ rest
    lost[done:] += (done <= degree) * np.linalg.norm(rest)
    return squares, lost


def _from_newton(atoms: Atoms, degree: int) -> Iterator[Level]:
    """By QR of Newton's terms. That suits the line and grids, but a scattered cloud only at low degrees."""
    count = len(atoms.weights)
    top = min(degree, highest_degree(atoms.dim, min(4 * count, MAX_ENTRIES_ON_ATOMS // count)))
    with np.errstate(over="ignore", invalid="ignore"):
        table = weighted_terms(atoms.basis(1, top), atoms.points, top, atoms.log_weights / 2)
        used = np.flatnonzero(table.any(axis=0))[:count]
        table = table[:, used] / abs(table[:, used]).max(axis=0)
        directions, triangle = np.linalg.qr(table / np.linalg.norm(table, axis=0))
        inverse = solve_triangular(
            triangle + 1e-300 * np.eye(len(used)), np.eye(len(used)), check_finite=False
        )
        angles = NOISE * np.sqrt(np.cumsum(np.sum(inverse**2, axis=0)))
    degrees = term_degrees(atoms.dim, top)[used]
    for k in range(top + 1):
        if not (angle := angles[degrees <= k][-1]) < UNRELIABLE:
            return
        yield directions[:, degrees == k], angle
