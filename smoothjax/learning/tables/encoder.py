"""From the columns of a table to the features of a model."""

import contextlib
import warnings
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from .numbers import Notation, proved_notation, read_numbers
from .spelling import canonical, folded, grouped, plain, usual_spellings
from .table import Table

MAX_CATEGORIES = 100


class Encoder(NamedTuple):
    """The columns that a model reads. One with ``categories`` gives a 0/1 feature for each of them."""

    columns: list[str]
    categories: dict[str, list[str]]
    # Unused columns of the training table that differ from a used one only in case, and never stand for it.
    lookalikes: Sequence[str] = ()

    @classmethod
    def of(
        cls, table: Table, names: Sequence[str], categorical: Collection[str], verbatim: Collection[str]
    ) -> "Encoder":
        """Learn the categories of the ``categorical`` columns; ``verbatim`` ones keep every spelling."""
        columns, categories = [], {}
        for name in names:
            if name in categorical and not any(table.column(name)):
                warnings.warn(f"column {name!r} is empty, and is left out", stacklevel=2)
                continue
            columns.append(name)
            if name in categorical:
                categories[name] = _categories(table, name, name in verbatim)
        similar = grouped(columns, folded)
        lookalikes = [name for name in table.names if name not in similar.get(folded(name), [name])]
        return cls(columns, categories, lookalikes)

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any], feature_names: tuple[str, ...] | None) -> "Encoder":
        """The encoder in a model's metadata, if it gives the model's features; else those, as numbers."""
        with contextlib.suppress(TypeError, AttributeError):  # a caller may keep anything under these keys
            saved = cls(
                metadata.get("columns", []), metadata.get("categories", {}), metadata.get("lookalikes", [])
            )
            if feature_names == saved.feature_names or feature_names is None:
                return saved
        return cls(list(feature_names or ()), {})

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the columns of ``encode``."""
        return tuple(
            f"{name}={value}" if name in self.categories else name
            for name in self.columns
            for value in self.categories.get(name, [""])
        )

    def encode(self, table: Table, decimal: str | None = None) -> np.ndarray:
        """The (rows, features) matrix. Without a ``decimal`` mark, the cells must prove theirs."""
        reserved = [name for name in self.lookalikes if name in table.names]
        own = dict(zip(self.columns, table.find([*self.columns, *reserved]), strict=False))
        numeric = [own[name] for name in self.columns if name not in self.categories]
        notation = Notation(decimal, True) if decimal else proved_notation(table, numeric)
        return np.column_stack(
            [
                _one_hot(table, own[name], self.categories[name])
                if name in self.categories
                else read_numbers(table, own[name], notation)
                for name in self.columns
            ]
        )


def _categories(table: Table, name: str, verbatim: bool) -> list[str]:
    values = set(usual_spellings(table.column(name), canonical if verbatim else plain).values())
    if len(values) > MAX_CATEGORIES:
        raise ValueError(
            f"column {name!r} has {len(values):,} different values, over the limit of {MAX_CATEGORIES} "
            f"categories; leave it out with --ignore {name!r}"
        )
    return sorted(values, key=canonical)


def _one_hot(table: Table, name: str, values: list[str]) -> np.ndarray:
    """A cell is the category that it equals, or else the only one of which it is another spelling."""
    cells = table.column(name)
    places = {value: place for place, value in enumerate(values)}
    same, similar = grouped(values, canonical), grouped(values, plain)
    respelt = []
    for cell in dict.fromkeys(cells):
        matches = [cell] if cell in places else same.get(canonical(cell)) or similar.get(plain(cell), [])
        if len(matches) != 1:
            raise table.fault(
                name, cells.index(cell), f"{cell!r} is not a value that the model was trained on"
            )
        places[cell] = places[matches[0]]
        if canonical(cell) not in same:
            respelt.append(f"{cell!r} as {matches[0]!r}")
    if respelt:
        warnings.warn(
            f"column {name!r}: reading {', '.join(respelt)}; if they differ, learn with --verbatim {name!r}",
            stacklevel=2,
        )
    return np.eye(len(values))[[places[cell] for cell in cells]]
