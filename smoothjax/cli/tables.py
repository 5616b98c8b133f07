"""CSV, TSV and Parquet files as tables. No row is lost or merged without a word."""

import csv
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow
from pyarrow import compute, parquet, types

from ..learning.tables.numbers import is_number
from ..learning.tables.spelling import MISSING, folded
from ..learning.tables.table import Table

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # rows; those above the header are taken for a title
_FRACTIONAL_TYPES = (types.is_floating, types.is_decimal, types.is_duration)
_LONGEST_CELL = 2**31 - 1  # the most that csv takes on every platform


def read_table(path: Path, wanted: Sequence[str], encoding: str = "utf-8", every_row: bool = False) -> Table:
    """Read a file whose header has the ``wanted`` names.

    Rows without content are passed over. With ``every_row`` those of a Parquet file are kept: it has no
    layout, so each of them is a record.
    """
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".gz", ".zip"):
        raise ValueError(f"{path}: cannot read {path.suffix} files; save the table as CSV, TSV or Parquet")
    delimiter, schema = None, pyarrow.schema([])
    if path.suffix.lower() in (".parquet", ".pq"):
        if encoding != "utf-8":
            warnings.warn("--encoding has no effect on a Parquet file", stacklevel=2)
        header, rows, schema = _parquet_rows(path)
        header = _with_saved_names(header, set(wanted))
    else:
        header, rows, delimiter = _text_rows(path, wanted, encoding)
    if every_row and len(header) == 1:  # a lone gap is written as "", which is no blank line
        rows = {number: row for number, row in rows.items() if row}
    elif delimiter or not every_row:
        rows = _without_empty_rows(path, rows, len(header))
    names = [name or f"column{i + 1}" for i, name in enumerate(header)]
    # A wrong header explains every other fault, so it is named first.
    Table(str(path), names, [], []).find(list({folded(name): name for name in wanted}.values()))
    if not rows:
        raise ValueError(f"{path} has no rows below its header")
    width = max((i + 1 for i, name in enumerate(header) if name), default=0)
    for number, row in rows.items():
        if len(row) < width or any(row[len(header) :]):
            raise ValueError(f"{path}, row {number}: {len(row)} cell(s), but the header has {len(header)}")
    columns = list(itertools.zip_longest(*rows.values(), fillvalue=""))[: len(header)]
    used = [i for i, cells in enumerate(columns) if header[i] or any(cells)]
    unnamed = [names[i] for i in used if not header[i]]
    names, columns = [names[i] for i in used], [columns[i] for i in used]
    numeric = frozenset(f.name.strip() for f in schema if any(test(f.type) for test in _FRACTIONAL_TYPES))
    categories = [f.name.strip() for f in schema if types.is_dictionary(f.type)]
    return Table(str(path), names, columns, list(rows), delimiter == ";", numeric, unnamed, categories)


def _without_empty_rows(path: Path, rows: dict[int, list[str]], width: int) -> dict[int, list[str]]:
    """An empty row as wide as the header, above other rows, may be a record: it gets a warning."""
    kept = {number: row for number, row in rows.items() if any(row)}
    last = max(kept, default=0)
    empty = [n for n, row in rows.items() if n not in kept and n < last and max(len(row), 1) >= width]
    if empty:
        warnings.warn(f"{path}: {len(empty):,} empty row(s) passed over, from row {empty[0]}", stacklevel=3)
    return kept


def _text_rows(
    path: Path, wanted: Sequence[str], encoding: str
) -> tuple[list[str], dict[int, list[str]], str]:
    """The header, the rows below it by the number that a spreadsheet shows, and the delimiter."""
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}") from None
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text ({error}); save it as UTF-8, or pass --encoding, "
            "such as cp1252 or utf-16"
        ) from None
    if not text.strip():
        raise ValueError(f"{path} is empty")
    rows: dict[int, list[str]] = {}
    usual_limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        delimiter, header_number = _find_header(text, wanted)
        lines = io.StringIO(_trim_after_quotes(text, delimiter))
        for number, row in enumerate(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
        ):
            if number >= header_number and _holds_other_rows(row, delimiter):
                raise csv.Error("a quoted cell runs over lines that look like rows")
            rows[number] = [cell.strip() for cell in row]
    except csv.Error as error:
        raise ValueError(f"{path}, row {len(rows) + 1}: {error}; look for a stray quotation mark") from None
    finally:
        csv.field_size_limit(usual_limit)
    below = {number: row for number, row in rows.items() if number > header_number}
    shape = _shape(next(filter(any, below.values()), []))
    for number in range(1, header_number):
        if "number" in shape and _shape(rows[number]) == shape:
            raise ValueError(f"{path}, row {number} looks like data, but the header is row {header_number}")
    openings = {number: next(filter(None, row)).lower() for number, row in below.items() if any(row)}
    last = max(openings, default=0)
    if (
        re.fullmatch(r"(grand )?totals?:?|sum:?", openings.get(last, ""))
        and Counter(openings.values())[openings[last]] == 1
    ):
        raise ValueError(f"{path}, row {last} looks like a row of totals; remove it")
    return rows[header_number], below, delimiter


