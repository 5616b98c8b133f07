"""The solver's entry point: check the request, reduce it, solve it, and certify the result."""

import math
from numbers import Real
from typing import Any, Literal

import jax
import numpy as np

from ..core import as_count, in_float64, require
from .budget import Budget, Progress
from .certificate import Solution, certify
from .cluster import ClusterRows, Message, share
from .duplicates import merged
from .inputs import as_rows, as_vector, check_size, column_sums, require_all
from .interior import balanced, interior_point
from .problem import Point, Problem
from .rows import Rows, ScaledRows
from .screening import smooth_then_exact
from .whitening import narrowed


@in_float64
def solve_l1(
    A: Any,
    y: Any,
    *,
    weights: Any = None,
    loss: Literal["l1", "hinge"] = "l1",
    penalty: Any = None,
    smooth: bool | None = None,
    max_iterations: int = 1000,
    time_limit: float | None = None,
    progress: Progress | None = None,
    mesh: jax.sharding.Mesh | None = None,
) -> Solution:
    """Minimise ``sum_i weights_i loss_i + sum_j penalty_j coef_j^2 / 2`` exactly, with a certificate.

    With ``p = A @ coef``, ``loss_i`` is ``|y_i - p_i|`` for ``"l1"``, or ``max(0, 1 - y_i p_i)`` for
    ``"hinge"``, which needs ``y = +-1``. No intercept is added. ``A`` is a (rows, terms) array or memory map;
    it may be wide, or have dependent columns. ``penalty`` is a number or one for each column.

    ``smooth`` says whether a smoothed fit first sets most rows aside; None decides by size.
    ``max_iterations`` and ``time_limit`` (seconds) cover all phases; the best point so far is then returned.
    ``progress(done, total, label)`` is called on every iteration.

    With a ``mesh``, the passes over the rows are sharded over its devices. If it spans processes, each passes
    its own rows of ``A``, ``y`` and ``weights``, and gets the same solution with its own rows of ``dual``.

    >>> x = np.arange(5.0)
    >>> solution = sj.solve_l1(np.column_stack([x**0, x]), [1, 3, 5, 70, 9])  # 1 + 2x, and one outlier
    >>> solution.status, solution.coef.round(9), round(solution.objective, 9)
    ('optimal', array([1., 2.]), 63.0)
    """
    require(loss in ("l1", "hinge"), f"loss must be 'l1' or 'hinge', not {loss!r}")
    require(smooth in (None, True, False), f"smooth must be True, False or None, not {smooth!r}")
    timed = time_limit is None or (isinstance(time_limit, Real) and float(time_limit) >= 0)
    require(timed, f"time_limit must be None or a number of seconds, not {time_limit!r}")
    require(mesh is None or isinstance(mesh, jax.sharding.Mesh), "mesh must be a jax.sharding.Mesh")
    budget = Budget(as_count(max_iterations, "max_iterations"), time_limit, progress)
    rows: Any = None

    def checked() -> Message:
        nonlocal rows
        rows = as_rows(A, mesh)
        return _vectors(rows.shape, y, weights, loss, penalty)

    processes = 1 if mesh is None else len({device.process_index for device in mesh.devices.flat})
    if processes == 1:
        vectors = checked()
        return _solve(rows, loss, smooth, budget, **vectors)
    require(processes == jax.process_count(), "mesh must have devices in every process, or in only one")
    parts = share(checked)
    same = all(np.array_equal(part["penalty"], parts[0]["penalty"]) for part in parts)
    require(same, "every process must pass the same number of columns, and the same penalty")
    cluster = ClusterRows(rows, [len(part["y"]) for part in parts])

    def lead() -> Message:
        check_size(*cluster.shape)
        joined = {name: np.concatenate([part[name] for part in parts]) for name in ("y", "weights")}
        return _solve(cluster, loss, smooth, budget, penalty=parts[0]["penalty"], **joined)._asdict()

    fields = cluster.lead_or_serve(lead)
    solution = Solution(**{name: value if value.ndim else value.item() for name, value in fields.items()})
    return solution._replace(dual=solution.dual[cluster.own])


def _vectors(shape: tuple[int, int], y: Any, weights: Any, loss: str, penalty: Any) -> Message:
    count, terms = shape
    y = as_vector(y, "y", count, "row of A", signed=True)
    if loss == "hinge":
        require_all(np.abs(y) == 1, y, "y", "+1 or -1 for the hinge loss")
    weights = np.ones(count) if weights is None else as_vector(weights, "weights", count, "row of A")
    penalty = 0.0 if penalty is None else penalty
    penalty = as_vector(
        penalty if np.ndim(penalty) else np.full(terms, penalty), "penalty", terms, "column of A"
    )
    return {"y": y, "weights": weights, "penalty": penalty}


def _solve(
    rows: Rows,
    loss: str,
    smooth: bool | None,
    budget: Budget,
    y: np.ndarray,
    weights: np.ndarray,
    penalty: np.ndarray,
) -> Solution:
    """Scale y and the weights to about 1 by powers of two, which is exact, and scale the solution back."""
    y_unit, weight_unit = (2.0 ** (math.frexp(np.abs(values).max())[1] - 1) for values in (y, weights))
    factor = weights / weight_unit * (y if loss == "hinge" else 1)
    rows = rows if np.all(factor == 1) else ScaledRows(rows, factor)
    low = 0.0 if loss == "hinge" else -1.0
    problem = Problem(rows, factor * (y / y_unit), low, penalty * y_unit / weight_unit, column_sums(rows))

    solution = _optimise(problem, smooth, budget)
    status = solution.status if solution.status == "optimal" else budget.spent or solution.status
    budget.finish(status)
    return solution._replace(
        coef=solution.coef * y_unit,
        dual=solution.dual * factor * weight_unit,
        objective=solution.objective * y_unit * weight_unit,
        lower_bound=solution.lower_bound * y_unit * weight_unit,
        status=status,
        iterations=budget.iterations,
    )


def _optimise(problem: Problem, smooth: bool | None, budget: Budget) -> Solution:
    reduced, repeat = merged(problem)
    count, terms = reduced.rows.shape
    reduced, widen = narrowed(reduced) if terms > count else (reduced, np.asarray)
    if smooth is None:
        smooth = count >= 7 * terms + 1000 and count * (terms**2 + 3000) >= 10**7
    if smooth and count > 4 * terms + 200 and reduced.target.any() and reduced.column_sums.any():
        point = smooth_then_exact(reduced, budget)
    else:
        point = interior_point(reduced, budget)
    solution = certify(problem, Point(widen(point.coef), repeat(point.dual)))
    if solution.status == "optimal" or solution.lower_bound > 0:
        return solution
    return certify(problem, Point(solution.coef, repeat(balanced(reduced, point))))
