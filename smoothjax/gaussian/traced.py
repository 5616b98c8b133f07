"""Any JAX function as a shape: the comparisons in its traced program are its levels."""

from collections.abc import Callable, Container, Sequence
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

from ..core import require
from ..core.types import AnyArray
from ..core.workarounds import lacks_forward_slope, with_steady_slopes
from .crossings import FINER, SPAN, Crossings, Shape, line_blur, search_crossings

REMEDY = "try jnp.where(condition, 1, -1)"
_MOST_SORTED = 32  # the kinks of a longer sort are left to adaptive quadrature
Table = dict[str, Callable[..., Array]]  # for a primitive's name, a function of its parameters and operands


def _gap_of_best_two(values: Array, axis: int) -> Array:
    ordered = jnp.sort(jnp.moveaxis(values, axis, 0), axis=0)
    return ordered[-1:] - ordered[-2:-1]


def _gaps_to_best(values: Array, axes: tuple[int, ...]) -> Array:
    """Each entry less the best of the others, which changes sign where the winner does."""
    moved = jnp.moveaxis(values, axes, range(len(axes)))
    rows = moved.reshape(-1, *moved.shape[len(axes) :])
    wins = jnp.moveaxis(jnp.argmax(rows, axis=0)[..., None] == jnp.arange(len(rows)), -1, 0)
    second = jnp.take_along_axis(rows, jnp.argmax(jnp.where(wins, -jnp.inf, rows), axis=0, keepdims=True), 0)
    return rows - jnp.where(wins, second, jnp.where(wins, rows, 0).sum(0))


def _gaps_of_pairs(values: Array, axis: int) -> Array:
    first, second = np.triu_indices(min(values.shape[axis], _MOST_SORTED), 1)
    return jnp.take(values, first, axis) - jnp.take(values, second, axis)


# The primitives that can jump, each with a function that is 0 where it does.
LEVELS: Table = {
    **dict.fromkeys(("lt", "le", "gt", "ge", "lt_to", "le_to"), lambda _, a, b: a - b),
    **dict.fromkeys(("floor", "ceil", "convert_element_type"), lambda _, a: a - jnp.round(a)),
    **dict.fromkeys(("sign", "bitcast_convert_type"), lambda _, a: a),
    "round": lambda _, a: a - jnp.floor(a) - 0.5,
    "rem": lambda _, a, b: a / b - jnp.round(a / b),
    "argmax": lambda params, a: _gap_of_best_two(a, params["axes"][0]),
    "argmin": lambda params, a: _gap_of_best_two(-a, params["axes"][0]),
}
# These cannot jump, but they flatten a level, which then gives no sign of a thin piece. Their operands do.
HINTS: Table = {
    **dict.fromkeys(("exp", "tanh", "logistic", "erf"), lambda _, a: a),
    **dict.fromkeys(("max", "min"), lambda _, a, b: a - b),
}
# The primitives that can have a kink or a cusp, each with a function that is 0 there.
KINKS: Table = {
    **dict.fromkeys(("abs", "sqrt", "rsqrt", "cbrt", "log", "pow", "atan2"), lambda _, a, *others: a),
    **dict.fromkeys(("max", "min"), lambda _, a, b: a - b),
    "clamp": lambda _, low, a, high: jnp.stack([a - low, a - high]),
    "reduce_max": lambda params, a: _gaps_to_best(a, params["axes"]),
    "reduce_min": lambda params, a: _gaps_to_best(-a, params["axes"]),
    "sort": lambda params, a, *others: _gaps_of_pairs(a, params["dimension"]),
}
# With these a short program can have any number of waves or jumps.
_REPEATING = ("sin", "cos", "tan", "floor", "ceil", "round", "rem", "convert_element_type")
_CUSTOM_RULE = "custom_jvp_call"  # jax.nn.relu is one; its levels are those of the function that it wraps


