"""Boolean concepts, one family a file, each with its own closed forms."""

from .ball import Ball
from .base import Concept, Function
from .boolean import Both, Complement
from .box import Box, Parity
from .cube import Symmetric
from .custom import CustomConcept
from .ellipsoid import Ellipsoid
from .embedded import Embedded
from .halfspace import Halfspace, Slab
from .polytope import HalfspaceFunction, Intersection
from .threshold import PolynomialThreshold
