"""The errors of given polynomials: the check of a best polynomial, with no search."""

from collections.abc import Callable
from typing import Any, cast

import jax
import numpy as np
from jax.typing import ArrayLike

from ..concepts.parameters import on_host
from ..core import Estimate, PrecisionError, as_count, as_host, is_traced, require
from ..integrate.sample import CONFIDENCE, mean_of_copies
from ..measures import Atoms, Density, Marginal
from ..measures.discrete import Binomials
from ..measures.law import Law
from ..polynomials import Polynomial, term_count
from ..polynomials.numpy_series import Series
from ..polynomials.radial import RadialPolynomial
from .check import residual_of
from .fitter import Fitter, check_effort
from .host import OnHost, concrete_target
from .joint import InOwnForm, Seen, jointly
from .line.axis import Axis
from .line.remez import SupGrid, SupRule
from .line.tables import LineRule
from .points.fit import Points
from .rules import Rule
from .sampling import SampleRule, Stratification
from .space.patches import Patchwork
from .space.tiling import Tiling
from .symmetry import most_tiled_terms
from .targets import POWERS, Domain, Norm, UserFunction, values_of

_POINTS_PER_PAIR = 2048  # of dimensions, for a whole curve
_POINTS, _ENTRIES = 2**17, 2**25  # for one polynomial at an effort of 1: the most points, and coordinates
_STRATA = 1024
_LEAST_POINTS = 8  # if an error rests on fewer, most of it may lie where no point went
_TOO_RARE = (
    "a sample this size can miss the polynomial's tails: raise the effort, lower the degree, or give the "
    "polynomial the function's symmetry"
)
_SUP_DIGITS = 1e-3  # the relative error of `Panels.largest`


