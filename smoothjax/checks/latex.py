"""Text with LaTeX in it: its formulas, its look in a terminal, and the table of a report."""

import re
from collections.abc import Iterator, Sequence

from .statement import Section

_FORMULA = re.compile(
    r"(?<!\\)\$\$?([^$]+)\$\$?|\\\((.+?)\\\)|\\\[(.+?)\\\]|\\begin\{equation\*?\}(.+?)\\end\{equation\*?\}",
    re.S,
)
_SPECIAL = {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "^": r"\^{}"}
_COLUMNS = r"@{}p{0.15\linewidth}rp{0.26\linewidth}p{0.23\linewidth}p{0.15\linewidth}@{}"


def pieces(text: str) -> Iterator[tuple[str, str]]:
    """Each run of words with the formula that follows it, which is "" after the last."""
    start = 0
    for match in _FORMULA.finditer(text):
        yield text[start : match.start()], "".join(match.groups(""))
        start = match.end()
    yield text[start:], ""


def as_plain_text(text: str) -> str:
    """Good enough for a title, a range or a correction."""

    def plain(formula: str) -> str:
        signs = re.sub(r"\\([lg])eq?\b", lambda match: "<=" if match[1] == "l" else ">=", formula)
        signs = re.sub(r"\\,|\\math[a-z]+", "", signs).replace(r"\lceil ", "ceil(").replace(r" \rceil", ")")
        return signs.translate(str.maketrans("{}", "()", "\\")).replace("epsilon", "eps")

    return "".join(words + plain(formula) for words, formula in pieces(text))


def escaped(text: str) -> str:
    """Formulas and commands stay. Outside them, TeX's special characters stand for themselves."""

    def escape(match: re.Match[str]) -> str:
        return _SPECIAL.get(match[0], "\\" + match[0])

    return "".join(
        re.sub(r"(?<!\\)[&%#_$<>|^]", escape, words) + (f"${formula}$" if formula else "")
        for words, formula in pieces(text)
    )


def table_of(sections: Sequence[Section]) -> str:
    rows = []
    for section in sections:
        about = section.statement
        standing = section.standing + (f": {about.intended_range}" if about.intended_range else "")
        cells = about.label, about.title, standing, section.basis_text
        label, *others = (rf"\raggedright {escaped(cell)}" for cell in cells)
        rows.append(" & ".join([label, str(about.page or ""), *others]) + r" \tabularnewline")
    head = r"Statement & Page & Subject & Standing & Basis \\ \hline \endhead"
    opening = [r"% Needs \usepackage{longtable}.", r"{\footnotesize", rf"\begin{{longtable}}{{{_COLUMNS}}}"]
    return "\n".join([*opening, head, *rows, r"\end{longtable}}", ""])
