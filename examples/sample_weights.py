# %% [markdown]
# # Can a gradient through the learner find the wrong labels?
# The class is a disc. Of 300 labels, 30% are flipped, and optax weights them to lower the loss on 60 more
# that can be trusted. Without the penalty the optimum would be a vertex, which small changes do not move.

# %%
import jax
import numpy as np
import optax
from matplotlib import pyplot

import smoothjax as sj

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (360, 2))
truth, flipped = np.where(np.hypot(*X.T) < 0.8, 1.0, -1.0), rng.random(300) < 0.3
X, y, X_trusted, y_trusted = X[:300], np.where(flipped, -truth[:300], truth[:300]), X[300:], truth[300:]


def trusted_loss(logits):
    model = sj.fit(X, y, 2, sample_weight=jax.nn.sigmoid(logits), penalty=6.0, threshold=0.0)
    return jax.nn.softplus(-y_trusted * model.decision_function(X_trusted)).mean()


optimizer, logits, gradient = optax.adam(0.3), jax.numpy.zeros(300), jax.jit(jax.grad(trusted_loss))
state = optimizer.init(logits)
for _ in range(60):
    step, state = optimizer.update(gradient(logits), state)
    logits += step
weights = np.asarray(jax.nn.sigmoid(logits))

# %%
figure, (left, right) = pyplot.subplots(1, 2, figsize=(8, 3.6), layout="constrained")
for name, rows in {"right labels": ~flipped, "flipped labels": flipped}.items():
    print(f"{name}: mean weight {weights[rows].mean():.2f} +- {weights[rows].std() / rows.sum() ** 0.5:.2f}")
    left.hist(weights[rows], np.linspace(0, 1, 11), alpha=0.6, label=name)
    right.scatter(*X[rows].T, s=2 + 30 * weights[rows], lw=0)
left.set(xlabel="learned weight", ylabel="rows")
left.legend()
right.add_patch(pyplot.Circle((0, 0), 0.8, color="0.9", zorder=0))
right.set(aspect="equal", xlabel="x0", ylabel="x1", title="Rows, sized by weight")
figure.savefig("sample-weights.png", dpi=150)
