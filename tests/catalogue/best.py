"""Best polynomials: the optimum must lie between the lower bound and the top of the error's interval."""

import math

import jax
import jax.numpy as jnp
import mpmath
import numpy as np

import smoothjax as sj

from . import Problem, within

PROBLEMS = []
UNIT = (-1.0, 1.0)
rng = np.random.default_rng(10)


def add(name, fn, degree, marginal, norm, truth, bits=64, **options):
    """``fn`` may be built late, from ``(constructor, *arguments)``."""

    def interval():
        best = sj.best_polynomial(built(fn), degree, marginal, norm, **options)
        return best.lower_bound, best.estimate.high

    PROBLEMS.append(Problem(f"{name}, degree {degree}, {norm}", interval, float(truth), bits))


def built(recipe):
    return recipe[0](*map(built, recipe[1:])) if isinstance(recipe, tuple) else recipe


def add_slope(name, error, at, truth, bits, relative=2e-3):
    def interval():
        return within(jax.grad(error)(at), relative)

    PROBLEMS.append(Problem(f"slope in {name} at {at}", interval, float(truth), bits))


def family(fn, *parameters):
    """Functions of one family share a compilation."""
    return jax.tree_util.Partial(fn, *map(np.float64, parameters))


def normal_mass(low, high):
    with mpmath.workdps(60):
        return mpmath.ncdf(-mpmath.mpf(low)) - mpmath.ncdf(-mpmath.mpf(high))


def two_point(mass, norm):
    """The least error of a constant for a function that is +1 on this small mass and -1 elsewhere."""
    return {"l1": 2 * mass, "l2": 2 * mpmath.sqrt(mass * (1 - mass)), "sup": 1}[norm]


def ripple(size, n, bend, x):
    return size * (jnp.cos(n * jnp.arccos(x[0])) + bend * x[0] ** 2)


def wave(k, slope, x):
    return jnp.sin(k * x[0]) + slope * x[0]


def root(end, sign, power, x):
    return (sign * (x[0] - end)) ** power


def cubic(size, start, x):
    return size * (x[0] - start) ** 3


def spike(place, width, x):
    return jnp.exp(-(((x[0] - place) / width) ** 2))


def window(low, high, x):
    return jnp.where((low <= x[0]) & (x[0] <= high), 1.0, -1.0)


# More extrema than the degree needs: the ripple is the optimal residual.
for size, n, bend, degree in [(1, 64, 0, 32), (1e20, 101, 1, 7), (1e-20, 300, 3, 40), (1, 17, 0.5, 2)]:
    add(f"{size} T_{n}", family(ripple, size, n, bend), degree, UNIT, "sup", size)
for k, slope, degree in [(100, 1, 5), (1000, 0.5, 20), (333, 0, 0)]:
    add(f"sin({k} x)", family(wave, k, slope), degree, UNIT, "sup", 1, bits=32)
add("sin(200 pi x)", family(wave, 200 * math.pi, 0), 0, UNIT, "l1", 2 / math.pi)
add("sin(200 pi x)", family(wave, 200 * math.pi, 0), 0, UNIT, "l2", 0.5**0.5)
add("sin(1 / x)", lambda x: jnp.sin(1 / x[0]), 3, (1e-3, 1.0), "sup", 1)

# An infinite slope at an end that is not a round number.
for low, high in [(0.2, 1.0), (1e-20, 3e-20), (-7e19, 1e19), *np.sort(rng.normal(size=(2, 2))).tolist()]:
    width = high - low
    add(f"root at {low}", family(root, low, 1, 0.5), 1, (low, high), "sup", width**0.5 / 8)
    add(f"root at {high}", family(root, high, -1, 0.5), 0, (low, high), "l2", (width / 18) ** 0.5, bits=32)
