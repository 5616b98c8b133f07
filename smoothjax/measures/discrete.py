"""Marginals on finitely many points."""

import functools
import math
from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from ..core import as_number, as_parameter, require
from ..core.types import AnyArray, ArrayLike, Scalar
from .law import USE_A_SAMPLE, Atoms
from .marginal import Marginal, as_dim

MAX_LISTED = 2**17  # corners, or sums of blocks of bits: a fit of low degree on them takes seconds
TOO_MANY = (
    f"over {MAX_LISTED:,} corners are too many: write the function as a Symmetric, as a concept with few "
    f"different, concrete weights, or as Embedded(f, rows of the identity); or {USE_A_SAMPLE}"
)


def can_list(sizes: Sequence[int]) -> bool:
    """Whether blocks of these sizes have few enough sums."""
    return len(sizes) < MAX_LISTED.bit_length() and math.prod(size + 1 for size in sizes) <= MAX_LISTED


def _log_binomial(size: int, bias: float) -> np.ndarray:
    """The log of the chance of each number of successes. Summed outward from the mode, none loses digits."""
    counts, mode = np.arange(size), int(bias * size)
    steps = np.log((size - counts) / (counts + 1) * (bias / (1 - bias)))
    logs = np.concatenate([-np.cumsum(steps[:mode][::-1])[::-1], [0.0], np.cumsum(steps[mode:])])
    return logs - np.log(np.exp(logs).sum())


class Binomials(Atoms):
    """The law of the sums of blocks of bits, each bit +1 with probability ``bias``.

    The cube itself has blocks of one bit. The points, a grid in row order, are listed only when asked for.
    """

    def __init__(self, sizes: Sequence[int], bias: float) -> None:
        self.sizes, self.bias, self.dim, self.can_list = tuple(sizes), bias, len(sizes), can_list(sizes)

    @functools.cached_property
    def points(self) -> np.ndarray:  # type: ignore[override]
        require(self.can_list, TOO_MANY)
        return 2.0 * np.indices([size + 1 for size in self.sizes]).reshape(self.dim, -1).T - self.sizes

    @functools.cached_property
    def log_weights(self) -> np.ndarray:  # type: ignore[override]
        require(self.can_list, TOO_MANY)
        return functools.reduce(np.add.outer, (_log_binomial(size, self.bias) for size in self.sizes)).ravel()

    @functools.cached_property
    def weights(self) -> np.ndarray:  # type: ignore[override]
        """Some may underflow to 0."""
        return softmax(self.log_weights)

    def farthest(self, frame: np.ndarray) -> float:
        return super().farthest(frame) if self.can_list else float(np.linalg.norm(abs(frame) @ self.sizes))


class Hypercube(Marginal):
    """The distribution on the corners {-1, +1}^dim with independent coordinates.

    `best_polynomial` lists the corners up to 17 bits. In more, it needs a function that sees few bits, or
    only the sums of a few blocks of them, such as a `Symmetric`.

    Args:
        dim: The number of coordinates, at most 10,000,000.
        bias: The probability of +1, a concrete number strictly between 0 and 1.

    Examples:
        >>> np.unique(sj.Hypercube(8).sample(10))
        array([-1.,  1.], dtype=float32)
    """

    dim: int = eqx.field(static=True)
    bias: float = eqx.field(static=True)

    def __init__(self, dim: int, bias: float = 0.5) -> None:
        self.dim, self.bias = as_dim(dim), as_number(bias, "bias")
        require(0 < self.bias < 1, f"bias must be strictly between 0 and 1, not {bias}")

    @property
    def radius(self) -> float:
        return math.sqrt(self.dim)

    def draw(self, key: jax.Array, n: int) -> Float[jax.Array, "n dim"]:
        return 2.0 * jax.random.bernoulli(key, self.bias, (n, self.dim)).astype(float) - 1

    def law(self) -> Binomials:
        return Binomials((1,) * self.dim, self.bias)

    def _weighted_points(self) -> tuple[jax.Array, jax.Array]:
        corners = self.law()
        return jnp.asarray(corners.points), jnp.asarray(corners.weights)


class Empirical(Marginal):
    """A distribution on the rows of ``points``.

    Args:
        points: Finite points, of shape (n, dim); a vector is n points on the line.
        weights: The probabilities of the rows, up to a factor; some may be 0. By default they are equal.

    Examples:
        >>> marginal = sj.Empirical([[3.0, 4.0], [0.0, 1.0]])
        >>> marginal.dim, float(marginal.radius)
        (2, 5.0)
        >>> sj.Empirical([0.0, 1.0, 0.0], weights=[1, 5, 2]).law().weights
        array([0.375, 0.625])
    """

    points: Float[AnyArray, "n dim"]
    weights: Float[AnyArray, " n"] | None
    dim: int = eqx.field(static=True)

    def __init__(self, points: ArrayLike, weights: ArrayLike | None = None) -> None:
        rows = as_parameter(points, "points")
        self.points = rows[:, None] if rows.ndim == 1 else rows
        require(self.points.ndim == 2, f"points must have shape (n, dim), but has shape {rows.shape}")
        require(self.points.size > 0, "points must have at least one entry")
        require(abs(self.points) < np.inf, "points must be finite")
        self.dim = self.points.shape[1]
        self.weights = None if weights is None else as_parameter(weights, "weights", 1)
        if self.weights is not None:
            require(len(self.weights) == len(rows), f"{len(rows)} points have {len(self.weights)} weights")
            require((self.weights >= 0) & (self.weights < np.inf), "weights must be finite and at least 0")
            require(self.weights.max() > 0, "weights must not all be 0")

    @property
    def radius(self) -> Scalar:
        unit: Scalar = jax.lax.stop_gradient(abs(self.points).max())  # keeps the squares in range
        unit += unit == 0
        return unit * ((self.points / unit) ** 2).sum(axis=-1).max() ** 0.5

    def draw(self, key: jax.Array, n: int) -> Float[jax.Array, "n dim"]:
        points, weights = self._weighted_points()
        return jax.random.choice(key, points, (n,), p=None if self.weights is None else weights)

    def law(self) -> Atoms:
        points, rows = np.unique(np.asarray(self.points, np.float64), axis=0, return_inverse=True)
        sizes = None if self.weights is None else np.asarray(self.weights, float) / float(self.weights.max())
        weights = np.bincount(rows.ravel(), sizes)
        return Atoms(points[weights > 0], weights[weights > 0])

    def _weighted_points(self) -> tuple[jax.Array, jax.Array]:
        weights = jnp.ones(len(self.points)) if self.weights is None else self.weights / self.weights.max()
        return jnp.asarray(self.points), jnp.asarray(weights)
