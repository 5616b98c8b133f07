"""Proposition 9 and Remark 10: polynomials for a random translate of f, on a bounded marginal."""

import functools
import math
from itertools import product

import numpy as np
from flint import arb, arb_poly

from ...checks import Checks, Comparison, Floats, Sides, applies, judge, single, sweep
from ...core import Estimate, require
from ...core.arb_numbers import float_bounds, refine, working_precision
from ...integrate.gaussian.normal import PEAK
from ...measures import UniformBall
from ..constructions.degrees import sharp_rho
from ..constructions.exact import StepFunction, series_errors, working_bits
from ..constructions.exp_taylor import sufficient_terms
from ..support.cases import ON_BOUNDARY, ROWS, TRIALS, Own, class_area, mean_estimate, translation_error
from ..support.remainder import mean_remainder
from ..support.taylor_distance import ON_THE_LINE, subjects

DEGREE_CONSTANT, COEFFICIENT_CONSTANT = 273, 10_000
LARGEST_EXACT_ALPHA = 100
MOST_EVALUATED_TERMS = 1000
DRAWS_TIMES_EPS = 100  # which makes the interval of the evaluated error about eps/4 to each side
ERROR = "E_z E_x |p_z(x) - f(x + sigma z)| <= eps for Eq. (3) with arcsin(rho) = sqrt(pi/32) eps / Gamma"
SIZE = "(Gamma/eps)^4 (R/sigma)^2 log(1/eps)"


@functools.lru_cache(maxsize=256)
def _terms_and_distance(alpha: float, eps: float) -> tuple[int, float]:
    """Terms with which Eq. (3) is within eps / 2 of the smoothed concept, and how near that makes it."""
    if alpha > LARGEST_EXACT_ALPHA:  # a few terms more, among so many, make the proved bound negligible
        return int(sufficient_terms(alpha, eps / 1e4)), eps / 1e4
    terms = int(sufficient_terms(alpha, eps / 2))
    return terms, float_bounds(refine(lambda: mean_remainder(arb(alpha), terms), bits=30))[1]


