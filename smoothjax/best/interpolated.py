"""A smoothing can cost thousands of lines a point: it is then interpolated, or averaged over a few draws."""

import copy
import functools

import jax
import numpy as np
from jaxtyping import PyTree
from scipy.special import ndtri, softmax

from ..concepts.closures import with_closures_as_leaves
from ..core import Estimate
from ..core.blocks import map_blocks, map_points, spans
from ..core.program import jit
from ..core.types import AnyArray
from ..integrate.lines.directions import draw_lines
from ..integrate.mesh.tiles import unit_grid
from ..integrate.sample import sobol_points
from ..measures import Density
from ..measures.transport import Transport
from ..smoothing import SmoothedFunction
from .host import BLOCK, HostPoints, HostValues, OnHost, as_array_tree, values_at
from .targets import Target

_DRAWS, _MOST_DRAWN = 512, 2**13  # in each half of an average, at an effort of 1; and that x dimensions
_GRADIENT_BLOCKS, _GRADIENT_LINES = 16, 512  # of the points, each block with lines of its own
_GRID_POINTS = 4096  # at most, since each one is a smoothing integral
_ON_LINE = 256  # points in a block, which holds a usual grid there
_MOST_TILED = 192  # points on an axis, for a smoothed plain function in the plane
_SAMPLED_SHARE = 0.7  # of an unbounded law's extent: the mass beyond it is lost in the sampling error


class Interpolated(OnHost):
    """The interpolant at ``count`` Chebyshev points on each axis of a cube that holds the law's mass."""

    def __init__(
        self, target: Target, law: Density, radius: float, count: int, at_once: bool = False
    ) -> None:
        super().__init__(target)
        self.block = max(count**law.dim, BLOCK) if at_once else _ON_LINE if law.dim == 1 else BLOCK
        angles = np.pi * (np.arange(count) + 0.5) / count
        self.center, self.radius = law.center, radius
        self.nodes, self.barycentric = np.cos(angles), np.sin(angles) * (-1.0) ** np.arange(count)
        self.grid = self.center + radius * unit_grid(self.nodes, law.dim)
        self.table = super().estimate(self.grid).value.reshape(count, -1)
        x = _typical_points(law)[: self.block]
        own = super().estimate(x)
        self.noise = own.replace(value=np.sqrt(np.mean((own.error + abs(self(x) - own.value)) ** 2)))

    def __call__(self, x: HostPoints) -> HostValues:
        def values(rows: np.ndarray) -> np.ndarray:
            first, rest = self._cardinals(rows)
            return np.sum(first @ self.table * rest, axis=1)

        return map_blocks(values, BLOCK, x.reshape(-1, x.shape[-1])).reshape(x.shape[:-1])

    def estimate(self, x: HostPoints) -> Estimate:
        """The error is the same everywhere: its root mean square under the law."""
        return Estimate.around(self(x), self.noise.value, self.noise.evidence, self.noise.confidence)

    def gradient(self, x: HostPoints, weights: HostValues, moving: PyTree[bool]) -> np.ndarray:
        rows, on_grid = x.reshape(-1, x.shape[-1]), np.zeros_like(self.table)
        for span in spans(len(rows), BLOCK):
            first, rest = self._cardinals(rows[span])
            on_grid += first.T * weights.ravel()[span] @ rest
        return super().gradient(self.grid, on_grid, moving)

    def _cardinals(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lagrange's polynomials at the points: along the first axis, and multiplied across the others."""
        gaps = np.clip((rows - self.center) / self.radius, -1, 1).T[..., None] - self.nodes
        ratios = self.barycentric / np.where(gaps == 0, 1e-300, gaps)
        first, *others = ratios / ratios.sum(axis=-1, keepdims=True)
        return first, functools.reduce(_row_products, others, np.ones((len(rows), 1)))


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None]).reshape(len(left), left.shape[1] * right.shape[1])


def _typical_points(law: Density) -> np.ndarray:
    rng = np.random.default_rng(0)
    x, log_weights = Transport(law, 0)(rng.random((4 * BLOCK, law.dim)))
    return rng.choice(x, BLOCK, p=softmax(log_weights))


