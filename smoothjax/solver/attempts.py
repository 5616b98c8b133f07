"""The attempts on one request: in float64 with its extremes tamed, as it is, and in exact arithmetic.

A response far from the fit acts only by its sign, so it may be clipped. A row that is fitted exactly stays so
under a larger weight, so a huge weight may be capped. The certificate then shows whether that was so.
"""

import math
from collections.abc import Iterator

import numpy as np

from .backends.blas import EPS
from .backends.rows import magnitudes
from .budget import Budget
from .certificate import ALLOWED_ERROR, TOLERANCE, Proof, certify, relative_gap, residuals, unsettled_rows
from .duplicates import merged
from .inputs import column_sums
from .interior import balanced, interior_point, polished
from .problem import Point, Problem, Request
from .rational import rational_optimum
from .screening import smooth_then_exact
from .whitening import narrowed

_EXTREME = 1e6  # times the typical size: float64 phases lose sight of the typical rows beyond this
_OUTWEIGH = 30  # a capped row still outweighs all the typical rows together, by this factor
_PROBE = 64  # rows that show the typical entry of each column
_COEF_ERROR = 1e-8  # coefficients that may be further off are worth a finish in exact arithmetic
_TAMED = 1e3  # times the typical size: where an extreme value is put


def power_of_two(size: float) -> float:
    """The largest one that is at most ``size``."""
    return 2.0 ** (math.frexp(size)[1] - 1)


def tall(count: int, terms: int) -> bool:
    """Whether there are enough rows for the smooth phase to set some aside."""
    return count > 4 * terms + 200


def folded(request: Request) -> Problem:
    rows = request.folded_rows()
    return Problem(rows, request.factor * request.y, request.low, request.penalty, column_sums(rows))


def optimise(
    request: Request, problem: Problem, smooth: bool | None, budget: Budget, rational: bool
) -> Proof:
    """The first attempt that ends on an optimum; or else the best point, with the best bound."""
    proofs = []
    for y_limit, relief in _tamings(request, problem):
        with np.errstate(all="ignore"):  # the certificate judges whatever comes of an overflow
            proofs.append(_attempt(request, problem, y_limit, relief, smooth, budget))
        if proofs[-1].error < np.inf or budget.spent:
            break
    best = _best(proofs)
    if rational and not (best.error < _COEF_ERROR and _closed(problem, best)):
        exact = rational_optimum(request, np.nan_to_num(best.coef), budget)
        if exact is not None:
            spoilt = best.objective < exact.objective and _cancels(request, exact.coef)
            return _best([best, exact._replace(error=np.inf) if spoilt else exact])
    return best


def _best(proofs: list[Proof]) -> Proof:
    """The best point, with the best bound."""
    best = min(proofs, key=lambda proof: (proof.error, proof.objective))
    bound = max(proofs, key=lambda proof: (proof.lower_bound, proof is best))
    return best._replace(dual=bound.dual, lower_bound=min(bound.lower_bound, best.objective))


def _closed(problem: Problem, proof: Proof) -> bool:
    """Whether the point is an optimum, with as small a gap as can be asked for."""
    gap, within_rounding = relative_gap(problem, proof)
    return proof.error < np.inf and (gap < TOLERANCE or within_rounding)


def _tamings(request: Request, problem: Problem) -> Iterator[tuple[float, np.ndarray | None]]:
    """A limit on the responses and a factor on the weights, in the order in which they are tried."""
    sizes = np.abs(request.y[request.y != 0])
    limits = [np.inf]
    if len(sizes) and sizes.max() / _EXTREME > sizes.min():
        middle, low = np.quantile(sizes, [0.5, 0.02], method="lower")  # most responses may be extreme
        typical = [size for size in (middle, middle * _EXTREME, low) if sizes.max() / _EXTREME > size]
        limits = [*dict.fromkeys(power_of_two(_TAMED * size) for size in typical), np.inf]
    if (relief := _relief(problem)) is not None:
        yield limits[0], relief
    yield from ((limit, None) for limit in limits)


