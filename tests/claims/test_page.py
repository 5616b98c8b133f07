import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib

import smoothjax as sj
from smoothjax.claims.engine.claim import Finding, Point
from smoothjax.claims.engine.verdicts import judge


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(report.to_html())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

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


def test_a_users_text_stays_text():
    text = '"><em>a & $b^^$</em>'
    points = [Point({text: text, "n": n}, 1, 2) for n in (1, 2)] + [Point({text: "c", "n": 1}, 1, 2)]
    findings = [Finding("printed", text, text, points, text, text, axis, note=text) for axis in ("n", None)]
    page = Page(sj.Report([judge(text, finding) for finding in findings], {text: text}, {text: text}))
    assert "em" not in page.tags and text in page.text
