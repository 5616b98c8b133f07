"""The Ornstein-Uhlenbeck operator, surface area, smoothed error and margins."""

from .error import smoothed_error
from .margins import boundary_distance, margin_error, sigma_for_margin, sigma_for_tau
from .operators import gaussian_smooth, ornstein_uhlenbeck, taylor_parts
from .optimum import smoothed_opt
from .surface import noise_sensitivity, surface_area, surface_area_bound

__all__ = [
    "boundary_distance",
    "gaussian_smooth",
    "margin_error",
    "noise_sensitivity",
    "ornstein_uhlenbeck",
    "sigma_for_margin",
    "sigma_for_tau",
    "smoothed_error",
    "smoothed_opt",
    "surface_area",
    "surface_area_bound",
    "taylor_parts",
]
