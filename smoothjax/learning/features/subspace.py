"""Learning a projection: a heuristic, outside the paper's theorem, for concepts of low intrinsic dimension.

Directions are added one at a time. Each starts from the first or second moment of the inputs, weighted by
what is left of the labels; those of a parity start together. L-BFGS then trains all of them with a small
polynomial. The gradient is written out in NumPy, because compiling it for each shape would take longer than
the training.
"""

import functools

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ...core import require
from ..data.inputs import Dataset
from .feature_map import center_and_spread
from .kernel import draw_landmarks, gradient_in_t, lift, orthonormal_span, power
from .parity import ORDERS, find_parity

MAX_FEATURES = 2_000  # the moments are features x features matrices
MAX_DIRECTIONS = 16
EIGENVALUE_FLOOR = 1e-3  # so that whitening stretches no direction over 30-fold
_DEGREE = 4  # of the polynomial trained with the directions: enough for an XOR, a disc or a wedge
_PENALTY = 0.1  # on that polynomial, so that separable rows do not send it to infinity
_FLIP_RATE = 0.1  # bounds the loss of a row, so that wrong labels far from the boundary column on nothing
_STEPS = 60  # of L-BFGS for each direction; the next direction trains the earlier ones further


def whitener(points: np.ndarray, floor: float = EIGENVALUE_FLOOR) -> np.ndarray:
    """The symmetric matrix that decorrelates centred points."""
    return matrix_power(points.T @ points, -0.5, floor)


