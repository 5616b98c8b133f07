"""The best polynomial of a degree, with a proof that no other does much better."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import numpy as np
from jax.typing import ArrayLike

from ...core import Estimate, Evidence, Module, as_flag, in_float64, is_traced, require
from ...polynomials import Polynomial
from .certified import Certifier
from .fitter import Fitter
from .picture import draw
from .targets import Domain, Norm, Side, UserFunction, reduced
from .witness import Lifted, Missing, Unsaved

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TRACED = Missing("a result from under jit, vmap or grad has no witness or plot: call it on concrete values")


class BestPolynomial(Module):
    """A polynomial, its error, and a bound that no polynomial of its degree can beat.

    Attributes:
        polynomial: The polynomial.
        error: Its error under the whole marginal, tails included.
        lower_bound: No polynomial of the degree has a smaller error.
        estimate: The error with its interval.
        evidence: What backs the interval and the bound: ``"numerical"`` (quadrature and rounding,
            estimated) or ``"statistical"`` (at ``estimate.confidence``).
        norm: The norm of the error.
        resolution: The interval and the bound assume that the function has no narrower feature, other
            than at known breaks. It is 0 where nothing had to be searched for.
        witness: What proves the lower bound, called on points (..., dim). For L1 it is a function h with
            |h| <= 1, orthogonal to every polynomial of the degree, whose E[h f] is the bound. For L2, h has
            the root mean square 1. For sup, and with ``side``, it is a measure, with ``.points`` and
            ``.weights``. Where the bound is 0, so is the witness.

    Examples:
        >>> best = sj.best_polynomial(sj.Halfspace([1.0], 0.5), 0, (-1, 1))
        >>> isinstance(best, sj.BestPolynomial), round(best.error, 9), best.evidence
        (True, 0.5, 'numerical')
    """

    polynomial: Polynomial
    error: float
    lower_bound: float
    estimate: Estimate
    evidence: Evidence = eqx.field(static=True)
    norm: Norm = eqx.field(static=True)
    resolution: float = 0.0
    witness: Callable[..., Any] = eqx.field(static=True, default=_TRACED)
    _draw: Callable[..., Any] = eqx.field(static=True, default=_TRACED)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the function, the polynomial, the residual and the witness, where the marginal has its mass.

        A concept is drawn in its own subspace. Above two dimensions the picture is a slice along the first
        two coordinates; finitely many points are projected on them.

        Args:
            ax: A subplot, which is split into panels; by default, one on a new figure.

        Returns:
            The first panel, which shows the function. The others are in its ``figure.axes``.
        """
        return self._draw(ax)

    def __repr__(self) -> str:
        seen = f", resolution {self.resolution:.2g}" if self.resolution else ""
        return (
            f"BestPolynomial(degree {self.polynomial.degree}, {self.norm} error {self.estimate!r}, "
            f"lower bound {self.lower_bound:.6g}{seen})"
        )


@in_float64
def best_polynomial(
    fn: UserFunction,
    degree: int,
    marginal: Domain,
    norm: Norm = "l1",
    *,
    breaks: ArrayLike | None = None,
    effort: float = 1.0,
    seed: int = 0,
    certify: bool = False,
    side: Side | None = None,
) -> BestPolynomial:
    """The polynomial p of a total degree that minimises the error of a function under a marginal.

    The lower bound is E[h fn], for a function h of dual norm 1 that is orthogonal to the polynomials.
    A concept gives its own jumps. Any other function is searched, and a spike narrower than the result's
    ``resolution`` can be missed. "Approximating" in the manual has the limits on the degree.

    Args:
        fn: A concept, a smoothed concept, or a JAX function of a (dim,) point. It may jump.
        degree: The total degree.
        marginal: A marginal, or a pair (low, high) for the uniform one on that interval.
        norm: ``"l1"`` for E|fn(x) - p(x)|, ``"l2"`` for the root mean square, or ``"sup"`` for the
            maximum on an interval.
        breaks: On the line, points at which the function jumps, peaks or is infinite.
        effort: For a density in two to four dimensions, a factor on the number of cells and of test
            points. It narrows the gap between the error and the bound.
        seed: Chooses those test points.
        certify: Whether to prove the interval of the error and the lower bound, in ball arithmetic. It needs
            an interval, the norm "l1" or "sup", a degree of at most 200, and a function that `prove` reads.
        side: ``"above"`` or ``"below"`` keeps the polynomial on that side of the function over the whole
            support, tails included: on the line up to degree 200, and for L1 on finitely many points.

    Returns:
        The polynomial, its error and the lower bound.

    Raises:
        PrecisionError: The function has a pole with no finite norm, or float64 cannot carry the degree.

    Examples:
        >>> best = sj.best_polynomial(jnp.abs, 2, (-1, 1), norm="sup")
        >>> round(best.error, 12), round(best.lower_bound, 12), best.polynomial.monomial_coefficients()[::2]
        (0.125, 0.125, array([0.125, 1.   ]))
        >>> round(sj.best_polynomial(lambda x: x**5, 4, sj.UniformBall(1)).error, 12)  # 2^-5
        0.03125
    """
    require(not is_traced(fn), "best_polynomial runs on the host; optimal_error can be differentiated")
    target = reduced(fn, marginal, breaks)
    certifier = Certifier(fn, degree, marginal, norm) if as_flag(certify, "certify") else None
    require(not (certifier and side), "certify=True cannot prove a polynomial with side=")
    fitter = Fitter(target, norm, effort, seed)
    fit = fitter(degree, side=side)
    fit = certifier(fit) if certifier else fit
    polynomial, error = fit.polynomial, jax.tree.map(float, fit.error)
    frame = None if target.frame is None else np.asarray(target.frame, np.float64)
    if frame is not None:
        own = polynomial.basis.frame
        polynomial = polynomial.replace(
            basis=polynomial.basis.replace(frame=frame if own is None else own @ frame)
        )
    lower, resolution = float(fit.lower_bound), float(fit.resolution)
    witness = Lifted(fit.witness or _TRACED, polynomial.dim, frame)
    picture = Unsaved(functools.partial(draw, fitter.fn, target.law, fit))
    return BestPolynomial(
        polynomial, error.value, lower, error, error.evidence, norm, resolution, witness, picture
    )