def _shape(row: list[str]) -> list[str]:
    return ["number" if is_number(cell) else "text" if cell else "empty" for cell in row]


def _find_header(text: str, wanted: Sequence[str]) -> tuple[str, int]:
    """The delimiter and number of the first row that names the most wanted columns.

    Dialect sniffers are misled by decimal commas and can skip data rows; the names cannot be.
    """
    candidates, sought = [], set(map(folded, wanted))
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for number, row in enumerate(itertools.islice(reader, HEADER_WITHIN), 1):
            names = {cell.strip() for cell in row} - {""}
            rank = (len(sought.intersection(map(folded, names))), len(names) > 1, -number, len(names))
            candidates.append((rank, delimiter, number))
    return max(candidates)[1:]


def _trim_after_quotes(text: str, delimiter: str) -> str:
    """Drop the spaces after each quoted cell, which a strict reader refuses."""
    ends = re.escape(delimiter) + r"\n"
    quoted_cell = rf'(?<![^{ends}]) *"(?:[^"]+|"")*+"'
    return re.sub(rf"({quoted_cell})(?:[^\S{ends}]+(?![^{ends}]))?", r"\1", text)


def _holds_other_rows(row: list[str], delimiter: str) -> bool:
    """Whether two stray quotes have made one cell of several rows, which is still valid CSV.

    Read without its quotes, such a cell gives lines as wide as the row, with numbers in the same columns.
    """

    def looks_like_row(line: list[str]) -> bool:
        return len(line) == len(row) and all(
            is_number(cell.strip()) or cell.strip().lower() in MISSING
            for cell, own in zip(line, row, strict=True)
            if is_number(own.strip())
        )

    for place, cell in enumerate(row):
        if "\n" in cell:
            first, *middle, last = (line.split(delimiter) for line in cell.split("\n"))
            if sum(map(looks_like_row, [row[:place] + first, *middle, last + row[place + 1 :]])) > 1:
                return True
    return False


def _parquet_rows(path: Path) -> tuple[list[str], dict[int, list[str]], pyarrow.Schema]:
    """The header, the rows by their number from 1, and the columns' types."""
    content = pyarrow.BufferReader(path.read_bytes())
    try:
        table = parquet.ParquetFile(content).read()
        # pandas stores a row index under this name; it is no feature.
        used = [i for i, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
        columns = [_parquet_cells(table.column(i)) for i in used]
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"{path} is not a readable Parquet file: {str(error).splitlines()[0]}") from None
    header = [table.field(i).name.strip() for i in used]
    return header, dict(enumerate(map(list, zip(*columns, strict=True)), 1)), table.schema


def _with_saved_names(header: list[str], wanted: set[str]) -> list[str]:
    """A model that release 0.1 learned from Parquet columns X and x knows the second as x_1."""
    absent, seen, names = wanted - set(header), Counter[str](), []
    for name in header:
        repeats = seen[name.lower()]
        names.append(f"{name}_{repeats}" if repeats and f"{name}_{repeats}" in absent else name)
        seen[name.lower()] += 1
    return names


def _parquet_cells(column: pyarrow.ChunkedArray) -> list[str]:
    """An Arrow column as text that does not depend on the machine, or on the unit or zone of a time."""
    if types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if types.is_duration(column.type):
        column = pyarrow.array(column.to_numpy() / np.timedelta64(1, "s"))
    zoned = types.is_timestamp(column.type) and column.type.tz is not None
    if zoned:
        column = column.cast(pyarrow.timestamp(column.type.unit))  # the same instant, in UTC
    if types.is_temporal(column.type):
        ending = "+00" if zoned else ""
        text = compute.replace_substring_regex(column.cast("string"), r"\.0+$|(\.\d*[1-9])0+$", r"\1")
        return ["" if cell is None else cell + ending for cell in text.to_pylist()]
    if types.is_float32(column.type):
        column = column.cast("string").cast("float64")  # the shortest digits, as its CSV would hold
    if types.is_boolean(column.type):
        column = column.cast("string")
    cells = (
        cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell
        for cell in column.to_pylist()
    )
    return ["" if cell is None else str(cell).strip() for cell in cells]
