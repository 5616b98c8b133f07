"""Choose the search for a target and a norm, within the limits, and have its result checked."""

import contextlib
import functools
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

import jax
import numpy as np
from threadpoolctl import ThreadpoolController

from ..boundary.walls import Walls
from ..core import Estimate, as_count, as_number, is_traced, require, warn_caller, warn_unused
from ..measures import Density
from ..measures.discrete import Binomials
from ..measures.law import Law
from ..measures.marginal import MAX_DENSITY_DIM
from ..polynomials import HERMITE, Polynomial, term_count
from ..polynomials.algebra import padded
from ..polynomials.compact import OfInvariants, SymmetricPolynomial
from .check import Candidate, checked
from .host import OnHost
from .interpolated import host_function
from .line import canonical, remez, tables
from .points.fit import best_on_atoms
from .rules import Rule
from .sampling import SampleRule
from .space.patches import Patchwork, walls_for
from .space.product import Factors, FactorSeries
from .space.sampled import SampleFits
from .symmetry import highest_degree, most_tiled_terms, shared_symmetry
from .targets import POWERS, SIGNS, Fit, HostFunction, Norm, Side, Target, values_of
from .witness import Missing, Unsaved, zero

# Limits that keep most fits within about a minute and a gigabyte.
MAX_DEGREE = 1000
MAX_UNBOUNDED_DEGREE = 250  # but for a Gaussian: a computed family loses its weight to underflow
MAX_SIDED_DEGREE = 200
MAX_EFFORT = 1000
MAX_TERMS = 2048  # for a density in three or more dimensions; so many take minutes
MAX_TERMS_ON_ATOMS = 4000
MAX_ENTRIES_ON_ATOMS = 5 * 10**7

T = TypeVar("T")
_thread_pools = functools.cache(ThreadpoolController)  # finding the libraries takes longer than a small fit
_ON_LINE = {"l1": canonical.best_l1, "l2": tables.best_l2}


def check_effort(effort: float) -> float:
    require(as_number(effort, "effort", most=MAX_EFFORT) > 0, f"effort must be positive, not {effort}")
    return float(effort)


def _top_on_line(law: Law) -> int:
    return MAX_DEGREE if law.bounded or law.basis(1).family is HERMITE else MAX_UNBOUNDED_DEGREE


