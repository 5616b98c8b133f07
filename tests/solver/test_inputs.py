"""Bad requests get their cause, and oversized ones a refusal before any row is read."""

import numpy as np
import pytest
import scipy.sparse
from jax.tree_util import Partial

import smoothjax as sj
from smoothjax.solver import FeatureRows

A, y = np.arange(8.0).reshape(4, 2), np.array([1.0, -1, 1, 1])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"A": np.where(A == 5, np.nan, A)}, r"A\[2, 1\] is not"),
        ({"A": np.where(A == 5, np.inf, A), "weights": [1, 1, 0, 1]}, r"A\[2, 1\] is not"),
        ({"A": A * [1, 1e200]}, "column 1 .* rescale"),
        ({"A": A * [1e-200, 1]}, "column 0 .* rescale"),
        ({"A": A[:, 0]}, "must be a matrix"),
        ({"A": A[:0], "y": y[:0]}, "at least one row"),
        ({"A": A * 1j}, "complex"),
        ({"A": [["a", "b"]]}, "real numbers"),
        ({"A": scipy.sparse.csr_array(A)}, "dense"),
        ({"y": y[:3]}, r"one entry for each row of A \(4\)"),
        ({"y": [1, 2, np.inf, 3]}, r"y\[2\] is inf"),
        ({"y": [1, 0, 1, 1], "loss": "hinge"}, r"hinge loss, but y\[1\] is 0"),
        ({"weights": [1, -1, 1, 1]}, r"weights\[1\] is -1"),
        ({"penalty": -1}, "penalty must be at least 0"),
        ({"penalty": [1, 2, 3]}, "each column of A"),
        ({"loss": "l2"}, "loss must be"),
        ({"smooth": "yes"}, "smooth must be"),
        ({"max_iterations": 1.5}, "max_iterations"),
        ({"time_limit": -1}, "time_limit"),
        ({"mesh": 4}, "mesh must be"),
        ({"progress": True}, "progress must be"),
        ({"smooth": np.ones(2)}, "smooth must be"),
        ({"rational": "no"}, "rational must be"),
        ({"quantile": 0}, "strictly between 0 and 1"),
        ({"quantile": np.nan}, "quantile contains NaN"),
        ({"quantile": [0.1, 0.9]}, "use jax.vmap"),
        ({"quantile": 0.5, "loss": "hinge"}, "quantile needs"),
        ({"optimizer": "adam"}, "optax optimiser"),
        ({"exact": False, "smooth": False}, "need the smooth phase"),
        ({"warn": "no"}, "warn must be"),
    ],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        sj.solve_l1(**{"A": A, "y": y, **changes})


@pytest.mark.parametrize(
    ("shape", "remedy"),
    [((10**6, 9000), "at most 8,192 terms"), ((1000, 10**6), "entries"), ((10**13, 2), "GB of memory")],
)
def test_oversized_matrices_are_refused_by_shape(shape, remedy):
    with pytest.raises(ValueError, match=f"{shape[0]:,} rows x {shape[1]:,} terms .*{remedy}"):
        sj.solve_l1(np.broadcast_to(1.0, shape), np.broadcast_to(1.0, shape[0]))


@pytest.mark.parametrize("option", [{"penalty": "2"}, {"progress": False}, {"start": [0.0]}], ids=str)
def test_an_option_of_the_wrong_kind_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        sj.solve_l1(A, y, **option)


def test_a_printed_solution_is_short():
    text = repr(sj.solve_l1(np.ones((900, 1)), np.arange(900.0)))
    assert len(text) < 200
    assert "dual=<shape (900,)>" in text


def test_a_smooth_phase_on_few_rows_warns():
    with pytest.warns(UserWarning, match="smooth"):
        assert sj.solve_l1(A, y, smooth=True).status == "optimal"


def test_oversized_features_are_refused_by_shape():
    features = Partial(lambda basis, x: basis.features(x, 4), sj.Basis.hermite(np.zeros(20), 1))
    with pytest.raises(ValueError, match="10,626 terms"):
        sj.solve_l1(FeatureRows(np.broadcast_to(0.0, (10**6, 20)), features), np.ones(10**6))
