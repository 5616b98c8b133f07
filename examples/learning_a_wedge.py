# %% [markdown]
# # What does L1 regression learn from noisy labels?
# The concept is a wedge in the unit disc, and a tenth of the labels are flipped, so no classifier errs on
# less than 10%. A higher degree follows the corner more closely, and needs more rows.

# %%
import numpy as np
from matplotlib import pyplot

import smoothjax as sj

wedge = sj.Intersection([[1.0, 0.0], [0.0, 1.0]], [-0.2, -0.2])
X = np.asarray(sj.UniformBall(2).sample(56_000))
y = np.asarray(wedge(X)) * np.where(np.random.default_rng(0).random(len(X)) < 0.1, -1, 1)
X_test, y_test = X[16_000:], y[16_000:]
sizes, degrees = [250, 500, 1000, 2000, 4000, 8000, 16_000], [2, 6, 12]
models = {degree: [sj.fit(X[:n], y[:n], degree) for n in sizes] for degree in degrees}
errors = {d: np.array([np.mean(model.predict(X_test) != y_test) for model in models[d]]) for d in degrees}
margins = {d: 1.96 * np.sqrt(errors[d] * (1 - errors[d]) / len(y_test)) for d in degrees}
for d in degrees:
    print(f"degree {d}: test error {errors[d][-1]:.1%} +- {margins[d][-1]:.1%} from {sizes[-1]:,} rows")

# %%
figure, axes = pyplot.subplot_mosaic([degrees, ["curve"] * 3], figsize=(8, 5.6), layout="constrained")
for d in degrees:
    ax = models[d][-1].plot(X[:600], y[:600], axes[d])
    ax.plot([-0.2, -0.2, 1], [1, -0.2, -0.2], "k--", lw=1)
    ax.set(title=f"degree {d}; truth dashed", aspect="equal")
    ax.get_legend().remove()
    axes["curve"].errorbar(sizes, errors[d], margins[d], marker="o", ms=4, label=f"degree {d}")
axes["curve"].axhline(0.1, color="grey", ls="--", label="flipped labels")
axes["curve"].set(xscale="log", xlabel="training rows", ylabel="test error")
axes["curve"].legend()
figure.savefig("learning-a-wedge.png", dpi=150)
