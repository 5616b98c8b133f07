"""How one column of a table is read, and which features it gives."""

import zlib
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import chdtrc

from .dates import DATE_PARTS, date_parts

_MOST_CATEGORIES = (100, 1_000)  # that get a feature: in the longest tables, and in any
_CATEGORY_ENTRIES = 2**27  # rows x features of one column: a gigabyte
_FEW_CATEGORIES = 20  # among more, one that was seen once gets no feature
_MEDIAN_ROWS = 20_000
_NUMBER_DRAWS, CATEGORY_DRAWS = 16, 64
ENOUGH_ROWS, _ENOUGH_SHARE = 10, 0.1  # fewer rows than both teach nothing about a rare category
_SIGNIFICANCE = 0.02  # of the test that gaps say something about the label


@dataclass(frozen=True)
class Regression:
    """A column as ``intercept + slope * other + noise * draw``, for a draw from its own values."""

    other: str  # the name of the column that it nearly copies
    intercept: float
    slope: float
    noise: float


@dataclass(frozen=True)
class Column:
    """A cell's value is its number, its days from 1970 or its category's place; NaN at a gap.

    A category that is not listed has the place ``len(categories)``.
    """

    name: str
    kind: Literal["number", "date", "category", "unused"] = "number"
    form: str = ""  # a number's unit, or what a date has first: "day", "month" or "neither"
    categories: tuple[str, ...] = ()
    parts: tuple[int, ...] = (0,)  # the places, in categories or DATE_PARTS, of those that are features
    fills: tuple[float, ...] = ()  # for a gap in each part of a number or date; without them it is refused
    marks_gaps: bool = False  # whether a feature is 1 at a gap
    marks_others: bool = False  # whether a last feature is 1 at a category outside ``parts``
    draws: tuple[float, ...] = ()  # training values, evenly spread by rank, over which to average
    regression: Regression | None = None  # by which a gap is imputed, even if it has a mark
    needs_unit: bool = False
    century: int | None = None  # the earliest year that two digits may name

    @property
    def feature_names(self) -> list[str]:
        endings = [f"={value}" for value in self.categories] if self.kind == "category" else DATE_PARTS
        marks = [" is missing"] * self.marks_gaps + [" is another value"] * self.marks_others
        return [self.name + ending for ending in [endings[part] for part in self.parts] + marks]

    def fitted(self, values: np.ndarray, codes: np.ndarray) -> "Column":
        """With the parts, fills, marks and draws that these training values and classes call for."""
        if self.kind == "unused":
            return self
        gaps = np.isnan(values)
        present = values[~gaps]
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
            column = replace(column, marks_gaps=gaps_matter(gaps, codes), marks_others=bool(marks_others))
        else:
            candidates = date_parts(some) if self.kind == "date" else some[:, None]
            parts = np.union1d(0, np.flatnonzero(candidates.min(axis=0) < candidates.max(axis=0)))
            fills = np.sort(candidates[:, parts], axis=0)[len(some) // 2]
            column = replace(column, fills=tuple(fills.tolist()), marks_gaps=bool(gaps.any()))
        return replace(column, parts=tuple(parts.tolist()))

    def expand(self, values: np.ndarray) -> np.ndarray:
        """The features, (rows, features)."""
        gaps = np.isnan(values)
        if self.kind in ("category", "unused"):
            features = values[:, None] == self.parts
            others = ~features.any(axis=1) & ~gaps
            marks = [gaps if self.marks_others else gaps | others] * self.marks_gaps
            return np.column_stack([features, *marks, *[others] * self.marks_others])
        numbers = (date_parts(values) if self.kind == "date" else values[:, None])[:, self.parts]
        numbers[gaps] = self.fills or np.nan
        return np.column_stack([numbers, *[gaps] * self.marks_gaps])

    @property
    def imputes_gaps(self) -> bool:
        """Whether a prediction at a gap averages over the ``draws``."""
        return bool(self.draws and (self.regression or not self.marks_gaps))

    def unknown(self, values: np.ndarray) -> np.ndarray:
        """Where a value has no feature to stand for it, so that a prediction averages over the ``draws``."""
        gaps = np.isnan(values)
        if self.kind == "category" and self.draws and not self.marks_others:
            return np.where(gaps, self.imputes_gaps, ~np.isin(values, self.parts))
        return gaps & self.imputes_gaps


def most_categories(rows: int) -> int:
    """How many of a column's categories may get a feature."""
    return int(np.clip(_CATEGORY_ENTRIES // rows, *_MOST_CATEGORIES))


def gaps_matter(gaps: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the gaps are many, or the classes have other shares there by Pearson's chi-squared test."""
    shares = np.bincount(codes) / len(codes)
    expected, found = gaps.sum() * shares, np.bincount(codes[gaps], minlength=len(shares))
    statistic = ((found - expected) ** 2 / np.maximum(expected, 1)).sum()
    return bool(gaps.mean() >= _ENOUGH_SHARE or chdtrc(len(shares) - 1, statistic) < _SIGNIFICANCE)
