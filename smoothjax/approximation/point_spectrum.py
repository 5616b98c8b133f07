"""A function's parts by degree on weighted points, from the polynomials that are orthonormal for them."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.linalg import solve_triangular

from ..core import require
from ..measures import Atoms
from ..polynomials import term_count, term_degrees
from ..quadrature.panels import EPS
from .best.fitter import MAX_ENTRIES_ON_ATOMS, highest_degree

MAX_WORK = 10**11  # points x terms^2 x dimensions: about a minute
_NOISE = 16 * EPS  # the relative rounding of a table of polynomials
_ENOUGH = 1e-10  # of the function's norm: a wider error is worth a second method
_UNRELIABLE = 0.01  # a direction that rounding may have turned by this angle is not used

# The weighted values of one degree's orthonormal polynomials, and how far rounding may have turned them.
_Level = tuple[np.ndarray, float]


def squared_parts(values: np.ndarray, atoms: Atoms, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Those of each degree and of the rest, and how far rounding may have moved their roots."""
    count, root = len(values), np.sqrt(atoms.weights)
    is_cube = count == 2**atoms.dim == len(np.unique(atoms.points, axis=0)) and np.ptp(root) == 0
    if is_cube and np.all(abs(atoms.points) == 1):
        squares = _fourier(values, atoms.points, degree)
        return squares, np.full(degree + 2, 4 * atoms.dim * EPS * np.sqrt(squares.sum()))
    terms = min(term_count(atoms.dim, degree), count)
    work = count * terms**2 * atoms.dim
    require(work <= MAX_WORK, f"{terms:,} terms on {count:,} points are too many; lower the degree")
    squares, lost = _split(root * values, _from_newton(atoms, degree), degree)
    if atoms.dim > 1 and lost.max() > _ENOUGH * np.sqrt(squares.sum()):
        levels = list(_arnoldi(atoms.points, np.full(count, count**-0.5), degree))
        if np.ptp(root):  # which polynomials vanish on the points does not depend on their weights
            levels = list(_arnoldi(atoms.points, root, len(levels) - 1, [q.shape[1] for q, _ in levels]))
        other = np.array(_split(root * values, levels, degree))
        squares, lost = np.where(other[1] < lost, other, [squares, lost])
    return squares, lost


def _fourier(values: np.ndarray, corners: np.ndarray, degree: int) -> np.ndarray:
    """By the fast Walsh-Hadamard transform."""
    table = np.zeros((2,) * corners.shape[1])
    table[tuple((corners.T > 0).astype(int))] = values
    for _ in range(table.ndim):
        table = np.stack([table[1] + table[0], table[1] - table[0]], axis=-1) / 2
    degrees = np.minimum(np.bitwise_count(np.arange(table.size)).astype(int), degree + 1)
    return np.bincount(degrees, table.ravel() ** 2, degree + 2)


def _split(rest: np.ndarray, levels: Iterable[_Level], degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Of a weighted table. If the levels end early, what is left may be of any later degree."""
    squares, lost = np.zeros(degree + 2), np.full(degree + 2, _NOISE * np.linalg.norm(rest))
    floor, done = lost[0], 0
    for directions, angle in levels:
        lost[done:] = max(lost[done], floor + 2 * angle * np.linalg.norm(rest))
        part = rest @ directions
        squares[done], rest, done = part @ part, rest - directions @ part, done + 1
    squares[-1] = rest @ rest
    lost[done:] += (done <= degree) * np.linalg.norm(rest)
    return squares, lost


def _from_newton(atoms: Atoms, degree: int) -> Iterator[_Level]:
    """By QR of Newton's terms. That suits the line and grids, but a scattered cloud only at low degrees."""
    count = len(atoms.weights)
    top = min(degree, highest_degree(atoms.dim, min(4 * count, MAX_ENTRIES_ON_ATOMS // count)))
    with np.errstate(over="ignore", invalid="ignore"):
        table = np.sqrt(atoms.weights)[:, None] * atoms.basis(1, top).features(atoms.points, top)
        used = np.flatnonzero(table.any(axis=0))[:count]
        table = table[:, used] / abs(table[:, used]).max(axis=0)
        directions, triangle = np.linalg.qr(table / np.linalg.norm(table, axis=0))
        inverse = solve_triangular(
            triangle + 1e-300 * np.eye(len(used)), np.eye(len(used)), check_finite=False
        )
        angles = _NOISE * np.sqrt(np.cumsum(np.sum(inverse**2, axis=0)))
    degrees = term_degrees(atoms.dim, top)[used]
    for k in range(top + 1):
        if not (angle := angles[degrees <= k][-1]) < _UNRELIABLE:
            return
        yield directions[:, degrees == k], angle


def _arnoldi(
    points: np.ndarray, root: np.ndarray, degree: int, ranks: list[int] | None = None
) -> Iterator[_Level]:
    """By Arnoldi's method: a degree's are the coordinates times the last degree's, made orthogonal."""
    centred = points - root**2 @ points
    units = centred / np.where(np.ptp(points, axis=0) > 0, abs(centred).max(axis=0), np.inf)
    span, newest, angle = root[:, None], root[:, None], _NOISE
    yield newest, angle
    for k in range(1, degree + 1):
        block = (units[:, :, None] * newest[:, None]).reshape(len(root), -1)
        noise = _NOISE * np.linalg.norm(block, axis=0).max(initial=0.0)
        for _ in range(2):  # the second pass removes the first one's rounding
            block -= span @ (span.T @ block)
        _, sizes, mixes = np.linalg.svd(np.linalg.qr(block, mode="r"), full_matrices=False)
        most = min(term_count(points.shape[1] - 1, k), len(root) - span.shape[1])
        rank = ranks[k] if ranks else min(np.count_nonzero(sizes > 4 * angle), most)
        # The products repeat one another, and what is left of the repeats shows the error so far.
        noise = max(noise, 4 * sizes[rank:].max(initial=0.0))
        if rank and not noise < _UNRELIABLE * sizes[rank - 1]:
            return
        # A combination of the block keeps each row's own digits, which a light point needs at later degrees.
        newest = block @ mixes[:rank].T / sizes[:rank]
        newest -= span @ (span.T @ newest)
        span, angle = np.hstack([span, newest]), angle + noise / sizes[:rank].min(initial=np.inf)
        yield newest, angle
