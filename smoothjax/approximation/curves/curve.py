"""Degree against error, and the least degree that reaches an error."""

import csv
import io
import json
import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import Estimate, as_count, as_flag, as_number, in_float64, require
from ...core.files import write_atomically
from ..best.targets import Domain, Norm
from .methods import ALL_METHODS, MAX_DEGREE, Comparison, Sweep, is_reliable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUICK_TERMS = 130  # in two or more dimensions, the default sweep of best polynomials stops here
_UNBOUNDED_SWEEP = 200


@dataclass(frozen=True)
class ErrorCurve:
    """Errors at ``degrees``. The dictionaries map each method to arrays, NaN where nothing was computed.

    ``estimates`` holds the errors with their intervals. ``bounds`` are the proved upper bounds for the
    paper's polynomials, and the dual lower bound for ``"best"``. ``in_float64`` is False where float64 or
    sampling gives out; an error that is ``reliable`` there came from ball arithmetic. ``resolution``
    is the width of a feature that the search for the best polynomials could miss.
    """

    degrees: np.ndarray
    estimates: dict[str, Estimate]
    bounds: dict[str, np.ndarray]
    in_float64: dict[str, np.ndarray]
    settings: dict[str, Any]
    resolution: float = 0.0

    @property
    def errors(self) -> dict[str, np.ndarray]:
        """The errors, with NaN where they are not ``reliable``."""
        return {name: np.where(self.reliable[name], e.value, np.nan) for name, e in self.estimates.items()}

    @property
    def reliable(self) -> dict[str, np.ndarray]:
        """Where the interval of an error is narrower than the error itself."""
        return {name: is_reliable(estimate) for name, estimate in self.estimates.items()}

    def plot(self, ax: "Axes | None" = None, *, bounds: bool = True) -> "Axes":
        """Draw the curves with their error bands, and mark where precision gives out."""
        from ...plots.curves import Series, plot_curves

        series = {
            name: Series(self.errors[name], e.low, e.high, self.bounds[name], self.in_float64[name])
            for name, e in self.estimates.items()
        }
        return plot_curves(self.degrees, series, norm=self.settings["norm"], bounds=bounds, ax=ax)

    def rows(self) -> list[dict[str, Any]]:
        """One record for each method and degree; a number that is unknown or infinite is None."""
        records = []
        for method, estimate in self.estimates.items():
            bound, unknown = self.bounds[method], np.full(len(self.degrees), np.nan)
            columns = {
                "error": self.errors[method],
                "low": estimate.low,
                "high": estimate.high,
                "proved_bound": unknown if method == "best" else bound,
                "lower_bound": bound if method == "best" else unknown,
            }
            for i, degree in enumerate(self.degrees.tolist()):
                known = {name: float(c[i]) if np.isfinite(c[i]) else None for name, c in columns.items()}
                notes = {"in_float64": bool(self.in_float64[method][i]), "evidence": estimate.evidence}
                records.append({"method": method, "degree": degree, **known, **notes})
        return records

    def save(self, path: str | Path) -> None:
        """Write ``rows()`` as CSV, or with the settings as JSON, according to the suffix."""
        path, rows = Path(path), self.rows()
        require(path.suffix.lower() in (".csv", ".json"), f"{path} must end in .csv or .json")
        text = io.StringIO()
        if path.suffix.lower() == ".json":
            content = {"settings": self.settings, "resolution": self.resolution, "rows": rows}
            json.dump(content, text, indent=1, allow_nan=False)
        else:
            writer = csv.DictWriter(text, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        write_atomically(path, text.getvalue())

    def __repr__(self) -> str:
        span = f"{len(self.degrees)} degrees from {self.degrees[0]} to {self.degrees[-1]}"
        return f"ErrorCurve({', '.join(self.estimates)}; {span}; {self.settings['norm']})"


@in_float64
def error_curve(
    fn: Callable[..., Any],
    marginal: Domain,
    *,
    sigma: float | None = None,
    rho: float | None = None,
    z: Any = None,
    methods: Iterable[str] | None = None,
    degrees: Iterable[int] | None = None,
    norm: Norm = "l1",
    breaks: Any = None,
    effort: float = 1.0,
    seed: int = 0,
    progress: Callable[[int, int, str], None] | None = None,
) -> ErrorCurve:
    """The error under ``marginal`` at each degree, for "taylor", "hermite", "chebyshev" and "best".

    The target is x -> E f(x + sigma s) with ``sigma``, and x -> T_rho f_x(z) with ``rho`` (``z`` is 0 by
    default). With neither it is ``fn`` itself, which may be any JAX function, and only "best" applies.
    The result has ``.degrees``, ``.errors[method]``, ``.estimates``, ``.bounds``, ``.plot(ax)`` and
    ``.save("numbers.csv")``. ``norm``, ``breaks``, ``effort`` and ``seed`` are those of `best_polynomial`.

    >>> f, marginal = sj.Halfspace([1.0], 0.3), sj.UniformBall(1)
    >>> curve = sj.error_curve(f, marginal, sigma=0.5, methods=["hermite", "best"], degrees=[4, 8])
    >>> curve.errors["hermite"].round(4).tolist(), curve.errors["best"].round(6).tolist()
    ([0.0433, 0.0044], [0.004605, 2.8e-05])
    """
    comparison = Comparison(fn, marginal, sigma, rho, z, norm, breaks, effort, seed)
    require(progress is None or callable(progress), f"progress must be a function, not {progress!r}")
    require(isinstance(methods, Iterable | None), f"methods must be a list of names, not {methods!r}")
    if methods is None:
        methods = ["best"] if comparison.noise is None else ALL_METHODS
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    require(len(names) > 0, "methods is empty")
    for method in names:
        comparison.check_method(method)
    chosen = _default_degrees(comparison, names) if degrees is None else _as_degrees(degrees)
    top = comparison.fitter.top_degree(_QUICK_TERMS if degrees is None and comparison.law.dim > 1 else np.inf)
    if "best" in names and degrees is not None and chosen[-1] > top:
        message = f"best polynomials are limited to degree {top} for this marginal and dimension"
        require(len(names) > 1, message)
        warnings.warn(f"{message}; their errors above it are NaN", stacklevel=3)
    report, total = progress or (lambda *_: None), len(names) * len(chosen)

    def sweep(done: int, method: str) -> Sweep:
        report(done, total, method)
        if method == "best":
            return comparison.best(
                chosen, top, lambda i: report(done + i, total, f"best, degree {chosen[i]}")
            )
        return comparison.constructed(method, chosen)

    sweeps = [sweep(i * len(chosen), method) for i, method in enumerate(names)]
    report(total, total, "done")
    settings = {"concept": repr(fn), "marginal": repr(marginal), "norm": norm, "seed": int(seed)}
    given = {"sigma": sigma, "rho": rho, "z": z, "breaks": breaks}
    settings |= {
        name: np.asarray(value, float).tolist() for name, value in given.items() if value is not None
    }
    estimates, bounds, carried = (dict(zip(names, parts, strict=True)) for parts in zip(*sweeps, strict=True))
    if lost := [name for name in names if not is_reliable(estimates[name]).any()]:
        warnings.warn(
            f"every error of {', '.join(lost)} is lost in rounding or sampling, and is NaN; .estimates has "
            "the intervals. Include lower degrees, or raise effort for a concept with no closed form",
            stacklevel=3,
        )
    return ErrorCurve(chosen, estimates, bounds, carried, settings, comparison.resolution)


@in_float64
def least_degree(
    fn: Callable[..., Any],
    eps: float,
    marginal: Domain,
    *,
    sigma: float | None = None,
    rho: float | None = None,
    z: Any = None,
    method: str = "best",
    norm: Norm = "l1",
    breaks: Any = None,
    effort: float = 1.0,
    seed: int = 0,
    with_error: bool = False,
) -> Any:
    """The least degree at which a method's error is at most ``eps``; the options are `error_curve`'s.

    For "best", the dual bound shows that no polynomial of lower degree will do. The errors of the other
    methods can rise before they fall, so theirs is the degree from which the error stays within ``eps``.
    If the numbers cannot rule out a lower degree there is a warning; ``with_error`` gives an Estimate
    instead, whose ``low`` is the least degree not ruled out.

    >>> sj.least_degree(lambda t: jnp.exp(-t), 1e-6, (0, 10), norm="sup")
    12
    >>> sj.least_degree(sj.Halfspace([1.0], 0.3), 1e-3, sj.UniformBall(1, 2.0), sigma=1.0, method="taylor")
    36
    """
    require(0 < as_number(eps, "eps") < math.inf, f"eps must be positive and finite, not {eps}")
    with_error = as_flag(with_error, "with_error")
    comparison = Comparison(fn, marginal, sigma, rho, z, norm, breaks, effort, seed)
    comparison.check_method(method)
    least = _least_best(comparison, eps) if method == "best" else _least_constructed(comparison, method, eps)
    if not with_error and least.low < least.high < math.inf:
        warnings.warn(
            f"inconclusive: degree {least.high} reaches {eps:g}; only those below {least.low} are ruled out",
            stacklevel=3,
        )
    return least if with_error else least.value


def _least_best(comparison: Comparison, eps: float) -> Estimate:
    fitter, top = comparison.fitter, comparison.fitter.top_degree()
    growth = 2.0 if comparison.law.dim == 1 else 1.4
    short, enough = -1, 0
    fits = {0: fitter(0)}
    if fits[0].constant and fits[0].error.value <= eps < fits[0].error.high:  # the fitter has warned
        return Estimate(0, 0, math.inf)
    while fits[enough].error.high > eps:
        error = fits[enough].error
        require(
            enough < top and is_reliable(error),
            f"the error is still up to {error.high:.3g} at degree {enough}, where "
            f"{'the limit on the degree' if is_reliable(error) else 'rounding or sampling'} ends the search",
        )
        short, enough = enough, min(top, int(growth * enough) + 2)
        fits[enough] = fitter(enough)
    shared = enough
    while enough - short > 1:
        middle = (short + enough) // 2
        fits[middle] = fitter(middle, share_up_to=shared)
        short, enough = (short, middle) if fits[middle].error.high <= eps else (middle, enough)
    ruled_out = max((degree for degree, fit in fits.items() if fit.lower_bound > eps), default=-1)
    error = fits[enough].error
    return Estimate(enough, ruled_out + 1, enough, error.evidence, error.confidence)


def _least_constructed(comparison: Comparison, method: str, eps: float) -> Estimate:
    proved = comparison.proved_degree(method, eps)
    top = int(min(proved, MAX_DEGREE if proved < math.inf else _UNBOUNDED_SWEEP))
    error, bound, _ = comparison.constructed(method, np.arange(top + 1))
    reached = np.fmin(error.high, bound) <= eps
    require(
        reached.any(),
        f"the {method} polynomial is not shown to reach {eps:g} by degree {top}: it has not converged, or "
        "precision gives out first",
    )
    last = np.flatnonzero(reached)[-1]
    low, high = (
        int(np.flatnonzero(above[:last]).max(initial=-1)) + 1 for above in (error.low > eps, ~reached)
    )
    return Estimate(high, low, high, error.evidence, error.confidence)


def _as_degrees(degrees: Iterable[int]) -> np.ndarray:
    require(isinstance(degrees, Iterable), f"degrees must be a sequence, such as range(20), not {degrees!r}")
    chosen = set()
    for degree in degrees:
        require(
            as_count(degree, "a degree") <= MAX_DEGREE, f"degree {degree} is over the limit of {MAX_DEGREE}"
        )
        chosen.add(int(degree))
    require(len(chosen) > 0, "degrees is empty")
    return np.array(sorted(chosen))


def _default_degrees(comparison: Comparison, methods: list[str]) -> np.ndarray:
    """Far enough for the slowest method to converge, within reason; even ones if there are many."""
    on_line = comparison.law.dim == 1
    floor = 1e-3 if comparison.sampled else 1e-12
    slowest = [comparison.proved_degree("chebyshev" if name == "best" else name, floor) for name in methods]
    top = int(min(max(slowest), 60 if comparison.alpha == math.inf else 640 if on_line else 160))
    if methods == ["best"]:
        top = min(top, comparison.fitter.top_degree(np.inf if on_line else _QUICK_TERMS))
    return np.arange(0, top + 1, 1 if top <= (40 if on_line else 8) else 2)
