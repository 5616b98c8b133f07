"""Seeded cases that cross a narrow feature, its wrapper, its place and width, the operator and the noise.

Each seed compiles one program, and tries it at 25 places. To count the outcomes of seeds 0 to 99:

    PYTHONPATH=tests python -m generated.functions 0 100
"""

import collections
import sys
import warnings
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
from jax.tree_util import Partial

import smoothjax as sj

from .features import FEATURES, WRAPPERS, Pieces, hidden

PLACES = 25
SAMPLES = 1024
DIRECTIONS = {1: [1.0], 2: [0.5, -1.0], 3: [0.5, -1.0, 0.25]}  # t = direction @ x, with no rounding of theirs
OF_FUNCTIONS = ("smooth", "ornstein_uhlenbeck", "derivative in the place", "derivative in the point")
OF_CONCEPTS = ("smooth concept", "area", "sensitivity", "derivative of a concept")
# The widest interval that counts as narrow, by dimension and bits. For a derivative, its largest error.
NARROW = {(1, 64): 1e-9, (1, 32): 2e-3, (2, 64): 1e-6, (2, 32): 1e-2, (3, 64): 5e-2, (3, 32): 5e-2}


class Recipe(NamedTuple):
    """What a program is compiled for."""

    feature: str
    wrapper: str
    operator: str
    dim: int
    bits: int


class Place(NamedTuple):
    """The function is height * feature(t, place, width) + trend * t, and t has this mean and deviation."""

    place: float
    width: float
    height: float
    trend: float
    mean: float
    noise: float


def draw_recipe(seed):
    rng = np.random.default_rng(seed)
    feature = list(FEATURES)[seed % len(FEATURES)]
    operators = OF_FUNCTIONS + OF_CONCEPTS * isinstance(FEATURES[feature].mean, Pieces)
    wrapper, operator = str(rng.choice(list(WRAPPERS))), str(rng.choice(operators))
    dim = 1 if wrapper == "callback" or operator == "sensitivity" else int(rng.choice([1, 1, 1, 2, 3]))
    return Recipe(feature, wrapper, operator, dim, int(rng.choice([64, 64, 32])))


def draw_place(rng, recipe):
    """Numbers with few bits, so that 32 hold them. Half of the places are round, where nodes are not."""
    is_standard = recipe.operator in ("area", "sensitivity", "ornstein_uhlenbeck")
    scale = 1.0 if is_standard else 2.0 ** rng.choice([0, 0, -3, 7, -20, 20])
    finest = 36 if recipe.bits == 64 else 22
    if FEATURES[recipe.feature].has_stairs:
        finest = 12
    steps = rng.choice([4, 1024])
    place, mean = np.round(rng.uniform(-2, 2, 2) * steps) / steps * [scale, scale / 2]
    height, trend = rng.choice([1.0, 100.0, 2.0**-7]), rng.choice([0.0, 1.0]) / scale
    noise = rng.choice([0.375, 0.75, 1.0]) * scale
    return Place(
        *map(float, (place, scale * 2.0 ** -rng.integers(1, finest + 1), height, trend, mean, noise))
    )


def _function(recipe, at, x):
    t = x @ jnp.array(DIRECTIONS[recipe.dim])
    return at.height * hidden(*recipe[:2])(t, at.place, at.width) + at.trend * t


def _concept(recipe, at, x):
    t = x @ jnp.array(DIRECTIONS[recipe.dim])
    return jnp.where(hidden(*recipe[:2])(t, at.place, at.width) > 0.25, 1.0, -1.0)


def _estimate(recipe, at):
    """The library's value, and its error."""
    operator, options = recipe.operator, {"with_error": True}
    if recipe.dim > (2 if operator in OF_FUNCTIONS else 1):
        options["samples"] = SAMPLES

    def smoothed(place, mean):
        point, moved = (
            jnp.zeros(recipe.dim).at[0].set(mean / DIRECTIONS[recipe.dim][0]),
            at._replace(place=place),
        )
        if operator in OF_FUNCTIONS:
            f = Partial(lambda at, x: _function(recipe, at, x), moved)
        else:
            f = sj.CustomConcept(lambda x: _concept(recipe, moved, x), recipe.dim)
        if operator == "area":
            return sj.surface_area(f, **options)
        if operator == "sensitivity":
            return sj.noise_sensitivity(f, at.noise, **options)
        make = sj.ornstein_uhlenbeck if operator == "ornstein_uhlenbeck" else sj.gaussian_smooth
        return make(f, at.noise, **options)(point)

    if operator.startswith("derivative"):
        return jax.grad(lambda *args: smoothed(*args).value, int(operator.endswith("point")))(
            at.place, at.mean
        ), 0
    found = smoothed(at.place, at.mean)
    return found.value, jnp.maximum(found.high - found.value, found.value - found.low)


