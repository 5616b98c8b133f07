# %% [markdown]
# # What is Bernstein's constant?
# The least uniform error E_n of |x| on [-1, 1] falls like beta / n. Bernstein guessed that beta is
# 1 / (2 sqrt(pi)). At even n, n E_n is a series in 1 / n^2, so Richardson's extrapolation can decide.

# %%
from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from matplotlib import pyplot

import smoothjax as sj

degrees = [8, 16, 32, 64, 128, 256]
fits = [sj.best_polynomial(jnp.abs, n, (-1, 1), norm="sup") for n in degrees]
columns = [[n * fit.estimate.replace(low=fit.lower_bound) for n, fit in zip(degrees, fits, strict=True)]]
for power in (4, 16, 64):  # each round removes one term of the series, and carries the intervals along
    columns.append([(power * fine - coarse) / (power - 1) for coarse, fine in pairwise(columns[-1])])
before, last = columns[-1][-2:]
beta = last.widened(abs(last.value - before.value))  # the last change stands for the terms that are left
known, guess = 0.2801694990238691, 1 / (2 * np.sqrt(np.pi))
print(f"beta = {beta.value:.11f} +- {beta.error:.0e}; known {known:.11f}; Bernstein's guess {guess:.6f}")

# %%
figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 4), layout="constrained")
fits[0].plot(left).set_title("The best polynomial of degree 8")
for rounds, column in enumerate(columns):
    right.loglog(degrees[rounds:], [abs(one.value - known) for one in column], "o-", label=str(rounds))
right.axhline(guess - known, color="grey", ls="--", label="Bernstein's guess")
right.set(xlabel="degree $n$", ylabel=r"distance from $\beta$", title=rf"$n E_n \to {beta.value:.10f}$")
right.legend(title="extrapolations")
figure.savefig("bernstein-constant.png", dpi=150)
