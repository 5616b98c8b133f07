"""Rows unlike those of training: beyond their range, in a hole, or with a cell that is unknown."""

import dataclasses
import warnings

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import smoothjax as sj

pytestmark = pytest.mark.filterwarnings("error", "ignore:missing values in .* where training had none")
DAY = np.timedelta64(1, "D")


def orders(rule, flips=0.0, rows=1500):
    """The first 600 days of orders and their labels; then the last 300 and their true labels."""
    rng, start = np.random.default_rng(0), np.datetime64("2021-01-01")
    day, wait = rng.integers(0, 900, rows), rng.integers(1, 15, rows)
    X, early = pd.DataFrame({"ordered": start + day * DAY, "shipped": start + (day + wait) * DAY}), day < 600
    return X[early], (rule(wait) ^ (rng.random(rows) < flips))[early], X[~early], rule(wait)[~early]


@pytest.mark.parametrize("flips", [0.0, 0.05, 0.1])
def test_a_linear_rule_holds_on_later_dates(flips):
    X, y, later, truth = orders(lambda wait: wait > 7, flips)
    model = sj.learn(X, y)
    assert np.mean(model.predict(later) != truth) < 0.01 + flips / 2
    assert np.median(model.predict_proba(later).max(axis=1)) > 0.8


def test_a_linear_rule_holds_on_later_dates_although_some_are_missing():
    X, y, later, truth = orders(lambda wait: wait > 7)
    model = sj.learn(X.assign(shipped=X.shipped.where(np.arange(len(X)) % 20 > 0)), y)
    assert np.mean(model.predict(later) != truth) < 0.02


def test_another_rule_gives_no_confidence_on_later_dates():
    X, y, later, truth = orders(lambda wait: (wait > 4) & (wait < 11))
    model = sj.learn(X, y)
    with pytest.warns(UserWarning, match=rf"[45]\d\d of {len(later)} row\(s\) lie far outside") as caught:
        chances, labels = model.predict_proba(later), model.predict(later)
    assert caught[0].filename == __file__
    assert np.array_equal(model.classes[chances.argmax(axis=1)], labels)
    assert np.mean((labels != truth) & (chances.max(axis=1) > 0.8)) < 0.02


def test_a_line_of_three_classes_goes_on_unless_chance_decides():
    X, shifted = np.random.default_rng(0).normal(size=(2, 900, 2))
    model, shifted = sj.learn(X, np.digitize(X[:, 0] - X[:, 1], [-1, 1])), shifted + 4
    assert np.mean(model.predict(shifted) != np.digitize(shifted[:, 0] - shifted[:, 1], [-1, 1])) < 0.05
    with pytest.warns(UserWarning, match="1 of 2 row"):
        assert model.predict_proba([[1e3, 1e3], [1e3, 0]]).max(axis=1) == pytest.approx([1 / 3, 1], abs=0.1)
    traced = jax.jit(model.predict_proba)(shifted[:20])
    assert np.allclose(traced, model.predict_proba(shifted[:20]), atol=1e-3)


def rings(rows, seed):
    """Three clusters, each with a ring; a category that repeats the cluster; and a day that says nothing."""
    rng = np.random.default_rng(seed)
    cluster, offset = rng.integers(0, 3, rows), rng.normal(size=(rows, 2))
    X = pd.DataFrame(offset + np.array([[0, 0], [12, 0], [0, 12]])[cluster], columns=["a", "b"])
    X = X.assign(site=np.array(["p", "q", "r"])[cluster], day=500 * seed + rng.uniform(0, 1000, rows))
    return X, np.hypot(*offset.T) < 1.2


@pytest.fixture(scope="module")
def model():
    return sj.learn(*rings(1500, 0))


def test_a_hole_between_the_rows_gets_no_confidence(model):
    with pytest.warns(UserWarning, match="1 of 2 row"):
        chances = model.predict_proba(pd.DataFrame({"a": [12, 0], "b": [12, 0], "site": "p", "day": 500}))
    assert chances[:, 1] == pytest.approx([0.5, 1], abs=0.05)


