import numpy as np
import pytest
from reference import REFERENCE
from scipy import stats

import smoothjax as sj
from smoothjax.smoothing import boundary_distance


def test_behind_the_tip_of_a_wedge_the_distance_is_to_the_tip():
    wedge = sj.Intersection([[0.1, 1], [0.1, -1]], [0, 0])
    X = np.array([[-1.0, 0.0], [2.0, 0.0]])
    assert boundary_distance(wedge, X) == pytest.approx([1, 0.2 / np.hypot(0.1, 1)])
    assert sj.margin_error(wedge, X, [-1, 1], 0.5) == 0.5
    assert sj.margin_error(wedge, X, [1, 1], 0.1) == 0.5  # a misclassified row counts


def test_the_distance_to_an_ellipse_matches_a_scan_of_its_boundary():
    X, angles = np.random.default_rng(0).normal(size=(30, 2)), np.linspace(0, 2 * np.pi, 40_000)
    boundary = np.column_stack([2 * np.cos(angles), 0.5 * np.sin(angles)])
    scanned = np.linalg.norm(X[:, None] - boundary, axis=-1).min(axis=1)
    assert np.allclose(boundary_distance(sj.Ellipsoid([0, 0], [2, 0.5]), X), scanned, atol=1e-5)


def test_a_hyperplane_that_decides_nothing_is_no_boundary():
    first_only = sj.HalfspaceFunction(np.eye(2), np.zeros(2), [[-1, -1], [1, 1]])
    assert boundary_distance(first_only, [[3.0, 0.1]]) == pytest.approx([3])


def test_the_allowed_sigma_flips_the_worst_point_with_probability_eps():
    sigma = sj.sigma_for_margin(0.3, 0.01, dim=2)
    flips = sj.smoothed_error(sj.Ball([0, 0], 0.3), np.zeros((1, 2)), [1], sigma)
    assert flips == pytest.approx(0.01, rel=1e-9)
    sigma = sj.sigma_for_margin(0.3, 0.01, facets=100)
    assert 1 - (1 - 2 * stats.norm.sf(0.3 / sigma)) ** 50 == pytest.approx(0.00995, abs=1e-5)


def test_a_smoothed_marginal_matches_the_reference_and_its_sigma_is_nearly_tight():
    given, value = REFERENCE["smoothed_marginal.halfspace"]
    nodes, weights = np.polynomial.legendre.leggauss(80)
    x = 5 * given["tau"] * (nodes + 1)
    flips = (1 - sj.gaussian_smooth(sj.Halfspace([1.0], 0.0), given["sigma"])(x[:, None])) / 2
    density = 10 * given["tau"] * weights * stats.norm.pdf(x, scale=given["tau"])
    assert density @ flips == pytest.approx(value, rel=1e-11)
    sigma = sj.sigma_for_tau(1.0, 0.01, area_bound=stats.norm.pdf(0), dim=1)
    assert 0.00999 < np.arctan(sigma) / np.pi <= 0.01


@pytest.mark.slow
def test_the_search_for_opt_sigma_does_as_well_as_the_planted_halfspace():
    rng = np.random.default_rng(0)
    X, planted = rng.normal(size=(400, 3)), sj.Halfspace([1.0, -2.0, 0.5], 0.7)
    y = planted(X) * rng.choice([1, -1], 400, p=[0.9, 0.1])
    found = sj.smoothed_opt(sj.Halfspace([0.0, 0.0, 1.0], 0.0), X, y, 0.2, restarts=1)
    assert found.upper_bound <= sj.smoothed_error(planted, X, y, 0.2)
    slack = y * (X @ found.concept.normal - found.concept.offset) / np.linalg.norm(found.concept.normal)
    assert found.upper_bound == pytest.approx(stats.norm.sf(slack / 0.2).mean())
    assert "upper bound" in repr(found)


def test_labels_other_than_signs_are_refused():
    with pytest.raises(ValueError, match="only -1 and \\+1"):
        sj.smoothed_error(sj.Parity(1), [[1.0], [2.0]], [0, 1], 1.0)
