"""One number for each cell of a column whose kind is known. A gap is NaN, and a fault names its cell."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from .dates import days, possible_orders
from .numbers import Notation, is_number, split_unit
from .spelling import BOOLEANS, MISSING, NO_NUMBER, canonical, grouped, listed, plain
from .table import Table


def read_numbers(table: Table, name: str, notation: Notation, unit: str) -> np.ndarray:
    """Finite numbers, in which true is 1 and false is 0. A cell may repeat the column's unit."""
    cells = table.column(name)
    if isinstance(cells, np.ndarray):
        for row in np.flatnonzero(np.isinf(cells)):
            raise table.fault(name, row, "infinity is not a finite number")
        return cells
    notation = Notation() if name in table.stored_as_numbers else notation

    def value(cell: str) -> float:
        number, own_unit = split_unit(cell) if unit else (cell, "")
        return BOOLEANS.get(cell.lower(), notation.value(number if own_unit == unit else cell))

    def cause(cell: str) -> str:
        if not is_number(cell) or notation.reads(cell):
            return f"{cell!r} is not a finite number, in a column of numbers"
        mark = "comma" if notation.mark == "," else "point"
        remedy = f"; if its mark separates thousands, pass --decimal {notation.mark!r}"
        grouped_would_do = table.is_file and Notation(notation.mark, True).reads(cell)
        return f"{cell!r} is not a finite number with a decimal {mark}{remedy if grouped_would_do else ''}"

    return _convert(table, name, value, cause)


def read_dates(table: Table, name: str, usual_order: str) -> np.ndarray:
    """Days from 1970. Where no cell proves what comes first, the order is the ``usual_order``."""
    cells = table.texts(name)
    orders = possible_orders(set(cells))
    if len(orders) > 1 and not usual_order:
        row = next(row for row, cell in enumerate(cells) if len(possible_orders([cell])) > 1)
        cause = f"{cells[row]!r} may have its day or its month first; write dates as 2024-01-31"
        raise table.fault(name, row, cause)
    order = usual_order if len(orders) > 1 else orders.pop()
    kind = f"a date with its {order} first" if order else "a date"
    return _convert(table, name, lambda cell: days(cell, order), lambda cell: f"{cell!r} is not {kind}")


def read_categories(table: Table, name: str, categories: Sequence[str]) -> np.ndarray:
    """The place of the category that a cell equals, or else of the only one of which it is a spelling."""
    cells, typed = table.texts(name), isinstance(table.column(name), np.ndarray)
    places = {value: float(place) for place, value in enumerate(categories)}
    same, similar = grouped(categories, canonical), grouped(categories, plain)
    stored = grouped(categories, _as_stored)
    respelt, unseen = [], Counter[str]()
    for cell, count in Counter(cells).items():
        sure = [cell] if cell in places else same.get(canonical(cell))
        if not sure and (typed or cell.lower() in BOOLEANS):
            sure = stored.get(_as_stored(cell))
        matches = sure or ([] if cell.lower() in MISSING else similar.get(plain(cell), []))
        places[cell] = places[matches[0]] if len(matches) == 1 else math.nan
        if len(matches) == 1 and not sure:
            respelt.append(f"{cell!r} as {matches[0]!r}")
        elif len(matches) != 1 and cell.lower() not in MISSING:
            unseen[cell] = count
    if respelt:
        remedy = f"if they differ, learn with {table.option('verbatim', name)}"
        warnings.warn(f"column {name!r}: reading {', '.join(respelt[:12])}; {remedy}", stacklevel=2)
    if unseen:
        counts = f"{unseen.total():,} cell(s) hold {len(unseen):,} unseen category value(s)"
        warnings.warn(f"column {name!r}: {counts}, treated as missing: {listed(list(unseen))}", stacklevel=2)
    return np.array([places[cell] for cell in cells])


def _as_stored(cell: str) -> str:
    """The cell as a number, since a data frame keeps neither the zero of 01 nor the case of true."""
    number = BOOLEANS.get(cell.lower(), Notation().value(cell))
    return cell if math.isnan(number) else repr(number)


def _convert(
    table: Table, name: str, value: Callable[[str], float], cause: Callable[[str], str]
) -> np.ndarray:
    cells = table.texts(name)
    values = {cell: value(cell) for cell in set(cells)}
    bad = {
        cell for cell, number in values.items() if not math.isfinite(number) and cell.lower() not in NO_NUMBER
    }
    rows = [row for row, cell in enumerate(cells) if cell in bad]
    if rows:
        count = f" ({len(rows):,} such cells)" if len(rows) > 1 else ""
        remedy = f"correct it, or learn with {table.option('categorical', name)}"
        raise table.fault(name, rows[0], f"{cause(cells[rows[0]])}{count}; {remedy}")
    return np.array([values[cell] for cell in cells])
