"""Running a traced function of a point, and collecting its signposts through calls, branches and loops."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from ..core.program import Interpreter, Program, Step
from ..core.program.primitives import is_float
from ..core.workarounds import differentiable_if
from .signposts import RULES, Posts, Signposts, hashed, high_power, rows_along

SMOOTHED = "smoothjax_measurement"  # the name under which the library compiles its own integrals

# A value's degree is that of a polynomial along a line, while no signpost changes, or one of these.
CONSTANT, STEPWISE = -1, 0
TURNS_ONCE = 2.5  # a monotone function of a quadratic
CURVED = 2.75  # any other function that is no product; from here on it may turn many times
CARRIED = 16  # what a loop carries; a product of two such may be a narrow bump

_SUMS = (
    "add",
    "add_any",
    "sub",
    "neg",
    "reduce_sum",
    "cumsum",
    "reduce_window_sum",
    "scatter-add",
    "scatter-sub",
)
_PRODUCTS = ("mul", "dot_general", "conv_general_dilated", "scatter-mul", "fma", "fmuladd")
_POWERS = ("square", "one_minus_square", "integer_pow", "reduce_prod", "cumprod", "polynomial")
_PIECEWISE_LINEAR = (
    "abs",
    "max",
    "min",
    "clamp",
    "reduce_max",
    "reduce_min",
    "cummax",
    "cummin",
    "sort",
    "top_k",
)
_MONOTONE = ("sqrt", "cbrt", "log", "log1p", "exp", "expm1", "tanh", "logistic", "erf", "erfc", "atan")
_SOLVES = ("custom_linear_solve", "triangular_solve")  # linear in their last operands
_ROUNDINGS = ("floor", "ceil", "round", "rem", "convert_element_type")


class Value(NamedTuple):
    array: Any
    degree: float


@dataclasses.dataclass
class Findings:
    """What a walk learns of a program, whatever the point."""

    unknown: str = ""  # a step that cannot be followed
    has_slope: bool = True  # whether JAX's derivative and the signposts together tell how it moves
    has_loop: bool = False  # whose signposts only the search sees
    table: int = 0  # the entries of the largest table that it looks up
    merges: bool = False  # whether it compares, clips or looks up stairs, so that many may not matter
    degrees: dict[str, float] = dataclasses.field(
        default_factory=dict
    )  # the highest of each kind of signpost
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
    """Computes a program's value, and the ``kinds`` of its signposts that are asked for.

    A search, which differentiates only forward, asks for "states", and only then are while loops entered.
    """

    def __init__(self, program: Program, kinds: Sequence[str]) -> None:
        self.program, self.kinds, self.findings = program, kinds, Findings()
        self.found: list[Posts] = []
        self.active: Any = True  # whether the branch being run is the one that is taken
        self.rounds = any(step.name in _ROUNDINGS and step.kind == "jump" for step in program.all_steps())

    def __call__(self, x: Array, constants: Sequence[Any]) -> tuple[Array, Signposts]:
        (value,) = self.run(self.program, [Value(x, 1)], constants)
        self.note_states([value])
        return jnp.asarray(value.array), self.collected()

    def collected(self) -> Signposts:
        parts = ([posts[kind] for posts in self.found if kind in posts] for kind in Signposts._fields)
        return Signposts(*(jnp.concatenate(each) if each else np.zeros(0) for each in parts))  # type: ignore[misc]

    def note(self, posts: Posts, degree: float = STEPWISE) -> None:
        """Those of a branch that is not taken stand still, away from any change."""
        flat = {kind: jnp.ravel(posts[kind]).astype(float) for kind in self.kinds if kind in posts}
        flat = {kind: values for kind, values in flat.items() if values.size}
        for kind in flat:
            self.findings.degrees[kind] = max(degree, self.findings.degrees.get(kind, STEPWISE))
        self.found.append(flat if self.active is True else jax.tree.map(self.if_active, flat))

    def if_active(self, values: Array) -> Array:
        return jnp.where(self.active, values, 0.5)

    def note_states(self, values: Sequence[Value]) -> None:
        for array, degree in values if self.rounds and "states" in self.kinds else ():
            if degree == STEPWISE and isinstance(array.dtype, np.dtype):
                self.note({"states": stop_gradient(jnp.real(array))})

    def constant(self, value: Any, dtype: Any) -> Value:
        return Value(value if isinstance(value, Array) else np.asarray(value, dtype), CONSTANT)

    def step(self, step: Step, operands: list[Value]) -> list[Value]:
        degree = max((each.degree for each in operands), default=CONSTANT)
        if step.kind == "index" and any(_is_whole(each) and each.degree == STEPWISE for each in operands):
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
        combines = sum(map(bool, degrees)) > 1 or step.params.keys() & {"axes", "axis", "dimension_numbers"}
        degree = max(degrees)
        if degree == TURNS_ONCE and combines and step.kind not in ("move", "index"):
            degree = CURVED
        if name == "convert_element_type" and step.kind == "smooth":
            self.findings.has_slope &= step.outputs[0].dtype.itemsize >= 4  # coarser floats are stairs
        elif name in _PRODUCTS or (name in _POWERS and step.params.get("y", 1) >= 0):
            degree = self.product(step, arrays, degrees, degree)
        elif not (step.kind in ("move", "index") or name in _SUMS or (name == "div" and not degrees[1])):
            if name not in RULES:
                return self.unknown(step, operands)
            if self.kinds:
                self.note(RULES[name](step.params, *arrays), degrees[1] if name == "div" else degree)
            if name in _MONOTONE and degree <= TURNS_ONCE:
                degree = TURNS_ONCE
            elif step.kind == "jump" and name not in ("rem", "atan2", "atan2pi", "sort", "top_k"):
                degree = CURVED if name == "bitcast_convert_type" else STEPWISE
            elif name not in (*_PIECEWISE_LINEAR, "rem"):
                degree = CURVED
        # The derivative sought is that of the function's values, whatever its author told JAX.
        results = arrays if name == "stop_gradient" else _applied(step, operands)
        keeps_bits = name == "bitcast_convert_type"
        return [Value(r, degree if is_float(r.dtype) or keeps_bits else STEPWISE) for r in results]

    def product(self, step: Step, arrays: list[Array], degrees: list[float], degree: float) -> float:
        """The degree of a product or a power. One so high that it could fall between nodes gets signposts."""
        if step.name in _PRODUCTS:
            total, is_high = max(degree, sum(degrees)), min(degrees[:2]) >= CARRIED
        else:
            factors = {"integer_pow": step.params.get("y"), "square": 2, "one_minus_square": 2}
            total = max(factors.get(step.name) or max(map(np.size, arrays)), 1) * degree
            is_high = total >= 2 * CARRIED
        if is_high and self.kinds:
            self.note(high_power(step.apply(*arrays)[0], 1), total)
        return min(total, CARRIED)

    def on_bits(self, step: Step, operands: list[Value]) -> list[Value]:
        """Of the bits of a real number only the sign is followed. To clear the last few is just rounding."""
        last = operands[-1].array
        is_given = isinstance(last, np.ndarray)
        if is_given and step.name.startswith("shift_right") and np.all(last >= 8 * last.itemsize - 1):
            return [Value(_applied(step, operands)[0], STEPWISE)]
        if is_given and step.name == "and" and np.all((-(16**last.itemsize) <= last) & (last < 0)):
            return [Value(_applied(step, operands)[0], CURVED)]
        if step.name == "bitcast_convert_type":
            return [Value(_applied(step, operands)[0], CURVED)]
        return self.unknown(step, operands, "bitcast_convert_type")

    def unknown(self, step: Step, operands: list[Value], name: str = "") -> list[Value]:
        fixed = operands[: -len(step.outputs)]
        if step.name in _SOLVES and all(each.degree <= STEPWISE for each in fixed):
            degree = max(each.degree for each in operands)
            degree = CURVED if degree == TURNS_ONCE else degree
            return [Value(result, degree) for result in _applied(step, operands)]
        self.findings.unknown = self.findings.unknown or name or step.refusal or step.name
        return self.without_slope(step, operands)

    def without_slope(self, step: Step, operands: list[Value]) -> list[Value]:
        """Its results, with derivatives of NaN."""
        self.findings.has_slope = False
        arrays = [each.array for each in operands]
        no_slope = zero_without_slope([each.array for each in operands if each.degree > STEPWISE])
        results = step.apply(*stop_gradient(arrays))
        return [_carried(r + no_slope.astype(r.dtype) if is_float(r.dtype) else r) for r in results]

    def call(self, step: Step, operands: list[Value]) -> list[Value]:
        if step.params.get("name") == SMOOTHED:
            degree = CURVED if any(each.degree > CONSTANT for each in operands) else CONSTANT
            self.note_states(operands)
            return [Value(result, degree) for result in _applied(step, operands)]
        had_slope, results = self.findings.has_slope, super().call(step, operands)
        if step.name == "custom_jvp_call" and had_slope and not self.findings.has_slope:
            # Its own rule is the only derivative that there is.
            self.findings.has_slope = not self.findings.has_loop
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
        array, degree = value
        return (
            value if _is_whole(value) else Value(jnp.where(self.active, array, stop_gradient(array)), degree)
        )

    def once(self, body: Program, inputs: list[Value]) -> tuple[list[Value], Signposts]:
        """One pass through a loop, whose signposts are kept apart."""
        outer, self.found = self.found, []
        results = self.run(body, inputs)
        self.note_states([each for each in results if not _is_whole(each)])
        posts, self.found = self.collected(), outer
        return results, posts

    def scan(self, step: Step, operands: list[Value]) -> list[Value]:
        fixed, first, scanned = step.scan_operands(operands)

        def advance(carry: list[Array], rows: list[Array]) -> tuple[list[Array], Any]:
            sliced = [Value(row, each.degree) for row, each in zip(rows, scanned, strict=True)]
            results, posts = self.once(step.bodies[0], [*fixed, *map(_carried, carry), *sliced])
            arrays = [each.array for each in results]
            return arrays[: len(carry)], (arrays[len(carry) :], posts)

        start, rows = ([each.array for each in part] for part in (first, scanned))
        last, (stacked, posts) = jax.lax.scan(
            advance, start, rows, step.params["length"], step.params["reverse"]
        )
        self.note(posts._asdict())
        return [_carried(array) for array in (*last, *stacked)]

    def while_loop(self, step: Step, operands: list[Value]) -> list[Value]:
        """The passes are not known in number, so their signposts are folded into one state."""
        self.findings.has_slope, self.findings.has_loop = False, True
        if "states" not in self.kinds:
            return self.without_slope(step, operands)
        for_test, for_body, first = step.while_operands(operands)

        def tested(carry: list[Array], tally: Array) -> tuple[Array, list[Array], Array]:
            (goes_on,), posts = self.once(step.bodies[0], [*for_test, *map(_carried, carry)])
            return goes_on.array & self.active, carry, _tallied(tally, posts)

        def advance(state: tuple[Array, list[Array], Array]) -> tuple[Array, list[Array], Array]:
            results, posts = self.once(step.bodies[1], [*for_body, *map(_carried, state[1])])
            return tested([each.array for each in results], _tallied(state[2], posts))

        start = tested([each.array for each in first], jnp.zeros(2))
        _, last, tally = jax.lax.while_loop(lambda state: state[0].any(), advance, start)
        self.note({"states": tally[0], "stairs": tally[1]} if self.rounds else {"states": tally})
        return [_carried(array) for array in last]


def zero_without_slope(arrays: Sequence[Any], unless: Any = False) -> Array:
    """0, with a derivative of NaN in each of the arrays."""
    zeros = [jnp.sum(jnp.where(jnp.isfinite(a), 0 * a, 0)) for a in arrays if is_float(a.dtype)]
    return differentiable_if(unless, sum(zeros, 0.0 * jnp.asarray(unless)))  # vmap must batch the two alike


def _is_whole(value: Value) -> bool:
    return not jnp.issubdtype(value.array.dtype, jnp.inexact)


def _carried(array: Array) -> Value:
    return Value(array, CARRIED if jnp.issubdtype(array.dtype, jnp.inexact) else STEPWISE)


def _applied(step: Step, operands: list[Value]) -> list[Array]:
    """The step's results, with derivatives of maxima and minima that survive compilation.

    JAX finds the winner by testing each operand for equality with the result. XLA may compute the operand
    twice with different rounding, and then nothing wins and the slope is 0.
    """
    arrays = [each.array for each in operands]
    if step.name not in ("max", "min", "reduce_max", "reduce_min") or not is_float(arrays[0].dtype):
        return step.apply(*arrays)
    if step.name in ("max", "min"):
        first, second = arrays
        return [jnp.where((first >= second) == (step.name == "max"), first, second)]
    rows = rows_along(arrays[0], step.params["axes"])
    winner = (jnp.argmax if step.name == "reduce_max" else jnp.argmin)(rows, axis=0, keepdims=True)
    return [jnp.take_along_axis(rows, winner, axis=0)[0]]


@jax.custom_jvp
def _tallied(tally: Array, posts: Signposts) -> Array:
    """The two codes of a tally and further signposts. The "derivative" carries the signs of their slopes."""
    return _tallied_jvp((tally, posts), (tally, posts))[0]


@_tallied.defjvp
def _tallied_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (tally, posts), (turns, slopes) = primals, tangents
    posts, slopes = (
        each._replace(states=jnp.append(each.states, kept), stairs=jnp.append(each.stairs, guide))
        for each, (kept, guide) in ((posts, tally), (slopes, turns))
    )
    code = hashed(posts)
    turned = hashed(posts, slopes).kept
    return jnp.array([code.kept >> 8, code.guide >> 8], float), jnp.array([turned % 2**24, 0], float)
