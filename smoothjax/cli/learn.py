"""``smoothjax learn`` and ``smoothjax predict``."""

import re
import unicodedata
import warnings
from pathlib import Path
from typing import Annotated, Literal

import typer

import smoothjax

from .console import check_output, progress_bar, typed_text, write_output

_BLOCK_ROWS = 10_000
TableFile = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV or Parquet file with a header.")]
Encoding = Annotated[str, typer.Option(help="The encoding of a text file, such as cp1252 or utf-16.")]
Decimal = Annotated[
    Literal[".", ","] | None, typer.Option(help="The decimal mark, where the file leaves doubt.")
]


def learn(
    file: TableFile,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column of labels.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to write the model.")],
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave out; repeatable.")] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Read as categories; repeatable.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the splits and the search.")] = 0,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    verbatim: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Read as categories in which 'Aa' is not 'aa'; repeatable."),
    ] = None,
) -> None:
    """Learn a classifier from a table, report its held-out error, and save it."""
    from ..learning.tables.encoder import Encoder
    from ..learning.tables.labels import read_labels
    from .tables import read_table

    check_output(out, file)
    options = [list(map(typed_text, names or [])) for names in ([target], ignore, categorical, verbatim)]
    table = read_table(file, [name for names in options for name in names], encoding)
    (target,), ignore, categorical, verbatim = map(table.find, options)
    categorical += verbatim
    for name in ignore:
        if name == target:
            warnings.warn(f"--ignore has no effect on the target {name!r}", stacklevel=1)
        elif name in categorical:
            warnings.warn(f"column {name!r} is ignored, so it is not read as categories", stacklevel=1)
    names = [name for name in table.names if name != target and name not in ignore]
    for name in table.unnamed:
        if name in names:
            raise ValueError(f"{file} has a column without a name; name it, or pass --ignore {name}")
    encoder = Encoder.of(table, names, categorical, verbatim)
    if not encoder.columns:
        raise ValueError(f"{file} has no column to learn from besides {target!r}")
    X = encoder.encode(table, decimal)
    y = read_labels(table, target, as_text=target in categorical)
    with progress_bar() as progress:
        model = smoothjax.learn(X, y, seed=seed, progress=progress, feature_names=encoder.feature_names)
    model.replace(metadata={key: value for key, value in encoder._asdict().items() if value != []}).save(out)
    print(f"Read {len(y):,} rows and {len(encoder.columns)} feature column(s) from {file}.")
    print(model.summary())
    print(f"Saved {out}.")


def predict(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")],
    file: TableFile,
    out: Annotated[Path | None, typer.Option(help="Write here instead of to standard output.")] = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Write one predicted label for each row, as CSV. Columns are matched by name; extra ones are ignored."""
    from ..learning.tables.encoder import Encoder
    from .tables import read_table

    check_output(out, model_file, file)
    model = smoothjax.load(model_file)
    encoder = Encoder.from_metadata(model.metadata, model.feature_names)
    if not encoder.columns:
        raise ValueError(f"{model_file} has no column names; fit it on a DataFrame, or with feature_names")
    X = encoder.encode(read_table(file, encoder.columns, encoding, every_row=True), decimal)
    cells = {label: _csv_cell(str(label)) for label in model.classes}
    lines = ["prediction"]
    with progress_bar() as progress:
        for start in range(0, len(X), _BLOCK_ROWS):
            progress(start, len(X), "predicting")
            lines += [cells[label] for label in model.predict(X[start : start + _BLOCK_ROWS])]
    write_output(out, "\n".join(lines) + "\n")


def _csv_cell(text: str) -> str:
    """One cell that no spreadsheet splits or runs as a formula.

    The csv module would leave a bare carriage return unquoted, and the delimiters of other locales too.
    """
    opening = unicodedata.normalize("NFKC", text).lstrip()
    if re.match(r"[=+\-@].", opening, re.DOTALL) and not re.fullmatch(r"[-+][\d.]+([eE][-+]?\d+)?", text):
        text = "'" + text
    needs_quotes = re.search(r'[",;\t\r\n]', text) or not text.strip()
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
