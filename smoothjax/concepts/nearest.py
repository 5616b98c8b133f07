"""Distances to a boundary, on the host: exact for ellipsoids, searched for a concept with no closed form."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .base import Concept
from .batching import map_points

RAYS, ROUNDS, RADII = 64, 24, 24


def ellipsoid_distance(radii: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The distance from each row, inside or out, to the surface sum_i (x_i / radii_i)^2 = 1.

    Its square is the largest t (sum_i x_i^2 / (t + radii_i^2) - 1) over t > -min radii^2, a concave dual
    that stays right on the axes, where the nearest point is not unique.
    """
    unit = radii.min()
    excess, squares = (radii / unit) ** 2 - 1, (points / unit) ** 2
    low, high = np.full((len(points), 1), 1e-140), np.full((len(points), 1), 1e140)
    for _ in range(66):
        middle = np.sqrt(low * high)
        rising = np.sum(squares * (excess + 1) / (middle + excess) ** 2, axis=1, keepdims=True) > 1
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    dual = (high[:, 0] - 1) * (np.sum(squares / (high + excess), axis=1) - 1)
    return unit * np.sqrt(np.maximum(dual, 0))


def search_distance(f: Concept, points: np.ndarray) -> np.ndarray:
    """For each row, the distance to the nearest point of the other class that a search along rays finds."""
    rays = np.random.default_rng(0).normal(size=(ROUNDS, RAYS // 2, f.dim))
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    return np.asarray(_search(f, points, np.concatenate([rays, -rays], axis=1)))


@jax.jit
def _search(f: Concept, points: jax.Array, rays: jax.Array) -> jax.Array:
    def nearest(x: jax.Array) -> jax.Array:
        reach = 100 * jnp.maximum(jnp.abs(x).max(), 1.0)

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
