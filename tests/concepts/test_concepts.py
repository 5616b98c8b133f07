import jax
import jax.numpy as jnp
import numpy as np
import pytest

import smoothjax as sj

NORMALS, OFFSETS = np.array([[2.0, 0.0], [1.0, 3.0]]), np.array([-0.4, 0.5])
TURN = np.array([[0.6, 0.8], [-0.8, 0.6]])
U, V = sj.Polynomial.variables(2)

# Each concept beside its definition in NumPy.
DEFINITIONS = {
    "halfspace": (sj.Halfspace([3, -4], 1), lambda x: x @ [3, -4] >= 1),
    "slab": (sj.Slab([3, -4], -1, 2), lambda x: abs(x @ [3, -4] - 0.5) <= 1.5),
    "box": (sj.Box([-1, 0], [1, np.inf]), lambda x: (abs(x[:, 0]) <= 1) & (x[:, 1] >= 0)),
    "ball": (sj.Ball([0.5, 0], 1.2), lambda x: np.hypot(x[:, 0] - 0.5, x[:, 1]) <= 1.2),
    "parity": (sj.Parity(2), lambda x: x.prod(axis=1) > 0),
    "intersection": (sj.Intersection(NORMALS, OFFSETS), lambda x: (x @ NORMALS.T >= OFFSETS).all(axis=1)),
    "table": (
        sj.HalfspaceFunction(NORMALS, OFFSETS, [[-1, 1], [-1, -1]]),
        lambda x: (x @ NORMALS[0] < OFFSETS[0]) & (x @ NORMALS[1] >= OFFSETS[1]),
    ),
    "ellipsoid": (
        sj.Ellipsoid([0, 0], [2, 0.5], axes=TURN),
        lambda x: ((x @ TURN.T / [2, 0.5]) ** 2).sum(axis=1) <= 1,
    ),
    "threshold": (sj.PolynomialThreshold(V - U**3), lambda x: x[:, 1] >= x[:, 0] ** 3),
    "custom": (sj.CustomConcept(lambda x: jnp.sign(x[0] - x[1] ** 2), 2), lambda x: x[:, 0] > x[:, 1] ** 2),
    "embedded": (sj.Embedded(sj.Ball([0.0], 1), TURN[:1]), lambda x: abs(x @ TURN[0]) <= 1),
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_concept_and_its_translates_follow_the_definition(name):
    f, inside = DEFINITIONS[name]
    x, shift = np.random.default_rng(0).normal(size=(300, 2)), np.array([0.3, -0.7])
    assert np.array_equal(f(x), np.where(inside(x), 1, -1))
    assert np.array_equal(f.translate(shift)(x), np.where(inside(x + shift), 1, -1))
    assert 20 < inside(x).sum() < 280


@pytest.mark.parametrize("name", DEFINITIONS)
def test_the_jumps_along_lines_rebuild_the_definition(name):
    f, inside = DEFINITIONS[name]
    origin, steps = np.array([0.3, 0.2]), np.vstack([np.random.default_rng(0).normal(size=(6, 2)), np.eye(2)])
    start, times, jumps = f.jumps(origin, steps)
    for t in np.linspace(-4.01, 4, 37):
        rebuilt = start + np.sum(jumps * (t > times), axis=1)
        assert np.array_equal(rebuilt, np.where(inside(origin + t * steps), 1, -1))
    assert (f.resolution > 0) == (name in ("threshold", "custom"))


def test_a_concept_factors_through_its_reduction():
    rng = np.random.default_rng(1)
    f, x = sj.Intersection(rng.normal(size=(2, 30)), [-1.0, 0.5]), rng.normal(size=(300, 30))
    inner, frame = f.reduce()
    assert (f.intrinsic_dim, inner.dim) == (2, 2)
    assert np.allclose(frame @ frame.T, np.eye(2))
    assert np.array_equal(f(x), inner(x @ frame.T))


def test_concepts_pass_through_jit_and_vmap_and_nan_stays_nan():
    x = np.array([[0.5], [np.nan]])
    signs = jax.jit(jax.vmap(lambda offset: sj.Halfspace([1.0], offset)(x)))(jnp.array([0.0, 1.0]))
    assert np.array_equal(signs, [[1, np.nan], [-1, np.nan]], equal_nan=True)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sj.Halfspace([0, 0], 1), "vector of zeros"),
        (lambda: sj.Halfspace([1, np.nan], 1), "normal contains NaN"),
        (lambda: sj.Halfspace([1, 0], 1)(np.zeros(3)), r"shape \(\.\.\., 2\)"),
        (lambda: sj.Slab([1], 2, 1), "low must not exceed high"),
        (lambda: sj.Box([0, 0], [1]), "one positive length"),
        (lambda: sj.Ball([0], -1), "radius must be positive"),
        (lambda: sj.Intersection(NORMALS, [0]), "2 rows, but offsets has 1"),
        (lambda: sj.HalfspaceFunction(NORMALS, OFFSETS, [0, 1, 1, 0]), "only -1 and \\+1"),
        (lambda: sj.Embedded(sj.Parity(2), np.ones((2, 3))), "orthonormal"),
        (lambda: sj.Parity(10**9), "at most 10,000,000"),
        (lambda: sj.CustomConcept(jnp.sign, 10**9), "at most 10,000,000"),
        (lambda: sj.CustomConcept(jnp.sign, 1, breaks="here"), "breaks must be"),
        (lambda: sj.surface_area(sj.Parity(1), samples=10**15), "samples must be at most"),
        (lambda: sj.surface_area(sj.Parity(1), seed="one"), "seed must be"),
        (lambda: sj.gaussian_smooth(sj.Parity(1), 1.0, with_error="no"), "True or False"),
        (lambda: sj.smoothed_opt(sj.Parity(1), [[0.0]], [1], 1.0, steps=10**12), "over the limit"),
        (lambda: sj.PolynomialThreshold(abs), "must be a Polynomial"),
        (lambda: sj.CustomConcept(lambda x: x[0] > 0, 1), "not a Boolean"),
        (lambda: sj.CustomConcept(lambda x: x[0], 1), "must return -1 or \\+1"),
        (lambda: sj.CustomConcept(lambda x: 1 if x[0] > 0 else -1, 1), "must use jax.numpy"),
    ],
)
def test_bad_concepts_name_their_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()