class Program(Shape):
    """A traced function of a point. The values that it closed over are its leaves."""

    constants: list[AnyArray]
    jaxpr: Jaxpr = eqx.field(static=True)
    hidden_jumps: int = eqx.field(static=True)
    breaks: tuple[float, ...] = eqx.field(static=True)  # values of a coordinate at which it may jump

    @classmethod
    def trace(cls, fn: Callable[[Array], Array], dim: int, crossings: int, breaks: tuple[float, ...]) -> Self:
        """The program of a function from a (dim,) point to one number."""

        def checked(x: Array) -> Array:
            value = jnp.asarray(fn(x))
            require(value.size == 1, f"fn must return one number for a point, not shape {value.shape}")
            require(not jnp.iscomplexobj(value), "fn must return a real number, not a complex one")
            require(value.dtype != bool, f"fn must return -1 or +1, not a Boolean; {REMEDY}")
            return value.astype(float).reshape(())

        try:
            with jax.disable_jit():  # inlines jitted functions, so that their comparisons show
                closed = jax.make_jaxpr(checked)(jax.ShapeDtypeStruct((dim,), jnp.result_type(float)))
        except (TypeError, IndexError) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"fn must use jax.numpy on a point of shape ({dim},): {cause}") from error
        # Copies: while a compiled function holds a NumPy array, JAX ties that array to one precision.
        constants = [np.array(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in closed.consts]
        return cls(constants, closed.jaxpr, crossings, tuple(breaks))

    def __call__(self, x: Array) -> Array:
        return jax.core.eval_jaxpr(self.jaxpr, self.constants, x)[0]

    def cross(self, origin: Array, step: Array, phase: Array | None) -> Crossings:
        # A line that is alone reaches twice as far, and can afford more slots and the hints.
        most = self.hidden_jumps * (4 if phase is None else 1)
        table = LEVELS | HINTS if phase is None else LEVELS

        def along(t: Array) -> tuple[Array, Array]:
            x = origin + t * step
            return self(jax.lax.stop_gradient(x)), self.signposts(x, table)

        return search_crossings(along, most, _cells(self.hidden_jumps), phase, line_blur(origin, step))

    def levels(self, x: Array, table: Table = LEVELS) -> Array:
        return jnp.concatenate([jnp.ones(1), *_levels(self.jaxpr, self.constants, [x], table)])

    def creases(self, x: Array) -> Array:
        return self.levels(x, KINKS)[1:]

    def signposts(self, x: Array, table: Table) -> Array:
        """All whose signs a search follows: the levels of the table, and the gaps to the breaks."""
        return jnp.concatenate([self.levels(x, table), jnp.ravel(x[:, None] - np.array(self.breaks))])

    @property
    def has_slope(self) -> bool:
        """Whether JAX can differentiate the function both forward and in reverse."""
        return _has_slope(self.jaxpr)

    @property
    def may_repeat(self) -> bool:
        """Whether it may have many more breaks or waves than it has levels."""
        return _uses(_REPEATING, self.jaxpr) or self.hides_levels

    @property
    def hides_levels(self) -> bool:
        """Whether it may jump where no search can follow: in a callback, a loop or a branch."""
        return not self.breaks and _hides(LEVELS, self.jaxpr)

    @property
    def hides_creases(self) -> bool:  # type: ignore[override]
        return _hides(KINKS, self.jaxpr)

    def blind_spot(self) -> float:
        seen = self.breaks or (_uses(LEVELS, self.jaxpr) and not self.hides_levels)
        return 0.0 if seen else search_resolution(self.hidden_jumps)


def search_resolution(crossings: int) -> float:
    """The width of a cell of the search grid on a line that is alone."""
    return 2 * SPAN / (FINER * _cells(crossings))


def _cells(crossings: int) -> int:
    """The cells of the search grid on one of many lines: ten for each jump, so that few share a cell."""
    return 10 * max(crossings, 16)


def _levels(jaxpr: Jaxpr, constants: Sequence[AnyArray], inputs: list[Array], table: Table) -> list[Array]:
    equations = [each for each in jaxpr.eqns if _is_in(table, each) or each.primitive.name == _CUSTOM_RULE]
    watched = jaxpr.replace(outvars=[operand for equation in equations for operand in equation.invars])
    values, levels = iter(jax.core.eval_jaxpr(with_steady_slopes(watched), constants, *inputs)), []
    for equation in equations:
        name, operands = equation.primitive.name, [next(values) for _ in equation.invars]
        if name == _CUSTOM_RULE:
            wrapped = equation.params["call_jaxpr"]
            levels += _levels(wrapped.jaxpr, wrapped.consts, operands, table)
        else:
            levels.append(jnp.ravel(table[name](equation.params, *operands)))
    return levels


def _is_in(table: Container[str], equation: JaxprEqn) -> bool:
    """Whether this is one of the table's primitives, on real numbers. A cast counts only if it rounds."""
    real = (jnp.issubdtype(each.aval.dtype, jnp.floating) for each in equation.invars)  # type: ignore[attr-defined]
    stays_real = jnp.issubdtype(equation.params.get("new_dtype", int), jnp.floating)
    return equation.primitive.name in table and all(real) and not stays_real


def _parts_of(equation: JaxprEqn) -> list[Jaxpr]:
    """The programs inside a step. Only the library's smooth operators are still compiled after a trace."""
    return [] if equation.primitive.name in ("jit", "pjit") else list(jaxprs_in_params(equation.params))


def _uses(table: Container[str], jaxpr: Jaxpr) -> bool:
    return any(
        _is_in(table, each) or any(_uses(table, part) for part in _parts_of(each)) for each in jaxpr.eqns
    )


def _hides(table: Table, jaxpr: Jaxpr) -> bool:
    """Whether the program may use the table's primitives out of sight: in a callback, a loop or a branch."""

    def hides(equation: JaxprEqn) -> bool:
        parts, in_sight = _parts_of(equation), equation.primitive.name == _CUSTOM_RULE
        unseen = not in_sight and any(_uses(table, part) for part in parts)
        return unseen or lacks_forward_slope(equation) or any(_hides(table, part) for part in parts)

    return any(map(hides, jaxpr.eqns))


def _has_slope(jaxpr: Jaxpr) -> bool:
    def blocks(equation: JaxprEqn) -> bool:
        name = equation.primitive.name
        inside = name != _CUSTOM_RULE and not all(map(_has_slope, _parts_of(equation)))
        return inside or name == "while" or lacks_forward_slope(equation)

    return not any(map(blocks, jaxpr.eqns))
