"""Piecewise linear terms for the sharp structure of tables: pieces in single features, and their products.

A sum of pieces is a linear spline in each feature, as in an additive model. A product is a box: an
intersection of a few axis-parallel halfspaces. To choose them by the labels is outside the paper's theorem.
"""

import functools
import itertools
import operator
from collections import Counter
from typing import NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Float
from scipy.sparse import csc_array

from ...core import Module, namespace
from ...core.types import AnyArray

_MOST_PIECES = 24  # of one feature's spline
_MOST_TERMS = 300  # of the features that have over two values, unless each would get under two
_FEWEST_SHARES = 4  # a 0/1 feature is penalised as a quarter of a spline, since a table can have many
_CUTS = 63  # the places at which a feature may be cut for a box
_DEPTH = 4  # the most sides of a box
_TREES, _RATE = 60, 0.2  # of the boosting that proposes boxes
_MOST_MISSES = 15  # it ends after so many trees that gain nothing on the rows that they did not see
_ROW_SHARE, _FEATURE_SHARE = 0.6, 0.6  # that one tree sees
_PRIOR_ROWS = 10.0  # added to a box's weight, so that a few odd rows earn no box of their own
_BOX_GROWTH = 8.0  # the penalty on a box of average gain; a whole spline has 1


class LinearPiece(NamedTuple):
    """0 where the feature is at ``start``, 1 where it is at ``end``, and flat beyond."""

    feature: int
    start: float
    end: float


Penalties = dict[tuple[LinearPiece, ...], float]  # for each product of sides


class PiecewiseLinear(Module):
    """Rows (..., dim) to terms. Each term multiplies the sides whose places are in one of ``products``."""

    features: tuple[int, ...] = eqx.field(static=True)
    start: Float[AnyArray, " sides"]
    end: Float[AnyArray, " sides"]
    products: tuple[tuple[int, ...], ...] = eqx.field(static=True)

    @classmethod
    def of(cls, terms: Penalties) -> "PiecewiseLinear":
        places = {side: place for place, side in enumerate(dict.fromkeys(s for term in terms for s in term))}
        features, start, end = np.reshape(list(places), (-1, 3)).T
        products = tuple(tuple(places[side] for side in term) for term in terms)
        return cls(tuple(map(int, features)), start, end, products)

    def __call__(self, x: Float[AnyArray, "*batch dim"]) -> Float[AnyArray, "*batch terms"]:
        xp = namespace(x, self.start)
        columns = xp.moveaxis(x, -1, 0).reshape(x.shape[-1], -1)  # whole rows are quicker to pick
        sides = columns[np.array(self.features, int)]
        sides -= self.start[:, None]
        sides /= (self.end - self.start)[:, None]
        sides = xp.clip(sides, 0, 1)
        # Products of one length mostly stand together, and each such run is made at once.
        runs = (np.array(list(run)).T for _, run in itertools.groupby(self.products, len))
        terms = [functools.reduce(operator.imul, (sides[places] for places in run)) for run in runs]
        joined = terms[0] if len(terms) == 1 else xp.concatenate([sides[:0], *terms])
        return joined.T.reshape(*x.shape[:-1], len(self.products))


