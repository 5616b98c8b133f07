"""The best polynomial of a degree, with a proof that no other does much better."""

import bisect
import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import Estimate, Evidence, as_count, as_number, in_float64, is_traced, require, warn_unused
from ...measures import Atoms, Density
from ...polynomials import Polynomial, term_count
from . import atoms, canonical, line, remez, space
from .host import host_function
from .rules import rule_for
from .targets import Domain, Fit, Norm, Target, check_norm, error_estimate, reduced

MAX_DEGREE = 1000
MAX_UNBOUNDED_DEGREE = 250
MAX_DIM = 4
MAX_EFFORT = 1000
MAX_TERMS = 500  # for a density in two or more dimensions
MAX_TERMS_ON_ATOMS = 4000
MAX_ENTRIES_ON_ATOMS = 5 * 10**7


@dataclass(frozen=True)
class BestPolynomial:
    """``polynomial`` has the error ``error``; none of its degree has an error below ``lower_bound``.

    ``estimate`` is the error with its interval. ``evidence`` says what backs that interval and the bound:
    ``"numerical"`` (quadrature and rounding, estimated) or ``"statistical"`` (at ``estimate.confidence``).
    Both assume that the function has no feature narrower than ``resolution``, other than at known breaks;
    it is 0 where nothing had to be searched for.
    """

    polynomial: Polynomial
    error: float
    lower_bound: float
    estimate: Estimate
    evidence: Evidence
    norm: Norm
    resolution: float = 0.0

    def __repr__(self) -> str:
        seen = f", resolution {self.resolution:.2g}" if self.resolution else ""
        return (
            f"BestPolynomial(degree {self.polynomial.degree}, {self.norm} error {self.estimate!r}, "
            f"lower bound {self.lower_bound:.6g}{seen})"
        )


@in_float64
def best_polynomial(
    fn: Callable[..., Any],
    degree: int,
    marginal: Domain,
    norm: Norm = "l1",
    *,
    breaks: Any = None,
    effort: float = 1.0,
    seed: int = 0,
) -> BestPolynomial:
    """The polynomial p of total degree ``degree`` that minimises the error of ``fn`` under ``marginal``.

    The error is E|fn(x) - p(x)| for ``"l1"``, its root mean square for ``"l2"`` and its maximum on an
    interval for ``"sup"``. ``fn`` is a concept or a JAX function of a (dim,) point, and may jump. A pair
    (low, high) stands for the uniform marginal on that interval.

    The result has ``.polynomial``, its ``.error`` under the whole marginal (``.estimate`` has the interval),
    and a ``.lower_bound`` for every polynomial of the degree, with ``.evidence``. The bound is E[h fn] for a
    function h of dual norm 1 that is orthogonal to the polynomials. For a density in two to four dimensions,
    ``effort`` multiplies the number of cells, which narrows the gap, and ``seed`` draws the test points.

    A concept gives its own jumps. Any other function is searched, and a spike narrower than the result's
    ``.resolution`` can be missed: on the line, list a point of it, or its ends, in ``breaks``.

    >>> best = sj.best_polynomial(jnp.abs, 2, (-1, 1), norm="sup")
    >>> round(best.error, 12), round(best.lower_bound, 12), best.polynomial.monomial_coefficients()[::2]
    (0.125, 0.125, array([0.125, 1.   ]))
    >>> round(sj.best_polynomial(lambda x: x**5, 4, sj.UniformBall(1)).error, 12)  # 2^-5
    0.03125
    """
    require(not is_traced(fn), "best_polynomial runs on the host; optimal_error can be differentiated")
    target = reduced(fn, marginal, breaks)
    fit = Fitter(target, norm, effort, seed)(degree)
    polynomial, error = fit.polynomial, fit.error
    if target.frame is not None:
        frame, own = np.asarray(target.frame, np.float64), polynomial.basis.frame
        frame = frame if own is None else own @ frame
        polynomial = polynomial.replace(basis=polynomial.basis.replace(frame=frame))
    estimate = Estimate(
        float(error.value), float(error.low), float(error.high), error.evidence, error.confidence
    )
    lower, resolution = float(fit.lower_bound), float(fit.resolution)
    return BestPolynomial(polynomial, estimate.value, lower, estimate, error.evidence, norm, resolution)


def check_sampling(effort: Any, seed: Any, used: bool) -> None:
    """Check the options of random points, and warn if they are set in a call that draws none."""
    require(as_number(effort, "effort", most=MAX_EFFORT) > 0, f"effort must be positive, not {effort}")
    as_count(seed, "seed")
    if not used:
        reason = "on the line or on finitely many points, where nothing is sampled"
        warn_unused(reason, effort=None if effort == 1 else effort, seed=seed or None)


