"""A fit under jit, vmap and grad.

The host does the fit in float64, called back from the traced program, and in a derivative rule also finds
the derivative of its results in every traced number. On finitely many points JAX does it all.
"""

import contextlib
import functools
from collections.abc import Sequence
from typing import NamedTuple, NoReturn, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

from ...concepts.closures import with_closures_as_leaves
from ...core import Estimate, as_host, is_traced, require
from ...core.callbacks import floats_from_host
from ...core.marks import marked
from ...measures import Density, Empirical, Gaussian, Hypercube, Marginal, UniformBall
from ...measures.radial import signed_length_law
from ...polynomials import Basis, Family, Polynomial
from ..fitter import Fitter
from ..host import OnHost, as_array_tree, values_at
from ..symmetry import on_invariants
from ..targets import Domain, Norm, Side, Target, UserFunction, as_breaks, basis_for, law_of, reduced
from .bases import expressed
from .differences import Entry
from .envelope import Moving, derivatives
from .points import traced_on_atoms

_SIZES = 5  # the error, the ends of its interval, the lower bound and the resolution
_MOVES_WITH_ERROR = np.array([1, 1, 1, 1, 0], np.int8)

Leaves = tuple[jax.Array, ...]


class Outcome(NamedTuple):
    """What a fit gives under a trace, in the target's coordinates and the caller's precision."""

    polynomial: Polynomial | None
    error: Estimate
    lower_bound: jax.Array
    resolution: jax.Array


class Request:
    """The arguments of a best polynomial, any number of which may be traced. Their limits have been checked.

    Where the marginal is traced, ``target`` has a stand-in for its law.
    """

    def __init__(
        self,
        fn: UserFunction,
        degree: int,
        marginal: Domain,
        norm: Norm,
        breaks: ArrayLike | None,
        effort: float,
        seed: int,
        side: Side | None = None,
    ) -> None:
        known_breaks = np.empty(0) if is_traced(breaks) else breaks
        stand_in = _stand_in(marginal, norm)
        # On the cube the function is tabulated, which brings out any tracer that it closes over.
        with contextlib.nullcontext() if is_traced(fn) or isinstance(marginal, Hypercube) else as_host():
            self.target = reduced(fn, stand_in, known_breaks)
            self.target = (
                self.target if side and not self.target.law.discrete else on_invariants(self.target, norm)
            )
        with as_host():
            self.fitter = Fitter(self.target, norm, effort, seed)
            self.degree, self.side, self.marginal = self.fitter.check(degree, side), side, marginal
        with jax.enable_x64(True):  # only to trace closures, which the host will run in float64
            tree = as_array_tree(with_closures_as_leaves(self.target.fn), self.target.law.dim)
        # A closure accepts only the types that it was traced with.
        self._widens = jax.tree.structure(tree) == jax.tree.structure(self.target.fn)  # type: ignore[operator]
        arrays, self._rest = eqx.partition((tree, marginal, breaks), is_traced)
        self._leaves, self._structure = jax.tree.flatten(arrays)
        self._counts = [len(jax.tree.leaves(part)) for part in arrays]
        self.is_traced = is_traced(arrays, self.target.frame)

    def outcome(self, with_polynomial: bool) -> Outcome:
        """The results as JAX arrays, with first derivatives."""
        law, norm = self.target.law, self.fitter.norm
        atoms: tuple[ArrayLike, ArrayLike] | None = None
        if isinstance(self.marginal, Empirical) and is_traced(self.marginal):
            atoms = self.marginal._weighted_points()
        elif law.discrete and with_polynomial and not is_traced(self.marginal):
            atoms = law.points, law.weights
        if atoms:
            require(self.side is None, "on finitely many points, side= needs concrete values")
            require(norm != "sup", "under a trace the sup norm needs concrete points, and optimal_error")
            points, weights = map(jnp.asarray, atoms)
            found = traced_on_atoms(values_at(self.target.fn, points), points, weights, self.degree, norm)
            return Outcome(*found, jnp.zeros(()))
        require(
            not with_polynomial or (law.dim == 1 and not law.discrete),
            "under jit, vmap or grad, best_polynomial needs a problem on the line, or an Empirical marginal; "
            "optimal_error gives the error in more dimensions",
        )
        with as_host():
            family = basis_for(law, norm).family if with_polynomial else None
        solved = jax.custom_jvp(lambda *leaves: self._from_host(family, leaves, ())[:2])
        solved.defjvp(functools.partial(self._jvp, family), symbolic_zeros=True)
        (error, low, high, lower, resolution), numbers = solved(*self._leaves)
        polynomial = _unpacked(family, numbers) if family else None
        error = marked(error, jax.lax.stop_gradient(Estimate(error, low, high).error))
        return Outcome(polynomial, Estimate(error, low, high), lower, resolution)

    def _jvp(self, family: Family | None, leaves: Leaves, tangents: Leaves) -> tuple[Leaves, Leaves]:
        ends = np.cumsum(self._counts)
        moving = [k for k in range(ends[1]) if not isinstance(tangents[k], SymbolicZero)]
        law, moves_law = self.target.law, any(k >= ends[0] for k in moving)
        require(self.side is None or not moving, "with side=, best_polynomial has no derivative")
        require(
            not moves_law or (law.dim == 1 and not law.discrete),
            "a derivative in the marginal's parameters needs a density on the line, or an Empirical marginal",
        )
        once = jax.custom_jvp(lambda *leaves: self._from_host(family, leaves, moving))
        once.defjvp(_refuse_second_order)
        sizes, numbers, jacobian = once(*leaves)
        change = jnp.concatenate([jnp.zeros(0), *(jnp.ravel(tangents[k]) for k in moving)]).astype(
            sizes.dtype
        )
        # Apart, so that a NaN in the derivative of a result that is not used stays out of a gradient.
        error, polynomial = (jnp.sum(rows * change, axis=-1) for rows in (jacobian[0], jacobian[1:]))
        return (sizes, numbers), (error * _MOVES_WITH_ERROR, polynomial)

    def _from_host(self, family: Family | None, leaves: Leaves, moving: Sequence[int]) -> Leaves:
        """The sizes, the packed polynomial, and the Jacobian of the error and of that polynomial."""
        count, columns = (self.degree + 3) * bool(family), sum(jnp.size(leaves[k]) for k in moving)
        eps = float(jnp.finfo(jnp.result_type(float)).eps)
        on_host = functools.partial(self._solve, family, moving, eps)
        flat = floats_from_host(on_host, leaves, _SIZES + count + (1 + count) * columns)
        return (
            flat[:_SIZES],
            flat[_SIZES : _SIZES + count],
            flat[_SIZES + count :].reshape(1 + count, columns),
        )

    def _solve(
        self, family: Family | None, moving: Sequence[int], eps: float, leaves: list[np.ndarray]
    ) -> np.ndarray:
        """What `_from_host` returns, as one vector. The interval is widened for rounding at ``eps``."""
        require(not any(np.isnan(leaf).any() for leaf in leaves), "a parameter is NaN")
        leaves = [
            leaf.astype(float)
            if self._widens and k < self._counts[0] and eqx.is_inexact_array(leaf)
            else leaf
            for k, leaf in enumerate(leaves)
        ]
        target = self._target(leaves)
        fitter = Fitter(target, self.fitter.norm, self.fitter.effort, self.fitter.seed, sampled=True)
        fit = fitter(self.degree, side=self.side)
        shown, numbers = expressed(fit, family, eps) if family else (fit, np.empty(0))
        error = shown.error
        sizes = error.value, error.low * (1 - eps), error.high * (1 + eps), fit.lower_bound * (1 - eps)
        jacobian = derivatives(fitter, fit, self._moving(leaves, moving, target), family) if moving else ()
        return np.concatenate([sizes, [fit.resolution], numbers, np.ravel(jacobian)])

    def _target(self, leaves: Sequence[np.ndarray], like: Target | None = None) -> Target:
        """The target with these values in the traced places; ``like`` has the right law already."""
        fn, marginal, breaks = eqx.combine(jax.tree.unflatten(self._structure, leaves), self._rest)
        target = (like or self.target)._replace(fn=fn, breaks=as_breaks(breaks))
        if like or not self._counts[1]:
            return target
        law = cast(Density, law_of(marginal, target.frame))
        return target._replace(law=law if target.space is None else cast(Density, signed_length_law(law)))

    def _moving(self, leaves: list[np.ndarray], moving: Sequence[int], target: Target) -> Moving:
        def rebuilt(k: int, values: np.ndarray) -> OnHost:
            changed = [*leaves[:k], values.reshape(leaves[k].shape), *leaves[k + 1 :]]
            return OnHost(self._target(changed, target if k < self._counts[0] else None))

        parameters: tuple[list[Entry], list[Entry]] = [], []
        for k in moving:
            values, function = leaves[k].ravel(), functools.partial(rebuilt, k)
            parameters[k >= self._counts[0]].extend(Entry(values, i, function) for i in range(len(values)))
        flags = jax.tree.unflatten(self._structure, [k in moving for k in range(len(leaves))])
        mask = eqx.combine(flags, jax.tree.map(lambda _: False, self._rest))[0]
        return Moving(mask, *parameters)


