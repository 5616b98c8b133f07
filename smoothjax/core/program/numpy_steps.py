"""What each primitive does to NumPy arrays. Where the two differ by more than rounding, we follow XLA."""

import functools
import math
from collections.abc import Callable

import numpy as np
from jax import lax
from scipy import special

from .numpy_moves import MOVES, Array, Rule, move_keys
from .steps import Step


def numpy_rule(step: Step) -> Rule | None:
    """The function that computes a step, if we have one for its primitive, parameters and types."""
    types = {getattr(value, "dtype", None) for value in (*step.inputs, *step.outputs)}
    if not step.is_as_known:
        return None
    if not types <= NUMPY_TYPES:
        return move_keys(step)
    if step.name in _PLAIN:
        return _PLAIN[step.name]
    return _BUILT[step.name](step) if step.name in _BUILT else None


NUMPY_TYPES = frozenset(np.dtype(code) for code in "?bhilqBHILQfdFD")


def _total_order(compare: np.ufunc) -> Rule:
    """A comparison in which -0 is below 0, and NaN is beyond the infinity of its sign."""

    def rank(x: Array) -> Array:
        if x.dtype.kind != "f":
            return x
        bits = x.view(f"i{x.itemsize}")
        return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)

    return lambda x, y: compare(rank(x), rank(y))


def _shift_right(kind: str) -> Rule:
    """It fills with zeros on unsigned numbers ("u"), and with the sign on signed ones ("i")."""
    return lambda x, by: (x.view(f"{kind}{x.itemsize}") >> by.view(f"{kind}{x.itemsize}")).view(x.dtype)


def _select(which: Array, *cases: Array) -> Array:
    if which.dtype == bool:
        return np.where(which, cases[-1], cases[0])
    return np.select([which <= number for number in range(len(cases) - 1)] + [np.True_], cases, cases[0])


