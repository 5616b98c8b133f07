"""``smoothjax verify``: check the paper's statements."""

import textwrap
import warnings
from pathlib import Path
from typing import Annotated

import typer

import smoothjax

from .console import check_output, progress_bar, write_output
from .specs import CONCEPT_HELP, MARGINAL_HELP, parse_concept, parse_marginal

_STYLES = {
    r"\A(claim|standing) .*": "bold",
    r"(?m)^    .*": "dim",
    r"(?<=  )holds(?= )|(?<= )holds(?=  )|(?<=\n)holds\b": "blue",
    r"(?<=  )fails(?= )|(?<= )fails(?=  )|needs a correction": "bold dark_orange",
    r"(?<= )inconclusive(?= )|UNEXPECTED|[Nn]eeds attention": "bold reverse",
}


def _split(arguments: list[str]) -> tuple[list[str], dict[str, list[float]]]:
    """Claim names, and the numbers after each ``--name``, as in ``--alpha 1,2`` or ``--alpha=1 2``."""
    claims: list[str] = []
    parameters: dict[str, list[float]] = {}
    name = None
    for argument in arguments:
        if argument.startswith("--"):
            flag, _, argument = argument[2:].partition("=")
            name = flag.replace("-", "_")
            parameters.setdefault(name, [])
        try:
            numbers = [float(item) for item in argument.split(",") if item.strip()]
        except ValueError:
            numbers = None
        if name is not None and numbers is not None:
            parameters[name] += numbers
        elif name is not None and not parameters[name]:
            raise ValueError(
                f"--{name} is no option, or needs numbers such as 0.5 or 1,2,4: got {argument!r}"
            )
        else:
            claims.append(argument)
            name = None
    for name, numbers in parameters.items():
        if not numbers or name == "progress":
            raise ValueError(f"--{name} is no option, or needs a number; see --help and --list")
    return claims, parameters


def _catalogue(names: list[str]) -> str:
    from ..checks.latex import as_plain_text
    from ..paper.registry import ALIASES, CLAIMS, STATEMENTS, claim_parameters, resolve

    lines = []
    for name in resolve(names) or CLAIMS:
        parameters = claim_parameters(name)
        lines += textwrap.wrap(
            f"{name:<14}{STATEMENTS[name].place}: {as_plain_text(STATEMENTS[name].title)}",
            80,
            subsequent_indent=" " * 14,
        )
        if names:
            entries = [f"--{key:<10}{parameter.about}" for key, parameter in parameters.items()]
        else:
            entries = [" " * 12 + " ".join(f"--{key}" for key in parameters)]
        for entry in entries:
            lines += textwrap.wrap("  " + entry, 80, subsequent_indent=" " * 14, break_on_hyphens=False)
    aliases = {name: runs for name, runs in ALIASES.items() if not names or name in names}
    lines += [f"{name:<14}runs {' and '.join(runs)}" for name, runs in aliases.items()]
    return "\n".join(
        lines if names else [*lines, "", "For ranges and defaults: smoothjax verify --list CLAIM"]
    )


def _print_table(table: str) -> None:
    from rich.console import Console
    from rich.text import Text

    text = Text(table)
    for pattern, style in _STYLES.items():
        text.highlight_regex(pattern, style)
    Console().print(text, soft_wrap=True)


def verify(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CLAIM]... [--PARAMETER VALUES]...",
            help="Claims such as lemma14 (default: all), and their parameters, such as --alpha 1,2,4.",
            show_default=False,
        ),
    ] = None,
    list_claims: Annotated[
        bool, typer.Option("--list", help="Show the claims and their parameters.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the checks as a JSON list.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also write a self-contained HTML page, or a LaTeX table to a .tex file."
        ),
    ] = None,
    concept: Annotated[str | None, typer.Option(help=f"Your own concept: {CONCEPT_HELP}")] = None,
    marginal: Annotated[str | None, typer.Option(help=f"Your own marginal: {MARGINAL_HELP}")] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Print every check, as naming a claim does.")
    ] = False,
) -> None:
    """Check the published paper's statements, as printed and as corrected.

    Without a claim or parameter it prints the standing and the basis of every statement.

    Example: smoothjax verify lemma14 --alpha 4 --eps 1e-6

    Exits with 1 if a statement needs attention. A printed form that is known to fail is no error.
    """
    names, parameters = _split(arguments or [])
    if list_claims:
        others = {"json": as_json, "report": report, "concept": concept, "marginal": marginal, **parameters}
        if idle := [f"--{name}" for name, value in others.items() if value]:
            warnings.warn(f"--list runs no check, so it ignores {', '.join(idle)}", stacklevel=1)
        typer.echo(_catalogue(names))
        return
    check_output(report)
    own = None if concept is None else parse_concept(concept)
    law = None if marginal is None else parse_marginal(marginal, own.dim if own else 2)
    given = {**parameters, **{key: value for key, value in [("concept", own), ("marginal", law)] if value}}

    from ..paper import registry

    with progress_bar() as progress:
        result = registry.verify(*names, progress=progress, **given)
    is_brief = not (verbose or names or given.keys() - {"seed"})
    show_report(result, as_json, report, is_brief)
    if is_brief and not as_json:
        typer.echo("For ranges, corrections and proofs: smoothjax verify lemma14, or --report a.html")


def show_report(result: "smoothjax.Report", as_json: bool, report: Path | None, brief: bool = False) -> None:
    """Print the checks, write their page or table, and exit with 1 unless all is well."""
    if as_json:
        typer.echo(result.to_json())
    else:
        _print_table(result.overview() if brief else repr(result))
    if report is not None:
        write_output(report, result.to_latex() if report.suffix == ".tex" else result.to_html())
        typer.echo(f"Wrote {report}", err=True)
    if not result.ok:
        raise typer.Exit(1)
