# %% [markdown]
# # What degree does majority need after bit flips?
#
# Flipping each bit at the rate 0.1 leaves it the correlation 0.8. As the bits grow in number, the noisy
# majority tends to a halfspace under Ornstein-Uhlenbeck noise of that correlation. We set the least degree
# for an L1 error eps against log(1 / eps), and fit a power.

# %%
import numpy as np
from matplotlib import pyplot

import smoothjax as sj

rate, eps = 0.1, np.geomspace(1e-2, 1e-8, 7)
sweeps = {}
for bits in 75, 201, 1001:
    majority = sj.Halfspace(np.ones(bits), 0.0)
    sweeps[f"{bits:,} bits"] = sj.least_degree(majority, eps, sj.Hypercube(bits), rate=rate)
limit = sj.ornstein_uhlenbeck(sj.Halfspace([1.0], 0.0), np.sqrt(1 - (1 - 2 * rate) ** 2))
sweeps["Gaussian limit"] = sj.least_degree(limit, eps, sj.Gaussian(1))

# %% [markdown]
# Each interval is at 95%, from the scatter about the fitted line. It says nothing of smaller errors.

# %%
figure, ax = pyplot.subplots(figsize=(5.6, 4.0), layout="constrained")
for name, sweep in sweeps.items():
    exponent = sweep.against_logarithm().exponent()
    label = f"{name}: exponent {exponent.value:.2f} ± {exponent.error:.2f}"
    print(label, "from the degrees", sweep.degrees)
    sweep.against_logarithm().plot(ax, label=label, slopes=False)
ax.set_title("Majority after bit flips at the rate 0.1")
figure.savefig("majority-under-bit-flips.png", dpi=150)
