"""The boundary of any JAX function: the comparisons in its traced program are its levels."""

import contextvars
import functools
from collections.abc import Callable, Sequence
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..core import require
from ..core.numerics import rounding_unit
from ..core.program import Closure, Program
from ..core.program.enclosure import BoxBounds, enclose
from .base import Crossings
from .following import CURVED, TURNS_ONCE, Findings, Follower, zero_without_derivative
from .search import FINER, SPAN, Searched, search_crossings
from .switches import Switches, hashed
from .walk import BLUR_ULPS, Code, Limits, line_blur

REMEDY = "try jnp.where(condition, 1, -1)"
MOST_STAIRS = 2**14  # that a search visits on one line
_FEW = 14  # switches, and the cells of a grid that is enough for them
IS_TRACING = contextvars.ContextVar("IS_TRACING", default=False)


def as_closure(fn: Callable[[Array], ArrayLike], dim: int) -> Closure:
    """The program of a function from a (dim,) point to one real number."""

    def checked(x: Array) -> Array:
        value = jnp.asarray(fn(x))
        require(value.size == 1, f"fn must return one number for a point, not shape {value.shape}")
        require(not jnp.iscomplexobj(value), "fn must return a real number, not a complex one")
        return value if value.dtype == bool else value.astype(float).reshape(())

    outer = IS_TRACING.set(True)
    try:
        return Closure.of(checked, jax.ShapeDtypeStruct((dim,), jnp.result_type(float)))
    except (TypeError, IndexError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"fn must use jax.numpy on a point of shape ({dim},): {cause}") from error
    finally:
        IS_TRACING.reset(outer)


