"""Parallel lines for a traced real function in the plane, with adaptive quadrature across them too.

That integral is cut wherever the order of the breaks along the lines changes: at corners and at tangents.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from ...boundary.traced import TracedBoundary
from ...boundary.walk import Code, Limits
from ...core import Estimate
from ...core.numerics import rounding_unit
from ...core.workarounds import project, quotient, unshared
from ..gaussian.normal import PEAK, hermite_values
from . import adaptive
from .directions import Moments
from .integrand import Integrand
from .quadrature import ORDER, Layout, Partition, hermite_moments, panel, refine
from .sharing import by_tile

_ANGLE = 0.6103  # of the lines: one that no boundary is likely to have
_AXES = np.array([[-math.sin(_ANGLE), math.cos(_ANGLE)], [math.cos(_ANGLE), math.sin(_ANGLE)]])
TILE = 3.0  # standard deviations: points within such a square share one set of moments
TILE_ORDER = 32  # moments on each axis that carry a value 1.5 standard deviations from their centre


def turned(vectors: Array) -> Array:
    """The coordinates across and along the lines. It is a reflection, and so its own inverse."""
    return project(vectors, unshared(_AXES))


def moments(f: TracedBoundary, center: Array, scale: Array, count: int, wide: bool = True) -> Moments:
    """E f(center + scale z) h_a(turned(z)[0]) h_b(turned(z)[1]) for a and b below ``count``.

    Unless the panels are ``wide``, the high moments are good only for values near the centre.
    """
    bits = 2 if f.may_cluster else 4  # the nested searches cost by the round, unless they probe as well
    inner = Layout(
        span=12,
        panels=math.ceil((2.2 if wide else 1.4) * max(count, TILE_ORDER) ** 0.5),
        splits=24,
        tolerance=1e-10,
        variance=2.0 if wide else 1.25,
        searched=11.5 if wide else 8,
        cells=f.cells(128),
        limits=adaptive.limits_off_the_line(f, 64, exactly=True)._replace(bits=bits),
    )
    # Two stairs make cells that no corner shows, if all around them are alike.
    has_cells = f.findings.counts["stairs"] > 1 or bool(f.hidden_step)
    outer = inner._replace(panels=inner.panels + 64 * has_cells, splits=56, tolerance=1e-9)
    outer = outer._replace(cells=64, limits=Limits(64, 128, False, bits=bits))
    g, (aside, step) = Integrand.about(f, center, scale), jnp.array(_AXES.tolist())
    shift, ratio = turned(quotient(center - g.center, g.scale)), quotient(scale, g.scale)
    # Where two breaks meet, rounding changes their order over more than its own size.
    scatter = 64 * g.blur() + rounding_unit() ** 0.6

    def order_of_breaks(u: Array) -> Code:
        roughly = inner._replace(limits=inner.limits._replace(exactly=False, brackets=False))
        steps = jnp.stack([step, aside])
        history = adaptive.breaks(stop_gradient(g), u * aside, steps, roughly, scatter / 8).history
        return Code(history, history)

    def partition(u: Array, slack: Array) -> tuple[Array, Array, Array, Partition]:
        return adaptive.partition(g, u * aside, step, inner._replace(slack=slack))

    def across(low: Array, high: Array) -> tuple[Array, Array, Array, tuple[Array, Partition]]:
        # Lines at a panel's ends may graze the boundary, where rounding scatters it. They weigh little.
        u, weights = panel(low, high)
        totals, sizes, searched, panels = jax.vmap(partition)(u, jnp.fmax(weights.mean() / weights, 1))
        return totals, sizes, jnp.zeros(ORDER), (searched < 6, panels)

    def on_line(u: Array, panels: Partition) -> tuple[Array, Array]:
        return adaptive.integrate(g, u * aside, step, panels, inner, shift[1], ratio, count)

    def on_panel(low: Array, high: Array, kept: tuple[Array, Partition]) -> tuple[Array, Array, Array, Array]:
        u, weights = panel(low, high)
        return u, weights, *jax.vmap(on_line)(u, kept[1])

    corners = adaptive.changes(order_of_breaks, outer, scatter)
    _, size, panels = refine(across, corners.times, corners.found, outer, g.blur(), abs(g.base))
    values, errors = hermite_moments(on_panel, panels, outer.span, g.blur(), shift[0], ratio, (count, count))
    errors += adaptive.unseen(g, size / 4, outer)
    cut_short = panels.kept[0].any()
    if f.repeats or f.count > 4:  # fewer switches cannot have too many corners
        peak = g.peak(4 * (PEAK * outer.gap) ** 2, None if has_cells else outer.gap)
        errors += jnp.where(cut_short | (corners.searched < 6) | has_cells, peak, 0)
    return adaptive.finished(f, Moments(values, errors, g.base, size / 4), ~cut_short)


def means(f: TracedBoundary, rows: Array, scales: Array) -> tuple[Estimate, Array]:
    """As ``driver.mean``, at each row: the sum of the Taylor series of its tile."""

    def expand(middle: Array, size: Array) -> tuple[Moments, Array]:
        center = turned(middle)
        return moments(f, center, size, TILE_ORDER, wide=False), center

    def at(series: tuple[Moments, Array], x: Array, sigma: Array) -> tuple[Estimate, Array]:
        (found, center), size = series, stop_gradient(sigma)
        u = turned(quotient(x - center, size))
        weights = jnp.outer(*hermite_values(1.0, u, 1 - quotient(sigma, size) ** 2, TILE_ORDER).T)
        terms = found.values * weights
        cut = abs(terms[-2:]).sum() + abs(terms[:, -2:]).sum()  # the last terms stand for the rest
        error = jnp.sum(found.errors * abs(weights)) + 2 * cut + 4 * rounding_unit() * abs(found.base)
        return Estimate.around(found.base + terms.sum(), error), found.spread

    return by_tile(expand, at, rows, scales, turned(rows), TILE)