def linear_splines(rows: np.ndarray) -> Penalties:
    """Pieces between quantiles. A whole spline costs the same, into however many pieces it is cut."""
    continuous = sum(len(np.unique(column)) > 2 for column in rows.T)
    pieces = int(np.clip(_MOST_TERMS // max(continuous, 1), 2, _MOST_PIECES))
    splines = (_knots(column, pieces).tolist() for column in rows.T)
    return {
        (LinearPiece(feature, start, end),): max(len(knots) - 1, _FEWEST_SHARES)
        for feature, knots in enumerate(splines)
        for start, end in itertools.pairwise(knots)
    }


def _knots(column: np.ndarray, pieces: int) -> np.ndarray:
    """Quantiles of the rows, then of the distinct values, for the sake of a feature that is mostly 0."""

    def quantiles(values: np.ndarray, count: int) -> np.ndarray:
        return np.unique(values[np.round(np.linspace(0, len(values) - 1, count + 1)).astype(int)])

    some = quantiles(np.sort(column), pieces // 2)
    return np.union1d(some, quantiles(np.unique(column), pieces + 2 - len(some)))


def boxes(rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, count: int) -> Penalties:
    """The ``count`` boxes that gain most in a short run of least-squares boosting on +-1 ``targets``.

    Only the boxes are kept, with a lighter penalty for a larger gain. Their coefficients are left to the fit.
    """
    rng, gains, misses = np.random.default_rng(0), Counter[tuple[LinearPiece, ...]](), 0
    knots = [_knots(column, _CUTS) for column in rows.T]
    bins = np.column_stack([np.searchsorted(own, column) for own, column in zip(knots, rows.T, strict=True)])
    bins = bins.astype(np.int8)
    after = [np.unique(column) for column in rows.T]
    scores = np.zeros_like(targets) + np.average(targets, axis=0, weights=weights)
    for _ in range(_TREES):
        residuals = targets - np.clip(scores, -1, 1)
        unseen = rng.random(len(rows)) >= _ROW_SHARE
        seen = np.flatnonzero(~unseen)
        offered = rng.permutation(len(knots))[: max(int(_FEATURE_SHARE * len(knots)), 3)]
        sizes = np.array([len(knots[feature]) for feature in offered])
        starts = np.cumsum(sizes) - sizes
        slots = bins.take(seen, axis=0).take(offered, axis=1) + starts
        owner = np.repeat(np.arange(len(offered)), sizes)
        amounts = np.column_stack([weights, weights[:, None] * residuals])[seen]
        node = np.zeros(len(rows), int)
        paths: list[tuple[LinearPiece, ...]] = [()]
        for _ in range(_DEPTH):
            slot, gain, is_upper, steps = _best_cuts(slots, node[seen], len(paths), amounts, starts, owner)
            features, cuts = offered[owner[slot]], slot - starts[owner[slot]]
            children: list[tuple[LinearPiece, ...]] = []
            for place, (path, feature, cut) in enumerate(zip(paths, features.tolist(), cuts, strict=True)):
                low, values = knots[feature][cut], after[feature]
                high = values[min(np.searchsorted(values, low) + 1, len(values) - 1)]
                pair = [(*path, LinearPiece(feature, *ends)) for ends in ((high, low), (low, high))]
                children += pair if low < high else [path, path]
                if low < high and gain[place] > 0:
                    gains[tuple(sorted(set(pair[int(is_upper[place])])))] += gain[place]
            node, paths = 2 * node + (bins[np.arange(len(rows)), features[node]] > cuts[node]), children
        change = _RATE * steps[node]
        scores += change
        misses += np.sum((weights * unseen) @ (change * (2 * residuals - change))) <= 0
        if misses >= _MOST_MISSES:
            break
    kept = dict(gains.most_common(count))
    usual = sum(kept.values()) / max(len(kept), 1)
    return {
        box: float(_BOX_GROWTH * usual / gain)
        for box, gain in sorted(kept.items(), key=lambda item: len(item[0]))
    }


def _best_cuts(
    slots: np.ndarray,
    node: np.ndarray,
    nodes: int,
    amounts: np.ndarray,
    starts: np.ndarray,
    owner: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """For each node, the slot after which a cut gains most, that gain, and which child has the larger step.

    A slot is one bin of one feature: its ``owner``, whose first slot is in ``starts``.
    ``amounts`` are each row's weight and weighted residuals. The last result holds
    the step of every child, the lower before the upper.
    """
    index = (slots + len(owner) * node[:, None]).ravel()
    first_of_row = np.arange(len(slots) + 1) * len(starts)
    membership = csc_array((np.ones(len(index)), index, first_of_row), (nodes * len(owner), len(slots)))
    sums = (membership @ amounts).T.reshape(-1, nodes, len(owner))
    running = np.cumsum(sums, axis=2)
    lower = running - (running - sums)[:, :, starts[owner]]
    whole = running[:, :, -1:] / len(starts)
    parts = np.stack([lower, whole - lower], axis=-1)

    def explained(part: np.ndarray) -> np.ndarray:
        return (part[1:] ** 2).sum(axis=0) / (part[0] + _PRIOR_ROWS)

    gains = explained(lower) + explained(whole - lower) - explained(whole)
    slot = gains.argmax(axis=1)
    chosen = parts[:, np.arange(nodes), slot]
    steps = np.moveaxis(chosen[1:] / (chosen[0] + _PRIOR_ROWS), 0, -1)
    lengths = (steps**2).sum(axis=-1)
    return slot, gains.max(axis=1), lengths[:, 1] > lengths[:, 0], steps.reshape(2 * nodes, -1)
