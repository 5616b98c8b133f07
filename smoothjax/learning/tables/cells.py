"""The value of each cell of a column whose reading is settled. A fault names its cell."""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from ...core import warn_caller
from .column import Column
from .dates import date_fields, days, proved_order
from .numbers import Notation, is_number, same_unit, split_unit
from .spelling import BOOLEANS, LOST_BY_PANDAS, MISSING, NO_NUMBER, canonical, grouped, listed, plain
from .table import Table


def read_numbers(table: Table, name: str, column: Column, notation: Notation) -> np.ndarray:
    """Finite numbers, in which true is 1 and false is 0."""
    cells, unit = table.column(name), column.form
    if isinstance(cells, np.ndarray) and not column.needs_unit:
        for row in np.flatnonzero(np.isinf(cells)):
            raise table.fault(name, row, "infinity is not a finite number")
        return cells

    def value(cell: str) -> float:
        text, own_unit = split_unit(cell) if unit else (cell, "")
        number = notation.value(text)
        fits = same_unit(own_unit, unit) if own_unit else not (column.needs_unit and abs(number) > 0)
        if not fits:
            raise ValueError(f"lacks the column's unit, {unit!r}")
        if math.isfinite(number) or cell.lower() in BOOLEANS:
            return BOOLEANS.get(cell.lower(), number)
        if not is_number(text) or notation.reads(text):
            raise ValueError("is not a finite number, in a column of numbers")
        mark = "comma" if notation.mark == "," else "point"
        remedy = f"; if its mark separates thousands, pass --decimal {notation.mark!r}"
        grouped_would_do = table.is_file and Notation(notation.mark, True).reads(text)
        raise ValueError(f"is not a finite number with a decimal {mark}{remedy if grouped_would_do else ''}")

    return _convert(table, name, value, "correct it")


def read_dates(table: Table, name: str, column: Column) -> np.ndarray:
    """Days from 1970. Only a format 2 model may leave the order to the cells."""
    order = table.date_order or column.form or proved_order(map(date_fields, set(table.texts(name))))
    remedy = "write dates as 2024-01-31" + (", pass --date-order" if table.is_file else "")
    return _convert(table, name, lambda cell: days(cell, order, column.century), remedy)


def read_categories(table: Table, name: str, column: Column) -> np.ndarray:
    """The place of the category that a cell equals, or else of the only one of which it is a spelling."""
    cells, categories = table.texts(name), column.categories
    typed = isinstance(table.column(name), np.ndarray)
    places = {value: float(place) for place, value in enumerate(categories)}
    same, similar, stored = (grouped(categories, key) for key in (canonical, plain, _as_stored))
    respelt, unseen, counts = [], Counter[str](), Counter(cells)
    for cell, count in counts.items():
        sure = [cell] if cell in places else same.get(canonical(cell))
        was_rounded = len(cell) > 16 and _as_stored(cell) in places  # to a float, in the training frame
        if not sure and (typed or was_rounded or cell.lower() in BOOLEANS):
            sure = stored.get(_as_stored(cell))
        is_missing = cell.lower() in MISSING
        matches = sure or ([] if is_missing else similar.get(plain(cell), []))
        is_missing |= column.marks_missing and cell in LOST_BY_PANDAS  # as pandas read it for training
        unmatched = math.nan if is_missing else len(categories)
        places[cell] = places[matches[0]] if len(matches) == 1 else unmatched
        if len(matches) == 1 and not sure:
            respelt.append(f"{cell!r} as {matches[0]!r}")
        elif len(matches) != 1 and not is_missing:
            unseen[cell] = count
    lost = [category for category in categories if category in LOST_BY_PANDAS]
    if lost and math.isnan(places.get("", 0)):
        cause = f"pandas.read_csv reads {listed(lost)} as missing unless you pass keep_default_na=False"
        if column.complete and len(lost) == 1:
            places[""] = places[lost[0]]
            warn_caller(f"column {name!r}: reading {counts['']:,} missing value(s) as {lost[0]!r}; {cause}")
        elif counts.keys().isdisjoint(lost):
            warn_caller(f"column {name!r}: {counts['']:,} missing value(s) may be lost categories; {cause}")
    if respelt:
        remedy = f"if they differ, learn with {table.option('verbatim', name)}"
        warn_caller(f"column {name!r}: reading {', '.join(respelt[:12])}; {remedy}")
    if unseen and categories:
        found = f"{unseen.total():,} cell(s) hold {len(unseen):,} unseen category value(s)"
        treated = "rare" if column.marks_others else "unknown" if column.draws else "missing"
        warn_caller(f"column {name!r}: {found}, treated as {treated}: {listed(list(unseen))}")
    return np.fromiter(map(places.__getitem__, cells), float)


def _as_stored(cell: str) -> str:
    """The cell as a number, since a data frame keeps neither the zero of 01 nor the case of true."""
    number = BOOLEANS.get(cell.lower(), Notation().value(cell))
    return cell if math.isnan(number) else repr(number)


def _convert(table: Table, name: str, value: Callable[[str], float], remedy: str) -> np.ndarray:
    """``value`` of each cell that is not missing. Its ValueError says what is wrong with a cell."""
    cells, values, faults = table.texts(name), {}, {}
    for cell in dict.fromkeys(cells):
        try:
            values[cell] = math.nan if cell.lower() in NO_NUMBER else value(cell)
        except ValueError as fault:
            faults[cell] = str(fault)
    for cell, cause in faults.items():
        count = sum(cell in faults for cell in cells)
        others = f" ({count:,} such cells: {listed(list(faults)[:3])})" if count > 1 else ""
        remedy += f", or learn with {table.option('categorical', name)}"
        raise table.fault(name, cells.index(cell), f"{cell!r} {cause}{others}; {remedy}")
    return np.array([values[cell] for cell in cells])
