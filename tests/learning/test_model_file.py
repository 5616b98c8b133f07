import hashlib
import itertools
import json
import os
import pickle
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from scipy.special import eval_hermitenorm, eval_legendre, expit, factorial

import smoothjax as sj

# Written by the first release. They are never regenerated: every later release must read them.
VERSION_1 = sorted((Path(__file__).parent / "version_1").glob("*.json"))
X = np.random.default_rng(0).uniform(-1, 1, (80, 3))
INSIDE = np.hypot(X[:, 0], X[:, 1]) < 0.8


def warped(model, x):
    if not model["warp"]:
        return x
    knots, levels = np.array(model["warp"]["knots"]), np.array(model["warp"]["levels"])
    return np.array([np.interp(*line) for line in zip(x, knots.T, levels.T, strict=True)])


def scores_by_the_manual(model, x):
    """One row's scores, following docs/model-file.md and using nothing from smoothjax."""
    x = warped(model, x)
    ramps = model.get("ramps") or {"features": [], "start": [], "end": [], "products": []}
    ends = zip(ramps["features"], ramps["start"], ramps["end"], strict=True)
    sides = [min(max((x[j] - start) / (end - start), 0), 1) for j, start, end in ends]
    z = np.array(x) if model["projection"] is None else np.array(model["projection"]) @ x
    t, degree = (z - model["center"]) / model["scale"], model["degree"]
    if model["terms"] == "kernel":
        u, *landmarks = (np.append(1, s) / np.sqrt(1 + np.dot(s, s)) for s in [t, *model["landmarks"]])
        terms = [u[0] ** (degree % 2)] + [(u @ v) ** degree for v in landmarks]
    else:
        factor = {
            "legendre": lambda n: np.sqrt(2 * n + 1) * eval_legendre(n, t),
            "hermite": lambda n: eval_hermitenorm(n, t) / np.sqrt(factorial(n)),
        }[model["terms"]]
        powers = [n for n in itertools.product(range(degree, -1, -1), repeat=len(t)) if sum(n) <= degree]
        terms = [factor(np.array(n)).prod() for n in sorted(powers, key=sum)]
    terms += [np.prod([sides[place] for place in product]) for product in ramps["products"]]
    return np.squeeze(np.array(model["coef"]) @ terms - model["threshold"])


def test_there_is_a_version_1_file_of_each_kind():
    assert [path.stem for path in VERSION_1] == ["hermite", "kernel", "learned", "legendre"]


@pytest.mark.parametrize("path", VERSION_1, ids=lambda path: path.stem)
def test_version_1_files_mean_what_the_manual_says(path):
    model, body = sj.load(path), json.loads(path.read_text())["model"]
    points = 1.5 * X[:10]
    assert np.allclose(model.decision_function(points), [scores_by_the_manual(body, x) for x in points])
    assert model.predict(model.metadata["points"]).tolist() == model.metadata["labels"]


@pytest.mark.parametrize("path", VERSION_1, ids=lambda path: path.stem)
def test_version_1_files_lose_nothing_when_saved_again(path, tmp_path):
    sj.load(path).save(tmp_path / "model")
    old, new = (json.loads(file.read_text()) for file in (path, tmp_path / "model"))
    assert new["version"] == 3
    assert old["model"].items() <= new["model"].items()
    with pytest.raises(ValueError, match="format 1"):
        sj.load(path).predict_proba(X)


def test_a_version_2_file_means_what_the_manual_says():
    path = Path(__file__).parent / "version_2" / "table.json"
    model, body = sj.load(path), json.loads(path.read_text())["model"]
    rows, link = body["metadata"]["rows"], body["calibration"]
    knots = np.array([-1e3, -link["knot"], 0, link["knot"], 1e3])
    heights = np.append(0, np.cumsum(np.diff(knots) * link["slopes"]))
    for row, chances in zip(rows, model.predict_proba(np.array(rows, object)), strict=True):
        x = [
            value
            for column, cell in zip(body["columns"], row, strict=True)
            for value in features(column, cell)
        ]
        odds = np.interp(scores_by_the_manual(body, x), knots, heights - heights[2])
        assert chances[1] == pytest.approx(link["floor"] / 2 + (1 - link["floor"]) * expit(odds))
    assert body["ramps"] is not None
    assert {column["kind"] for column in body["columns"]} == {"number", "date", "category", "unused"}


