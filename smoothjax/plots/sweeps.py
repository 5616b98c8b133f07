"""Least degree against a parameter, on logarithmic axes."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D

from .overlay import draw_legend, name_by_settings, unused_colour
from .style import SYMBOLS, Style, axes_or_new, plain_ticks


def plot_sweep(
    ax: Axes | None,
    points: tuple[np.ndarray, np.ndarray, np.ndarray],
    slopes: np.ndarray,
    axis: tuple[str, bool],
    label: str | None,
    settings: Mapping[str, object],
    style: Style,
) -> Axes:
    """Draw the ``points`` (x, degree, least degree not ruled out), and write the ``slopes`` between them.

    ``axis`` is the parameter's name, and whether x is the logarithm of its inverse.
    """
    ax, (x, degrees, low) = axes_or_new(ax), points
    degrees = np.where(degrees > 0, degrees, np.nan)
    look = {"color": unused_colour(ax), "marker": "o", "markersize": 3.5} | normalize_kwargs(style, Line2D)
    (line,) = ax.loglog(x, degrees, label=label, **look)
    if label is None:
        name_by_settings(ax, line, "", settings)
    if (undecided := low < degrees).any():
        ax.vlines(x[undecided], np.maximum(low[undecided], 1), degrees[undecided], color=line.get_color())
    text: Style = {"textcoords": "offset points", "fontsize": "x-small", "color": line.get_color()}
    for i in np.flatnonzero(np.isfinite(slopes)):
        middle = np.sqrt(x[i] * x[i + 1]), np.sqrt(degrees[i] * degrees[i + 1])
        ax.annotate(f"{slopes[i]:.1f}", middle, (-1, 3), ha="right", **text)
    inverse = f"1/{SYMBOLS[axis[0]]}"
    ax.set(xlabel=f"ln({inverse})" if axis[1] else inverse, ylabel="least degree")
    for own, (first, last) in ((ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim())):
        if last < 1000 * first:  # over a few decades, plain numbers read better than powers
            plain_ticks(own, last / first)
    ax.grid(alpha=0.25, lw=0.5)
    draw_legend(ax, [])
    return ax
