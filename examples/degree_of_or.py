# %% [markdown]
# # How does the approximate degree of OR grow with the number of bits?
#
# It is the least degree of a polynomial that is within 1/3 of OR at every corner of the cube. Nisan and
# Szegedy proved that it grows like the square root of n. Each degree here has a witness that no lower one
# will do.

# %%
import numpy as np
from matplotlib import pyplot
from scipy import stats

import smoothjax as sj

bits, degrees = np.geomspace(100, 10_000, 13).round().astype(int), []
for n in bits:
    OR = sj.Symmetric(np.arange(n + 1) > 0)
    degrees.append(sj.least_degree(OR, 1 / 3, sj.Hypercube(n), norm="sup"))

# %% [markdown]
# The interval is at 95%, from the scatter. Degrees are whole numbers, which flattens the line a little.

# %%
line = stats.linregress(np.log(bits), np.log(degrees))
margin = stats.t.ppf(0.975, len(bits) - 2) * line.stderr
exponent = f"exponent {line.slope:.3f} ± {margin:.3f}"
print(f"{exponent}, in theory 0.5; degree {degrees[-1]} on {bits[-1]:,} bits")

figure, ax = pyplot.subplots(figsize=(5.0, 3.6), layout="constrained")
ax.loglog(bits, degrees, "o", label="least degree")
ax.loglog(bits, np.exp(line.intercept) * bits**line.slope, label=exponent)
ax.set(xlabel="bits", ylabel="degree for a sup error of 1/3", title="The approximate degree of OR")
ax.yaxis.set_major_formatter("{x:g}")
ax.yaxis.set_minor_formatter("{x:g}")
ax.legend()
figure.savefig("degree-of-or.png", dpi=150)
