"""The polynomial of Section 3.2, for marginals with unbounded support."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp
from scipy.stats import ncx2

from ..concepts import Concept
from ..core import Estimate, as_count, in_float64, require
from ..measures import Marginal
from ..measures.marginal import Atoms, Density, as_positive
from ..smoothing import gaussian_smooth
from .approximant import as_translate
from .cut_moments import cut_moments, log_sizes
from .damped_series import DampedSeries, log_chebyshev_coefficients
from .whole_space import measure, polar_rule

MAX_TERMS = {1: 2048, 2: 192}  # by dimension
MAX_FACTOR_DEGREE = 4096
MAX_CUT = 40.0
MAX_REACH = 1000.0
MAX_ATOMS = 4096


@dataclass(frozen=True)
class Construction:
    """What `subexponential_polynomial` returns; its fields are described there."""

    polynomial: DampedSeries
    status: str
    error: Estimate
    tail_error: float
    bound: float
    cut: float
    terms: int
    reach: float
    factor_degree: int

    @property
    def degree(self) -> int:
        return self.polynomial.degree


@in_float64
def subexponential_polynomial(
    f: Concept,
    z: Any,
    rho: float,
    marginal: Marginal,
    eps: float = 1e-3,
    *,
    cut: float | None = None,
    terms: int | None = None,
    reach: float | None = None,
    factor_degree: int | None = None,
) -> Construction:
    """A polynomial within ``eps`` of x -> T_rho f_x(z) in L1 under ``marginal``, built as in Section 3.2.

    With v = x / rho and F(s) = f(sqrt(1 - rho^2) z + rho s), it is

        P(|v|^2 / 2) E_{s ~ Q}[F(s) N(s; 0, I) / Q(s) sum_{a < terms} (v . s)^a / a!; |s| <= cut],

    where P is the Chebyshev series of e^-t for |v| <= reach, cut at ``factor_degree``. The exponential-tailed
    Q cancels, so the mean is computed by quadrature. Parameters left out are chosen to spend eps / 3 on each
    truncation. ``f`` has intrinsic dimension 1 or 2, and ``marginal`` lives in f's space or in that subspace.

    The result has ``.polynomial`` (a callable pytree, like `taylor_polynomial`'s), ``.degree``, the four
    parameters, and ``.error``: an Estimate of the L1 error over the whole space, of which ``.tail_error``
    lies beyond ``reach``. ``.bound`` is the error that the truncations allow for any concept and any z.
    ``.status`` is "reached", or with a warning "failed" or "inconclusive".

    >>> law = sj.SubExponential(1, alpha=0.5, scale=0.5)
    >>> built = sj.subexponential_polynomial(sj.Halfspace([1.0], 0.3), [0.0], 1.0, law, eps=1e-3)
    >>> built.status, built.degree, round(float(built.polynomial([0.3])), 2) + 0
    ('reached', ..., 0.0)
    """
    z, rho = as_translate(f, z, rho)
    rho, eps = float(rho), float(as_positive(eps, "eps"))
    require(1e-12 <= eps < 1, f"eps must be in [1e-12, 1), not {eps:g}")
    inner, frame, law = _reduced(f, marginal)
    rank, center = inner.dim, math.sqrt(1 - rho**2) * frame @ np.asarray(z, float)

    budget = _Budget(law, rho, rank, eps)
    cut = budget.cut() if cut is None else _within(as_positive(cut, "cut"), "cut", MAX_CUT)
    series_errors = budget.series_errors(cut)
    if terms is None:
        terms = budget.first(series_errors[1 : MAX_TERMS[rank] + 1], f"{MAX_TERMS[rank]} terms") + 1
    terms = _within(as_count(terms, "terms", 1), "terms", MAX_TERMS[rank])
    if reach is not None:
        reach = _within(as_positive(reach, "reach"), "reach", MAX_REACH)
    if factor_degree is not None:
        factor_degree = _within(as_count(factor_degree, "factor_degree"), "factor_degree", MAX_FACTOR_DEGREE)
    sizes = log_sizes(rank, cut, terms)
    if reach is None or factor_degree is None:
        reach, factor_degree = budget.factor(sizes, reach, factor_degree)

    moments = cut_moments(inner, center, rho, cut, terms, eps / 100)
    polynomial = DampedSeries(moments, sizes, reach, factor_degree, rho, frame)
    smooth = gaussian_smooth(inner, rho, with_error=True)
    error, tail, factor_error = measure(polynomial, law, lambda v: smooth(center + rho * v), eps)
    bound = budget.cut_error(cut) + math.exp(series_errors[terms]) + factor_error
    status = "reached" if error.high <= eps else "failed" if error.low > eps else "inconclusive"
    if status != "reached":
        advice = (
            f"{tail:.3g} of it lies beyond reach = {reach:.3g}, where samples may never land: a higher degree "
            "needs a longer reach"
            if tail > error.value / 2
            else "leave more parameters to be chosen, or raise eps"
        )
        warnings.warn(f"the error is {error} against eps = {eps:g}; {advice}", stacklevel=3)
    return Construction(polynomial, status, error, tail, bound, cut, terms, reach, factor_degree)


def _within(value: Any, name: str, limit: float) -> Any:
    require(value <= limit, f"{name} must be at most {limit:g}, not {value}")
    return value if isinstance(value, int) else float(value)


def _reduced(f: Concept, marginal: Marginal) -> tuple[Concept, np.ndarray, Atoms | Density]:
    """The concept in one or two coordinates, the frame that leads to them, and their law."""
    require(isinstance(marginal, Marginal), f"marginal must be a Marginal, not {marginal!r}")
    rank = f.intrinsic_dim
    require(rank in MAX_TERMS, f"the intrinsic dimension of f must be 1 or 2, not {rank}")
    require(
        marginal.dim in (f.dim, rank),
        f"marginal has dim {marginal.dim}, but f has dim {f.dim} and intrinsic_dim {rank}",
    )
    inner, frame = f.reduce()
    frame = np.asarray(frame, float)
    law = marginal.projected_law(rank) or marginal.law()
    if isinstance(law, Atoms):
        require(len(law.points) <= MAX_ATOMS, f"marginal has over {MAX_ATOMS:,} points; use a sample of them")
        return inner, frame, Atoms(law.points @ frame.T, law.weights) if marginal.dim == f.dim else law
    if law.dim == rank and (rank < f.dim or np.array_equal(frame, np.eye(rank))):
        return inner, frame, law
    require(
        f.dim in MAX_TERMS,
        f"the law of this marginal in the subspace of f is not known: give a marginal of dim {rank}",
    )
    return f, np.eye(f.dim), marginal.law()


class _Budget:
    """What each truncation can cost, whatever the concept: means over the length r of v."""

    def __init__(self, law: Atoms | Density, rho: float, rank: int, eps: float) -> None:
        rule = polar_rule(law, rho, 2 * MAX_FACTOR_DEGREE + MAX_TERMS[rank], 1.4)
        self.radii, self.log_mass = rule.radii, rule.radial_log_mass
        self.rank, self.share = rank, eps / 3

    def cut_error(self, cut: float) -> float:
        """The mass of N(v, I) outside the cut."""
        near = self.radii < cut + 9
        outside = np.ones(len(near))
        outside[near] = ncx2.sf(cut**2, self.rank, np.maximum(self.radii[near] ** 2, 1e-12))
        return float(np.exp(self.log_mass) @ outside)

    def cut(self) -> float:
        self._require(self.cut_error(MAX_CUT) < self.share, f"a cut at {MAX_CUT:g}")
        return brentq(lambda cut: self.cut_error(cut) - 0.99 * self.share, 0, 2 * MAX_CUT, xtol=1e-4)

    def series_errors(self, cut: float) -> np.ndarray:
        """For each m, the log of E e^(-r^2/2) sum_{a >= m} r^a size_a. Past a = e cut^2 the terms vanish."""
        count = int(3 * cut**2) + 100
        powers = np.arange(count)[:, None] * np.log(self.radii)
        terms = log_sizes(self.rank, cut, count) + logsumexp(
            powers + self.log_mass - self.radii**2 / 2, axis=1
        )
        tails = np.logaddexp.accumulate(terms[::-1])[::-1]
        return np.pad(tails, (0, MAX_TERMS[self.rank]), mode="edge")

    def factor(self, sizes: np.ndarray, reach: float | None, degree: int | None) -> tuple[float, int]:
        """The reach and degree of the Gaussian factor: the least degree that fits the budget, or with one
        of them given, the other that comes nearest."""
        log_weight = self.log_mass + logsumexp(
            sizes[:, None] + np.arange(len(sizes))[:, None] * np.log(self.radii), axis=0
        )
        for most in (32, 256, MAX_FACTOR_DEGREE) if degree is None else (degree,):
            # Past 2 most + 8 the series has not begun to converge at that degree.
            reaches = np.geomspace(0.01, min(2 * most + 8, MAX_REACH), 96) if reach is None else [reach]
            reaches = [length for length in reaches if reach or length > most**0.5 / 2 or most <= 32]
            errors = np.array([self._factor_errors(log_weight, length, most + 1) for length in reaches])
            if degree is not None:
                return float(reaches[np.argmin(errors[:, degree])]), degree
            if errors.min() <= math.log(self.share):
                break
        if reach is not None and errors.min() > math.log(self.share):
            return reach, int(np.argmin(errors))
        degree = self.first(errors.min(axis=0), f"a Gaussian factor of degree {MAX_FACTOR_DEGREE}")
        return float(reaches[np.argmin(errors[:, degree])]), degree

    def _factor_errors(self, log_weight: np.ndarray, reach: float, count: int) -> np.ndarray:
        """For each n < count, about log E|P_n - e^-t| weight: the coefficients dropped, inside the reach,
        and outside it the first term dropped, since there they alternate."""
        log_coef = log_chebyshev_coefficients(reach, count + 40 + int(5 * reach))
        dropped = np.logaddexp.accumulate(log_coef[::-1])[::-1][1 : count + 1]
        outside = self.radii > reach
        errors = dropped + np.logaddexp.reduce(log_weight[~outside], initial=-np.inf)
        if not outside.any():
            return errors
        growth, n = 2 * np.arccosh(self.radii[outside] / reach), np.arange(1, count + 1)
        return np.logaddexp(
            errors, log_coef[n] + logsumexp(n[:, None] * growth + log_weight[outside], axis=1)
        )

    def first(self, log_errors: np.ndarray, limit: str) -> int:
        fits = log_errors <= math.log(self.share)
        self._require(fits.any(), limit)
        return int(np.argmax(fits))

    def _require(self, feasible: Any, limit: str) -> None:
        require(
            feasible,
            f"eps = {3 * self.share:g} needs more than {limit}, which is the limit: the marginal is too wide or "
            "heavy beside rho. Raise rho or eps, or use best_polynomial",
        )
