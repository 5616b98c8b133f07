"""The pictures about the paper's learner, on a wedge in the unit disc with a tenth of the labels flipped."""

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import smoothjax as sj
from smoothjax.plots.style import COLOURS, MARKERS

WEDGE = sj.Intersection([[1.0, 0.0], [0.0, 1.0]], [-0.2, -0.2])
FLIPPED = 0.1
REPEATS = 5


def sample(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.asarray(sj.UniformBall(2).sample(rows, seed))
    return X, np.asarray(WEDGE(X)) * np.where(np.random.default_rng(seed).random(rows) < FLIPPED, -1, 1)


def learning_curves() -> Figure:
    """Test error against degree and against sample size, beside upper bounds on opt_sigma."""
    figure, (by_degree, by_rows) = pyplot.subplots(2, figsize=(3.4, 4.6))
    test_X, test_y = sample(40_000, seed=REPEATS)
    training = [sample(16_000, seed) for seed in range(REPEATS)]

    def errors(rows: int, degree: int) -> list[float]:
        return [np.mean(sj.fit(X[:rows], y[:rows], degree).predict(test_X) != test_y) for X, y in training]

    degrees, sizes = [1, 2, 3, 4, 6, 8, 10, 12, 14], [250, 500, 1000, 2000, 4000, 8000, 16_000]
    for index, rows in enumerate((500, 2000, 16_000)):
        _draw(by_degree, degrees, [errors(rows, degree) for degree in degrees], index, f"{rows:,} rows")
    for index, degree in enumerate((2, 6, 12)):
        _draw(by_rows, sizes, [errors(rows, degree) for rows in sizes], index, f"degree {degree}")
    for sigma, dashes in ((0.2, "--"), (0.05, ":")):
        bound = sj.smoothed_opt(WEDGE, test_X, test_y, sigma, restarts=0).upper_bound
        for ax in (by_degree, by_rows):
            ax.axhline(bound, color="black", ls=dashes, lw=0.9, label=rf"opt$_{{{sigma}}} \leq {bound:.3f}$")
    by_degree.set(xlabel="degree", title=f"Mean and range of {REPEATS} training sets")
    by_rows.set(xlabel="training rows", xscale="log")
    for ax in (by_degree, by_rows):
        ax.set(ylabel="test error", ylim=(FLIPPED, 0.27))
        ax.legend(ncols=2, loc="upper right", columnspacing=1, labelspacing=0.2)
    return figure


def boundaries() -> Figure:
    """The fitted boundary as the degree grows, with the true one dashed."""
    figure, axes = pyplot.subplots(2, 2, figsize=(3.4, 3.7), sharex=True, sharey=True)
    (X, y), (test_X, _) = sample(4000, seed=0), sample(40_000, seed=1)
    for ax, degree in zip(axes.flat, (1, 3, 6, 12), strict=True):
        model = sj.fit(X, y, degree)
        model.plot(X[:500], y[:500], ax=ax)
        ax.plot([-0.2, -0.2, 1], [1, -0.2, -0.2], "--", color="black", lw=0.8)
        wrong = np.mean(model.predict(test_X) != WEDGE(test_X))
        ax.set(title=f"degree {degree}: {wrong:.1%} wrong", xlabel="", ylabel="", aspect="equal")
        ax.set(xlim=(-1, 1), ylim=(-1, 1), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
        ax.get_legend().remove()
        support = pyplot.Circle((0, 0), 1, transform=ax.transData)
        for artist in ax.collections:
            artist.set_clip_path(support)
    return figure


def _draw(ax: Axes, x: list[int], runs: list[list[float]], index: int, label: str) -> None:
    ax.plot(x, np.mean(runs, axis=1), marker=MARKERS[index], color=COLOURS[index], label=label)
    ax.fill_between(x, np.min(runs, axis=1), np.max(runs, axis=1), color=COLOURS[index], alpha=0.2, lw=0)
