"""The parameters that a claim accepts: their defaults, and the checks on what a user passes."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Parameter:
    """``read(value, name)`` turns a user's value into the claim's argument; ``about`` describes it."""

    default: Any
    about: str
    read: Callable[[Any, str], Any]


def sweep(*defaults: float, within: str, whole: bool = False) -> Parameter:
    """A number or a list of them, passed on as a tuple. ``within`` is an interval such as "(0, 1]"."""
    kind = "whole numbers" if whole else "numbers"
    low, high = (float(end) for end in within[1:-1].split(","))

    def read(value: Any, name: str) -> tuple[float, ...]:
        try:
            values = np.atleast_1d(np.asarray(value, dtype=np.float64))
        except (TypeError, ValueError, OverflowError):
            values = np.empty(0)
        if values.ndim != 1 or not values.size:
            raise ValueError(f"{name} must be a number or a list of numbers, not {value!r}")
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


def _own_object(package: str, kind: str, example: str) -> Parameter:
    def read(value: Any, name: str) -> Any:
        if not isinstance(value, getattr(importlib.import_module(f"smoothjax.{package}"), kind)):
            raise ValueError(f"{name} must be a {kind}, such as {example}, not {value!r}")
        return value

    return Parameter(None, f"your own {kind.lower()}, in place of the built-in ones", read)


CONCEPT = _own_object("concepts", "Concept", "Ball([0, 0], 1) or CustomConcept(fn, dim)")
MARGINAL = _own_object("measures", "Marginal", "Gaussian(2) or Empirical(points)")
SEED = single(0, within="[0, 4294967295]", whole=True)
NOISE = single(0.1, within="[0, 0.4]")  # the share of labels that are flipped
