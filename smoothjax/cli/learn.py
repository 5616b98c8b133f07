"""``smoothjax learn`` and ``smoothjax predict``."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import smoothjax

from .console import check_output, progress_bar, typed_text, write_output

TableFile = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV or Parquet file with a header.")]
Encoding = Annotated[str, typer.Option(help="The encoding of a text file, such as cp1252 or utf-16.")]
Decimal = Annotated[
    Literal[".", ","] | None, typer.Option(help="The decimal mark, where the file leaves doubt.")
]
DateOrder = Annotated[Literal["day", "month"] | None, typer.Option(help="What comes first in 01/02/2024.")]


def learn(
    file: TableFile,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column of labels.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to write the model.")],
    columns: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Use only these columns.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Leave out these columns.")] = None,
    categorical: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Read as categories.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the splits and the search.")] = 0,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    date_order: DateOrder = None,
    verbatim: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Read as categories in which 'Aa' is not 'aa'.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Use what looks like an identifier.")
    ] = None,
    class_weight: Annotated[
        list[str] | None, typer.Option(metavar="WEIGHTS", help="'balanced', or LABEL=WEIGHT; repeatable.")
    ] = None,
    groups: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Rows with one value here are never split up.")
    ] = None,
    method: Annotated[
        Literal["search", "l1"], typer.Option(help="'l1' is the paper's algorithm, with a validated degree.")
    ] = "search",
    sigma: Annotated[
        float | None, typer.Option(help="Bound the test error against the best sigma-smoothed error.")
    ] = None,
) -> None:
    """Learn a classifier from a table, report its held-out error, and save it."""
    from ..core import warn_caller
    from ..learning.model.classifier import encoder_of
    from ..learning.model.summary import summarise
    from ..learning.tables.labels import read_groups, read_labels
    from ..learning.tables.spelling import folded
    from .tables import read_table

    check_output(out, file)
    single = [typed_text(name) for name in ([target, groups] if groups else [target])]
    lists = [list(map(typed_text, names or [])) for names in (columns, ignore, categorical, verbatim, keep)]
    table = read_table(
        file, single + [name for names in lists for name in names if "," not in name], encoding
    )
    target, *grouping = (table.find([name])[0] for name in single)
    columns, ignore, categorical, verbatim, keep = map(table.find_listed, lists)
    for name in ignore:
        if name == target:
            warn_caller(f"--ignore has no effect on the target {name!r}")
        elif name in categorical + verbatim:
            warn_caller(f"column {name!r} is ignored, so it is not read as categories")
    others = [name for name in table.names if name not in (target, *grouping, *ignore)]
    names = [name for name in others if name in columns or not columns]
    for name in table.unnamed:
        if name in names:
            raise ValueError(f"{file} has a column without a name; name it, or pass --ignore {name}")
    if not names:
        raise ValueError(f"{file} has no column to learn from besides {target!r}")
    X = dataclasses.replace(
        table, names=names, columns=list(map(table.column, names)), decimal=decimal, date_order=date_order
    )
    y = read_labels(table, target, as_text=target in categorical + verbatim)
    choices = {"categorical": categorical, "verbatim": verbatim, "keep": keep}
    chosen: dict[str, Any] = {
        key: [name for name in given if name in names] for key, given in choices.items()
    }
    chosen["groups"] = read_groups(table, *grouping) if grouping else None
    chosen["class_weight"] = _class_weights(list(map(typed_text, class_weight or [])), set(y.tolist()))
    with progress_bar() as progress:
        model = smoothjax.learn(X, y, method=method, sigma=sigma, seed=seed, progress=progress, **chosen)  # type: ignore[arg-type]
    used = encoder_of(model).names
    lookalikes = [name for name in table.names if name not in used and folded(name) in map(folded, used)]
    model.replace(metadata={"lookalikes": lookalikes} if lookalikes else {}).save(out)
    print(f"Read {len(y):,} rows and {len(used)} feature column(s) from {file}.")
    print(summarise(model, table.row_numbers))
    print(f"Saved {out}.")


def predict(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")],
    file: TableFile,
    out: Annotated[Path | None, typer.Option(help="Write here instead of to standard output.")] = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    date_order: DateOrder = None,
    proba: Annotated[
        bool, typer.Option("--proba", help="Add a column of probabilities for each class.")
    ] = False,
) -> None:
    """Write one predicted label for each row, as CSV. Columns are matched by name; extra ones are ignored."""
    from ..learning.model.classifier import encoder_of, winners
    from .tables import read_table

    check_output(out, model_file, file)
    model = smoothjax.load(model_file)
    if not (model.feature_names or model.metadata.get("columns")) or not (names := encoder_of(model).names):
        raise ValueError(f"{model_file} has no column names; fit it on a DataFrame, or with feature_names")
    if proba and model._calibration is None:
        raise ValueError(f"{model_file} has no probabilities: only learn calibrates them, since format 2")
    with progress_bar() as progress:
        progress(0, 2, "reading")
        table = read_table(file, names, encoding, every_row=True)
        progress(1, 2, "predicting")
        prediction = model._prediction(dataclasses.replace(table, decimal=decimal, date_order=date_order))
    cells = [_csv_cell(str(label)) for label in model.classes]
    headers = [_csv_cell(f"probability_{label}") for label in model.classes] if proba else []
    chances = prediction.probabilities(model).T.tolist() if proba else []
    rows = zip((cells[place] for place in winners(prediction.scores, len(cells))), *chances, strict=True)
    lines = [",".join(map(str, row)) for row in [("prediction", *headers), *rows]]
    write_output(out, "\n".join(lines) + "\n")


def _class_weights(
    options: list[str], labels: Iterable[object]
) -> Literal["balanced"] | dict[Any, float] | None:
    """The meaning of --class-weight. One option may hold several pairs, as in no=1,yes=5."""
    if options in ([], ["balanced"]):
        return "balanced" if options else None
    by_name, weights = {str(label): label for label in labels}, {}
    for option in options:
        pair = r"\s*(.+?)\s*=\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:,|$)"
        if not option or re.sub(pair, "", option):
            raise ValueError(f"--class-weight must be 'balanced' alone, or like yes=5, not {option!r}")
        for name, weight in re.findall(pair, option):
            if name not in by_name:
                raise ValueError(
                    f"--class-weight names {name!r}, but the labels are {', '.join(sorted(by_name))}"
                )
            weights[by_name[name]] = float(weight)
    return weights


def _csv_cell(text: str) -> str:
    """One cell that no spreadsheet splits or runs as a formula.

    The csv module would leave a bare carriage return unquoted, and the delimiters of other locales too.
    """
    opening = unicodedata.normalize("NFKC", text).lstrip()
    if re.match(r"[=+\-@].", opening, re.DOTALL) and not re.fullmatch(r"[-+][\d.]+([eE][-+]?\d+)?", text):
        text = "'" + text
    needs_quotes = re.search(r'[",;\t\r\n]', text) or not text.strip()
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
