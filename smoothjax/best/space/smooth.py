"""For a smooth function in L2, the sample's random copies give way to two antithetic Gauss rules."""

from collections.abc import Iterable

import numpy as np

from ...core import Estimate
from ...integrate.sample import antithetic_gauss
from ..rules import Rule, length
from ..sampling import Stratification
from ..targets import binary_unit

TOLERANCES = {2: 1e-5, 3: 1e-4, 4: 1e-3}  # by dimension: a relative error that random points seldom beat
_POINTS, _POINT_LIMITS = {2: 2**15, 3: 2**17, 4: 2**17}, (2**13, 2**20)  # at an effort of 1, and at any
_MOST_HERMITE_NODES = 26  # more would lie beyond the law, and Legendre's then do as well
_PEAK = 10.0  # how far a squared residual may exceed its mean where the rules miss some of the mass


def _grid(axes: Iterable[np.ndarray]) -> np.ndarray:
    return np.array([axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")])


class GaussPair(Rule):
    """The mean of two product rules in the transport's variables, each cut at 0, where a kink may lie.

    Attributes:
        probes: Rows whose sums against an integrand estimate the error: the rules' difference, that times
            each variable lest it cancel by chance, and the outermost cells, which stand for the tails beyond.
        lost: The share of the integral that the error in the total mass may move.
        room: A weighted table of how far the function may range in the cells where it is not smooth.
    """

    copies = 2
    probes: np.ndarray
    lost: float
    room: np.ndarray

    @classmethod
    def of(cls, layout: Stratification, effort: float, most_points: float) -> "GaussPair | None":
        """The rule; or None, before the function is called, if it or the law is too rough."""
        transport, dim = layout.transport, layout.transport.law.dim
        is_rough = layout.fn.is_random or any(np.size(block.sharp) for block, _ in transport.blocks)
        if dim not in TOLERANCES or is_rough:
            return None
        nodes = int((min(np.clip(effort * _POINTS[dim], *_POINT_LIMITS), most_points) / 2) ** (1 / dim))
        is_hermite = transport.law.is_normal and nodes <= _MOST_HERMITE_NODES
        edges = [None if is_hermite else np.union1d(ends, np.clip(0, *ends)) for ends in transport.ranges]
        rules = ([antithetic_gauss(own, nodes, is_anti) for own in edges] for is_anti in (False, True))
        gauss, anti = (np.array([_grid(part) for part in zip(*rule, strict=True)]) for rule in rules)
        (t, weights), signs = np.dstack([gauss, anti]), np.repeat([1, -1], [gauss.shape[2], anti.shape[2]])
        places = (t - transport.ranges[:, :1]) / np.diff(transport.ranges)
        cells = 3 * nodes // 4 if is_hermite else nodes // 3  # so that a cell is about three nodes wide
        index, cuts = (places * cells).astype(int).clip(0, cells - 1), np.array(transport.even_cuts(cells))
        low, high = _grid(cuts[:, :-1]).T, _grid(cuts[:, 1:]).T
        spreads, cell = layout.spreads(low, high), np.ravel_multi_index(tuple(index), [cells] * dim)
        x, log_mass = transport.placed(t, np.log(weights.prod(axis=0) / 2))
        mass = np.exp(log_mass)
        lost = _PEAK * abs(mass.sum() - 1)
        if not (lost + mass @ (spreads[cell] > 0) <= TOLERANCES[dim] and np.isfinite(spreads).all()):
            return None
        rule = cls(layout.fn, "l2", x, log_mass)
        outermost = [index[axis] == side * (cells - 1) for axis, side in transport.open_faces()]
        rule.probes = np.vstack([signs, signs * (2 * places - 1), *outermost])
        rule.lost, rule.room = lost, np.sqrt(mass) * spreads[cell]
        cell_masses = np.exp(transport((low + high) / 2)[1]) * np.prod(high - low, axis=1)
        rule.hidden = length(np.delete(np.sqrt(cell_masses) * spreads, cell), 2)  # where there is no node
        return rule

    def norm(self, table: np.ndarray) -> Estimate:
        unit = binary_unit(max(abs(table).max(), self.room.max()))
        sizes, room = abs(table / unit), self.room / unit
        error = abs(self.probes @ sizes**2).sum() + self.lost * sizes @ sizes + room @ (room + 2 * sizes)
        return Estimate.around(sizes @ sizes, error).clip(0.0).map(lambda end: unit * end**0.5)
