"""CSV, TSV and Parquet files as named columns of text, with the row number of every cell."""

import csv
import difflib
import glob
import io
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # rows; those above the header are taken for a title


@dataclass(frozen=True)
class Table:
    """The rows below a header. ``numbers`` holds each row's number as a spreadsheet shows it."""

    path: Path
    names: list[str]
    unnamed: list[str]  # the names made up for columns that have content but no header
    rows: list[list[str]]
    numbers: list[int]
    delimiter: str | None

    def column(self, name: str) -> list[str]:
        """The cells under a name."""
        if self.names.count(name) > 1:
            raise ValueError(f"{self.path} has more than one column named {name!r}; rename one")
        _require_columns(self.path, self.names, [name])
        index = self.names.index(name)
        return [row[index] for row in self.rows]

    def fault(self, name: str, index: int, cause: str) -> ValueError:
        """An error that points at one cell."""
        return ValueError(f"{self.path}, row {self.numbers[index]}, column {name!r}: {cause}")


def read_table(path: Path, wanted: Sequence[str], encoding: str = "utf-8") -> Table:
    """Read a table that must have the ``wanted`` columns. Only rows without any content are passed over."""
    if path.suffix.lower() in (".parquet", ".pq"):
        header, rows, header_number, delimiter = *_parquet_rows(path), 0, None
    elif path.suffix.lower() in (".xlsx", ".xls", ".ods", ".gz", ".zip"):
        raise ValueError(f"{path}: cannot read {path.suffix} files; save the table as CSV, TSV or Parquet")
    else:
        header, rows, header_number, delimiter = _text_rows(path, wanted, encoding)
    width = max((i + 1 for i, name in enumerate(header) if name), default=0)
    names = [name or f"column{i + 1}" for i, name in enumerate(header)]
    _require_columns(path, names, wanted)
    numbered = {number: row for number, row in enumerate(rows, header_number + 1) if any(row)}
    if not numbered:
        raise ValueError(f"{path} has no rows below its header")
    for number, row in numbered.items():
        if len(row) < width or any(row[len(header) :]):
            raise ValueError(f"{path}, row {number}: {len(row)} cell(s), but the header has {len(header)}")
        row.extend([""] * (len(header) - len(row)))
    used = [i for i, name in enumerate(header) if name or any(row[i] for row in numbered.values())]
    rows = [[row[i] for i in used] for row in numbered.values()]
    unnamed = [names[i] for i in used if not header[i]]
    return Table(path, [names[i] for i in used], unnamed, rows, list(numbered), delimiter)


def _text_rows(
    path: Path, wanted: Sequence[str], encoding: str
) -> tuple[list[str], list[list[str]], int, str]:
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
    rows: list[list[str]] = []
    try:
        delimiter, header_number = _find_header(text, wanted)
        for row in csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True):
            rows.append([cell.strip() for cell in row])
    except csv.Error as error:
        raise ValueError(f"{path}, row {len(rows) + 1}: {error}; look for a stray quotation mark") from None
    return rows[header_number - 1], rows[header_number:], header_number, delimiter


def _find_header(text: str, wanted: Sequence[str]) -> tuple[str, int]:
    """The delimiter and number of the first row that names the most wanted columns.

    Dialect sniffers are misled by decimal commas and can skip data rows; the names cannot be.
    """
    candidates = []
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for number, row in enumerate(itertools.islice(reader, HEADER_WITHIN), 1):
            names = {cell.strip() for cell in row} - {""}
            rank = (len(names.intersection(wanted)), len(names) > 1, -number, len(names))
            candidates.append((rank, delimiter, number))
    return max(candidates)[1:]


def _parquet_rows(path: Path) -> tuple[list[str], list[list[str]]]:
    import duckdb

    # pandas stores a row index under this name; it is no feature.
    query = (
        "SELECT coalesce(trim(CAST(COLUMNS(lambda c: NOT starts_with(c, '__index_level_')) AS VARCHAR)), '') "
        "FROM read_parquet(?, hive_partitioning = false)"
    )
    try:
        with duckdb.connect() as connection:
            result = connection.execute(query, [glob.escape(str(path.resolve(strict=True)))])
            return [column[0].strip() for column in result.description], list(map(list, result.fetchall()))
    except duckdb.Error as error:
        raise ValueError(f"{path} is not a readable Parquet file: {str(error).splitlines()[0]}") from None


def _require_columns(path: Path, names: Sequence[str], wanted: Sequence[str]) -> None:
    missing = [name for name in wanted if name not in names]
    if missing:
        close = difflib.get_close_matches(missing[0], names, n=1)
        found = ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if len(names) > 12 else "")
        hint = f"did you mean {close[0]!r}?" if close else f"its header has {found or 'no names'}"
        raise ValueError(f"{path} has no column {', '.join(map(repr, missing[:12]))}; {hint}")
