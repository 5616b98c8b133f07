"""L1, quantile and hinge regression on a matrix: a smooth phase, an exact phase and a certificate."""

from .backends.rows import FeatureRows
from .solution import Solution
from .solve import solve_l1

__all__ = ["FeatureRows", "Solution", "solve_l1"]
