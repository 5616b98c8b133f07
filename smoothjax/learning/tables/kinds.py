"""What each column of a training table holds: numbers, dates, categories, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...core import require, warn_caller
from .column import ENOUGH_ROWS, Column, most_categories
from .dates import century_around, date_fields, proved_order
from .encoder import Encoder
from .numbers import CURRENCY, is_code, is_number, split_unit, table_notation
from .spelling import BOOLEANS, MISSING, NO_NUMBER, canonical, plain, usual_spellings
from .table import Table

_STRAY_SHARE = 0.05  # up to this share of other cells among numbers or dates are taken for mistakes
_FEW_VALUES = 12  # among so few, a repeated "4+" or "unknown" is a value of its own
_MANY_VALUES = 50  # among so many numbers or dates, a few words are mistakes however often they stand
_FEWEST_IDENTIFIERS = 20  # fewer values can all differ by chance
_MOSTLY_DISTINCT = 0.8
_LONGEST_SCALE = 300  # consecutive numbers that start above 1 may be years or degrees, unless they are more
_CODE_ENDING = re.compile(r"(?![kKmMbBTgsh])[A-Za-z]|st|nd|rd|th")  # of seats, rooms and ranks
_FACTOR = re.compile(r"\b(k|mn?|bn?|thousand|[mb]illion)$|[%‰]", re.I)  # 2.4k is not 2.4
_TIME_NAME = re.compile(
    r"(\b|_)(year|quarter|month|week|day|hour|minute|second|time|period|age)s?(\b|_)", re.I
)
_IDENTIFIER_NAME = re.compile(
    r"(^|[\W_])(?i:id|uuid|key|index|idx|no|nr|number|row|rownames?)\.?$|[a-z](Id|ID|Key|No|Number)$|^(?i:id[\W_])"
)


class Choices(NamedTuple):
    """The columns of which the caller has said what they are; ``learn`` describes these."""

    categorical: Sequence[str] = ()
    verbatim: Sequence[str] = ()
    keep: Sequence[str] = ()


def recognise(table: Table, choices: Choices) -> Encoder:
    """An encoder that can read this table. It has yet to be ``fitted``."""
    lists = ([names] if isinstance(names, str) else list(map(str, names)) for names in choices)
    chosen = Choices(*map(table.find, lists))
    columns = []
    for name in table.names:
        column, most, remark = _column(table, name, chosen), most_categories(len(table.row_numbers)), ""
        if column.kind == "unused":
            remark = "is empty, and is left out"
        elif not any(name in names for names in chosen) and _is_identifier(table, column):
            what = "an identifier or free text" if column.kind == "category" else "an identifier"
            has_missing = sum(cell.lower() in MISSING for cell in table.texts(name)) >= ENOUGH_ROWS
            column = Column(name, "category" if has_missing else "unused", parts=())
            use = "so only its presence is used" if has_missing else "and is left out"
            remark = f"looks like {what}, {use}; to use its values, pass {table.option('keep', name)}"
        elif len(column.categories) > most:
            remark = f"has {len(column.categories):,} categories; all but the {most:,} commonest count as one"
        if remark:
            warn_caller(f"column {name!r} {remark}")
        columns.append(column)
    require(any(column.kind != "unused" for column in columns), f"{table.source} has no column to learn from")
    numbers = [column.name for column in columns if column.kind == "number"]
    return Encoder(tuple(columns), table_notation(table, numbers, None))


def _column(table: Table, name: str, chosen: Choices) -> Column:
    cells, empty = table.column(name), Column(name, "unused", parts=())
    declared = name in table.stored_as_categories or name in chosen.categorical or name in chosen.verbatim
    if isinstance(cells, np.ndarray) and not declared:
        return empty if np.isnan(cells).all() else Column(name, marks_missing=True)
    counts = Counter(table.texts(name))
    present = Counter({cell: count for cell, count in counts.items() if cell.lower() not in NO_NUMBER})
    few = present if len(present) <= _MANY_VALUES else ()
    versions = any(re.fullmatch(r"\d+\.[12]0", cell) and cell[:-1] in few for cell in few)  # 3.10 beside 3.1
    if present and not (declared or versions) and (measured := _measured(name, present, table.date_order)):
        return measured
    exact = name in chosen.verbatim
    values = {
        cell: count
        for cell, count in counts.items()
        if cell.lower() not in MISSING
        or (cell and exact)
        or (cell.lower() == "na" and _is_code(cell, present))
    }
    usual = set(usual_spellings(values, canonical if exact or versions else plain).values())
    return Column(name, "category", categories=tuple(sorted(usual, key=canonical))) if usual else empty


def _measured(name: str, cells: Counter[str], date_order: str | None) -> Column | None:
    """A column of numbers or dates, if the cells are that. Reading it then names any that do not fit."""
    numbers = Column(name, marks_missing=True)
    are_months = all(map(date_fields, cells)) and any(map(is_code, cells))  # 05.2016 is no decimal
    if not are_months and _nearly_all(cells, lambda cell: is_number(cell) or cell.lower() in BOOLEANS):
        return numbers
    dates = {cell: date_fields(cell) for cell in cells}
    if _nearly_all(cells, dates.__getitem__):
        century = century_around(date.get("year", "") for date in dates.values())
        return Column(name, "date", date_order or proved_order(dates.values()), century=century)
    # Bounds such as <0.3, estimates such as ~12, and an accountant's (12) belong to numbers.
    split = {cell: split_unit(cell.strip("()-<>=~*\u2264\u2265 ")) for cell in cells}
    units = {cell: unit for cell, (number, unit) in split.items() if is_number(number)}
    named = Counter(filter(None, units.values()))
    unit = max(named, key=named.__getitem__, default="")
    # 300g beside 2kg is a measurement, and so is 300K beside 2M; but 12A beside 12B is a code.
    are_codes = len(named) > _FEW_VALUES or any(map(_CODE_ENDING.fullmatch, named))
    measured = {cell for cell, own in units.items() if own in (unit, "") or "." in cell or not are_codes}
    if len(cells) > _FEW_VALUES and _nearly_all(cells, measured.__contains__):
        is_optional = CURRENCY.fullmatch(unit) or (any(map(is_number, cells)) and not _FACTOR.search(unit))
        return replace(numbers, form=unit, needs_unit=bool(unit) and not is_optional)
    if len(cells) > _FEWEST_IDENTIFIERS and 2 * sum(map(is_number, cells)) > len(cells):
        text = next(cell for cell in cells if not is_number(cell))
        warn_caller(f"column {name!r} has text such as {text!r} among its numbers")
    return None


def _nearly_all(counts: Counter[str], fits: Callable[[str], object]) -> bool:
    """Whether every cell fits, but for so few that they must be mistakes."""
    strays = [count for cell, count in counts.items() if not fits(cell)]
    if len(counts) <= _FEW_VALUES and any(count > 1 for count in strays):
        return False
    if len(strays) <= _FEW_VALUES and len(counts) - len(strays) > _MANY_VALUES:
        return True
    return sum(strays) <= max(1, _STRAY_SHARE * counts.total()) and 2 * sum(strays) < counts.total()


def _is_code(cell: str, others: Counter[str]) -> bool:
    """Whether NA is one of a family: North America beside EU and AS, or Na beside Cl and Mg."""
    shape = "[A-Z][a-z]?" if cell.istitle() else "[A-Z]{2}|APAC|EMEA|LATAM" if cell.isupper() else "[a-z]{2}"
    alike = [other for other in others if re.fullmatch(shape, other) and other.lower() not in ("no", "ok")]
    return len(alike) >= 2 and 2 * len(alike) > len(others)


def _is_identifier(table: Table, column: Column) -> bool:
    """Text that seldom repeats; or whole numbers that never do, if they count the rows or are named so."""
    cells = table.column(column.name)
    if column.kind == "category":
        present = (cell.lower() not in MISSING for cell in table.texts(column.name))
        distinct = len(column.categories)
        return distinct >= _FEWEST_IDENTIFIERS and distinct >= _MOSTLY_DISTINCT * sum(present)
    if column.kind != "number" or len(table.names) == 1 or len(cells) < _FEWEST_IDENTIFIERS:
        return False
    if not isinstance(cells, np.ndarray) and not all(re.fullmatch(r"\d+(\.0)?", cell) for cell in cells):
        return False
    cells = np.array(cells, float)
    if not np.all(cells == np.floor(cells)) or len(np.unique(cells)) < len(cells):
        return False
    counts_rows = np.ptp(cells) < 2 * len(cells) and (cells.min() <= 1 or len(cells) > _LONGEST_SCALE)
    return bool(counts_rows or _IDENTIFIER_NAME.search(column.name)) and not _TIME_NAME.search(column.name)
