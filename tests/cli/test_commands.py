import csv
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import smoothjax as sj
from smoothjax.cli import main
from smoothjax.cli.specs import CONCEPTS, MARGINALS, parse_concept, parse_marginal


def survey(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": [f"r{i}" for i in range(rows)], "size": rng.uniform(-1, 1, rows)})
    frame["colour"] = rng.choice(["red", "blue"], rows)
    frame["kind"] = np.where((frame["size"] > 0) == (frame["colour"] == "red"), "=same", "différent")
    return frame


def test_learn_then_predict_by_column_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    survey(300, 0).to_csv("train.csv", sep=";", decimal=",", index=False)
    fresh = survey(200, 1)
    fresh[["kind", "colour", "id", "size"]].to_csv("new.tsv", sep="\t")
    command = ["learn", "train.csv", "--target", "kind", "--out", "model"]
    assert main(command) == 0
    printed = capsys.readouterr()
    assert "'id' looks like an identifier" in printed.err
    assert all(words in printed.out for words in ("Held-out error", "balanced error", "AUC", "commonest"))

    assert main(["predict", "model", "new.tsv", "--out", "labels.csv"]) == 0
    predicted = pd.read_csv("labels.csv")["prediction"]
    assert np.mean(predicted == fresh["kind"].replace("=same", "'=same")) > 0.93

    fresh.loc[4, "colour"] = "green"
    fresh.to_csv("new.csv", index=False)
    assert main(["predict", "model", "new.csv"]) == 0
    assert "1 cell(s) hold 1 unseen category value(s), treated as unknown: 'green'" in capsys.readouterr().err


def test_class_weights_move_the_probabilities(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    y = np.arange(200) < 40
    pd.DataFrame({"x": rng.normal(size=200) + y, "y": y * 1}).to_csv("t.csv", index=False)
    means = []
    for weights in ("", "--class-weight balanced", "--class-weight 0=1,1=4"):
        assert main(f"learn t.csv --target y --out m {weights}".split()) == 0
        assert main(["predict", "m", "t.csv", "--proba", "--out", "p.csv"]) == 0
        means.append(pd.read_csv("p.csv")["probability_1"].mean())
    assert means == pytest.approx([0.2, 0.43, 0.43], abs=0.06)


def test_groups_sigma_and_the_l1_route(folder, capsys):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=400), "who": [f"p{n // 4}" for n in range(400)]})
    frame.assign(y=frame.x > 0).to_parquet("t.parquet")
    command = "learn t.parquet --target y --out m --groups who --method l1 --sigma 0.1"
    assert main(command.split()) == 0
    model = sj.load("m")
    same = sj.learn(frame[["x"]], frame.x > 0, groups=frame.who, method="l1", sigma=0.1)
    assert (model.feature_names, model.settings["loss"], model.excess) == (("x",), "l1", same.excess)
    assert (model.classes.tolist(), model.metadata) == (["false", "true"], {})
    assert "in 20 groups" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "used"),
    [
        (["--columns", "c, A"], ("a", "c")),
        (["--ignore", "a,b"], ("c", "b,c")),
        (["--ignore", "b,c"], ("a", "b", "c")),
        (["--columns", "a,b,y", "--columns", "b,c", "--ignore", "b"], ("a", "b,c")),
    ],
)
def test_columns_are_chosen_by_lists_or_whole_names(folder, options, used):
    (folder / "t.csv").write_text('a,b,c,"b,c",y\n1,2,3,4,p\n5,6,7,8,q\n')
    assert main(["learn", "t.csv", "--target", "y", "--out", "m", *options]) == 0
    assert sj.load("m").feature_names == used


def test_the_remedy_for_sigma_works(folder, capsys):
    (folder / "t.csv").write_text("age,a,town,b,y\n,1,u,2,p\n30,5,v,6,q\n")
    command = "learn t.csv --target y --out m --sigma 0.25"
    assert main(command.split()) == 2
    assert "leave out sigma, or use only 'a', 'b' (in the shell, with --columns)" in capsys.readouterr().err
    assert main(f"{command} --columns a,b".split()) == 0


def test_a_format_1_model_of_categories_reads_its_table(folder, capsys):
    names, metadata = ["x", "c=", "c=NA"], {"columns": ["x", "c"], "categories": {"c": ["", "NA"]}}
    model = sj.fit([[1, 1, 0], [2, 0, 1]], ["p", "q"], 1, feature_names=names).replace(metadata=metadata)
    model.save("model")
    (folder / "t.csv").write_text("c,x\nNA,2\n,1\n")
    assert main(["predict", "model", "t.csv"]) == 0
    assert capsys.readouterr().out == "prediction\nq\np\n"
    assert model.predict(pd.DataFrame({"c": ["NA", None], "x": [2, 1]})).tolist() == ["q", "p"]


