"""Distances to a boundary, on the host: exact for polytopes and ellipsoids, searched for the rest."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .base import Concept
from .batching import map_points

RAYS, ROUNDS, RADII = 64, 24, 24


def polytope_distance(normals: np.ndarray, shortfall: np.ndarray) -> float:
    """The least |u| with normals @ u >= shortfall, for unit normals; infinite if there is no such u.

    This least-distance problem is dual to a nonnegative least-squares one, which is solved exactly.
    """
    from scipy.optimize import nnls

    scale = shortfall.max()
    if scale <= 0:
        return 0.0
    system, target = np.vstack([normals.T, shortfall / scale]), np.eye(normals.shape[1] + 1)[-1]
    multipliers, residual = nnls(system, target, maxiter=50 * len(normals))
    # The residual is 1 / sqrt(1 + distance^2), in units of the largest shortfall.
    return scale * np.linalg.norm(normals.T @ multipliers) / residual**2 if residual > 1e-9 else np.inf


def open_cells(normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The patterns of sides (+-1, one a row) that an open region of the hyperplane arrangement has."""
    from scipy.optimize import linprog

    def is_open(sides: list[int]) -> bool:
        used = len(sides)
        if np.linalg.matrix_rank(normals[:used]) == used:
            return True
        # The largest ball inside the region, with its radius capped.
        signs, dim = np.array(sides), normals.shape[1]
        rows = np.column_stack([-signs[:, None] * normals[:used], np.ones(used)])
        bounds = [(None, None)] * dim + [(None, 1)]
        return -linprog(-np.eye(dim + 1)[-1], rows, -signs * offsets[:used] / scale, bounds=bounds).fun > 1e-9

    scale = np.abs(offsets).max() or 1.0
    cells: list[list[int]] = [[]]
    for _ in normals:
        cells = [[*sides, side] for sides in cells for side in (-1, 1) if is_open([*sides, side])]
    return np.array(cells)


def ellipsoid_distance(radii: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The distance from each row, inside or out, to the surface sum_i (x_i / radii_i)^2 = 1.

    Its square is the largest t (sum_i x_i^2 / (t + radii_i^2) - 1) over t > -min radii^2, a concave dual
    that stays right on the axes, where the nearest point is not unique.
    """
    unit = radii.min()
    excess, squares = (radii / unit) ** 2 - 1, (points / unit) ** 2
    low, high = np.full((len(points), 1), 1e-60), np.full((len(points), 1), 1e60)
    for _ in range(64):
        middle = np.sqrt(low * high)
        rising = np.sum(squares * (excess + 1) / (middle + excess) ** 2, axis=1, keepdims=True) > 1
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    dual = (high[:, 0] - 1) * (np.sum(squares / (high + excess), axis=1) - 1)
    return unit * np.sqrt(np.maximum(dual, 0))


def search_distance(f: Concept, points: np.ndarray) -> np.ndarray:
    """For each row, the distance to the nearest point of the other class that a search along rays finds."""
    rays = np.random.default_rng(0).normal(size=(ROUNDS, RAYS // 2, f.dim))
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    reach = 100 * max(np.abs(points).max(), 1.0)
    return np.asarray(_search(f, points, np.concatenate([rays, -rays], axis=1), reach))


@jax.jit
def _search(f: Concept, points: jax.Array, rays: jax.Array, reach: jax.Array) -> jax.Array:
    def nearest(x: jax.Array) -> jax.Array:
        def flips(radii: jax.Array, directions: jax.Array) -> jax.Array:
            return jax.vmap(f._sign)(x + radii[:, None] * directions) != f._sign(x)

        def first_flip(radii: jax.Array, directions: jax.Array) -> tuple[jax.Array, jax.Array]:
            hits = jax.vmap(lambda radius: flips(jnp.full(RAYS, radius), directions))(radii)
            radius = jnp.min(jnp.where(hits, radii[:, None], jnp.inf), axis=0)

            def halve(_: int, ends: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
                middle = (ends[0] + ends[1]) / 2
                hit = flips(middle, directions)
                return jnp.where(hit, ends[0], middle), jnp.where(hit, middle, ends[1])

            ends = jnp.zeros(RAYS), jnp.where(hits.any(0), radius, 0)
            radius = jnp.where(hits.any(0), jax.lax.fori_loop(0, 32, halve, ends)[1], jnp.inf)
            return radius.min(), directions[jnp.argmin(radius)]

        def refine(best: tuple[jax.Array, jax.Array], row: tuple[Any, jax.Array]) -> Any:
            directions = best[1] + row[0] * row[1]
            directions /= jnp.linalg.norm(directions, axis=1, keepdims=True)
            found = first_flip(jnp.minimum(best[0], reach) * jnp.arange(1, RADII + 1) / RADII, directions)
            return jax.tree.map(lambda new, old: jnp.where(found[0] < best[0], new, old), found, best), None

        # Look all round at every scale, again at the scale found, and then in narrowing cones.
        best = first_flip(reach * np.geomspace(1e-8, 1, 8 * RADII), rays[0])
        widths = np.concatenate([np.full(3, 1e3), np.geomspace(0.9, 1e-3, ROUNDS - 4)])
        return jax.lax.scan(refine, best, (widths, rays[1:]))[0][0]

    return map_points(nearest, 8 * RADII * RAYS * f.dim, points)
