"""What each column of a training table holds: numbers, dates, categories, or nothing to learn from."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...core import require
from .dates import is_date, possible_orders
from .encoder import MAX_CATEGORIES, Column, Encoder
from .numbers import is_number, split_unit
from .spelling import BOOLEANS, MISSING, NO_NUMBER, canonical, plain, usual_spellings
from .table import Table

_STRAY_SHARE = 0.05  # up to this share of other cells among numbers or dates are taken for mistakes
_FEW_VALUES = 12  # among so few, a repeated "4+" or "unknown" is a value of its own
_FEWEST_IDENTIFIERS = 20  # fewer values can all differ by chance
_MOSTLY_DISTINCT = 0.8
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
    chosen = Choices(
        *(table.find([names] if isinstance(names, str) else list(map(str, names))) for names in choices)
    )
    columns = []
    for name in table.names:
        column, reason = _column(table, name, chosen), ""
        if column is None:
            reason = "is empty, and is left out"
        elif not any(name in names for names in chosen) and _is_identifier(table, column):
            what = "an identifier or free text" if column.kind == "category" else "an identifier"
            reason = f"looks like {what}, and is left out; to use it, pass {table.option('keep', name)}"
        elif len(column.categories) > MAX_CATEGORIES:
            count = f"column {name!r} has {len(column.categories):,} categories"
            warnings.warn(f"{count}; all but the {MAX_CATEGORIES} commonest count as missing", stacklevel=4)
        if reason:
            warnings.warn(f"column {name!r} {reason}", stacklevel=4)
        columns.append(Column(name, "unused", parts=()) if reason or column is None else column)
    encoder = Encoder(tuple(columns))
    require(len(encoder.used.columns) > 0, f"{table.source} has no column to learn from")
    return encoder


def _column(table: Table, name: str, chosen: Choices) -> Column | None:
    """None for an empty column."""
    cells, numbers = table.column(name), Column(name, marks_gaps=True)
    stored = name in table.stored_as_categories
    declared = stored or name in chosen.categorical or name in chosen.verbatim
    if isinstance(cells, np.ndarray) and not declared:
        return None if np.isnan(cells).all() else numbers
    counts = Counter(table.texts(name))
    present = Counter({cell: count for cell, count in counts.items() if cell.lower() not in NO_NUMBER})
    if present and not declared:
        if _nearly_all(present, lambda cell: is_number(cell) or cell.lower() in BOOLEANS):
            return numbers
        if _nearly_all(present, is_date):
            orders = possible_orders(present)
            return Column(name, "date", orders.pop() if len(orders) == 1 else "")
        unit = Counter(split_unit(cell)[1] for cell in present).most_common(1)[0][0]
        if (
            unit
            and len(present) > _FEW_VALUES
            and _nearly_all(present, lambda cell: split_unit(cell)[1] in (unit, ""))
        ):
            return numbers._replace(form=unit)
        if len(present) > _FEW_VALUES and _nearly_all(present, lambda cell: is_number(cell.strip("()-"))):
            return numbers  # an accountant's negatives, which reading then names
        if len(present) > _FEWEST_IDENTIFIERS and 2 * sum(map(is_number, present)) > len(present):
            text = next(cell for cell in present if not is_number(cell))
            warnings.warn(f"column {name!r} has text such as {text!r} among its numbers", stacklevel=5)
    exact = name in chosen.verbatim
    values = [
        cell
        for cell in counts.elements()
        if cell.lower() not in MISSING
        or (cell and exact)
        or (cell.lower() == "na" and _is_code(cell, present))
    ]
    usual = set(usual_spellings(values, canonical if exact else plain).values())
    return Column(name, "category", categories=tuple(sorted(usual, key=canonical))) if usual else None


def _nearly_all(counts: Counter[str], fits: Callable[[str], bool]) -> bool:
    """Whether every cell fits, but for so few that they must be mistakes."""
    strays = [count for cell, count in counts.items() if not fits(cell)]
    if len(counts) <= _FEW_VALUES and any(count > 1 for count in strays):
        return False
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
        present = sum(cell.lower() not in MISSING for cell in table.texts(column.name))
        return len(column.categories) >= max(_FEWEST_IDENTIFIERS, _MOSTLY_DISTINCT * present)
    if column.kind != "number" or len(table.names) == 1 or len(cells) < _FEWEST_IDENTIFIERS:
        return False
    if not isinstance(cells, np.ndarray):
        if not all(re.fullmatch(r"\d+(\.0)?", cell) for cell in cells):
            return False
        cells = np.array(cells, float)
    if not np.all(cells == np.floor(cells)) or len(np.unique(cells)) < len(cells):
        return False
    return bool(_IDENTIFIER_NAME.search(column.name)) or bool(np.ptp(cells) < 2 * len(cells))
