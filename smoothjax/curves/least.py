"""The least degree that reaches an error, for one setting or a sweep of them."""

import math
from typing import Any

import jax
import numpy as np

from ..best.host import concrete_target
from ..best.targets import Domain, Norm, UserFunction
from ..core import Estimate, as_flag, as_host, as_number, require, warn_caller
from ..core.types import ArrayLike
from .methods import MAX_DEGREE, CurveProblem, Optimum, Sandwich, as_smoothing, is_reliable
from .records import settings_of, swept
from .sweep import DegreeSweep

_LAST_UNPROVED_DEGREE = 200  # with no proved degree to stop at, a search for the least degree stops here
_GROWTH_ON_LINE, _GROWTH_IN_SPACE = 2.0, 1.4  # of the degree tried; either about doubles the terms
_LEAST_PROGRESS = 0.1  # the share of a bracket that an interpolated guess must cut off
_TIE = 1e-12  # relative: on finitely many points an error is often eps exactly, which rounding cannot decide


class _OutOfReach(ValueError):
    """Precision, or the limit on the degree, gave out before eps was reached."""


@as_host()
def least_degree(
    fn: UserFunction,
    eps: ArrayLike,
    marginal: Domain,
    *,
    sigma: ArrayLike | None = None,
    rho: ArrayLike | None = None,
    z: ArrayLike | None = None,
    rate: ArrayLike | None = None,
    method: str = "best",
    norm: Norm = "l1",
    side: Sandwich | None = None,
    breaks: jax.typing.ArrayLike | None = None,
    effort: float = 1.0,
    seed: int = 0,
    with_error: bool = False,
) -> Any:
    """The least degree at which a method's error is at most ``eps``, to twelve digits.

    For ``"best"``, the dual bound shows that no polynomial of lower degree will do. The errors of the other
    methods can rise before they fall, so theirs is the degree from which the error stays within ``eps``.
    If the numbers cannot rule out a lower degree there is a warning.

    Args:
        fn: As in `error_curve`.
        eps: The error to reach. It or one of the noises may be a sequence, which is swept.
        marginal: A marginal, or a pair (low, high) for the uniform one on that interval.
        sigma: As in `error_curve`.
        rho: As in `error_curve`.
        z: As in `error_curve`.
        rate: As in `error_curve`.
        method: ``"taylor"``, ``"hermite"``, ``"chebyshev"`` or ``"best"``.
        norm: As in `best_polynomial`.
        side: As in `error_curve`. ``"both"`` gives the sandwiching degree.
        breaks: As in `best_polynomial`.
        effort: As in `error_curve`.
        seed: As in `error_curve`.
        with_error: Whether to return an `Estimate`, whose ``low`` is the least degree not ruled out, in
            place of the warning.

    Returns:
        The degree. A sweep gives a `DegreeSweep`, in which a degree that is out of reach is NaN.

    Raises:
        ValueError: Precision, or the limit on the degree, gives out before ``eps`` is reached.

    Examples:
        >>> sj.least_degree(lambda t: jnp.exp(-t), 1e-6, (0, 10), norm="sup")
        12
        >>> f = sj.Halfspace([1.0], 0.3)
        >>> sj.least_degree(f, 1e-3, sj.UniformBall(1, 2.0), sigma=1.0, method="taylor")
        36
        >>> sj.least_degree(f, 0.9, sj.Gaussian(1), side="both")
        14
    """
    with_error = as_flag(with_error, "with_error")
    name, cases = swept(eps=eps, sigma=sigma, rho=rho, rate=rate)
    for case in cases:  # before any of the work
        target = as_number(case["eps"], "eps")
        require(0 < target < math.inf, f"eps must be positive and finite, not {target}")
        as_smoothing(fn, case["sigma"], case["rho"], z, case["rate"])
    found: list[Estimate] = []
    for case in cases:
        if name != "eps" or not found:
            shifted, noise = as_smoothing(fn, case["sigma"], case["rho"], z, case["rate"])
            problem = CurveProblem(
                concrete_target("least_degree", shifted, marginal, breaks), noise, norm, effort, seed, side
            )
            search = _Search(problem, method)
        where = f" at {name} = {case[name]:g}" if name else ""
        try:
            with problem.fitter.blas_threads():
                least = search.least(case["eps"], next((e.value for e in reversed(found) if e.value > 0), 0))
        except _OutOfReach as error:
            if not name:
                raise ValueError(*error.args) from None
            warn_caller(f"the degree{where} is NaN: {error}")
            least = Estimate(math.nan, math.nan, math.nan)
        if not with_error and least.low < least.high < math.inf:
            known = f"degree {least.high} reaches {case['eps']:g}; only those below {least.low} are ruled out"
            warn_caller(f"inconclusive{where}: {known}")
        found.append(least)
    if not name:
        return least if with_error else least.value
    settings = settings_of(fn, marginal, norm, seed, side, **case | {name: None}, z=z, breaks=breaks)
    degrees, low = np.array([(least.value, least.low) for least in found]).T
    return DegreeSweep(
        name, np.array([case[name] for case in cases]), degrees, low, settings | {"method": method}
    )


