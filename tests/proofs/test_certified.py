"""``best_polynomial(..., certify=True)`` against closed forms, and against mpmath."""

import functools
import itertools
import operator

import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest

import smoothjax as sj
from smoothjax.best.certified.densities import Certifier
from smoothjax.best.fitter import Fitter
from smoothjax.best.targets import reduced


def fitter(fn, norm):
    return Fitter(reduced(fn, (-1, 1)), norm, 1.0, 0)


@pytest.mark.parametrize(
    ("fn", "degree", "marginal", "norm", "least"),
    [
        (jnp.abs, 2, (-1, 1), "sup", 1 / 8),
        (lambda x: x**9, 8, (1, 5), "sup", 2.0),
        (lambda x: 1 / (x - 1.25), 6, (-1, 1), "sup", 0.5**6 / (1.25**2 - 1)),
        (lambda x: x**5, 4, sj.UniformBall(1), "l1", 2.0**-5),
        (jnp.sqrt, 1, (0, 1), "l2", 1 / mp.sqrt(450)),
        (jnp.sign, 1, (-1, 1), "l2", 1 / 2),
    ],
)
def test_the_certificate_brackets_the_known_least_error(fn, degree, marginal, norm, least):
    best = sj.best_polynomial(fn, degree, marginal, norm, certify=True)
    assert best.evidence == best.estimate.evidence == "certified" and best.resolution == 0
    assert least * (1 - 1e-9) < best.lower_bound <= least <= best.estimate.high < least * (1 + 1e-9)


@pytest.mark.parametrize(
    ("fn", "degree", "norm", "side", "least"),
    [
        (jnp.abs, 2, "sup", "above", 1 / 4),
        (jnp.abs, 2, "l1", "above", 3**-0.5 - 1 / 2),  # by the Gauss rule with two nodes
        (lambda x: x**4, 3, "l1", "below", 4 / 45),
    ],
)
def test_a_side_is_certified_too(fn, degree, norm, side, least):
    best = sj.best_polynomial(fn, degree, (-1, 1), norm, side=side, certify=True)
    assert least * (1 - 1e-6) < best.lower_bound <= least <= best.estimate.high < least * (1 + 1e-6)


def test_a_polynomial_is_moved_off_a_needle_that_crosses_it():
    blind = fitter(jnp.abs, "l1")(2, side="above")
    fit = Certifier(fitter(lambda x: abs(x) + jnp.exp(-((x * 1e9 - 1) ** 2)), "l1"), 2, (-1, 1), "above")(
        blind
    )
    assert float(blind.polynomial([1e-9])) < 1 < float(fit.polynomial([1e-9]))


@mp.workdps(30)
def test_the_interval_holds_the_error_at_a_jump():
    best = sj.best_polynomial(sj.Halfspace([1.0], 0.25), 3, (-1, 1), certify=True)

    def p(x):
        return sum(c * mp.sqrt(2 * k + 1) * mp.legendre(k, x) for k, c in enumerate(best.polynomial.coef))

    series = best.polynomial.to_numpy()
    roots = [r.real for level in (-1, 1) for r in (series - level).roots() if abs(r) < 1]
    error = mp.quad(lambda x: abs(mp.sign(x - 0.25) - p(x)), sorted([-1, 0.25, 1, *roots])) / 2
    assert best.estimate.low <= error <= best.estimate.high < best.lower_bound + 1e-7


