"""Recipes for the coordinates in which a polynomial is fitted, and their projections on a sample."""

import copy
import functools
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from ...core.blocks import block_size, spans
from ...solver.backends.blas import row_squares
from ..data.inputs import Dataset
from ..features.feature_map import SPAN_TOLERANCE, Form, build_features, center_and_spread, project
from ..features.kernel import cluster_landmarks, gradient_in_t, lift, orthonormal_span, power
from ..features.piecewise import Penalties, PiecewiseLinear, boxes, linear_splines
from ..features.scaling import Scaling, fit_warp
from ..features.subspace import Subspaces, matrix_power, whitener
from .validation import CACHED_ENTRIES, orthogonal_design, ridge_coef

_KEPT_KERNELS = 2  # each holds a copy of the sample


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

    def __init__(self, points: np.ndarray, landmarks: int, seed: int) -> None:
        center, spread = center_and_spread(points)
        self._points = points - center
        self._points *= (spread > 0) / (np.hypot.reduce(spread) or 1)
        self._squares = row_squares(self._points)[:, None]
        self._landmarks = cluster_landmarks(self._points, landmarks, np.random.default_rng(seed))

    def terms(self, form: Form) -> np.ndarray:
        """Each with a penalty of 1, in single precision."""
        scale, landmarks, mixing = self._span(form)
        terms = np.empty((len(self._points), len(landmarks)), np.float32)
        for span in spans(len(terms), block_size(len(landmarks), CACHED_ENTRIES)):
            cosines = self._points[span] @ (scale * landmarks[:, 1:].T)
            cosines += landmarks[:, 0]
            cosines *= (1 + scale**2 * self._squares[span]) ** -0.5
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
    """Carries out recipes on one sample, remembering the steps that they share."""

    def __init__(self, sample: Dataset, seed: int) -> None:
        X = np.asarray(sample.X, np.float64)
        self.warp = warp = functools.cache(functools.partial(fit_warp, X))
        self._scaled = scaled = functools.cache(lambda scaling: warp(scaling)(X))
        self._splines = functools.cache(lambda key: _unit_terms(linear_splines(scaled(key)), scaled(key)))
        self._seed = seed
        self._read_labels(sample, sample.take(slice(0)))

    def taught_by(self, teacher: Dataset, spare: Dataset) -> "Projections":
        """The same scalings, with frames and boxes that read only the labels of these rows.

        The ``spare`` ones help to find where a subspace starts.
        """
        other = copy.copy(self)
        other._read_labels(teacher, spare)
        return other

    def _read_labels(self, teacher: Dataset, spare: Dataset) -> None:
        self._teacher, self._spare, warp = teacher, spare, self.warp
        self._taught = functools.cache(lambda scaling: warp(scaling)(np.asarray(teacher.X, np.float64)))
        self._boxes: np.ndarray | None = None
        self._kernels: dict[tuple[Geometry, int], Kernels] = {}
        self._frames: dict[Geometry, np.ndarray | None] = {}
        self._products: dict[tuple[Geometry, Form], np.ndarray] = {}
        self._subspaces: dict[Scaling, Subspaces] = {}

    def polynomial(self, form: Form, geometry: Geometry) -> np.ndarray:
        """The polynomial terms of a form at the sample, each with a penalty of 1, in single precision."""
        points, frame = self._scaled(geometry.scaling), self.frame(geometry)
        if form.landmarks is None:
            features, penalties = build_features(points, form, None, frame, np.random.default_rng(self._seed))
            return np.multiply(features(points)[:, 1:], penalties[1:] ** -0.5, dtype=np.float32)
        key = geometry, form.landmarks
        kernels = self._kernels.pop(key, None) or Kernels(project(points, None, frame), key[1], self._seed)
        self._kernels = dict([*self._kernels.items(), (key, kernels)][-_KEPT_KERNELS:])
        return kernels.terms(form)

    def piecewise(self, form: Form) -> list[np.ndarray]:
        """The same for its splines and boxes. A box holds the same rows in every scaling."""
        if form.boxes and self._boxes is None:
            labels = self._teacher.targets(), self._teacher.unit_weights()
            learned = boxes(self._taught(form.scaling), *labels, form.boxes)
            self._boxes = _unit_terms(learned, self._scaled(form.scaling))
        return [
            form.bend**0.5 * part
            for part in (self._splines(form.scaling), self._boxes)[: 1 + bool(form.boxes)]
        ]

    def frame(self, geometry: Geometry) -> np.ndarray | None:
        if geometry not in self._frames:
            if geometry.subspace:
                subspaces = self.subspaces(geometry.scaling)
                self._frames[geometry] = subspaces.frame(geometry.subspace, geometry.parity)
            elif geometry.stretches:
                self._frames[geometry] = self._stretch(geometry)
            elif geometry.whiten:
                points = self._scaled(geometry.scaling)
                self._frames[geometry] = whitener(points - points.mean(axis=0))
        return self._frames.get(geometry)

    def subspaces(self, scaling: Scaling) -> Subspaces:
        if scaling not in self._subspaces:
            own, spare = self._teacher, self._spare
            both = own._replace(
                X=np.vstack([self._taught(scaling), self.warp(scaling)(np.asarray(spare.X, np.float64))]),
                codes=np.append(own.codes, spare.codes),
                weights=np.append(own.unit_weights(), spare.unit_weights() if len(spare.X) else []),
            )
            self._subspaces[scaling] = Subspaces(both, np.random.default_rng(self._seed), len(own.X))
        return self._subspaces[scaling]

    def _stretch(self, geometry: Geometry) -> np.ndarray:
        before = geometry._replace(stretches=geometry.stretches[:-1])
        (form, diagonal), earlier = geometry.stretches[-1], self.frame(before)
        if (before, form) not in self._products:
            kernels = Kernels(
                project(self._taught(geometry.scaling), None, earlier), form.landmarks, self._seed
            )
            labels = self._teacher.targets(), self._teacher.unit_weights()
            self._products[before, form] = kernels.gradient_products(form, *labels)
        outer = self._products[before, form]
        stretch = matrix_power(np.diag(outer.diagonal()), 1 / 2) if diagonal else matrix_power(outer, 1 / 3)
        return stretch if earlier is None else stretch @ earlier


def _unit_terms(terms: Penalties, points: np.ndarray) -> np.ndarray:
    """Their values in single precision, each scaled to a penalty of 1."""
    values = PiecewiseLinear.of(terms)(np.asfortranarray(points, np.float32))
    values /= np.sqrt(list(terms.values()), dtype=np.float32)
    return values
