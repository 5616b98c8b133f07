"""The noise operator f -> (x -> E f(x after noise)): Gaussian, Ornstein-Uhlenbeck and bit flips."""

from collections.abc import Callable
from typing import Any, Self, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..boundary.traced import IS_TRACING
from ..concepts.base import Blurred, Concept, Function
from ..concepts.cube import CubeTable, as_table, by_blocks, by_parameters
from ..concepts.real import EmbeddedFunction, PlainFunction, Subject, as_function
from ..core import Estimate, Seed, adaptive, as_flag, as_points, is_traced, require, warn_caller, warn_unused
from ..core.types import AnyArray, ArrayLike, Points, Scalar
from ..integrate.lines.directions import Lines
from ..integrate.lines.functions import unbounded
from ..polynomials import Polynomial
from ..proofs.reading.symbols import is_proving
from . import formulas
from .arguments import SAMPLES, as_noise, as_sampling, changed_options, lines_for
from .flips import flipped, flipped_values
from .noise import Noise, kept_below_one
from .polynomials import smoothed_polynomial
from .results import LARGEST_ROUNDING, report
from .values import smoothed_values

_STEEP = 0.05  # a larger noise is resolved off the line, where each further break costs much
_UNRESOLVED = (
    "the function cannot be integrated here to a hundredth of its size: it oscillates or grows too fast, "
    "has a pole, or the noise is too small beside the point. Change it, or use 64 bits (jax_enable_x64)"
)
HIDDEN_STEP = (
    "the function's step {} cannot be followed, so a narrow piece of any height may be missed: "
    "list where it may jump as breaks=, or give breaks=[] if it has no such piece"
)


class SmoothedFunction(Function):
    """x -> E concept(shrink x + noise z), or after bit flips, as the three noise operators return it.

    It is a pytree, called on points (..., dim). For a plain function `dim` is None: it is that of the points.

    Attributes:
        concept: What is smoothed: a concept, a wrapped plain function, or for bit flips its table.
        with_error: Whether calls return an `Estimate`.

    Examples:
        >>> T = sj.ornstein_uhlenbeck(sj.Parity(1), 0.6)
        >>> isinstance(T, sj.SmoothedFunction), T
        (True, SmoothedFunction(Parity(center=[0.]), noise=0.6, shrink=0.8))
    """

    concept: Subject
    _noise: Noise
    _lines: Lines | None  # None for a closed form, and while the dimension is not known
    with_error: bool = eqx.field(static=True, default=False)
    # Until it is known, or for flips: the samples, and the seed unless that is a key, which must be a leaf.
    _sampling: tuple[int, int] | None = eqx.field(static=True, default=None)
    _key: Array | None = None

    @property
    def dim(self) -> int:
        """The length of a point."""
        return self.concept.dim

    @property
    def intrinsic_dim(self) -> int:
        return self.dim if self._noise.flips else self.concept.intrinsic_dim

    @property
    def noise(self) -> Scalar:
        """The standard deviation of the noise, or the rate of the flips."""
        return self._noise.scale

    @property
    def shrink(self) -> Scalar:
        """The factor of x."""
        return self._noise.shrink

    @property
    def blurred(self) -> Blurred:
        concept = self.concept if isinstance(self.concept, Concept) else None
        return Blurred() if self._noise.flips else Blurred(concept, float(self.noise), float(self.shrink))

    def reduce(self) -> tuple[Self, AnyArray]:
        concept, frame = (self.concept, np.eye(self.dim)) if self._noise.flips else self.concept.reduce()
        return self.replace(concept=concept), frame

    def estimate(self, x: Points) -> Estimate:
        return self.replace(with_error=True)(x)

    @adaptive
    def __call__(self, x: ArrayLike) -> Any:
        points, noise = jnp.asarray(x), self._noise
        require(points.shape[-1:] > (0,), f"x must have shape (..., dim), but has shape {points.shape}")
        g = self._in_dim(points.shape[-1])
        f, points = g.concept, as_points(points, g.dim)
        if noise.flips:
            return report(flipped_values(f, noise.scale, points, *g._draws), None, self.with_error)
        if is_proving():
            return formulas.smoothed(f, noise, points, self.with_error)
        if IS_TRACING.get():
            g._show_comparisons(points)
        if noise.kind == "ornstein_uhlenbeck":
            noise = noise.replace(scale=kept_below_one(noise.scale))
        found = smoothed_values(f, noise, points, g._lines)
        if isinstance(f, Concept):
            return report(found, g._lines, self.with_error, LARGEST_ROUNDING)
        return _admitting_hidden_steps(
            f, found, report(found, g._lines, self.with_error, np.inf, _UNRESOLVED)
        )

    def __repr__(self) -> str:
        if self._noise.flips:
            return f"bit_flip({self.concept!r}, {self.noise})"
        return f"SmoothedFunction({self.concept!r}, noise={self.noise}, shrink={self.shrink})"

    def _in_dim(self, dim: int) -> Self:
        if self._sampling is None:
            return self
        f = self.concept if self.dim else self.concept._in_dim(dim)
        if self._noise.flips:
            return self.replace(concept=as_table(f) or f)
        lines = lines_for(f, "smooth", *self._draws, SAMPLES)
        return self.replace(concept=f, _lines=lines, _sampling=None, _key=None)

    @property
    def _draws(self) -> tuple[int, Seed]:
        samples, seed = cast(tuple[int, int], self._sampling)
        return samples, seed if self._key is None else self._key

    def _show_comparisons(self, x: Points) -> None:
        """Inside a user's function, which is read step by step, a smoothing is one step that may be steep.

        So the trace gets the comparisons of what is smoothed, on either side, though nothing uses them.
        """
        if not self.concept.breaks and (self.dim == 1 or is_traced(self.noise) or float(self.noise) < _STEEP):
            aside = 8 * self.noise * np.cos(np.arange(self.dim))
            self.concept(self.shrink * x + jnp.stack([aside, -aside]).reshape(2, *[1] * (x.ndim - 1), -1))


