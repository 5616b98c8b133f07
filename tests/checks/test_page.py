import base64
import math
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pytest
from flint import arb
from latex2mathml.converter import convert

import smoothjax as sj
from smoothjax.checks.claim import Comparison
from smoothjax.checks.typeset import with_formulas, with_symbols
from smoothjax.checks.verdicts import judge
from smoothjax.paper.registry import STATEMENTS


def is_typeset(text):
    """A command that is not understood stays in the MathML with its backslash."""
    known = all("\\" not in convert(latex) for latex in text.split("$")[1::2])
    return known and with_formulas(text).count("<svg") == text.count("$") / 2


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(report.to_html())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_has_each_statement_and_plot_and_refers_to_nothing_else():
    report, style = sj.verify("lemma12", offset=[0, 1]), dict(matplotlib.rcParams)
    page = Page(report)
    pictures = [link for link in page.links if not link.startswith("#")]
    assert len(pictures) == len(report.checks) == 2
    for picture in pictures:
        svg = base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,"), validate=True)
        assert "offset=1" in "".join(ElementTree.fromstring(svg).itertext())
    assert all(check.statement in page.text for check in report)
    assert dict(matplotlib.rcParams) == style
    assert "svg" in page.tags and "script" not in page.tags and "$" not in page.text


@pytest.fixture
def without_plots(monkeypatch):
    monkeypatch.setattr("smoothjax.checks.page._picture", lambda check: "data:image/svg+xml;base64,")


def test_the_page_has_the_papers_order_a_summary_first_and_the_concepts(without_plots):
    report = sj.verify("lemma48", "lemma46", concept=sj.Halfspace([1.0], 0.25), degree=1)
    text = Page(report).text
    order = ["Summary", "What to mend", "Lemma 46: ", "offset=0.25", "Lemma 48: "]
    assert sorted(order, key=text.index) == order and "http" not in report.to_html().split("base64,")[0]


@pytest.mark.slow
def test_every_formula_of_every_statement_can_be_typeset():
    for statement in STATEMENTS.values():
        for text in vars(statement).values():
            assert is_typeset(str(text)), text


def test_a_statement_of_ones_own_may_use_everyday_latex(without_plots):
    printed = (
        r"$\lVert x \rVert \le \tfrac12$, $$\begin{cases} 1 & x > 0 \end{cases}$$, $\text{<em>}^^$ for $5"
    )
    (check,) = sj.prove(lambda x: x, lambda x: 1, {"x": (0, 1)}, name="own")
    report = sj.Report([check], statements={"own": sj.Statement("Lemma 1", 1, "A norm", printed)})
    html, page = report.to_html(), Page(report)
    assert html.count("<svg") == 2 and is_typeset(printed.partition(",")[0])
    assert "em" not in page.tags and "<em>}^^ for $5" in page.text and "x <= 1" in page.text


def test_the_other_ways_to_write_latex():
    html = with_formulas(r"\emph{If \(\frac{a}{b}\)}, 5\% \[x^2\] <b> \begin{equation} y \end{equation}")
    assert (
        html.count("<svg") == 3
        and html.startswith("<em>If <svg")
        and "</em>, 5% " in html
        and "<b>" not in html
    )


def test_a_proved_statement_shows_its_step_by_hand_its_cited_theorem_and_the_formula(without_plots):
    report = sj.verify("lemma47")
    text, proof = Page(report).text, report.checks[-1].proof
    order = [
        "Intended range",
        "Cited. Chernoff",
        "By hand. By polarisation",
        proof.formula,
        proof.over,
        "Fails without",
    ]
    assert sorted(order, key=text.index) == order


def test_plain_mathematics_gets_its_symbols():
    expected = (
        "(Γ/ε)<sup>2 + 2/λ</sup> ≤ opt<sub>τ</sub> + k<sup>(l+1)<sup>2</sup></sup> &lt; steps, by fit_all"
    )
    assert with_symbols("(Gamma/eps)^(2 + 2/lambda) <= opt_tau + k^((l+1)^2) < steps, by fit_all") == expected


def test_a_users_text_stays_text():
    text = '"><em>a & $b^^$</em>'
    points = [Comparison({text: text, "n": n}, 1, 2) for n in (1, 2)] + [
        Comparison({text: "c", "n": 1}, 1, 2)
    ]
    checks = [
        judge("printed", text, text, points, text, text, claim=text, axis=axis, note=text)
        for axis in ("n", None)
    ]
    page = Page(sj.Report(checks, {text: text}))
    assert "em" not in page.tags and text in page.text


def test_a_report_of_ones_own_says_what_was_done(without_plots):
    proof = sj.prove(lambda x: 2 * x / 3, lambda x: 1, {"x": (-math.inf, 1)})
    assert "by hand" not in Page(proof).text
    lemma = sj.verify("lemma12", concept=sj.Halfspace([1.0], 0.0), rho=1)
    report = sj.Report([], preface="Notes") + lemma + proof + lemma
    assert "<p>Notes</p><p>Chandrasekaran" in report.to_html() and report.preface.count("COLT") == 1
    text = Page(report).text
    assert text.count("sj.verify('lemma12', concept=Halfspace(") == 1 and "rho=(1.0,))" in text
    assert "smoothjax verify" not in text


def test_the_ends_of_an_interval_round_outward(without_plots):
    check = judge("user", "", "", [Comparison({}, arb(2) / 3, 1)], "")
    assert "0.666666 to 0.666667" in Page(sj.Report([check])).text
