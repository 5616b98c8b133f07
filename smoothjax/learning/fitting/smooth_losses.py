"""Penalised fits with a smooth loss: squares, a soft hinge, or the logistic loss, which may allow for flips.

All are minimised by conjugate gradients, preconditioned by a single-precision Hessian that is renewed only
when the rows' curvatures have moved. The certificate is a duality gap, in double precision.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from ...solver.backends import blas
from ...solver.backends.rows import DenseRows, Rows, copy_rows
from ...solver.certificates.duality import TOLERANCE
from ...solver.solution import STATUSES, Solution

SOFT_MARGIN = 5.0  # the soft hinge is the logistic loss of y p less this: a hinge there, with a round corner
_STALE = 0.1  # the relative change of the curvatures that calls for a new Hessian
_TERMS_A_STEP = 150  # a Hessian costs about one step for each so many terms
_ROUGH = 1e-4  # the predicted decrease, over the objective, at which a fit is good enough to be ranked
_JITTER = 1e-6  # of the Hessian's diagonal, which keeps it definite in spite of rounding
_FLAT = 1e-5  # of the least penalty: a row of less curvature is left out of the Hessian
_SAMPLES, _ROWS_A_TERM, _SAMPLE_STEPS = 4, 4, 20  # with which a fit of very many rows begins
_SURE = 200.0  # a margin beyond which the odds change nothing, and could only underflow
_TINY = 1e-100  # keeps a divisor from 0
_LINE_STEPS, _LINE_TOLERANCE = 30, 0.02  # a line search ends at this share of its first derivative
_DEFINITE = 1e-5  # of the Hessian is kept when a group is left out, in spite of rounding


class MixedRows(Rows):
    """The rows, with their first terms times a triangular ``mixing``. They are taken in single precision."""

    dtype = np.dtype(np.float32)

    def __init__(self, rows: Rows, mixing: np.ndarray) -> None:
        self.rows, self.shape = rows, rows.shape
        self.mixing, self._single = mixing, np.asfortranarray(mixing, self.dtype)

    def times(self, coef: np.ndarray) -> np.ndarray:
        mixed, others = np.split(coef, [len(self.mixing)])
        return self.rows.times(np.concatenate([blas.product(self.mixing, mixed), others]))

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        mixed, others = np.split(self.rows.transpose_times(values), [len(self.mixing)])
        return np.concatenate([blas.product(self.mixing.T, mixed), others])

    def take(self, index: np.ndarray | slice) -> np.ndarray:
        taken, count = self.rows.take(index).astype(self.dtype), len(self.mixing)
        taken[:, :count] = blas.transformed(taken[:, :count], self._single)
        return taken


class RowLosses(NamedTuple):
    """The total loss, and each row's derivative and expected second derivative in its score."""

    total: np.ndarray
    derivatives: np.ndarray
    curvatures: np.ndarray


