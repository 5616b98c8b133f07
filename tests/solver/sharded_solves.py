"""Run by test_sharding.py: solve on a mesh of CPU devices, and save this process's solutions.

Arguments: folder, devices in this process, and for two processes the port and this one's number.
"""

import sys
from pathlib import Path

import jax
import numpy as np
from jax.tree_util import Partial

import smoothjax as sj
from smoothjax.solver import FeatureRows

folder, devices, *cluster = sys.argv[1:]
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", int(devices))
if cluster:
    address = f"127.0.0.1:{cluster[0]}"
    jax.distributed.initialize(
        address, 2, int(cluster[1]), coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
process = jax.process_index()
data = np.load(Path(folder, f"rows{process}.npz"))
X, y, weights = data["X"], data["y"], data["weights"]
rows = FeatureRows(X, Partial(lambda basis, x: basis.features(x, 4), sj.Basis.legendre([-1, -1], 1)))
mesh = jax.make_mesh((jax.device_count(),), ("data",))

with jax.set_mesh(mesh):
    solution = sj.solve_l1(rows, y, weights=weights, smooth=True, mesh=mesh)
np.savez(Path(folder, f"l1_{process}"), **solution._asdict())
solution = sj.solve_l1(rows, y, weights=weights, loss="hinge", penalty=1.0, smooth=False, mesh=mesh)
np.savez(Path(folder, f"hinge_{process}"), **solution._asdict())
try:
    sj.solve_l1(rows, y[1:] if process == jax.process_count() - 1 else y, mesh=mesh)
except ValueError as error:
    print(error)