class Fitter:
    """The best fit as a function of the degree. Degrees share the compiled function and the tables."""

    def __init__(self, target: Target, norm: Norm, effort: float, seed: int, sampled: bool = False) -> None:
        """``sampled`` says that the caller has its own use for ``effort`` and ``seed``."""
        law = target.law
        check_norm(norm, law)
        check_sampling(effort, seed, sampled or (isinstance(law, Density) and law.dim > 1))
        require(
            isinstance(law, Atoms) or law.dim <= MAX_DIM,
            f"a density is integrated in at most {MAX_DIM} dimensions. A concept of low intrinsic dimension "
            "is reduced under Gaussian and UniformBall; otherwise use Empirical(marginal.sample(n))",
        )
        self.law, self.norm, self.effort, self.seed = law, norm, float(effort), int(seed)
        self.fn = host_function(target)
        self._tables: dict[int, Any] = {}

    @property
    def max_terms(self) -> int:
        if isinstance(self.law, Atoms):
            return min(MAX_TERMS_ON_ATOMS, MAX_ENTRIES_ON_ATOMS // len(self.law.weights))
        return (
            MAX_TERMS if self.law.dim > 1 else (MAX_DEGREE if self.law.bounded else MAX_UNBOUNDED_DEGREE) + 1
        )

    def top_degree(self, max_terms: float = np.inf) -> int:
        """The highest degree within the limits."""
        most = min(max_terms, self.max_terms)
        return bisect.bisect_right(range(MAX_DEGREE + 1), most, key=lambda n: term_count(self.law.dim, n)) - 1

    def __call__(self, degree: int, share_up_to: int = 0) -> Fit:
        degree = as_count(degree, "degree")
        require(
            degree <= self.top_degree(),
            f"degree {degree} is over the limit of {self.top_degree()} for this marginal in "
            f"{self.law.dim} dimension(s) ({self.max_terms:,} terms)",
        )
        fit, noise = self._fit(degree, max(degree, share_up_to)), self._noise
        if fit.constant:
            fit = self._admit_blindness(fit)
        if noise is None:
            return fit
        kind = noise if noise.evidence == "statistical" else fit.error
        error = error_estimate(fit.error.value, fit.error.error + noise.high, kind.evidence, kind.confidence)
        return fit._replace(error=error, lower_bound=max(fit.lower_bound - noise.high, 0.0))

    def _admit_blindness(self, fit: Fit) -> Fit:
        """A search that saw one value has not shown an error of 0: allow for a feature that it missed."""
        warnings.warn(
            "the function had the same value at every point tried, so a feature narrower than "
            f"{fit.resolution:.2g} may have been missed; "
            + (
                "pass its place in breaks="
                if self.law.dim == 1
                else "raise the effort, or narrow the marginal"
            ),
            stacklevel=5,
        )
        height = 2 * max(abs(fit.polynomial.coef[0]), 1.0)
        share = {"l1": fit.unseen, "l2": fit.unseen**0.5, "sup": 1.0}[self.norm]
        return fit._replace(error=fit.error.replace(high=max(fit.error.high, height * share)))

    def _fit(self, degree: int, top: int) -> Fit:
        if isinstance(self.law, Atoms):
            return atoms.best_on_atoms(self.fn(self.law.points), self.law, degree, self.norm)
        if self.law.dim > 1:
            solve = space.best_l1 if self.norm == "l1" else space.best_l2
            cells = space.Space(self.fn, self.law, degree, self.norm, self.effort)
            return solve(cells, np.random.default_rng(self.seed))
        if self.norm == "sup":
            if top not in self._tables:
                self._tables = {top: remez.Interval(self.fn, self.law, top)}
            return remez.best_sup(self._tables[top], degree)
        if top not in self._tables:
            self._tables = {top: line.Line(self.fn, self.law, top, self.norm)}
        return (canonical.best_l1 if self.norm == "l1" else line.best_l2)(self._tables[top], degree)

    @functools.cached_property
    def _noise(self) -> Estimate | None:
        """The norm of the function's own error, if it reports one."""
        if not self.fn.reports_error:
            return None
        rule = rule_for(self.fn, self.law, self.norm, 0, self.seed)
        own = self.fn.estimate(rule.points)
        size = float(rule.rough_norm(own.error))
        return Estimate(0.0, 0.0, size, own.evidence, own.confidence)
