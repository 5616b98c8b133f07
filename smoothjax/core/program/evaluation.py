"""Running a program in NumPy, step by step, for as long as that is quicker than compiling it.

Costs are in seconds, but are counted from the steps and never read from a clock. So a script takes the same
route, and gives the same digits, each time that it is run.
"""

import contextvars
import math
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from jax.extend.core import Literal

from ..types import AnyArray
from .numpy_moves import Array, Rule
from .numpy_steps import NUMPY_TYPES, numpy_rule
from .steps import Layout, Program, Step, layout_of

_NUMPY_STEP, _NUMPY_BYTE, _JAX_STEP = 2e-6, 1e-10, 1e-4  # the cost of running
_COMPILE_PROGRAM, _COMPILE_STEP = 3e-2, 2e-3  # and of compiling
_LONGER_THAN_ANY_RUN = 1e9
_TRIAL = 1 / 6  # of its allowance, before a loop is judged by its pace
_NESTED = ("call", "cond", "scan", "while")

_allowance: contextvars.ContextVar[float] = contextvars.ContextVar("allowance")


class _TooSlow(Exception):
    """The run has used up its allowance."""


class Plan:
    """A program as NumPy calls on a list of slots.

    Attributes:
        cost: Of one run, without the programs inside it, which count their own.
        size: The number of its steps, and of theirs.
        spent: On all runs that JAX asked for so far.
    """

    def __init__(self, program: Program) -> None:
        jaxpr = program.jaxpr
        places = {variable: place for place, variable in enumerate([*jaxpr.invars, *jaxpr.constvars])}
        self.slots: list[AnyArray] = [None] * len(jaxpr.invars)
        for constant, variable in zip(program.constants, jaxpr.constvars, strict=True):
            self.slots.append(_as_numpy(constant, variable.aval))

        def place(atom: object) -> int:
            if isinstance(atom, Literal):
                self.slots.append(_as_numpy(atom.val, layout_of(atom)))
                return len(self.slots) - 1
            if atom not in places:
                places[atom] = len(self.slots)
                self.slots.append(None)
            return places[atom]

        self.calls: list[tuple[Rule, list[int], int | list[int], list[int]]] = []
        self.cost, self.size, self.spent = _NUMPY_STEP, 0, 0.0
        for step in program.needed_steps():
            rule, cost, inner = _prepare(step)
            written = [place(variable) for variable in step.equation.outvars]
            read = [place(atom) for atom in step.equation.invars]
            target = written if step.has_several_results else written[0]
            self.calls.append((rule or _in_jax(step), read, target, []))
            self.cost += cost
            self.size += 1 + sum(plan.size for plan in inner)
        self.outputs = [place(atom) for atom in jaxpr.outvars]
        needed = set(self.outputs)
        for _, read, _, last_read in reversed(self.calls):
            last_read += set(read) - needed
            needed.update(read)

    def __call__(self, *inputs: Array) -> list[Array]:
        _spend(self.cost)
        slots = [*inputs, *self.slots[len(inputs) :]]
        for rule, read, written, last_read in self.calls:
            results = rule(*[slots[place] for place in read])
            if isinstance(written, int):
                slots[written] = results
            else:
                for place, result in zip(written, results, strict=True):
                    slots[place] = result
            for place in last_read:
                slots[place] = None
        return [slots[place] for place in self.outputs]


_PLANS: WeakKeyDictionary[object, Plan] = WeakKeyDictionary()  # for as long as JAX keeps the traced program


