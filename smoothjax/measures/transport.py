"""A map from the unit cube onto a law, which turns uniform points into a weighted sample of it.

Each axis of the cube stands for one variable: a coordinate, or the length or an angle of a block of them. It
is drawn by inverting a distribution that is wider than the law's, and the weights make up for that exactly.
"""

import functools
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from scipy.special import logsumexp, softmax

from .law import Density

_CELLS = 512  # of a table, at least
_GUIDE = 2**13  # steps of a table that finds the cell of most numbers, far sooner than a search
_RAYS = 32  # along which the law of the length is averaged, if the law is not round
_EVEN_SHARE = 0.1  # of the points are spread evenly over the cells, to reach far bumps, ends and tails
_QUARTERS = np.pi / 2 * np.arange(5)[:, None]  # a sine or cosine is extreme at these angles, or at an end

Points = Float[np.ndarray, "n dim"]


class _Quantiles:
    """The inverse of a distribution function with about these ``shares`` between the ``edges``.

    Its density is piecewise linear: a continuous weight lets Sobol points converge at their full rate.
    ``own`` are the law's own shares.
    """

    def __init__(self, edges: np.ndarray, own: np.ndarray, shares: np.ndarray) -> None:
        self.edges, self.widths = edges, np.diff(edges)
        sparseness = np.pad(self.widths / shares, 1, "edge")
        heights = 2 / (sparseness[1:] + sparseness[:-1])
        means = (heights[1:] + heights[:-1]) / 2
        self.masses = means * self.widths / (means @ self.widths)
        self.below, self.first = np.cumsum(self.masses) - self.masses, heights[:-1] / means
        self.own_below = np.append(0.0, np.cumsum(own / own.sum()))
        self._above = np.append(self.below[1:], np.inf)
        self._guide = np.searchsorted(self._above, np.linspace(0, 1, _GUIDE + 1), "right")

    def __call__(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The quantiles, and the log of their derivative."""
        cell = self._guide[(u * _GUIDE).astype(np.intp)]
        is_beyond = u >= self._above[cell]
        cell[is_beyond] = np.searchsorted(self._above, u[is_beyond], "right")
        first, mass, width = self.first[cell], self.masses[cell], self.widths[cell]
        passed = np.minimum((u - self.below[cell]) / mass, 1.0)
        height = np.sqrt((1 - passed) * first**2 + passed * (2 - first) ** 2)
        return self.edges[cell] + width * 2 * passed / (first + height), np.log(width / (mass * height))


class Transport:
    """The map onto ``law``, out to where polynomials of a ``degree`` have no mass left."""

    def __init__(self, law: Density, degree: int) -> None:
        self.law, self.blocks = law, law.blocks
        self._units = law.units
        tables = functools.cache(lambda block: list(_tables(block, degree, len(self.blocks))))
        self._tables = [table for block, _ in self.blocks for table in tables(block)]
        self.ranges = np.array([table.edges[[0, -1]] for table in self._tables])  # of the variables

    def __call__(self, u: Points) -> tuple[Points, Float[np.ndarray, " n"]]:
        """The points x, and the logs of their weights, whose mean over the cube is 1."""
        return self.placed(*self._variables(u))

    def placed(self, t: Float[np.ndarray, "dim n"], log_weights: np.ndarray) -> tuple[Points, np.ndarray]:
        """The same from the variables and the logs of their volumes, which are both overwritten."""
        with np.errstate(divide="ignore"):
            for first, last in self._polar_axes():
                length = t[first].copy()
                for axis in range(first, last):
                    log_weights += np.log(length)
                    t[axis], length = length * np.cos(t[axis + 1]), length * np.sin(t[axis + 1])
                t[last] = length
            t = t.T / self._units
            return self.law.at(t), log_weights + self.law.log_density(t) - np.log(self._units).sum()

    def even_cuts(self, count: int) -> list[np.ndarray]:
        """On each axis of the cube, the edges of so many cells, about equally wide in its variable."""
        sides = zip(self._tables, (np.linspace(a, b, count + 1) for a, b in self.ranges), strict=True)
        return [np.interp(t, table.edges, np.append(table.below, 1.0)) for table, t in sides]

    def middles(self, low: Points, high: Points) -> tuple[Points, Points]:
        """The middles and widths of boxes in the cube, by the tables' cells, where a tail is not thin."""
        middles, widths = np.empty((2, *low.shape))
        for axis, table in enumerate(self._tables):
            below, cells = np.append(table.below, 1.0), np.linspace(0, 1, len(table.edges))
            first, last = np.interp([low[:, axis], high[:, axis]], below, cells)
            middles[:, axis], widths[:, axis] = np.interp((first + last) / 2, cells, below), last - first
        return np.clip(middles, low, high), np.maximum(widths, 1e-300)

    def hulls(self, low: Points, high: Points) -> tuple[Points, Points]:
        """The corners in x of a box around the image of each box in the cube."""
        ends = np.stack([self._variables(low)[0], self._variables(high)[0]], axis=1)
        for first, last in self._polar_axes():
            lengths = ends[first].copy()
            for axis in range(first, last):
                angles = np.clip(_QUARTERS, *ends[axis + 1])
                ends[axis], lengths = _products(lengths, np.cos(angles)), _products(lengths, np.sin(angles))
            ends[last] = lengths
        matrix = self.law.matrix / self._units
        rising, falling = np.maximum(matrix, 0).T, np.minimum(matrix, 0).T
        least, most = ends[:, 0].T, ends[:, 1].T
        return (
            self.law.center + least @ rising + most @ falling,
            self.law.center + most @ rising + least @ falling,
        )

    def masses(self, low: Points, high: Points) -> Float[np.ndarray, " n"]:
        """Those of boxes in the cube, if the variables were independent."""
        sides = zip(self._tables, np.stack([low.T, high.T], axis=1), strict=True)
        below = [np.interp(ends, np.append(table.below, 1.0), table.own_below) for table, ends in sides]
        return np.diff(below, axis=1).prod(axis=(0, 1))

    def open_faces(self) -> Iterator[tuple[int, int]]:
        """The axis and the side, 0 or 1, of each face of the cube beyond which the law goes on."""
        axis = 0
        for block, _ in self.blocks:
            ends = self.ranges[axis]
            yield from (
                (axis, side) for side in range(block.dim > 1, 2) if ends[side] != _limits(block)[side]
            )
            axis += block.dim

    def _variables(self, u: Points) -> tuple[Float[np.ndarray, "dim n"], np.ndarray]:
        variables, log_volumes = np.array(u.T, float, order="C"), np.zeros(len(u))
        for axis, table in enumerate(self._tables):
            variables[axis], log_derivatives = table(variables[axis])
            log_volumes += log_derivatives
        return variables, log_volumes

    def _polar_axes(self) -> Iterator[tuple[int, int]]:
        """The first and the last axis of each block that has a length and angles."""
        stops = np.cumsum([block.dim for block, _ in self.blocks]).tolist()
        return (
            (start, stop - 1) for start, stop in zip([0, *stops], stops, strict=False) if stop > start + 1
        )


def _limits(block: Density) -> np.ndarray:
    return block.support if block.dim == 1 else np.array([0.0, 1.0 if block.bounded else np.inf])


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In each column, the least and the greatest product of an entry of each."""
    products = first[:, None] * second
    return np.array([products.min(axis=(0, 1)), products.max(axis=(0, 1))])


def _tables(block: Density, degree: int, blocks: int) -> Iterator[_Quantiles]:
    """One for each variable of a block: its coordinate, or its length and then its angles."""
    if block.dim == 1:
        low, high = block.span(degree)
        coarse = block.edges(low, high, 32)
        edges = np.unique(np.linspace(coarse[:-1], coarse[1:], 1 + max(8, _CELLS // len(coarse))))
        log_densities = block.log_density((edges[1:, None] + edges[:-1, None]) / 2)
    else:
        radius = block.radius(degree)
        edges = np.union1d(
            np.linspace(0, radius, _CELLS + 1), np.geomspace(1e-3 * min(radius, 1), radius, 257)
        )
        lengths, rays = (
            (edges[1:] + edges[:-1]) / 2,
            np.random.default_rng(0).normal(size=(_RAYS, 1, block.dim)),
        )
        on_rays = block.log_density(lengths[:, None] * rays / np.linalg.norm(rays, axis=-1, keepdims=True))
        log_densities = logsumexp(on_rays, axis=0) + (block.dim - 1) * np.log(lengths)
    log_masses = np.fmax(log_densities, -1e6) + np.log(np.diff(edges))
    yield _Quantiles(
        edges, softmax(log_masses), _widened(edges, log_masses, int(min(2 * degree, block.moments)), blocks)
    )
    half_turn = np.linspace(0, np.pi, _CELLS + 1)
    for power in range(block.dim - 2, 0, -1):
        shares = np.sin(half_turn[1:] - np.pi / 2 / _CELLS) ** power + 1e-6
        yield _Quantiles(half_turn, shares, shares)
    if block.dim > 1:
        yield _Quantiles(np.array([0.0, 2 * np.pi]), np.ones(1), np.ones(1))


def _widened(edges: np.ndarray, log_masses: np.ndarray, powers: int, blocks: int) -> np.ndarray:
    """The cells' shares in a mixture of the density times |t - median|^j, for each j up to ``powers``.

    These are where polynomials have their mass. The more ``blocks`` share the degree, the less each widens.
    """
    middles = (edges[1:] + edges[:-1]) / 2
    median = edges[np.searchsorted(np.cumsum(softmax(log_masses)), 0.5)]
    j = np.arange(powers + 1)
    tilted = softmax(log_masses + j[:, None] * np.log(abs(middles - median) + 1e-300), axis=1)
    mixture = (powers / (powers + blocks**2)) ** j
    return mixture @ tilted / mixture.sum() + _EVEN_SHARE / blocks / len(middles)
