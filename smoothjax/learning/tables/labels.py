"""The columns of a table that hold its labels and its groups."""

import math

import numpy as np

from .numbers import Notation, is_ambiguous, is_code
from .spelling import MISSING, canonical, plain, usual_spellings
from .table import Table


def read_labels(table: Table, name: str, *, as_text: bool) -> np.ndarray:
    """Numbers if the column holds numbers, else text. ``as_text`` takes each label exactly as written."""
    cells = table.texts(name)
    if "" in cells:
        raise table.fault(name, cells.index(""), "the label is empty")
    if as_text:
        return np.array(cells)
    usual = usual_spellings(cells, canonical)
    cells = [usual[cell] for cell in cells]
    numbers = np.array([Notation().value(cell.replace(",", ".")) for cell in cells])
    mostly_numbers = 2 * np.isfinite(numbers).sum() > len(cells)
    similar = usual_spellings(cells, plain)
    remedy = f"if it is a class of its own, pass --categorical {name!r}"
    for index, (cell, number) in enumerate(zip(cells, numbers, strict=True)):
        if cell.lower() in MISSING or (mostly_numbers and math.isnan(number)):
            raise table.fault(name, index, f"{cell!r} looks like a missing or mistyped label; {remedy}")
        if similar[cell] != cell and not number.is_integer():
            cause = f"{cell!r} differs from {similar[cell]!r} only in case, Unicode form or its ending"
            raise table.fault(name, index, f"{cause}, such as a full stop or a zero; {remedy}")
    if not mostly_numbers or any(is_code(cell) or is_ambiguous(table, cell) for cell in similar):
        return np.array(cells)
    return numbers.astype(np.int64) if np.all((numbers % 1 == 0) & (abs(numbers) < 2**53)) else numbers


def read_groups(table: Table, name: str) -> np.ndarray:
    """Each row's group. Spellings of one name are one group, since to split a group flatters a model."""
    cells = table.texts(name)
    if "" in cells:
        raise table.fault(name, cells.index(""), "the group is empty")
    return np.array(list(map(plain, cells)))
