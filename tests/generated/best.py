"""Seeded best polynomials and spectra, against exact answers.

Each seed draws a kind of law, a range of weights, a function, a degree, a norm and a side.
``PYTHONPATH=tests python -m generated.best FIRST LAST`` counts the outcomes of those seeds.
"""

import collections
import functools
import math
import re
import sys
import warnings

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
from jax.tree_util import Partial
from scipy import special, stats

import smoothjax as sj

from .exact_fits import OnLine, OnPoints

GOOD = {"held", "refused as pinned"}
SIGNS = {None: 0, "above": 1, "below": -1}
REQUESTS = (
    [("l1", None)] * 4 + [("l2", None)] * 3 + [("l1", "above"), ("l1", "below"), ("spectrum", None)] * 2
)
REQUESTS += [("sup", None), ("sup", None), ("sup", "below"), ("l2", "above")]


class Failure(Exception):
    """Its first argument is the outcome."""


def need(condition, outcome, detail):
    if not condition:
        raise Failure(outcome, detail)


def pick(rng, options):
    return options[rng.integers(len(options))]


def judge(best, error, optimum, size, width, warned=False):
    """``error`` is that of the returned polynomial, and ``size`` the function's norm."""
    low, high, lower, slack = best.estimate.low, best.estimate.high, best.lower_bound, 1e-14 * size
    need(
        low - slack <= error <= high + slack, "false", f"the polynomial's error {error} is not in {low, high}"
    )
    need(lower <= optimum * (1 + 1e-12) + slack, "false", f"the bound {lower} is over the optimum {optimum}")
    is_narrow = high - lower <= width * optimum + 1e-9 * size
    need(is_narrow, "wide, with a warning" if warned else "wide", f"{lower, high} around {optimum} of {size}")
    need(not warned, "needless warning", f"{lower, high} around {optimum} of {size}")


def judge_spectrum(parts, truth):
    low, high, total = parts.estimate.low, parts.estimate.high, truth.sum()
    missed = (truth < low * (1 - 1e-15) - 1e-60 * total) | (truth > high * (1 + 1e-15) + 1e-60 * total)
    need(not missed.any(), "false", f"the weights {np.flatnonzero(missed)} miss")
    need(max(high - low) <= 1e-6 * total, "wide", f"by {max(high - low)} of {total}")


def refuses(call, words):
    try:
        call()
    except ValueError as error:
        need(words in str(error), "refused", str(error))
        raise Failure("refused as pinned", words) from None
    raise Failure("false", f"no refusal that {words}")


# Finitely many points.


def weighted_line(rng, n):
    """Points on the line, with their weights."""
    k, z, decades = np.arange(n, dtype=float), np.sort(rng.normal(size=n)), pick(rng, [3, 30, 280])
    laws = {
        "binomial": (n - 1 - 2 * k, stats.binom.pmf(k, n - 1, pick(rng, [0.5, 0.5, 0.1, 0.01]))),
        "poisson": (k, stats.poisson.pmf(k, pick(rng, [0.5, 4, 20]))),
        "geometric": (1e9 + k, 10 ** (-decades * k / n)),
        "power tail": (k + 1, (k + 1) ** -pick(rng, [2.0, 8.0])),
        "random weights": (z, 10 ** (-decades * rng.random(n))),
        "normal sample": (z * pick(rng, [1e-20, 1, 1e20]), k**0),
        "heavy sample": (pick(rng, [np.exp(2 * z), rng.standard_cauchy(n)]), k**0),
        "outlier": (np.append(z[1:], pick(rng, [1e2, 1e6, 1e15])), k**0),
        "clusters": (z * pick(rng, [1e-2, 1e-6]) + k % 3, k**0),
        "decades": (np.geomspace(1e-12, 1, n), k**0),
    }
    name = pick(rng, list(laws))
    return name, laws[name][0][:, None], laws[name][1]


