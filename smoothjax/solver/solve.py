"""The solver's entry point: check the request, reduce it, solve it, and certify the result."""

import warnings
from numbers import Real
from typing import Any, Literal

import jax
import numpy as np

from ..core import as_count, in_float64, require
from ..core.arguments import as_flag
from .attempts import folded, optimise, power_of_two, tall
from .backends.cluster import ClusterRows, Message, share
from .backends.rows import FeatureRows, Rows
from .budget import Budget, Progress
from .certificate import ALLOWED_ERROR, TOLERANCE, Solution, relative_gap
from .inputs import as_rows, as_vector, check_size, require_all
from .problem import Request

_RESCALE = "centre or drop nearly dependent columns, and bring extreme weights, rows and responses closer"
_REMEDIES = {"iteration_limit": "raise max_iterations", "time_limit": "raise time_limit"}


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
    rational: bool = True,
    warn: bool = True,
) -> Solution:
    """Minimise ``sum_i weights_i loss_i + sum_j penalty_j coef_j^2 / 2`` exactly, with a certificate.

    With ``p = A @ coef``, ``loss_i`` is ``|y_i - p_i|`` for ``"l1"``, or ``max(0, 1 - y_i p_i)`` for
    ``"hinge"``, which needs ``y = +-1``. No intercept is added. ``A`` is a (rows, terms) array or memory map;
    it may be wide, or have dependent columns. ``penalty`` is a number or one for each column.

    ``smooth`` says whether a smoothed fit first sets most rows aside; None decides by size.
    ``max_iterations`` and ``time_limit`` (seconds) cover all phases; the best point so far is then returned.
    ``progress(done, total, label)`` is called on every iteration.

    Where float64 cannot decide which coefficients are right, a problem of modest size is finished in exact
    arithmetic. That can take seconds, and ``rational=False`` forbids it. A status other than ``"optimal"``
    comes with a warning that gives the remedy, unless ``warn=False``.

    With a ``mesh``, the passes over the rows are sharded over its devices. If it spans processes, each passes
    its own rows of ``A``, ``y`` and ``weights``, and gets the same solution with its own rows of ``dual``.

    >>> x = np.arange(5.0)
    >>> solution = sj.solve_l1(np.column_stack([x**0, x]), [1, 3, 5, 70, 9])  # 1 + 2x, and one outlier
    >>> solution.status, solution.coef.round(9), round(solution.objective, 9)
    ('optimal', array([1., 2.]), 63.0)
    """
    require(isinstance(loss, str) and loss in ("l1", "hinge"), f"loss must be 'l1' or 'hinge', not {loss!r}")
    chosen = np.asarray(smooth).ndim == 0 and smooth in (None, True, False)
    require(chosen, f"smooth must be True, False or None, not {smooth!r}")
    timed = time_limit is None or (isinstance(time_limit, Real) and float(time_limit) >= 0)
    require(timed, f"time_limit must be None or a number of seconds, not {time_limit!r}")
    require(not progress or callable(progress), f"progress must be None or a function, not {progress!r}")
    require(mesh is None or isinstance(mesh, jax.sharding.Mesh), "mesh must be a jax.sharding.Mesh")
    rational, warn = as_flag(rational, "rational"), as_flag(warn, "warn")
    for name, number in {
        "max_iterations": max_iterations,
        "time_limit": time_limit,
        "penalty": penalty,
    }.items():
        if isinstance(number, bool | np.bool_ | str):
            warnings.warn(f"{name} should be a number, not {number!r}", stacklevel=3)
    budget = Budget(as_count(max_iterations, "max_iterations"), time_limit, progress)
    allowed_error = ALLOWED_ERROR
    if isinstance(A, FeatureRows):  # the learner needs only the fitted values, quickly, and warns by itself
        warn, rational, allowed_error = False, False, np.inf

    solution = _solve_on(mesh, A, y, weights, loss, penalty, smooth, budget, rational, allowed_error)
    if warn and smooth and mesh is None and not tall(len(solution.dual), len(solution.coef)):
        warnings.warn("smooth=True has no effect on so few rows", stacklevel=3)
    if warn and solution.status != "optimal":
        warnings.warn(
            f"the coefficients are not proved optimal ({solution.status}); the optimum is between "
            f"{solution.lower_bound:.12g} and {solution.objective:.12g}: "
            + _REMEDIES.get(solution.status, _RESCALE),
            stacklevel=3,
        )
    return solution


def _solve_on(
    mesh: jax.sharding.Mesh | None,
    A: Any,
    y: Any,
    weights: Any,
    loss: str,
    penalty: Any,
    smooth: bool | None,
    budget: Budget,
    rational: bool,
    allowed_error: float,
) -> Solution:
    """Check the arrays and solve, in this process or in all those of the mesh."""
    rows: Any = None

    def checked() -> Message:
        nonlocal rows
        rows = as_rows(A, mesh)
        return _vectors(rows.shape, y, weights, loss, penalty)

    processes = 1 if mesh is None else len({device.process_index for device in mesh.devices.flat})
    if processes == 1:
        vectors = checked()
        return _solve(rows, loss, smooth, budget, rational, allowed_error, **vectors)
    require(processes == jax.process_count(), "mesh must have devices in every process, or in only one")
    parts = share(checked)
    same = all(np.array_equal(part["penalty"], parts[0]["penalty"]) for part in parts)
    require(same, "every process must pass the same number of columns, and the same penalty")
    cluster = ClusterRows(rows, [len(part["y"]) for part in parts])

    def lead() -> Message:
        check_size(*cluster.shape)
        joined = {name: np.concatenate([part[name] for part in parts]) for name in ("y", "weights")}
        return _solve(
            cluster, loss, smooth, budget, rational, allowed_error, penalty=parts[0]["penalty"], **joined
        )._asdict()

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
    rational: bool,
    allowed_error: float,
    y: np.ndarray,
    weights: np.ndarray,
    penalty: np.ndarray,
) -> Solution:
    """Scale y and the weights towards 1 by powers of two, which is exact, and scale the solution back."""
    y = np.where(weights > 0, y, 0.0)
    sizes = np.abs(y[y != 0]) if y.any() else np.ones(1)
    y_unit = power_of_two(np.sqrt(sizes.min()) * np.sqrt(sizes.max()))  # so that neither end leaves the range
    weight_unit = power_of_two(weights.max())
    factor = weights / weight_unit * (y if loss == "hinge" else 1)
    low = 0.0 if loss == "hinge" else -1.0
    request = Request(rows, y / y_unit, factor, low, penalty * y_unit / weight_unit)

    problem = folded(request)
    proof = optimise(request, problem, smooth, budget, rational)
    gap, within_rounding = relative_gap(problem, proof)
    at_limit = gap < TOLERANCE or within_rounding or not proof.lower_bound
    status = budget.spent or ("rounding_limit" if at_limit else "stalled")
    status = "optimal" if proof.error < allowed_error and gap < TOLERANCE else status
    budget.finish(status)
    bounds = (float(bound) * y_unit * weight_unit for bound in (proof.objective, proof.lower_bound))
    objective, lower_bound = bounds
    coef, dual = proof.coef * y_unit, proof.dual * factor * weight_unit
    return Solution(coef, dual, objective, lower_bound, float(gap), status, budget.iterations)
