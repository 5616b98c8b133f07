"""The density ratio N(s; x / rho, I) / Q(s), and the Ornstein-Uhlenbeck operator as a mean weighted by it."""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jax.typing import ArrayLike

from ...concepts import Concept
from ...core import (
    Estimate,
    Module,
    Seed,
    as_count,
    as_flag,
    as_key,
    as_points,
    as_positive,
    refuse_unless,
    require,
)
from ...core.blocks import map_points
from ...core.marks import marked
from ...gaussian.lines import CONFIDENCE
from ...gaussian.normal import rounding_unit
from ...measures.proposals import GaussianProposal, Proposal
from ...polynomials.basis import quotient
from ...smoothing import gaussian_smooth
from ...smoothing.common import in_working_precision
from .approximant import as_translate, own_frame, seen_through, smoothed_translate

LARGEST_STANDARD_ERROR = 0.05
MAX_DRAWS = 2**27  # samples times dimensions


def log_density_ratio(
    s: ArrayLike, x: ArrayLike, rho: ArrayLike, proposal: Proposal | None = None
) -> jax.Array:
    """log N(s; x / rho, I) - log Q(s), the log of the weight that moves x out of the concept.

    Args:
        s: Points of shape (..., dim).
        x: Points that broadcast with ``s``.
        rho: A positive number.
        proposal: Q. The default is N(0, I), for which the result is x . s / rho - |x|^2 / (2 rho^2).

    Returns:
        An array of shape (...).

    Examples:
        >>> float(sj.log_density_ratio([2.0], [0.5], 0.5))
        1.5
    """
    require(jnp.ndim(jnp.asarray(x)) > 0, "x must have shape (..., dim), but is a single number")
    proposal = _as_proposal(proposal, jnp.asarray(x).shape[-1])
    rho = as_positive(rho, "rho")
    return proposal._log_ratio(s, quotient(as_points(x, proposal.dim), refuse_unless(rho > 0, rho, "")))


class Reweighted(Module):
    """What `reweighted_ornstein_uhlenbeck` returns: a pytree, called like an `Approximant`.

    Examples:
        >>> T = sj.reweighted_ornstein_uhlenbeck(sj.Halfspace([1.0], 0.2), [0.0], 0.5)
        >>> isinstance(T, sj.Reweighted), T.dim
        (True, 1)
    """

    frame: Any
    concept: Any
    z: Any
    rho: Any
    proposal: Proposal
    key: Any
    dim: Any = eqx.field(static=True)
    samples: int = eqx.field(static=True)
    with_error: bool = eqx.field(static=True)

    def __init__(
        self, f: Concept, z: Any, rho: Any, proposal: Proposal, samples: int, seed: Seed, with_error: bool
    ) -> None:
        self.frame = None if proposal.dim == f.dim else own_frame(f)
        self.concept = f if self.frame is None else f.reduce()[0]
        self.z, self.rho, self.proposal = seen_through(self.frame, z), rho, proposal
        self.key = as_key(seed)
        self.dim, self.samples, self.with_error = f.dim, samples, as_flag(with_error, "with_error")

    def __call__(self, x: ArrayLike, *, with_error: bool = False) -> Any:
        value, spread, blur = _evaluate(self.replace(with_error=False), as_points(x, self.dim))
        value = refuse_unless(
            blur <= LARGEST_STANDARD_ERROR,
            value,
            "rho is too small beside z for this precision: use 64 bits (jax_enable_x64), or a larger rho",
        )
        value = refuse_unless(
            spread <= LARGEST_STANDARD_ERROR,
            value,
            f"with {self.samples:,} samples the standard error at x is above {LARGEST_STANDARD_ERROR}, "
            "and the sample itself would hide it. Raise samples or rho, or use ornstein_uhlenbeck, which "
            "needs no weights",
        )
        error = ndtri((1 + CONFIDENCE) / 2) * spread + blur
        bare = marked(value, error, CONFIDENCE)
        if as_flag(with_error, "with_error") or self.with_error:
            return Estimate(bare, value - error, value + error, "statistical", CONFIDENCE)
        return bare


