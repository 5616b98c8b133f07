"""An exact certificate on finitely many points: the problem in fractions, its proof, and the file of both."""

import collections
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import cast

import numpy as np
from flint import arb, fmpq

from ...check_certificate import SYMMETRISATION, bounds, table
from ...core import Estimate, require
from ...core.arb_numbers import float_bounds, working_precision
from ...core.files import write_atomically
from ...measures import Atoms, Empirical
from ...measures.discrete import Binomials
from ...polynomials import term_count
from ...smoothing import SmoothedFunction
from ...solver.rational import over_one_denominator
from ..fitter import Fitter
from ..host import OnHost
from ..interpolated import host_function
from ..points.cube import on_blocks
from ..points.search import search
from ..rules import Rule
from ..targets import POWERS, SIGNS, Domain, Fit, Side, UserFunction, values_of
from ..terms import weighted_terms
from .rational import exact_optimum

MAX_ENTRIES = 2 * 10**6  # points x terms
MAX_FLIP_WORK = 6 * 10**10  # points x bits^2 x the bits of the rate's denominator: about half a minute
_SHAKE = 1e-6  # of the error
_SIMPLE = 10**6  # the largest denominator of a fraction that a float may stand for


@dataclass(frozen=True, eq=False, repr=False)
class ExactCertificate:
    """The ``problem`` as its file states it, and bounds on its least error: for L2, on the square of that.

    ``polynomial`` maps the powers of a monomial to its coefficient, and ``witness`` has each point's mass.
    """

    problem: dict[str, object]
    polynomial: dict[tuple[int, ...], Fraction]
    witness: list[Fraction]
    lower: Fraction
    upper: Fraction

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON, with a line for each field."""
        numerators, denominator = over_one_denominator(list(self.polynomial.values()))
        lower, upper, common = _texts([self.lower, self.upper, denominator])
        proof = {"lower": lower, "upper": upper, "powers": list(self.polynomial), "denominator": common}
        proof |= {"numerators": _texts(numerators), "witness": _texts(self.witness)}
        problem, rest = (
            ",\n".join(f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items())
            for fields in (self.problem, proof)
        )
        write_atomically(path, f'{{"problem": {{\n{problem}}},\n{rest}}}\n')


def certified_on_atoms(
    fitter: Fitter, fn: UserFunction, degree: int, marginal: Domain, side: Side | None
) -> tuple[Fit, ExactCertificate]:
    """The fit, with the numbers of the exact optimum, which the referee's checker has confirmed."""
    law, norm = cast(Atoms, fitter.law), fitter.norm
    entries = len(law.points) * term_count(law.dim, degree)
    require(entries <= MAX_ENTRIES, f"certify=True takes {MAX_ENTRIES:,} points x terms, not {entries:,}")
    is_cube = isinstance(law, Binomials)
    stated, source = _on_cube(fitter, fn) if is_cube else (_on_points(law, marginal), fitter.fn)
    known = source.estimate(law.points)
    problem = {"norm": norm, "side": side, "degree": degree} | stated | {"values": _texts(known.value)}
    fit, listed, sign = fitter(degree, side=side), table(problem), int(SIGNS[side]) if side else 0
    residual = _untied_residual(fitter, fit, 0 if norm == "sup" else sign)
    terms, denominator, witness = exact_optimum(listed, degree, norm, sign, residual)
    lower, upper = bounds(problem, *listed, terms, denominator, witness)
    with working_precision(128):
        ends = [arb(fmpq(*end.as_integer_ratio())).root(POWERS[norm]) for end in (lower, upper)]
    error = Estimate(float(ends[1]), float_bounds(ends[0])[0], float_bounds(ends[1])[1], "certified")
    if noise := float(known.error.max()):  # the file has the values as computed; the interval allows for that
        error = error.widened(2 * noise).clip(0.0)
    if known.confidence:
        error = error.replace(evidence=known.evidence, confidence=known.confidence)
    polynomial = {tuple(powers): Fraction(numerator, denominator) for powers, numerator in terms if numerator}
    fit = fit._replace(error=error, lower_bound=error.low)
    return fit, ExactCertificate(problem, polynomial, witness, lower, upper)


def _untied_residual(fitter: Fitter, fit: Fit, sign: int) -> np.ndarray:
    """That of a fit to slightly shaken values. Without ties, it shows a vertex that is nearly always best."""
    law, basis, degree = cast(Atoms, fitter.law), fit.polynomial.basis, fit.polynomial.degree
    values = np.random.default_rng(0).normal(fitter.fn(law.points), _SHAKE * fit.error.high)
    rule = Rule(None, fitter.norm, law.points, law.log_weights, values)
    with np.errstate(over="ignore", invalid="ignore"):  # at points whose weight underflows
        terms = weighted_terms(basis, law.points, degree, rule.log_weight * (not sign))
        return values - values_of(search(rule, basis, terms, sign).polynomial, law.points)


def _on_points(law: Atoms, marginal: Domain) -> dict[str, object]:
    """The rows of an `Empirical` are merged and weighted again, without rounding."""
    given = marginal if isinstance(marginal, Empirical) else law
    sizes = np.ones(len(given.points)) if given.weights is None else np.asarray(given.weights)
    masses: dict[tuple[float, ...], Fraction] = collections.defaultdict(Fraction)
    for point, size in zip(np.asarray(given.points).tolist(), sizes.tolist(), strict=True):
        masses[tuple(point)] += Fraction(size)
    points, total = law.points.tolist(), sum(masses.values())
    require(len(points) == sum(map(bool, masses.values())), "a weight underflows beside the largest")
    weights = _texts(masses[tuple(point)] / total for point in points)
    return {"points": list(map(_texts, points)), "weights": weights}


def _on_cube(fitter: Fitter, fn: UserFunction) -> tuple[dict[str, object], OnHost]:
    """The cube and its blocks, and the function of their sums before any flips."""
    target, source, rate = fitter.target, fitter.fn, Fraction(0)
    law, frame = cast(Binomials, target.law), np.eye(target.law.dim) if target.frame is None else target.frame
    if isinstance(fn, SmoothedFunction) and fn._noise.flips and fn.noise < 1:
        plain = on_blocks(target._replace(fn=fn._in_dim(frame.shape[1]).concept, frame=None), law)
        source, rate = host_function(plain), _simplest(float(fn.noise))
    work = len(law.points) * sum(size**2 for size in law.sizes) * (rate.denominator - 1).bit_length()
    require(work <= MAX_FLIP_WORK, f"flips at the rate {rate} take too long to certify in so many bits")
    blocks = [[int(row[i]) * (i + 1) for i in np.flatnonzero(row).tolist()] for row in np.asarray(frame)]
    cube = {"bits": frame.shape[1], "bias": str(_simplest(law.bias)), "flip_rate": str(rate)}
    return cube | {"blocks": blocks, "symmetrisation": SYMMETRISATION}, source


def _simplest(number: float) -> Fraction:
    """1/10 for 0.1: a simple fraction that rounds to the float, or else the float's own value."""
    simple = Fraction(number).limit_denominator(_SIMPLE)
    return simple if float(simple) == number else Fraction(number)


def _texts(numbers: Iterable[float | Fraction]) -> list[str]:
    """Exactly. Python's own ``str`` refuses a long integer."""
    return [str(fmpq(*number.as_integer_ratio())) for number in numbers]
