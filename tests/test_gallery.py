"""Run the scripts of examples/ and the tutorial as a user would, and check their answers independently."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import jupytext
import nbclient
import numpy as np
import pytest
from scipy import optimize, special, stats

ROOT = Path(__file__).parent.parent
SCRIPTS = sorted(ROOT.glob("examples/*.py"))


def figure_of(script):
    return script.stem.replace("_", "-") + ".png"


def least_l1(target, degree, density=np.ones_like, radius=1.0):
    """By HiGHS on a grid, in the dual: the most E[h f] over |h| <= 1 orthogonal to the polynomials."""
    t, weights = special.roots_legendre(1000)
    x, terms = radius * t, np.polynomial.legendre.legvander(t, degree)
    weights = weights * density(x) / np.mean(weights * density(x))
    orthonormal = np.linalg.qr(weights[:, None] * terms)[0]
    found = optimize.linprog(
        -weights * target(x), A_eq=orthonormal.T, b_eq=np.zeros(degree + 1), bounds=(-1, 1)
    )
    return -found.fun / len(x)


def smoothed_step(offset, sigma):
    return lambda x: special.erf((x - offset) / (sigma * np.sqrt(2)))


def is_least_degree(degree, eps, target, *marginal):
    return least_l1(target, degree, *marginal) <= eps < least_l1(target, degree - 1, *marginal)


def check_degree_against_k(run):
    n = np.arange(300)  # sign(x) has these weights at the degrees 2 n + 1
    step = np.ravel([0 * n, 2 / np.pi * special.binom(2 * n, n) / 4.0**n / (2 * n + 1)], order="F")
    weights = np.ones(1)
    for degree in run.parity:
        weights = np.convolve(weights, step)
        assert degree == np.argmax(1 - np.cumsum(weights) <= 0.4**2)
    assert run.plain[0] == run.parity[0] and np.all(np.array(run.plain) < run.bound)
    power, margin = run.powers["orthant, error 0.4"]
    assert abs(power - 1) < margin < 0.1  # the square of the surface area


def check_bernstein_constant(run):
    assert run.beta.low <= 0.2801694990238691 <= run.beta.high < run.beta.low + 1e-10


def check_degree_error(run):
    assert is_least_degree(run.least["best"], 1e-3, smoothed_step(0.3, 1.0), np.ones_like, 8.0)
    assert (run.least["best"], run.least["taylor"]) == (21, 536)  # as the manual says


def check_degree_of_or(run):
    assert (run.degrees[0], run.degrees[6]) == (7, 21)  # on 100 and 1,000 bits, by an independent program
    assert run.line.slope == pytest.approx(0.5, abs=0.02) and run.margin < 0.02


def check_degree_sigma(run):
    assert is_least_degree(run.sweeps["bounded, best"][-1], 1e-3, smoothed_step(0.3, 1 / 16))
    assert is_least_degree(
        run.sweeps["Gaussian, best"][0], 1e-3, smoothed_step(0.3, 1.0), stats.norm.pdf, 8.0
    )
    assert run.exponents["bounded, Eq. (3)"].value == pytest.approx(2, abs=0.05)
    assert run.exponents["bounded, best"].low < 1 < run.exponents["bounded, best"].high


def check_hardest_concept(run):
    left, top, right = (least_l1(smoothed_step(run.offset + shift, 0.1), 5) for shift in (-0.01, 0, 0.01))
    assert max(left, right, run.scan.max()) < run.error == pytest.approx(top, rel=1e-3)


def check_learning_a_wedge(run):
    assert 0.1 - run.margins[12][-1] < run.errors[12][-1] < 0.115 < run.errors[2][-1]
    assert run.errors[12][0] > run.errors[6][0]


def check_majority_under_bit_flips(run):
    limit = run.sweeps["Gaussian limit"]
    assert is_least_degree(limit[1], 1e-3, smoothed_step(0.0, 0.75), stats.norm.pdf, 9.0)
    assert np.all(abs(run.sweeps["1,001 bits"].degrees - limit.degrees) <= 2)


def check_own_lemma(run):
    assert run.report.standings == {"Lemma 1.8": "holds", "Proposition 1.1": "misprint"}
    assert set(run.report.bases.values()) == {"proved for all values"}
    t, sigma = map(run.refuted.checks[0].parameters.get, ("t", "sigma"))
    assert stats.norm.sf(t / sigma) > stats.norm.pdf(t / sigma) / t
    assert "Mills" in run.report.to_latex()


def check_proposal_scale(run):
    def laplace_cost(scale):
        return 2 * scale / np.sqrt(np.pi) * np.exp(0.75 / scale**2) * stats.norm.cdf(np.sqrt(1.5) / scale)

    least = optimize.minimize_scalar(laplace_cost, bounds=(1, 3))
    assert (run.path[-1], run.visited[-1]) == pytest.approx((least.x, least.fun), abs=1e-3)
    assert run.gradient(np.sqrt(3), run.sj.GaussianProposal) == pytest.approx(0, abs=1e-4)


def check_sample_weights(run):
    assert run.weights[run.flipped].mean() < 1 / 3 and run.weights[~run.flipped].mean() > 2 / 3


def check_sign_tails(run):
    gaussian, laplace, heavy = (curve.errors["best"] for curve in run.curves.values())
    assert gaussian[2] == pytest.approx(least_l1(np.sign, 5, stats.norm.pdf, 8.0), rel=2e-3)
    assert laplace[1] == pytest.approx(least_l1(np.sign, 3, stats.laplace.pdf, 25.0), rel=5e-3)
    assert np.log(gaussian[-1] / gaussian[-2]) / np.log(191 / 127) == pytest.approx(-0.5, abs=0.01)
    assert 0.67 < heavy[-1] < heavy[-4] < 0.68


def check_tight_lemmas(run):
    sheppard = 2 / np.pi * np.arcsin(run.rho)
    np.testing.assert_allclose(run.ratios["halfspace"], sheppard / stats.norm.pdf(0), rtol=1e-5)
    assert all(np.all(ratio <= run.sharp * (1 + 1e-4)) for ratio in run.ratios.values())
    assert np.all(run.terms <= run.enough) and run.enough[-1] < 1.003 * run.terms[-1]


def check_unbounded_degree(run):
    assert all(one.error.high <= eps for one, eps in zip(run.built, run.targets, strict=True))
    assert is_least_degree(run.best[0], run.errors[0], smoothed_step(0.3, 1.0), stats.gennorm(1.5).pdf, 12.0)


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_script_answers_its_question(script, as_a_user, tmp_path, capsys):
    names = runpy.run_path(str(script))
    assert capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == [figure_of(script)]
    globals()[f"check_{script.stem}"](SimpleNamespace(**names))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_script_opens_as_a_notebook_whose_question_is_in_the_gallery(script):
    first, *others = jupytext.read(script).cells
    question = re.match(r"# (.+\?)\n", first.source)[1]
    assert first.cell_type == "markdown" and others[-1].cell_type == "code"
    assert "pyplot.subplot" in others[-1].source  # a notebook shows a figure as it is at the end of its cell
    page = (ROOT / "docs/gallery.md").read_text("utf-8")
    assert f"[{question}](../examples/{script.name})" in page and f"../figures/{figure_of(script)}" in page


def test_every_figure_is_shown():
    pages = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    assert [path.name for path in ROOT.glob("figures/*") if f"figures/{path.name}" not in pages] == []


@pytest.mark.slow
def test_the_tutorial_shows_its_tables_and_each_picture_once_in_a_jupyter_kernel(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = jupytext.read(ROOT / "docs/tutorial.md")
    nbclient.NotebookClient(notebook, kernel_name="python3", timeout=300).execute(cwd=str(tmp_path))
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert len(cells) >= 5
    for cell in cells:
        kinds = [kind for output in cell.outputs for kind in output.get("data", [output.output_type])]
        assert "error" not in kinds  # a form that raises does not stop the run
        assert kinds.count("image/png") == cell.source.count("savefig")
        assert kinds.count("text/html") == cell.source.splitlines()[-1].isidentifier()
