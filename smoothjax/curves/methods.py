"""The error of each kind of polynomial over a range of degrees, for one function and marginal."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, cast

import jax
import numpy as np

from ..best.fitter import MAX_SIDED_DEGREE, Fitter, check_effort
from ..best.interpolated import host_function
from ..best.measuring import rule_for
from ..best.symmetry import highest_degree, on_invariants
from ..best.targets import POWERS, NoneOnSide, Norm, Side, Target, UserFunction, basis_for
from ..concepts import Concept, Embedded
from ..concepts.real import Subject, as_function
from ..core import Estimate, as_count, is_traced, require
from ..core.types import ArrayLike
from ..measures.discrete import Binomials
from ..paper.constructions.approximant import as_translate
from ..paper.constructions.bounds import METHODS, Method, proved_degree, proved_error
from ..paper.constructions.every_degree import values_by_degree
from ..smoothing import bit_flip, gaussian_smooth, sampling_options
from ..smoothing.arguments import as_noise

ALL_METHODS = (*METHODS, "best")
MAX_DEGREE = 2000  # of a curve: Eq. (3) needs about 8.6 alpha^2, so this reaches alpha = 15
_MAX_DIM = 4  # of a density under which the paper's polynomials are measured
_MAX_CHEBYSHEV_TERMS = 6000  # each needs several smoothing integrals
_MAX_BALL_WORK = 3 * 10**6  # points x degrees: about half a minute
_MAX_BALL_ALPHA = 32  # ball arithmetic needs digits in proportion to alpha^2
_MAX_ENTRIES = 5 * 10**7  # points x degrees: about a gigabyte, with the intervals
_ROUNDING = 1e-16  # a residual this small has no more oscillations to follow
_LEAST_ALPHA = 1e-6  # keeps the logs in the proved bounds finite
_LEAST_SPREAD = 20  # under an unbounded law, Chebyshev's interval is at least that of this degree
# Random lines, for a concept with no closed form. A series locates the boundary once for all its points.
_LINES_IN_PLANE, _LINES_IN_SPACE, _SERIES_LINES = 1024, 4096, 8192


Sandwich = Side | Literal["both"]


class Optimum(NamedTuple):
    """As in a `Fit`, for the best polynomial or pair. It is infinite if none keeps to the side."""

    error: Estimate
    lower_bound: float
    constant: bool = False


class MethodCurve(NamedTuple):
    """One method's errors; NaN where they were not computed. ``bound`` is above, or below for the best."""

    error: Estimate
    bound: np.ndarray
    in_float64: np.ndarray


def is_reliable(error: Estimate) -> np.ndarray:
    """Where an error is known to within a factor of two."""
    return np.asarray((error.high <= error.low + error.value) & ((error.low > 0) | (error.high == 0)))


def as_smoothing(
    fn: UserFunction, sigma: float | None, rho: float | None, z: ArrayLike | None, rate: float | None
) -> tuple[UserFunction, float]:
    """The function and the noise whose Gaussian smoothing is the target. No noise is 0."""
    require(not is_traced(z), "z must be concrete")
    require(sigma is None or rho is None, "give sigma or rho, not both")
    require(z is None or rho is not None, "z belongs to T_rho f_x(z): give rho with it")
    if sigma is None and rho is None:
        return fn if rate is None else bit_flip(fn, rate), 0.0
    require(rate is None, "give a rate of bit flips, or sigma or rho, not both")
    f = as_function(cast(Subject, fn), None if z is None else np.size(z))
    noise = float(as_noise(sigma or 0.0, "sigma") if rho is None else as_noise(rho, "rho", 1))
    require(noise > 0, "sigma or rho must be positive; leave it out for the function itself")
    if z is not None:
        f = f.translate(np.sqrt(1 - noise**2) * np.asarray(as_translate(f, z, noise)[0], np.float64))
    return f, noise


