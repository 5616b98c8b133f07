"""Numbers as people write them. A cell must prove a decimal mark or a thousands separator."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .spelling import BOOLEANS
from .table import Table

_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_UNGROUPED = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# Groups of three digits, or the Indian 12,34,567.
_GROUPED = re.compile(rf"[-+]?[1-9](\d{{0,2}}([,{_SPACERS}]\d{{3}})+|\d?(,\d\d)+,\d{{3}})(\.\d*)?")
_AMBIGUOUS = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}")
_SWAP_MARKS = str.maketrans(".,", ",.")
_DROP_SEPARATORS = str.maketrans("", "", "," + _SPACERS)


class Notation(NamedTuple):
    """A decimal mark, and whether the other mark is known to separate thousands."""

    mark: str = "."
    grouped: bool = False

    def value(self, cell: str) -> float:
        """The number in a cell, or NaN."""
        text = cell.replace("\N{MINUS SIGN}", "-")
        if self.mark == ",":
            text = text.translate(_SWAP_MARKS)
        if _UNGROUPED.fullmatch(text):
            return float(text)
        if _GROUPED.fullmatch(text) and (self.grouped or "," not in text):
            return float(text.translate(_DROP_SEPARATORS))
        return math.nan

    def reads(self, cell: str) -> bool:
        """Whether the cell is a number in this notation."""
        return not math.isnan(self.value(cell))


def is_number(cell: str) -> bool:
    """Whether the cell is a number in some notation."""
    return Notation(".", True).reads(cell) or Notation(",", True).reads(cell)


def is_code(cell: str) -> bool:
    """Whether the cell would not survive as a number: it has a leading zero, or too many digits."""
    return bool(re.match(r"0\d|[-+]?\d{16}", cell))


def is_ambiguous(table: Table, cell: str) -> bool:
    """Whether the cell's only mark may as well separate thousands, as in 1,250."""
    return bool(_AMBIGUOUS.fullmatch(cell)) and ("," in cell or table.may_group_with_points)


def proved_notation(table: Table, names: Sequence[str]) -> Notation:
    """The notation of these columns: 0.25 or 0,25 proves the mark, and 1,250.5 or 1.250.000 proves both."""
    names = [name for name in names if name not in table.stored_as_numbers]
    proofs = {cell for name in names for cell in table.column(name) if not _AMBIGUOUS.fullmatch(cell)}
    for mark, other in (".,", ",."):
        if any(other in cell and Notation(mark, True).reads(cell) for cell in proofs):
            return Notation(mark, True)
        if any(mark in cell and Notation(mark).reads(cell) for cell in proofs):
            return Notation(mark)
    for name in names:
        for index, cell in enumerate(table.column(name)):
            if is_ambiguous(table, cell):
                raise table.fault(name, index, f"{cell!r} is ambiguous; name the decimal mark with --decimal")
    return Notation()


def read_numbers(table: Table, name: str, notation: Notation) -> np.ndarray:
    """A column of finite numbers, in which true is 1 and false is 0."""
    cells = table.column(name)
    notation = Notation() if name in table.stored_as_numbers else notation
    values = np.array([BOOLEANS[c.lower()] if c.lower() in BOOLEANS else notation.value(c) for c in cells])
    bad = np.flatnonzero(~np.isfinite(values))
    if not len(bad):
        return values
    cell = cells[bad[0]]
    cause = f"{cell!r} is not a finite number" if cell else "the cell is empty"
    if is_number(cell) and not notation.reads(cell):
        cause += " with a decimal comma" if notation.mark == "," else " with a decimal point"
        if _AMBIGUOUS.fullmatch(cell):
            cause += f"; if its mark separates thousands, pass --decimal {notation.mark!r}"
    elif len(bad) == len(cells):
        cause += f"; the column holds no numbers (learn takes --categorical {name!r} or --ignore {name!r})"
    elif len(bad) > 1:
        cause += f" ({len(bad):,} such cells in this column)"
    raise table.fault(name, bad[0], cause)
