"""Training data whose rows are spread over the processes of ``jax.distributed``."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..core import require
from ..solver.backends.cluster import Message, exchange, share
from .inputs import Sample, labelled_sample, read_rows


def read_shards(
    X: Any, y: Any, sample_weight: Any, class_weight: Any, feature_names: Sequence[str] | None
) -> Sample:
    """This process's rows, with every process's labels and weights. A fault in one is raised by all."""
    local: Any = None

    def read() -> Message:
        nonlocal local
        local = rows, _, labels, weights = read_rows(X, y, sample_weight, feature_names)
        labels = np.array(labels.tolist()) if labels.dtype.kind == "O" else labels
        require(labels.dtype.kind != "O", "across processes, labels must be numbers or text")
        return {"dim": rows.shape[1], "labels": labels, "weights": weights}

    parts = share(read)
    require(
        len({(int(part["dim"]), part["labels"].dtype.kind, "weights" in part) for part in parts}) == 1,
        "the processes differ in the number of features, the type of labels, or the use of sample_weight",
    )
    labels = np.concatenate([part["labels"] for part in parts])
    weights = None if sample_weight is None else np.concatenate([part["weights"] for part in parts])
    rows, names = local[:2]
    start = sum(len(part["labels"]) for part in parts[: jax.process_index()])
    sample = labelled_sample(rows, names, labels, weights, class_weight)
    return sample._replace(own=slice(start, start + len(rows)), pool=_pool)


def _pool(array: np.ndarray) -> np.ndarray:
    return np.concatenate([part["array"] for part in exchange({"array": array})])