class _Search:
    """The least degrees of one target. What is learnt for one eps serves the next."""

    def __init__(self, problem: CurveProblem, method: str) -> None:
        problem.check_method(method)
        self.problem, self.method = problem, method
        self.fits: dict[int, Optimum] = {}

    def least(self, eps: float, guess: int) -> Estimate:
        """From the least degree not ruled out to the least shown to reach ``eps``."""
        eps = float(eps) * (1 + _TIE)
        return self._least_best(eps, guess) if self.method == "best" else self._least_constructed(eps)

    def _least_best(self, eps: float, guess: int) -> Estimate:
        first = self._fit(0)
        is_undecidable = first.error.low < first.error.high == math.inf or (
            first.constant and first.error.value <= eps < first.error.high
        )
        if is_undecidable:  # the fitter has warned
            return Estimate(0, 0, math.inf)
        while (degree := self._next_degree(eps, guess)) is not None:
            self._fit(degree)
        enough = min(degree for degree, fit in self.fits.items() if fit.error.high <= eps)
        ruled_out = max((degree for degree, fit in self.fits.items() if fit.lower_bound > eps), default=-1)
        error = self.fits[enough].error
        return Estimate(enough, ruled_out + 1, enough, error.evidence, error.confidence)

    def _fit(self, degree: int) -> Optimum:
        if degree not in self.fits:
            self.fits[degree] = self.problem.optimum(degree, share_up_to=max(self.fits, default=0))
        return self.fits[degree]

    def _next_degree(self, eps: float, guess: int) -> int | None:
        """The degree to try next: upward until one is enough, and then inside the bracket."""
        errors = {degree: float(fit.error.high) for degree, fit in self.fits.items()}
        enough = min((degree for degree in errors if errors[degree] <= eps), default=None)
        if enough is None:
            last, top = max(errors), int(min(self.problem.top_degree(), self.problem.bits))
            reliable = is_reliable(self.fits[last].error)
            if last >= top and self.fits[last].lower_bound == math.inf:
                raise _OutOfReach(f"no polynomial up to degree {last} stays on that side of the function")
            if last >= top or not reliable:
                no_moment = last == self.problem.last_moment
                cause = "the marginal's lack of higher moments" if no_moment else "the limit on the degree"
                raise _OutOfReach(
                    f"the error is still up to {errors[last]:.3g} at degree {last}, where "
                    f"{cause if reliable else 'rounding or sampling'} ends the search"
                )
            growth = _GROWTH_ON_LINE if self.problem.fitter.law.dim == 1 else _GROWTH_IN_SPACE
            return min(top, max(int(guess), int(growth * last) + 2))
        short = max((degree for degree in errors if degree < enough), default=-1)
        if enough - short == 1:
            return None
        if errors[short] == math.inf or (short and math.isclose(errors[short], errors[0])):  # no trend yet
            return (short + enough) // 2
        drop = math.log(errors[short] / eps) / math.log(errors[short] / max(errors[enough], 1e-300))
        share = min(max(drop, _LEAST_PROGRESS), 1 - _LEAST_PROGRESS)
        return min(short + math.ceil(share * (enough - short)), enough - 1)

    def _least_constructed(self, eps: float) -> Estimate:
        problem = self.problem
        proved = problem.proved_degree(self.method, eps)
        top = int(
            min(proved, MAX_DEGREE if proved < math.inf else _LAST_UNPROVED_DEGREE, problem.last_moment)
        )
        error, bound, _ = problem.constructed(self.method, np.arange(top + 1))
        reached = np.fmin(error.high, bound) <= eps
        if not reached.any():
            raise _OutOfReach(
                f"the {self.method} polynomial is not shown to reach {eps:g} by degree {top}: it has not "
                "converged, or precision gives out first"
            )
        last = np.flatnonzero(reached)[-1]
        low = int(np.flatnonzero(error.low[:last] > eps).max(initial=-1)) + 1
        high = int(np.flatnonzero(~reached[:last]).max(initial=-1)) + 1
        return Estimate(high, low, high, error.evidence, error.confidence)
