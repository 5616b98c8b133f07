"""From (Gamma, R, sigma, eps) to the noise rate and the degree that the proofs ask for."""

import math
from dataclasses import dataclass

from ...core import as_number, as_positive, require
from ...measures.marginal import as_dim
from .bounds import METHODS, proved_degree

MAX_ALPHA = 1e12


@dataclass(frozen=True)
class Route:
    """One argument's ``rho``, its ``alpha`` = radius / (sigma rho), and the degree of each polynomial."""

    rho: float
    alpha: float
    taylor: int
    hermite: int
    chebyshev: int


@dataclass(frozen=True, repr=False)
class DegreeBound:
    """The three routes of ``degree_bound``."""

    printed: Route
    sharp: Route
    smoothed: Route

    def __repr__(self) -> str:
        rows = [["route", "rho", "alpha", *METHODS]] + [
            [name, f"{route.rho:.3g}", f"{route.alpha:.3g}", *(f"{getattr(route, m):,}" for m in METHODS)]
            for name, route in vars(self).items()
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
        )


def printed_rho(area_bound: float, eps: float) -> float:
    """The largest rho with 2 sqrt(pi rho) Gamma <= eps: Lemma 12 as printed."""
    return min(1.0, eps / (2 * math.sqrt(math.pi) * area_bound)) ** 2


def sharp_rho(area_bound: float, eps: float) -> float:
    """The largest rho with 2 sqrt(2/pi) arcsin(rho) Gamma <= eps: Lemma 12 as corrected."""
    return math.sin(min(math.pi / 2, eps * math.sqrt(math.pi / 8) / area_bound))


def degree_bound(area_bound: float, radius: float, sigma: float, eps: float, *, dim: int = 1) -> DegreeBound:
    """Degrees proved to reach L1 error ``eps`` for any concept of F(dim, area_bound) on |x| <= radius.

    ``.printed`` and ``.sharp`` approximate f(x + sigma z), as Proposition 9 does. They spend eps / 2 on
    Lemma 12, as printed (rho = eps^2 / (16 pi Gamma^2)) or as corrected (rho near eps / (3.2 Gamma)), and
    eps / 2 on the polynomial. ``.smoothed`` approximates E_z f(x + sigma z), which is all that learning
    needs: there rho = 1, and the surface area plays no part.

    Each has ``.rho``, ``.alpha`` and the degrees ``.taylor`` (Eq. (3), by the repaired Lemma 14),
    ``.hermite`` and ``.chebyshev``. Only the last depends on ``dim``.

    >>> sj.degree_bound(sj.surface_area_bound(sj.Halfspace([1.0], 0.0)), radius=1, sigma=1, eps=0.1).sharp
    Route(rho=0.0784..., alpha=12.74..., taylor=1404, hermite=..., chebyshev=...)
    """
    given = {"area_bound": area_bound, "radius": radius, "sigma": sigma, "eps": eps}
    area_bound, radius, sigma, eps = (as_number(as_positive(v, name), name) for name, v in given.items())
    dim = as_dim(dim)

    def route(rho: float, budget: float) -> Route:
        require(
            radius <= MAX_ALPHA * sigma * rho,
            f"radius / (sigma rho) is over the limit of {MAX_ALPHA:g} at rho = {rho:.3g}; raise eps or sigma",
        )
        alpha = radius / (sigma * rho)
        return Route(rho, alpha, *(proved_degree(method, alpha, budget, dim) for method in METHODS))

    return DegreeBound(
        route(printed_rho(area_bound, eps / 2), eps / 2),
        route(sharp_rho(area_bound, eps / 2), eps / 2),
        route(1.0, eps),
    )
