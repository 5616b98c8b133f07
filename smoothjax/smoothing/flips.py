"""Means over random bit flips: exact for a function that has a table, and otherwise sampled."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jaxtyping import Float, PyTree
from scipy.special import ndtri

from ..concepts.base import Concept, Function
from ..concepts.cube import CubeTable, as_table, for_bias, in_most_bits
from ..concepts.real import as_function
from ..core import Estimate, Seed, as_key, is_traced, refuse_unless, require
from ..core.blocks import map_points
from ..core.numerics import as_sign, rounding_unit
from ..core.types import Points, Scalar
from ..core.workarounds import differentiable_if
from ..integrate.lines.directions import CONFIDENCE
from ..measures.discrete import TOO_MANY, Hypercube
from ..proofs.reading.symbols import is_proving
from .noise import add_derivative
from .results import integral, jitted

NO_FORMULA = "bit flips have no formula to enclose"

# For a function, where it is measured, the signs that multiply the bits, and a key.
Outcome = Callable[[Function, PyTree, Array, Array], Estimate]


def flipped(table: CubeTable, rate: Scalar) -> CubeTable:
    """The table of x -> E table(x with each bit flipped at this rate)."""
    with in_most_bits(table, rate):
        found = _flipped(table, rate)
        return found if is_traced(found) else jax.device_get(found)


@jitted
def _flipped(table: CubeTable, rate: Array) -> CubeTable:
    errors = table.errors or Estimate.around(0.0, 0.0)
    # A step rounds a mean of two entries, and a block of n bits takes 2 n steps.
    rounding = (2 + 2 * sum(table.values.shape)) * rounding_unit() * abs(table.values)
    values, error = _in_every_block(jnp.stack([table.values, stop_gradient(errors.error + rounding)]), rate)
    error = stop_gradient(error)
    return table.replace(values=values, errors=errors.replace(value=0 * error, low=-error, high=error))


def _in_every_block(tables: Array, rate: Array) -> Array:
    """For a stack of tables. Each axis is flipped as the last, and then moves to the front."""
    for _ in tables.shape[1:]:
        means = _in_one_block(tables.reshape(-1, tables.shape[-1]).T, rate)
        tables = jnp.moveaxis(means.reshape(-1, *tables.shape[:-1]), 0, 1)
    return tables


@jax.jit
def _two_passes(columns: Float[Array, "counts stack"], rate: Array) -> Array:
    """Up to 1/2, a flip is two one-way changes in a row. Above, it is a sure flip and then a rarer one."""
    rare = jnp.where(rate > 0.5, 1 - rate, rate)
    means = _raised(_raised(columns[::-1], rare)[::-1], rare / (1 - rare))
    return jnp.where(rate > 0.5, means[::-1], means)


_in_one_block = jax.custom_jvp(_two_passes)


@_in_one_block.defjvp
def _in_one_block_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    """In forward mode, since the reverse would store every step: a gigabyte for 10,000 bits."""
    columns, rate = primals
    means, derivative = jax.jvp(functools.partial(_two_passes, columns), (rate,), (jnp.ones_like(rate),))
    return means, _two_passes(tangents[0], rate) + derivative * tangents[1]


def _raised(columns: Array, chance: Array) -> Array:
    """The means if each -1 turns to +1 with this chance, by de Casteljau's algorithm: a step for each bit.

    A step starts from the entry with the more weight, so that constants and tiny entries keep their digits.
    """
    is_likely = chance > 0.5
    weight = jnp.where(is_likely, 1 - chance, chance)

    def step(rows: Array, _: None) -> tuple[Array, Array]:
        below = jnp.concatenate([rows[:1], rows[:-1]])
        near, far = jnp.where(is_likely, rows, below), jnp.where(is_likely, below, rows)
        return near + weight * (far - near), rows[-1]

    return jax.lax.scan(step, columns, length=len(columns))[1][::-1]


def flipped_values(f: Function, rate: Scalar, x: Points, samples: int, seed: Seed) -> Estimate:
    """E f(x with its bits flipped), at corners (..., dim)."""
    require(not is_proving(), NO_FORMULA)
    is_corner = jnp.all(abs(x) == 1, axis=-1)
    unit = refuse_unless(is_corner, 1.0, "bit_flip is defined on the cube: x must be +-1", ValueError)
    if isinstance(f, CubeTable):
        found = flipped(f, rate).estimate(x)
    else:
        found = _sampled(_value, f, x, rate, samples, as_key(seed))
    return jax.tree.map(lambda end: unit * end, found)


def flip_sensitivity(
    fn: Function, rate: Scalar, cube: Hypercube | None, samples: int, seed: Seed
) -> Estimate:
    """E|T f - f| under the cube, for the operator T of bit flips."""
    require(not is_proving(), NO_FORMULA)
    require(isinstance(cube, Hypercube | None), f"marginal must be a Hypercube, not {cube!r}")
    f = fn if isinstance(fn, Function) else as_function(fn)
    f = f._in_dim(cube.dim) if cube else f
    require(f.dim is not None, "a plain function needs marginal=Hypercube(dim)")
    cube, table = cube or Hypercube(f.dim), as_table(f)
    require(f.dim == cube.dim, f"the function has dimension {f.dim}, but the marginal has {cube.dim}")
    if table := table and for_bias(table, cube.bias):
        weights = table._law(cube.bias).weights
        return _mean_change(table, rate, weights)
    require(isinstance(f, Concept), TOO_MANY)
    return _sampled(_change, f, cube, rate, samples, as_key(seed))


@integral
def _mean_change(table: CubeTable, rate: Array, weights: Array) -> Estimate:
    """Each value is measured from the nearer extreme, so that for two values nothing cancels."""
    values = table.values
    gaps = jnp.stack([values - values.min(), values.max() - values])
    means = _in_every_block(gaps, rate)
    gap, mean = (jnp.where(gaps[0] < gaps[1], both[0], both[1]).ravel() for both in (gaps, means))
    error = (2 + 2 * sum(values.shape)) * rounding_unit() * (weights @ (mean + gap))
    error += jnp.finfo(error.dtype).tiny / rounding_unit()  # what underflow can lose
    error += 0 if table.errors is None else 2 * table.errors.error.max()
    change = weights @ jnp.where(mean < gap, gap - mean, mean - gap)
    # With no flips, only at an extreme is it known which way the mean will move.
    return Estimate.around(differentiable_if((rate > 0) | (gap == 0).all(), change), error)


def _value(f: Function, x: Points, signs: Array, key: Array) -> Estimate:
    return f.estimate(signs * x)


def _change(f: Function, cube: Hypercube, signs: Array, key: Array) -> Estimate:
    x = cube.draw(key, 1)[0]
    return abs(f.estimate(signs * x) - f.estimate(x))


@jitted
def _sampled(outcome: Outcome, f: Function, where: PyTree, rate: Array, samples: int, key: Array) -> Estimate:
    """The mean outcome. By Russo's formula, its derivative in the rate is dim times one bit's effect."""

    def on_draws(measure: Callable[[Array, Array, Array], PyTree], rate: Array, key: Array) -> PyTree:
        def on_draw(number: Array) -> PyTree:
            for_flips, for_bit, own = jax.random.split(jax.random.fold_in(key, number[0]), 3)
            signs = as_sign(jax.random.uniform(for_flips, (f.dim,)) >= rate)
            return measure(signs, jax.random.randint(for_bit, (), 0, f.dim), own)

        return map_points(on_draw, getattr(where, "size", f.dim), jnp.arange(samples)[:, None])

    def derivative(rate: Array, _: Array, f: Function, where: PyTree, key: Array) -> Array:
        def effect(signs: Array, bit: Array, key: Array) -> Array:
            changed, kept = (outcome(f, where, signs.at[bit].set(sign), key).value for sign in (-1, 1))
            return changed - kept

        return f.dim * on_draws(effect, rate, key).mean(axis=0)

    found = on_draws(lambda signs, _, key: outcome(f, where, signs, key), rate, key)
    values, top = found.value, abs(found.value).max(axis=0)
    # What no draw hit may weigh log(1 / risk) / samples, and is taken to be like the values seen.
    unseen = -2 * np.log((1 - CONFIDENCE) / 2) * jnp.where(top == 0, 1, top) / samples
    error = (
        ndtri((1 + CONFIDENCE) / 2) * values.std(axis=0) / samples**0.5 + unseen + found.error.mean(axis=0)
    )
    mean = Estimate.around(values.mean(axis=0), stop_gradient(error), "statistical", CONFIDENCE)
    return add_derivative(derivative, rate, mean, f, where, key)
