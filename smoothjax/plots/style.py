"""What the pictures share: colours, markers, symbols, ticks and a default Axes."""

from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

Style = dict[str, Any]  # keywords for matplotlib

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
SYMBOLS = {"sigma": r"$\sigma$", "rho": r"$\rho$", "eps": r"$\epsilon$", "rate": "rate"}


def axes_or_new(ax: Axes | None) -> Axes:
    """The caller's Axes, or one on a new figure."""
    return pyplot.subplots(figsize=(5.0, 3.6), layout="constrained")[1] if ax is None else ax


def plain(text: str) -> str:
    """Text that matplotlib neither reads as mathematics nor leaves out of a legend."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def plain_ticks(axis: Axis, span: float) -> None:
    """Decimal labels for a logarithmic axis whose ends have the ratio ``span``."""
    steps, evenly = (1, 2, 5) if span < 300 else (1,), MaxNLocator(6, steps=[1, 2, 5, 10])
    axis.set_major_locator(evenly if span < 10 else LogLocator(subs=steps, numticks=7))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
