import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.polynomial import chebyshev, legendre
from reference import cases
from scipy.special import factorial, ndtr
from scipy.stats import norm

import smoothjax as sj
from smoothjax.core import adaptive
from smoothjax.paper.constructions.bounds import METHODS, proved_error
from smoothjax.paper.constructions.every_degree import values_by_degree
from smoothjax.paper.constructions.exact import exact_errors_by_degree

HALFSPACE = sj.Halfspace([1.0], 0.3)
NODES, WEIGHTS = legendre.leggauss(96)
BOX = sj.Box([-0.3, -1.0], [0.5, 0.2])


def target(x):
    return 2 * ndtr(x - 0.3) - 1


def sweep(method, alpha):
    return values_by_degree(method, HALFSPACE, 1.0, alpha * NODES[:, None], 220, alpha)


def box_by_quadrature(x, z, rho, terms):
    """Eq. (3) as written: twice the integral over the box, less the integral over the plane."""

    def integral(low, high):
        axes = [(a + b) / 2 + (b - a) / 2 * NODES for a, b in zip(low, high, strict=True)]
        s = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        exponent = s @ x / rho - x @ x / (2 * rho**2)
        q = sum(exponent**j / factorial(j) for j in range(terms))
        return WEIGHTS @ (q * norm.pdf(s).prod(-1)) @ WEIGHTS * np.prod((high - low) / 2)

    center = np.sqrt(1 - rho**2) * z
    return 2 * integral((BOX.low - center) / rho, (BOX.high - center) / rho) - integral(
        *np.outer([-12, 12], [1, 1])
    )


@pytest.mark.parametrize(("given", "value"), cases("pz."))
@pytest.mark.slow
def test_reference_values(given, value):
    f, x = sj.Halfspace([1.0], given["b"]), [given["x"]]
    if "m" in given:
        method, p = "taylor", sj.taylor_polynomial(f, [given["z"]], given["rho"], given["m"])
    else:
        method, p = "hermite", sj.hermite_polynomial(f, [given["z"]], given["rho"], given["D"])
    assert p.degree == given.get("D", 2 * given.get("m", 0) - 2)
    assert p(x) == pytest.approx(value, rel=1e-12)
    smoothed = 2 * ndtr((x[0] + np.sqrt(0.75) * given["z"] - given["b"]) / given["rho"]) - 1
    exact = exact_errors_by_degree(method, f, [given["z"]], given["rho"], x, p.degree)
    assert exact.value[-1] + smoothed == pytest.approx(value, rel=1e-13)


@pytest.mark.slow
def test_eq3_in_two_dimensions_and_its_expansion():
    z, x = np.array([0.2, -0.4]), np.array([0.4, 0.3])
    p, truth = sj.taylor_polynomial(BOX, z, 0.6, 4), box_by_quadrature(x, z, 0.6, 4)
    assert p(x) == pytest.approx(truth, rel=1e-11)
    expanded = p.expand(0.5)
    assert expanded.degree == 6
    assert expanded(x) == pytest.approx(truth, rel=1e-11)


def test_a_low_degree_keeps_its_value_where_the_padding_overflows():
    x = np.array([3e3, -2e3])
    truth = box_by_quadrature(x, np.zeros(2), 1.0, 2)
    with jax.enable_x64(False):
        assert sj.taylor_polynomial(BOX, [0.0, 0.0], 1.0, 2)(x) == pytest.approx(truth, rel=1e-5)


