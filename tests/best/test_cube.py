"""Best polynomials on the cube and in the sup norm on finite sets, against HiGHS and exact fractions."""

import functools
import itertools
import math
import pickle
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import linprog

import smoothjax as sj

pytestmark = pytest.mark.filterwarnings("error")
BITS = 7
CORNERS = np.array(list(itertools.product([-1.0, 1.0], repeat=BITS)))
PICKS = np.eye(BITS)[[5, 0, 3]] * [[1], [-1], [1]]
FUNCTIONS = {
    "real": sj.Symmetric(np.random.default_rng(0).normal(size=BITS + 1)),
    "signed, with ties": sj.Halfspace([3, -3, 3, 0, 3, -3, 3], 6),
    "two weights": sj.Slab([1, 1, 2, 2, 2, -1, 0], -1, 2),
    "parity": sj.Parity(BITS),
    "and": sj.Box(np.zeros(BITS), np.full(BITS, np.inf)),
    "junta": sj.Embedded(lambda x: jnp.exp(x[0] * x[1] + x[2]) + x[0], PICKS),
    "symmetric junta": sj.Embedded(sj.Symmetric([0, 1, 1, 3]), PICKS),
    "intersection": sj.Intersection([[0, 1, 1, 1, 1, 1, 0], [0, 1, 1, -1, -1, -1, 0]], [-1, -1]),
    "nearly equal": sj.Intersection([[1, 1 + 1e-13, 1e-13, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1, -1]], [0, 0]),
    "literals": sj.Box([0, 0, -np.inf, -2, -2, -2, -2], [2, 2, 0, 2, 2, 2, 2]),
    "mixed": sj.Embedded(sj.Parity(3), PICKS) & ~sj.Ball([1, 1, 1, 1, 0, 0, 0], 2.9),
    "no blocks": sj.Halfspace(np.arange(1.0, BITS + 1), 0.5),
    "flipped": sj.bit_flip(sj.Halfspace([1, 1, 1, -1, -1, 0, 0], 0.5), 0.2),
    "smoothed": sj.gaussian_smooth(sj.Halfspace([1, 1, 1, -1, -1, 0, 0], 0.5), 0.7),
}


def threshold(bits, least):
    return sj.Symmetric(np.arange(bits + 1) >= least)


def majority(bits):
    return sj.Symmetric(np.sign(np.arange(bits + 1) - bits / 2))


def probabilities(bias):
    return np.where(CORNERS > 0, bias, 1 - bias).prod(axis=1)


def characters(degree, bias=0.5):
    """The orthonormal ones up to a degree, at the corners, and their degrees."""
    units = (CORNERS - (2 * bias - 1)) / (2 * math.sqrt(bias * (1 - bias)))
    sets = [s for size in range(degree + 1) for s in itertools.combinations(range(BITS), size)]
    return np.column_stack([units[:, s].prod(axis=1) for s in sets]), np.array([len(s) for s in sets])


def by_highs(terms, values, weights=None, sign=0):
    """The least sup error, or with weights the least L1 error."""
    slack = np.ones((len(terms), 1)) if weights is None else np.eye(len(terms))
    rows = np.block([[terms, -slack * (sign >= 0)], [-terms, -slack * (sign <= 0)]])
    costs = np.append(np.zeros(terms.shape[1]), 1.0 if weights is None else weights)
    return linprog(costs, rows, np.append(values, -values), bounds=(None, None)).fun


@pytest.mark.parametrize(
    ("bits", "degree", "error"), [(8, 2, 0.3), (16, 3, 7 / 24), (100, 7, 0.316377), (1000, 21, 0.330782)]
)
def test_the_approximate_degree_of_or(bits, degree, error):
    f, cube = threshold(bits, 1), sj.Hypercube(bits)
    assert sj.least_degree(f, 1 / 3, cube, norm="sup") == degree
    best = sj.best_polynomial(f, degree, cube, "sup")
    assert (best.error, best.lower_bound) == pytest.approx((error, error), abs=5e-7)