class Fitter:
    """The best fit as a function of the degree. Degrees share the traced function and the tables."""

    def __init__(self, target: Target, norm: Norm, effort: float, seed: int, sampled: bool = False) -> None:
        """``sampled`` says that the caller has its own use for ``effort`` and ``seed``."""
        self.law = law = target.law
        self.norm, self.effort, self.seed = norm, check_effort(effort), as_count(seed, "seed")
        require(norm in tuple(POWERS), f"norm must be one of {', '.join(POWERS)}, not {norm!r}")
        require(
            norm != "sup" or law.discrete or (law.bounded and law.dim == 1),
            "the sup norm needs an interval or finitely many points: give (low, high) or Empirical(points)",
        )
        require(
            law.discrete or law.dim <= MAX_DENSITY_DIM,
            f"a density is integrated in at most {MAX_DENSITY_DIM:,} dimensions. A concept is reduced to its "
            "own subspace under Gaussian and UniformBall; otherwise use Empirical(marginal.sample(n))",
        )
        if not sampled and (law.discrete or law.dim == 1):
            reason = "on the line or on finitely many points, where nothing is sampled"
            warn_unused(reason, effort=None if effort == 1 else effort, seed=seed or None)
        self.target, self._idle_seed = target, None if sampled else seed or None
        self._tables: dict[Hashable, object] = {}
        # For the limits, traced numbers are taken to be alike. The host's own fitter will see their values.
        fn = jax.tree.map(lambda leaf: np.full(leaf.shape, 0.5) if is_traced(leaf) else leaf, target.fn)
        self.factors, self.symmetry = Factors.of(fn, law), shared_symmetry(fn, law)
        self.max_terms = most_tiled_terms(law) if law.dim == 2 else MAX_TERMS
        if law.dim == 1:
            self.max_terms = 1 + _top_on_line(law)
        if law.discrete:
            self.max_terms = MAX_ENTRIES_ON_ATOMS // len(law.weights)
            if not (isinstance(law, Binomials) and len(law.weights) <= MAX_TERMS_ON_ATOMS):
                self.max_terms = min(MAX_TERMS_ON_ATOMS, self.max_terms)  # on a cube, the others vanish

    @functools.cached_property
    def fn(self) -> OnHost:
        """The function. Until it is asked for, the target may be traced."""
        return host_function(self.target, self.effort, self.seed)

    @functools.cached_property
    def walls(self) -> Walls | None:
        """What the quadrature follows in two or three dimensions; None where it cannot."""
        return None if self.law.discrete else walls_for(self.fn, self.law)

    def blas_threads(self) -> contextlib.AbstractContextManager:
        """One for a density: its products are many and small, and idle threads spin between them."""
        return _thread_pools().limit(limits=None if self.law.discrete else 1, user_api="blas")

    def line(self, top: int) -> tables.Line:
        """On the line, the tables of the L1 and L2 fits up to a degree."""
        return self._shared(top, lambda law: tables.Line(self.fn, law, top, self.norm))

    def series(self, top: int) -> FactorSeries:
        """For a product, those of its factors up to a degree."""
        factors = cast(Factors, self.factors)
        return self._shared(("formula", top), lambda _: FactorSeries(factors, top, self.norm))

    def has_formula(self, degree: int) -> bool:
        """Whether the fit of this degree is a product's, which needs no search."""
        return degree <= self._top_of_formula

    @functools.cached_property
    def _top_of_formula(self) -> int:
        if self.factors and self.norm == "l2":
            return min(map(_top_on_line, set(self.factors.laws)))
        return self.factors.odd_count - 1 if self.factors else -1

    def _shared(self, key: Hashable, build: Callable[[Density], T]) -> T:
        """Tables that several degrees use. Only the last are kept."""
        if key not in self._tables:
            self._tables = {key: build(cast(Density, self.law))}
        return cast(T, self._tables[key])

    def top_degree(self, max_terms: float = np.inf) -> int:
        """The highest degree within the limits."""
        searched = highest_degree(self.law.dim, min(max_terms, self.max_terms), self.symmetry)
        return min(MAX_DEGREE, max(searched, self._top_of_formula))

    def check(self, degree: int, side: Side | None = None) -> int:
        """The degree, if it and the side are within the limits."""
        degree, law = as_count(degree, "degree"), self.law
        top, terms = self.top_degree(), f"{self.max_terms:,} {'symmetric ' * bool(self.symmetry)}terms"
        cause = "where the formula for a product ends" if self.has_formula(top) else terms
        require(
            degree <= top,
            f"degree {degree} is over the limit of {top} for this marginal in "
            f"{law.dim} dimension(s) ({cause})",
        )
        if side is not None:
            require(side in tuple(SIGNS), f"side must be 'above', 'below' or None, not {side!r}")
            require(
                law.discrete or law.dim == 1, "side= needs a marginal on the line, or on finitely many points"
            )
            require(not law.discrete or self.norm != "l2", "on finitely many points, side= needs l1 or sup")
            require(
                degree <= MAX_SIDED_DEGREE or law.discrete or self.norm == "sup",
                f"with side=, degree {degree} is over the limit of {MAX_SIDED_DEGREE}",
            )
        return degree

    def __call__(self, degree: int, share_up_to: int = 0, side: Side | None = None) -> Fit:
        degree = self.check(degree, side)
        sign = SIGNS[side] if side else 0.0
        with self.blas_threads():
            fit, rule = self._fit(degree, max(degree, share_up_to), sign)
        noise = rule.noise if rule and self.fn.reports_error else Estimate.around(0.0, 0.0)
        noise = noise.widened(self.target.skew_allowance(fit.error.value, degree))
        if noise.high:
            fit = fit._replace(
                error=(fit.error + noise).clip(0.0), lower_bound=max(fit.lower_bound - noise.high, 0.0)
            )
        fit = fit._replace(witness=self._witness(fit, rule, sign))
        if fit.constant:
            warn_caller(
                "the function had the same value at every point tried, so a feature narrower than "
                f"{fit.resolution:.2g} may have been missed; raise the effort"
            )
        return fit

    def _by_formula(self, degree: int, top: int) -> Fit:
        own, none = self.series(top), np.empty(0)
        p, error = cast(Polynomial, own.polynomial(degree)), own.error(degree)
        witness = Unsaved(lambda x: np.sign(self.fn(np.asarray(x)))) if self.norm == "l1" else None
        return Fit(p, error, error.low, none, none, witness, none, 0.0, False)

    def _witness(self, fit: Fit, rule: Rule | None, sign: float) -> HostFunction:
        if fit.lower_bound == 0:
            return zero
        if sign and self.norm == "l2":
            return Missing("with side=, the L2 norm has no witness")
        if isinstance(rule, SampleRule) and self.norm == "l1":
            return Missing("an L1 fit on random points has no witness; fit on Empirical(marginal.sample(n))")
        return fit.witness or Unsaved(
            lambda x: (self.fn(np.asarray(x)) - values_of(fit.polynomial, x)) / fit.error.value
        )

    def _fit(self, degree: int, top: int, sign: float) -> tuple[Fit, Rule | None]:
        """``sign`` is that which the polynomial less the function must have, or 0."""
        if self.has_formula(degree):
            return self._by_formula(degree, top), None
        if self.law.discrete:
            atoms = self.law
            rule = self._shared(0, lambda _: Rule(self.fn, self.norm, atoms.points, atoms.log_weights))
            return best_on_atoms(rule, self.law, degree, self.norm, sign), rule
        found = self._search(degree, top, sign)
        fit = checked(found, sign)
        p, dim = fit.polynomial, self.law.dim
        if isinstance(p, OfInvariants):
            p = cast(Polynomial, SymmetricPolynomial(p.coef, p.basis, degree, dim))
        else:
            p = p.replace(coef=padded(p.coef, term_count(dim, degree)))
        return fit._replace(polynomial=p), found.rule

    def _search(self, degree: int, top: int, sign: float) -> Candidate:
        if self.norm == "sup":
            return remez.best_sup(
                self._shared(top, lambda law: remez.SupGrid(self.fn, law, top)), degree, sign
            )
        if sign:
            from .line.sandwich import best_on_side  # loads scipy.optimize

            return best_on_side(self.line(top), degree, sign)
        if self.law.dim == 1:
            return _ON_LINE[self.norm](self.line(top), degree)
        can_tile = term_count(self.law.dim, degree) <= most_tiled_terms(self.law)
        if can_tile and (walls := self.walls):
            from .space.plane import best_on_tiles  # loads scipy.optimize

            warn_unused("where quadrature follows the concept's boundary", seed=self._idle_seed)
            patchwork = self._shared(top, lambda law: Patchwork(self.fn, law, walls, POWERS[self.norm] * top))
            return best_on_tiles(patchwork, degree, self.norm, self.effort)
        options = self.norm, self.effort, self.seed, self.symmetry
        return self._shared(("sample", top), lambda _: SampleFits(self.fn, top, *options)).best(degree)