@by_blocks.register
def _(g: SmoothedFunction) -> CubeTable | None:
    if not g._noise.flips:
        return by_parameters(g, g.concept) if g.dim else None
    return flipped(g.concept, g.noise) if isinstance(g.concept, CubeTable) else None


def _admitting_hidden_steps(
    f: PlainFunction | EmbeddedFunction, found: Estimate, result: Array | Estimate
) -> Array | Estimate:
    """Where nothing bounds the error, an Estimate gets an infinite interval, and a bare value a warning."""
    is_unbounded = found.high - found.value >= unbounded()
    if isinstance(result, Estimate):
        return result.widened(jnp.where(is_unbounded, jnp.inf, 0))
    if not is_traced(is_unbounded) and np.asarray(is_unbounded).any():
        warn_caller(HIDDEN_STEP.format(f._boundary().hidden_step or "while"))
    return result


@adaptive
def gaussian_smooth(
    f: Callable[[Array], ArrayLike],
    sigma: ArrayLike,
    *,
    with_error: bool = False,
    samples: int = SAMPLES,
    seed: Seed = 0,
    breaks: ArrayLike | None = None,
) -> Any:
    """The function x -> E f(x + sigma z) for standard normal z.

    It works under jit, vmap and grad: in x, sigma, a concept's parameters and the values that a function
    closes over. A plain function is integrated to about 1e-12 of its size on the line and 1e-9 in the plane,
    in 64 bits, and is sampled in more dimensions.

    Args:
        f: A concept, a `Polynomial`, the result of either operator, or any real JAX function of a (dim,)
            point. It may have kinks and jumps.
        sigma: The standard deviation of the noise, at least 0.
        with_error: Whether calls return an `Estimate` in place of the bare value.
        samples: About how many random lines to integrate along, where the integral is sampled.
        seed: An integer or a JAX key, which chooses those lines.
        breaks: For a plain function with a step that cannot be followed, such as a callback: the values of
            a coordinate at which it may jump, perhaps none. Without them its interval is infinite.

    Returns:
        A pytree, called on points (..., dim): an exact `Polynomial` for a polynomial, and otherwise a
        `SmoothedFunction`. Two operators in a row become one integral. A call raises `PrecisionError` if
        rounding or quadrature may err by a hundredth of the function's size.

    Examples:
        >>> g = sj.gaussian_smooth(sj.Halfspace([1.0], 0.0), 0.5)
        >>> round(float(g(np.array([0.5]))), 4)
        0.6827
        >>> (x,) = sj.Polynomial.variables(1)
        >>> sj.gaussian_smooth(x**2, 0.5).monomial_coefficients().round(9)
        array([0.25, 0.  , 1.  ])
    """
    return _smoothed(f, Noise("gaussian", as_noise(sigma, "sigma")), with_error, samples, seed, breaks)


