"""Learning a projection: a heuristic, outside the paper's theorem, for concepts of low intrinsic dimension.

Directions are added one at a time. Each starts from the first or second moment of the inputs, weighted by
what is left of the labels; then optax's L-BFGS trains all of them together with a small polynomial. The
gradient is written out in NumPy, because compiling it for each shape would take longer than the training.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from ..core import require
from .descent import descend
from .features import center_and_spread
from .kernel import draw_landmarks, lift, orthonormal_span, power, slopes

MAX_FEATURES = 2_000  # the moments are features x features matrices
MAX_DIRECTIONS = 16
_DEGREE = 4  # of the polynomial trained with the directions: enough for an XOR, a disc or a wedge
_PENALTY = 0.1  # on that polynomial, so that separable rows do not send it to infinity
_FLIP_RATE = 0.1  # bounds the loss of a row, so that wrong labels far from the boundary pull on nothing
_STEPS = 60  # of L-BFGS for each direction; the next direction trains the earlier ones further


def whitener(points: np.ndarray) -> np.ndarray:
    """The symmetric matrix that decorrelates centred points, stretching no direction over 30-fold."""
    return matrix_power(points.T @ points, -0.5)


def matrix_power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    """A power of a semidefinite matrix scaled to a mean eigenvalue of 1, with the small ones raised."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * (values / (values.mean() or 1) + 1e-3) ** exponent) @ vectors.T


def growing_frames(
    points: np.ndarray, targets: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Projections to 1, 2, ... coordinates, uncorrelated on the points. ``targets`` are +-1 columns."""
    dim = points.shape[1]
    require(dim <= MAX_FEATURES, f"a subspace is learned from at most {MAX_FEATURES:,} features, not {dim:,}")
    center, spread = center_and_spread(points)
    inverse_spread = (spread > 0) / np.where(spread > 0, spread, 1)
    whitening = whitener((points - center) * inverse_spread) * inverse_spread
    white = (points - center) @ whitening.T
    white /= white.std() or 1
    frame, residual = np.zeros((0, dim)), targets
    for _ in range(dim):
        start = np.vstack([frame, _next_direction(white, residual, weights, frame)])
        frame, scores = _train(white, targets, weights, start, rng)
        frame = np.linalg.qr(frame.T)[0].T
        residual = targets - (1 - 2 * _FLIP_RATE) * np.tanh(scores / 2)
        yield frame @ whitening


def _next_direction(
    white: np.ndarray, residual: np.ndarray, weights: np.ndarray, frame: np.ndarray
) -> np.ndarray:
    """The leading direction of whichever moment stands farther above its own sampling noise."""
    others = np.linalg.qr(frame.T, mode="complete")[0][:, len(frame) :]
    rest = white @ others
    rest /= np.maximum(np.linalg.norm(rest, axis=1, keepdims=True), 1e-12)  # tames heavy tails
    pulls = weights[:, None] * (residual - np.average(residual, axis=0, weights=weights))
    first = pulls.T @ rest
    seconds = [(rest.T * pull) @ rest for pull in pulls.T]
    first_size, first_axes = np.linalg.eigh(first.T @ first)
    second_size, second_axes = np.linalg.eigh(sum(second @ second for second in seconds))
    # On pure noise the first moment has norm s, and the second 2 s / sqrt(dimension).
    first_wins = 4 * first_size[-1] > rest.shape[1] * second_size[-1]
    return others @ (first_axes if first_wins else second_axes)[:, -1]


def _train(
    white: np.ndarray, targets: np.ndarray, weights: np.ndarray, frame: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """L-BFGS on the frame and a kernel polynomial at once; returns the frame and the polynomial's values."""
    shrink = 1 / np.sqrt(len(frame))
    start = lift(white @ frame.T * shrink)
    landmarks = draw_landmarks(start, 20 + 20 * len(frame), rng)
    kept, mixing = orthonormal_span(landmarks, _DEGREE, 1e-3)
    landmarks = landmarks[kept]
    # Both kinds of parameter are rescaled to a curvature near 1.
    terms = power(start @ landmarks.T, _DEGREE) @ mixing
    curvature, axes = np.linalg.eigh(0.1 * (terms.T * weights) @ terms + _PENALTY * np.eye(len(kept)))
    rescale = axes / np.sqrt(curvature)
    mixing, decay = mixing @ rescale, _PENALTY / curvature[:, None]
    coef = 0.2 * (terms @ rescale).T @ (weights[:, None] * targets)

    def evaluate(flat: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        now, rows = flat[: coef.size].reshape(coef.shape), flat[coef.size :].reshape(frame.shape)
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        unit, combination = rows / lengths, mixing @ now
        lifted = lift(white @ unit.T * shrink)
        cosines = lifted @ landmarks.T
        lower = power(cosines, _DEGREE - 1)
        kernel = lower * cosines
        scores = kernel @ combination
        agree = expit(targets * scores)
        likelihood = _FLIP_RATE + (1 - 2 * _FLIP_RATE) * agree
        push = -weights[:, None] * targets * (1 - 2 * _FLIP_RATE) * agree * (1 - agree) / likelihood
        turn = slopes(lifted, landmarks, lower * (push @ combination.T)).T @ white * (_DEGREE * shrink)
        turn = (turn - unit * (turn * unit).sum(axis=1, keepdims=True)) / lengths
        loss = (decay * now**2).sum() / 2 - weights @ np.log(likelihood).sum(axis=1)
        return loss, np.append(mixing.T @ (kernel.T @ push) + decay * now, turn), unit, scores

    first = np.append(coef, frame * np.sqrt(0.3 * weights.sum()))
    return evaluate(descend(lambda flat: evaluate(flat)[:2], first, _STEPS))[2:]
