"""The noise operator, surface area, smoothed error and margins."""

from .arguments import sampling_options
from .error import smoothed_error
from .margins import boundary_distance, margin_error, sigma_for_margin, sigma_for_tau
from .operators import SmoothedFunction, bit_flip, gaussian_smooth, ornstein_uhlenbeck
from .optimum import SmoothedOptimum, smoothed_opt
from .surface import noise_sensitivity, surface_area, surface_area_bound
from .taylor import taylor_parts
