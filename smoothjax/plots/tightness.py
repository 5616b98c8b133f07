"""How close a measured quantity comes to its bound, over a sweep of parameters."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .style import COLOURS, MARKERS, axes_or_new, plain, plain_ticks

_FLAGS = {"fails": ("x", "#000000"), "inconclusive": ("+", "#777777")}
_MOST_NAMED, _MOST_JOINED = 8, 200  # with more points, their names or their lines could not be read
_SHOWN_RATIOS = (1e-8, 1e8)  # a wider axis would hide how near the other points come to 1


def plot_tightness(sweep: Sequence[Any], axis: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw measured / bound with its interval for the samples of a check, on a logarithmic axis.

    If a side is negative, a ratio means nothing, and measured - bound is drawn. ``axis`` names the numerical
    parameter to put on the horizontal axis; with None each point gets a slot. Points beyond the vertical
    axis are drawn at its edge, in a ring.
    """
    ax, parameters = axes_or_new(ax), [sample.parameters for sample in sweep]
    exact, level, limits = _vertical(ax, sweep)
    heights, low, high = np.clip(exact, *limits)
    if axis is not None and all(isinstance(point.get(axis), int | float) for point in parameters):
        places = np.array([point[axis] for point in parameters], dtype=float)
        colours = _draw_series(ax, places, heights, _labels(parameters, axis))
        ax.set_xlabel(plain(axis))
    else:
        places, colours = np.arange(len(sweep), dtype=float), [COLOURS[0]]
        ax.plot(places, heights, "o", color=COLOURS[0], ms=4)
        ax.set(xlim=(-0.5, len(sweep) - 0.5), xlabel="point of the sweep")
        if len(sweep) <= _MOST_NAMED:
            names = [
                textwrap.shorten(re.sub(r"\w+=", "", label), 30, placeholder="...")
                for label in _labels(parameters)
            ]
            ax.set_xticks(places, names, fontsize="x-small", rotation=35, ha="right", rotation_mode="anchor")

    ax.vlines(places, low, high, colors=colours, lw=4, alpha=0.35, label="_intervals")
    ax.axhline(level, color="#444444", linewidth=0.9, linestyle="--", zorder=1)
    if (clipped := abs(exact[0] - heights) > 0).any():
        ax.plot(places[clipped], heights[clipped], "o", color="#444444", mfc="none", ms=9, label="off scale")
    for verdict, (marker, colour) in _FLAGS.items():
        if flagged := [index for index, sample in enumerate(sweep) if sample.verdict == verdict]:
            size = 8 if len(flagged) < 50 else 3
            ax.plot(places[flagged], heights[flagged], marker, color=colour, ms=size, label=verdict)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="x-small", framealpha=0.7)
    return ax


def _vertical(ax: Axes, sweep: Sequence[Any]) -> tuple[np.ndarray, float, tuple[float, float]]:
    """Set up the axis. Returns the values and their two ends, the level of the bound, and what is shown."""
    measured = np.array([(sample.measured, *sample.interval) for sample in sweep]).T
    bound = np.array([(sample.bound, *sample.bound_interval[::-1]) for sample in sweep]).T
    with np.errstate(all="ignore"):
        if np.any(measured[0] < 0) or np.any(bound[0] < 0):
            ax.set_ylabel("measured - bound")
            excess = measured - bound
            finite = np.append(excess[0, np.isfinite(excess[0])], 0.0)
            margin = 0.1 * (np.ptp(finite) or 1.0)
            return excess, 0.0, (finite.min() - margin, finite.max() + margin)
        ratios = np.maximum(measured, 0) / np.maximum(bound, 0)
        ratios[0] = 10 ** np.array([sample.log10_ratio for sample in sweep])  # the sides may overflow
    is_beyond_floats = (bound[0] < np.finfo(float).tiny) | np.isinf(bound[0]) | np.isinf(measured[0])
    ratios[1:, is_beyond_floats] = np.nan  # so are the ends of its interval
    ends = np.clip(np.append(ratios[ratios > 0], 1.0), *_SHOWN_RATIOS)
    margin = max(ends.max() / ends.min(), 1.5) ** 0.06
    limits = ends.min() / margin, ends.max() * margin
    ax.set(yscale="log", ylim=(limits[0] / margin, limits[1] * margin), ylabel="measured / bound")
    plain_ticks(ax.yaxis, limits[1] / limits[0])
    return ratios, 1.0, limits


def _labels(parameters: Sequence[Mapping[str, object]], *shown: str) -> list[str]:
    """Each point by the parameters that tell it from the others, beyond those that are shown already."""

    def distinct(*names: str) -> int:
        return len({repr([point.get(name) for name in (*shown, *names)]) for point in parameters})

    def text(name: str, value: object) -> str:
        return f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"

    chosen: list[str] = []
    for name in parameters[0]:
        chosen += [name] if distinct(*chosen, name) > distinct(*chosen) else []
    return [plain(", ".join(text(name, p[name]) for name in chosen if name in p)) for p in parameters]


def _draw_series(ax: Axes, places: np.ndarray, heights: np.ndarray, labels: list[str]) -> list[str]:
    """Join the points of each label, and return the colour of each point."""
    series = defaultdict(list)
    for index in np.argsort(places, kind="stable"):
        series[labels[index]].append(index)
    if places.min() > 0 and places.max() >= 30 * places.min():
        ax.set_xscale("log")
        plain_ticks(ax.xaxis, places.max() / places.min())
    if len(places) > _MOST_JOINED:
        ax.plot(places, heights, ".", color=COLOURS[0], ms=2)
        return [COLOURS[0]]
    named, colours = len(series) <= len(COLOURS), {}
    for number, (label, own) in enumerate(series.items()):
        colours[label], marker = COLOURS[number * named], MARKERS[number * named]
        style = {"lw": 1.2, "label": label[:48]} if named else {"lw": 0.5}
        ax.plot(places[own], heights[own], color=colours[label], marker=marker, ms=4, **style)
    return [colours[label] for label in labels]
