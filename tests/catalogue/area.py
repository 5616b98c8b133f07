"""Gaussian surface areas of thin, tiny and distant shapes, against closed forms."""

import jax.numpy as jnp
import numpy as np
from scipy import special, stats

import smoothjax as sj

from . import Problem
from .smoothing import band, hidden, mass

(X,) = sj.Polynomial.variables(1)
phi = stats.norm.pdf
PROBLEMS = []


def add(name, f, truth, bits=(32, 64), **options):
    def interval():
        area = sj.surface_area(f, with_error=True, **options)
        return area.low, area.high

    PROBLEMS.extend(Problem(name, interval, truth, width) for width in bits)


for offset in (1e-20, 3.3, 9.1, 12.7, 30.1):
    add(f"halfspace at {offset:g}", sj.Halfspace([3.0, 4.0], 5 * offset), phi(offset))

for radius in (1e-20, 1e-6, 0.7, 11.3):
    add(f"disc of radius {radius:g}", sj.Ball([0.0, 0.0], radius), radius * np.exp(-(radius**2) / 2))
for radius in (1e3, 1e6):
    center = radius + 0.3
    truth = radius * np.exp(-((center - radius) ** 2) / 2) * special.i0e(radius * center)
    add(f"edge of a disc of radius {radius:g}", sj.Ball([center, 0.0], radius), truth)

for width in (1e-3, 1e-6, 1e-12):
    high = 0.3 + width
    edge = (high - 0.3) * phi(0.3 + width / 2) * (1 + width**2 * ((0.3 + width / 2) ** 2 - 1) / 24)
    add(f"square of width {width:g}", sj.Box([0.3, 0.3], [high, high]), 2 * edge * (phi(0.3) + phi(high)))
    strip = sj.Intersection([[1.0, 0.0], [-1.0, 0.0]], [0.3, -high])
    add(f"strip of width {width:g}", strip, phi(0.3) + phi(high))

for slope in (1e-3, 1e-6, 1e-9, 1e-20):  # two rays from (0.25, 0), of which the second leans by the slope
    size = np.hypot(1, slope)
    truth = phi(0.25) / 2 + phi(0.25 / size) * special.ndtr(-0.25 * slope / size)
    add(f"wedge of slope {slope:g}", sj.Intersection([[1, 0], [-1, slope]], [0.25, -0.25]), truth)

for gap in (1e-4, 1e-9):
    between = sj.HalfspaceFunction([[1.0], [1.0]], [0.5, 0.5 + gap], [-1, -1, 1, -1])
    add(f"table with a cell of width {gap:g}", between, phi(0.5) + phi(0.5 + gap))

for width in (1e-3, 1e-9):  # a needle has two sides, but for terms of order width^2 log(width)
    needle = sj.Ellipsoid([0.0, 0.0], [1.0, width])
    add(f"needle of width {width:g}", needle, 2 * phi(0) * mass(-1, 1), samples=1024)
for radius in (1e-2, 1e-4):
    dot = sj.Ellipsoid([0.0, 0.0], [radius, radius])
    add(f"round ellipse of radius {radius:g}", dot, radius * np.exp(-(radius**2) / 2), samples=1024)

for width in (1e-2, 1e-4, 1e-9):
    f = sj.PolynomialThreshold(width**2 - (X - 0.3) ** 2)
    add(f"double root split by {width:g}", f, phi(0.3 - width) + phi(0.3 + width))

for name, fn, ends, bits in (
    ("band", band(0.3, 0.303), [0.3, 0.303], 32),
    ("band lost to 32 bits", band(0.3, 0.3 + 1e-10), [0.3, 0.3], 32),
    ("band at 0", band(1e-20, 2e-20), [0.0, 0.0], 64),
    ("hidden band", hidden(band(0.3, 0.3001)), [0.3, 0.3001], 64),
    (
        "bump",
        lambda x: jnp.sign(jnp.exp(-(((x[0] - 0.3) * 1e6) ** 2)) - 0.5),
        [0.3 - 8.3255461e-7, 0.3 + 8.3255461e-7],
        64,
    ),
    (
        "notch beside a step",
        lambda x: jnp.where((jnp.abs(x[0] + 1) < 1e-7) | (x[0] > 2), 1, -1),
        [-1 - 1e-7, -1 + 1e-7, 2],
        64,
    ),
):
    add(f"custom {name}", sj.CustomConcept(fn, 1), phi(ends).sum(), [bits])
add("custom band in the plane", sj.CustomConcept(band(0.3, 0.3 + 1e-7), 2), 2 * phi(0.3), [64], samples=1024)
