"""Hermite moments of any traced real function under a Gaussian, along lines that are cut at its breaks.

On a line the breaks are where a comparison, or the operand of a kink, changes its sign or its slope. In the
plane the lines are parallel, and the integral across them is cut wherever the order of those breaks changes:
at corners and at tangents. What neither search finds is left to the adaptive mesh.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from ..core.blocks import map_points
from ..core.workarounds import differentiable_if, first_order_only, project, quotient, with_steady_slopes
from .changes import FLICKER, IDLE, Walk, find_changes, hashed_signs
from .lines import Lines
from .mesh import ORDER, Mesh, Plan, hermite_moments, panel, refine
from .motion import NEAR_ZERO, pick
from .normal import PEAK, Measured, rounding_unit
from .traced import HINTS, KINKS, LEVELS, Program

_ANGLE = 0.6103  # of the lines in the plane: one that no boundary is likely to have
TILE_ORDER = 32  # moments on each axis that carry a value 1.5 standard deviations from their centre
_SIGNPOSTS = LEVELS | HINTS | KINKS
_BLIND_PANELS = 240  # on the line, for a function that hides its comparisons
_SAMPLED = Plan(span=10, panels=3, splits=8, tolerance=1e-4, variance=1.25, searched=6, cells=48, breaks=24)


class Moments(NamedTuple):
    """Of the function less ``base``, one of its values. ``spread`` is about the mean size of that."""

    values: Array
    errors: Array
    base: Array
    spread: Array


class Blur(NamedTuple):
    """The function of s -> f(center + scale s), for standard normal s."""

    f: Program
    center: Array
    scale: Array

    def at(self, s: Array) -> Array:
        steady = self.f.replace(jaxpr=with_steady_slopes(self.f.jaxpr)) if self.f.has_slope else self.f
        return steady(self.center + self.scale * s)

    @property
    def rounding(self) -> Array:
        """How far rounding can move s."""
        return FLICKER * rounding_unit() * jnp.abs(self.center).max() / self.scale


def turn() -> Array:
    """The directions across and along the lines of the plane, as rows."""
    return jnp.array([[-math.sin(_ANGLE), math.cos(_ANGLE)], [math.cos(_ANGLE), math.sin(_ANGLE)]])


def on_the_line(f: Program, center: Array, scale: Array, count: int) -> Moments:
    """E f(center + scale z) h_n(z) for n below ``count``, in one dimension."""
    panels = max(_BLIND_PANELS if f.hides_levels else 24, math.ceil(4 * count**0.5))
    variance, searched = (1.0, 10) if count == 1 else (2.0, 15)
    plan = Plan(16, panels, 256, 1e-12, variance, searched, cells=1024, breaks=512)
    if not f.may_repeat:  # empty slots cost time
        signposts = jax.eval_shape(lambda: f.signposts(center, _SIGNPOSTS)).size
        plan = plan._replace(splits=96, breaks=min(48 + 4 * signposts, plan.breaks))
    g, base, shift, ratio = _anchored(f, center, scale)
    origin, step = jnp.zeros(1), jnp.ones(1)
    _, spread, mesh = _mesh_along(g, base, origin, step, plan)
    values, errors = _along(g, base, origin, step, mesh, plan, shift[0], ratio, count)
    return Moments(values, errors + _unseen(g, base, spread, plan), base, spread)


def in_the_plane(f: Program, center: Array, scale: Array, count: int, wide: bool = True) -> Moments:
    """E f(center + scale z) h_a(turn()[0] @ z) h_b(turn()[1] @ z) for a and b below ``count``.

    Unless the mesh is ``wide``, the high moments are good only for values near the centre.
    """
    panels = math.ceil((2.2 if wide else 1.4) * max(count, TILE_ORDER) ** 0.5)
    variance, searched = (2.0, 11.5) if wide else (1.25, 8)
    inner = Plan(12, panels, 24, 1e-10, variance, searched, cells=128, breaks=64)
    outer = Plan(12, panels, 56, 1e-9, variance, searched, cells=64, breaks=64)
    (g, base, shift, ratio), (aside, step) = _anchored(f, center, scale), turn()
    fixed, shift = stop_gradient(g), project(turn(), shift)

    def order_of_breaks(u: Array) -> Array:
        return _breaks(fixed, u * aside, jnp.stack([step, aside]), inner, exactly=False).trail

    def across(u: Array) -> tuple[Array, Array, Mesh]:
        return jax.vmap(lambda u: _mesh_along(g, base, u * aside, step, inner))(u)

    def on_line(u: Array, mesh: Mesh) -> Measured:
        return _along(g, base, u * aside, step, mesh, inner, shift[1], ratio, count)

    def on_panel(low: Array, high: Array, meshes: Mesh) -> tuple[Array, Array, Array, Array]:
        u, weights = panel(low, high)
        return u, weights, *jax.vmap(on_line)(u, meshes)

    # Where two breaks meet, their order flickers over more than the rounding.
    corners = _changes(order_of_breaks, outer, 64 * fixed.rounding + rounding_unit() ** 0.6, exactly=False)
    _, spread, mesh = refine(across, corners.times, corners.found, outer, fixed.rounding, jnp.abs(base))
    values, errors = hermite_moments(on_panel, mesh, 12, fixed.rounding, shift[0], ratio, (count, count))
    return Moments(values, errors + _unseen(g, base, spread / 4, inner), base, spread / 4)


def along_lines(f: Program, center: Array, scale: Array, count: int, lines: Lines) -> tuple[Moments, Lines]:
    """The moments along each random line, (copies, lines, count), and the lines as the centre sees them."""
    plan = _SAMPLED._replace(panels=math.ceil(count**0.5) + 2)
    (g, base, shift, ratio), lines = _anchored(f, center, scale), stop_gradient(lines)

    def on_line(origin: Array, step: Array) -> tuple[Array, Array, Array]:
        _, spread, mesh = _mesh_along(g, base, origin, step, plan)
        return *_along(g, base, origin, step, mesh, plan, jnp.sum(step * shift), ratio, count), spread

    values, errors, spreads = map_points(on_line, 64 * ORDER * lines.dim, lines.origins, lines.directions)
    sideways = shift - lines.directions * jnp.sum(lines.directions * shift, -1, keepdims=True)
    origins = (lines.origins - sideways) / ratio
    weights = lines.weights * jnp.exp(jnp.sum(lines.origins**2 - origins**2, -1) / 2)
    spread = jnp.max(spreads * lines.weights)  # it stands for the height of what every line missed
    return Moments(values, errors, base, spread), lines.replace(origins=origins, weights=weights)


def _anchored(f: Program, center: Array, scale: Array) -> tuple[Blur, Array, Array, Array]:
    """The function about a fixed centre, one of its values, and the Gaussian's shift and widening."""
    if f.hides_levels:  # a jump that cannot be followed would be left out of the slope
        f = jax.tree.map(lambda c: differentiable_if(False, c) if c.dtype.kind == "f" else c, f)
    g = Blur(f, *stop_gradient((center, scale)))
    base = stop_gradient(g).at(IDLE * jnp.cos(jnp.arange(len(center))))
    return g, base, quotient(center - g.center, g.scale), quotient(scale, g.scale)


