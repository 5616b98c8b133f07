"""smoothjax curve: degree against error, as a picture or as numbers."""

import io
import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .console import check_output, progress_bar
from .specs import FUNCTION_HELP, MARGINAL_HELP, parse_function, parse_marginal

if TYPE_CHECKING:
    from .. import ErrorCurve, ErrorCurves, Marginal

PICTURES = (".png", ".pdf", ".svg")
NUMBERS = (".csv", ".json", ".tex")
DEFAULT_SIGMA = 0.25


def curve(
    out: Annotated[
        list[Path],
        typer.Option(help="A .png, .pdf or .svg picture, or .csv, .json or .tex numbers. May be repeated."),
    ],
    concept: Annotated[str, typer.Option(help=FUNCTION_HELP)] = "halfspace",
    marginal: Annotated[
        str | None, typer.Option(help=f"{MARGINAL_HELP}  [default: ball; hypercube on bits, or with --rate]")
    ] = None,
    sigma: Annotated[
        list[str] | None,
        typer.Option(
            help="Approximate E f(x + sigma s); 0 for the concept itself. Repeat it, or give a list such as "
            f"0.1,0.2, for one curve each.  [default: {DEFAULT_SIGMA}; 0 on bits]"
        ),
    ] = None,
    rho: Annotated[float | None, typer.Option(help="Approximate T_rho f_x(z) instead.")] = None,
    z: Annotated[
        str | None, typer.Option(help="The point z for --rho, such as 0.5,-1.  [default: 0]")
    ] = None,
    rate: Annotated[
        list[str] | None,
        typer.Option(help="Flip each bit with this probability instead; a list as for --sigma."),
    ] = None,
    methods: Annotated[
        str | None, typer.Option(help="Some of taylor,hermite,chebyshev,best.  [default: all]")
    ] = None,
    degrees: Annotated[
        str | None,
        typer.Option(help="A list such as 2,4,8, or FIRST:LAST or FIRST:LAST:STEP, ends included."),
    ] = None,
    norm: Annotated[str, typer.Option(help="l1, l2 or sup.")] = "l1",
    side: Annotated[
        str | None, typer.Option(help="Keep the polynomial above or below; both, for the sandwiching error.")
    ] = None,
    eps: Annotated[
        list[float] | None, typer.Option(help="Also print each method's least degree for this error.")
    ] = None,
    effort: Annotated[
        float, typer.Option(help="Multiplies the random lines and points, for less noise.")
    ] = 1.0,
    seed: Annotated[int, typer.Option(help="For the random points used in two or more dimensions.")] = 0,
) -> None:
    """Plot degree against error for the paper's polynomials and the best possible one."""
    for path in out:
        if path.suffix.lower() not in PICTURES + NUMBERS:
            raise ValueError(f"{path} must end in one of {', '.join(PICTURES + NUMBERS)}")
        check_output(path)
    if not all(0 < value < float("inf") for value in eps or []):
        raise ValueError("--eps must be positive and finite")
    sigmas = [value for text in sigma or [] for value in _parse_numbers(text, "--sigma")]
    rates = [value for text in rate or [] for value in _parse_numbers(text, "--rate")]
    chosen = None if degrees is None else _parse_degrees(degrees)
    options: dict[str, Any] = {
        "sigma": sigmas if len(sigmas) > 1 else sum(sigmas) or None,
        "rho": rho,
        "z": None if z is None else _parse_numbers(z, "--z"),
        "rate": rates if len(rates) > 1 else next(iter(rates), None),
        "norm": norm,
        "side": side,
        "effort": effort,
        "seed": seed,
    }

    from ..concepts import Symmetric
    from ..curves.curve import ErrorCurves, error_curve

    f = parse_function(concept)
    on_bits = bool(rates) or isinstance(f, Symmetric)
    if not (sigmas or on_bits) and rho is None:
        options["sigma"] = DEFAULT_SIGMA
    law = parse_marginal(marginal or ("hypercube" if on_bits else "ball"), f.dim)
    names = None if methods is None else methods.lower().replace(",", " ").split()
    with progress_bar() as progress:
        result = error_curve(f, law, methods=names, degrees=chosen, progress=progress, **options)
    for path in out:
        _write(result, path)
        print(f"wrote {path}")
    for target, one in itertools.product(eps or [], result if isinstance(result, tuple) else [result]):
        own = options | {"sigma": one.settings.get("sigma") or None, "rate": one.settings.get("rate")}
        swept = isinstance(result, ErrorCurves) and result.parameter
        where = f" at {swept} {one.settings[swept]:g}" if swept else ""
        for method in one.estimates:
            print(f"least degree for {target:g}{where}, {method}: {_least(f, target, law, method, own)}")


def _write(result: "ErrorCurve | ErrorCurves", path: Path) -> None:
    if path.suffix.lower() in NUMBERS:
        result.save(path)
        return
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from ..core.files import write_atomically

    figure = Figure(figsize=(5.0, 3.6), layout="constrained")
    result.plot(figure.subplots())
    picture = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # many publishers refuse the default Type 3 fonts
        figure.savefig(picture, format=path.suffix[1:].lower(), dpi=300)
    write_atomically(path, picture.getvalue())


def _least(f: Callable, eps: float, marginal: "Marginal", method: str, options: dict[str, Any]) -> str:
    from ..curves.least import least_degree

    try:
        least = least_degree(f, eps, marginal, method=method, with_error=True, **options)
    except ValueError as error:
        return f"not found ({error})"
    return f"{least.high}" if least.low == least.high else f"inconclusive, from {least.low} to {least.high}"


def _parse_degrees(text: str) -> range | list[int]:
    if match := re.fullmatch(r"(\d+):(\d+)(?::([1-9]\d*))?", text.strip()):
        first, last, step = (int(part or 1) for part in match.groups())
        return range(first, last + 1, step)
    if re.fullmatch(r"\d+(\s*,\s*\d+)*", text.strip()):
        return [int(part) for part in text.split(",")]
    raise ValueError(f"--degrees must look like 2,4,8 or 0:40 or 0:40:2, not {text!r}")


def _parse_numbers(text: str, flag: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{flag} must be numbers separated by commas, not {text!r}") from None