def _truth(recipe, at):
    """The exact result, and the size against which its error counts."""
    at, operator, outline = Place(*map(mp.mpf, at)), recipe.operator, FEATURES[recipe.feature].mean
    length = mp.norm(DIRECTIONS[recipe.dim])
    if operator in ("area", "sensitivity"):
        ends = [(at.place + at.width * end) / length for end in outline]
        return (sum(map(mp.npdf, ends)) if operator == "area" else _sensitivity(ends, at.noise)), 1
    if operator == "ornstein_uhlenbeck":
        at = at._replace(mean=at.mean * mp.sqrt(1 - at.noise**2))
    is_concept = operator in OF_CONCEPTS
    height, trend = (2, 0) if is_concept else (at.height, at.trend)

    def feature(mean):
        return height * outline((mean - at.place) / at.width, length * at.noise / at.width)

    size = height + trend * at.noise
    if not operator.startswith("derivative"):
        return feature(at.mean) + trend * at.mean - is_concept, size
    slope = mp.diff(feature, at.mean, h=at.noise * 1e-7)
    return slope + trend if operator.endswith("point") else -slope, size / at.noise


def _sensitivity(ends, rho):
    """By Plackett's identity, the rate at which it grows with the angle between the two points."""

    def rate(angle):
        pairs = (((-1) ** (i + j), a, b) for i, a in enumerate(ends) for j, b in enumerate(ends))
        shift, blur = 2 * mp.cos(angle / 2) ** 2, 2 * mp.sin(angle) ** 2
        return 2 / mp.pi * sum(sign * mp.exp(-((a - b) ** 2) / blur - a * b / shift) for sign, a, b in pairs)

    return mp.quad(rate, [0, *(mp.asin(rho) / 16**k for k in range(11, -1, -1))], method="gauss-legendre")


def expected(recipe, at):
    """What cannot be followed, or lies near the rounding, must be admitted. All else must be narrow."""
    moves_breaks = recipe.operator in ("derivative in the place", "derivative of a concept")
    in_while = recipe.wrapper == "while_loop" or recipe.feature == "trip count"
    if moves_breaks and (in_while or recipe.wrapper == "callback"):
        return {"refused"}
    if recipe.bits == 32 and at.width < at.noise / 512:
        return {"refused", "wide", "narrow"}
    return {"wide", "narrow"} if recipe.wrapper == "callback" else {"narrow"}


def outcomes(seed):
    """For each place "narrow", "wide", "refused" or "false", whether that is expected, and the evidence."""
    recipe, rng = draw_recipe(seed), np.random.default_rng([seed, 1])
    estimate = jax.jit(lambda at: _estimate(recipe, at))
    for _ in range(PLACES):
        at = draw_place(rng, recipe)
        with jax.enable_x64(recipe.bits == 64), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value, error = map(float, estimate(at))
        with mp.workdps(30):
            truth, size = map(float, _truth(recipe, at))
        # A concept is sampled in the plane too.
        narrow = size * NARROW[recipe.dim + (recipe.dim == 2 and recipe.operator in OF_CONCEPTS), recipe.bits]
        if recipe.operator.startswith("derivative"):
            error = narrow
        outcome = "false" if abs(value - truth) > error else "narrow" if error <= narrow else "wide"
        outcome = "refused" if np.isnan(value) else outcome
        yield outcome, outcome in expected(recipe, at), f"{at}: {truth!r} against {value!r} +- {error:.2g}"


def main(seeds):
    jax.config.update("jax_enable_x64", True)  # a callback runs in another thread, and reads this
    counts = collections.Counter()
    for seed in seeds:
        try:
            results = list(outcomes(seed))
        except Exception as error:
            results = [("crashed", False, repr(error)[:200])] * PLACES
        counts.update(outcome if is_fine else f"{outcome}, a failure" for outcome, is_fine, _ in results)
        failures = [f"{outcome} at {evidence}" for outcome, is_fine, evidence in results if not is_fine]
        print(
            f"seed {seed}, {tuple(draw_recipe(seed))}: {len(failures)} failed",
            *failures[:2],
            sep="\n  ",
            flush=True,
        )
        jax.clear_caches()
    print(dict(counts))


if __name__ == "__main__":
    main(range(*map(int, sys.argv[1:])))
