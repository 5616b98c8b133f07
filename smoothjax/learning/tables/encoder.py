"""From the columns of a table to the features of a model, in Python and in the shell alike.

There are two steps. ``read`` gives each cell one value, and ``expand`` makes features of those, by what
``fitted`` learned from training rows.
"""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ...core.blocks import block_size, spans
from .cells import read_categories, read_dates, read_numbers
from .column import Column
from .imputation import with_regressions
from .numbers import Notation, table_notation
from .table import Table


class Encoder(NamedTuple):
    """The columns of the table that a model was learned from, in their order."""

    columns: tuple[Column, ...]
    notation: Notation | None = None  # that of the training table's numbers

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any], feature_names: tuple[str, ...] | None) -> "Encoder":
        """The encoder of a model that holds none: its features as numbers, none of them missing.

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
        return self._replace(columns=tuple(column for column in self.columns if column.kind != "unused"))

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
        ends = itertools.accumulate((len(column.feature_names) for column in self.columns), initial=0)
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    @property
    def is_numeric(self) -> bool:
        """Whether every column holds numbers."""
        return all(column.kind == "number" for column in self.columns)

    def read(self, table: Table, names: Sequence[str]) -> np.ndarray:
        """A number for each cell, (rows, columns). ``names`` are the table's own for these columns."""
        pairs = list(zip(self.columns, names, strict=True))
        notation = table_notation(table, [name for c, name in pairs if c.kind == "number"], self.notation)
        values = np.full((len(table.row_numbers), len(pairs)), np.nan, order="F")
        for place, (column, name) in enumerate(pairs):
            if column.kind == "category":
                values[:, place] = read_categories(table, name, column)
            elif column.kind == "date":
                values[:, place] = read_dates(table, name, column)
            elif column.kind == "number":
                values[:, place] = read_numbers(table, name, column, notation)
                if not (column.fills or column.marks_missing):
                    for row in np.flatnonzero(np.isnan(values[:, place])):
                        raise table.fault(name, row, "the value is missing, and this model fills in none")
        return values

    def fitted(self, values: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> "Encoder":
        """The encoder that these rows of ``read`` and their classes call for. No others shape a feature."""
        own, complete = codes[rows], (~np.isnan(values.min(axis=0))).tolist()
        columns = [
            replace(column, complete=complete[j]).fitted(np.asarray(values[rows, j], float), own)
            for j, column in enumerate(self.columns)
        ]
        return self._replace(columns=with_regressions(columns, values, codes, rows))

    def unknown(self, values: np.ndarray) -> np.ndarray:
        """The cells, among the values of ``read``, over whose column a prediction must average."""
        if self.is_numeric:
            return np.isnan(values) & [column.imputes_missing for column in self.columns]
        return np.column_stack([column.unknown(values[:, j]) for j, column in enumerate(self.columns)])

    def imputed(self, values: np.ndarray) -> np.ndarray:
        """The rows with a missing value that ``expand`` fills by the median, but predict by a regression."""
        return np.isnan(values[:, [column.regression is not None for column in self.columns]]).any(axis=1)

    def expand(self, values: np.ndarray) -> np.ndarray:
        """The features, (rows, features), for the values of ``read``. Complete numbers are not copied."""
        if self.is_numeric and not any(column.marks_missing for column in self.columns):
            blocks = spans(len(values), block_size(values.shape[1]))
            if not any(np.isnan(values[span]).any() for span in blocks):
                return values
        features = [column.expand(values[:, j].astype(float)) for j, column in enumerate(self.columns)]
        return np.concatenate(features, axis=1, dtype=float)
