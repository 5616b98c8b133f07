"""The attempts on one request: in float64 with its extremes tamed, as it is, and in exact arithmetic.

A response far from the fit acts only by its sign, so it may be clipped. A row that is fitted exactly stays so
under a larger weight, so a huge weight may be capped. The certificate then shows whether that was so.
"""

import jax
import numpy as np

from .backends.blas import EPS, ByTerm
from .backends.rows import HostRows
from .certificate import ALLOWED_ERROR, TOLERANCE, Proof, carried_over, certify
from .interior import balanced, interior_point, polished
from .optimizer import optimised, stride_for
from .problem import Budget, Point, Problem, Request, power_of_two
from .rational import rational_optimum
from .reductions import merged, narrowed
from .screening import smooth_then_exact, tall
from .simplex import Program, search, suits
from .solution import Solution
from .vertex import proved

_QUICK_ENTRIES = 2**14  # beyond this the simplex method gains little in NumPy, whose BLAS starts threads
_EXTREME = 1e6  # times the typical size: float64 phases lose sight of the typical rows beyond this
_OUTWEIGH = 30  # a capped row still outweighs all the typical rows together, by this factor
_PROBE = 64  # rows that show the typical entry of each column
_COEF_ERROR = 1e-8  # coefficients that may be further off are worth a finish in exact arithmetic
_TAMED = 1e3  # times the typical size: where an extreme value is put


def solution_of(request: Request, budget: Budget, start: ByTerm | None = None) -> Solution:
    """The solution by the quick route, if that applies and is proved, or else by the general one.

    ``start`` is the caller's, or the optimiser's fit if a compiled program has made it already.
    """
    small = isinstance(request.rows, HostRows) and suits(*request.rows.shape, budget.options, _QUICK_ENTRIES)
    quick = _at_vertex(request, budget) if small and not request.penalty.any() else None
    solution = quick or _general(request, budget, start)
    budget.report(solution.status)
    return solution


def _at_vertex(request: Request, budget: Budget) -> Solution | None:
    program = Program(np.ascontiguousarray(request.rows.take(slice(None)).T), request.y, *request.box())
    try:
        with np.errstate(all="ignore"):
            found = proved(program, search(program, budget))
    except np.linalg.LinAlgError:  # dependent columns
        return None
    upper, lower, gap = float(found.objective), float(found.lower_bound), float(found.gap)
    solution = Solution(found.coef, found.dual, upper, lower, gap, "optimal", budget.iterations)
    return solution if found.optimal else None


def _general(request: Request, budget: Budget, start: ByTerm | None) -> Solution:
    """Scale y and the weights towards 1, solve, and scale back."""
    rows, y, factor, low, penalty, slope = request
    y = np.where(factor != 0, y, 0.0)
    roots = np.sqrt(np.abs(y[y != 0])) if y.any() else np.ones(1)
    y_unit = power_of_two(roots.min() * roots.max())  # so that neither end leaves the range of float64
    weight_unit = power_of_two(np.abs(factor).max())
    scaled = Request(rows, y / y_unit, factor / weight_unit, low, penalty * y_unit / weight_unit)
    problem = scaled.folded()
    if budget.options.optimizer is not None and start is None:
        start = _smoothed_fit(request, budget)
    if start is not None:
        problem = problem._replace(start=np.where(np.isfinite(start), start / y_unit, 0))
    proof = _optimise(scaled, problem, budget)
    gap, closed = proof.gap(problem)
    status = budget.spent or ("rounding_limit" if closed or not proof.lower_bound else "stalled")
    status = "optimal" if proof.error < budget.options.allowed_error and gap < TOLERANCE else status
    upper, lower = (
        float(bound) * y_unit * weight_unit * slope for bound in (proof.objective, proof.lower_bound)
    )
    lower *= 1 if slope == 1 else 1 - 4 * EPS  # the slope has rounded the penalty, and now the bound
    dual = np.clip(proof.dual * float(slope) * factor, *request.box())
    return Solution(proof.coef * y_unit, dual, upper, lower, gap, status, budget.iterations)


def _smoothed_fit(request: Request, budget: Budget) -> ByTerm:
    stride = stride_for(*request.rows.shape)
    seen = np.arange(0, len(request.y), stride)
    program = Program(request.rows.take(seen).T, request.y[seen], *(end[seen] for end in request.box()))
    penalty = request.penalty * float(request.slope) / stride
    with jax.core.eval_context():  # the data are concrete, even if a caller further out is traced
        return np.asarray(optimised(program, penalty, budget.options.optimizer, budget))


