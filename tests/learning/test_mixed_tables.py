import equinox as eqx
import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from scipy.special import expit, softmax
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import smoothjax as sj
from smoothjax.cli import main
from smoothjax.learning.model.calibration import calibrate, class_scores
from smoothjax.learning.selection import review

pytestmark = pytest.mark.filterwarnings("error", "ignore:column 'id' looks like")


def customers(rows, seed):
    """A table with every kind of column, its labels, and their true probabilities."""
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D")
    X = pd.DataFrame(
        {
            "id": [f"c{seed}-{n}" for n in range(rows)],
            "spend": rng.normal(size=rows),
            "plan": rng.choice(["basic", "plus", "pro"], rows),
            "region": pd.Categorical(rng.choice(["north", "south"], rows)),
            "member": pd.array(rng.random(rows) < 0.5, "boolean"),
            "visits": pd.array(rng.integers(0, 9, rows), "Int64"),
            "joined": days,
            "seen": days.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "score": rng.random(rows).astype(np.float32),
        }
    )
    X = X.mask((rng.random(X.shape) < 0.06) & (X.columns != "id"))
    chances = expit(2.5 * X.spend.fillna(1.0) + 2.5 * (X.plan == "pro") - 1).to_numpy()
    return X, np.where(rng.random(rows) < chances, "stays", "leaves"), chances


X, Y, _ = customers(500, 0)
FRESH, TRUTH, CHANCES = customers(1000, 1)


@pytest.fixture(scope="module")
def model():
    with pytest.warns(UserWarning, match="'id' looks like an identifier"):
        return sj.learn(X, Y, refit=False)


def test_probabilities_are_near_the_true_ones_and_agree_with_predict(model):
    chances = model.predict_proba(FRESH)
    assert np.abs(chances[:, 1] - CHANCES).mean() < 0.08
    assert np.allclose(chances.sum(axis=1), 1)
    assert np.array_equal(model.classes[chances.argmax(axis=1)], model.predict(FRESH))


@pytest.mark.parametrize("seed", range(20))
def test_calibration_of_many_flipped_rows_finds_the_true_link(seed):
    rng = np.random.default_rng(seed)
    scores = 2 * rng.normal(size=4000) + 1
    labels = (rng.logistic(size=4000) < 1.3 * scores) ^ (rng.random(4000) < 0.2)
    both = class_scores(scores, 2)
    chances = calibrate(both, labels.astype(int), np.ones(4000))(both)[:, 1]
    assert np.abs(chances - (0.2 + 0.6 / (1 + np.exp(-1.3 * scores)))).mean() < 0.04


def test_probabilities_of_three_classes():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1600, 2))
    truth = softmax(rows @ [[2, -1, 0], [0, 1, -2]], axis=1)
    model = sj.learn(rows[:600], (np.log(truth) + rng.gumbel(size=truth.shape)).argmax(axis=1)[:600])
    chances = model.predict_proba(rows[600:])
    assert np.abs(chances - truth[600:]).mean() < 0.05
    assert np.array_equal(chances.argmax(axis=1), model.predict(rows[600:]))


def test_random_labels_get_no_confidence():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 60))
    assert np.abs(sj.learn(rows, np.arange(200) % 2).predict_proba(rows + 0.01) - 0.5).mean() < 0.15


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_every_library_gives_the_same_model(model, convert):
    expected, other = model.predict_proba(FRESH), sj.learn(convert(X), Y, refit=False)
    assert np.allclose(model.predict_proba(convert(FRESH.iloc[:, :0:-1])), expected)
    assert np.allclose(other.predict_proba(FRESH), expected)


