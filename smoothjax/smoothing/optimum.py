"""An upper bound on opt_sigma of Eq. (1), by gradient descent over a family of concepts."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jaxtyping import PyTree

from ..concepts.base import Concept
from ..core import Estimate, as_count, in_float64, require
from ..core.blocks import map_points
from ..core.dispatch import always_compiled
from ..core.program import jit
from ..core.types import AnyArray, ArrayLike, Progress
from ..integrate.lines.directions import Lines, is_sampled
from .arguments import as_noise, as_sample, check_concept, lines_for, sampling_options
from .error import mean_error, smoothed_error

if TYPE_CHECKING:
    import optax

CHOOSING_LINES = 512  # on which the runs of a sampled family are compared
MOST_STEPS = 10**7  # some hours of work
SAMPLED_BATCH, EXACT_BATCH = 256, 4096  # rows in a step: a closed form can afford more


class SmoothedOptimum(NamedTuple):
    """The best ``concept`` found, its ``parameters``, and its smoothed ``error`` on the sample.

    Examples:
        >>> best = sj.SmoothedOptimum(sj.Parity(1), None, sj.Estimate.around(0.25, 0.125))
        >>> best.upper_bound
        0.375
    """

    concept: Concept
    parameters: PyTree
    error: Estimate

    @property
    def upper_bound(self) -> float:
        """A bound on the family's opt_sigma for this sample. The search is local: the truth may be lower."""
        return float(self.error.high)

    def __repr__(self) -> str:
        return f"opt_sigma <= {self.upper_bound:.6g}, an upper bound, from {self.concept!r}"


