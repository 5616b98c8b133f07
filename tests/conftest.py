"""Tests run in 64 bits; those of 32-bit callers open ``jax.enable_x64(False)`` themselves."""

import jax
import matplotlib

jax.config.update("jax_enable_x64", True)
matplotlib.use("Agg")