def test_the_approximate_degrees_of_majority_and_parity():
    assert sj.least_degree(threshold(101, 51), 1 / 3, sj.Hypercube(101), norm="sup") == 25
    assert sj.least_degree(sj.Parity(200), 1 / 3, sj.Hypercube(200), norm="sup") == 200


@pytest.mark.parametrize(
    ("bits", "rate", "degree", "error"),
    [
        (101, 0.1, 5, 0.01976717113),
        (101, 0.1, 11, 0.00170962982),
        (1001, 0.1, 11, 0.001389558653),
        (1001, None, 21, 0.18356493465),
    ],
)
def test_the_l1_error_of_majority(bits, rate, degree, error):
    for f in majority(bits), sj.Halfspace(np.ones(bits), 0.0):
        curve = sj.error_curve(f, sj.Hypercube(bits), rate=rate, degrees=[degree])
        assert (curve.errors["best"][0], curve.bounds["best"][0]) == pytest.approx((error, error), abs=1e-11)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("bias", [0.5, 0.2])
@pytest.mark.slow
def test_the_reduced_problem_is_the_one_on_all_corners(name, bias):
    f, cube, weights = FUNCTIONS[name], sj.Hypercube(BITS, bias), probabilities(bias)
    values, (terms, _) = np.asarray(f(CORNERS)), characters(2, bias)
    for norm, side, sign in [("l1", None, 0), ("l1", "above", 1), ("sup", None, 0), ("sup", "below", -1)]:
        best = sj.best_polynomial(f, 2, cube, norm, side=side)
        least = by_highs(terms, values, weights if norm == "l1" else None, sign)
        residual, witness = values - best.polynomial(CORNERS), pickle.loads(pickle.dumps(best.witness))
        error = weights @ abs(residual) if norm == "l1" else abs(residual).max()
        assert (best.error, best.lower_bound, error) == pytest.approx([least] * 3, abs=1e-7)
        assert (sign * residual).max() < 1e-12
        dual = witness(CORNERS)
        if norm == "l1":
            dual = sign * (dual - weights) if side else dual * weights
        assert abs(dual @ terms).max() < 1e-9
        assert dual @ values == pytest.approx(least / (2 if norm == "sup" and side else 1), abs=1e-7)


@pytest.mark.parametrize("name", ["signed, with ties", "junta", "no blocks", "flipped", "nearly equal"])
@pytest.mark.parametrize("bias", [0.5, 0.2])
def test_the_spectrum_and_the_l2_error_are_those_of_the_characters(name, bias):
    f, (terms, degrees) = FUNCTIONS[name], characters(BITS, bias)
    truth = np.bincount(degrees, (probabilities(bias) * f(CORNERS) @ terms) ** 2)
    assert sj.spectrum(f, BITS, sj.Hypercube(BITS, bias)).weights == pytest.approx(truth, abs=1e-12)
    among_many = sj.Embedded(f, np.eye(BITS, 500))
    assert sj.spectrum(among_many, 3, sj.Hypercube(500, bias)).weights == pytest.approx(truth[:4], abs=1e-12)
    best = sj.best_polynomial(among_many, 1, sj.Hypercube(500, bias), "l2")
    assert (best.error**2, best.lower_bound**2) == pytest.approx([truth[2:].sum()] * 2)


def test_a_tie_counts_as_inside_whatever_the_length_of_the_normal():
    f = sj.Halfspace(np.ones(1000) / 1000**0.5, 0.0)
    mean = sj.best_polynomial(f, 0, sj.Hypercube(1000), "l2").polynomial.coef[0]
    assert mean == pytest.approx(math.comb(1000, 500) / 2**1000)
    few = sj.spectrum(sj.Halfspace(np.ones(12) / 12**0.5, 0.0), 0, sj.Hypercube(12))
    assert few.weights[0] == pytest.approx((math.comb(12, 6) / 2**12) ** 2)


