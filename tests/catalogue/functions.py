"""The operators on plain functions, against closed forms in 40 digits."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
from jax.tree_util import Partial

import smoothjax as sj

from . import Problem

PROBLEMS = []


def _parts(which, cut, width, x):
    """Several functions in one program, so that they share a compilation."""
    t = x[0] - cut
    band = (t > 0) & (t < width)
    bump = jnp.exp(-((t / width) ** 2) / 2)
    return jnp.stack([jax.nn.relu(t), band, bump, jnp.log(jnp.abs(t)), jnp.exp(t / width), t**12])[which]


def _in_a_branch(cut, x):
    return jax.lax.cond(x[0] > -50, lambda: jnp.where(x[0] > cut, x[0], 0.0), lambda: 0.0)


def _plane(which, size, x):
    disc = jnp.sum((x - 0.25) ** 2) < size**2
    return jnp.stack([disc, jnp.all((x > 0.25) & (x < 0.25 + size)), jnp.exp(size * x[0])])[which]


def add(name, fn, sigma, x, truth, bits=(32, 64)):
    def interval():
        result = sj.gaussian_smooth(fn, sigma, with_error=True)(np.array(x))
        return result.low, result.high

    with mp.workdps(40):
        PROBLEMS.extend(Problem(name, interval, float(truth()), width) for width in bits)


def relu(t):
    return t * mp.ncdf(t) + mp.npdf(t)


for scale in (2.0**-60, 1.0, 2.0**60):
    for t in (-13.0, -5.0, 0.5):
        fn = Partial(_parts, 0, scale, 1.0)
        add(
            f"relu at {t} deviations of {scale:g}",
            fn,
            scale,
            [(1 + t) * scale],
            lambda t=t, s=scale: s * relu(mp.mpf(t)),
        )
for sigma in (2.0**-10, 2.0**-30, 2.0**-60):
    add(
        f"relu at its kink, noise {sigma:g}",
        Partial(_parts, 0, 1.0, 1.0),
        sigma,
        [1.0],
        lambda s=sigma: s * relu(0),
    )
for width in (2.0**-8, 2.0**-18, 2.0**-40):
    bits = (32, 64) if width > 1e-6 else (64,)
    band, bump = (Partial(_parts, which, 0.25, width) for which in (1, 2))
    add(f"band of width {width:g}", band, 1.0, [0.0], lambda w=width: mp.ncdf(0.25 + w) - mp.ncdf(0.25), bits)
    add(
        f"bump of width {width:g}",
        bump,
        1.0,
        [0.0],
        lambda w=width: w * mp.sqrt(2 * mp.pi) * mp.npdf(0.25, 0, mp.hypot(1, w)),
        bits,
    )
add("logarithm at its pole", Partial(_parts, 3, 0.25, 1.0), 1.0, [0.25], lambda: -(mp.euler + mp.log(2)) / 2)
for rate in (4, 8, 16):
    add(
        f"exp({rate} z)",
        Partial(_parts, 4, 0.0, 1 / rate),
        1.0,
        [0.0],
        lambda r=rate: mp.exp(r * r / 2),
        [64],
    )
add("twelfth power", Partial(_parts, 5, 0.0, 1.0), 1.0, [0.0], lambda: 10395)
add("jump in a branch", Partial(_in_a_branch, 0.5), 1.0, [0.0], lambda: mp.npdf(0.5), [64])

for size in (2.0**-14, 2.0):
    disc, square, growth = (Partial(_plane, which, size) for which in range(3))
    add(f"disc of radius {size:g}", disc, 1.0, [0.25, 0.25], lambda r=size: -mp.expm1(-r * r / 2), [64])
    add(
        f"square of side {size:g}",
        square,
        1.0,
        [0.0, 0.0],
        lambda a=size: (mp.ncdf(0.25 + a) - mp.ncdf(0.25)) ** 2,
        [64],
    )
    add(f"exp({size:g} z) in the plane", growth, 1.0, [0.0, 0.0], lambda a=size: mp.exp(a * a / 2), [64])
