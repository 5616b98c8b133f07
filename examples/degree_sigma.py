# %% [markdown]
# # How does the degree grow as the noise shrinks?
# The paper's polynomial for a bounded marginal has a degree of the order 1 / sigma^2. A dual bound decides
# the least degree of any polynomial. Each exponent describes the last four points, and not the limit.

# %%
import numpy as np
from matplotlib import pyplot

import smoothjax as sj

f, sigmas = sj.Halfspace([1.0], 0.3), np.geomspace(1, 1 / 16, 9)
sweeps = {
    "bounded, Eq. (3)": sj.least_degree(f, 1e-3, (-1, 1), sigma=sigmas[:7], method="taylor"),
    "bounded, best": sj.least_degree(f, 1e-3, (-1, 1), sigma=sigmas),
    "Gaussian, best": sj.least_degree(f, 1e-3, sj.Gaussian(1), sigma=sigmas[:6]),
}
exponents = {name: sweep.exponent(last=4) for name, sweep in sweeps.items()}
for name, sweep in sweeps.items():
    print(f"{name}: degrees {sweep.degrees}, exponent {exponents[name]}")

# %%
figure, ax = pyplot.subplots(figsize=(6, 4), layout="constrained")
for name, sweep in sweeps.items():
    sweep.plot(ax, label=f"{name}: {exponents[name].value:.2f} ± {exponents[name].error:.2f}", slopes=False)
ax.legend(title="exponent")
ax.set_title("A smoothed halfspace, to an $L_1$ error of $10^{-3}$")
figure.savefig("degree-sigma.png", dpi=150)
