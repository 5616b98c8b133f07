"""The best polynomial of a degree, with a proof that no other does much better."""

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import equinox as eqx
import jax
import numpy as np
from jax.typing import ArrayLike

from ..core import Estimate, Evidence, Module, adaptive, as_flag, as_host, is_traced, require
from ..measures.discrete import Binomials
from ..plots.tables import as_html, rows_of
from ..polynomials import Polynomial
from ..polynomials.compact import CompactPolynomial
from ..polynomials.radial import RadialPolynomial
from .derivatives.traced import Request
from .fitter import Fitter
from .picture import draw
from .points.cube import OnCorners
from .symmetry import in_space
from .targets import Domain, Fit, Norm, Side, Target, UserFunction, in_64_bits
from .witness import Lifted, Masses, Missing, Unsaved

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .certified.atoms import ExactCertificate

_TRACED = Missing("a result from under jit, vmap or grad has no witness or plot: call it on concrete values")


class BestPolynomial(Module):
    """A polynomial, its error, and a bound that no polynomial of its degree can beat.

    Attributes:
        polynomial: The polynomial; a `CompactPolynomial` where symmetry makes many terms short.
        error: Its error under the whole marginal, tails included.
        lower_bound: No polynomial of the degree has a smaller error.
        estimate: The error with its interval.
        evidence: What backs the interval and the bound: ``"numerical"`` (quadrature and rounding,
            estimated), ``"statistical"`` (at ``estimate.confidence``) or ``"certified"``.
        norm: The norm of the error.
        resolution: Where a function had to be scanned or sampled, the width of a feature that may have been
            missed. Elsewhere it is 0.
        witness: What proves the lower bound, called on points (..., dim). For L1 it is a function h with
            |h| <= 1, orthogonal to every polynomial of the degree, whose E[h f] is the bound. For L2, h has
            the root mean square 1. For sup, and with ``side``, it is a measure, with ``.points`` and
            ``.weights``. Where the bound is 0, so is the witness.
        certificate: From ``certify=True`` on finitely many points, else None. It has an exact
            ``polynomial``, ``witness``, ``lower`` and ``upper``, in fractions. The error and the bound above
            are then these, rounded outward; the polynomial in floats is as good up to its rounding.

    Examples:
        >>> best = sj.best_polynomial(sj.Halfspace([1.0], 0.5), 0, (-1, 1))
        >>> isinstance(best, sj.BestPolynomial), round(best.error, 9), best.evidence
        (True, 0.5, 'numerical')
    """

    polynomial: Polynomial | CompactPolynomial
    error: float
    lower_bound: float
    estimate: Estimate
    evidence: Evidence = eqx.field(static=True)
    norm: Norm = eqx.field(static=True)
    resolution: float = 0.0
    witness: Callable[..., np.ndarray] = eqx.field(static=True, default=_TRACED)
    _draw: Callable[..., "Axes"] = eqx.field(static=True, default=_TRACED)
    certificate: "ExactCertificate | None" = eqx.field(static=True, default=None)

    def save_certificate(self, path: str | os.PathLike[str]) -> None:
        """Write the problem, the exact polynomial and the witness as JSON, for a referee.

        ``python -m smoothjax.check_certificate path`` confirms both bounds. That short script needs only
        Python, so a copy of it can be sent with the file.

        What is proved is the problem in the file. Each point, weight and value there is the exact value of
        its float64. A bias or a rate of flips is the simple fraction that rounds to it, such as 1/10, and
        the checker works out the cube's weights and the flips from that.

        Args:
            path: The file. A failed write leaves the old one as it was.

        Examples:
            >>> either = sj.Symmetric(np.arange(17) > 0)  # OR
            >>> best = sj.best_polynomial(either, 3, sj.Hypercube(16), "sup", certify=True)
            >>> best.certificate.lower, best.certificate.upper
            (Fraction(7, 24), Fraction(7, 24))
        """
        if self.certificate is None:
            raise ValueError("only certify=True on finitely many points gives a certificate to save")
        self.certificate.save(path)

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
        if is_traced(self) or np.ndim(self.error):
            return f"BestPolynomial({self.norm} error {self.estimate!r}, lower bound {self.lower_bound})"
        seen = f", resolution {self.resolution:.2g}" if self.resolution else ""
        return (
            f"BestPolynomial(degree {self.polynomial.degree}, {self.norm} error {self.estimate!r}, "
            f"lower bound {self.lower_bound:.6g}{seen})"
        )

    def _repr_html_(self) -> str:
        error, title = self.estimate, f"Best polynomial of degree {self.polynomial.degree}"
        facts = {"norm": self.norm, "evidence": self.evidence, "confidence": error.confidence}
        numbers = {"error": self.error, "low": error.low, "high": error.high, "lower_bound": self.lower_bound}
        return as_html(title, facts, rows_of(**numbers, resolution=self.resolution), digits=10)


