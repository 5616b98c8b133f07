"""Error against degree, for several methods."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .style import COLOURS, MARKERS, axes_or_new

_NORMS = {"l1": "$L_1$", "l2": "$L_2$", "sup": "sup"}
_METHODS = {  # label, and place in the palette
    "taylor": ("Taylor, Eq. (3)", 1),
    "hermite": ("Hermite", 4),
    "chebyshev": ("Chebyshev", 2),
    "best": ("Best", 0),
}
# The best curve often lies on Chebyshev's, and both should show.
_WEIGHTS = {"best": {"lw": 0.9, "ms": 3, "zorder": 3}, "chebyshev": {"lw": 2.4, "ms": 4.5}}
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
    degrees: np.ndarray,
    series: Mapping[str, Series],
    *,
    norm: str,
    bounds: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw each method's error with its band and bound, and a cross where float64 gives out."""
    ax = axes_or_new(ax)
    ax.set_yscale("log")
    _set_limits(ax, degrees, np.concatenate([one.error for one in series.values()]))
    handles = []
    keys: dict[str, dict[str, Any]] = {}
    for method, one in series.items():
        label, index = _METHODS[method]
        colour, shown = COLOURS[index], np.isfinite(one.error)
        label = f"{label} {_NORMS[norm]}" if method == "best" else label
        spacing = (0.035 * (method == "chebyshev"), 0.07) if shown.sum() > 12 else 1
        style: dict[str, Any] = {"color": colour, "marker": MARKERS[index], "ms": 3.5, "markevery": spacing}
        style |= _WEIGHTS.get(method, {})
        handles += ax.plot(degrees, one.error, label=label, **{"lw": 1.5, **style, "markevery": []})
        if (carried := shown & one.in_float64).any():
            ax.plot(degrees[carried], one.error[carried], ls="", **style)
        ax.fill_between(degrees, one.low, one.high, where=shown, color=colour, alpha=0.25, lw=0)
        if bounds and np.isfinite(one.bound).any():
            name, dashes = ("dual lower bound", ":") if method == "best" else ("proved bound", "--")
            ax.plot(degrees, np.where(one.bound > 0, one.bound, np.nan), dashes, color=colour, lw=0.9)
            if method != "best" or np.any(one.bound < 0.8 * one.error * (one.error > 1e-12)):
                keys[name] = {"ls": dashes, "lw": 0.9}
        if (end := _last_carried(one)) is not None:
            ax.plot(degrees[end], one.error[end], "x", color="black", ms=6, mew=1.2, zorder=4)
            keys["precision gives out"] = {"ls": "", "marker": "x", "ms": 6, "mew": 1.2}
        if (exact := shown & ~one.in_float64).any():
            ax.plot(degrees[exact], one.error[exact], ls="", mfc="white", **style)
            keys["ball arithmetic"] = {"ls": "", "marker": "o", "mfc": "white", "ms": 3.5}
    handles += [Line2D([], [], color=_KEY_COLOUR, label=name, **style) for name, style in keys.items()]
    ax.legend(handles=handles, fontsize="small", framealpha=0.85, edgecolor="none", labelspacing=0.3)
    ax.set_xlabel("degree")
    ax.set_ylabel(f"{_NORMS[norm]} error")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.grid(alpha=0.25, lw=0.5)
    return ax


def _last_carried(one: Series) -> int | None:
    """The last point before float64 or sampling loses the error, unless the computed degrees end first."""
    carried = np.flatnonzero(one.in_float64)
    if not len(carried) or carried[-1] + 1 == len(one.error):
        return None
    return None if np.isnan(one.high[carried[-1] + 1]) else int(carried[-1])


def _set_limits(ax: Axes, degrees: np.ndarray, errors: np.ndarray) -> None:
    """By the errors alone, as bounds can be astronomical; a diverging method may not flatten the others."""
    known = np.clip(errors[errors > 0], *_RANGE)
    low, high = (known.min(), known.max()) if len(known) else (1e-16, 1.0)
    high = min(high, max(low**-2, 1e4))
    margin = (high / low) ** 0.06 * 1.5
    ax.set_ylim(low / margin, high * margin**2)
    pad = 0.02 * (degrees[-1] - degrees[0]) or 0.5
    ax.set_xlim(degrees[0] - pad, degrees[-1] + pad)
