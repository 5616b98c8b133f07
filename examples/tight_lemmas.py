# %% [markdown]
# # How tight are Lemmas 12 and 14?
# Lemma 12 bounds noise sensitivity by surface area. Lemma 14 says how many terms of the exponential series
# reach an error eps. Both left sides can be computed, and set beside the printed and the sharper bounds.

# %%
import jax
import numpy as np
from matplotlib import pyplot

import smoothjax as sj

concepts = {"halfspace": sj.Halfspace([1], 0), "disc": sj.Ball([0, 0], 1), "thin slab": sj.Slab([1], 0, 0.1)}
rho, alpha, eps = np.geomspace(1e-3, 1, 13), np.geomspace(0.03, 32, 120), 1e-6
sensitivity = jax.vmap(sj.noise_sensitivity, (None, 0))
ratios = {name: sensitivity(f, rho) / sj.surface_area(f) for name, f in concepts.items()}
printed, sharp = 2 * np.sqrt(np.pi * rho), np.sqrt(8 / np.pi) * np.arcsin(rho)
terms, enough = sj.exp_taylor_terms(alpha, eps), np.ceil(4.28488 * alpha**2 + 1.64728 * np.log(2 / eps))
print(f"Lemma 12: a halfspace meets the sharp bound to {abs(ratios['halfspace'] / sharp - 1).max():.0e}")
print(f"Lemma 14: at alpha = 32 the least number of terms is {terms[-1]}, and the bound {enough[-1]:.0f}")

# %%
figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
left.loglog(rho, printed, "k:", label=r"printed: $2\sqrt{\pi\rho}$")
left.loglog(rho, sharp, "k--", label=r"sharp: $\sqrt{8/\pi}\,\arcsin\rho$")
for (name, ratio), marker in zip(ratios.items(), "o+^", strict=True):
    left.plot(rho, ratio, marker, label=name)
left.set(xlabel=r"$\rho$", ylabel=r"$E|T_\rho f - f| \,/\, \Gamma(f)$", title="Lemma 12")
left.legend()
right.loglog(alpha, np.ceil(alpha**2 * np.log(1 / eps)), "k:", label=r"printed: $\alpha^2 \ln(1/\epsilon)$")
right.loglog(alpha, enough, "k--", label=r"sharper: $4.28\alpha^2 + 1.65\ln(2/\epsilon)$")
right.loglog(alpha, terms, label="least")
right.set(xlabel=r"$\alpha$", ylabel="terms", title=r"Lemma 14, with $C = 1$ and $\epsilon = 10^{-6}$")
right.legend()
figure.savefig("tight-lemmas.png", dpi=150)
