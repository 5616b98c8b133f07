"""A JAX function as the host calls it."""

import functools
import numbers
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float, PyTree

from ..concepts.base import Blurred, Function
from ..concepts.closures import with_closures_as_leaves
from ..core import Estimate, is_traced, require, warn_caller
from ..core.blocks import map_blocks
from ..core.program import Closure, Program, jit, trace
from ..core.program.enclosure import BoxBounds, enclose
from ..core.program.lengths import BoundedLengths, Tagged
from ..smoothing import SmoothedFunction
from .targets import Domain, Target, UserFunction, reduced

BLOCK, _LARGE_BLOCK = 2**10, 2**14  # every call has so many points, since each new number is traced again
LAYER = np.arange(-9.0, 10.0, 3.0)  # standard deviations from a jump; beyond them its smoothing is flat
_CONTINUOUS = ("move", "index", "smooth", "kink", "discrete", "call")  # kinds of steps
_UNBOUNDED = (
    "nothing bounds what a callback does between the points tried, so the error's interval has no top. State "
    "its range, as in jnp.clip(callback(x), low, high), or write it with jax.numpy"
)

HostPoints = Float[np.ndarray, "*batch dim"]
HostValues = Float[np.ndarray, " *batch"]


def as_array_tree(fn: UserFunction, dim: int) -> UserFunction:
    """``fn`` as a pytree of arrays, for jit to take as an argument; a closure's values become leaves."""
    if all(isinstance(leaf, np.ndarray | jax.Array | numbers.Real) for leaf in jax.tree.leaves(fn)):
        return fn
    try:
        return Closure.of(lambda x: values_at(fn, x[None]).value[0], np.zeros(dim))
    except (TypeError, IndexError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"the function must use jax.numpy on a point of shape ({dim},): {cause}") from error


def concrete_target(caller: str, fn: UserFunction, marginal: Domain, breaks: ArrayLike | None) -> Target:
    """The `reduced` target, for a call that has no traced form. A closure may hold a tracer too."""
    refusal = (
        f"{caller} runs on the host, so fn and the marginal cannot depend on what jit, vmap or grad traces; "
        "optimal_error can, and its square for norm='l2' is a spectrum's tail"
    )
    require(not is_traced(fn, marginal, breaks), refusal)
    target = reduced(fn, marginal, breaks)
    require(not is_traced(as_array_tree(with_closures_as_leaves(target.fn), target.law.dim)), refusal)
    return target


