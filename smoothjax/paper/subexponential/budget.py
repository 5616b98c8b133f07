"""The parameters of the Section 3.2 polynomial, chosen so that each of its truncations costs eps / 3."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp
from scipy.stats import ncx2

from ...core import require
from ...measures.law import Law
from .cut_moments import log_sizes
from .damped_series import log_chebyshev_coefficients
from .polar import polar_rule

# Each limit keeps one construction to about a minute.
MAX_TERMS = {1: 2048, 2: 192}  # by dimension
MAX_FACTOR_DEGREE = 4096
MAX_CUT = 40.0
MAX_REACH = 1000.0


class ErrorBudget:
    """What each truncation can cost, whatever the concept: means over the length r of v.

    Attributes:
        cut: The one given, or the least that fits its share of eps.
        log_series_errors: For each m, the log of E e^(-r^2/2) sum_{a >= m} r^a size_a.
    """

    moment = 1  # of the Gaussian factor's error, that the budget bounds

    def __init__(self, law: Law, rho: float, rank: int, eps: float, cut: float | None = None) -> None:
        self.rule = polar_rule(law, rho, 2 * MAX_FACTOR_DEGREE + MAX_TERMS[rank], 1.4)
        self.radii, self.log_mass = self.rule.radii, self.rule.radial_log_mass
        self.rank, self.eps, self.is_bounded = rank, eps, law.bounded
        self.cut = cut or self._least_cut()
        self.log_series_errors = self._log_series_errors()

    @property
    def share(self) -> float:
        """What the cut may cost, and so may the series."""
        return self.eps / 3

    def _least_cut(self) -> float:
        self._require(self._cut_error(MAX_CUT) < self.share, f"a cut at {MAX_CUT:g}")
        return brentq(lambda cut: self._cut_error(cut) - 0.99 * self.share, 0, 2 * MAX_CUT, xtol=1e-4)

    def _log_series_errors(self) -> np.ndarray:
        count, most = int(3 * self.cut**2) + 100, MAX_TERMS[self.rank]  # past a = e cut^2 the terms vanish
        moments = self._log_moments(self.log_mass - self.radii**2 / 2, np.arange(count))
        tails = np.logaddexp.accumulate((log_sizes(self.rank, self.cut, count) + moments)[::-1])[::-1]
        return np.pad(tails, (0, most), mode="edge")[: most + 1]

    def _log_moments(self, log_weight: np.ndarray, powers: np.ndarray) -> np.ndarray:
        return logsumexp(np.outer(powers, np.log(self.radii)) + log_weight, axis=1)

    def _factor_goal(self, terms: int) -> tuple[np.ndarray, float]:
        """The log weights of |P_n - e^-t|^moment at the radii, and the log of what their sum may be."""
        parts = log_sizes(self.rank, self.cut, terms) + np.outer(np.log(self.radii), np.arange(terms))
        return self.log_mass + logsumexp(parts, axis=1), math.log(self.share)

    def _cut_error(self, cut: float) -> float:
        """The mass of N(v, I) outside the cut."""
        near = self.radii < cut + 9
        outside = np.ones(len(near))
        outside[near] = ncx2.sf(cut**2, self.rank, np.maximum(self.radii[near] ** 2, 1e-12))
        return float(np.exp(self.log_mass) @ outside)

    def series_error(self, terms: int) -> float:
        """What the cut and a series of that length cost together."""
        return self._cut_error(self.cut) + math.exp(self.log_series_errors[terms])

    def terms(self) -> int:
        """The shortest series that fits its share."""
        fits = self.log_series_errors[1:] <= math.log(self.share)
        return 1 + self._first(fits, f"{MAX_TERMS[self.rank]} terms")

    def factor(self, terms: int, reach: float | None, degree: int | None) -> tuple[float, int]:
        """The reach and degree of the Gaussian factor: the least degree that fits the budget, or with one
        of them given, the other that comes nearest."""
        log_weight, allowed = self._factor_goal(terms)
        for most in (32, 256, MAX_FACTOR_DEGREE) if degree is None else (degree,):
            # Past 2 most + 8 the series has not begun to converge at that degree.
            reaches = np.geomspace(0.01, min(2 * most + 8, MAX_REACH), 96) if reach is None else [reach]
            # A degree too high for the last round has a long reach; less so if its error must be tiny.
            shortest = 0 if reach or most <= 32 else most**0.5 / 2 / self.moment**2
            reaches = [length for length in reaches if length > shortest]
            errors = np.array([self._factor_errors(log_weight, length, most + 1) for length in reaches])
            if degree is not None:
                return float(reaches[np.argmin(errors[:, degree])]), degree
            if errors.min() <= allowed:
                break
        if reach is not None and errors.min() > allowed:
            return reach, int(np.argmin(errors))
        degree = self._first(errors.min(axis=0) <= allowed, f"a factor of degree {MAX_FACTOR_DEGREE}")
        return float(reaches[np.argmin(errors[:, degree])]), degree

    def _factor_errors(self, log_weight: np.ndarray, reach: float, count: int) -> np.ndarray:
        """For each n < count, about log E|P_n - e^-t|^moment weight: the coefficients dropped, inside the
        reach, and outside it the first term dropped, since there they alternate."""
        log_coef = log_chebyshev_coefficients(reach, count + 40 + int(5 * reach))
        dropped = np.logaddexp.accumulate(log_coef[::-1])[::-1][1 : count + 1]
        outside = self.radii > reach
        errors = self.moment * dropped + np.logaddexp.reduce(log_weight[~outside], initial=-np.inf)
        growth, n = 2 * np.arccosh(self.radii[outside] / reach), np.arange(1, count + 1)
        beyond = logsumexp(self.moment * n[:, None] * growth + log_weight[outside], axis=1)
        return np.logaddexp(errors, self.moment * log_coef[n] + beyond)

    def _first(self, fits: np.ndarray, limit: str) -> int:
        self._require(fits.any(), limit)
        return int(np.argmax(fits))

    def _require(self, feasible: bool | np.bool_, limit: str) -> None:
        require(
            feasible,
            f"eps = {self.eps:g} needs more than {limit}, which is the limit: the marginal is too wide or "
            "heavy beside rho. Raise rho or eps, or use best_polynomial",
        )