def test_ordinary_rows_lose_nothing_even_if_an_idle_column_moves_on(model):
    X, y = rings(2000, 1)
    warnings.filterwarnings("ignore", "[1-3] of 2,000 row")
    trusting = dataclasses.replace(model, _support=None)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, trusting.predict_proba(X)) + 0.002


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("stray_gaps", [0, 15])
def test_a_missing_category_gives_the_mean_over_the_categories(classes, stray_gaps):
    rng = np.random.default_rng(0)
    kind = rng.choice(3, 1000, p=[0.6, 0.3, 0.1])
    X = pd.DataFrame({"x": rng.normal(size=1000), "kind": np.array(["a", "b", "c"])[kind]})
    y = np.minimum(kind, classes - 1)
    model = sj.learn(X.mask((X.index < stray_gaps)[:, None] & (X.columns == "kind")), y)
    rows = X[:5].assign(kind=[None, "a", None, "b", None])
    chances = model.predict_proba(rows)
    assert np.allclose(chances[::2], np.bincount(y) / 1000, atol=0.04)
    assert np.allclose(chances, np.vstack([model.predict_proba(rows[i : i + 1]) for i in range(5)]))
    assert model.predict(rows).tolist() == [0, 0, 0, 1, 0]


def test_a_missing_number_gives_the_mean_over_the_numbers():
    X = np.random.default_rng(0).normal(size=(400, 2))
    assert sj.learn(X, X[:, 0] > 0.67).predict_proba([np.nan, 0])[1] == pytest.approx(0.25, abs=0.07)


@pytest.mark.parametrize("stray_gaps", [0, 4])
def test_a_missing_number_follows_its_near_copy(stray_gaps, tmp_path):
    x, other, noise = np.random.default_rng(0).normal(size=(3, 900))
    X, y = np.column_stack([x, other, 50 - 3 * x + noise / 10]), np.hypot(x, other) < 1.2
    X[:stray_gaps, 2] = np.nan
    sj.learn(X[:600], y[:600]).save(tmp_path / "model")
    model, gaps = sj.load(tmp_path / "model"), np.array([[0, 0, np.nan], [np.nan, 0, 0], [np.nan, 0, np.nan]])
    warnings.filterwarnings("ignore", r"\d of 300 row")
    for gap in gaps[:2]:
        assert np.mean(model.predict(X[600:] + gap) != y[600:]) < 0.04
    assert np.allclose(
        model.predict_proba(X[600] + gaps), [model.predict_proba(X[600] + gap) for gap in gaps]
    )


def test_a_missing_date_follows_the_other_date():
    X, y, later, _ = orders(lambda wait: wait > 7)
    chances = sj.learn(X, y).predict_proba(later[:50].assign(shipped=pd.NaT))[:, 1]
    assert chances == pytest.approx(0.5, abs=0.1)


def test_a_rare_gap_that_tells_the_label_is_kept():
    X = pd.DataFrame({"kind": ["a", "b"] * 290 + [None] * 20})
    assert sj.learn(X, X.kind.isna()).predict(X[-21:]).tolist() == [False] + [True] * 20


def test_hundreds_of_categories_are_all_used():
    rng = np.random.default_rng(0)
    code, truth = rng.integers(0, 150, 2000), rng.random(150) < 0.5
    model = sj.learn(pd.DataFrame({"c": [f"k{n}" for n in code]}), truth[code], budget=0.05)
    assert np.array_equal(model.predict(pd.DataFrame({"c": [f"k{n}" for n in range(150)]})), truth)


@pytest.mark.parametrize(("notes", "warning"), [(12, "unseen category"), (60, "only its presence is used")])
def test_the_presence_of_a_note_is_used(notes, warning):
    X = pd.DataFrame({"note": [f"call {n} back" if n < notes else None for n in range(300)]})
    with pytest.warns(UserWarning, match=warning):
        labels = sj.learn(X, X.note.notna()).predict(pd.DataFrame({"note": ["something new", None]}))
    assert labels.tolist() == [True, False]
