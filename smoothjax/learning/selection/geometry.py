"""Recipes for the coordinates in which a polynomial is fitted, and their projections on a sample."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from ...core.blocks import block_size, spans
from ..data.inputs import Dataset
from ..features.feature_map import SPAN_TOLERANCE, Form, center_and_spread, project
from ..features.kernel import cluster_landmarks, gradient_in_t, lift, orthonormal_span, power
from ..features.piecewise import PiecewiseLinear, boxes, linear_splines
from ..features.scaling import Scaling, Warp, fit_warp
from ..features.subspace import Subspaces, matrix_power, whitener
from .validation import CACHED_ENTRIES, orthogonal_design, ridge_coef


class Stretch(NamedTuple):
    """One step of metric learning: stretch the directions along which a fit in ``form`` varies most."""

    form: Form
    diagonal: bool


class Geometry(NamedTuple):
    """Scale the features; then either learn a subspace, or whiten and stretch."""

    scaling: Scaling = "robust"
    whiten: bool = False
    stretches: tuple[Stretch, ...] = ()
    subspace: int = 0
    parity: int = 0  # how many of its directions start together

    @property
    def uses_labels(self) -> bool:
        return bool(self.subspace or self.stretches)

    @property
    def origin(self) -> str | None:
        """The name of its projection in a model's settings."""
        if self.uses_labels:
            return "subspace" if self.subspace else "metric"
        return "whitened" if self.whiten else None


class Kernels:
    """The terms of ``build_features`` at some points, for kernels of any degree and width."""

    def __init__(self, points: np.ndarray, form: Form, seed: int) -> None:
        center, spread = center_and_spread(points)
        self._points = (points - center) / (np.hypot.reduce(spread) or 1)
        self._landmarks = cluster_landmarks(self._points, form.landmarks or 0, np.random.default_rng(seed))

    def terms(self, form: Form) -> np.ndarray:
        """Each with a penalty of 1, in single precision."""
        scale, landmarks, mixing = self._span(form)
        terms = np.empty((len(self._points), len(landmarks)), np.float32)
        for span in spans(len(terms), block_size(len(landmarks), CACHED_ENTRIES)):
            points = self._points[span]  # to lift wide rows would cost more than the product
            cosines = points @ (scale * landmarks[:, 1:].T) + landmarks[:, 0]
            cosines /= np.sqrt(1 + scale**2 * np.vecdot(points, points))[:, None]
            terms[span] = power(cosines, form.degree)
        return np.asarray(blas.strmm(1.0, mixing, terms.T, trans_a=True, overwrite_b=True).T)

    def gradient_products(self, form: Form, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The sum over the points of grad p grad p^T, for the least-squares polynomial p."""
        scale, landmarks, mixing = self._span(form)
        design = orthogonal_design(self.terms(form), weights)
        coef = mixing @ design.axes @ ridge_coef(design, targets, np.array([form.penalty]))[1:, 0]
        lifted = lift(np.multiply(scale, self._points, order="F"))
        lower = power(lifted @ landmarks.T, form.degree - 1)
        gradients = (gradient_in_t(lifted, landmarks * own[:, None], lower) for own in coef.T)
        return np.asarray(sum((gradient.T * weights) @ gradient for gradient in gradients))

    def _span(self, form: Form) -> tuple[float, np.ndarray, np.ndarray]:
        """The factor from points to t, the lifted landmarks that span the rest, and their mixing."""
        scale = 1 / (form.width * form.degree**0.5)
        landmarks = lift(scale * self._landmarks)
        kept, mixing = orthonormal_span(landmarks, form.degree, SPAN_TOLERANCE)
        return scale, landmarks[kept], mixing


class Projections:
    """Carries out recipes on one sample, remembering the steps that they share.

    ``spare`` rows help to find where a subspace starts. ``warp`` may come from another sample.
    """

    def __init__(
        self, sample: Dataset, seed: int, spare: Dataset, warp: Callable[[Scaling], Warp] | None = None
    ) -> None:
        X = np.asarray(sample.X, np.float64)
        self.warp = warp = warp or functools.cache(functools.partial(fit_warp, X))
        self.points = points = functools.cache(lambda scaling: warp(scaling)(X))
        self._labels = labels = sample.targets(), sample.unit_weights()
        self._splines = functools.cache(lambda scaling: linear_splines(points(scaling)))
        self._boxes = functools.cache(lambda scaling, count: boxes(points(scaling), *labels, count))
        self._sample, self._spare, self._seed = sample, spare, seed
        self._frames: dict[Geometry, np.ndarray] = {}
        self._products: dict[tuple[Geometry, Form], np.ndarray] = {}
        self._subspaces: dict[Scaling, Subspaces] = {}

    def piecewise(self, form: Form, points: np.ndarray) -> np.ndarray:
        """The splines and boxes of a form at these scaled rows, each with a penalty of 1."""
        terms = self._splines(form.scaling) | (self._boxes(form.scaling, form.boxes) if form.boxes else {})
        scales = np.sqrt(form.bend / np.array(list(terms.values()), np.float32))
        return PiecewiseLinear.of(terms)(np.asfortranarray(points, np.float32)) * scales

    def frame(self, geometry: Geometry) -> np.ndarray | None:
        if geometry.origin and geometry not in self._frames:
            points = self.points(geometry.scaling)
            if geometry.subspace:
                subspaces = self.subspaces(geometry.scaling)
                self._frames[geometry] = subspaces.frame(geometry.subspace, geometry.parity)
            elif geometry.stretches:
                self._frames[geometry] = self._stretch(points, geometry)
            else:
                self._frames[geometry] = whitener(points - points.mean(axis=0))
        return self._frames.get(geometry)

    def subspaces(self, scaling: Scaling) -> Subspaces:
        if scaling not in self._subspaces:
            own, spare = self._sample, self._spare
            both = own._replace(
                X=np.vstack([self.points(scaling), self.warp(scaling)(np.asarray(spare.X, np.float64))]),
                codes=np.append(own.codes, spare.codes),
                weights=np.append(own.unit_weights(), spare.unit_weights() if len(spare.X) else []),
            )
            self._subspaces[scaling] = Subspaces(both, np.random.default_rng(self._seed), len(own.X))
        return self._subspaces[scaling]

    def _stretch(self, points: np.ndarray, geometry: Geometry) -> np.ndarray:
        before = geometry._replace(stretches=geometry.stretches[:-1])
        (form, diagonal), earlier = geometry.stretches[-1], self.frame(before)
        if (before, form) not in self._products:
            kernels = Kernels(project(points, None, earlier), form, self._seed)
            self._products[before, form] = kernels.gradient_products(form, *self._labels)
        outer = self._products[before, form]
        stretch = matrix_power(np.diag(outer.diagonal()), 1 / 2) if diagonal else matrix_power(outer, 1 / 3)
        return stretch if earlier is None else stretch @ earlier
