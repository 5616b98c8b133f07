"""``solve_l1`` on extreme responses, weights, rows and columns.

Each problem claims ``[lower_bound, objective]`` for the optimum and, if its status is "optimal", the
coefficients to nine digits. Small ones are solved in fractions over all vertices; large ones are built around
their optimum. Each is solved by a concrete call and under ``vmap``; those of one shape also under ``jit``.
"""

import functools
import itertools
from fractions import Fraction

import jax
import numpy as np

import smoothjax as sj

from . import Problem, within

exact = np.vectorize(Fraction, otypes=[object])


def objective(A, y, coef, weights=1.0, loss="l1", penalty=0.0, smooth=None):
    fit = A @ coef
    losses = abs(y - fit) if loss == "l1" else np.maximum(1 - y * fit, 0)
    return (exact(weights) * losses).sum() + (exact(penalty) * coef**2).sum() / 2


def through(A, y):
    """The coefficients that fit a square system, by Gauss and Jordan's elimination."""
    table = np.column_stack([A, y])
    for column in range(len(y)):
        pivot = column + np.argmax(abs(table[column:, column]))
        table[[column, pivot]] = table[[pivot, column]]
        if not table[column, column]:
            return np.zeros(len(y), object)
        row = table[column] / table[column, column]
        table = table - np.outer(table[:, column], row)
        table[column] = row
    return table[:, -1]


def enumerated(A, y, **options):
    A, y = exact(np.asarray(A, float)), exact(np.asarray(y, float))
    vertices = [through(A[list(k)], y[list(k)]) for k in itertools.combinations(range(len(y)), A.shape[1])]
    return A, y, options, min(vertices, key=lambda coef: objective(A, y, coef, **options))


def small(seed, y_at=(), weight_at=(), entry=None, offset=0.0, near=None, units=(1, 1, 1), loss="l1"):
    """Eight noisy rows of three columns, spoilt in the named ways."""
    rng = np.random.default_rng(seed)
    A = np.column_stack([np.ones(8), rng.normal(size=(8, 2))])
    y, weights = A @ [1, 2, -1] + rng.normal(size=8), rng.uniform(1, 2, 8)
    if loss == "hinge":
        y, A[1], A[3], A[5] = np.tile([1.0, -1], 4), A[0], A[2], A[4]  # three pairs that contradict
    y[: len(y_at)], weights[8 - len(weight_at) :] = y_at, weight_at
    A[:, 1] += offset
    if near:
        A[:, 2] = A[:, 1] + near * A[:, 2]
    if entry:
        A[7, 1] = entry
    return enumerated(A * units[0], y * units[1], weights=weights * units[2], loss=loss)


def built(
    seed, rows=1500, terms=4, far=(), share=0.0, heavy=(), entry=None, fitted=0.0, penalty=False, **options
):
    """Integer rows with residuals of chosen signs, and a fitted row for each column that balances them."""
    rng = np.random.default_rng(seed)
    A = rng.integers(-9, 10, (rows, terms)).astype(float)
    A[:, 0] = 1
    coef, signs = rng.choice([-2.0, -1, 1, 2], terms), rng.permutation(np.arange(rows) % 2 * 2 - 1.0)
    signs[rng.random(rows) < fitted] = 0
    sizes = rng.exponential(size=rows) + 1e-3
    if far:
        spoilt = max(len(far), int(share * rows))
        sizes[terms : terms + spoilt] = np.resize(far, spoilt)
    weights = np.ones(rows)
    A[:terms], signs[:terms] = np.eye(terms), 0
    weights[rows - len(heavy) :], signs[rows - len(heavy) :] = heavy, 0
    if entry:
        A[-1], signs[-1] = entry * np.eye(terms)[1], 0
    penalties = rng.uniform(1, 9, terms) * penalty
    weights[:terms] = abs(signs @ A - penalties * coef) + 1
    options |= {"weights": weights, "penalty": penalties}
    return A, A @ coef + signs * sizes, options, coef


def line(outlier):
    x = np.arange(9.0)
    return enumerated(np.column_stack([x**0, x]), np.where(x == 3, outlier, 1 + 2 * x))


def two_groups(weight, level):
    """An intercept and an indicator, whose group has its own weight and level."""
    group = np.arange(8) < 3
    y = np.array([1, 2, 7, 1, 2, 4, 8, 9]) * np.where(group, level, 1)
    return enumerated(np.column_stack([np.ones(8), group]), y, weights=np.where(group, weight, 1))


def penalised_hinge(weight):
    """The derivative 8 c - 3 vanishes between two kinks; the heavy row is safely right."""
    options = {"loss": "hinge", "penalty": 8.0, "weights": np.array([1, 1, weight])}
    return np.array([[1.0], [-2], [16]]), np.array([1.0, -1, 1]), options, np.array([0.375])


