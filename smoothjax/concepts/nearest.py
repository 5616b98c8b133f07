"""Distances to a boundary, on the host: exact for ellipsoids and polyhedra, and otherwise searched."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flint import fmpq, fmpq_mat
from jax import Array

from ..boundary.base import Boundary
from ..core.blocks import map_points
from ..core.program import jit
from ..core.roots import narrow_brackets
from ..core.types import AnyArray

RAYS, ROUNDS, RADII = 64, 24, 24  # directions in a round, rounds, and trial distances along each direction
# Floats lose the square of the distance over the largest shortfall, so they serve up to about this ratio.
SAFE_RATIO = 1e3


def ellipsoid_distance(radii: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The distance from each row, inside or out, to the surface sum_i (x_i / radii_i)^2 = 1.

    Its square is the largest t (sum_i x_i^2 / (t + radii_i^2) - 1) over t > -min radii^2, a concave dual
    that stays right on the axes, where the nearest point is not unique.
    """
    unit = radii.min()
    excess, squares = (radii / unit) ** 2 - 1, (points / unit) ** 2

    def is_rising(log_t: np.ndarray) -> np.ndarray:
        return np.sum(squares * (excess + 1) / (np.exp(log_t) + excess) ** 2, axis=1, keepdims=True) > 1

    widest = np.full((len(points), 1), 320.0)  # the logarithm of a number whose square does not overflow
    high = np.exp(narrow_brackets(is_rising, -widest, widest, 66)[1])
    dual = (high[:, 0] - 1) * (np.sum(squares / (high + excess), axis=1) - 1)
    return unit * np.sqrt(np.maximum(dual, 0))


def distance_on_line(boundary: Boundary, points: np.ndarray) -> np.ndarray:
    """To the nearest jump that a search at every scale finds. That sees thin pieces."""
    from scipy.spatial import KDTree  # slow to import

    scales = np.geomspace(1e-30, 1e30, 31)[:, None]
    start, times, jumps, _ = boundary.cross(np.zeros(1), scales)
    found = (scales * times)[(jumps != 0) & ~np.isnan(start)[:, None]]
    return KDTree(found[:, None]).query(points)[0]


