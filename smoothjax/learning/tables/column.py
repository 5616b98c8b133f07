"""How one column of a table is read, and which features it gives."""

import zlib
from typing import Literal

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace
from scipy.special import chdtrc

from .dates import DATE_PARTS, date_parts

_MOST_CATEGORIES = (100, 1_000)  # that get a feature: in the longest tables, and in any
_CATEGORY_ENTRIES = 2**27  # rows x features of one column: a gigabyte
_FEW_CATEGORIES = 20  # among more, one that was seen once gets no feature
_MEDIAN_ROWS = 20_000
_NUMBER_DRAWS, CATEGORY_DRAWS = 16, 64
ENOUGH_ROWS, _ENOUGH_SHARE = 10, 0.1  # fewer rows than both teach nothing about a rare category
_SIGNIFICANCE = 0.02  # of the test that missing values say something about the label


class Regression(Struct, frozen=True):
    """A column as ``intercept + slope * other + noise * draw``, for a draw from its own values."""

    other: str  # the name of the column that it nearly copies
    intercept: float
    slope: float
    noise: float


class Column(Struct, frozen=True):
    """A cell's value is its number, its days from 1970 or its category's place; NaN if it is missing.

    A category that is not listed has the place ``len(categories)``.
    """

    name: str
    kind: Literal["number", "date", "category", "unused"] = "number"
    form: str = ""  # a number's unit, or what a date has first: "day", "month" or "neither"
    categories: tuple[str, ...] = ()
    parts: tuple[int, ...] = (0,)  # the places, in categories or DATE_PARTS, of those that are features
    fills: tuple[float, ...] = ()  # for each part of a missing number or date; without them it is refused
    marks_missing: bool = field(default=False, name="marks_gaps")  # whether a feature is 1 at a missing value
    marks_others: bool = False  # whether a last feature is 1 at a category outside ``parts``
    draws: tuple[float, ...] = ()  # training values, evenly spread by rank, over which to average
    regression: Regression | None = None  # by which a missing value is imputed, even if it has a mark
    needs_unit: bool = False
    century: int | None = None  # the earliest year that two digits may name
    complete: bool = False  # whether the training table is known to have had no missing value here

    @property
    def feature_names(self) -> list[str]:
        endings = [f"={value}" for value in self.categories] if self.kind == "category" else DATE_PARTS
        marks = [" is missing"] * self.marks_missing + [" is another value"] * self.marks_others
        return [self.name + ending for ending in [endings[part] for part in self.parts] + marks]

    def fitted(self, values: np.ndarray, codes: np.ndarray) -> "Column":
        """With the parts, fills, marks and draws that these training values and classes call for."""
        if self.kind == "unused":
            return self
        missing = np.isnan(values)
        present = values[~missing]
        some = np.sort(present[:: len(present) // _MEDIAN_ROWS + 1]) if len(present) else np.zeros(1)
        count = CATEGORY_DRAWS if self.kind == "category" else _NUMBER_DRAWS
        # Each column has its own order, so that the draws of two are unrelated.
        ranks = np.random.default_rng(zlib.crc32(ascii(self.name).encode())).permutation(count) + 0.5
        column = replace(self, draws=tuple(some[(ranks * len(some) / count).astype(int)].tolist()))
        if self.kind == "category":
            counts = np.bincount(present.astype(int))[: len(self.categories)]
            commonest = np.argsort(-counts, kind="stable")[: most_categories(len(values))]
            parts = np.sort(commonest[counts[commonest] > int(np.count_nonzero(counts) > _FEW_CATEGORIES)])
            marks_others = len(present) - counts[parts].sum() >= min(ENOUGH_ROWS, _ENOUGH_SHARE * len(values))
            marks_missing = missingness_matters(missing, codes)
            column = replace(column, marks_missing=marks_missing, marks_others=bool(marks_others))
        else:
            candidates = date_parts(some) if self.kind == "date" else some[:, None]
            parts = np.union1d(0, np.flatnonzero(candidates.min(axis=0) < candidates.max(axis=0)))
            fills = np.sort(candidates[:, parts], axis=0)[len(some) // 2]
            column = replace(column, fills=tuple(fills.tolist()), marks_missing=bool(missing.any()))
        return replace(column, parts=tuple(parts.tolist()))

    def expand(self, values: np.ndarray) -> np.ndarray:
        """The features, (rows, features)."""
        missing = np.isnan(values)
        if self.kind in ("category", "unused"):
            features = values[:, None] == self.parts
            others = ~features.any(axis=1) & ~missing
            marks = [missing if self.marks_others else missing | others] * self.marks_missing
            return np.column_stack([features, *marks, *[others] * self.marks_others])
        numbers = (date_parts(values) if self.kind == "date" else values[:, None])[:, self.parts]
        numbers[missing] = self.fills or np.nan
        return np.column_stack([numbers, *[missing] * self.marks_missing])

    @property
    def imputes_missing(self) -> bool:
        """Whether a prediction at a missing value averages over the ``draws``."""
        return bool(self.draws and (self.regression or not self.marks_missing))

    def unknown(self, values: np.ndarray) -> np.ndarray:
        """Where a value has no feature to stand for it, so that a prediction averages over the ``draws``."""
        missing = np.isnan(values)
        if self.kind == "category" and self.draws and not self.marks_others:
            return np.where(missing, self.imputes_missing, ~np.isin(values, self.parts))
        return missing & self.imputes_missing


def most_categories(rows: int) -> int:
    """How many of a column's categories may get a feature."""
    return int(np.clip(_CATEGORY_ENTRIES // rows, *_MOST_CATEGORIES))


def missingness_matters(missing: np.ndarray, codes: np.ndarray) -> bool:
    """Whether many values are missing, or the classes have other shares there by Pearson's test."""
    shares = np.bincount(codes) / len(codes)
    expected, found = missing.sum() * shares, np.bincount(codes[missing], minlength=len(shares))
    statistic = ((found - expected) ** 2 / np.maximum(expected, 1)).sum()
    return bool(missing.mean() >= _ENOUGH_SHARE or chdtrc(len(shares) - 1, statistic) < _SIGNIFICANCE)
