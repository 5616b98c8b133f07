"""The noise sensitivity of a function of two or three halfspaces, by fixed rules.

As the angle between z and z' grows, E f(z) f(z') falls at the rate sin(angle) E[grad f(z) . grad f(z')].
The gradient lives on the planes, so the rate is a sum over pairs of them: the density of z on one and z' on
the other, times the mean product of the two jumps. Each jump is a function of the bits that remain.
"""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from ...core import Estimate
from ...core.numerics import as_sign, length, rounding_unit
from ...core.types import AnyArray
from ...core.workarounds import project, rounded_once
from .normal import FAR, density, ndtr, standardise
from .orthants import both_below, in_products

Bits = tuple[Float[Array, "bits space"], Float[Array, " bits"]]  # bit k is [vectors[k] @ z + heights[k] >= 0]
# The rules' errors in 64 bits, about ten times those measured: that in the angle, relative to the value,
# and that in Plackett's identity, relative to the sensitivity of the single halfspaces.
_ANGLE_ERROR, _PLACKETT_ERROR = 1e-9, 1e-12
_STRETCH = 20.0  # a graded rule widens its steps beyond this many e-folds, where little weight is left


def flip_sensitivity(table: Array, units: Array, offsets: Array, angle: Array) -> Estimate:
    """E|f(z) - f(z')| at the correlation cos(angle), for f(z) = table[units @ z >= offsets]."""
    count, least = len(offsets), rounding_unit() ** 2
    angle, scale = jnp.where(angle < least, least, angle), jnp.where(angle < least, angle / least, 1)
    mean = _mean_of_two if count == 2 else _mean_on_lines if units.shape[1] == 2 else _mean_of_four
    first, second = np.triu_indices(count)
    others = np.array([np.delete(np.arange(count), i) for i in range(count)])
    jumps = jnp.stack([jnp.diff(table, axis=i).squeeze(i) for i in range(count)])
    # Each plane's differences from the others are exact where they are small, so all agree on their order.
    units, offsets = rounded_once(units), rounded_once(offsets)
    sides = as_sign(project(units, units.T) > 0)
    tilts, gaps = units - sides[..., None] * units[:, None], sides * offsets[:, None] - offsets
    blur = 4 * rounding_unit()
    same = jnp.all(jnp.abs(tilts) <= blur, axis=-1) & (jnp.abs(gaps) <= blur * jnp.abs(offsets))
    tilts, gaps = jnp.where(same[..., None], 0, tilts), jnp.where(same, 0, gaps)
    after = np.arange(count) > np.arange(count)[:, None]
    heights = jnp.where(same, FAR * sides * as_sign(after), gaps)  # a repeated plane lies beyond the first

    def rate(t: Array, i: AnyArray, j: AnyArray) -> Array:
        def later(vectors: Array) -> Array:
            return jnp.concatenate([jnp.cos(t) * vectors, jnp.sin(t) * vectors], axis=-1)

        own_i, own_j = jnp.asarray(others)[i], jnp.asarray(others)[j]
        apart = jnp.append(tilts[i, j] - 2 * jnp.sin(t / 2) ** 2 * units[j], jnp.sin(t) * units[j])
        earlier = jnp.pad(jnp.vstack([units[i], tilts[i, own_i]]), ((0, 0), (0, units.shape[1])))
        vectors = jnp.vstack([earlier[:1], apart, earlier[1:], later(tilts[j, own_j])])
        levels = jnp.hstack([-offsets[i], gaps[i, j], heights[i, own_i], heights[j, own_j]])
        joint, bits = _on_two_planes((vectors, levels))
        product = mean(jnp.tensordot(jumps[i], jumps[j], 0), *_standard(bits))
        return jnp.sin(t) * joint * jnp.where(i == j, 1, 2) * project(units[i], units[j]) * product

    shares, _, weights = _graded_rule(7.0, 1.0)
    at_angle = jax.checkpoint(lambda t: jax.vmap(rate, (None, 0, 0))(t, first, second))
    terms = angle * weights[:, None] * jax.lax.map(at_angle, angle * shares)
    value = jnp.maximum(terms.sum(), 0)
    of_mean = 64 * rounding_unit() + _PLACKETT_ERROR * (mean is _mean_of_four)
    doubt = of_mean * angle + 4 * jnp.any(same & after) * jnp.minimum(blur, angle)
    error = _ANGLE_ERROR * value + doubt * jnp.sum((1 + offsets**2) * density(offsets))
    return Estimate.around(scale * value, scale * error)