@pytest.mark.parametrize(("norm", "size"), [("sup", 1.0), ("l1", 1e-9 * float(mp.sqrt(mp.pi)) / 2)])
def test_a_needle_that_the_fit_misses_is_in_the_certified_error(norm, size):
    def with_needle(x):
        return x**2 + jnp.exp(-(((x - 0.123456789) / 1e-9) ** 2))

    blind = fitter(lambda x: x**2, norm)(2)
    fit = Certifier(fitter(with_needle, norm), 2, (-1, 1))(blind)
    assert fit.error.low == pytest.approx(size, rel=1e-4) == fit.error.high and fit.lower_bound < size


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((jnp.abs, 2, sj.Gaussian(1), "l2"), "not proved to be bounded"),
        ((jnp.abs, 2, sj.Laplace(1)), "needs an interval"),
        ((jnp.abs, 2, sj.Gaussian(1)), "not proved to be bounded"),
        ((sj.Ball([0.0, 0.0], 1.0), 2, sj.Gaussian(2)), "one direction"),
        ((sj.Halfspace([1.0, 1.0], 0.0), 2, sj.Gaussian(2, covariance=np.eye(2) + 1)), "no covariance"),
        ((jnp.abs, 201, (-1, 1)), "at most 200"),
        ((jnp.log, 2, (0, 1)), "undefined at x = 0"),
        ((lambda x: jnp.convolve(x, x), 2, (0, 1)), "convolve"),
    ],
)
def test_what_cannot_be_certified_is_refused(arguments, words):
    with pytest.raises(ValueError, match=words):
        sj.best_polynomial(*arguments, certify=True)


@pytest.mark.parametrize("side", ["above", "below"])
def test_a_one_sided_error_at_the_level_of_rounding_is_certified(side):
    best = sj.best_polynomial(jnp.exp, 14, (-1, 1), side=side, certify=True)
    assert best.evidence == "certified" and 0 <= best.lower_bound <= best.estimate.high < 1e-13


def normal_error(best, f, jumps, mean=0.0, scale=1.0):
    """E|f - p| by mpmath, for a function of the polynomial's own coordinate."""
    p = best.polynomial.replace(basis=best.polynomial.basis.replace(frame=None))
    center, width = mp.mpf(p.basis.center.item()), mp.mpf(p.basis.scale.item()) * mp.sqrt(2)
    coef = [c / mp.sqrt(2**k * mp.factorial(k)) for k, c in enumerate(p.coef)]

    def residual(x):
        return f(x) - sum(c * mp.hermite(k, (x - center) / width) for k, c in enumerate(coef))

    cuts = [x for x in best.witness.cuts if all(abs(x - at) > 1e-6 for at in jumps)]
    brackets = [(x - 1e-7, x + 1e-7) for x in cuts if residual(x - 1e-7) * residual(x + 1e-7) < 0]
    edges = [-30, *sorted([*jumps, *(mp.findroot(residual, ends, "anderson") for ends in brackets)]), 30]
    pieces = (mp.linspace(a, b, 2 + int((b - a) / 4)) for a, b in itertools.pairwise(edges))
    return sum(
        abs(mp.quad(lambda x: residual(x) * mp.npdf(x, mean, scale), piece, method="gauss-legendre"))
        for piece in pieces
    )


def steps(jumps, first=-1):
    return lambda x: first * (-1) ** sum(x > at for at in jumps)


(X,) = sj.Polynomial.variables(1)
STRIPES = [(k - 3.5) / 2 for k in range(8)] + [2.0, 2.25, 2.5, 2.75, 3.0, 3.5]


@pytest.mark.parametrize(
    ("fn", "degree", "marginal", "exact"),
    [
        (sj.Halfspace([3.0], 1.0), 5, sj.Gaussian(1), lambda: ([mp.mpf(1) / 3], -1)),
        (sj.Slab([1.0], -1.0, 0.5), 4, sj.Gaussian(1, 2.0, mean=[0.25]), lambda: ([-1, 0.5], -1)),
        (sj.Halfspace(np.ones(50), 3.0), 3, sj.Gaussian(50), lambda: ([3 / mp.sqrt(50)], -1)),
        (sj.Ball([0.25], 1.0), 2, sj.Gaussian(1), lambda: ([-0.75, 1.25], -1)),
        (sj.PolynomialThreshold(X), 1, sj.Gaussian(1), lambda: ([0], -1)),
        (sj.PolynomialThreshold(X**3 - X), 3, sj.Gaussian(1), lambda: ([-1, 0, 1], -1)),  # a root at 5e-324
    ],
)
@mp.workdps(20)
def test_a_concept_under_the_gaussian(fn, degree, marginal, exact):
    best, (jumps, first) = sj.best_polynomial(fn, degree, marginal, certify=True), exact()
    mean = 0.0 if marginal.mean is None else marginal.mean.item()
    error = normal_error(best, steps(jumps, first), jumps, mean, float(marginal.scale))
    assert best.evidence == "certified" and best.lower_bound <= best.estimate.low <= error
    assert error <= best.estimate.high < best.lower_bound + 1e-10


