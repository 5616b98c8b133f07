# %% [markdown]
# # How economical is the paper's polynomial on an unbounded marginal?
# Section 3.2 builds one for densities like exp(-|x|^(1 + alpha)). The parameters here are smoothjax's own,
# far smaller than those of the proof. Each error is integrated over the whole line.

# %%
from matplotlib import pyplot

import smoothjax as sj

f, targets = sj.Halfspace([1.0], 0.3), [1e-1, 1e-2, 1e-3, 1e-4]
marginals = {"exp(-x^2)": sj.SubExponential(1, 1.0, 1.0), "exp(-|x|^1.5)": sj.SubExponential(1, 0.5, 1.0)}
figure, ax = pyplot.subplots(figsize=(6, 3.8), layout="constrained")
for name, marginal in marginals.items():
    built = [sj.subexponential_polynomial(f, [0.0], 1.0, marginal, eps) for eps in targets]
    errors = [one.error.high for one in built]
    best = sj.least_degree(f, errors, marginal, sigma=1.0)
    print(f"{name}: degree {built[-1].degree} has the error {built[-1].error}; degree {best[-1]} would do")
    line = best.plot(ax, label=f"{name}: best", slopes=False).lines[-1]
    ax.plot(best.abscissa, [one.degree for one in built], "s--", c=line.get_color(), label="Section 3.2")
ax.set_ylabel("degree")
ax.legend(ncols=2)
figure.savefig("unbounded-degree.png", dpi=150)