def weighted_space(rng, dim):
    n, decades = pick(rng, [30, 80]), pick(rng, [0, 3, 30, 250])
    z, spread = rng.normal(size=(n, dim)), 10 ** (-decades * rng.random(n))
    side = pick(rng, [3, 6, 11]) if dim == 2 else pick(rng, [2, 5])
    grid = np.indices([side] * dim).reshape(dim, -1).T * 1.0
    product = stats.binom.pmf(grid, side - 1, pick(rng, [0.5, 0.1, 1e-3])).prod(axis=1)
    simplex = np.column_stack([grid[:, :-1], side - 1 - grid[:, :-1].sum(axis=1)])[grid[:, -1] == 0]
    simplex = simplex[simplex[:, -1] >= 0]
    laws = {
        "binomial grid": (grid, product),
        "sheared grid": (grid.cumsum(axis=1), product),
        "multinomial": (simplex, np.exp(-special.gammaln(simplex + 1).sum(axis=1)) * 0.1 ** simplex[:, 0]),
        "cloud": (z * [1e6, 1, 1e-6][:dim], spread),
        "bell on a cloud": (6 * z, np.exp(-np.minimum(18 * (z**2).sum(axis=1), 600))),
        "thin cloud": (z[:, :1] + pick(rng, [0.1, 1e-4]) * z, np.ones(n)),
        "heavy cloud": (np.exp(z), np.ones(n)),
        "cloud and outlier": (
            np.vstack([z, pick(rng, [30, 1e4, 1e4, 1e15]) * rng.normal(size=dim)]),
            np.ones(n + 1),
        ),
    }
    name = pick(rng, list(laws))
    return name, *laws[name]


def ridge(kind, normal, offset, x):
    t = (x - offset) @ normal
    return jnp.stack([jnp.where(t >= 0, 1.0, -1.0), jnp.maximum(t, 0), jnp.sin(3 * t), t**2])[kind]


def on_points(rng, dim, norm, side):
    count = pick(rng, [5, 12, 40, 40, 100] * 4 + [401])
    name, points, weights = weighted_line(rng, count) if dim == 1 else weighted_space(rng, dim)
    marginal = sj.Empirical(points, weights)
    points, weights = marginal.law().points, marginal.law().weights
    degree = pick(rng, {1: [0, 1, 2, 4, 7, 11, 16, 21, 34], 2: [0, 1, 2, 3, 5, 7], 3: [1, 2, 3, 4]}[dim])
    spread = np.sqrt(weights @ (points - weights @ points) ** 2)
    offset = points[rng.choice(len(points), p=weights**0.2 / sum(weights**0.2))]
    spread = np.maximum(spread, 1e-3 * np.ptp(points, axis=0))
    fn = Partial(ridge, kind := rng.integers(4), rng.normal(size=dim) / spread, offset + spread / 7)
    yield f"{name}, {len(points)} points in {dim} dimensions, function {kind}, degree {degree}"
    values = np.asarray(
        jax.jit(jax.vmap(ridge, (None, None, None, 0)))(*fn.args, np.resize(points, (1024, dim)))
    )
    values, call = (
        values[: len(points)],
        functools.partial(sj.best_polynomial, fn, degree, marginal, norm, side=side),
    )
    if norm == "l2" and side:
        refuses(call, "needs l1 or sup")
    exact, power = OnPoints(points, weights, values, degree), 2 if norm == "l2" else 1
    if norm == "spectrum":
        return judge_spectrum(sj.spectrum(fn, degree, marginal), exact.spectrum())
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        best = call()
    residual = values - best.polynomial.basis.features(points, degree) @ best.polynomial.coef
    if norm == "sup":  # the witness itself is held against exact fractions in test_cube.py
        need((SIGNS[side] * residual).max() <= 0, "false", "it crosses the function")
        return judge(best, error := abs(residual).max(), error, abs(values).max(), 1e-4, bool(warned))
    optimum = exact.spectrum()[-1] ** 0.5 if norm == "l2" else exact.least_l1(SIGNS[side])
    error, size = (
        math.hypot(*v) if power == 2 else sum(abs(v)) for v in weights ** (1 / power) * [residual, values]
    )
    need(weights @ np.maximum(SIGNS[side] * residual, 0) <= 1e-15 * size, "false", "it crosses the function")
    quoted = [re.search(r"between (\S+) and ([^\s:]+)", str(warning.message)) for warning in warned]
    for low, high in (map(float, match.groups()) for match in quoted if match):
        need(low <= optimum <= high + 1e-15 * size, "false", f"a warning puts {optimum} in {low, high}")
    judge(best, error, optimum, size, 1e-4 if dim > 1 else 1e-6, bool(warned))


# Densities on the line.


def steps_density(ends, logs, x):
    return jnp.max(jnp.where((ends[:, 0] <= x) & (x <= ends[:, 1]), logs, -jnp.inf))