class OnHost:
    """A target's function on NumPy points. Use it in float64.

    Points are moved onto the law's support, so that neither rounding nor a search takes one outside it.

    Attributes:
        blurred: The concept and the noise that the function comes from, if it does.
        is_sign: Whether its values are exactly -1 and +1.
        blur: The noise in the units of x: no feature is narrower.
        states_jumps: Whether ``layers`` misses nothing.
        is_random: Whether each value is the mean of two random halves, which lie its error away.
    """

    block, is_random, _has_warned = BLOCK, False, False

    def __init__(self, target: Target) -> None:
        self.fn, self.law, self.ends, self.breaks = target.fn, target.law, target.law.ends, target.breaks
        self.blurred = concept, noise, shrink = (
            self.fn.blurred if isinstance(self.fn, Function) else Blurred()
        )
        self.is_sign, self.blur = concept is not None and noise == 0, noise / shrink if shrink else np.inf
        self.states_jumps = concept is not None and concept.resolution == 0
        self.reports_error = isinstance(self.fn, Function) and not self.is_sign

    @functools.cached_property
    def layers(self) -> np.ndarray:
        """On the line: a concept's jumps, or points across the layers into which noise has spread them."""
        concept, noise, shrink = self.blurred
        if self.law.discrete or concept is None or shrink == 0:
            return np.empty(0)
        origin, step = (0.0, 1.0) if self.states_jumps else (self.law.center[0] * shrink, self.law.scale)
        try:
            _, times, heights = concept.jumps(np.array([origin]), np.array([[step]]))
        except ValueError:  # too many jumps for the concept's own search; enclosures find any number
            if self.states_jumps:
                raise
            return np.empty(0)
        places = origin + step * times[(heights != 0) & np.isfinite(times)]
        return np.unique(np.add.outer(places, noise * LAYER)) / shrink

    def enclosure(self, low: HostPoints, high: HostPoints) -> BoxBounds:
        """Bounds on the function over boxes (n, dim). Smoothing adds no feature, and is left out."""
        return map_blocks(functools.partial(enclose, self._program), BLOCK, low, high)

    def slopes(self, low: HostPoints, high: HostPoints) -> np.ndarray:
        """A Lipschitz constant on each box; infinite unless every step of the program is continuous."""
        if not all(s.kind in _CONTINUOUS and s.name != "stop_gradient" for s in self._program.all_steps()):
            return np.full(len(low), np.inf)
        slope = jax.grad(lambda x: BoundedLengths().run(self._program, [Tagged(x)])[0].value)
        gradient = trace(slope, np.zeros(self.law.dim))
        least, most, _ = map_blocks(functools.partial(enclose, gradient), BLOCK, low, high)
        return np.hypot.reduce(np.maximum(-least, most), axis=1)

    def like_its_values(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How high a feature beside each value may be if there are no bounds: for a callback, any height."""
        if any("callback" in step.name and step.outputs for step in self._program.all_steps()):
            if not self._has_warned:
                warn_caller(_UNBOUNDED)
            self._has_warned = True
            return np.full(values.shape, np.inf)
        return 2 * (abs(values) + (np.average(abs(values), weights=weights) or 1.0))

    @functools.cached_property
    def _program(self) -> Program:
        return trace(self._unsmoothed, np.zeros(self.law.dim))

    def _unsmoothed(self, x: jax.Array) -> jax.Array:
        fn, shrink = self.fn, 1.0
        while isinstance(fn, SmoothedFunction) and fn.blurred.noise > 0:
            fn, shrink = fn.concept, shrink * fn.blurred.shrink
        return values_at(fn, shrink * x[None]).value[0]

    def __call__(self, x: HostPoints) -> HostValues:
        return self._checked(self.unchecked(x), x)

    def estimate(self, x: HostPoints) -> Estimate:
        """The values, with the error that the function reports for them, if it does."""
        if not self.reports_error:
            return Estimate(values := self(x), values, values)
        estimate = self._on_points(_estimates, x)
        self._checked(estimate.value, x)
        return estimate

    def unchecked(self, x: HostPoints) -> HostValues:
        """The values, which may be infinite or NaN. They are never interpolated."""
        return self._on_points(_estimates, x).value if self.reports_error else self._on_points(_values, x)

    @staticmethod
    def _checked(values: HostValues, x: HostPoints) -> HostValues:
        if np.any(bad := ~np.isfinite(values)):
            raise ValueError(f"the function is {values[bad][0]} at x = {x[bad][0]}")
        return values

    def on_support(self, x: np.ndarray) -> np.ndarray:
        """A point in a hole goes just before it, since the function may be infinite at its very end."""
        if self.law.discrete or not len(self.law.holes):
            return np.clip(x, *self.ends)
        low, high = self.law.piece_at(x)
        return np.clip(x, low, np.where(x > high, np.nextafter(high, low), high))

    def _on_points(self, jitted: Callable[[UserFunction, jax.Array], PyTree], x: HostPoints) -> PyTree:
        rows = self.on_support(x).reshape(-1, x.shape[-1])
        block = _LARGE_BLOCK if 2 * len(rows) > _LARGE_BLOCK and not self.reports_error else self.block
        results = map_blocks(functools.partial(jitted, self.fn), block, rows, pad=True)
        return jax.tree.map(lambda part: part.reshape(x.shape[:-1]), results)

    def gradient(self, x: HostPoints, weights: HostValues, moving: PyTree[bool]) -> np.ndarray:
        """The derivative of sum(weights fn(x)) in each entry of the ``moving`` leaves, as one vector."""
        padded = np.pad(weights.ravel(), (0, -weights.size % BLOCK)).reshape(-1, BLOCK)
        blocks = np.resize(self.on_support(x), (len(padded), BLOCK, x.shape[-1]))
        parts = map(functools.partial(_gradient, *eqx.partition(self.fn, moving)), blocks, padded)
        return np.sum([np.concatenate(jax.tree.leaves(part), None) for part in parts], axis=0)


def values_at(fn: UserFunction, points: Float[jax.Array, "n dim"]) -> Estimate:
    """A function of one point, on the rows of ``points``. The package's own take all the rows at once."""
    result = fn.estimate(points) if isinstance(fn, Function) else jax.vmap(fn)(points)
    if isinstance(result, Estimate):
        return result
    values = jnp.asarray(result)
    require(
        values.size == len(points) and not jnp.iscomplexobj(values),
        f"the function must return one real number for a point, not {values.dtype}{list(values.shape[1:])}",
    )
    return Estimate.around(values.reshape(-1).astype(points.dtype), 0.0)


_estimates, _values = jit(values_at), jit(lambda fn, points: values_at(fn, points).value)


@jit
@jax.grad
def _gradient(moving: PyTree, fixed: PyTree, x: jax.Array, weights: jax.Array) -> jax.Array:
    return values_at(eqx.combine(moving, fixed), x).value @ weights
