"""What the columns of a table mean: numbers, categories and labels. Reading files is the job of ``cli``."""

from .encoder import Encoder
from .labels import read_labels
from .table import Table

__all__ = ["Encoder", "Table", "read_labels"]
