"""The weight of each degree."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..core import Estimate
from .overlay import unused_colour
from .style import MARKERS, Style, axes_or_new, plain


def plot_spectrum(parts: Estimate, ax: Axes | None, log: bool, style: Style) -> Axes:
    """Draw a stem with its interval for each degree. The last of the parts is the tail, and is hollow."""
    ax = axes_or_new(ax)
    marker = MARKERS[sum(line.get_label() == "_tail" for line in ax.lines) % len(MARKERS)]
    defaults: Style = {"color": unused_colour(ax), "marker": marker, "linestyle": "none", "markersize": 4.5}
    style = defaults | normalize_kwargs(style, Line2D)
    if "label" in style:
        style["label"] = plain(str(style["label"]))
    degrees, values = np.arange(len(parts.value)), np.where(parts.low > 0, parts.value, np.nan if log else 0)
    ax.set_yscale("log" if log and np.any(parts.low > 0) else "linear")
    ax.plot(degrees[:-1], values[:-1], **style)
    ax.plot(degrees[-1:], values[-1:], **style)[0].set(markerfacecolor="white", label="_tail", zorder=3)
    ax.annotate("tail", (degrees[-1], values[-1]), (0, 6), textcoords="offset points", ha="center")
    shown = ~np.isnan(values)
    ax.vlines(degrees[shown], parts.low[shown], parts.high[shown], color=style["color"], lw=4, alpha=0.3)
    if not log:
        ax.vlines(degrees, 0, values, color=style["color"], lw=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="degree", ylabel="squared $L_2$ norm")
    if "label" in style:
        ax.legend(frameon=False)
    return ax
