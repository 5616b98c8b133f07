"""Seeded problems of every awkward kind, and independent checks of a solution."""

import numpy as np
from scipy.optimize import linprog

KINDS = [
    "real",
    "labels",
    "rare class",
    "most residuals zero",
    "repeated rows",
    "dependent columns",
    "integers",
    "wide",
    "badly scaled",
    "separable",
]


def make_problem(kind, seed, rows=None):
    """A, y and options; the seed also cycles through the losses and the kinds of weights."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    n, p = rows or int(rng.integers(15, 120)), int(rng.integers(2, 12))
    if kind == "wide":
        n, p = p + 3, n + 15
    A = rng.normal(size=(n, p))
    A[:, 0] = 1
    if kind == "integers":
        A[:, 1:] = rng.integers(-1, 2, size=(n, p - 1))
    if kind == "dependent columns":
        A = np.column_stack([A[:, 1] - 2 * A[:, 0], A, np.zeros(n), A[:, -1]])
    if kind == "repeated rows" or (kind == "wide" and seed % 4 < 2):
        A = A[rng.integers(0, max(3, n // 6), size=n)]
    score = A @ rng.normal(size=A.shape[1])
    y = np.where(score + (kind != "separable") * 2 * rng.normal(size=n) > 0, 1.0, -1.0)
    if kind == "real":
        y = score + rng.standard_t(1.5, size=n)
    if kind == "rare class":
        y = np.where(rng.random(n) < 0.08, 1.0, -1.0)
    if kind == "most residuals zero":
        y = score + (rng.random(n) < 0.2) * rng.normal(size=n)
    if kind == "badly scaled":
        A = A * 10.0 ** rng.integers(-9, 10, size=p)
    weights = [None, rng.integers(0, 4, size=n).astype(float), 10 ** rng.uniform(-3, 1, size=n)][seed % 3]
    loss = "hinge" if seed % 2 and np.all(np.abs(y) == 1) else "l1"
    return A, y, {"weights": weights, "loss": loss}


def dual_box(y, weights=None, loss="l1", quantile=None):
    w = np.ones(len(y)) if weights is None else weights
    if quantile is not None:
        return (quantile - 1) * w, quantile * w
    return (-w, w) if loss == "l1" else (-w * (y < 0), w * (y > 0))


def highs_optimum(A, y, **options):
    unit = A / np.maximum(np.abs(A).max(axis=0), 1e-300)
    result = linprog(
        -y,
        A_eq=unit.T,
        b_eq=np.zeros(A.shape[1]),
        bounds=np.column_stack(dual_box(y, **options)),
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    assert result.success
    return -result.fun


def assert_proved(solution, A, y, penalty=0.0, **options):
    """Weak duality, from the textbook formulas."""
    assert solution.status == "optimal"
    assert 0 <= solution.gap < 1e-9
    low, high = dual_box(y, **options)
    penalty = np.broadcast_to(penalty, A.shape[1])
    residual, balance, free = y - A @ solution.coef, A.T @ solution.dual, penalty == 0
    primal = np.maximum(low * residual, high * residual).sum() + penalty @ solution.coef**2 / 2
    dual = y @ solution.dual - (balance[~free] ** 2 / penalty[~free]).sum() / 2
    rounding = 1e-13 * (high - low) @ (np.abs(y) + np.abs(A) @ np.abs(solution.coef))
    assert np.all((low <= solution.dual) & (solution.dual <= high))
    assert np.all(np.abs(balance[free]) <= 1e-12 * ((high - low) @ np.abs(A))[free])
    assert abs(solution.objective - primal) <= 1e-12 * primal + rounding
    assert abs(primal - dual) <= 1e-9 * primal + rounding
    assert solution.lower_bound <= dual + rounding