@as_host()
def approximation_error(
    fn: UserFunction,
    polynomial: Callable[..., ArrayLike],
    marginal: Domain,
    norm: Norm = "l1",
    *,
    breaks: ArrayLike | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> Estimate:
    """The error of a polynomial of your own, by the check that every best polynomial passes.

    The problem is reduced only by a subspace or a symmetry that the function and the polynomial share. On a
    cube whose corners that leaves too many to list, the L1 and L2 errors of a low degree are sampled.

    Args:
        fn: A concept, a smoothed concept, or a JAX function of a (dim,) point.
        polynomial: A `Polynomial` in any basis, a `CompactPolynomial`, one of the paper's, or on the line a
            ``numpy.polynomial`` series. On the line, its degree is limited as that of a best polynomial is.
        marginal: A marginal, or a pair (low, high) for the uniform one on that interval.
        norm: As in `best_polynomial`.
        breaks: As in `best_polynomial`.
        effort: In two or more dimensions, it narrows the interval.
        seed: Chooses the sample, where there is one.

    Returns:
        The error under the whole marginal, tails included, with its interval.

    Examples:
        >>> sj.approximation_error(jnp.abs, np.polynomial.Polynomial([0, 0, 1]), (-1, 1), "sup")
        0.25 +- ... (numerical)
        >>> x, y = sj.Polynomial.variables(2)
        >>> sj.approximation_error(sj.Halfspace([1.0, 0.0], 0.0), y, sj.Gaussian(2), "l2")  # sqrt(2)
        1.41421 +- ... (numerical)
    """
    own: Any = polynomial
    own = np.polynomial.Polynomial(own.coef[::-1]) if isinstance(own, np.poly1d) else own
    own = Polynomial.from_numpy(own) if isinstance(own, Series) else own
    require(
        isinstance(own, Polynomial) or all(hasattr(own, name) for name in InOwnForm.__annotations__),
        f"polynomial must be a Polynomial or a numpy.polynomial series, not {type(own).__name__}",
    )
    require(not is_traced(own), "approximation_error runs on the host, so the polynomial cannot be traced")
    alone = concrete_target("approximation_error", fn, marginal, breaks)
    dim = marginal.dim if isinstance(marginal, Marginal) else 1
    require(own.dim == dim, f"the polynomial has dimension {own.dim}, but the marginal has {dim}")
    own = on_host(own) if isinstance(own, Polynomial | RadialPolynomial) else own
    target, p = jointly(fn, alone, own, marginal, norm)
    law = target.law
    count = max(int(check_effort(effort) * min(_POINTS, _ENTRIES // law.dim)), _POINTS_PER_PAIR)
    if is_sampled := norm != "sup" and isinstance(law, Binomials) and not law.can_list:
        log_kurtosis = p.degree * np.log(max(9, 1 / law.bias / (1 - law.bias) - 3))  # at most, by Bonami
        require(log_kurtosis <= np.log(count), _TOO_RARE)
        corners = cast(Marginal, marginal).sample(count, as_count(seed, "seed"))
        target = target._replace(law=Atoms(corners, np.ones(count)))
    fitter = Fitter(target, norm, effort, seed, is_sampled)
    with fitter.blas_threads(), np.errstate(all="ignore"):
        error = _error_on(_RandomCorners(fitter) if is_sampled else _rule_of_search(fitter, p, count), p)
    return error.widened(target.skew_allowance(error.value, p.degree)).clip(0.0)


def _error_on(rule: Rule, p: Polynomial | Seen) -> Estimate:
    weights = np.exp(rule.log_weight)
    if isinstance(p, Polynomial):
        table, norm, allowance = residual_of(p, rule)
    else:
        residual = rule.values - p.estimate(rule.points)
        table, norm = weights * residual.value, rule.norms(jax.tree.map(lambda end: end[..., None], residual))
        allowance = rule.allowance(cast(Polynomial, p), table)
    error, peak = norm.widened(allowance), abs(table).max()
    if np.isnan(error.high):
        raise PrecisionError("this polynomial overflows where the marginal still has mass")
    is_uneven = isinstance(rule, SampleRule) and np.sum(abs(table / peak) ** rule.power) < _LEAST_POINTS
    if is_uneven and peak > 3 * abs(weights * rule.values)[abs(table).argmax()]:
        raise PrecisionError(_TOO_RARE)
    if cast(OnHost, rule.fn).reports_error:
        error += rule.noise
    return jax.tree.map(lambda end: float(np.squeeze(end)), error.clip(0.0))


def _rule_of_search(fitter: Fitter, p: Polynomial | Seen, count: int) -> Rule:
    """The rule on which a best polynomial of this degree would be checked. A sample has ``count`` points."""
    fn, law, norm = fitter.fn, fitter.law, fitter.norm

    def values(x: np.ndarray) -> np.ndarray:
        return values_of(p, x) if isinstance(p, Polynomial) else p.estimate(x).value

    if law.discrete and isinstance(p, Polynomial):
        return Points(fn, norm, law, fn(law.points), p.basis, p.degree)
    if law.discrete:
        return rule_for(fn, law, norm, p.degree, fitter.seed)
    if norm == "sup":  # the peaks are sought for the same polynomial in the grid's basis
        grid = SupGrid(fn, law, fitter.check(p.degree))
        nodes, weights = grid.basis.family.gauss(p.degree + 1)
        x = grid.basis.center + grid.basis.scale * nodes[:, None]
        return SupRule(grid, Polynomial(weights * values(x) @ grid.basis.features(x, p.degree), grid.basis))
    if law.dim == 1:
        return LineRule(fitter.line(fitter.check(p.degree)))
    if term_count(law.dim, p.degree) <= most_tiled_terms(law) and (walls := fitter.walls):
        from .space.plane import TileRule  # loads scipy.optimize

        tiling = Tiling(Patchwork(fn, law, walls, POWERS[norm] * p.degree), p.degree, norm, fitter.effort)
        return TileRule(tiling, norm, tiling.most_pixels // 2)
    layout = Stratification(fn, law, norm, p.degree, count, isinstance(p, Seen))
    layout.refine(min(_STRATA, count // 16), values)
    return SampleRule(layout, count, np.random.default_rng(fitter.seed))


class _RandomCorners(Rule):
    """Independent corners of a cube. Those that no draw hit are taken to be no worse than the worst seen."""

    def __init__(self, fitter: Fitter) -> None:
        corners = cast(Atoms, fitter.law)
        super().__init__(fitter.fn, fitter.norm, corners.points, corners.log_weights)

    def norm(self, table: np.ndarray) -> Estimate:
        shares = abs(table) ** self.power
        unseen = -np.log(1 - CONFIDENCE) * max(shares.max(), 2**self.power / len(shares))
        total = mean_of_copies(len(shares) * shares[:, None]).widened(unseen)
        return total.clip(0.0).map(lambda end: end ** (1 / self.power))


class _Panels(Rule):
    """On the line, panels for a residual that changes sign about ``oscillations`` times."""

    def __init__(self, fn: OnHost, law: Density, norm: Norm, degree: int, oscillations: int) -> None:
        axis = Axis(fn, law, norm)
        span = law.support if norm == "sup" else axis.span(degree * POWERS[norm])
        edges = law.edges(span[0], span[1], (16 if law.bounded else 48) + oscillations // 3)
        self.panels = panels = axis.survey(lambda u: axis.weight(u) * (2 + axis.at(u)), axis.u(edges)).panels
        x, log_mass = axis.x(panels.nodes), np.log(panels.weights) + axis.log_weight(panels.nodes)
        super().__init__(fn, norm, x, log_mass)
        self.hidden = axis.unfollowed(panels.nodes, self.values)[0]

    def norm(self, table: np.ndarray) -> Estimate:
        if self.power == np.inf:
            return Estimate.around(top := self.panels.largest(table), _SUP_DIGITS * top)
        own = table / self.panels.weights ** (1 / self.power)
        value = self.panels.absolute_integral(own) if self.power == 1 else super().norm(table).value
        return Estimate.around(value, self.panels.unresolved(own, self.power))


def rule_for(fn: OnHost, law: Law, norm: Norm, degree: int, seed: int, oscillations: int = 0) -> Rule:
    """A rule for ``fn`` less polynomials up to ``degree``, which change sign ``oscillations`` times."""
    if law.discrete:
        return Rule(fn, norm, law.points, law.log_weights)
    if law.dim == 1:
        return _Panels(fn, law, norm, degree, oscillations)
    count = min(_POINTS_PER_PAIR * law.dim * (law.dim - 1), _POINTS, _ENTRIES // law.dim)
    return SampleRule(
        Stratification(fn, law, norm, degree, count).refine(count // 16), count, np.random.default_rng(seed)
    )
