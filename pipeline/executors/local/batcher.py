"""Combine concurrent requests for one model into batches."""

import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....control.throttle import Throttle
from ....models.network import ModelOutput, Network


@dataclass(eq=False)
class _Request:
    input: np.ndarray
    outputs: frozenset[ModelOutput]
    future: Future[Any] = field(default_factory=Future)


class Batcher:
    """The thread whose request is first in the queue runs the batch for the others.

    Nothing waits for a batch to fill. Batches form when the model is the bottleneck, which is when they help.
    """

    def __init__(self, network: Network[Any, Any], throttle: Throttle, throttle_lock: threading.Condition) -> None:
        self.network, self._throttle, self._throttle_lock = network, throttle, throttle_lock
        self._queue: list[_Request] = []
        self._running_count = 0
        self._condition = threading.Condition()

    def run_input(self, input: np.ndarray, outputs: frozenset[ModelOutput]) -> Any:
        request = _Request(input, outputs)
        if batch := self._claim_batch(request):
            self._run_batch(batch)
            with self._condition:
                self._running_count -= 1
                self._condition.notify_all()
        return request.future.result()

    def _claim_batch(self, request: _Request) -> list[_Request]:
        """Empty if another thread's batch took `request`."""
        with self._condition:
            self._queue.append(request)
            while self._queue[0] is not request or self._running_count >= self.network.max_concurrency:
                self._condition.wait()
                if request not in self._queue:
                    return []
            key = request.input.shape, request.outputs
            compatible = [other for other in self._queue if (other.input.shape, other.outputs) == key]
            batch = compatible[: self._throttle.decision.batch_size]
            self._queue = [other for other in self._queue if other not in batch]
            self._running_count += 1
            self._condition.notify_all()
            return batch

    def _run_batch(self, batch: list[_Request]) -> None:
        start_time = time.perf_counter()
        try:
            results = self.network.run_batch([request.input for request in batch], batch[0].outputs)
        except Exception as error:
            if len(batch) == 1:
                batch[0].future.set_exception(error)
                return
            if isinstance(error, MemoryError):
                with self._throttle_lock:
                    self._throttle.record_out_of_memory(len(batch))
        else:
            with self._throttle_lock:
                self._throttle.record_batch(len(batch), time.perf_counter() - start_time)
            for request, result in zip(batch, results, strict=True):
                request.future.set_result(result)
            return
        # Bisection finds a size that fits in memory, and confines any other error to the input that causes it.
        self._run_batch(batch[: len(batch) // 2])
        self._run_batch(batch[len(batch) // 2 :])
