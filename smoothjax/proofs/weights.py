"""The laws on the line under which a norm can be proved, in ball arithmetic.

Each has the standard coordinate t = (x - center) / scale, and ``orthonormal`` polynomials of t. Its ``terms``
span the same, and are so large that no coefficient of a polynomial in them exceeds its mean absolute value.
"""

import math

import numpy as np
from flint import arb, arb_poly, fmpq, fmpq_poly

from ..core.arb_numbers import normal_cdf, normal_pdf

Real = arb | fmpq


class UniformWeight:
    """The uniform law between the ``ends``."""

    tails: tuple[tuple[float, float], ...] = ()

    def __init__(self, ends: tuple[float, float]) -> None:
        self.ends, low, high = ends, *(fmpq(*end.as_integer_ratio()) for end in ends)
        self.center, self.scale = (high + low) / 2, (high - low) / 2  # exact, so that any precision serves

    def moments(self, start: float, end: float, origin: Real, unit: Real, count: int) -> list[arb]:
        """The integrals of the first powers of (x - origin) / unit, from ``start`` to ``end``."""
        low, high = (powers((arb(x) - origin) / unit, count + 1) for x in (start, end))
        return [(high[k] - low[k]) * unit / (2 * k * self.scale) for k in range(1, count + 1)]

    @staticmethod
    def orthonormal(degree: int) -> list[arb_poly]:
        return [arb_poly(fmpq_poly.legendre_p(k)) * arb(2 * k + 1).sqrt() for k in range(degree + 1)]

    def terms(self, degree: int) -> list[arb_poly]:
        """The coefficient of P_k in q is (2k + 1) E[q P_k], and |P_k| <= 1."""
        return [term * arb(2 * k + 1).sqrt() for k, term in enumerate(self.orthonormal(degree))]


class NormalWeight:
    """A normal law. Polynomials of the ``degree`` have next to no mass in its ``tails``."""

    def __init__(self, mean: float, deviation: float, degree: int) -> None:
        reach = deviation * (math.sqrt(2 * degree + 1) + 12)
        self.ends, self.center, self.scale = (mean - reach, mean + reach), arb(mean), arb(deviation)
        self.tails = (-math.inf, mean - reach), (mean + reach, math.inf)

    def moments(self, start: float, end: float, origin: Real, unit: Real, count: int) -> list[arb]:
        """As for the uniform law; an end may be infinite. The recurrence is integration by parts."""
        shift, ratio = (origin - self.center) / self.scale, self.scale / unit
        edges, mass = np.zeros(count, object), arb(end == math.inf)
        for x, side in ((start, -1), (end, 1)):
            if math.isfinite(x):
                t = (x - self.center) / self.scale
                mass += side * normal_cdf(t)
                edges += powers((arb(x) - origin) / unit, count) * (side * normal_pdf(t))
        found = [arb(0), mass]
        for k in range(count - 1):
            found.append(ratio * (k * ratio * found[-2] - shift * found[-1] - edges[k]))
        return found[1:]

    @staticmethod
    def orthonormal(degree: int) -> list[arb_poly]:
        terms = [arb_poly([]), arb_poly([1])]
        for k in range(degree):
            terms.append((terms[-1].left_shift(1) - terms[-2] * arb(k).sqrt()) * arb(k + 1).rsqrt())
        return terms[1:]

    def terms(self, degree: int) -> list[arb_poly]:
        """The coefficient of h_k(sqrt2 t) in q is sqrt2 E[q h_k(sqrt2 t) exp(-t^2 / 2)], and by Cramer's
        inequality in Indritz's sharp form, what multiplies q there is at most 1."""
        return [term(arb_poly([0, arb(2).sqrt()])) * arb(2).sqrt() for term in self.orthonormal(degree)]


Weight = UniformWeight | NormalWeight


def powers(x: arb, count: int) -> np.ndarray:
    """1, x, x^2 and so on."""
    return np.cumprod(np.array([arb(1)] + [x] * (count - 1)))
