"""Both operators, the smoothed error, noise sensitivity and distances, against closed forms."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special, stats

import smoothjax as sj
from smoothjax.smoothing import boundary_distance

from . import Problem, within

(X,) = sj.Polynomial.variables(1)
rng = np.random.default_rng(10)
PROBLEMS = []


def add(name, estimate, truth, bits=(32, 64)):
    """A problem for each precision, from a call that returns an Estimate."""

    def interval():
        result = estimate()
        return result.low, result.high

    PROBLEMS.extend(Problem(name, interval, truth, width) for width in bits)


def mass(low, high):
    return special.ndtr(high) - special.ndtr(low)


def smooth(f, sigma, x, **options):
    return sj.gaussian_smooth(f, sigma, with_error=True, **options)(np.array(x))


def band(low, high):
    return lambda x: jnp.where((x[0] > low) & (x[0] < high), 1, -1)


def hidden(fn):
    """The same function, with its comparisons inside a branch."""
    return lambda x: jax.lax.cond(x[0] < 1e30, fn, fn, x)


for scale in (1e-20, 1e-7, 1.0, 1e7, 1e20):
    t, r = rng.uniform(0.3, 2, 2)
    ball, slab = sj.Ball([0.0, 0.0], r * scale), sj.Slab([3.0, 4.0], -5 * scale, 5 * r * scale)
    disc = 2 * stats.ncx2.cdf(r * r, 2, t * t) - 1
    add(f"disc at scale {scale:g}", partial(smooth, ball, scale, [t * scale, 0.0]), disc)
    point, truth = [0.6 * t * scale, 0.8 * t * scale], 2 * mass(-1 - t, r - t) - 1
    add(f"slab at scale {scale:g}", partial(smooth, slab, scale, point), truth)
    segment, truth = sj.Ellipsoid([0.0], [r * scale]), 2 * mass(-r - t, r - t) - 1
    add(f"segment at scale {scale:g}", partial(smooth, segment, scale, [t * scale]), truth)

for far in (1e3, 1e6, 1e12):  # the edge is at 0.3, and all else is far away
    for f in (sj.Ball([far + 0.3], far), sj.Ellipsoid([far + 0.3], [far])):
        edge = (far + 0.3) - far
        add(f"the edge of a {f!r}", partial(smooth, f, 1.0, [0.0]), 2 * special.ndtr(-edge) - 1)

for width in (3e-3, 1e-6):
    truth = 2 * mass(0.3, 0.3 + width) - 1
    for name, f in {
        "custom band": sj.CustomConcept(band(0.3, 0.3 + width), 1),
        "hidden band": sj.CustomConcept(hidden(band(0.3, 0.3 + width)), 1),
    }.items():
        add(f"{name} of width {width:g}", partial(smooth, f, 1.0, [0.0]), truth, [32 if width > 1e-3 else 64])

step = sj.CustomConcept(lambda x: jnp.where(x[0] >= 0.25, 1, -1), 1)
add("on a searched edge, with a noise that rounding hides", partial(smooth, step, 1e-12, [0.25]), 0.0, [32])

for width in (1e-2, 1e-4, 1e-7):
    f, truth = sj.PolynomialThreshold(width**2 - (X - 0.3) ** 2), 2 * mass(0.3 - width, 0.3 + width) - 1
    add(f"double root split by {width:g}", partial(smooth, f, 1.0, [0.0]), truth)

for rho in (1e-12, 1e-4, 0.5, 1 - 1e-9):
    z = 0.25 + rho * rng.normal()
    cut = (z - 0.25 - rho**2 / (1 + np.sqrt(1 - rho**2)) * z) / rho
    operator = sj.ornstein_uhlenbeck(sj.Halfspace([1.0], 0.25), rho, with_error=True)
    add(f"T_rho of a halfspace, rho {rho:g}", partial(operator, np.array([z])), special.erf(cut / 2**0.5))

# Sensitivity: a halfspace has 8 T(b, tan(a / 2)) at a = arcsin(rho), and a thin slab four times its mass.
sensitivity = partial(sj.noise_sensitivity, with_error=True)
for offset, rho in ((0.0, 1e-20), (0.3, 1e-6), (9.1, 0.1), (12.3, 0.9), (30.0, 0.5)):
    truth = 8 * special.owens_t(offset, np.tan(np.arcsin(rho) / 2))
    add(
        f"sensitivity at {offset}, rho {rho:g}", partial(sensitivity, sj.Halfspace([1.0], offset), rho), truth
    )
for width in (1e-5, 1e-12):
    inside = mass(0.3, 0.3 + width)
    add(
        f"sensitivity of a slab of width {width:g}",
        partial(sensitivity, sj.Slab([1.0], 0.3, 0.3 + width), 1.0),
        4 * inside * (1 - inside),
    )
for rho in (1e-4, 1e-2):  # far above the width, P[both inside] is the mean joint density times its square
    sliver = sj.Intersection([[1.0, 0.0], [-1.0, 0.0]], [0.0, -1e-6])
    truth = 4 * (special.erf(1e-6 / 2**0.5) / 2 - 1e-12 / (2 * np.pi * rho) * (1 - 1e-12 / (12 * rho**2)))
    add(f"sensitivity of a sliver, rho {rho:g}", partial(sensitivity, sliver, rho, samples=1024), truth)

for scale in (1e-20, 1e20):
    rows, labels = scale * rng.normal(size=(5, 1)), rng.choice([-1.0, 1.0], 5)
    error = partial(sj.smoothed_error, sj.Halfspace([1.0], 0.0), rows, labels, scale, with_error=True)
    add(f"smoothed error at scale {scale:g}", error, special.ndtr(-labels * rows[:, 0] / scale).mean())


def distance(name, f, point, truth):
    PROBLEMS.append(Problem(name, lambda: within(boundary_distance(f, [point])[0], 1e-9), truth, 32))


for far in (1e9, 1e20):
    f = sj.HalfspaceFunction([[1.0]] * 3, [1, 2, far], [-1, -1, -1, -1, 1, -1, -1, -1])
    distance(f"distance to a cell beside a plane at {far:g}", f, [0.0], 1.0)
    f = sj.HalfspaceFunction([[1.0]] * 2, [1 / far, 2 / far], [-1, -1, 1, -1])
    distance(f"distance to a cell of width {1 / far:g}", f, [-3.0], 3.0)
    f = sj.Intersection([[1.0, 1 / far], [-1.0, 1 / far]], [1.0, 1.0])
    distance(f"distance to an apex at {far:g}", f, [0.0, 0.0], far)
    f = sj.Intersection([[1.0, 0.0], [0.0, 1.0], [-1.0, -1.0]], [3.0, 4.0, -far])
    distance(f"distance to a corner beside a plane at {far:g}", f, [0.0, 0.0], 5.0)
    distance(
        f"distance to a needle of length {far:g}", sj.Ellipsoid([0, 0], [far, 1 / far]), [3 * far, 0], 2 * far
    )
distance(
    "distance to a vertex", sj.Intersection([[0.0, 1], [2, 0], [2, -2]], [2.0, 3, 0]), [0.0, 0.0], 8**0.5
)
