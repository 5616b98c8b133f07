"""The smooth phase with the caller's optax optimiser, whose steps are taken just as it proposes them.

The parameters are the change from the least-squares fit, on whitened columns and in units of its mean
residual. So the loss, its curvature and the distance to go are all about 1, whatever the data's units.
"""

import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from .backends.blas import product, transformed
from .newton import whitening
from .smooth import Guess

if TYPE_CHECKING:
    import optax

_WIDTHS = np.geomspace(0.5, 0.005, 200)  # of Huber's band at each step, in mean residuals


def optimised(guess: Guess, band: int) -> Guess:
    """The guess at the best point that the optimiser visits, taken to be wrong in about ``band`` rows."""
    problem, budget, count = guess.problem, guess.budget, len(guess.problem.target)
    transform = whitening(problem, float(np.abs(problem.target).mean()))
    start = product(transform, product(transform.T, problem.rows.transpose_times(problem.target)))
    residual = problem.residual(start)
    unit = float(np.abs(residual).mean()) or 1.0
    transform *= np.sqrt(count)
    white = transformed(problem.rows.take(slice(None)), transform)
    root = np.sqrt(problem.penalty * unit / count)
    with jax.core.eval_context():  # the data are concrete, even if a caller further out is being traced
        scaled = jax.device_put(
            (white, residual / unit, problem.low, root[:, None] * transform, root * start / unit)
        )
        best = position = jnp.zeros(transform.shape[1])
        state, least = budget.options.optimizer.init(position), np.inf
        for width in _WIDTHS:
            if not budget.take("smooth phase"):
                break
            objective, following, state = _step(budget.options.optimizer, scaled, position, state, width)
            if float(objective) < least:
                best, least = position, float(objective)
            position = following
    coef = start + unit * product(transform, np.asarray(best))
    return guess._replace(coef=coef, residual=problem.residual(coef), band=band)


@functools.partial(jax.jit, static_argnums=0)
def _step(
    optimizer: "optax.GradientTransformation",
    scaled: tuple,
    position: Array,
    state: "optax.OptState",
    width: float,
) -> tuple:
    """The true objective at ``position``, and the next position and state on the smoothed one."""
    import optax

    white, residual, low, penalised, offset = scaled

    def losses(position: Array) -> tuple[Array, Array]:
        left = residual - white @ position
        shared = (1 + low) / 2 * left.mean() + jnp.square(offset + penalised @ position).sum() / 2
        smoothed = optax.huber_loss(left, delta=width).mean() / width
        return shared + (1 - low) / 2 * smoothed, shared + (1 - low) / 2 * jnp.abs(left).mean()

    (value, objective), slope = jax.value_and_grad(losses, has_aux=True)(position)
    for_line_search = {"value": value, "grad": slope, "value_fn": lambda position: losses(position)[0]}
    change, state = optax.with_extra_args_support(optimizer).update(slope, state, position, **for_line_search)
    return objective, optax.apply_updates(position, change), state
