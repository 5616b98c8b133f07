"""The result of a solve, as a pytree."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from ..core import is_traced
from ..core.types import AnyArray, Scalar

STATUSES = ("optimal", "rounding_limit", "stalled", "iteration_limit", "time_limit", "smoothed", "bad_input")
"""Text can be no leaf of a pytree, so a status passes through JAX as its place in this list."""


class _Fields(NamedTuple):
    coef: Float[AnyArray, " terms"]
    dual: Float[AnyArray, " rows"]
    objective: float | Scalar
    lower_bound: float | Scalar
    gap: float | Scalar
    status: str | Int[AnyArray, ""]
    iterations: int | Int[AnyArray, ""]


class Solution(_Fields):
    """What ``solve_l1`` found, with its proof: a named tuple and a pytree.

    Attributes:
        coef: The best coefficients found.
        dual: One number for each row, which proves ``lower_bound``.
        objective: The sum at ``coef``.
        lower_bound: No coefficients have a smaller objective.
        gap: ``(objective - lower_bound) / objective``. An objective that is zero to rounding has no relative
            gap, so its gap is measured against the objective of ``coef = 0``.
        iterations: Those of all phases together.

    Examples:
        >>> solution = sj.solve_l1(np.ones((3, 1)), [1.0, 2.0, 7.0])
        >>> solution.status, round(solution.objective, 9), round(solution.lower_bound, 9)
        ('optimal', 6.0, 6.0)
    """

    __slots__ = ()

    @property
    def optimal(self) -> Bool[AnyArray, "*batch"]:
        """Whether ``gap < 1e-9`` and every row, however light, meets the conditions of an optimum.

        Then ``coef`` is right. This is a boolean array, which can be traced.
        """
        return self._code() == 0

    @property
    def status(self) -> str | AnyArray:
        """Why the solve ended: a string, an array of strings for a batch, or a number under a trace.

        It is ``"optimal"``, ``"rounding_limit"`` (float64 cannot show more), ``"stalled"``,
        ``"iteration_limit"``, ``"time_limit"``, ``"smoothed"`` (``exact=False``) or, where a trace kept an
        error from being raised, ``"bad_input"``. The number is the place in this list, from 0.
        """
        held = super().status
        if is_traced(held) or _is_text(held):
            return held
        names = np.array(STATUSES)[np.asarray(held)]
        return names if names.ndim else str(names)

    def __repr__(self) -> str:
        with np.printoptions(threshold=12):
            fields = self._asdict() | {"status": self.status, "dual": f"<shape {np.shape(self.dual)}>"}
            return f"Solution({', '.join(f'{name}={value}' for name, value in fields.items())})"

    def _code(self) -> AnyArray:
        held = super().status
        return np.array(STATUSES.index(held), np.int32) if _is_text(held) else held


def _is_text(status: object) -> bool:
    """Whether it is a string, or one that has been through ``numpy.save``."""
    return isinstance(status, str) or (isinstance(status, np.ndarray) and status.dtype.kind == "U")


def _flatten(solution: Solution) -> tuple[list, None]:
    fields = solution._asdict() | {"status": solution._code()}
    return [(jax.tree_util.GetAttrKey(name), value) for name, value in fields.items()], None


jax.tree_util.register_pytree_with_keys(Solution, _flatten, lambda _, fields: Solution(*fields))
