"""Boolean concepts, one family a file, each with its own closed forms."""

from .ball import Ball
from .base import Concept
from .box import Box, Parity
from .embedded import Embedded
from .halfspace import Halfspace, Slab

__all__ = ["Ball", "Box", "Concept", "Embedded", "Halfspace", "Parity", "Slab"]
