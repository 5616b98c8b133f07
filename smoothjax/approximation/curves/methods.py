"""The error of each kind of polynomial over a range of degrees, for one function and marginal."""

import bisect
import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from ...concepts import Concept, Embedded
from ...core import Estimate, as_count, require
from ...measures import Atoms
from ...polynomials import term_count
from ...smoothing import gaussian_smooth
from ...smoothing.common import as_noise
from ..best.fitter import Fitter, check_effort
from ..best.gauges import Gauge, gauge_for
from ..best.targets import Domain, Norm, basis_for, error_estimate, reduced
from ..constructions.approximant import as_translate
from ..constructions.bounds import METHODS, proved_degree, proved_error
from ..constructions.translates import degree_sweep

ALL_METHODS = (*METHODS, "best")
MAX_DEGREE = 2000
_MAX_CHEBYSHEV_TERMS = 6000
_MAX_BALL_WORK = 3 * 10**6  # points x degrees: about half a minute
_MAX_BALL_ALPHA = 32
_MAX_ENTRIES = 5 * 10**7  # points x degrees
_ROUNDING = 1e-16
# Random lines, for a concept with no closed form. A series locates the boundary once for all its points.
_LINES_IN_PLANE, _LINES_IN_SPACE, _SERIES_LINES = 1024, 4096, 8192


class Sweep(NamedTuple):
    """One method's errors; NaN where they were not computed. ``bound`` is above, or below for the best."""

    error: Estimate
    bound: np.ndarray
    in_float64: np.ndarray


def is_reliable(error: Estimate) -> np.ndarray:
    """Where an error is known to within a factor of two."""
    return np.asarray((error.high - error.low <= error.value) & ((error.low > 0) | (error.high == 0)))


