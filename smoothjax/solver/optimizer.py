"""The smooth phase with the caller's optax optimiser, whose steps are taken just as it proposes them.

The parameters are the change from the least-squares fit, on whitened columns and in units of its mean
residual. So the loss, its curvature and the distance to go are all about 1, whatever the data's units.
"""

import functools
import itertools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.types import AnyArray
from .backends.rows import COPY_ENTRIES
from .problem import Budget
from .simplex import Program

if TYPE_CHECKING:
    import optax

STEPS = 200
_WIDTHS = np.geomspace(0.5, 0.005, STEPS)  # of Huber's band at each step, in mean residuals
_RESOLVED = 1e-13  # of the largest eigenvalue of the Gram matrix: a smaller one is rounding error


class _Scaled(NamedTuple):
    """The program in the optimiser's parameters, whose coefficients are ``start + position @ moves``."""

    program: Program
    start: Float[Array, " terms"]
    moves: Float[Array, "parameters terms"]
    penalty: Float[Array, " terms"]


class _Walk(NamedTuple):
    position: Float[Array, " parameters"]
    state: "optax.OptState"
    best: Float[Array, " parameters"]
    least: Float[Array, ""]


def stride_for(count: int, terms: int) -> int:
    """The optimiser sees every row, or one in this many if the matrix is too large to copy."""
    return -(-count // max(COPY_ENTRIES // terms, 4 * terms))


def optimised(
    program: Program, penalty: AnyArray, optimizer: "optax.GradientTransformation", budget: Budget | int
) -> Array:
    """The best coefficients that it visits: within a budget, or in a traced loop of so many steps."""
    scaled = _scaled(program, penalty)
    step, origin = functools.partial(_step, optimizer, scaled), jnp.zeros(len(scaled.moves))
    walk = _Walk(origin, optimizer.init(origin), origin, jnp.array(np.inf, float))
    if isinstance(budget, int):
        walk = jax.lax.scan(lambda walk, width: (step(walk, width), None), walk, _WIDTHS[:budget])[0]
    else:
        for width in itertools.takewhile(lambda _: budget.take("smooth phase"), _WIDTHS):
            walk = jax.block_until_ready(step(walk, width))
    return scaled.start + walk.best @ scaled.moves


@jax.jit
def _scaled(program: Program, penalty: Array) -> _Scaled:
    columns, y, low, high = program
    total = (high - low).sum() / 2
    weights, penalty = (high - low) / 2 / total, penalty / total
    damping = penalty * (weights @ abs(y))
    if len(columns) > len(y):  # only the span of the rows can matter to the fit
        space = columns.T
        gram = (space @ columns * weights) @ (space @ columns).T + (space * damping) @ space.T
    else:
        space, gram = jnp.eye(len(columns)), (columns * weights) @ columns.T + jnp.diag(damping)
    units = jnp.where(gram.diagonal() > 0, gram.diagonal(), 1) ** -0.5
    values, vectors = jnp.linalg.eigh(units[:, None] * gram * units)
    moves = (vectors * jnp.where(values > _RESOLVED * values.max(), values, np.inf) ** -0.5).T * units @ space
    white = moves @ columns
    position = white @ (weights * y)
    residual = y - position @ white
    unit = weights @ abs(residual) + np.finfo(float).tiny
    scaled = Program(white, residual / unit, low / total, high / total)
    return _Scaled(scaled, position @ moves, unit * moves, penalty / unit)


@functools.partial(jax.jit, static_argnums=0)
def _step(optimizer: "optax.GradientTransformation", scaled: _Scaled, walk: _Walk, width: float) -> _Walk:
    import optax  # only callers who pass an optimiser pay for the import

    (white, y, low, high), position = scaled.program, walk.position

    def losses(position: Array) -> tuple[Array, Array]:
        """The smoothed objective, and the true one."""
        residual, coef = y - position @ white, scaled.start + position @ scaled.moves
        shared = ((high + low) @ residual + scaled.penalty @ coef**2) / 2
        smoothed = optax.huber_loss(residual, delta=width) / width
        return shared + (high - low) @ smoothed / 2, shared + (high - low) @ abs(residual) / 2

    (value, objective), slope = jax.value_and_grad(losses, has_aux=True)(position)
    for_line_search = {"value": value, "grad": slope, "value_fn": lambda position: losses(position)[0]}
    update = optax.with_extra_args_support(optimizer).update
    change, state = update(slope, walk.state, position, **for_line_search)
    best = jnp.where(objective < walk.least, position, walk.best)
    return _Walk(optax.apply_updates(position, change), state, best, jnp.fmin(objective, walk.least))
