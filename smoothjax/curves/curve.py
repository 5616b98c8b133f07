"""Degree against error, for one noise level or several."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import jax
import numpy as np

from ..best.host import concrete_target
from ..best.targets import Domain, Norm, UserFunction
from ..core import Estimate, as_count, as_host, require, warn_caller
from ..core.types import ArrayLike, Progress
from .methods import ALL_METHODS, MAX_DEGREE, CurveProblem, MethodCurve, Sandwich, as_smoothing, is_reliable
from .records import finite, rows_as_html, save_rows, settings_of, side_column, swept

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUICK_TERMS = 130  # in two or more dimensions, best polynomials stop here by default
_QUICK_TERMS_ON_CUBE = 1000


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

    def plot(
        self, ax: "Axes | None" = None, *, bounds: bool = True, label: str | None = None, **style: object
    ) -> "Axes":
        """Draw the curves with their error bands, and mark where precision gives out.

        A curve that has a label, or joins others on an Axes, takes a colour of its own, and its methods
        differ by their markers. The limits grow to hold what was drawn before.

        Args:
            ax: The Axes to draw on; by default, one on a new figure.
            bounds: Whether to draw the bounds too.
            label: The entry in the legend. By default it names the method, and the settings in which the
                curves on the Axes differ.
            **style: Keywords of matplotlib's ``plot``, such as ``color``, ``linestyle`` or ``marker``.

        Returns:
            The Axes.
        """
        from ..plots.curves import Series, plot_curves

        series = {
            name: Series(self.errors[name], e.low, e.high, self.bounds[name], self.in_float64[name])
            for name, e in self.estimates.items()
        }
        return plot_curves(ax, self.degrees, series, bounds, label, self.settings, style)

    def rows(self) -> list[dict[str, object]]:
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
                known = {name: finite(column[i]) for name, column in columns.items()}
                notes = {"in_float64": bool(self.in_float64[method][i]), "evidence": estimate.evidence}
                records.append(
                    {"method": method, **side_column(self.settings), "degree": degree, **known, **notes}
                )
        return records

    def save(self, path: str | Path) -> None:
        """Write ``rows()`` as CSV, with the settings as JSON, or as a LaTeX table, according to the suffix.

        The table has four digits. Lower ends and bounds are rounded down, and upper ones up.

        Args:
            path: A name that ends in ``.csv``, ``.json`` or ``.tex``. A failed write keeps the old file.
        """
        save_rows(path, self.rows(), **_header([self]))

    def __repr__(self) -> str:
        span = f"{len(self.degrees)} degrees from {self.degrees[0]} to {self.degrees[-1]}"
        side = f", side {self.settings['side']}" if "side" in self.settings else ""
        return f"ErrorCurve({', '.join(self.estimates)}; {span}; {self.settings['norm']}{side})"

    def _repr_html_(self) -> str:
        return rows_as_html(repr(self), self.rows(), **_header([self]))


class ErrorCurves(tuple[ErrorCurve, ...]):
    """What `error_curve` returns for a sequence of noises: a tuple with one `ErrorCurve` for each.

    Examples:
        >>> f, marginal = sj.Halfspace([1.0], 0.3), sj.UniformBall(1)
        >>> curves = sj.error_curve(f, marginal, sigma=[0.5, 1.0], methods=["best"], degrees=[4])
        >>> curves.values, [curve.errors["best"].round(4).tolist() for curve in curves]
        ([0.5, 1.0], [[0.0046], [0.0004]])
    """

    @property
    def parameter(self) -> str:
        """Which noise was swept: ``"sigma"``, ``"rho"`` or ``"rate"``."""
        return next((name for name in ("rho", "rate") if name in self[0].settings), "sigma")

    @property
    def values(self) -> list[float]:
        """The noise of each curve."""
        return [curve.settings[self.parameter] for curve in self]

    def plot(
        self, ax: "Axes | None" = None, *, bounds: bool = True, label: str | None = None, **style: object
    ) -> "Axes":
        """Draw every curve on one Axes, each in a colour of its own, and return that Axes.

        Args:
            ax: The Axes; by default, one on a new figure.
            bounds: Whether the bounds are drawn too.
            label: Goes before the noise in each entry of the legend.
            **style: As in `ErrorCurve.plot`.
        """
        for curve, value in zip(self, self.values, strict=True):
            symbol = "rate" if self.parameter == "rate" else rf"$\{self.parameter}$"
            entry = ("" if label is None else f"{label}, ") + f"{symbol} = {value:g}"
            ax = curve.plot(ax, bounds=bounds, label=entry, **style)
        return ax  # type: ignore[return-value]

    def rows(self) -> list[dict[str, object]]:
        """The rows of every curve, each with its noise as a first column."""
        pairs = zip(self, self.values, strict=True)
        return [{self.parameter: value, **row} for curve, value in pairs for row in curve.rows()]

    def save(self, path: str | Path) -> None:
        """Write all the rows to one file, as `ErrorCurve.save` does.

        Args:
            path: Its suffix, ``.csv``, ``.json`` or ``.tex``, chooses the format.
        """
        save_rows(path, self.rows(), **_header(self, **{self.parameter: self.values}))

    def _repr_html_(self) -> str:
        header = _header(self, **{self.parameter: self.values})
        return rows_as_html(f"ErrorCurves({len(self)} curves)", self.rows(), **header)


def _header(curves: Sequence[ErrorCurve], **swept: object) -> dict[str, Any]:
    """What is true of all the rows of the curves."""
    levels = [e.confidence for curve in curves for e in curve.estimates.values() if e.confidence]
    weakest = {"resolution": max(c.resolution for c in curves), "confidence": min(levels, default=None)}
    return {"settings": curves[0].settings | swept, **weakest}


@overload
def error_curve(
    fn: UserFunction,
    marginal: Domain,
    *,
    sigma: float | None = ...,
    rho: float | None = ...,
    rate: float | None = ...,
    **options: object,
) -> ErrorCurve: ...
@overload
def error_curve(fn: UserFunction, marginal: Domain, **options: object) -> Any: ...
@as_host()  # type: ignore[misc]
def error_curve(
    fn: UserFunction,
    marginal: Domain,
    *,
    sigma: ArrayLike | None = None,
    rho: ArrayLike | None = None,
    z: ArrayLike | None = None,
    rate: ArrayLike | None = None,
    methods: Iterable[str] | None = None,
    degrees: Iterable[int] | None = None,
    norm: Norm = "l1",
    side: Sandwich | None = None,
    breaks: jax.typing.ArrayLike | None = None,
    effort: float = 1.0,
    seed: int = 0,
    progress: Progress | None = None,
) -> ErrorCurve | ErrorCurves:
    """The error of the best polynomial, and of the paper's, at each degree.

    The target is x -> E f(x + sigma s) with ``sigma``, and x -> T_rho f_x(z) with ``rho``. With neither it
    is ``fn`` itself, and only ``"best"`` applies. An error that is lost in rounding or sampling is NaN.

    Args:
        fn: A concept, or any real JAX function of a (dim,) point. Proved bounds need a concept.
        marginal: A marginal, or a pair (low, high) for the uniform one on that interval.
        sigma: The noise of Gaussian smoothing, or a sequence of them, in which 0 stands for no noise.
        rho: The noise of the Ornstein-Uhlenbeck operator, or a sequence, in place of ``sigma``.
        z: The point at which that operator is taken; 0 by default.
        rate: On the cube, the rate of `bit_flip`, or a sequence, in place of ``sigma``.
        methods: Some of ``"taylor"``, ``"hermite"``, ``"chebyshev"`` and ``"best"``; by default all.
        degrees: Up to 2,000. By default they go on until the slowest method converges, within reason.
        norm: As in `best_polynomial`.
        side: ``"above"`` or ``"below"``, as in `best_polynomial`. ``"both"`` gives the sandwiching error: the
            least L1 or sup norm of upper - lower, for two polynomials with lower <= target <= upper. Only
            ``"best"`` applies, and its error is infinite at a degree that has no such polynomial.
        breaks: As in `best_polynomial`.
        effort: As in `best_polynomial`. It also multiplies the lines of a concept with no closed form.
        seed: Chooses the random points and lines.
        progress: Called with the work done, the total and a label.

    Returns:
        The errors with their intervals and bounds, which can be plotted and saved; for a sequence, one
        such curve for each noise.

    Examples:
        >>> f, marginal = sj.Halfspace([1.0], 0.3), sj.UniformBall(1)
        >>> curve = sj.error_curve(f, marginal, sigma=0.5, methods=["hermite", "best"], degrees=[4, 8])
        >>> curve.errors["hermite"].round(4).tolist(), curve.errors["best"].round(6).tolist()
        ([0.0433, 0.0044], [0.004605, 2.8e-05])
    """
    require(progress is None or callable(progress), f"progress must be a function, not {progress!r}")
    require(isinstance(methods, Iterable | None), f"methods must be a list of names, not {methods!r}")
    methods = [methods] if isinstance(methods, str) else methods
    names = None if methods is None else list(dict.fromkeys(methods))
    require(names != [], "methods is empty")
    chosen = None if degrees is None else _as_degrees(degrees)
    sweep, cases = swept(sigma=sigma, rho=rho, rate=rate)
    plans = []
    for case in cases:  # every argument is checked before any of the work
        noises = case | {"sigma": None} if sweep and case["sigma"] == 0 else case
        shifted, noise = as_smoothing(fn, noises["sigma"], noises["rho"], z, rate=case["rate"])
        problem = CurveProblem(
            concrete_target("error_curve", shifted, marginal, breaks), noise, norm, effort, seed, side
        )
        plans.append(_Plan(problem, names, chosen))
    total = sum(plan.size for plan in plans)
    curves: list[ErrorCurve] = []

    def tick(done: int, label: str) -> None:
        if progress:
            progress(sum(plan.size for plan in plans[: len(curves)]) + done, total, label)

    for case, plan in zip(cases, plans, strict=True):
        with plan.problem.fitter.blas_threads():
            curves.append(
                plan.run(settings_of(fn, marginal, norm, seed, side, **case, z=z, breaks=breaks), tick)
            )
    tick(0, "done")
    return ErrorCurves(curves) if sweep else curves[0]


class _Plan:
    """The methods and degrees of one curve, with their defaults filled in."""

    def __init__(self, problem: CurveProblem, methods: list[str] | None, degrees: np.ndarray | None) -> None:
        self.problem = problem
        self.methods = methods or (
            list(ALL_METHODS)
            if 0 < problem.noise <= 1 and problem.can_measure and not problem.side
            else ["best"]
        )
        for method in self.methods:
            problem.check_method(method)
        self.degrees = _default_degrees(problem, self.methods) if degrees is None else degrees
        problem.require_moments(int(self.degrees[-1]))
        self.size = len(self.methods) * len(self.degrees)
        self.top = _default_top(problem) if degrees is None else problem.top_degree()
        if "best" in self.methods and degrees is not None and degrees[-1] > self.top:
            message = f"best polynomials are limited to degree {self.top} for this marginal and dimension"
            require(len(self.methods) > 1, message)
            warn_caller(f"{message}; their errors above it are NaN")

    def run(self, settings: dict[str, object], tick: Callable[[int, str], None]) -> ErrorCurve:
        problem, degrees = self.problem, self.degrees

        def curve_of(done: int, method: str) -> MethodCurve:
            tick(done, method)
            if method != "best":
                return problem.constructed(method, degrees)
            return problem.best(degrees, self.top, lambda i: tick(done + i, f"best, degree {degrees[i]}"))

        columns = zip(*(curve_of(i * len(degrees), name) for i, name in enumerate(self.methods)), strict=True)
        estimates, bounds, in_float64 = (dict(zip(self.methods, column, strict=True)) for column in columns)
        if lost := [name for name in self.methods if not is_reliable(estimates[name]).any()]:
            warn_caller(
                f"every error of {', '.join(lost)} is lost in rounding or sampling, and is NaN; .estimates "
                "has the intervals. Include lower degrees, or raise effort for a concept with no closed form"
            )
        return ErrorCurve(degrees, estimates, bounds, in_float64, settings, problem.resolution)


def _as_degrees(degrees: Iterable[int]) -> np.ndarray:
    require(isinstance(degrees, Iterable), f"degrees must be a sequence, such as range(20), not {degrees!r}")
    chosen = {as_count(degree, "a degree", most=MAX_DEGREE) for degree in degrees}
    require(len(chosen) > 0, "degrees is empty")
    return np.array(sorted(chosen))


def _default_top(problem: CurveProblem) -> int:
    """The degree at which best polynomials stop."""
    if problem.bits < math.inf:
        return int(min(problem.top_degree(_QUICK_TERMS_ON_CUBE), problem.bits))
    return problem.top_degree(_QUICK_TERMS if problem.fitter.law.dim > 1 else np.inf)


def _default_degrees(problem: CurveProblem, methods: list[str]) -> np.ndarray:
    """Far enough for the slowest method to converge, within reason; even ones if there are many."""
    on_line = (problem.fitter.law if methods == ["best"] else problem.law).dim == 1
    floor = 1e-3 if problem.sampled else 1e-12
    slowest = [problem.proved_degree(name, floor) for name in methods]
    top = int(min(max(slowest), 60 if problem.alpha == math.inf else 640 if on_line else 160))
    top = int(min(top, problem.last_moment))
    if methods == ["best"]:
        top = min(top, _default_top(problem))
    return np.arange(0, top + 1, 1 if top <= (40 if on_line else 8) else 2)
