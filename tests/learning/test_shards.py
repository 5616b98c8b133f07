import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import smoothjax as sj


@pytest.mark.slow
def test_two_processes_get_the_model_of_all_rows(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = np.where(np.hypot(*X.T) + 0.3 * rng.normal(size=300) < 1, "in", "out")
    alone = (y == "out") & (X[:, 0] > 0)  # the second process sees one class, and half of the range
    for process, own in enumerate([~alone, alone]):
        np.savez(tmp_path / f"rows{process}", X=X[own], y=y[own])
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, Path(__file__).with_name("sharded_fit.py"), tmp_path, str(port)]
    workers = [subprocess.Popen([*command, number], stdout=subprocess.PIPE, text=True) for number in "01"]
    try:
        outputs = [worker.communicate(timeout=240)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()

    assert [worker.returncode for worker in workers] == [0, 0]
    assert all("process 1: ValueError: X has NaN at row 0" in output for output in outputs)
    assert (tmp_path / "model0").read_text() == (tmp_path / "model1").read_text()
    model, whole = sj.load(tmp_path / "model0"), sj.fit(X, y, 2, scaling="robust", class_weight="balanced")
    assert model.solution.objective == pytest.approx(whole.solution.objective, rel=1e-8)
    assert np.allclose(model.decision_function(X), whole.decision_function(X), atol=1e-5)
