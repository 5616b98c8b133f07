"""What a marginal provides: samples in JAX, and its law on the host."""

import abc
import functools
import math
import re
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ..core import Module, Seed, adaptive, as_count, as_key, in_float64, namespace, require
from ..core.blocks import map_blocks
from ..core.callbacks import floats_from_host
from ..core.program import Closure, jit
from ..core.program.enclosure import enclose
from ..core.types import ArrayLike, Scalar
from .inversion import GRID, Tabulated, grid_for
from .law import USE_A_SAMPLE, Law, LogDensity, Radial
from .located import Located, locate
from .probed import check_sample, line_law, space_law

MAX_DIM = 10**7  # a concept's normal, or one point, then takes 80 MB
MAX_SAMPLE_ENTRIES = 2**30  # points x dimensions: 8 GiB in 64 bits
MAX_DENSITY_DIM = 2000  # beyond it even degree 1 has as many terms as a fit allows
_BLOCK = 4096  # the draws that locate a density, and the points at which it is evaluated at once
_FEW = 256  # the same, in any number of dimensions


class Marginal(Module):
    """A distribution of points in ``dim`` dimensions.

    A subclass is an equinox module, so it declares its fields. It sets ``dim`` and
    defines `draw`, which is enough wherever only samples are used. To be
    integrated, as in `best_polynomial`, it also defines `log_density` or, if it is discrete, `law`.
    It may state the attributes below, which are taken on trust.

    Attributes:
        radius: No point is farther than this from the origin. By default it is infinite.
        rotation_invariant: Whether rotations about the origin leave the distribution as it is.
        anti_concentrated: Whether v @ x has a bounded density for every unit vector v.
        noise: The standard deviation of Gaussian noise that every point is known to hold.

    Examples:
        >>> class Logistic(sj.Marginal):
        ...     dim = 1
        ...
        ...     def draw(self, key, n):
        ...         return jax.random.logistic(key, (n, 1))
        ...
        ...     def log_density(self, x):
        ...         return -x[0] - 2 * jax.nn.softplus(-x[0])
        >>> round(sj.best_polynomial(sj.Halfspace([1.0], 0.4), 5, Logistic()).error, 4)
        0.399
    """

    dim: eqx.AbstractVar[int]
    radius: ClassVar[Scalar] = math.inf  # a subclass may make any of these a field or a property
    rotation_invariant: ClassVar[Any] = False
    anti_concentrated: ClassVar[Any] = False
    noise: ClassVar[Scalar] = 0.0

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        for name in {"draw", "log_density", "with_noise"} & vars(cls).keys():
            setattr(cls, name, adaptive(getattr(cls, name)))

    @abc.abstractmethod
    def draw(self, key: jax.Array, n: int) -> jax.Array:
        """The sampler that a subclass defines. It runs under jit.

        Args:
            key: A JAX random key.
            n: The number of points.

        Returns:
            Independent points, of shape (n, dim).
        """

    def log_density(self, x: jax.Array) -> jax.Array:
        """The log density at one point of shape (dim,), as a JAX function.

        On the line it may be off by a constant; in more dimensions it must be normalised.

        Args:
            x: One point, of shape (dim,).

        Returns:
            One number.
        """
        raise ValueError(f"{type(self).__name__} defines no log_density or law; {USE_A_SAMPLE}")

    @property
    def support(self) -> tuple[Scalar, Scalar]:
        """On the line, the interval outside which the density is 0. By default it comes from ``radius``."""
        return -self.radius, self.radius

    @property
    def tail(self) -> tuple[float, float] | None:
        """An (alpha, lambda) with P[|v @ x| > t] <= 2 exp(-(t / lambda)^(1 + alpha)) for every unit v.

        This is Definition 15. It is None where none is known; by default it comes from ``radius``.
        """
        return (1.0, float(self.radius) / math.sqrt(math.log(2))) if 0 < self.radius < math.inf else None

    @adaptive
    def sample(self, n: int, seed: Seed = 0) -> jax.Array:
        """Draw independent points. It works under jit, vmap and grad.

        Args:
            n: The number of points. Times ``dim``, it is at most 2^30.
            seed: An integer or a JAX key.

        Returns:
            An array of shape (n, dim), in the caller's precision.
        """
        return _sample(self, as_key(seed), as_sample_size(n, self.dim))

    @in_float64
    def law(self) -> Law:
        """The distribution as the host integrates it. A discrete marginal returns `Atoms`.

        By default it is built from `log_density`, and checked against a sample.
        """
        if self.rotation_invariant and self.dim > 1:
            draws = np.asarray(self.sample(_FEW), np.float64)
            return space_law(Radial(_along_an_axis(self)), float(self.radius), draws)
        check_density_dim(self.dim)
        draws = np.asarray(self.sample(_BLOCK), np.float64)
        if self.dim > 1:
            return space_law(_on_host(Closure.of(self._one_number, draws[0])), float(self.radius), draws)
        law = line_law(*self._located(np.quantile(draws, np.linspace(0, 1, 33))))
        check_sample(law, draws)
        return law

    def projected(self, frame: np.ndarray) -> Law | None:
        """The law of frame @ x, for orthonormal rows, if the other coordinates are no help to a polynomial.

        That holds when averaging over them turns polynomials into polynomials of no higher degree. The best
        polynomial for a function of frame @ x is then one of frame @ x. By default it is None, for not known,
        unless the frame is a rotation that leaves the marginal as it is.

        Args:
            frame: A matrix (rank, dim) with orthonormal rows.
        """
        return self.law() if self.rotation_invariant and len(frame) == self.dim else None

    def with_noise(self, tau: ArrayLike) -> "Marginal | None":
        """A simpler marginal that equals ``Smoothed(self, tau)``. By default it is None: there is none.

        Args:
            tau: The standard deviation of the noise.
        """
        return None

    def _weighted_points(self) -> tuple[jax.Array, jax.Array]:
        """Points (n, dim) and weights that integrate smooth functions, differentiably in the parameters."""
        require(self.dim == 1, f"{type(self).__name__} with noise has a log_density only on the line")
        table = self._tabulated()
        return table.nodes.reshape(-1, 1), table.masses.ravel()

    def _tabulated(self) -> Tabulated:
        """On the line, the distribution function. Its grid comes from the host, under a trace too."""
        arrays, rest = eqx.partition(self, eqx.is_array)
        leaves, structure = jax.tree.flatten(jax.lax.stop_gradient(arrays))
        largest = float(jnp.finfo(jnp.result_type(float)).max)
        last: dict[bytes, np.ndarray] = {}  # a compiled sampler is mostly called with the same parameters

        def grid(leaves: list[np.ndarray]) -> np.ndarray:
            if (key := b"".join(leaf.tobytes() for leaf in leaves)) not in last:
                last.clear()
                last[key] = grid_for(*eqx.combine(jax.tree.unflatten(structure, leaves), rest)._located())
            return np.clip(last[key], -largest, largest)

        return Tabulated(self.log_density, self.support, floats_from_host(grid, leaves, GRID))

    @in_float64
    def _located(self, seeds: ArrayLike = ()) -> tuple[LogDensity, Located]:
        """On the line, the log density of NumPy numbers, and where its mass is. Some is at the ``seeds``."""
        fn, (low, high) = Closure.of(self._one_number, np.zeros(1)), map(float, self.support)
        at_points, enclosure = _on_host(fn), functools.partial(enclose, fn.program, constants=fn.constants)

        def log_density(x: np.ndarray) -> np.ndarray:
            return at_points(x[..., None])

        return log_density, locate(log_density, (low, high), enclosure, seeds)

    def _one_number(self, x: jax.Array) -> jax.Array:
        return jnp.reshape(self.log_density(x), ())

    def __repr__(self) -> str:
        return re.sub(r", \w+=None", "", super().__repr__())