def search_distance(sign: Callable[[Array], Array], points: np.ndarray) -> np.ndarray:
    """For each row, the distance to the nearest point of the other class that a search along rays finds."""
    rays = np.random.default_rng(0).normal(size=(ROUNDS, RAYS // 2, points.shape[1]))
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    return np.asarray(_search(sign, points, np.concatenate([rays, -rays], axis=1)))


@jit
def _search(sign: Callable[[Array], Array], points: AnyArray, rays: AnyArray) -> Array:
    def nearest(x: Array) -> Array:
        farthest = 100 * jnp.maximum(jnp.abs(x).max(), 1.0)

        def flips(radii: Array, directions: Array) -> Array:
            return jax.vmap(sign)(x + radii[:, None] * directions) != sign(x)

        def first_flip(radii: Array, directions: Array) -> tuple[Array, Array]:
            hits = jax.vmap(lambda radius: flips(jnp.full(RAYS, radius), directions))(radii)
            radius = jnp.min(jnp.where(hits, radii[:, None], jnp.inf), axis=0)

            ends = jnp.zeros(RAYS), jnp.where(hits.any(0), radius, 0)
            closer = narrow_brackets(lambda middle: ~flips(middle, directions), *ends, 32)[1]
            radius = jnp.where(hits.any(0), closer, jnp.inf)
            return radius.min(), directions[jnp.argmin(radius)]

        def refine(
            best: tuple[Array, Array], row: tuple[AnyArray, AnyArray]
        ) -> tuple[tuple[Array, Array], None]:
            directions = best[1] + row[0] * row[1]
            directions /= jnp.linalg.norm(directions, axis=1, keepdims=True)
            found = first_flip(jnp.minimum(best[0], farthest) * jnp.arange(1, RADII + 1) / RADII, directions)
            return jax.tree.map(lambda new, old: jnp.where(found[0] < best[0], new, old), found, best), None

        # Look all round at every scale, again at the scale found, and then in narrowing cones.
        best = first_flip(farthest * np.geomspace(1e-8, 1, 8 * RADII), rays[0])
        widths = np.concatenate([np.full(3, 1e3), np.geomspace(0.9, 1e-3, ROUNDS - 4)])
        return jax.lax.scan(refine, best, (widths, rays[1:]))[0][0]

    return map_points(nearest, 8 * RADII * RAYS * points.shape[1], points)


def slacks(normals: np.ndarray, offsets: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The signed distance of each point from each hyperplane."""
    return (points @ normals.T - offsets) / np.hypot.reduce(normals, axis=1, initial=0)


def polytope_distance(normals: np.ndarray, offsets: np.ndarray, point: np.ndarray) -> float:
    """The distance from the point to the set normals @ x >= offsets; infinite if that is empty.

    The least |u| with A u >= s is dual to the least |r| for r = [A' ; s'] w - (0, ..., 0, 1) over w >= 0:
    |r|^2 = 1 / (1 + |u|^2) (Lawson and Hanson, Solving Least Squares Problems, chapter 23).
    """
    from scipy.optimize import nnls  # slow to import

    shortfall = -slacks(normals, offsets, point)
    scale = shortfall.max()
    if scale <= 0:
        return 0.0
    near = shortfall > -SAFE_RATIO * scale  # the others cannot bind within the safe distance
    units = normals[near] / np.hypot.reduce(normals[near], axis=1, initial=0)[:, None]
    system = np.vstack([units.T, shortfall[near] / scale])
    weights, residual = nnls(system, 1.0 * (np.arange(len(system)) == len(point)), maxiter=50 * len(units))
    if residual * SAFE_RATIO > 1:
        return scale * np.linalg.norm(units.T @ weights) / residual**2
    exact = _fractions(offsets[:, None]) - _fractions(normals) * _fractions(point[:, None])
    return _exact_distance(_fractions(normals), exact)


def open_cells(normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The patterns of sides (+-1, one a row) that an open region of the hyperplane arrangement has."""

    def is_open(sides: list[int]) -> bool:
        used = len(sides)
        if independent[used - 1]:
            return True
        # It is open if some (x, w) with w >= 1 has side (normal @ x - offset w) >= 1 for every plane.
        rows = np.array(sides)[:, None] * np.column_stack([normals, -offsets])[:used]
        rows = np.vstack([rows, np.arange(rows.shape[1]) == normals.shape[1]])
        return _exact_distance(_fractions(rows), _fractions(np.ones((used + 1, 1)))) < np.inf

    independent = [np.linalg.matrix_rank(normals[: last + 1]) > last for last in range(len(normals))]
    cells: list[list[int]] = [[]]
    for _ in normals:
        cells = [[*sides, side] for sides in cells for side in (-1, 1) if is_open([*sides, side])]
    return np.array(cells)


def _fractions(matrix: np.ndarray) -> fmpq_mat:
    return fmpq_mat([[fmpq(*entry.as_integer_ratio()) for entry in row] for row in matrix.tolist()])


def _exact_distance(normals: fmpq_mat, shortfall: fmpq_mat) -> float:
    """The least |u| with normals u >= shortfall, by Lawson and Hanson's active set method on the dual."""
    gram, count = normals * normals.transpose() + shortfall * shortfall.transpose(), normals.nrows()
    weights: dict[int, fmpq] = {}
    while True:
        gains = [shortfall[i, 0] - sum(gram[i, j] * w for j, w in weights.items()) for i in range(count)]
        if max(gains) <= 0:
            break
        weights[gains.index(max(gains))] = fmpq(0)
        while True:
            block = fmpq_mat([[gram[i, j] for j in weights] for i in weights])
            solved = block.solve(fmpq_mat([[shortfall[i, 0]] for i in weights])).entries()
            aims = dict(zip(weights, solved, strict=True))
            # Go towards that solution, as far as no weight turns negative.
            step = min([weights[i] / (weights[i] - aim) for i, aim in aims.items() if aim < 0], default=1)
            moved = {i: w + step * (aims[i] - w) for i, w in weights.items()}
            weights = {i: w for i, w in moved.items() if w > 0}
            if step == 1:
                break
    reached = sum((shortfall[i, 0] * w for i, w in weights.items()), fmpq(0))  # 1 - |r|^2
    return np.inf if reached == 1 else float(reached / (1 - reached)) ** 0.5
