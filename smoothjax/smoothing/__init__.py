"""The Ornstein-Uhlenbeck operator, surface area, smoothed error and margins."""

from .error import smoothed_error
from .operators import gaussian_smooth, ornstein_uhlenbeck, taylor_parts
from .surface import noise_sensitivity, surface_area, surface_area_bound

__all__ = [
    "gaussian_smooth",
    "noise_sensitivity",
    "ornstein_uhlenbeck",
    "smoothed_error",
    "surface_area",
    "surface_area_bound",
    "taylor_parts",
]
