"""Corollary 6: intersections of halfspaces with a margin."""

import numpy as np

from ...concepts import Box
from ...smoothing import boundary_distance
from ..engine import Findings, NotApplicable, single
from ..support.cases import count_facets
from ..support.learner import ROWS, Run, Source, bounded_source, learning_findings, target

MOST_ROUNDS = 10


def findings(run: Run, margin: float = single(0.05, within="(0, 1)"), rows: int = ROWS) -> Findings:
    f = target(run.own, Box([-0.6, -0.55], [0.6, 0.7]), dim=30)
    facets, source = count_facets(f), bounded_source(f, run.own.marginal)

    def draw_beyond_margin(n: int, seed: int) -> np.ndarray:
        kept = np.empty((0, f.dim))
        for attempt in range(MOST_ROUNDS):
            points = np.asarray(source.draw(n, seed * MOST_ROUNDS + attempt))
            kept = np.vstack([kept, points[boundary_distance(f, points, with_error=True).low > margin]])
            if len(kept) >= n:
                return kept[:n]
        raise NotApplicable(f"under 1/{MOST_ROUNDS} of the marginal lies beyond the margin {margin:g}")

    about = f"{source.about}, kept farther than {margin:g} from the boundary of {facets} halfspaces"
    size = "k^poly(log k / (gamma eps)) log(1/delta)"
    return learning_findings(run, f, Source(draw_beyond_margin, about), "margin-opt", size, rows)
