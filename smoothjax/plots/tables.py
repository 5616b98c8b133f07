"""Rows of numbers as text, rounded to the safe side, and as HTML for a notebook."""

import decimal
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from ..core import is_traced
from ..core.types import AnyArray

Row = Mapping[str, object]
TextTable = tuple[str, list[str], list[list[str]]]  # caption, headings, cells
Item = TypeVar("Item")

_ROUNDING = {  # by the name of a column, so that a printed bound is still a bound
    **dict.fromkeys(["low", "lower_bound"], decimal.ROUND_FLOOR),
    **dict.fromkeys(["high", "proved_bound"], decimal.ROUND_CEILING),
}
_HIDDEN = ("in_float64",)  # of use to a program, and not to a reader
_MOST, _FIRST, _LAST = 60, 30, 10  # a longer list shows only its first and last items

# Styles are inline and name no colour, so they keep to this output and suit any theme.
# The two classes turn off MathJax 2 and 3, which would typeset a user's "$".
_HTML = """{% set cell = "text-align: left; padding: 0.15em 0.5em" -%}
<div class="tex2jax_ignore mathjax_ignore" style="overflow-wrap: break-word"><strong>{{ title }}</strong>
{% for name, text in facts %}<div style="white-space: pre-line"><span style="opacity: 0.7">{{ name }}:</span>
{{- " " ~ text | truncate(1000) }}</div>{% endfor %}
<div style="max-height: 45em; overflow: auto; display: flex; flex-wrap: wrap; column-gap: 2em">
{% for table in tables %}{% if table is string %}<div style="width: 100%">{{ table }}</div>{% else -%}
{% set caption, names, rows = table -%}
<div style="margin-top: 0.7em">{{ caption }}<table style="margin: 0.2em 0; table-layout: auto">
<thead><tr>{% for name in names %}<th style="{{ cell }}">{{ name }}</th>{% endfor %}</tr></thead><tbody>
{% for row in rows %}<tr>{% if row is string %}<td colspan="{{ names | length }}">{{ row }}</td>{% else -%}
{% for text in row %}<td style="{{ cell }}{{ '; white-space: nowrap' if ' ' not in text }}">{{ text }}</td>
{%- endfor %}{% endif %}</tr>
{% endfor %}</tbody></table></div>{% endif %}{% endfor %}</div></div>"""


def rows_of(**columns: AnyArray) -> list[Row]:
    """One row for each entry of the arrays, which may come from `vmap`. Traced ones have no rows to show."""
    if is_traced(columns):
        return []
    flat = [column.ravel().tolist() for column in np.broadcast_arrays(*columns.values())]
    return [dict(zip(columns, values, strict=True)) for values in zip(*flat, strict=True)]


def as_tables(rows: Iterable[Row], by: Sequence[str], digits: int) -> list[TextTable]:
    """A table for each run of rows that agree in the columns ``by``, which become its caption.

    None is an empty cell, and a column of empty cells is left out.
    """
    tables = []
    for key, members in itertools.groupby(rows, lambda row: [(name, row[name]) for name in by]):
        caption = ", ".join(f"{n} = {v:g}" if isinstance(v, float) else str(v) for n, v in key)
        group = list(members)
        names = [n for n in group[0] if n not in (*by, *_HIDDEN) and any(row[n] is not None for row in group)]
        cells = [[as_cell(name, row[name], digits) for name in names] for row in group]
        tables.append((caption, [name.replace("_", " ") for name in names], cells))
    return tables


def as_html(title: str, facts: Row, rows: Iterable[Row] = (), by: Sequence[str] = (), digits: int = 6) -> str:
    """A title, a line for each fact that is not None, and the tables of the rows. All text is escaped."""
    from jinja2 import Template  # slow to load

    tables = [(caption, names, _cut(cells, "rows")) for caption, names, cells in as_tables(rows, by, digits)]
    known = [(name, as_cell(name, value, digits)) for name, value in facts.items() if value is not None]
    return Template(_HTML, autoescape=True).render(title=title, facts=known, tables=_cut(tables, "tables"))


def as_cell(name: str, value: object, digits: int) -> str:
    """The text of a value. The name of its column says which way a float is rounded."""
    if isinstance(value, float):
        context = decimal.Context(digits, _ROUNDING.get(name, decimal.ROUND_HALF_EVEN))
        return f"{float(context.create_decimal(value)):.{digits}g}"
    return "" if value is None else str(value)


def _cut(items: list[Item], kind: str) -> Sequence[Item | str]:
    if len(items) <= _MOST:
        return items
    return [*items[:_FIRST], f"… {len(items) - _FIRST - _LAST:,} more {kind} …", *items[-_LAST:]]
