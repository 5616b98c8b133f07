"""A function and a marginal as the host sees them: NumPy float64, in as few coordinates as they allow."""

import math
import numbers
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ...core import Estimate, as_parameter, is_traced, require
from ...measures import Atoms, Density, Marginal, UniformBall
from ...measures.ball import uniform_on
from ...polynomials import Basis, Polynomial

MAX_BREAKS = 2000

Norm = Literal["l1", "l2", "sup"]
Domain = Marginal | tuple[float, float]
HostFunction = Callable[[np.ndarray], np.ndarray]


class Target(NamedTuple):
    """``fn`` on the coordinates ``frame @ x``, whose distribution is ``law``.

    On the line, ``fn`` is never called beyond ``ends``, and the user says that it changes at ``breaks``.
    """

    fn: Callable[..., Any]
    law: Atoms | Density
    frame: np.ndarray | None
    ends: tuple[float, float]
    breaks: np.ndarray


class Fit(NamedTuple):
    """A polynomial, its error, and a lower bound on every polynomial's error.

    To first order, adding g to the function adds ``sum(dual * g(points))`` to the least error. To follow
    jumps, a fit on the line lists them, and one in several dimensions gives the ``mass`` of its points.
    A feature narrower than ``resolution`` may have been missed; it would have at most the probability
    ``unseen``. ``constant`` says that every value seen was the same.
    """

    polynomial: Polynomial
    error: Estimate
    lower_bound: float
    points: np.ndarray
    dual: np.ndarray
    jumps: np.ndarray = np.empty(0)
    mass: np.ndarray = np.empty(0)
    resolution: float = 0.0
    unseen: float = 0.0
    constant: bool = False


def check_norm(norm: str, law: Atoms | Density) -> None:
    require(norm in get_args(Norm), f"norm must be one of {', '.join(get_args(Norm))}, not {norm!r}")
    require(
        norm != "sup" or (isinstance(law, Density) and law.bounded and law.dim == 1),
        "the sup norm needs an interval: give (low, high) or UniformBall(1, radius) as the marginal",
    )


def reduced(fn: Callable[..., Any], marginal: Domain, breaks: Any = None) -> Target:
    """The target in the coordinates that ``fn`` depends on, where the marginal makes that exact."""
    require(callable(fn), f"expected a function or a concept, not {fn!r}")
    require(not is_traced(marginal), "the marginal must be concrete: only the function can be differentiated")
    law = None
    if not isinstance(marginal, Marginal):
        marginal, law = UniformBall(1), _interval(marginal)
    dim = getattr(fn, "dim", marginal.dim)
    require(dim == marginal.dim, f"the function has dimension {dim}, but the marginal has {marginal.dim}")
    frame = None
    if dim > 1 and hasattr(fn, "reduce"):
        inner, rows = fn.reduce()
        if len(rows) < dim and (marginal.rotation_invariant or not is_traced(rows)):
            law = marginal.projected(rows)
            fn, frame = (fn, None) if law is None else (inner, rows)
    law = law or marginal.law()
    if breaks is not None:
        require(dim == 1 and isinstance(law, Density), "breaks needs an interval or a density on the line")
        require(not is_traced(breaks), "breaks must be concrete: pass them through jax.lax.stop_gradient")
    breaks = np.asarray(as_parameter([] if breaks is None else breaks, "breaks"), float).ravel()
    require(len(breaks) <= MAX_BREAKS, f"breaks has {len(breaks):,} points; the limit is {MAX_BREAKS:,}")
    require(np.isfinite(breaks), "breaks must be finite")
    return Target(fn, law, frame, law.ends, breaks)


def _interval(ends: Any) -> Density:
    require(
        isinstance(ends, tuple | list) and len(ends) == 2 and all(isinstance(e, numbers.Real) for e in ends),
        f"marginal must be a Marginal or an interval (low, high), not {ends!r}",
    )
    require(-np.inf < ends[0] < ends[1] < np.inf, f"an interval needs finite low < high, not {ends!r}")
    return uniform_on(float(ends[0]), float(ends[1]))


def basis_for(law: Density, norm: Norm) -> Basis:
    """The marginal's own orthonormal basis for L2, and that of its squared density for L1.

    The best L1 polynomial keeps p times the density bounded, not p times its square root. In the marginal's
    own basis its coefficients grow exponentially with the degree (as 2^(degree / 2) for a Gaussian).
    """
    return law.basis(1 if norm == "l2" else 2)


def values_of(p: Polynomial, x: np.ndarray) -> np.ndarray:
    """``p(x)`` in NumPy, so that no degree or shape is compiled."""
    rows = x.reshape(-1, x.shape[-1])
    parts = np.array_split(rows, len(rows) * len(p.coef) // 2**19 + 1)
    return np.concatenate([p.basis.features(part, p.degree) @ p.coef for part in parts]).reshape(x.shape[:-1])


def binary_unit(size: float) -> float:
    """A power of two near ``size``. Dividing by it is exact, and keeps squares in range."""
    return math.ldexp(0.5, math.frexp(size)[1])


def error_estimate(value: Any, allowance: Any, *evidence: Any) -> Estimate:
    """An estimate of a norm, which cannot be negative."""
    return Estimate(value, np.maximum(value - allowance, 0.0)[()], value + allowance, *evidence)


def dual_bound(value: float, defect: float, error: float) -> float:
    """A lower bound on the least L1 error from a function h with |h| <= 1 that is nearly orthogonal.

    ``value`` is E[h (f - p)] and ``error`` is at least E|f - p|. ``defect`` is sup|g| for some g with the
    same moments as h. For the best q, E|f - q| >= E[h (f - q)] = value - E[g (q - p)], and the last term is
    at most defect (E|f - q| + error).
    """
    return max((value - defect * error) / (1 + defect), 0.0)
