"""A user's own bound: a sweep over a box of parameters, then gradient ascent toward a counterexample."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..core import Estimate, as_count, in_float64, require
from .claim import Finding, Point
from .report import Report
from .verdicts import judge

RELATIVE_TOLERANCE = 1e-9  # sides this close count as equal
ABSOLUTE_TOLERANCE = 1e-13  # a smaller violation could be cancellation in the user's formula
MOST_CASES, MOST_SAMPLES = 64, 1 << 16
BATCH, STARTS = 256, 16

Sides = Callable[[jax.Array], jax.Array]


class _Box(NamedTuple):
    """The continuous parameters, as the image of a unit cube. A wide positive interval is logarithmic."""

    names: list[str]
    low: np.ndarray
    high: np.ndarray

    def at(self, unit: jax.Array) -> jax.Array:
        logarithmic = (self.low > 0) & (self.high >= 10 * self.low)
        low, high = (np.log(np.where(logarithmic, end, 1.0)) for end in (self.low, self.high))
        linear = self.low * (1 - unit) + self.high * unit
        point = jnp.where(logarithmic, jnp.exp(low * (1 - unit) + high * unit), linear)
        # Rounding must not leave the box, and the gradient must survive on its faces.
        return point + jax.lax.stop_gradient(jnp.clip(point, self.low, self.high) - point)


def _read_box(box: Mapping[str, Any]) -> tuple[_Box, list[dict[str, Any]]]:
    """The intervals, and every combination of the concrete parameters."""
    require(isinstance(box, Mapping), "box must be a dict such as {'alpha': (0.01, 4)}")
    intervals, concrete = {}, {}
    for name, extent in box.items():
        if isinstance(extent, range | int | float):
            concrete[name] = extent if isinstance(extent, range) else [extent]
            continue
        try:
            low, high = (float(end) for end in extent)
        except (TypeError, ValueError):
            raise ValueError(
                f"box[{name!r}] must be (low, high), a range or a number, not {extent!r}"
            ) from None
        require(-math.inf < low <= high < math.inf, f"box[{name!r}] needs finite ends with low <= high")
        intervals[name] = (low, high)
    require(bool(intervals), "box needs at least one interval (low, high) to search")
    count = math.prod(len(values) for values in concrete.values())
    require(0 < count <= MOST_CASES, f"the ranges in box give {count} cases; between 1 and {MOST_CASES} work")
    cases = [dict(zip(concrete, values, strict=True)) for values in itertools.product(*concrete.values())]
    return _Box(list(intervals), *np.array(list(intervals.values())).T), cases


def _starting_points(dim: int, samples: int, seed: int) -> np.ndarray:
    """The cube's corners, where bounds tend to break, then a scrambled Sobol sequence."""
    from scipy.stats import qmc  # slow to import

    corners = list(itertools.islice(itertools.product((0.0, 1.0), repeat=dim), samples // 4))
    sobol = qmc.Sobol(dim, rng=seed).random_base2(math.ceil(math.log2(samples)))
    return np.vstack([*corners, sobol])[:samples]


def _score(values: Any, relative: bool) -> jax.Array:
    """Positive at a counterexample. The log ratio keeps its gradient where both sides are tiny."""
    measured, bound = values[..., 0], values[..., 1]
    score = jnp.log(measured) - jnp.log(bound) if relative else measured - bound
    return jnp.where(jnp.isnan(score), -jnp.inf, score)


def _ascend(sides: Sides, starts: np.ndarray, relative: bool, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The best point on each projected Adam path, and the two sides there."""
    import optax

    optimiser = optax.adam(optax.exponential_decay(0.03, steps, 1e-3), b1=0.5, b2=0.9, eps=1e-300)

    def objective(unit: jax.Array) -> tuple[jax.Array, jax.Array]:
        values = sides(unit)
        return -_score(values, relative), values

    def step(carry: Any, _: None) -> tuple[Any, Any]:
        unit, state = carry
        (loss, values), gradient = jax.value_and_grad(objective, has_aux=True)(unit)
        update, state = optimiser.update(jnp.where(jnp.isfinite(gradient), gradient, 0.0), state)
        return (jnp.clip(unit + jnp.clip(update, -0.1, 0.1), 0.0, 1.0), state), (loss, unit, values)

    def climb(unit: jax.Array) -> tuple[jax.Array, jax.Array]:
        _, (losses, path, values) = jax.lax.scan(step, (unit, optimiser.init(unit)), length=steps)
        return path[jnp.argmin(losses)], values[jnp.argmin(losses)]

    return jax.device_get(jax.jit(jax.vmap(climb))(starts))


def _point(parameters: dict[str, Any], measured: float, bound: float) -> Point:
    if not math.isfinite(measured):  # an overflow is no counterexample
        return Point(parameters, Estimate(measured, -math.inf, math.inf), bound)
    error = RELATIVE_TOLERANCE * abs(measured)
    if abs(measured - bound) <= error:
        reason = f"they agree to {RELATIVE_TOLERANCE:g}, the tolerance of the search"
        return Point(parameters, Estimate.around(measured, error), bound, equal=reason if error else "")
    return Point(
        parameters, Estimate.around(measured, error + ABSOLUTE_TOLERANCE * (measured > bound)), bound
    )


def _search(
    functions: tuple[Callable[..., Any], ...], box: _Box, case: dict[str, Any], units: np.ndarray, steps: int
) -> list[Point]:
    def sides(unit: jax.Array) -> jax.Array:
        arguments = dict(zip(box.names, box.at(unit), strict=True))
        values = [jnp.asarray(function(**arguments, **case)) for function in functions]
        for name, value in zip(("measured", "bound"), values, strict=True):
            one_real = value.size == 1 and not jnp.iscomplexobj(value)
            require(one_real, f"{name} must return one real number, not {value.dtype}{list(value.shape)}")
        return jnp.stack([value.reshape(()).astype(float) for value in values])

    batches = np.resize(units, (-(-len(units) // BATCH), BATCH, units.shape[1]))
    sweep = jax.jit(jax.vmap(sides))
    values = np.concatenate([sweep(batch) for batch in batches])[: len(units)]
    if steps:
        relative = not np.any(values < 0) and bool(np.any(np.all(values > 0, axis=1)))
        starts = units[np.argsort(-np.asarray(_score(values, relative)))[:STARTS]]
        ends, end_values = _ascend(sides, starts, relative, steps)
        units, values = np.vstack([ends, units]), np.vstack([end_values, values])
    places = np.asarray(jax.jit(box.at)(units)).tolist()
    return [
        _point({**dict(zip(box.names, place, strict=True)), **case}, *value)
        for place, value in zip(places, values.tolist(), strict=True)
    ]


@in_float64
def check_bound(
    measured: Callable[..., Any],
    bound: Callable[..., Any],
    box: Mapping[str, Any],
    *,
    name: str = "bound",
    statement: str = "measured <= bound",
    samples: int = 1024,
    steps: int = 100,
    seed: int = 0,
    progress: Callable[[int, int, str], None] | None = None,
) -> Report:
    """Search a box for a counterexample to ``measured(**p) <= bound(**p)``.

    Both are JAX functions from scalar keyword arguments to one number. ``box`` maps each name to an interval
    ``(low, high)``, to a fixed number, or to a ``range`` of whole numbers, which arrive as concrete ints.
    After a vmapped sweep of ``samples`` points, the worst ones climb measured / bound for ``steps`` steps.

    "fails" comes with the counterexample, and trusts your functions to 1e-9 relative and 1e-13 absolute.
    "holds" means that none was found: numerical evidence, never a certificate. NaN is "inconclusive".

    >>> report = sj.check_bound(lambda t: jnp.exp(t), lambda t: 1 + t + t**2, {"t": (0, 2)})
    >>> report.checks[0].verdict, report.checks[0].parameters
    ('fails', {'t': 2.0})
    """
    require(callable(measured) and callable(bound), "measured and bound must be functions of the parameters")
    continuous, cases = _read_box(box)
    samples, steps = as_count(samples, "samples", 1), as_count(steps, "steps")
    require(samples * len(cases) <= MOST_SAMPLES, f"samples times cases must be at most {MOST_SAMPLES}")
    units = _starting_points(len(continuous.names), samples, as_count(seed, "seed"))
    points = []
    for done, case in enumerate(cases):
        if progress:
            progress(done, len(cases), name)
        try:
            points += _search((measured, bound), continuous, case, units, steps)
        except TypeError as error:  # the wrong argument names, or code that JAX cannot trace
            raise ValueError(
                f"measured and bound must be JAX functions that take {', '.join(box)} by keyword: "
                + str(error).partition("\n")[0]
            ) from error
    if progress:
        progress(len(cases), len(cases), "done")
    undefined = sum(not math.isfinite(float(p.measured)) or math.isnan(float(p.bound)) for p in points)
    finding = Finding(
        "printed",
        "search",
        str(statement),
        points,
        tested=f"{samples * len(cases)} points of the box, then {steps} steps of ascent from the worst.",
        untested="The rest of the box. A search that finds nothing is numerical evidence, not a certificate.",
        axis=continuous.names[0],
        note=f"A side is NaN or overflows at {undefined} points." if undefined else "",
    )
    return Report([judge(str(name), finding)])
