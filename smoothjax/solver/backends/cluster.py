"""One matrix whose rows are spread over the processes of ``jax.distributed``.

Process 0 makes every decision and asks all processes for passes over their own rows. Were each to decide
for itself, one rounding difference between machines would leave them waiting in different collectives.
"""

import io
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from .blas import ByRow, ByTerm, Index, Matrix
from .rows import Rows

Message = dict[str, Any]


def exchange(message: Message) -> list[Message]:
    """Every process's message of arrays, numbers and strings. An ``error`` in one is raised by all."""
    buffer = io.BytesIO()
    np.savez(buffer, **{name: value for name, value in message.items() if value is not None})
    payload = np.frombuffer(buffer.getvalue(), np.uint8)
    lengths = process_allgather(np.int64(len(payload)))
    padded = 2 ** max(12, int(lengths.max()).bit_length())  # few sizes, so few compilations
    payloads = process_allgather(np.pad(payload, (0, padded - len(payload))))
    messages = [dict(np.load(io.BytesIO(row[: lengths[k]]))) for k, row in enumerate(payloads)]
    for process, received in enumerate(messages):
        if "error" in received:
            raise ClusterError(f"process {process}: {received['error']}")
    return messages


class ClusterError(ValueError):
    """A failure in one process, which every process has been told of."""


def share(work: Callable[[], Message]) -> list[Message]:
    """Exchange the results of local work, or its failure, so that no process is left waiting."""
    try:
        message = work()
    except ClusterError:
        raise
    except Exception as error:
        message = {"error": f"{type(error).__name__}: {error}"}
    return exchange(message)


class ClusterRows(Rows):
    """All processes' rows, in the order of the processes. Only process 0 may call the passes."""

    def __init__(self, local: Rows, counts: list[int]) -> None:
        start = sum(counts[: jax.process_index()])
        self._local, self.shape = local, (sum(counts), local.shape[1])
        self.own = slice(start, start + local.shape[0])

    def lead_or_serve(self, lead: Callable[[], Message]) -> Message:
        """Run ``lead`` in process 0 while the others serve its passes; all return its result."""
        if jax.process_index() == 0:
            return share(lead)[0]
        while "name" in (request := exchange({})[0]):
            self._answer(request)
        return request

    def times(self, coef: ByTerm) -> np.ndarray:
        return np.concatenate(self._ask("times", coef=coef))

    def transpose_times(self, values: ByRow) -> np.ndarray:
        return np.sum(self._ask("transpose_times", values=values), axis=0)

    def gram(self, scale: ByRow | None = None, transform: Matrix | None = None) -> np.ndarray:
        return np.sum(self._ask("gram", scale=scale, transform=transform), axis=0)

    def take(self, index: Index | slice) -> np.ndarray:
        index = np.arange(*index.indices(self.shape[0])) if isinstance(index, slice) else index
        return np.concatenate(self._ask("take", index=index))

    def column_squares(self, scale: ByRow | None = None) -> np.ndarray:
        return np.sum(self._ask("column_squares", scale=scale), axis=0)

    def row_squares(self, transform: Matrix) -> np.ndarray:
        return np.concatenate(self._ask("row_squares", transform=transform))

    def _ask(self, name: str, **arguments: np.ndarray | None) -> list[np.ndarray]:
        return self._answer(exchange({"name": name, **arguments})[0])

    def _answer(self, request: Message) -> list[np.ndarray]:
        name, own = str(request.pop("name")), self.own
        for key in request.keys() & {"values", "scale"}:
            request[key] = request[key][own]
        if (index := request.get("index")) is not None:
            request["index"] = index[(own.start <= index) & (index < own.stop)] - own.start
        replies = share(lambda: {"result": getattr(self._local, name)(**request)})
        return [reply["result"] for reply in replies]
