# %% [markdown]
# # How does the degree grow with the number of halfspaces?
# The paper bounds the degree for k halfspaces by a power of log k, for the L1 error in a ball. Under a
# Gaussian the balanced orthant and the parity are products, so their least L2 degrees are exact at any k.

# %%
import numpy as np
from matplotlib import pyplot
from scipy import stats

import smoothjax as sj

ks, few = np.array([1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000]), np.arange(1, 8)
orthants = [sj.Box(np.full(k, -np.inf), np.full(k, stats.norm.ppf(0.5 ** (1 / k)))) for k in ks]
plain = [sj.least_degree(f, 0.4, sj.Gaussian(f.dim), norm="l2") for f in orthants]
smoothed = [sj.least_degree(f, 0.01, sj.Gaussian(f.dim), sigma=0.3, norm="l2") for f in orthants]
parity = [sj.least_degree(sj.Parity(k), 0.4, sj.Gaussian(k), norm="l2") for k in few]
bound = [
    sj.degree_bound(sj.surface_area_bound(f), radius=1, sigma=1, eps=0.4).sharp.hermite for f in orthants
]
curves = {
    "the paper's bound (L1, unit ball, sigma 1), error 0.4": (ks, bound),
    "parity, error 0.4": (few, parity),
    "orthant, error 0.4": (ks, plain),
    "orthant smoothed by 0.3, error 0.01": (ks, smoothed),
}

# %% [markdown]
# Each exponent's interval is at 95%, from the scatter about a line.

# %%
figure, ax = pyplot.subplots(figsize=(7, 4.5), layout="constrained")
powers = {}
for name, (k, degrees) in curves.items():
    x, variable = (k[1:], "k") if k is few else (np.log(k[k >= 10]), "log k")
    line = stats.linregress(np.log(x), np.log(degrees[-len(x) :]))
    powers[name] = line.slope, stats.t.ppf(0.975, len(x) - 2) * line.stderr
    print(label := "{}: {} to the power {:.2f} ± {:.2f}".format(name, variable, *powers[name]))
    ax.loglog(k, degrees, "o-", markersize=4, label=label)
ax.set(xlabel="halfspaces $k$", ylabel="least degree in L2", ylim=(2, None))
ax.legend(loc="lower right", fontsize="small")
figure.savefig("degree-against-k.png", dpi=150)