def _unseen(g: Blur, base: Array, spread: Array, plan: Plan) -> Array:
    """The weight of a piece that no level shows, or that lies beyond the span. Its height is a guess."""
    gap = 2 * plan.span / plan.panels * 2.4 / ORDER
    mass = PEAK * gap if g.f.hides_levels else math.exp(-(plan.span**2) / 2)
    return mass * (jnp.abs(base) + spread + (spread == 0)) + jnp.finfo(base.dtype).tiny


def _changes(code_at: Any, plan: Plan, blur: Array, exactly: bool) -> Walk:
    grid = (jnp.arange(plan.cells + 1.0) - IDLE) * (2 * plan.searched / plan.cells) - plan.searched
    code_at = jax.jit(code_at)  # so that it is traced once
    codes = jax.vmap(code_at)(grid)
    return find_changes(code_at, grid, codes, blur, plan.breaks, 2 * plan.breaks, exactly=exactly)


def _breaks(g: Blur, origin: Array, steps: Array, plan: Plan, exactly: bool) -> Walk:
    """Along the first of the ``steps``: where a signpost, or its slope along any of them, changes sign."""

    def code_at(t: Array) -> Array:
        x = g.center + g.scale * (origin + t * steps[0])
        pairs = [jax.jvp(lambda x: g.f.signposts(x, _SIGNPOSTS), (x,), (step,)) for step in steps]
        return hashed_signs(pairs[0][0], *(slopes for _, slopes in pairs))

    blur = g.rounding + FLICKER * rounding_unit() * jnp.abs(origin).max()
    return _changes(code_at, plan, blur / jnp.abs(steps[0]).max(), exactly)


