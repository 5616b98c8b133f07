"""The cut that turns a polynomial into the classifier with the fewest training errors."""

import numpy as np

_RESOLUTION = 2.0**-20  # closer values differ by the solver's rounding, and no cut may separate them


def best_threshold(values: np.ndarray, signs: np.ndarray, weights: np.ndarray | None) -> float:
    """The t that minimises the weighted errors of sign(values - t): among equals, the one nearest to 0."""
    levels, level_of = np.unique(np.round(values / _RESOLUTION), return_inverse=True)
    levels *= _RESOLUTION
    cuts = (np.append(levels[0] - 2, levels) + np.append(levels, levels[-1] + 2)) / 2
    signed = signs if weights is None else signs * weights
    extra_errors = np.append(0.0, np.cumsum(np.bincount(level_of, signed)))
    best = cuts[extra_errors <= extra_errors.min() + 1e-12 * np.abs(signed).sum()]
    return float(best[np.abs(best).argmin()])
