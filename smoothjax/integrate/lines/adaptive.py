"""The rule along a line for any traced real function: adaptive quadrature between its breaks.

The breaks are where one of the function's switches changes. Between them nothing is narrow.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from ...boundary.following import CURVED, zero_without_derivative
from ...boundary.motion import moving_times
from ...boundary.traced import MOST_STAIRS, TracedBoundary
from ...boundary.walk import GENERIC, Code, Limits, Walk, find_changes
from ...core.blocks import map_points
from ...core.workarounds import only_if
from ..gaussian.normal import PEAK
from .directions import Lines, Moments
from .integrand import Integrand
from .quadrature import ORDER, Layout, Partition, hermite_moments, panel, refine

_BLIND_PANELS = 240  # on the line, for a function with a step that cannot be followed
_MOST_ENTRIES = 8192  # of a table that each get a panel of their own, on the line


def moments(
    f: TracedBoundary, center: Array, scale: Array, lines: Lines, shifts: Array, ratio: Array, count: int
) -> Moments:
    """On each line, E f(center + scale (origin + (shift + ratio z) direction)) h_n(z) for n < count."""
    g, layout = Integrand.about(f, center, scale), (_one_of_many if lines.is_random else _alone)(f, count)
    encloses = not lines.is_random and (f.repeats or f.may_cluster)

    def on_line(origin: Array, step: Array, shift: Array) -> tuple[Array, ...]:
        _, size, searched, panels = partition(g, origin, step, layout, encloses)
        return *integrate(g, origin, step, panels, layout, shift[0], ratio, count), size, searched

    if not lines.is_random:
        values, errors, spread, searched = on_line(jnp.zeros(1), jnp.ones(1), shifts[0])
        errors += unseen(g, spread, layout) + jnp.where(encloses | (searched > 16), 0, jnp.inf)
        return finished(f, Moments(values[None, None], errors[None, None], g.base, spread), searched > 6)
    rows = lines.origins, lines.directions, shifts[..., None]
    values, errors, sizes, searched = map_points(on_line, 16 * ORDER * lines.dim, *rows)
    spread = jnp.max(sizes * lines.weights)  # it stands for the height of what every line missed
    if f.count or f.repeats:
        errors += g.peak(lines.unseen)
    if f.hidden_step:
        errors += lines.unseen * g.height(layout.span)
    return finished(f, Moments(values, errors, g.base, spread), jnp.all(searched > 4))


def _alone(f: TracedBoundary, count: int) -> Layout:
    """For the one line of one dimension. Empty slots cost time, so there are few unless the breaks repeat."""
    findings = f.findings
    most = min(512 + 2 * f.count, 512 * f.repeats + 48 + 8 * f.count) + min(findings.table, _MOST_ENTRIES)
    splits = 256 if f.repeats or f.hidden_step or findings.counts["waves"] else 96
    return Layout(
        span=16,
        panels=max(_BLIND_PANELS if f.hidden_step else 24, math.ceil(4 * count**0.5)),
        splits=splits + 4 * findings.counts["centres"],
        tolerance=1e-12,
        variance=1.0 if count == 1 else 2.0,
        searched=10 if f.repeats and count == 1 else 16.1,
        cells=f.cells(1024),
        limits=_limits(f, most, True, 2 * (f.may_cluster or findings.degree > CURVED)),
    )


def _one_of_many(f: TracedBoundary, count: int) -> Layout:
    panels, limits = math.ceil(count**0.5) + 2, limits_off_the_line(f, 24, exactly=False)
    return Layout(10, panels, 8, tolerance=1e-4, variance=1.25, searched=6, cells=f.cells(48), limits=limits)


def limits_off_the_line(f: TracedBoundary, least: int, exactly: bool) -> Limits:
    """With room for each jump and entry of a table too. Kinks alone may be left to the adaptive rule."""
    further = min(f.findings.table + f.count * bool(f.jump_count), 256)
    return _limits(f, least + further, exactly, 0.7 * f.may_cluster)


def _limits(f: TracedBoundary, most: int, exactly: bool, probes: float) -> Limits:
    return Limits(most, MOST_STAIRS if f.repeats else 2 * most, exactly, probes, brackets=True)


def finished(f: TracedBoundary, found: Moments, has_all_breaks: Array) -> Moments:
    """A jump that was not followed would be left out of the derivative in the function's own values."""
    follows = f.has_derivative & (has_all_breaks | (f.jump_count == 0))
    return found._replace(values=found.values + zero_without_derivative(f.fn.constants, follows))


def unseen(g: Integrand, spread: Array, layout: Layout) -> Array:
    """The weight of a piece beyond the search, whose height is a guess, and of one that no switch shows."""
    beyond = math.exp(-(layout.searched**2) / 2) * (abs(g.base) + spread + (spread == 0))
    hidden = PEAK * layout.gap * g.height(layout.span) if g.f.hidden_step else 0
    return beyond + hidden + jnp.finfo(g.base.dtype).tiny


def changes(
    code_at: Callable[[Array], Code], layout: Layout, blur: Array, smooth_cells: Array | bool = False
) -> Walk:
    code_at = jax.jit(code_at)  # so that it is traced once
    codes = jax.vmap(code_at)(layout.grid)
    return find_changes(code_at, layout.grid, codes, blur, layout.limits, smooth_cells)


