"""The error of a polynomial against f(x + sigma z), from its two parts, for Propositions 9 and 16."""

import math

import numpy as np

from ...concepts import Concept
from ...core import Estimate
from .cases import TRIALS, affine, disagreement


def translation_error(
    concept: Concept, points: np.ndarray, sigma: float, rho: float, gap: float, seed: int
) -> Estimate:
    """E_z E_x |p_z(x) - f(x + sigma z)| for any p_z within ``gap`` of the smoothed concept in L1.

    By the triangle inequality it is within ``gap`` of E|T_rho f_x(z) - f_x(z)|, which is twice the chance
    that the noise changes f.
    """
    rng = np.random.default_rng(seed)
    x = points[rng.integers(len(points), size=TRIALS)]
    z, s = sigma * rng.standard_normal((2, *x.shape))
    noise = affine(disagreement(concept, x + z, x + math.sqrt(1 - rho**2) * z + rho * s), 2)
    return noise.replace(low=max(noise.low - gap, 0.0), high=noise.high + gap)