@adaptive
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
    Whatever the search, one check measures the error and the bound afresh from the polynomial and from h.
    "Limits" in the manual has the highest degrees.

    Symmetry is read from a concept's parameters. If permuting its own axes leaves it and the marginal as they
    are, as for an orthant, a cube or a parity, only symmetric terms are fitted: 67 at degree 8, in any
    dimension. Under independent coordinates, a box or a parity has an exact L2 error up to degree 1,000.

    On the line and on finitely many points it works under ``jit``, ``vmap`` and ``grad``, to first order, in
    whatever ``fn`` and ``marginal`` are built from. The numbers are then JAX arrays, NaN for a value that
    would be refused, and there is no witness.

    Args:
        fn: A concept, a smoothed concept, or a JAX function of a (dim,) point. It may jump.
        degree: The total degree.
        marginal: A marginal, or a pair (low, high) for the uniform one on that interval.
        norm: ``"l1"`` for E|fn(x) - p(x)|, ``"l2"`` for the root mean square, or ``"sup"`` for the
            maximum over finitely many points, or over the support of a bounded density on the line.
        breaks: On the line, points at which the function jumps, peaks or is infinite.
        effort: For a density in two or more dimensions, it narrows the gap between the error and the
            bound, by a finer quadrature or a larger sample.
        seed: Chooses the sample, where the function's boundary is not known.
        certify: Whether to prove the interval of the error and the lower bound. On finitely many points
            that is done in exact fractions: see `BestPolynomial.save_certificate`. For a density it is in
            ball arithmetic, up to degree 200: on an interval for a function that `prove` reads, and under a
            Gaussian for a bounded one of one direction, such as a slab.
        side: ``"above"`` or ``"below"`` keeps the polynomial on that side of the function over the whole
            support, tails included: on the line up to degree 200, and for L1 or sup on finitely many points.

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
    if certify := as_flag(certify, "certify"):
        fn = in_64_bits(fn)
    request = Request(fn, degree, marginal, norm, breaks, effort, seed, side)
    target = request.target
    require(not (certify and request.is_traced), "certify=True needs concrete values")
    if request.is_traced:
        own, error, lower, resolution = request.outcome(with_polynomial=True)
        p = cast(Polynomial, own)
        polynomial = _lifted(RadialPolynomial(p, target.space.dim) if target.space else p, target)
        return BestPolynomial(polynomial, error.value, lower, error, error.evidence, norm, resolution)
    with as_host():
        if not certify:
            return _from_fit(request.fitter(degree, side=side), request.fitter)
        if target.law.discrete:
            from .certified.atoms import certified_on_atoms

            fit, certificate = certified_on_atoms(request.fitter, fn, request.degree, marginal, side)
            return _from_fit(fit, request.fitter).replace(certificate=certificate)
        from .certified.densities import Certifier  # loads the prover

        certifier = Certifier(request.fitter, degree, marginal, side)
        return _from_fit(certifier(request.fitter(degree, side=side)), request.fitter)


def _from_fit(fit: Fit, fitter: Fitter) -> BestPolynomial:
    frame = fitter.target.frame
    target = fitter.target._replace(frame=None if frame is None else np.asarray(frame, np.float64))
    whole = in_space(fit, target, fitter.norm)
    polynomial, error = _lifted(whole.polynomial, target), jax.tree.map(float, whole.error)
    witness, frame = whole.witness or _TRACED, target.frame
    if isinstance(witness, Masses) and isinstance(target.law, Binomials) and frame is not None:
        witness, frame = OnCorners(witness, frame, target.law), None
    return BestPolynomial(
        polynomial,
        error.value,
        float(fit.lower_bound),
        error,
        error.evidence,
        fitter.norm,
        float(fit.resolution),
        Lifted(witness, polynomial.dim, frame),
        Unsaved(functools.partial(draw, fitter.fn, fitter.law, fit)),
    )


def _lifted(p: Polynomial | CompactPolynomial, target: Target) -> Polynomial | CompactPolynomial:
    """The polynomial of the target's coordinates, as one of the caller's points."""
    frame = target.frame
    if frame is None:
        return p
    if isinstance(p, CompactPolynomial):
        return p.replace(dim=frame.shape[1], frame=frame)
    own = p.basis.frame
    return p.replace(basis=p.basis.replace(frame=frame if own is None else own @ frame))


@adaptive
def optimal_error(
    fn: UserFunction,
    degree: int,
    marginal: Domain,
    norm: Norm = "l1",
    *,
    breaks: ArrayLike | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> jax.Array:
    """``best_polynomial(...).error``, for use under ``jit``, ``vmap``, ``grad`` and ``jvp``.

    It has first derivatives in whatever ``fn`` is built from or closes over, and in the parameters of an
    `Empirical` marginal or of one on the line. By the envelope theorem the derivative is that of the error
    of the best polynomial held fixed; this includes the motion of any jump. A derivative that rounding or
    sampling would swamp is NaN, and so, under ``jit`` or ``vmap``, is a value that would be refused.

    Args:
        fn: A concept, a smoothed concept, or a JAX function of a (dim,) point.
        degree: The total degree.
        marginal: A marginal, or a pair (low, high) for the uniform one on that interval.
        norm: ``"l1"``, ``"l2"`` or ``"sup"``.
        breaks: As in `best_polynomial`.
        effort: As in `best_polynomial`.
        seed: As in `best_polynomial`.

    Returns:
        The least error, as a JAX scalar.

    Examples:
        >>> def hardness(offset):
        ...     return sj.optimal_error(sj.Halfspace([1.0], offset), 0, sj.UniformBall(1))  # 1 - |offset|
        >>> [round(float(part), 5) for part in jax.value_and_grad(hardness)(0.25)]
        [0.75, -1.0]
    """
    return (
        Request(fn, degree, marginal, norm, breaks, effort, seed).outcome(with_polynomial=False).error.value
    )
