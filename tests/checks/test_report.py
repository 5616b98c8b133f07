import json
import math

import pytest

import smoothjax as sj
from smoothjax.checks import Comparison, judge

LEMMA = sj.Statement("Lemma 1", 3, r"50% of $x_1 < 2$ & a_b", r"$x \le 1$")


def tried(measured, **options):
    return sj.Report(
        [judge("user", "search", "x <= 1", [Comparison({}, measured, 1)], "", claim="own", **options)]
    )


@pytest.fixture(scope="module")
def proofs():
    boxes = {"range": (0, 1), "all": (-math.inf, 1)}
    return {name: sj.prove(lambda x: x, lambda x: 1, {"x": box}, name=name) for name, box in boxes.items()}


def test_reports_add_and_keep_their_statements(proofs):
    total = sum([proofs["range"].about(LEMMA), tried(2), sj.Report([], preface="A paper"), proofs["all"]])
    assert [check.claim for check in total] == ["Lemma 1", "own", "all"] and total.preface == "A paper"
    assert total.standings == {"Lemma 1": "holds", "own": "needs a correction", "all": "holds"}
    assert list(total.bases.values()) == ["proved on a range", "counterexample", "proved for all values"]
    assert [row["basis"] for row in json.loads(total.to_json())] == list(total.bases.values())
    assert (total + total).statements == {"Lemma 1": LEMMA} and (total + total).preface == "A paper"


def test_what_cannot_be_added_is_refused():
    with pytest.raises(ValueError, match="two different statements are named 'Lemma 1'"):
        tried(0).about(LEMMA) + tried(0).about(sj.Statement("Lemma 1", 4, "", ""))
    with pytest.raises(TypeError):
        tried(0) + 1
    with pytest.raises(ValueError, match="standing must be one of"):
        sj.Statement("Lemma 1", 4, "", "", standing="true")


@pytest.mark.parametrize(
    ("parts", "declared", "standing", "basis"),
    [
        ("all 0", {}, "holds", "tried at points"),
        ("all range", {}, "holds", "proved on a range"),
        ("range 0", {"basis": "proved for all values"}, "holds", "proved for all values"),
        ("0", {"basis": "proved for all values"}, "holds", "tried at points"),
        ("0", {"basis": "by argument"}, "holds", "by argument"),
        ("all 2", {"basis": "proved for all values"}, "needs a correction", "counterexample"),
        ("2", {"standing": "misprint"}, "misprint", "counterexample"),
        ("0", {"basis": "counterexample"}, "holds", "tried at points"),
        ("all 2", {"standing": "misprint"}, "misprint", "proved for all values"),
        ("all nan", {"standing": "misprint", "basis": "by argument"}, "needs attention", "tried at points"),
    ],
)
def test_a_report_says_no_more_than_its_checks_show(proofs, parts, declared, standing, basis):
    report = sum(proofs.get(part) or tried(float(part)) for part in parts.split())
    report = report.about(sj.Statement("L", 1, "", "", **declared))
    assert (report.standings, report.bases) == ({"L": standing}, {"L": basis})


def test_the_latex_table_keeps_formulas_and_escapes_the_rest():
    table = (tried(0).about(LEMMA) + tried(2)).to_latex()
    assert r"Lemma 1 & 3 & \raggedright 50\% of $x_1 < 2$ \& a\_b & \raggedright holds &" in table
    assert r"x \textless{}= 1 & \raggedright needs a correction & \raggedright counterexample" in table
    assert "form that holds" not in table
    assert table.count("{") == table.count("}")


def test_a_factor_is_tested_only_if_some_point_fails_without_it():
    points = [Comparison.product({}, measured, 1, {"k": k, "n": 2}) for measured, k in [(1, 1), (3, 4)]]
    check = judge("printed", "", "", points, "")
    assert check.factors == {"k": True, "n": False} and "The dependence on n:" in check.untested


def test_the_counterexample_to_a_declared_misprint_needs_no_attention():
    refuted = sj.check_bound(lambda x: x, lambda x: x / 2, {"x": (1, 2)})
    assert "Needs attention: A." in refuted.about(sj.Statement("A", None, "", "")).summary()
    assert "attention" not in refuted.about(sj.Statement("A", None, "", "", standing="misprint")).summary()


@pytest.mark.parametrize(
    ("measured", "fault", "standing"),
    [(math.nan, "", "holds"), (2, "", "needs attention"), (math.nan, "A slip.", "needs attention")],
)
def test_only_an_addition_may_stay_undecided(measured, fault, standing):
    sides = {"printed": 0, "corrected": measured}
    report = sj.Report([judge(form, "", "", [Comparison({}, side, 1)], "") for form, side in sides.items()])
    report = report.about(sj.Statement("L", 1, "", "$x \\le 1$", fault=fault))
    assert (report.standings["L"], report.ok) == (standing, standing == "holds")