def test_an_error_of_exactly_eps_reaches_it():
    assert sj.least_degree(threshold(10, 1), 1 / 3, sj.Hypercube(10), norm="sup") == 2
    assert sj.least_degree(threshold(10, 1), 1 / 3 - 1e-10, sj.Hypercube(10), norm="sup") == 3
    assert sj.least_degree(sj.Symmetric(np.arange(21) % 2), 0.5, sj.Hypercube(20), norm="sup") == 0


def test_the_spectrum_of_an_and_of_ors_is_a_product():
    f, bias = sj.Intersection(np.kron(np.eye(3), np.ones(20)), [-19] * 3), 0.05
    none = (1 - bias) ** 20
    of_or = [(1 - none) ** 2] + [math.comb(20, k) * none**2 * (bias / (1 - bias)) ** k for k in range(1, 21)]
    truth = 4 * np.polynomial.polynomial.polypow(of_or, 3)
    truth[0] = (2 * (1 - none) ** 3 - 1) ** 2
    found = sj.spectrum(f, 60, sj.Hypercube(60, bias)).estimate
    assert np.all((found.low[:-1] <= truth) & (truth <= found.high[:-1])) and found.error.max() < 1e-12


def test_conjunctions_reduce_in_many_bits():
    literals = sj.Box([0] * 3 + [-np.inf] * 97, [np.inf] * 99 + [0])
    assert sj.spectrum(literals, 0, sj.Hypercube(100)).weights == pytest.approx((2 / 16 - 1) ** 2)
    both = sj.Embedded(sj.Parity(50), np.eye(50, 101)) & sj.Halfspace(np.arange(101) >= 50, 0)
    assert sj.spectrum(both, 0, sj.Hypercube(101)).weights == pytest.approx((2 / 4 - 1) ** 2)


