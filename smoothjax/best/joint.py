"""A function and a given polynomial, in the fewest coordinates that serve both."""

from typing import NamedTuple, Protocol, cast

import jax
import jax.numpy as jnp
import numpy as np

from ..concepts import Concept, Embedded
from ..concepts.base import Function
from ..core import Estimate
from ..core.blocks import map_blocks
from ..core.types import AnyArray
from ..integrate.mesh.panels import EPS
from ..measures.discrete import Binomials
from ..measures.law import Law
from ..polynomials import Polynomial
from ..polynomials.compact import CompactPolynomial
from ..polynomials.indices import term_factors
from ..polynomials.radial import RadialPolynomial
from ..smoothing import SmoothedFunction
from .host import BLOCK
from .symmetry import on_invariants
from .targets import Domain, Norm, Target, UserFunction, law_of, values_of

_ROUNDING = 1e-13  # rows that differ by less, beside their length, are taken to be the same


class InOwnForm(Protocol):
    """A polynomial of frame @ x that has no list of coefficients: a compact one, or one of the paper's."""

    dim: int
    degree: int
    frame: AnyArray | None


class Seen(NamedTuple):
    """Such a polynomial at a target's points, which ``lift`` takes to its own."""

    own: InOwnForm
    lift: np.ndarray | None

    @property
    def degree(self) -> int:
        return self.own.degree

    def estimate(self, x: np.ndarray) -> Estimate:
        def block(rows: np.ndarray) -> Estimate:
            points = rows if self.lift is None else rows @ self.lift.T
            if not isinstance(self.own, CompactPolynomial):
                return cast(Function, self.own).estimate(jnp.asarray(points))
            values = values_of(self.own, points)
            return Estimate.around(values, (self.degree + 2) ** 2 * EPS * (1 + abs(values)))

        found = map_blocks(block, BLOCK, x.reshape(-1, x.shape[-1]), pad=True)
        return jax.tree.map(lambda part: part.reshape(x.shape[:-1]), found)


def jointly(
    fn: UserFunction, alone: Target, p: Polynomial | InOwnForm, marginal: Domain, norm: Norm
) -> tuple[Target, Polynomial | Seen]:
    """The function's target ``alone``, enlarged by what the polynomial sees; and the polynomial there."""
    rows = _directions(p)
    if isinstance(alone.law, Binomials):
        target = _on_common_blocks(alone, on_invariants(alone, norm), rows)
    else:
        target = _in_common_span(fn, alone, rows, marginal)
    lift = None if target.frame is None else np.linalg.pinv(np.asarray(target.frame, float))
    if isinstance(p, Polynomial):
        return target, p.replace(basis=p.basis.replace(frame=_composed(p.basis.frame, lift)))
    if (
        isinstance(p, RadialPolynomial)
        and _is_of_length(p, lift)
        and (line := on_invariants(target, norm)).space
    ):
        return line, p.profile.replace(coef=p.profile.coef * (np.arange(p.degree + 1) % 2 == 0))
    return target, Seen(p, lift)


def _is_of_length(p: RadialPolynomial, lift: np.ndarray | None) -> bool:
    """Whether it is the sum of its profile's terms of even degree, at the length of a target's point."""
    frame, basis = _composed(p.frame, lift), p.profile.basis
    asymmetry = abs(np.append(basis.center / basis.scale, basis._steps(p.degree)[1])).max() / (1 + p.degree)
    distortion = 0.0 if frame is None else abs(frame.T @ frame - np.eye(frame.shape[1])).max()
    return basis.frame is None and max(asymmetry, distortion) < _ROUNDING


def _directions(p: Polynomial | InOwnForm) -> np.ndarray | None:
    """Rows through which the polynomial sees x; None if it sees every coordinate."""
    if not isinstance(p, Polynomial):
        return None if p.frame is None else np.asarray(p.frame, float)
    variables, powers = (part[p.coef != 0] for part in term_factors(p.basis.rank, p.degree))
    used = np.unique(variables[powers > 0])
    if p.basis.frame is not None:
        return p.basis.frame[used]
    return None if len(used) == p.dim else 1.0 * (used[:, None] == np.arange(p.dim))


def _beyond(rows: np.ndarray, frame: AnyArray) -> np.ndarray:
    """Orthonormal rows that complete the frame's span to one that holds these."""
    units = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)
    lift = np.linalg.pinv(np.asarray(frame, float))
    _, sizes, axes = np.linalg.svd(units - units @ lift @ frame, full_matrices=False)
    return (axes - axes @ lift @ frame)[sizes > _ROUNDING]  # a second pass removes the first one's rounding


def _in_common_span(fn: UserFunction, alone: Target, rows: np.ndarray | None, marginal: Domain) -> Target:
    if alone.frame is None or alone.law.dim == alone.frame.shape[1]:
        return alone
    if rows is not None:
        if not len(further := _beyond(rows, alone.frame)):
            return alone
        frame = np.vstack([alone.frame, further])
        if len(frame) < frame.shape[1] and (law := law_of(marginal, frame)):
            return Target(_through(alone.fn, np.eye(alone.law.dim, law.dim)), law, frame, alone.breaks)
    return Target(fn, cast(Law, law_of(marginal)), None, alone.breaks)


def _on_common_blocks(whole: Target, alone: Target, rows: np.ndarray | None) -> Target:
    """On the cube, bits stay in one block if both the function and the polynomial see them alike."""
    if alone.frame is None or rows is None:
        return whole
    if not len(_beyond(rows, alone.frame)):
        return alone
    kinds, blocks = np.unique(np.vstack([alone.frame, rows]), axis=1, return_inverse=True)
    used = np.flatnonzero(kinds.any(axis=0))
    law = Binomials(np.bincount(blocks)[used].tolist(), cast(Binomials, whole.law).bias)
    if not law.can_list:
        return whole
    fn = _through(alone.fn, kinds[: alone.law.dim, used])
    return whole._replace(fn=fn, law=law, frame=1.0 * (blocks == used[:, None]))


def _through(fn: UserFunction, frame: np.ndarray) -> UserFunction:
    """x -> fn(frame @ x), still known to be the smoothing of a concept if it is one."""
    if isinstance(fn, SmoothedFunction):
        return fn.replace(concept=Embedded(cast(Concept, fn.concept), frame))
    return Embedded(cast(Concept, fn), frame)


def _composed(frame: AnyArray | None, lift: np.ndarray | None) -> AnyArray | None:
    """Whole numbers stay whole, since a polynomial on the cube can be accurate at its points alone."""
    if frame is None or lift is None:
        return lift if frame is None else frame
    product, whole = frame @ lift, np.round(frame @ lift)
    product = np.where(abs(product - whole) < _ROUNDING * abs(product).max(), whole, product)
    return None if np.array_equal(product, np.eye(len(product))) else product