P = functools.partial
HUGE = (1e8, 1e12, 1e16, 1e20)
CASES = {
    **{f"median with {b:g}": P(enumerated, np.ones((5, 1)), [1, 2, 3, 4, b]) for b in (*HUGE, -1e20, 1e300)},
    **{f"line with {b:g}": P(line, b) for b in (1e12, 1e20, -1e20)},
    "square with a heavy row": P(enumerated, [[-2, 2], [-2, -1]], [0, 1], weights=np.array([1e14, 1])),
    **{f"response {b:g}": P(small, 1, y_at=[b]) for b in HUGE},
    **{f"responses at three scales, {k}": P(small, k, y_at=[1e20, -1e13, 1e7]) for k in range(3)},
    **{f"weight {w:g}": P(small, 2, weight_at=[w]) for w in (*HUGE, 1e-20)},
    **{f"weights at three scales, {k}": P(small, k, weight_at=[1e20, 1e10, 1e-15]) for k in range(3)},
    **{f"four weights near {w:g}": P(small, 3, weight_at=w * np.arange(2, 6)) for w in (1e10, 1e20)},
    **{f"most weights near {w:g}": P(small, 4, weight_at=w * np.arange(2, 8)) for w in (1e-10, 1e-20)},
    **{f"weight and response {b:g}": P(small, 5, y_at=[b], weight_at=[b]) for b in (1e10, 1e20)},
    **{
        f"heavy rows of {w:g} that cancel": P(
            enumerated, np.ones((5, 1)), [0, 10, 1, 2, 7], weights=np.array([w, w, 1, 1, 1])
        )
        for w in HUGE
    },
    **{f"group of weight {w:g}": P(two_groups, w, 1) for w in (1e-20, 1e-12, 1e12, 1e20)},
    **{f"group at level {b:g}": P(two_groups, 1, b) for b in (1e12, 1e20)},
    **{f"entry {a:g}": P(small, 6, entry=a) for a in (*HUGE, -1e20)},
    **{f"column offset by {a:g}": P(small, 7, offset=a) for a in (1e4, 1.7e9, 1e12, 1e14)},
    **{f"columns {d:g} apart": P(small, 8, near=d) for d in (1e-5, 1e-9, 1e-12, 1e-14)},
    **{f"columns of {a:g} and {1 / a:g}": P(small, 9, units=([1, a, 1 / a], 1, 1)) for a in (1e10, 1e20)},
    **{
        f"units {units}": P(small, 10, y_at=[1e15], units=units)
        for units in itertools.product((1e-20, 1e20), repeat=3)
    },
    **{f"hinge, weight {w:g}": P(small, 11, weight_at=[w], loss="hinge") for w in (1e-20, 1e12, 1e20)},
    **{f"hinge, entry {a:g}": P(small, 12, entry=a, loss="hinge") for a in (1e12, -1e20)},
    **{f"penalised hinge, weight {w:g}": P(penalised_hinge, w) for w in (1e10, 1e20)},
    **{
        f"{name}, {path}": P(built, 13, **spoilt, **options)
        for name, spoilt in {
            "a response of 1e20": {"far": [1e20]},
            "a tenth of the responses far": {"far": [1e20, 1e14, 1e8], "share": 0.1},
            "most responses far": {"far": [1e20, 1e12], "share": 0.8},
            "an exact fit but for far responses": {"far": [1e20], "share": 0.05, "fitted": 0.7},
            "heavy rows": {"heavy": [1e20, 1e12]},
            "an entry of 2^60": {"entry": 2.0**60},
        }.items()
        for path, options in {
            "penalised": {"rows": 60, "penalty": True},
            "screened": {"smooth": True},
            "screened and penalised": {"smooth": True, "penalty": True},
        }.items()
    },
}


@functools.cache
def case(name):
    """The arguments of the call, and the optimum followed by its coefficients."""
    A, y, options, coef = CASES[name]()
    best = objective(exact(A), exact(y), exact(coef), **options)
    return A.astype(float), y.astype(float), options, np.array([best, *coef], float)


class Truth:
    """Computed when it is first read."""

    def __init__(self, name):
        self.name = name

    def __array__(self, dtype=None, copy=None):
        return case(self.name)[3]


def mapped(A, y, penalty=None, **options):
    """Only the penalty is traced, so a 32-bit caller poses the same problem."""
    penalty = np.zeros(A.shape[1]) if penalty is None else penalty
    batch = jax.vmap(lambda penalty: sj.solve_l1(A, y, penalty=penalty, **options))(np.array([penalty]))
    return jax.tree.map(lambda field: field[0], batch)


compiled = jax.jit(sj.solve_l1, static_argnames="loss")


def claim(name, solve=sj.solve_l1, digits=1e-9):
    A, y, options, _ = case(name)
    solution = solve(A, y, **options)
    low, high = within(solution.coef, digits, 0 if solution.status == "optimal" else np.inf)
    return [float(solution.lower_bound), *low], [float(solution.objective) * (1 + 1e-9), *high]


PROBLEMS = [Problem(name, P(claim, name), Truth(name), 64 if k % 2 else 32) for k, name in enumerate(CASES)]
for k, (name, make) in enumerate(CASES.items()):
    bits, digits = (64, 1e-9) if k % 2 or "penalised" in name else (32, 1e-7)
    PROBLEMS.append(Problem(f"{name}, mapped", P(claim, name, mapped, digits), Truth(name), bits))
    if make.func is small:
        PROBLEMS.append(Problem(f"{name}, compiled", P(claim, name, compiled), Truth(name)))
