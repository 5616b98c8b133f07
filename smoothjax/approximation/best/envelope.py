"""The least error as a differentiable function of the approximated function's parameters.

By the envelope theorem its slope is that of the error of the best polynomial held fixed, so nothing is
solved again. Where the function is continuous that is E[h df], for the dual function h, by autodiff.
Autodiff cannot see a jump move, so that part comes from central differences, one parameter at a time.
"""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike
from jaxtyping import PyTree

from ...concepts.custom import with_closures_as_leaves
from ...core import in_float64, is_traced, require
from ...measures import Density
from ...quadrature.survey import spacing
from .fitter import Fitter
from .held import Held, Parameter
from .host import OnHost, as_array_tree
from .targets import POWERS, Domain, Fit, Norm, UserFunction, reduced

MAX_DIFFERENCES = 500  # each costs a search for every jump or peak
_GAP = 0.01  # on the line, a dual function that proves less than this near the error gives no slope
_LAYER_FLOATS = 1e5  # a smoothed jump must span this many floats for its slope to be integrated
_LAYER_SHARE = 0.1  # and in several dimensions, this share of the sample's resolution
_SEEN = 10  # in several dimensions, a concept's error must be this many times what the sample could miss


def optimal_error(
    fn: UserFunction,
    degree: int,
    marginal: Domain,
    norm: Norm = "l1",
    *,
    breaks: ArrayLike | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> jax.Array:
    """``best_polynomial(...).error``, differentiable in whatever ``fn`` is built from or closes over.

    With the best polynomial p held fixed, the slope in a parameter is that of the error of p; this includes
    the motion of any jump. It works under ``grad``, ``value_and_grad`` and ``jvp``, to first order. The fit
    runs on the host in float64, so it refuses ``jit`` and ``vmap``. A slope that rounding or sampling
    would swamp is NaN.

    Args:
        fn: A concept, a smoothed concept, or a JAX function of a (dim,) point.
        degree: The total degree.
        marginal: A marginal, or a pair (low, high) for the uniform one on that interval.
        norm: ``"l1"``, ``"l2"`` or ``"sup"``.
        breaks: As in `best_polynomial`.
        effort: As in `best_polynomial`.
        seed: As in `best_polynomial`.

    Returns:
        The least error, as a JAX scalar.

    Examples:
        >>> def hardness(offset):
        ...     return sj.optimal_error(sj.Halfspace([1.0], offset), 0, sj.UniformBall(1))  # 1 - |offset|
        >>> [round(float(part), 5) for part in jax.value_and_grad(hardness)(0.25)]
        [0.75, -1.0]
    """
    target = reduced(fn, marginal, breaks)
    with jax.enable_x64(True):  # only to trace closures, which the host will run in float64
        tree = as_array_tree(with_closures_as_leaves(target.fn), target.law.dim)
    moving = jax.tree.map(lambda leaf: is_traced(leaf) and eqx.is_inexact_array(leaf), tree)
    parameters, fixed = eqx.partition(tree, moving)
    vector, unravel = ravel_pytree(parameters)
    # A traced closure accepts only the type that it was traced with.
    dtype = float if jax.tree.structure(tree) == jax.tree.structure(target.fn) else vector.dtype
    working = jnp.result_type(float)

    def rebuilt(values: np.ndarray) -> UserFunction:
        return eqx.combine(unravel(values), fixed)

    @in_float64
    def solve(vector: jax.Array, with_slopes: bool) -> tuple[float, np.ndarray]:
        require(
            not is_traced(vector, fixed),
            "optimal_error runs on the host: it has a first derivative, but no second, and no jit or vmap",
        )
        values = np.asarray(vector, dtype)
        fitter = Fitter(target._replace(fn=rebuilt(values)), norm, effort, seed)
        fit = fitter(degree)
        if not with_slopes:
            return fit.error.value, np.empty(0)
        return fit.error.value, _slopes(
            fitter, fit, moving, values, lambda v: OnHost(target._replace(fn=rebuilt(v)))
        )

    @jax.custom_jvp
    def least(vector: jax.Array) -> jax.Array:
        return jnp.asarray(solve(vector, False)[0], working)

    @least.defjvp
    def least_jvp(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[jax.Array, jax.Array]:
        value, slopes = solve(primals[0], True)
        return jnp.asarray(value, working), jnp.sum(slopes * tangents[0], dtype=working)

    return least(vector)


def _slopes(
    fitter: Fitter, fit: Fit, moving: PyTree[bool], values: np.ndarray, build: Callable[[np.ndarray], OnHost]
) -> np.ndarray:
    """The slope of the least error in each of the ``values`` from which ``build`` makes the function."""
    law, features = fitter.law, fitter.fn.features
    if not law.discrete and _is_swamped(fitter, fit, law):
        return np.full(len(values), np.nan)
    slopes = fitter.fn.gradient(fit.points, fit.dual, moving)
    if law.discrete or features.noise > 0:
        return slopes
    held = Held(fitter.fn, fit, law, fitter.norm)
    if held.is_needed:
        require(len(values) <= MAX_DIFFERENCES, f"jumps are followed in at most {MAX_DIFFERENCES} parameters")
    for index in np.flatnonzero(np.isfinite(values) & (held.is_needed | (values == 0))):
        parameter = Parameter(values, index, build)
        if features.is_sign and parameter.nudged(1e-6)[1].features.noise > 0:  # one-sided, at a noise of 0
            slopes[index] = np.nan
        elif held.is_needed:
            slopes[index] = held.slope(parameter, slopes[index])
    return slopes


def _is_swamped(fitter: Fitter, fit: Fit, law: Density) -> bool:
    """Whether the fit is too coarse for its dual function to give a slope."""
    features, error = fitter.fn.features, fit.error
    if law.dim == 1:
        floats = spacing(features.breaks(law)).max(initial=0.0)
        unproved = error.low - fit.lower_bound > _GAP * error.value + 2 * error.error
        return bool(unproved or 0 < features.noise < _LAYER_FLOATS * floats)
    faint = (
        features.is_sharper_than(fit.resolution)
        and (error.value / 2) ** POWERS[fitter.norm] < _SEEN * fit.unseen
    )
    return fit.constant or faint or 0 < features.noise < _LAYER_SHARE * fit.resolution
