"""The best polynomial of a degree, with a proof that no other does much better."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import Estimate, Evidence, as_count, in_float64, is_traced, require
from ..measures import Atoms, Density
from ..polynomials import Polynomial
from . import atoms, canonical, line, remez, space
from .targets import Domain, Fit, HostFunction, Norm, check_norm, on_host, reduced

MAX_DEGREE = 1000


@dataclass(frozen=True)
class BestPolynomial:
    """``polynomial`` has the error ``error``; none of its degree has an error below ``lower_bound``.

    ``estimate`` is the error with its interval. ``evidence`` says what backs that interval and the bound:
    ``"numerical"`` (quadrature and rounding, estimated) or ``"statistical"`` (at ``estimate.confidence``).
    """

    polynomial: Polynomial
    error: float
    lower_bound: float
    estimate: Estimate
    evidence: Evidence
    norm: Norm

    def __repr__(self) -> str:
        return (
            f"BestPolynomial(degree {self.polynomial.degree}, {self.norm} error {self.estimate!r}, "
            f"lower bound {self.lower_bound:.6g})"
        )


@in_float64
def best_polynomial(
    fn: Callable[..., Any],
    degree: int,
    marginal: Domain,
    norm: Norm = "l1",
    *,
    effort: float = 1.0,
    seed: int = 0,
) -> BestPolynomial:
    """The polynomial p of total degree ``degree`` that minimises the error of ``fn`` under ``marginal``.

    The error is E|fn(x) - p(x)| for ``"l1"``, its root mean square for ``"l2"`` and its maximum on an
    interval for ``"sup"``. ``fn`` is a concept or a JAX function of a (dim,) point, and may jump. A pair
    (low, high) stands for the uniform marginal on that interval.

    The result has ``.polynomial``, its ``.error`` under the whole marginal (``.estimate`` has the interval),
    and a ``.lower_bound`` for every polynomial of the degree, with ``.evidence``. The bound is E[h fn] for a
    function h of dual norm 1 that is orthogonal to the polynomials. For a density in two to four dimensions,
    ``effort`` multiplies the number of cells, which narrows the gap, and ``seed`` draws the test points.

    >>> best = sj.best_polynomial(jnp.abs, 2, (-1, 1), norm="sup")
    >>> round(best.error, 12), round(best.lower_bound, 12), best.polynomial.monomial_coefficients()[::2]
    (0.125, 0.125, array([0.125, 1.   ]))
    >>> round(sj.best_polynomial(lambda x: x**5, 4, sj.UniformBall(1)).error, 12)  # 2^-5
    0.03125
    """
    require(not is_traced(fn), "best_polynomial runs on the host; optimal_error can be differentiated")
    target = reduced(fn, marginal)
    fit = fitter(on_host(target.fn), target.law, degree, norm, effort, seed)(degree)
    polynomial = fit.polynomial
    if target.frame is not None:
        frame = np.asarray(target.frame, np.float64)
        polynomial = polynomial.replace(basis=polynomial.basis.replace(frame=frame))
    error = fit.error
    estimate = Estimate(*map(float, (error.value, error.low, error.high)), error.evidence, error.confidence)
    return BestPolynomial(polynomial, estimate.value, float(fit.lower_bound), estimate, error.evidence, norm)


def check_degree(law: Atoms | Density, degree: int) -> None:
    """Refuse a degree beyond the limits for this marginal."""
    require(as_count(degree, "degree") <= MAX_DEGREE, f"degree must be at most {MAX_DEGREE}, not {degree}")
    if isinstance(law, Atoms):
        atoms.check_size(law, degree)
    elif law.dim > 1:
        space.check_size(law, degree)


def fitter(
    fn: HostFunction, law: Atoms | Density, top: int, norm: Norm, effort: float, seed: int
) -> Callable[[int], Fit]:
    """The best fit as a function of the degree, up to ``top``, with the work that degrees share done once."""
    check_norm(norm)
    check_degree(law, top)
    require(0 < effort < np.inf, f"effort must be positive, not {effort}")
    seed = as_count(seed, "seed")
    if norm == "sup":
        interval = remez.Interval(fn, law, top)
        return lambda degree: remez.best_sup(interval, degree)
    if isinstance(law, Atoms):
        values = fn(law.points)
        return lambda degree: atoms.best_on_atoms(values, law, degree, norm)
    if law.dim == 1:
        tables = line.Line(fn, law, top, norm)
        return lambda degree: (canonical.best_l1 if norm == "l1" else line.best_l2)(tables, degree)
    solve = space.best_l1 if norm == "l1" else space.best_l2
    return lambda degree: solve(space.Space(fn, law, degree, norm, effort), np.random.default_rng(seed))
