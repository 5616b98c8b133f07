"""The distributions Q that the paper reweights by, which move x out of the concept and into a density."""

import abc
import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.special import erf, ndtr
from jaxtyping import Float

from ..core import Module, Seed, adaptive, as_key, as_points, as_positive
from ..core.types import ArrayLike, Scalar, Values
from ..measures.marginal import as_dim, as_sample_size

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Proposal(Module):
    """A density Q on R^dim that can be sampled, and whose ratio to N(u, I) has a known second moment.

    A subclass of your own gives the three methods below, and works wherever the built-in ones do.

    Args:
        dim: The number of coordinates, at most 10,000,000.

    Examples:
        >>> isinstance(sj.LaplaceProposal(2), sj.Proposal)
        True
    """

    dim: int = eqx.field(static=True)

    def __init__(self, dim: int) -> None:
        self.dim = as_dim(dim)

    @abc.abstractmethod
    def sample(self, n: int, seed: Seed = 0) -> Float[jax.Array, "n dim"]:
        """Draw independent points from Q.

        Args:
            n: The number of points. Times ``dim``, it is at most 2^30.
            seed: An integer or a JAX key.

        Returns:
            An array of shape (n, dim), in the caller's precision.
        """

    @abc.abstractmethod
    def log_density(self, s: ArrayLike) -> Values:
        """log Q(s).

        Args:
            s: Points of shape (..., dim).
        """

    @abc.abstractmethod
    def log_second_moment(self, u: ArrayLike) -> Values:
        """log E_{s ~ Q} (N(s; u, I) / Q(s))^2.

        Args:
            u: Centres of shape (..., dim).
        """

    def _log_ratio(self, s: ArrayLike, u: ArrayLike) -> Values:
        """log N(s; u, I) - log Q(s); the leading axes of ``s`` and ``u`` broadcast."""
        gap = jnp.subtract(*jnp.broadcast_arrays(as_points(s, self.dim, "s"), as_points(u, self.dim, "u")))
        return -jnp.sum(gap**2 / 2 + _LOG_ROOT_TWO_PI, axis=-1) - self.log_density(s)


class GaussianProposal(Proposal):
    """Q = N(0, scale^2 I). The scale 1 is the paper's choice for bounded marginals.

    The second moment of the density ratio is (scale^4 / w)^(dim / 2) exp(|u|^2 / w), with w = 2 scale^2 - 1.
    It is infinite unless w is positive.

    Args:
        dim: The number of coordinates, at most 10,000,000.
        scale: The standard deviation of each coordinate. It may be traced and differentiated.

    Examples:
        >>> float(sj.GaussianProposal(2).log_second_moment(jnp.array([3.0, 4.0])))
        25.0
    """

    scale: Scalar

    def __init__(self, dim: int, scale: ArrayLike = 1.0) -> None:
        self.dim, self.scale = as_dim(dim), as_positive(scale, "scale")

    @adaptive
    def sample(self, n: int, seed: Seed = 0) -> Float[jax.Array, "n dim"]:
        return jax.random.normal(as_key(seed), (as_sample_size(n, self.dim), self.dim)) * self.scale

    @adaptive
    def log_density(self, s: ArrayLike) -> Values:
        t = as_points(s, self.dim, "s") / self.scale
        return -jnp.sum(t**2 / 2 + _LOG_ROOT_TWO_PI + jnp.log(self.scale), axis=-1)

    @adaptive
    def log_second_moment(self, u: ArrayLike) -> Values:
        is_finite = 2 * self.scale**2 > 1
        w = jnp.where(is_finite, 2 * self.scale**2 - 1, 1.0)
        logs = as_points(u, self.dim, "u") ** 2 / w + 2 * jnp.log(self.scale) - jnp.log(w) / 2
        return jnp.where(is_finite, jnp.sum(logs, axis=-1), jnp.inf)

    def _log_ratio(self, s: ArrayLike, u: ArrayLike) -> Values:
        s, u = jnp.broadcast_arrays(as_points(s, self.dim, "s"), as_points(u, self.dim, "u"))
        excess = (self.scale**-2 - 1) * s * s / 2 + jnp.log(self.scale)  # exactly 0 at the scale 1
        return jnp.sum(u * (s - u / 2) + excess, axis=-1)


class LaplaceProposal(Proposal):
    """Q(s) = (2 scale)^-dim exp(-|s|_1 / scale). The scale 1 is the choice of Section 3.2.

    With a = 1 / (2 scale), the second moment of the density ratio is the product over coordinates of
    scale e^(a^2) / sqrt(pi) [e^(2au) Phi(sqrt2 (a + u)) + e^(-2au) Phi(sqrt2 (a - u))].
    At the scale 1 that is at most 1.1015015^dim exp(|u|_1), as in Lemma 53.

    Args:
        dim: The number of coordinates, at most 10,000,000.
        scale: The mean size of each coordinate. It may be traced and differentiated.

    Examples:
        >>> print(f"{jnp.exp(sj.LaplaceProposal(1).log_second_moment(jnp.array([3.0]))):.3f}")
        14.551
    """

    scale: Scalar

    def __init__(self, dim: int, scale: ArrayLike = 1.0) -> None:
        self.dim, self.scale = as_dim(dim), as_positive(scale, "scale")

    @adaptive
    def sample(self, n: int, seed: Seed = 0) -> Float[jax.Array, "n dim"]:
        return jax.random.laplace(as_key(seed), (as_sample_size(n, self.dim), self.dim)) * self.scale

    @adaptive
    def log_density(self, s: ArrayLike) -> Values:
        return -jnp.sum(jnp.abs(as_points(s, self.dim, "s")) / self.scale + jnp.log(2 * self.scale), axis=-1)

    @adaptive
    def log_second_moment(self, u: ArrayLike) -> Values:
        return _laplace_log_moment(as_points(u, self.dim, "u"), 0.5 / self.scale)


@jax.jit
def _laplace_log_moment(u: jax.Array, a: Scalar) -> jax.Array:
    """The bracket S(u) is even, and near 0 the derivatives of its two terms cancel. There its Taylor series
    is used, which follows from S'' = 4 a^2 S + 4 a exp(-a^2 - u^2) / sqrt(pi)."""
    size, root = jnp.abs(u), math.sqrt(2)
    capped = jnp.minimum(size, a + 40.0)  # the second term is 0 from here on
    bracket = ndtr(root * (a + capped)) + jnp.exp(-4 * a * capped) * ndtr(root * (a - capped))
    start, source = 1 + erf(a), 4 * a * jnp.exp(-(a**2)) / math.sqrt(math.pi)
    is_near = size * jnp.maximum(2 * a, 1) < jnp.finfo(u.dtype).eps ** 0.2
    second, square = 4 * a**2 * start + source, jnp.where(is_near, u, 0) ** 2
    near = start + second * square / 2 + (4 * a**2 * second - 2 * source) * square**2 / 24
    logs = jnp.where(is_near, jnp.log(near), 2 * a * size + jnp.log(bracket))
    return jnp.sum(logs + a**2 - jnp.log(2 * a * math.sqrt(math.pi)), axis=-1)
