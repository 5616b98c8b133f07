"""Adaptive Gauss quadrature against the normal density on a line, in a form that can be traced.

The panels are found first, with no derivatives. JAX can then differentiate the sums over them.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jaxtyping import PyTree

from ...boundary.walk import BLUR_ULPS, GENERIC, Limits
from ...core.numerics import rounding_unit
from ...core.workarounds import only_if, project, unshared
from ...polynomials import LEGENDRE
from ..gaussian.normal import density, hermite_values

ORDER = 32
_POINTS, _MASSES = LEGENDRE.gauss(ORDER)
# The nodes crowd toward both ends as a square does, which makes sqrt(t) and 1 / sqrt(t) smooth there.
_SHARES, _WEIGHTS = (2 + 3 * _POINTS - _POINTS**3) / 4, 1.5 * (1 - _POINTS**2) * _MASSES
_LAST_TERMS = 2 * LEGENDRE.values(_POINTS, ORDER - 1)[:, -4:].T  # their coefficients estimate the error
_NOISE = 64  # rounding units: a smaller tolerance would split panels for their rounding alone


class Layout(NamedTuple):
    """|t| <= ``span`` is covered with even ``panels``, cut at the breaks and then split ``splits`` times.

    That stops once the error is below ``tolerance``, relative to the integral of |f| under a normal density
    of the given ``variance``. Breaks are sought within ``searched``, on a grid of ``cells``.
    """

    span: float
    panels: int
    splits: int
    tolerance: float
    variance: float
    searched: float
    cells: int
    limits: Limits
    slack: Array | float = 1.0  # a factor of what rounding may cost, on a line that weighs little

    @property
    def grid(self) -> Array:
        """Of the search for breaks."""
        return (jnp.arange(self.cells + 1.0) - GENERIC) * (2 * self.searched / self.cells) - self.searched

    @property
    def gap(self) -> float:
        """The widest between two nodes."""
        return 2 * self.span / self.panels * 2.4 / ORDER


class Partition(NamedTuple):
    """The first ``used`` slots are panels from ``low`` to ``high``, in no order. The rest are empty."""

    low: Array
    high: Array
    used: Array
    edges: Array  # of the panels before any was split
    kept: PyTree  # what the integrand kept at each node of each panel


_State = tuple[Partition, tuple[Array, ...]]  # with each panel's error, integral and size


def refine(
    integrand: Callable[[Array, Array], tuple[Array, Array, Array, PyTree]],
    breaks: Array,
    found: Array,
    layout: Layout,
    blur: Array,
    floor: Array,
) -> tuple[Array, Array, Partition]:
    """Split the worst panel until the tolerance is met or the slots run out.

    Args:
        integrand: From a panel's ends: the values at its nodes, their sizes and errors, and anything to keep.
        breaks: Times at which it is not smooth.
        found: How many of those are in use.
        layout: The sizes and the tolerance.
        blur: How far rounding moves a time.
        floor: The size of a constant that was taken off the values, whose rounding they still carry.

    Returns:
        The weighted integral, that of the sizes, and the panels.
    """
    even = np.linspace(-layout.span, layout.span, layout.panels + 1)
    even[1:-1] += GENERIC / layout.panels  # off the round numbers, where a jump could hide between two panels
    edges = jnp.sort(jnp.concatenate([even, jnp.where(jnp.arange(len(breaks)) < found, breaks, layout.span)]))
    used, slots = layout.panels + jnp.minimum(found, len(breaks)), jnp.arange(len(edges) - 1 + layout.splits)
    low, high = (
        jnp.where(slots < used, jnp.pad(e, (0, layout.splits)), GENERIC) for e in (edges[:-1], edges[1:])
    )
    tolerance = layout.tolerance + layout.slack * (_NOISE * rounding_unit() + blur)

    def goes_on(state: _State) -> Array:
        panels, (errors, _, sizes) = state
        allowed = tolerance * sizes.sum() + _NOISE * rounding_unit() * floor
        return jnp.isinf(errors).any() | ((errors.sum() > allowed) & (panels.used < len(slots)))

    def improve(state: _State) -> _State:
        # An infinite error marks a panel that is still to be evaluated. With none left, the worst is split.
        (low, high, used, edges, kept), sums = state
        worst = jnp.argmax(sums[0])
        error, start, end = sums[0][worst], low[worst], high[worst]
        splits = jnp.isfinite(error)
        new, middle = jnp.where(splits, used, worst), jnp.where(splits, (start + end) / 2, start)
        low = jnp.where(slots == new, middle, low)
        high = jnp.where(slots == new, end, jnp.where(slots == worst, middle, high))
        t, weights = panel(middle, end)
        bell = jnp.exp(-((t - GENERIC) ** 2) / (2 * layout.variance))  # off centre: an odd integrand shows
        values, sizes, errors, notes = integrand(middle, end)
        terms = weights * bell * values
        # Where the function is steep, the rounding of the nodes makes a noise that no split removes.
        noise = (blur + BLUR_ULPS * rounding_unit() * jnp.abs(t)) / 4 * bell * jnp.abs(values - values[0])
        unresolved = jnp.maximum(jnp.abs(project(unshared(_LAST_TERMS), terms)).sum() - noise.max(), 0)
        row = unresolved + jnp.sum(weights * bell * errors), terms.sum(), jnp.sum(weights * bell * sizes)
        sums = jnp.where(slots == worst, jnp.inf, sums[0]), *sums[1:]
        sums = tuple(
            jnp.where(slots == new, jnp.where(jnp.isfinite(entry), entry, 0), column)
            for entry, column in zip(row, sums, strict=True)
        )
        kept = jax.tree.map(
            lambda table, note: jax.lax.dynamic_update_index_in_dim(table, note, new, 0), kept, notes
        )
        return Partition(low, high, used + splits, edges, kept), sums

    integrand = jax.jit(integrand)  # so that it is traced once
    shapes = jax.eval_shape(integrand, low[0], high[0])[3]
    kept = jax.tree.map(lambda note: jnp.zeros((len(slots), *note.shape), note.dtype), shapes)
    sums: tuple[Array, ...] = jnp.where(slots < used, jnp.inf, 0.0), *jnp.zeros((2, len(slots)))
    panels, sums = jax.lax.while_loop(goes_on, improve, (Partition(low, high, used, edges, kept), sums))
    return sums[1].sum(), sums[2].sum(), panels


def panel(low: Array, high: Array) -> tuple[Array, Array]:
    """The nodes and weights of a panel."""
    return low + (high - low) * unshared(_SHARES), (high - low) * unshared(_WEIGHTS)


def hermite_moments(
    on_panel: Callable[[Array, Array, PyTree], tuple[Array, Array, Array, Array]],
    panels: Partition,
    span: float,
    blur: Array,
    shift: Array,
    ratio: Array,
    shape: tuple[int, int],
) -> tuple[Array, Array]:
    """E g(shift + ratio z) h_n(z) for the orthonormal Hermite polynomials, as an array (n, entry of g).

    ``on_panel(low, high, kept)`` gives a panel's nodes and weights, and g with its errors there. The nodes
    stay put while ``shift`` and ``ratio`` move the density over them, so those two have every derivative.
    """

    def on_slot(slot: tuple[Array, Array, PyTree]) -> tuple[Array, Array]:
        t, weights, values, errors = on_panel(*slot)
        z = (t - shift) / ratio
        kernel = hermite_values(density(z) / ratio, z, 1.0, shape[0])
        total = project(kernel, weights[:, None] * values)
        t, weights, values, kernel = stop_gradient((t, weights, values, kernel))
        unresolved = abs(project(kernel, (unshared(_LAST_TERMS) * weights)[..., None] * values)).sum(0)
        # Rounding moves the ends of a panel, where its nodes crowd; and what lies beyond the span is lost.
        moved = (blur + BLUR_ULPS * rounding_unit() * jnp.abs(t)) / 16 * (weights > 0)
        doubts = moved + 8 * rounding_unit() * weights + 4 * (jnp.abs(t) > 0.999 * span)
        errors = doubts[:, None] * jnp.abs(values) + weights[:, None] * stop_gradient(errors)
        underflow = jnp.finfo(t.dtype).tiny * jnp.abs(values).sum(0)
        return total, unresolved + project(jnp.abs(kernel), errors) + underflow

    @jax.checkpoint
    def add(sums: PyTree, slot: tuple[Array, Array, Array, PyTree]) -> tuple[PyTree, None]:
        return only_if(
            slot[0] < panels.used, lambda: jax.tree.map(jnp.add, sums, on_slot(slot[1:])), sums
        ), None

    zeros = jnp.zeros(shape), jnp.zeros(shape)
    slots = jnp.arange(len(panels.low)), panels.low, panels.high, panels.kept
    return jax.lax.scan(add, zeros, slots, reverse=True)[0]  # `adaptive` judges a loop by its first passes
