"""The pictures about the paper's learner, on a wedge in the unit disc with a tenth of the labels flipped."""

import jax
import numpy as np
import optax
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


def sample_weights() -> Figure:
    """The example of docs/differentiating-fit.md: optax learns the weights of rows through ``fit``."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (360, 2))
    truth = np.where(np.hypot(*X.T) < 0.8, 1.0, -1.0)
    flipped = rng.random(300) < 0.3
    X, y, X_trusted, y_trusted = X[:300], np.where(flipped, -truth[:300], truth[:300]), X[300:], truth[300:]

    def fitted(logits: jax.Array) -> sj.Model:
        return sj.fit(X, y, 2, sample_weight=jax.nn.sigmoid(logits), penalty=6.0, threshold=0.0)

    @jax.jit
    @jax.grad
    def slope(logits: jax.Array) -> jax.Array:
        return jax.nn.softplus(-y_trusted * fitted(logits).decision_function(X_trusted)).mean()

    optimizer, path = optax.adam(0.3), [jax.numpy.zeros(300)]
    state = optimizer.init(path[0])
    for _ in range(60):
        step, state = optimizer.update(slope(path[-1]), state)
        path.append(path[-1] + step)
    weights = np.asarray(jax.nn.sigmoid(np.stack(path)))

    figure, (by_step, plane) = pyplot.subplots(1, 2, figsize=(6.8, 3.1))
    for index, (rows, label) in enumerate([(~flipped, "right label"), (flipped, "flipped label")]):
        by_step.plot(weights[:, rows].mean(axis=1), color=COLOURS[index], label=label)
        middle = np.quantile(weights[:, rows], [0.25, 0.75], axis=1)
        by_step.fill_between(range(len(path)), *middle, color=COLOURS[index], alpha=0.2, lw=0)
        plane.scatter(*X[rows].T, s=1 + 16 * weights[-1, rows], color=COLOURS[index], lw=0)
    by_step.set(xlabel="step of Adam", ylabel="weight", ylim=(0, 1), title="Mean and quartiles")
    by_step.legend()
    grid = np.stack(np.meshgrid(*2 * [np.linspace(-1, 1, 300)]), axis=-1)
    for logits, dashes, label in [(path[0], ":", "equal"), (path[-1], "-", "learned")]:
        scores = fitted(logits).decision_function(grid)
        wrong = np.mean((scores > 0) != (np.linalg.norm(grid, axis=-1) < 0.8))
        plane.contour(*grid.T, scores.T, [0], colors="black", linestyles=dashes, linewidths=1)
        plane.plot([], [], dashes, color="black", lw=1, label=f"{label} weights:\n{wrong:.1%} wrong")
    plane.add_patch(pyplot.Circle((0, 0), 0.8, color="0.92", zorder=0, label="true class"))
    plane.set(aspect="equal", title="Rows, sized by final weight", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    plane.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure
