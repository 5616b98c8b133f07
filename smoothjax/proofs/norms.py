"""The error of a polynomial on the line, and a floor under every other polynomial's error, with proof.

In L1 and sup, a floor comes from a measure w of dual norm at most 1 that is nearly orthogonal to the
polynomials. Let r = f - p, and let ``defect`` be the sum of |w(T)| over the law's `terms` T. No coefficient
of q - p in them exceeds |q - p| in either norm, so for the best q

    |f - q| >= w(r) - w(q - p) >= w(r) - defect (|f - q| + |r|).
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from flint import arb, arb_poly
from jax.typing import ArrayLike

from .arithmetic import intervals
from .arithmetic.expressions import ZERO, Node
from .arithmetic.intervals import NOUGHT, down, up
from .arithmetic.patch import Patch, middle
from .arithmetic.taylor import bernstein, radius, taylor_model
from .deadline import at_most
from .reading.comparison import read, spread_over
from .search.bounds import resolved
from .search.branch_and_bound import Search
from .search.cases import kinks
from .search.pieces import Region
from .weights import Weight, powers

ORDER = 20  # of the Taylor model of each piece
TOLERANCE = 2.0**-40  # relative, of the error
NEGLIGIBLE = 2.0**-64  # beside the function: an error this small needs no correct digits
MOST_PIECES = 20_000


class Certificate(NamedTuple):
    """The polynomial's error lies between ``low`` and ``high``, and no other's is below ``floor``."""

    low: arb
    high: arb
    floor: arb


class _Piece(NamedTuple):
    """The residual on [start, end]: between ``low`` and ``high``, with this ``integral`` and ``mass``.

    It is within ``remainder`` of the ``model``, a polynomial of the piece's own coordinate in [-1, 1].
    """

    start: float
    end: float
    low: arb
    high: arb
    integral: arb
    mass: arb
    cut: float  # where to cut it next
    model: arb_poly
    remainder: arb

    def size(self) -> tuple[arb, arb]:
        """Bounds on the integral of |r|. It exceeds |integral| by twice that of the smaller signed part."""
        stray = max(min(self.high, up(-self.low)), NOUGHT)
        return max(down(abs(self.integral)), NOUGHT), up(abs(self.integral) + 2 * stray * self.mass)

    def doubt(self) -> arb:
        low, high = self.size()
        return up(high - low)

    def squared_misfit(self) -> arb:
        return up(self.remainder**2 * self.mass)

    def peak(self) -> arb:
        return max(self.high, up(-self.low))


def defined_on(fn: Callable[[jax.Array], ArrayLike], ends: tuple[float, float], seconds: float) -> Node:
    """A JAX function of a (1,) point as an expression, once it is proved to be defined on the interval."""
    search = None
    with at_most(seconds):
        reading = read(lambda x: fn(x[None]), 1, "fn", "takes a point", lambda point: f"x = {point[0]}")
        reading.check(spread_over((ends,)))
        search = Search(ZERO, reading.meaning.conditions, Region((ends,)))
        while search.waiting and not search.undefined:
            search.step()
    if search is None:
        raise ValueError(f"fn is too long to certify: reading it takes over {seconds:g} seconds")
    if search.undefined:
        raise ValueError(f"fn is undefined at x = {search.undefined[0][0]}, so nothing can be certified")
    if unsettled := search.unsettled():
        raise ValueError(f"fn is not proved to be defined on {unsettled[0][0][0]}: {unsettled[0][1]}")
    return reading.meaning.value


class ExactResidual:
    """A function of one variable less a polynomial, under a law. Use it at one working precision.

    Args:
        function: Defined on the law's whole support.
        polynomial: Its coefficients in x, at a precision that absorbs their cancellation.
        degree: That of the polynomials which compete with it.
        weight: The law. Its tails are bounded as a whole, and all between them piece by piece.
        seconds: For each question. After so many, nothing is refined any further.
    """

    def __init__(
        self, function: Node, polynomial: arb_poly, degree: int, weight: Weight, seconds: float
    ) -> None:
        self.node, self.was_cut_short = function, False
        self.polynomial, self.degree, self.weight, self.seconds = polynomial, degree, weight, seconds
        self.ends, self._terms = (ends := weight.ends), weight.terms(degree)
        # On an interval, the sign of the second-kind Chebyshev polynomial, which changes here, is orthogonal.
        angles = np.linspace(math.pi, 0, degree + 3)[1:-1]
        self.canonical = self._inside(
            ends[0] / 2 + ends[1] / 2 + (ends[1] / 2 - ends[0] / 2) * np.cos(angles)
        )
        typical = [weight.center] if weight.tails else [*ends, *self.canonical]
        self.negligible = max(abs(polynomial(arb(x))).mid() for x in typical) * NEGLIGIBLE

    def sup(self, points: Iterable[float], weights: Iterable[float]) -> Certificate:
        """In the sup norm, given the points and signed weights of a dual measure. They may be anything."""
        places = self._inside(points)
        values = [self._value(x) for x in places]
        seen = max((value.abs_lower() for value in values if value.is_finite()), default=NOUGHT)

        def is_enough(pieces: list[_Piece], worst: _Piece) -> bool:
            nonlocal seen
            seen = max(seen, down(abs(self._value(worst.cut))))
            return worst.peak() <= seen * (1 + TOLERANCE) + self.negligible

        high = max(piece.peak() for piece in self._pieces(places, _Piece.peak, is_enough))
        measure = [(x, arb(weight)) for x, weight in zip(places, weights, strict=True)]
        total = sum(abs(weight) for _, weight in measure)
        pairing = sum(value * weight for value, (_, weight) in zip(values, measure, strict=True))
        moments = self._point_moments([(x, weight / total) for x, weight in measure])
        return Certificate(seen, high, self._floor(abs(arb(pairing)) / arb(total), moments, high))

    def overshoot(self, sign: float) -> arb:
        """A number that ``sign`` times the residual never exceeds. It is at most about twice the least."""

        def top(piece: _Piece) -> arb:
            return piece.high if sign > 0 else up(-piece.low)

        def is_enough(_: list[_Piece], worst: _Piece) -> bool:
            seen = max(down(sign * self._value(x)) for x in (worst.start, worst.cut, worst.end))
            return top(worst) <= max(2 * seen, NOUGHT) + self.negligible

        found = list(map(top, self._pieces(self.canonical, top, is_enough)))
        for tail, end, outward in zip(self.weight.tails, self.ends, (-1, 1), strict=False):
            least, most, _ = Patch((tail,)).range(self.node)
            onward = (self.polynomial * sign)(arb_poly([end, outward]))
            moves_away = all(coef >= 0 for coef in onward.coeffs()[1:])
            found.append(up((most if sign > 0 else -least) - onward[0]) if moves_away else intervals.INFINITY)
        return max(found)

    def sided_l1(self, sign: float, points: Iterable[float], log_masses: Iterable[float]) -> Certificate:
        """As ``l1``, among the q with sign (q - f) >= 0.

        The error of such a q is sign E(q - f), which can only fall if masses at any points are taken from E.
        """
        pieces, low, high = self._mean_size([])
        places = list(map(float, points)) if self.weight.tails else self._inside(points)
        measure = [(x, arb(log).exp()) for x, log in zip(places, log_masses, strict=True)]
        pairing = sum(self._value(x) * mass for x, mass in measure) - sum(piece.integral for piece in pieces)
        moments = self._point_moments(measure) - self._moments(*self.ends)
        return Certificate(low, high, self._floor(arb(sign * pairing), moments, high))

    def l1(self, cuts: np.ndarray, levels: np.ndarray) -> Certificate:
        """In the mean absolute error, given any dual step function, which is ``levels[i]`` below ``cuts[i]``.

        The residual's sign, and the canonical one, are tried too.
        """
        pieces, low, high = self._mean_size(self._inside(cuts))
        starts = [piece.start for piece in pieces]
        given = np.clip(levels, -1, 1)[np.searchsorted(cuts, starts, "right")].tolist()
        own = [1 if piece.integral.mid() > 0 else -1 for piece in pieces]
        canonical = ((-1) ** np.searchsorted(self.canonical, starts, "right")).tolist()
        return Certificate(low, high, max(self._l1_floor(pieces, h, high) for h in (given, own, canonical)))

    def l2(self) -> Certificate:
        """In the root mean square. The pieces' models make a function m near r. Its distance from the
        polynomials is as near that of f, and by Pythagoras it is what its projection leaves of |m|."""
        weight, count = self.weight, self.degree + 1
        pieces, tails = self._resolved([], _Piece.squared_misfit, 2)
        misfit = tails + sum(map(_Piece.squared_misfit, pieces), NOUGHT).sqrt()
        factorials = np.array([arb.fac_ui(k) for k in range(count)])
        square, series = NOUGHT, arb_poly([])  # E[m^2], and E[m exp(z t)] in powers of z
        for piece in pieces:
            patch = Patch(((piece.start, piece.end),))
            coef = np.array([piece.model[k] for k in range(ORDER + 1)])
            center, half = arb(patch.center[0]), radius(patch, 0)
            moments = weight.moments(piece.start, piece.end, center, half, 2 * ORDER + count)
            own = np.convolve(np.array(moments), coef[::-1], "valid")  # of m times the piece's powers
            shift, stretch = (powers(x / weight.scale, count) for x in (center - weight.center, half))
            series += arb_poly(list(shift / factorials)) * arb_poly(list(own[:count] * stretch / factorials))
            square += own[: ORDER + 1] @ coef
        in_t = factorials * [series[k] for k in range(count)]
        parts = (sum(map(operator.mul, term.coeffs(), in_t)) for term in weight.orthonormal(self.degree))
        size, distance = (x.nonnegative_part().sqrt() for x in (square, square - sum(c * c for c in parts)))
        return Certificate(down(size - misfit), up(size + misfit), down(distance - misfit))

    def _mean_size(self, cuts: list[float]) -> tuple[list[_Piece], arb, arb]:
        """Pieces in order, and the bounds on E|r| that they and the tails give."""
        pieces, tails = self._resolved(cuts, _Piece.doubt, 1)
        low, high = map(sum, zip(*map(_Piece.size, pieces), strict=True))
        return pieces, down(arb(low)), up(high + tails)

    def _resolved(
        self, cuts: list[float], doubt: Callable[[_Piece], arb], power: int
    ) -> tuple[list[_Piece], arb]:
        """Pieces whose doubts sum to little beside that power of a norm, and a bound on it in the tails."""

        def is_enough(pieces: list[_Piece], worst: _Piece) -> bool:
            known = sum(piece.integral.abs_lower() for piece in pieces if piece.integral.is_finite())
            return doubt(worst) * len(pieces) <= (known * TOLERANCE + self.negligible) ** power

        weight, tails = self.weight, NOUGHT
        for tail in weight.tails:  # on which each power of t has one sign
            least, most, _ = Patch((tail,)).range(self.node)
            moments = weight.moments(*tail, weight.center, weight.scale, power * self.degree + 1)
            sizes = [up(abs(moment)).root(power) for moment in moments[::power]]
            in_t = self.polynomial(arb_poly([weight.center, weight.scale]))
            tails += max(most, -least) * sizes[0] + sum(abs(in_t[k]) * size for k, size in enumerate(sizes))
        return self._pieces([*self.canonical, *cuts], doubt, is_enough), tails

    def _l1_floor(self, pieces: list[_Piece], levels: Sequence[float], error: arb) -> arb:
        pairing, moments = NOUGHT, np.zeros(self.degree + 1, object)
        for level, group in itertools.groupby(zip(levels, pieces, strict=True), lambda pair: pair[0]):
            run = [piece for _, piece in group]
            pairing += level * sum(piece.integral for piece in run)
            moments += self._moments(run[0].start, run[-1].end) * level
        return self._floor(abs(pairing), moments, error)

    def _floor(self, pairing: arb, moments: np.ndarray, error: arb) -> arb:
        """From what a dual measure gives the residual, and each power of the standard coordinate."""
        defect = sum(abs(sum(map(operator.mul, term.coeffs(), moments))) for term in self._terms)
        floor = (pairing - defect * error) / (1 + defect)
        return down(floor) if floor > 0 else NOUGHT

    def _moments(self, start: float, end: float) -> np.ndarray:
        weight = self.weight
        return np.array(weight.moments(start, end, weight.center, weight.scale, self.degree + 1))

    def _point_moments(self, measure: Sequence[tuple[float, arb]]) -> np.ndarray:
        sums = np.zeros(self.degree + 1, object)
        for x, mass in measure:
            sums += powers((arb(x) - self.weight.center) / self.weight.scale, len(sums)) * mass
        return sums

    def _inside(self, points: Iterable[float]) -> list[float]:
        return [min(max(float(x), self.ends[0]), self.ends[1]) for x in points]

    def _value(self, x: float) -> arb:
        patch = Patch(((x, x),))
        low, high, _ = patch.range(resolved(self.node, patch))
        return low.union(high) - self.polynomial(arb(x))

    def _pieces(
        self,
        cuts: list[float],
        badness: Callable[[_Piece], arb],
        is_enough: Callable[[list[_Piece], _Piece], bool],
    ) -> list[_Piece]:
        """Pieces in order, between the ends. The worst is cut in two until that ``is_enough``."""
        pieces = [self._piece(*ends) for ends in itertools.pairwise(sorted({*self.ends, *cuts}))]
        scores = [badness(piece) for piece in pieces]
        with at_most(self.seconds):
            while len(pieces) < MOST_PIECES:
                index = max(range(len(pieces)), key=scores.__getitem__)
                worst = pieces[index]
                if scores[index] < 0 or is_enough(pieces, worst):
                    return pieces
                if worst.start < worst.cut < worst.end:
                    halves = [self._piece(worst.start, worst.cut), self._piece(worst.cut, worst.end)]
                    pieces[index : index + 1], scores[index : index + 1] = halves, map(badness, halves)
                else:
                    scores[index] = arb(-1)  # too small to cut
        self.was_cut_short = True
        return pieces

    def _piece(self, start: float, end: float) -> _Piece:
        patch = Patch(((start, end),))
        node, center, half = resolved(self.node, patch), arb(patch.center[0]), radius(patch, 0)
        model = taylor_model(node, patch, [0], ORDER)
        low, high, _ = patch.range(node)
        smooth = model and sum(ball.rad() for ball in model.values()) < high - low
        own = arb_poly([model[(k,)] for k in range(ORDER + 1)] if model and smooth else [low.union(high)])
        residual = own - self.polynomial(arb_poly([center, half]))
        # The balls stand for functions of t, so they are made exact and their radii become one remainder.
        middles = arb_poly([residual[k].mid() for k in range(ORDER + 1)])
        remainder = up(sum((ball.abs_upper() for ball in (residual - middles).coeffs()), NOUGHT))
        moments = self.weight.moments(start, end, center, half, ORDER + 1)
        if not remainder.is_finite():
            anything = intervals.MINUS_INFINITY, intervals.INFINITY, arb.nan()
            return _Piece(start, end, *anything, moments[0], middle(start, end), middles, intervals.INFINITY)
        values = bernstein({(k,): middles[k] for k in range(ORDER + 1)})
        inner = [x for _, x in kinks(node, patch) if start < x < end]
        root = (
            _root(middles)
            if abs(values[0]) > remainder < abs(values[-1]) and values[0] * values[-1] < 0
            else None
        )
        cut = inner[0] if inner else middle(start, end) if root is None else float(center + half * root)
        return _Piece(
            start,
            end,
            down(min(map(down, values)) - remainder),
            up(max(map(up, values)) + remainder),
            sum(map(operator.mul, middles.coeffs(), moments), arb(0, remainder) * moments[0]),
            moments[0],
            cut if start < cut < end else middle(start, end),
            middles,
            remainder,
        )


def _root(polynomial: arb_poly) -> float:
    """A zero of a polynomial whose signs at -1 and 1 differ."""
    from scipy.optimize import brentq  # slow to import

    size = max(abs(ball).mid() for ball in polynomial.coeffs())
    return brentq(lambda t: float(polynomial(arb(t)) / size), -1, 1, xtol=2.0**-53, disp=False)
