"""Run the examples of the README, the docs and the docstrings as a user would: in JAX's default 32 bits."""

import doctest
import inspect
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import smoothjax as sj

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]
pytestmark = pytest.mark.usefixtures("as_a_user")


@pytest.mark.parametrize("name", sj.__all__)
def test_public_name_has_a_working_example(name):
    public = getattr(sj, name)
    names = {"sj": sj, "np": np, "jax": jax, "jnp": jnp}
    runner = doctest.DocTestRunner(optionflags=FLAGS)
    for test in doctest.DocTestFinder().find(public, name, module=inspect.getmodule(public), globs=names):
        runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page):
    """A line ``print(...)  # -> text`` must print that text, in which ``...`` stands for anything."""
    text = page.read_text("utf-8")

    def checked_print(*values):
        line = text.splitlines()[inspect.currentframe().f_back.f_lineno - 1]
        printed, promised = " ".join(map(str, values)), line.partition("# -> ")[2] or "..."
        assert doctest.OutputChecker().check_output(promised, printed, FLAGS), f"{line} printed {printed}"

    names = {"print": checked_print}
    for block in BLOCK.finditer(text):
        lines_above = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(lines_above + block[1], str(page), "exec"), names)
