"""Any +-1 JAX function as a shape: the comparisons in its traced program are its levels."""

from collections.abc import Callable
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Jaxpr, JaxprEqn, subjaxprs

from ..core import require
from ..core.types import AnyArray
from ..core.workarounds import lacks_forward_slope, with_steady_slopes
from .crossings import FINER, SPAN, Crossings, Shape, line_blur, search_crossings

REMEDY = "try jnp.where(condition, 1, -1)"
Table = dict[str, Callable[..., Array]]  # for a primitive's name, a function of its parameters and operands


def _gap_of_best_two(values: Array, axis: int) -> Array:
    ordered = jnp.sort(jnp.moveaxis(values, axis, 0), axis=0)
    return ordered[-1:] - ordered[-2:-1]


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
    **dict.fromkeys(("exp", "tanh", "logistic", "erf", "custom_jvp_call"), lambda _, *operands: operands[-1]),
    **dict.fromkeys(("max", "min"), lambda _, a, b: a - b),
}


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
            gaps = jnp.ravel(x[:, None] - np.array(self.breaks))
            return self(jax.lax.stop_gradient(x)), jnp.concatenate([self.levels(x, table), gaps])

        return search_crossings(along, most, _cells(self.hidden_jumps), phase, line_blur(origin, step))

    def levels(self, x: Array, table: Table = LEVELS) -> Array:
        equations = _equations_in(table, self.jaxpr)
        jaxpr = self.jaxpr.replace(outvars=[operand for equation in equations for operand in equation.invars])
        operands = iter(jax.core.eval_jaxpr(with_steady_slopes(jaxpr), self.constants, x))
        levels = [
            table[equation.primitive.name](equation.params, *(next(operands) for _ in equation.invars))
            for equation in equations
        ]
        return jnp.concatenate([jnp.ones(1), *(jnp.ravel(level) for level in levels)])

    def blind_spot(self) -> float:
        seen = self.breaks or (_equations_in(LEVELS, self.jaxpr) and not _hides_levels(self.jaxpr))
        return 0.0 if seen else search_resolution(self.hidden_jumps)


def search_resolution(crossings: int) -> float:
    """The width of a cell of the search grid on a line that is alone."""
    return 2 * SPAN / (FINER * _cells(crossings))


def _cells(crossings: int) -> int:
    """The cells of the search grid on one of many lines: ten for each jump, so that few share a cell."""
    return 10 * max(crossings, 16)


def _equations_in(table: Table, jaxpr: Jaxpr) -> list[JaxprEqn]:
    """The program's uses of the table's primitives on real numbers. A cast counts only if it rounds."""

    def is_used(equation: JaxprEqn) -> bool:
        real = [jnp.issubdtype(each.aval.dtype, jnp.floating) for each in equation.invars]  # type: ignore[attr-defined]
        stays_real = jnp.issubdtype(equation.params.get("new_dtype", int), jnp.floating)
        return equation.primitive.name in table and all(real) and not stays_real

    return list(filter(is_used, jaxpr.eqns))


def _hides_levels(jaxpr: Jaxpr) -> bool:
    """Whether the program can jump out of sight: in a callback, or inside a loop, branch or custom rule."""
    nested = (_equations_in(LEVELS, part) or _hides_levels(part) for part in subjaxprs(jaxpr))
    return any(map(lacks_forward_slope, jaxpr.eqns)) or any(nested)