def breaks(g: Integrand, origin: Array, steps: Array, layout: Layout, skipped: Array | float = 0.0) -> Walk:
    """Along the first of the ``steps``: where a switch, or its derivative along any of them, changes."""
    step, velocities = steps[0], list(g.scale * steps)

    def code_at(t: Array) -> Code:
        return g.f.search_code(g.point(origin + t * step), velocities)[1]

    points = g.point(origin + layout.grid[:, None] * step)
    smooth_cells = g.f.has_idle_stairs and g.f.is_smooth_between(points)
    return changes(code_at, layout, skipped + g.blur(abs(origin).max()) / abs(step).max(), smooth_cells)


def break_times(f: TracedBoundary, origins: Array, directions: Array) -> Array:
    """For each of many lines (lines, dim), the times of its breaks within six units, and then infinities."""
    layout = _one_of_many(f, 1)._replace(limits=limits_off_the_line(f, 24, exactly=True))
    g = Integrand.about(f, jnp.zeros(origins.shape[1]), jnp.ones(()))

    def on_line(origin: Array, direction: Array) -> Array:
        walk = breaks(g, origin, direction[None], layout)
        return jnp.where(jnp.arange(len(walk.times)) < walk.found, walk.times, jnp.inf)

    return map_points(on_line, 8 * layout.cells * origins.shape[1], origins, directions)


def partition(
    g: Integrand, origin: Array, step: Array, layout: Layout, encloses: bool = False
) -> tuple[Array, Array, Array, Partition]:
    """The integrals of the function and its size, the time up to which all breaks were found, and the panels.

    If it ``encloses``, enclosures bound what lies between the nodes where the search did not come.
    """
    g = stop_gradient(g)
    walk = breaks(g, origin, step[None], layout)

    def integrand(low: Array, high: Array) -> tuple[Array, Array, Array, Array]:
        values, errors = _values(g, origin, step, panel(low, high)[0]), jnp.zeros(())
        if encloses:
            is_beyond = high > walk.searched
            errors = jnp.where(is_beyond, only_if(is_beyond, lambda: g.variation(low, high), errors), 0)
        lost = jnp.where(_is_blurred(g, origin, low, high), abs(values).max(), 0)
        return values, abs(values), errors, 2 * (errors + lost)

    times = jnp.clip(walk.times, -layout.span, layout.span)
    total, size, panels = refine(integrand, times, walk.found, layout, g.blur(), abs(g.base))
    return total, size, walk.searched, panels


def integrate(
    g: Integrand,
    origin: Array,
    step: Array,
    panels: Partition,
    layout: Layout,
    shift: Array,
    ratio: Array,
    count: int,
) -> tuple[Array, Array]:
    """The moments on one line, which can be differentiated, and their errors."""

    def on_panel(low: Array, high: Array, error: Array) -> tuple[Array, Array, Array, Array]:
        t, weights = panel(*_moving_ends(g, origin, step, jnp.stack([low, high]), panels.edges))
        is_blurred = _is_blurred(g, origin, low, high)
        values = jnp.where(is_blurred, 0, _values(g, origin, step, jnp.where(is_blurred, GENERIC, t)))
        return t, weights, values[:, None], jnp.full((ORDER, 1), error)

    values, errors = hermite_moments(on_panel, panels, layout.span, g.blur(), shift, ratio, (count, 1))
    return values[:, 0], errors[:, 0]


def _moving_ends(g: Integrand, origin: Array, step: Array, ends: Array, edges: Array) -> Array:
    """The ends of a panel, which move with the breaks among the ``edges``.

    Where the function jumps, that motion is part of the derivative. Elsewhere any motion gives the same
    integral, but one that carries a steep step along spares the rule its tall, narrow derivative.
    """
    if not g.f.fn.constants or not (g.f.count or g.f.repeats):
        return ends
    line, squarely = (jnp.stack([each, each]) for each in (g.point(origin), g.scale * step)), len(origin) > 2
    if not g.f.findings.counts["centres"]:
        return moving_times(g.f, *line, ends, None, squarely=squarely)
    below, above = jnp.where(edges <= ends[0], edges, -jnp.inf), jnp.where(edges >= ends[1], edges, jnp.inf)
    around = jnp.stack([below.max(), above.min()])
    shares = (ends - around[0]) / jnp.where(around[1] > around[0], around[1] - around[0], 1)
    first, last = moving_times(g.f, *line, around, None, squarely=squarely) - around
    return ends + first * (1 - shares) + last * shares


def _is_blurred(g: Integrand, origin: Array, low: Array, high: Array) -> Array:
    """Whether rounding blurs a whole panel. It may hold a pole or a spike, and counts only as an error."""
    return high - low <= 2 * g.blur(abs(low) + abs(origin).max())


def _values(g: Integrand, origin: Array, step: Array, t: Array) -> Array:
    """On a panel's nodes. In a panel of few floats a node can hit a pole or a 0 / 0, which weighs nothing."""
    values, is_tiny = g.at(origin + t[:, None] * step), t[1] - t[0] <= 64 * g.blur(stop_gradient(t[0]))
    return jnp.where(is_tiny & ~jnp.isfinite(values) & jnp.isfinite(g.base), 0, values)
