"""Independent marginals side by side, and the Laplace marginal, which is such a product."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from scipy.linalg import block_diag

from ..core import as_positive, require
from ..core.types import AnyArray, ArrayLike, Scalar
from ..polynomials import HERMITE, LEGENDRE, Family
from .gaussian import normal_law
from .law import USE_A_SAMPLE, Atoms, Density, Interval, Law
from .marginal import Marginal, as_dim, check_density_dim
from .smoothed import Smoothed
from .subexponential import freud_law

MAX_ATOMS = 2**20  # of a product of discrete marginals, which are all listed
_MOST_FACTORS = 100_000  # a product is walked one factor at a time
_IGNORED = 1e-14  # an entry of a frame that is this small is the rounding of a 0


class Product(Marginal):
    """Independent marginals, whose coordinates follow one another.

    To be integrated they must all be discrete, or all be densities with at most 2,000 dimensions together.
    A concept that depends on some of them alone needs that only of those.

    Args:
        *marginals: One or more marginals.

    Examples:
        >>> marginal = sj.Product(sj.Gaussian(20), sj.Laplace(1))
        >>> round(sj.best_polynomial(sj.Halfspace(np.eye(21)[20], 0.0), 3, marginal).error, 6)
        0.538636
    """

    marginals: tuple[Marginal, ...]
    dim: int = eqx.field(static=True)

    def __init__(self, *marginals: Marginal) -> None:
        valid = bool(marginals) and all(isinstance(marginal, Marginal) for marginal in marginals)
        require(valid, "Product takes one or more marginals, each as an argument of its own")
        self.marginals, self.dim = marginals, as_dim(sum(marginal.dim for marginal in marginals))

    @property
    def radius(self) -> float:
        return math.hypot(*(marginal.radius for marginal in self.marginals))

    @property
    def support(self) -> tuple[Scalar, Scalar]:
        return self.marginals[0].support if self.dim == 1 else super().support

    @property
    def anti_concentrated(self) -> bool:
        return all(marginal.anti_concentrated for marginal in self.marginals)

    @property
    def noise(self) -> float:
        return min(marginal.noise for marginal in self.marginals)

    @property
    def tail(self) -> tuple[float, float] | None:
        """By a union bound over the parts; the power of the logarithm absorbs their number."""
        tails = [marginal.tail for marginal in self.marginals if marginal.tail]
        if len(tails) < len(self.marginals):
            return None
        alphas, scales = zip(*tails, strict=True)
        return min(alphas), math.log2(2 * len(tails)) ** (1 / (1 + min(alphas))) * math.hypot(*scales)

    def draw(self, key: jax.Array, n: int) -> Float[jax.Array, "n dim"]:
        keys = jax.random.split(key, len(self.marginals))
        return jnp.hstack([marginal.draw(own, n) for marginal, own in zip(self.marginals, keys, strict=True)])

    def log_density(self, x: jax.Array) -> jax.Array:
        parts = zip(self.marginals, blocks_of(self.marginals, jnp.asarray(x)), strict=True)
        return jnp.stack([jnp.reshape(marginal.log_density(own), ()) for marginal, own in parts]).sum()

    def law(self) -> Law:
        laws = [self.marginals[0].law()]
        for before, marginal in itertools.pairwise(self.marginals):  # one object shows that laws are equal
            laws.append(laws[-1] if eqx.tree_equal(before, marginal) else marginal.law())
        return product_law(laws)

    def projected(self, frame: np.ndarray) -> Law | None:
        parts = zip(self.marginals, blocks_of(self.marginals, np.asarray(frame, float)), strict=True)
        used, blocks = zip(*(part for part in parts if abs(part[1]).max() > _IGNORED), strict=True)
        rows = np.hstack(blocks)
        if len(rows) == rows.shape[1]:
            return Product(*used).law().turned(rows)
        return used[0].projected(rows) if len(used) == 1 else None

    def with_noise(self, tau: ArrayLike) -> Marginal:
        return Product(*(Smoothed(marginal, tau) for marginal in self.marginals))


class Laplace(Marginal):
    """Independent coordinates, each with the density exp(-|x| / scale) / (2 scale).

    Its tails are exponential, and so just too heavy for Definition 15.

    Args:
        dim: The number of coordinates, at most 10,000,000.
        scale: The mean of |x| in each coordinate.

    Examples:
        >>> round(sj.best_polynomial(sj.Halfspace([1.0], 0.0), 1, sj.Laplace(1)).error, 6)
        0.626635
    """

    dim: int = eqx.field(static=True)
    scale: Scalar

    anti_concentrated = True

    def __init__(self, dim: int = 1, scale: ArrayLike = 1.0) -> None:
        self.dim, self.scale = as_dim(dim), as_positive(scale, "scale")

    def draw(self, key: jax.Array, n: int) -> Float[jax.Array, "n dim"]:
        return jax.random.laplace(key, (n, self.dim)) * self.scale

    def log_density(self, x: jax.Array) -> jax.Array:
        return -jnp.sum(jnp.abs(x) / self.scale + jnp.log(2 * self.scale))

    def law(self) -> Law:
        check_density_dim(self.dim)
        return product_law([replace(freud_law(1, 1.0), scale=float(self.scale))] * self.dim)

    def projected(self, frame: np.ndarray) -> Law | None:
        rows = np.asarray(frame, float)[:, abs(frame).max(axis=0) > _IGNORED]
        return Laplace(len(rows), self.scale).law().turned(rows) if len(rows) == rows.shape[1] else None

    def with_noise(self, tau: ArrayLike) -> Marginal | None:
        line = Smoothed(self.replace(dim=1), tau)
        return Product(*[line] * self.dim) if 1 < self.dim <= _MOST_FACTORS else None


def blocks_of(parts: Sequence[Marginal | Density], x: AnyArray) -> list[AnyArray]:
    """The columns of x (..., dim) that belong to each part."""
    stops = np.cumsum([part.dim for part in parts]).tolist()
    return [x[..., stop - part.dim : stop] for part, stop in zip(parts, stops, strict=True)]


def product_law(laws: Sequence[Law]) -> Law:
    """The joint law of independent ones."""
    if len(laws) == 1:
        return laws[0]
    atoms, densities = [law for law in laws if law.discrete], [law for law in laws if not law.discrete]
    require(
        not (atoms and densities),
        f"a product of points and a density has no density; smooth it, or {USE_A_SAMPLE}",
    )
    if densities:
        return _product_density(densities)
    count = math.prod(len(law.weights) for law in atoms)
    require(count <= MAX_ATOMS, f"the product has {count:,} points, over {MAX_ATOMS:,}; {USE_A_SAMPLE}")
    return functools.reduce(_paired_atoms, atoms)


def coordinate_laws(law: Density) -> list[Density] | None:
    """The law of each coordinate of x, if they are known to be independent. Equal laws are one object."""

    def has_lines(part: Density) -> bool:
        return part.dim == 1 or part.is_normal or (bool(part.factors) and all(map(has_lines, part.factors)))

    @functools.cache
    def normal(mean: float, deviation: float) -> Density:
        return replace(normal_law(1, deviation), center=np.array([mean]))

    @functools.cache
    def signed(line: Density, sign: float) -> Density:
        return line if line.mirror == 0 else line.turned(np.array([[sign]]))

    if not has_lines(law):
        return None
    lines, matrix = [line for line, _ in law.blocks], law.matrix / law.units
    lengths = np.linalg.norm(matrix, axis=1)
    rows, is_other = matrix / lengths[:, None], np.array([not line.is_normal for line in lines])
    is_mixed = (abs(rows) > _IGNORED) & (abs(rows) < 0.9) & is_other
    if is_mixed.any() or abs(rows @ rows.T - np.eye(law.dim)).max() > _IGNORED:
        return None
    lengths = np.where(abs(lengths - lengths[0]) < _IGNORED * lengths, lengths[0], lengths)
    return [
        signed(lines[j], np.sign(rows[i, j])) if is_other[j] else normal(law.center[i], lengths[i])
        for i, j in enumerate(abs(rows).argmax(axis=1))
    ]


def _paired_atoms(first: Atoms, second: Atoms) -> Atoms:
    i, j = np.indices((len(first.weights), len(second.weights))).reshape(2, -1)
    return Atoms(np.hstack([first.points[i], second.points[j]]), first.weights[i] * second.weights[j])


def _product_density(laws: Sequence[Density]) -> Density:
    """Each law's own t is shrunk by its ``unit``, so that their bulks fill a box in the unit ball."""
    dims, units = [law.dim for law in laws], np.array([law.bulk for law in laws]) * math.sqrt(len(laws))
    check_density_dim(sum(dims))
    shapes = (np.eye(law.dim) if law.shape is None else law.shape for law in laws)
    matrix = block_diag(*map(np.multiply, shapes, units * [law.scale for law in laws]))
    scale, bounded = float(np.linalg.norm(matrix, 2)), all(law.bounded for law in laws)

    def log_density(t: np.ndarray) -> np.ndarray:
        total = np.log(units) @ dims
        for law, own in zip(laws, blocks_of(laws, t * units.repeat(dims)), strict=True):
            outside = law.bounded & (np.linalg.norm(own, axis=-1) > 1 + _IGNORED)
            total = total + np.where(outside, -np.inf, law.log_density(own))
        return total

    def span(degree: int) -> Interval:
        radius = max(1.0, *(law.radius(degree) / law.bulk for law in laws))
        return -radius, radius

    @functools.cache
    def family(power: int) -> tuple[Family, np.ndarray]:
        own = [law.family_for(power) for law in laws]
        if all(kind == own[0][0] for kind, _ in own):
            shared, widths = own[0][0], [width for _, width in own]
        elif bounded:
            shared, widths = LEGENDRE, [1.0] * len(laws)
        else:  # a basis has one family, so match the root mean square of each coordinate
            shared, widths = HERMITE, [width * np.hypot(*kind.recurrence(1))[0] for kind, width in own]
        return shared, np.concatenate(list(map(np.broadcast_to, widths, dims))) / units.repeat(dims)

    center = np.concatenate([law.center for law in laws])
    detail = float(np.min([law.detail for law in laws] / units))
    joint = Density(center, scale, log_density, span, family, bounded, detail, shape=matrix / scale)
    return replace(joint, moments=min(law.moments for law in laws), factors=tuple(laws))
