"""Where a fit is drawn, and its values there."""

from typing import TYPE_CHECKING

import numpy as np

from ..measures.law import Law
from ..measures.probed import distribution
from .host import OnHost
from .targets import Fit, values_of
from .witness import Masses, Missing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OUTSIDE = 5e-4  # the mass left out of the picture in an unbounded tail on the line
_SHOWN_SHARE = 0.4  # of an unbounded law's extent, in the plane: about 3.8 deviations of a Gaussian
_ON_LINE, _ON_AXIS = 4096, 128  # points


def draw(fn: OnHost, law: Law, fit: Fit, ax: "Axes | None") -> "Axes":
    """The picture, in the coordinates of the fit. Above two, it is the slice along the first two."""
    from ..plots.approximation import plot_in_plane, plot_on_line

    x = _points(law, fit)
    inside = law.discrete or law.dim == 1 or not law.bounded or np.sum(law.standard(x) ** 2, axis=-1) <= 1
    function = fn.unchecked(x)
    function = np.where(np.isfinite(function) & np.all(fn.on_support(x) == x, axis=-1), function, np.nan)
    polynomial = values_of(fit.polynomial, x)
    values = {"function": function, "polynomial": polynomial, "residual": function - polynomial}
    at_points = dict.fromkeys([*values, "witness"], x[:, 0]) if law.discrete else {}
    if isinstance(fit.witness, Masses) and law.dim == 1:
        shown = (x.min() <= fit.witness.points[:, 0]) & (fit.witness.points[:, 0] <= x.max())
        values["witness"], at_points["witness"] = fit.witness.weights[shown], fit.witness.points[shown, 0]
    elif fit.witness and not isinstance(fit.witness, Missing):
        values["witness"] = fit.witness(x)
    if law.dim == 1:
        return plot_on_line(x[:, 0], values, at_points, ax)
    return plot_in_plane(x, {name: np.where(inside, y, np.nan) for name, y in values.items()}, ax)


def _points(law: Law, fit: Fit) -> np.ndarray:
    if law.discrete:
        return law.points
    if law.dim == 1:
        places, below = distribution(law)
        low, high = np.interp([_OUTSIDE, 1 - _OUTSIDE], below, places)
        near = abs(np.subtract(law.ends, [low, high])) < (high - low) / 4
        low, high = np.where(near, law.ends, [low, high])
        own = fit.points[(low < fit.points) & (fit.points < high)]  # these crowd around thin features
        return np.union1d(np.linspace(low, high, _ON_LINE), own)[:, None]
    axis = np.linspace(-1, 1, _ON_AXIS) * law.radius(0) * (1.0 if law.bounded else _SHOWN_SHARE)
    plane = np.stack(np.meshgrid(axis, axis), axis=-1) @ np.eye(2, law.dim)
    return law.center + law.scale * plane
