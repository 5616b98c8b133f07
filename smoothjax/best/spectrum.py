"""How the squared L2 norm of a function is spread over the degrees."""

import itertools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from ..boundary.traced import TracedBoundary
from ..concepts.closures import with_closures_as_leaves
from ..concepts.cube import by_blocks
from ..concepts.real import Subject, as_function
from ..core import Estimate, Module, as_count, as_host, require
from ..core.blocks import block_size, spans
from ..core.program import jit
from ..core.types import AnyArray
from ..integrate.lines import plane
from ..integrate.lines.directions import Moments
from ..integrate.mesh.panels import EPS
from ..integrate.sample import mean_of_copies
from ..measures import Atoms, Density
from ..measures.discrete import Binomials
from ..plots.tables import as_html, rows_of
from ..polynomials import term_count, term_degrees
from .fitter import MAX_EFFORT, Fitter
from .host import concrete_target
from .interpolated import host_function
from .point_spectrum import squared_parts
from .rules import length
from .sampling import SampleRule, Stratification
from .symmetry import on_invariants
from .targets import Domain, Target, UserFunction, binary_unit, values_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DEGREE = 1000
MAX_DEGREE_IN_PLANE = 250
MAX_SAMPLED_DIM = 1000
MAX_SAMPLED_TERMS = 2**15  # with 2^17 points, about a minute
_MOST_FITTED_DIM = 4  # of a Gaussian; above it the coefficients are sampled, which allows far more terms
_POINTS, _ENTRIES = (2**17, 2**19), 2**26  # the fewest and the most points, and between them points x terms
_COPIES, _STRATA = 8, 16


class Spectrum(Module):
    """The squared L2 norms of a function's parts of degree 0, 1, ..., and of the rest.

    Attributes:
        estimate: The weights and then the tail, with their intervals.

    Examples:
        >>> parts = sj.spectrum(sj.Parity(2), 2, sj.Hypercube(2))
        >>> isinstance(parts, sj.Spectrum), parts.weights.tolist(), parts.tail
        (True, [0.0, 0.0, 1.0], 0.0)
    """

    estimate: Estimate

    @property
    def weights(self) -> np.ndarray:
        """The squared norm of the part of each degree, from 0 up."""
        return self.estimate.value[:-1]

    @property
    def tail(self) -> float:
        """The squared norm of all that lies above: the least mean squared error at the top degree."""
        return float(self.estimate.value[-1])

    def plot(self, ax: "Axes | None" = None, *, log: bool = False, **style: object) -> "Axes":
        """Draw a stem for each weight, and a hollow one for the tail.

        Args:
            ax: Where to draw; by default on a new figure.
            log: Whether the weights have a log scale. It leaves out those that may be 0.
            **style: Keywords of matplotlib's `plot`, such as `label` and `color`.

        Returns:
            The Axes.
        """
        from ..plots.spectrum import plot_spectrum

        return plot_spectrum(self.estimate, ax, log, style)

    def __repr__(self) -> str:
        shown = ", ".join(
            f"{weight:.4g}" for weight in np.where(self.estimate.low > 0, self.estimate.value, 0)[:-1][:8]
        )
        return f"Spectrum([{shown}{', ...' if len(self.weights) > 8 else ''}], tail {self.tail:.4g})"

    def _repr_html_(self) -> str:
        parts, degrees = self.estimate, [*map(str, range(len(self.weights))), "tail"]
        rows = rows_of(degree=degrees, weight=parts.value, low=parts.low, high=parts.high)
        return as_html("Spectrum", {"evidence": parts.evidence, "confidence": parts.confidence}, rows)


