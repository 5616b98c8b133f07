"""``fit`` under jit, vmap and grad, against the same fit on the host and against finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.test_util import check_grads

import smoothjax as sj

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 60
rng = np.random.default_rng(0)
Xs = rng.uniform(-1, 1, (3, ROWS, 2))
ys = np.where((np.linalg.norm(Xs, axis=2) < 0.8) ^ (rng.random((3, ROWS)) < 0.1), 1.0, -1.0)
X, y, weights, probes = Xs[0], ys[0], rng.uniform(0.5, 1.5, ROWS), rng.uniform(-1, 1, (4, 2))
frame = np.array([[1.0, 0.3], [-0.2, 0.9]])
fit_all = jax.jit(jax.vmap(lambda X, y: sj.fit(X, y, 2)))


def test_mapped_fits_equal_looped_ones_and_are_whole_models(tmp_path):
    models = fit_all(Xs, ys)
    for place in range(3):
        mapped, looped = (
            jax.tree.map(lambda leaf, at=place: leaf[at], models),
            sj.fit(Xs[place], ys[place], 2),
        )
        assert mapped.solution.objective == pytest.approx(looped.solution.objective, rel=1e-9)
        assert mapped.training_error == pytest.approx(looped.training_error)
        assert mapped.decision_function(probes) == pytest.approx(looped.decision_function(probes), abs=1e-7)
    mapped.save(tmp_path / "model.json")
    loaded = sj.load(tmp_path / "model.json")
    assert loaded.predict(X).tolist() == mapped.predict(X).tolist() == looped.predict(X).tolist()
    assert "optimal" in mapped.summary()


def test_bad_traced_input_gives_nan_in_its_own_fit_alone():
    rows, labels = Xs.copy(), ys.copy()
    rows[0, 5, 1], labels[1, 7] = np.nan, 0.0
    models = fit_all(rows, labels)
    assert models.solution.optimal.tolist() == [False, False, True]
    for numbers in (models.solution.objective, models.threshold, models.training_error):
        assert np.isnan(numbers).tolist() == [True, True, False]


@pytest.mark.parametrize(("loss", "penalised"), [("l1", False), ("hinge", True)])
@pytest.mark.slow
def test_gradients_match_finite_differences(loss, penalised):
    @jax.jit
    def results(X, weights, frame, penalty):
        options = {"loss": loss, "penalty": penalty if penalised else 0.0, "class_weight": "balanced"}
        model = sj.fit(X, y, 2, sample_weight=weights, projection=frame, **options)
        return model.solution.objective, model.decision_function(probes)

    check_grads(results, (X, weights, frame, 3.0), order=1, modes=["rev"], eps=1e-6, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_the_slope_in_a_weight_is_the_loss_of_its_row_in_32_bits_too():
    model = sj.fit(X, y, 2, sample_weight=weights)
    losses = np.abs(y - model.decision_function(X) - model.threshold)
    with jax.enable_x64(False):
        slopes = jax.grad(lambda w: sj.fit(X, y, 2, sample_weight=w).solution.objective)(jnp.asarray(weights))
    assert slopes.dtype == np.float32
    assert np.asarray(slopes) == pytest.approx(losses, abs=1e-4)


def test_landmarks_scaling_and_text_labels_work_with_traced_weights():
    labels = np.array(["a", "b", "c"])[np.digitize(X[:, 0], [-0.3, 0.3])]

    def scores(w):
        model = sj.fit(X, labels, 2, sample_weight=w, landmarks=20, scaling="rank", penalty=1.0)
        return model.decision_function(probes)

    assert jax.jit(scores)(weights) == pytest.approx(scores(weights), abs=1e-6)


def test_features_that_32_bits_cannot_resolve_are_refused():
    with jax.enable_x64(False), pytest.raises(sj.PrecisionError, match="centre them"):
        jax.jit(lambda w: sj.fit(X + 1e9, y, 2, sample_weight=w))(weights)


@pytest.mark.parametrize("option", [{"scaling": "rank"}, {"landmarks": 9}, {"subspace": 1}, {"delta": 0.5}])
def test_an_option_that_needs_concrete_rows_says_so(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} needs a concrete X"):
        jax.jit(lambda X: sj.fit(X, y, 2, **option))(X)


def test_an_optimizer_alone_brackets_the_optimum_and_the_exact_phase_reaches_it():
    optimum = sj.fit(X, y, 2).solution.objective
    rough = sj.fit(X, y, 2, optimizer=optax.adam(1e-2), exact=False).solution
    assert rough.lower_bound <= optimum < rough.objective
    assert rough.status == "smoothed"
    finished = sj.fit(X, y, 2, optimizer=optax.adam(1e-2)).solution
    assert finished.optimal
    assert finished.objective == pytest.approx(optimum, rel=1e-9)