def test_rows_as_objects_and_single_rows(model):
    expected = model.predict_proba(FRESH[:50])
    assert np.allclose(model.predict_proba(FRESH[:50].astype(object)), expected)
    assert np.allclose(model.predict_proba(FRESH[:50].to_numpy()), expected)
    assert np.allclose(model.predict_proba(FRESH.iloc[7]), expected[7])
    assert model.predict_proba(FRESH[:0]).shape == (0, 2)
    blank = pd.DataFrame([dict.fromkeys(X)])
    assert np.array_equal(model.predict_proba(blank), model.predict_proba(pa.Table.from_pandas(blank)))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_python_and_the_shell_agree(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in (("old", X[:200].assign(y=Y[:200])), ("new", FRESH)):
        getattr(frame, f"to_{kind}")(f"{name}.{kind}", index=False)
    sj.learn(X[:200], Y[:200]).save("python")
    expected = sj.load("python").predict_proba(FRESH)
    assert main(["learn", f"old.{kind}", "--target", "y", "--out", "shell"]) == 0
    assert np.allclose(sj.load("shell").predict_proba(FRESH), expected)
    assert main(["predict", "python", f"new.{kind}", "--proba", "--out", "out.csv"]) == 0
    assert np.allclose(pd.read_csv("out.csv")[["probability_leaves", "probability_stays"]], expected)


def test_an_unseen_category_is_averaged_over_and_counted(model):
    rows, shares = FRESH[:3], X.plan.value_counts(normalize=True)
    with pytest.warns(UserWarning, match=r"'plan': 3 cell\(s\) hold 2 unseen"):
        unseen = model.predict_proba(rows.assign(plan=["gold", "gold", "tin"]))
    mean = sum(share * model.predict_proba(rows.assign(plan=plan)) for plan, share in shares.items())
    assert np.allclose(unseen, mean, atol=0.02)


def members(*levels):
    """A table whose label is its first level, and that table as pandas reads it back from t.csv."""
    rows = pd.DataFrame({"m": levels * 30, "x": np.random.default_rng(0).normal(size=30 * len(levels))})
    rows.to_csv("t.csv", index=False)
    return rows, pd.read_csv("t.csv"), rows.m == levels[0]


@pytest.mark.parametrize("levels", [("None", "gold", "tin"), ("NA", "EU", "AS"), ("<NA>", "a", "b")])
def test_a_category_that_pandas_reads_as_missing_is_restored(levels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, back, y = members(*levels)
    sj.learn(rows, y).save("model")
    model = sj.load("model")
    with pytest.warns(UserWarning, match=f"as '{levels[0]}'.*keep_default_na=False"):
        assert np.array_equal(model.predict_proba(back), model.predict_proba(rows))
        assert np.allclose(model.predict_proba(back[:1]), model.predict_proba(rows[:1]))


def test_a_word_that_pandas_read_as_missing_in_training_stays_missing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, back, y = members("None", "gold", "tin")
    model = sj.learn(back, y)
    assert np.array_equal(model.predict_proba(rows), model.predict_proba(back))
    model.save("model")
    assert main(["predict", "model", "t.csv", "--out", "out.csv"]) == 0
    assert np.array_equal(pd.read_csv("out.csv").prediction, y)


def test_a_lost_category_among_missing_values_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, back, y = members("None", None, "gold")
    model = sj.learn(rows, y)
    assert np.array_equal(model.predict(rows), y)
    with pytest.warns(UserWarning, match="60 missing.*reads 'None' as missing"):
        model.predict(back)


@pytest.mark.parametrize("name", ["m", "x"])
def test_a_missing_value_that_training_lacked_is_named(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, _, y = members("gold", "tin")
    model = sj.learn(rows, y)
    with pytest.warns(UserWarning, match=f"missing values in '{name}', where training had none"):
        model.predict(rows.assign(**{name: None}))


def test_the_summary_has_scikit_learns_figures(model, held_out):
    aside = held_out(Y)
    balanced = 1 - balanced_accuracy_score(Y[aside], model.predict(X[aside]))
    area, share = roc_auc_score(Y[aside], model.decision_function(X[aside])), np.mean(Y[aside] == "stays")
    expected = f"balanced error {balanced:.2%}", f"AUC {area:.3f}", f"errs on {min(share, 1 - share):.2%}"
    assert all(words in model.summary() for words in expected)


def test_importances_belong_to_the_original_columns(model):
    shares = dict(zip(model.feature_names, model.feature_importances_, strict=True))
    assert sorted(shares, key=shares.get)[-2:] == ["plan", "spend"]
    assert (shares["id"], sum(shares.values())) == (0, pytest.approx(1))
    ax = model.plot_importances(Figure().subplots(), count=3)
    assert [label.get_text() for label in ax.get_yticklabels()][1:] == ["plan", "spend"]
    model.plot(X, Y, Figure().subplots())


@pytest.mark.parametrize("most_work", [np.inf, 0], ids=["shuffled", "wide"])
def test_a_category_seen_once_is_not_important(most_work, monkeypatch):
    monkeypatch.setattr(review, "_MOST_SHUFFLE_WORK", most_work)
    rows = X[["spend"]][:150].assign(odd=["once"] + ["usual"] * 149)
    assert sj.learn(rows, Y[:150]).feature_importances_[1] < 0.05


def test_flipped_labels_are_doubted_at_their_places_in_x():
    rows = np.random.default_rng(0).normal(size=(300, 2))
    flipped = np.arange(20, 300, 8)
    y = (rows[:, 0] > 0) ^ np.isin(np.arange(300), flipped)
    model = sj.learn(rows, y, sample_weight=np.arange(300) >= 20)
    assert np.isin(model.doubted_rows[:25], flipped).sum() >= 24
    assert np.all(np.diff(model.doubts) <= 0)


def test_a_model_of_a_table_passes_through_jit(model):
    features = model.encode(FRESH[:5])
    assert features.shape == (5, len(model.encoded_names))
    with jax.enable_x64(True):
        chances, same = eqx.filter_jit(lambda m, x: (m.predict_proba(x), m))(model, np.asarray(features))
    assert np.allclose(chances, model.predict_proba(features))
    assert np.allclose(same.predict_proba(FRESH[:5]), model.predict_proba(FRESH[:5]))
    # Features cannot express the mean over a cell that training never saw.
    values, encoder = model._read(FRESH[:5])
    is_known = ~encoder.unknown(values).any(axis=1)
    assert is_known.sum() >= 3 and np.allclose(chances[is_known], same.predict_proba(FRESH[:5])[is_known])


def test_the_estimator_takes_tables():
    classifier = sj.SmoothedClassifier(categorical=["visits"]).fit(X[:150], pd.Series(Y[:150]))
    assert "visits=3" in classifier.model_.encoded_names
    assert len(classifier.feature_importances_) == classifier.n_features_in_ == X.shape[1]
    assert np.array_equal(classifier.predict_proba(pl.from_pandas(FRESH)), classifier.predict_proba(FRESH))


def test_fit_stays_strict():
    with pytest.raises(ValueError, match="not a number"):
        sj.fit(X[["plan"]], Y, 1)
    with pytest.raises(ValueError, match=r"NaN at row .*'spend'; .* or call learn without sigma"):
        sj.fit(X[["spend"]], Y, sigma=0.25)
    assert not hasattr(sj.fit([0, 1], [0, 1], 1), "feature_importances_")