def test_eq3_sees_every_coordinate_unless_the_concept_is_embedded():
    line = target(0.0)
    plane = sj.taylor_polynomial(sj.Halfspace([1.0, 0.0], 0.3), [0.0, 0.0], 1.0, 4)([0.0, 1.0])
    assert plane == pytest.approx(line * (1 - 1 / 2 + 5 / 8 - 13 / 48), rel=1e-12)  # E q_4(X) at alpha = 1
    embedded = sj.taylor_polynomial(sj.Embedded(HALFSPACE, np.eye(1, 10_000)), np.zeros(10_000), 1.0, 4)
    assert embedded(1 - np.eye(10_000)[0]) == pytest.approx(line, rel=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_sweeps_obey_the_proved_bounds_and_report_their_rounding(method):
    for alpha in (1.0, 2.0, 4.0, 6.0):
        found, x = sweep(method, alpha), alpha * NODES[:, None]
        error = np.asarray(found.value) - target(x)
        assert np.all(
            abs(error) <= proved_error(method, alpha, np.arange(221)) + np.asarray(found.error) + 1e-15
        )
        if method != "chebyshev":
            exact = exact_errors_by_degree(method, HALFSPACE, [0.0], 1.0, x[::19], 220)
            assert np.all(
                abs(error[::19] - exact.value) <= np.asarray(found.error)[::19] + exact.error + 1e-15
            )


@pytest.mark.parametrize(
    ("method", "alpha", "degrees"),
    [
        ("taylor", 1.0, [14, 24]),
        ("taylor", 2.0, [36, 52]),
        ("taylor", 4.0, [132, 154]),
        ("taylor", 8.0, [536, 558]),
        ("hermite", 1.0, [5, 10]),
        ("hermite", 2.0, [12, 20]),
        ("hermite", 4.0, [40, 52]),
        ("hermite", 8.0, [163, 178]),
        ("chebyshev", 1.0, [4, 8]),
        ("chebyshev", 2.0, [7, 12]),
        ("chebyshev", 4.0, [11, 20]),
        ("chebyshev", 8.0, [21, 36]),
    ],
)
def test_the_manuals_degrees_that_reach_1e_3_and_1e_6(method, alpha, degrees):
    x = alpha * NODES[:, None]
    if method == "chebyshev" or alpha < 5:
        errors = np.asarray(sweep(method, alpha).value) - target(x)
    else:
        errors = exact_errors_by_degree(method, HALFSPACE, [0.0], 1.0, x, 600).value
    mean = WEIGHTS @ abs(errors) / 2
    assert [np.flatnonzero(mean > eps).max() + 1 for eps in (1e-3, 1e-6)] == degrees


def test_chebyshev_is_the_truncated_series_even_for_a_steep_function():
    p = sj.chebyshev_polynomial(HALFSPACE, [0.0], 1.0, 12, 100.0)
    series = chebyshev.chebinterpolate(lambda t: target(100 * t), 2000)[:13]
    np.testing.assert_allclose(p.expand().to_numpy().coef, series, atol=1e-12)


def test_chebyshev_in_a_subspace_obeys_its_bound():
    frame, z = np.array([[0.6, 0.0, 0.8], [0.0, 1.0, 0.0]]), np.array([0.2, -0.4, 0.1])
    x = np.random.default_rng(0).uniform(-0.5, 0.5, (50, 3))
    p = sj.chebyshev_polynomial(sj.Embedded(BOX, frame), z, 0.6, 16, 1.0)
    inner = (x + 0.8 * z) @ frame.T
    truth = 2 * np.prod(ndtr((BOX.high - inner) / 0.6) - ndtr((BOX.low - inner) / 0.6), axis=1) - 1
    assert abs(p(x) - truth).max() < proved_error("chebyshev", 1 / 0.6, 16, dim=2) < 1e-3


@pytest.mark.parametrize("method", METHODS)
def test_nearby_degrees_share_a_trace_and_have_the_values_of_their_own(method):
    traces = []

    class Counted(sj.Box):
        def _intervals(self, *args):
            traces.append(method)
            return super()._intervals(*args)

    def build(size):
        radius = [1.0] * (method == "chebyshev")
        return getattr(sj, f"{method}_polynomial")(Counted([-0.3], [0.5]), [0.2], 0.6, size, *radius)

    x = NODES[::19, None]
    build(2)(x)
    count, values = len(traces), [build(size)(x) for size in range(3, 14)]
    assert len(traces) == count > 0
    unpadded = adaptive(lambda p: jax.jit(lambda x: p(x))(x))(build(7))
    np.testing.assert_allclose(values[4], unpadded, rtol=1e-13)


def test_32_bits_give_the_value_or_refuse():
    with jax.enable_x64(False):
        p = sj.hermite_polynomial(HALFSPACE, [0.0], 1.0, 150)
        near = p([3.0], with_error=True)
        assert abs(near.value - target(3.0)) < near.error < 1e-4
        assert p([4.2]) == pytest.approx(target(4.2), abs=0.005)  # the manual's limit is 4.25
        with pytest.raises(sj.PrecisionError, match="64 bits"):
            p([6.0])
        assert np.isnan(jax.jit(lambda p, x: p(x))(p, jnp.array([6.0])))


@adaptive
def test_a_short_eq3_has_a_derivative_far_out_in_32_bits():
    def value(x):  # g_0 (1 - x^2 / 2) + g_1 x, although the later terms of the series overflow
        return sj.taylor_polynomial(HALFSPACE, [0.0], 1.0, 2)(x)

    with jax.enable_x64(False):
        (found,) = jax.jit(jax.grad(value))(np.array([50.0]))
    assert found == pytest.approx(2 * norm.pdf(0.3) - 50 * target(0.0), rel=1e-5)


def test_64_bits_refuse_eq3_where_it_cancels_and_chebyshev_far_outside_its_radius():
    with pytest.raises(sj.PrecisionError, match="chebyshev_polynomial"):
        sj.taylor_polynomial(HALFSPACE, [0.0], 1.0, 290)([8.0])
    with pytest.raises(sj.PrecisionError, match="raise radius"):
        sj.chebyshev_polynomial(HALFSPACE, [0.0], 1.0, 220, 1.0)([2.0])


@pytest.mark.parametrize(
    "build",
    [
        lambda f, z, rho: sj.taylor_polynomial(f, z, rho, 40),
        lambda f, z, rho: sj.chebyshev_polynomial(f, z, rho, 24, 1.0),
    ],
)
@pytest.mark.slow
def test_gradients_in_every_argument(build):
    @jax.jit
    def value(v):
        return build(sj.Halfspace([1.0], v[0]), v[1:2], v[2])(v[3:])

    def truth(v):
        return 2 * jax.scipy.special.ndtr((v[3] + jnp.sqrt(1 - v[2] ** 2) * v[1] - v[0]) / v[2]) - 1

    check_grads(value, (jnp.array([0.3, 0.4, 0.5, 0.6]),), order=1, modes=["rev"], eps=1e-6)
    gradient = jax.grad(value)
    for v in ([0.2, -0.4, 0.5, 0.7], [0.2, -0.4, 0.5, 0.0]):
        np.testing.assert_allclose(gradient(jnp.array(v)), jax.jit(jax.grad(truth))(jnp.array(v)), rtol=1e-8)
    slope = 2 * norm.pdf(0.3)
    np.testing.assert_allclose(
        gradient(jnp.array([0.2, 0, 1, 0.5])), slope * np.array([-1, 0, -0.3, 1]), atol=1e-8
    )


def test_a_sampled_concept_has_an_interval_and_a_limit():
    f = sj.Intersection(np.vstack([np.eye(2), -np.eye(2)]), np.append(BOX.low, -BOX.high))
    z, x = np.array([0.2, -0.4]), np.array([0.4, 0.3])
    p = sj.taylor_polynomial(f, z, 0.6, 4, with_error=True)
    found = p(x)
    assert found.evidence == "statistical"
    assert abs(found.value - box_by_quadrature(x, z, 0.6, 4)) < found.error < 0.01
    with pytest.raises(sj.PrecisionError, match="sampling"):
        p(4 * x)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sj.taylor_polynomial("sign", [0.0], 0.5, 3), "must be a concept or a JAX function"),
        (lambda: sj.taylor_polynomial(HALFSPACE, [0.0, 1.0], 0.5, 3), r"z must have shape \(1,\)"),
        (lambda: sj.taylor_polynomial(HALFSPACE, [0.0], 0.0, 3), "rho must be positive"),
        (lambda: sj.taylor_polynomial(HALFSPACE, [0.0], 1.5, 3), "between 0 and 1"),
        (lambda: sj.taylor_polynomial(HALFSPACE, [0.0], 0.5, 0), "terms must be at least 1"),
        (lambda: sj.taylor_polynomial(HALFSPACE, [0.0], 0.5, 3)([np.nan]), "x must be finite"),
        (lambda: sj.hermite_polynomial(HALFSPACE, [0.0], 0.5, 10**6), "limit"),
        (lambda: sj.chebyshev_polynomial(HALFSPACE, [0.0], 0.5, 3, -1.0), "radius must be positive"),
        (lambda: sj.chebyshev_polynomial(sj.Parity(12), np.zeros(12), 0.5, 8, 1.0), "grid"),
        (lambda: exact_errors_by_degree("taylor", BOX, [0.0, 0.0], 0.5, [0.0, 0.0], 3), "one variable"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_options_of_the_wrong_type_or_without_effect():
    with pytest.warns(UserWarning, match="no effect"):
        sj.hermite_polynomial(HALFSPACE, [0.0], 0.5, 3, samples=100)
    with pytest.raises(ValueError, match="seed"):
        sj.hermite_polynomial(HALFSPACE, [0.0], 0.5, 3, seed="banana")
    with pytest.raises(ValueError, match="True or False"):
        sj.taylor_polynomial(HALFSPACE, [0.0], 0.5, 3, with_error="no")
