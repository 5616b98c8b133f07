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

# Each limit keeps one construction to about a minute.
MAX_TERMS = {1: 2048, 2: 192}  # by dimension
MAX_FACTOR_DEGREE = 4096
MAX_CUT = 40.0
MAX_REACH = 1000.0


class Budget:
    """What each truncation can cost, whatever the concept: means over the length r of v.

    Attributes:
        cut: The one given, or the least that fits its share of eps.
        log_series_errors: For each m, the log of E e^(-r^2/2) sum_{a >= m} r^a size_a.
    """

    def __init__(self, law: Law, rho: float, rank: int, eps: float, cut: float | None = None) -> None:
        rule = law.polar(rho, 2 * MAX_FACTOR_DEGREE + MAX_TERMS[rank], 1.4)
        self.radii, self.log_mass = rule.radii, rule.radial_log_mass
        self.rank, self.share = rank, eps / 3  # the share of each of the three truncations
        if cut is None:
            self._first(np.array([self._cut_error(MAX_CUT) < self.share]), f"a cut at {MAX_CUT:g}")
            cut = brentq(lambda cut: self._cut_error(cut) - 0.99 * self.share, 0, 2 * MAX_CUT, xtol=1e-4)
        self.cut, count = cut, int(3 * cut**2) + 100  # past a = e cut^2 the terms vanish
        powers = np.arange(count)[:, None] * np.log(self.radii)
        terms = log_sizes(rank, cut, count) + logsumexp(powers + self.log_mass - self.radii**2 / 2, axis=1)
        tails = np.logaddexp.accumulate(terms[::-1])[::-1]
        self.log_series_errors = np.pad(tails, (0, MAX_TERMS[rank]), mode="edge")[: MAX_TERMS[rank] + 1]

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

    def factor(self, sizes: np.ndarray, reach: float | None, degree: int | None) -> tuple[float, int]:
        """The reach and degree of the Gaussian factor: the least degree that fits the budget, or with one
        of them given, the other that comes nearest."""
        powers = np.outer(np.log(self.radii), np.arange(len(sizes)))
        log_weight, allowed = self.log_mass + logsumexp(sizes + powers, axis=1), math.log(self.share)
        for most in (32, 256, MAX_FACTOR_DEGREE) if degree is None else (degree,):
            # Past 2 most + 8 the series has not begun to converge at that degree.
            reaches = np.geomspace(0.01, min(2 * most + 8, MAX_REACH), 96) if reach is None else [reach]
            reaches = [length for length in reaches if reach or length > most**0.5 / 2 or most <= 32]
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
        """For each n < count, about log E|P_n - e^-t| weight: the coefficients dropped, inside the reach,
        and outside it the first term dropped, since there they alternate."""
        log_coef = log_chebyshev_coefficients(reach, count + 40 + int(5 * reach))
        dropped = np.logaddexp.accumulate(log_coef[::-1])[::-1][1 : count + 1]
        outside = self.radii > reach
        errors = dropped + np.logaddexp.reduce(log_weight[~outside], initial=-np.inf)
        growth, n = 2 * np.arccosh(self.radii[outside] / reach), np.arange(1, count + 1)
        beyond = logsumexp(n[:, None] * growth + log_weight[outside], axis=1)
        return np.logaddexp(errors, log_coef[n] + beyond)

    def _first(self, fits: np.ndarray, limit: str) -> int:
        require(
            fits.any(),
            f"eps = {3 * self.share:g} needs more than {limit}, which is the limit: the marginal is too "
            "wide or heavy beside rho. Raise rho or eps, or use best_polynomial",
        )
        return int(np.argmax(fits))
