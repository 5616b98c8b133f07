"""What curves and sweeps share: the arguments that may be lists, and the files of their numbers."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np

from ..core import as_parameter, is_traced, require
from ..core.files import write_atomically
from ..core.types import AnyArray
from ..plots.tables import Row, as_html, as_tables

MAX_VALUES = 1000  # in one sweep; each is a search or a curve of its own
_PAGE_LINES = 45  # a longer table in LaTeX must break across pages


def swept(**arguments: AnyArray) -> tuple[str | None, list[dict[str, AnyArray]]]:
    """The name of the one argument that is a sequence, if there is one, and the arguments of each case."""
    require(not is_traced(arguments), f"{', '.join(arguments)} must be concrete")
    lists = [name for name, value in arguments.items() if np.iterable(value) and not isinstance(value, str)]
    require(len(lists) <= 1, f"only one argument can be swept at a time, not {' and '.join(lists)}")
    for name in lists:
        values = as_parameter(list(arguments[name]), name, 1).tolist()
        require(0 < len(values) <= MAX_VALUES, f"{name} must have from 1 to {MAX_VALUES:,} values")
        return name, [arguments | {name: value} for value in values]
    return None, [arguments]


def settings_of(
    fn: object, marginal: object, norm: str, seed: int, side: str | None, **numbers: object
) -> dict[str, object]:
    """The arguments of a call, as JSON can hold them."""
    given = {name: np.asarray(value, float).tolist() for name, value in numbers.items() if value is not None}
    named = {"concept": repr(fn), "marginal": repr(marginal), "norm": norm, "seed": int(seed)}
    return named | ({"side": side} if side else {}) | given


def side_column(settings: dict[str, object]) -> dict[str, object]:
    """The side as a column of every row, if there is one: a CSV file holds no settings."""
    return {"side": settings["side"]} if "side" in settings else {}


def finite(number: float) -> float | None:
    """The number for a file, in which what is unknown or infinite is None."""
    return float(number) if np.isfinite(number) else None


def rows_as_html(title: str, rows: list[dict[str, object]], settings: Row, **header: object) -> str:
    """What a notebook shows: the settings, what is not 0 or None of the header, and the rows."""
    facts = {**settings, **{name: value or None for name, value in header.items()}}
    return as_html(title, facts, rows, _captions(rows))


def save_rows(path: str | Path, rows: list[dict[str, object]], **header: object) -> None:
    """Write the rows as CSV, or with the header as JSON or LaTeX, according to the suffix."""
    path, text = Path(path), io.StringIO()
    require(path.suffix.lower() in (".csv", ".json", ".tex"), f"{path} must end in .csv, .json or .tex")
    if path.suffix.lower() == ".json":
        json.dump({**header, "rows": rows}, text, indent=1, allow_nan=False)
    elif path.suffix.lower() == ".tex":
        text.write(f"% {json.dumps(header)}\n{_as_latex(rows)}")
    else:
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    write_atomically(path, text.getvalue())


def _captions(rows: list[dict[str, object]]) -> list[str]:
    """The columns that name a curve: those before the degree, and the evidence. A sweep is one table."""
    names = list(rows[0])
    return [*names[: names.index("degree")], "evidence"] if "method" in names else []


def _as_latex(rows: list[dict[str, object]]) -> str:
    from ..checks.latex import escaped  # loads the prover

    def line(cells: list[str]) -> str:
        typeset = (re.sub(r"^(-?[\d.]+)e\+?(-?)0*(\d+)$", r"$\1 \\cdot 10^{\2\3}$", cell) for cell in cells)
        return " & ".join(map(escaped, typeset)) + r" \\"

    tables, body = as_tables(rows, _captions(rows), digits=4), []
    width = max(len(names) for _, names, _ in tables)
    for caption, names, cells in tables:
        body += [rf"\multicolumn{{{width}}}{{l}}{{\textbf{{{escaped(caption)}}}}} \\"] if caption else []
        body += [line(names) + r" \hline", *map(line, cells), r"\noalign{\medskip}"]
    kind = "tabular" if len(body) <= _PAGE_LINES else "longtable"
    needs = [r"% Needs \usepackage{longtable}."] if kind == "longtable" else []
    return "\n".join([*needs, rf"\begin{{{kind}}}{{{'l' * width}}}", *body[:-1], rf"\end{{{kind}}}", ""])