class Averaged(OnHost):
    """A smoothing whose value at each point is the mean over random noise of that point's own.

    Such errors cancel in a fit but for a small bias, which the sample's rule measures and takes off.
    """

    is_random = True
    fn: SmoothedFunction

    def __init__(self, target: Target, effort: float, seed: int) -> None:
        super().__init__(target)
        draws = min(_DRAWS, _MOST_DRAWN / self.law.dim) * effort**0.5
        self.draws, self.rng = 2 ** max(round(np.log2(draws)), 2), np.random.default_rng([seed, 1])

    def unchecked(self, x: HostPoints) -> HostValues:
        return self._halves(x).mean(axis=-1)

    def estimate(self, x: HostPoints) -> Estimate:
        halves = self._halves(x)
        return Estimate.around(self._checked(halves.mean(axis=-1), x), np.ptp(halves, axis=-1) / 2)

    def gradient(self, x: HostPoints, weights: HostValues, moving: PyTree[bool]) -> np.ndarray:
        """Draws have no derivative at a jump, and lines do. They are taken at some of the points."""
        total, count = abs(weights).sum() or 1.0, _GRADIENT_BLOCKS * BLOCK
        chosen = np.searchsorted(np.cumsum(abs(weights))[:-1], total * (np.arange(count) + 0.5) / count)
        parts, own, dim = [], copy.copy(self), self.fn.concept.sampled_dim("smooth")
        for rows in self.rng.permutation(chosen).reshape(-1, BLOCK):
            own.fn = self.fn.replace(_lines=draw_lines(dim, _GRADIENT_LINES, int(self.rng.integers(2**31))))
            parts.append(OnHost.gradient(own, x[rows], np.sign(weights[rows]) * total / count, moving))
        return np.sum(parts, axis=0)

    def _halves(self, x: HostPoints) -> np.ndarray:
        def block(rows: np.ndarray) -> jax.Array:
            noise = ndtri(sobol_points(self.rng, 2, self.draws, self.law.dim))
            return _means(self.fn, rows, self.rng.choice([-1.0, 1.0], rows.shape), noise)

        return map_blocks(block, BLOCK, x.reshape(-1, x.shape[-1]), pad=True).reshape(*x.shape[:-1], 2)


@jit
def _means(g: SmoothedFunction, rows: AnyArray, signs: AnyArray, noise: AnyArray) -> jax.Array:
    """For each row, the mean over each set of the noise, reflected by that row's signs."""

    def at(x: jax.Array, own: jax.Array) -> jax.Array:
        points = g.shrink * x + g.noise * own * noise.reshape(-1, len(x))
        return values_at(g.concept, points).value.reshape(len(noise), -1).mean(axis=1)

    return map_points(at, 8 * noise.size, rows, signs)


def host_function(target: Target, effort: float = 1.0, seed: int = 0) -> OnHost:
    """The target's function on the host, interpolated or averaged if that saves work."""
    law = target.law
    target = target._replace(fn=as_array_tree(with_closures_as_leaves(target.fn), law.dim))
    direct = OnHost(target)
    concept, noise, _ = direct.blurred
    if law.discrete or noise == 0:
        return direct
    lines = concept.sampled_dim("smooth") if concept else law.dim if law.dim > 2 else 1
    radius = law.scale * law.radius(0) * (_SAMPLED_SHARE if lines > 1 and not law.bounded else 1.0)
    alpha, most = radius / noise, round(_GRID_POINTS ** (1 / law.dim))
    if lines > 1 and most < 3 * alpha + 4:  # a grid would miss by over a hundredth
        return Averaged(target, effort, seed)
    if lines > 1:  # enough points for sampling level
        return Interpolated(target, law, radius, min(int(4 * alpha) + 10, most))
    count = int(9 * alpha) + 16  # enough for rounding level
    if concept is None and law.dim == 2:  # a plain function costs by the area, not by the point
        return Interpolated(target, law, radius, min(count, _MOST_TILED), at_once=True)
    return Interpolated(target, law, radius, count) if (lines or law.dim > 1) and count <= most else direct
