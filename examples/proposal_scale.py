# %% [markdown]
# # Which scale of the proposal Q is best?
#
# The paper moves x out of the concept by reweighting with N(s; x / rho, I) / Q(s), and pays the second
# moment of that ratio, averaged over x. It fixes the scale of Q at 1. Here x / rho is standard normal, and
# gradient descent finds the scale that costs least.

# %%
import jax
import jax.numpy as jnp
from matplotlib import pyplot

import smoothjax as sj

u, step = jnp.linspace(-30, 30, 1201, retstep=True)
log_mass = jax.scipy.stats.norm.logpdf(u) + jnp.log(step)


def log_cost(scale, kind):
    return jax.nn.logsumexp(log_mass + kind(1, scale).log_second_moment(u[:, None]))


# %%
figure, ax = pyplot.subplots(figsize=(5, 3.4), layout="constrained")
gradient = jax.jit(jax.grad(log_cost), static_argnums=1)
for kind, least in [(sj.GaussianProposal, 1.25), (sj.LaplaceProposal, 0.7)]:
    path = [4.0]
    for _ in range(60):
        path.append(path[-1] - gradient(path[-1], kind))
    costs = jax.vmap(lambda scale, kind=kind: jnp.exp(log_cost(scale, kind)))
    scales, name = jnp.linspace(least, 4.2, 200), kind.__name__
    (line,) = ax.plot(scales, costs(scales), label=name)
    ax.plot(path, visited := costs(jnp.array(path)), ".", color=line.get_color())
    ax.plot(path[-1], visited[-1], "*", color=line.get_color(), markersize=12)
    print(f"{name}: scale {path[-1]:.3f} costs {visited[-1]:.3f} (gradient {gradient(path[-1], kind):.0e})")
print(f"For the Gaussian both are sqrt(3) = {3**0.5:.3f}, and the scale 1 has an infinite cost.")
ax.set(xlabel="scale of $Q$", ylabel="mean second moment of the ratio", ylim=(1.5, 3.5))
ax.legend(title="dots: steps of gradient descent")
figure.savefig("proposal-scale.png", dpi=150)
