"""The worker's services for one task or preview: timing, admission and inference."""

import contextlib
import gc
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from ....models.catalog.resolution import ModelReference
from ....models.network import ModelOutput
from ...processing.task import PageCompleted, Task, TaskCancelled
from ...records import ResultRecord
from ..protocol import JobSpecification
from .admission import Admission
from .batcher import Batcher
from .messages import DISK_STEPS

MIN_COLLECTED_BYTES = 150_000_000
"""A larger reservation ends with a garbage collection, since a decoder's reference cycle can hold a whole image."""


class WorkerContext:
    """Used by one thread, except that the watchdog increments `tick_count`."""

    def __init__(
        self, admission: Admission, get_batcher: Callable[[ModelReference], Batcher], cancelled: threading.Event
    ) -> None:
        self._admission, self._get_batcher, self._cancelled = admission, get_batcher, cancelled
        self.step, self.tick_count, self.pixel_count, self.admission_time = "waiting", 0, 0, 0.0
        self.step_seconds: defaultdict[str, float] = defaultdict(float)
        self._step_cpu_seconds: defaultdict[str, float] = defaultdict(float)
        self._step_start = time.perf_counter(), time.thread_time()

    @contextlib.contextmanager
    def measure_step(self, step: str) -> Iterator[None]:
        if self._cancelled.is_set():
            raise TaskCancelled
        outer_step = self.step
        self._switch_step(step)
        try:
            yield
        finally:
            self._switch_step(outer_step)

    def _switch_step(self, step: str) -> None:
        (wall_start, cpu_start), self._step_start = self._step_start, (time.perf_counter(), time.thread_time())
        self.step_seconds[self.step] += self._step_start[0] - wall_start
        self._step_cpu_seconds[self.step] += self._step_start[1] - cpu_start
        self.step, self.tick_count = step, 0

    def get_time_breakdown(self) -> tuple[float, float, float]:
        """Seconds of CPU time, blocked on reads, and blocked on writes."""
        read, write = (max(self.step_seconds[step] - self._step_cpu_seconds[step], 0) for step in DISK_STEPS)
        return sum(self._step_cpu_seconds.values()), read, write

    @contextlib.contextmanager
    def reserve_memory(self, byte_count: int, pixel_count: int = 0) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with self.measure_step("waiting"):
                stack.enter_context(self._admission.reserve_memory(byte_count, self._cancelled))
            if byte_count > MIN_COLLECTED_BYTES:
                stack.callback(gc.collect)
            self.pixel_count, self.admission_time = pixel_count, self.admission_time or time.time()
            yield

    def run_model(
        self,
        reference: ModelReference,
        source: Any,
        size: int | None = None,
        outputs: frozenset[ModelOutput] = frozenset(),
    ) -> Any:
        with self.measure_step("model"):
            batcher = self._get_batcher(reference)
            return batcher.run_input(batcher.network.prepare_input(source, size), outputs)


class WorkerTaskContext(WorkerContext):
    def __init__(
        self,
        task: Task,
        job: JobSpecification,
        send_message: Callable[[object], None],
        admission: Admission,
        get_batcher: Callable[[ModelReference], Batcher],
        cancelled: threading.Event,
    ) -> None:
        super().__init__(admission, get_batcher, cancelled)
        self.output_directory, self.temporary_directory = job.output_directory, job.temporary_directory
        self._task_id, self._send_message = task.task_id, send_message

    def report_page(self, source_sha256: str, results: list[ResultRecord]) -> None:
        self._send_message(PageCompleted(self._task_id, source_sha256, results))
