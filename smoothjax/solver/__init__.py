"""L1 and hinge regression on a matrix: a smooth phase, an exact phase and a certificate."""

from .certificate import Solution
from .rows import FeatureRows
from .solve import solve_l1

__all__ = ["FeatureRows", "Solution", "solve_l1"]
