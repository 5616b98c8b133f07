"""The HTML forms of results, and the LaTeX tables of curves."""

import re
import shutil
import subprocess
from fractions import Fraction
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import smoothjax as sj
from smoothjax.plots.tables import as_html, as_tables

F, MARGINAL = sj.Halfspace([1.0], 0.3), sj.UniformBall(1)
HOSTILE = '<script>alert("&amp;")</script> </div> **$5'


def parsed(result):
    """The form must be well formed, keep MathJax out, and have no markup beyond its own."""
    root = ElementTree.fromstring(result if isinstance(result, str) else result._repr_html_())
    assert set(root.get("class").split()) == {"tex2jax_ignore", "mathjax_ignore"}
    own = {"div", "strong", "span", "table", "thead", "tbody", "tr", "th", "td"}
    assert {node.tag for node in root.iter()} <= own
    assert not any("color" in node.get("style", "") for node in root.iter())
    return root


def text_of(result):
    return "".join(parsed(result).itertext())


def tables_of(result):
    tables = [
        [[cell.text for cell in row] for row in table.iter("tr")] for table in parsed(result).iter("table")
    ]
    return [[dict(zip(names, row, strict=False)) for row in rows] for names, *rows in tables]


def holds(row, truth):
    return Fraction(row["low"]) <= truth <= Fraction(row["high"])


@pytest.fixture(scope="module")
def curves():
    return sj.error_curve(F, MARGINAL, sigma=[0.5, 1.0], methods=["hermite", "best"], degrees=range(0, 20, 2))


def test_bounds_round_outwards_and_by_less_than_a_digit():
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=200) * 10.0 ** rng.integers(-300, 300, 200)).tolist()
    names = ["low", "lower_bound", "high", "proved_bound"]
    ((_, _, cells),) = as_tables([dict.fromkeys(names, x) for x in numbers], (), digits=4)
    for x, row in zip(map(Fraction, numbers), cells, strict=True):
        low, lower, high, upper = map(Fraction, row)
        assert low == lower <= x <= high == upper <= low + abs(x) / 1000


def test_a_best_polynomial_and_a_spectrum_show_intervals_that_hold_the_truth():
    ((best,),) = tables_of(sj.best_polynomial(lambda x: x**2, 0, (-1, 1), "l2"))
    assert Fraction(best["low"]) ** 2 <= Fraction(4, 45) <= Fraction(best["high"]) ** 2
    assert Fraction(4, 45) - 1e-9 < Fraction(best["lower bound"]) ** 2 <= Fraction(4, 45)
    (rows,) = tables_of(sj.spectrum(lambda x: x**2, 1, (-1, 1)))
    assert [row["degree"] for row in rows] == ["0", "1", "tail"]
    assert all(map(holds, rows, [Fraction(1, 9), 0, Fraction(4, 45)]))


def test_curves_and_sweeps_show_every_row(curves):
    for result in (curves, curves[0]):
        shown = [row for table in tables_of(result) for row in table]
        for row, exact in zip(shown, result.rows(), strict=True):
            assert int(row["degree"]) == exact["degree"]
            assert holds(row, exact["low"]) and holds(row, exact["high"])
    assert "sigma = 0.5, best, numerical" in text_of(curves)
    (rows,) = tables_of(sj.least_degree(lambda x: x**9, [0.3, 0.1, 0.01], (-1, 1), norm="sup"))
    assert [(row["eps"], row["degree"]) for row in rows] == [("0.3", "3"), ("0.1", "5"), ("0.01", "7")]


def test_a_users_text_stays_text():
    report = sj.check_bound(lambda **x: 0.25, lambda **x: 1.0, {HOSTILE: (0, 1)}, statement=HOSTILE)
    assert text_of(report).count(HOSTILE) == 2
    assert text_of(report.checks[0]).count(HOSTILE) == 2
    assert HOSTILE in text_of(report.about(sj.Statement("Lemma 1", 1, HOSTILE, "")))
    assert tables_of(report)[0][0].items() >= {"verdict": "holds", "measured": "0.25", "bound": "1"}.items()
    x = np.arange(20.0)
    assert HOSTILE in text_of(sj.fit(x, np.where(x < 10, HOSTILE, "other"), 1))


@pytest.mark.slow
def test_a_learned_model_shows_its_summary():
    x = np.arange(100.0)
    model = sj.learn(pd.DataFrame({HOSTILE: x}), x < 40)
    assert HOSTILE in text_of(model)
    assert "".join(model.summary().split()) in "".join(text_of(model).split())


def test_long_tables_are_cut_and_say_so():
    text = as_html("", {}, [{"group": str(i // 100), "n": i} for i in range(10_000)], by=["group"])
    tables = tables_of(text)
    assert len(tables) == 40 and "60 more tables" in text_of(text)
    assert [row["n"] for row in tables[-1][29:32]] == ["9929", "… 60 more rows …", "9990"]


@pytest.mark.slow
@pytest.mark.parametrize("column", ["error", "training error"])
def test_results_from_under_a_transform(column):
    x = np.linspace(-1, 1, 20)

    def compute(offset):
        if column == "error":
            result = sj.best_polynomial(sj.Halfspace([1.0], offset), 0, MARGINAL)  # the error is 1 - offset
        else:
            result = sj.fit(x, jnp.where(x > offset, 1.0, -1.0), 1)
        assert repr(result) and tables_of(result) == []
        return result

    batch = jax.vmap(compute)(jnp.array([0.25, 0.5]))
    shown = [float(row[column]) for row in tables_of(batch)[0]]
    assert repr(batch) and shown == pytest.approx([0.75, 0.5] if column == "error" else [0, 0])
    assert column in text_of(jax.jit(compute)(0.25)).lower()


def test_a_latex_table_keeps_every_interval_and_bound(curves, tmp_path):
    curves.save(tmp_path / "curves.tex")
    text = re.sub(r"\$(\S+) \\cdot 10\^\{(\S+)\}\$", r"\1e\2", (tmp_path / "curves.tex").read_text())
    lines = [line.split(" & ") for line in re.findall(r"^(\d.*) \\\\$", text, re.MULTILINE)]
    for (degree, _, low, high, bound), row in zip(lines, curves.rows(), strict=True):
        assert int(degree) == row["degree"]
        assert Fraction(low) <= row["low"] and row["high"] <= Fraction(high) <= 1.001 * row["high"]
        if row["method"] == "best":
            assert Fraction(bound) <= row["lower_bound"]
        else:
            assert Fraction(bound) >= row["proved_bound"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_compile_and_fit_the_page(curves, tmp_path):
    curves.save(tmp_path / "long.tex")
    curves[0].save(tmp_path / "short.tex")
    body = r"\begin{table}\input{short}\end{table}\input{long}"
    document = rf"\documentclass{{article}}\usepackage{{longtable}}\begin{{document}}{body}\end{{document}}"
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", document]
    assert (
        "Overfull"
        not in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    )