def test_a_version_2_file_reads_short_years_by_its_own_dates_and_saves_as_version_3(tmp_path):
    old = sj.load(Path(__file__).parent / "version_2" / "table.json")
    old.save(tmp_path / "model")
    rows = np.array(old.metadata["rows"], object)
    assert np.array_equal(sj.load(tmp_path / "model").predict_proba(rows), old.predict_proba(rows))
    short, full = (
        [["a", 0.0, None, day] for day in days]
        for days in (["1/31/73", "1/31/75"], ["2073-01-31", "1975-01-31"])
    )
    assert np.array_equal(old.encode(np.array(short, object)), old.encode(np.array(full, object)))


def chance_by_the_manual(body, row):
    """The second class's probability."""
    link, support = body["calibration"], {name: np.array(value) for name, value in body["support"].items()}
    knots = np.array([-1e6, -link["knot"], 0, link["knot"], 1e6])
    heights = np.append(0, np.cumsum(np.diff(knots) * link["slopes"]))
    heights, shares = heights - heights[2], []
    for draw in range(64):
        x = []
        for column, cell in zip(body["columns"], row, strict=True):
            if cell is None and not column["marks_gaps"]:
                cell = column["draws"][draw % len(column["draws"])]
                cell = column["categories"][int(cell)] if column["categories"] else cell
            x += features(column, cell)
        x = np.array(x, float)
        score, beyond = scores_by_the_manual(body, x), x - np.clip(x, support["low"], support["high"])
        nearest = np.linalg.norm(warped(body, x) * support["scales"] - support["centers"], axis=1).min()
        d = np.hypot(np.linalg.norm(beyond * support["sensitivity"]), max(nearest - support["radius"], 0))
        if body["support"]["line"]:
            (odds,) = np.diff(np.append(1, x - support["low"]) @ support["line"])
            line = np.interp(odds, heights, knots)
            score = np.average([score, line], weights=[1, (5 * d) ** 4])
            d = np.linalg.norm(beyond * support["line_errors"]) / np.hypot(1, odds / support["mean_margin"])
        shares.append(max(1 / (1 + d**4), 1e-6) * expit(np.interp(score, knots, heights) * np.array([-1, 1])))
    q = np.mean(shares, axis=0) * (1 - link["floor"])
    return (1 - q.sum()) / 2 + q[1]


@pytest.mark.parametrize("name", ["line", "ring"])
def test_version_3_files_mean_what_the_manual_says(name):
    path = Path(__file__).parent / "version_3" / f"{name}.json"
    model, body = sj.load(path), json.loads(path.read_text())["model"]
    rows = body["metadata"]["rows"]
    with pytest.warns(UserWarning, match="far outside|unseen"):
        chances = model.predict_proba(np.array(rows, object))[:, 1]
    assert chances == pytest.approx([chance_by_the_manual(body, row) for row in rows], abs=1e-6)
    assert (body["support"]["line"] is None) == (name == "ring")


