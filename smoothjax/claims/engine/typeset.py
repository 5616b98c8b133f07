"""Formulas for a page that loads nothing: LaTeX as drawn outlines, and plain-text mathematics as HTML."""

import io
import re

from markupsafe import Markup, escape
from matplotlib import mathtext, rc_context
from matplotlib.font_manager import FontProperties

_FONT = FontProperties(size=13, math_fontfamily="cm")
_SYMBOLS = {
    "alpha": "\N{GREEK SMALL LETTER ALPHA}",
    "gamma": "\N{GREEK SMALL LETTER GAMMA}",
    "sigma": "\N{GREEK SMALL LETTER SIGMA}",
    "rho": "\N{GREEK SMALL LETTER RHO}",
    **dict(zip(["delta", "eps", "lambda", "pi", "tau", "chi", "phi"], "δελπτχφ", strict=True)),
    **dict(zip(["Gamma", "Delta", "Phi", "Omega", "sqrt"], "ΓΔΦΩ√", strict=True)),
    **{"&lt;=": "≤", "&gt;=": "≥", "!=": "≠", "+-": "±", "-&gt;": "→"},
}
_SYMBOL = re.compile(
    "|".join(rf"(?<![a-zA-Z]){s}(?![a-z])" if s.isalpha() else re.escape(s) for s in _SYMBOLS)
)
_BEFORE_OPERATOR = re.compile(r"(?<=[\w)}]) (?=\\(?:log|max|exp))")  # mathtext leaves no space there
_NESTED = r"(?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*"  # brackets to a depth of three
_SCRIPT = re.compile(rf"([\^_])(?:\(({_NESTED})\)|(-?(?:\d+|\|x\||[^\W\d_])(?![a-z])))")


def _outline(latex: str) -> Markup:
    """An inline SVG that stands on the baseline, and looks the same whatever fonts the reader has."""
    file, spaced = io.BytesIO(), _BEFORE_OPERATOR.sub(r"\\,", latex)
    with rc_context({"svg.fonttype": "path", "savefig.transparent": True, "savefig.bbox": None}):
        depth = mathtext.math_to_image(f"${spaced}$", file, _FONT, dpi=72, format="svg")
    text = re.sub(r"(?s)<metadata>.*</metadata>|<!--.*?-->| xmlns\S*", "", file.getvalue().decode())
    start = Markup('<svg role="img" aria-label="{}" style="vertical-align: -{}pt"').format(latex, depth)
    return start + Markup(" ".join(text.partition("<svg")[2].split()))


def with_formulas(text: str) -> Markup:
    """Text in which the parts between dollars are LaTeX."""
    return Markup().join(_outline(part) if i % 2 else part for i, part in enumerate(text.split("$")))


def _scripts(html: str) -> str:
    def script(match: re.Match[str]) -> str:
        tag = "sup" if match[1] == "^" else "sub"
        return f"<{tag}>{_scripts(match[2] or match[3] or '')}</{tag}>"

    return _SCRIPT.sub(script, html)


def with_symbols(text: str) -> Markup:
    """Plain-text mathematics with Greek letters, signs, and raised and lowered scripts."""
    return Markup(_scripts(_SYMBOL.sub(lambda match: _SYMBOLS[match[0]], str(escape(text)))))
