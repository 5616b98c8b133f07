"""Gaussian integrals of a concept with no closed form: exact along each line, between located jumps."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr

from ..core import Module, require
from ..gaussian.normal import PEAK, density, hermite_terms, quotient, rounding_unit
from ..gaussian.orthants import both_below
from .base import Concept, Jumps, Measured, Task, differentiable_if
from .batching import map_points
from .crossings import Crossings, product_crossings
from .embedded import project
from .lines import Lines
from .motion import motion, patch_at, sliding, stretching
from .nearest import search_distance


class Located(Concept):
    """A concept that can say where it jumps along a line, and which smooth level is 0 there."""

    _area_response = staticmethod(stretching)

    def _crossings(self, origin: jax.Array, step: jax.Array, phase: Any) -> Crossings:
        """The jumps of t -> f(origin + t step). ``phase`` is None if the line is not one of many."""
        raise NotImplementedError

    def _levels(self, x: jax.Array) -> jax.Array:
        """Smooth functions of x, as a vector, of which one is 0 wherever the concept jumps."""
        raise NotImplementedError

    def _blind_spot(self) -> float:
        """The width of a piece that the search along a lone line may miss; 0 if it follows every level."""
        return 0.0

    def _local(self, x: jax.Array) -> tuple["Located", jax.Array]:
        """The concept on R^intrinsic_dim, with every parameter a leaf, and the point that matches x."""
        if self.intrinsic_dim == self.dim:
            return self, x
        reduced: Any
        reduced, frame = self.reduce()
        return reduced, project(frame, x)

    def _jumps(self, origin: np.ndarray, steps: np.ndarray) -> Jumps:
        start, times, jumps = map(np.asarray, _search(self, origin, steps))
        require(
            ~np.isnan(start), "the concept is not +-1, or jumps more often than its option crossings= allows"
        )
        return start, times, jumps

    def _sampled_dim(self, task: Task) -> int:
        return self.intrinsic_dim * (2 if task == "sensitivity" and self.intrinsic_dim > 1 else 1)

    def _smooth(self, x: jax.Array, sigma: jax.Array, lines: Lines) -> Measured:
        f, x = self._local(x)
        value, error = lines.summarise(smooth_copies(f, x, sigma, lines))
        return value, error + 2 * _unseen_mass(f, lines)

    def _parts(self, center: jax.Array, rho: jax.Array, u: jax.Array, count: int, lines: Lines) -> Measured:
        if self.intrinsic_dim < self.dim:
            reduced, frame = self.reduce()
            return reduced._parts(project(frame, center), rho, project(frame, u), count, lines)
        f, center = self._local(center)
        section = locate(_Zoomed(f, center, rho), jnp.zeros_like(center), jnp.ones(()), lines)
        # No part exceeds |u|^n / sqrt(n!), by the Cauchy-Schwarz inequality.
        ratios = jnp.sqrt(jax.lax.stop_gradient(u @ u) / jnp.arange(1.0, count))
        size = jnp.concatenate([jnp.ones(1), jnp.cumprod(ratios)])
        return lines.summarise(_parts_copies(section, u, count, lines), size)

    def _area(self, lines: Lines) -> Measured:
        f, x = self._local(jnp.zeros(self.dim))
        fixed, here = jax.lax.stop_gradient((f, x))
        section = locate(fixed, here, jnp.ones(()), lines)
        points, steps, masses = _boundary_points(section, here, 1.0, lines)
        # Crofton: a line meets a patch in proportion to |n.v|, and dim (n.v)^2 averages to 1.
        patches = jax.vmap(lambda point, step: patch_at(fixed, point, step))(points, steps)
        mean_cosine = math.exp(math.lgamma(f.dim / 2) - math.lgamma((f.dim + 1) / 2)) / math.sqrt(math.pi)
        squarely = f.dim * jnp.abs(jnp.sum(patches.normal * steps, -1))
        shares = jnp.where(patches.explained & ~_is_flattened(section), squarely, 1 / mean_cosine)
        moved = jnp.exp((points - here) @ (x - here) - jnp.sum((x - here) ** 2) / 2)
        growth = motion(type(f)._area_response, _Zoomed(f, here, jnp.ones(())), points - here, steps, masses)
        shares = (shares * moved * (1 + growth)).reshape(section.times.shape)
        areas = jnp.sum(jnp.abs(section.jumps) / 2 * density(section.times) * shares, -1)
        area, error = lines.summarise(lines.average(areas + 0 * section.start))
        # Lines meet a patch in proportion to its area, so all of them may miss one of about this size.
        missed = 8 / (mean_cosine * lines.count) if lines.is_random else 0.0
        if lines.is_random:
            area = differentiable_if((area > missed) & ~_is_flattened(section), area)
        return area, error + missed

    def _sensitivity(self, angle: jax.Array, lines: Lines) -> Measured:
        f = _Zoomed(*self._local(jnp.zeros(self.dim)), jnp.ones(()))
        origin, unseen = jnp.zeros(lines.dim), 4 * _unseen_mass(f.concept, lines) * (angle > 0)
        if not lines.is_random:
            start, times, jumps = jax.tree.map(
                lambda leaf: leaf[0, 0], locate(f, origin, jnp.ones(()), lines)
            )
            apart = ndtr(jnp.minimum(times[:, None], times)) - both_below(times[:, None], times, angle)
            value, error = lines.summarise((project(jumps, project(apart, jumps)) + 0 * start)[None])
            return value, error + unseen
        # At smaller angles rounding would swamp the value, so it is extended linearly. That is too little
        # for a piece thinner than the angle, which loses at most what it does at the least angle.
        least = 1e-3 if rounding_unit() > 1e-10 else 1e-9
        scale = jnp.where(angle < least, angle / least, 1)
        pair = _Pair(f, jnp.where(angle < least, least, angle))
        size = jnp.minimum(4 * pair.angle, 1)
        value, error = lines.summarise(1 - smooth_copies(pair, origin, jnp.ones(()), lines), size)
        error += 4 * rounding_unit() + unseen + (1 - scale) * jnp.abs(value)
        return scale * value, error * (angle > 0)

    def _distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reduced, frame = self.reduce()
        points = points @ frame.T
        nearest = search_distance(reduced, points)
        if reduced.dim == 1:  # thin pieces too, from a search at every scale
            scales = np.geomspace(1e-30, 1e30, 31)[:, None]
            start, times, jumps = map(np.asarray, _search(reduced, np.zeros(1), scales))
            found = np.sort(
                np.r_[-np.inf, (scales * times)[(jumps != 0) & ~np.isnan(start)[:, None]], np.inf]
            )
            after = np.searchsorted(found, points[:, 0])
            nearest = np.min([nearest, found[after] - points[:, 0], points[:, 0] - found[after - 1]], axis=0)
        return np.zeros(len(points)), nearest


@jax.jit
def _search(f: Located, origin: jax.Array, steps: jax.Array) -> Crossings:
    local, point = f._local(origin)
    if f.intrinsic_dim < f.dim:
        steps = project(steps, f.reduce()[1].T)
    return jax.vmap(lambda step: local._crossings(point, step, None))(steps)


def locate(f: Any, x: jax.Array, sigma: jax.Array, lines: Lines) -> Crossings:
    """The crossings of the lines x + sigma (origin + t direction). Their times move with f's parameters."""
    fixed, x, sigma, lines = jax.lax.stop_gradient((f, x, sigma, lines))

    def along(origin: jax.Array, direction: jax.Array, phase: jax.Array) -> Crossings:
        return fixed._crossings(x + sigma * origin, sigma * direction, phase[0] if lines.is_random else None)

    section = map_points(along, 32 * lines.dim, lines.origins, lines.directions, lines.phases[..., None])
    slides = motion(sliding, f, *_boundary_points(section, x, sigma, lines))
    return section._replace(times=section.times + slides.reshape(section.times.shape))