def features(column, cell):
    if column["kind"] in ("category", "unused"):
        values = [column["categories"][part] == cell for part in column["parts"]]
        if column.get("marks_others"):
            return values + [cell is None] * column["marks_gaps"] + [cell is not None and not any(values)]
        return values + [not any(values)] * column["marks_gaps"]
    if column["kind"] == "date" and cell is not None:
        day = date.fromisoformat(cell)
        parts = [(day - date(1970, 1, 1)).days, day.month, day.weekday(), 0]
    else:
        parts = [cell]
    values = column["fills"] if cell is None else [parts[part] for part in column["parts"]]
    return values + [cell is None] * column["marks_gaps"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: sj.fit(X, INSIDE, 3, projection=2),
        lambda: sj.fit(X, np.digitize(X[:, 0], [-0.3, 0.3]), 3, landmarks=15, scaling="rank", penalty=1),
        lambda: sj.fit(X, INSIDE, sigma=np.float32(1), delta=0.6, feature_names=["\u00e9", "b", "c"]),
        lambda: sj.fit(X, INSIDE, 2, landmarks=9, loss="logistic", penalty=1, bend=2, boxes=5, flip_rate=0.1),
        lambda: sj.learn(X, INSIDE, budget=np.float32(0.5), seed=np.int64(1)),
    ],
)
def test_round_trip_is_exact(make, tmp_path):
    model = make().replace(metadata={"columns": ["a"], "nested": {"x": [1, None]}})
    model.save(tmp_path / "model")
    for copy in (sj.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.decision_function(X), model.decision_function(X))
        assert copy.summary() == model.summary()
        assert (copy.metadata, copy.feature_names) == (model.metadata, model.feature_names)
    assert os.listdir(tmp_path) == ["model"]


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-3, 7], np.int8),
        np.array([2**64 - 2, 2**64 - 1], np.uint64),
        np.array([0.1, 2], np.float32),
        np.array(["0", "\u732b\n"]),
        np.array([b"a", b"\xff"]),
        np.array(["1", "yes"], object),
        np.array([1, 2.5], object),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, tmp_path):
    sj.fit([0, 1], labels, 1).save(tmp_path / "model")
    predicted = sj.load(tmp_path / "model").predict([0, 1])
    assert predicted.dtype == labels.dtype
    assert [(type(label), label) for label in predicted] == [(type(label), label) for label in labels]


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path, model = tmp_path / "model", sj.fit(X, INSIDE, 2)
    path.write_text("old")
    with pytest.raises(ValueError, match="cannot be written as JSON"):
        model.replace(metadata={"x": object()}).save(path)
    with pytest.raises(ValueError, match="Decimal"):
        sj.fit([0, 1], [Decimal(1), Decimal(2)], 1).save(path)

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*model"):
        model.save(path)
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == ["model"]


def resealed(text, **changes):
    """The file with some fields changed, under a checksum that matches."""
    document = json.loads(text)
    document["model"] |= changes
    canonical = json.dumps(document["model"], sort_keys=True, separators=(",", ":"))
    return json.dumps(document | {"sha256": hashlib.sha256(canonical.encode()).hexdigest()})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "", "not a smoothjax model"),
        (lambda text: "x,y\n1,2\n", "not a smoothjax model"),
        (lambda text: pickle.dumps([1], 0).decode(), "not a smoothjax model"),
        (lambda text: '{"a": 1}', "not a smoothjax model"),
        (lambda text: text[: len(text) // 2], "damaged or cut short"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "newer.*version 4.*upgrade"),
        (lambda text: text.replace('"degree": 2', '"degree": 3'), "damaged: its checksum"),
        (lambda text: resealed(text, degree=3), "damaged: coef has the wrong shape"),
        (lambda text: resealed(text, degree=10**12), "damaged: .*<= 10000.*degree"),
        (lambda text: resealed(text, threshold=np.nan), "damaged: .*not finite.*threshold"),
        (lambda text: resealed(text, terms="fourier"), "damaged: .*'fourier'"),
        (lambda text: resealed(text, columns=[]), "damaged: its columns"),
        (
            lambda text: resealed(text, calibration={"knot": 1, "slopes": [-1] * 4, "floor": 0}),
            "not increase",
        ),
        (
            lambda text: resealed(text, warp={"knots": [[0, 0], [1, 1]], "levels": [[0, 0], [1, 1]]}),
            "damaged",
        ),
        (lambda text: resealed(text, ramps={"features": [0]}), "damaged"),
        (lambda text: resealed(text, classes=None), "damaged"),
        (lambda text: resealed(text, settings={}), "damaged"),
    ],
)
def test_bad_files_are_named(spoil, message, tmp_path):
    path = tmp_path / "model"
    sj.fit(X, INSIDE, 2).save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(ValueError, match=message):
        sj.load(path)


def test_reformatting_and_unknown_fields_are_harmless(tmp_path):
    text = json.dumps(json.loads(resealed(VERSION_1[0].read_text(), later_addition=1)), indent=2)
    (tmp_path / "model").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert sj.load(tmp_path / "model").summary() == sj.load(VERSION_1[0]).summary()