@pytest.mark.slow
@mp.workdps(20)
def test_a_smoothed_union_of_many_intervals_under_the_gaussian():
    union = functools.reduce(operator.or_, [sj.Slab([1.0], a, b) for a, b in np.reshape(STRIPES, (-1, 2))])
    best = sj.best_polynomial(sj.gaussian_smooth(union, 0.5), 2, sj.Gaussian(1), certify=True)

    def smoothed(x):
        return -1 + sum(2 * (-1) ** k * mp.ncdf(x, at, 0.5) for k, at in enumerate(STRIPES))

    assert (
        best.lower_bound <= normal_error(best, smoothed, []) <= best.estimate.high < best.lower_bound + 1e-10
    )


@pytest.mark.slow
def test_a_constant_and_a_side_under_the_gaussian_have_closed_forms():
    far = sj.best_polynomial(sj.Halfspace([1.0], 3.0), 2, sj.Gaussian(1), certify=True)  # -1 is best
    assert far.lower_bound <= 2 * mp.ncdf(-3) <= far.estimate.high < far.lower_bound + 1e-13
    # Gauss's rule with the nodes 0 and +-sqrt(3) leaves at most 2/3 + 1/6 at and above 0.
    above = sj.best_polynomial(sj.Halfspace([1.0], 0.0), 5, sj.Gaussian(1), side="above", certify=True)
    assert above.lower_bound <= 2 / 3 <= above.estimate.high < above.lower_bound + 1e-7


@pytest.mark.parametrize(
    ("fn", "degree", "marginal", "place", "correlation", "width"),
    [
        (sj.Halfspace([1.0], 0.25), 30, sj.Gaussian(1), 0.25, 1, 1e-6),
        (sj.Halfspace([1.0], 1.0), 5, sj.Gaussian(1, covariance=[[4.0]]), 0.5, 1, 1e-6),
        (sj.Halfspace(np.ones(4), 2.0), 5, sj.Gaussian(4, mean=[3.0, -3, 1, 0]), 0.5, 1, 1e-6),
        (sj.gaussian_smooth(sj.Halfspace([1.0], 1.0), 3.0), 8, sj.Gaussian(1, 4.0), 0.2, 0.64, 1e-12),
    ],
)
@mp.workdps(30)
def test_l2_under_the_gaussian_is_the_tail_of_the_hermite_series(
    fn, degree, marginal, place, correlation, width
):
    def weight(k):
        return 8 * (mp.npdf(place) * mp.hermite(k - 1, place / mp.sqrt(2))) ** 2 / 2**k / mp.factorial(k)

    square = 1 - (1 - 2 * mp.ncdf(place)) ** 2 - sum(map(weight, range(1, degree + 1)))
    if correlation < 1:
        square = sum(weight(k) * correlation**k for k in range(degree + 1, 120))
    best = sj.best_polynomial(fn, degree, marginal, "l2", certify=True)
    assert best.lower_bound <= mp.sqrt(square) <= best.estimate.high < best.lower_bound + width


def test_in_l2_any_polynomial_gives_the_least_error_as_its_bound():
    search = Fitter(reduced(jnp.abs, (-1, 1)), "l2", 1.0, 0)
    fit = Certifier(search, 2, (-1, 1))(search(0))
    assert (fit.lower_bound, fit.error.low) == pytest.approx((192**-0.5, 12**-0.5), rel=1e-12)


def test_a_poor_witness_proves_no_more_than_the_truth_under_the_gaussian():
    search = Fitter(reduced(sj.Halfspace([1.0], 0.3), sj.Gaussian(1)), "l1", 1.0, 0)
    poor = search(1)
    poor = poor._replace(polynomial=poor.polynomial.replace(coef=np.append(poor.polynomial.coef, [0.0] * 4)))
    fit = Certifier(search, 5, sj.Gaussian(1))(poor)
    assert fit.lower_bound <= search(5).error.value < 0.9 * fit.error.low