def smooth_copies(f: Any, x: jax.Array, sigma: jax.Array, lines: Lines) -> jax.Array:
    """Each copy's estimate of E f(x + sigma z).

    The lines stay where they are while x and sigma move the Gaussian over them, so derivatives of every
    order in those two are Gaussian scores.
    """
    section = locate(f, x, sigma, lines)
    here, scale, lines = jax.lax.stop_gradient((x, sigma, lines))
    shift, ratio = quotient(x - here, scale), quotient(sigma, scale)
    along = jnp.sum(lines.directions * shift, -1)
    squares = jnp.sum(lines.origins**2, -1)
    moved = 2 * jnp.sum(lines.origins * shift, -1) + along**2 - shift @ shift
    masses = ndtr((along[..., None] - section.times) / ratio)
    values = section.start + jnp.sum(section.jumps * masses, -1)
    return lines.average(values, jnp.exp((squares * (1 - 1 / ratio**2) + moved / ratio**2) / 2))


def _unseen_mass(f: Located, lines: Lines) -> float:
    """The probability of a piece that the search may have missed. Each further line is another chance."""
    return PEAK * f._blind_spot() * (100 / lines.count if lines.is_random else 1)


def _is_flattened(section: Crossings) -> jax.Array:
    """Whether over a tenth of the jumps bound pieces so thin that rounding hides their normals."""
    used = section.jumps != 0
    thin = used[..., 1:] & (jnp.abs(jnp.diff(section.times)) < 1024 * rounding_unit())
    return 20 * thin.sum() > used.sum()