def _divide(x: Array, y: Array) -> Array:
    if x.dtype.kind in "fc":
        return x / y
    return np.where(y == 0, ~np.zeros_like(x), (x - np.fmod(x, y)) // y)  # towards 0


def _remainder(x: Array, y: Array) -> Array:
    return np.fmod(x, y) if x.dtype.kind == "f" else np.where(y == 0, x, np.fmod(x, y))


def _complex(real: Array, imaginary: Array) -> Array:
    return np.stack(np.broadcast_arrays(real, imaginary), axis=-1).view(f"c{2 * real.itemsize}")[..., 0]


def _threefry(first_key: Array, second_key: Array, x: Array, y: Array) -> list[Array]:
    """Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011), the source of JAX's random bits."""
    keys = first_key, second_key, first_key ^ second_key ^ np.uint32(0x1BD11BDA)
    x, y = np.broadcast_arrays(x + first_key, y + second_key)
    for group in range(1, 6):
        for rotation in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            x = x + y
            y = x ^ ((y << rotation) | (y >> (32 - rotation)))
        x, y = x + keys[group % 3], y + keys[(group + 1) % 3] + np.uint32(group)
    return [x, y]


_SAME_NAME = """abs cbrt ceil cos cosh exp exp2 expm1 floor imag log log1p log2 nextafter real sign sin sinh
sqrt square tan tanh"""
_PLAIN: dict[str, Rule] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    **dict.fromkeys(("copy", "name", "stage", "stop_gradient"), lambda x: x),
    "optimization_barrier": lambda *operands: operands,
    "add": np.add,
    "add_any": np.add,
    "sub": np.subtract,
    "neg": np.negative,
    "div": _divide,
    "rem": _remainder,
    "mul": np.multiply,
    "pow": lambda x, y: np.power(x, y.astype(x.dtype)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "one_minus_square": lambda x: (1 + x) * (1 - x),
    "max": np.maximum,
    "min": np.minimum,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "erf": special.erf,
    "erfc": special.erfc,
    "igamma": special.gammainc,
    "igammac": special.gammaincc,
    "erf_inv": special.erfinv,
    "lgamma": lambda x: np.where(np.isinf(x), abs(x), special.gammaln(x)),
    "complex": _complex,
    "conj": np.conj,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt_to": _total_order(np.less),
    "le_to": _total_order(np.less_equal),
    "eq_to": _total_order(np.equal),
    "is_finite": np.isfinite,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shift_left": np.left_shift,
    "shift_right_logical": _shift_right("u"),
    "shift_right_arithmetic": _shift_right("i"),
    "threefry2x32": _threefry,
    "select_n": _select,
    "unvmap_any": np.any,
}


def _convert(step: Step) -> Rule:
    old, new = step.inputs[0].dtype, step.outputs[0].dtype
    if old.kind == "c" and new.kind != "c":
        return lambda x: x.real.astype(new)
    if old.kind == "f" and new.kind in "iu":  # NaN gives 0, and what does not fit gives the nearest end
        least, most = new.type(np.iinfo(new).min), new.type(np.iinfo(new).max)
        return lambda x: np.select([x != x, x <= least, x >= most], [new.type(0), least, most], x.astype(new))
    return lambda x: x.astype(new, copy=False)


def _bitcast(step: Step) -> Rule:
    (result,) = step.outputs
    return lambda x: np.ravel(x).view(result.dtype).reshape(result.shape)


def _round(step: Step) -> Rule:
    if step.params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN:
        return np.rint
    return lambda x: np.where(abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


def _reduce(operation: np.ufunc) -> Callable[[Step], Rule | None]:
    def build(step: Step) -> Rule | None:
        if operation.identity is None and not step.inputs[0].size:
            return None
        axes, (operand,), (result,) = tuple(step.params["axes"]), step.inputs, step.outputs
        if axes == (result.ndim,) and 0 < operand.shape[-1] < min(16, result.size / 64):
            # NumPy is slow along a short last axis, such as a point's coordinates.
            return lambda x: functools.reduce(operation, (x[..., k] for k in range(x.shape[-1])))
        return functools.partial(operation.reduce, axis=axes, dtype=result.dtype)

    return build


def _accumulate(operation: np.ufunc) -> Callable[[Step], Rule]:
    def build(step: Step) -> Rule:
        axis = step.params["axis"]
        order = (slice(None),) * axis + (slice(None, None, -1 if step.params["reverse"] else 1),)
        return lambda x: operation.accumulate(x[order], axis, x.dtype)[order]

    return build


def _place_of(find: Callable[..., Array]) -> Callable[[Step], Rule]:
    return lambda step: lambda x: find(x, *step.params["axes"]).astype(step.outputs[0].dtype)


def _dot(step: Step) -> Rule:
    """Each side is arranged as a stack of matrices."""
    (result,), (summed, batched) = step.outputs, step.params["dimension_numbers"]

    def arranger(side: int) -> Callable[[Array], Array]:
        shape = step.inputs[side].shape
        free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *batched[side])]
        groups = (batched[side], summed[side], free) if side else (batched[side], free, summed[side])
        order = [axis for group in groups for axis in group]
        sizes = [math.prod(shape[axis] for axis in group) for group in groups]
        return lambda x: x.transpose(order).reshape(sizes).astype(result.dtype, copy=False)

    left, right = arranger(0), arranger(1)
    return lambda x, y: (left(x) @ right(y)).reshape(result.shape)


def _fourier(step: Step) -> Rule:
    transform = getattr(np.fft, f"{step.params['fft_type'].name.lower()}n")
    lengths, dtype = step.params["fft_lengths"], step.outputs[0].dtype
    return lambda x: transform(x, lengths, range(-len(lengths), 0)).astype(dtype, copy=False)


def _sort(step: Step) -> Rule:
    axis, keys = step.params["dimension"], step.params["num_keys"]

    def sort(*operands: Array) -> list[Array]:
        order = np.lexsort(operands[:keys][::-1], axis=axis)
        return [np.take_along_axis(operand, order, axis) for operand in operands]

    return sort


_OPERATIONS: dict[str, np.ufunc] = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
_BUILT: dict[str, Callable[[Step], Rule | None]] = {
    **MOVES,
    "convert_element_type": _convert,
    "bitcast_convert_type": _bitcast,
    "round": _round,
    "integer_pow": lambda step: lambda x: np.power(x, step.params["y"]),
    **{f"reduce_{name}": _reduce(operation) for name, operation in _OPERATIONS.items()},
    **{f"reduce_{name}": _reduce(getattr(np, f"bitwise_{name}")) for name in ("and", "or", "xor")},
    **{f"cum{name}": _accumulate(operation) for name, operation in _OPERATIONS.items()},
    "cumlogsumexp": _accumulate(np.logaddexp),
    "argmax": _place_of(np.argmax),
    "argmin": _place_of(np.argmin),
    "dot_general": _dot,
    "sort": _sort,
    "fft": _fourier,
}
