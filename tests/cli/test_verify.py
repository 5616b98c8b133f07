import errno
import json
import os
import re

import pytest

from smoothjax.cli import main
from smoothjax.paper import registry
from smoothjax.paper.registry import CLAIMS
from smoothjax.paper.statements import lemma32
from smoothjax.paper.support import stripes


def run(capsys, *arguments):
    status = main(["verify", *arguments])
    return status, *capsys.readouterr()


def test_the_table_fits_80_columns_and_a_known_failure_is_no_error(capsys):
    status, out, _ = run(capsys, "section4")
    assert status == 0 and max(map(len, out.splitlines())) <= 80
    assert out.splitlines()[1].split()[:3] == ["section4", "printed", "fails"]
    text = " ".join(out.split())
    assert "up to a constant." in text and "Basis: proved for all values, once corrected." in text
    assert "sigma = gamma / sqrt(2 k log(1/eps))" in text


def test_a_bare_run_has_a_standing_and_a_basis_on_each_row(capsys, monkeypatch):
    monkeypatch.setattr(registry, "CLAIMS", ("lemma40", "lemma48", "lemma52", "lemma54", "lemma55"))
    status, out, _ = run(capsys)
    assert status == 0 and max(map(len, out.splitlines())) <= 80
    assert [re.split("  +", row) for row in out.split("\n\n")[0].splitlines()[1:]] == [
        ["holds", "proved for all values", "lemma40, lemma54"],
        ["holds", "by argument", "lemma55"],
        ["holds in its intended range", "tried at points", "lemma52"],
        ["needs a correction", "proved for all values", "lemma48"],
    ]
    assert "lemma48: It needs the moments up to 2t" in out
    assert "intended range (lambda >= 1)" in " ".join(run(capsys, "--verbose")[1].split())


def test_a_report_named_tex_is_a_table(capsys, tmp_path):
    assert run(capsys, "lemma52", "--report", str(tmp_path / "table.tex"))[0] == 0
    assert r"range: $\lambda \geq 1$ & \raggedright tried at points" in (tmp_path / "table.tex").read_text()


@pytest.mark.parametrize(
    "flags", ["--offset -1,2 --rho 0.5", "--offset=-1 2 --rho=5e-1", "--rho .5 --offset -1 --offset 2"]
)
def test_parameter_flags_reach_the_json(capsys, flags):
    status, out, _ = run(capsys, *flags.split(), "lemma12", "--json")
    printed, corrected = json.loads(out)
    assert status == 0 and (printed["form"], corrected["verdict"]) == ("printed", "holds")
    assert {"claim", "measured", "bound", "ratio", "evidence", "parameters"} < printed.keys()
    assert [sample["parameters"] for sample in printed["sweep"]] == [
        {"offset": b, "rho": 0.5} for b in (-1, 2)
    ]


def test_lemma32_without_its_factor_k_is_not_proved_and_exits_with_1(capsys, monkeypatch):
    monkeypatch.setattr(lemma32, "lemma32_bound", lambda k, *others: stripes.lemma32_bound(1, *others))
    status, out, _ = run(capsys, "lemma32")
    assert status == 1 and "UNEXPECTED" in out
    assert re.search("needs attention.*: tried at points", " ".join(out.split()))


def test_a_concept_and_marginal_are_read_and_a_report_is_written(capsys, tmp_path):
    page = tmp_path / "report.html"
    own = ["--concept", "Halfspace([1, 0], 0)", "--marginal", "ball"]
    status, out, _ = run(capsys, "lemma46", *own, "--json", "--report", str(page))
    assert status == 0 and [check["part"] for check in json.loads(out)] == ["closed forms"] * 2
    assert page.read_text(encoding="utf-8").count("<img") == 2


def test_a_failed_write_keeps_the_old_report(capsys, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    page = tmp_path / "report.html"
    page.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    status, _, error = run(capsys, "lemma12", "--offset", "1", "--report", str(page))
    assert (status, page.read_text(), list(tmp_path.iterdir())) == (2, "old", [page]) and str(page) in error


@pytest.mark.filterwarnings("always")
def test_the_list_says_which_flags_it_ignores(capsys):
    status, _, error = run(capsys, "--list", "--json", "--rho", "1")
    assert status == 0 and "ignores --json, --rho" in error


def test_the_list_names_every_claim_and_can_show_defaults(capsys):
    status, out, _ = run(capsys, "--list")
    assert status == 0 and max(map(len, out.splitlines())) <= 80
    assert set(CLAIMS) <= {line.split(" ")[0] for line in out.splitlines()}
    assert "default 1, 2, 3, 10" in run(capsys, "--list", "lemma26")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lemma99", "unknown claim 'lemma99'"),
        ("lemma12 --alpha 1", "unknown parameter 'alpha'"),
        ("lemma12 --rho", "--rho"),
        ("lemma12 --rho half", "'half'"),
        ("lemma12 --jsn", "--jsn"),
        ("lemma12 --effort 1e12", "unknown parameter 'effort'"),
        ("lemma12 --samples 1e12", "1048576"),
        ("lemma12 --progress 1", "--progress"),
        ("lemma12 --concept blob", "not a concept"),
        ("lemma12 --report missing/folder/report.html", "does not exist"),
    ],
)
def test_bad_arguments_give_one_line_and_status_2(capsys, arguments, message):
    status, out, error = run(capsys, *arguments.split())
    assert (status, out, error.count("\n")) == (2, "", 1) and message in error