def _boundary_points(section: Crossings, x: jax.Array, sigma: Any, lines: Lines) -> tuple[jax.Array, ...]:
    """Every crossing as a row: its place, the velocity of its line, and its weight."""
    times, steps = section.times[..., None], sigma * lines.directions[:, :, None]
    points = x + sigma * lines.origins[:, :, None] + times * steps
    masses = lines.weights[..., None] * jnp.abs(section.jumps) * density(section.times)
    steps = jnp.broadcast_to(steps, points.shape)
    return points.reshape(-1, lines.dim), steps.reshape(-1, lines.dim), masses.ravel()


def _parts_copies(section: Crossings, u: jax.Array, count: int, lines: Lines) -> jax.Array:
    """Each copy's Taylor coefficients of A(t) = E[f(s) exp(t u.s - t^2 |u|^2 / 2)], as (count, copies).

    On one line A' = (u.origin - t |u across|^2) A + (u.direction) sum_j jump_j phi(t_j) K_j(t), where K_j
    is the exponential at the j-th crossing, so the coefficients follow from those of the K_j.
    """
    lines = jax.lax.stop_gradient(lines)
    along, beside = jnp.sum(lines.directions * u, -1), jnp.sum(lines.origins * u, -1)

    def with_crossing(total: jax.Array, times: jax.Array, jumps: jax.Array) -> jax.Array:
        return total + hermite_terms(along * jumps * density(times), beside + along * times, u @ u, count)

    def add_if_used(total: jax.Array, slot: tuple[jax.Array, jax.Array]) -> Any:
        return jax.lax.cond(slot[1].any(), with_crossing, lambda total, *_: total, total, *slot), None

    slots = jnp.moveaxis(section.times, -1, 0), jnp.moveaxis(section.jumps, -1, 0)
    sources = jax.lax.scan(add_if_used, jnp.zeros((count, *along.shape)), slots)[0]
    across = u @ u - along**2 if lines.is_random else 0.0

    def step(pair: tuple[jax.Array, jax.Array], row: tuple[jax.Array, jax.Array]) -> Any:
        (previous, current), (order, source) = pair, row
        return (current, (beside * current - across * previous + source) / order), lines.average(current)

    first = section.start + jnp.sum(section.jumps * ndtr(-section.times), -1)
    return jax.lax.scan(step, (jnp.zeros_like(first), first), (jnp.arange(1.0, count + 1), sources))[1]


class _Zoomed(Module):
    """s -> concept(center + scale s)."""

    concept: Any
    center: jax.Array
    scale: jax.Array

    def __init__(self, concept: Any, center: jax.Array, scale: jax.Array) -> None:
        self.concept = concept
        self.center = center
        self.scale = scale

    def _crossings(self, origin: jax.Array, step: jax.Array, phase: Any) -> Crossings:
        return self.concept._crossings(self.center + self.scale * origin, self.scale * step, phase)

    def _levels(self, s: jax.Array) -> jax.Array:
        return self.concept._levels(self.center + self.scale * s)


class _Pair(Module):
    """f(z) f(z') as a concept of 2k independent normals, where z and z' have correlation cos(angle)."""

    concept: Any
    angle: jax.Array

    def __init__(self, concept: Any, angle: jax.Array) -> None:
        self.concept = concept
        self.angle = angle

    def _split(self, x: jax.Array) -> jax.Array:
        shared, own = x.reshape(2, -1)
        return jnp.cos(self.angle / 2) * shared + jnp.sin(self.angle / 2) * jnp.stack([own, -own])

    def _crossings(self, origin: jax.Array, step: jax.Array, phase: Any) -> Crossings:
        phases = jnp.stack([phase, 257 * phase % 1])  # nearly independent, so the product has no bias
        both = jax.vmap(self.concept._crossings)(self._split(origin), self._split(step), phases)
        return product_crossings(*(Crossings(*(field[side] for field in both)) for side in (0, 1)))

    def _levels(self, x: jax.Array) -> jax.Array:
        return jax.vmap(self.concept._levels)(self._split(x)).ravel()
