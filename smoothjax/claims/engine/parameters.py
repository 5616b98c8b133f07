"""The parameters that a claim accepts: their defaults, and the checks on what a user passes."""

import importlib
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np

from ...core import require

Progress = Callable[[int, int, str], None]

MOST_POINTS = 100_000  # in one claim's sweep; even the quickest claims take a minute for so many


@dataclass(frozen=True)
class Parameter:
    """``read(value, name)`` turns a user's value into the claim's argument; ``about`` describes it."""

    default: Any
    about: str
    read: Callable[[Any, str], Any]
    is_idle: Callable[[Mapping[str, Any]], bool] = lambda arguments: False
    why_idle: str = ""

    def idle(self, why: str, when: Callable[[Mapping[str, Any]], bool]) -> Self:
        """The same parameter, known to have no effect ``when(arguments)``; ``why`` says so in words."""
        return replace(self, is_idle=when, why_idle=why)

    def unless(self, other: str) -> Self:
        """The same parameter, which has no effect if the object ``other`` is given."""
        return self.idle(f"with a {other} of your own", lambda arguments: arguments[other] is not None)

    def only_with(self, other: str) -> Self:
        """The same parameter, which has no effect unless the object ``other`` is given."""
        return self.idle(f"without a {other} of your own", lambda arguments: arguments[other] is None)


def check_progress(progress: Progress | None) -> Progress:
    """The callback, or one that does nothing."""
    require(
        not progress or callable(progress),
        f"progress must be a function (done, total, label), not {progress!r}",
    )
    return progress or (lambda done, total, label: None)


def _as_numbers(value: Any, name: str) -> np.ndarray:
    too_long = isinstance(value, range) and bool(value[MOST_POINTS:])  # refused before it fills the memory
    require(not too_long, f"{name} takes at most {MOST_POINTS:,} values")
    try:
        given = np.atleast_1d(value)
        values = np.empty(0) if given.dtype.kind in "bc" else given.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} must be a number or a list of numbers, not {value!r}")
    if given.dtype.kind in "SU":
        warnings.warn(f"{name} should be a number; the text {value!r} is read as one", stacklevel=2)
    return values


def sweep(*defaults: float, within: str, whole: bool = False) -> Parameter:
    """A number or a list of them, passed on as a tuple. ``within`` is an interval such as "(0, 1]"."""
    kind = "whole numbers" if whole else "numbers"
    low, high = (float(end) for end in within[1:-1].split(","))

    def read(value: Any, name: str) -> tuple[float, ...]:
        values = _as_numbers(value, name)
        allowed = (values >= low if within[0] == "[" else values > low) & (
            values <= high if within[-1] == "]" else values < high
        )
        if whole:
            allowed &= values == np.round(values)
        if not allowed.all():
            raise ValueError(f"{name} takes {kind} in {within}, not {values[~allowed][0]:g}")
        return tuple(map(int if whole else float, values))

    default = read(defaults, "the default") if defaults else ()
    shown = ", ".join(f"{value:g}" for value in default) or "chosen by the claim"
    return Parameter(default, f"{kind} in {within}; default {shown}", read)


def single(default: float | None, *, within: str, whole: bool = False) -> Parameter:
    """One number, passed on as it is."""

    def read(value: Any, name: str) -> float:
        first, *others = sweep(within=within, whole=whole).read(value, name)
        if others:
            raise ValueError(f"{name} must be a single number here, not a list")
        return first

    shown = "chosen by the claim" if default is None else f"{default:g}"
    return Parameter(default, f"one {'whole ' * whole}number in {within}; default {shown}", read)


def _in_double(leaf: Any) -> Any:
    """An array from a 32-bit caller as float64, so that what is derived from it has all its digits."""
    is_short = isinstance(leaf, jax.Array | np.ndarray) and leaf.dtype in (np.float16, np.float32)
    return np.asarray(leaf, np.float64) if is_short else leaf


def _own_object(package: str, kind: str, example: str) -> Parameter:
    def read(value: Any, name: str) -> Any:
        if not isinstance(value, getattr(importlib.import_module(f"smoothjax.{package}"), kind)):
            raise ValueError(f"{name} must be a {kind}, such as {example}, not {value!r}")
        return jax.tree.map(_in_double, value)

    return Parameter(None, f"your own {kind.lower()}, in place of the built-in ones", read)


CONCEPT = _own_object("concepts", "Concept", "Ball([0, 0], 1) or CustomConcept(fn, dim)")
MARGINAL = _own_object("measures", "Marginal", "Gaussian(2) or Empirical(points)")
SEED = single(0, within="[0, 4294967295]", whole=True)
NOISE = single(0.1, within="[0, 0.4]")  # the share of labels that are flipped
