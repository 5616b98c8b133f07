"""Cheap out-of-sample predictions for ranking candidates, and the score that ranks them.

Both kinds work in the eigenvectors of one Gram matrix, where every penalty has a diagonal system:
least squares has its leave-one-out predictions in closed form, and ADMM runs all folds and penalties of the
hinge or L1 loss as the columns of two matrix products. Single precision is ample for a ranking.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax

PENALTIES = 10.0 ** np.arange(-3.0, 2.1, 0.5)
_ADMM_STEPS = 40  # enough to rank; only the winner is solved exactly
_RELAXATION = 1.7  # over-relaxed ADMM takes fewer steps
_SHARPNESS = (0.5, 1.0, 2.0, 4.0, 8.0)


class Design(NamedTuple):
    """Columns that are orthogonal under the row weights. The first is constant; the others have penalty 1."""

    columns: np.ndarray
    squares: np.ndarray  # the weighted sum of squares of each column
    weights: np.ndarray
    axes: np.ndarray  # columns[:, 1:] = centred terms @ axes

    def inverse_diagonals(self, penalties: np.ndarray) -> np.ndarray:
        """The inverse Gram matrix with each penalty added, (terms, penalties)."""
        penalised = np.arange(len(self.squares)) > 0
        return (1 / (self.squares[:, None] + np.outer(penalised, penalties))).astype(np.float32)


def orthogonal_design(terms: np.ndarray, weights: np.ndarray) -> Design:
    """``terms`` leaves out the intercept."""
    weights = weights.astype(np.float32)
    centred = terms.astype(np.float32)
    centred -= weights @ centred / weights.sum()
    scaled = centred * np.sqrt(weights)[:, None]
    squares, axes = eigh(scaled.T @ scaled, driver="evd", overwrite_a=True, check_finite=False)
    columns = np.ones((len(terms), terms.shape[1] + 1), np.float32)
    columns[:, 1:] = centred @ axes
    squares = np.append(weights.sum(), np.einsum("i,ij,ij->j", weights, columns[:, 1:], columns[:, 1:]))
    return Design(columns, squares, weights, axes)


def ridge_coef(design: Design, targets: np.ndarray) -> np.ndarray:
    """Penalised least squares for each of ``PENALTIES``, (terms, penalties, outputs)."""
    moments = design.columns.T @ (design.weights[:, None] * targets).astype(np.float32)
    return design.inverse_diagonals(PENALTIES)[:, :, None] * moments[:, None, :]


def leave_one_out(design: Design, targets: np.ndarray) -> np.ndarray:
    """What least squares without a row predicts there, (rows, penalties, outputs)."""
    fitted = np.tensordot(design.columns, ridge_coef(design, targets), 1)
    leverage = design.weights[:, None] * (design.columns**2 @ design.inverse_diagonals(PENALTIES))
    leverage = np.minimum(leverage, 1 - 1e-4)[:, :, None]
    return (fitted - leverage * targets[:, None, :].astype(np.float32)) / (1 - leverage)


def cross_validate(
    design: Design, targets: np.ndarray, fold_of: np.ndarray, loss: str, penalties: np.ndarray
) -> np.ndarray:
    """What the hinge or L1 fit without a row's fold predicts there, (rows, penalties, outputs)."""
    rows, folds = len(targets), int(fold_of.max()) + 1
    shape = (rows, folds, len(penalties), targets.shape[1])
    stiffness = 2 * np.sqrt(penalties)  # ADMM's own parameter

    def flat(array: np.ndarray) -> np.ndarray:
        return np.broadcast_to(array, array.shape[:1] + shape[1:]).astype(np.float32).reshape(len(array), -1)

    # A left-out row has no loss: its dual variable is held at 0, so its label has no effect.
    bound = flat((fold_of[:, None] != np.arange(folds))[:, :, None, None] / stiffness[:, None])
    signs = flat(targets[:, None, None, :])
    high, low = (bound, -bound) if loss == "l1" else (bound * (signs > 0), -bound * (signs < 0))
    inverse = flat(design.inverse_diagonals(penalties / stiffness)[:, None, :, None])
    weighted = design.columns * design.weights[:, None]
    state = np.zeros_like(signs)
    for _ in range(_ADMM_STEPS):
        dual = np.minimum(np.maximum(signs - state, low), high)
        state += dual
        fitted = design.columns @ (inverse * (weighted.T @ (state + dual)))
        state += _RELAXATION * (fitted - state) - dual
    return fitted.reshape(shape)[np.arange(rows), fold_of]


def row_losses(predictions: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's weighted mistake, plus its squared error after the best rescaling into probabilities.

    The second ranks as the error rate does, with far less noise. Two numbers are fitted for each column of
    ``predictions`` (rows, columns, outputs): a sharpness, and a ceiling that allows for flipped labels.
    A mean of 1 is no better than a coin. The result is (rows, columns).
    """
    outputs = targets.shape[1]
    truth = targets if outputs == 1 else (targets + 1) / 2 - 1 / outputs
    truth = (truth / np.linalg.norm(truth[0])).astype(np.float32)
    best = np.repeat(weights[:, None], predictions.shape[1], axis=1)
    for sharpness in _SHARPNESS:
        sharp = sharpness * predictions
        belief = np.tanh(sharp) if outputs == 1 else softmax(2 * sharp, axis=2) - 1 / outputs
        agreement, size = np.einsum("ico,io->ic", belief, truth), np.einsum("ico,ico->ic", belief, belief)
        ceiling = np.maximum(weights @ agreement, 0) / np.maximum(weights @ size, 1e-30)
        losses = weights[:, None] * (1 - 2 * ceiling * agreement + ceiling**2 * size)
        best = np.where(losses.sum(axis=0) < best.sum(axis=0), losses, best)
    if outputs == 1:
        return best + weights[:, None] * ((predictions[:, :, 0] > 0) != (targets > 0))
    return best + weights[:, None] * (predictions.argmax(axis=2) != targets.argmax(axis=1)[:, None])
