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

MAX_TERMS = {1: 2048, 2: 192}  # by dimension
MAX_FACTOR_DEGREE = 4096
MAX_CUT = 40.0
MAX_REACH = 1000.0


class Budget:
    """What each truncation can cost, whatever the concept: means over the length r of v."""

    def __init__(self, law: Law, rho: float, rank: int, eps: float) -> None:
        rule = law.polar(rho, 2 * MAX_FACTOR_DEGREE + MAX_TERMS[rank], 1.4)
        self.radii, self.log_mass = rule.radii, rule.radial_log_mass
        self.rank, self.share = rank, eps / 3  # the share of each of the three truncations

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

    def terms(self, series_errors: np.ndarray) -> int:
        most = MAX_TERMS[self.rank]
        return self._first(series_errors[1 : most + 1], f"{most} terms") + 1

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
        degree = self._first(errors.min(axis=0), f"a Gaussian factor of degree {MAX_FACTOR_DEGREE}")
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

    def _first(self, log_errors: np.ndarray, limit: str) -> int:
        fits = log_errors <= math.log(self.share)
        self._require(fits.any(), limit)
        return int(np.argmax(fits))

    def _require(self, feasible: bool | np.bool_, limit: str) -> None:
        require(
            feasible,
            f"eps = {3 * self.share:g} needs more than {limit}, which is the limit: the marginal is too "
            "wide or heavy beside rho. Raise rho or eps, or use best_polynomial",
        )