def reweighted_ornstein_uhlenbeck(
    f: Concept,
    z: Any,
    rho: Any,
    proposal: Proposal | None = None,
    *,
    with_error: bool = False,
    samples: int = 2**18,
    seed: Seed = 0,
) -> Reweighted:
    """x -> T_rho f_x(z), estimated as the mean of f(sqrt(1 - rho^2) z + rho s) N(s; x / rho, I) / Q(s).

    The standard error is sqrt(M / samples), for the exact second moment M of the ratio: the sample's own
    variance is far too small just when it matters. Above 0.05 there is a PrecisionError, or NaN under a
    trace; by default that is at |x| / rho = 2.5, and at 6.8 for ``LaplaceProposal(1)``.

    The samples say nothing of how f's boundary moves, so derivatives are those of `gaussian_smooth`.

    Args:
        f: The concept.
        z: The point at which the operator is read, of shape (dim,).
        rho: The standard deviation of the noise, above 0 and at most 1.
        proposal: Q, in the dimension of ``f`` or of its subspace. The default is N(0, I).
        with_error: Whether calls return an `Estimate`.
        samples: The number of points s. Times the dimension of Q, it is at most 2^27.
        seed: An integer or a JAX key.

    Returns:
        The function of x.

    Examples:
        >>> T = sj.reweighted_ornstein_uhlenbeck(sj.Halfspace([1.0], 0.2), [-0.4], 0.5, sj.LaplaceProposal(1))
        >>> estimate = T([0.3], with_error=True)
        >>> bool(estimate.low < -0.3779 < estimate.high), round(float(estimate.error), 3)
        (True, 0.006)
    """
    z, rho = as_translate(f, z, rho)
    proposal, samples = _as_proposal(proposal, f.intrinsic_dim), as_count(samples, "samples", 1)
    require(
        proposal.dim in (f.dim, f.intrinsic_dim),
        f"proposal has dim {proposal.dim}, but f has dim {f.dim} and intrinsic_dim {f.intrinsic_dim}",
    )
    require(samples * proposal.dim <= MAX_DRAWS, f"samples times dim is over the limit of {MAX_DRAWS:,}")
    return Reweighted(f, z, rho, proposal, samples, seed, with_error)


def _as_proposal(proposal: Proposal | None, dim: int) -> Proposal:
    if proposal is None:
        return GaussianProposal(dim)
    require(isinstance(proposal, Proposal), "proposal must be a GaussianProposal or a LaplaceProposal")
    return proposal


@jax.jit
def _evaluate(operator: Reweighted, x: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The mean, its standard error, and how far rounding the points at which f is read can move it."""
    operator, x = in_working_precision(operator, x)
    x, proposal = seen_through(operator.frame, x), operator.proposal
    s = proposal.sample(operator.samples, operator.key)
    log_moment = proposal.log_second_moment(jax.lax.stop_gradient(x / operator.rho))
    value = _weighted_mean(proposal, s, operator.concept, operator.z, operator.rho, x)
    z, rho = jax.lax.stop_gradient((operator.z, operator.rho))
    blur = 2 * rounding_unit() * jnp.abs(jnp.sqrt((1 - rho) * (1 + rho)) * z).max() / rho
    return value, jnp.exp((log_moment - math.log(operator.samples)) / 2), blur


@jax.custom_jvp
def _weighted_mean(
    proposal: Proposal, s: jax.Array, f: Concept, z: jax.Array, rho: jax.Array, x: jax.Array
) -> Any:
    signs = f(jnp.sqrt((1 - rho) * (1 + rho)) * z[None] + rho * s)
    return map_points(lambda u: jnp.mean(signs * jnp.exp(proposal._log_ratio(s, u))), s.size, x / rho)


@_weighted_mean.defjvp
def _weighted_mean_jvp(primals: Any, tangents: Any) -> Any:
    def smoothed(f: Concept, z: jax.Array, rho: jax.Array, x: jax.Array) -> jax.Array:
        return smoothed_translate(gaussian_smooth(f, rho, with_error=True), z, x)[0]

    return _weighted_mean(*primals), jax.jvp(smoothed, primals[2:], tangents[2:])[1]
