"""The solver's entry point: check the request, solve it where its rows live, and warn of any doubt."""

import functools
import math
import time
import warnings
from collections.abc import Callable
from typing import Literal

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import ArrayLike, Float

from ..core import as_count, as_flag, as_number, in_float64, require
from ..core.types import Progress
from .attempts import solution_of, tall
from .backends.cluster import ClusterRows, Message, share
from .backends.rows import FeatureRows
from .certificate import ALLOWED_ERROR, Solution
from .inputs import as_request, check_size
from .problem import Budget, Request

_RESCALE = "centre or drop nearly dependent columns, and bring extreme weights, rows and responses closer"
_REMEDIES = {"iteration_limit": "raise max_iterations", "time_limit": "raise time_limit"}


@in_float64
def solve_l1(
    A: Float[ArrayLike, "rows terms"] | FeatureRows,
    y: Float[ArrayLike, " rows"],
    *,
    weights: Float[ArrayLike, " rows"] | None = None,
    loss: Literal["l1", "hinge"] = "l1",
    penalty: Float[ArrayLike, " #terms"] | None = None,
    smooth: bool | None = None,
    max_iterations: int = 1000,
    time_limit: float | None = None,
    progress: Progress | None = None,
    mesh: Mesh | None = None,
    rational: bool = True,
    warn: bool = True,
) -> Solution:
    """Minimise ``sum_i weights_i loss_i + sum_j penalty_j coef_j^2 / 2`` exactly, with a certificate.

    Args:
        A: The matrix, an array or a memory map. It may be wide, or have dependent columns. No intercept is
            added.
        y: The response of each row.
        weights: A weight of at least 0 for each row; all 1 by default.
        loss: With ``p = A @ coef``, ``"l1"`` is ``|y_i - p_i|``. ``"hinge"`` is ``max(0, 1 - y_i p_i)``, and
            needs ``y = +-1``.
        penalty: A number of at least 0, or one for each column.
        smooth: Whether a smoothed fit first sets most rows aside. None decides by size.
        max_iterations: A limit on all phases together; the best point so far is then returned.
        time_limit: The same, in seconds.
        progress: Called as ``progress(done, total, label)`` on every iteration.
        mesh: Devices over which to shard the passes over the rows. If they span processes, each passes its
            own rows of ``A``, ``y`` and ``weights``, and gets the solution with its own rows of ``dual``.
        rational: Whether a problem of modest size that float64 cannot decide may be finished in exact
            arithmetic, which can take seconds.
        warn: Whether a status other than ``"optimal"`` comes with a warning that gives the remedy.

    Returns:
        The coefficients, bounds on the optimum from both sides, and a status.

    Raises:
        ValueError: If an entry is not finite, or if there are over 8,192 terms and over 8,192 rows.

    Examples:
        >>> x = np.arange(5.0)
        >>> solution = sj.solve_l1(np.column_stack([x**0, x]), [1, 3, 5, 70, 9])  # 1 + 2x, and one outlier
        >>> solution.status, solution.coef.round(9), round(solution.objective, 9)
        ('optimal', array([1., 2.]), 63.0)
    """
    require(isinstance(loss, str) and loss in ("l1", "hinge"), f"loss must be 'l1' or 'hinge', not {loss!r}")
    require(not progress or callable(progress), f"progress must be None or a function, not {progress!r}")
    require(mesh is None or isinstance(mesh, Mesh), "mesh must be a jax.sharding.Mesh")
    numbers = {"max_iterations": max_iterations, "time_limit": time_limit, "penalty": penalty}
    for name, number in numbers.items():
        if isinstance(number, bool | np.bool_ | str):
            warnings.warn(f"{name} should be a number, not {number!r}", stacklevel=3)
    deadline = math.inf if time_limit is None else time.monotonic() + as_number(time_limit, "time_limit", 0)
    smooth = None if smooth is None else as_flag(smooth, "smooth")
    # The learner needs only fitted values, quickly, and warns by itself.
    learning = isinstance(A, FeatureRows)
    rational, warn = as_flag(rational, "rational") and not learning, as_flag(warn, "warn") and not learning
    budget = Budget(as_count(max_iterations, "max_iterations"), deadline, progress, smooth, rational)

    read = functools.partial(as_request, A, y, weights, loss, penalty, mesh)
    solve = functools.partial(solution_of, budget=budget, allowed_error=np.inf if learning else ALLOWED_ERROR)
    solution = _across_processes(mesh, read, solve) if mesh and mesh.is_multi_process else solve(read())
    if warn and smooth and mesh is None and not tall(len(solution.dual), len(solution.coef)):
        warnings.warn("smooth=True has no effect on so few rows", stacklevel=3)
    if warn and solution.status != "optimal":
        bounds = f"the optimum is between {solution.lower_bound:.12g} and {solution.objective:.12g}"
        doubt = f"the coefficients are not proved optimal ({solution.status}); {bounds}"
        warnings.warn(f"{doubt}: {_REMEDIES.get(solution.status, _RESCALE)}", stacklevel=3)
    return solution


def _across_processes(mesh: Mesh, read: Callable[[], Request], solve: Callable[..., Solution]) -> Solution:
    """Each process reads its own rows, and the first solves for all."""
    processes = {device.process_index for device in mesh.devices.flat}
    require(len(processes) == jax.process_count(), "mesh must have devices in every process, or in only one")
    read = functools.cache(read)
    parts = share(lambda: read()._replace(rows=None)._asdict())  # type: ignore[arg-type]
    same = all(np.array_equal(part["penalty"], parts[0]["penalty"]) for part in parts)
    require(same, "every process must pass the same number of columns, and the same penalty")
    cluster = ClusterRows(read().rows, [len(part["y"]) for part in parts])

    def lead() -> Message:
        check_size(*cluster.shape)
        y, factor = (np.concatenate([part[name] for part in parts]) for name in ("y", "factor"))
        return solve(read()._replace(rows=cluster, y=y, factor=factor))._asdict()

    fields = cluster.lead_or_serve(lead)
    solution = Solution(**{name: value if value.ndim else value.item() for name, value in fields.items()})
    return solution._replace(dual=solution.dual[cluster.own])
