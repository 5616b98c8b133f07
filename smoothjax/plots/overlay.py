"""What lets several results share an Axes: a colour and a legend entry for each."""

import colorsys
import itertools
import re
import weakref
from collections.abc import Iterator, Mapping

from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from .style import COLOURS, SYMBOLS

_GOLDEN_TURN = 0.381966  # hues this far apart stay distinct for longest
_LONGEST_SETTING = 40  # characters in a legend; a longer repr is cut to the name of its class
_SIDES = {"above": "from above", "below": "from below", "both": "sandwich"}
# For each line whose label was left to us: its plain name, and the settings that made it.
_UNLABELLED: weakref.WeakKeyDictionary[Line2D, tuple[str, Mapping[str, object]]] = weakref.WeakKeyDictionary()


def unused_colour(ax: Axes) -> str:
    """The first colour of the palette, or beyond it, that no line on the Axes has."""
    used = {to_hex(line.get_color()) for line in ax.get_lines() if line.get_marker() != "x"}
    return next(colour for colour in map(to_hex, _colours()) if colour not in used)


def _colours() -> Iterator[ColorType]:
    yield from COLOURS
    for turn in itertools.count():
        yield colorsys.hsv_to_rgb(turn * _GOLDEN_TURN % 1, 0.75, 0.55 + 0.3 * (turn * 0.29 % 1))


def name_by_settings(ax: Axes, line: Line2D, name: str, settings: Mapping[str, object]) -> None:
    """Label the line ``name``. It and the like lines on its Axes add any side, and settings that differ."""
    _UNLABELLED[line] = name, settings
    known = {other: _UNLABELLED[other] for other in ax.get_lines() if other in _UNLABELLED}
    every = [own for _, own in known.values()]
    keys = dict.fromkeys(key for own in every for key in own)
    differing = [
        key for key in keys if key == "side" or any(own.get(key) != settings.get(key) for own in every)
    ]
    taken: set[str] = set()
    for other, (plain, own) in known.items():
        text = ", ".join([plain, *(_described(key, own[key]) for key in differing if key in own)]).strip(", ")
        numbered = itertools.chain([text], (f"{text} ({number})".strip() for number in itertools.count(2)))
        other.set_label(next(label for label in numbered if label not in taken))
        taken.add(other.get_label())  # type: ignore[arg-type]


def _described(key: str, value: object) -> str:
    if key == "side":
        return _SIDES[str(value)]
    if isinstance(value, str):
        return value if len(value) <= _LONGEST_SETTING else re.split(r"\(| at 0x", value.lstrip("<"))[0]
    return f"{SYMBOLS.get(key, key)} = {value:g}" if isinstance(value, float) else f"{key} = {value}"


def draw_legend(ax: Axes, keys: list[Line2D]) -> None:
    """A legend of everything labelled on the Axes, and then ``keys``."""
    if handles := ax.get_legend_handles_labels()[0] + keys:
        ax.legend(handles=handles, fontsize="small", framealpha=0.85, edgecolor="none", labelspacing=0.3)
