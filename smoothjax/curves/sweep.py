"""Least degrees over a range of one parameter, and the power law that they follow."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import stdtrit

from ..core import Estimate, as_count, require
from .records import finite, rows_as_html, save_rows, side_column

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCATTER_LEVEL = 0.95  # of Student's interval around a fitted exponent


@dataclass(frozen=True)
class DegreeSweep:
    """What `least_degree` returns for a sequence of eps, sigma or rho.

    Attributes:
        parameter: The name of the argument that was swept.
        values: Its values, in the order given.
        degrees: The degree that reaches eps at each. These are floats if one was not found, and is NaN.
        low: The least degree that is not ruled out; where it equals ``degrees``, that is the least.
        settings: The arguments that made the sweep.
        logarithmic: Whether the abscissa is log(1 / value), and not 1 / value.

    Examples:
        >>> sweep = sj.least_degree(lambda x: x**9, [0.3, 0.1, 0.01], (-1, 1), norm="sup")
        >>> sweep.degrees.tolist(), sweep.slopes.round(2).tolist()
        ([3, 5, 7], [0.46, 0.15])
    """

    parameter: str
    values: np.ndarray
    degrees: np.ndarray
    low: np.ndarray
    settings: dict[str, Any]
    logarithmic: bool = False

    @property
    def abscissa(self) -> np.ndarray:
        """What the degree is set against: 1 / value, or its logarithm."""
        return -np.log(self.values) if self.logarithmic else 1 / self.values

    @property
    def slopes(self) -> np.ndarray:
        """The slope of log degree against log abscissa between each two neighbours; NaN beside degree 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            slopes = np.diff(np.log(self.degrees)) / np.diff(np.log(self.abscissa))
        return np.where(np.isfinite(slopes), slopes, np.nan)

    def against_logarithm(self) -> Self:
        """The same sweep against log(1 / value), as suits eps for a smooth function. Values are below 1."""
        require(self.values < 1, f"log(1 / {self.parameter}) must be positive")
        return replace(self, logarithmic=True)

    def exponent(self, last: int | None = None) -> Estimate:
        """The power of the abscissa that fits the degrees best.

        Args:
            last: Use only this many points, those of the largest abscissa. At least 3; by default all.

        Returns:
            The least-squares slope. Its interval is Student's at 95% from the scatter about the line,
            widened by any degrees that are undecided. It says nothing of the slope beyond these points.
        """
        known = np.flatnonzero(self.degrees > 0)
        used = known[np.argsort(self.abscissa[known])][-(0 if last is None else as_count(last, "last", 3)) :]
        return fitted_exponent(self.abscissa[used], self.degrees[used], np.maximum(self.low[used], 1))

    def plot(
        self, ax: "Axes | None" = None, *, label: str | None = None, slopes: bool = True, **style: object
    ) -> "Axes":
        """Draw the degrees on logarithmic axes, with a bar down to ``low`` where one is undecided.

        Args:
            ax: The Axes to draw on, which may hold other sweeps; by default, one on a new figure.
            label: The entry in the legend.
            slopes: Whether to write each local slope beside its segment.
            **style: Keywords of matplotlib's ``plot``, such as ``color`` or ``marker``.

        Returns:
            The Axes.
        """
        from ..plots.sweeps import plot_sweep

        order = np.argsort(self.abscissa)
        own = replace(self, values=self.values[order], degrees=self.degrees[order], low=self.low[order])
        points, written = (own.abscissa, own.degrees, own.low), own.slopes if slopes else np.empty(0)
        axis = self.parameter, self.logarithmic
        return plot_sweep(ax, points, written, axis, label, self.settings, style)

    def rows(self) -> list[dict[str, object]]:
        """One record for each value, with the slope from the value before; what is unknown is None."""
        columns = zip(self.values.tolist(), self.degrees, self.low, [np.nan, *self.slopes], strict=True)
        return [
            {self.parameter: value, "degree": _whole(degree), "low": _whole(low), "slope": finite(slope)}
            | side_column(self.settings)
            for value, degree, low, slope in columns
        ]

    def save(self, path: str | Path) -> None:
        """Write ``rows()`` as CSV, with the settings as JSON, or as a LaTeX table, according to the suffix.

        Args:
            path: A name that ends in ``.csv``, ``.json`` or ``.tex``.
        """
        save_rows(path, self.rows(), settings=self.settings, logarithmic=self.logarithmic)

    def __len__(self) -> int:
        return len(self.degrees)

    def __getitem__(self, index: int | slice) -> np.ndarray:
        return self.degrees[index]

    def __repr__(self) -> str:
        pairs = ", ".join(f"{v:.3g}: {d:g}" for v, d in zip(self.values, self.degrees, strict=True))
        side = f", side {self.settings['side']}" if "side" in self.settings else ""
        return f"DegreeSweep({self.parameter}{side}; {pairs})"

    def _repr_html_(self) -> str:
        return rows_as_html(f"Least degree against {self.parameter}", self.rows(), self.settings)


def _whole(number: float) -> int | None:
    return int(number) if math.isfinite(number) else None


def fitted_exponent(x: np.ndarray, y: np.ndarray, low: np.ndarray) -> Estimate:
    """The least-squares slope of log y against log x, where each y may in truth be as small as ``low``."""
    require(len(np.unique(x)) >= 3, "an exponent and its uncertainty need at least three different points")
    offsets, heights = np.log(x) - np.log(x).mean(), np.log(y) - np.log(y).mean()
    weights = offsets / (offsets @ offsets)
    slope, freedom = float(weights @ heights), len(x) - 2
    scatter = np.linalg.norm(heights - slope * offsets) * np.linalg.norm(weights) / math.sqrt(freedom)
    error = stdtrit(freedom, (1 + _SCATTER_LEVEL) / 2) * scatter + abs(weights) @ np.log(y / low)
    return Estimate.around(slope, float(error))
