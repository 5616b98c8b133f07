"""The law of a marginal that gives only its log density, and some points that show where its mass is."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ..core import require
from ..core.roots import narrow_brackets
from ..polynomials import HERMITE, Family
from ..quadrature.panels import EPS, Panels
from ..quadrature.survey import INSET, resolve, spacing
from .cells import Cells, sum_with_margin
from .law import USE_A_SAMPLE, Density, Interval, LogDensity
from .tails import NEGLIGIBLE, Tail, radial_span, radially

# Where a tail is read, in units of the bulk's width: finely while a light tail matters, and then far
# enough to tell a moment that is finite from one that is not.
_DISTANCES = np.append(np.geomspace(1e-3, 1e4, 800), np.geomspace(1.2e4, 1e40, 200))
_LINE_DISTANCES = np.union1d(_DISTANCES, 1 + np.geomspace(1e-9, 0.02, 60))  # a far bump ends just past 1
BULK_WIDTH = 4.0  # in standard deviations; a heavy tail must not stretch the cells beyond this
_QUANTILES = np.linspace(0, 1, 33)  # of the landmarks; these start the panels
_GAPS = 8  # so do the landmarks beside this many of the widest gaps, where a small bump may stand alone
_LARGEST_SLIVER = 1e-7  # the mass that may lie within a few floats of an end
_END_HALVINGS = 100  # these close in on an end to the last float, or to within 1e-30 of 0
_RAYS = 128  # directions in which a tail is read, in two or more dimensions
_MASS_CELLS = 4000  # about this many cells check a density's mass, in two or more dimensions
_LARGEST_MISFIT = 0.05  # between distribution functions; by chance, 4,096 draws pass it once in 10^8


def line_law(log_density: LogDensity, ends: Interval, landmarks: np.ndarray) -> Density:
    """The law on the line between ``ends``, from an unnormalised log density of an array of numbers.

    ``landmarks`` are points spread as the mass is, such as a sample.
    """
    bounded, finite = bool(np.isfinite(ends).all()), np.array([end for end in ends if math.isfinite(end)])
    lower, middle, upper = np.quantile(landmarks, [0.25, 0.5, 0.75])
    nearby = finite[abs(finite - middle) < BULK_WIDTH * (upper - lower)]  # as t = 0, an end keeps its digits
    center, scale = (sum(ends) / 2, np.ptp(ends) / 2) if bounded else ([*nearby, middle][0], upper - lower)
    require(upper > lower, "half of the marginal's mass is at one point, so it has no density")
    support = np.array([-1.0, 1.0]) if bounded else (np.array(ends) - center) / scale
    seen = (np.sort(landmarks, axis=None) - center) / scale
    marks, gaps = np.quantile(seen, _QUANTILES, method="nearest"), np.argsort(np.diff(seen))[-_GAPS:]
    inset = np.nan_to_num(INSET * scale * spacing(abs(support) + abs(center / scale)))

    def raw(t: np.ndarray) -> np.ndarray:
        values = log_density(np.clip(center + scale * t, *(ends + inset * [1, -1])))  # it may have a pole
        return np.where(abs(t - np.clip(t, *support)) <= INSET * EPS, values, -np.inf)

    typical = float(np.median(raw(marks)))
    require(np.isfinite(typical), f"log_density is {typical} where the marginal has its mass")
    starts = marks[[1, -2]]  # each tail starts here, and is measured by its distance to the outermost mark
    units = marks[[0, -1]] - starts
    profiles = starts[:, None] + np.outer(units, _LINE_DISTANCES)
    tails = [Tail(_LINE_DISTANCES, raw(profile)) for profile in profiles]

    def span(degree: int) -> Interval:
        radii = [max(tail.radius(degree + 1), 1.0) for tail in tails]  # a tail's length adds a degree
        outer = np.clip(starts + units * radii, *support)
        require(
            np.isfinite(outer),
            f"the marginal's moment of degree {degree} is infinite, or too near it to integrate. An error in "
            "L1 needs the moment of the polynomial's degree, and in L2 of twice that",
        )
        vanished = center + scale * outer[(outer != support) & ~(raw(outer) > -np.inf)]
        require(not len(vanished), f"the density is 0, or underflows, at {vanished}: state where it ends")
        return outer[0], outer[1]

    graded = np.ravel(starts + np.outer(2.0 ** np.arange(-2, math.log2(_DISTANCES[-1])), units))
    edges = np.unique(np.clip([*span(0), *marks, *seen[gaps], *seen[gaps + 1], *graded], *span(0)))
    panels = resolve(lambda t: np.exp(raw(t) - typical), edges)
    log_mass = typical + np.log(panels.integral(np.exp(raw(panels.nodes) - typical)))
    require(np.isfinite(log_mass), "log_density is NaN or infinite inside the marginal's support")
    slivers = np.exp(raw(support[np.isfinite(ends)]) - log_mass) * inset[np.isfinite(ends)] / scale
    require(slivers < _LARGEST_SLIVER, "the density has a pole at an end that is too strong for float64")
    highest = np.min([tail.degrees[-1] for tail in tails], where=np.isinf(support), initial=np.inf)
    law = Density(np.array([center]), float(scale), lambda t: raw(t[..., 0]) - log_mass, span, None, bounded)
    return replace(law, ends=ends, breaks=np.union1d(panels.edges, graded), moments=np.ceil(highest) - 2)


def narrowed(log_density: LogDensity, ends: Interval, landmarks: np.ndarray) -> Interval:
    """The ``ends``, moved in to where the log density turns -inf or NaN for good, if it has mass near there.

    Far out in a tail that happens by underflow, which is no end.
    """
    width, typical = np.ptp(np.quantile(landmarks, [0.25, 0.75])), np.median(log_density(landmarks))

    def is_inside(x: np.ndarray) -> np.ndarray:
        return log_density(np.asarray(x)) > -np.inf

    def found(start: float, stated: float, side: int) -> float:
        probes = start + side * width * np.append(0.0, _DISTANCES)
        probes = probes[side * probes < side * stated]
        last = np.flatnonzero(is_inside(probes)).max(initial=-1)
        if last in (-1, len(probes) - 1):
            return stated
        inside, outside = narrow_brackets(is_inside, probes[last], probes[last + 1], _END_HALVINGS)
        if not log_density(np.asarray(inside - side * width * _DISTANCES[0])) > typical - 2 * NEGLIGIBLE:
            return stated
        return 0.0 if inside * outside <= 0 else float(outside)

    return found(landmarks.min(), ends[0], -1), found(landmarks.max(), ends[1], 1)


def distribution(law: Density) -> tuple[np.ndarray, np.ndarray]:
    """A fine table of a law on the line: rising points x, and the probability below each."""
    coarse = law.edges(*law.span(0), 2)
    edges = np.unique(np.linspace(coarse[:-1], coarse[1:], 65))
    panels = Panels(edges)
    masses = np.sum(panels.weights * np.exp(law.log_density(panels.nodes[..., None])), axis=1)
    return law.at(edges[:, None])[:, 0], np.append(0.0, np.cumsum(masses))


def check_sample(law: Density, draws: np.ndarray) -> None:
    """Refuse draws on the line that do not follow the law, by Kolmogorov's distance."""
    points, below = distribution(law)
    misfit = abs(np.searchsorted(np.sort(draws[:, 0]), points) / len(draws) - below).max()
    require(misfit <= _LARGEST_MISFIT, f"draw and log_density describe different laws, {misfit:.0%} apart")


