"""A concept's boundary as quadrature follows it."""

import numpy as np

from ....measures import Density
from ....quadrature.fan import Fan
from ....quadrature.walls import Walls
from ..host import OnHost

# By dimension, as each pair of walls cuts the sectors. Fewer are allowed where no part of a wall can be left
# out: beside a curved one, or under thin smoothing.
_MOST_WALLS, _MOST_WHOLE_WALLS = {2: 64, 3: 12}, {2: 12, 3: 6}
_WIDE_NOISE = 1 / 60  # of the law's radius: so much smoothing hides nothing from tiles that ignore the walls


def matrix_of(law: Density) -> np.ndarray:
    """The matrix in x = center + matrix @ t."""
    return law.scale * (np.eye(law.dim) if law.shape is None else law.shape)


def walls_for(fn: OnHost, law: Density) -> Walls | None:
    """Where the function or the density changes, in the law's standard coordinates.

    It is None if that is not known, is too intricate, or if the function's own values are sampled.
    """
    (concept, noise, shrink), matrix = fn.sharpness, matrix_of(law)
    if law.dim not in _MOST_WALLS or concept is None or (noise > 0 and concept.sampled_dim("smooth") > 1):
        return None
    if any(factor.dim > 1 and factor.bounded for factor in law.factors):
        return None
    ends = [factor.ends for factor in law.factors for _ in range(factor.dim)]
    support = Walls.flat(np.eye(law.dim).repeat(2, axis=0)[: 2 * len(ends)], np.ravel(ends))
    walls = support.pulled_back(matrix, law.center)
    if noise < _WIDE_NOISE * shrink * law.scale * law.radius(0):
        own = concept.walls()
        own = own and own.pulled_back(shrink * matrix, shrink * law.center)
        walls = walls and own and own.joined(walls)
    most = _MOST_WHOLE_WALLS if noise or (walls and walls.ellipses) else _MOST_WALLS
    return walls if walls and walls.crossings <= most[law.dim] else None


def fan_for(fn: OnHost, law: Density, walls: Walls, degree: int) -> Fan:
    """The patches between the walls, out to where polynomials of this degree have no mass left."""
    radius = law.radius(degree)
    spread = None if law.bounded and radius == 1 and not law.factors else np.sqrt(law.radius(0) * radius) / 2

    def sign(t: np.ndarray) -> np.ndarray:
        return fn(law.at(t)) * (law.log_density(t) > -np.inf if law.factors else 1)

    return Fan(walls, radius, spread, sign if fn.sharpness.is_sign and not walls.ellipses else None)
