"""The messages that the FAQ quotes are those that the mistakes give."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import smoothjax as sj

FAQ = Path(__file__).parent.parent / "docs" / "faq.md"
STEP, LINE = sj.Halfspace([1.0], 0.3), sj.Gaussian(1)
X = np.random.default_rng(0).normal(size=(200, 100))
MISTAKES = {
    "must use jax.numpy": lambda: sj.best_polynomial(lambda x: 1.0 if x[0] > 0 else -1.0, 3, LINE),
    "must return one real number for a point": lambda: sj.best_polynomial(jnp.abs, 3, sj.Gaussian(2)),
    "x must have shape (..., 1)": lambda: STEP(np.linspace(-1, 1, 5)),
    "must return -1 or +1": lambda: sj.CustomConcept(lambda x: x[0] > 0, 1)([0.0]),
    "the function has dimension 1, but the marginal has 2": lambda: sj.spectrum(STEP, 3, sj.Gaussian(2)),
    "Use 64 bits": lambda: sj.taylor_polynomial(STEP, [0.0], 1.0, terms=150)([5.0]),
    "is over the limit of": lambda: sj.best_polynomial(lambda x: jnp.sin(x[0]), 20, sj.Gaussian(9)),
    "the error is still up to": lambda: sj.least_degree(STEP, 1e-6, LINE, norm="l2"),
    "approximates a smoothed function: give sigma or rho": lambda: sj.error_curve(
        STEP, LINE, methods=["taylor"]
    ),
    "must be a JAX function that takes x by keyword": lambda: sj.prove(
        lambda t: t, lambda t: 1, {"x": (0, 1)}
    ),
    "the fit is constant": lambda: sj.fit(X[:, 0], abs(X[:, 0]) < 0.1, 2),
    "not a number, at row": lambda: sj.fit(pd.DataFrame({"a": ["u", "v"]}), [0, 1], 1),
    "has too many terms": lambda: sj.fit(X, X[:, 0] > 0, 8),
    "which calls for regression": lambda: sj.fit(X[:, 0], X[:, 1], 2),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("message", re.findall(r"^### `(.*)`$", FAQ.read_text("utf-8"), re.MULTILINE))
def test_a_quoted_message_is_given(message):
    refusals = ValueError, sj.PrecisionError, UserWarning
    with jax.enable_x64(False), pytest.raises(refusals, match=re.escape(message)):
        MISTAKES[message]()
