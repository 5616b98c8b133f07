"""The derivatives of a fit in the parameters of its function and its marginal, on the host.

Nothing is solved again: a `Response` says how the fit answers a change. Where the function is continuous,
autodiff gives that change. The motion of jumps adds to it, and the host's law needs differences.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import PyTree

from ...core import require
from ...integrate.mesh.survey import spacing
from ...measures import Density
from ...polynomials import Family
from ...polynomials.compact import CompactPolynomial
from ..fitter import Fitter
from ..space.tiling import SETTINGS
from ..targets import Fit, basis_for
from .bases import basis_in, coefficients_in, packed
from .differences import Differences, Entry
from .jumps import derivatives_by_jumps
from .leaves import derivatives_by_leaves
from .optimality import Response, response_of

MAX_DIFFERENCES = 500  # each costs a search for every peak, or an integral
_DUALITY_GAP = (
    0.01  # on the line, a dual function that proves less than this near the error gives no derivative
)
_LAYER_FLOATS = 1e5  # a smoothed jump must span this many floats for its derivative to be integrated
_LAYER_SHARE = 0.1  # and in several dimensions, this share of the sample's resolution
_LAYER_TOLERANCES = 10  # or, where tiles follow the boundary, this many times their tolerance
_SEEN = 10  # in several dimensions, a concept's error must be this many times what the sample could miss


class Moving(NamedTuple):
    """What is differentiated: the leaves of the function in ``mask``, their entries, and the marginal's."""

    mask: PyTree[bool]
    of_function: list[Entry]
    of_marginal: list[Entry]


def derivatives(fitter: Fitter, fit: Fit, moving: Moving, family: Family | None) -> np.ndarray:
    """For each parameter, a column of derivatives: the error's, and the packed polynomial's in ``family``."""
    law, p, first = fitter.law, fit.polynomial, len(moving.of_function)
    table = np.zeros((1 + (p.degree + 3) * bool(family), first + len(moving.of_marginal)))
    if not (law.discrete or fitter.has_formula(p.degree)) and _is_too_coarse(fitter, fit, law):
        return table * np.nan
    if isinstance(p, CompactPolynomial):
        return derivatives_by_leaves(fitter, fit, moving.of_function)[None]
    response = response_of(fitter, fit, family is not None)
    rows = np.zeros((len(response.matrix), table.shape[1]))
    if moving.of_function:
        rows[:, :first] = _in_function(fitter, fit, response, moving)
    require(
        len(moving.of_marginal) <= MAX_DIFFERENCES, f"a marginal may move in {MAX_DIFFERENCES} parameters"
    )
    for column, parameter in enumerate(moving.of_marginal, first):
        if np.isfinite(parameter.value) and not law.discrete:
            differences = Differences(fitter.fn, fit, law, fitter.norm, response)
            rows[:, column] = differences.in_law(parameter)
            if family:  # the basis follows the law
                table[1:, column] = differences.rates(
                    lambda fn: packed(p, basis_in(family, basis_for(fn.law, fitter.norm), p.degree)),
                    parameter,
                    1.0,
                )
    table[0] = rows[0]
    if family:
        basis = basis_in(family, p.basis, p.degree)
        table[3:] += np.transpose([coefficients_in(basis, column, p.basis) for column in rows[1:].T])
    return table


def _in_function(fitter: Fitter, fit: Fit, response: Response, moving: Moving) -> np.ndarray:
    law, blurred, parameters = fitter.law, fitter.fn.blurred, moving.of_function
    rows = np.array([fitter.fn.gradient(response.points, row, moving.mask) for row in response.matrix])
    if law.discrete or blurred.noise > 0:
        return rows
    if fitter.norm == "sup":
        require(
            len(parameters) <= MAX_DIFFERENCES, f"peaks are followed in at most {MAX_DIFFERENCES} parameters"
        )
        differences = Differences(fitter.fn, fit, law, fitter.norm, response)
        for column, parameter in enumerate(parameters):
            if np.isfinite(parameter.value):
                rows[:, column] = differences.at_peaks(parameter)
    else:
        rows += derivatives_by_jumps(fitter, fit, response, moving.mask)
    for column, parameter in enumerate(parameters):
        if fitter.fn.is_sign and parameter.value == 0 and parameter.nudged(1e-6)[1].blurred.noise > 0:
            rows[:, column] = np.nan  # one-sided, at a noise of 0
    return rows


def _is_too_coarse(fitter: Fitter, fit: Fit, law: Density) -> bool:
    """Whether the fit is too coarse for its dual function to give a derivative."""
    blurred, error = fitter.fn.blurred, fit.error
    if law.dim == 1:
        floats = spacing(fitter.fn.layers).max(initial=0.0)
        unproved = error.low - fit.lower_bound > _DUALITY_GAP * error.value + 2 * error.error
        return bool(unproved or 0 < blurred.noise < _LAYER_FLOATS * floats)
    if fitter.walls:
        return 0 < blurred.noise < _LAYER_TOLERANCES * SETTINGS[law.dim].tolerance / fitter.effort * law.scale
    faint = fitter.fn.blur < fit.resolution and error.value < _SEEN * error.error
    return fit.constant or faint or 0 < blurred.noise < _LAYER_SHARE * fit.resolution
