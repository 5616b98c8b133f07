"""Decision regions, with the labelled points on top."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from .style import COLOURS, MARKERS, axes_or_new, plain

_MOST_POINTS = 2_000
_MOST_LEGEND_ENTRIES = 12


def plot_boundary(
    axes_values: Sequence[np.ndarray],
    scores: np.ndarray,
    points: np.ndarray,
    codes: np.ndarray | None,
    class_names: Sequence[str],
    axis_names: Sequence[str],
    ax: Axes | None = None,
) -> Axes:
    """Shade where each class has the highest score, in one or two dimensions.

    ``axes_values`` holds the grid along each axis, and ``scores`` is (x, classes) or (y, x, classes).
    ``points`` is (rows, axes); ``codes`` gives each one's place in ``class_names``.
    """
    ax = axes_or_new(ax)
    shown = np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]
    if len(axes_values) == 1:
        heights = np.zeros(len(points)) if codes is None else codes
        points = np.column_stack([points, heights])
        axes_values = [axes_values[0], np.array([-0.5, len(class_names) - 0.5])]
        scores = np.stack([scores, scores])
        ax.set_yticks(range(len(class_names)), [plain(name) for name in class_names])
    for code, name in enumerate(class_names):
        colour = COLOURS[code % len(COLOURS)]
        lead = scores[..., code] - np.delete(scores, code, axis=-1).max(axis=-1)
        if lead.max() > 0:
            ax.contourf(*axes_values, lead, levels=[0, np.inf], colors=[colour], alpha=0.15)
        if lead.min() < 0 < lead.max():
            ax.contour(*axes_values, lead, levels=[0], colors="black", linewidths=1.0, zorder=3)
        own = points[:0] if codes is None else points[shown[codes[shown] == code]]
        marker = MARKERS[(code + code // len(COLOURS)) % len(MARKERS)]
        across, up = own.T
        ax.scatter(across, up, s=9, color=colour, marker=marker, linewidths=0, alpha=0.7, label=plain(name))
    if codes is None:
        ax.scatter(points[shown, 0], points[shown, 1], s=5, color="grey", linewidths=0)
    ax.set(xlim=axes_values[0][[0, -1]], ylim=axes_values[1][[0, -1]], xlabel=plain(axis_names[0]))
    if len(axis_names) == 2:
        ax.set_ylabel(plain(axis_names[1]))
        if len(class_names) <= _MOST_LEGEND_ENTRIES:
            ax.legend(loc="upper right", fontsize="small", markerscale=2, framealpha=0.9)
    return ax