add("root at 0.2", family(root, 0.2, 1, 0.5), 0, (0.2, 1.0), "l1", 0.8**0.5 * (2 - 2**0.5) / 3)
add("x^0.01", family(root, 0, 1, 0.01), 0, (0.0, 1.0), "sup", 0.5)
add("a cusp", lambda x: jnp.abs(x[0] - 0.3) ** 0.1, 0, UNIT, "sup", 1.3**0.1 / 2)

# An end at or near a singularity.
for low in (1e-16, 1e-40, 1e-300):
    add(f"log from {low}", jnp.log, 0, (low, 1.0), "sup", -math.log(low) / 2)
slope = 16 * math.log(10)
add("log from 1e-16", jnp.log, 1, (1e-16, 1.0), "sup", (slope - 1 - math.log(slope)) / 2)
add("log from 0", jnp.log, 0, (0.0, 1.0), "l1", math.log(2))
add("log from 0", jnp.log, 4, (0.0, 1.0), "l2", 1 / 5)
add("1 / x from 1e-20", family(root, 0, 1, -1), 0, (1e-20, 1.0), "l1", math.log(0.25e20))
for end, sign, power in [(0, 1, -0.5), (0, 1, -0.9), (1, -1, -0.5), (1, -1, -0.9)]:
    truth = (2**-power - 1) / (1 + power)
    add(f"a pole of order {-power} at {end}", family(root, end, sign, power), 0, (0.0, 1.0), "l1", truth)
add("a pole of order 0.4 at 1", family(root, 1, -1, -0.4), 0, (0.0, 1.0), "l2", (5 - 1 / 0.36) ** 0.5)

# Narrow and far intervals, and tiny and huge values: a cubic on a half-width h has an error of c h^3.
for size, start, width in [
    (1, 1e9, 1),
    (1e20, 1, 2**-30),
    (1e-200, -3, 1),
    (1e200, 0, 1e-20),
    (1, 2**66, 2**50),
]:
    for norm, constant in [("sup", 1 / 4), ("l1", 1 / 8), ("l2", 0.4 / 7**0.5)]:
        fn, ends = family(cubic, size, start), (start, start + width)
        add(f"{size} x^3 on {ends}", fn, 2, ends, norm, size * constant * (width / 2) ** 3)

# Narrow spikes of a black box: above its resolution, or at a place that the caller gives.
for width, options in [(1e-4, {}), (1e-5, {}), (1e-11, {"breaks": [0.3137]})]:
    fn = family(spike, 0.3137, width)
    add(f"a spike of width {width}", fn, 0, UNIT, "sup", 0.5, **options)
    add(f"a spike of width {width}", fn, 0, UNIT, "l1", width * math.pi**0.5 / 2, **options)
add("a window of 1e-4", family(window, 0.3, 0.3001), 2, UNIT, "l1", 0.3001 - 0.3)
add("a window that no sample hits", family(window, 0.3, 0.3 + 1e-9), 2, UNIT, "l1", 1e-9)
add("a window that no sample hits", family(window, 0.3, 0.3 + 1e-9), 2, UNIT, "sup", 1)

# Thin and distant concepts. For L1, a constant is the best of every low degree.
for low, high, bits in [(0.3, 0.3001, 32), (-0.7, -0.7 + 1e-12, 64), (1e-20, 2e-20, 64)]:
    for norm, degree in [("l1", 2), ("l2", 0), ("sup", 2)]:
        truth = two_point(mpmath.mpf(high - low) / 2, norm)
        add(f"slab {low, high}", (sj.Slab, [1.0], low, high), degree, UNIT, norm, truth, bits)
for low, high in [(0.5, 0.5 + 1e-7), (7.0, 7.01), (20.0, 21.0)]:
    for norm in ("l1", "l2"):
        truth = two_point(normal_mass(low, high), norm)
        add(f"slab {low, high}", (sj.Slab, [0.0, 1.0, 0.0], low, high), 0, sj.Gaussian(3), norm, truth)
