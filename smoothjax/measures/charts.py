"""Maps from the unit cube onto the part of a law that is integrated, in its standard coordinates t."""

import math

import numpy as np

from .law import Density

_GRADING = 2.0  # without an edge to resolve, radial cells widen outward as cosh of this
_EVEN_WIDTH = 3.0  # on a line, cells are even this far from the middle and then widen geometrically
_UNDERFLOW = -700.0  # the log of about the smallest float
_HIGHEST_DEGREE = 64  # beyond any fit in two or more dimensions, even squared


class PolarChart:
    """The ball of a ``radius``. The cube's axes stand for the length and the angles."""

    def __init__(self, law: Density, radius: float) -> None:
        self.dim, self.radius, self.closed = law.dim, radius, law.bounded and radius == 1

    def counts(self, count: int) -> list[int]:
        """The cells along each axis that polynomials of about the degree ``count`` need."""
        return [count if self.closed else count * 3 // 2, *[count] * (self.dim - 2), 2 * count]

    def place(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points t for positions (..., dim) in the cube, and the map's Jacobian there."""
        r, stretch = u[..., 0], self.radius / math.sinh(_GRADING)
        if self.closed:
            length, volume = np.sin(np.pi / 2 * r), np.pi / 2 * np.cos(np.pi / 2 * r)
        else:
            length, volume = stretch * np.sinh(_GRADING * r), stretch * _GRADING * np.cosh(_GRADING * r)
        t = np.empty_like(u)
        for axis in range(1, self.dim):
            turn = 2 * np.pi if axis == self.dim - 1 else np.pi
            volume = volume * length * turn
            t[..., axis - 1] = length * np.cos(turn * u[..., axis])
            length = length * np.sin(turn * u[..., axis])
        t[..., -1] = length
        return t, volume

    def open_faces(self) -> list[tuple[bool, bool]]:
        """For each axis, whether the law goes on beyond the face at 0, and beyond that at 1."""
        return [(False, not self.closed), *[(False, False)] * (self.dim - 1)]


class LineChart:
    """An interval, in cells that follow a heavy tail outward and narrow toward an end of the support."""

    def __init__(self, law: Density, radius: float) -> None:
        self.ends, self.unbounded = np.clip([-radius, radius], *law.support), np.isinf(law.support)
        self.width = _EVEN_WIDTH if law.detail == math.inf else radius / math.sinh(_GRADING)

    def counts(self, count: int) -> list[int]:
        return [2 * math.ceil(3 * count / 4)]  # even, so that a cusp in the middle is an edge

    def place(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (first, last), slope = np.arcsinh(self.ends / self.width), np.ones_like(u)
        if not self.unbounded.all():
            u, slope = np.sin(np.pi / 2 * u) ** 2, np.pi / 2 * np.sin(np.pi * u)
        angle = first + (last - first) * u
        return self.width * np.sinh(angle), (self.width * (last - first) * np.cosh(angle) * slope)[..., 0]

    def open_faces(self) -> list[tuple[bool, bool]]:
        return [tuple(self.unbounded)]


class ProductChart:
    """A chart for each independent factor, so that no cell straddles an end of one."""

    def __init__(self, law: Density, radius: float) -> None:
        self.charts = [chart_of(factor, _reach(factor, radius / law.extent)) for factor in law.factors]
        dims = [factor.dim for factor in law.factors]
        self.starts = np.cumsum(dims)[:-1]
        self.units = np.repeat([factor.bulk for factor in law.factors], dims) * math.sqrt(len(dims))

    def counts(self, count: int) -> list[int]:
        return [own for chart in self.charts for own in chart.counts(count)]

    def place(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = zip(self.charts, np.split(u, self.starts, axis=-1), strict=True)
        points, volumes = zip(*(chart.place(block) for chart, block in blocks), strict=True)
        return np.concatenate(points, axis=-1) / self.units, math.prod(volumes) / self.units.prod()

    def open_faces(self) -> list[tuple[bool, bool]]:
        return [faces for chart in self.charts for faces in chart.open_faces()]


def _reach(law: Density, share: float) -> float:
    """That share of the law's extent, but not far beyond where its density underflows."""
    if law.bounded:
        return law.radius(_HIGHEST_DEGREE)
    radius, sides = law.extent, np.outer([-1, 1], np.eye(law.dim)[0])
    while radius < share * law.extent and law.log_density(radius * sides).max() > _UNDERFLOW:
        radius *= 2
    return min(radius, share * law.extent)


def chart_of(law: Density, radius: float) -> PolarChart | LineChart | ProductChart:
    """The chart that covers the law out to ``radius``."""
    return (ProductChart if law.factors else LineChart if law.dim == 1 else PolarChart)(law, radius)
