"""A JAX function as the host calls it."""

import functools
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from numpy.polynomial import chebyshev
from scipy.fft import dctn

from ...core import Estimate, require
from ...measures import Density
from ...measures.cells import Cells, unit_grid
from ...smoothing.operators import GaussianSmooth, OrnsteinUhlenbeck
from .features import features_of
from .targets import Target

_BLOCK = 1024  # every call has this many points, so the function is compiled once
_GRID_POINTS = 4096


def as_array_tree(fn: Callable[..., Any], dim: int) -> Any:
    """``fn`` as a pytree of arrays, for jit to take as an argument; a closure's values become leaves."""
    leaves = jax.tree.leaves(fn)
    if all(isinstance(leaf, np.ndarray | jax.Array | numbers.Real) for leaf in leaves):
        return fn
    tree = _traced(fn, dim)
    if any(isinstance(leaf, np.ndarray) and leaf.dtype == np.float32 for leaf in jax.tree.leaves(tree)):
        try:
            _shared_values.lower(tree, np.zeros((_BLOCK, dim)))
        except (TypeError, ValueError):
            # While a function compiled in 32 bits holds a NumPy array, JAX ties that array to 32 bits.
            jax.clear_caches()
            return _traced(fn, dim)
    return tree


def _traced(fn: Callable[..., Any], dim: int) -> Partial:
    try:
        program = jax.make_jaxpr(lambda x: values_at(fn, x[None]).value[0])(np.zeros(dim))
    except (TypeError, IndexError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"the function must use jax.numpy on a point of shape ({dim},): {cause}") from error
    # Copies, so that the user's own arrays are not tied to 64 bits in turn.
    constants = [np.array(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in program.consts]
    jaxpr = program.jaxpr
    return Partial(lambda values, x: jax.core.eval_jaxpr(jaxpr, values, x)[0], constants)


class OnHost:
    """A pytree function on NumPy points (..., dim). One structure compiles once. Use it in float64.

    Points are clipped to the target's ends, so that rounding never takes one outside an interval.
    """

    def __init__(self, target: Target) -> None:
        fn, self.ends, self.breaks = target.fn, target.ends, target.breaks
        self.features = features_of(fn)
        self.reports_error = hasattr(fn, "with_error")
        self.fn = fn.replace(with_error=True) if self.reports_error else fn
        self._compiled = functools.partial(_shared_values, jax.device_put(self.fn))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.estimate(x).value

    def estimate(self, x: np.ndarray) -> Estimate:
        """The values, with the error that the function reports for them, if it does."""
        x = np.clip(x, *self.ends)
        estimate = jax.tree.map(
            lambda *parts: np.concatenate(parts)[: x[..., 0].size].reshape(x.shape[:-1]),
            *map(self._compiled, _blocks(x)),
        )
        if np.any(bad := ~np.isfinite(estimate.value)):
            raise ValueError(f"the function is {estimate.value[bad][0]} at x = {x[bad][0]}")
        return estimate

    def gradient(self, x: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        """The slope of sum(weights fn(x)) in each leaf of the function, which must be a pytree."""
        blocks = _blocks(np.clip(x, *self.ends))
        padded = np.pad(weights.ravel(), (0, len(blocks) * _BLOCK - weights.size)).reshape(-1, _BLOCK)
        parts = [jax.tree.leaves(_gradient(self.fn, *block)) for block in zip(blocks, padded, strict=True)]
        return [
            np.sum(leaf, axis=0) if leaf[0].dtype != jax.dtypes.float0 else leaf[0]
            for leaf in zip(*parts, strict=True)
        ]


def _blocks(x: np.ndarray) -> np.ndarray:
    """The points, repeated to fill whole blocks."""
    count = max(-(-x[..., 0].size // _BLOCK), 1)
    return np.resize(x, (count, _BLOCK, x.shape[-1]))


def values_at(fn: Callable[..., Any], points: jax.Array) -> Estimate:
    """A function of one point, on the rows of ``points``. The package's own take all the rows at once."""
    result = fn(points) if hasattr(fn, "with_error") else jax.vmap(fn)(points)
    if isinstance(result, Estimate):
        return result
    values = jnp.asarray(result)
    require(
        values.size == len(points) and not jnp.iscomplexobj(values),
        f"the function must return one real number for a point, not {values.dtype}{list(values.shape[1:])}",
    )
    return Estimate.around(values.reshape(-1).astype(points.dtype), 0.0)


_shared_values = jax.jit(values_at)
_gradient = jax.jit(jax.grad(lambda fn, x, weights: values_at(fn, x).value @ weights, allow_int=True))


class Interpolated(OnHost):
    """A smoothed concept, replaced by its Chebyshev interpolant on a cube that holds the marginal's mass."""

    def __init__(self, target: Target, law: Density, radius: float, count: int) -> None:
        super().__init__(target)
        self.center, self.radius = law.center, radius
        nodes = chebyshev.chebpts1(count)[::-1]  # the cosine transform wants them falling
        self.grid = self.center + radius * unit_grid(nodes, law.dim)
        self.series = dctn(super().estimate(self.grid).value.reshape((count,) * law.dim)) / len(self.grid)
        x = _typical_points(law)
        own = super().estimate(x)
        self.noise = own.replace(value=np.sqrt(np.mean((own.error + abs(self(x) - own.value)) ** 2)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        series = self.series.reshape(len(self.series), -1)
        values = [np.sum(first @ series * rest, axis=1) for first, rest in self._terms(x)]
        return np.concatenate(values).reshape(x.shape[:-1])

    def estimate(self, x: np.ndarray) -> Estimate:
        """The error is the same everywhere: its root mean square under the marginal."""
        return Estimate.around(self(x), self.noise.value, self.noise.evidence, self.noise.confidence)

    def gradient(self, x: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        parts = np.split(weights.ravel(), range(_BLOCK, weights.size, _BLOCK))
        moments = sum(
            first.T * part @ rest for (first, rest), part in zip(self._terms(x), parts, strict=True)
        )
        moments = np.reshape(moments, self.series.shape)
        for axis in range(moments.ndim):  # with this, the inverse transform is the transposed one
            np.moveaxis(moments, axis, 0)[0] *= 2
        return super().gradient(self.grid, dctn(moments, type=3) / len(self.grid))

    def _terms(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each block of points, the terms along the first axis and their products across the others."""
        rows = np.clip((x.reshape(-1, x.shape[-1]) - self.center) / self.radius, -1, 1)
        for t in np.split(rows[:, ::-1], range(_BLOCK, len(rows), _BLOCK)):
            terms = chebyshev.chebvander(t.T, len(self.series) - 1)
            terms[..., 0] = 0.5
            rest = np.ones((len(t), 1))
            for factor in terms[:-1]:
                rest = (factor[:, :, None] * rest[:, None]).reshape(len(t), factor.shape[1] * rest.shape[1])
            yield terms[-1], rest


def _typical_points(law: Density) -> np.ndarray:
    rng, radius = np.random.default_rng(0), law.reach(0)
    if law.dim == 1:
        t = rng.uniform(-radius, radius, (8 * _BLOCK, 1))
        x, mass = law.center + law.scale * t, np.exp(law.log_density(t))
    else:
        x, mass = Cells.grid(law, radius, 8).random(8, rng)
    return rng.choice(x.reshape(-1, law.dim), _BLOCK, p=mass.ravel() / mass.sum())


def host_function(target: Target) -> OnHost:
    """A smoothed concept is interpolated where that is cheaper: it can cost thousands of lines a point."""
    fn, law = as_array_tree(target.fn, target.law.dim), target.law
    target = target._replace(fn=fn)
    if not (isinstance(fn, GaussianSmooth | OrnsteinUhlenbeck) and isinstance(law, Density) and fn.noise > 0):
        return OnHost(target)
    sampled = fn.lines is not None and fn.lines.is_random
    radius = law.scale * law.reach(0) * (0.7 if sampled and not law.bounded else 1.0)
    alpha, most = radius / float(fn.noise), round(_GRID_POINTS ** (1 / law.dim))
    if sampled:
        return Interpolated(target, law, radius, min(int(4 * alpha) + 10, most))
    count = int(9 * alpha) + 16  # enough for rounding level
    worthwhile = fn.lines is not None or law.dim > 1
    return Interpolated(target, law, radius, count) if worthwhile and count <= most else OnHost(target)
