import numpy as np
from flint import arb
from matplotlib.figure import Figure

from smoothjax.claims.engine import Finding, Point
from smoothjax.claims.engine.verdicts import judge


def draw(parameters, measured, axis=None):
    points = [Point(at, value, arb(1)) for at, value in zip(parameters, measured, strict=True)]
    ax = Figure().subplots()
    assert judge("claim", Finding("user", "", "", points, "", axis=axis)).plot(ax) is ax
    return ax, {line.get_label(): line.get_xydata().tolist() for line in ax.lines}


def test_lines_follow_the_free_parameters_and_failures_are_marked():
    parameters = [{"eps": eps, "k": k, "terms": k * eps} for k in (1, 2) for eps in (0.2, 0.1)]
    _, lines = draw(parameters, [0.5, 1, 1, 2], axis="eps")
    np.testing.assert_allclose(lines["k=1"], [[0.1, 1], [0.2, 0.5]])
    np.testing.assert_allclose(lines["fails"], [[0.1, 2]])


def test_ratios_beyond_floats_are_drawn_as_logarithms():
    ax, lines = draw([{"case": name} for name in "abc"], [arb("1e-500"), arb("1e442"), np.inf])
    assert ax.get_ylabel() == "log10(measured / bound)"
    assert [label.get_text() for label in ax.get_xticklabels()] == ["case=a", "case=b", "case=c"]
    assert lines["fails"][0] == [1, 442] and 442 < lines["off scale"][0][1] < np.inf
