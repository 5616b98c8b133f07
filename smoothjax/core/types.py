"""Names for the types that many signatures share."""

from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Float

AnyArray = np.ndarray | jax.Array  # a stored parameter: NumPy float64 as the user gave it, JAX under a trace
Scalar = Float[AnyArray, ""]
Vector = Float[AnyArray, " dim"]
Points = Float[jax.Array, "*batch dim"]
Values = Float[jax.Array, " *batch"]  # one number for each of the Points
Progress = Callable[[int, int, str], None]  # called with the work done, the total, and a label
