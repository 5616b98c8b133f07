"""One device, four devices and two processes on loopback reach the same optimum."""

import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from solver_problems import assert_proved, highs_optimum, make_problem

import smoothjax as sj


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_all(argument_lists):
    command = [sys.executable, str(Path(__file__).with_name("sharded_solves.py"))]
    processes = [
        subprocess.Popen(
            [*command, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        for arguments in argument_lists
    ]
    try:
        outputs = [process.communicate(timeout=240)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(process.returncode for process in processes), outputs
    return outputs


def test_one_device():
    A, y, _ = make_problem("dependent columns", 0, rows=1500)
    solution = sj.solve_l1(A, y, mesh=jax.sharding.Mesh(np.array(jax.devices()[:1]), ("rows",)))
    assert_proved(solution, A, y)
    assert solution.objective == pytest.approx(highs_optimum(A, y), rel=1e-10)


@pytest.mark.parametrize(("devices", "cuts"), [(4, []), (1, [1001])], ids=["four devices", "two processes"])
@pytest.mark.slow
def test_sharded_rows_give_the_host_optimum(devices, cuts, tmp_path):
    rng = np.random.default_rng(0)
    X, weights = rng.uniform(-1, 1, (2503, 2)), rng.uniform(0.5, 2, 2503)
    y = np.sign(X[:, 0] * X[:, 1] + 0.2 * rng.normal(size=2503))
    shares = np.split(np.arange(2503), cuts)
    for process, own in enumerate(shares):
        np.savez(tmp_path / f"rows{process}", X=X[own], y=y[own], weights=weights[own])
    port = free_port()
    outputs = run_all(
        [[tmp_path, devices, *([port, process] if cuts else [])] for process in range(len(shares))]
    )
    assert all("y must have one entry for each row" in output for output in outputs)

    A = sj.Basis.legendre([-1, -1], 1).features(X, 4)
    for loss, penalty in [("l1", 0.0), ("hinge", 1.0)]:
        options = {"weights": weights, "loss": loss, "penalty": penalty}
        parts = [sj.Solution(**np.load(tmp_path / f"{loss}_{process}.npz")) for process in range(len(shares))]
        assert_proved(parts[0]._replace(dual=np.concatenate([part.dual for part in parts])), A, y, **options)
        for part in parts:
            np.testing.assert_allclose(part.coef, sj.solve_l1(A, y, **options).coef, atol=1e-9)