@as_host()
def spectrum(
    fn: UserFunction, degree: int, marginal: Domain, *, breaks: ArrayLike | None = None, seed: int = 0
) -> Spectrum:
    """The squared L2 norm of the part of `fn` of each degree, under a marginal.

    The part of degree k is the projection on the polynomials of degree k, less that on those of degree k - 1.
    This is the Hermite spectrum under a Gaussian, and the Fourier spectrum on the hypercube. It is computed
    on the host in float64.

    Args:
        fn: A concept, a smoothed one, a polynomial, or a JAX function of a (dim,) point. It may jump.
        degree: The highest degree, at most 1,000.
        marginal: A marginal, or a pair (low, high) for the uniform one on that interval.
        breaks: On the line, points at which the function jumps, peaks or is infinite.
        seed: Chooses the points, where an integral is sampled.

    Returns:
        The `weights` of the degrees 0 to `degree`, and the `tail` above them. They sum to E fn(x)^2.

    Examples:
        >>> parts = sj.spectrum(sj.Halfspace([1.0], 0.0), 3, sj.Gaussian(1))
        >>> parts.weights.round(4).tolist(), round(parts.tail, 4)
        ([0.0, 0.6366, 0.0, 0.1061], 0.2573)
    """
    degree, seed = as_count(degree, "degree", most=MAX_DEGREE), as_count(seed, "seed")
    target = concrete_target("spectrum", fn, marginal, breaks)
    if isinstance(target.law, Binomials) and target.law.can_list:  # on the corners the transform is exact
        target = target._replace(fn=by_blocks(target.fn) or target.fn)
    else:
        target = on_invariants(target, "l2")
    law = target.law
    if law.discrete:
        return Spectrum(_on_atoms(host_function(target).estimate(law.points), law, degree))
    fitter = Fitter(target, "l2", 1.0, seed, sampled=True)
    if fitter.has_formula(degree):
        parts = fitter.series(degree).spectrum()
        return Spectrum(parts.widened(2 * target.skew_allowance(1.0, degree) * parts.high**0.5).clip(0.0))
    if law.dim == 2 and law.is_normal:
        if fitter.walls and degree <= fitter.top_degree():
            return Spectrum(_from_coefficients(Fitter(target, "l2", MAX_EFFORT, 0, sampled=True), degree))
        if not fitter.fn.blurred.noise:
            return Spectrum(_along_lines(target.fn, law, degree))
    is_long = term_count(law.dim, degree) > MAX_SAMPLED_TERMS
    if _MOST_FITTED_DIM < law.dim <= MAX_SAMPLED_DIM and law.is_normal and not (fitter.symmetry and is_long):
        return Spectrum(_sampled(target, law, degree, np.random.default_rng(seed)))
    return Spectrum((_from_coefficients if law.dim == 1 else _from_falls)(fitter, degree))


def _from_norms(norms: np.ndarray, allowance: np.ndarray | float, source: Estimate) -> Estimate:
    """Their squares, on the evidence of the source."""
    require(norms < 1e154, "the function's square overflows; scale it down")
    around = Estimate.around(norms, allowance + 4 * EPS * norms, source.evidence, source.confidence)
    return around.clip(0.0).map(np.square)


def _from_coefficients(fitter: Fitter, degree: int) -> Estimate:
    """From one fit in orthonormal terms: on the line, or under a Gaussian."""
    fit, dim = fitter(degree), fitter.law.dim
    coef = fitter.line(degree).root @ fit.polynomial.coef if dim == 1 else fit.polynomial.coef
    degrees = term_degrees(dim, degree)
    norms = np.append([length(coef[degrees == k], 2) for k in range(degree + 1)], fit.error.value)
    return _from_norms(norms, dim * fit.error.error + 4 * (degree + 4) * EPS * length(norms, 2), fit.error)


def _from_falls(fitter: Fitter, degree: int) -> Estimate:
    """From the falls in the least error, with a fit for each degree."""
    fits = [fitter(top, share_up_to=degree) for top in range(degree, -1, -1)][::-1]
    squares = [fit.error.replace(low=fit.lower_bound).map(np.square) for fit in fits]
    # The square of the best constant's error grows by the square of its distance from the mean.
    distance = np.sqrt(squares[0].high - squares[0].low)
    mean = abs(
        Estimate.around(values_of(fits[0].polynomial, np.zeros((1, fitter.law.dim)))[0], distance)
    ).map(np.square)
    parts = [mean, *(before - after for before, after in itertools.pairwise(squares)), squares[-1]]
    value, low, high = np.maximum(list(map(jax.tree.leaves, parts)), 0.0).T
    return sum(squares[1:], squares[0]).replace(value=value, low=low, high=high)  # on the weakest evidence


def _on_atoms(values: Estimate, atoms: Atoms, degree: int) -> Estimate:
    root = np.exp(atoms.log_weights / 2)
    size = binary_unit(abs(root * values.value).max())
    squares, lost = squared_parts(values.value / size, atoms, degree)
    allowance = size * lost + np.linalg.norm(root * values.error)
    found = _from_norms(size * np.sqrt(squares), allowance, values)
    return found.replace(value=size**2 * squares)


