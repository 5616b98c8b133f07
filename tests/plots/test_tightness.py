import numpy as np
from matplotlib.figure import Figure

from smoothjax.plots.tightness import plot_tightness


def draw(parameters, values, verdicts, **options):
    ax = Figure().subplots()
    assert plot_tightness(parameters, values, verdicts, ax=ax, **options) is ax
    return ax, {line.get_label(): line.get_xydata().tolist() for line in ax.lines}


def test_lines_follow_the_free_parameters_and_failures_are_marked():
    parameters = [{"eps": eps, "k": k, "terms": k * eps} for k in (1, 2) for eps in (0.2, 0.1)]
    _, lines = draw(parameters, np.log10([0.5, 1, 1, 2]), ["holds"] * 3 + ["fails"], axis="eps")
    np.testing.assert_allclose(lines["k=1"], [[0.1, 1], [0.2, 0.5]])
    np.testing.assert_allclose(lines["fails"], [[0.1, 2]])


def test_ratios_beyond_floats_are_drawn_as_logarithms():
    parameters = [{"case": name} for name in "abc"]
    ax, lines = draw(parameters, [-500, 442, np.inf], ["holds", "fails", "fails"])
    assert ax.get_ylabel() == "log10(measured / bound)"
    assert [label.get_text() for label in ax.get_xticklabels()] == list("abc")
    assert lines["fails"][0] == [1, 442] and 442 < lines["off scale"][0][1] < np.inf