class Comparison:
    """What to approximate: ``fn`` itself, or a concept smoothed by ``sigma``, or by ``rho`` at ``z``."""

    def __init__(
        self,
        fn: Any,
        marginal: Domain,
        sigma: Any,
        rho: Any,
        z: Any,
        norm: Norm,
        breaks: Any,
        effort: float,
        seed: int,
    ) -> None:
        require(sigma is None or rho is None, "give sigma or rho, not both")
        require(z is None or rho is not None, "z belongs to T_rho f_x(z): give rho with it")
        self.noise = None if sigma is None and rho is None else 0.0
        if self.noise is not None:
            require(
                isinstance(fn, Concept), "sigma and rho smooth a concept; wrap a function in CustomConcept"
            )
            self.noise = float(as_noise(sigma, "sigma") if rho is None else as_noise(rho, "rho", 1))
            require(self.noise > 0, "sigma or rho must be positive; leave it out for the concept itself")
        if z is not None:
            fn = fn.translate(
                np.sqrt(1 - float(rho) ** 2) * np.asarray(as_translate(fn, z, rho)[0], np.float64)
            )
        target = reduced(fn, marginal, breaks)
        self.concept = cast(Concept, target.fn)  # any function, if there is no noise
        self.law, self.norm, self.seed = target.law, norm, as_count(seed, "seed")
        sampled_dim = 0 if self.noise is None else self.concept.sampled_dim("smooth")
        self.sampled, self.effort = sampled_dim > 1, check_effort(effort)
        self.lines = math.ceil(effort * (_LINES_IN_SPACE if sampled_dim > 2 else _LINES_IN_PLANE))
        smoothed = target.fn
        if self.noise is not None:
            smoothed = gaussian_smooth(self.concept, self.noise, samples=self.lines, seed=seed)
        self.fitter = Fitter(target._replace(fn=smoothed), norm, effort, seed, self.sampled)
        self.resolution = 0.0  # the coarsest of the best polynomials so far
        if self.noise is not None and self.concept.intrinsic_dim < self.concept.dim:
            self.concept = Embedded(*self.concept.reduce())  # so that Eq. (3) ignores the other directions

    def check_method(self, method: str) -> None:
        require(method in ALL_METHODS, f"method must be one of {', '.join(ALL_METHODS)}, not {method!r}")
        require(
            method == "best" or self.noise is not None,
            f"the {method} polynomial approximates a smoothed concept: give sigma or rho",
        )

    @property
    def alpha(self) -> float:
        """The largest |x| / rho in the concept's own coordinates; infinite for an unbounded marginal."""
        if self.noise is None or not (isinstance(self.law, Atoms) or self.law.bounded):
            return np.inf
        return max(self._radius(0) / self.noise, 1e-6)

    def proved_degree(self, method: Any, eps: float) -> float:
        if self.alpha == np.inf:
            return np.inf
        return proved_degree(method, self.alpha, eps, self.concept.intrinsic_dim)

    def best(self, degrees: np.ndarray, top: int, tick: Callable[[int], None]) -> Sweep:
        """Up to degree ``top``. Once the error is lost in rounding, higher degrees keep that polynomial."""
        table = np.full((4, len(degrees)), np.nan)
        fit, top = None, min(top, int(degrees[-1]))
        for i, degree in enumerate(degrees[degrees <= top].tolist()):
            tick(i)
            if fit is None or is_reliable(fit.error):
                fit = self.fitter(degree, share_up_to=min(top, 2 ** max(degree, 16).bit_length()))
                lower, self.resolution = fit.lower_bound, max(self.resolution, float(fit.resolution))
            else:
                lower = 0.0
            table[:, i] = fit.error.value, fit.error.low, fit.error.high, lower
        kind = () if fit is None else (fit.error.evidence, fit.error.confidence)
        error = Estimate(table[0], table[1], table[2], *kind)
        return Sweep(error, table[3], is_reliable(error))

    def constructed(self, method: Any, degrees: np.ndarray) -> Sweep:
        """One of the paper's polynomials; in ball arithmetic, if float64 loses it and that is affordable."""
        require(degrees[-1] <= MAX_DEGREE, f"degree {degrees[-1]:,} is over the limit of {MAX_DEGREE:,}")
        assert self.noise is not None
        rank, top, oscillations = self.concept.intrinsic_dim, int(degrees[-1]), 0
        if method == "chebyshev":
            most = bisect.bisect_right(
                range(top + 1), _MAX_CHEBYSHEV_TERMS, key=lambda n: term_count(rank, n)
            )
            top = most - 1
            oscillations = int(min(top, self.proved_degree(method, _ROUNDING)))
        known = degrees[degrees <= top]
        gauge = gauge_for(self.fitter.fn, self.law, self.norm, top, self.seed, oscillations)
        x, origin = gauge.points, np.zeros(self.concept.dim)
        work = gauge.weights.size * top
        require(
            work <= _MAX_ENTRIES, f"{gauge.weights.size:,} points x {top} degrees is over {_MAX_ENTRIES:,}"
        )
        options: dict[str, Any] = {"samples": math.ceil(self.effort * _SERIES_LINES), "seed": self.seed}
        if method == "chebyshev":
            options |= {"samples": self.lines, "radius": self._radius(top)}
        values = degree_sweep(method, self.concept, origin, self.noise, x, top, **options)
        target = self.fitter.fn.estimate(x)
        with np.errstate(all="ignore"):
            error = _norms(gauge, _host(values, known), target)
            in_float64 = is_reliable(error)
            cancelled = np.any(~in_float64 & ~(error.high < 1e-12))
            affordable = work <= _MAX_BALL_WORK and abs(x).max() <= _MAX_BALL_ALPHA * self.noise
            if cancelled and affordable and method != "chebyshev" and rank == 1:
                from ..constructions.exact import exact_error_sweep  # loads python-flint

                exact = exact_error_sweep(method, self.concept, origin, self.noise, x, top)
                error = _norms(gauge, _host(exact, known), Estimate.around(np.zeros(x.shape[:-1]), 0.0))
        missing = len(degrees) - len(known)
        value, low, high = np.pad(
            [error.value, error.low, error.high], ((0, 0), (0, missing)), constant_values=np.nan
        )
        bound = np.full(len(degrees), np.nan)
        if self.alpha <= _MAX_BALL_ALPHA or (method != "taylor" and self.alpha < np.inf):
            bound = proved_error(method, self.alpha, degrees, rank)
        return Sweep(error.replace(value=value, low=low, high=high), bound, np.pad(in_float64, (0, missing)))

    def _radius(self, degree: int) -> float:
        """That of the marginal; without one, of the region where weighted polynomials of this degree live."""
        if isinstance(self.law, Atoms):
            own = self.law.points @ np.asarray(self.concept.reduce()[1]).T
            return float(np.linalg.norm(own, axis=1).max()) or 1.0
        offset = float(np.linalg.norm(self.law.center))
        if self.law.bounded:
            return offset + self.law.scale
        basis = basis_for(self.law, self.norm)
        return offset + float(basis.scale[0] * abs(basis.family.gauss(max(degree, 20) + 1)[0]).max())


def _host(estimate: Estimate, degrees: np.ndarray) -> Estimate:
    value, low, high = (
        np.asarray(part)[..., degrees] for part in (estimate.value, estimate.low, estimate.high)
    )
    return estimate.replace(value=value, low=low, high=high)


def _norms(gauge: Gauge, values: Estimate, target: Estimate) -> Estimate:
    """The norm of values - target at each degree, widened by the norm of their own errors."""
    norms = gauge.norms(values.value - target.value[..., None])
    allowance = norms.error + gauge.rough_norm(values.error + target.error[..., None])
    kind = min(norms, values, target, key=lambda part: part.confidence or 1.0)
    evidence = (kind.evidence, kind.confidence) if kind.confidence else ()
    return error_estimate(norms.value, allowance, *evidence)