def matrix_power(matrix: np.ndarray, exponent: float, floor: float = EIGENVALUE_FLOOR) -> np.ndarray:
    """A power of a semidefinite matrix scaled to a mean eigenvalue of 1, with ``floor`` added to each."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * (values / (values.mean() or 1) + floor) ** exponent) @ vectors.T


class Subspaces:
    """Projections of one sample, to coordinates that are uncorrelated on it.

    Only the first ``trained`` rows train the directions. The others help to find where they start.
    """

    def __init__(self, sample: Dataset, rng: np.random.Generator, trained: int | None = None) -> None:
        dim = sample.X.shape[1]
        limit = f"a subspace is learned from at most {MAX_FEATURES:,} features, not {dim:,}"
        require(dim <= MAX_FEATURES, limit)
        center, spread = center_and_spread(sample.X)
        inverse_spread = (spread > 0) / np.where(spread > 0, spread, 1)
        standard = ((sample.X - center) * inverse_spread).astype(np.float32)
        whitening = whitener(standard)
        self._whitening = whitening * inverse_spread
        white = standard @ whitening.T  # every step reads it twice
        white /= white.std() or 1
        rows = white, sample.targets(), sample.unit_weights()
        self._parity = functools.cache(functools.partial(find_parity, *rows))
        self._white, self._targets, self._weights = (values[:trained] for values in rows)
        self._rng, self._grown = rng, {(0, 0): (np.zeros((0, dim)), self._targets, np.inf)}

    def parity_order(self, most: int) -> int:
        """How many directions seem to matter only together, up to ``most``; else 0."""
        prominences = {order: self._parity(order).prominence for order in ORDERS if order <= most}
        return max({0: 1.0, **prominences}.items(), key=lambda item: item[1])[0]

    def frame(self, rank: int, order: int) -> np.ndarray:
        """The projection to ``rank`` directions, of which the first ``order`` start together."""
        return self._grow(rank, order)[0] @ self._whitening

    def best(self, rank: int) -> np.ndarray:
        """The projection that fits the rows better, with or without such a start."""
        orders = 0, self.parity_order(rank)
        return self.frame(rank, min(orders, key=lambda order: self._grow(rank, order)[2]))

    def _grow(self, rank: int, order: int) -> tuple[np.ndarray, np.ndarray, float]:
        """An orthonormal frame, what it leaves of the labels, and its loss."""
        if (rank, order) not in self._grown:
            if rank == order:
                start = self._parity(order).directions
            else:
                frame, residual, _ = self._grow(rank - 1, order)
                start = np.vstack([frame, _next_direction(self._white, residual, self._weights, frame)])
            loss, frame, scores = _train(self._white, self._targets, self._weights, start, self._rng)
            residual = self._targets - (1 - 2 * _FLIP_RATE) * np.tanh(scores / 2)
            self._grown[rank, order] = np.linalg.qr(frame.T)[0].T, residual, loss
        return self._grown[rank, order]


def _next_direction(
    white: np.ndarray, residual: np.ndarray, weights: np.ndarray, frame: np.ndarray
) -> np.ndarray:
    """The leading direction of whichever moment stands farther above its own sampling noise."""
    others = np.linalg.qr(frame.T, mode="complete")[0][:, len(frame) :]
    rest = white @ others.astype(white.dtype)
    rest /= np.maximum(np.linalg.norm(rest, axis=1, keepdims=True), 1e-12)  # bounds heavy tails
    centred = residual - np.average(residual, axis=0, weights=weights)
    weighted = (weights[:, None] * centred).astype(white.dtype)
    first = weighted.T @ rest
    seconds = [(rest.T * column) @ rest for column in weighted.T]
    _, first_size, first_axes = np.linalg.svd(first, full_matrices=False)
    second_size, second_axes = np.linalg.eigh(sum(second @ second for second in seconds))
    # On pure noise the first moment has norm s, and the second 2 s / sqrt(dimension).
    first_wins = 4 * first_size[0] ** 2 > rest.shape[1] * second_size[-1]
    return others @ (first_axes[0] if first_wins else second_axes[:, -1])


def _train(
    white: np.ndarray, targets: np.ndarray, weights: np.ndarray, frame: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray, np.ndarray]:
    """L-BFGS on the frame and a kernel polynomial at once: returns the loss, the frame and the scores."""
    degree = max(_DEGREE, min(len(frame), ORDERS[-1]))
    shrink, single = len(frame) ** -0.5, white.dtype
    start = lift(white @ frame.T * shrink)
    landmarks = draw_landmarks(start, 20 + 20 * len(frame), rng)
    kept, mixing = orthonormal_span(landmarks, degree, 1e-3)
    landmarks = landmarks[kept].astype(single)
    # Both kinds of parameter are rescaled to a curvature near 1.
    terms = power(start @ landmarks.T, degree) @ mixing
    curvature, axes = np.linalg.eigh(0.1 * (terms.T * weights) @ terms + _PENALTY * np.eye(len(kept)))
    rescale = axes / np.sqrt(curvature)
    mixing, decay = mixing @ rescale, _PENALTY / curvature[:, None]
    coef = 0.2 * (terms @ rescale).T @ (weights[:, None] * targets)

    def evaluate(flat: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        now, rows = flat[: coef.size].reshape(coef.shape), flat[coef.size :].reshape(frame.shape)
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        unit, combination = rows / lengths, (mixing @ now).astype(single)
        lifted = lift((unit.astype(single) * shrink @ white.T).T)  # NumPy is slow along short rows
        cosines = lifted @ landmarks.T
        lower = power(cosines, degree - 1)
        kernel = lower * cosines
        scores = kernel @ combination
        agree = expit(targets * scores)
        likelihood = _FLIP_RATE + (1 - 2 * _FLIP_RATE) * agree
        by_scores = -weights[:, None] * targets * (1 - 2 * _FLIP_RATE) * agree * (1 - agree) / likelihood
        by_points = gradient_in_t(lifted, landmarks, lower * np.dot(by_scores.astype(single), combination.T))
        by_frame = by_points.T @ white * (degree * shrink)
        by_frame = (by_frame - unit * (by_frame * unit).sum(axis=1, keepdims=True)) / lengths
        loss = (decay * now**2).sum() / 2 - weights @ np.log(likelihood).sum(axis=1)
        return (
            loss,
            np.append(mixing.T @ (kernel.T @ by_scores.astype(single)) + decay * now, by_frame),
            unit,
            scores,
        )

    first = np.append(coef, frame * np.sqrt(0.3 * weights.sum()))
    options = {"maxiter": _STEPS}
    last = minimize(lambda flat: evaluate(flat)[:2], first, jac=True, method="L-BFGS-B", options=options).x
    loss, _, unit, scores = evaluate(last)
    return loss, unit, scores
