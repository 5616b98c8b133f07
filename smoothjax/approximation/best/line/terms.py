"""The terms of a basis on the line, far out in a tail, where they overflow and the density underflows."""

import numpy as np

from ....polynomials import Basis

_UNDERFLOW = -700.0  # the log of about the smallest float
_NOTHING = -1e6  # stands for the log of 0


def weighted_terms(basis: Basis, x: np.ndarray, degree: int, log_weight: np.ndarray) -> np.ndarray:
    """Each term at the numbers ``x``, times the weight there, along a new last axis."""
    log_weight = np.maximum(log_weight, _NOTHING)
    shift = np.where(log_weight < _UNDERFLOW, log_weight / np.log(2), 0).astype(np.int32)
    mantissas, exponents = _split_terms(basis, x, degree, np.exp(log_weight - shift * np.log(2)))
    return np.ldexp(mantissas, exponents + shift[..., None], order="C")


def unit_terms(basis: Basis, x: np.ndarray, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """The terms at each number, scaled to length 1, and the factor that did it, which may underflow to 0."""
    mantissas, exponents = _split_terms(basis, x, degree, np.ones(x.shape))
    top = exponents.max(axis=-1)
    terms = np.ldexp(mantissas, exponents - top[..., None])
    length = np.linalg.norm(terms, axis=-1)
    return terms / length[..., None], np.ldexp(1 / length, -top)


def _split_terms(
    basis: Basis, x: np.ndarray, degree: int, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """``start`` times the terms, as mantissas and powers of two: the recurrence is rescaled at each step."""
    t = basis.coordinates(x[..., None])[..., 0]
    mantissas, exponents = np.empty((degree + 1, *x.shape)), np.empty((degree + 1, *x.shape), np.int32)
    previous, (mantissas[0], exponents[0]) = np.zeros(x.shape), np.frexp(start)
    for j, (down, same, up) in enumerate(zip(*basis.family.steps(degree), strict=True)):
        following = ((t - same) * mantissas[j] - down * previous) / up
        shift = np.frexp(abs(following) + abs(mantissas[j]))[1]
        previous, mantissas[j + 1] = np.ldexp(mantissas[j], -shift), np.ldexp(following, -shift)
        exponents[j + 1] = exponents[j] + shift
    return np.moveaxis(mantissas, 0, -1), np.moveaxis(exponents, 0, -1)