def _largest_coefficient(steps: StepFunction, rho: float, terms: int) -> arb:
    """The log of the largest monomial coefficient of Eq. (3) at z = 0.

    p(u) = sum_b (-u^2/2)^b / b! times the first m - b terms of e^(u^2/2) G(u), with u = x / rho.
    """
    growth = arb_poly([0 if n % 2 else 1 / (2 ** (n // 2) * arb.fac_ui(n // 2)) for n in range(terms)])
    moments = (growth * arb_poly(steps.taylor_coefficients(arb(0), rho, terms))).coeffs()
    p = arb_poly([])
    for b in reversed(range(terms)):
        p = p * arb_poly([0, 0, arb(-1) / (2 * b + 2)]) + arb_poly(moments[: terms - b])
    return functools.reduce(arb.max, (abs(c) / arb(rho) ** n for n, c in enumerate(p.coeffs()))).log()


def evaluated_error(steps: StepFunction, points: np.ndarray, rho: float, terms: int, seed: int) -> Estimate:
    """E|p_z(x) - f(x + z)| for Eq. (3) itself, with one z for each of the independent points x."""
    errors, noise = [], np.random.default_rng([seed, 2]).normal(size=len(points))
    with working_precision(working_bits(abs(points).max() / rho)):
        for x, z in zip(points.tolist(), noise.tolist(), strict=True):
            center = (1 - arb(rho) ** 2).sqrt() * z
            distance = series_errors("taylor", steps, center, rho, [x], terms)[0][-1]
            sign = steps.right * (-1) ** sum(place > x + z for place in steps.places)
            errors.append(abs(float(steps.smoothed(center + x, rho) + distance) - sign))
    return mean_estimate(np.array(errors))


def _polynomial_checks(own: Own, radius: float, sigma: float, eps: float) -> Checks:
    """The polynomial itself, in units of sigma, for concepts of one variable and few enough terms."""
    errors, sizes, draws = [], [], int(DRAWS_TIMES_EPS / eps)
    for subject in subjects(own.concept):
        steps, area = subject.steps, max(class_area(subject.concept), PEAK)
        rho, size = sharp_rho(area, eps / 2), (area / eps) ** 4 * (radius / sigma) ** 2 * -math.log(eps)
        terms = int(sufficient_terms(radius / (sigma * rho), eps / 2))
        if steps is None or terms > MOST_EVALUATED_TERMS or draws > ROWS:
            continue
        at = {"concept": subject.label, "sigma": sigma, "eps": eps, "degree": 2 * terms - 2}
        scaled = StepFunction(tuple(place / sigma for place in steps.places), steps.right)
        x = own.cases(UniformBall(1, radius))[0].points[:draws, 0] / sigma
        errors.append(Comparison(at, evaluated_error(scaled, x, rho, terms, own.seed), eps))
        if area * radius / sigma >= eps / 2:
            log = refine(functools.partial(_largest_coefficient, scaled, rho, terms), start=256)
            sizes.append(Comparison.product(at, log, COEFFICIENT_CONSTANT * math.log(2), {"S^2": size**2}))
    judged = functools.partial(judge, "printed", concepts=ON_THE_LINE)
    if errors:
        tested = f"The polynomial itself, in ball arithmetic, against f at {draws} draws of x and z."
        yield judged("evaluated error", ERROR, errors, tested)
    if sizes:
        statement = f"Every coefficient is at most d^({COEFFICIENT_CONSTANT} S^2), with S = {SIZE}"
        yield judged("coefficients", statement, sizes, "The logarithms of both sides, at z = 0 and d = 2.")


def checks(
    own: Own,
    eps: Floats = sweep(0.4, 0.2, 0.1, within="[1e-6, 0.5]"),
    sigma: Floats = sweep(1, 0.5, within="[1e-6, 1e6]"),
    radius: float | None = single(None, within="[1e-12, 1e6]"),
) -> Checks:
    require(not (own.marginal and radius), "radius and marginal each fix R: give only one of them")
    radius = float(own.marginal.radius) if own.marginal else radius or 1.0
    applies(
        0 < radius < math.inf,
        "the proposition is about marginals with a finite radius above 0; see proposition16",
    )
    tried = own.cases(UniformBall(own.concept.intrinsic_dim if own.concept else 2, radius))
    tried += [ON_BOUNDARY] if own.is_default else []
    areas = [max(class_area(case.concept), PEAK) for case in tried]  # no concept with a boundary has less
    errors, printed, corrected = [], [], []
    for (case, area), s, e in product(zip(tried, areas, strict=True), sigma, eps):
        rho, at = sharp_rho(area, e / 2), {"concept": case.label, "sigma": s, "eps": e}
        terms, distance = _terms_and_distance(radius / (s * rho), e)
        errors.append(
            Comparison(at, translation_error(case.concept, case.points, s, rho, distance, own.seed), e)
        )
        degree, spread = 2 * (terms - 1), {"(R/sigma)^2": (radius / s) ** 2}
        if area * radius / s >= e / 2:  # else a constant is enough
            factors = {"(Gamma/eps)^4": (area / e) ** 4, **spread, "log(1/eps)": -math.log(e)}
            printed.append(Comparison.product(at, degree, DEGREE_CONSTANT, factors))
        factors = {"(Gamma/eps)^2": (area / e) ** 2, **spread, "log(4/eps)": math.log(4 / e)}
        corrected.append(Comparison.factored(at, functools.partial(_smaller_degree, degree), factors))
    yield judge(
        "printed",
        "error",
        ERROR,
        errors,
        tested=f"The smoothing error from {TRIALS} draws, on {ROWS} points of the marginal. The interval is "
        "widened by the distance from p_z to the smoothed concept, as Eq. (4) bounds it. Values of sigma "
        "other than 1 are Remark 10.",
        axis="eps",
    )
    of_degree = functools.partial(judge, tested="The degree of the same polynomials.", axis="eps")
    if printed:
        yield of_degree("printed", "degree", f"Its degree is at most {DEGREE_CONSTANT} {SIZE}", printed)
    statement = "Its degree is at most 93 (Gamma R / (eps sigma))^2 + 3.3 log(4/eps)"
    yield of_degree("corrected", "degree", statement, corrected)
    yield from _polynomial_checks(own, radius, max(sigma), max(eps))


def _smaller_degree(degree: int, sharpness: float, spread: float, log: float) -> Sides:
    return degree, 93 * sharpness * spread + 3.3 * log
