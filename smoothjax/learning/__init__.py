"""Classifiers from L1 and hinge polynomial regression. ``estimator`` is apart: it loads scikit-learn."""

from .fitting import fit
from .learner import learn
from .model import Model, load

__all__ = ["Model", "fit", "learn", "load"]
