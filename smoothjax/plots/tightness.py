"""How close a measured quantity comes to its bound, over a sweep of parameters."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .style import COLOURS, MARKERS, axes_or_new

_FLAGS = {"fails": ("x", "#000000"), "inconclusive": ("+", "#777777")}


def _label(parameters: Mapping[str, Any], names: Sequence[str]) -> str:
    values = ((name, parameters[name]) for name in names if name in parameters)
    text = ", ".join(f"{n}={v:.3g}" if isinstance(v, float) else f"{n}={v}" for n, v in values)
    return (text if len(text) <= 48 else text[:45] + "...").replace("$", r"\$")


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


def _series(parameters: Sequence[Mapping[str, Any]], axis: str) -> list[tuple[str, list[int]]]:
    """Points grouped into lines by the other parameters, leaving out those that follow from the axis."""
    others = [name for name in parameters[0] if name != axis]
    chosen: list[str] = []
    for name in others:
        before, after = ({_key(p, [axis, *names]) for p in parameters} for names in (chosen, [*chosen, name]))
        if len(after) > len(before):
            chosen.append(name)
    groups = defaultdict(list)
    for index, point in enumerate(parameters):
        groups[_key(point, chosen)].append(index)
    return [(_label(parameters[members[0]], chosen), members) for members in groups.values()]


def _key(parameters: Mapping[str, Any], names: Sequence[str]) -> str:
    return repr([parameters.get(name) for name in names])


def plot_tightness(
    parameters: Sequence[Mapping[str, Any]],
    values: Sequence[float],
    verdicts: Sequence[str],
    *,
    axis: str | None = None,
    relative: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw ``values``, which are log10(measured / bound), or measured - bound if not ``relative``.

    ``axis`` names the numerical parameter to put on the horizontal axis; with None each point gets a slot.
    Infinite values are drawn at the edge, as open circles.
    """
    ax = axes_or_new(ax)
    raw = np.asarray(values, dtype=float)
    heights, level = _heights(ax, raw, relative)
    if axis is not None and all(isinstance(point.get(axis), int | float) for point in parameters):
        places = np.array([point[axis] for point in parameters], dtype=float)
        _draw_series(ax, places, heights, parameters, axis)
    else:
        places = np.arange(len(parameters), dtype=float)
        _draw_slots(ax, places, heights, parameters)

    ax.axhline(level, color="#444444", linewidth=0.9, linestyle="--", zorder=1)
    if (clipped := np.isinf(raw) & (heights != 0)).any():
        ax.plot(places[clipped], heights[clipped], "o", color="#444444", mfc="none", ms=9, label="off scale")
    for verdict, (marker, colour) in _FLAGS.items():
        if (flagged := np.asarray(verdicts) == verdict).any():
            size = 8 if flagged.sum() < 50 else 3
            ax.plot(places[flagged], heights[flagged], marker, color=colour, ms=size, label=verdict)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="x-small", framealpha=0.7)
    return ax


def _draw_series(
    ax: Axes, places: np.ndarray, heights: np.ndarray, parameters: Sequence[Mapping[str, Any]], axis: str
) -> None:
    series = _series(parameters, axis)
    if len(series) > len(COLOURS) or len(places) > 200:
        ax.plot(places, heights, ".", color=COLOURS[0], ms=6 if len(places) < 200 else 2)
    else:
        for (label, members), colour, marker in zip(series, COLOURS, MARKERS, strict=False):
            order = sorted(members, key=lambda index: places[index])
            ax.plot(places[order], heights[order], color=colour, marker=marker, ms=4, lw=1.2, label=label)
    if places.min() > 0 and places.max() >= 30 * places.min():
        ax.set_xscale("log")
    ax.set_xlabel(axis, parse_math=False)


def _draw_slots(
    ax: Axes, places: np.ndarray, heights: np.ndarray, parameters: Sequence[Mapping[str, Any]]
) -> None:
    ax.plot(places, heights, "o", color=COLOURS[0], ms=5)
    ax.set_xlim(-0.5, len(places) - 0.5)
    if len(places) > 12:
        ax.set_xlabel("point of the sweep")
        return
    # Name each slot by the first parameter that tells them all apart, or else by all that vary.
    counts = {name: len({_key(point, [name]) for point in parameters}) for name in parameters[0]}
    names = [name for name, count in counts.items() if count == len(places)][:1]
    labels = [_label(point, names or [name for name in counts if counts[name] > 1]) for point in parameters]
    labels = [textwrap.fill(label.partition("=")[2] if names else label, 22) for label in labels]
    ax.set_xticks(places, labels, fontsize="x-small", rotation=35, ha="right", rotation_mode="anchor")
    ax.set_xlabel("".join(names), parse_math=False)
