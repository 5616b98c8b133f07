"""The mean distance from Eq. (3) to the smoothed concept, for the claims that bound it."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from flint import arb
from scipy.stats import t as student

from ...approximation.constructions.exact import Steps, reduction_slack, series_errors, steps_of, working_bits
from ...approximation.constructions.exp_taylor import signed_remainders, sufficient_terms
from ...concepts import Concept
from ...core import Estimate, Evidence
from ...core.balls import working_precision
from ...smoothing import taylor_parts
from ..engine.claim import NotApplicable, Quantity
from ..engine.parameters import SEED
from .cases import CONFIDENCE
from .remainder import far_bits, mean_taylor_error, require_few_terms

DRAWS = 256
LARGEST_FLOAT_ALPHA = 5.5
LINES = {"halfspace": Steps((0.2,), 1), "slab": Steps((-0.4, 0.5), -1)}


class Subject:
    """A concept in its own subspace, with its jumps if that is a line.

    ``strongest`` is the best evidence that can be had about it: jumps that a search found prove nothing.
    """

    def __init__(self, label: str, concept: Concept | Steps) -> None:
        self.label = label
        self.concept: Concept | None = None
        self.steps: Steps | None = None
        self.strongest: Evidence = "certified"
        if isinstance(concept, Steps):
            self.steps = concept
            return
        self.concept = concept.reduce()[0]
        if self.concept.dim == 1:
            self.steps = steps_of(self.concept)._replace(slack=reduction_slack(concept))
            self.strongest = "numerical" if self.concept.resolution else "certified"

    @property
    def method(self) -> str:
        if self.steps is None:
            return f"{DRAWS} draws of z and of x on the sphere, with Eq. (3) in float64."
        searched = " The concept's jumps come from a search, which can miss a thin or distant piece."
        return "Eq. (3) in ball arithmetic at x = R and -R, with the mean over z enclosed cell by cell." + (
            "" if self.strongest == "certified" else searched
        )

    def at_radius(self, alpha: float, rho: float, terms: int, seed: int) -> Quantity:
        """E_z |p_z(x) - T_rho f_x(z)| at |x| = alpha rho: the worse end of a line, or the sphere's mean."""
        if self.steps is None:
            assert self.concept is not None
            normal = np.random.default_rng([seed, 1]).standard_normal((DRAWS, self.concept.dim))
            return self.over(
                alpha * rho * normal / np.linalg.norm(normal, axis=1, keepdims=True), rho, terms, seed
            )
        first, second = (mean_taylor_error(self.steps, end, rho, terms) for end in (alpha, -alpha))
        with working_precision(256 + far_bits(self.steps)):
            return first.max(second)

    def over(self, points: np.ndarray, rho: float, terms: int, seed: int) -> Estimate:
        """The mean over z and over x, from independent ``points`` x."""
        centers = math.sqrt(1 - rho**2) * np.random.default_rng(seed).standard_normal(points.shape)
        alpha = float(np.linalg.norm(points, axis=1).max()) / rho
        if self.steps is None:
            assert self.concept is not None
            gaps, errors = _float_gaps(self.concept, centers, rho, points, terms, alpha, seed)
        else:
            gaps, errors = _ball_gaps(self.steps._replace(slack=0.0), centers, rho, points, terms, alpha)
        spread = student.ppf((1 + CONFIDENCE) / 2, len(gaps) - 1) * gaps.std(ddof=1) / math.sqrt(len(gaps))
        return Estimate.around(gaps.mean(), spread + errors.mean(), "statistical", CONFIDENCE)


def subjects(own: Concept | None) -> Sequence[Subject]:
    if own is None:
        return [Subject(*item) for item in LINES.items()]
    return [Subject(type(own).__name__, own)]


def _draws_nothing(arguments: Mapping[str, Any]) -> bool:
    own = arguments["concept"]
    return arguments.get("marginal") is None and (own is None or own.intrinsic_dim == 1)


GAP_SEED = SEED.idle("for a concept of one variable, which needs no sampling", _draws_nothing)


def _ball_gaps(
    steps: Steps, centers: np.ndarray, rho: float, points: np.ndarray, terms: int, alpha: float
) -> np.ndarray:
    require_few_terms(terms)
    with working_precision(working_bits(alpha)):
        gaps = [
            abs(series_errors("taylor", steps, arb(center), rho, [x], terms)[0][-1])
            for center, x in zip(centers[:, 0].tolist(), points[:, 0].tolist(), strict=True)
        ]
        return np.array([(float(gap), float(gap.rad())) for gap in gaps]).T


def _float_gaps(
    f: Concept, centers: np.ndarray, rho: float, points: np.ndarray, terms: int, alpha: float, seed: int
) -> np.ndarray:
    """The difference is -sum_n g_n (1 - W_(m-n)), so only the parts that matter bring in their errors."""
    require_few_terms(terms)
    if alpha > LARGEST_FLOAT_ALPHA:
        raise NotApplicable(
            f"|x| / rho is {alpha:.3g}: beyond {LARGEST_FLOAT_ALPHA}, Eq. (3) needs ball arithmetic, which "
            "takes concepts of intrinsic dimension 1"
        )
    count = 64 * math.ceil(max(terms + 16, sufficient_terms(alpha, 1e-12)) / 64)
    try:
        parts = taylor_parts(f, centers, rho, points / rho, count, samples=1024, seed=seed)
    except ValueError as error:
        raise NotApplicable(str(error)) from None
    weights = np.ones((len(points), count))
    weights[:, :terms] = np.asarray(_remainders(np.sum(points**2, axis=1) / rho**2, count))[
        :, terms - 1 :: -1
    ]
    gaps = abs(np.sum(np.asarray(parts.value) * weights, axis=1))
    return np.stack([gaps, np.sum(np.asarray(parts.error) * abs(weights), axis=1)])


@functools.partial(jax.jit, static_argnums=1)
def _remainders(variances: jax.Array, count: int) -> jax.Array:
    return jax.vmap(lambda variance: signed_remainders(variance, count))(variances)
