"""How close a measured quantity comes to its bound, over a sweep of parameters."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .style import COLOURS, MARKERS, axes_or_new, plain

_FLAGS = {"fails": ("x", "#000000"), "inconclusive": ("+", "#777777")}
_MOST_NAMED, _MOST_JOINED = 12, 200  # with more points, their names or their lines could not be read


def plot_tightness(sweep: Sequence[Any], axis: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw measured / bound for the samples of a check, or measured - bound if a side is negative.

    ``axis`` names the numerical parameter to put on the horizontal axis; with None each point gets a slot.
    Infinite values are drawn at the edge, as open circles.
    """
    ax, parameters = axes_or_new(ax), [sample.parameters for sample in sweep]
    relative = not any(sample.bound < 0 or sample.measured < 0 for sample in sweep)
    raw = np.array([sample.log10_ratio if relative else sample.measured - sample.bound for sample in sweep])
    heights, level = _heights(ax, raw, relative)
    if axis is not None and all(isinstance(point.get(axis), int | float) for point in parameters):
        places = np.array([point[axis] for point in parameters], dtype=float)
        _draw_series(ax, places, heights, _labels(parameters, axis))
        ax.set_xlabel(plain(axis))
    else:
        places = np.arange(len(sweep), dtype=float)
        ax.plot(places, heights, "o", color=COLOURS[0], ms=5)
        ax.set(xlim=(-0.5, len(sweep) - 0.5), xlabel="point of the sweep")
        if len(sweep) <= _MOST_NAMED:
            names = [textwrap.fill(label, 22) for label in _labels(parameters)]
            ax.set_xticks(places, names, fontsize="x-small", rotation=35, ha="right", rotation_mode="anchor")

    ax.axhline(level, color="#444444", linewidth=0.9, linestyle="--", zorder=1)
    if (clipped := np.isinf(raw) & (heights != 0)).any():
        ax.plot(places[clipped], heights[clipped], "o", color="#444444", mfc="none", ms=9, label="off scale")
    for verdict, (marker, colour) in _FLAGS.items():
        if flagged := [index for index, sample in enumerate(sweep) if sample.verdict == verdict]:
            size = 8 if len(flagged) < 50 else 3
            ax.plot(places[flagged], heights[flagged], marker, color=colour, ms=size, label=verdict)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="x-small", framealpha=0.7)
    return ax


def _heights(ax: Axes, values: np.ndarray, relative: bool) -> tuple[np.ndarray, float]:
    """Set up the vertical axis; return the heights and the level above which the bound fails."""
    finite = np.append(values[np.isfinite(values)], 0.0)
    low, high = finite.min(), finite.max()
    if relative and low > -1.5 and high < 1:
        ax.set_ylabel("measured / bound")
        return 10 ** np.minimum(values, high + 0.2), 1.0
    ax.set_ylabel("log10(measured / bound)" if relative else "measured - bound")
    if relative and high - low > 1000:  # or the points near the bound could not be told apart
        ax.set_yscale("symlog")
    margin = 0.1 * max(high - low, 1.0)
    return np.clip(values, low - margin, high + margin), 0.0


def _labels(parameters: Sequence[Any], *shown: str) -> list[str]:
    """Each point by the parameters that tell it from the others, beyond those that are shown already."""

    def distinct(*names: str) -> int:
        return len({repr([point.get(name) for name in (*shown, *names)]) for point in parameters})

    def text(name: str, value: object) -> str:
        return f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"

    chosen: list[str] = []
    for name in parameters[0]:
        chosen += [name] if distinct(*chosen, name) > distinct(*chosen) else []
    return [plain(", ".join(text(name, p[name]) for name in chosen if name in p)) for p in parameters]


def _draw_series(ax: Axes, places: np.ndarray, heights: np.ndarray, labels: list[str]) -> None:
    series = defaultdict(list)
    for index in np.argsort(places, kind="stable"):
        series[labels[index]].append(index)
    if len(series) > len(COLOURS) or len(places) > _MOST_JOINED:
        ax.plot(places, heights, ".", color=COLOURS[0], ms=6 if len(places) < _MOST_JOINED else 2)
    else:
        for (label, own), colour, marker in zip(series.items(), COLOURS, MARKERS, strict=False):
            ax.plot(places[own], heights[own], color=colour, marker=marker, ms=4, lw=1.2, label=label[:48])
    if places.min() > 0 and places.max() >= 30 * places.min():
        ax.set_xscale("log")
