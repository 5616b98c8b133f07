"""A JAX function as the host calls it."""

import functools
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import chebyshev

from ..core import Estimate, require
from ..measures import Atoms, Density
from ..measures.cells import unit_grid

_BLOCK = 1024  # every call has this many points, so the function is compiled once
_GRID_POINTS = 4096


def is_array_tree(fn: Any) -> bool:
    """Whether a callable is a pytree of arrays, which a jitted function can take as an argument."""
    return all(isinstance(leaf, np.ndarray | jax.Array | numbers.Real) for leaf in jax.tree.leaves(fn))


class OnHost:
    """A function on NumPy points (..., dim), compiled once. Build and call it in float64."""

    def __init__(self, fn: Any) -> None:
        self.reports_error = hasattr(fn, "with_error")
        self.fn = fn.replace(with_error=True) if self.reports_error else fn
        if is_array_tree(fn):  # pytrees of one structure share a compilation, whatever their parameters
            self._compiled: Any = functools.partial(_shared_values, jax.device_put(self.fn))
        else:
            self._compiled = jax.jit(functools.partial(values_at, self.fn))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.estimate(x).value

    def estimate(self, x: np.ndarray) -> Estimate:
        """The values, with the error that the function reports for them, if it does."""
        estimate = jax.tree.map(
            lambda *parts: np.concatenate(parts)[: x[..., 0].size].reshape(x.shape[:-1]),
            *map(self._compiled, _blocks(x)),
        )
        if np.any(bad := ~np.isfinite(estimate.value)):
            raise ValueError(f"the function is {estimate.value[bad][0]} at x = {x[bad][0]}")
        return estimate

    def gradient(self, x: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        """The slope of sum(weights fn(x)) in each leaf of the function, which must be a pytree."""
        blocks = _blocks(x)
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
    """A smooth but costly function, replaced by its Chebyshev interpolant on a cube that holds the mass."""

    def __init__(self, fn: Any, law: Density) -> None:
        super().__init__(fn)
        count = round(_GRID_POINTS ** (1 / law.dim))
        self.center, self.radius = law.center, law.scale * law.reach(0) * (1.0 if law.bounded else 0.7)
        nodes = chebyshev.chebpts1(count)
        self.to_series = np.linalg.inv(chebyshev.chebvander(nodes, count - 1))
        self.grid = self.center + self.radius * unit_grid(nodes, law.dim)
        self.table = super().estimate(self.grid).value.reshape(count, -1)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values = [np.sum(first @ self.table * rest, axis=1) for first, rest in self._cardinals(x)]
        return np.concatenate(values).reshape(x.shape[:-1])

    def estimate(self, x: np.ndarray) -> Estimate:
        own, values = super().estimate(x), self(x)
        return Estimate.around(values, own.error + abs(values - own.value), own.evidence, own.confidence)

    def gradient(self, x: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        parts = np.split(weights.ravel(), range(_BLOCK, weights.size, _BLOCK))
        on_grid = sum(
            first.T * part @ rest for (first, rest), part in zip(self._cardinals(x), parts, strict=True)
        )
        return super().gradient(self.grid, np.asarray(on_grid))

    def _cardinals(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each block of points, the interpolation weights along the first axis and across the others."""
        rows = np.clip((x.reshape(-1, x.shape[-1]) - self.center) / self.radius, -1, 1)
        for t in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
            first, *others = chebyshev.chebvander(t.T, len(self.table) - 1) @ self.to_series
            yield (
                first,
                functools.reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(t), -1), others),
            )


def host_function(fn: Callable[..., Any], law: Atoms | Density) -> OnHost:
    """A smoothed concept with no closed form costs thousands of lines a point, so it is interpolated."""
    sampled = getattr(fn, "lines", None) is not None and getattr(fn, "noise", 0) > 0
    return Interpolated(fn, law) if sampled and isinstance(law, Density) and law.dim > 1 else OnHost(fn)
