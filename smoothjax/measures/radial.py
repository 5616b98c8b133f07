"""The law of |x|, for a marginal that rotations leave as it is."""

import math

import numpy as np

from .law import Density
from .located import LEVELS, Located
from .probed import line_law
from .tails import NEGLIGIBLE

_GRID = 4096  # radii at which the mass is sought, and then tabulated
_NEAREST = 1e-30  # to 0, relative to the typical length: at 0 itself the profile may have a pole


def signed_length_law(law: Density) -> Density | None:
    """The law on the line of |x| with a random sign, if rotations leave the law as it is."""
    if law._radial is None:
        return None
    profile, farthest, dim, scale = law._radial.profile, law._radial.farthest, law.dim, law.scale
    radii = np.geomspace(1e-12, 1.0, _GRID) * law.radius(0)
    for _ in range(2):  # in high dimension the mass lies in a thin shell: zoom in on it
        log_masses = profile(radii) + dim * np.log(radii)
        first, last = np.flatnonzero(log_masses > log_masses.max() - NEGLIGIBLE)[[0, -1]]
        below = np.cumsum(np.exp(log_masses - log_masses.max()))
        landmarks = np.interp(LEVELS * below[-1], below, radii)
        radii = np.geomspace(radii[max(first - 1, 0)], radii[min(last + 1, _GRID - 1)], _GRID)
    typical, end = np.median(landmarks), scale if law.bounded else math.inf

    def log_density(x: np.ndarray) -> np.ndarray:
        r = np.clip(abs(x) / scale, _NEAREST * typical, farthest)
        return np.where(r < farthest, profile(r) + (dim - 1) * np.log(r / typical), -np.inf)

    return line_law(log_density, Located((-end, end), scale * np.append(-landmarks[::-1], landmarks)))
