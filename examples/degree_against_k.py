# %% [markdown]
# # How does the degree grow with the number of halfspaces?
# The paper bounds the degree for k halfspaces by a power of log k, for the L1 error in a ball. Under a
# Gaussian the balanced orthant and the parity are products, so their least L2 degrees are exact at any k.

# %%
import numpy as np
from matplotlib import pyplot
from scipy.stats import norm

import smoothjax as sj

ks, few = np.array([1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000]), np.arange(1, 8)
orthants = [sj.Box(np.full(k, -np.inf), np.full(k, norm.ppf(0.5 ** (1 / k)))) for k in ks]
plain = [sj.least_degree(f, 0.4, sj.Gaussian(f.dim), norm="l2") for f in orthants]
smoothed = [sj.least_degree(f, 0.01, sj.Gaussian(f.dim), sigma=0.3, norm="l2") for f in orthants]
parity = [sj.least_degree(sj.Parity(k), 0.4, sj.Gaussian(k), norm="l2") for k in few]
bound = [
    sj.degree_bound(sj.surface_area_bound(f), radius=1, sigma=1, eps=0.4).sharp.hermite for f in orthants
]
curves = {  # each with the k from which its exponent is fitted, and whether that is one of log k
    "the paper's bound (L1, unit ball)": (ks, bound, 10, True),
    "parity, error 0.4": (few, parity, 2, False),
    "orthant, error 0.4": (ks, plain, 10, True),
    "orthant smoothed by 0.3, error 0.01": (ks, smoothed, 10, True),
}

# %%
figure, ax = pyplot.subplots(figsize=(7, 4.5), layout="constrained")
powers = {}
for name, (k, degrees, first, is_log) in curves.items():
    sweep = sj.DegreeSweep(
        "eps", 1 / k, np.array(degrees), np.array(degrees), {}, is_log
    )  # against k or log k
    power = powers[name] = sweep.exponent(last=np.sum(k >= first))
    law = f"{'log k' if is_log else 'k'} to the power {power.value:.2f} ± {power.error:.2f}"
    ax.loglog(k, degrees, "o-", markersize=4, label=f"{name}: {law}")
    print(f"{name}: {law}")
ax.set(xlabel="halfspaces $k$", ylabel="least degree in L2", ylim=(3, None))
ax.legend(loc="lower right", fontsize="small")
figure.savefig("degree-against-k.png", dpi=150)