def run_if_quicker(step: Step, operands: Sequence[AnyArray], may_compile: bool) -> list[Array] | None:
    """The results of a step, or None if it is one to compile.

    That is so once NumPy has cost as much as compiling would, over the earlier runs or in this one. Unless we
    ``may_compile``, it is so only for a primitive that NumPy lacks.
    """
    rule, cost, inner = _prepare(step)
    size = sum(plan.size for plan in inner)
    compiling = _COMPILE_PROGRAM + _COMPILE_STEP * size if may_compile else _LONGER_THAN_ANY_RUN
    is_used_up = bool(inner) and may_compile and inner[-1].spent > compiling
    if rule is None or is_used_up or cost > compiling:
        return None
    token = _allowance.set(compiling)
    try:
        with np.errstate(all="ignore"):
            results = rule(*map(_as_numpy, operands, step.inputs))
        spent = compiling - _allowance.get()
    except _TooSlow:
        results, spent = None, math.inf
    finally:
        _allowance.reset(token)
    if inner:
        inner[-1].spent += spent
    return results if results is None or step.has_several_results else [results]


def _spend(cost: float) -> None:
    left = _allowance.get() - cost
    if left < 0:
        raise _TooSlow
    _allowance.set(left)


def _as_numpy(value: Array, like: Layout) -> Array:
    """Random keys, and whatever else NumPy lacks, stay as they are. Only JAX's own steps will see them."""
    return np.asarray(value, like.dtype) if getattr(like, "dtype", None) in NUMPY_TYPES else value


def _prepare(step: Step) -> tuple[Rule | None, float, list[Plan]]:
    """The function that computes a step in NumPy, if there is one; its cost; and the plans that it runs."""
    if step.equation.effects:  # a run may be abandoned, and then happens again
        return None, math.inf, []
    loops_over_keys = step.kind in ("scan", "while") and any(
        value.dtype not in NUMPY_TYPES for value in step.outputs
    )
    if step.kind in _NESTED and not loops_over_keys:
        inner = []
        for body in step.bodies:
            if body.identity not in _PLANS:
                _PLANS[body.identity] = Plan(body)
            inner.append(_PLANS[body.identity])
        return _nested_rule(step, *inner), 0.0, inner
    rule = numpy_rule(step)
    if rule is None:
        return None, _JAX_STEP, []
    arrays = *step.inputs[: step.kind not in ("move", "index")], *step.outputs
    return rule, _NUMPY_STEP + _NUMPY_BYTE * max(array.size * array.dtype.itemsize for array in arrays), []


def _in_jax(step: Step) -> Rule:
    """JAX compiles the one primitive, which it can use again in other programs."""

    def rule(*operands: Array) -> Array | list[Array]:
        results = list(map(_as_numpy, step.apply(*operands), step.outputs))
        return results if step.has_several_results else results[0]

    return rule


def _nested_rule(step: Step, *inner: Plan) -> Rule:
    def cond(index: Array, *operands: Array) -> list[Array]:
        return inner[min(max(int(index), 0), len(inner) - 1)](*operands)

    def while_loop(*operands: Array) -> list[Array]:
        (test, body), (for_test, for_body, carry) = inner, step.while_operands(operands)
        while (goes_on := test(*for_test, *carry)[0]).any():
            new = body(*for_body, *carry)
            if goes_on.ndim:  # under vmap, each member stops on its own
                new = [
                    np.where(goes_on.T, after.T, before.T).T for before, after in zip(carry, new, strict=True)
                ]
            carry = new
        return carry

    def scan(*operands: Array) -> list[Array]:
        (body,), (fixed, carry, scanned) = inner, step.scan_operands(operands)
        rounds, carried = range(step.params["length"]), len(carry)
        allowance, cost = _allowance.get(), 0.0
        stacks = [np.empty(stack.shape, stack.dtype) for stack in step.outputs[carried:]]
        for done, k in enumerate(reversed(rounds) if step.params["reverse"] else rounds):
            results = body(*fixed, *carry, *(array[k] for array in scanned))
            carry = results[:carried]
            for stack, row in zip(stacks, results[carried:], strict=True):
                stack[k] = row
            # A costly round may work for the cheap ones after it, so the pace is taken before the next such.
            before, cost = cost, allowance - _allowance.get()
            if (cost - before) * (done + 1) >= before > allowance * max(done / len(rounds), _TRIAL):
                raise _TooSlow
        return carry + stacks

    rules: dict[str, Rule] = {"call": inner[0], "cond": cond, "while": while_loop, "scan": scan}
    return rules[step.kind]
