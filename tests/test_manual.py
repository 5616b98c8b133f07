"""The manual's links, API pages and table of limits, against the repository."""

import pkgutil
import re
from pathlib import Path

import pytest

import smoothjax as sj

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
LIMIT = re.compile(r"([\d,.]+)(?:\^(\d+))?<!--([\w.]+)(?:\[(\d)\])?-->")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_each_public_name_is_on_one_page_of_the_api():
    text = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/api/*.md"))
    assert sorted(re.findall(r"^::: smoothjax\.(\w+)$", text, re.MULTILINE)) == sorted(sj.__all__)


def test_the_limits_are_those_of_the_code():
    """In the table, a comment after a number names its constant, as in ``2^20<!--module.NAME-->``."""
    text = (ROOT / "docs/limits.md").read_text("utf-8")
    limits = LIMIT.findall(text)
    assert len(limits) == text.count("<!--") > 0
    for number, exponent, name, key in limits:
        constant = pkgutil.resolve_name(f"smoothjax.{name}")
        stated = float(number.replace(",", "")) ** int(exponent or 1)
        assert stated == (constant[int(key)] if key else constant), name
