"""Where a concept jumps along lines, on the host."""

from typing import Any

import jax
import numpy as np

from ..concepts import Ball, Box, Concept, Parity
from ..concepts.embedded import Projected
from ..concepts.located import Located
from ..core import require

SPAN = 16.0  # a concept with no closed form is searched for |t| up to this


def line_jumps(
    f: Concept, origin: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(start, times, jumps) with f(origin + t steps[i]) = start[i] + sum_j jumps[i, j] [t > times[i, j]].

    Unused jumps are 0. Times may be infinite.
    """
    if isinstance(f, Projected):
        inner, frame = f._inner()
        return line_jumps(inner, np.asarray(frame) @ origin, steps @ np.asarray(frame).T)
    if isinstance(f, Located):
        start, times, jumps = map(np.asarray, _search(f, origin, steps))
        require(
            ~np.isnan(start), "the concept is not +-1, or jumps more often than its option crossings= allows"
        )
        return start, times, jumps
    f, steps = jax.tree.map(np.asarray, f), np.where(steps == 0, 1e-300, steps)
    if isinstance(f, Parity):
        start, times = np.prod(-np.sign(steps), axis=1), np.sort((f.center - origin) / steps, axis=1)
        return start, times, -2 * start[:, None] * (-1.0) ** np.arange(f.dim)
    if isinstance(f, Box):
        ends = np.sort([(f.low - origin) / steps, (f.high - origin) / steps], axis=0)
        enter, leave = ends[0].max(axis=1), ends[1].min(axis=1)
    elif isinstance(f, Ball):
        gap, square = f.center - origin, np.sum(steps**2, axis=1)
        middle = steps @ gap / square
        miss = np.sum((middle[:, None] * steps - gap) ** 2, axis=1)
        half = np.sqrt(np.maximum(f.radius**2 - miss, 0) / square)
        enter, leave = middle - half, middle + half
    else:
        raise ValueError(f"the jumps of a {type(f).__name__} cannot be located: wrap it in a CustomConcept")
    return -np.ones(len(steps)), np.stack([enter, leave], axis=1), np.outer(enter < leave, [2.0, -2.0])


@jax.jit
def _search(f: Located, origin: jax.Array, steps: jax.Array) -> Any:
    local, point = f._local(origin)
    return jax.vmap(lambda step: local._crossings(point, step, None))(steps)
