"""A law in one or two dimensions as the panels of a mesh along rays from the origin."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from ...core import PrecisionError
from ...integrate.mesh.panels import Panels
from ...measures.law import USE_A_SAMPLE, Law, log_sphere_area

_ANGLES = 64  # of a polar rule in the plane
_LARGEST_LOST_MASS = 0.01  # a polar rule that is further than this from total mass 1 is refused


class PolarRule(NamedTuple):
    """Nodes ``radii[i] * directions[i or 0, j]`` in v = x / rho, and the logs of their masses.

    For a density the radii are the nodes of ``panels``; for atoms there are none.
    """

    radii: np.ndarray
    directions: np.ndarray
    log_mass: np.ndarray
    panels: Panels | None

    @property
    def radial_log_mass(self) -> np.ndarray:
        return logsumexp(self.log_mass, axis=1)


def directions_in(rank: int) -> np.ndarray:
    """Equally spaced unit vectors, on the line or in the plane."""
    turns = 2 * np.pi * (np.arange(_ANGLES) + 0.3) / _ANGLES
    return np.array([[-1.0], [1.0]]) if rank == 1 else np.stack([np.cos(turns), np.sin(turns)], 1)


def polar_rule(law: Law, rho: float, degree: int, ratio: float, edges: ArrayLike = ()) -> PolarRule:
    """Out to where no polynomial of that degree has mass.

    Far panels grow by ``ratio``, and ``edges`` are further radii at which panels end.
    """
    if law.discrete:
        radii = np.maximum(np.linalg.norm(law.points / rho, axis=1), 1e-150)
        return PolarRule(
            radii, (law.points / rho / radii[:, None])[:, None], np.log(law.weights)[:, None], None
        )
    rank, unit, offset = law.dim, law.scale / rho, np.linalg.norm(law.center) / rho
    bulk, end = (offset + unit * law.radius(n) for n in (0, degree))
    start = max(0.0, 2 * offset - bulk)
    count = min(max(8, math.ceil((bulk - start) / min(4, unit * law.detail))), 400)
    near = min(unit, bulk / count) * 0.2 ** np.arange(8)  # a density may have a cusp at 0
    far = np.geomspace(bulk / 2, end, 2 + int(math.log(2 * end / bulk) / math.log(ratio)))
    own = abs(law.center[0] / rho + unit * np.asarray(law.breaks))
    cuts = np.concatenate([[0.0], np.linspace(start, bulk, count + 1), near, far, own, edges])
    panels = Panels(np.unique(np.minimum(cuts, end)))
    radii, directions = panels.nodes.ravel(), directions_in(rank)
    log_cell = np.log(panels.weights.ravel() * radii ** (rank - 1) / len(directions))
    log_mass = law.log_density_at(rho * radii[:, None, None] * directions) + log_cell[:, None]
    log_mass += rank * math.log(rho) + log_sphere_area(rank)
    if not abs(np.exp(log_mass).sum() - 1) <= _LARGEST_LOST_MASS:
        raise PrecisionError(
            "the marginal's density is too narrow, this far from 0, to be integrated in polar "
            f"coordinates: translate it and the concept toward 0, or {USE_A_SAMPLE}"
        )
    return PolarRule(radii, directions[None], log_mass, panels)