def test_a_column_never_stands_in_for_one_that_differed_in_case(folder, capsys):
    (folder / "t.csv").write_text("x,X,y\n1,5,a\n2,5,b\n")
    assert main(["learn", "t.csv", "--target", "y", "--ignore", "X", "--out", "m"]) == 0
    (folder / "t.csv").write_text("X\n5\n")
    assert main(["predict", "m", "t.csv"]) == 2
    assert "no column 'x'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("learn absent.csv --target y --out m", "absent.csv: No such file"),
        ("learn t.csv --target labl --out m", "did you mean 'label'"),
        ("learn t.csv --target label --out t.csv", "is an input"),
        ("learn t.csv --target label --out absent/m", "folder absent does not exist"),
        ("learn t.csv --target label --out m", "--ignore column1"),
        ("learn t.csv --out m", "--target"),
        ("learn t.csv --target label --out m --seed x", "--seed"),
        ("learn t.csv --target label --out m --decimal x", "--decimal"),
        ("learn t.csv --target label --out m --ignor a", "--ignore"),
        ("learn t.csv --target label --out m --categorical b", "no column 'b'"),
        ("learn t.csv --target label --out m --ignore column1 --class-weight 2=3", "labels are 0, 1"),
        ("learn t.csv --target label --out m --ignore column1 --class-weight heavy", "like yes=5"),
        ("predict t.csv t.csv", "model"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_bad_commands_get_one_line(tmp_path, monkeypatch, capsys, command, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(",a,label\n0,1,1\n1,2,0\n")
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A model of a number and a Boolean, and its rows as CSV and Parquet."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0, 4.0], "member": [True, False, False, True]})
    sj.fit(frame, ["in", "out", "out", "in"], 1).save("model")
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    return tmp_path


PREDICTED = "prediction\nin\nout\nout\nin\n"


@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
def test_a_model_of_a_frame_reads_booleans_from_its_files(folder, capsys, file):
    assert main(["predict", "model", file]) == 0
    assert capsys.readouterr() == (PREDICTED, "")


def test_a_failed_write_leaves_the_old_predictions(folder, monkeypatch, capsys):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    (folder / "out.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    assert main(["predict", "model", "t.csv", "--out", "out.csv"]) == 2
    assert "out.csv: No space" in capsys.readouterr().err
    assert (folder / "out.csv").read_text() == "old"


def test_predictions_go_to_a_device_or_a_pipe(folder, capfd):
    assert main(["predict", "model", "t.csv", "--out", "/dev/stdout"]) == 0
    assert capfd.readouterr().out == PREDICTED
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert main(["predict", "model", "t.csv", "--out", "pipe"]) == 0
        assert pipe.read() == PREDICTED


@pytest.mark.parametrize("delimiter", ",;\t")
def test_each_label_is_one_cell_of_text(folder, delimiter):
    formulas = ["=1+1", "@x", "-2+3", " =1", "\r=1", "\N{FULLWIDTH EQUALS SIGN}1"]
    harmless = ["a\r=1+1", "a\n=1", "a;=1", "a\t=1", 'a",=1', "-1", "+", ""]
    labels = formulas + harmless
    frame = pd.DataFrame(np.eye(len(labels)))
    sj.fit(frame, labels, 1).save("model")
    frame.to_csv("t.csv", index=False)
    assert main(["predict", "model", "t.csv", "--out", "out.csv"]) == 0
    with open("out.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter=delimiter))
    assert rows[1:] == [["'" + label] for label in formulas] + [[label] for label in harmless]


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("t.csv --ignore member", "no effect on the target"),
        ("t.parquet --encoding cp1252", "no effect on a Parquet file"),
        ("t.csv --ignore x --categorical X", "'x' is ignored"),
    ],
)
def test_an_option_without_effect_is_named(folder, capsys, options, warning):
    main(f"learn --target Member --out m {options}".split())
    assert warning in capsys.readouterr().err


@pytest.mark.slow
def test_an_ascii_terminal(tmp_path):
    (tmp_path / "t.csv").write_bytes("x,qualité\n1,été\n2,été\n3,hiver\n4,hiver\n".encode())
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "smoothjax", "learn", "t.csv", "--target", "qualité", "--out", "modèle"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | locale).decode()
    assert "hiver, été" in printed
    assert "Saved modèle" in printed


def test_concepts_and_marginals_from_text(tmp_path):
    assert all(isinstance(parse_concept(name), sj.Concept) for name in CONCEPTS)
    assert all(parse_marginal(name, 3).dim == 3 for name in MARGINALS)
    assert parse_concept("Embedded(sj.Halfspace([1], offset=0.5), [[0, 1, 0]])")([0.0, 1.0, 0.0]) == 1
    (tmp_path / "mine.py").write_text("import smoothjax as sj\nf = sj.Parity(4)\n")
    assert parse_concept(f"{tmp_path}/mine.py:f").dim == 4
    for text in ("circle", "Gaussian(2)", "load('x')", "Ball([0], 1", f"{tmp_path}/mine.py:sj"):
        with pytest.raises(ValueError, match="is not a concept"):
            parse_concept(text)
    with pytest.raises(ValueError, match="radius"):
        parse_concept("Ball([0])")


def test_help_loads_no_numerical_library():
    code = (
        "import sys; from smoothjax.cli import main\n"
        "for name in ('', 'verify', 'curve', 'learn', 'predict'): assert main(f'{name} -h'.split()) == 0\n"
        "assert not {'jax', 'numpy', 'matplotlib', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)
