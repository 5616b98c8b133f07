"""The weighted sample: scrambled Sobol points in boxes of the unit cube, with the error of their sums."""

import numpy as np
from jaxtyping import Float
from scipy.special import stdtrit

from ..core import Estimate
from ..core.blocks import block_size, map_blocks

CONFIDENCE = 0.999  # high enough that a curve of many degrees rarely has one interval that misses
_TILTS, _TILTED = (
    6,
    0.4,
)  # the rates for each sum, of which none is 0; and the share of the points that they get
_SOBOL_AXES = 64  # along further axes, Sobol's points cost much and do no better than random ones


class Strata:
    """Boxes from ``low`` to ``high`` that fill the unit cube, each with about its ``wanted`` points.

    Every box gets Sobol points of its own, in several independent copies. The copies of a box differ by
    chance alone, so together the many boxes give a precise variance from a few copies.
    """

    def __init__(self, low: Float[np.ndarray, "boxes dim"], high: np.ndarray, wanted: np.ndarray) -> None:
        self.low, self.widths = low, high - low
        self.counts = 2 ** np.rint(np.log2(np.maximum(wanted, 1))).astype(int)
        self.starts = np.cumsum(self.counts) - self.counts
        self.log_volumes = np.repeat(np.log(self.widths).sum(axis=1) - np.log(self.counts), self.counts)

    def draw(self, rng: np.random.Generator, reach: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """One copy, box after box, and the log of the volume that each point stands for.

        With a ``reach``, some points are `_tilted` by up to so many standard deviations.
        """
        points = rng.random((len(self.log_volumes), self.low.shape[1]))
        even = points[:, :_SOBOL_AXES]
        for count in np.unique(self.counts).tolist():
            starts = self.starts[self.counts == count]
            even[starts[:, None] + np.arange(count)] = sobol_points(rng, len(starts), count, even.shape[1])
        log_volumes = self.log_volumes + (_tilted(points, reach, rng) if reach else 0.0)
        for box, low, widths in zip(np.split(points, self.starts[1:]), self.low, self.widths, strict=True):
            box *= widths
            box += low
        return points, log_volumes


def _tilted(points: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
    """Move some uniform points along all the axes at once, and give the logs of weights that make up for it.

    In many dimensions no random point has an unusual sum of its coordinates, or of their distances from the
    middle, though powers of those sums have their mass there. So these terms get exponential densities too.
    """
    dim = points.shape[1]
    rates = np.linspace(-reach, reach, _TILTS) * np.sqrt(12 / dim)
    shares = np.append(np.full(2 * _TILTS, _TILTED / 2 / _TILTS), 1 - _TILTED)
    kinds = rng.choice(len(shares), len(points), p=shares)
    for kind, rate in enumerate(rates):
        along, across = kinds == kind, kinds == kind + _TILTS
        points[along] = np.log1p(points[along] * np.expm1(rate)) / rate
        offsets = 2 * points[across] - 1
        points[across] = (1 + np.sign(offsets) * np.log1p(abs(offsets) * np.expm1(rate)) / rate) / 2
    sums = map_blocks(
        lambda u: np.array([u.sum(axis=1), abs(2 * u - 1).sum(axis=1)]).T, block_size(dim), points
    )
    log_ratios = sums[..., None] * rates - dim * np.log(np.expm1(rates) / rates)
    return -np.log(np.exp(log_ratios).mean(axis=(1, 2)) * _TILTED + 1 - _TILTED)


def mean_of_copies(sums: Float[np.ndarray, "copies boxes ..."]) -> Estimate:
    """The integral that each copy's sums add up to, with Welch and Satterthwaite's interval."""
    copies, unit = len(sums), abs(sums).max(axis=(0, 1)) + 1e-300  # the unit keeps the squares in range
    variances = (sums / unit).var(axis=0, ddof=1) / copies + 1e-100
    freedom = (copies - 1) * variances.sum(axis=0) ** 2 / (variances**2).sum(axis=0)
    margin = stdtrit(freedom, (1 + CONFIDENCE) / 2) * unit * np.sqrt(variances.sum(axis=0))
    return Estimate.around(sums.sum(axis=(0, 1)) / copies, margin, "statistical", CONFIDENCE)


def antithetic_gauss(edges: np.ndarray | None, count: int, is_anti: bool) -> tuple[np.ndarray, np.ndarray]:
    """About ``count`` nodes and their weights: Gauss's rule on each piece between the ``edges``, or Laurie's
    anti-Gaussian rule, which has one node more and nearly the opposite error.

    With no edges it is Hermite's, for an integrand that falls like the standard normal density.
    """
    each = count if edges is None else count // (len(edges) - 1)
    k = np.arange(1, each + is_anti)
    squares = (1 + (k == each)) * (k if edges is None else k**2 / (4 * k**2 - 1))
    nodes, vectors = np.linalg.eigh(np.diag(np.sqrt(squares), -1))
    if edges is None:
        return nodes, vectors[0] ** 2 * np.sqrt(2 * np.pi * np.exp(nodes**2))
    widths = np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * (1 + nodes) / 2).ravel(), (widths * vectors[0] ** 2).ravel()


def sobol_cells(count: int, dim: int) -> np.ndarray:
    """The first ``count`` Sobol points, times ``count``. In the plane they need no table of directions."""
    if dim > 2:
        from scipy.stats import qmc  # slow to import

        return (qmc.Sobol(dim, scramble=False).random(count) * count).astype(np.intp)
    cells, first, second = np.zeros((1, 2), np.intp), count // 2, count // 2
    while first:
        cells = np.vstack([cells, cells[::-1] ^ [first, second]])
        first, second = first // 2, second ^ (second // 2)
    return cells


def sobol_points(rng: np.random.Generator, copies: int, count: int, dim: int) -> np.ndarray:
    """Independently randomised copies of the first ``count`` Sobol points, (copies, count, dim).

    Every point is uniform on the open unit cube, and ``count`` must be a power of two. This is Owen's
    nested scrambling, which SciPy lacks: unlike the linear kind, its errors are close to normal, so a few
    copies give a sound interval. In one dimension a copy is a shifted grid, the better rule there.
    """
    if dim == 1:
        cells, places = np.arange(count)[:, None], rng.random((copies, 1, 1))
    else:
        original = sobol_cells(count, dim)
        # Each binary digit is flipped by a coin that belongs to the digits before it: a node of a tree.
        coins = rng.integers(2, size=(copies, count, dim), dtype=np.int32)
        cells, places = np.tile(original, (copies, 1, 1)), rng.random((copies, count, dim))
        for digit in range(count.bit_length() - 1):
            cells ^= coins[:, (count + original) >> (digit + 1), np.arange(dim)] << digit
    return np.clip((cells + places) / count, 2.0**-53, 1 - 2.0**-53)
