import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.test_util import check_grads
from matplotlib import pyplot
from scipy.optimize import approx_fprime

import smoothjax as sj

X = np.random.default_rng(0).uniform(-1, 1, (300, 3))
INSIDE = np.hypot(X[:, 0], X[:, 1]) < 0.8
KERNEL = {"landmarks": 60, "penalty": 0.1, "scaling": "rank", "projection": np.eye(2, 3)}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def ax():
    figure, ax = pyplot.subplots()
    yield ax
    pyplot.close(figure)


@pytest.mark.parametrize(("x64", "tolerance"), [(True, 1e-10), (False, 1e-4)])
@pytest.mark.parametrize("options", [{}, KERNEL], ids=["listed", "kernel"])
def test_decision_function_under_transforms(options, x64, tolerance):
    model = sj.fit(X, INSIDE, 4, **options)
    points = 0.9 * X[:8]
    with jax.enable_x64(x64):
        values, slopes = jax.jit(jax.vmap(jax.value_and_grad(model.decision_function)))(points)
    assert values.dtype == (np.float64 if x64 else np.float32)
    assert np.allclose(values, model.decision_function(points), atol=tolerance)
    assert np.allclose(slopes, [approx_fprime(x, model.decision_function) for x in points], atol=1e-3)


@pytest.mark.parametrize("options", [{}, KERNEL], ids=["listed", "kernel"])
def test_a_model_is_an_immutable_pytree(options):
    model = sj.fit(X, np.where(INSIDE, "in", "out"), 2, **options).replace(metadata={"unit": ["m"]})
    scores = model.decision_function(X[:4])
    assert np.allclose(eqx.filter_jit(sj.Model.decision_function)(model, X[:4]), scores)
    check_grads(jax.jit(model.decision_function), (jnp.asarray(0.9 * X[:4]),), order=1, eps=1e-6)
    cut = model.threshold + 1
    for moved in (eqx.tree_at(lambda m: m.threshold, model, cut), dataclasses.replace(model, threshold=cut)):
        assert np.allclose(moved.decision_function(X[:4]), scores - 1)
        assert moved.classes.tolist() == ["in", "out"]
    with pytest.raises(AttributeError):
        model.threshold = 0


def test_a_trace_that_cannot_resolve_the_features_gives_nan():
    model = sj.fit(X + 1.7e9, INSIDE, 2)
    with jax.enable_x64(False):
        assert np.isnan(jax.jit(model.decision_function)(X + 1.7e9)).all()
        with pytest.raises(sj.PrecisionError, match="float64"):
            model.predict(jnp.asarray(X + 1.7e9))
        assert np.mean(model.predict(X + 1.7e9) != INSIDE) == model.training_error < 0.05


def test_shapes():
    model, line = sj.fit(X, INSIDE, 2), sj.fit(X[:, 0], X[:, 0] > 0, 1)
    shapes = [(3,), (1, 3), (0, 3), (4, 5, 3)]
    assert [np.shape(model.predict(np.zeros(shape))) for shape in shapes] == [(), (1,), (0,), (4, 5)]
    assert [np.shape(line.predict(x)) for x in (0.5, [0.5], [0.5, 1], [[0.5]])] == [(), (1,), (2,), (1,)]
    assert isinstance(model.decision_function(jnp.asarray(X)), jax.Array)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (X[:, :2], "takes 3 feature"),
        ([[0, 0, 0], [0, np.nan, 0]], "NaN at row 1, column 1"),
        (X * 1e200, "overflows"),
    ],
)
def test_bad_points_are_named(points, message):
    with pytest.raises(ValueError, match=message):
        sj.fit(X, INSIDE, 2).predict(points)


def test_data_frames_are_matched_by_name():
    frame = pd.DataFrame(X.copy(), columns=["a", "b", "c"])
    model = sj.fit(frame, pd.Series(INSIDE).map({True: "in", False: "out"}), 2)
    assert model.feature_names == ("a", "b", "c")
    assert np.array_equal(model.predict(frame[["c", "a", "b"]].assign(note="text")), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks the column.* 'b'"):
        model.predict(frame.drop(columns="b"))
    frame.loc[4, "c"] = np.nan
    with pytest.raises(ValueError, match="row 4, column 'c'"):
        model.predict(frame)


@pytest.mark.parametrize(
    "labels",
    [
        [2020, 2021, 2022],
        range(3),
        pd.date_range("2020", periods=3),
        [("a", 1), ("a", 2), ("b", 1)],
        [*"abc"],
    ],
)
def test_columns_are_matched_whatever_their_labels(labels):
    frame = pd.DataFrame(X, columns=labels)
    model, turned = sj.fit(frame, INSIDE, 2), frame.iloc[:, ::-1]
    assert np.array_equal(model.predict(turned), model.predict(X))
    assert model.decision_function(turned.iloc[5]) == model.decision_function(X[5])
    with pytest.raises(ValueError, match="lacks the column"):
        model.predict(frame.set_axis([*labels[:2], 99], axis=1))
    with pytest.raises(ValueError, match="reorder X"):
        sj.fit(turned, INSIDE, 2, feature_names=model.feature_names)


def test_numbered_columns_stand_for_named_ones_with_a_warning():
    numbered, named = pd.DataFrame(X), pd.DataFrame(X, columns=[*"abc"])
    for first, second in ((numbered, named), (named, numbered)):
        model = sj.fit(first, INSIDE, 2)
        with pytest.warns(UserWarning, match="taken in order"):
            assert np.array_equal(model.predict(second), model.predict(X))


def test_only_a_listed_fit_has_a_polynomial():
    with pytest.raises(ValueError, match="use decision_function"):
        _ = sj.fit(X, INSIDE, 2, **KERNEL).polynomial


def boundary_points(ax):
    lines = [item for item in ax.collections if getattr(item, "filled", True) is False]
    return np.concatenate([path.vertices for item in lines for path in item.get_paths()])


def test_plot_draws_the_zero_level(ax):
    model = sj.fit(X[:, :2], np.where(INSIDE, "_in", "$\\out$"), 2, feature_names=["$\\a$", "b"])
    assert model.plot(X[:, :2], model.predict(X[:, :2]), ax) is ax
    assert np.abs(model.decision_function(boundary_points(ax))).max() < 1e-3
    assert len(ax.get_legend().get_texts()) == 2
    ax.figure.canvas.draw()  # would raise if the names were read as mathematics


def test_plot_uses_the_learned_plane(ax):
    model = sj.fit(X, INSIDE, 2, subspace=2, loss="hinge")
    model.plot(X, ax=ax)
    assert ax.get_xlabel() == "learned coordinate 1"
    on_boundary = boundary_points(ax) @ np.linalg.pinv(model.projection).T
    assert np.median(np.abs(np.hypot(on_boundary[:, 0], on_boundary[:, 1]) - 0.8)) < 0.03


def test_plot_in_one_dimension(ax):
    y = np.digitize(X[:, 0], [-0.3, 0.4])
    sj.fit(X[:, 0], y, 6, loss="hinge", penalty=0.01).plot(X[:, 0], y, ax)
    assert set(boundary_points(ax)[:, 0].round(1)) == {-0.3, 0.4}


def test_plot_says_when_it_is_a_slice(ax):
    model = sj.fit(X, INSIDE, 2)
    assert "slice" in model.plot(X, INSIDE, ax).get_xlabel()
    with pytest.raises(ValueError, match="row 0, which is not one of the model's classes"):
        model.plot(X, np.full(300, 7), ax)
