"""What the motion of a function's jumps does to a fit whose polynomial is held fixed.

Lines cross the jumps. Where a crossing moves on, the loss beyond it becomes the loss before it, and
``boundary.motion`` says how far it moves with each parameter.
"""

from typing import NamedTuple, cast

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PyTree

from ...boundary.base import Boundary
from ...boundary.composite import Mapped
from ...boundary.motion import moving_times
from ...boundary.traced import TracedBoundary
from ...boundary.walls import Walls
from ...concepts.base import Function
from ...concepts.real import Subject, as_function
from ...core.program import jit
from ...core.types import AnyArray
from ...integrate.lines.adaptive import break_times
from ...integrate.lines.directions import draw_lines
from ...integrate.mesh.fan import Fan
from ...integrate.mesh.survey import INSET, spacing
from ...integrate.mesh.tiles import unit_grid
from ...measures import Density
from ..fitter import Fitter
from ..targets import Fit, UserFunction, values_of
from .optimality import Response, integrands

_RAYS = {2: 256, 3: 24}  # on each axis of a sector, for an integral over the boundary
_APEXES = 32  # tried, for one that is clear of the planes
_RANDOM_LINES, _MORE_LINES = 4096, 16  # and a factor, in the dimensions below
_NOISY_DIMS = range(5, 65)  # in fewer, those lines suffice; in more, they would fill the memory
_BESIDE = 1e-11  # in standard coordinates: how far from a crossing the values on its two sides are read


class Crossed(NamedTuple):
    """Points on the jumps and the lines' directions there, both in the law's standard coordinates.

    ``rates`` has a row for each of a `Response`: its change as each point moves one unit along its line.
    """

    points: np.ndarray
    directions: np.ndarray
    rates: np.ndarray


def derivatives_by_jumps(fitter: Fitter, fit: Fit, response: Response, moving: PyTree[bool]) -> np.ndarray:
    """The rows of the response, with a column for each entry of the ``moving`` leaves of the function."""
    law = fitter.law
    assert isinstance(law, Density)
    if law.dim == 1:
        crossed = _on_the_line(fitter, fit, law, response)
    else:
        lines = _rays_to_walls(fitter, fit, law) if fitter.walls else _random_lines(fitter, fit, law)
        crossed = _in_space(fitter, fit, law, *lines)
    if not crossed.rates.any():
        return np.zeros(())
    is_random = law.dim > 1 and not fitter.walls
    leaves = _pull_back(*eqx.partition(fitter.fn.fn, moving), law.center, law.matrix, crossed, is_random)
    return np.hstack([np.reshape(leaf, (len(crossed.rates), -1)) for leaf in jax.tree.leaves(leaves)])


@jit
def _pull_back(
    moving: PyTree, fixed: PyTree, center: AnyArray, matrix: AnyArray, crossed: Crossed, is_random: bool
) -> PyTree:
    def changes(moving: PyTree) -> jax.Array:
        boundary = Mapped(_boundary(eqx.combine(moving, fixed), len(center)), center, matrix)
        masses = abs(crossed.rates).sum(axis=0)
        times = moving_times(
            boundary, crossed.points, crossed.directions, 0 * masses, masses, squarely=is_random
        )
        return crossed.rates @ times

    return jax.jacrev(changes)(moving)


def _boundary(fn: UserFunction, dim: int) -> Boundary:
    while isinstance(fn, Function) and not isinstance(fn, Subject):  # smoothed by no noise
        fn = fn.concept  # type: ignore[attr-defined]
    return as_function(fn, dim)._boundary()


def _on_the_line(fitter: Fitter, fit: Fit, law: Density, response: Response) -> Crossed:
    """The fit has found the jumps."""
    places = np.unique(fit.jumps)
    if not len(places):
        return Crossed(*np.empty((3, 0, 1)))
    beside = 2 * INSET * spacing(places) * np.array([[-1], [1]])
    halfway = places[:-1] / 2 + places[1:] / 2  # a jump may be listed twice, a few floats apart
    sides = np.clip(places + beside, np.append(-np.inf, halfway), np.append(halfway, np.inf))
    sides = fitter.fn(sides[..., None])
    before, beyond = (integrands(fit, fitter.norm, law, places, side) for side in sides)
    rates = response.pull @ (before - beyond).T[: response.pull.shape[1]] * law.matrix.item()
    return Crossed(law.standard(places[:, None]), np.ones((len(places), 1)), rates)