def _graded_rule(coarseness: float, depth: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes in (0, 1), their distances from 1, and weights: even in the logarithm, down to rounding^depth."""
    digits = -math.log(rounding_unit())
    step = coarseness / digits
    places = np.arange(-math.log(digits) - 0.3, _STRETCH * math.asinh(depth * digits / _STRETCH), step)
    odds = np.exp(_STRETCH * np.sinh(places / _STRETCH) - np.exp(-places))
    nodes, rest = 1 / (1 + odds), odds / (1 + odds)
    return nodes, rest, step * nodes * rest * (np.cosh(places / _STRETCH) + np.exp(-places))


def _on_two_planes(bits: Bits) -> tuple[Array, Bits]:
    """The joint density of the first two levels at 0, and the other bits given that."""
    (vectors, heights), joint = bits, jnp.ones(())
    for _ in range(2):
        size = jnp.maximum(length(vectors[0]), rounding_unit() ** 4)
        unit, score = vectors[0] / size, standardise(heights[0], size)
        loadings = project(vectors[1:], unit)
        joint *= density(score) / size
        vectors, heights = vectors[1:] - loadings[:, None] * unit, heights[1:] - loadings * score
    return joint, (vectors, heights)


def _standard(bits: Bits) -> Bits:
    """With unit vectors; a bit that is decided has the vector 0."""
    vectors, heights = bits
    sizes = length(vectors)
    scores = standardise(heights, sizes)
    decided = (jnp.abs(scores) >= FAR)[:, None]
    return jnp.where(decided, 0, vectors / jnp.where(decided, 1, sizes[:, None])), scores


def _both(units: Array, scores: Array) -> Array:
    """The chance that two bits are both 1."""
    chords = length(units[0] + jnp.array([[-1], [1]]) * units[1])
    return both_below(scores[0], scores[1], 2 * jnp.arctan2(*jnp.where(chords.sum() == 0, 1, chords)))


def _mean_of_two(table: Array, units: Array, scores: Array) -> Array:
    """The mean of a table at two bits."""
    masses = jnp.array([[1, ndtr(scores[1])], [ndtr(scores[0]), _both(units, scores)]])
    return jnp.sum(in_products(table) * masses)


def _mean_on_lines(table: Array, units: Array, scores: Array) -> Array:
    """The mean of a table at two pairs of parallel bits. The product of such a pair is linear in them."""

    def in_singles(units: Array, scores: Array) -> Array:
        """1, the second bit, the first, and their product, in terms of 1, the first, and the second."""
        nested = jnp.array([0, scores[0] <= scores[1], scores[0] > scores[1]], float)
        overlapping = jnp.array([-1.0, 1.0, 1.0]) * (scores.sum() > 0)
        return jnp.vstack([np.eye(3)[[0, 2, 1]], jnp.where(units[0] @ units[1] < 0, overlapping, nested)])

    pairs = np.array([[0, 2], [0, 3], [1, 2], [1, 3]])
    both, singles = jax.vmap(_both)(units[pairs], scores[pairs]).reshape(2, 2), ndtr(scores)
    masses = jnp.block([[jnp.ones((1, 1)), singles[None, 2:]], [singles[:2, None], both]])
    masses = project(project(in_singles(units[:2], scores[:2]), masses), in_singles(units[2:], scores[2:]).T)
    return jnp.sum(in_products(table).reshape(4, 4) * masses)


def _mean_of_four(table: Array, units: Array, scores: Array) -> Array:
    """The mean of a table at four bits, by Plackett's identity, as independent noise in them fades."""
    independent = table
    for score in scores[::-1]:
        independent = project(independent, ndtr(jnp.stack([-score, score])))
    orders = np.array(
        [[*pair, *np.delete(np.arange(4), pair)] for pair in itertools.combinations(range(4), 2)]
    )
    changes = jnp.stack(
        [jnp.diff(jnp.diff(table.transpose(order), axis=0), axis=1)[0, 0] for order in orders]
    )

    def derivative(noise: AnyArray, rest: AnyArray, order: AnyArray, change: Array) -> Array:
        vectors = jnp.hstack([jnp.sqrt(rest) * units[order], jnp.sqrt(noise) * jnp.eye(4)])
        joint, others = _on_two_planes((vectors, scores[order]))
        return project(units[order[0]], units[order[1]]) * joint * _mean_of_two(change, *_standard(others))

    noises, rests, weights = _graded_rule(10.0, 1.6)
    for_all = jax.vmap(jax.vmap(derivative, (None, None, 0, 0)), (0, 0, None, None))
    derivatives = for_all(noises, rests, orders, changes)
    return independent + project(weights, derivatives.sum(axis=1))