def _mesh_along(g: Blur, base: Array, origin: Array, step: Array, plan: Plan) -> tuple[Array, Array, Mesh]:
    g = stop_gradient(g)

    def integrand(t: Array) -> tuple[Array, Array, None]:
        values = _values(g, base, origin, step, t)
        return values, jnp.abs(values), None

    found = _breaks(g, origin, step[None], plan, exactly=len(origin) <= 2)
    return refine(integrand, found.times, found.found, plan, g.rounding, jnp.abs(base))


def _values(g: Blur, base: Array, origin: Array, step: Array, t: Array) -> Array:
    """On a panel's nodes. In a panel of few floats a node can hit a pole or a 0 / 0, which weighs nothing."""
    values = jax.vmap(g.at)(origin + t[:, None] * step) - base
    is_tiny = t[1] - t[0] <= 64 * stop_gradient(g.rounding + FLICKER * rounding_unit() * jnp.abs(t[0]))
    return jnp.where(is_tiny & ~jnp.isfinite(values) & jnp.isfinite(base), 0, values)


def _along(
    g: Blur,
    base: Array,
    origin: Array,
    step: Array,
    mesh: Mesh,
    plan: Plan,
    shift: Array,
    ratio: Array,
    count: int,
) -> Measured:
    def on_panel(low: Array, high: Array, _: None) -> tuple[Array, Array, Array, Array]:
        ends = jnp.stack([low, high])
        if g.f.constants:
            ends = jax.vmap(lambda t: _followed(g, origin, step, t))(ends)
        t, weights = panel(*ends)
        return t, weights, _values(g, base, origin, step, t)[:, None], jnp.zeros((ORDER, 1))

    values, errors = hermite_moments(on_panel, mesh, plan.span, g.rounding, shift, ratio, (count, 1))
    return values[:, 0], errors[:, 0]


def _followed(g: Blur, origin: Array, step: Array, time: Array) -> Array:
    """The end of a panel. If a jump or a kink lies there, it moves with that as the function's values do."""

    def levels(f: Program, s: Array) -> tuple[Array, Array]:
        x = g.center + g.scale * s
        return f.levels(x), f.creases(x)

    fixed, point = stop_gradient(g.f), origin + time * step
    (jumps, kinks), slopes = jax.jvp(lambda s: levels(fixed, s), (point,), (step,))
    if len(jumps) + len(kinks) == 1:
        return time
    near = NEAR_ZERO + 8 * g.rounding
    distances = jnp.concatenate([jnp.abs(jumps / slopes[0]), jnp.abs(kinks / slopes[1]) + near / 2])
    which = jnp.argmin(jnp.where(distances < near, distances, jnp.inf))

    def level(f: Program, s: Array) -> Array:
        return jnp.where(distances[which] < near, pick(jnp.concatenate(levels(f, s)), which), s @ step)

    moved = jax.lax.custom_root(lambda t: level(g.f, origin + t * step), time, lambda _, t: t, _divided)
    if len(origin) <= 2:
        return moved if len(origin) == 1 else _slowed(moved, jnp.ones(()))
    normal = jax.grad(level, 1)(fixed, point)  # each patch goes to the lines that meet it squarely
    return _slowed(moved, len(origin) * (normal @ step) ** 2 / (normal @ normal))


def _divided(linear: Any, value: Array) -> Array:
    return value / linear(jnp.ones_like(value))


@jax.custom_jvp
def _slowed(time: Array, share: Array) -> Array:
    return time


@_slowed.defjvp
def _slowed_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    """With the first derivative alone: a second would miss the motion of the corners."""
    return first_order_only(primals[0]), primals[1] * tangents[0]
