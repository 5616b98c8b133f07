"""From a JAX function to its meaning: the jaxpr is run on arrays of terms."""

import functools
import itertools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from ..core.marks import confidence_of
from . import recognition
from .expressions import rational, variable
from .rules import meaning_of
from .symbols import proving
from .terms import Meaning, Term, number

Terms = np.ndarray  # of Term objects
Equation = Any  # of a jaxpr; the type that JAX declares does not show the shapes of its operands

MOST_TERMS = 20_000  # entries of one array, or steps of one loop
MOST_SECONDS = 20  # of CPU time to read one function; its expression would be too large to search

_BODIES = {"jit": "jaxpr", "remat2": "jaxpr", "checkpoint": "jaxpr"} | dict.fromkeys(
    ("closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"
)
_UNCHANGED = ("copy", "copy_p", "stage", "stop_gradient", "device_put", "optimization_barrier")
_FOLDS = {"sum": ("add", 0), "prod": ("mul", 1), "and": ("and", 1), "or": ("or", 0)} | {
    "max": ("max", -math.inf),
    "min": ("min", math.inf),
}
# Primitives that only move entries about: the common ones, since JAX would compile each,
_REARRANGED: dict[str, Callable[..., Terms]] = {
    "concatenate": lambda p, xs: np.concatenate(xs, p["dimension"]),
    "stack": lambda p, xs: np.stack(xs, p["axis"]),
    "transpose": lambda p, xs: xs[0].transpose(p["permutation"]),
    "slice": lambda p, xs: xs[0][
        (*map(slice, p["start_indices"], p["limit_indices"], p["strides"] or itertools.repeat(1)), ...)
    ],
}
# and the others, with the positions of the operands that are indices.
_MOVES = {
    **dict.fromkeys(("rev", "pad", "split", "unstack", "tile"), slice(0)),
    "gather": slice(1, None),
    "dynamic_slice": slice(1, None),
    "dynamic_update_slice": slice(2, None),
    "scatter": slice(1, 2),
}


class Unsupported(ValueError):
    """The function uses something for which the prover has no sound rule."""


def meaning(fn: Callable[..., Any], count: int, label: str) -> Meaning:
    """What a JAX function of ``count`` scalars means. Its i-th argument becomes the variable of axis i."""
    result = _traced(fn, count, label, _patterns()).meaning
    if result.refusal:
        raise Unsupported(f"{label} uses {result.refusal}, for which the prover has no sound rule")
    return result


def _traced(fn: Callable[..., Any], count: int, label: str, patterns: dict[str, Term]) -> Term:
    """Without ``patterns`` only the spelling of the result is right, and it serves as one."""
    with proving():
        program = recognition.program_of(fn, count)
        (shape,) = program.out_avals
        if shape.size != 1 or jnp.issubdtype(shape.dtype, jnp.complexfloating):
            raise ValueError(f"{label} must return one real number, not {shape.dtype}{list(shape.shape)}")
        variables = [_filled((), Term("variable", (), Meaning(variable(axis)))) for axis in range(count)]
        return _Interpreter(patterns).run(program, variables)[0].item()


@functools.cache
def _patterns() -> dict[str, Term]:
    return {name: _traced(fn, count, name, {}) for name, (fn, count) in recognition.SPELLED_OUT.items()}


def _filled(shape: Sequence[int], term: Term) -> Terms:
    array = np.empty(shape, object)
    array.fill(term)
    return array


def _each(fn: Callable[..., Term], *arrays: Terms) -> Terms:
    together = np.broadcast(*arrays)
    return np.fromiter((fn(*entries) for entries in together), object, together.size).reshape(together.shape)


def _refused(name: str) -> Term:
    return Term(name, (), Meaning(refusal=name))


def _constants(value: Any) -> Terms:
    if not (jnp.issubdtype(jnp.result_type(value), jnp.number) or jnp.result_type(value) == np.bool_):
        return _filled(np.shape(value), _refused(f"a constant of type {value.dtype}"))
    if np.iscomplexobj(value):
        return _filled(np.shape(value), _refused("a complex number"))
    return _each(number, np.asarray(value).astype(object))


def _numbers(array: Terms) -> list[Any] | None:
    """The entries as fractions, if they are all plain numbers."""
    meanings = [term.meaning for term in array.flat]
    values = [None if m.conditions or m.refusal else rational(m.value) for m in meanings]
    return None if any(value is None for value in values) else values


class _Interpreter:
    def __init__(self, patterns: dict[str, Term]) -> None:
        self.patterns, self.deadline = patterns, time.thread_time() + MOST_SECONDS
        self.approximating = ""  # the special function whose approximation is being run, if any

    def run(self, program: Any, inputs: Sequence[Terms]) -> list[Terms]:
        jaxpr = getattr(program, "jaxpr", program)
        constants = map(_constants, getattr(program, "consts", ()))
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))

        def read(atom: Any) -> Terms:
            return _constants(atom.val) if isinstance(atom, Literal) else values[atom]

        outer = self.approximating
        for equation in jaxpr.eqns:
            if any(math.prod(getattr(out.aval, "shape", ())) > MOST_TERMS for out in equation.outvars):
                raise Unsupported(f"the prover takes small arrays, of at most {MOST_TERMS:,} entries")
            self.approximating = outer or recognition.approximated(equation)
            results = self.step(equation, [read(atom) for atom in equation.invars])
            if isinstance(results, str):
                refused = _refused(self.approximating or results)
                results = [_filled(getattr(out.aval, "shape", ()), refused) for out in equation.outvars]
            values.update(zip(equation.outvars, results, strict=True))
        self.approximating = outer
        return [read(atom) for atom in jaxpr.outvars]

    def term(self, op: str, *args: Term) -> Term:
        """The result of one scalar operation."""
        if time.thread_time() > self.deadline:
            raise Unsupported(
                f"the function is too long to prove: reading it takes over {MOST_SECONDS} seconds"
            )
        term = Term(op, args, Meaning(refusal=self.approximating))
        for name, pattern in self.patterns.items():
            if pattern.op == op and (found := recognition.operands(pattern, term)) is not None:
                return Term(op, args, meaning_of(name, [operand.meaning for operand in found]))
        if self.approximating or not self.patterns:
            return term
        return Term(op, args, meaning_of(op, [arg.meaning for arg in args]))

    def apply(self, op: str, *arrays: Terms) -> Terms:
        return _each(functools.partial(self.term, op), *arrays)

    def step(self, equation: Equation, args: list[Terms]) -> list[Terms] | str:
        """The results of one equation, or the name of what has no rule."""
        name, params = equation.primitive.name, equation.params
        if name in _BODIES:
            return self.call(equation, params[_BODIES[name]], args)
        if confidence_of(equation) is not None:
            return "a value that smoothjax computes numerically"
        if name in _UNCHANGED:
            return args
        if name in _MOVES:
            return _moved(equation, args)
        if name == "scan":
            return self.scan(equation, args)
        if name == "cond":
            cases = [self.run(branch, args[1:]) for branch in params["branches"]]
            return [self.pick(args[0], results) for results in zip(*cases, strict=True)]
        if len(equation.outvars) != 1:
            return name
        result = self.single(name, equation, args)
        return result if isinstance(result, str) else [result]

    def single(self, name: str, equation: Equation, args: list[Terms]) -> Terms | str:
        params, out = equation.params, equation.outvars[0].aval
        kind = name.removeprefix("reduce_").removeprefix("cum")
        if name == "convert_element_type":
            return self.converted(args[0], equation.invars[0].aval.dtype, out.dtype)
        if name == "broadcast_in_dim":
            sizes = dict(zip(params["broadcast_dimensions"], args[0].shape, strict=True))
            spread = args[0].reshape([sizes.get(axis, 1) for axis in range(out.ndim)])
            in_order = list(sizes) == sorted(sizes)
            return np.broadcast_to(spread, out.shape) if in_order else name
        if name == "squeeze" or (name == "reshape" and params["dimensions"] is None):
            return args[0].reshape(out.shape)
        if name in _REARRANGED:
            return _REARRANGED[name](params, args)
        if name == "iota":
            return _constants(np.indices(out.shape)[params["dimension"]])
        if name == "dot_general":
            return self.dot(args[0], args[1], params["dimension_numbers"]).reshape(out.shape)
        if (
            name.startswith("reduce_")
            and kind in _FOLDS
            and (out.dtype == np.bool_ or kind not in ("and", "or"))
        ):
            return self.fold(kind, args[0], params["axes"])
        if name.startswith("cum") and kind in _FOLDS:
            way = slice(None, None, -1 if params["reverse"] else 1)
            rows = list(np.moveaxis(args[0], params["axis"], 0)[way, None])
            for i in range(1, len(rows)):
                rows[i] = self.apply(_FOLDS[kind][0], rows[i - 1], rows[i])
            return np.moveaxis(np.concatenate(rows)[way], 0, params["axis"]) if rows else args[0]
        if name == "select_n":
            return self.pick(args[0], args[1:], is_truth=equation.invars[0].aval.dtype == np.bool_)
        if name == "clamp":
            return self.apply("min", self.apply("max", args[0], args[1]), args[2])
        if name == "integer_pow":
            return self.apply("pow", args[0], _constants(params["y"]))
        if name == "div" and jnp.issubdtype(out.dtype, jnp.integer):
            name = "whole_div"
        bitwise = name in ("and", "or", "not", "xor") and out.dtype != np.bool_
        wraps = name in ("add", "sub", "mul", "neg") and not jnp.issubdtype(out.dtype, jnp.signedinteger)
        if bitwise or (wraps and not jnp.issubdtype(out.dtype, jnp.floating)):
            return f"{name} on {out.dtype}"
        if not args or any(arg.ndim and not _spreads_to(arg.shape, out.shape) for arg in args):
            return name
        return np.broadcast_to(self.apply(params["name"] if name == "symbol" else name, *args), out.shape)

    def call(self, equation: Equation, body: Any, args: list[Terms]) -> list[Terms] | str:
        """The body of a custom derivative is what runs, so only that is read."""
        named = recognition.named_call(getattr(body, "jaxpr", body))
        if named is None:
            return self.run(body, args)
        name, count = named
        operands, shape = args[-count:], equation.outvars[0].aval.shape
        # Under vmap an operand's axes may be in another order than the result's: their lengths must differ.
        sizes = [size for size in shape if size > 1]
        plain = len(equation.outvars) == 1 and len(args) >= count and len(set(sizes)) == len(sizes)
        if not plain or any(operand.shape not in ((), shape) for operand in operands):
            return f"{name} on arrays of these shapes"
        self.approximating, outer = "", self.approximating
        return [self.apply(name, *operands)] if outer in ("", name) else outer

    def converted(self, x: Terms, old: np.dtype, new: np.dtype) -> Terms | str:
        if new == np.bool_:
            return x if old == np.bool_ else self.apply("ne", x, _constants(0))
        if new == np.float64 or jnp.promote_types(old, new) == new == old or old == np.bool_:
            return x
        if jnp.issubdtype(new, jnp.signedinteger) and new.itemsize >= 4:
            return self.apply("truncate", x) if jnp.issubdtype(old, jnp.floating) else x
        values = _numbers(x)
        if values is None or not jnp.issubdtype(new, jnp.floating):
            return f"a conversion to {new}"
        return _constants(np.array([float(value) for value in values]).astype(new).reshape(x.shape))

    def pick(self, index: Terms, cases: Sequence[Terms], is_truth: bool = False) -> Terms:
        result = cases[0]
        for i, case in enumerate(cases[1:], 1):
            result = self.apply(
                "where", index if is_truth else self.apply("ge", index, _constants(i)), case, result
            )
        return result

    def fold(self, kind: str, x: Terms, axes: Sequence[int]) -> Terms:
        op, empty = _FOLDS[kind]
        x = np.moveaxis(x, axes, range(len(axes)))
        shape = x.shape[len(axes) :]
        rows = list(x.reshape(math.prod(x.shape[: len(axes)]), math.prod(shape)))
        while len(rows) > 1:  # in pairs, since collecting a long sum term by term takes quadratic time
            pairs = zip(rows[::2], rows[1::2], strict=False)
            rows = [self.apply(op, *pair) for pair in pairs] + rows[len(rows) // 2 * 2 :]
        return rows[0].reshape(shape) if rows else _filled(shape, number(empty))

    def dot(self, a: Terms, b: Terms, dimensions: Any) -> Terms:
        def grouped(x: Terms, summed: Sequence[int], batch: Sequence[int]) -> Terms:
            free = [axis for axis in range(x.ndim) if axis not in (*summed, *batch)]
            sizes = [math.prod(x.shape[axis] for axis in axes) for axes in (batch, free, summed)]
            return x.transpose([*batch, *free, *summed]).reshape(sizes)

        left, right = map(grouped, (a, b), *dimensions)
        return self.fold("sum", self.apply("mul", left[:, :, None], right[:, None]), [3])

    def scan(self, equation: Equation, args: list[Terms]) -> list[Terms] | str:
        params = equation.params
        body, length, way = params["jaxpr"], params["length"], -1 if params["reverse"] else 1
        if length > MOST_TERMS:
            return f"a loop of over {MOST_TERMS:,} steps"
        # A scanned operand or result has one axis more outside the body than inside it.
        scanned = sum(arg.ndim > inner.ndim for arg, inner in zip(args, body.in_avals, strict=True))
        outs = [out.aval for out in equation.outvars]
        carried = sum(out.ndim == inner.ndim for out, inner in zip(outs, body.out_avals, strict=True))
        end = len(args) - scanned
        fixed, carry, rows = args[: end - carried], args[end - carried : end], args[end:]
        stacks: list[Terms] = [np.empty(out.shape, object) for out in outs[carried:]]
        for i in range(length)[::way]:
            results = self.run(body, [*fixed, *carry, *(row[i, ...] for row in rows)])
            carry = results[:carried]
            for stack, result in zip(stacks, results[carried:], strict=True):
                stack[i : i + 1] = result[None]
        return [*carry, *stacks]


def _spreads_to(shape: Sequence[int], target: Sequence[int]) -> bool:
    return len(shape) == len(target) and all(a in (1, b) for a, b in zip(shape, target, strict=True))


def _moved(equation: Equation, args: list[Terms]) -> list[Terms] | str:
    """Let JAX run the primitive on the entries' serial numbers, and see where each one lands."""
    name = equation.primitive.name
    indices = range(len(args))[_MOVES[name]]
    entries, operands = [_refused(f"{name} outside an array")], []
    for position, (arg, atom) in enumerate(zip(args, equation.invars, strict=True)):
        if position not in indices:
            operands.append(np.arange(len(entries), len(entries) + arg.size, dtype=float).reshape(arg.shape))
            entries += list(arg.flat)
        elif (values := _numbers(arg)) is not None:
            operands.append(np.array([int(value) for value in values], atom.aval.dtype).reshape(arg.shape))
        else:
            return f"{name} at an index that varies"
    params = {**equation.params, "fill_value": 0.0} if name == "gather" else equation.params
    results = equation.primitive.bind(*map(jnp.asarray, operands), **params)
    return [
        _each(lambda serial: entries[int(serial)], np.asarray(result))
        for result in (results if equation.primitive.multiple_results else [results])
    ]
