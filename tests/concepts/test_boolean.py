import jax
import numpy as np
import pytest
from scipy import integrate, stats

import smoothjax as sj

phi, Phi = stats.norm.pdf, stats.norm.cdf
DISC, RIGHT, UP = sj.Ball([0.0, 0.0], 1.2), sj.Halfspace([2.0, 0.0], 0.0), sj.Halfspace([0.0, 1.0], 0.5)
BAND, CORNER = sj.Slab([1.0, 1.0], -np.inf, 1.0), sj.Box([-1.0, 0.0], [1.0, np.inf])


@pytest.mark.parametrize("f", [DISC, RIGHT, ~BAND, RIGHT | UP])
@pytest.mark.parametrize("g", [UP, CORNER, ~sj.Parity(2)])
def test_values_and_jumps_follow_the_logic_on_the_boundaries_too(f, g):
    x = np.stack(np.meshgrid(*[np.arange(-2, 2.1, 0.5)] * 2), axis=-1).reshape(-1, 2)
    origin, steps = np.array([0.3, 0.2]), np.random.default_rng(0).normal(size=(81, 2))
    for h, rule in ((f & g, np.minimum), (f | g, np.maximum)):
        assert np.array_equal(h(x), rule(f(x), g(x))) and h.resolution == 0
        start, times, jumps = h.jumps(origin, steps)
        for t in (-2.1, -0.3, 0.7):
            assert np.array_equal(start + np.sum(jumps * (t > times), axis=1), h(origin + t * steps))


def test_halfspaces_keep_their_closed_forms():
    x = np.array([0.3, 0.1])
    right, up = Phi((x - [0.0, 0.5]) / 0.6)
    assert isinstance(RIGHT & UP & BAND, sj.Intersection) and isinstance(RIGHT | UP, sj.HalfspaceFunction)
    assert sj.gaussian_smooth(RIGHT | ~UP, 0.6)(x) == pytest.approx(1 - 2 * (1 - right) * up, abs=1e-13)
    assert sj.gaussian_smooth(~RIGHT, 0.6)(x) == pytest.approx(1 - 2 * right, abs=1e-15)
    assert ~~DISC is DISC and sj.surface_area(~DISC) == pytest.approx(1.2 * np.exp(-0.72))


def test_a_thin_distant_shell_on_the_line_is_not_missed():
    shell = sj.Ball([0.0], 3 + 1e-9) & ~sj.Ball([0.0], 3.0)
    assert sj.surface_area(shell) == pytest.approx(4 * phi(3), rel=1e-8)
    assert sj.surface_area(sj.Ball([0.0], 3.0) & ~sj.Ball([0.0], 3.0)) < 1e-15
    assert float(sj.best_polynomial(shell, 0, (-4, 4)).error) == pytest.approx(5e-10, rel=1e-5)


@pytest.mark.slow
def test_a_half_disc_has_its_smoothing_and_an_area_whose_slope_counts_the_corners():
    def half(radius):
        return sj.Ball(np.zeros(2), radius) & RIGHT

    smoothed = sj.gaussian_smooth(half(1.2), 1.0, with_error=True)(np.zeros(2))
    assert abs(smoothed.value + np.exp(-0.72)) < smoothed.error < 2e-3
    area, slope = jax.jit(jax.value_and_grad(lambda r: sj.surface_area(half(r), samples=4096)))(1.2)
    assert area == pytest.approx(0.6 * np.exp(-0.72) + phi(0) * integrate.quad(phi, -1.2, 1.2)[0], rel=5e-3)
    assert slope == pytest.approx(-0.22 * np.exp(-0.72) + 2 * phi(0) * phi(1.2), abs=2e-3)


def test_a_combination_costs_what_its_parts_span():
    rng = np.random.default_rng(0)
    f = sj.Embedded(DISC, np.eye(2, 40)) | sj.Halfspace(rng.normal(size=40), 1.0)
    (inner, frame), x = f.reduce(), rng.normal(size=(81, 40))
    assert (f.intrinsic_dim, inner.dim) == (3, 3) and np.array_equal(f(x), inner(x @ frame.T))
    assert sj.surface_area_bound(f) == pytest.approx(np.exp(-0.5) + phi(0))


def test_only_concepts_of_one_dimension_combine():
    with pytest.raises(ValueError, match="different dimensions: 2 and 1"):
        DISC & sj.Parity(1)
    with pytest.raises(TypeError, match="unsupported operand"):
        DISC | 1
