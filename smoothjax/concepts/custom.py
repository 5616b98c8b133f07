"""A user's own JAX function as a concept."""

from collections.abc import Callable
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ..core import as_count, as_number, as_parameter, is_traced, require
from ..gaussian.normal import PEAK
from .base import MOST_COORDINATES, Measured, as_finite
from .crossings import FINER, SPAN, Crossings, line_blur, search_crossings
from .levels import HINTS, LEVELS, equations_in, hides_levels, with_steady_slopes
from .lines import Lines
from .located import Located
from .motion import Patch, stretching

MOST_CROSSINGS = 1024
_REMEDY = "try jnp.where(condition, 1, -1)"


class CustomConcept(Located):
    """Any JAX function from a (dim,) point to +-1; a 0, as from ``jnp.sign``, counts as +1.

    Integrals locate its jumps along lines, up to ``crossings`` on a line within eight standard deviations;
    raise that for a finely striped concept. Gradients reach the values that ``fn`` closes over.
    The search follows the comparisons in ``fn``, and so finds thin pieces. Where it cannot (in a callback, a
    loop or a branch) it may miss a piece narrower than `resolution`, and intervals widen to admit that,
    unless you list as ``breaks`` the values of a coordinate at which ``fn`` may jump.
    ``surface_area_bound`` cannot be computed from a function, so declare it as ``area_bound`` if you need it.

    >>> diamond = sj.CustomConcept(lambda x: jnp.where(jnp.abs(x).sum() <= 1, 1, -1), 2)
    >>> round(float(sj.gaussian_smooth(diamond, 0.5)(np.zeros(2))), 2)
    0.42
    """

    fn: Callable[[jax.Array], Any] = eqx.field(static=True)
    shift: Any
    crossings: int = eqx.field(static=True)
    breaks: Any = eqx.field(static=True)
    declared_bound: Any = eqx.field(static=True)

    def __init__(
        self,
        fn: Callable[[jax.Array], Any],
        dim: int,
        *,
        area_bound: float | None = None,
        crossings: int = 16,
        breaks: Any = None,
    ) -> None:
        require(callable(fn), f"fn must be a function, not {type(fn).__name__}")
        self.fn = _ByIdentity(fn)
        self.shift = np.zeros(as_count(dim, "dim", 1, MOST_COORDINATES))
        self.crossings = as_count(crossings, "crossings", 2, MOST_CROSSINGS)
        points = np.ravel(as_parameter(() if breaks is None else breaks, "breaks"))
        require(np.isfinite(points), "breaks must be finite")
        require(len(points) <= MOST_CROSSINGS, f"{len(points)} breaks are over the limit of {MOST_CROSSINGS}")
        self.breaks = tuple(points.tolist())
        self.declared_bound = None
        if area_bound is not None:
            self.declared_bound = as_number(as_finite(area_bound, "area_bound", 0), "area_bound", 0)
        _try_out(self)

    @property
    def dim(self) -> int:
        return self.shift.shape[-1]

    @property
    def resolution(self) -> float:
        return 2 * SPAN / (FINER * _cells(self.crossings))

    def _sign(self, x: jax.Array) -> jax.Array:
        return _Program(self)._sign(x)

    def _translate(self, x: Any) -> Self:
        return self.replace(shift=self.shift + x)

    def _local(self, x: jax.Array) -> tuple[Located, jax.Array]:
        return _Program(self)._local(x)

    def _area(self, lines: Lines) -> Measured:
        area, error = super()._area(lines)
        # A piece adds to the area however thin it is. If none was found, the search has shown nothing.
        unseen = (area == 0) | (_Program(self)._blind_spot() > 0)
        return area, error + unseen * self.crossings * PEAK

    def _area_bound(self) -> Any:
        require(
            self.declared_bound is not None,
            "a bound over all translates and scalings cannot be computed from a function: declare it with "
            "CustomConcept(fn, dim, area_bound=...)",
        )
        return self.declared_bound


class _ByIdentity:
    """Any object as a static value, even an unhashable one such as a callable that holds arrays."""

    def __init__(self, wrapped: Any) -> None:
        self.wrapped = wrapped

    def __hash__(self) -> int:
        return id(self.wrapped)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.wrapped is self.wrapped

    def __repr__(self) -> str:
        return getattr(self.wrapped, "__name__", None) or repr(self.wrapped)


def with_closures_as_leaves(tree: Any) -> Any:
    """The pytree with each CustomConcept traced, for use in a derivative rule, which cannot see closures."""

    def is_custom(node: Any) -> bool:
        return isinstance(node, CustomConcept)

    return jax.tree.map(lambda node: _Program(node) if is_custom(node) else node, tree, is_leaf=is_custom)