def line_law(rng, norm):
    """A marginal, its support, and the integral of x^k up to a point."""
    name = pick(rng, ["interval", "union"] * (12 if norm == "sup" else 2) + ["normal", "laplace"])
    if name == "normal":

        def below(k, x):
            half = (
                mpmath.gammainc((k + 1) / 2, 0, x**2 / 2) * mpmath.sqrt(2) ** k / mpmath.sqrt(mpmath.pi) / 2
            )
            return half * mpmath.sign(x) ** (k + 1)

        return name, sj.Gaussian(1), [(-np.inf, np.inf)], below
    if name == "laplace":
        return (
            name,
            sj.Laplace(1),
            [(-np.inf, np.inf)],
            lambda k, x: mpmath.gammainc(k + 1, 0, abs(x)) * mpmath.sign(x) ** (k + 1) / 2,
        )
    count = 1 if name == "interval" else pick(rng, [2, 3])
    ends = (np.cumsum(10 ** rng.uniform(-1.3, 0, 2 * count)) - 0.8).reshape(-1, 2)
    logs = -pick(rng, [0, 2, 10]) * rng.random(count)
    heights = [mpmath.exp(log) for log in logs]
    total = sum(h * (mpmath.mpf(b) - a) for h, (a, b) in zip(heights, ends.tolist(), strict=True))

    def below(k, x):
        pieces = zip(heights, ends.tolist(), strict=True)
        return sum(h * mpmath.mpf(min(max(x, a), b)) ** (k + 1) for h, (a, b) in pieces) / (k + 1) / total

    density = Partial(steps_density, np.resize(ends, (3, 2)), np.resize(logs, 3))
    marginal = tuple(ends[0]) if count == 1 else sj.CustomMarginal(density, ends[0, 0], ends[-1, 1])
    return name, marginal, ends.tolist(), below


def two_pieces(cut, before, after, x):
    return jnp.polyval(jnp.where(x[0] >= cut, after, before)[::-1], x[0] - cut)


def powers_of(p):
    """The returned polynomial in powers of x, by its own recurrence in many digits."""
    center, scale = (mpmath.mpf(part.item()) for part in (p.basis.center, p.basis.scale))
    previous, current, total = 0, np.array([mpmath.mpf(1)] + [mpmath.mpf(0)] * (p.degree + 1)), 0
    for c, down, same, up in zip(p.coef, *p.basis.family.steps(p.degree + 1), strict=True):
        total = total + current * c
        following = (
            (np.roll(current, 1) - current * center) / scale - current * same - previous * mpmath.mpf(down)
        )
        previous, current = current, following / up
    return total[:-1]


def on_line(rng, norm, side):
    name, marginal, support, below = line_law(rng, norm)
    is_bounded, degree = np.isfinite(support).all(), pick(rng, [0, 1, 2, 3, 4, 6, 9, 14, 21])
    cut = rng.uniform(*np.clip([support[0][0], support[-1][1]], -2.5, 2.5))
    shapes = {
        "halfspace": ([-1, 0, 0], [1, 0, 0]),
        "step": ([0, 0, 0], [3, 0, 0]),
        "abs": ([0, -1, 0], [0, 1, 0]),
    }
    shapes |= {"squared relu": ([0, 0, 0], [0, 0, 1]), "broken line": ([1, 1, 0], [0.5, -2, 0])}
    shape = pick(rng, list(shapes) if is_bounded or not side else ["halfspace", "step"])
    pieces = np.array(shapes[shape], float)
    fn = sj.Halfspace([1.0], cut) if shape == "halfspace" else Partial(two_pieces, cut, *pieces)
    yield f"{name} {support}, {shape} at {cut}, degree {degree}"
    c = mpmath.mpf(cut)
    exact = OnLine(
        functools.cache(below),
        support,
        cut,
        *([u - v * c + w * c * c, v - 2 * w * c, w] for u, v, w in pieces),
    )
    if norm == "spectrum":
        return judge_spectrum(sj.spectrum(fn, degree, marginal), exact.spectrum(degree))
    call = functools.partial(sj.best_polynomial, fn, degree, marginal, norm, side=side)
    if norm == "sup" and not is_bounded:
        refuses(call, "needs an interval")
    best = call()
    p = powers_of(best.polynomial)
    error, size = (float(exact.error(q, norm)) for q in (p, [0]))
    if side:
        crossing = max(SIGNS[side] * value for value in exact.extremes(p))
        need(crossing <= 1e-13 * abs(pieces).max(), "false", f"it crosses the function by {crossing}")
    if norm == "l2":  # with a side there is no witness, and the polynomial itself is the nearest to a truth
        optimum = error if side else exact.spectrum(degree)[-1] ** 0.5
    else:
        optimum = min(error, proved(exact, best, p, side) + 1e-9 * error) if best.lower_bound else error
    judge(best, error, optimum, size or 1.0, 1e-6 if norm == "l2" else 1e-3)


