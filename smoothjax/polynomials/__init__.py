"""Multivariate polynomials in orthonormal bases."""

from .basis import Basis
from .families import CHEBYSHEV, HERMITE, LEGENDRE, Family
from .indices import multi_indices, term_count, term_degrees
from .polynomial import Polynomial
