"""The report as one HTML page that needs no script, no other file and no network."""

import base64
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from html import escape

from matplotlib import rc_context
from matplotlib.figure import Figure

from ... import __version__
from .check import Check, settings

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff; max-width: 66rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin: 2.5rem 0 0; } h3 { margin: 0 0 .5rem; font-size: 1.05rem; } a { color: #0060a0; }
.scroll { overflow-x: auto; } table { border-collapse: collapse; width: 100%; font-size: .9rem; }
th, td { text-align: left; padding: .2rem .6rem; border-bottom: 1px solid #e3e6ea; overflow-wrap: normal; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
article { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start; margin-top: 1rem;
          padding: 1rem; border: 1px solid #d5dae0; border-radius: 6px; break-inside: avoid; }
article > div { flex: 1 1 24rem; min-width: 0; } article > img { flex: 0 1 27rem; min-width: 0; }
code { display: block; padding: .5rem .7rem; background: #f3f5f7; border-radius: 4px; font-size: .85rem; }
dl { display: grid; grid-template-columns: 6.5rem 1fr; gap: .1rem .6rem; font-size: .9rem; }
dt, .quiet { color: #57606a; } dd { margin: 0; } summary { cursor: pointer; font-size: .9rem; }
.holds, .fails, .inconclusive { padding: .05rem .45rem; border-radius: 4px; font-weight: 600; }
.holds { background: #dcecf7; color: #004a77; } .fails { background: #fbe0cc; color: #8a3400; }
.inconclusive { background: #e6e6e6; color: #333; }
"""

KEY = (
    "Each check is an inequality, measured <= bound, over a sweep of parameters. It holds if the intervals "
    "put every point below its bound, and fails if they put one above. Evidence is certified (ball "
    "arithmetic), numerical (with an error estimate) or statistical (with a confidence level). A failure "
    "is a counterexample; a check that holds speaks only for the points of its sweep."
)
SCOPE = (
    'The statements are those of the COLT 2024 submission text of "Smoothed Analysis for Learning Concepts '
    'with Low Intrinsic Dimension", without its appendix. The published version may differ. The corrected '
    "forms are smoothjax's, not the authors', and none of them contradicts a main theorem."
)
MOST_ROWS = 60


def _badge(verdict: str) -> str:
    return f'<span class="{escape(verdict)}">{escape(verdict)}</span>'


def _numbers(text: Sequence[str]) -> str:
    return "".join(f'<td class="number">{escape(number)}</td>' for number in text)


def _table(headings: Sequence[str], rows: Sequence[str]) -> str:
    numeric = ("measured", "bound", "ratio")
    head = "".join(f'<th class="{"number" * (name in numeric)}">{name}</th>' for name in headings)
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="scroll"><table><tr>{head}</tr>\n{body}</table></div>'


def _picture(check: Check) -> str:
    figure, svg = Figure(figsize=(5.0, 3.4), layout="constrained"), io.BytesIO()
    check.plot(figure.subplots())
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "smoothjax"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="Tightness of {escape(check.claim)}, {escape(check.part)}" src="{source}">'


def _card(index: int, check: Check) -> str:
    measured, bound, ratio = check.text
    low, high = check.interval
    level = "" if check.confidence is None else f", {100 * check.confidence:g}% for each interval"
    facts = {
        "Remarks": "; ".join(check.remarks),
        "Worst point": settings(check.parameters),
        "Measured": f"{measured}, in [{low!r}, {high!r}]",
        "Bound": f"{bound} (ratio {ratio})",
        "Evidence": check.evidence + level,
        "Tested": check.tested,
        "Not tested": check.untested,
        "Note": check.note,
    }
    rows = [
        f"<td>{escape(settings(sample.parameters))}</td>{_numbers(sample.text)}<td>{sample.verdict}</td>"
        for sample in check.sweep[:MOST_ROWS]
    ]
    shown = f"The first {MOST_ROWS} of {len(check.sweep)} points" if len(rows) < len(check.sweep) else "Sweep"
    return (
        f'<article id="check{index}"><div>'
        f"<h3>{_badge(check.verdict)} {escape(check.form)}: {escape(check.part)}</h3>"
        f"<code>{escape(check.statement)}</code><dl>"
        + "".join(f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in facts.items() if text)
        + f"</dl><details><summary>{shown}</summary>"
        + _table(("parameters", "measured", "bound", "ratio", "verdict"), rows)
        + f"</details></div>{_picture(check)}</article>"
    )


def render_page(
    checks: Sequence[Check], titles: Mapping[str, str], skipped: Mapping[str, str], summary: str
) -> str:
    """The page. ``titles`` has an entry for each claim of the paper, and none for a user's own bound."""
    overview = [
        f'<td><a href="#check{index}">{escape(check.claim)}</a></td><td>{escape(check.part)}</td>'
        f"<td>{escape(check.form)}</td><td>{_badge(check.verdict)}</td>{_numbers(check.text)}"
        f'<td>{escape(check.evidence)}</td><td class="quiet">{escape("; ".join(check.remarks))}</td>'
        for index, check in enumerate(checks)
    ]
    cards = defaultdict(list)
    for index, check in enumerate(checks):
        cards[check.claim].append(_card(index, check))
    headings = ("claim", "part", "form", "verdict", "measured", "bound", "ratio", "evidence", "remarks")
    parts = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>smoothjax verification report</title><style>{STYLE}</style></head><body>",
        f"<h1>Verification report</h1><p><strong>{escape(summary)}</strong></p><p>{escape(KEY)}</p>",
        f'<p class="quiet">{escape(SCOPE) if titles else ""} Made by smoothjax {__version__}.</p>',
        _table(headings, overview),
        *(f"<p>Skipped {escape(claim)}: {escape(reason)}</p>" for claim, reason in skipped.items()),
    ]
    for claim, articles in cards.items():
        parts += [
            f'<h2>{escape(claim)}</h2><div class="quiet">{escape(titles.get(claim, ""))}</div>',
            *articles,
        ]
    return "\n".join([*parts, "</body></html>\n"])