add("a ball on the line", (sj.Ball, [0.4], 2.0**-30), 3, UNIT, "l1", 2.0**-29)
add("two halfspaces", (sj.Intersection, [[1.0], [-1.0]], [0.25, -0.25 - 2.0**-24]), 1, UNIT, "l1", 2.0**-24)
for sigma in (1e-5, 1e-8):
    smoothed = (sj.gaussian_smooth, (sj.Slab, [1.0], 0.3, 0.3 + 2.0**-20), sigma)
    add(f"a slab smoothed by {sigma}", smoothed, 2, UNIT, "l1", 2.0**-20)
    add(f"a slab smoothed by {sigma}", smoothed, 0, UNIT, "sup", math.erf(2.0**-21 / sigma / 2**0.5))

# The same in several dimensions, where no subspace helps.
for radius in (1e-4, 0.01, 0.05):
    for norm in ("l1", "l2"):
        ball = (sj.Ball, [0.3, -0.2], radius)
        add(f"a disc of radius {radius}", ball, 0, sj.UniformBall(2), norm, two_point(radius**2, norm))
thin = 2 * normal_mass(0.3, 0.30001) * normal_mass(-1, 1)
add("a thin box", (sj.Box, [0.3, -1.0], [0.30001, 1.0]), 1, sj.Gaussian(2), "l1", thin)
add("a small ball", (sj.Ball, [0.3, 0.1, 0.2], 0.01), 0, sj.UniformBall(3), "l1", 2e-6)
blurred = (sj.gaussian_smooth, (sj.Box, [0.3, 0.1], [0.301, 0.101]), 1e-4)
add("a small smoothed box", blurred, 0, sj.UniformBall(2), "l1", 2e-6 / math.pi)


def step_error(offset, norm="l1", marginal=UNIT):
    return sj.optimal_error(sj.Halfspace([1.0], offset), 0, marginal, norm)


def slab_error(high):
    return sj.optimal_error(sj.Slab([1.0], 0.25, high), 2, UNIT)


def smoothed_error(sigma):
    """The best constant is -1, and the error is E max(0, sigma z)."""
    return sj.optimal_error(sj.gaussian_smooth(sj.Halfspace([1.0], 1.0), sigma), 0, UNIT)


def closure_error(c):
    return sj.optimal_error(lambda x: jnp.sign(x[0] - jnp.sin(c)), 0, UNIT)


def kink_error(c):
    return sj.optimal_error(lambda x: jnp.abs(x[0] - jnp.sin(c)), 0, UNIT, "sup")


near = 1 - 2.0**-20
add_slope("an offset", step_error, near, -1, 32)
add_slope("an offset, l2", lambda b: step_error(b, "l2"), near, -near / (1 - near**2) ** 0.5, 32)
add_slope("a far offset", lambda b: step_error(b, "l1", sj.Gaussian(1)), 9.0, -2 * mpmath.npdf(9), 64)
add_slope("a thin slab's end", slab_error, 0.25 + 2.0**-22, 1, 32)
add_slope("sigma", smoothed_error, 1e-6, mpmath.npdf(0), 32)
add_slope("a closure's jump", closure_error, 0.5, -math.cos(0.5), 32)
add_slope("a closure's kink", kink_error, 0.5, math.cos(0.5) / 2, 32)
add_slope("sigma", smoothed_error, 0.0, mpmath.npdf(0), 64)
add_slope("an offset on a huge interval", lambda b: step_error(b, "l1", (-1e20, 3e20)), 0.0, 0.5e-20, 64)
add_slope("an offset on a tiny interval", lambda b: step_error(b, "l1", (-1e-20, 3e-20)), 0.0, 0.5e20, 64)
for radius in (1e-3, 0.2):

    def disc_error(r):
        return sj.optimal_error(sj.Ball([0.3, -0.2], r), 0, sj.UniformBall(2))

    add_slope("a disc's radius", disc_error, radius, 4 * radius, 64, relative=0.05)