@adaptive
def ornstein_uhlenbeck(
    f: Callable[[Array], ArrayLike],
    rho: ArrayLike,
    *,
    with_error: bool = False,
    samples: int = SAMPLES,
    seed: Seed = 0,
    breaks: ArrayLike | None = None,
) -> Any:
    """The function z -> T_rho f(z) = E f(sqrt(1 - rho^2) z + rho s) of the paper's Definition 11.

    T_0 f = f, T_1 f is the mean of f, and T_a T_b = T_c for 1 - c^2 = (1 - a^2) (1 - b^2). At rho = 1 the
    derivative in rho is often infinite; a huge number stands for it.

    Args:
        f: Anything that `gaussian_smooth` takes.
        rho: The standard deviation of the noise, not the correlation: from 0 to 1.
        with_error: Whether calls return an `Estimate` in place of the bare value.
        samples: About how many random lines to integrate along, where the integral is sampled.
        seed: An integer or a JAX key, which chooses those lines.
        breaks: As for `gaussian_smooth`.

    Returns:
        A pytree that behaves as that of `gaussian_smooth` does.

    Examples:
        >>> T = sj.ornstein_uhlenbeck(sj.Halfspace([1.0], 0.2).translate([0.3]), 0.5)
        >>> round(float(T(np.array([-0.4]))), 4)
        -0.3779
    """
    return _smoothed(
        f, Noise("ornstein_uhlenbeck", as_noise(rho, "rho", 1)), with_error, samples, seed, breaks
    )


@adaptive
def bit_flip(
    fn: Callable[[Array], ArrayLike],
    rate: ArrayLike,
    *,
    with_error: bool = False,
    samples: int = SAMPLES,
    seed: Seed = 0,
) -> Any:
    """The noise operator on the cube: x -> E fn(y), where y is x with each bit flipped independently.

    A bit keeps the correlation 1 - 2 rate. The flips know no marginal, so they pull a biased cube towards
    the unbiased one. It works under jit, vmap and grad: in the rate, 0 and 1/2 included, and in the values.

    It is exact for a polynomial with no frame, and wherever `Hypercube` can list the function's values: for
    a `Symmetric`, a junta or a small cube. Otherwise it is sampled, and so is its first derivative.

    Args:
        fn: A `Symmetric`, a concept, a `Polynomial`, or any real JAX function of a (dim,) point.
        rate: The probability that a bit is flipped, from 0 to 1.
        with_error: Whether calls return an `Estimate` in place of the bare value.
        samples: How many sets of flips to draw, where the mean is sampled.
        seed: An integer or a JAX key, which chooses them.

    Returns:
        A `Polynomial` for a polynomial with no frame, and otherwise a `SmoothedFunction`, called on corners
        (..., dim). Two flips in a row become one.

    Examples:
        >>> noisy = sj.bit_flip(sj.Symmetric([-1, -1, 1, 1]), 0.1)
        >>> [round(float(noisy(x)), 3) for x in ([1, 1, 1], [1, 1, -1])]
        [0.944, 0.656]
    """
    return _smoothed(fn, Noise("bit_flip", as_noise(rate, "rate", 1)), with_error, samples, seed, None)


def _smoothed(
    f: Callable[[Array], ArrayLike],
    noise: Noise,
    with_error: bool,
    samples: int,
    seed: Seed,
    breaks: ArrayLike | None,
) -> Callable[[ArrayLike], Array | Estimate]:
    with_error, (samples, seed) = as_flag(with_error, "with_error"), as_sampling(samples, seed)
    if isinstance(f, Concept | SmoothedFunction | Polynomial):
        warn_unused("unless f is a plain function", breaks=breaks)
    if isinstance(f, Polynomial) and (f.basis.frame is None or not noise.flips):
        p = smoothed_polynomial(f, noise)
        return jax.tree_util.Partial(_with_rounding, p) if with_error else p
    if isinstance(f, SmoothedFunction) and f._noise.flips == noise.flips:
        noise = f._noise.after(noise)
        if not changed_options(samples, seed, SAMPLES):
            return f.replace(_noise=noise, with_error=with_error)
        f, breaks = f.concept, None
    subject = cast(Subject, noise.flips and by_blocks(f)) or as_function(f, None, breaks)
    number, key = (0, seed) if isinstance(seed, Array) else (seed, None)
    g = SmoothedFunction(subject, noise, None, with_error, (samples, number), key)
    return g if subject.dim is None else g._in_dim(subject.dim)


def _with_rounding(p: Polynomial, x: ArrayLike) -> Estimate:
    return p(x, with_error=True)
