"""The report as one HTML page that needs no script, no other file and no network."""

import base64
import io
from collections import Counter
from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from .. import __version__
from ..plots.tables import as_cell
from .check import Check, settings
from .statement import BASES, STANDINGS, Section
from .typeset import with_formulas, with_symbols

PLOT_INCHES = (5.0, 3.4)


def _picture(check: Check) -> str:
    figure, svg = Figure(PLOT_INCHES, layout="constrained"), io.BytesIO()
    check.plot(figure.subplots())
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "smoothjax"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def render_page(sections: Sequence[Section], preface: str, summary: str, skipped: Mapping[str, str]) -> str:
    """Fill in page.html, which escapes all text."""
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {
        "picture": _picture,
        "settings": settings,
        "interval": lambda ends: f"{as_cell('low', ends[0], 6)} to {as_cell('high', ends[1], 6)}",
        "formulas": with_formulas,
        "symbols": with_symbols,
    }
    causes: dict[str, list[Section]] = {}  # gravest first
    for section in sorted(sections, key=lambda section: -STANDINGS.index(section.standing)):
        if section.statement.fault:
            causes.setdefault(section.statement.fault, []).append(section)
    return templates.get_template("page.html").render(
        version=__version__,
        sections=sections,
        preface=preface,
        summary=summary,
        skipped=skipped,
        causes=causes,
        standings=Counter(sorted((section.standing for section in sections), key=STANDINGS.index)),
        bases=Counter(sorted((section.basis for section in sections), key=BASES.index)),
    )
