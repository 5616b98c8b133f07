# %% [markdown]
# # How do the tails decide whether polynomials can approximate a sign?
# The paper needs strictly sub-exponential tails, and asks what lies beyond. These are the least L1 errors
# of sign(x) under a lighter tail, an exponential one and a heavier one. Finitely many degrees prove no limit.

# %%
import jax.numpy as jnp
import numpy as np
from matplotlib import pyplot

import smoothjax as sj

degrees = np.array([1, 3, 5, 7, 11, 15, 23, 31, 47, 63, 95, 127, 191])  # even ones add nothing
marginals = {
    "Gaussian": sj.Gaussian(1),
    "Laplace": sj.Laplace(1),
    "exp(-sqrt|x|)": sj.CustomMarginal(lambda x: -jnp.sqrt(jnp.abs(x))),
}
curves = {name: sj.error_curve(jnp.sign, marginal, degrees=degrees) for name, marginal in marginals.items()}

# %%
figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
left.set(xscale="log", title="The least error of sign$(x)$")
right.set(
    xscale="log", xlabel="degree", ylabel="slope of log error in log degree", title="Its local exponent"
)
for name, curve in curves.items():
    errors, lower = curve.errors["best"], curve.bounds["best"]
    slopes, gap = np.diff(np.log(errors)) / np.diff(np.log(degrees)), np.max(errors - lower)
    print(f"{name}: error {errors[-1]:.4f} at degree 191, duality gap {gap:.0e}, exponent {slopes[-1]:.3f}")
    curve.plot(left, label=name)
    right.plot(np.sqrt(degrees[1:] * degrees[:-1]), slopes, "o-", ms=3.5, color=left.lines[-1].get_color())
right.axhline(-0.5, color="grey", ls="--")
figure.savefig("sign-tails.png", dpi=150)
