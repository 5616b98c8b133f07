import jax
import jax.numpy as jnp
import numpy as np
import pytest
from reference import REFERENCE, cases
from scipy import stats

import smoothjax as sj

SHAPES = {
    "gsa.halfspace": lambda b: sj.Halfspace([3, 4], 5 * b),
    "gsa.slab": lambda a, b: sj.Slab([3, 4], 5 * a, 5 * b),
    "gsa.ball.k2": lambda k, r: sj.Ball(np.zeros(k), r),
    "gsa.ball.k10": lambda k, r: sj.Ball(np.zeros(k), r),
    "gsa.cube.k10": lambda k, a: sj.Box(np.full(k, -a), np.full(k, a)),
    "gsa.wedge": lambda b1, b2, c: sj.Intersection([[1, 0], [c, np.sqrt(1 - c * c)]], [-b1, -b2]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_surface_areas_match_the_reference_and_respect_their_bound(name):
    given, value = REFERENCE[name]
    f = SHAPES[name](**given)
    assert sj.surface_area(f) == pytest.approx(value, rel=1e-11)
    assert sj.surface_area_bound(f) >= value - 1e-15


@pytest.mark.parametrize(("given", "value"), cases("lemma12.halfspace"))
def test_noise_sensitivity_matches_the_reference(given, value):
    f = sj.Halfspace([1.0], given["b"])
    assert sj.noise_sensitivity(f, given["rho"]) == pytest.approx(value, rel=1e-12)


def test_the_area_of_a_halfspace_has_the_slope_of_the_density():
    slope = jax.grad(lambda offset: sj.surface_area(sj.Halfspace([1.0], offset)))(0.5)
    assert slope == pytest.approx(-0.5 * stats.norm.pdf(0.5))


def test_sampled_areas_cover_the_truth():
    square = sj.CustomConcept(lambda x: jnp.where(jnp.abs(x).max() <= 1, 1, -1), 2)
    truth = 4 * stats.norm.pdf(1) * (2 * stats.norm.cdf(1) - 1)
    runs = [sj.surface_area(square, with_error=True, samples=1024, seed=seed) for seed in range(60)]
    assert sum(run.low <= truth <= run.high for run in runs) >= 57
    assert np.mean([run.value for run in runs]) == pytest.approx(truth, abs=0.004)
    assert np.median([run.error for run in runs]) < 0.03


def test_a_custom_concept_must_declare_its_bound():
    def step(x):
        return jnp.sign(x[0])

    assert sj.surface_area_bound(sj.CustomConcept(step, 1, area_bound=0.4)) == 0.4
    with pytest.raises(ValueError, match="declare it"):
        sj.surface_area_bound(sj.CustomConcept(step, 1))
