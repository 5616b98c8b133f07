"""Under a density, a best polynomial's error and lower bound again, this time with proof."""

import math
from collections.abc import Callable
from typing import cast

import jax.numpy as jnp
import numpy as np
from flint import arb, arb_poly, fmpz_poly
from jax.scipy.special import ndtr

from ...concepts.base import Blurred
from ...core import Estimate, as_count, require, warn_caller
from ...core.arb_numbers import working_precision
from ...integrate.mesh.panels import EPS
from ...measures import Density, Gaussian, UniformBall
from ...polynomials import Family, Polynomial
from ...polynomials.families import CHEBYSHEV, HERMITE, LEGENDRE
from ...proofs.arithmetic.intervals import down, float_above, float_below, up
from ...proofs.norms import Certificate, ExactResidual, defined_on
from ...proofs.weights import NormalWeight, UniformWeight, Weight
from ..fitter import Fitter
from ..targets import POWERS, SIGNS, Domain, Fit, Side, UserFunction
from ..witness import Masses, Steps

MAX_DEGREE = 200  # the working precision grows with the degree, and so does the number of pieces
SECONDS = 60.0  # after which the bounds are left as wide as they are
BITS = 128  # beyond those that the monomials cancel
_NORMAL_BITS = 512  # the moments of a narrow piece cancel too
_FARTHEST = 41.0  # deviations to a normal law's tails, at the highest degree

# The orthonormal polynomials, up to a degree, of each family that a certified fit uses.
_TERMS: dict[Family, Callable[[int], list[arb_poly]]] = {
    LEGENDRE: UniformWeight.orthonormal,
    CHEBYSHEV: lambda n: [arb_poly(fmpz_poly.chebyshev_t(k)) * arb(1 + (k > 0)).sqrt() for k in range(n + 1)],
    HERMITE: NormalWeight.orthonormal,
}


class Certifier:
    """Makes the numbers of a fit rigorous. It refuses what it cannot certify before anything is fitted."""

    def __init__(self, fitter: Fitter, degree: int, marginal: Domain, side: Side | None = None) -> None:
        law, fn, self.norm, self.side = cast(Density, fitter.law), fitter.target.fn, fitter.norm, side
        require(self.norm != "l2" or not side, "with side=, certify=True needs the norm 'l1' or 'sup'")
        self.degree = as_count(degree, "with certify=True the degree", most=MAX_DEGREE)
        self.moment = POWERS[self.norm] * self.degree  # the highest that the error needs
        if type(marginal) is Gaussian and law.dim == 1 and law.is_normal:
            self.weight: Weight = NormalWeight(law.center.item(), law.scale, self.moment)
            self.bits, self.slack = _NORMAL_BITS, _rounding_of_reduction(fitter, marginal, side)
            fn = fn if side else _by_its_jumps(fitter.fn.blurred) or fn
        else:
            require(
                isinstance(marginal, tuple | list) or (type(marginal) is UniformBall and marginal.dim == 1),
                "certify=True needs an interval, as (low, high) or UniformBall(1, radius); or a function of "
                "one direction under a Gaussian; or finitely many points",
            )
            self.weight, self.bits, self.slack = UniformWeight(law.ends), BITS, (0.0, 0.0)
        self.function = defined_on(fn, law.ends, SECONDS)

    def __call__(self, fit: Fit) -> Fit:
        basis, side = fit.polynomial.basis, self.side
        offset = math.log2(1 + abs(basis.center.item()) / basis.scale.item())
        with working_precision(self.bits + math.ceil(self.moment * (3 + 2 * offset))):
            if side:
                fit = fit._replace(polynomial=self._kept_on_side(fit.polynomial, SIGNS[side]))
            # On the whole line, a polynomial on one side of a bounded function has an even degree.
            is_pinned = side is not None and self.degree % 2 == 1 and bool(self.weight.tails)
            residual = self._residual(fit.polynomial, self.degree - is_pinned)
            proof = self._certificate(residual, fit, side)
            require(proof.high.is_finite(), "fn is not proved to be bounded, so its error is not certified")
            moved = self.slack[0] + self.slack[1] * proof.high
            low, floor = (max(float_below(down(end - moved)), 0.0) for end in (proof.low, proof.floor))
            high = float_above(up(proof.high + moved))
        if residual.was_cut_short:
            warn_caller(f"the error is certified only to lie in [{low:.6g}, {high:.6g}]")
        error = Estimate(min(max(float(fit.error.value), low), high), low, high, "certified")
        return fit._replace(error=error, lower_bound=floor, resolution=0.0)

    def _residual(self, p: Polynomial, degree: int) -> ExactResidual:
        return ExactResidual(self.function, _exactly(p), degree, self.weight, SECONDS)

    def _kept_on_side(self, p: Polynomial, sign: float) -> Polynomial:
        """The polynomial, moved by as much as it may cross the function. Its first term is 1."""
        crossing, coef = self._residual(p, self.degree).overshoot(sign), np.array(p.coef)
        require(crossing.is_finite(), "the side is not proved: fn may be unbounded, or cross in a tail")
        if crossing > 0:
            coef[0] = sign * float_above(up(float(sign * coef[0]) + crossing))
        return p.replace(coef=coef)

    def _certificate(self, residual: ExactResidual, fit: Fit, side: Side | None) -> Certificate:
        if self.norm == "sup":
            proof = residual.sup(fit.points.ravel(), fit.dual.ravel())
            # Moved by half its error, a polynomial on one side becomes one with half the error.
            return proof._replace(floor=down(2 * proof.floor)) if side else proof
        if self.norm == "l2":
            return residual.l2()
        if not side:
            steps = fit.witness if isinstance(fit.witness, Steps) else Steps(np.empty(0), np.zeros(1))
            return residual.l1(steps.cuts, steps.levels)
        if not isinstance(fit.witness, Masses):  # the error is at the level of rounding, and 0 is the bound
            return residual.sided_l1(SIGNS[side], [], [])
        return residual.sided_l1(SIGNS[side], fit.witness.points.ravel(), fit.witness.log_sizes.tolist())


