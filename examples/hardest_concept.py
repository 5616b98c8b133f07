# %% [markdown]
# # Which halfspace is hardest to approximate?
# The least error at a degree has a gradient in whatever the concept is built from, so optax can climb it.
# Here the degree is 5, the noise 0.1 and the marginal uniform on [-1, 1]. A scan checks the ascent.

# %%
import jax
import numpy as np
import optax
from matplotlib import pyplot

import smoothjax as sj


@jax.jit
@jax.value_and_grad
def hardness(offset):
    return sj.optimal_error(sj.gaussian_smooth(sj.Halfspace([1.0], offset), 0.1), 5, (-1, 1))


def ascent(offset, steps=30):
    optimizer = optax.sgd(0.1)
    state = optimizer.init(offset)
    for _ in range(steps):
        error, gradient = hardness(offset)
        yield float(offset), float(error)
        step, state = optimizer.update(-gradient, state)
        offset = optax.apply_updates(offset, step)


paths = [np.array(list(ascent(np.float32(start)))) for start in (0.05, 0.45, 0.8)]  # there are local maxima
offset, error = max((path[-1] for path in paths), key=lambda end: end[1])
offsets = np.linspace(0, 1, 61, dtype=np.float32)
scan = np.array([hardness(one)[0] for one in offsets])
print(f"ascent: offset {offset:.4f}, error {error:.6f}, gradient {hardness(np.float32(offset))[1]:.0e}")
print(f"scan: offset {offsets[scan.argmax()]:.4f} +- {offsets[1]:.4f}, error {scan.max():.6f}")

# %%
figure, ax = pyplot.subplots(figsize=(6, 3.6), layout="constrained")
ax.plot(offsets, scan, color="grey", label="scan")
for path in paths:
    ax.plot(*path.T, "o", ms=4, label=f"ascent from {path[0, 0]:.2f} to {path[-1, 0]:.3f}")
ax.set(xlabel="offset of the halfspace", ylabel="least $L_1$ error at degree 5")
ax.legend()
figure.savefig("hardest-concept.png", dpi=150)
