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


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--out c.bmp", "must end in"),
        ("--out absent/c.png", "absent"),
        ("--out c.png --degrees ten", "--degrees must look like"),
        ("--out c.png --concept cone", "is not a concept"),
        ("--out c.png --concept Ball([0],-1)", "radius must be positive"),
        ("--out c.png --degrees 0:1000000000000", "limit"),
        ("--out c.png --marginal Gaussian(1000000000)", "at most"),
        ("--out c.png --sigma -1", "sigma must be"),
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
