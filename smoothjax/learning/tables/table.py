"""Named columns of text or numbers, and the way from a wanted name to its column."""

import difflib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from .spelling import folded, grouped, listed

Cells = Sequence[str] | np.ndarray  # text, or numbers with NaN for a missing value


@dataclass(frozen=True)
class Table:
    """Columns of cells, with what an error needs to point at one."""

    source: str
    names: list[str]
    columns: Sequence[Cells]
    row_numbers: Sequence[int]
    # Where decimal commas are the custom, 1.250 may be a whole number.
    may_group_with_points: bool = False
    unnamed: Sequence[str] = ()  # the names made up for columns that have content but no header
    stored_as_categories: Collection[str] = ()
    decimal: Literal[".", ","] | None = None  # the mark that the user named
    date_order: Literal["day", "month"] | None = None  # and what comes first in 01/02/2024
    is_file: bool = True  # or else it was passed in Python

    def column(self, name: str) -> Cells:
        """The cells under a name that ``find`` gave."""
        first, *others = self._places[name]
        if others:
            raise ValueError(f"{self.source} has more than one column named {name!r}; rename one")
        return self.columns[first]

    def texts(self, name: str) -> Sequence[str]:
        """The same cells as text, which is empty at a missing value."""
        cells = self.column(name)
        if isinstance(cells, np.ndarray):
            return ["" if cell != cell else repr(cell).lower().removesuffix(".0") for cell in cells.tolist()]
        return cells

    def find(self, wanted: Sequence[str]) -> list[str]:
        """The table's own name for each wanted one.

        Letter case is free, unless that would fit two columns to one name, or one column to two names.
        """
        similar, claims = grouped(self._places, folded), Counter(map(folded, set(wanted)))
        found, missing = [], []
        for name in wanted:
            matches = [name] if name in self._places else similar.get(folded(name), [])
            if len(matches) > 1:
                raise ValueError(
                    f"{self.source} has no column {name!r}, but both {matches[0]!r} and {matches[1]!r}"
                )
            if matches == [name] or (matches and claims[folded(name)] == 1):
                found += matches
            else:
                missing.append(name)
        if missing:
            close = difflib.get_close_matches(missing[0], self.names, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"its header has {listed(self.names)}"
            raise ValueError(f"{self.source} has no column {listed(missing)}; {hint}")
        return found

    def find_listed(self, options: Sequence[str]) -> list[str]:
        """``find``, for texts that each hold a column's whole name, or else names between commas."""
        known = set(map(folded, self.names))
        lists = ([text] if folded(text) in known else text.split(",") for text in options)
        return self.find([name.strip() for names in lists for name in names])

    def fault(self, name: str, index: int | np.integer, cause: str) -> ValueError:
        """An error that points at one cell."""
        return ValueError(f"{self.source}, row {self.row_numbers[int(index)]}, column {name!r}: {cause}")

    def option(self, option: str, name: str) -> str:
        """How this table's user gives a column to an option."""
        return f"--{option} {name!r}" if self.is_file else f"{option}=[{name!r}]"

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        return grouped(range(len(self.names)), self.names.__getitem__)
