"""A real function of a few directions costs what those directions cost."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

import smoothjax as sj

W, X = np.random.default_rng(0).normal(size=(2, 50)) / 5
LENGTH, TAIL = np.linalg.norm(W), 1 / 4 - 1 / (2 * np.pi)  # of relu's spectrum, above degree 1


def ramp(t):
    return jnp.maximum(t[0], 0)


def relu(w):
    return sj.Embedded(ramp, w[None])


def test_a_ridge_function_is_a_problem_on_the_line():
    best = sj.best_polynomial(relu(W), 1, sj.Gaussian(50), "l2")
    assert (best.error, best.lower_bound) == pytest.approx([LENGTH * TAIL**0.5] * 2, rel=1e-10)
    assert best.polynomial(X) == pytest.approx(W @ X / 2 + LENGTH * norm.pdf(0))
    assert sj.spectrum(relu(W), 1, sj.Gaussian(50)).tail == pytest.approx(LENGTH**2 * TAIL)
    assert pickle.loads(pickle.dumps(relu(W)))(X) == pytest.approx(max(W @ X, 0))


@pytest.mark.slow
def test_its_smoothing_and_curve():
    spread = 0.5 * LENGTH
    smooth = spread * norm.pdf(W @ X / spread) + W @ X * norm.cdf(W @ X / spread)
    assert sj.gaussian_smooth(relu(W), 0.5)(X) == pytest.approx(smooth, rel=1e-9)
    options = {"sigma": 0.5, "degrees": [2], "methods": ["hermite", "best"]}
    on_line = sj.error_curve(lambda t: LENGTH * ramp(t), sj.Gaussian(1), **options).errors
    for method, errors in sj.error_curve(relu(W), sj.Gaussian(50), **options).errors.items():
        assert errors == pytest.approx(on_line[method], rel=1e-6)


@pytest.mark.slow
def test_gradients_in_the_weights():
    gradient = jax.grad(lambda w: sj.optimal_error(relu(w), 1, sj.Gaussian(50), "l2"))(W)
    assert gradient == pytest.approx(W / LENGTH * TAIL**0.5, abs=1e-7)
    gradient = jax.grad(lambda w: sj.gaussian_smooth(relu(w), 0.5)(X))(W)
    height = W @ X / (0.5 * LENGTH)
    assert gradient == pytest.approx(X * norm.cdf(height) + 0.5 * W / LENGTH * norm.pdf(height), abs=1e-7)


def test_bad_frames_are_refused():
    with pytest.raises(ValueError, match="independent"):
        sj.Embedded(ramp, np.ones((2, 5)))
    with pytest.raises(ValueError, match="must have 2 rows"):
        sj.Embedded(sj.gaussian_smooth(sj.Parity(2), 0.5), np.eye(3, 5))