def _unpacked(family: Family, numbers: jax.Array) -> Polynomial:
    """Without the constructors' checks, since the numbers are NaN if the polynomial was lost."""
    basis = Basis(family, 0.0, 1.0).replace(center=numbers[:1], scale=numbers[1:2])
    return Polynomial([0.0], basis).replace(coef=numbers[2:])


def _refuse_second_order(*_: object) -> NoReturn:
    raise ValueError("a best polynomial and its error have first derivatives, but no second")


def _stand_in(marginal: Domain, norm: Norm) -> Domain:
    """A concrete marginal of the same kind, to check the limits and to choose a family of polynomials."""
    if not is_traced(marginal):
        return marginal
    traced, rest = eqx.partition(marginal, is_traced)
    if not is_traced(values := jax.lax.stop_gradient(traced)):  # as under grad alone
        return eqx.combine(jax.device_get(values), rest)
    if not isinstance(marginal, Marginal):
        require(
            np.shape(jnp.asarray(marginal)) == (2,), "marginal must be a Marginal or an interval (low, high)"
        )
        return -1.0, 1.0
    if isinstance(marginal, Empirical):
        return Empirical(np.indices(marginal.points.shape)[0])
    if marginal.rotation_invariant:
        return eqx.combine(jax.tree.map(lambda leaf: np.ones(leaf.shape, leaf.dtype), traced), rest)
    require(
        marginal.dim == 1,
        "under jit or vmap, a traced marginal must be on the line, rotation-invariant, or Empirical",
    )
    try:
        unbounded = any(not is_traced(end) and np.isinf(end) for end in marginal.support)
    except jax.errors.ConcretizationTypeError:  # from a traced radius
        unbounded = False
    return Gaussian(1) if unbounded else UniformBall(1)
