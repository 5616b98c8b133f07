import errno
import json
import os

import pytest

from smoothjax.cli import main


def test_one_run_writes_every_format_and_the_least_degree(tmp_path, capsys):
    starts = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml", "csv": b"method,degree", "json": b"{"}
    outputs = [word for suffix in starts for word in ("--out", str(tmp_path / f"curve.{suffix}"))]
    flags = ["--sigma", "1", "--methods", "best", "--degrees", "0:8:4", "--eps", "1e-3"]
    assert main(["curve", *outputs, *flags]) == 0
    assert "least degree for 0.001, best: 4" in capsys.readouterr().out
    for suffix, start in starts.items():
        assert (tmp_path / f"curve.{suffix}").read_bytes().startswith(start)
    rows = json.loads((tmp_path / "curve.json").read_text())["rows"]
    assert [(row["degree"], row["error"] < 1e-3) for row in rows] == [(0, False), (4, True), (8, True)]


def test_several_sigmas_share_one_file(tmp_path, capsys):
    flags = "--sigma 1,0.5 --sigma 0 --methods best --degrees 0,4 --eps 0.3"
    assert main(["curve", "--out", str(tmp_path / "curves.json"), *flags.split()]) == 0
    assert "least degree for 0.3 at sigma 1, best: 1" in capsys.readouterr().out
    saved = json.loads((tmp_path / "curves.json").read_text())
    assert saved["settings"]["sigma"] == [row["sigma"] for row in saved["rows"][::2]] == [1, 0.5, 0]
    assert saved["rows"][4]["error"] == pytest.approx(0.7)  # twice the mass above 0.3


@pytest.mark.parametrize(
    ("concept", "marginal", "error"),
    [
        ("Halfspace([1],0)", "laplace", 0.538636),
        ("Halfspace([0,1],0.5)", "student", 0.42210),
        ("Halfspace([1],0.5)", "CustomMarginal.from_scipy(scipy.stats.t(df=9))", 0.42210),
        ("Halfspace([1,0],0.5)", "Product(stats.t(9),Hypercube(1))", 0.42210),
        ("Halfspace([1,1],0)", "Gaussian(2,covariance=[[2,1],[1,3]])", 0.399032),
    ],
)
def test_marginals_by_name_and_from_scipy(concept, marginal, error, tmp_path):
    flags = ["--concept", concept, "--marginal", marginal, "--sigma", "0", "--degrees", "3"]
    assert main(["curve", "--out", str(tmp_path / "curve.json"), *flags]) == 0
    (row,) = json.loads((tmp_path / "curve.json").read_text())["rows"]
    assert row["error"] == pytest.approx(error, abs=1e-5)


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--concept or(16) --norm sup --degrees 3", 7 / 24),
        ("--concept and(16) --norm sup --degrees 3 --side below", 7 / 12),
        ("--concept threshold(3,2) --marginal Hypercube(3,bias=0.25) --degrees 0", 10 / 64),
        ("--concept majority(101) --rate 0.1 --degrees 5", 0.01976717113),
        ("--concept Symmetric([0,1,0]) --norm l2 --degrees 1", 0.5),
        ("--concept parity(40) --rate 0.01 --degrees 39", 0.98**40),
        ("--concept orthant(2) --marginal gaussian --sigma 0 --norm l2 --degrees 4", 0.5403394284),
        ("--concept cube(1) --marginal gaussian --sigma 0 --degrees 0", 1.0),
    ],
)
def test_families_of_any_size(flags, error, tmp_path):
    assert main(["curve", "--out", str(tmp_path / "curve.json"), *flags.split()]) == 0
    (row,) = json.loads((tmp_path / "curve.json").read_text())["rows"]
    assert row["error"] == pytest.approx(error, abs=1e-6)


def test_several_rates_each_get_their_least_degree(tmp_path, capsys):
    flags = "--concept parity(5) --rate 0,0.25 --eps 0.1"
    assert main(["curve", "--out", str(tmp_path / "curves.png"), *flags.split()]) == 0
    printed = capsys.readouterr().out
    assert "at rate 0, best: 5" in printed and "at rate 0.25, best: 0" in printed


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--out c.png --concept majority(0)", "size must be at least 1"),
        ("--out c.png --concept threshold(5)", "cannot build"),
        ("--out c.png --concept or(5) --rate 2", "between 0 and 1"),
        ("--out c.png --side left", "side must be"),
        ("--out c.bmp", "must end in"),
        ("--out absent/c.png", "absent"),
        ("--out c.png --degrees ten", "--degrees must look like"),
        ("--out c.png --concept cone", "is not a concept"),
        ("--out c.png --concept Ball([0],-1)", "radius must be positive"),
        ("--out c.png --degrees 0:1000000000000", "at most 2,000"),
        ("--out c.png --marginal Gaussian(1000000000)", "at most"),
        ("--out c.png --sigma -1", "sigma must be"),
        ("--out c.png --sigma 1,two", "--sigma must be numbers"),
        ("--out c.png --marginal stats.poisson(3)", "not a continuous distribution"),
        ("--out c.png --marginal stats.t()", "cannot build"),
        ("--out c.png --marginal student --degrees 9", "moment of degree 9"),
    ],
)
def test_bad_flags_get_one_line(flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["curve", *flags.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["curve.svg"])
def test_a_failed_write_keeps_the_old_file(name, tmp_path, monkeypatch, capsys):
    def disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / name
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    assert main(["curve", "--out", str(path), "--sigma", "1", "--methods", "best", "--degrees", "0,4"]) == 2
    assert name in capsys.readouterr().err
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
