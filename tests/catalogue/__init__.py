"""Problems with exact answers. Every interval must hold its answer, and be narrow.

Each area is a module with a list ``PROBLEMS``. ``PYTHONPATH=tests python -m catalogue`` counts the outcomes.
``limits.txt`` pins each problem that is refused, or whose interval is wide.
"""

import importlib
import pkgutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np

import smoothjax as sj

WIDEST = 0.05  # of a narrow interval, over the size of the truth


@dataclass(frozen=True)
class Problem:
    """``interval()`` calls the library and returns the ``(low, high)`` that it claims for ``truth``.

    Where a call reports no interval, the claim is its documented accuracy: see ``within``. ``truth`` comes
    from outside the library, and may be an array. ``bits`` is the caller's precision.
    """

    name: str
    interval: Callable[[], tuple]
    truth: object
    bits: int = 64


def within(value, relative, absolute=0.0):
    """The interval claimed by a bare number that is documented to have this accuracy."""
    value = np.asarray(value, dtype=float)
    error = relative * np.abs(value) + absolute
    return value - error, value + error


def outcome(problem):
    """One of "held", "wide", "refused" and "false", and the evidence for it."""
    with jax.enable_x64(problem.bits == 64), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            low, high = (np.asarray(end, dtype=float) for end in problem.interval())
        except sj.PrecisionError as refusal:
            return "refused", str(refusal)
    if np.isnan(low).any() or np.isnan(high).any():
        return "refused", "NaN under a trace"
    truth = np.asarray(problem.truth, dtype=float)
    held = np.all((low <= truth) & (truth <= high))
    narrow = np.max(high - low) <= WIDEST * (abs(truth).max() or 1)
    return (
        "held" if narrow else "wide"
    ) if held else "false", f"{truth.tolist()} in [{low.tolist()}, {high.tolist()}]"


def limits():
    """The pinned (outcome, area, bits, name) of the problems that are not held."""
    return {
        tuple(line.split(maxsplit=3))
        for line in Path(__file__).with_name("limits.txt").read_text().splitlines()
    }


def areas():
    """The problems of each module in this folder."""
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "__main__"]
    return {name: importlib.import_module(f"{__name__}.{name}").PROBLEMS for name in names}
