"""Functions on the Boolean cube."""

from .blocks import as_table, by_blocks, by_parameters, for_bias, in_most_bits
from .table import CubeTable, Symmetric
