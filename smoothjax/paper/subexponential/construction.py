"""The polynomial of Section 3.2, for marginals with unbounded support."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...concepts import Concept
from ...core import Estimate, as_count, as_number, as_positive, in_float64, require, warn_caller
from ...core.types import ArrayLike
from ...measures import Marginal
from ...measures.law import Atoms, Law
from ...smoothing import gaussian_smooth
from ..constructions.approximant import Approximant, as_translate, check_dim
from ..constructions.density_ratio import as_proposal
from ..proposals import Proposal
from . import appendix
from .budget import MAX_CUT, MAX_FACTOR_DEGREE, MAX_REACH, MAX_TERMS, ErrorBudget
from .cut_moments import cut_moments, log_sizes
from .damped_series import DampedSeries, GaussianFactor, PowerSeries, exactly_damped
from .own_proposal import ProposalBudget, RadialProfile
from .whole_space import Target, measure

MAX_ATOMS = 4096  # the series is summed afresh at each
_BUDGETS: dict[str, tuple[Callable[..., ErrorBudget], float]] = {
    "ours": (ErrorBudget, MAX_CUT),
    "appendix": (appendix.AppendixBudget, appendix.MAX_CUT),
}


@dataclass(frozen=True)
class Construction:
    """What `subexponential_polynomial` returns.

    Attributes:
        polynomial: The polynomial.
        status: "reached", or with a warning "failed" or "inconclusive".
        error: The L1 error over the whole space.
        tail_error: The part of the error that lies beyond ``reach``.
        bound: The error that the truncations allow, for any concept and any z.
        cut: The radius at which the mean over s is cut.
        terms: The length of the power series.
        reach: The radius in x / rho on which the Gaussian factor is approximated.
        factor_degree: The degree of that factor in |x|^2.

    Examples:
        >>> law = sj.SubExponential(1, alpha=0.5, scale=0.5)
        >>> built = sj.subexponential_polynomial(sj.Halfspace([1.0], 0.3), [0.0], 1.0, law, eps=1e-3)
        >>> built.degree == 2 * built.factor_degree + built.terms - 1
        True
    """

    polynomial: Approximant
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
        """The total degree of the polynomial."""
        return self.polynomial.degree


@in_float64
def subexponential_polynomial(
    f: Concept,
    z: ArrayLike,
    rho: float,
    marginal: Marginal,
    eps: float = 1e-3,
    *,
    parameters: Literal["ours", "appendix"] = "ours",
    proposal: Proposal | None = None,
    constant: float | None = None,
    cut: float | None = None,
    terms: int | None = None,
    reach: float | None = None,
    factor_degree: int | None = None,
) -> Construction:
    """A polynomial within ``eps`` of x -> T_rho f_x(z) in L1 under ``marginal``, built as in Section 3.2.

    With v = x / rho and F(s) = f(sqrt(1 - rho^2) z + rho s), it is

        P(|v|^2 / 2) E_{s ~ Q}[F(s) N(s; 0, I) / Q(s) sum_{a < terms} (v . s)^a / a!; |s| <= cut],

    where P is the Chebyshev series of e^-t for |v| <= reach, cut at ``factor_degree``. This is the
    polynomial of Appendix D, page 36. Q cancels, so the mean is computed by quadrature, and Q can change
    only the parameters.

    Args:
        f: A concept of intrinsic dimension 1 or 2.
        z: The point at which the operator is read, of shape (dim,).
        rho: The standard deviation of the noise, above 0 and at most 1.
        marginal: The distribution of x, in the space of ``f`` or in its subspace.
        eps: The error to reach, from 1e-12 to below 1.
        parameters: How those of the last four that are left out are chosen. ``"ours"`` spends eps / 3 on each
            truncation. ``"appendix"`` follows the proof of Lemma 51: each is the least that its inequality
            there allows, with every moment computed for this marginal.
        proposal: Q, in the dimension of the subspace of ``f``, in place of the paper's ``LaplaceProposal``.
            With ``"appendix"``, its own tail and moments go into the inequalities. ``"ours"`` needs neither,
            and gives the same polynomial for every Q. Either way Q is refused if its tails are so light
            that the second moment of the density ratio has no finite mean under the marginal.
        constant: With ``"appendix"``, use the proof's closed formulas instead, with this for each open
            constant. They need the marginal's ``tail``, and are refused unless it is far narrower than rho.
        cut: At most 40, or 400 with ``"appendix"``.
        terms: At most 2,048, or 192 in two dimensions.
        reach: At most 1,000.
        factor_degree: At most 4,096.

    Returns:
        The polynomial with its measured error and its parameters.

    Examples:
        >>> law = sj.SubExponential(1, alpha=0.5, scale=0.5)
        >>> built = sj.subexponential_polynomial(sj.Halfspace([1.0], 0.3), [0.0], 1.0, law, eps=1e-3)
        >>> built.status, built.degree, round(float(built.polynomial([0.3])), 2) + 0
        ('reached', ..., 0.0)
    """
    z, noise = as_translate(f, z, rho)
    rho, eps = as_number(noise, "rho"), as_number(as_positive(eps, "eps"), "eps")
    require(1e-12 <= eps < 1, f"eps must be in [1e-12, 1), not {eps:g}")
    inner, frame, law = in_subspace(f, marginal)
    rank, center = inner.dim, math.sqrt((1 - rho) * (1 + rho)) * frame @ np.asarray(z, float)

    require(parameters in _BUDGETS, f"parameters must be 'ours' or 'appendix', not {parameters!r}")
    if constant is not None:
        require(parameters == "appendix", "constant belongs to parameters='appendix'")
        require(proposal is None, "the appendix's formulas are for the paper's Q: give constant or proposal")
        printed = _printed(marginal, rho, rank, eps, as_number(as_positive(constant, "constant"), "constant"))
        given: Iterable = zip((cut, terms, reach, factor_degree), printed, strict=True)
        cut, terms, reach, factor_degree = (chosen if own is None else own for own, chosen in given)
    kind, longest_cut = _BUDGETS[parameters]
    cut = _as_length(cut, "cut", longest_cut)
    profile = None if proposal is None else RadialProfile(as_proposal(proposal, rank), rank)
    if profile and parameters == "appendix":
        kind = functools.partial(ProposalBudget, profile)
    budget = kind(law, rho, rank, eps, cut)
    if profile:
        profile.log_weighted_moments(2, budget)  # refuses tails that are too light
    cut, reach = budget.cut, _as_length(reach, "reach", MAX_REACH)
    terms = budget.terms() if terms is None else as_count(terms, "terms", 1, MAX_TERMS[rank])
    if factor_degree is not None:
        factor_degree = as_count(factor_degree, "factor_degree", most=MAX_FACTOR_DEGREE)
    if reach is None or factor_degree is None:
        reach, factor_degree = budget.factor(terms, reach, factor_degree)

    moments, _ = cut_moments(inner, center, rho, cut, terms, eps / 100)
    factors = GaussianFactor(reach, factor_degree), PowerSeries(moments, log_sizes(rank, cut, terms), rank)
    polynomial = DampedSeries(f.dim, frame, 2 * factor_degree + terms - 1, *factors, rho)
    error, tail, factor_error = measure(polynomial, law, _target(inner, center, rho, law, eps), eps)
    bound = budget.series_error(terms) + factor_error
    status = "reached" if error.high <= eps else "failed" if error.low > eps else "inconclusive"
    if status != "reached":
        advice = (
            f"{tail:.3g} of it lies beyond reach = {reach:.3g}, where samples may never land: a higher "
            "degree needs a longer reach"
            if tail > error.value / 2
            else "leave more parameters to be chosen, or raise eps"
        )
        warn_caller(f"the error is {error} against eps = {eps:g}; {advice}")
    return Construction(polynomial, status, error, tail, bound, cut, terms, reach, factor_degree)


def _printed(marginal: Marginal, rho: float, rank: int, eps: float, constant: float) -> tuple:
    if marginal.tail is None:
        raise ValueError("the appendix's formulas need the marginal's tail, (alpha, lambda) of Definition 15")
    alpha, scale = marginal.tail
    return appendix.printed_parameters(alpha, scale / rho, rank, eps, constant).within_limits(rank)


def _as_length(value: float | None, name: str, most: float) -> float | None:
    return None if value is None else as_number(as_positive(value, name), name, most=most)


def _target(f: Concept, center: np.ndarray, rho: float, law: Law, eps: float) -> Target:
    """G(v) = E f(center + rho (v + s)). Sampling would be slow and coarse at so many points, so a concept
    with no closed form takes the series itself, cut far later, with the mean error of those cuts."""
    if f.sampled_dim("smooth") <= 1:
        return lambda v: gaussian_smooth(f, rho, with_error=True)(center + rho * v)
    budget = ErrorBudget(law, rho, f.dim, eps / 100)
    terms = min(MAX_TERMS[f.dim], 1 + int(np.sum(budget.log_series_errors[1:] > math.log(budget.share))))
    moments, angle_error = cut_moments(f, center, rho, budget.cut, terms, eps / 1000)
    series = PowerSeries(moments, log_sizes(f.dim, budget.cut, terms), f.dim)

    def at(v: np.ndarray) -> Estimate:
        growth = math.sqrt(terms) * (1 + 3 * np.linalg.norm(v, axis=-1))  # E exp(|v| |s| - |v|^2 / 2)
        error = budget.series_error(terms) + angle_error * growth
        return Estimate.around(np.asarray(exactly_damped(series, v)), error)

    return at


def in_subspace(f: Concept, marginal: Marginal) -> tuple[Concept, np.ndarray, Law]:
    """The concept in one or two coordinates, the frame that leads to them, and their law."""
    require(isinstance(marginal, Marginal), f"marginal must be a Marginal, not {marginal!r}")
    rank = f.intrinsic_dim
    require(rank in MAX_TERMS, f"the intrinsic dimension of f must be 1 or 2, not {rank}")
    check_dim(f, marginal.dim, "marginal")
    inner, frame = f.reduce()
    frame = np.asarray(frame, float)
    law = marginal.projected(frame if marginal.dim == f.dim else np.eye(rank)) or marginal.law()
    if law.discrete:
        require(len(law.points) <= MAX_ATOMS, f"marginal has over {MAX_ATOMS:,} points; use a sample of them")
        return inner, frame, Atoms(law.points @ frame.T, law.weights) if marginal.dim == f.dim else law
    if law.dim == rank and (rank < f.dim or np.array_equal(frame, np.eye(rank))):
        return inner, frame, law
    require(f.dim in MAX_TERMS, f"the law in the subspace of f is unknown: give a marginal of dim {rank}")
    return f, np.eye(f.dim), marginal.law()
