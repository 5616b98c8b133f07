"""Proved bounds on |p_z(x) - T_rho f_x(z)| for |x| <= alpha rho. They hold for every concept and every z."""

import math
from typing import Any, Literal, get_args

import numpy as np
from scipy.special import betaln, gammainc, gammaln, xlogy

from ...core import in_float64, require
from .exp_taylor import exp_taylor_error, sufficient_terms

Method = Literal["taylor", "hermite", "chebyshev"]
METHODS: tuple[Method, ...] = get_args(Method)


def check_method(method: str) -> None:
    require(method in METHODS, f"method must be one of {', '.join(METHODS)}, not {method!r}")


@in_float64
def proved_error(method: Method, alpha: Any, degree: Any, dim: int = 1) -> np.ndarray:
    """The bound at a degree; ``alpha`` and ``degree`` broadcast. Only Chebyshev's depends on ``dim``."""
    check_method(method)
    alpha, degree = np.asarray(alpha, float), np.asarray(degree)
    if method == "taylor":  # Eq. (4); the error grows with alpha, so the edge is the worst point
        return np.asarray(exp_taylor_error(alpha, degree // 2 + 1))
    log_error = _log_hermite(alpha, degree) if method == "hermite" else _log_chebyshev(alpha, degree, dim)
    with np.errstate(over="ignore"):
        return np.exp(log_error)


def proved_degree(method: Method, alpha: float, eps: float, dim: int = 1) -> int:
    """The least degree at which the bound is at most ``eps``; for Eq. (3), from the repaired Lemma 14."""
    check_method(method)
    if method == "taylor":
        return 2 * (int(sufficient_terms(alpha, eps)) - 1)
    short, enough = -1, 0
    while proved_error(method, alpha, float(enough), dim) > eps:
        short, enough = enough, 2 * enough + 1
    while enough - short > 1:
        middle = (short + enough) // 2
        reached = proved_error(method, alpha, float(middle), dim) <= eps
        short, enough = (short, middle) if reached else (middle, enough)
    return enough


def _log_hermite(alpha: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """Half the log of sum_{n > degree} alpha^(2n) / n!, the squared L2 error of the Hermite kernel."""
    rate, first = alpha**2, degree + 1.0
    tail = gammainc(first, rate)  # P[Poisson(rate) > degree]; where it underflows, sum a geometric majorant
    with np.errstate(divide="ignore", invalid="ignore"):
        majorant = xlogy(first, rate) - gammaln(first + 1) - np.log1p(-rate / (first + 1))
        majorant += 4 * np.finfo(float).eps * (rate + gammaln(first + 1))  # its large terms cancel
        return np.where(tail > 1e-290, rate + np.log(tail), majorant) / 2


def _log_chebyshev(alpha: np.ndarray, degree: np.ndarray, dim: int) -> np.ndarray:
    """Bernstein's bound on the best ellipse, of radius r = e^s, from |G(a + ib)| <= exp(|b|^2 / 2).

    A coefficient of total degree j is at most 2^dim exp(dim alpha^2 sinh(s)^2 / 2) r^-j, and the sum of r^-j
    over the terms left out is at most binom(degree + dim, dim - 1) r^-(degree + 1) (1 - 1/r)^-dim.
    """
    first = degree + 1.0
    low, high = np.broadcast_arrays(-60.0, math.log(300.0), alpha, degree)[:2]
    for _ in range(48):  # the exponent is convex in s: bisect its slope in log s
        middle = (low + high) / 2
        s = np.exp(middle)
        falling = dim * alpha**2 * np.sinh(2 * s) / 2 < first + dim / np.expm1(s)
        low, high = np.where(falling, middle, low), np.where(falling, high, middle)
    count = -betaln(first + 1, dim) - np.log(first + dim)
    return dim * (math.log(2) + (alpha * np.sinh(s)) ** 2 / 2 - np.log(-np.expm1(-s))) - first * s + count
