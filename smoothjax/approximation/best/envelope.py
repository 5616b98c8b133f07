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

from ...concepts.custom import with_closures_as_leaves
from ...core import in_float64, is_traced, require
from ...measures import Density
from ...quadrature.survey import spacing
from .fitter import Fitter
from .held import Held, Parameter
from .host import OnHost, as_array_tree
from .targets import Domain, Fit, Norm, Target, reduced

MAX_DIFFERENCES = 500
_GAP = 0.01  # on the line, a dual function that proves less than this near the error gives no slope
_LAYER_FLOATS = 1e5  # a smoothed jump must span this many floats for its slope to be integrated
_LAYER_SHARE = 0.1  # and in several dimensions, this share of the sample's resolution
_SEEN = 10  # in several dimensions, a concept's error must be this many times what the sample could miss


def optimal_error(
    fn: Callable[..., Any],
    degree: int,
    marginal: Domain,
    norm: Norm = "l1",
    *,
    breaks: Any = None,
    effort: float = 1.0,
    seed: int = 0,
) -> jax.Array:
    """``best_polynomial(...).error``, differentiable in whatever ``fn`` is built from or closes over.

    With the best polynomial p held fixed, the slope in a parameter is that of the error of p; this includes
    the motion of any jump. It works under ``grad``, ``value_and_grad`` and ``jvp``, to first order. The fit
    runs on the host in float64, so it refuses ``jit`` and ``vmap``. A slope that rounding or sampling
    would swamp is NaN.

    >>> def hardness(offset):
    ...     return sj.optimal_error(sj.Halfspace([1.0], offset), 0, sj.UniformBall(1))  # 1 - |offset|
    >>> [round(float(part), 5) for part in jax.value_and_grad(hardness)(0.25)]
    [0.75, -1.0]
    """
    target = reduced(fn, marginal, breaks)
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
        fitter = Fitter(target._replace(fn=rebuild(parameters)), norm, effort, seed)
        fit = fitter(degree)
        slopes = _slopes(fitter, fit, target, rebuild, parameters, moving) if with_slopes else []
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
    fitter: Fitter,
    fit: Fit,
    target: Target,
    rebuild: Callable[..., Any],
    parameters: list[np.ndarray],
    moving: list[int],
) -> list[np.ndarray]:
    law, features = fitter.law, fitter.fn.features
    if isinstance(law, Density) and _is_swamped(fitter, fit, law):
        return [np.full(parameter.shape, np.nan) for parameter in parameters]
    gradient = fitter.fn.gradient(fit.points, fit.dual)
    slopes = [np.array(gradient[i]) for i in moving]
    noise = getattr(rebuild(parameters), "noise", None)
    for slope, values in zip(slopes, parameters, strict=True):
        if values is noise and noise == 0:  # the slope is one-sided, and autodiff sees none
            slope[...] = np.nan
    if not isinstance(law, Density) or features.noise > 0:
        return slopes
    if fitter.norm != "sup" and law.dim == 1 and not len(fit.jumps):
        return slopes
    count = sum(parameter.size for parameter in parameters)
    require(
        count <= MAX_DIFFERENCES, f"jumps are followed in at most {MAX_DIFFERENCES} parameters, not {count}"
    )
    held = Held(fitter.fn, fit, law, fitter.norm)
    for which, values in enumerate(parameters):

        def with_values(changed: np.ndarray, which: int = which) -> OnHost:
            fn = rebuild([*parameters[:which], changed, *parameters[which + 1 :]])
            return OnHost(target._replace(fn=fn))

        for index in np.ndindex(values.shape):
            if np.isfinite(values[index]) and values is not noise:
                parameter = Parameter(values, index, with_values)
                slopes[which][index] = held.slope(parameter, float(slopes[which][index]))
    return slopes


def _is_swamped(fitter: Fitter, fit: Fit, law: Density) -> bool:
    """Whether the fit is too coarse for its dual function to give a slope."""
    features, error = fitter.fn.features, fit.error
    if law.dim == 1:
        floats = spacing(features.breaks(law)).max(initial=0.0)
        unproved = error.low - fit.lower_bound > _GAP * error.value + 2 * error.error
        return bool(unproved or 0 < features.noise < _LAYER_FLOATS * floats)
    power = 2 if fitter.norm == "l2" else 1
    faint = features.is_sharper_than(fit.resolution) and (error.value / 2) ** power < _SEEN * fit.unseen
    return fit.constant or faint or 0 < features.noise < _LAYER_SHARE * fit.resolution
