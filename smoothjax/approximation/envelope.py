"""The least error as a differentiable function of the approximated function's parameters.

By the envelope theorem its slope is that of the error of the best polynomial held fixed, so nothing is
solved again. Where the function is continuous that is E[h df], for the dual function h, by autodiff.
Autodiff cannot see a jump move, so that part comes from central differences, one parameter at a time.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..concepts.custom import with_closures_as_leaves
from ..core import in_float64, is_traced, require
from ..measures import Density
from ..measures.panels import locate_jumps
from .best import Fitter
from .host import OnHost, as_array_tree
from .remez import summits
from .targets import Domain, Fit, HostFunction, Norm, reduced, values_of

MAX_DIFFERENCES = 500
_FLIPPED_MASS = 0.01  # what a difference in several dimensions should sweep across

Nudged = Callable[[float], tuple[HostFunction, HostFunction, float]]


def optimal_error(
    fn: Callable[..., Any],
    degree: int,
    marginal: Domain,
    norm: Norm = "l1",
    *,
    effort: float = 1.0,
    seed: int = 0,
) -> jax.Array:
    """``best_polynomial(...).error``, differentiable in whatever ``fn`` is built from or closes over.

    With the best polynomial p held fixed, the slope in a parameter is that of the error of p; this includes
    the motion of any jump. It works under ``grad``, ``value_and_grad`` and ``jvp``, to first order. The fit
    runs on the host in float64, so it refuses ``jit`` and ``vmap``.

    >>> def hardness(offset):
    ...     return sj.optimal_error(sj.Halfspace([1.0], offset), 0, sj.UniformBall(1))  # 1 - |offset|
    >>> [round(float(part), 5) for part in jax.value_and_grad(hardness)(0.25)]
    [0.75, -1.0]
    """
    target = reduced(fn, marginal)
    with jax.enable_x64(True):  # only to trace closures, which the host will run in float64
        tree = as_array_tree(with_closures_as_leaves(target.fn), target.law.dim)
    structure: Any
    leaves, structure = jax.tree.flatten(tree)
    moving = [
        i for i, leaf in enumerate(leaves) if is_traced(leaf) and jnp.issubdtype(leaf.dtype, jnp.floating)
    ]
    working, retraces = jnp.result_type(float), structure == jax.tree.structure(target.fn)

    def rebuild(parameters: list[Any]) -> Any:
        given = dict(zip(moving, parameters, strict=True))
        return jax.tree.unflatten(structure, [given.get(i, leaf) for i, leaf in enumerate(leaves)])

    @in_float64
    def solve(parameters: list[Any], with_slopes: bool) -> tuple[float, list[np.ndarray]]:
        require(
            not is_traced(rebuild(parameters)),
            "optimal_error runs on the host: it has a first derivative, but no second, and no jit or vmap",
        )
        # A traced closure accepts only the types that it was traced with.
        parameters = [np.asarray(p, float if retraces else p.dtype) for p in parameters]
        fitter = Fitter(rebuild(parameters), target.law, norm, effort, seed)
        fit = fitter(degree)
        slopes = _slopes(fitter, fit, rebuild, parameters, moving) if with_slopes else []
        return float(fit.error.value), slopes

    @jax.custom_jvp
    def least(parameters: list[Any]) -> jax.Array:
        return jnp.asarray(solve(parameters, False)[0], working)

    @least.defjvp
    def least_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
        value, slopes = solve(primals[0], True)
        changes = (jnp.sum(slope.astype(working) * t) for slope, t in zip(slopes, tangents[0], strict=True))
        return jnp.asarray(value, working), sum(changes, jnp.zeros((), working))

    return least([leaves[i] for i in moving])


def _slopes(
    fitter: Fitter, fit: Fit, rebuild: Callable[..., Any], parameters: list[np.ndarray], moving: list[int]
) -> list[np.ndarray]:
    gradient = fitter.fn.gradient(fit.points, fit.dual)
    slopes, law = [np.array(gradient[i]) for i in moving], fitter.law
    if not isinstance(law, Density) or getattr(fitter.fn.fn, "noise", 0) > 0:
        return slopes
    if fitter.norm != "sup" and law.dim == 1 and not len(fit.jumps):
        return slopes
    count = sum(parameter.size for parameter in parameters)
    require(
        count <= MAX_DIFFERENCES, f"jumps are followed in at most {MAX_DIFFERENCES} parameters, not {count}"
    )
    held = _Held(fitter.fn, fit, law, fitter.norm)
    for which, parameter in enumerate(parameters):
        for index in np.ndindex(parameter.shape):
            if np.isfinite(parameter[index]):
                nudged = _nudger(rebuild, parameters, which, index, law.scale)
                slopes[which][index] = held.slope(nudged, float(slopes[which][index]))
    return slopes


def _nudger(
    rebuild: Callable[..., Any],
    parameters: list[np.ndarray],
    which: int,
    index: tuple[int, ...],
    scale: float,
) -> Nudged:
    """A relative step -> the function with one parameter lowered, and raised, and the distance between."""
    parameter = parameters[which]
    size = abs(parameter[np.isfinite(parameter)]).max() + min(scale, 1.0)

    def nudged(step: float) -> tuple[HostFunction, HostFunction, float]:
        lower, upper = parameter.copy(), parameter.copy()
        change = size * max(step, 4 * float(np.finfo(parameter.dtype).eps))
        lower[index] -= change
        upper[index] += change
        below, above = (
            OnHost(rebuild([*parameters[:which], p, *parameters[which + 1 :]])) for p in (lower, upper)
        )
        return below, above, float(upper[index]) - float(lower[index])

    return nudged


class _Held:
    """The error of one polynomial, as the function moves."""

    def __init__(self, fn: HostFunction, fit: Fit, law: Density, norm: Norm) -> None:
        self.fn, self.fit, self.law, self.norm = fn, fit, law, norm
        if law.dim > 1:
            self.values, self.fitted = fn(fit.points), values_of(fit.polynomial, fit.points)

    def slope(self, nudged: Nudged, by_autodiff: float) -> float:
        if self.norm == "sup":
            return self._peaks(nudged)
        return by_autodiff + self._jumps(nudged) if self.law.dim == 1 else self._surfaces(nudged, by_autodiff)

    def _loss(self, residual: np.ndarray) -> np.ndarray:
        return abs(residual) if self.norm == "l1" else residual**2 / (2 * self.fit.error.value)

    def _peaks(self, nudged: Nudged) -> float:
        """Each extremum is followed, as one at a kink moves with the kink."""
        places, signs = self.fit.points[:, 0], np.sign(self.fit.dual)[:, None]
        ends = self.law.center + self.law.scale * np.array([-1, 1])
        low, high = np.clip(places + 1e-4 * self.law.scale * np.array([[-1], [1]]), *ends)

        def heights(fn: HostFunction) -> np.ndarray:
            def signed(x: np.ndarray) -> np.ndarray:
                return signs * (fn(x[..., None]) - values_of(self.fit.polynomial, x[..., None]))

            return summits(signed, low, high, 14)[1]

        below, above, distance = nudged(1e-6)
        return float(abs(self.fit.dual) @ (heights(above) - heights(below))) / distance

    def _jumps(self, nudged: Nudged) -> float:
        """A jump that moves right turns the loss on its right into the loss on its left."""
        places, scale = self.fit.jumps, self.law.scale
        room = min(1e-3 * scale, np.diff(places).min(initial=np.inf) / 3)
        sides = self.fn((places + 1e-6 * room * np.array([[-1], [1]]))[..., None])
        left, right = self._loss(sides - values_of(self.fit.polynomial, places[:, None]))
        density = np.exp(self.law.log_density((places[:, None] - self.law.center) / scale)) / scale
        for step in 1e-3 * room / scale * 0.01 ** np.arange(3):
            *functions, distance = nudged(step)
            before, after = (
                locate_jumps(lambda x, fn=fn: fn(x[..., None]), places - room, places + room)  # type: ignore[misc]
                for fn in functions
            )
            if abs(np.stack([before, after]) - places).max() < room / 2:
                break
        return float(np.sum((left - right) * density * (after - before))) / distance

    def _surfaces(self, nudged: Nudged, by_autodiff: float) -> float:
        """A difference on the fit's random points, which crowd around the jumps, if any point is flipped."""
        step, mass = 0.01, self.fit.mass
        for attempt in range(4):
            below, above, distance = nudged(step)
            low, high = below(self.fit.points), above(self.fit.points)
            bend = abs(high + low - 2 * self.values)
            flipped = np.sum(
                mass * ((bend > 0.8 * abs(high - low)) & (abs(high - low) > 1e-2 * np.ptp(self.values)))
            )
            if flipped == 0 and attempt == 0:
                return by_autodiff
            if flipped < 2 * _FLIPPED_MASS:
                break
            step *= _FLIPPED_MASS / flipped
        return (
            float(np.sum(mass * (self._loss(high - self.fitted) - self._loss(low - self.fitted)))) / distance
        )
