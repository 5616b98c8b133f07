"""A call of every public function and command, for ``benchmark_calls.py``.

Each takes a number ``t`` near 0.5, which a repeat changes, and a size ``n`` of 1 or 10.
"""

import contextlib
import io
import sys
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr

import smoothjax as sj

Call = Callable[[float, int], object]


def points(count: int, dim: int = 2) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, (count, dim))


def table(t: float, n: int) -> tuple[np.ndarray, np.ndarray]:
    X = points(500 * n, 4)
    return X, np.where(X[:, 0] * X[:, 1] + t * X[:, 2] + 0.1 * np.sin(99 * X[:, 3]) > 0, 1, -1)


def slab(t: float) -> "sj.Concept":
    return sj.Slab([1.0], -t, 0.7)


def majority(bits: int) -> "sj.Symmetric":
    return sj.Symmetric(np.sign(np.arange(bits + 1) - bits / 2))


def wedge(t: float) -> "sj.Concept":
    return sj.Intersection([[1.0, t], [-0.3, 1.0]], [-0.2, 0.1])


def smoothed(concept: Callable[[float], object], dim: int = 2) -> Call:
    return lambda t, n: sj.gaussian_smooth(concept(t), t)(points(100 * n, dim))  # type: ignore[arg-type]


def best_under(marginal: Callable[[float], object]) -> Call:
    return lambda t, n: sj.best_polynomial(slab(t), 8 * n, marginal(t)).error  # type: ignore[arg-type]


def student(t: float) -> "sj.Marginal":
    from scipy import stats  # here, since other rows must pay for their own imports

    return sj.CustomMarginal.from_scipy(stats.t(400 * t))


def degrees(t: float, n: int) -> range:
    """A repeat changes the list, as well as sigma."""
    return range(0, 21 + 4 * (n - 1), 2) if t == 0.5 else range(1, 26, 3)


def over_twelve_degrees(build: Callable[[float, int], Callable]) -> Call:
    return lambda t, n: [build(t, degree)(0.3 * points(50 * n, 1)) for degree in range(2, 14)]


def twelve_lambdas(t: float, n: int) -> object:
    def ramp(c: float) -> Callable:
        return lambda x: jnp.maximum(x[0] - c, 0) + jnp.sin(x[0])

    return [sj.gaussian_smooth(ramp(t + k / 12), 0.5)(points(50 * n, 1)) for k in range(12)]


def bound_on_the_least_error(t: float, n: int) -> object:
    def least(sigma: float, offset: float) -> jax.Array:
        return sj.optimal_error(sj.gaussian_smooth(sj.Halfspace([1.0], offset), sigma), 6, sj.Gaussian(1))

    box = {"sigma": (0.1, 2), "offset": (0, 2)}
    return sj.check_bound(least, lambda sigma, offset: 2 * t / sigma, box, samples=16 * n, steps=5).ok


def algebra(t: float, n: int) -> object:
    x, y = sj.Polynomial.variables(2)
    p = ((x + t * y) ** 5 - 1).convert(sj.Basis.chebyshev([-1.0, -1.0], [1.0, 1.0]))
    return p.derivative(1)(jnp.asarray(points(1000 * n)))


def sampled(t: float, n: int) -> object:
    laws = sj.Gaussian(2, t), sj.UniformBall(3, t), sj.Product(sj.Laplace(1, t), sj.SubExponential(1, t))
    return [law.sample(1000 * n) for law in laws]


def saved_and_loaded(t: float, n: int) -> object:
    X, y = table(t, n)
    sj.fit(X, y, 3).save("model.json")
    return sj.load("model.json").predict(X)


def command(*words: object) -> None:
    from smoothjax.cli import main

    sys.argv = ["smoothjax", *map(str, words)]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(errors.getvalue()) from None


def learn_and_predict(t: float, n: int) -> None:
    np.savetxt("rows.csv", np.column_stack(table(t, n)), "%g", ",", header="a,b,c,d,label", comments="")
    command("learn", "rows.csv", "--target", "label", "--out", "model.json")
    command("predict", "model.json", "rows.csv")


def prove_a_file(t: float, n: int) -> None:
    Path("claim.py").write_text(
        f"import jax.numpy as np\nit = lambda x: np.sin(x), lambda x: x, dict(x=(0, {t * n}))"
    )
    command("prove", "claim.py:it")


