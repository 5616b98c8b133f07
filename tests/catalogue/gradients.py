"""Gradients near the ends of their ranges, against derivatives of closed forms. NaN counts as a refusal."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special, stats

import smoothjax as sj

from . import Problem, within

phi = stats.norm.pdf
RELATIVE = {32: 2e-2, 64: 1e-6}
STEP = sj.CustomConcept(lambda x: jnp.sign(x[0] - 0.25), 1)
PROBLEMS = []


def add(name, fn, truth, places):
    """The slope of ``fn`` at each place, in both precisions. One compiled gradient serves them all."""
    slope = jax.jit(jax.grad(fn))
    for at in places:
        for bits, relative in RELATIVE.items():
            stored = float(np.float32(at)) if bits == 32 else at

            def interval(stored=stored, relative=relative):
                return within(slope(stored), relative, 1e-37)

            PROBLEMS.append(Problem(f"{name} at {at:.10g}", interval, truth(stored), bits))


def shrunk_slope(rho):
    """Of T_rho f(b) for the halfspace x >= b = 0.25, which is 2 Phi(-b tan(arcsin(rho) / 2)) - 1."""
    shrink = np.sqrt((1 - rho) * (1 + rho))
    return -0.5 * phi(0.25 * rho / (1 + shrink)) / (shrink * (1 + shrink))


add(
    "area of a segment, in its radius",
    lambda r: sj.surface_area(sj.Ball([0.0], r)),
    lambda r: -2 * r * phi(r),
    [1e-20, 1e-6, 9.0],
)
add(
    "area of a disc, in its radius",
    lambda r: sj.surface_area(sj.Ball([0.0, 0.0], r)),
    lambda r: (1 - r * r) * np.exp(-r * r / 2),
    [1e-20, 1e-6, 1e-3, 9.0],
)
add(
    "area of a halfspace, in its offset",
    lambda b: sj.surface_area(sj.Halfspace([1.0], b)),
    lambda b: -b * phi(b),
    [1e-20, 11.0, 1e20],
)
add(
    "T_rho of a halfspace on its edge, in rho",
    lambda rho: sj.ornstein_uhlenbeck(sj.Halfspace([1.0], 0.25), rho)(jnp.array([0.25])),
    shrunk_slope,
    [1e-12, 1e-4, 1e-2, 1 - 1e-6],
)
add(
    "T_rho of a searched halfspace on its edge, in rho",
    lambda rho: sj.ornstein_uhlenbeck(STEP, rho)(jnp.array([0.25])),
    shrunk_slope,
    [1e-12, 1e-4, 0.3],
)
add(
    "a smoothed disc on its edge, in sigma",  # the value is -exp(-1 / sigma^2) I_0(1 / sigma^2)
    lambda sigma: sj.gaussian_smooth(sj.Ball([0.0, 0.0], 1.0), sigma)(jnp.array([1.0, 0.0])),
    lambda s: (
        -phi(0) * (1 + 3 * s * s / 8) if s < 1e-2 else 2 * (special.i1e(s**-2) - special.i0e(s**-2)) / s**3
    ),
    [1e-12, 1e-4, 0.1, 1e3],
)
add(
    "a smoothed halfspace one deviation out, in sigma",
    lambda sigma: sj.gaussian_smooth(sj.Halfspace([1.0], 0.0), sigma)(jax.lax.stop_gradient(sigma)[None]),
    lambda sigma: -2 * phi(1) / sigma,
    [1e-20, 1.0, 1e20],
)
add(
    "a smoothed thin slab, in the point",
    lambda x: sj.gaussian_smooth(sj.Slab([1.0], -1e-15, 1e-15), 1.0)(x[None]),
    lambda x: -4e-15 * x * phi(x),
    [0.5, 6.0],
)
add(
    "a smoothed disc, in its radius",
    lambda r: sj.gaussian_smooth(sj.Ball([0.0, 0.0], r), 1.0)(jnp.array([1.0, 0.0])),
    lambda r: 2 * r * np.exp(-((r - 1) ** 2) / 2) * special.i0e(r),
    [1e-20, 1e-5, 8.0],
)
add(
    "sensitivity of a halfspace, in rho",
    lambda rho: sj.noise_sensitivity(sj.Halfspace([1.0], 0.5), rho),
    lambda rho: 2 / np.pi * np.exp(-0.25 / (1 + np.sqrt(1 - rho**2))) / np.sqrt((1 - rho) * (1 + rho)),
    [0.0, 1e-20, 1e-5, 1 - 1e-6],
)