@pytest.mark.parametrize(("bits", "least", "degree"), [(301, 151, 200), (10_000, 1, 66), (400, 40, 160)])
def test_the_sup_bounds_hold_in_exact_fractions(bits, least, degree):
    best = sj.best_polynomial(threshold(bits, least), degree, sj.Hypercube(bits), "sup")
    basis, coef = best.polynomial.basis, list(map(Fraction, best.polynomial.coef))
    nodes, divisors = (
        list(map(Fraction, part[:, 0])) for part in (basis.family.nodes, basis.family.divisors)
    )

    def residual(count):
        t = Fraction(2 * count - bits) / Fraction(basis.scale[0])
        steps = reversed(list(zip(coef, nodes, divisors, strict=False)))
        return (count >= least) - functools.reduce(lambda p, s: s[0] + p * (t - s[1]) / s[2], steps, 0)

    assert max(abs(residual(count)) for count in range(0, bits + 1, 1 + bits // 60)) <= best.estimate.high
    heaviest = np.argsort(-best.witness.log_sizes)[: degree + 2]
    counts = ((best.witness.points[heaviest, 0] + bits) // 2).astype(int).tolist()
    # The divided difference on any degree + 2 points vanishes on the polynomials.
    weights = [Fraction(1, math.prod(j - k for k in counts if k != j)) for j in counts]
    proved = abs(sum(w for w, j in zip(weights, counts, strict=True) if j >= least)) / sum(map(abs, weights))
    assert best.error - best.lower_bound < 1e-5 and proved <= best.estimate.high
    assert len(best.witness.points) > degree + 2 or best.lower_bound <= proved


def test_weights_that_underflow_still_count():
    bits, cube = 10_001, sj.Hypercube(10_001)
    assert sj.best_polynomial(threshold(bits, 1), 0, cube, side="below").error == pytest.approx(1)
    rare = sj.best_polynomial(threshold(bits, 1), 3, cube)
    assert rare.lower_bound == 0 < rare.estimate.high < 1e-300
    half = bits // 2
    central = Fraction(math.comb(bits - 1, half), 2 ** (bits - 1))
    weights = [
        float(math.comb(bits, 2 * j + 1) * (central * math.comb(half, j) / math.comb(bits - 1, 2 * j)) ** 2)
        for j in range(201)
    ]
    assert sj.spectrum(majority(bits), 401, cube).weights[1::2] == pytest.approx(weights, rel=1e-8)


@pytest.mark.parametrize(("dim", "count", "degree"), [(1, 40, 6), (1, 5, 9), (2, 60, 3), (3, 80, 2)])
def test_the_sup_norm_on_scattered_points(dim, count, degree):
    rng = np.random.default_rng(dim)
    points = rng.uniform(-1, 1, (count, dim))
    marginal, values = sj.Empirical(points, 10 ** (-200 * rng.random(count))), abs(points).sum(axis=1)
    best = sj.best_polynomial(lambda x: abs(x).sum(), degree, marginal, "sup")
    least = by_highs(sj.Basis.chebyshev(-np.ones(dim), 1).features(points, degree), values)
    assert (best.error, best.lower_bound) == pytest.approx((least, least), abs=1e-8)


@pytest.mark.parametrize("norm", ["l1", "l2", "sup"])
@pytest.mark.slow
def test_the_least_error_has_a_derivative_in_the_rate(norm):
    def least(rate):
        return sj.optimal_error(sj.bit_flip(sj.Halfspace(np.ones(41), 2.0), rate), 3, sj.Hypercube(41), norm)

    difference = float(least(0.1 + 1e-6) - least(0.1 - 1e-6)) / 2e-6
    assert jax.grad(least)(0.1) == pytest.approx(difference, rel=1e-6)
    with jax.enable_x64(False):
        assert jax.jit(jax.vmap(jax.grad(least)))(jnp.array([0.1]))[0] == pytest.approx(difference, rel=1e-3)


def test_curves_sweep_the_rate_and_stop_at_the_number_of_bits():
    curves = sj.error_curve(sj.Parity(5), sj.Hypercube(5), rate=[0.0, 0.25], norm="l2")
    assert (curves.parameter, curves.values, curves[0].degrees[-1]) == ("rate", [0.0, 0.25], 5)
    assert curves[1].errors["best"][:5] == pytest.approx(0.5**5)
    sweep = sj.least_degree(sj.Parity(5), 0.1, sj.Hypercube(5), rate=[0.1, 0.25])
    assert sweep.degrees.tolist() == [5, 0]


def test_gaussian_smoothing_comes_before_the_reduction():
    curve = sj.error_curve(sj.Halfspace(np.ones(100), 0.0), sj.Hypercube(100), sigma=0.5, degrees=[3])
    smoothed = sj.Symmetric([math.erf((2 * j - 100) / 5 / 2**0.5) for j in range(101)])
    assert curve.errors["best"] == pytest.approx(sj.best_polynomial(smoothed, 3, sj.Hypercube(100)).error)


def test_a_smoothed_parity_is_a_multiple_of_itself_on_the_cube():
    curve = sj.error_curve(sj.Parity(64), sj.Hypercube(64), sigma=0.5, degrees=[63])
    assert curve.errors["best"] == pytest.approx(math.erf(2**0.5) ** 64)


def test_a_gradient_reaches_what_a_junta_closes_over():
    def least(c):
        return sj.optimal_error(sj.Embedded(lambda x: c * x[0] * x[1], np.eye(2, 99)), 1, sj.Hypercube(99))

    assert jax.grad(least)(-2.0) == pytest.approx(-1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sj.Hypercube(3, bias=1), "strictly between"),
        (lambda: jax.grad(lambda b: sj.optimal_error(majority(3), 1, sj.Hypercube(3, b)))(0.3), "concrete"),
        (lambda: sj.Symmetric([1.0]), "at least two"),
        (lambda: sj.Symmetric([0, np.inf]), "finite"),
        (lambda: sj.best_polynomial(majority(5), 1, sj.Hypercube(6)), "dimension 5"),
        (lambda: sj.best_polynomial(sj.Halfspace(np.arange(40), 0), 1, sj.Hypercube(40)), "too many"),
        (lambda: sj.best_polynomial(jnp.sum, 1, sj.Hypercube(40)), "too many"),
        (lambda: sj.error_curve(majority(5), sj.Hypercube(5), rate=0.1, sigma=0.1), "not both"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
