# %% [markdown]
# # How far is the paper's polynomial from the best?
# The target is a halfspace smoothed by Gaussian noise, on an interval eight times as wide as the noise.
# Eq. (3) of the paper is a Taylor series, whose error grows enormously before it falls.

# %%
from matplotlib import pyplot

import smoothjax as sj

f, marginal, eps = sj.Halfspace([1.0], 0.3), sj.UniformBall(1, radius=8.0), 1e-3
curve = sj.error_curve(f, marginal, sigma=1.0, degrees=[*range(1, 64), *range(64, 600, 2)])
methods = ("best", "hermite", "taylor")
least = {method: sj.least_degree(f, eps, marginal, sigma=1.0, method=method) for method in methods}
print(f"least degrees for an L1 error of {eps}: {least}")

# %%
figure, ax = pyplot.subplots(figsize=(6.4, 4.2), layout="constrained")
ax.set(
    xscale="log", title=r"A smoothed halfspace on $|x| \leq 8\sigma$: the degree for an error of $10^{-3}$"
)
curve.plot(ax).set_ylim(1e-16, 1e34)
ax.axhline(eps, color="grey", lw=0.6)
arrow = {"textcoords": "offset points", "fontweight": "bold", "arrowprops": {"arrowstyle": "->"}}
for degree in least.values():
    ax.annotate(str(degree), (degree, eps), (-28, -24), **arrow)
figure.savefig("degree-error.png", dpi=150)
