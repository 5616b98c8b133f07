"""Quasi-Newton directions for the smooth phase, from a stream of positions and gradients."""

import functools
from collections.abc import Callable

import jax
import numpy as np

from .backends.blas import ByTerm, dot

Directions = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From (position, gradient) to a descent direction of any length. It remembers its earlier calls."""

_PADDING = 1024  # vectors are padded to a multiple of this, so that one compilation serves every shape


def lbfgs(terms: int) -> Directions:
    """Optax's L-BFGS."""
    length = -(-terms // _PADDING) * _PADDING
    update, state = _compiled_lbfgs(length)

    def direction(position: ByTerm, gradient: ByTerm) -> np.ndarray:
        nonlocal state
        padded = np.zeros((2, length))
        padded[:, :terms] = gradient, position
        uphill, state = update(padded[0], state, padded[1])
        return -np.asarray(uphill)[:terms]

    return direction


def conjugate_gradients(terms: int) -> Directions:
    """Polak and Ribiere's rule, L-BFGS without a memory, for problems too small to repay a compilation."""
    last_gradient = last_direction = np.zeros(terms)

    def direction(position: ByTerm, gradient: ByTerm) -> np.ndarray:
        nonlocal last_gradient, last_direction
        momentum = dot(gradient, gradient - last_gradient) / (dot(last_gradient, last_gradient) or np.inf)
        conjugate = max(momentum, 0) * last_direction - gradient
        last_gradient, last_direction = gradient, conjugate if dot(conjugate, gradient) < 0 else -gradient
        return last_direction

    return direction


@functools.cache
def _compiled_lbfgs(length: int) -> tuple[Callable, tuple]:
    import optax  # small problems do not pay for the import

    optimiser = optax.scale_by_lbfgs(memory_size=8)
    shapes = jax.eval_shape(optimiser.init, np.zeros(length))
    return jax.jit(optimiser.update), jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