class SmoothLoss(NamedTuple):
    """(y - p)^2 / 2, or minus the logarithm of the chance of y, summed with weights.

    That chance is the logistic function of y p, after which a label is changed with probability
    ``flip_rate`` to one of the other ``classes``. No row can then cost more than a flip does. The soft hinge
    takes ``SOFT_MARGIN`` from y p first. Least squares may have ``signs`` for many classes, (classes, rows),
    since they share one Hessian. Scores and coefficients then have that first axis too.
    """

    name: str
    signs: np.ndarray
    weights: np.ndarray
    flip_rate: float = 0.0
    classes: int = 2

    def __call__(self, scores: np.ndarray) -> RowLosses:
        if self.name == "squares":
            residuals = scores - self.signs
            return RowLosses(residuals**2 @ self.weights / 2, self.weights * residuals, self.weights)
        if not self.flip_rate:  # it stays convex however wrong a row is
            margins = self.signs * scores - self._margin
            odds = np.exp(-np.minimum(np.abs(margins), _SURE))  # of the less likely label
            total = self.weights @ (np.log1p(odds) - np.minimum(margins, 0))
            likelier = self.weights / (1 + odds)
            wrong = likelier * np.where(margins > 0, odds, 1)
            return RowLosses(total, -self.signs * wrong, likelier * odds / (1 + odds))
        right, wrong, seen, unseen = self._chances(scores)
        rise = right * wrong / (right + wrong)
        size = self.weights * rise / seen
        return RowLosses(-self.weights @ np.log(seen), -self.signs * size, size * rise / unseen)

    def reweighted(self, scores: np.ndarray) -> "SmoothLoss":
        """The convex loss with the same derivatives here: weights times the chances that labels are true."""
        right, _, seen, _ = self._chances(scores)
        return self._replace(weights=self.weights * right / seen, flip_rate=0.0)

    def dual_value(self, dual: np.ndarray) -> float:
        """Without flips, the least value of the loss plus ``dual @ scores``."""
        shares = dual * self.signs / np.where(self.weights > 0, self.weights, 1)
        if self.name == "squares":
            return float(self.weights @ (shares - shares**2 / 2))
        shares = np.clip(shares, 0, 1)
        return float(self.weights @ (entr(shares) + entr(1 - shares) + self._margin * shares))

    @property
    def _margin(self) -> float:
        return SOFT_MARGIN if self.name == "soft_hinge" else 0.0

    def _chances(self, scores: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of the row's label and of the other one: by way of the score alone, and then in all."""
        down, up = self.flip_rate, self.flip_rate / (self.classes - 1)
        margins, by_flip = self.signs * scores - self._margin, np.where(self.signs > 0, up, down)
        odds = np.exp(np.clip(margins, -_SURE, _SURE))
        wrong = (1 - down - up) / (1 + odds)
        right = odds * wrong
        return right, wrong, right + by_flip, wrong + (down + up - by_flip)


class ConjugateGradients:
    """A minimisation that can be taken up again with another loss or penalty.

    The first of the terms is positive, and is not penalised.
    """

    def __init__(self, terms: Rows, coef: np.ndarray) -> None:
        self.terms, self._root, self._curvatures = terms, np.empty(0), np.zeros(terms.shape[0])
        self.coef, self.scores, self.steps = coef, terms.times(coef.T).T, 0

    def run(self, loss: SmoothLoss, penalties: np.ndarray, most_steps: int, *, exact: bool = False) -> None:
        """Descend until little is left to gain or, if ``exact``, until the duality gap is closed."""
        now, age, renewal_steps = loss(self.scores), np.inf, 0.0
        direction, last_gradient, last_decrease = 0.0 * self.coef, 0.0 * self.coef, np.inf
        while self.steps < most_steps:
            moved = np.abs(now.curvatures - self._curvatures).sum() > _STALE * now.curvatures.sum()
            if not self._root.size or (moved and age > renewal_steps):
                renewal_steps = self._renew(now, penalties) * len(penalties) / _TERMS_A_STEP
                age, last_decrease = 0, np.inf
            value = now.total + self.coef**2 @ penalties / 2
            gradient = self.terms.transpose_times(now.derivatives.T).T + penalties * self.coef
            newton = np.apply_along_axis(lambda own: blas.cholesky_solve(self._root, own), -1, gradient)
            decrease = np.vdot(gradient, newton)
            gap = decrease + gradient[..., 1:] ** 2 @ (1 / penalties[1:])
            balanced = np.abs(gradient[..., 0]) <= TOLERANCE * np.abs(now.derivatives).sum(axis=-1) / 100
            if np.all(balanced & (gap <= TOLERANCE / 10 * value) if exact else decrease <= _ROUGH * value):
                return
            momentum = max(0, (decrease - np.vdot(last_gradient, newton)) / last_decrease)
            direction = momentum * direction - newton
            direction = direction if np.vdot(gradient, direction) < 0 else -newton
            now = self._line_search(loss, penalties, direction, now)
            self.steps, age = self.steps + 1, age + 1
            last_gradient, last_decrease = gradient, decrease + _TINY

    def approach(self, loss: SmoothLoss, penalties: np.ndarray) -> None:
        """Minimise over samples, each of which adds rows in proportion to the derivative of their loss."""
        draws, chances = np.random.default_rng(0).random(len(self.scores)), np.zeros(len(self.scores))
        now = loss(self.scores)
        for _ in range(_SAMPLES):
            sizes = np.abs(now.derivatives) + _TINY
            chances = np.minimum(1, chances + sizes * (_ROWS_A_TERM * len(self.coef) / sizes.sum()))
            drawn = np.flatnonzero(draws < chances)
            sample = ConjugateGradients(DenseRows(copy_rows(self.terms, drawn, np.float32)), self.coef)
            own = loss._replace(signs=loss.signs[drawn], weights=loss.weights[drawn] / chances[drawn])
            sample.run(own, penalties, _SAMPLE_STEPS)
            now = self._line_search(loss, penalties, sample.coef - self.coef, now)

    def left_out_scores(
        self, loss: SmoothLoss, penalties: np.ndarray, rows: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray:
        """What the fit without each of these rows, or its whole group, scores there, by a Newton step."""
        now = loss(self.scores)
        self._renew(now, penalties)
        inverse = blas.inverse_transpose(self._root).astype(self.terms.dtype)
        whitened = blas.transformed(self.terms.take(rows), inverse)
        scores, derivatives, curvatures = self.scores[rows], now.derivatives[rows], now.curvatures[rows]
        if groups is not None:
            return scores + left_out_shifts(whitened, derivatives[:, None], curvatures, groups[rows])[:, 0]
        variances = blas.row_squares(whitened)
        return scores + derivatives * variances / np.maximum(1 - curvatures * variances, 1e-3)

    def _line_search(
        self, loss: SmoothLoss, penalties: np.ndarray, direction: np.ndarray, now: RowLosses
    ) -> RowLosses:
        """Move to about the least objective along a direction, by damped Newton steps."""
        change, shrink, first = self.terms.times(direction.T).T, 1.0, None
        longest = (_SURE + np.abs(self.scores).max()) / (np.abs(change).max() + _TINY)  # where all is flat
        for _ in range(_LINE_STEPS):
            derivative = np.sum(now.derivatives * change) + np.vdot(penalties * self.coef, direction)
            first = derivative if first is None else first
            if abs(derivative) <= abs(first) * _LINE_TOLERANCE:
                break
            curvature = np.sum(change**2 @ now.curvatures + direction**2 @ penalties) + _TINY
            length = shrink * np.clip(-derivative / curvature, -longest, longest)
            coef, scores = self.coef + length * direction, self.scores + length * change
            moved = loss(scores)
            before = np.sum(now.total + self.coef**2 @ penalties / 2)
            if np.sum(moved.total + coef**2 @ penalties / 2) <= before * (1 + 1e-13):
                self.coef, self.scores, now, shrink = coef, scores, moved, 1.0
            else:
                shrink /= 2
        return now

    def _renew(self, now: RowLosses, penalties: np.ndarray) -> float:
        """Factor the Hessian, and return the share of the rows that it took."""
        taken = now.curvatures > min(_FLAT * penalties[1:].min(initial=np.inf), 1e-3 * now.curvatures.mean())
        hessian = self.terms.gram(np.sqrt(now.curvatures * taken).astype(np.float32)).astype(float)
        np.fill_diagonal(hessian, hessian.diagonal() + _JITTER**2 + penalties)
        self._root, self._curvatures = blas.cholesky(hessian, _JITTER), now.curvatures
        return float(taken.mean())


def left_out_shifts(
    whitened: np.ndarray, derivatives: np.ndarray, curvatures: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """How each row's scores move, in one Newton step, when its group is left out; (rows, outputs).

    ``whitened`` are the terms in coordinates where the Hessian is the identity. Groups of one size are solved
    together, for their rows or for the terms, whichever are fewer.
    """
    sizes = np.bincount(groups)[groups]
    order, shifts = np.lexsort((groups, sizes)), np.empty(derivatives.shape)
    for size in np.unique(sizes):
        rows = order[sizes[order] == size].reshape(-1, size)
        own, weights = whitened[rows], curvatures[rows, None].astype(np.float32)
        identity = (1 + _DEFINITE) * np.eye(min(size, whitened.shape[1]))
        if size <= whitened.shape[1]:
            hat = own @ own.mT
            shifts[rows] = hat @ np.linalg.solve(identity - weights * hat, derivatives[rows])
        else:
            hessian = identity - own.mT @ (weights * own)
            shifts[rows] = own @ np.linalg.solve(hessian, own.mT @ derivatives[rows])
    return shifts


def solve_smooth(
    terms: Rows, loss: SmoothLoss, penalties: np.ndarray, steps: int, start: np.ndarray
) -> Iterator[tuple[Solution, np.ndarray]]:
    """For each class, the certified minimum of the loss plus ``penalties @ coef^2 / 2``, and its scores.

    With flips the loss is not convex: the certificate is then for the ``reweighted`` one at its minimum.
    """
    descent = ConjugateGradients(terms, start)
    is_long = terms.shape[0] > 5 * _SAMPLES * _ROWS_A_TERM * len(penalties)
    if is_long and loss.name != "squares" and not start.any():
        descent.approach(loss, penalties)
    if loss.flip_rate:
        descent.run(loss, penalties, steps // 2)
        loss = loss.reweighted(descent.scores)
    descent.run(loss, penalties, steps, exact=True)
    scores = terms.times(descent.coef.T).T
    duals = np.atleast_2d(-loss(scores).derivatives)
    # A bound needs a dual that is orthogonal to the free intercept: shrink its larger side.
    sides = np.stack([np.maximum(duals, 0), np.minimum(duals, 0)], axis=1)
    sums = terms.transpose_times(sides.reshape(2 * len(sides), -1).T).T.reshape(len(sides), 2, -1)
    sizes = np.abs(sums[..., :1])
    factors = sizes.min(axis=1, keepdims=True) / np.maximum(sizes, _TINY)
    duals, sums = (factors * sides).sum(axis=1), (factors * sums).sum(axis=1)
    by_class = np.atleast_2d(loss.signs, descent.coef, scores)
    for signs, coef, fit, dual, column_sums in zip(*by_class, duals, sums, strict=True):
        own = loss._replace(signs=signs)
        objective = float(own(fit).total + penalties @ coef**2 / 2)
        bound = min(own.dual_value(dual) - float((column_sums[1:] ** 2 / penalties[1:]).sum()) / 2, objective)
        gap = (objective - bound) / max(objective, _TINY)
        stopped = "iteration_limit" if descent.steps >= steps else "rounding_limit"
        status = "optimal" if gap < TOLERANCE else stopped
        yield Solution(coef, dual, objective, bound, gap, STATUSES.index(status), descent.steps), fit
