"""From a table's text to numbers and labels. No cell is guessed at, and no row is dropped."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from .tables import Table

MAX_CATEGORIES = 100
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_REMEDY = "name the decimal mark with --decimal, or save without thousands separators"


def decimal_mark(table: Table, names: Sequence[str]) -> str:
    """The mark that the cells prove: 0.25 or 0,25 does, while 1.250 or 1,250 may be a whole number."""
    doubtful, comma = None, False
    for name in names:
        for index, cell in enumerate(table.column(name)):
            if not _MAYBE_THOUSANDS.fullmatch(cell):
                if "." in cell and _NUMBER.fullmatch(cell):
                    return "."
                comma = comma or bool(_COMMA_NUMBER.fullmatch(cell))
            elif "," in cell or table.delimiter == ";":  # semicolons come with points between thousands
                doubtful = doubtful or table.fault(name, index, f"{cell!r} is ambiguous; {_DECIMAL_REMEDY}")
    if doubtful and not comma:
        raise doubtful
    return "," if comma else "."


def feature_names(names: Sequence[str], categories: Mapping[str, list[str]]) -> list[str]:
    """The names of the columns of ``feature_matrix``."""
    return [
        f"{name}={value}" if name in categories else name
        for name in names
        for value in categories.get(name, [""])
    ]


def feature_matrix(
    table: Table, names: Sequence[str], categories: Mapping[str, list[str]], decimal: str | None
) -> np.ndarray:
    """The named columns as numbers, with one 0/1 column for each value of a categorical one."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ',', not {decimal!r}")
    mark = decimal or decimal_mark(table, [name for name in names if name not in categories])
    return np.column_stack(
        [
            _one_hot(table, name, categories[name]) if name in categories else _numbers(table, name, mark)
            for name in names
        ]
    )


def categories_of(table: Table, name: str) -> list[str]:
    """The distinct values of a text column."""
    values = sorted(set(table.column(name)))
    if len(values) > MAX_CATEGORIES:
        raise ValueError(
            f"column {name!r} has {len(values):,} different values, over the limit of {MAX_CATEGORIES} "
            f"categories; leave it out with --ignore {name!r}"
        )
    return values


def labels(table: Table, name: str, *, as_text: bool) -> np.ndarray:
    """The target column: numbers if it holds numbers, else text."""
    cells = table.column(name)
    remedy = f"if it is a class of its own, pass --categorical {name!r}"
    values = [_number(cell.replace(",", "."), ".") for cell in cells]
    mostly_numbers = 2 * sum(map(math.isfinite, values)) > len(cells)
    spelling: dict[str, str] = {}
    for index, (cell, value) in enumerate(zip(cells, values, strict=True)):
        if not cell:
            raise table.fault(name, index, "the label is empty")
        if as_text:
            continue
        if cell.lower() in _MISSING or (mostly_numbers and math.isnan(value)):
            raise table.fault(name, index, f"{cell!r} looks like a missing or mistyped label; {remedy}")
        plain = unicodedata.normalize("NFKC", cell).casefold().rstrip(".")
        if not mostly_numbers and (other := spelling.setdefault(plain, cell)) != cell:
            cause = f"{cell!r} differs from {other!r} only in case, Unicode form or a full stop"
            raise table.fault(name, index, f"{cause}; {remedy}")
    codes = any(re.match(r"0\d|[-+]?\d{16}", cell) for cell in cells)  # these would not survive as numbers
    if as_text or codes or not mostly_numbers:
        return np.array(cells)
    numbers = np.array(values)
    return numbers.astype(np.int64) if np.all((numbers % 1 == 0) & (abs(numbers) < 2**53)) else numbers


def spreadsheet_safe(label: object) -> str:
    """A label as a cell that a spreadsheet will not run as a formula."""
    text = str(label)
    formula = len(text) > 1 and text[0] in "=+-@\t\r" and not _NUMBER.fullmatch(text)
    return "'" + text if formula else text


def _number(cell: str, mark: str) -> float:
    """The cell's value, or NaN."""
    if mark == ",":
        cell = "" if "." in cell else cell.replace(",", ".")
    cell = cell.replace("\N{MINUS SIGN}", "-")
    return float(cell) if _NUMBER.fullmatch(cell) else math.nan


def _numbers(table: Table, name: str, mark: str) -> np.ndarray:
    cells = table.column(name)
    values = np.array([_number(cell, mark) for cell in cells])
    bad = np.flatnonzero(~np.isfinite(values))
    if not len(bad):
        return values
    cell = cells[bad[0]]
    if not cell:
        cause = "the cell is empty"
    elif _COMMA_NUMBER.fullmatch(cell) and mark == ".":
        cause = f"{cell!r} has a comma, but the decimal mark is a point"
    else:
        cause = f"{cell!r} is not a finite number" + (" with a decimal comma" if mark == "," else "")
    if len(bad) == len(cells) and not _COMMA_NUMBER.fullmatch(cell):
        cause += f"; the column holds no numbers (learn takes --categorical {name!r} or --ignore {name!r})"
    elif len(bad) > 1:
        cause += f" ({len(bad):,} such cells in this column)"
    raise table.fault(name, bad[0], cause)


def _one_hot(table: Table, name: str, values: list[str]) -> np.ndarray:
    cells = table.column(name)
    matches = np.array(cells)[:, None] == np.array(values)
    for index in np.flatnonzero(~matches.any(axis=1)).tolist():
        raise table.fault(name, index, f"{cells[index]!r} is not a value that the model was trained on")
    return matches.astype(float)
