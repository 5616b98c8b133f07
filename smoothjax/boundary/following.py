"""Running a traced function, and collecting its switching functions through calls, branches and loops."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jax.typing import DTypeLike
from jaxtyping import PyTree

from ..core.program import Interpreter, Program, Step
from ..core.program.primitives import is_float
from ..core.types import AnyArray
from ..core.workarounds import differentiable_if
from .switches import RULES, SomeSwitches, Switches, hashed, high_power, is_largest, rows_along

SMOOTHED = "smoothjax_measurement"  # the name under which the library compiles its own integrals

# A value's degree is that of a polynomial along a line, while no switch changes, or one of these.
CONSTANT, STEPWISE = -1, 0
TURNS_ONCE = 2.5  # a monotone function of a quadratic
CURVED = 2.75  # any other function that is no product; from here on it may turn many times
CARRIED = 16  # what a loop carries; a product of two such may be a narrow bump

_SUMS = ("add", "add_any", "sub", "reduce_sum", "cumsum", "reduce_window_sum", "scatter-add", "scatter-sub")
_PRODUCTS = ("mul", "dot_general", "conv_general_dilated", "scatter-mul", "fma", "fmuladd")
_POWERS = ("square", "one_minus_square", "integer_pow", "reduce_prod", "cumprod", "polynomial")
_CHOICES = ("max", "min", "reduce_max", "reduce_min")
_PIECEWISE_LINEAR = (*_CHOICES, "abs", "clamp", "cummax", "cummin", "sort", "top_k", "rem")
_MONOTONE = ("sqrt", "cbrt", "log", "log1p", "exp", "expm1", "tanh", "logistic", "erf", "erfc", "atan")
_DIFFERENCES = ("sub", "lt", "le", "gt", "ge", "eq", "ne", "max", "min")
_OVER_AXES = {
    "axes",
    "axis",
    "dimension_numbers",
    "window_dimensions",
}  # parameters of steps that mix entries
_SOLVES = ("custom_linear_solve", "triangular_solve")  # linear in their last operands
_ROUNDINGS = ("floor", "ceil", "round", "rem", "convert_element_type")


class Value(NamedTuple):
    array: AnyArray
    degree: float


@dataclasses.dataclass
class Findings:
    """What a walk learns of a program, whatever the point."""

    unknown: str = ""  # a step that cannot be followed
    has_derivative: bool = True  # whether JAX's derivative and the switches together tell how it moves
    has_loop: bool = False  # whose switches only the search sees
    table: int = 0  # the entries of the largest table that it looks up
    merges: bool = False  # whether it compares, clips or looks up stairs, so that many may not matter
    degrees: dict[str, float] = dataclasses.field(default_factory=dict)  # the highest of each kind of switch
    counts: dict[str, int] = dataclasses.field(default_factory=dict)  # of each kind

    @property
    def break_degree(self) -> float:
        """The highest among the levels of jumps and kinks."""
        return max(self.degrees.get(kind, STEPWISE) for kind in ("jumps", "stairs", "kinks"))

    @property
    def degree(self) -> float:
        """The highest among all levels."""
        return max(self.break_degree, self.degrees.get("centres", STEPWISE))


class Follower(Interpreter[Value]):
    """Computes a program's value, and the ``kinds`` of its switches that are asked for.

    Only a search, which differentiates forward, can enter while loops.
    """

    def __init__(self, program: Program, kinds: Sequence[str], enters_loops: bool) -> None:
        self.program, self.kinds, self.findings = program, kinds, Findings()
        self.is_search = "states" in kinds
        self.enters_loops = enters_loops and self.is_search
        self.found: list[SomeSwitches] = []
        self.active: Array | bool = True  # whether the branch being run is the one that is taken
        self.rounds = any(step.name in _ROUNDINGS and step.kind == "jump" for step in program.all_steps())

    def __call__(self, x: Array, constants: Sequence[AnyArray]) -> tuple[Array, Switches]:
        (value,) = self.run(self.program, [Value(x, 1)], constants)
        self.note_states([value])
        return jnp.asarray(value.array), self.collected()

    def collected(self) -> Switches:
        parts = ([switches[kind] for switches in self.found if kind in switches] for kind in Switches._fields)
        return Switches(*(jnp.concatenate(each) if each else np.zeros(0) for each in parts))  # type: ignore[arg-type]

    def note(self, switches: SomeSwitches, degree: float = STEPWISE) -> None:
        """Those of a branch that is not taken stand still, away from any change."""
        flat = {kind: jnp.ravel(switches[kind]).astype(float) for kind in self.kinds if kind in switches}
        flat = {kind: values for kind, values in flat.items() if values.size}
        for kind in flat:
            self.findings.degrees[kind] = max(degree, self.findings.degrees.get(kind, STEPWISE))
        self.found.append(flat if self.active is True else jax.tree.map(self.if_active, flat))

    def if_active(self, values: Array) -> Array:
        return jnp.where(self.active, values, 0.5)

    def note_states(self, values: Sequence[Value]) -> None:
        for array, degree in values if self.rounds and self.is_search else ():
            if degree == STEPWISE and isinstance(array.dtype, np.dtype):
                self.note({"states": stop_gradient(jnp.real(array))})

    def constant(self, value: AnyArray, dtype: DTypeLike) -> Value:
        return Value(value if isinstance(value, Array) else np.asarray(value, dtype), CONSTANT)

    def step(self, step: Step, operands: list[Value]) -> list[Value]:
        degree = max((each.degree for each in operands), default=CONSTANT)
        if (
            step.kind == "index"
            and step.name != "select_n"
            and any(each.degree == STEPWISE for each in operands)
        ):
            self.findings.table = max(self.findings.table, operands[0].array.size)
        self.findings.merges |= degree == STEPWISE and step.kind not in ("move", "smooth", "call")
        if degree <= STEPWISE and step.name != "jit":
            return [Value(result, degree) for result in _applied(step, operands)]
        if step.kind == "call":
            return self.call(step, operands)
        self.note_states(operands)
        if any(_is_whole(each) and each.degree > STEPWISE for each in operands):
            return self.on_bits(step, operands)
        return super().step(step, operands)

    def primitive(self, step: Step, operands: list[Value]) -> list[Value]:
        name, arrays = step.name, [each.array for each in operands]
        degrees = [max(each.degree, STEPWISE) for each in operands]
        combines = sum(map(bool, degrees)) > 1 or step.params.keys() & _OVER_AXES
        degree = max(degrees)
        if degree == TURNS_ONCE and combines and step.kind not in ("move", "index"):
            degree = CURVED
        if self.is_search and name in _DIFFERENCES and all(degrees) and arrays[0] is not arrays[1]:
            arrays = [_difference(*arrays), np.zeros((), arrays[0].dtype)]
            if name == "sub":
                return [Value(arrays[0], degree)]
        if name == "convert_element_type" and step.kind == "smooth":
            self.findings.has_derivative &= step.outputs[0].dtype.itemsize >= 4  # coarser floats are stairs
        elif name in _PRODUCTS or (name in _POWERS and step.params.get("y", 1) >= 0):
            degree = self.product(step, arrays, degrees, degree)
        elif name in RULES and (name != "div" or degrees[1]):
            if self.kinds:
                self.note(RULES[name](step.params, *arrays), degrees[1] if name == "div" else degree)
            degree = _degree_after(step, degree)
        elif step.kind not in ("move", "index") and name not in (*_SUMS, "neg", "div"):
            return self.unknown(step, operands)
        # The derivative sought is that of the function's values, whatever its author told JAX.
        results = arrays if name == "stop_gradient" else _applied(step, operands)
        keeps_bits = name == "bitcast_convert_type"
        return [Value(r, degree if is_float(r.dtype) or keeps_bits else STEPWISE) for r in results]

    def product(self, step: Step, arrays: list[Array], degrees: list[float], degree: float) -> float:
        """The degree of a product or a power. One so high that it could fall between nodes gets switches."""
        if step.name in _PRODUCTS:
            total, is_high, power = max(degree, sum(degrees)), min(degrees[:2]) >= CARRIED, 2
        else:
            power = step.params.get("y", 2 if "square" in step.name else max(map(np.size, arrays)))
            total = max(power, 1) * degree
            is_high = total >= 2 * CARRIED
        if is_high and self.kinds:
            self.note(high_power(arrays[0], power), degree)
        return min(total, CARRIED)

    def on_bits(self, step: Step, operands: list[Value]) -> list[Value]:
        """Of the bits of a real number only the sign is followed. To clear the last few is just rounding."""
        last = operands[-1].array
        is_given = isinstance(last, np.ndarray)
        if is_given and step.name.startswith("shift_right") and np.all(last >= 8 * last.itemsize - 1):
            return [Value(_applied(step, operands)[0], STEPWISE)]
        is_mask = is_given and step.name == "and" and np.all((-(16**last.itemsize) <= last) & (last < 0))
        if is_mask or step.name == "bitcast_convert_type":
            return [Value(_applied(step, operands)[0], CURVED)]
        return self.unknown(step, operands, "bitcast_convert_type")

    def unknown(self, step: Step, operands: list[Value], name: str = "") -> list[Value]:
        degree = max(each.degree for each in operands)
        if step.name in _SOLVES and all(each.degree <= STEPWISE for each in operands[: -len(step.outputs)]):
            return [Value(r, CURVED if degree == TURNS_ONCE else degree) for r in _applied(step, operands)]
        self.findings.unknown = self.findings.unknown or name or step.refusal or step.name
        return self.without_derivative(step, operands)

    def without_derivative(self, step: Step, operands: list[Value]) -> list[Value]:
        """Its results, with derivatives of NaN."""
        self.findings.has_derivative = False
        arrays = [each.array for each in operands]
        undefined = zero_without_derivative([each.array for each in operands if each.degree > STEPWISE])
        results = step.apply(*stop_gradient(arrays))
        return [_carried(r + undefined.astype(r.dtype) if is_float(r.dtype) else r) for r in results]

    def call(self, step: Step, operands: list[Value]) -> list[Value]:
        if step.params.get("name") == SMOOTHED:
            degree = CURVED if any(each.degree > CONSTANT for each in operands) else CONSTANT
            self.note_states(operands)
            return [Value(result, degree) for result in _applied(step, operands)]
        had_derivative, results = self.findings.has_derivative, super().call(step, operands)
        if step.name == "custom_jvp_call" and had_derivative and not self.findings.has_derivative:
            # Its own rule is the only derivative that there is.
            self.findings.has_derivative = not self.findings.has_loop
            return [Value(own, r.degree) for own, r in zip(_applied(step, operands), results, strict=True)]
        return results

    def cond(self, step: Step, operands: list[Value]) -> list[Value]:
        """Every branch is run, as under vmap."""
        (index, *operands), outer, outcomes = operands, self.active, []
        if platforms := step.params.get("branches_platforms"):
            fits = (names is None or jax.default_backend() in names for names in platforms)
            return self.run(step.bodies[list(fits).index(True)], operands)
        for number, body in enumerate(step.bodies):
            self.active = outer & (index.array == number)
            outcomes.append(self.run(body, [self.held_unless_active(each) for each in operands]))
        self.active, results = outer, []
        for choices in zip(*outcomes, strict=True):
            degree = max(index.degree, *(each.degree for each in choices))
            self.note_states(choices if degree > STEPWISE else ())
            results.append(Value(jax.lax.select_n(index.array, *(each.array for each in choices)), degree))
        return results

    def held_unless_active(self, value: Value) -> Value:
        """So that no NaN comes back from the derivative of a branch that is not taken."""
        if _is_whole(value):
            return value
        return Value(jnp.where(self.active, value.array, stop_gradient(value.array)), value.degree)

    def once(self, body: Program, inputs: list[Value]) -> tuple[list[Value], Switches]:
        """One pass through a loop, whose switches are kept apart."""
        outer, self.found = self.found, []
        results = self.run(body, inputs)
        self.note_states([each for each in results if not _is_whole(each)])
        switches, self.found = self.collected(), outer
        return results, switches

    def scan(self, step: Step, operands: list[Value]) -> list[Value]:
        fixed, first, scanned = step.scan_operands(operands)

        def advance(carry: list[Array], rows: list[Array]) -> tuple[list[Array], PyTree]:
            sliced = [Value(row, each.degree) for row, each in zip(rows, scanned, strict=True)]
            results, switches = self.once(step.bodies[0], [*fixed, *map(_carried, carry), *sliced])
            arrays = [each.array for each in results]
            return arrays[: len(carry)], (arrays[len(carry) :], switches)

        start, rows = ([each.array for each in part] for part in (first, scanned))
        length, reverse = step.params["length"], step.params["reverse"]
        last, (stacked, switches) = jax.lax.scan(advance, start, rows, length, reverse)
        self.note(switches._asdict())
        return [_carried(array) for array in (*last, *stacked)]

    def while_loop(self, step: Step, operands: list[Value]) -> list[Value]:
        """The passes are not known in number, so their switches are folded into one state."""
        self.findings.has_derivative, self.findings.has_loop = False, True
        if not self.enters_loops:
            return self.without_derivative(step, operands)
        for_test, for_body, first = step.while_operands(operands)

        def tested(carry: list[Array], tally: Array) -> tuple[Array, list[Array], Array]:
            (goes_on,), switches = self.once(step.bodies[0], [*for_test, *map(_carried, carry)])
            return goes_on.array & self.active, carry, _tallied(tally, switches)

        def advance(state: tuple[Array, list[Array], Array]) -> tuple[Array, list[Array], Array]:
            results, switches = self.once(step.bodies[1], [*for_body, *map(_carried, state[1])])
            return tested([each.array for each in results], _tallied(state[2], switches))

        start = tested([each.array for each in first], jnp.zeros(2))
        _, last, tally = jax.lax.while_loop(lambda state: state[0].any(), advance, start)
        self.note({"states": tally[0], "stairs": tally[1]} if self.rounds else {"states": tally})
        return [_carried(array) for array in last]


def zero_without_derivative(arrays: Sequence[AnyArray], unless: Array | bool = False) -> Array:
    """0, with a derivative of NaN in each of the arrays."""
    zeros = [jnp.sum(jnp.where(jnp.isfinite(a), 0 * a, 0)) for a in arrays if is_float(a.dtype)]
    return differentiable_if(unless, sum(zeros, 0.0 * jnp.asarray(unless)))  # vmap must batch the two alike


def _degree_after(step: Step, degree: float) -> float:
    """Of the result of a step that has switches."""
    if step.name in _PIECEWISE_LINEAR:
        return degree
    if step.kind == "jump" and step.name not in ("atan2", "atan2pi", "bitcast_convert_type"):
        return STEPWISE
    return TURNS_ONCE if step.name in _MONOTONE and degree <= TURNS_ONCE else CURVED


def _is_whole(value: Value) -> bool:
    return not jnp.issubdtype(value.array.dtype, jnp.inexact)


def _carried(array: Array) -> Value:
    return Value(array, CARRIED if jnp.issubdtype(array.dtype, jnp.inexact) else STEPWISE)


def _applied(step: Step, operands: list[Value]) -> list[Array]:
    """The step's results, with derivatives of maxima and minima that survive compilation.

    JAX finds the winner by testing each operand for equality with the result. XLA may compute the operand
    twice with different rounding, and then nothing wins and the derivative is 0.
    """
    arrays = [each.array for each in operands]
    if step.name not in _CHOICES or not is_float(arrays[0].dtype):
        return step.apply(*arrays)
    if step.name in ("max", "min"):
        first, second = arrays
        return [jnp.where((first >= second) == (step.name == "max"), first, second)]
    rows = rows_along(arrays[0], step.params["axes"])
    return [jnp.where(is_largest(rows if step.name == "reduce_max" else -rows), rows, 0).sum(0)]


@jax.custom_jvp
def _difference(a: Array, b: Array) -> Array:
    """a - b, and 0 for one number computed twice, as in x - x.max(): XLA may round the two differently."""
    return jnp.where(jnp.abs(a - b) < 4 * jnp.finfo(a.dtype).eps * jnp.abs(a), 0, a - b)


_difference.defjvp(lambda primals, tangents: (_difference(*primals), _difference(*tangents)))


@jax.custom_jvp
def _tallied(tally: Array, switches: Switches) -> Array:
    """The two codes of a tally and further switches. Its tangent hashes where they rise and fall."""
    return _tallied_jvp((tally, switches), (tally, switches))[0]


@_tallied.defjvp
def _tallied_jvp(primals: tuple[Array, Switches], tangents: tuple[Array, Switches]) -> tuple[Array, Array]:
    (tally, switches), (turns, derivatives) = primals, tangents
    switches, derivatives = (
        each._replace(states=jnp.append(each.states, recorded), stairs=jnp.append(each.stairs, visited))
        for each, (recorded, visited) in ((switches, tally), (derivatives, turns))
    )
    code = hashed(switches)
    turned = hashed(switches, derivatives).recorded
    return jnp.array([code.recorded >> 8, code.visited >> 8], float), jnp.array([turned % 2**24, 0], float)
