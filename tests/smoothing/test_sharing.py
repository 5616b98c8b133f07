"""Points that share a search for the boundary, and searches that need no fine grid."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import smoothjax as sj
from smoothjax.concepts.real import as_function
from smoothjax.core import adaptive
from smoothjax.integrate.sample import sobol_cells

X = np.random.default_rng(0).uniform(-1, 1, (40, 2))


def disc(radius=0.7):
    return sj.CustomConcept(lambda x: jnp.sign(radius**2 - x @ x), 2)


def truth(x, sigma, radius=0.7):
    return 2 * stats.ncx2.cdf((radius / sigma) ** 2, 2, np.sum(x**2, -1) / sigma**2) - 1


def test_shared_lines_cover_the_truth_about_as_narrowly_as_a_points_own():
    g = sj.gaussian_smooth(disc(), 0.5, with_error=True, samples=1024)
    together, alone = g(X), np.array([g(x).error for x in X])
    assert np.all(abs(together.value - truth(X, 0.5)) <= together.error)
    assert together.error.mean() < 1.25 * alone.mean()


def test_a_derived_concept_shares_and_a_stray_row_harms_no_other():
    f = ~sj.Embedded(disc().translate([0.3, 0.0]), np.eye(2, 3))
    rows = np.column_stack([X - [0.3, 0.0], X[:, 0]])
    rows[:2, 0] = np.nan, -1e30
    with pytest.raises(ValueError, match="a point is not finite"):
        sj.gaussian_smooth(f, 0.5, samples=1024)(rows)
    rows[0, 0] = -1e30
    found = sj.gaussian_smooth(f, 0.5, with_error=True, samples=1024)(rows)
    assert np.all(abs(found.value - np.append([1, 1], -truth(X[2:], 0.5))) <= found.error)
    assert found.error[2:].max() < 0.01


class OwnSmoothing(sj.Concept):
    """Its `smooth` is not that of its sign, so that a test can tell which was taken."""

    dim = 2

    def sign(self, x):
        return jnp.where(x[0] >= 0, 1.0, -1.0)

    def smooth(self, x, sigma, lines):
        return jnp.tanh(x[1]), 0.0


def test_a_subclass_keeps_its_own_smoothing_at_many_points():
    assert np.allclose(sj.gaussian_smooth(~OwnSmoothing(), 0.5)(X), -np.tanh(X[:, 1]))


@pytest.mark.slow
@adaptive
def test_gradients_pass_through_shared_lines_in_blocks():
    rows = np.random.default_rng(1).uniform(-1, 1, (150, 2))

    def total(family, x, sigma, radius):
        return sj.gaussian_smooth(family(radius), sigma)(x).mean()

    found, exact = (
        jax.jit(jax.grad(lambda *args, f=f: total(f, *args), (0, 1, 2)))(rows, 0.5, 0.7)
        for f in (disc, lambda radius: sj.Ball(np.zeros(2), radius))
    )
    assert np.allclose(150 * found[0], 150 * exact[0], atol=3e-3)
    assert np.allclose(found[1:], exact[1:], rtol=3e-3)


def test_gradients_in_one_small_array_outside_jit():
    def value(x):
        return sj.gaussian_smooth(sj.Halfspace([3.0, 4.0], 1.0), 0.5)(x)

    slopes = 2 * stats.norm.pdf(X @ [0.6, 0.8], 0.2, 0.5)[:, None] * [0.6, 0.8]
    assert np.allclose(jax.grad(value)(X[0]), slopes[0], rtol=1e-12)
    assert np.allclose(jax.vmap(jax.grad(value))(X), slopes, rtol=1e-12)
    p = sj.hermite_polynomial(sj.Halfspace([1.0], 0.0), [0.0], 0.5, 1)  # its program returns a flag too
    assert jax.grad(p)(np.array([0.1])) == pytest.approx([2 * stats.norm.pdf(0, 0, 0.5)])


@pytest.mark.parametrize(
    ("fn", "needs_grid"),
    [
        (lambda x: jnp.abs(x).max() < 1, False),
        (lambda x: jnp.sqrt(x @ x) < 1, False),
        (lambda x: x[0] ** 3 < x[1], True),
        (lambda x: jnp.tan(x[0]), True),
        (lambda x: jnp.floor(x[0]), True),
        (lambda x: jnp.tanh(x).sum() < 1, True),
        (lambda x: jax.lax.reduce_window(jnp.tanh(x), 0.0, jax.lax.add, (2,), (1,), "VALID") < 1, True),
    ],
)
def test_only_levels_that_turn_at_most_once_do_without_a_fine_grid(fn, needs_grid):
    assert as_function(fn, 2)._boundary().needs_grid == needs_grid


@pytest.mark.parametrize("count", [1, 8, 1024])
def test_sobol_points_in_the_plane_are_scipys(count):
    assert np.array_equal(sobol_cells(count, 2) / count, stats.qmc.Sobol(2, scramble=False).random(count))
