"""Leave-one-out predictions of least squares, in closed form, and the score that ranks candidates.

In the eigenvectors of one Gram matrix, every penalty has a diagonal system. Single precision is ample for a
ranking.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from ...core.blocks import block_size, spans
from ..fitting.smooth_losses import left_out_shifts

CACHED_ENTRIES = 2**18  # a block of terms that the processor's cache holds
_SHARPNESS = (0.5, 1.0, 2.0, 4.0, 10.0)
_SLIGHTEST = 0.03  # a column's sum of squares over the penalty: about the share of it that a fit keeps
_SUREST_SHARE = 0.25  # of the rows: those whose mistakes are put down to flips
_CAUTION = 0.9  # some of those mistakes are the model's own
_MOST_FLIPS = 0.3  # nearer to a half, the loss is too flat to descend
_FEWEST_FLIPS = 0.07  # overlapping classes alone can show nearly as many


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

    def effective_terms(self, penalty: float) -> float:
        """The effective number of terms."""
        return float(self.squares @ self.inverse_diagonals(np.array([penalty]))[:, 0])

    def leading(self, penalty: float) -> np.ndarray:
        """The columns, less those of which a penalty near this one leaves almost nothing."""
        return self.columns[:, (self.squares > _SLIGHTEST * penalty) | (np.arange(len(self.squares)) == 0)]


def orthogonal_design(terms: np.ndarray, weights: np.ndarray) -> Design:
    """``terms`` is in single precision, and leaves out the intercept. It is centred in place."""
    weights = weights.astype(np.float32)
    terms -= weights @ terms / weights.sum()
    scaled = terms if (weights == 1).all() else terms * np.sqrt(weights)[:, None]
    axes = eigh(scaled.T @ scaled, driver="evd", overwrite_a=True, check_finite=False)[1]
    columns = np.empty((len(terms), terms.shape[1] + 1), np.float32)
    columns[:, 0] = 1
    np.matmul(terms, axes, out=columns[:, 1:])
    blocks = spans(len(columns), block_size(columns.shape[1], CACHED_ENTRIES))
    squares = np.sum([weights[block] @ columns[block] ** 2 for block in blocks], axis=0)
    return Design(columns, squares, weights, axes)


def ridge_coef(design: Design, targets: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Penalised least squares, (terms, penalties, outputs)."""
    moments = design.columns.T @ (design.weights[:, None] * targets).astype(np.float32)
    return design.inverse_diagonals(penalties)[:, :, None] * moments[:, None, :]


def leave_one_out(
    design: Design, targets: np.ndarray, penalties: np.ndarray, groups: np.ndarray | None = None
) -> np.ndarray:
    """What least squares without a row, or its whole group, predicts there, (rows, penalties, outputs)."""
    fitted = np.tensordot(design.columns, ridge_coef(design, targets, penalties), 1)
    inverses, weights = design.inverse_diagonals(penalties), design.weights
    blocks = spans(len(fitted), block_size(len(inverses), CACHED_ENTRIES))
    variances = np.concatenate([design.columns[block] ** 2 @ inverses for block in blocks])
    leverage = np.minimum(weights[:, None] * variances, 1 - 1e-4)[:, :, None]
    scores = (fitted - leverage * targets[:, None, :].astype(np.float32)) / (1 - leverage)
    if groups is not None:
        rows = np.bincount(groups)[groups] > 1  # often only a few copies whose labels differ
        columns, weights = design.columns[rows], weights[rows]
        for place, inverse in enumerate(inverses.T):
            derivatives = weights[:, None] * (fitted[rows, place] - targets[rows])
            shifts = left_out_shifts(columns * np.sqrt(inverse), derivatives, weights, groups[rows])
            scores[rows, place] = fitted[rows, place] + shifts
    return scores


def row_losses(predictions: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's weighted squared error, after the best rescaling of predictions into probabilities.

    It ranks as the error rate does, with far less noise, and it sees the order of the scores within a class.
    Two numbers are fitted for each column of ``predictions`` (rows, columns, outputs): a sharpness, and a
    ceiling that allows for flipped labels. A mean of 1 is no better than a coin.
    The result is (rows, columns).
    """
    outputs, weights = targets.shape[1], weights.astype(np.float32)
    truth = targets if outputs == 1 else (targets + 1) / 2 - 1 / outputs
    truth = (truth / np.linalg.norm(truth[0])).astype(np.float32).T[:, None, :]
    scores = np.ascontiguousarray(predictions.T, np.float32)  # sums over a short last axis are slow
    scores = scores if outputs == 1 else scores - scores.max(axis=0)
    best = np.repeat(weights[None], scores.shape[1], axis=0)
    for sharpness in _SHARPNESS:
        if outputs == 1:
            belief = np.tanh(sharpness * scores)
        else:
            odds = np.exp(np.maximum(2 * sharpness * scores, -30))
            belief = odds / odds.sum(axis=0) - 1 / outputs
        agreement, size = (belief * truth).sum(axis=0), (belief * belief).sum(axis=0)
        ceiling = (np.maximum(agreement @ weights, 0) / np.maximum(size @ weights, 1e-12))[:, None]
        losses = weights * (1 - 2 * ceiling * agreement + ceiling**2 * size)
        best = np.where((losses.sum(axis=1) < best.sum(axis=1))[:, None], losses, best)
    return best.T


def flip_rate(scores: np.ndarray, targets: np.ndarray) -> float:
    """The share of flipped labels, validated by the mistakes on the rows with the clearest scores.

    It is 0 if so many flips would give the rarest of several classes more rows than it has.
    """
    others = targets.shape[1] - 1
    possible = _CAUTION * others * (targets > 0).mean(axis=0).min() if others else 1.0
    if targets.shape[1] == 1:
        scores, targets = np.hstack([-scores, scores]), np.hstack([-targets, targets])
    surest = np.argsort(-scores.max(axis=1))[: int(_SUREST_SHARE * len(scores)) + 1]
    wrong = np.sum(targets[surest, scores[surest].argmax(axis=1)] < 0)
    rate = min(_CAUTION * (wrong - 1) / len(surest), _MOST_FLIPS)
    return round(float(rate), 3) if _FEWEST_FLIPS <= rate <= possible else 0.0
