"""Degree against error, and the least degree that reaches an error."""

import bisect
import csv
import io
import json
import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jax.typing import ArrayLike

from ...core import Estimate, as_count, as_flag, as_number, in_float64, require
from ...core.files import write_atomically
from ...core.types import Progress
from ..best.targets import Domain, Norm, UserFunction, reduced
from .methods import ALL_METHODS, MAX_DEGREE, Comparison, Sweep, as_smoothing, is_reliable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUICK_TERMS = 130  # in two or more dimensions, the default sweep of best polynomials stops here
_UNBOUNDED_SWEEP = 200  # with no proved degree to stop at, a search for the least degree stops here


@dataclass(frozen=True)
class ErrorCurve:
    """Errors against degree, as `error_curve` returns them.

    Each dictionary maps a method to arrays over the degrees, with NaN where nothing was computed.

    Attributes:
        degrees: The degrees, in rising order.
        estimates: The errors with their intervals.
        bounds: The proved upper bounds for the paper's polynomials, and the lower bound for ``"best"``.
        in_float64: False where float64 or sampling gives out. An error that is `reliable` there came from
            ball arithmetic.
        settings: The arguments that made the curve.
        resolution: The width of a feature that the search for the best polynomials could miss.

    Examples:
        >>> curve = sj.error_curve(jnp.abs, (-1, 1), degrees=[0, 2], norm="sup")
        >>> isinstance(curve, sj.ErrorCurve), curve.errors["best"].round(6).tolist()
        (True, [0.5, 0.125])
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
        """Draw the curves with their error bands, and mark where precision gives out.

        Args:
            ax: The Axes to draw on; by default, one on a new figure.
            bounds: Whether to draw the bounds too.

        Returns:
            The Axes.
        """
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
        """Write ``rows()`` as CSV, or with the settings as JSON, according to the suffix.

        Args:
            path: A name that ends in ``.csv`` or ``.json``. A failed write leaves the old file as it was.
        """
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
    fn: UserFunction,
    marginal: Domain,
    *,
    sigma: float | None = None,
    rho: float | None = None,
    z: ArrayLike | None = None,
    methods: Iterable[str] | None = None,
    degrees: Iterable[int] | None = None,
    norm: Norm = "l1",
    breaks: ArrayLike | None = None,
    effort: float = 1.0,
    seed: int = 0,
    progress: Progress | None = None,
) -> ErrorCurve:
    """The error of the best polynomial, and of the paper's, at each degree.

    The target is x -> E f(x + sigma s) with ``sigma``, and x -> T_rho f_x(z) with ``rho``. With neither it
    is ``fn`` itself, and only ``"best"`` applies. An error that is lost in rounding or sampling is NaN.

    Args:
        fn: A concept, or any real JAX function of a (dim,) point. Proved bounds need a concept.
        marginal: A marginal, or a pair (low, high) for the uniform one on that interval.
        sigma: The noise of Gaussian smoothing.
        rho: The noise of the Ornstein-Uhlenbeck operator, in place of ``sigma``.
        z: The point at which that operator is taken; 0 by default.
        methods: Some of ``"taylor"``, ``"hermite"``, ``"chebyshev"`` and ``"best"``; by default all.
        degrees: Up to 2,000. By default they go on until the slowest method converges, within reason.
        norm: As in `best_polynomial`.
        breaks: As in `best_polynomial`.
        effort: As in `best_polynomial`. It also multiplies the lines of a concept with no closed form.
        seed: Chooses the random points and lines.
        progress: Called with the work done, the total and a label.

    Returns:
        The errors with their intervals and bounds, which can be plotted and saved.

    Examples:
        >>> f, marginal = sj.Halfspace([1.0], 0.3), sj.UniformBall(1)
        >>> curve = sj.error_curve(f, marginal, sigma=0.5, methods=["hermite", "best"], degrees=[4, 8])
        >>> curve.errors["hermite"].round(4).tolist(), curve.errors["best"].round(6).tolist()
        ([0.0433, 0.0044], [0.004605, 2.8e-05])
    """
    shifted, noise = as_smoothing(fn, sigma, rho, z)
    comparison = Comparison(reduced(shifted, marginal, breaks), noise, norm, effort, seed)
    require(progress is None or callable(progress), f"progress must be a function, not {progress!r}")
    require(isinstance(methods, Iterable | None), f"methods must be a list of names, not {methods!r}")
    if methods is None:
        methods = ALL_METHODS if noise else ["best"]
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
        if method != "best":
            return comparison.constructed(method, chosen)
        return comparison.best(chosen, top, lambda i: report(done + i, total, f"best, degree {chosen[i]}"))

    sweeps = [sweep(i * len(chosen), method) for i, method in enumerate(names)]
    report(total, total, "done")
    settings = {"concept": repr(fn), "marginal": repr(marginal), "norm": norm, "seed": int(seed)}
    given = {"sigma": sigma, "rho": rho, "z": z, "breaks": breaks}
    settings |= {key: np.asarray(value, float).tolist() for key, value in given.items() if value is not None}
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
    fn: UserFunction,
    eps: float,
    marginal: Domain,
    *,
    sigma: float | None = None,
    rho: float | None = None,
    z: ArrayLike | None = None,
    method: str = "best",
    norm: Norm = "l1",
    breaks: ArrayLike | None = None,
    effort: float = 1.0,
    seed: int = 0,
    with_error: bool = False,
) -> Any:
    """The least degree at which a method's error is at most ``eps``.

    For ``"best"``, the dual bound shows that no polynomial of lower degree will do. The errors of the other
    methods can rise before they fall, so theirs is the degree from which the error stays within ``eps``.
    If the numbers cannot rule out a lower degree there is a warning.

    Args:
        fn: As in `error_curve`.
        eps: The error to reach.
        marginal: A marginal, or a pair (low, high) for the uniform one on that interval.
        sigma: As in `error_curve`.
        rho: As in `error_curve`.
        z: As in `error_curve`.
        method: ``"taylor"``, ``"hermite"``, ``"chebyshev"`` or ``"best"``.
        norm: As in `best_polynomial`.
        breaks: As in `best_polynomial`.
        effort: As in `error_curve`.
        seed: As in `error_curve`.
        with_error: Whether to return an `Estimate`, whose ``low`` is the least degree not ruled out, in
            place of the warning.

    Returns:
        The degree.

    Raises:
        ValueError: Precision, or the limit on the degree, gives out before ``eps`` is reached.

    Examples:
        >>> sj.least_degree(lambda t: jnp.exp(-t), 1e-6, (0, 10), norm="sup")
        12
        >>> f = sj.Halfspace([1.0], 0.3)
        >>> sj.least_degree(f, 1e-3, sj.UniformBall(1, 2.0), sigma=1.0, method="taylor")
        36
    """
    require(0 < as_number(eps, "eps") < math.inf, f"eps must be positive and finite, not {eps}")
    with_error = as_flag(with_error, "with_error")
    shifted, noise = as_smoothing(fn, sigma, rho, z)
    comparison = Comparison(reduced(shifted, marginal, breaks), noise, norm, effort, seed)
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

    def is_enough(degree: int) -> bool:
        fits[degree] = fitter(degree, share_up_to=max(fits))
        return bool(fits[degree].error.high <= eps)

    enough = bisect.bisect_left(range(enough), True, short + 1, key=is_enough)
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
    low = int(np.flatnonzero(error.low[:last] > eps).max(initial=-1)) + 1
    high = int(np.flatnonzero(~reached[:last]).max(initial=-1)) + 1
    return Estimate(high, low, high, error.evidence, error.confidence)


def _as_degrees(degrees: Iterable[int]) -> np.ndarray:
    require(isinstance(degrees, Iterable), f"degrees must be a sequence, such as range(20), not {degrees!r}")
    chosen = {as_count(degree, "a degree", most=MAX_DEGREE) for degree in degrees}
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
