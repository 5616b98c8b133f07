"""The density ratio N(s; x / rho, I) / Q(s), and the Ornstein-Uhlenbeck operator as a mean weighted by it."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from scipy.special import ndtri

from ...concepts import Concept
from ...core import Estimate, Seed, adaptive, as_count, as_key, as_points, as_positive, require
from ...core.blocks import map_points
from ...core.numerics import rounding_unit
from ...core.types import ArrayLike, Points, Scalar, Values, Vector
from ...core.workarounds import quotient
from ...integrate.lines.directions import CONFIDENCE
from ...smoothing.arguments import SAMPLES, lines_for
from ...smoothing.noise import correlation
from ..proposals import GaussianProposal, Proposal
from .approximant import Guarded, as_translate, check_dim, seen_through, smoothed_translate

LARGEST_STANDARD_ERROR = 0.05  # of a value between -1 and 1
_QUANTILE = float(ndtri((1 + CONFIDENCE) / 2))
MAX_DRAWS = 2**27  # samples times dimensions


@adaptive
def log_density_ratio(s: ArrayLike, x: ArrayLike, rho: ArrayLike, proposal: Proposal | None = None) -> Values:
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
    proposal = as_proposal(proposal, jnp.asarray(x).shape[-1])
    rho = as_positive(rho, "rho")
    return proposal._log_ratio(s, quotient(as_points(x, proposal.dim), jnp.where(rho > 0, rho, jnp.nan)))


class Reweighted(Guarded):
    """What `reweighted_ornstein_uhlenbeck` returns: a pytree, called like an `Approximant`.

    Examples:
        >>> T = sj.reweighted_ornstein_uhlenbeck(sj.Halfspace([1.0], 0.2), [0.0], 0.5)
        >>> isinstance(T, sj.Reweighted), T.dim
        (True, 1)
    """

    concept: Concept
    z: Vector
    rho: Scalar
    proposal: Proposal
    key: jax.Array
    samples: int = eqx.field(static=True)

    _remedy = (
        f"its standard error is above {LARGEST_STANDARD_ERROR}, and the sample itself would hide that. "
        "Raise samples or rho, use 64 bits if rho is tiny beside z, or use ornstein_uhlenbeck"
    )

    def _measure(self, x: Points) -> Estimate:
        x, s = seen_through(self.frame, x), self.proposal.sample(self.samples, self.key)
        value = _weighted_mean(self.proposal, s, self.concept, self.z, self.rho, x)
        x, z, rho = jax.lax.stop_gradient((x, self.z, self.rho))
        spread = jnp.exp((self.proposal.log_second_moment(x / rho) - math.log(self.samples)) / 2)
        rounding = 2 * rounding_unit() * jnp.abs(correlation(rho) * z).max() / rho  # of f's points
        return Estimate.around(value, _QUANTILE * spread + rounding)

    def _trusts(self, x: Points, estimate: Estimate) -> jax.Array:
        return estimate.error <= _QUANTILE * LARGEST_STANDARD_ERROR


@adaptive
def reweighted_ornstein_uhlenbeck(
    f: Concept,
    z: ArrayLike,
    rho: ArrayLike,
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

    The samples say nothing of how f's boundary moves, so derivatives are those of `gaussian_smooth`. The
    value has none in the parameters of Q, on which the mean does not depend; its error has.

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
    proposal, samples = as_proposal(proposal, f.intrinsic_dim), as_count(samples, "samples", 1)
    check_dim(f, proposal.dim, "proposal")
    require(samples * proposal.dim <= MAX_DRAWS, f"samples times dim is over the limit of {MAX_DRAWS:,}")
    inner, frame = (f, None) if proposal.dim == f.dim else f.reduce()
    mean = Reweighted(f.dim, frame, inner, seen_through(frame, z), rho, proposal, as_key(seed), samples)
    return mean.replace(_sampled=True)._reporting(with_error)


def as_proposal(proposal: Proposal | None, dim: int) -> Proposal:
    require(isinstance(proposal, Proposal | None), f"proposal must be a Proposal, not {proposal!r}")
    return proposal or GaussianProposal(dim)


@jax.custom_jvp
def _weighted_mean(proposal: Proposal, s: Points, f: Concept, z: Vector, rho: Scalar, x: Points) -> Values:
    signs = f(correlation(rho) * z[None] + rho * s)
    return map_points(lambda u: jnp.mean(signs * jnp.exp(proposal._log_ratio(s, u))), s.size, x / rho)


@_weighted_mean.defjvp
def _weighted_mean_jvp(primals: tuple, tangents: tuple) -> tuple[Values, Values]:
    def smoothed(f: Concept, z: jax.Array, rho: jax.Array, x: jax.Array) -> jax.Array:
        return smoothed_translate(f, z, rho, x, lines_for(f, "smooth", SAMPLES, 0)).value

    return _weighted_mean(*primals), jax.jvp(smoothed, primals[2:], tangents[2:])[1]
