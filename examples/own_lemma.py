# %% [markdown]
# # Does a lemma of my own hold?
# Reduce it by hand to an inequality in a few variables, prove that, and search the unreduced form for a slip.
# These two are from Philippe Rigollet's notes *High-Dimensional Statistics* (MIT 18.S997, Spring 2015).
# `report.to_html()` and `report.to_latex()` write up the result.

# %%
import jax.numpy as jnp
from jax.scipy.stats import norm
from matplotlib import pyplot

import smoothjax as sj

box = {"p": (0, 1), "h": (-jnp.inf, jnp.inf)}
hoeffding = sj.prove(lambda p, h: jnp.log(1 - p + p * jnp.exp(h)) - p * h, lambda p, h: h**2 / 8, box)
lemma = sj.Statement(
    "Lemma 1.8",
    page=None,
    title="Hoeffding's lemma",
    printed=r"If $\mathbb{E} X = 0$ and $X \in [a, b]$, then $\mathbb{E} e^{sX} \le e^{s^2 (b - a)^2 / 8}$.",
    argument=r"By convexity the worst $X$ is $b$ with a chance $p$, and else $a$. Put $h = s (b - a)$.",
    basis="proved for all values",
)

# %%
box = {"t": (0.1, 10), "sigma": (0.5, 4)}
refuted = sj.check_bound(lambda t, sigma: norm.sf(t / sigma), lambda t, sigma: norm.pdf(t / sigma) / t, box)
mended = sj.prove(lambda r: r * norm.sf(r), lambda r: norm.pdf(r), {"r": (0, jnp.inf)})
mills = sj.Statement(
    "Proposition 1.1",
    page=None,
    title="Mills' inequality",
    printed=r"$\Pr(X > t) \le e^{-t^2/2\sigma^2} / (t \sqrt{2\pi})$ for $X \sim \mathcal{N}(0, \sigma^2)$.",
    standing="misprint",
    fault=r"The bound lacks a factor $\sigma$.",
    corrected=r"With that factor it holds: put $r = t/\sigma$.",
)
report = hoeffding.about(lemma) + (refuted + mended).about(mills)
print(report)

# %%
figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
refuted.checks[0].plot(left).set_title("Mills' inequality as printed: refuted")
mended.checks[0].plot(right).set_title(r"With the factor $\sigma$: proved for all $r = t/\sigma$")
figure.savefig("own-lemma.png", dpi=150)
