"""One of two processes on loopback: fit its own rows, and save the model. Run by test_shards.py."""

import sys
from pathlib import Path

import jax
import numpy as np

import smoothjax as sj

folder, address, process = Path(sys.argv[1]), f"127.0.0.1:{sys.argv[2]}", int(sys.argv[3])
jax.config.update("jax_platforms", "cpu")
jax.distributed.initialize(
    address, 2, process, coordinator_bind_address=address, cluster_detection_method="deactivate"
)
mesh = jax.make_mesh((jax.device_count(),), ("rows",))
data = np.load(folder / f"rows{process}.npz")
X, y = data["X"], data["y"]
sj.fit(X, y, 2, scaling="robust", class_weight="balanced", mesh=mesh).save(folder / f"model{process}")
try:
    sj.fit(X * (np.nan if process else 1), y, 2, mesh=mesh)
except ValueError as error:
    print(error)
