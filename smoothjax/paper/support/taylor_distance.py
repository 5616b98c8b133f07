"""The mean distance from Eq. (3) to the smoothed concept, for the claims that bound it."""

import math
from dataclasses import dataclass, field

import jax
import numpy as np
from flint import arb

from ...checks import NotApplicable, Quantity, Settings, applies, random_seed
from ...concepts import Concept, Halfspace
from ...core import Estimate, Evidence
from ...core.arb_numbers import working_precision
from ...smoothing.taylor import LARGEST_SAMPLED_ALPHA, taylor_parts
from ..constructions.exact import StepFunction, reduction_slack, series_errors, steps_of, working_bits
from ..constructions.exp_taylor import signed_remainders, sufficient_terms
from .cases import GALLERY, mean_estimate, on_sphere
from .remainder import far_bits, mean_taylor_error, require_few_terms

DRAWS = 256
LARGEST_FLOAT_ALPHA = 5.5
_remainders = jax.jit(jax.vmap(signed_remainders, (0, None)), static_argnums=1)
ON_THE_LINE = {"halfspace": Halfspace([1.0], 0.2), "slab": GALLERY["slab"]}  # their jumps are exact floats


@dataclass(frozen=True)
class Subject:
    """A concept in its own subspace, with its jumps if that is a line."""

    label: str
    concept: Concept
    steps: StepFunction | None
    _parts: dict[tuple, Estimate] = field(default_factory=dict)

    @property
    def strongest(self) -> Evidence:
        """The best evidence that can be had about it: jumps that a search found prove nothing."""
        return "numerical" if self.concept.resolution else "certified"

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
            directions = on_sphere(DRAWS, self.concept.dim, np.random.default_rng([seed, 1]))
            return self.over(alpha * rho * directions, rho, terms, seed)
        first, second = (mean_taylor_error(self.steps, end, rho, terms) for end in (alpha, -alpha))
        with working_precision(256 + far_bits(self.steps)):
            return first.max(second)

    def over(self, points: np.ndarray, rho: float, terms: int, seed: int) -> Estimate:
        """The mean over z and over x, from independent ``points`` x."""
        centers = math.sqrt(1 - rho**2) * np.random.default_rng(seed).standard_normal(points.shape)
        alpha = float(np.linalg.norm(points, axis=1).max()) / rho
        if self.steps is None:
            distances, errors = self._float_distances(centers, rho, points, terms, alpha, seed)
        else:
            distances, errors = _ball_distances(
                self.steps._replace(slack=0.0), centers, rho, points, terms, alpha
            )
        mean = mean_estimate(distances)
        return mean.widened(errors.mean())

    def _float_distances(
        self, centers: np.ndarray, rho: float, points: np.ndarray, terms: int, alpha: float, seed: int
    ) -> np.ndarray:
        """The difference is -sum_n g_n (1 - W_(m-n)), so only the parts that matter bring in their errors."""
        require_few_terms(terms)
        applies(
            alpha <= LARGEST_FLOAT_ALPHA,
            f"|x| / rho is {alpha:.3g}: beyond {LARGEST_FLOAT_ALPHA}, Eq. (3) needs ball arithmetic, which "
            "takes concepts of intrinsic dimension 1",
        )
        count = 64 * math.ceil(max(terms + 16, int(sufficient_terms(alpha, 1e-12))) / 64)
        # Sampled parts are nearly all the work. Being homogeneous, one set serves every radius and degree.
        scale = alpha if self.concept.sampled_dim("parts") and 0 < alpha <= LARGEST_SAMPLED_ALPHA else 1.0
        u = points / (rho * scale)
        if (key := (u.astype(np.float32).tobytes(), rho, count, seed)) not in self._parts:
            try:
                self._parts[key] = taylor_parts(self.concept, centers, rho, u, count, samples=1024, seed=seed)
            except ValueError as error:
                raise NotApplicable(str(error)) from None
        parts = self._parts[key]
        weights = np.ones((len(points), count))
        remainders = np.asarray(_remainders(np.sum(points**2, axis=1) / rho**2, count))
        weights[:, :terms] = remainders[:, terms - 1 :: -1]
        weights *= scale ** np.arange(count)
        distances = abs(np.sum(np.asarray(parts.value) * weights, axis=1))
        return np.stack([distances, np.sum(np.asarray(parts.error) * abs(weights), axis=1)])


def subjects(own: Concept | None) -> list[Subject]:
    if not own:
        return [Subject(label, f, steps_of(f)) for label, f in ON_THE_LINE.items()]
    f = own.reduce()[0]
    return [
        Subject(
            type(own).__name__, f, steps_of(f)._replace(slack=reduction_slack(own)) if f.dim == 1 else None
        )
    ]


def _draws_nothing(arguments: Settings) -> bool:
    own = arguments["concept"]
    return arguments.get("marginal") is None and (own is None or own.intrinsic_dim == 1)


DISTANCE_SEED = random_seed(("for a concept of one variable, which needs no sampling", _draws_nothing))


def _ball_distances(
    steps: StepFunction, centers: np.ndarray, rho: float, points: np.ndarray, terms: int, alpha: float
) -> np.ndarray:
    require_few_terms(terms)
    with working_precision(working_bits(alpha)):
        distances = [
            abs(series_errors("taylor", steps, arb(center), rho, [x], terms)[0][-1])
            for center, x in zip(centers[:, 0].tolist(), points[:, 0].tolist(), strict=True)
        ]
        return np.array([(float(distance), float(distance.rad())) for distance in distances]).T