def round_law(log_profile: LogDensity, radius: float, draws: np.ndarray) -> Density:
    """A rotation-invariant law in too many dimensions to normalise. It serves only for the law of |x|."""
    dim, bounded = draws.shape[1], radius < math.inf
    scale = radius if bounded else float(np.median(np.linalg.norm(draws, axis=1)))

    def profile(r: np.ndarray) -> np.ndarray:
        return log_profile(scale * r)

    span = (lambda _: (-1.0, 1.0)) if bounded else radial_span(profile, dim)
    return Density(np.zeros(dim), scale, radially(profile), span, None, bounded)


def space_law(log_density: LogDensity, radius: float, draws: np.ndarray, isotropic: bool) -> Density:
    """The law in two or more dimensions, from a normalised log density of points (..., dim) and a sample."""
    dim, bounded, rng = draws.shape[1], radius < math.inf, np.random.default_rng(0)
    center, shape = np.zeros(dim), None
    width = float(np.median(abs(draws if bounded or isotropic else draws - draws.mean(axis=0)))) / ndtri(0.75)
    scale = radius if bounded else width
    if not (bounded or isotropic):  # coordinates in which the sample is round
        center, root = draws.mean(axis=0), np.linalg.cholesky(np.cov(draws.T))
        scale = float(np.linalg.norm(root, 2))
        shape = root / scale
    log_volume = dim * math.log(scale) + (0.0 if shape is None else np.linalg.slogdet(shape)[1])

    def standard(t: np.ndarray) -> np.ndarray:
        return log_density(law.at(t)) + log_volume

    def span(degree: int) -> Interval:
        end = 1.0 if bounded else tail.radius(degree + dim)
        require(end < np.inf, f"the marginal's moment of degree {degree} is infinite; lower the degree")
        return -end, end

    spread = width / scale if bounded else 1.0

    def family(power: int) -> tuple[Family, float]:
        return HERMITE, spread * power**-0.5

    own = radially(lambda r: standard(r[..., None] * np.eye(dim)[0])) if isotropic else standard
    law = Density(center, scale, own, span, family, bounded, BULK_WIDTH * spread, shape=shape)
    rays = rng.standard_normal((_RAYS, dim))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    tail = Tail(_DISTANCES, standard(_DISTANCES[:, None, None] * rays).max(axis=1))
    cells = Cells.grid(law, law.radius(0), round(_MASS_CELLS ** (1 / dim)))
    mass, margin = sum_with_margin(cells.random(4, rng)[1])
    require(
        abs(mass - 1) <= 2 * margin + 1e-6 and margin < 0.02,
        f"log_density integrates to {mass:.4g} +- {margin:.1g}. In two or more dimensions it must be "
        f"normalised, and not heavy-tailed; otherwise {USE_A_SAMPLE}",
    )
    return law