def _exactly(p: Polynomial) -> arb_poly:
    """The polynomial in powers of x: its float coefficients times the exact terms of its basis."""
    terms, scale = _TERMS[p.basis.family](p.degree), arb(p.basis.scale.item())
    in_t = sum((term * arb(c) for term, c in zip(terms, p.coef.tolist(), strict=True)), arb_poly([]))
    return in_t(arb_poly([-p.basis.center.item() / scale, 1 / scale]))


def _by_its_jumps(blurred: Blurred) -> UserFunction | None:
    """A function of halfspaces on the line, smoothed or not, as a sum that the prover reads at any length."""
    concept, noise, shrink = blurred
    if concept is None or (walls := concept.walls()) is None or walls.ellipses:
        return None
    (start,), (places,), (heights,) = concept.jumps(np.zeros(1), np.ones((1, 1)))
    start, used = start + heights[places == -np.inf].sum(), np.isfinite(places) & (heights != 0)
    step = (lambda gap: ndtr(gap / noise)) if noise else (lambda gap: gap > 0)
    return lambda x: start + jnp.sum(heights[used] * step(shrink * x - places[used]))


def _rounding_of_reduction(fitter: Fitter, marginal: Gaussian, side: Side | None) -> tuple[float, float]:
    """How far an error may be from that of the problem on the line: absolutely, and in proportion.

    The direction and the places of the jumps are rounded in sums of dim terms. That moves each jump by such a
    share of its distance from 0, and changes the log density at t deviations by t^2 times as much, or by t
    times that share of the mean. In L2 a jump that moves costs the root of its L1 cost, unless it is blurred.
    """
    fn, frame, law = fitter.fn, fitter.target.frame, cast(Density, fitter.law)
    require(
        frame is None or (marginal.covariance is None and fn.blurred.concept is not None and not side),
        "in several dimensions, certify=True needs a concept, no side, and a Gaussian with no covariance",
    )
    share = (marginal.dim + 8) * EPS
    distance = 1 + (0 if marginal.mean is None else math.hypot(*marginal.mean) / law.scale)
    moved = 2 * share * distance * len(fn.layers)
    if fitter.norm == "l2":
        moved = min(math.sqrt(2 * moved), moved * (1 + law.scale / fn.blur) if fn.blur else math.inf)
    is_law_rounded = frame is not None or marginal.covariance is not None
    return moved, is_law_rounded * share * _FARTHEST * (_FARTHEST + distance)