def _optimise(request: Request, problem: Problem, budget: Budget) -> Proof:
    """The first attempt that ends on an optimum; or else the best point, with the best bound."""
    proofs = []
    for taming in _tamings(request, problem):
        with np.errstate(all="ignore"):  # the certificate judges whatever comes of an overflow
            proofs.append(_attempt(request, problem, taming, budget))
        if proofs[-1].error < np.inf or budget.spent:
            break
    best = _best(proofs)
    finished = best.finished(problem, _COEF_ERROR) or budget.spent or not budget.options.rational
    if finished or not (exact := rational_optimum(request, np.nan_to_num(best.coef), budget)):
        return best
    rounding = EPS * np.median(request.rows.magnitudes(np.arange(len(request.y)), exact.coef))
    if best.objective < exact.objective and rounding > TOLERANCE * np.abs(request.y).max():
        exact = exact._replace(error=np.inf)  # coefficients so large that rounding them spoils the fit
    return _best([best, exact])


def _best(proofs: list[Proof]) -> Proof:
    """The best point, with the best bound."""
    best = min(proofs, key=lambda proof: (proof.error, proof.objective))
    bound = max(proofs, key=lambda proof: (proof.lower_bound, proof is best))
    return best._replace(dual=bound.dual, lower_bound=min(bound.lower_bound, best.objective))


def _tamings(request: Request, problem: Problem) -> list[tuple]:
    """Limits on the responses, with factors on the weights, to try in turn. The last changes nothing."""
    sizes = np.sort(np.abs(request.y[request.y != 0])) if request.y.any() else np.ones(1)
    middle, small = sizes[(len(sizes) - 1) // 2], sizes[len(sizes) // 50]  # most responses may be extreme
    typical = [size for size in (middle, middle * _EXTREME, small) if sizes[-1] / _EXTREME > size]
    limits = [*dict.fromkeys(power_of_two(_TAMED * size) for size in typical), np.inf]
    plain = [(limit, None) for limit in limits]
    relief = _relief(problem)
    return plain if relief is None else [(np.where(relief < 1, np.inf, limits[0]), relief), *plain]


def _relief(problem: Problem) -> np.ndarray | None:
    """Powers of two that cap the extreme rows, if there are some, and few enough to be fitted exactly."""
    count, terms = problem.rows.shape
    probe = np.sort(np.abs(problem.rows.take(np.arange(0, count, 1 + count // _PROBE))), axis=0)
    middles = probe[len(probe) - 1 - np.count_nonzero(probe, axis=0) // 2, np.arange(terms)]
    units = 1 / np.where(middles > 0, middles, np.inf)  # of each column's typical nonzero entry
    if count < terms or (problem.column_sums * units).max() < _EXTREME * np.sqrt(count):
        return None
    sizes = problem.rows.magnitudes(np.arange(count), units) / terms
    excess = np.maximum(sizes / max(_TAMED, _OUTWEIGH * count), 0.75)
    return np.ldexp(1.0, -np.frexp(excess)[1]) if 0 < np.count_nonzero(excess >= 1) <= terms else None


def _attempt(request: Request, problem: Problem, taming: tuple, budget: Budget) -> Proof:
    """Solve and certify a stand-in with no more weight or columns, whose bound holds for the request."""
    (count, terms), (limit, relief) = request.rows.shape, taming
    posed = request if relief is None else request._replace(factor=request.factor * relief)
    target = posed.factor * np.clip(request.y, -limit, limit)
    stand_in, widen = narrowed(problem if relief is None else posed.folded()._replace(start=problem.start))
    if terms > count:
        posed = Request(stand_in.rows, stand_in.target, np.ones(count), stand_in.low, stand_in.penalty)
    clipped = stand_in._replace(target=target)
    point = _search(clipped, budget)
    proof = certify(posed, stand_in, point)
    if not proof.finished(stand_in, ALLOWED_ERROR) and not budget.spent:
        proof = _best([proof, certify(posed, stand_in, polished(clipped, point))])
    if not proof.lower_bound and not proof.finished(stand_in, np.inf):
        proof = _best([proof, certify(posed, stand_in, balanced(clipped, point))])
    point = Point(widen(proof.coef), proof.dual if relief is None else proof.dual * relief)
    return proof if stand_in is problem else carried_over(request, problem, point, proof)


def _search(problem: Problem, budget: Budget) -> Point:
    """The float64 phases, on distinct rows and a target of about 1."""
    unit = power_of_two(np.abs(problem.target).max())
    start = None if problem.start is None else problem.start / unit
    scaled = problem._replace(target=problem.target / unit, penalty=problem.penalty * unit, start=start)
    reduced, repeat = merged(scaled)
    count, terms = reduced.rows.shape
    reduced, widen = narrowed(reduced) if count < len(problem.target) else (reduced, np.asarray)
    repays = count >= 7 * terms + 1000 and count * (terms**2 + 3000) >= 10**7  # measured break-even points
    options = budget.options
    smooth = repays if options.smooth is None else options.smooth and tall(count, terms)
    smooth = smooth or options.optimizer is not None or not options.exact
    empty = not (reduced.target.any() and reduced.column_sums.any())
    point = smooth_then_exact(reduced, budget) if smooth and not empty else interior_point(reduced, budget)
    return Point(widen(point.coef) * unit, repeat(point.dual))
