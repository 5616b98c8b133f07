"""``smoothjax learn`` and ``smoothjax predict``."""

import csv
import io
from pathlib import Path
from typing import Annotated

import typer

import smoothjax

from .console import check_output, progress_bar
from .tables import read_table

_BLOCK_ROWS = 10_000
TableFile = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV or Parquet file with a header.")]
Encoding = Annotated[str, typer.Option(help="The encoding of a text file, such as cp1252 or utf-16.")]
Decimal = Annotated[
    str | None, typer.Option(help="The decimal mark, '.' or ',', where the file leaves doubt.")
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
) -> None:
    """Learn a classifier from a table, report its held-out error, and save it."""
    from . import columns

    ignore, categorical = ignore or [], categorical or []
    check_output(out, file)
    table = read_table(file, [target, *ignore, *categorical], encoding)
    names = [name for name in table.names if name != target and name not in ignore]
    if not names:
        raise ValueError(f"{file} has no column to learn from besides {target!r}")
    for name in names:
        if name in table.unnamed:
            raise ValueError(f"{file} has a column without a name; name it, or pass --ignore {name}")
    categories = {name: columns.categories_of(table, name) for name in names if name in categorical}
    X = columns.feature_matrix(table, names, categories, decimal)
    y = columns.labels(table, target, as_text=target in categorical)
    with progress_bar() as progress:
        model = smoothjax.learn(
            X, y, seed=seed, progress=progress, feature_names=columns.feature_names(names, categories)
        )
    model.replace(metadata={"columns": names, "categories": categories}).save(out)
    print(f"Read {len(y):,} rows and {len(names)} feature column(s) from {file}.")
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
    from . import columns

    check_output(out, model_file, file)
    model = smoothjax.load(model_file)
    names = model.metadata.get("columns", model.feature_names)
    if names is None:
        raise ValueError(f"{model_file} has no column names; fit it on a DataFrame, or with feature_names")
    table = read_table(file, names, encoding)
    X = columns.feature_matrix(table, names, model.metadata.get("categories", {}), decimal)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["prediction"])
    with progress_bar() as progress:
        for start in range(0, len(X), _BLOCK_ROWS):
            progress(start, len(X), "predicting")
            writer.writerows(
                [columns.spreadsheet_safe(label)] for label in model.predict(X[start : start + _BLOCK_ROWS])
            )
    if out is None:
        print(text.getvalue(), end="")
    else:
        out.write_text(text.getvalue(), encoding="utf-8")
