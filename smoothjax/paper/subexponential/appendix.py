"""The parameters that Appendix D gives the Section 3.2 polynomial: the proof of Lemma 51, pages 35 to 39.

The proof bounds the squared error by 2 (Delta_11 + Delta_12 + Delta_2): what the series, the cut and the
Gaussian factor cost. An L1 error of eps is asked for as a squared error of eps^2, as in Lemma 50.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, log_ndtr, logsumexp

from ...core import require
from .budget import MAX_FACTOR_DEGREE, MAX_REACH, MAX_TERMS, ErrorBudget

MAX_CUT = 400.0  # the proof's tail bound is e^(-T / 2k), so it cuts far later than N(v, I) needs
_SECOND_MOMENT = math.exp(0.25) / math.sqrt(math.pi) * (1 + math.erf(0.5))  # of N(0, 1) / Q, under Q


class AppendixBudget(ErrorBudget):
    """The proof's inequalities, with each moment computed for the marginal in place of an open constant.

    Each parameter is the least that its inequality allows. Here ``log_series_errors`` bounds Delta_11.
    """

    moment = 4

    @property
    def _log_second_moment(self) -> float:
        """Of the density ratio at 0: the C^k of page 39."""
        return self.rank * math.log(_SECOND_MOMENT)

    @property
    def share(self) -> float:
        """The proof's delta."""
        return self.eps**2 / 8

    @functools.cached_property
    def _log_root_moment(self) -> np.ndarray:
        """At each radius, the log of its mass times the root of Lemma 53's fourth moment."""
        points = self.radii[:, None, None] * self.rule.directions
        return logsumexp(self.rule.log_mass + log_fourth_moment(points) / 2, axis=1)

    def _log_cut_error(self, cut: float) -> float:
        """Delta_12, by Cauchy-Schwarz and Lemma 55 (page 38)."""
        return logsumexp(self._log_root_moment) + (math.log(2 * self.rank) - cut / self.rank) / 2

    def _least_cut(self) -> float:
        cut = 2 * self.rank * (self._log_cut_error(0.0) - math.log(self.share))
        self._require(cut <= MAX_CUT, f"a cut at {MAX_CUT:g}")
        return float(cut)

    def _log_series_errors(self) -> np.ndarray:
        """Delta_11 <= 2 E[(T r)^(2m) / m!^2 root] (page 37)."""
        m = np.arange(MAX_TERMS[self.rank] + 1)
        moments = self._log_moments(self._log_root_moment, 2 * m)
        return math.log(2) + 2 * (m * math.log(self.cut) - gammaln(m + 1)) + moments

    def series_error(self, terms: int) -> float:
        log_square = np.logaddexp(self._log_cut_error(self.cut), self.log_series_errors[terms])
        with np.errstate(over="ignore"):
            return float(np.exp(log_square / 2))

    def _factor_goal(self, terms: int) -> tuple[np.ndarray, float]:
        """Delta_2 <= C^k (E|P_n - e^-t|^4 E(sum_{i < m} (T r)^i)^4)^(1/2) is to be 2 delta (page 39)."""
        sums = logsumexp(np.outer(np.log(self.cut * self.radii), np.arange(terms)), axis=1)
        allowed = 2 * (math.log(2 * self.share) - self._log_second_moment)
        return self.log_mass, allowed - logsumexp(self.log_mass + 4 * sums)


def log_fourth_moment(u: np.ndarray) -> np.ndarray:
    """log E_Q (N(s; u, I) / Q(s))^4 at points (..., k), for Q(s) = 2^-k exp(-|s|_1): Lemma 53, exactly."""
    sides = np.logaddexp(3 * u + log_ndtr(1.5 + 2 * u), -3 * u + log_ndtr(1.5 - 2 * u))
    return np.sum(sides + 9 / 8 + math.log(2 / math.pi**3) / 2, axis=-1)


class PrintedParameters(NamedTuple):
    """Natural logarithms, since the parameters soon pass the range of a float.

    Attributes:
        log_cut: T = (C w k)^(4 + 4/alpha) log(1/delta), on page 38.
        log_terms: m = (C T w k)^(3 + 3/alpha) log(1/delta), on page 37, and at least 1.
        log_reach: sqrt(2 B), for the B = (16 C w k L / sqrt 2)^(3 + 3/alpha) that page 44 calls T. Here e^-L
            is the fourth moment that page 39 allows the Gaussian factor's error.
        log_factor_degree: C sqrt(B L), by Lemma 60, and at least 1.
        log_stated_degree: (C w k log(1/eps^2))^(64 (1 + 1/alpha)^3), the bound that Lemma 51 states.
    """

    log_cut: float
    log_terms: float
    log_reach: float
    log_factor_degree: float
    log_stated_degree: float

    @property
    def log_degree(self) -> float:
        """That of 2 factor_degree + terms."""
        return float(np.logaddexp(math.log(2) + self.log_factor_degree, self.log_terms))

    def within_limits(self, rank: int) -> tuple[float, int, float, int]:
        """The cut, terms, reach and factor degree themselves, or an error that says how large they are."""
        logs, limits = np.array(self[:4]), [MAX_CUT, MAX_TERMS[rank], MAX_REACH, MAX_FACTOR_DEGREE]
        sizes = ", ".join(f"10^{log / math.log(10):.1f}" for log in logs)
        require(
            (logs <= np.log(limits)) & (logs > -30),
            f"with this constant the appendix asks for cut, terms, reach and factor_degree of {sizes}, which "
            "cannot be built; leave constant out, and each is the least that its inequality allows",
        )
        cut, terms, reach, degree = np.exp(logs).tolist()
        return cut, math.ceil(terms), reach, math.ceil(degree)


def printed_parameters(
    alpha: float, width: float, rank: int, eps: float, constant: float
) -> PrintedParameters:
    """The appendix's closed formulas, with every open constant C set to ``constant``.

    The marginal is (alpha, lambda)-strictly sub-exponential in ``rank`` = k dimensions, ``width`` is
    w = lambda / rho, and delta = eps^2 / 8.
    """
    power, log_size = 1 + 1 / alpha, math.log(constant * width * rank)
    log_log = math.log(math.log(8 / eps**2))
    log_cut = 4 * power * log_size + log_log
    log_terms = max(3 * power * (log_size + log_cut) + log_log, 0.0)
    # Page 39: C^k e^(-L/2) (m T^m)^2 (4 m k w)^(2m) <= eps^2 / 4. A base below 1 counts as 1.
    fixed = 2 * (math.log(4 / eps**2) + rank * max(math.log(constant), 0.0) + 2 * log_terms)
    each = 4 * max(log_cut + log_terms + math.log(4 * rank * width), 1e-300)
    log_accuracy = float(np.logaddexp(math.log(fixed), log_terms + math.log(each)))
    log_interval = 3 * power * (log_size + math.log(16 / math.sqrt(2)) + log_accuracy)
    log_degree = max(math.log(constant) + (log_interval + log_accuracy) / 2, 0.0)
    stated = 64 * power**3 * (log_size + math.log(-2 * math.log(eps)))
    return PrintedParameters(log_cut, log_terms, (math.log(2) + log_interval) / 2, log_degree, stated)
