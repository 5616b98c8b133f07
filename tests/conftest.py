"""Tests run in 64 bits; those of 32-bit callers open ``jax.enable_x64(False)`` themselves."""

import jax
import matplotlib
import pytest
from matplotlib import pyplot

jax.config.update("jax_enable_x64", True)
matplotlib.use("Agg")


@pytest.fixture
def as_a_user(tmp_path, monkeypatch):
    """In an empty folder, and in JAX's default 32 bits."""
    monkeypatch.chdir(tmp_path)
    jax.config.update("jax_enable_x64", False)
    yield
    jax.config.update("jax_enable_x64", True)
    pyplot.close("all")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run what is marked slow")


def pytest_collection_modifyitems(config, items):
    """Without --all, a slow test runs on its first case alone, or not at all if it has only one."""
    if config.getoption("--all"):
        return
    seen, left_out = set(), []
    for item in items:
        if item.get_closest_marker("slow") and (item.function in seen or not hasattr(item, "callspec")):
            left_out.append(item)
        seen.add(item.function)
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
