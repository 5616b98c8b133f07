"""Section 3.2 for any proposal Q: its tail, and the moments of its density ratio, by quadrature."""

import functools
import math

import numpy as np
from scipy.special import i0e, logsumexp

from ...core import require
from ...measures.law import Law, log_sphere_area
from ..proposals import Proposal
from .appendix import MAX_CUT, AppendixBudget
from .budget import ErrorBudget
from .polar import directions_in

_LENGTHS = np.geomspace(1e-6, 1e7, 3000)  # at which Q is tabulated
_OFFSETS = 2 * np.sinh(np.linspace(-7, 7, 701))  # of s from u; a light tail of Q moves the integrand far out
_NEGLIGIBLE = -10.0  # the log of the share of an integral that its last node may hold


class RadialProfile:
    """Q by the length of s.

    Attributes:
        least: Its least log density at each of the lengths.
        log_tails: The log of its mass beyond each.
    """

    def __init__(self, proposal: Proposal, rank: int) -> None:
        require(proposal.dim == rank, f"proposal has dim {proposal.dim}, but the mean over s has dim {rank}")
        points = _LENGTHS[:, None, None] * directions_in(rank)
        logs = np.asarray(proposal.log_density(points), np.float64)
        require(logs.shape == points.shape[:-1], "the proposal's log_density must map (..., dim) to (...)")
        require(np.isfinite(logs), "Q must be positive everywhere, but its log_density is not finite")
        self.rank, self.least = rank, logs.min(axis=1)
        shells = np.gradient(_LENGTHS) * _LENGTHS ** (rank - 1) / logs.shape[1]
        masses = logsumexp(logs, axis=1) + np.log(shells) + log_sphere_area(rank)
        self.log_tails = np.logaddexp.accumulate(masses[::-1])[::-1]
        require(abs(self.log_tails[0]) < 0.05, f"Q must have mass 1, not {math.exp(self.log_tails[0]):.3g}")

    def log_moments(self, order: int, radii: np.ndarray) -> np.ndarray:
        """log E_Q (N(s; u, I) / Q(s))^order at each |u|, with Q at its least in every direction."""
        s = radii[:, None] + _OFFSETS
        around = 1.0 if self.rank == 1 else 2 * np.pi * np.maximum(s, 0) * i0e(order * s * radii[:, None])
        logs = (1 - order) * np.interp(abs(s), _LENGTHS, self.least) - order * _OFFSETS**2 / 2
        totals = logsumexp(logs, axis=1, b=around * np.gradient(_OFFSETS))
        totals[logs[:, -1] > totals + _NEGLIGIBLE] = np.inf
        return totals - order * self.rank * math.log(2 * math.pi) / 2

    def log_weighted_moments(self, order: int, budget: ErrorBudget) -> np.ndarray:
        """At the budget's radii, log(mass moment^(2 / order)). Their sum over the marginal must converge."""
        logs, has_mass = budget.log_mass.copy(), budget.log_mass > -np.inf
        logs[has_mass] += 2 / order * self.log_moments(order, budget.radii[has_mass])
        last = -np.inf if budget.is_bounded else logs[-1]
        require(
            last < logsumexp(logs) + _NEGLIGIBLE < np.inf,
            f"Q's tails are too light for this marginal and rho: the moment of order {order} of the "
            "density ratio has no finite mean. Give Q heavier tails or a larger scale, or raise rho",
        )
        return logs


class ProposalBudget(AppendixBudget):
    """The appendix's inequalities, with what Q itself gives in place of Lemmas 53 and 55."""

    def __init__(
        self, profile: RadialProfile, law: Law, rho: float, rank: int, eps: float, cut: float | None
    ) -> None:
        self.profile = profile
        super().__init__(law, rho, rank, eps, cut)

    @property
    def _log_second_moment(self) -> float:
        return float(self.profile.log_moments(2, np.zeros(1))[0])

    @functools.cached_property
    def _log_root_moment(self) -> np.ndarray:
        return self.profile.log_weighted_moments(4, self)

    def _log_cut_error(self, cut: float) -> float:
        return logsumexp(self._log_root_moment) + np.interp(cut, _LENGTHS, self.profile.log_tails) / 2

    def _least_cut(self) -> float:
        allowed = 2 * (math.log(self.share) - logsumexp(self._log_root_moment))
        cut = float(np.interp(-allowed, -self.profile.log_tails, _LENGTHS))
        require(cut <= MAX_CUT, f"Q's tails are too heavy: eps needs a cut at {cut:.3g}, over {MAX_CUT:g}")
        return cut
