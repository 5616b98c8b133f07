"""Increasing maps of single features, which put them on one scale and level off outside the data."""

import math
from typing import Literal, get_args

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr

from ...core import Module, namespace
from ...core.types import AnyArray

Scaling = Literal["range", "robust", "rank", "mixed"]
SCALINGS: tuple[Scaling, ...] = get_args(Scaling)

_FENCE = 1.5  # in widths of the middle 80%: about 5 standard deviations for a normal feature
_BINARY_STEP = 1.4  # between the two values of a feature under "mixed", in standard deviations of the others
_RANK_LEVELS = np.linspace(-3.0, 3.0, 19)  # normal scores a third apart, out to the last 0.1% of the rows


class Warp(Module):
    """For each feature, the piecewise linear function through ``(knots[j], levels[j])``, and flat beyond.

    A knot may repeat, and its level then repeats too.
    """

    knots: Float[AnyArray, "points dim"]
    levels: Float[AnyArray, "points dim"]

    def __call__(self, x: Float[AnyArray, "*batch dim"]) -> Float[AnyArray, "*batch dim"]:
        knots, levels = self.knots, self.levels
        if len(knots) == 2 or namespace(x, knots) is not np:
            return _interpolate(x, knots, levels)
        bent = (knots[1:] > knots[:-1]).sum(axis=0) > 1  # an indicator has one piece, however many knots
        if bent.mean() > 0.75:
            return _interpolate(x, knots, levels)
        value = _interpolate(x, knots[[0, -1]], levels[[0, -1]])
        value[..., bent] = _interpolate(x[..., bent], knots[:, bent], levels[:, bent])
        return value

    @property
    def slopes(self) -> Float[AnyArray, " dim"]:
        """The rise over the run, from the first knot to the last."""
        run = self.knots[-1] - self.knots[0]
        return (self.levels[-1] - self.levels[0]) / namespace(run).where(run > 0, run, 1)


def _interpolate(x: AnyArray, knots: AnyArray, levels: AnyArray) -> AnyArray:
    xp = namespace(x, knots)
    runs, rises, value = knots[1:] - knots[:-1], levels[1:] - levels[:-1], levels[0]
    for knot, run, divisor, rise in zip(knots, runs, xp.where(runs > 0, runs, 1), rises, strict=False):
        value = value + (x - knot).clip(0, run) / divisor * rise
    return value


def fit_warp(rows: np.ndarray, scaling: Scaling) -> Warp:
    """The warp of float64 rows: onto [-1, 1] for "range", else to mean 0 and variance 1.

    Under "mixed" a feature with two values keeps a fixed step, however rare one of them is.
    """
    if scaling == "range":
        knots = np.stack([rows.min(axis=0), rows.max(axis=0)])
        return Warp(knots, np.outer([-1.0, 1.0], knots[0] < knots[1]))
    knots = np.stack([_fences(column) for column in rows.T], axis=1)
    levels = np.outer([-1.0, 1.0], knots[0] < knots[1])
    if scaling == "rank":
        inner = np.quantile(rows, ndtr(_RANK_LEVELS[1:-1]), axis=0, method="nearest")
        knots = np.vstack([np.minimum(knots[0], inner[0]), inner, np.maximum(knots[1], inner[-1])])
        tied = knots[:, None] == knots
        levels = np.einsum("j,ijd->id", _RANK_LEVELS, tied) / tied.sum(axis=1)
    warped = Warp(knots, levels)(rows)
    spread = np.where(knots[0] < knots[-1], warped.std(axis=0), 1)
    if scaling == "mixed":
        spread = np.where(two_valued(rows), 2 / _BINARY_STEP, spread)
    return Warp(knots, (levels - warped.mean(axis=0)) / spread)


def two_valued(rows: np.ndarray) -> np.ndarray:
    """Which features take exactly two values."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    return (low < high) & ((rows == low) | (rows == high)).all(axis=0)


def _fences(column: np.ndarray) -> np.ndarray:
    """The range, cut back to a set distance from the bulk of the distinct values.

    Quantiles of the rows themselves would erase a feature that is mostly zero.
    """
    distinct = np.unique(column)
    if len(distinct) < 3:
        return distinct[[0, -1]]
    trim = math.ceil((len(distinct) - 1) / 10)
    low, high = distinct[trim], distinct[-1 - trim]
    allowance = _FENCE * max(high - low, np.diff(distinct).min())
    return np.array([max(distinct[0], low - allowance), min(distinct[-1], high + allowance)])