@eqx.filter_jit
def _sample(marginal: Marginal, key: jax.Array, n: int) -> jax.Array:
    points = marginal.draw(key, n)
    require(points.shape == (n, marginal.dim), f"draw must return shape (n, dim), not {points.shape}")
    return points


@jit
def _mapped(fn: Closure, arguments: jax.Array) -> jax.Array:
    return jax.vmap(fn)(arguments)


def _on_host(fn: Closure, block: int = _BLOCK) -> LogDensity:
    """A function of one point, in float64 on NumPy points (..., dim). Equal blocks trace it only once."""

    @in_float64
    def values(x: np.ndarray) -> np.ndarray:
        rows = x.reshape(-1, x.shape[-1])
        return map_blocks(functools.partial(_mapped, fn), block, rows, pad=True).reshape(x.shape[:-1])

    return values


def _along_an_axis(marginal: Marginal) -> LogDensity:
    """The log density at the points r e_0, for an array of numbers r."""
    fn = Closure.of(lambda r: marginal._one_number(r * np.eye(1, marginal.dim)[0]), np.zeros(1))
    return lambda r: _on_host(fn, _FEW)(np.asarray(r)[..., None])


def check_density_dim(dim: int) -> None:
    """Refuse a density that has too many dimensions to integrate."""
    require(dim <= MAX_DENSITY_DIM, f"a density's dim is at most {MAX_DENSITY_DIM:,}; {USE_A_SAMPLE}")


def as_dim(value: int) -> int:
    """The dimension of a distribution."""
    return as_count(value, "dim", 1, MAX_DIM)


def as_sample_size(value: int, dim: int) -> int:
    """A number of points to draw at once."""
    n = as_count(value, "n")
    require(n * dim <= MAX_SAMPLE_ENTRIES, f"n x dim is over the limit of {MAX_SAMPLE_ENTRIES:,}; draw fewer")
    return n


def hypot(first: Scalar, second: Scalar) -> Scalar:
    """The standard deviation of a sum. Host values stay NumPy float64, and others can be differentiated."""
    return namespace(first, second).hypot(first, second)


def directions(key: jax.Array, n: int, dim: int) -> jax.Array:
    """Uniform points on the unit sphere."""
    normal = jax.random.normal(key, (n, dim))
    return normal / jnp.maximum(jnp.linalg.norm(normal, axis=-1, keepdims=True), 1e-30)
