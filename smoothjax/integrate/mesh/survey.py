"""Find where a function on an interval is smooth, where it jumps and where it blows up.

Everything is done in the function's own variable, so that panels can shrink to a few floats wherever they
are: near 0 that is far finer than the rounding of a variable mapped to [-1, 1].
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from ...core import PrecisionError
from .panels import EPS, MAX_PANELS, ORDER, Panels
from .refine import Errors, refined, rows_of

INSET = 4  # floats kept between a probe and an edge, at which the function may jump or be infinite
SLIVER = 256  # a panel of this many floats is not halved
FINEST = 1e-100  # stands for the spacing of floats near 0, so that bisection ends and squares stay in range
_NOISE = 1e-6  # roughness below this share of the function may be its rounding; above it, it is a feature
_JUMP = 1e-7  # the least share of the function that counts as a jump
_TINY = np.finfo(float).tiny
_PROBES = chebyshev.chebpts2(ORDER)  # these include a panel's ends, so no jump can hide beside one
_PROBES_TO_TAIL = np.linalg.inv(chebyshev.chebvander(_PROBES, ORDER - 1))[-4:]

OnLine = Callable[[np.ndarray], np.ndarray]


class Survey(NamedTuple):
    """``panels`` on which the function is a polynomial to within ``roughness``, one number for each.

    It jumps at the edges ``jumps``. The panels marked in ``slivers`` became too narrow to
    halve again. ``complete`` is False if the limit on panels ended the search.
    """

    panels: Panels
    roughness: np.ndarray
    slivers: np.ndarray
    jumps: np.ndarray
    complete: bool


def spacing(x: np.ndarray) -> np.ndarray:
    """The distance between floats at x."""
    return np.maximum(np.spacing(abs(x)), FINEST)


def survey(fn: OnLine, edges: np.ndarray, breaks: ArrayLike = (), probes: ArrayLike = ()) -> Survey:
    """Refine the sorted ``edges`` and the ``breaks`` among them. ``fn`` is called only inside the ends.

    Any feature that holds one of the rising ``probes`` is found too.
    """
    low, high = edges[[0, -1]]
    breaks = np.append(np.extract(np.abs(breaks) > FINEST, breaks), 0.0)  # the others are as good as 0
    edges = np.union1d(edges, breaks[(low < breaks) & (breaks < high)])

    def inside(x: np.ndarray) -> np.ndarray:
        x = np.where(np.isin(x, breaks), x + spacing(x), x)  # it may be infinite at a break or an end
        return fn(np.clip(x, low + spacing(low), high - spacing(high)))

    found = _with_jumps_as_edges(inside, edges)
    x = np.asarray(probes, float)
    x = x[(low < x) & (x < high)]
    if len(x) < 2:
        return found
    values, gaps = inside(x), np.gradient(x)
    size = np.max(abs(values) * np.minimum(gaps / np.quantile(gaps, 0.9), 1))  # a pole must not set it
    while found.complete:
        table, panel = inside(found.panels.nodes), np.searchsorted(found.panels.edges[1:-1], x, "right")
        explained = found.roughness + _rounding(table, found.panels.middles, found.panels.halves)
        missed = abs(values - found.panels.at(table, x)) > 64 * (explained[panel] + EPS * size)
        places = np.setdiff1d(x[missed & ~np.roll(missed, 1)], edges)
        if not len(places):
            break
        if len(edges) + len(places) > MAX_PANELS:
            return found._replace(complete=False)
        edges = np.union1d(edges, places)
        found = _with_jumps_as_edges(inside, edges)
    return found


def resolve(fn: OnLine, edges: np.ndarray) -> Panels:
    """The panels of a `survey` without breaks or probes, for a function that the edges already outline."""
    return survey(fn, edges).panels


def hidden_norm(fn: OnLine, found: Survey, power: float) -> float:
    """A bound on the L^power norm of ``fn`` inside the slivers beside which it grows as a pole does.

    The growth is extrapolated as a power of the distance. One that has no finite norm is refused.
    """
    panels = found.panels
    low, high = panels.edges[[0, -1]]
    places, widths = panels.middles[found.slivers], 2 * panels.halves[found.slivers]
    if not len(places):
        return 0.0
    x = places + np.multiply.outer(np.outer([16, 64, 256], [-1, 1]), widths)
    valid = np.all((low < x) & (x < high), axis=0)
    sizes = abs(fn(np.where(valid, x, panels.nodes[0, ORDER // 2])))
    with np.errstate(divide="ignore", invalid="ignore"):
        orders = np.nan_to_num(np.log(sizes[:-1] / sizes[1:]).min(axis=0) / np.log(4), posinf=0.0)
    orders = np.where(valid & (orders > 0.01), 1.03 * orders, 0.0)  # the pole may be anywhere in its sliver
    if power == np.inf:
        orders = orders * valid.all(axis=0)  # at an end, the value there is the bound
    if np.any(orders >= max(1 / power, 0.01)):
        raise PrecisionError(
            "the function has a pole that is too strong for this norm, or for float64 to integrate; "
            "keep the interval away from it, or use a weaker norm"
        )
    if power == np.inf or not orders.any():
        return 0.0
    norms = sizes[0] * (16 * widths / (1 - power * orders)) ** (1 / power)
    return float(norms[orders > 0].sum())


def _steepest(fn: OnLine, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """In each sliver, the place between two floats at which ``fn`` changes most."""
    x = np.linspace(low, high, SLIVER + 1)
    part = abs(np.diff(fn(x), axis=0)).argmax(axis=0) if len(low) else 0
    return x[part + np.array([[0], [1]]), np.arange(len(low))].mean(axis=0)


def _with_jumps_as_edges(fn: OnLine, edges: np.ndarray) -> Survey:
    """Bisect; then again with the jumps as edges, which drops the panels that closed in on them."""
    found = _bisected(fn, edges)
    ends = np.stack([found.panels.edges[:-1], found.panels.edges[1:]])[:, found.slivers]
    if not ends.size and np.isin(found.jumps, edges).all():
        return found
    places = np.union1d(_steepest(fn, *ends), found.jumps)
    return _bisected(fn, np.union1d(edges, places[_jumps_at(fn, places, 0.0)]))


def _jumps_at(fn: OnLine, places: np.ndarray, least: float) -> np.ndarray:
    """Whether ``fn`` changes across each place by more than ``least``, and far more than just beside it."""
    if not len(places):
        return np.zeros(0, bool)
    values = fn(places + np.outer([-2, -1, 1, 2], INSET * spacing(places)))
    before, across, after = abs(np.diff(values, axis=0))
    return across > least + 16 * (before + after)


def _rounding(values: np.ndarray, middle: np.ndarray, half: np.ndarray) -> np.ndarray:
    """How rough rounding alone makes each row of values, that of their arguments included."""
    moved = np.minimum(4 * spacing(abs(middle) + half) / half, 1e-3)
    return 16 * EPS * abs(values).max(axis=1) + moved * abs(np.diff(values)).sum(axis=1)


class _Pieces(NamedTuple):
    """Panels, with their roughness. Those that ``need`` halving have it times their width there."""

    low: np.ndarray
    high: np.ndarray
    roughness: np.ndarray
    slivers: np.ndarray
    need: Errors


def _bisected(fn: OnLine, edges: np.ndarray) -> Survey:
    size = 0.0  # the mean of |fn|

    def judged(low: np.ndarray, high: np.ndarray, are_halves: bool) -> _Pieces:
        nonlocal size
        middle, half, share = (low + high) / 2, (high - low) / 2, (1 + _PROBES) / 2
        first, last = (np.minimum(INSET * spacing(end), half) for end in (low, high))
        values = fn(np.outer(low + first, 1 - share) + np.outer(high - last, share))
        medians = np.median(abs(values), axis=1)  # they keep a pole from setting the size
        size = max(size, float(medians @ (2 * half) / (edges[-1] - edges[0])))
        tail = abs(values @ _PROBES_TO_TAIL.T).max(axis=1)
        tail[tail <= _rounding(values, middle, half)] = 0.0
        rough, narrow = tail > 16 * EPS * size, 2 * half <= SLIVER * spacing(abs(middle) + half)
        faint = rough & (tail < _NOISE * size)
        if are_halves and faint.sum() > 200:  # faint roughness that halving spreads, not thins, is noise
            rough &= tail > 8 * np.median(tail[faint])
        need = (rough & ~narrow) * (tail * half + _TINY)
        return _Pieces(low, high, tail, narrow & (rough | are_halves), need[:, None])

    def halves(pieces: _Pieces, _: Errors) -> _Pieces:
        middle = (pieces.low + pieces.high) / 2
        return judged(np.append(pieces.low, middle), np.append(middle, pieces.high), True)

    pieces = refined(judged(edges[:-1], edges[1:], False), lambda p: p.need, halves, len(edges) + MAX_PANELS)
    low, _, roughness, slivers, need = rows_of(pieces, np.argsort(pieces.low))
    jumps = low[1:][_jumps_at(fn, low[1:], _JUMP * size)]
    return Survey(Panels(np.append(low, edges[-1])), roughness, slivers, jumps, not need.any())