def _cells(crossings: int) -> int:
    """The cells of the search grid on one of many lines."""
    return 10 * max(crossings, 16)


def _try_out(f: CustomConcept) -> None:
    count = min(32, MOST_COORDINATES // f.dim)
    points = np.random.default_rng(0).normal(size=(count, f.dim)) * np.geomspace(0.1, 10, count)[:, None]
    values = jax.jit(jax.vmap(_Program(f).run))(points)
    if not is_traced(values):
        found = np.unique(np.asarray(values))
        require(np.isin(found, (-1, 1)), f"fn must return -1 or +1, but gave {found[:3].tolist()}; {_REMEDY}")


class _Program(Located):
    """A traced function. What it closed over are its leaves, and its comparisons are its levels."""

    jaxpr: Any = eqx.field(static=True)
    constants: Any
    shift: Any
    crossings: Any = eqx.field(static=True)
    breaks: Any = eqx.field(static=True)

    def __init__(self, source: CustomConcept) -> None:
        fn, dim = source.fn.wrapped, source.dim

        def checked(x: jax.Array) -> jax.Array:
            value = jnp.asarray(fn(x))
            require(value.size == 1, f"fn must return one number for a point, not shape {value.shape}")
            require(value.dtype != bool, f"fn must return -1 or +1, not a Boolean; {_REMEDY}")
            return value.astype(float).reshape(())

        try:
            with jax.disable_jit():  # inlines jitted functions, so that their comparisons show
                closed = jax.make_jaxpr(checked)(jax.ShapeDtypeStruct((dim,), jnp.result_type(float)))
        except (TypeError, IndexError) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"fn must use jax.numpy on a point of shape ({dim},): {cause}") from error
        self.jaxpr = closed.jaxpr
        # Copies: while a compiled function holds a NumPy array, JAX ties that array to one precision.
        self.constants = [np.array(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in closed.consts]
        self.shift = source.shift
        self.crossings = source.crossings
        self.breaks = source.breaks

    @property
    def dim(self) -> int:
        return self.jaxpr.invars[-1].aval.shape[0]

    def run(self, x: jax.Array) -> jax.Array:
        return jax.core.eval_jaxpr(self.jaxpr, self.constants, x)[0]

    def _sign(self, x: jax.Array) -> jax.Array:
        value = self.run(x + self.shift)
        return jnp.where(value == 0, 1, jnp.where(jnp.abs(value) == 1, value, jnp.nan))

    def _local(self, x: jax.Array) -> tuple[Located, jax.Array]:
        return self.replace(shift=None), x + self.shift

    def _crossings(self, origin: jax.Array, step: jax.Array, phase: Any) -> Crossings:
        most = self.crossings * (4 if phase is None else 1)
        table = LEVELS | HINTS if phase is None else LEVELS

        def along(t: jax.Array) -> tuple[jax.Array, jax.Array]:
            x = origin + t * step
            gaps = jnp.ravel(x[:, None] - np.array(self.breaks))
            return self.run(jax.lax.stop_gradient(x)), jnp.concatenate([self._read(table, x), gaps])

        return search_crossings(along, most, _cells(self.crossings), phase, line_blur(origin, step))

    def _levels(self, x: jax.Array) -> jax.Array:
        return self._read(LEVELS, x)

    def _read(self, table: dict[str, Any], x: jax.Array) -> jax.Array:
        """The table's functions of the operands that the program gives to its primitives at x."""
        equations = equations_in(table, self.jaxpr)
        jaxpr = self.jaxpr.replace(outvars=[operand for equation in equations for operand in equation.invars])
        operands = iter(jax.core.eval_jaxpr(with_steady_slopes(jaxpr), self.constants, x))
        levels = [
            table[equation.primitive.name](equation.params, *(next(operands) for _ in equation.invars))
            for equation in equations
        ]
        return jnp.concatenate([jnp.ones(1), *(jnp.ravel(level) for level in levels)])

    def _blind_spot(self) -> float:
        seen = self.breaks or (equations_in(LEVELS, self.jaxpr) and not hides_levels(self.jaxpr))
        return 0.0 if seen else 2 * SPAN / (FINER * _cells(self.crossings))

    @staticmethod
    def _area_response(f: Any, point: jax.Array, step: jax.Array, patch: Patch) -> jax.Array:
        if len(point) > 1:
            raise NotImplementedError(
                "the surface area of a CustomConcept has no reliable gradient in the values that fn closes "
                "over, since its boundary may have corners; use a built-in family, or finite differences"
            )
        return stretching(f, point, step, patch)
