"""The map from a row to the terms of a model: warp, project, centre, then expand."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from ...core import Module, is_traced, namespace
from ...core.types import AnyArray, Scalar
from ...polynomials import HERMITE, LEGENDRE, Basis, term_count, term_degrees
from ..data.inputs import Pool, only_own, row_blocks
from .kernel import cluster_landmarks, draw_landmarks, lift, orthonormal_span, power
from .piecewise import PiecewiseLinear
from .scaling import Scaling, Warp

Loss = Literal["l1", "hinge", "logistic", "soft_hinge", "squares"]

SMOOTH_LOSSES = ("logistic", "soft_hinge", "squares")
MAX_DEGREE = 10_000
MAX_LANDMARKS = 8_000
_SUMMARY_ENTRIES = 2**20  # means, quantiles and landmarks come from a sample of about this many numbers
SPAN_TOLERANCE = 1e-6  # a penalty leaves nothing of directions whose squared length is below this
_UNPENALISED_SPAN_TOLERANCE = 1e-11  # without a penalty, only rounding makes a direction useless
_MAX_LOG_GROWTH = 200  # a term that is penalised e^200-fold is gone, and more would overflow
_COARSEST_INPUT = 1e-2  # the largest rounding of a feature, over its spread, in a JAX array
_IGNORED = 1e30  # the scale of a constant coordinate: other values there then change no prediction
# A backward pass compiles each step outside a jit alone. A concrete basis stays outside, to keep its 64 bits.
_jitted_terms = jax.jit(Basis.features, static_argnums=2)


class Form(NamedTuple):
    """The choices that define a fit, apart from its projection; ``fit`` describes them."""

    degree: int
    loss: Loss = "l1"
    penalty: float = 0.0
    width: float = 1.0
    landmarks: int | None = None
    scaling: Scaling | None = None
    bend: float = 0.0
    boxes: int = 0
    flip_rate: float = 0.0

    @property
    def penalised(self) -> bool:
        """Whether there is a penalty. A traced one counts, whatever its value."""
        return is_traced(self.penalty) or self.penalty > 0


class FeatureMap(Module):
    """Rows (..., dim) to terms (..., terms), on NumPy or JAX arrays. The first term is the intercept.

    The terms are those of ``basis``, or else the kernel between its coordinates t and each of the
    ``landmarks``, combined by ``mixing`` if there is one. The ``piecewise`` linear terms come last.
    """

    warp: Warp | None
    basis: Basis
    degree: int = eqx.field(static=True)
    landmarks: Float[AnyArray, "landmarks rank"] | None = None
    mixing: Float[AnyArray, "landmarks terms"] | None = None
    piecewise: PiecewiseLinear | None = None

    @property
    def terms(self) -> int:
        piecewise = 0 if self.piecewise is None else len(self.piecewise.products)
        if self.landmarks is None:
            return term_count(self.basis.rank, self.degree) + piecewise
        return 1 + piecewise + (len(self.landmarks) if self.mixing is None else self.mixing.shape[1])

    def resolved_by(self, dtype: np.dtype) -> bool | Scalar:
        """Whether numbers of this type tell the training rows apart, however far those lie from 0."""
        if self.warp is None:
            spreads_from_zero = abs(self.basis.center) / self.basis.scale
        else:
            spreads_from_zero = abs(self.warp.knots[0]) * self.warp.slopes
        rounding = float(jnp.finfo(dtype).eps) if jnp.issubdtype(dtype, jnp.floating) else 0.0
        return dtype.itemsize == 8 or spreads_from_zero.max() * rounding < _COARSEST_INPUT

    def __call__(self, x: Float[AnyArray, "*batch dim"]) -> Float[AnyArray, "*batch terms"]:
        parts = list(self._parts(x))
        return parts[0] if len(parts) == 1 else namespace(parts).concatenate(parts, axis=-1)

    def times(self, x: Float[AnyArray, "*batch dim"], coef: AnyArray) -> AnyArray:
        """``self(x) @ coef``, without joining the terms."""
        total, start = 0.0, 0
        for part in self._parts(x):
            total, start = total + part @ coef[start : start + part.shape[-1]], start + part.shape[-1]
        return total

    def _parts(self, x: AnyArray) -> Iterator[AnyArray]:
        warped = project(x, self.warp, None)
        if self.landmarks is None:
            yield (_jitted_terms if is_traced(self.basis) else Basis.features)(
                self.basis, warped, self.degree
            )
        else:
            lifted = lift(self.basis.coordinates(warped))
            # At an odd degree, u_0 takes the place of 1, which is no polynomial over the kernel's divisor.
            yield power(lifted[..., :1], self.degree % 2)
            kernel = power(lifted @ lift(self.landmarks).T, self.degree)
            yield kernel if self.mixing is None else kernel @ self.mixing
        if self.piecewise is not None:
            yield self.piecewise(warped)

    def unmixed(self, coef: np.ndarray) -> tuple["FeatureMap", np.ndarray]:
        """The same function with ``mixing`` folded into the coefficients."""
        if self.mixing is None:
            return self, coef
        end = 1 + self.mixing.shape[1]
        parts = [coef[:1], self.mixing @ coef[1:end], coef[end:]]
        return self.replace(mixing=None), namespace(coef).concatenate(parts)

    def combine(self, X: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """``self(X) @ coef``; on the host, block by block."""
        if is_traced(self, X, coef):
            with jax.default_matmul_precision("highest"):
                return self.times(X, coef)
        return np.concatenate([self.times(block, coef) for block in row_blocks(X, self.terms)])


def summary_indices(X: np.ndarray) -> np.ndarray | slice:
    """All rows if they are few, else a fixed pseudo-random sample."""
    rng = np.random.default_rng(0)
    count = max(_SUMMARY_ENTRIES // X.shape[1], 10_000)
    return slice(None) if len(X) <= count else np.sort(rng.choice(len(X), count, replace=False))


def project(rows: AnyArray, warp: Warp | None, frame: AnyArray | None) -> AnyArray:
    """The rows after the warp and then the frame, either of which may be absent."""
    warped = rows if warp is None else warp(rows)
    return warped if frame is None else warped @ frame.T


def build_features(
    X: np.ndarray,
    form: Form,
    warp: Warp | None,
    frame: np.ndarray | None,
    rng: np.random.Generator,
    pool: Pool = only_own,
) -> tuple[FeatureMap, np.ndarray]:
    """The terms suited to these rows, and how heavily each is penalised for a penalty of 1."""
    if form.landmarks is None and not form.penalised:
        return FeatureMap(warp, _box_basis(X, warp, frame, pool), form.degree), np.zeros(1)
    summary = X[summary_indices(X)]
    points = project(summary * 1.0 if is_traced(X) else pool(np.asarray(summary, np.float64)), warp, frame)
    center, spread = (jax.jit(center_and_spread) if is_traced(points) else center_and_spread)(points)
    if form.landmarks is None:
        if form.scaling == "mixed" and frame is None:  # standardising again would blow up rare categories
            spread = np.sign(spread)
        basis = Basis(HERMITE, center, namespace(spread).where(spread > 0, spread, _IGNORED), frame)
        degrees = term_degrees(len(center), form.degree)
        penalties = np.exp(np.minimum(degrees * np.log1p(form.width**2), _MAX_LOG_GROWTH))
        return FeatureMap(warp, basis, form.degree), np.where(degrees > 0, penalties, 0.0)
    scale = np.hypot.reduce(spread) * form.width * np.sqrt(max(form.degree, 1))
    basis = Basis(HERMITE, center, np.where(spread > 0, scale, _IGNORED), frame)
    place = cluster_landmarks if form.loss in SMOOTH_LOSSES else draw_landmarks
    drawn = place((points - center) / basis.scale, form.landmarks, rng)
    tolerance = SPAN_TOLERANCE if form.penalised else _UNPENALISED_SPAN_TOLERANCE
    kept, mixing = orthonormal_span(lift(drawn), form.degree, tolerance)
    if not form.penalised:
        # The intercept replaces its own interpolant, from which it may differ only by rounding.
        interpolant = mixing.T @ power(lift(drawn[kept])[:, :1], form.degree % 2)
        mixing = mixing @ np.linalg.qr(interpolant, mode="complete")[0][:, 1:]
    return FeatureMap(warp, basis, form.degree, drawn[kept], mixing), np.append(0.0, np.ones(mixing.shape[1]))


def _box_basis(X: np.ndarray, warp: Warp | None, frame: np.ndarray | None, pool: Pool) -> Basis:
    """Legendre polynomials on the smallest box around every row."""
    blocks = (project(block, warp, frame) for block in row_blocks(X))
    if is_traced(X, frame):
        center, scale = jax.jit(_box)(jnp.concatenate(list(blocks)))
    else:
        center, scale = _box(pool(np.vstack([(points.min(axis=0), points.max(axis=0)) for points in blocks])))
    return Basis(LEGENDRE, center, scale, frame)


def _box(points: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Its centre and half widths."""
    low, high = points.min(axis=0), points.max(axis=0)
    return low / 2 + high / 2, namespace(points).where(low < high, high / 2 - low / 2, _IGNORED)


def center_and_spread(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and standard deviations, safe from overflow, and exactly 0 for a constant coordinate."""
    xp = namespace(points)
    unit = points - 1.0 * points[0]  # the only copy
    extent = xp.maximum(unit.max(axis=0), -unit.min(axis=0))
    unit /= xp.where(extent > 0, extent, 1)
    mean = unit.mean(axis=0)
    unit -= mean
    unit *= unit
    variance = xp.where(extent > 0, unit.mean(axis=0), 1)  # the square root has no derivative at 0
    return points[0] + extent * mean, extent * xp.sqrt(variance)