Z = np.zeros(1)
CALLS: dict[str, Call] = {
    "`error_curve`, a slab, four methods": lambda t, n: sj.error_curve(
        slab(0.5), sj.UniformBall(1), sigma=t, degrees=degrees(t, n)
    ).rows(),
    "`error_curve`, a wedge, four methods": lambda t, n: sj.error_curve(
        wedge(0.5), sj.UniformBall(2), sigma=t, degrees=range(0, 11 + n, 2)
    ).rows(),
    "`least_degree`": lambda t, n: sj.least_degree(slab(t), 0.05 / n, sj.Gaussian(1), sigma=t),
    "`taylor_polynomial`, 12 degrees": over_twelve_degrees(
        lambda t, m: sj.taylor_polynomial(slab(t), Z, 0.6, m)
    ),
    "`hermite_polynomial`, 12 degrees": over_twelve_degrees(
        lambda t, m: sj.hermite_polynomial(slab(t), Z, 0.6, m)
    ),
    "`chebyshev_polynomial`, 12 degrees": over_twelve_degrees(
        lambda t, m: sj.chebyshev_polynomial(slab(t), Z, 0.6, m, 1.0)
    ),
    "`subexponential_polynomial`": lambda t, n: (
        sj.subexponential_polynomial(slab(t), Z, 1.0, sj.SubExponential(1, 0.5, 0.5), 0.01 / n).status
    ),
    "`reweighted_ornstein_uhlenbeck`": lambda t, n: sj.reweighted_ornstein_uhlenbeck(slab(t), Z, 0.8)(
        points(10 * n, 1)
    ),
    "`log_density_ratio`": lambda t, n: sj.log_density_ratio(
        points(1000 * n), np.ones(2), t, sj.LaplaceProposal(2)
    ),
    "`exp_taylor_error`, `exp_taylor_terms`": lambda t, n: (
        sj.exp_taylor_error(t, np.arange(1, 30 * n)),
        sj.exp_taylor_terms(t * n, 1e-6),
    ),
    "`degree_bound`": lambda t, n: sj.degree_bound(0.4, 1.0 * n, t, 0.1),
    "`best_polynomial`, a slab, Gaussian": best_under(lambda t: sj.Gaussian(1, t)),
    "`best_polynomial`, a log density": best_under(lambda t: sj.CustomMarginal(lambda x: -t * x**4)),
    "`best_polynomial`, a law of SciPy's": best_under(student),
    "`best_polynomial`, a smoothed marginal": best_under(lambda t: sj.Smoothed(sj.Laplace(1), t)),
    "`best_polynomial`, a function, sup": lambda t, n: (
        sj.best_polynomial(lambda x: jnp.abs(x[0] - t), 8 * n, (-1, 1), "sup").error
    ),
    "`best_polynomial`, certified": lambda t, n: (
        sj.best_polynomial(lambda x: jnp.exp(t * n * x[0]), 3 + n, (-1, 1), "sup", certify=True).error
    ),
    "`best_polynomial`, certified under a Gaussian": lambda t, n: (
        sj.best_polynomial(slab(t), 8 * n, sj.Gaussian(1), certify=True).error
    ),
    "`best_polynomial`, certified on the cube": lambda t, n: (
        sj.best_polynomial(majority(101), 8 * n, sj.Hypercube(101, t), certify=True).error
    ),
    "`approximation_error`": lambda t, n: sj.approximation_error(
        slab(t), np.polynomial.Polynomial(np.ones(4 * n)), sj.Gaussian(1)
    ),
    "`best_polynomial`, a wedge": lambda t, n: sj.best_polynomial(wedge(t), 3 + n, sj.Gaussian(2)).error,
    "`best_polynomial`, an orthant in 4": lambda t, n: (
        sj.best_polynomial(sj.Box([-t] * 4, [np.inf] * 4), 3, sj.Gaussian(4), effort=n).error
    ),
    "`best_polynomial`, on points": lambda t, n: (
        sj.best_polynomial(wedge(t), 4, sj.Empirical(points(1000 * n))).error
    ),
    "`optimal_error`, its gradient": lambda t, n: jax.grad(
        lambda b: sj.optimal_error(sj.Halfspace([1.0], b), 5 * n, sj.Gaussian(1))
    )(t),
    "`spectrum`, a wedge": lambda t, n: sj.spectrum(wedge(t), 3 + n, sj.Gaussian(2)),
    "`gaussian_smooth`, a halfspace": smoothed(lambda t: sj.Halfspace([1.0, t], 0.1)),
    "`gaussian_smooth`, a ball": smoothed(lambda t: sj.Ball([t, 0.0], 1.0)),
    "`gaussian_smooth`, an ellipsoid in 3": smoothed(lambda t: sj.Ellipsoid(np.zeros(3), [t, 1.0, 2.0]), 3),
    "`gaussian_smooth`, 5 halfspaces in 3": smoothed(
        lambda t: sj.Intersection(points(5, 3), np.full(5, -t)), 3
    ),
    "`gaussian_smooth`, a custom concept": smoothed(
        lambda t: sj.CustomConcept(lambda x: jnp.sign(t - abs(x).sum()), 2)
    ),
    "`gaussian_smooth`, a function in 2": smoothed(lambda t: lambda x: jnp.maximum(x[0], t * x[1])),
    "`gaussian_smooth`, 12 functions in 1": twelve_lambdas,
    "`bit_flip`, a majority": lambda t, n: sj.bit_flip(majority(101 * n), t / 4)(
        np.sign(points(100, 101 * n))
    ),
    "`ornstein_uhlenbeck`, a wedge": lambda t, n: sj.ornstein_uhlenbeck(wedge(t), t)(points(100 * n)),
    "`noise_sensitivity`, a wedge": lambda t, n: [
        sj.noise_sensitivity(wedge(t), rho) for rho in np.linspace(0.1, 0.9, 3 * n)
    ],
    "`surface_area`, `surface_area_bound`": lambda t, n: [
        area(sj.Intersection(points(4 + n, 3), np.full(4 + n, -t)))
        for area in (sj.surface_area, sj.surface_area_bound)
    ],
    "`smoothed_error`, `margin_error`": lambda t, n: [
        error(sj.Ball(np.zeros(4), 1.0), *table(t, n), t) for error in (sj.smoothed_error, sj.margin_error)
    ],
    "`smoothed_opt`": lambda t, n: sj.smoothed_opt(sj.Halfspace(np.ones(4), 0.0), *table(t, n), t),
    "`sigma_for_margin`, `sigma_for_tau`": lambda t, n: (
        sj.sigma_for_margin(t, 0.1, dim=n),
        sj.sigma_for_tau(t, 0.1, area_bound=1.0, dim=n),
    ),
    "`Polynomial`, algebra and values": algebra,
    "`Marginal.sample`, three marginals": sampled,
    "`check_bound`, a formula": lambda t, n: (
        sj.check_bound(
            lambda x: ndtr(-x), lambda x: t * jnp.exp(-x * x / 2), {"x": (0, 9)}, samples=1024 * n
        ).ok
    ),
    "`check_bound`, over `optimal_error`": bound_on_the_least_error,
    "`prove`": lambda t, n: (
        sj.prove(lambda x: ndtr(-x), lambda x: t * jnp.exp(-x * x / 2), {"x": (0, 3 * n)}).ok
    ),
    "`enclose`": lambda t, n: sj.enclose(lambda x: jnp.sin(x) * jnp.exp(-t * x), {"x": (0, 3 * n)}),
    "`verify`, one statement": lambda t, n: sj.verify("lemma14", alpha=np.linspace(t, 3, 3 * n)).ok,
    "`solve_l1`": lambda t, n: sj.solve_l1(*table(t, n)).objective,
    "`solve_l1`, under `vmap`": lambda t, n: jax.vmap(lambda y: sj.solve_l1(points(100, 4), y).coef)(
        t * points(20 * n, 100) ** 3
    ),
    "`fit`, `load`, `Model.predict`": saved_and_loaded,
    "`learn`": lambda t, n: sj.learn(*table(t, n)).held_out_error,
    "`SmoothedClassifier`": lambda t, n: (
        sj.SmoothedClassifier().fit(*table(t, n)).predict_proba(points(100, 4))
    ),
    "`smoothed_bayes_error`": lambda t, n: sj.smoothed_bayes_error(*table(t, n), t),
    "`smoothjax curve`": lambda t, n: command("curve", "--sigma", t / n**0.3, "--out", "curve.png"),
    "`smoothjax learn`, `smoothjax predict`": learn_and_predict,
    "`smoothjax prove`": prove_a_file,
    "`smoothjax verify`": lambda t, n: command("verify"),
}
ONE_SIZE = {"`smoothjax verify`"}
