"""Newton's form, in which a polynomial keeps its digits on weighted points.

The orthonormal polynomials of such points cannot be evaluated by their recurrence: it is unstable at an
outlier, and at every light point once the degree nears the number of points. A product of differences is
exact to a few roundings everywhere, and with Leja's nodes its terms are nearly as independent.
"""

from typing import NoReturn

import numpy as np
from jaxtyping import Float

from ..core import namespace
from ..core.types import AnyArray
from .families import Family, RecurrenceWeights


class Newton(Family):
    """p_0 = 1 and p_(j+1) = p_j (t - nodes[j]) / divisors[j], with a column for each coordinate.

    The two arrays are leaves, so other points compile nothing new. Beyond them, the factor is t.
    """

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, nodes: Float[AnyArray, "count rank"], divisors: Float[AnyArray, "count rank"]) -> None:
        self.nodes, self.divisors = nodes, divisors

    @classmethod
    def leja(cls, t: Float[np.ndarray, "n rank"], logs: np.ndarray, power: float, count: int) -> "Newton":
        """On each axis, each node is the coordinate at which weight^power times the last term is largest.

        The weights are given by their ``logs``, since one that underflows matters at a high degree.
        """
        columns = [_leja(column, logs, power, count) for column in t.T]
        return cls(*np.stack(columns, axis=-1))

    def _flatten(self) -> tuple[tuple, None]:
        return (self.nodes, self.divisors), None

    @classmethod
    def _unflatten(cls, static: object, leaves: tuple) -> "Newton":
        return cls(*leaves)

    def steps(self, count: int) -> RecurrenceWeights:
        """With shape (count, rank, 1): `values` takes the coordinates along the second last axis."""
        xp = namespace(self)
        missing = (0, max(count - len(self.nodes), 0)), (0, 0)
        same = xp.pad(self.nodes, missing)[:count, :, None]
        up = xp.pad(self.divisors, missing, constant_values=1)[:count, :, None]
        return 0 * up, same, up

    def recurrence(self, count: int) -> NoReturn:
        raise ValueError("Newton's polynomials are not orthonormal; convert to a basis such as Legendre's")

    def gauss(self, count: int) -> NoReturn:
        self.recurrence(count)


def _leja(t: np.ndarray, log_weights: np.ndarray, power: float, count: int) -> np.ndarray:
    """The nodes and the divisors of one axis. Once every value is a node, the last is repeated."""
    order = np.argsort(t)
    t, starts = np.unique(t[order], return_index=True)
    logs = np.logaddexp.reduceat(log_weights[order], starts)
    below = np.cumsum(np.exp(logs - logs.max()))
    logs = power * (logs - logs.max())
    logs[np.searchsorted(below, below[-1] / 2)] += np.log(2)  # among near equals, start mid-way
    table = np.ones((2, count))
    for j in range(min(count, len(t))):
        table[0, j:] = node = t[logs.argmax()]
        with np.errstate(divide="ignore"):
            logs += np.log(abs(t - node))
        table[1, j] = np.exp(logs.max()) or 1.0
        logs -= np.log(table[1, j])
    return table
