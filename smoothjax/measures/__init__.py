"""Marginals, and the rules that integrate against them."""

from .ball import UniformBall
from .discrete import Empirical, Hypercube
from .gaussian import Gaussian
from .marginal import Atoms, Density, Marginal
from .smoothed import Smoothed
from .subexponential import SubExponential

__all__ = [
    "Atoms",
    "Density",
    "Empirical",
    "Gaussian",
    "Hypercube",
    "Marginal",
    "Smoothed",
    "SubExponential",
    "UniformBall",
]
