"""Marginals and proposals, behind one public protocol."""

from .ball import UniformBall as UniformBall
from .discrete import Empirical as Empirical
from .discrete import Hypercube as Hypercube
from .gaussian import Gaussian as Gaussian
from .law import Atoms as Atoms
from .law import Density as Density
from .marginal import Marginal as Marginal
from .smoothed import Smoothed as Smoothed
from .subexponential import SubExponential as SubExponential
