"""The best polynomial in the sup norm on points of the line, by Remez's exchange.

Evenly spaced points pin down a polynomial of high degree only at themselves: between them it is huge.
So all the work is in Newton's basis, whose terms are at most 1 on the points. The exchange is ten times as
fast as a linear program, but a rough function or a high degree can take it beyond what float64 levels.
"""

from typing import cast

import numpy as np
from jaxtyping import Float
from scipy.linalg import solve_triangular

from ...integrate.mesh.panels import EPS
from ...polynomials import Basis
from ...polynomials.newton import Newton
from ..line.remez import exchanged
from ..witness import Masses

_GAP = 1e-11  # between the error and the bound, relative: the search ends here
_ROUNDED_GAP = 1e-8  # or here, if rounding sends it in a circle
_EXCHANGES = 30  # and one for each peak, if it has settled: a misplaced one passes the others one at a time
_SETTLED = 1e3  # times the function's size, an error is below this


def minimax_on_line(
    points: Float[np.ndarray, "n 1"], basis: Basis, terms: Float[np.ndarray, "n terms"], values: np.ndarray
) -> tuple[np.ndarray, Masses] | None:
    """The coefficients and the witness, if it converges. It tries a constant, and then Newton's nodes."""
    x, order = np.unique(basis.coordinates(points), return_index=True)
    points, terms, values, count = points[order], terms[order], values[order], terms.shape[1] + 1
    nodes = np.searchsorted(x, cast(Newton, basis.family).nodes[: min(count, len(x)), 0])
    if len(x) < count:
        coef = solve_triangular(terms[nodes, : len(x)], values[nodes], lower=True)
        return np.pad(coef, (0, count - 1 - len(x))), Masses.of(points, np.zeros(len(x)))
    alternating = (-1.0) ** np.arange(count)
    coef = np.eye(1, count - 1)[0] * (values.max() / 2 + values.min() / 2)
    reference, level, seen = np.sort(nodes), 0.0, set[bytes]()
    for exchange in range(_EXCHANGES + count):
        residual = values - terms @ coef
        error, rounding = abs(residual).max(), 8 * count**0.5 * EPS * abs(values).max()
        if exchange:  # rounding must not spoil the signs there
            residual[reference] = alternating * (level or 1e-300)
        higher = np.flatnonzero((abs(residual) >= abs(level)) & (residual != 0))
        peaks, heights = exchanged(higher, residual[higher], count)
        # By de la Vallee Poussin, no error is below the least of count heights that alternate.
        bound = abs(heights).min() if len(peaks) == count else 0.0
        is_circle = peaks.tobytes() in seen
        if error - bound <= (_ROUNDED_GAP if is_circle else _GAP) * error + rounding:
            logs = -np.log(abs(x[peaks, None] - x[peaks]) + np.eye(len(peaks))).sum(axis=1)
            # The witness is the divided difference on those points.
            return coef, Masses.of(points[peaks], np.sign(heights), logs - np.logaddexp.reduce(logs))
        if is_circle or (exchange >= _EXCHANGES and not error < _SETTLED * abs(values).max()):
            break
        reference = peaks if exchange else reference
        seen.add(reference.tobytes())
        try:
            solved = np.linalg.solve(np.column_stack([terms[reference], alternating]), values[reference])
        except np.linalg.LinAlgError:
            break
        coef, level = solved[:-1], solved[-1]
    return None
