"""Numbers as people write them. A cell must prove a decimal mark or a thousands separator."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .table import Table

_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_UNGROUPED = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# Groups of three digits, or the Indian 12,34,567.
_GROUPED = re.compile(rf"[-+]?[1-9](\d{{0,2}}([,{_SPACERS}]\d{{3}})+|\d?(,\d\d)+,\d{{3}})(\.\d*)?")
_AMBIGUOUS = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_UNIT = re.compile(
    r"(?P<sign>[-+]?)(?P<before>[$€£¥₹]?)\s?(?P<number>[^a-z]*?\d)\s?(?P<after>[%$€£¥₹]|[a-z°µ][a-z/]{0,7})?",
    re.I,
)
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


def split_unit(cell: str) -> tuple[str, str]:
    """The number and the unit of a cell such as $12, 3.5% or 70 kg; else the cell, and no unit."""
    match = _WITH_UNIT.fullmatch(cell)
    if not match or not is_number(match["number"]):
        return cell, ""
    return match["sign"] + match["number"], match["before"] + (match["after"] or "")


def proved_notation(table: Table, units: Mapping[str, str]) -> Notation:
    """The notation of the columns that have these units, if the user named none.

    0.25 or 0,25 proves the mark, and 1,250.5 or 1.250.000 proves both.
    """
    if table.decimal:
        return Notation(table.decimal, True)
    numbers = {
        name: [split_unit(cell)[0] for cell in table.texts(name)] if unit else table.texts(name)
        for name, unit in units.items()
        if name not in table.stored_as_numbers and not isinstance(table.column(name), np.ndarray)
    }
    proofs = {cell for cells in numbers.values() for cell in cells if not _AMBIGUOUS.fullmatch(cell)}
    for mark, other in (".,", ",."):
        if any(other in cell and Notation(mark, True).reads(cell) for cell in proofs):
            return Notation(mark, True)
        if any(mark in cell and Notation(mark).reads(cell) for cell in proofs):
            return Notation(mark)
    remedy = "name the decimal mark with --decimal" if table.is_file else "convert the column to numbers"
    for name, cells in numbers.items():
        for index, cell in enumerate(cells):
            if is_ambiguous(table, cell):
                raise table.fault(name, index, f"{cell!r} is ambiguous; {remedy}")
    return Notation()
