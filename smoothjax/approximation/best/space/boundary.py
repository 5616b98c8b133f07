"""A concept's boundary as quadrature follows it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ....measures import Density
from ....quadrature.fan import Fan
from ....quadrature.tiles import Table, Tiles
from ....quadrature.walls import Walls
from ..host import OnHost

# By dimension, as each pair of walls cuts the sectors. Fewer are allowed where no part of a wall can be left
# out: beside a curved one, or under thin smoothing.
_MOST_WALLS, _MOST_WHOLE_WALLS = {2: 64, 3: 12}, {2: 12, 3: 6}
_FAR = 10.0  # times a law's bulk: beyond it lie only heavy tails
_WIDE_NOISE = 1 / 60  # of the law's radius: so much smoothing hides nothing from tiles that ignore the walls


def matrix_of(law: Density) -> np.ndarray:
    """The matrix in x = center + matrix @ t."""
    return law.scale * (np.eye(law.dim) if law.shape is None else law.shape)


def _own_walls(law: Density) -> Walls:
    """Where a factor of a product ends or has a crease, in the product's standard coordinates."""
    normals, offsets, axis = [], [], 0
    for factor in law.factors:
        places = np.append(factor.ends, factor.creases) - factor.center[0]
        offsets += list(places / (factor.scale * factor.bulk * np.sqrt(len(law.factors))))
        normals, axis = normals + [np.eye(law.dim)[axis]] * len(places), axis + factor.dim
    return Walls.flat(np.reshape(normals, (-1, law.dim)), offsets)


def walls_for(fn: OnHost, law: Density) -> Walls | None:
    """Where the function or the density changes, in the law's standard coordinates.

    It is None if that is not known, is too intricate, or if the function's own values are sampled.
    """
    (concept, noise, shrink), matrix = fn.sharpness, matrix_of(law)
    if law.dim not in _MOST_WALLS or concept is None or (noise > 0 and concept.sampled_dim("smooth") > 1):
        return None
    if any(factor.dim > 1 and factor.bounded for factor in law.factors):
        return None
    walls: Walls | None = _own_walls(law)
    if noise < _WIDE_NOISE * shrink * law.scale * law.bulk:
        own = concept.walls()
        own = own and own.pulled_back(shrink * matrix, shrink * law.center)
        walls = walls and own and own.joined(walls)
    most = _MOST_WHOLE_WALLS if noise or (walls and walls.ellipses) else _MOST_WALLS
    return walls if walls and walls.crossings <= most[law.dim] else None


class Nodes(NamedTuple):
    """In the tiles ``numbers``: the points, the mass that each would give its tile, and the values."""

    numbers: Int[np.ndarray, " tiles"]
    x: Float[np.ndarray, "tiles nodes dim"]
    mass: Table
    values: Table


class Patchwork:
    """A function on the patches between its walls, out to where polynomials of a degree have no mass left.

    It remembers the values on every tile, since the fits of a curve halve the patches in much the same way.
    """

    def __init__(self, fn: OnHost, law: Density, walls: Walls, degree: int) -> None:
        self.fn, self.law, radius = fn, law, law.radius(degree)
        fills_ball = law.bounded and radius == 1 and not law.factors
        spread = None if fills_ball else np.sqrt(law.bulk * min(radius, _FAR * law.bulk)) / 2
        self.fan = Fan(
            walls, radius, spread, self._sign if fn.sharpness.is_sign and not walls.ellipses else None
        )
        self._values: dict[bytes, np.ndarray] = {}

    def nodes(self, tiles: Tiles, index: np.ndarray, places: np.ndarray) -> Nodes:
        """Those tiles, tabulated at the same ``places`` on each axis as in every other call."""
        t, volumes = tiles.grid(index, places)
        x = self.law.at(t)
        keys = [row.tobytes() for row in np.column_stack([tiles.patches, tiles.low, tiles.width])[index]]
        if new := [row for row, key in enumerate(keys) if key not in self._values]:
            self._values.update(zip((keys[row] for row in new), self.fn(x[new]), strict=True))
        values = np.array([self._values[key] for key in keys])
        return Nodes(index, x, volumes * np.exp(self.law.log_density(t)), values)

    def _sign(self, t: np.ndarray) -> np.ndarray:
        """It changes with the concept and across the law's own walls, and is 0 outside the support."""
        if not self.law.factors:
            return self.fn(self.law.at(t))
        normals, offsets, _ = _own_walls(self.law)
        is_inside = self.law.log_density(t) > -np.inf
        sides = (t @ normals.T > offsets) @ (2 + np.arange(len(offsets)))
        return (self.fn(self.law.at(t)) + 2 + 4 * sides) * is_inside
