"""optax's L-BFGS on a function that NumPy evaluates."""

import functools
from collections.abc import Callable

import jax
import numpy as np

from ..core import in_float64

_SHORTEST = 1024  # vectors are padded to this or a higher power of 2, so one compilation serves many shapes
_MEMORY = 8  # past steps that shape a direction
_DECREASE, _FLATTENING = 1e-4, 0.9  # Wolfe's conditions on a step, at their customary values
_TRIALS = 12  # of a step's length; if none passes, only rounding is left to gain
_SETTLED = 2e-9  # a step that gains less than this share of the value is the last


@in_float64
def descend(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]], position: np.ndarray, steps: int
) -> np.ndarray:
    """Where at most ``steps`` steps lead, down a function that returns its value and gradient.

    optax gives the directions. Its own line search would have to trace the function.
    """
    size = len(position)
    padded_size = max(_SHORTEST, 1 << (size - 1).bit_length())
    update, state = _compiled_lbfgs(padded_size)
    value, gradient = evaluate(position)
    for _ in range(steps):
        padded = np.zeros((2, padded_size))
        padded[:, :size] = gradient, position
        uphill, state = update(padded[0], state, padded[1])
        direction = -np.asarray(uphill)[:size]
        slope, too_short, length, too_long = gradient @ direction, 0.0, 1.0, np.inf
        for _ in range(_TRIALS):
            new_value, gradient = evaluate(position + length * direction)
            if not new_value <= value + _DECREASE * length * slope:
                too_long = length
            elif gradient @ direction < _FLATTENING * slope:
                too_short = length
            else:
                break
            length = min(2 * length, (too_short + too_long) / 2)
        else:
            return position + too_short * direction
        position, gain, value = position + length * direction, value - new_value, new_value
        if gain <= _SETTLED * abs(value):
            break
    return position


@functools.cache
def _compiled_lbfgs(size: int) -> tuple[Callable, tuple]:
    import optax  # slow to import, and only a learned subspace needs it

    optimiser = optax.scale_by_lbfgs(memory_size=_MEMORY)
    shapes = jax.eval_shape(optimiser.init, np.zeros(size))
    update = jax.jit(optimiser.update, donate_argnums=1)  # the memory is updated in place
    return update, jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
