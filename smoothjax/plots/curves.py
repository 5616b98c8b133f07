"""Error against degree, for several methods."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .overlay import draw_legend, name_by_settings, unused_colour
from .style import COLOURS, MARKERS, Style, axes_or_new

_NORMS = {"l1": "$L_1$", "l2": "$L_2$", "sup": "sup"}
_METHODS = {  # label, and place in the palette
    "taylor": ("Taylor, Eq. (3)", 1),
    "hermite": ("Hermite", 4),
    "chebyshev": ("Chebyshev", 2),
    "best": ("Best", 0),
}
# The best curve often lies on Chebyshev's, and both should show.
_WEIGHTS: dict[str, Style] = {
    "best": {"linewidth": 0.9, "markersize": 3, "zorder": 3},
    "chebyshev": {"linewidth": 2.4, "markersize": 4.5},
}
_KEYS: dict[str, Style] = {
    "proved bound": {"ls": "--", "lw": 0.9},
    "dual lower bound": {"ls": ":", "lw": 0.9},
    "precision gives out": {"ls": "", "marker": "x", "ms": 6, "mew": 1.2},
    "ball arithmetic": {"ls": "", "marker": "o", "mfc": "white", "ms": 3.5},
}
_KEY_COLOUR = "#444444"
_RANGE = (1e-17, 1e30)


class Series(NamedTuple):
    """Arrays over the degrees. ``error`` is NaN where unknown; ``in_float64`` marks what float64 gave."""

    error: np.ndarray
    low: np.ndarray
    high: np.ndarray
    bound: np.ndarray
    in_float64: np.ndarray


def plot_curves(
    ax: Axes | None,
    degrees: np.ndarray,
    series: Mapping[str, Series],
    bounds: bool,
    label: str | None,
    settings: Mapping[str, object],
    style: Style,
) -> Axes:
    """Draw each method's error with its band and bound, beside whatever the Axes already holds."""
    ax, norm, style = axes_or_new(ax), _NORMS[str(settings["norm"])], normalize_kwargs(style, Line2D)
    legend = ax.get_legend()
    keys = {text.get_text() for text in legend.get_texts()} if legend else set()
    if label is not None or ax.has_data():
        style = {"color": unused_colour(ax)} | style
    if ax.get_yscale() != "log":
        ax.set_yscale("log")
    _set_limits(ax, degrees, np.concatenate([one.error for one in series.values()]))
    for method, one in series.items():
        name, index = _METHODS[method]
        name = f"{name} {norm}" if method == "best" else name
        spacing = (0.035 * (method == "chebyshev"), 0.07) if np.isfinite(one.error).sum() > 20 else 1
        look: Style = {"color": COLOURS[index], "marker": MARKERS[index], "markevery": spacing}
        look |= {"markersize": 3.5, "linewidth": 1.5} | (_WEIGHTS.get(method, {}) if len(series) > 1 else {})
        look |= style
        (line,) = ax.plot(degrees, one.error, **look)
        line.set_markevery([])  # the markers are drawn apart, to show how each point was computed
        if label is None:
            name_by_settings(ax, line, name, settings)
        else:
            line.set_label(label if len(series) == 1 else f"{label}: {name}")
        keys |= _draw_marks(ax, degrees, one, look)
        if bounds and np.isfinite(one.bound).any():
            key = "dual lower bound" if method == "best" else "proved bound"
            ax.plot(degrees, np.where(one.bound > 0, one.bound, np.nan), color=look["color"], **_KEYS[key])
            if method != "best" or np.any(one.bound < 0.8 * one.error * (one.error > 1e-12)):
                keys.add(key)
    draw_legend(ax, [Line2D([], [], color=_KEY_COLOUR, label=k, **_KEYS[k]) for k in _KEYS if k in keys])
    ax.set(xlabel="degree", ylabel=f"{norm} error" if ax.get_ylabel() in ("", f"{norm} error") else "error")
    if ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.grid(alpha=0.25, lw=0.5)
    return ax


def _draw_marks(ax: Axes, degrees: np.ndarray, one: Series, look: Style) -> set[str]:
    """The band, the markers, and a cross where float64 gives out. Returns the keys that explain them."""
    shown, keys = np.isfinite(one.error), set()
    bare: Style = look | {"linestyle": ""}
    ax.fill_between(degrees, one.low, one.high, where=shown, color=look["color"], alpha=0.25, lw=0)
    if (carried := shown & one.in_float64).any():
        ax.plot(degrees[carried], one.error[carried], **bare)
    if (end := _last_carried(one)) is not None:
        ax.plot(degrees[end], one.error[end], color="black", zorder=4, **_KEYS["precision gives out"])
        keys.add("precision gives out")
    if (exact := shown & ~one.in_float64).any():
        ax.plot(degrees[exact], one.error[exact], **bare)[0].set_markerfacecolor("white")
        keys.add("ball arithmetic")
    return keys


def _last_carried(one: Series) -> int | None:
    """The last point before float64 or sampling loses the error, unless the computed degrees end first."""
    carried = np.flatnonzero(one.in_float64)
    if not len(carried) or carried[-1] + 1 == len(one.error):
        return None
    return None if np.isnan(one.high[carried[-1] + 1]) else int(carried[-1])


def _set_limits(ax: Axes, degrees: np.ndarray, errors: np.ndarray) -> None:
    """By the errors alone, as bounds can be astronomical; a diverging method may not flatten the others."""
    known = np.clip(errors[(errors > 0) & (errors < np.inf)], *_RANGE)
    low, high = (known.min(), known.max()) if len(known) else (1e-16, 1.0)
    high = min(high, max(low**-2, 1e4))
    margin = (high / low) ** 0.06 * 1.5
    pad = 0.02 * (degrees[-1] - degrees[0]) or 0.5
    x, y = [degrees[0] - pad, degrees[-1] + pad], [low / margin, high * margin**2]
    if ax.get_xscale() != "linear":
        x = [0.9 * max(degrees[0], 1), 1.1 * max(degrees[-1], 1)]
    if ax.has_data():
        x, y = x + list(ax.get_xlim()), y + [end for end in ax.get_ylim() if end > 0]
    ax.set(xlim=(min(x), max(x)), ylim=(min(y), max(y)))
