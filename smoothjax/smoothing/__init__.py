"""The Ornstein-Uhlenbeck operator, surface area, smoothed error and margins."""

from .error import smoothed_error
from .functions import SmoothedFunction
from .margins import boundary_distance, margin_error, sigma_for_margin, sigma_for_tau
from .operators import GaussianSmooth, OrnsteinUhlenbeck, gaussian_smooth, ornstein_uhlenbeck, taylor_parts
from .optimum import SmoothedOptimum, smoothed_opt
from .surface import noise_sensitivity, surface_area, surface_area_bound