@in_float64
def smoothed_opt(
    start: PyTree,
    X: ArrayLike,
    y: ArrayLike,
    sigma: float,
    *,
    family: Callable[[PyTree], Concept] | None = None,
    steps: int = 200,
    restarts: int = 3,
    seed: int = 0,
    progress: Progress | None = None,
) -> SmoothedOptimum:
    """An upper bound on opt_sigma = inf_f mean `P_z[f(x + sigma z) != y]` over a family, found with optax.

    Adam runs from the start and from random points near it, while the noise falls from the scale of the data
    to sigma. The search is local, on the host, in float64.

    Args:
        start: A concept, all of whose arrays then vary, or parameters that `family` turns into one.
        X: Finite rows, of shape (n, dim).
        y: Their labels, -1 or +1.
        sigma: The standard deviation of the noise.
        family: A JAX function from parameters to a concept.
        steps: The steps of each run; at most 10,000,000 over all runs.
        restarts: How many further runs begin at random points.
        seed: Chooses those points, the batches of rows and the lines.
        progress: Called with the steps done, their total, and a label.

    Returns:
        The best concept found, which is never worse than the start, with its error.

    Examples:
        >>> X, y = np.array([[-1.0], [3.0]]), np.array([-1.0, 1.0])
        >>> best = sj.smoothed_opt(sj.Halfspace([1.0], 0.0), X, y, 2.0, restarts=0)
        >>> round(best.upper_bound, 4)
        0.1587
    """
    for name, given in {"family": family, "progress": progress}.items():
        require(given is None or callable(given), f"{name} must be a function, not {given!r}")
    if family is None:
        check_concept(start)
        family = _itself
    start = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), start, is_leaf=_is_number_list)
    first = family(start)
    check_concept(first)
    X, y = as_sample(X, y, first.dim)
    X, sigma = X.astype(np.float64), float(as_noise(sigma, "sigma"))
    steps, runs = as_count(steps, "steps", 1), 1 + as_count(restarts, "restarts")
    require(steps * runs <= MOST_STEPS, f"{steps * runs:,} steps in all are over the limit of {MOST_STEPS:,}")
    rng = np.random.default_rng(as_count(seed, "seed"))
    batch = min(len(X), SAMPLED_BATCH if first.sampled_dim("smooth") > 1 else EXACT_BATCH)
    spread = float(np.sqrt(X.var(axis=0).mean())) or 1.0
    noises = np.geomspace(max(sigma, spread / 2), sigma or spread / 1e3, max(steps // 2, 2))

    flat, unravel = ravel_pytree(start)
    starts = np.tile(flat, (runs, 1))  # the runs take their steps together

    def gradients(points: AnyArray, labels: np.ndarray, noise: float) -> Array:
        rows = rng.choice(len(X), batch, replace=False)
        copies = lines_for(first, "smooth", 1, int(rng.integers(2**31)))
        lines = jax.tree.map(lambda field: field[:1], copies)  # the rows average out what few lines miss
        with always_compiled() if is_sampled(lines) else contextlib.nullcontext():  # NumPy would not finish
            return _gradients(family, unravel, points, labels[:, rows], X[rows], noise, lines)

    probes = [
        gradients(starts, rng.choice([-1.0, 1.0], (runs, len(X))), noises[0]) for _ in range(0, 8, runs)
    ]
    units = _units(start, np.vstack(probes), batch, np.abs(X).max() or 1.0)
    points = starts + (np.arange(runs) > 0)[:, None] * units * rng.normal(size=starts.shape) / 2
    state, labels = _adam().init(points), np.broadcast_to(y, (runs, len(X)))
    for step in range(steps):
        directions = gradients(points, labels, noises[min(step, len(noises) - 1)])
        points, state = _step(points, state, directions, units, 0.05 * (1 + np.cos(np.pi * step / steps)))
        if progress is not None:
            progress(runs * (step + 1), runs * steps, "minimising the smoothed error")
    finite = [start] + [
        jax.device_get(unravel(point)) for point in np.asarray(points) if not np.isnan(point).any()
    ]
    require(len(finite) > 1, "the gradient in the family's parameters is NaN")

    def error_of(point: PyTree, **sampling: int) -> Estimate:
        options = sampling_options(first, "smooth", **sampling)
        return smoothed_error(family(point), X, y, sigma, with_error=True, **options)

    best = min(finite, key=lambda point: float(error_of(point, samples=CHOOSING_LINES, seed=seed)))
    error = error_of(best, seed=seed + 1)  # the lines that chose it would flatter the result
    return SmoothedOptimum(family(best), best, jax.tree.map(float, error))


def _itself(concept: Concept) -> Concept:
    return concept


def _is_number_list(node: object) -> bool:
    return isinstance(node, list) and all(np.isscalar(item) or _is_number_list(item) for item in node)


def _units(start: PyTree, gradients: np.ndarray, rows: int, extent: float) -> np.ndarray:
    """For each entry, the change in its array that alters the smoothed concept by about 1, in any units.

    With random labels, the gradients measure how strongly the rows respond to it.
    """
    leaves, units = jax.tree.leaves(start), []
    ends = np.cumsum([leaf.size for leaf in leaves])
    for leaf, own in zip(leaves, np.split(gradients, ends[:-1], axis=1), strict=True):
        response = 2 * np.sqrt(rows * np.mean(own**2) * leaf.size**0.5)
        limit = 4 * (np.abs(leaf[np.isfinite(leaf)]).max(initial=0) + extent)
        units.append(np.full(leaf.size, 1 / max(response, 1 / limit)))
    return np.concatenate(units)


def _adam() -> "optax.GradientTransformation":
    import optax  # slow to import

    return optax.scale_by_adam(b2=0.95, eps=1e-12)


@jit
def _gradients(
    family: Callable[[PyTree], Concept],
    unravel: Callable[[Array], PyTree],
    points: Array,
    labels: AnyArray,
    X: AnyArray,
    noise: AnyArray,
    lines: Lines | None,
) -> Array:
    """A row for each run."""
    gradient = jax.grad(lambda point, y: mean_error(family(unravel(point)), X, y, noise, lines).value)
    return map_points(gradient, 64 * len(X) * (lines.count if lines else 1), points, labels)


@jax.jit
def _step(points: Array, state: PyTree, gradients: Array, units: Array, rate: Array) -> tuple[Array, PyTree]:
    moves, state = _adam().update(gradients * units, state)
    return points - rate * units * moves, state
