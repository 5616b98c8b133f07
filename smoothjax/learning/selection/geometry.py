"""Recipes for the coordinates in which a polynomial is fitted, and the frames that they give on a sample."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..features import Form, build_features
from ..inputs import Sample
from ..kernel import lift, power, slopes
from ..scaling import Scaling, fit_warp
from ..subspace import growing_frames, matrix_power, whitener
from .validation import PENALTIES, orthogonal_design, ridge_coef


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

    @property
    def uses_labels(self) -> bool:
        return bool(self.subspace or self.stretches)

    @property
    def origin(self) -> str | None:
        """The name of its projection in a model's settings."""
        if self.uses_labels:
            return "subspace" if self.subspace else "metric"
        return "whitened" if self.whiten else None


class Frames:
    """Carries out recipes on one sample, remembering the steps that they share."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self._sample, self._seed = sample, seed
        self._X = np.asarray(sample.X, np.float64)
        self.warp = functools.cache(functools.partial(fit_warp, self._X))
        self.frame = functools.cache(self._frame)
        self._subspaces: dict[Scaling, tuple[list[np.ndarray], Iterator[np.ndarray]]] = {}

    def _frame(self, geometry: Geometry) -> np.ndarray | None:
        points = self.warp(geometry.scaling)(self._X)
        if geometry.subspace:
            return self._subspace(points, geometry)
        if geometry.stretches:
            return self._stretch(points, geometry)
        return whitener(points - points.mean(axis=0)) if geometry.whiten else None

    def _subspace(self, points: np.ndarray, geometry: Geometry) -> np.ndarray:
        sample, rng = self._sample, np.random.default_rng(self._seed)
        fresh = growing_frames(points, sample.targets(), sample.unit_weights(), rng)
        found, growing = self._subspaces.setdefault(geometry.scaling, ([], fresh))
        while len(found) < geometry.subspace:
            found.append(next(growing))
        return found[geometry.subspace - 1]

    def _stretch(self, points: np.ndarray, geometry: Geometry) -> np.ndarray:
        earlier = self.frame(geometry._replace(stretches=geometry.stretches[:-1]))
        earlier = np.eye(self._sample.X.shape[1]) if earlier is None else earlier
        form, diagonal = geometry.stretches[-1]
        outer = self._gradient_products(points @ earlier.T, form)
        stretch = matrix_power(np.diag(outer.diagonal()), 1 / 2) if diagonal else matrix_power(outer, 1 / 3)
        return stretch @ earlier

    def _gradient_products(self, points: np.ndarray, form: Form) -> np.ndarray:
        """The sum over the rows of grad p grad p^T, for the least-squares kernel polynomial p."""
        features, _ = build_features(points, form, None, None, np.random.default_rng(self._seed))
        weights = self._sample.unit_weights()
        design = orthogonal_design(features(points)[:, 1:], weights)
        coef = ridge_coef(design, self._sample.targets())[1:, np.abs(PENALTIES - form.penalty).argmin()]
        lifted, landmarks = lift(features.basis.coordinates(points)), lift(features.landmarks)
        lower = power(lifted @ landmarks.T, form.degree - 1)
        gradients = (slopes(lifted, landmarks, lower * c) for c in (features.mixing @ (design.axes @ coef)).T)
        return np.asarray(sum((gradient.T * weights) @ gradient for gradient in gradients))