def _relief(problem: Problem) -> np.ndarray | None:
    """Powers of two that cap the extreme rows, if there are some, and few enough to be fitted exactly."""
    count, terms = problem.rows.shape
    if count < terms:
        return None
    probe = np.sort(np.abs(problem.rows.take(np.arange(0, count, 1 + count // _PROBE))), axis=0)
    middles = probe[len(probe) - 1 - np.count_nonzero(probe, axis=0) // 2, np.arange(terms)]
    units = 1 / np.where(middles > 0, middles, np.inf)  # of each column's typical nonzero entry
    if (problem.column_sums * units).max() < _EXTREME * np.sqrt(count):
        return None
    sizes = magnitudes(problem.rows, np.arange(count), units) / terms
    cap = max(_TAMED, _OUTWEIGH * count)
    extreme = sizes > cap
    if not 0 < extreme.sum() <= terms:
        return None
    return np.where(extreme, np.ldexp(1.0, -np.frexp(np.maximum(sizes / cap, 0.5))[1]), 1.0)


def _attempt(
    request: Request,
    problem: Problem,
    y_limit: float,
    relief: np.ndarray | None,
    smooth: bool | None,
    budget: Budget,
) -> Proof:
    """Solve and certify a stand-in with no more weight or columns, whose bound holds for the request."""
    count, terms = request.rows.shape
    posed = request if relief is None else request._replace(factor=request.factor * relief)
    stand_in = problem if relief is None else folded(posed)
    limits = y_limit if relief is None else np.where(relief < 1, np.inf, y_limit)
    target = posed.factor * np.clip(request.y, -limits, limits)
    stand_in, widen = narrowed(stand_in) if terms > count else (stand_in, np.asarray)
    if terms > count:
        posed = Request(stand_in.rows, stand_in.target, np.ones(count), stand_in.low, stand_in.penalty)
    clipped = stand_in._replace(target=target)
    point = _search(clipped, smooth, budget)
    proof = certify(posed, stand_in, point)
    if not (_closed(stand_in, proof) and proof.error < ALLOWED_ERROR) and not budget.spent:
        proof = _best([proof, certify(posed, stand_in, polished(clipped, point))])
    if not _closed(stand_in, proof) and not proof.lower_bound:
        proof = _best([proof, certify(posed, stand_in, balanced(clipped, point))])
    if stand_in is problem:
        return proof

    point = Point(widen(proof.coef), proof.dual if relief is None else proof.dual * relief)
    residual = residuals(request, problem, point.coef)[0]
    error = np.inf if len(unsettled_rows(request, problem, point, residual)) else proof.error
    return Proof(*point, problem.objective(point.coef, residual), proof.lower_bound, error)


def _search(problem: Problem, smooth: bool | None, budget: Budget) -> Point:
    """The float64 phases, on distinct rows and a target of about 1."""
    unit = power_of_two(np.abs(problem.target).max())
    reduced, repeat = merged(problem._replace(target=problem.target / unit, penalty=problem.penalty * unit))
    count, terms = reduced.rows.shape
    reduced, widen = narrowed(reduced) if count < min(terms, len(problem.target)) else (reduced, np.asarray)
    if smooth is None:
        smooth = count >= 7 * terms + 1000 and count * (terms**2 + 3000) >= 10**7
    if smooth and tall(count, terms) and reduced.target.any() and reduced.column_sums.any():
        point = smooth_then_exact(reduced, budget)
    else:
        point = interior_point(reduced, budget)
    return Point(widen(point.coef) * unit, repeat(point.dual))


def _cancels(request: Request, coef: np.ndarray) -> bool:
    """Whether these coefficients are so large that rounding them spoils the fit."""
    sizes = magnitudes(request.rows, np.arange(len(request.y)), coef)
    return bool(EPS * np.median(sizes) > TOLERANCE * np.abs(request.y).max())