class TracedBoundary(Searched):
    """A traced function of a point. The values that it closed over are its leaves."""

    fn: Closure
    most_jumps: int = eqx.field(static=True)  # 0 for a real function, whose jumps are not counted
    breaks: tuple[float, ...] = eqx.field(static=True)  # values of a coordinate at which it may jump

    @classmethod
    def trace(cls, fn: Callable[[Array], Array], dim: int, crossings: int, breaks: tuple[float, ...]) -> Self:
        """Of a +-1 function with at most ``crossings`` jumps on a line, or with 0 of any real function."""
        closure = as_closure(fn if crossings else lambda x: 1 * jnp.asarray(fn(x)), dim)
        require(closure.program.outputs[0].dtype != bool, f"fn must return -1 or +1, not a Boolean; {REMEDY}")
        return cls(closure, crossings, tuple(breaks))

    def followed(self, x: Array, *kinds: str) -> tuple[Array, Switches]:
        """The value and these kinds of switches, with derivatives that can be trusted or are NaN."""
        return Follower(self.fn.program, kinds, not self.breaks)(x, self.fn.constants)

    def bounds(self, low: Array, high: Array) -> BoxBounds:
        """On boxes, from their corners (boxes, dim)."""
        return enclose(self.fn.program, low, high, constants=self.fn.constants)

    def is_smooth_between(self, points: Array) -> Array:
        """For each point and the next, whether an enclosure shows that nothing narrow lies between them."""
        return self.bounds(jnp.minimum(points[:-1], points[1:]), jnp.maximum(points[:-1], points[1:])).smooth

    def search_code(self, x: Array, steps: Sequence[Array], steep_only: bool = False) -> tuple[Array, Code]:
        """The value, and a code that changes with any switch, or its derivative along one of the steps."""
        kinds = [kind for kind in Switches._fields if kind != "waves" or self.findings.degree >= CURVED]
        pairs = [jax.jvp(lambda x: self.followed(x, *kinds), (x,), (step,)) for step in steps]
        (value, switches), derivatives = pairs[0][0], [tangents[1] for _, tangents in pairs]
        if self.breaks:
            switches = switches._replace(edges=jnp.append(switches.edges, x[:, None] - np.array(self.breaks)))
        return value, hashed(switches, *derivatives, steep_only=steep_only)

    def search(self, origin: Array, step: Array, phase: Array | None) -> Crossings:
        # A line that is alone reaches twice as far, and can afford more slots and probes.
        counts, alone = self.findings.counts, phase is None
        most = self.most_jumps * (4 if alone else 1)
        visits = 2 * most + 4 * self.count + 2 * self.findings.table
        probes = (2 if alone else 0.7) * self.may_cluster
        limits = Limits(most, MOST_STAIRS if alone or self.repeats else visits, alone, probes)

        def is_smooth(grid: Array) -> Array:
            return self.is_smooth_between(origin + grid[:, None] * step)

        has_idle_kinks = counts["kinks"] > 4 and self.needs_grid and not alone
        found = search_crossings(
            lambda t: self.search_code(origin + t * step, [step], steep_only=not alone),
            limits,
            self.cells(_cells(self.most_jumps)),
            phase,
            line_blur(origin, step),
            is_smooth=is_smooth if self.has_idle_stairs or has_idle_kinks else None,
        )
        is_unsure = jnp.logical_or(found.missed, bool(self.hidden_step))
        return found._replace(missed=is_unsure * search_resolution(self.most_jumps))

    def cells(self, wanted: int) -> int:
        """Of the grid of a search."""
        return wanted if self.needs_grid else _FEW

    def levels(self, x: Array) -> Array:
        switches = self.followed(x, "jumps", "stairs")[1]
        levels = jnp.concatenate([jnp.ones(1), switches.jumps, switches.stairs - jnp.round(switches.stairs)])
        return levels if self.has_derivative else levels + zero_without_derivative(self.fn.constants)

    def kinks(self, x: Array) -> Array:
        return jnp.asarray(self.followed(x, "kinks")[1].kinks)

    def steep_parts(self, x: Array, step: Array) -> Array:
        if not self.findings.counts["centres"]:
            return jnp.zeros(0)
        eps = rounding_unit()
        beside = x + BLUR_ULPS * eps * (abs(x) + abs(step).max() * eps)  # off any pole
        switches, rates = jax.jvp(lambda x: self.followed(x, "centres", "edges")[1], (beside,), (step,))
        return jnp.concatenate([switches.centres, switches.edges, rates.centres])

    @property
    def is_sign(self) -> bool:  # type: ignore[override]
        return self.most_jumps > 0

    @property
    def findings(self) -> Findings:
        constants = tuple(jax.ShapeDtypeStruct(c.shape, c.dtype) for c in self.fn.constants)
        return _findings(self.fn.program, constants)

    @property
    def count(self) -> int:
        """Of the switches that are not stairs or waves."""
        counts = self.findings.counts
        return counts["jumps"] + counts["kinks"] + counts["centres"] + len(self.breaks)

    @property
    def jump_count(self) -> int:
        """Of the levels at which it may jump."""
        return self.findings.counts["jumps"] + self.findings.counts["stairs"]

    @property
    def may_cluster(self) -> bool:
        """Whether a level of a jump or a kink may have several zeros within one cell of a grid."""
        return self.findings.break_degree >= CURVED and not self.findings.unknown

    @property
    def needs_grid(self) -> bool:
        """Whether a code can return along a line, or changes often enough for a grid to save work.

        It cannot return if every level turns at most once, since it holds the signs of their derivatives too.
        """
        findings = self.findings
        may_return = findings.degree > TURNS_ONCE or findings.counts["waves"] or findings.unknown
        return bool(may_return or self.repeats or self.count > _FEW)

    @property
    def has_idle_stairs(self) -> bool:
        """Whether a search would visit many stairs, of which few may matter."""
        return bool(self.findings.counts["stairs"]) and self.findings.merges

    @property
    def repeats(self) -> bool:
        """Whether it may have any number of breaks, however few its switches."""
        findings = self.findings
        has_waves = findings.counts["waves"] and findings.degree >= CURVED
        return bool(findings.counts["stairs"] or has_waves or findings.has_loop or findings.table > 16)

    @property
    def hidden_step(self) -> str:
        """The name of a step in which it may jump unseen, such as a callback; none if it has ``breaks``."""
        return "" if self.breaks else self.findings.unknown

    @property
    def has_derivative(self) -> bool:
        """Whether its switches tell how its breaks move with the values that it closes over."""
        return self.findings.has_derivative and not self.hidden_step

    @property
    def hides_kinks(self) -> bool:  # type: ignore[override]
        return not self.has_derivative


@functools.lru_cache(maxsize=16)
def _findings(steps: Program, constants: tuple[jax.ShapeDtypeStruct, ...]) -> Findings:
    follower, point = Follower(steps, Switches._fields, True), steps.inputs[0]
    switches = jax.eval_shape(follower, jax.ShapeDtypeStruct(point.shape, point.dtype), constants)[1]
    follower.findings.counts = {kind: each.size for kind, each in switches._asdict().items()}
    return follower.findings


def search_resolution(crossings: int) -> float:
    """The width of a cell of the search grid on a line that is alone."""
    return 2 * SPAN / (FINER * _cells(crossings))


def _cells(crossings: int) -> int:
    """The cells of the search grid on one of many lines: ten for each jump, so that few share a cell."""
    return 10 * max(crossings, 16)