@jit
def _plane_moments(f: Subject, center: AnyArray, axes: AnyArray, count: int) -> Moments:
    """The Hermite moments of the function, and those of its square."""

    def of_power(is_squared: jax.Array) -> Moments:
        def power(t: jax.Array) -> jax.Array:
            return (value := f(center + axes @ t)) * jnp.where(is_squared, value, 1)

        return plane.moments(TracedBoundary.trace(power, 2, 0, ()), jnp.zeros(2), jnp.ones(()), count)

    return jax.lax.map(of_power, jnp.array([False, True]))


def _along_lines(fn: UserFunction, law: Density, degree: int) -> Estimate:
    """Under a Gaussian in the plane, for a function whose boundary is found along each line."""
    require(degree <= MAX_DEGREE_IN_PLANE, f"degree {degree} is over the limit of {MAX_DEGREE_IN_PLANE}")
    f = with_closures_as_leaves(as_function(fn, 2))
    values, errors, bases, _ = map(
        np.array, _plane_moments(f, law.center, law.matrix / law.units, degree + 1)
    )
    require(np.isfinite(values), "the function, or its square, is not finite everywhere")
    values[:, 0, 0] += bases
    degrees = np.add.outer(np.arange(degree + 1), np.arange(degree + 1)).ravel()
    norms, allowances = (
        np.sqrt(np.bincount(degrees, part[0].ravel() ** 2)[: degree + 1]) for part in (values, errors)
    )
    total = Estimate.around(values[1, 0, 0], errors[1, 0, 0] + 8 * EPS * values[1, 0, 0])
    weights = _from_norms(norms, allowances, total)
    return jax.tree.map(np.append, weights, (total - jax.tree.map(np.sum, weights)).clip(0.0))


def _sampled(target: Target, law: Density, degree: int, rng: np.random.Generator) -> Estimate:
    """From the coefficients in Hermite's basis, each a sum over the weighted sample."""
    terms, basis, fn = term_count(law.dim, degree), law.basis(1), host_function(target)
    require(
        terms <= MAX_SAMPLED_TERMS,
        f"degree {degree} in {law.dim} dimensions has over {MAX_SAMPLED_TERMS:,} terms; lower it",
    )
    count = int(np.clip(_ENTRIES // (terms + law.dim), *_POINTS))
    layout = Stratification(fn, law, "l2", 0, count).refine(_STRATA)
    parts, squares, slack = np.zeros((_COPIES, _STRATA, terms)), np.zeros((_COPIES, _STRATA)), 0.0
    for copy in range(_COPIES):  # one at a time, since a point may have a thousand coordinates
        rule = SampleRule(layout, count // _COPIES, rng, copies=1)
        boxes = np.repeat(np.arange(_STRATA), rule.strata.counts)
        weighted = (boxes == np.arange(_STRATA)[:, None]) * rule.mass * rule.values
        for span in spans(len(boxes), block_size(terms)):
            parts[copy] += weighted[:, span] @ basis.features(rule.points[span], degree)
        squares[copy] = weighted @ rule.values - np.bincount(boxes, rule.scatter**2, _STRATA)
        size = np.sqrt(rule.mass @ rule.values**2)
        slack = max(slack, rule.missed**2 / _COPIES + 2 * size * rule.noise.error)
    coef, by_degree = mean_of_copies(parts), term_degrees(law.dim, degree)[:, None] == np.arange(degree + 1)
    variances = parts.var(axis=0, ddof=1).sum(axis=0) / _COPIES
    # The square of a mean c with the error e is 2 c (c + e) - c^2, but for e^2, whose mean is the variance.
    linear = (2 * coef.value * parts) @ by_degree
    offsets, second_order = (
        (coef.value**2 + variances) @ by_degree,
        np.hypot.reduce(coef.error[:, None] ** 2 * by_degree),
    )
    found = mean_of_copies(np.dstack([linear, squares - linear.sum(axis=2)])) - np.append(
        offsets, -offsets.sum()
    )
    return found.widened(np.append(second_order, second_order.sum()) + slack).clip(0.0)