def _in_space(
    fitter: Fitter, fit: Fit, law: Density, points: np.ndarray, directions: np.ndarray, areas: np.ndarray
) -> Crossed:
    """Each crossing stands for one of the ``areas``, measured across its line."""
    masses = areas * np.exp(law.log_density(points))
    kept = (masses > 0) & (np.linalg.norm(points, axis=1) <= (1 if law.bounded else np.inf))
    points, directions, masses = points[kept], directions[kept], masses[kept]
    if not len(points):
        return Crossed(points, directions, masses[None])
    sides = fitter.fn(law.at(points + _BESIDE * np.stack([-directions, directions])))
    residuals = sides - values_of(fit.polynomial, law.at(points))
    before, beyond = abs(residuals) if fitter.norm == "l1" else residuals**2 / (2 * fit.error.value or 1.0)
    is_jump = abs(sides[1] - sides[0]) > _BESIDE**0.5 * abs(residuals).max()  # and not a kink
    return Crossed(points, directions, (is_jump * (before - beyond) * masses)[None])


def _rays_to_walls(fitter: Fitter, fit: Fit, law: Density) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rays from an apex that is clear of the planes, and inside an ellipse, so that few graze a wall."""
    concept, _, shrink = fitter.fn.blurred
    own = concept.walls() if concept else None
    assert own is not None
    apex = _apex(cast(Walls, own.pulled_back(shrink * law.matrix, shrink * law.center)), law)
    walls = cast(Walls, own.pulled_back(shrink * law.matrix, shrink * law.at(apex)))
    sign = None if walls.ellipses else lambda t: fitter.fn(law.at(apex + t))
    rays, solid_angles = _rays(Fan(walls, np.inf, 1.0, sign))
    times = _distinct(walls.times(rays))
    ray, slot = np.nonzero((times > 0) & (times < 2 * law.radius(2 * fit.polynomial.degree)))
    times = times[ray, slot]
    return apex + times[:, None] * rays[ray], rays[ray], solid_angles[ray] * times ** (law.dim - 1)


def _random_lines(fitter: Fitter, fit: Fit, law: Density) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lines of a Gaussian as wide as the fit's sample, and the breaks of the function on them."""
    count = _RANDOM_LINES * (_MORE_LINES if law.dim in _NOISY_DIMS else 1)
    lines, across = draw_lines(law.dim, count, fitter.seed), law.dim - 1
    spread = float(np.median(np.linalg.norm(law.standard(fit.points), axis=-1))) / across**0.5
    origins, directions = lines.origins.reshape(-1, law.dim), lines.directions.reshape(-1, law.dim)
    times = _distinct(np.asarray(_search(fitter.fn.fn, law.center, spread * law.matrix, origins, directions)))
    densities = np.exp(-np.sum(origins**2, axis=1) / 2) / (np.sqrt(2 * np.pi) * spread) ** across
    areas = lines.weights.ravel() / lines.weights.sum() / densities
    line, slot = np.nonzero(np.isfinite(times))
    return (
        spread * (origins[line] + times[line, slot, None] * directions[line]),
        directions[line],
        areas[line],
    )


@jit
def _search(
    fn: UserFunction, center: AnyArray, matrix: AnyArray, origins: AnyArray, directions: AnyArray
) -> jax.Array:
    subject = as_function(fn, len(center))
    boundary = TracedBoundary.trace(lambda s: subject(center + matrix @ s), len(center), 0, ())
    return break_times(boundary, origins, directions)


def _distinct(times: np.ndarray) -> np.ndarray:
    """Each row sorted, with inf in place of a time that repeats, where two levels share a jump."""
    times = np.sort(times, axis=-1)
    with np.errstate(invalid="ignore"):
        return np.where(np.diff(times, prepend=-np.inf) > _BESIDE, times, np.inf)


def _apex(walls: Walls, law: Density) -> np.ndarray:
    """Of some points near the middle of the first ellipse, or of the law, the farthest from every plane."""
    center, matrix = (*walls.ellipses, (np.zeros(law.dim), np.eye(law.dim) * 8 / law.bulk))[0]
    points = (
        center + np.random.default_rng(0).uniform(-0.4, 0.4, (_APEXES, law.dim)) @ np.linalg.inv(matrix).T
    )
    return points[abs(points @ walls.normals.T - walls.offsets).min(axis=1, initial=np.inf).argmax()]


def _rays(fan: Fan) -> tuple[np.ndarray, np.ndarray]:
    """Directions, crowded toward the edges of each sector, and the solid angle that each stands for."""
    angles = np.pi * (np.arange(_RAYS[fan.dim]) + 0.5) / _RAYS[fan.dim]
    rays, sizes = fan.rays(np.arange(len(fan.sectors)), unit_grid(np.sin(angles / 2) ** 2, fan.dim - 1)[None])
    weights = unit_grid(np.sin(angles) / np.sin(angles).sum(), fan.dim - 1).prod(axis=1)
    return rays.reshape(-1, fan.dim), (sizes * weights).ravel()
