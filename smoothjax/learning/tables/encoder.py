"""From the columns of a table to the features of a model, in Python and in the shell alike.

There are two steps. ``read`` gives each cell one number: its value, its days from 1970 or its category's
place, with NaN for a gap. ``expand`` makes features of those, by what ``fitted`` learned from training rows.
"""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ...core.blocks import block_size, spans
from .cells import read_categories, read_dates, read_numbers
from .dates import DATE_PARTS, date_parts
from .numbers import proved_notation
from .table import Table

Kind = Literal["number", "date", "category", "unused"]

MAX_CATEGORIES = 100  # of one column that get a feature
_FEW_CATEGORIES = 20  # among more, one that was seen once gets no feature
_MEDIAN_ROWS = 20_000


class Column(NamedTuple):
    """How one column is read, and which features it gives."""

    name: str
    kind: Kind = "number"
    form: str = ""  # a number's unit, or whether a date has its "day" or its "month" first
    categories: tuple[str, ...] = ()
    parts: tuple[int, ...] = (0,)  # the places, in categories or DATE_PARTS, of those that are features
    fills: tuple[
        float, ...
    ] = ()  # what stands for a gap in each part of a number or date; else it is refused
    marks_gaps: bool = False  # whether a last feature is 1 at a gap

    @property
    def feature_names(self) -> list[str]:
        endings = [f"={value}" for value in self.categories] if self.kind == "category" else DATE_PARTS
        names = [self.name + endings[part] for part in self.parts]
        return [*names, f"{self.name} is missing"] if self.marks_gaps else names

    def fitted(self, values: np.ndarray) -> "Column":
        """With the parts, fills and mark that these training values call for."""
        present = values[~np.isnan(values)]
        if self.kind == "unused":
            return self
        if self.kind == "category":
            counts = np.bincount(present.astype(int))
            commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
            parts = np.sort(commonest[counts[commonest] > int(np.count_nonzero(counts) > _FEW_CATEGORIES)])
            return self._replace(
                parts=tuple(parts.tolist()), marks_gaps=bool(counts[parts].sum() < len(values))
            )
        some = present[:: len(present) // _MEDIAN_ROWS + 1] if len(present) else np.zeros(1)
        candidates = date_parts(some) if self.kind == "date" else some[:, None]
        parts = np.union1d(0, np.flatnonzero(candidates.min(axis=0) < candidates.max(axis=0)))
        fills = np.sort(candidates[:, parts], axis=0)[len(some) // 2]
        marks_gaps = len(present) < len(values)
        return self._replace(parts=tuple(parts.tolist()), fills=tuple(fills.tolist()), marks_gaps=marks_gaps)

    def expand(self, values: np.ndarray) -> np.ndarray:
        """(rows, features). A category without a feature of its own counts as a gap."""
        if self.kind in ("category", "unused"):
            features = values[:, None] == self.parts
            gaps = ~features.any(axis=1)
        else:
            features = (date_parts(values) if self.kind == "date" else values[:, None])[:, self.parts]
            gaps = np.isnan(values)
            features[gaps] = self.fills or np.nan
        return np.column_stack([features, gaps]) if self.marks_gaps else features


class Encoder(NamedTuple):
    """The columns of the table that a model was learned from, in their order."""

    columns: tuple[Column, ...]

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any], feature_names: tuple[str, ...] | None) -> "Encoder":
        """The encoder of a model that holds none: its features as numbers, with no gaps allowed.

        A format 1 file from the shell has its categories in the metadata.
        """
        with contextlib.suppress(TypeError, AttributeError):  # a caller may keep anything under these keys
            known = {name: tuple(values) for name, values in metadata.get("categories", {}).items()}
            columns = (
                Column(name, "category", "", known[name], tuple(range(len(known[name]))))
                if name in known
                else Column(name)
                for name in metadata.get("columns", [])
            )
            saved = cls(tuple(columns))
            if feature_names in (saved.feature_names, None):
                return saved
        return cls(tuple(map(Column, feature_names or ())))

    @property
    def used(self) -> "Encoder":
        """The same features, from a table without the columns that were left out."""
        return Encoder(tuple(column for column in self.columns if column.kind != "unused"))

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the columns."""
        return tuple(column.name for column in self.columns)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the features."""
        return tuple(name for column in self.columns for name in column.feature_names)

    @property
    def spans(self) -> list[slice]:
        """Where each column's features are."""
        ends = itertools.accumulate(
            (len(column.parts) + column.marks_gaps for column in self.columns), initial=0
        )
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    @property
    def is_numeric(self) -> bool:
        """Whether an array of numbers needs no reading."""
        return all(column.kind == "number" for column in self.columns)

    def read(self, table: Table, names: Sequence[str]) -> np.ndarray:
        """A number for each cell, (rows, columns). ``names`` are the table's own for these columns."""
        pairs = list(zip(self.columns, names, strict=True))
        units = {name: column.form for column, name in pairs if column.kind == "number"}
        notation = proved_notation(table, units)
        values = np.full((len(table.row_numbers), len(pairs)), np.nan, order="F")
        for place, (column, name) in enumerate(pairs):
            if column.kind == "category":
                values[:, place] = read_categories(table, name, column.categories)
            elif column.kind == "date":
                values[:, place] = read_dates(table, name, column.form)
            elif column.kind == "number":
                values[:, place] = read_numbers(table, name, notation, column.form)
                if not (column.fills or column.marks_gaps):
                    for row in np.flatnonzero(np.isnan(values[:, place])):
                        raise table.fault(name, row, "the value is missing, and this model fills no gaps")
        return values

    def fitted(self, values: np.ndarray, rows: np.ndarray) -> "Encoder":
        """The encoder that these rows of ``read`` call for. Nothing is learned from the others."""
        columns = (column.fitted(np.asarray(values[rows, j], float)) for j, column in enumerate(self.columns))
        return Encoder(tuple(columns))

    def expand(self, values: np.ndarray) -> np.ndarray:
        """The features, (rows, features), for the values of ``read``. Complete numbers are not copied."""
        if self.is_numeric and not any(column.marks_gaps for column in self.columns):
            blocks = spans(len(values), block_size(values.shape[1]))
            if not any(np.isnan(values[span]).any() for span in blocks):
                return values
        features = [column.expand(values[:, j].astype(float)) for j, column in enumerate(self.columns)]
        return np.concatenate(features, axis=1, dtype=float)