class CurveProblem:
    """What to approximate: the target's function, smoothed by ``noise`` if there is any."""

    def __init__(
        self, target: Target, noise: float, norm: Norm, effort: float, seed: int, side: Sandwich | None
    ) -> None:
        self.sides = _sides_to_fit(side, norm)
        self.concept = cast(Subject, target.fn)  # any function, if there is no noise
        self.is_sign = isinstance(target.fn, Concept)  # the proved bounds and ball arithmetic need one
        self.law, self.noise, self.norm = target.law, noise, norm
        self.effort, self.seed = check_effort(effort), as_count(seed, "seed")
        sampled_dim = self.concept.sampled_dim("smooth") if noise else 0
        self.sampled = sampled_dim > 1
        self.lines = math.ceil(effort * (_LINES_IN_SPACE if sampled_dim > 2 else _LINES_IN_PLANE))
        self.resolution = 0.0  # the coarsest of the best polynomials so far
        if noise:
            sampling = sampling_options(self.concept, "smooth", samples=self.lines, seed=seed)
            target = target._replace(fn=gaussian_smooth(self.concept, noise, **sampling))
            if self.concept.intrinsic_dim < self.concept.dim:  # Eq. (3) must ignore the other directions
                self.concept = Embedded(*cast(Concept, self.concept).reduce())
        self.target, self.fitter = (
            target,
            Fitter(on_invariants(target, norm), norm, effort, seed, self.sampled),
        )
        self.fitter.check(0, self.sides[0])
        self.side, law = side, self.fitter.law
        self.bits = sum(law.sizes) if isinstance(law, Binomials) else np.inf  # no higher degree is needed
        is_listed = self.law.can_list if isinstance(self.law, Binomials) else self.law.discrete
        self.can_measure = is_listed or self.law.dim <= _MAX_DIM  # the paper's polynomials
        # The largest |x| / noise in the concept's own coordinates.
        self.alpha = max(self._radius(0) / noise, _LEAST_ALPHA) if noise and self.law.bounded else np.inf

    def check_method(self, method: str) -> None:
        require(method in ALL_METHODS, f"method must be one of {', '.join(ALL_METHODS)}, not {method!r}")
        require(method == "best" or not self.side, f"the {method} polynomial keeps to no side: use 'best'")
        remedy = f"the {method} polynomial approximates a smoothed function: give sigma or rho"
        require(method == "best" or self.noise > 0, remedy)
        require(method == "best" or self.noise <= 1, f"the {method} polynomial needs sigma <= 1: use 'best'")
        limit = f"the {method} polynomial's error is integrated in at most {_MAX_DIM} dimensions: use 'best'"
        require(method == "best" or self.can_measure, limit)

    @property
    def last_moment(self) -> float:
        """The highest degree whose error the marginal's moments allow; often infinite."""
        moments = min(self.law.moments, self.fitter.law.moments)
        return moments if moments == np.inf else moments // POWERS[self.norm]

    def require_moments(self, degree: int) -> None:
        """Refuse a degree beyond `last_moment`; the law gives the reason."""
        if not self.fitter.law.discrete and degree > self.last_moment:
            self.fitter.law.span(degree * POWERS[self.norm])

    def top_degree(self, max_terms: float = np.inf) -> int:
        """The highest degree of a best polynomial, within the limits and the marginal's moments."""
        on_side = MAX_SIDED_DEGREE if self.side and self.norm != "sup" and not self.law.discrete else np.inf
        return int(min(self.fitter.top_degree(max_terms), self.last_moment, on_side))

    def proved_degree(self, method: str, eps: float) -> float:
        """The degree from which the method's error is proved to be within ``eps``; infinite if none is."""
        if self.alpha == np.inf:
            return np.inf
        known = "chebyshev" if method == "best" else cast(Method, method)  # the best does at least as well
        return proved_degree(known, self.alpha, eps, self.concept.intrinsic_dim)

    def optimum(self, degree: int, share_up_to: int) -> Optimum:
        """In L1 the gap between two sides is the sum of their errors, so each is fitted alone."""
        try:
            fits = [self.fitter(degree, share_up_to, side) for side in self.sides]
        except NoneOnSide:
            return Optimum(Estimate(math.inf, math.inf, math.inf), math.inf)
        self.resolution = max(self.resolution, float(fits[0].resolution))
        error = sum((fit.error for fit in fits[1:]), fits[0].error)
        return Optimum(error, sum(fit.lower_bound for fit in fits), fits[0].constant)

    def best(self, degrees: np.ndarray, top: int, tick: Callable[[int], None]) -> MethodCurve:
        """Up to degree ``top``. Once the error is lost in rounding, higher degrees keep that polynomial."""
        table = np.full((4, len(degrees)), np.nan)
        fit, top = None, min(top, int(degrees[-1]))
        for i, degree in enumerate(degrees[degrees <= top].tolist()):
            tick(i)
            if fit is None or is_reliable(fit.error):
                fit = self.optimum(degree, share_up_to=min(top, 2 ** max(degree, 16).bit_length()))
            else:
                fit = fit._replace(lower_bound=0.0)
            table[:, i] = fit.error.value, fit.error.low, fit.error.high, fit.lower_bound
        kind = () if fit is None else (fit.error.evidence, fit.error.confidence)
        error = Estimate(table[0], table[1], table[2], *kind)
        return MethodCurve(error, table[3], is_reliable(error))

    def constructed(self, name: str, degrees: np.ndarray) -> MethodCurve:
        """One of the paper's polynomials; in ball arithmetic, if float64 loses it and that is affordable."""
        method = cast(Method, name)
        rank, top, oscillations = self.concept.intrinsic_dim, int(degrees[-1]), 0
        if method == "chebyshev":
            top = min(top, highest_degree(rank, _MAX_CHEBYSHEV_TERMS))
            oscillations = int(min(top, self.proved_degree(method, _ROUNDING)))
        known = degrees[degrees <= top]
        fn = self.fitter.fn if self.fitter.law is self.law else host_function(self.target)
        rule = rule_for(fn, self.law, self.norm, top, self.seed, oscillations)
        x, origin = rule.points, np.zeros(self.concept.dim)
        work = rule.values.size * top
        require(work <= _MAX_ENTRIES, f"{work:,} values (points x {top} degrees) are over {_MAX_ENTRIES:,}")
        lines = self.lines if method == "chebyshev" else math.ceil(self.effort * _SERIES_LINES)
        values = values_by_degree(
            method, self.concept, self.noise, x, top, self._radius(top), lines, self.seed
        )
        with np.errstate(all="ignore"):
            error = rule.norms(_at(values, known) - _at(rule.function, None))
            in_float64 = is_reliable(error)
            cancelled = np.any(~in_float64 & ~(error.high < 1e-12))
            affordable = work <= _MAX_BALL_WORK and abs(x).max() <= _MAX_BALL_ALPHA * self.noise
            if cancelled and affordable and method != "chebyshev" and rank == 1 and self.is_sign:
                from ..paper.constructions.exact import exact_errors_by_degree  # loads python-flint

                exact = exact_errors_by_degree(
                    method, cast(Concept, self.concept), origin, self.noise, x, top
                )
                error = rule.norms(_at(exact, known))
        missing = 0, len(degrees) - len(known)
        error = jax.tree.map(lambda part: np.pad(part, missing, constant_values=np.nan), error)
        bound = np.full(len(degrees), np.nan)
        if self.is_sign and (self.alpha <= _MAX_BALL_ALPHA or (method != "taylor" and self.alpha < np.inf)):
            bound = proved_error(method, self.alpha, degrees, rank)
        return MethodCurve(error, bound, np.pad(in_float64, missing))

    def _radius(self, degree: int) -> float:
        """That of the marginal; without one, of the region where weighted polynomials of this degree live."""
        if self.law.bounded:
            return self.law.farthest(np.asarray(self.concept.reduce()[1])) or 1.0
        basis = basis_for(self.law, self.norm)
        nodes, _ = basis.family.gauss(int(min(max(degree, _LEAST_SPREAD), self.law.moments)) + 1)
        axes = np.eye(basis.rank) if basis.frame is None else np.linalg.inv(basis.frame)
        widest = np.linalg.norm(axes * basis.scale, 2)
        return float(np.linalg.norm(axes @ basis.center) + widest * abs(nodes).max()) or 1.0


def _sides_to_fit(side: Sandwich | None, norm: Norm) -> tuple[Side | None, ...]:
    """In the sup norm, the best pair is as far apart as either of them is from the function."""
    require(
        side in (None, "above", "below", "both"),
        f"side must be 'above', 'below', 'both' or None, not {side!r}",
    )
    if side != "both":
        return (side,)
    require(
        norm != "l2",
        "side='both' needs the norm 'l1' or 'sup'. In L2 the least gap is between hypot(a, b) and a + b, "
        "for the errors a and b of 'above' and 'below'",
    )
    return ("above", "below") if norm == "l1" else ("above",)


def _at(values: Estimate, index: np.ndarray | None) -> Estimate:
    """The entries along the last axis; None adds that axis."""
    return jax.tree.map(lambda part: np.asarray(part)[..., index], values)