def proved(exact, best, p, side):
    """What the witness gives the residual, once its moments are seen to be right."""
    witness, orders = best.witness, range(len(p))
    if best.norm == "l1" and not side:
        need(abs(witness.levels).max() <= 1, "false", "the witness is over 1")
        parts = list(exact.residuals(p, witness.cuts))
        levels = [witness.levels[np.searchsorted(witness.cuts, float(low), "right")] for _, low, _ in parts]
        pairs = list(zip(levels, parts, strict=True))
        moments = [sum(h * exact.integral([0] * k + [1], *part[1:]) for h, part in pairs) for k in orders]
        value = sum(h * exact.integral(*part) for h, part in pairs)
    else:
        masses = [(mpmath.mpf(x), w) for x, w in zip(witness.points[:, 0], witness.weights, strict=True)]
        need(
            all(any(a <= x <= b for a, b in exact.support) for x, _ in masses), "false", "a mass is in a hole"
        )
        value = sum(w * exact.at(x, p) for x, w in masses)
        moments = [sum(w * x**k for x, w in masses) for k in orders]
        if best.norm == "l1":  # a mass at infinity may stand in for the top two moments
            orders = orders if np.isfinite(exact.support).all() else orders[: (len(p) - 2) // 2 * 2]
            moments, value = (
                [moments[k] - exact.moment(k) for k in orders],
                exact.error(p, "l1") + SIGNS[side] * value,
            )
        else:
            value *= (2 if side else 1) / sum(abs(w) for _, w in masses)
    seen = exact.length(moments) if moments else 0
    need(
        seen <= 1e-3 or best.lower_bound <= value * (1 - 1e-4),
        "false",
        f"polynomials see {seen} of the witness",
    )
    return float(value)


# A halfspace in the plane, disguised so that it is not reduced to the line.


def in_plane(rng, norm):
    angle, offset, degree = rng.uniform(0, 6), rng.uniform(-1, 1.5), pick(rng, [0, 1, 3, 6])
    normal, is_plain = np.array([np.cos(angle), np.sin(angle)]), rng.random() < 0.4
    yield f"a {'plain' if is_plain else 'known'} halfspace in the plane at {offset}, degree {degree}"
    fn = (
        Partial(ridge, 0, normal, offset * normal)
        if is_plain
        else sj.Intersection([normal] * 2, [offset, offset - 1])
    )
    best, k = sj.best_polynomial(fn, degree, sj.Gaussian(2), norm), np.arange(1, degree + 1)
    squares = (2 * stats.norm.pdf(offset) * special.eval_hermitenorm(k - 1, offset)) ** 2 / special.factorial(
        k
    )
    optimum = np.sqrt(4 * stats.norm.cdf(offset) * stats.norm.sf(offset) - squares.sum())
    if norm == "l1":  # the cases on the line vouch for this
        optimum = sj.best_polynomial(sj.Halfspace([1.0], offset), degree, sj.Gaussian(1)).error
    judge(best, max(optimum, best.estimate.low), optimum, 1.0, 0.05 if is_plain else 2e-3)


def outcome(seed):
    """The outcome of one seed, and what was asked and found."""
    rng = np.random.default_rng(seed)
    (norm, side), place = (
        pick(rng, REQUESTS),
        pick(rng, [1] * 16 + [2] * 8 + [3] * 3 + ["line"] * 12 + ["plane"]),
    )
    if place in (1, 2, 3) and (norm == "sup" or (norm == "l2" and side)) and rng.random() < 0.9:
        norm, side = "l1", side  # the rest pin their refusal
    if place == "plane":
        norm, side = pick(rng, ["l1", "l2"]), None
        case = in_plane(rng, norm)
    else:
        case = on_line(rng, norm, side) if place == "line" else on_points(rng, place, norm, side)
    with jax.enable_x64(True), mpmath.workdps(150):
        name = f"{next(case)}, {norm}, side {side}"
        try:
            next(case, None)
        except Failure as failure:
            return failure.args[0], f"{name}: {failure.args[1]}"
        except Exception as error:
            return "refused" if isinstance(error, ValueError) else "crashed", f"{name}: {error!r}"
    return "held", name


if __name__ == "__main__":
    counts = collections.Counter()
    for seed in range(*map(int, sys.argv[1:])):
        verdict, detail = outcome(seed)
        counts[verdict] += 1
        if verdict not in GOOD:
            print(seed, verdict, detail, flush=True)
    print(dict(counts))
